//! `shaderdump list --runs`: lists the runs in a base folder, and the jobs that are more than one run.

use super::path_text;
use crate::term::{self, Out, PLAIN, Table, counted};
use anyhow::Result;
use serde_json::json;
use shaderdump_format::text::excerpt;
use shaderdump_store::{ProcessState, RecordedCommand, RunFiles, Warnings};
use std::io::Write;

fn state_in_words(state: ProcessState) -> String {
    match state {
        ProcessState::Alive => "running".to_owned(),
        ProcessState::Gone | ProcessState::ProbablyGone => "ended".to_owned(),
        ProcessState::Unknown => "unknown".to_owned(),
    }
}

pub fn list(
    out: &mut Out,
    runs: &[RunFiles],
    commands: &[RecordedCommand],
    warnings: &Warnings,
    as_json: bool,
) -> Result<()> {
    if as_json {
        let row = |run: &RunFiles| json!({ "path": path_text(&run.path()), "live": run.is_live(), "record": run.record });
        let runs = Vec::from_iter(runs.iter().map(row));
        return term::json(&json!({ "runs": runs, "commands": commands, "warnings": warnings }));
    }
    let mut rows = Vec::new();
    for run in runs {
        let (record, state) = (&run.record, state_in_words(run.process_state()));
        rows.push((&record.started, state, run.path(), &record.host.command_line));
    }
    // The folder of a job's only run stands for that job.
    for command in commands.iter().filter(|command| command.record.runs != 1) {
        let record = &command.record;
        let state = record.ending.map(|ending| ending.to_string());
        let state = state.unwrap_or_else(|| state_in_words(command.recorder_state()));
        rows.push((&record.started, state, command.path.clone(), &record.command_line));
    }
    rows.sort_by_key(|(started, ..)| *started);
    let mut table = Table::new(&["started (UTC)", "state", "run", "command"]);
    for (started, state, path, command) in rows {
        let started = started.split('.').next().unwrap_or_default().replace('T', " ");
        table.row(PLAIN, &[&started, &state, &path_text(&path), &excerpt(&command.join(" "))]);
    }
    table.write(out)?;
    Ok(writeln!(out, "{}", counted(runs.len(), "run"))?)
}
