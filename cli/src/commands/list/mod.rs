//! `shaderdump list`.

mod groups;

use super::reading;
use crate::term::{self, BOLD, Out, PLAIN, RED, Table, YELLOW, counted, headline, one_line};
use anyhow::Result;
use groups::{FEW, last_seen};
use regex::Regex;
use serde::Serialize;
use serde_json::{Value, json};
use shaderdump_format::SavedFailure;
use shaderdump_format::filter::PassPattern;
use shaderdump_format::text::excerpt;
use shaderdump_store::analysis::facts::age;
use shaderdump_store::analysis::inventory::{Filter, Filtered, Inventory};
use shaderdump_store::gpu_crash::SavedCrash;
use shaderdump_store::{InFlight, ProcessState, Run, RunFiles, Shader, Status, Warnings, paths};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

/// With three lines for each, they leave room on a screen of 24 for the heading and the prompt.
const GROUPS_ON_A_SCREEN: usize = 6;

/// List a run's shaders, a base folder's runs, or a failure folder's failures
///
/// More than a few failures are shown as numbered groups, by stage and error.
#[derive(clap::Args)]
pub struct Args {
    /// A RUN, or a folder of failing shaders
    path: Option<PathBuf>,
    /// List all runs there, not the shaders of the newest
    #[arg(long, conflicts_with_all = ["failed", "shader", "stage", "error", "group", "groups", "all"])]
    runs: bool,
    /// List only the shaders that did not end well
    #[arg(long)]
    failed: bool,
    /// List only these shaders: names, globs or hash prefixes
    #[arg(short, long)]
    shader: Vec<String>,
    /// List only what failed, crashed or still runs in this stage or pass: `parse`, `dce:2@shade`
    #[arg(long, value_parser = PassPattern::parse)]
    stage: Option<PassPattern>,
    /// List only the failures whose error matches
    #[arg(long, value_name = "REGEX")]
    error: Option<Regex>,
    /// List every member of the group with this number
    #[arg(short, long, value_name = "N")]
    group: Option<usize>,
    /// List every group, without its members
    #[arg(long, conflicts_with_all = ["group", "all"])]
    groups: bool,
    /// List every shader, however many there are
    #[arg(short, long)]
    all: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct ShaderRow<'a> {
    #[serde(flatten)]
    shader: &'a Shader,
    folder: Option<&'a str>,
    passes: usize,
    dumps: usize,
}

impl<'a> ShaderRow<'a> {
    fn of(shader: &'a Shader) -> Self {
        let (passes, dumps) = (shader.passes().count(), shader.files().count());
        Self { shader, folder: shader.folder(), passes, dumps }
    }
}

