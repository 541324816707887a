//! Shows the groups of failures for `list`, with or without their members.

use crate::term::{
    DIM, Out, RED, YELLOW, counted, fitted, headline, one_line, some_of, trace_failure,
};
use anyhow::Result;
use serde_json::{Value, json};
use shaderdump_format::text::{excerpt, units};
use shaderdump_store::analysis::facts::age;
use shaderdump_store::analysis::groups::{Group, input_bytes};
use shaderdump_store::{OpenSteps, Shader, Status, StepError};
use std::io::Write;

/// Up to this many failures are listed one by one by default. With more, only their groups are.
pub const MAX_UNGROUPED: usize = 8;
/// How many values of a placeholder in a group's error are shown.
const SHOWN_VALUES: usize = 4;

/// A group, and the number by which `--group` opens it.
pub type NumberedGroup<'a> = (usize, Group<'a>);

pub fn as_json((number, group): &NumberedGroup<'_>) -> Value {
    let member = |shader: &Shader| {
        json!({
            "name": shader.name, "hash": shader.hash, "variant": shader.variant,
            "folder": shader.folder(), "input_bytes": input_bytes(shader),
        })
    };
    let place = group.place.as_ref();
    json!({
        "number": number, "status": group.status, "stage": place.map(OpenSteps::words),
        "after": place.and_then(|place| Some(place.after?.title())), "error": group.error,
        "placeholders": group.placeholders, "count": group.members.len(),
        "distinct_inputs": group.distinct_inputs(), "smallest": member(group.smallest()),
        "members": Vec::from_iter(group.members.iter().map(|shader| member(shader))),
    })
}

