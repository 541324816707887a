//! Compares two compiles of one shader as a whole.
//!
//! `passes` finds the first difference in each sequence of steps. This file decides which of those
//! is the likeliest cause, whether racing threads explain them, what else could not be compared,
//! and whether the compiles ended alike.

use crate::analysis::groups::died_differently;
use crate::compare::align::{Row, align, is_broken_off, is_result};
use crate::compare::difference::{
    CompileComparison, Difference, DifferenceKind, NOT_RECORDED_IN, UncomparedReason,
};
use crate::compare::passes::{Findings, Uncompared, suspects, walk};
use crate::compare::printing::ways_of_one;
use crate::diff::DumpComparer;
use crate::{AfterError, InFlight, OpenSteps, Shader, Status, Step, StepError, StepKind};
use anyhow::Result;
use shaderdump_format::StepId;
use shaderdump_format::hash::Hash;
use shaderdump_format::index::CHOSEN_PASSES;
use shaderdump_format::names::INPUT_LABEL;
use std::collections::BTreeMap;

fn has_ended(shader: &Shader) -> bool {
    matches!(shader.status, Status::Ok | Status::Failed)
}

/// The step in which the compile failed or crashed, if that is known to be one step.
fn certain_end(shader: &Shader) -> Option<StepId<&str>> {
    if let Some(failure) = &shader.failure {
        let is_unnamed = shader.is_imported && failure.step.name.is_empty();
        return (!is_unnamed).then(|| failure.shown_step());
    }
    let open = shader.stage_file()?.open_steps();
    if open.is_certain() { open.shown_steps().next() } else { None }
}

/// Finds where two compiles of a shader first differ, or why that cannot be told.
pub fn compare<'a>(
    shaders: [&'a Shader; 2],
    comparer: &DumpComparer,
) -> Result<CompileComparison<'a>> {
    let rows = align(shaders.map(Some));
    let Findings { own, mut found, unbridged } = walk(shaders, &rows, comparer)?;
    // Whether the part of `difference` was compiled before the shader's own step in `row`.
    let came_before = |difference: &Difference<'_>, row: usize| {
        shaders.iter().zip(rows[row].steps).any(|(shader, step)| {
            shader.part(difference.part).zip(step).is_some_and(|(part, (at, _))| part.follows <= at)
        })
    };
    // A part may differ because of the shader's own passes before it.
    for in_part in &mut found.differences {
        let is_earlier =
            |it: &&Uncompared<'_>| it.step.part.is_none() && !came_before(in_part, it.row);
        let earlier = suspects(unbridged.iter().filter(is_earlier));
        in_part.unseen.splice(..0, earlier);
    }
    // A part that was compiled before the shader's own difference is the likelier cause, as when the
    // step that differs links the parts.
    if let Some(own @ Difference { row: Some(row), .. }) = own {
        found.differences.sort_by_key(|in_part| !came_before(in_part, row));
        let position = found.differences.partition_point(|in_part| came_before(in_part, row));
        found.differences.insert(position, own);
    }
    if shaders.iter().all(|shader| shader.is_imported) {
        order_by_log(shaders, &rows, &mut found);
        let ways = ways_of_one(shaders, found.differences.first())?;
        if !ways.is_empty() {
            found.gaps = BTreeMap::from([(UncomparedReason::OtherPrinting, ways)]);
            found.differences.clear();
        }
        if shaders.iter().any(|shader| shader.lacks_definitions) {
            found.add_gap(
                UncomparedReason::Definitions,
                "the module's attribute groups, metadata and data".to_owned(),
            );
        }
    }
    // The hashes tell an edited input even if it was not dumped. They can ignore nothing, though.
    if shaders[0].hash != shaders[1].hash
        && !rows.iter().any(|row| row.is_matched() && row.latest().1.1.is_input())
        && (comparer.view.is_exact() || !found.differences.is_empty())
    {
        let at = StepId::new(INPUT_LABEL, None, None);
        found.differences.retain(|difference| difference.part.is_some());
        found.differences.insert(0, Difference::new(DifferenceKind::Differs, at));
    }

    // If racing threads only reordered the same results, the difference is chance.
    if let Some(first) = found.differences.first()
        && shaders.iter().any(|shader| shader.raced)
        && results_in_any_order(shaders[0])? == results_in_any_order(shaders[1])?
    {
        found.gaps = BTreeMap::from([(UncomparedReason::Raced, vec![first.at.title()])]);
        found.differences.clear();
    }

    for uncompared in &unbridged {
        if let Some(reason) = uncompared.gap {
            found.add_gap(reason, uncompared.step.title());
        }
    }
    if shaders.iter().all(|shader| shader.steps.iter().all(|step| !step.shows_ir())) {
        found.add_gap(UncomparedReason::DumpedInNeither, "the shader".to_owned());
    }
    for (side, shader) in shaders.into_iter().enumerate() {
        if shader.lacks_passes() {
            found.add_gap(NOT_RECORDED_IN[side], "earlier passes".to_owned());
        }
        if shader.print_options.contains(CHOSEN_PASSES) {
            found.add_gap(NOT_RECORDED_IN[side], "any passes that were not chosen".to_owned());
        }
        if shader.has_recurred() {
            found.add_gap(UncomparedReason::Recurred, ["A", "B"][side].to_owned());
        }
    }

    match end_alike(shaders, &rows) {
        None => found.add_gap(UncomparedReason::Unfinished, "the end".to_owned()),
        Some(false) if found.differences.is_empty() => {
            let mut stop = first_stop(shaders, &rows);
            stop.unseen.splice(..0, suspects(&unbridged));
            if found.gaps.contains_key(&UncomparedReason::OtherPrinting) {
                stop.unseen.insert(0, "any, since the logs are not printed alike".to_owned());
            }
            found.differences.push(stop);
        }
        Some(_) => {}
    }
    Ok(found)
}

