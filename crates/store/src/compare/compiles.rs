//! Where two compiles of a shader first differ, or why that cannot be told.
//!
//! "The same" is a claim, so whatever could not be compared is kept as a [`UncomparedReason`]. This file judges
//! what concerns a compile as a whole: which of its differences is the cause, whether racing threads
//! explain them, and how it ended.

use crate::compare::difference::{
    Compared, Difference, DifferenceKind, NOT_RECORDED_IN, UncomparedReason,
};
use crate::compare::passes::{Aligned, align, is_result};
use crate::diff::DumpComparer;
use crate::model::step::or_outside;
use crate::{Shader, Status, StepError};
use anyhow::Result;
use shaderdump_format::StepId;
use shaderdump_format::hash::Hash;
use std::collections::BTreeMap;

fn has_ended(shader: &Shader) -> bool {
    matches!(shader.status, Status::Ok | Status::Failed)
}

/// The step in which it stopped, if that is known to be one step.
fn certain_end(shader: &Shader) -> Option<StepId<&str>> {
    let is_certain = shader.in_flight().is_none_or(|compile| compile.open_steps().is_certain());
    if !is_certain {
        return None;
    }
    if let Some(failed) = &shader.failure {
        return Some(or_outside(failed.step.borrowed()));
    }
    let step = shader.stage_file()?.open_steps().steps[0];
    Some(if step == StepId::default() { or_outside(step) } else { step })
}

/// `is_cut` says of each side that its run stopped recording at its budget.
pub fn compare<'a>(
    shaders: [&'a Shader; 2],
    is_cut: [bool; 2],
    differ: &DumpComparer,
) -> Result<Compared<'a>> {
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
    let Aligned { own, mut found, left_unseen } = align(shaders, is_partial, differ)?;
    if let Some(own) = own {
        lead_with_cause(&mut found.differences, own, shaders);
    }
    if let Some(first) = found.differences.first()
        && shaders.iter().any(|shader| shader.raced)
        && results_in_any_order(shaders[0])? == results_in_any_order(shaders[1])?
    {
        found.gaps = BTreeMap::from([(UncomparedReason::Raced, vec![first.at.title()])]);
        found.differences.clear();
    }
    let mut note = |gap, title: String| found.gaps.entry(gap).or_default().push(title);
    for (step, _) in left_unseen.iter().filter(|(_, in_neither)| *in_neither) {
        note(UncomparedReason::DumpedInNeither, step.title());
    }
    if shaders.iter().all(|shader| shader.steps.iter().all(|step| !step.shows_ir())) {
        note(UncomparedReason::DumpedInNeither, "the shader".to_owned());
    }
    for side in (0..2).filter(|side| shaders[*side].lacks_passes()) {
        note(NOT_RECORDED_IN[side], "earlier passes".to_owned());
    }
    for (shader, side) in shaders.into_iter().zip(["A", "B"]) {
        if shader.has_recurred() {
            note(UncomparedReason::Recurred, side.to_owned());
        }
    }
    match end_alike(shaders, is_open) {
        None => note(UncomparedReason::Unfinished, "the end".to_owned()),
        Some(false) if found.differences.is_empty() => found.differences.push(Difference {
            reason: DifferenceKind::EndsDifferently,
            at: certain_end(shaders[1])
                .or(certain_end(shaders[0]))
                .unwrap_or(StepId::new("the end", None, None)),
            part: None,
            dumps: [None, None],
            unseen: left_unseen.iter().map(|(step, _)| step.title()).collect(),
            place: (0, 0),
        }),
        Some(_) => {}
    }
    Ok(found)
}

/// Puts the difference in the shader's own steps among those in its parts. A part that was compiled
/// before that step is the likelier cause, as when the parts are linked.
fn lead_with_cause<'a>(
    in_parts: &mut Vec<Difference<'a>>,
    own: Difference<'a>,
    shaders: [&Shader; 2],
) {
    let (side, at) = own.place;
    let came_before = |difference: &Difference<'_>| {
        shaders[side].part(difference.part).is_some_and(|part| part.follows <= at)
    };
    in_parts.sort_by_key(|difference| !came_before(difference));
    in_parts.insert(in_parts.partition_point(came_before), own);
}

/// `None` if that cannot be told.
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
        let (a, b) = (a.in_flight()?.open_steps(), b.in_flight()?.open_steps());
        let are_apart = a.rules_out(&b);
        return (are_apart || (a.is_certain() && b.is_certain())).then_some(!are_apart);
    }
    // Which of two parts fails first is chance, so the other's first error may be a later one.
    let has_error = |shader: &Shader, wanted: &StepError| {
        let later = shader.later_errors.iter().filter(|_| !shader.parts.is_empty());
        let mut errors = shader.failure.as_deref().into_iter().chain(later);
        errors.any(|failed| failed.error == wanted.error && failed.place() == wanted.place())
    };
    let is_shared = |a: &Shader, b| a.failure.as_ref().is_none_or(|failed| has_error(b, failed));
    Some(a.status == b.status && is_shared(a, b) && is_shared(b, a))
}

fn results_in_any_order(shader: &Shader) -> Result<Vec<(&str, bool, Option<Hash>)>> {
    let mut results = Vec::new();
    for step in shader.steps.iter().filter(|step| is_result(step)) {
        let digest = step.printed().map(|file| shader.digest(file)).transpose()?;
        let digest = digest.or(step.digest.as_ref().map(|digest| digest.hash));
        results.push((&*step.name, step.changed_nothing(), digest));
    }
    results.sort_unstable();
    Ok(results)
}
