//! `shaderdump crash`: explains the folder that a GPU crash left.

use super::reading;
use crate::term::waves::write_summary;
use crate::term::{self, BOLD, Out, RED, one_line};
use crate::wave_files::{MAX_WAVE_GROUPS, waves_of_crash};
use anyhow::Result;
use serde::Serialize;
use shaderdump_format::crash::Fact;
use shaderdump_format::text::command_line;
use shaderdump_store::Warnings;
use shaderdump_store::gpu_crash::{SavedCrash, crash_summary, decoded_facts, newest_crash};
use shaderdump_waves::WaveSummary;
use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

/// Explain a GPU crash: where the GPU stood, and in which shaders
#[derive(clap::Args)]
pub struct Args {
    /// A crash's folder, or a folder of failures or runs for its newest [default: the newest crash]
    folder: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct CrashJson<'a> {
    #[serde(flatten)]
    crash: &'a SavedCrash,
    decoded: &'a [Fact],
    /// The summary of the wave captures in the crash's folder.
    waves: Option<WaveSummary>,
    warnings: Warnings,
}

impl Args {
    pub fn run(self, out: &mut Out) -> Result<ExitCode> {
        let (crash, warnings) =
            reading::read(|_, warnings| newest_crash(self.folder.as_deref(), warnings))?;
        let decoded = decoded_facts(&crash);
        let waves = waves_of_crash(&crash)?;
        for warning in waves.iter().flat_map(|waves| &waves.warnings) {
            term::warn(warning);
        }
        if self.json {
            term::json(&CrashJson { crash: &crash, decoded: &decoded, waves, warnings })?;
            return Ok(ExitCode::SUCCESS);
        }
        writeln!(out, "{BOLD}{}{BOLD:#}", one_line(&crash.folder.to_string_lossy()))?;
        writeln!(
            out,
            "{RED}{}{RED:#}\n\n{}",
            one_line(&crash_summary(&crash)),
            crash.record.text()
        )?;
        for (section, fact) in &decoded {
            writeln!(out, "{:17} {}", format!("{section}:"), one_line(fact))?;
        }
        if let Some(waves) = &waves {
            write_summary(out, waves, MAX_WAVE_GROUPS)?;
            let words = ["shaderdump", "waves", &crash.folder.to_string_lossy(), "--wave", "ID"];
            let command = command_line(&[], &words.map(str::to_owned));
            writeln!(out, "\nOne wave's listing and registers: {command}")?;
        }
        // Only the vendor's debug data maps a hardware address to a SPIR-V offset, so the user has
        // to supply the offset.
        if let Some(module) = crashed_module(&crash) {
            let module = crash.folder.join(module);
            let words = ["shaderdump", "locate", &module.to_string_lossy(), "--offset", "N"]
                .map(str::to_owned);
            writeln!(
                out,
                "From a SPIR-V offset to its source line: {}",
                command_line(&[], &words)
            )?;
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// Returns the file name of the crashing shader's SPIR-V, preferring the `.full.spv` form.
///
/// If the record only lists several shaders that were in flight, none is known to have crashed.
fn crashed_module(crash: &SavedCrash) -> Option<&String> {
    let record = &crash.record;
    if record.only_in_flight && record.shaders.len() != 1 {
        return None;
    }
    let modules = record.shaders.first()?.files.iter().filter(|file| file.ends_with(".spv"));
    modules.min_by_key(|file| !file.ends_with(".full.spv"))
}
