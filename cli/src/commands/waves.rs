//! `shaderdump waves`: shows where the waves of a hung AMD GPU stand.

use crate::output_file::OutputFile;
use crate::pages::waves as page;
use crate::term::waves::{self, RegisterView};
use crate::term::{self, Out};
use crate::wave_files;
use anyhow::{Context, Result, ensure};
use shaderdump_format::text::units;
use shaderdump_waves::parse::CAPTURE_COMMAND;
use shaderdump_waves::{CaptureSeries, Chip, WaveId, WaveSummary, WavesJson};
use std::io::{IsTerminal, Write};
use std::path::PathBuf;
use std::process::ExitCode;

/// How many groups are shown without `--all`. The important ones come first, and must not scroll
/// away.
const MAX_GROUPS: usize = 40;

/// Show where the waves of a hung AMD GPU stand, from umr's captures
#[derive(clap::Args)]
pub struct Args {
    /// umr's text or JSON, a RADV hang folder, a crash folder, or - for standard input. Several
    /// are compared, oldest first [default: standard input]
    #[arg(value_name = "CAPTURE")]
    captures: Vec<PathBuf>,

    /// Show one wave's listing and registers, such as se0.sa0.cu2.simd0.wave0
    #[arg(long, value_name = "ID")]
    wave: Option<WaveId>,

    /// How to show VGPRs
    #[arg(long = "as", value_name = "VIEW", default_value = "hex", ignore_case = true)]
    view: RegisterView,

    /// The chip, such as gfx1030, for llvm-mc to disassemble what the capture does not
    #[arg(long, value_name = "CHIP")]
    gpu: Option<Chip>,

    /// List every group, not only the first 40
    #[arg(long)]
    all: bool,

    /// Print JSON
    #[arg(long, conflicts_with = "output")]
    json: bool,

    /// Write an HTML page that works offline
    #[arg(short, long, value_name = "FILE.html")]
    output: Option<PathBuf>,
}

impl Args {
    fn read(&self) -> Result<CaptureSeries> {
        let piped = [PathBuf::from("-")];
        ensure!(
            !self.captures.is_empty() || !std::io::stdin().is_terminal(),
            "name a capture, or pipe in the output of {CAPTURE_COMMAND}"
        );
        let mut captures = Vec::new();
        for path in if self.captures.is_empty() { &piped } else { &self.captures[..] } {
            captures.extend(wave_files::open(path)?);
        }
        CaptureSeries::new(captures, self.gpu.as_ref()).context("there is no capture")
    }

    pub fn run(self, out: &mut Out) -> Result<ExitCode> {
        let output = self.output.as_deref().map(OutputFile::for_page).transpose()?;
        let series = self.read()?;
        for warning in series.warnings() {
            term::warn(warning);
        }
        let find = |id: WaveId| {
            series.snapshot(series.last_index(), id).with_context(|| {
                format!("no capture has a wave {id}; --json without --wave lists every id")
            })
        };
        let chosen = self.wave.map(find).transpose()?;

        if let Some((output, path)) = output.zip(self.output) {
            let page = page::build(&series, self.wave, self.view)?;
            output.write(&page.html)?;
            let summary = WaveSummary::new(&series);
            for warning in summary.why_no_waves.iter().chain(&series.hint).chain(&page.left_out) {
                term::warn(warning);
            }
            writeln!(
                out,
                "wrote {} ({}): {}",
                term::one_line(&path.to_string_lossy()),
                units::size(page.html.len() as u64),
                summary.headline,
            )?;
        } else if self.json {
            term::json(&WavesJson::new(&series, chosen))?;
        } else if let Some(snapshot) = chosen {
            waves::write_wave(out, &series, snapshot, self.view)?;
        } else {
            let max_groups = if self.all { usize::MAX } else { MAX_GROUPS };
            waves::write_summary(out, &WaveSummary::new(&series), max_groups)?;
        }
        Ok(ExitCode::SUCCESS)
    }
}