/// Sorts the differences of two imported compiles in the order of their logs. In a log the functions take turns, and
/// a difference spreads from one to another, as by inlining.
///
/// Few logs mark their end, so one may have been cut between two dumps. What the other has beyond that is a gap.
fn order_by_log<'a>(shaders: [&Shader; 2], rows: &[Row<'a>], found: &mut CompileComparison<'a>) {
    // The positions in A and B of each step that both have, in the order of each side.
    let mut matched = Vec::from_iter(rows.iter().filter_map(|row| {
        let [(_, a), (_, b)] = [row.steps[0]?, row.steps[1]?];
        Some([a.position, b.position])
    }));
    matched.sort_unstable();
    let mut placed = Vec::new();
    for mut difference in std::mem::take(&mut found.differences) {
        let Some(row) = difference.row.map(|row| &rows[row]) else {
            placed.push((None, difference));
            continue;
        };
        let (side, (at, step)) = row.latest();
        let is_past_end = matched.iter().all(|it| it[side] < step.position);
        let may_be_cut = shaders[1 - side].is_end_assumed && !shaders[1 - side].has_all_passes;
        // Only a print of the module shows that a function is not in it, since a filter may hide any.
        let may_be_filtered =
            matches!(difference.reason, DifferenceKind::PartOnlyInA | DifferenceKind::PartOnlyInB)
                && !shaders[1 - side]
                    .steps
                    .iter()
                    .any(|it| it.part.is_none() && it.printed().is_some());
        if may_be_filtered || (is_past_end && may_be_cut) {
            found.add_gap(NOT_RECORDED_IN[1 - side], difference.at.title());
            continue;
        }
        // Most logs do not identify their input, which may be what differs in a first print.
        let is_first_print = shaders[side].steps_before(at).all(|it| !it.shows_ir());
        if is_first_print
            && step.kind == StepKind::Pass
            && shaders[side].hash == Hash::of_shader(&[], None)
        {
            difference.unseen.insert(0, INPUT_LABEL.to_owned());
        }
        // A step of A alone comes just after the last one that both have.
        let before = matched.iter().rfind(|it| it[0] < step.position).map_or(0, |it| it[1]);
        let place = if side == 1 { (step.position, 0) } else { (before, step.position) };
        placed.push((Some(place), difference));
    }
    placed.sort_by_key(|(place, _)| place.unwrap_or((u32::MAX, 0)));
    found.differences = placed.into_iter().map(|(_, difference)| difference).collect();
}

