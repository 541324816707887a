//! `shaderdump list`: lists a run's shaders, a base folder's runs, or a failure folder's failures.

mod groups;

use super::reading;
use crate::term::{self, BOLD, Out, PLAIN, RED, Table, YELLOW, counted, headline, one_line};
use anyhow::Result;
use groups::{MAX_UNGROUPED, last_seen};
use regex::Regex;
use serde::Serialize;
use serde_json::{Value, json};
use shaderdump_format::SavedFailure;
use shaderdump_format::filter::PassPattern;
use shaderdump_format::text::excerpt;
use shaderdump_store::analysis::facts::age;
use shaderdump_store::analysis::inventory::{Filter, Filtered, Inventory};
use shaderdump_store::gpu_crash::{SavedCrash, crash_summary};
use shaderdump_store::{InFlight, ProcessState, Run, RunFiles, Shader, Status, Warnings, paths};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

/// At three lines each, this many groups leave space for the heading and the prompt on a screen of
/// 24 lines.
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

/// A shader of a run, with the counts that the table and `--json` show.
#[derive(Serialize)]
struct ListedShader<'a> {
    #[serde(flatten)]
    shader: &'a Shader,
    folder: Option<&'a str>,
    passes: usize,
    dumps: usize,
}

impl<'a> ListedShader<'a> {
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
            list_runs(out, &runs, &warnings, self.json)?;
            return Ok(ExitCode::SUCCESS);
        }
        let (inventory, warnings) = reading::read(|progress, warnings| {
            let inventory = Inventory::take(path, progress, warnings)?;
            // The text output has its own line about older runs, so only JSON needs this warning.
            if self.json {
                warnings.extend(inventory.only_newest.clone());
            }
            Ok(inventory)
        })?;
        let [in_run, in_folders] = inventory.filtered(&Filter {
            shaders: &self.shader,
            only_troubled: self.failed,
            stage: self.stage.as_ref(),
            error: self.error.as_ref(),
            group: self.group,
        })?;
        if self.json {
            print_json(&inventory, &in_run, &in_folders, &warnings)?;
            return Ok(ExitCode::SUCCESS);
        }
        let shares_screen = !in_run.groups.is_empty() && !in_folders.groups.is_empty();
        let max_groups = GROUPS_ON_A_SCREEN / if shares_screen { 2 } else { 1 };
        let max_groups = if self.groups { usize::MAX } else { max_groups };
        if let Some(run) = &inventory.run {
            self.write_run(out, run, &in_run, max_groups)?;
        }
        if inventory.older_runs > 0 {
            writeln!(
                out,
                "This is the newest of {} runs; --runs lists them.",
                inventory.older_runs + 1
            )?;
        }
        let folders =
            Vec::from_iter(inventory.failure_folders.iter().map(|folder| path_text(folder)))
                .join(", ");
        if !inventory.failures.is_empty() {
            writeln!(
                out,
                "{BOLD}{}{BOLD:#}: {}",
                one_line(&folders),
                tally_failures(&inventory.failures)
            )?;
            self.write_filter_count(out, in_folders.shaders.len(), inventory.failures.len())?;
            if self.shows_only_groups(&in_folders) {
                groups::write_without_members(out, &in_folders.groups, max_groups)?;
            } else {
                groups::write_with_members(out, &in_folders.groups)?;
            }
        } else if inventory.run.is_none() && inventory.crashes.is_empty() {
            writeln!(out, "There is no run and no failure in {}.", one_line(&folders))?;
        }
        if self.shows_only_groups(&in_run) || self.shows_only_groups(&in_folders) {
            writeln!(
                out,
                "--group N opens a group, --all lists all; --stage, --error and --shader filter."
            )?;
        }
        for crash in &inventory.crashes {
            let (folder, verdict) = (path_text(&crash.folder), crash_summary(crash));
            writeln!(out, "{RED}GPU crash{RED:#} {}: {}", one_line(&folder), one_line(&verdict))?;
        }
        Ok(ExitCode::SUCCESS)
    }

    /// Whether to show the groups of `filtered` without their members.
    fn shows_only_groups(&self, filtered: &Filtered<'_>) -> bool {
        let troubled: usize = filtered.groups.iter().map(|(_, group)| group.members.len()).sum();
        self.groups || (troubled > MAX_UNGROUPED && !self.all && self.group.is_none())
    }

    fn write_filter_count(&self, out: &mut Out, chosen: usize, all: usize) -> Result<()> {
        if !self.shader.is_empty() || self.stage.is_some() || self.error.is_some() {
            writeln!(out, "The filter leaves {chosen} of {all}.")?;
        }
        Ok(())
    }

    fn write_run(
        &self,
        out: &mut Out,
        run: &Run,
        filtered: &Filtered<'_>,
        max_groups: usize,
    ) -> Result<()> {
        let (path, started) = (path_text(&run.files.path()), one_line(&run.files.record.started));
        let state = if run.is_live { ", still running" } else { "" };
        writeln!(out, "{BOLD}{}{BOLD:#} (started {started}{state})", one_line(&path))?;
        self.write_filter_count(out, filtered.shaders.len(), run.shaders.len())?;
        if self.shows_only_groups(filtered) {
            groups::write_without_members(out, &filtered.groups, max_groups)?;
        } else if self.group.is_some() {
            groups::write_with_members(out, &filtered.groups)?;
        } else {
            shader_table(&filtered.shaders).write(out)?;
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

fn path_text(path: &Path) -> String {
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
    inventory: &Inventory,
    in_run: &Filtered<'_>,
    in_folders: &Filtered<'_>,
    warnings: &Warnings,
) -> Result<()> {
    #[derive(Serialize)]
    struct ListJson<'a> {
        run: Option<Value>,
        shaders: Vec<ListedShader<'a>>,
        failures: Vec<&'a SavedFailure>,
        in_flight: Vec<&'a InFlight>,
        crashes: &'a [SavedCrash],
        /// The groups of `failures` and `in_flight`.
        groups: Vec<Value>,
        /// The groups of `shaders`.
        run_groups: Vec<Value>,
        warnings: &'a Warnings,
    }
    let groups = |filtered: &Filtered<'_>| filtered.groups.iter().map(groups::as_json).collect();
    term::json(&ListJson {
        run: inventory.run.as_ref().map(|run| {
            let (path, record) = (path_text(&run.files.path()), &run.files.record);
            json!({ "path": path, "live": run.is_live, "cut": run.is_cut, "record": record })
        }),
        shaders: in_run.shaders.iter().map(|shader| ListedShader::of(shader)).collect(),
        failures: in_folders.shaders.iter().filter_map(|shader| shader.saved()).collect(),
        in_flight: in_folders.shaders.iter().filter_map(|shader| shader.in_flight()).collect(),
        crashes: &inventory.crashes,
        groups: groups(in_folders),
        run_groups: groups(in_run),
        warnings,
    })
}

fn list_runs(out: &mut Out, runs: &[RunFiles], warnings: &Warnings, as_json: bool) -> Result<()> {
    if as_json {
        let row = |run: &RunFiles| json!({ "path": path_text(&run.path()), "live": run.is_live(), "record": run.record });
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
        table.row(PLAIN, &[&started, state, &path_text(&run.path()), &excerpt(&command)]);
    }
    table.write(out)?;
    Ok(writeln!(out, "{}", counted(runs.len(), "run"))?)
}

/// Returns the last column of the shader's row.
fn remarks(shader: &Shader) -> String {
    let mut remarks = Vec::new();
    match &shader.failure {
        Some(failed) => {
            remarks.push(format!("{}: {}", failed.steps().label(), headline(&failed.error)));
            remarks.extend(failed.doubt());
        }
        None if shader.status == Status::Ok => {}
        None => remarks.extend(last_seen(shader)),
    }
    if let Some(ns) = shader.running_ns {
        remarks.push(format!("running for {}", age(ns)));
    }
    for (count, noun) in [
        (shader.later_errors.len(), "later error"),
        (shader.recovered.len(), "recovered error"),
        (shader.parts.len(), "part"),
    ] {
        if count > 0 {
            remarks.push(counted(count, noun));
        }
    }
    if shader.raced {
        remarks.push("threads raced".to_owned());
    }
    remarks.join("; ")
}

fn shader_table(shaders: &[&Shader]) -> Table {
    let mut table = Table::new(&["status", "hash", "shader", ">passes", ">dumps", ">time", ""]);
    for ListedShader { shader, passes, dumps, .. } in
        shaders.iter().map(|shader| ListedShader::of(shader))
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
