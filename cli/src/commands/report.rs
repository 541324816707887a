//! `shaderdump report`: writes runs, failures or a GPU crash as one HTML page.

use super::{reading, stats};
use crate::output_file::OutputFile;
use crate::pages::crash;
use crate::pages::report::{self, ComparisonSummary, ReportInput};
use crate::term::{self, Out};
use anyhow::Result;
use regex::Regex;
use shaderdump_format::text::units;
use shaderdump_store::compare::{chosen_pairs, pair_shaders};
use shaderdump_store::diff::DiffView;
use shaderdump_store::diff::USUAL_IDS;
use shaderdump_store::evaluation::Evaluation;
use shaderdump_store::gpu_crash::{SavedCrash, crash_summary};
use shaderdump_store::{Job, Warnings};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

const MIN_SIZE: u64 = 256 << 10;
/// The page's data is one JavaScript string, and browsers cannot hold a string of 512 MiB.
const MAX_SIZE: u64 = 500 << 20;

/// Write a run, two runs compared, a folder of failures or a GPU crash as one HTML page that works offline
#[derive(clap::Args)]
pub struct Args {
    /// A run, a folder of failing shaders, or a crash's folder [default: the newest job]
    run: Option<PathBuf>,

    /// A second run, to compare with the first
    run_b: Option<PathBuf>,

    /// The page to write
    #[arg(short, long, value_name = "FILE.html", default_value = "report.html")]
    output: PathBuf,

    /// Only these shaders, as in SHADERS: name globs, hash prefixes or hash ranges
    #[arg(long, value_name = "LIST")]
    shaders: Vec<String>,

    /// The most that the page may take, from 256KiB to 500MiB. Failures are served first
    #[arg(long, value_name = "SIZE", default_value = "32MiB", value_parser = parse_size)]
    max_size: u64,

    /// What an id of a text IR looks like, so that diffs can ignore renumbering
    #[arg(long, value_name = "REGEX", default_value = USUAL_IDS)]
    ids: Regex,

    /// A metric of which more is better, if the compiler does not say so
    #[arg(long, value_name = "METRIC", requires = "run_b")]
    higher_is_better: Vec<String>,
}

fn parse_size(text: &str) -> Result<u64, String> {
    units::parse_size(text).filter(|size| (MIN_SIZE..=MAX_SIZE).contains(size)).ok_or_else(|| {
        format!("give a size from {} to {}", units::size(MIN_SIZE), units::size(MAX_SIZE))
    })
}

/// Tells the user of a GPU crash that this page does not show.
fn crash_notice(crash: &SavedCrash) -> String {
    let folder = crash.folder.file_name().unwrap_or_default().display();
    format!("{} That GPU crash is in {folder}; report that folder to see it.", crash_summary(crash))
}

impl Args {
    pub fn run(self, out: &mut Out) -> Result<ExitCode> {
        let output = OutputFile::for_page(&self.output)?;
        match self.run.as_deref().zip(self.run_b.as_deref()) {
            Some((a, b)) => self.report_comparison(out, output, [a, b])?,
            None => self.report_single(out, output)?,
        }
        Ok(ExitCode::SUCCESS)
    }

    fn report_comparison(
        &self,
        out: &mut Out,
        output: OutputFile,
        [a, b]: [&Path; 2],
    ) -> Result<()> {
        let (sides, warnings) = reading::sides(a, b)?;
        let ([in_a, in_b], pairs) = (sides.shaders(), chosen_pairs(&sides, &self.shaders)?);
        let evaluation = Evaluation::of(&sides, &pairs, &self.higher_is_better)?;
        let title = format!("A: {}   B: {}", a.display(), b.display());
        let total = pair_shaders(in_a, in_b).len();
        let source = ReportInput::of_pairs(title, &sides, &pairs, total, &evaluation);
        let summary = ComparisonSummary { evaluation: &evaluation, describe: stats::summary };
        self.write(out, output, &source, Some(summary), &warnings)
    }

    /// Reports one run or folder. If it has no shaders but a GPU crash, the page shows that crash.
    fn report_single(&self, out: &mut Out, output: OutputFile) -> Result<()> {
        let (mut job, warnings) = reading::read(|progress, warnings| {
            let job = Job::open(self.run.as_deref(), progress, warnings)?;
            warnings.extend(job.beliefs());
            Ok(job)
        })?;
        if job.shaders.is_empty()
            && let Some(crash) = job.gpu_crashes.pop()
        {
            let report = crash::page(&crash, self.max_size)?;
            output.write(&report.html)?;
            for notice in report.notices.into_iter().chain(job.gpu_crashes.iter().map(crash_notice))
            {
                term::warn(notice);
            }
            let [page, folder] = [&self.output, &crash.folder].map(|path| path.to_string_lossy());
            writeln!(
                out,
                "wrote {}: the GPU crash {}",
                term::one_line(&page),
                term::one_line(&folder)
            )?;
            return Ok(());
        }
        let source = ReportInput::new(&job, &self.shaders)?;
        self.write(out, output, &source, None, &warnings)
    }

    fn write(
        &self,
        out: &mut Out,
        output: OutputFile,
        source: &ReportInput<'_>,
        summary: Option<ComparisonSummary<'_>>,
        warnings: &Warnings,
    ) -> Result<()> {
        let side = if summary.is_some() { " in B" } else { "" };
        let view = DiffView { ignored_ids: Some(self.ids.clone()), ..DiffView::default() };
        let report = report::build(source, summary, &view, warnings, self.max_size)?;
        output.write(&report.html)?;
        for notice in &report.notices {
            term::warn(notice);
        }
        writeln!(
            out,
            "wrote {} ({}): {}, {} failed{side}",
            term::one_line(&self.output.to_string_lossy()),
            units::size(report.html.len() as u64),
            term::counted(source.entries.len(), "shader"),
            source.failed(),
        )?;
        for trouble in &source.troubles {
            writeln!(
                out,
                "{}",
                term::one_line(&format!("{} {}", trouble.title, trouble.detail)).trim_end()
            )?;
        }
        Ok(())
    }
}