/// Writes each group with all its members.
pub fn write_with_members(out: &mut Out, groups: &[NumberedGroup<'_>]) -> Result<()> {
    for numbered @ (_, group) in groups {
        writeln!(out)?;
        write_heading(out, numbered)?;
        if group.members.len() > 1 {
            writeln!(
                out,
                "  {}, the smallest first:",
                counted(group.distinct_inputs(), "distinct input")
            )?;
        }
        for shader in &group.members {
            write_member(out, group, shader)?;
        }
    }
    Ok(())
}

/// Writes at most `max_groups` groups, each in two or three lines.
pub fn write_without_members(
    out: &mut Out,
    groups: &[NumberedGroup<'_>],
    max_groups: usize,
) -> Result<()> {
    // One hung compile matters as much as many errors, so up to half of the places go first to the
    // groups that are still running.
    let mut shown = Vec::from_iter(groups);
    let mut running = 0;
    shown.sort_by_cached_key(|(_, group)| {
        running += usize::from(group.status == Status::Running);
        group.status != Status::Running || running > max_groups / 2
    });
    let hidden = shown.split_off(max_groups.min(groups.len()));
    shown.sort_by_key(|(number, _)| *number);
    for numbered @ (_, group) in shown {
        write_heading(out, numbered)?;
        let smallest = group.smallest();
        let size = input_bytes(smallest).map(|bytes| format!(" ({})", units::size(bytes)));
        let smallest = format!("{}{}", name(smallest), size.unwrap_or_default());
        let longest = group.members.iter().filter_map(|shader| shader.running_ns).max();
        let longest = longest.map(|ns| format!("; running for {}", age(ns))).unwrap_or_default();
        let is_doubtful = |shader: &&&Shader| {
            errors_of(shader).any(|it| it.doubt().is_some())
                || shader.stage_file().is_some_and(|it| it.doubt().is_some())
        };
        let doubt = match group.members.iter().filter(is_doubtful).count() {
            0 => String::new(),
            count => format!("; {count} may be the wrong shader"),
        };
        match group.distinct_inputs() {
            1 => writeln!(out, "  1 distinct input: {smallest}{longest}{doubt}")?,
            inputs => writeln!(
                out,
                "  {inputs} distinct inputs, the smallest {smallest}{longest}{doubt}"
            )?,
        }
    }
    if !hidden.is_empty() {
        let members = hidden.iter().map(|(_, group)| group.members.len()).sum();
        let (groups, members) = (counted(hidden.len(), "more group"), counted(members, "shader"));
        writeln!(out, "and {groups} with {members}; --groups lists them")?;
    }
    Ok(())
}

fn errors_of(shader: &Shader) -> impl Iterator<Item = &StepError> {
    shader.failure.as_deref().into_iter().chain(&shader.later_errors)
}

fn name(shader: &Shader) -> String {
    one_line(&excerpt(&shader.title())).into_owned()
}

fn write_heading(out: &mut Out, (number, group): &NumberedGroup<'_>) -> Result<()> {
    let style = if matches!(group.status, Status::Failed | Status::Crashed) { RED } else { YELLOW };
    write!(out, "{DIM}[{number}]{DIM:#} {style}{}{style:#}", one_line(&excerpt(&group.title())))?;
    let error = group.headline();
    writeln!(out, "{}{}", if error.is_empty() { "" } else { ": " }, one_line(&error))?;
    let visible = group.placeholders.iter().filter(|number| error.contains(&number.name));
    let values = visible.map(|n| format!("{} is {}", n.name, some_of(&n.values, SHOWN_VALUES)));
    let values = Vec::from_iter(values);
    if !values.is_empty() {
        writeln!(out, "  {}", excerpt(&values.join("; ")))?;
    }
    Ok(())
}

/// Returns the facts that tell `shader` from the other members of its `group`.
fn member_details(group: &Group<'_>, shader: &Shader) -> Vec<String> {
    let mut details = Vec::new();
    if let Some(compile) = shader.stage_file().filter(|_| shader.failure.is_none()) {
        details.push(format!("pid {}", compile.record.pid));
        details.extend(compile.doubt());
        if shader.status == Status::Crashed
            && compile.cause().is_none()
            && compile.last_seen().is_none()
        {
            details.push("by a crash, a kill or `_exit`".to_owned());
        }
        details.extend(compile.location.as_ref().map(|location| format!("called at {location}")));
        details.extend(compile.last_seen().map(str::to_owned));
        let others = compile.other_threads();
        if !others.is_empty() {
            details.push(format!("other threads in {}", some_of(others, 3)));
        }
        if compile.record.earlier_failure.is_some() {
            details.push("after an earlier error".to_owned());
        }
        if compile.may_run_elsewhere() {
            details.push("may still run elsewhere".to_owned());
        }
    }
    if let Some(ns) = shader.running_ns {
        details.push(format!("running for {}", age(ns)));
    }
    match shader.stopped_in() {
        Some(place) if Some(&place) != group.place.as_ref() => details.push(place.phrase()),
        Some(_) => {}
        None => details.extend(last_seen(shader)),
    }
    details.extend(input_bytes(shader).map(units::size));
    details.extend(errors_of(shader).find_map(StepError::doubt));
    let later = shader.later_errors.len().saturating_add(shader.later_errors_dropped());
    if later > 0 {
        details.push(counted(later, "later error"));
    }
    if let Some(saved) = shader.saved() {
        if !saved.record.overrides.is_empty() {
            details.push("with an override".to_owned());
        }
        if let Some(time) = &saved.record.last_time {
            details.push(format!("last seen {time}"));
        }
    }
    details
}

/// Names the last recorded step of the shader itself, and of each of its parts.
pub fn last_seen(shader: &Shader) -> Option<String> {
    let ends = shader.steps.chunk_by(|a, b| a.part == b.part).filter_map(|steps| {
        steps.iter().rfind(|step| !step.is_bare_digest() && !step.name.is_empty())
    });
    let titles = Vec::from_iter(ends.map(|step| step.title()));
    (!titles.is_empty()).then(|| format!("last seen after {}", some_of(&titles, 3)))
}

fn write_member(out: &mut Out, group: &Group<'_>, shader: &Shader) -> Result<()> {
    let stored = match shader.in_flight() {
        Some(compile) if compile.input_file.is_some() => &compile.record.input,
        Some(_) => "(it had ended, or not begun)",
        None => shader.folder().unwrap_or_default(),
    };
    let details = member_details(group, shader).join(", ");
    let details =
        if details.is_empty() { details } else { format!(" ({})", one_line(&fitted(&details))) };
    writeln!(out, "  {}{details}  {DIM}{}{DIM:#}", name(shader), one_line(&fitted(stored)))?;
    let Some(failed) = &shader.failure else { return Ok(()) };
    if headline(&failed.error) != group.headline() {
        writeln!(out, "    {}", one_line(&headline(&failed.error)))?;
    }
    if shader.saved().is_some()
        && let Some(offset) = failed.offset
        && let Some(input) = shader.input()
        && let Ok(input) = shader.path_of(input)
        && let Some(trace) = trace_failure(&input, offset)
    {
        writeln!(out, "    {}", trace.summary())?;
    }
    Ok(())
}