impl Args {
    pub fn run(self, out: &mut Out) -> Result<ExitCode> {
        let path = self.path.as_deref();
        if self.runs {
            let (runs, warnings) = reading::read(|_, warnings| paths::runs(path, warnings))?;
            return list_runs(out, &runs, &warnings, self.json).map(|()| ExitCode::SUCCESS);
        }
        let (found, warnings) = reading::read(|progress, warnings| {
            let found = Inventory::take(path, progress, warnings)?;
            // The text says it in a line of its own.
            warnings.extend(found.only_newest.clone().filter(|_| self.json));
            Ok(found)
        })?;
        let [in_run, in_folders] = found.filtered(&Filter {
            shaders: &self.shader,
            only_troubled: self.failed,
            stage: self.stage.as_ref(),
            error: self.error.as_ref(),
            group: self.group,
        })?;
        if self.json {
            return print_json(&found, &in_run, &in_folders, &warnings).map(|()| ExitCode::SUCCESS);
        }
        let shares_screen = !in_run.groups.is_empty() && !in_folders.groups.is_empty();
        let room = GROUPS_ON_A_SCREEN / if shares_screen { 2 } else { 1 };
        let room = if self.groups { usize::MAX } else { room };
        if let Some(run) = &found.run {
            self.write_run(out, run, &in_run, room)?;
        }
        if found.older_runs > 0 {
            writeln!(
                out,
                "This is the newest of {} runs; --runs lists them.",
                found.older_runs + 1
            )?;
        }
        let folders =
            Vec::from_iter(found.failure_folders.iter().map(|folder| shown(folder))).join(", ");
        if !found.failures.is_empty() {
            writeln!(
                out,
                "{BOLD}{}{BOLD:#}: {}",
                one_line(&folders),
                tally_failures(&found.failures)
            )?;
            self.write_choice(out, in_folders.shaders.len(), found.failures.len())?;
            match self.folds(&in_folders) {
                true => groups::write_folded(out, &in_folders.groups, room)?,
                false => groups::write_open(out, &in_folders.groups)?,
            }
        } else if found.run.is_none() && found.crashes.is_empty() {
            writeln!(out, "There is no run and no failure in {}.", one_line(&folders))?;
        }
        if self.folds(&in_run) || self.folds(&in_folders) {
            writeln!(
                out,
                "--group N opens a group, --all lists all; --stage, --error and --shader filter."
            )?;
        }
        for crash in &found.crashes {
            let (folder, verdict) =
                (shown(&crash.folder), shaderdump_store::gpu_crash::crash_summary(crash));
            writeln!(out, "{RED}GPU crash{RED:#} {}: {}", one_line(&folder), one_line(&verdict))?;
        }
        Ok(ExitCode::SUCCESS)
    }

    /// Whether groups stand in for their members.
    fn folds(&self, wanted: &Filtered<'_>) -> bool {
        let troubled: usize = wanted.groups.iter().map(|(_, group)| group.members.len()).sum();
        self.groups || (troubled > FEW && !self.all && self.group.is_none())
    }

    fn write_choice(&self, out: &mut Out, chosen: usize, all: usize) -> Result<()> {
        if !self.shader.is_empty() || self.stage.is_some() || self.error.is_some() {
            writeln!(out, "The filter leaves {chosen} of {all}.")?;
        }
        Ok(())
    }

    fn write_run(
        &self,
        out: &mut Out,
        run: &Run,
        wanted: &Filtered<'_>,
        room: usize,
    ) -> Result<()> {
        let (path, started) = (shown(&run.files.path()), one_line(&run.files.record.started));
        let state = if run.is_live { ", still running" } else { "" };
        writeln!(out, "{BOLD}{}{BOLD:#} (started {started}{state})", one_line(&path))?;
        self.write_choice(out, wanted.shaders.len(), run.shaders.len())?;
        if self.folds(wanted) {
            groups::write_folded(out, &wanted.groups, room)?;
        } else if self.group.is_some() {
            groups::write_open(out, &wanted.groups)?;
        } else {
            shader_table(&wanted.shaders).write(out)?;
        }
        write!(out, "{}", counted(run.shaders.len(), "shader"))?;
        for status in [Status::Failed, Status::Running, Status::Unfinished] {
            match count(&run.shaders, status) {
                0 => {}
                count => write!(out, ", {count} {}", status.as_str())?,
            }
        }
        writeln!(out)?;
        if run.is_cut {
            writeln!(
                out,
                "{YELLOW}The run stopped recording at its budget; raise MAX_BYTES to see the rest.{YELLOW:#}"
            )?;
        }
        Ok(())
    }
}

fn shown(path: &Path) -> String {
    path.display().to_string()
}

fn count(shaders: &[Shader], status: Status) -> usize {
    shaders.iter().filter(|shader| shader.status == status).count()
}

fn tally_failures(shaders: &[Shader]) -> String {
    let [failed, crashed, running, unknown] =
        [Status::Failed, Status::Crashed, Status::Running, Status::Unfinished]
            .map(|s| count(shaders, s));
    let tally =
        format!("{}, {crashed} crashed, {running} still running", counted(failed, "failure"));
    match unknown {
        0 => tally,
        _ => format!("{tally}, {unknown} crashed or running on another machine or in a container"),
    }
}

