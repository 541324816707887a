//! Failures as groups that fit a screen, and the members of a group.

use crate::term::{DIM, Out, RED, YELLOW, counted, fitted, headline, one_line, some_of};
use anyhow::Result;
use serde_json::{Value, json};
use shaderdump_format::records::Death;
use shaderdump_format::text::{excerpt, units};
use shaderdump_store::analysis::facts::age;
use shaderdump_store::analysis::groups::{Group, input_bytes};
use shaderdump_store::{OR_JUST_AFTER, Shader, Status};
use std::io::Write;

/// Up to this many compiles are listed one by one without being asked for.
pub const FEW: usize = 8;
const SHOWN_VALUES: usize = 4;

/// A group, and the number by which `--group` opens it.
pub type Numbered<'a> = (usize, Group<'a>);

pub fn as_json((number, group): &Numbered<'_>) -> Value {
    let member = |shader: &Shader| {
        json!({
            "name": shader.name, "hash": shader.hash, "variant": shader.variant,
            "folder": shader.folder(), "input_bytes": input_bytes(shader),
        })
    };
    let place = group.place.as_deref();
    let before = place.and_then(|place| place.strip_prefix(OR_JUST_AFTER));
    json!({
        "number": number, "status": group.status, "stage": before.or(place),
        "or_just_after": before.is_some(), "error": group.error,
        "placeholders": group.placeholders, "count": group.members.len(),
        "distinct_inputs": group.distinct_inputs(), "smallest": member(group.smallest()),
        "members": Vec::from_iter(group.members.iter().map(|shader| member(shader))),
    })
}

/// Each group with all its members.
pub fn write_open(out: &mut Out, groups: &[Numbered<'_>]) -> Result<()> {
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
        group.members.iter().try_for_each(|shader| write_member(out, group, shader))?;
    }
    Ok(())
}

/// At most `room` groups, each in two or three lines.
pub fn write_folded(out: &mut Out, groups: &[Numbered<'_>], room: usize) -> Result<()> {
    // One hung compile matters as much as many errors, so those that still run get their place.
    let mut by_need = Vec::from_iter(groups);
    let mut running = 0;
    by_need.sort_by_cached_key(|(_, group)| {
        running += usize::from(group.status == Status::Running);
        group.status != Status::Running || running > room / 2
    });
    let hidden = by_need.split_off(room.min(groups.len()));
    by_need.sort_by_key(|(number, _)| *number);
    for numbered @ (_, group) in by_need {
        write_heading(out, numbered)?;
        let smallest = group.smallest();
        let size = input_bytes(smallest).map(|bytes| format!(" ({})", units::size(bytes)));
        let smallest = format!("{}{}", name(smallest), size.unwrap_or_default());
        let longest = group.members.iter().filter_map(|shader| shader.running_ns).max();
        let longest = longest.map(|ns| format!("; running for {}", age(ns))).unwrap_or_default();
        match group.distinct_inputs() {
            1 => writeln!(out, "  1 distinct input: {smallest}{longest}")?,
            inputs => {
                writeln!(out, "  {inputs} distinct inputs, the smallest {smallest}{longest}")?
            }
        }
    }
    if !hidden.is_empty() {
        let members = hidden.iter().map(|(_, group)| group.members.len()).sum();
        let (groups, members) = (counted(hidden.len(), "more group"), counted(members, "shader"));
        writeln!(out, "and {groups} with {members}; --groups lists them")?;
    }
    Ok(())
}

fn name(shader: &Shader) -> String {
    one_line(&excerpt(&shader.title())).into_owned()
}

fn write_heading(out: &mut Out, (number, group): &Numbered<'_>) -> Result<()> {
    let style = if matches!(group.status, Status::Failed | Status::Crashed) { RED } else { YELLOW };
    write!(out, "{DIM}[{number}]{DIM:#} {style}{}{style:#}", one_line(&excerpt(&group.title())))?;
    let error = group.headline();
    writeln!(out, "{}{}", if error.is_empty() { "" } else { ": " }, one_line(&error))?;
    let in_sight = group.placeholders.iter().filter(|number| error.contains(&number.name));
    let values = in_sight.map(|n| format!("{} is {}", n.name, some_of(&n.values, SHOWN_VALUES)));
    let values = Vec::from_iter(values);
    if !values.is_empty() {
        writeln!(out, "  {}", excerpt(&values.join("; ")))?;
    }
    Ok(())
}

/// What tells a member from the others in its group.
fn particulars(group: &Group<'_>, shader: &Shader) -> Vec<String> {
    let mut told = Vec::new();
    if let Some(compile) = shader.in_flight() {
        told.push(format!("pid {}", compile.record.pid));
        told.extend(compile.record.death.map(|death| match death {
            Death::Signal(signal) => format!("signal {signal}"),
            Death::TimedOut => "timed out".to_owned(),
        }));
        told.extend(compile.last_seen().map(str::to_owned));
        let others = compile.other_threads();
        let others = (!others.is_empty()).then(|| some_of(others, 3));
        told.extend(others.map(|others| format!("other threads in {others}")));
        told.extend(
            compile.record.earlier_failure.as_ref().map(|_| "after an earlier error".into()),
        );
        told.extend(
            (shader.status == Status::Unfinished).then(|| "may still run elsewhere".into()),
        );
    }
    told.extend(shader.running_ns.map(|ns| format!("running for {}", age(ns))));
    let place = shader.stopped_in().filter(|place| Some(place) != group.place.as_ref());
    told.extend(place.map(|place| format!("in {place}")));
    if shader.stopped_in().is_none() {
        told.extend(last_seen(shader));
    }
    told.extend(input_bytes(shader).map(units::size));
    let later = shader.later_errors.len().saturating_add(shader.later_errors_dropped());
    told.extend((later > 0).then(|| counted(later, "later error")));
    if let Some(saved) = shader.saved() {
        told.extend((!saved.record.overrides.is_empty()).then(|| "with an override".to_owned()));
        told.extend(saved.record.last_time.as_ref().map(|time| format!("last seen {time}")));
    }
    told
}

/// The last step of the shader itself, and of each part.
pub fn last_seen(shader: &Shader) -> Option<String> {
    let ends = shader.steps.chunk_by(|a, b| a.part == b.part).filter_map(<[_]>::last);
    let titles = Vec::from_iter(ends.map(|step| step.title()));
    (!titles.is_empty()).then(|| format!("last seen after {}", some_of(&titles, 3)))
}

fn write_member(out: &mut Out, group: &Group<'_>, shader: &Shader) -> Result<()> {
    let stored = match shader.in_flight() {
        Some(compile) if compile.input_file.is_some() => &compile.record.input,
        Some(_) => "(it had not begun)",
        None => shader.folder().unwrap_or_default(),
    };
    let told = particulars(group, shader).join(", ");
    let told = if told.is_empty() { told } else { format!(" ({})", one_line(&fitted(&told))) };
    writeln!(out, "  {}{told}  {DIM}{}{DIM:#}", name(shader), one_line(&fitted(stored)))?;
    let Some(failed) = &shader.failure else { return Ok(()) };
    if headline(&failed.error) != group.headline() {
        writeln!(out, "    {}", one_line(&headline(&failed.error)))?;
    }
    let input = shader.saved().and(shader.input()).and_then(|input| shader.path_of(input).ok());
    if let Some(trail) =
        input.zip(failed.offset).and_then(|(input, at)| crate::term::trace_failure(&input, at))
    {
        writeln!(out, "    {}", trail.summary())?;
    }
    Ok(())
}
