//! Compares two compiles of one shader as a whole.
//!
//! `passes` finds the first difference in each sequence of steps. This file decides which of those
//! is the likeliest cause, whether racing threads explain them, what else could not be compared,
//! and whether the compiles ended alike.

use crate::compare::difference::{
    CompileComparison, Difference, DifferenceKind, NOT_RECORDED_IN, UncomparedReason,
};
use crate::compare::passes::{Alignment, align, is_result};
use crate::diff::DumpComparer;

use crate::{AfterError, Shader, Status, Step, StepError, StepKind};
use anyhow::Result;
use shaderdump_format::StepId;
use shaderdump_format::hash::Hash;
use std::collections::BTreeMap;

fn has_ended(shader: &Shader) -> bool {
    matches!(shader.status, Status::Ok | Status::Failed)
}

/// The step in which the compile failed or crashed, if that is known to be one step.
fn certain_end(shader: &Shader) -> Option<StepId<&str>> {
    if let Some(failure) = &shader.failure {
        return Some(failure.shown_step());
    }
    let open = shader.stage_file()?.open_steps();
    if open.is_certain() { open.shown_steps().next() } else { None }
}

/// Finds where two compiles of a shader first differ, or why that cannot be told.
///
/// `is_cut` says of each side whether its run stopped recording at its budget.
pub fn compare<'a>(
    shaders: [&'a Shader; 2],
    is_cut: [bool; 2],
    comparer: &DumpComparer,
) -> Result<CompileComparison<'a>> {
    // An open compile may have gone on beyond its record.
    let is_open = [0, 1].map(|side| match shaders[side].status {
        Status::Ok => false,
        Status::Running => true,
        _ => is_cut[side],
    });
    let is_partial = [0, 1].map(|side| {
        // A run goes on recording after an error, and a saved failure stops there.
        let stops_early = shaders[side].saved().is_some() && shaders[1 - side].saved().is_none();
        is_open[side] || stops_early || shaders[side].lacks_passes()
    });
    let Alignment { own, mut found, unbridged } = align(shaders, is_partial, comparer)?;
    if let Some(own) = own {
        lead_with_cause(&mut found.differences, own, shaders);
    }

    // If racing threads only reordered the same results, the difference is chance.
    if let Some(first) = found.differences.first()
        && shaders.iter().any(|shader| shader.raced)
        && results_in_any_order(shaders[0])? == results_in_any_order(shaders[1])?
    {
        found.gaps = BTreeMap::from([(UncomparedReason::Raced, vec![first.at.title()])]);
        found.differences.clear();
    }

    for pass in unbridged.iter().filter(|pass| pass.is_dumped_in_neither) {
        found.add_gap(UncomparedReason::DumpedInNeither, pass.step.title());
    }
    if shaders.iter().all(|shader| shader.steps.iter().all(|step| !step.shows_ir())) {
        found.add_gap(UncomparedReason::DumpedInNeither, "the shader".to_owned());
    }
    for (side, shader) in shaders.into_iter().enumerate() {
        if shader.lacks_passes() {
            found.add_gap(NOT_RECORDED_IN[side], "earlier passes".to_owned());
        }
        if shader.has_recurred() {
            found.add_gap(UncomparedReason::Recurred, ["A", "B"][side].to_owned());
        }
    }

    match end_alike(shaders, is_open) {
        None => found.add_gap(UncomparedReason::Unfinished, "the end".to_owned()),
        Some(false) if found.differences.is_empty() => {
            let stopped_in = certain_end(shaders[1]).or(certain_end(shaders[0]));
            found.differences.push(Difference {
                reason: DifferenceKind::EndsDifferently,
                at: stopped_in.unwrap_or(StepId::new("the end", None, None)),
                part: None,
                dumps: [None, None],
                unseen: unbridged.iter().map(|pass| pass.step.title()).collect(),
                side: 0,
                position: 0,
            });
        }
        Some(_) => {}
    }
    Ok(found)
}

/// Inserts `own`, the difference in the shader's own steps, among the differences in its parts.
///
/// A part that was compiled before that step is the likelier cause, as when the step links the
/// parts. So such parts go before `own`, and the other parts after it.
fn lead_with_cause<'a>(
    in_parts: &mut Vec<Difference<'a>>,
    own: Difference<'a>,
    shaders: [&Shader; 2],
) {
    let (side, at) = (own.side, own.position);
    let came_before = |difference: &Difference<'_>| {
        shaders[side].part(difference.part).is_some_and(|part| part.follows <= at)
    };
    in_parts.sort_by_key(|difference| !came_before(difference));
    in_parts.insert(in_parts.partition_point(came_before), own);
}

/// Whether two compiles ended in the same way. Returns `None` if that cannot be told.
fn end_alike(shaders @ [a, b]: [&Shader; 2], is_open: [bool; 2]) -> Option<bool> {
    let may_yet_end = |side: usize| match shaders[side].status {
        Status::Ok | Status::Failed | Status::Crashed => false,
        Status::Running => true,
        Status::Unfinished => is_open[side] || shaders[side].in_flight().is_some(),
    };
    if may_yet_end(0) || may_yet_end(1) {
        return None;
    }
    if !has_ended(a) && !has_ended(b) {
        let (a, b) = (a.stage_file()?.open_steps(), b.stage_file()?.open_steps());
        if a.rules_out(&b) {
            return Some(false);
        }
        return if a.is_certain() && b.is_certain() { Some(true) } else { None };
    }
    // Which of two parts fails first is chance, so one side's first error may be among the other
    // side's later errors.
    let has_error = |shader: &Shader, wanted: &StepError| {
        let later = if shader.parts.is_empty() { &[] } else { &shader.later_errors[..] };
        let mut errors = shader.failure.as_deref().into_iter().chain(later);
        errors.any(|failed| failed.error == wanted.error && failed.place() == wanted.place())
    };
    let is_shared = |a: &Shader, b| a.failure.as_ref().is_none_or(|failed| has_error(b, failed));
    let crashed = shaders.map(|shader| shader.after_error == AfterError::Crashed);
    Some(a.status == b.status && crashed[0] == crashed[1] && is_shared(a, b) && is_shared(b, a))
}

/// For each result of `shader`, its name, whether it changed nothing, and the hash of its IR. The
/// list is sorted, so it does not depend on the order in which threads ran.
fn results_in_any_order(shader: &Shader) -> Result<Vec<(&str, bool, Option<Hash>)>> {
    let mut results = Vec::new();
    // What a thread finds before its pass depends on which thread ran last.
    let depends_on_order = |step: &Step| step.kind == StepKind::Edit || step.is_ir_before_pass();
    for step in shader.steps.iter().filter(|step| is_result(step) && !depends_on_order(step)) {
        let digest = step.printed().map(|file| shader.digest(file)).transpose()?;
        let digest = digest.or(step.digest.as_ref().map(|digest| digest.hash));
        results.push((&*step.name, step.changed_nothing(), digest));
    }
    results.sort_unstable();
    Ok(results)
}
