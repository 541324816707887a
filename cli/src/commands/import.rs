//! `shaderdump import`: its arguments, and what it prints.

use crate::import::{FORMATS, PrintedPasses, RunWriter, Summary, import_folder, import_log};
use crate::process::{Environment, SHARED_PREFIX};
use crate::term::{self, BOLD, DIM, Out, counted, one_line};
use anyhow::{Context, Result};
use clap::builder::{PossibleValue, PossibleValuesParser};
use serde::Serialize;
use serde_json::json;
use shaderdump_format::text::shell_os_word;
use shaderdump_store::Status;
use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

/// Turn what a compiler printed after each pass into a run, for log, grep, diff and report
///
/// The compiler needs no shaderdump in it. All logs go into one new run, which is then the newest.
#[derive(clap::Args)]
pub struct Args {
    /// Logs, or folders of IGC's dumps; `-` is standard input
    #[arg(required = true, value_name = "LOG_OR_FOLDER")]
    logs: Vec<PathBuf>,
    /// Base folder for the run [default: that of dumps]
    #[arg(long, value_name = "FOLDER")]
    dir: Option<PathBuf>,
    /// The format, if a log has the dumps of several
    #[arg(long, value_name = "NAME", value_parser = format_names())]
    format: Option<String>,
    /// Each log has every pass that ran. Most logs do not show that by themselves
    #[arg(long)]
    all_passes: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

fn format_names() -> PossibleValuesParser {
    PossibleValuesParser::new(FORMATS.iter().map(|it| PossibleValue::new(it.name).help(it.origin)))
}

#[derive(Serialize)]
struct ImportedLog {
    path: String,
    #[serde(flatten)]
    summary: Summary,
}

impl Args {
    fn import(&self, path: &Path, writer: &RunWriter) -> Result<Summary> {
        let format = FORMATS.iter().find(|it| Some(it.name) == self.format.as_deref());
        let printed = if self.all_passes { PrintedPasses::All } else { PrintedPasses::Unknown };
        if path == Path::new("-") {
            return import_log("stdin", io::stdin(), format, printed, writer);
        }
        if path.is_dir() {
            return import_folder(path, format, writer);
        }
        // A log may be a pipe, as in `<(opt ... 2>&1)`.
        let file = File::open(path)?;
        let bar = term::progress("importing", file.metadata()?.len());
        import_log(&path.to_string_lossy(), bar.wrap_read(file), format, printed, writer)
    }

    fn import_all(&self, writer: &RunWriter) -> Result<Vec<ImportedLog>> {
        let mut imported = Vec::new();
        for log in &self.logs {
            let path = log.display().to_string();
            let summary = self
                .import(log, writer)
                .with_context(|| format!("cannot import {}", one_line(&path)))?;
            imported.push(ImportedLog { path, summary });
        }
        writer.flush()?;
        Ok(imported)
    }

    pub fn run(self, out: &mut Out) -> Result<ExitCode> {
        let base = self.dir.clone().unwrap_or_else(|| Environment::inherited(SHARED_PREFIX).base());
        let writer = RunWriter::start(&base)?;
        let (imported, run) = (self.import_all(&writer), writer.folder().to_owned());
        drop(writer);
        // Half a run would pass for the newest job.
        let imported = imported.inspect_err(|_| _ = std::fs::remove_dir_all(&run))?;
        for ImportedLog { path, summary } in &imported {
            for warning in &summary.warnings {
                term::warn(one_line(&format!("in {path}, {warning}")));
            }
        }
        if self.json {
            term::json(&json!({ "run": run.display().to_string(), "logs": imported }))?;
            return Ok(ExitCode::SUCCESS);
        }
        for ImportedLog { path, summary } in &imported {
            let Summary { format, shaders, passes, dumps, .. } = summary;
            write!(
                out,
                "{BOLD}{}{BOLD:#} ({format}): {}",
                one_line(path),
                counted(shaders.values().sum(), "shader")
            )?;
            for (status, count) in shaders.iter().filter(|(status, _)| **status != Status::Ok) {
                write!(out, ", {count} {}", status.as_str())?;
            }
            writeln!(
                out,
                ", {}, {}",
                counted(*passes as usize, "pass"),
                counted(*dumps as usize, "dump")
            )?;
        }
        let run = shell_os_word(run.as_os_str());
        writeln!(
            out,
            "{DIM}Next:{DIM:#} shaderdump list {run}\n      shaderdump report {run}",
            run = one_line(&run)
        )?;
        Ok(ExitCode::SUCCESS)
    }
}
