//! `shaderdump list`: lists a job's shaders, a base folder's runs, or a failure folder's failures.

mod groups;
mod runs;

use super::reading;
use crate::term::{
    self, BOLD, DIM, Out, PLAIN, RED, Table, YELLOW, counted, fitted, headline, one_line,
};
use anyhow::Result;
use groups::{MAX_UNGROUPED, last_seen};
use regex::Regex;
use serde::Serialize;
use serde_json::{Value, json};
use shaderdump_format::SavedFailure;
use shaderdump_format::filter::PassPattern;
use shaderdump_store::analysis::facts::age;
use shaderdump_store::analysis::inventory::{Filter, Filtered, Inventory};
use shaderdump_store::gpu_crash::{SavedCrash, crash_summary};
use shaderdump_store::{InFlight, Job, Run, Shader, Status, Warnings, paths};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

/// At three lines each, this many groups leave space for the heading and the prompt on a screen of
/// 24 lines.
const GROUPS_ON_A_SCREEN: usize = 6;
/// How many of the last lines of a command are shown.
const LAST_LINES: usize = 5;

/// List a job's shaders, a base folder's runs, or a failure folder's failures
///
/// More than a few failures are shown as numbered groups, by stage and error.
#[derive(clap::Args)]
pub struct Args {
    /// A RUN, or a folder of failing shaders
    path: Option<PathBuf>,
    /// List all runs there, not the shaders of the newest job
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
    /// List only the failures whose error matches, and the crashes whose message does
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
    /// The position of the shader's run among the `runs` of the job.
    run: Option<usize>,
    /// What the running files say of a compile that has not ended.
    in_flight: Option<&'a InFlight>,
    folder: Option<&'a str>,
    passes: usize,
    dumps: usize,
}

impl<'a> ListedShader<'a> {
    fn of(shader: &'a Shader) -> Self {
        let (passes, dumps) = (shader.passes().count(), shader.files().count());
        Self {
            shader,
            run: shader.run,
            in_flight: shader.stage_file(),
            folder: shader.folder(),
            passes,
            dumps,
        }
    }
}

