//! `shaderdump list`.

use super::failure_list;
use crate::store::crashes::{SavedCrash, crashes_in};
use crate::store::failures::Failures;
use crate::store::{Run, RunFiles, Shader, Status, place};
use crate::term::{self, BOLD, Out, PLAIN, RED, Table, YELLOW, counted, one_line};
use anyhow::Result;
use serde::Serialize;
use serde_json::json;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

/// List a run's shaders, a base folder's runs, or a failure folder's failures
#[derive(clap::Args)]
pub struct Args {
    /// A RUN, or a folder of failing shaders
    path: Option<PathBuf>,
    /// List all runs there, not the shaders of the newest
    #[arg(long)]
    runs: bool,
    /// List only the shaders that did not end well
    #[arg(long, conflicts_with = "runs")]
    failed: bool,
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

#[derive(Serialize)]
struct Listed<'a> {
    run: Option<serde_json::Value>,
    shaders: Vec<ShaderRow<'a>>,
    #[serde(flatten)]
    failures: &'a Failures,
    crashes: &'a [SavedCrash],
}

impl Args {
    pub fn run(self, out: &mut Out) -> Result<ExitCode> {
        let mut runs = place::runs(self.path.as_deref())?;
        if self.runs {
            return list_runs(out, &runs, self.json).map(|()| ExitCode::SUCCESS);
        }
        let failure_folder =
            self.path.clone().or_else(place::default_failures).filter(|folder| folder.is_dir());
        let failures =
            failure_folder.as_deref().map(Failures::open).transpose()?.unwrap_or_default();
        let run = runs.pop().map(RunFiles::load).transpose()?;
        if run.is_none() && failure_folder.is_none() {
            return Err(place::no_run(self.path.as_deref()));
        }
        let mut places =
            Vec::from_iter(run.iter().map(|run| &run.files.folder).chain(&failure_folder));
        places.dedup();
        let crashes = places
            .into_iter()
            .map(|folder| crashes_in(folder))
            .collect::<Result<Vec<_>>>()?
            .concat();
        let shaders = run
            .iter()
            .flat_map(|run| &run.shaders)
            .filter(|shader| !self.failed || shader.status != Status::Ok);
        let mut rows: Vec<_> = shaders
            .map(|shader| ShaderRow {
                shader,
                folder: shader.folder(),
                passes: shader.passes().count(),
                dumps: shader.files().count(),
            })
            .collect();
        rows.sort_by_key(|row| row.shader.status == Status::Ok);
        if self.json {
            let run = run.as_ref().map(|run| {
                json!({ "path": shown(&run.files.path()), "live": run.is_live, "cut": run.is_cut, "record": run.files.record })
            });
            term::json(&Listed { run, shaders: rows, failures: &failures, crashes: &crashes })?;
            return Ok(ExitCode::SUCCESS);
        }
        if let Some(run) = &run {
            list_shaders(out, run, &rows, runs.len())?;
        }
        match failure_folder {
            Some(folder) if !failures.is_empty() => failure_list::write(out, &folder, &failures)?,
            Some(folder) if run.is_none() && crashes.is_empty() => {
                writeln!(out, "There is no run and no failure in {}.", one_line(&shown(&folder)))?
            }
            _ => {}
        }
        for crash in &crashes {
            let (folder, verdict) = (shown(&crash.folder), super::crash::verdict(crash));
            writeln!(out, "{RED}GPU crash{RED:#} {}: {}", one_line(&folder), one_line(&verdict))?;
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn shown(path: &Path) -> String {
    path.display().to_string()
}

fn list_runs(out: &mut Out, runs: &[RunFiles], as_json: bool) -> Result<()> {
    if as_json {
        let row = |run: &RunFiles| json!({ "path": shown(&run.path()), "live": run.is_live(), "record": run.record });
        return term::json(&json!({ "runs": Vec::from_iter(runs.iter().map(row)) }));
    }
    let mut table = Table::new(&["started (UTC)", "state", "run", "command"]);
    for run in runs {
        let started = run.record.started.split('.').next().unwrap_or_default().replace('T', " ");
        let command = run.record.host.command_line.join(" ");
        let state = if run.is_live() { "running" } else { "ended" };
        table.row(
            PLAIN,
            &[&started, state, &shown(&run.path()), &shaderdump::internal::text::excerpt(&command)],
        );
    }
    table.write(out)?;
    Ok(writeln!(out, "{}", counted(runs.len(), "run"))?)
}

fn list_shaders(out: &mut Out, run: &Run, rows: &[ShaderRow<'_>], older_runs: usize) -> Result<()> {
    let state = if run.is_live { ", still running" } else { "" };
    writeln!(
        out,
        "{BOLD}{}{BOLD:#} (started {}{state})",
        one_line(&shown(&run.files.path())),
        one_line(&run.files.record.started)
    )?;
    let mut table = Table::new(&["status", "hash", "shader", ">passes", ">dumps", ">time", ""]);
    for ShaderRow { shader, passes, dumps, .. } in rows {
        let (style, note) = match (&shader.failure, shader.status) {
            (Some(failed), _) => {
                (RED, format!("{}: {}", failed.place(), failure_list::headline(&failed.error)))
            }
            (None, Status::Ok) => (PLAIN, String::new()),
            (None, _) => (
                YELLOW,
                shader
                    .steps
                    .last()
                    .map(|step| format!("last seen after {}", step.title()))
                    .unwrap_or_default(),
            ),
        };
        let time = if shader.ns > 0 { term::duration(shader.ns) } else { String::new() };
        let (hash, title) = (shader.hash.to_string(), shader.title());
        table.row(
            style,
            &[
                shader.status.as_str(),
                &hash,
                &title,
                &passes.to_string(),
                &dumps.to_string(),
                &time,
                &note,
            ],
        );
    }
    table.write(out)?;
    write!(out, "{}", counted(run.shaders.len(), "shader"))?;
    for status in [Status::Failed, Status::Running, Status::Unfinished] {
        match run.shaders.iter().filter(|shader| shader.status == status).count() {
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
    if older_runs > 0 {
        writeln!(out, "This is the newest of {} runs; --runs lists them.", older_runs + 1)?;
    }
    Ok(())
}
