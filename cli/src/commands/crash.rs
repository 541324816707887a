//! `shaderdump crash`.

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
struct Explained<'a> {
    #[serde(flatten)]
    crash: &'a SavedCrash,
    decoded: &'a [Fact],
    /// From umr's captures in the folder.
    waves: Option<WaveSummary>,
    warnings: Warnings,
}

impl Args {
    pub fn run(self, out: &mut Out) -> Result<ExitCode> {
        let (crash, warnings) =
            reading::read(|_, warnings| newest_crash(self.folder.as_deref(), warnings))?;
        let decoded = decoded_facts(&crash);
        let waves = waves_of_crash(&crash)?;
        waves.iter().flat_map(|waves| &waves.warnings).for_each(term::warn);
        if self.json {
            return term::json(&Explained { crash: &crash, decoded: &decoded, waves, warnings })
                .map(|()| ExitCode::SUCCESS);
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
        // Only the vendor's debug data maps a hardware address to an offset, so the user must bring one.
        let binaries = crash
            .record
            .shaders
            .first()
            .filter(|_| !crash.record.only_in_flight || crash.record.shaders.len() == 1)
            .into_iter()
            .flat_map(|shader| &shader.files)
            .filter(|file| file.ends_with(".spv"));
        if let Some(binary) = binaries.min_by_key(|file| !file.ends_with(".full.spv")) {
            let words = [
                "shaderdump",
                "locate",
                &crash.folder.join(binary).to_string_lossy(),
                "--offset",
                "N",
            ]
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