/// The difference of two compiles that do not end alike. It is at the stop of the one that stopped first.
/// If that cannot be told, it is at B's stop, and A's is `unseen`.
fn first_stop<'a>(shaders: [&'a Shader; 2], rows: &[Row<'a>]) -> Difference<'a> {
    // A failure folder has no stages. A stage that was broken off may enclose the other side's stop.
    let has_gone_further = |side: usize| {
        let excuses = [Some(UncomparedReason::Unfinished), Some(NOT_RECORDED_IN[1 - side])];
        rows.iter().any(|row| match [row.steps[side], row.steps[1 - side]] {
            [Some((_, own)), Some((_, other))] => is_broken_off(other) && !is_broken_off(own),
            [Some((_, own)), None] if excuses.contains(&row.excuse) => {
                own.kind == StepKind::Pass
                    || (own.is_timed() && !is_broken_off(own) && shaders[1 - side].run.is_some())
            }
            _ => false,
        })
    };
    let is_first = [0, 1].map(|side| {
        let has_other_gone_further = has_gone_further(1 - side) && !has_gone_further(side);
        shaders[side].status != Status::Ok
            && (shaders[1 - side].status == Status::Ok || has_other_gone_further)
    });
    let side = usize::from(!is_first[0]);
    let stops = shaders.map(|it| certain_end(it).unwrap_or(StepId::new("the end", None, None)));
    let at = stops[side];
    let may_be_earlier = !is_first[side] && stops[0] != at;
    let step_of = |row: &Row<'a>| row.steps[side].map(|(_, step)| step);
    let is_stop = |step: &Step| step.is_timed() && step.title() == at.title();
    let is_in_part = |step: &Step| step.part.as_deref() == at.part && is_result(step);
    let row = rows.iter().rposition(|row| step_of(row).is_some_and(is_stop));
    let row = row.or_else(|| rows.iter().rposition(|row| step_of(row).is_some_and(is_in_part)));
    let unseen = Vec::from_iter(may_be_earlier.then(|| stops[0].title()));
    Difference { row, unseen, ..Difference::new(DifferenceKind::EndsDifferently, at) }
}

/// Whether two compiles ended in the same way. Returns `None` if that cannot be told.
fn end_alike(shaders @ [a, b]: [&Shader; 2], rows: &[Row<'_>]) -> Option<bool> {
    let may_yet_end = |side: usize| match shaders[side].status {
        Status::Ok | Status::Failed | Status::Crashed => false,
        Status::Running => true,
        // A process that exits cuts short the compiles of its other threads, which were to end well.
        Status::Unfinished => {
            let shader = shaders[side];
            shader.is_cut || shader.stage_file().is_some() || !shader.has_process_died
        }
    };
    if may_yet_end(0) || may_yet_end(1) {
        return None;
    }
    if !has_ended(a) && !has_ended(b) && (a.failure.is_none() || b.failure.is_none()) {
        return crash_alike(a.stage_file()?, b.stage_file()?, rows);
    }
    // Which of two parts fails first is chance, so one side's first error may be among the other
    // side's later errors.
    let has_error = |shader: &Shader, wanted: &StepError| {
        let later = if shader.parts.is_empty() { &[] } else { &shader.later_errors[..] };
        let mut errors = shader.failure.as_deref().into_iter().chain(later);
        errors.any(|failed| {
            // A record of an earlier release does not say which pass an error came after.
            let (after, wanted_after) = (failed.steps().after, wanted.steps().after);
            failed.error == wanted.error
                && is_same_step(failed.step.borrowed(), wanted.step.borrowed(), rows)
                && after.zip(wanted_after).is_none_or(|(a, b)| a.name == b.name)
        })
    };
    let is_shared = |a: &Shader, b| a.failure.as_ref().is_none_or(|failed| has_error(b, failed));
    let crashed = shaders.map(|shader| shader.after_error == AfterError::Crashed);
    Some(a.status == b.status && crashed[0] == crashed[1] && is_shared(a, b) && is_shared(b, a))
}

/// Whether a step of one side is a step of the other. An added pass may have changed its run number.
fn is_same_step(one: StepId<&str>, other: StepId<&str>, rows: &[Row<'_>]) -> bool {
    let mut ids = rows.iter().map(|row| row.steps.map(|step| step.map(|(_, step)| step.id())));
    one == other
        || ids.any(|ids| ids == [Some(one), Some(other)] || ids == [Some(other), Some(one)])
}

/// Whether two compiles crashed in the same way. Returns `None` if that cannot be told.
fn crash_alike(a: &InFlight, b: &InFlight, rows: &[Row<'_>]) -> Option<bool> {
    let places = [a, b].map(InFlight::open_steps);
    let is_one_step = is_same_step(places[0].steps[0], places[1].steps[0], rows);
    if (places[0].rules_out(&places[1]) && !is_one_step) || died_differently(a, b) {
        return Some(false);
    }
    if !places.iter().all(OpenSteps::is_certain) {
        return None;
    }
    Some(places[0].after.map(|it| it.name) == places[1].after.map(|it| it.name))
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