fn print_json(
    found: &Inventory,
    in_run: &Filtered<'_>,
    in_folders: &Filtered<'_>,
    warnings: &Warnings,
) -> Result<()> {
    #[derive(Serialize)]
    struct Listed<'a> {
        run: Option<Value>,
        shaders: Vec<ShaderRow<'a>>,
        failures: Vec<&'a SavedFailure>,
        in_flight: Vec<&'a InFlight>,
        crashes: &'a [SavedCrash],
        /// Of `failures` and `in_flight`.
        groups: Vec<Value>,
        /// Of `shaders`.
        run_groups: Vec<Value>,
        warnings: &'a Warnings,
    }
    let groups = |wanted: &Filtered<'_>| wanted.groups.iter().map(groups::as_json).collect();
    term::json(&Listed {
        run: found.run.as_ref().map(|run| {
            let (path, record) = (shown(&run.files.path()), &run.files.record);
            json!({ "path": path, "live": run.is_live, "cut": run.is_cut, "record": record })
        }),
        shaders: in_run.shaders.iter().map(|shader| ShaderRow::of(shader)).collect(),
        failures: in_folders.shaders.iter().filter_map(|shader| shader.saved()).collect(),
        in_flight: in_folders.shaders.iter().filter_map(|shader| shader.in_flight()).collect(),
        crashes: &found.crashes,
        groups: groups(in_folders),
        run_groups: groups(in_run),
        warnings,
    })
}

fn list_runs(out: &mut Out, runs: &[RunFiles], warnings: &Warnings, as_json: bool) -> Result<()> {
    if as_json {
        let row = |run: &RunFiles| json!({ "path": shown(&run.path()), "live": run.is_live(), "record": run.record });
        return term::json(
            &json!({ "runs": Vec::from_iter(runs.iter().map(row)), "warnings": warnings }),
        );
    }
    let mut table = Table::new(&["started (UTC)", "state", "run", "command"]);
    for run in runs {
        let started = run.record.started.split('.').next().unwrap_or_default().replace('T', " ");
        let command = run.record.host.command_line.join(" ");
        let state = match run.process_state() {
            ProcessState::Alive => "running",
            ProcessState::Gone | ProcessState::ProbablyGone => "ended",
            ProcessState::Unknown => "unknown",
        };
        table.row(PLAIN, &[&started, state, &shown(&run.path()), &excerpt(&command)]);
    }
    table.write(out)?;
    Ok(writeln!(out, "{}", counted(runs.len(), "run"))?)
}

fn remarks(shader: &Shader) -> String {
    let mut told = Vec::new();
    match &shader.failure {
        Some(failed) => told.push(format!("{}: {}", failed.place(), headline(&failed.error))),
        None if shader.status == Status::Ok => {}
        None => told.extend(last_seen(shader)),
    }
    told.extend(shader.running_ns.map(|ns| format!("running for {}", age(ns))));
    for (count, noun) in [(shader.later_errors.len(), "later error"), (shader.parts.len(), "part")]
    {
        told.extend((count > 0).then(|| counted(count, noun)));
    }
    told.extend(shader.raced.then(|| "threads raced".to_owned()));
    told.join("; ")
}

fn shader_table(shaders: &[&Shader]) -> Table {
    let mut table = Table::new(&["status", "hash", "shader", ">passes", ">dumps", ">time", ""]);
    for ShaderRow { shader, passes, dumps, .. } in
        shaders.iter().map(|shader| ShaderRow::of(shader))
    {
        let style = match shader.status {
            Status::Ok => PLAIN,
            Status::Failed | Status::Crashed => RED,
            Status::Running | Status::Unfinished => YELLOW,
        };
        let time = if shader.ns > 0 { term::duration(shader.ns) } else { String::new() };
        let (hash, passes, dumps) =
            (shader.hash.to_string(), passes.to_string(), dumps.to_string());
        let status = shader.status.as_str();
        table.row(
            style,
            &[status, &hash, &shader.title(), &passes, &dumps, &time, &remarks(shader)],
        );
    }
    table
}
