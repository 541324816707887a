//! A failure folder, grouped by stage and error.

use crate::source::{self, Trail};
use crate::store::failures::{Failures, Liveness, SavedFailure, stage_title};
use crate::store::files;
use crate::term::{BOLD, DIM, Out, RED, YELLOW, counted, one_line};
use anyhow::Result;
use regex::Regex;
use shaderdump::internal::text::excerpt;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io::Write;
use std::path::Path;

const SHOWN_PER_GROUP: usize = 10;

pub(super) fn headline(error: &str) -> String {
    excerpt(error.trim().lines().next().unwrap_or_default()).into_owned()
}

fn blamed(SavedFailure { folder, record }: &SavedFailure) -> Option<Trail> {
    source::blamed(&files::inside(folder, &record.input).ok()?, record.offset?)
}

pub(super) fn write(out: &mut Out, folder: &Path, found: &Failures) -> Result<()> {
    let relative = |path: &Path| {
        one_line(&path.strip_prefix(folder).unwrap_or(path).to_string_lossy()).into_owned()
    };
    let count = |state| found.in_flight.iter().filter(|compile| compile.state == state).count();
    let (saved, crashed, running) = (
        counted(found.failures.len(), "failure"),
        count(Liveness::Crashed),
        count(Liveness::Running),
    );
    writeln!(
        out,
        "{BOLD}{}{BOLD:#}: {saved}, {crashed} crashed, {running} still running",
        one_line(&folder.to_string_lossy())
    )?;

    // One bug gives errors that differ in their ids, offsets and addresses.
    let number = Regex::new(r"\b(0x[0-9a-fA-F]+|\d+)\b")?;
    let mut groups = BTreeMap::<(&str, String), Vec<&SavedFailure>>::new();
    for failure in &found.failures {
        let error = number.replace_all(&failure.record.errors.join(": "), "#").into_owned();
        groups.entry((&failure.record.stage, error)).or_default().push(failure);
    }
    let mut groups: Vec<_> = groups.into_values().collect();
    groups.sort_by_key(|group| Reverse(group.len()));
    for group in groups {
        let first = &group[0].record;
        let (stage, error) = (stage_title(&first.stage, None), headline(&first.errors.join(": ")));
        writeln!(
            out,
            "\n{RED}{} in {}{RED:#}: {}",
            group.len(),
            one_line(&stage),
            one_line(&error)
        )?;
        for failure in group.iter().take(SHOWN_PER_GROUP) {
            writeln!(
                out,
                "  {}  {DIM}{}{DIM:#}",
                one_line(&failure.record.name),
                relative(&failure.folder)
            )?;
            if let Some(trail) = blamed(failure) {
                writeln!(out, "    {}", trail.summary())?;
            }
        }
        if group.len() > SHOWN_PER_GROUP {
            writeln!(out, "  and {} more; --json lists all", group.len() - SHOWN_PER_GROUP)?;
        }
    }

    let mut in_flight: Vec<_> = found.in_flight.iter().collect();
    in_flight.sort_by_key(|compile| (compile.state, &compile.stage));
    for group in in_flight.chunk_by(|a, b| (a.state, &a.stage) == (b.state, &b.stage)) {
        let (style, verb) = if group[0].state == Liveness::Crashed {
            (RED, "crashed")
        } else {
            (YELLOW, "still running")
        };
        writeln!(
            out,
            "\n{style}{} {verb} in {}{style:#}",
            group.len(),
            one_line(&stage_title(&group[0].stage, None))
        )?;
        for compile in group {
            let input =
                compile.input_file.as_deref().map_or("(it had not begun)".to_owned(), relative);
            let detail = if compile.detail.is_empty() {
                String::new()
            } else {
                format!(", {}", compile.detail)
            };
            let (name, pid) = (one_line(&compile.record.name), compile.record.pid);
            writeln!(out, "  {name} (pid {pid}{})  {DIM}{input}{DIM:#}", one_line(&detail))?;
        }
    }
    Ok(())
}
