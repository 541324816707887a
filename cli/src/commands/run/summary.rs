//! What `run` says when the command has ended.

use super::harvest::Harvest;
use crate::experiment::launch::{Ending, Environment, SILENCE_CAUSES};
use crate::store::failures::Liveness;
use crate::store::{Run, Shader, Status, place_title};
use crate::term::{BOLD, RED, counted, one_line};
use anyhow::Result;
use shaderdump::internal::text::{self, units};
use std::collections::BTreeSet;
use std::io::Write;
use std::path::Path;

/// Longer lists are for `shaderdump list`.
const MAX_LISTED: usize = 10;

pub fn write(
    out: &mut impl Write,
    harvest: &Harvest,
    environment: &Environment,
    ending: Ending,
) -> Result<()> {
    if !ending.is_good() {
        writeln!(out, "{BOLD}The command {ending}.{BOLD:#}")?;
    }
    if harvest.runs.is_empty() {
        explain_silence(out, harvest, environment)?;
    }
    write_some(out, harvest.runs.iter().map(describe_run).collect())?;
    let troubles = troubles(harvest);
    if !troubles.is_empty() {
        writeln!(out, "{RED}{} did not compile:{RED:#}", counted(troubles.len(), "shader"))?;
        write_some(out, troubles.into_iter().map(|line| format!("  {line}")).collect())?;
    }
    let saved = harvest.saved.iter().map(|saved| saved.folder.as_path());
    let left = harvest.in_flight.iter().map(|compile| compile.stage_file.as_path());
    let again = shaders(harvest).filter_map(|shader| shader.failure.as_ref()?.folder.as_deref());
    let failure_folder = saved.chain(left).chain(again.map(Path::new)).find_map(Path::parent);
    let run = harvest.runs.last().map(|run| run.files.path());
    for folder in failure_folder.into_iter().chain(run.as_deref()) {
        let words = ["shaderdump".to_owned(), "list".to_owned(), folder.display().to_string()];
        writeln!(out, "Next: {BOLD}{}{BOLD:#}", text::command_line(&[], &words))?;
    }
    Ok(())
}

fn shaders(harvest: &Harvest) -> impl Iterator<Item = &Shader> {
    harvest.runs.iter().flat_map(|run| &run.shaders)
}

fn write_some(out: &mut impl Write, lines: Vec<String>) -> Result<()> {
    for line in lines.iter().take(MAX_LISTED) {
        writeln!(out, "{}", one_line(line))?;
    }
    if lines.len() > MAX_LISTED {
        writeln!(out, "  and {} more", lines.len() - MAX_LISTED)?;
    }
    Ok(())
}

fn describe_run(run: &Run) -> String {
    let files = || run.shaders.iter().flat_map(Shader::files);
    format!(
        "Dumped {} ({}, {}) to {}{}",
        counted(run.shaders.len(), "shader"),
        counted(files().count(), "file"),
        units::size(files().fold(0, |sum, file| file.bytes.saturating_add(sum))),
        run.files.path().display(),
        match (run.is_cut, run.is_live) {
            (true, _) => "; the budget ran out, so raise MAX_BYTES or choose --shaders",
            (_, true) => "; its process still runs",
            _ => "",
        }
    )
}

/// The index knows of failures that were saved before; the failure folder, of shaders not chosen.
fn troubles(harvest: &Harvest) -> BTreeSet<String> {
    let failed = |name: &str, place: &str, error: &str| {
        format!("{name} failed in {place}: {}", text::excerpt(error))
    };
    let mut lines = BTreeSet::new();
    for shader in shaders(harvest) {
        lines
            .extend(shader.failure.as_ref().map(|f| failed(&shader.title(), &f.place(), &f.error)));
    }
    let indexed: BTreeSet<_> =
        shaders(harvest).filter(|s| s.failure.is_some()).map(|s| (&s.name, s.hash)).collect();
    for record in harvest.saved.iter().map(|saved| &saved.record) {
        if !indexed.contains(&(&record.name, record.hash)) {
            lines.insert(failed(
                &record.name,
                &place_title(&record.stage, record.run, record.part.as_deref()),
                &record.errors.join(": "),
            ));
        }
    }
    for compile in &harvest.in_flight {
        let (state, death) = match compile.state {
            Liveness::Crashed => ("was in", " when its process died"),
            Liveness::Running => ("is still in", ""),
            Liveness::Unknown => ("was last seen in", ""),
        };
        lines.insert(format!(
            "{} {state} {}{death}",
            compile.record.name,
            place_title(&compile.stage, None, None)
        ));
    }
    for shader in harvest.runs.iter().filter(|run| !run.is_cut).flat_map(|run| &run.shaders) {
        let is_listed =
            || harvest.in_flight.iter().any(|compile| compile.record.hash == shader.hash);
        if shader.status == Status::Unfinished && !is_listed() {
            lines.insert(format!("{} was unfinished when its process died", shader.title()));
        }
    }
    lines
}

fn explain_silence(
    out: &mut impl Write,
    harvest: &Harvest,
    environment: &Environment,
) -> Result<()> {
    writeln!(out, "{BOLD}Nothing was dumped.{BOLD:#} The possible causes:")?;
    let setting =
        |key| anyhow::Ok(environment.setting(key)?.map(|value| value.display().to_string()));
    if let Some(shaders) = setting("SHADERS")? {
        writeln!(out, "  - SHADERS={} matched no shader.", one_line(&shaders))?;
    }
    if setting("DUMP")?.is_none_or(|dump| dump != "all") {
        writeln!(out, "  - The dump types and flags ask for no file: try --dump all.")?;
    }
    if harvest.saved.is_empty() && harvest.in_flight.is_empty() {
        writeln!(out, "{SILENCE_CAUSES}")?;
    } else {
        writeln!(
            out,
            "  - The build has the feature `release-failures`, which saves failures only."
        )?;
    }
    Ok(())
}