impl Args {
    pub fn run(self, out: &mut Out) -> Result<ExitCode> {
        let path = self.path.as_deref();
        if self.runs {
            let ((runs, commands), warnings) = reading::read(|_, warnings| {
                Ok((paths::runs(path, warnings)?, paths::commands(path, warnings)?))
            })?;
            runs::list(out, &runs, &commands, &warnings, self.json)?;
            return Ok(ExitCode::SUCCESS);
        }
        let (inventory, warnings) = reading::read(|progress, warnings| {
            let inventory = Inventory::take(path, progress, warnings)?;
            warnings.extend(inventory.job.as_ref().and_then(Job::losses));
            // The text output has its own line about older jobs, so only JSON needs this warning.
            if self.json {
                warnings.extend(inventory.choice.clone());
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
        if let Some(job) = &inventory.job {
            self.write_job(out, job, &in_run, max_groups)?;
        }
        if inventory.older_jobs > 0 {
            let count = inventory.older_jobs + 1;
            writeln!(out, "This is the newest of {count} jobs; --runs lists them.")?;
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
        } else if inventory.job.is_none() && inventory.crashes.is_empty() {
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

    fn write_job(
        &self,
        out: &mut Out,
        job: &Job,
        filtered: &Filtered<'_>,
        max_groups: usize,
    ) -> Result<()> {
        let of_command = job.commands.first().map(|command| &command.record.started);
        let started = of_command.or(job.runs.first().map(|run| &run.files.record.started));
        let mut details = vec![format!("started {}", one_line(started.map_or("", String::as_str)))];
        if job.runs.len() > 1 {
            details.push(format!("{} processes", job.runs.len()));
        }
        if job.runs.iter().any(|run| run.is_live) {
            details.push("still running".to_owned());
        }
        writeln!(
            out,
            "{BOLD}{}{BOLD:#} ({})",
            one_line(&path_text(&job.path)),
            details.join(", ")
        )?;
        if job.holds_only_failures() {
            writeln!(out, "Nothing was dumped.")?;
        } else {
            self.write_filter_count(out, filtered.shaders.len(), job.shaders.len())?;
            if self.shows_only_groups(filtered) {
                groups::write_without_members(out, &filtered.groups, max_groups)?;
            } else if self.group.is_some() {
                groups::write_with_members(out, &filtered.groups)?;
            } else {
                shader_table(&filtered.shaders).write(out)?;
            }
            write!(out, "{}", counted(job.shaders.len(), "shader"))?;
            for status in [Status::Failed, Status::Crashed, Status::Running, Status::Unfinished] {
                match count(&job.shaders, status) {
                    0 => {}
                    count if status == Status::Crashed => {
                        write!(out, ", {count} {}", Shader::crash_words(&job.shaders))?
                    }
                    count => write!(out, ", {count} {}", status.as_str())?,
                }
            }
            writeln!(out)?;
        }
        if job.runs.iter().any(|run| run.is_cut) {
            writeln!(
                out,
                "{YELLOW}The run stopped recording at its budget; raise MAX_BYTES to see the rest.{YELLOW:#}"
            )?;
        }
        let Some(ending) = job.bad_ending() else { return Ok(()) };
        writeln!(out, "{RED}In the end, {}{RED:#}", one_line(&fitted(&ending)))?;
        // The last words are all there is to go by if no shader went wrong.
        if job.shaders.iter().all(|shader| shader.status == Status::Ok) {
            let lines = Vec::from_iter(job.last_words().unwrap_or_default().lines());
            for line in &lines[lines.len().saturating_sub(LAST_LINES)..] {
                writeln!(out, "  {DIM}{}{DIM:#}", one_line(&fitted(line)))?;
            }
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
    let (failed, words) = (counted(failed, "failure"), Shader::crash_words(shaders));
    let tally = format!("{failed}, {crashed} {words}, {running} still running");
    match unknown {
        0 => tally,
        _ => format!("{tally}, {unknown} unfinished"),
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
        job: Option<Value>,
        /// The last run of the job.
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
    let run = |run: &Run| {
        let (path, record) = (path_text(&run.files.path()), &run.files.record);
        json!({ "path": path, "live": run.is_live, "cut": run.is_cut, "record": record })
    };
    let job = |job: &Job| {
        json!({
            "path": path_text(&job.path), "ending": job.ending(), "commands": job.commands,
            "runs": Vec::from_iter(job.runs.iter().map(run)),
        })
    };
    term::json(&ListJson {
        job: inventory.job.as_ref().map(job),
        run: inventory.job.as_ref().and_then(|job| job.runs.last()).map(run),
        shaders: in_run.shaders.iter().map(|shader| ListedShader::of(shader)).collect(),
        failures: in_folders.shaders.iter().filter_map(|shader| shader.saved()).collect(),
        in_flight: in_folders.shaders.iter().filter_map(|shader| shader.in_flight()).collect(),
        crashes: &inventory.crashes,
        groups: groups(in_folders),
        run_groups: groups(in_run),
        warnings,
    })
}

/// Returns the last column of the shader's row.
fn remarks(shader: &Shader) -> String {
    let mut remarks = Vec::new();
    match &shader.failure {
        Some(failed) => {
            remarks.push(format!("{}: {}", failed.steps().label(), headline(&failed.error)));
            remarks.extend(failed.doubt());
            if shader.has_crashed() {
                remarks.push(format!("and then {}", Shader::crash_words([shader])));
            }
        }
        None if shader.status == Status::Ok => {}
        None => match shader.stage_file() {
            Some(compile) => {
                let cause = compile.cause().map(|cause| format!(": {}", headline(&cause)));
                remarks.push(compile.open_steps().label() + &cause.unwrap_or_default());
                remarks.extend(compile.doubt());
            }
            None => remarks.extend(last_seen(shader)),
        },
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
        let status = shader.status_words();
        table.row(
            style,
            &[status, &hash, &shader.title(), &passes, &dumps, &time, &remarks(shader)],
        );
    }
    table
}
