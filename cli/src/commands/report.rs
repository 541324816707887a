//! `shaderdump report`.

use crate::pages::report::{self, Source};
use crate::pages::shell::Output;
use crate::store::crashes::{SavedCrash, crashes_in};
use crate::store::failures::Failures;
use crate::store::place;
use crate::term::{self, Out};
use anyhow::Result;
use shaderdump::internal::text::units;
use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

const MIN_SIZE: u64 = 256 << 10;
/// The page's data is one string, and browsers hold none of 512 MiB.
const MAX_SIZE: u64 = 500 << 20;

/// Write a run, a folder of failures or a GPU crash as one HTML page that works offline
#[derive(clap::Args)]
pub struct Args {
    /// A run, a folder of failing shaders, or a crash's folder [default: the newest run]
    run: Option<PathBuf>,

    /// The page to write
    #[arg(short, long, value_name = "FILE.html", default_value = "report.html")]
    output: PathBuf,

    /// Only these shaders, as in SHADERS: name globs, hash prefixes or hash ranges
    #[arg(long, value_name = "LIST")]
    shaders: Vec<String>,

    /// The most that the page may take, from 256KiB to 500MiB. Failures are served first
    #[arg(long, value_name = "SIZE", default_value = "32MiB", value_parser = parse_size)]
    max_size: u64,
}

fn parse_size(text: &str) -> Result<u64, String> {
    units::parse_size(text).filter(|size| (MIN_SIZE..=MAX_SIZE).contains(size)).ok_or_else(|| {
        format!("give a size from {} to {}", units::size(MIN_SIZE), units::size(MAX_SIZE))
    })
}

fn mention(crash: &SavedCrash) -> String {
    let folder = crash.folder.file_name().unwrap_or_default().display();
    format!(
        "{} That GPU crash is in {folder}; report that folder to see it.",
        super::crash::verdict(crash)
    )
}

impl Args {
    /// The GPU crashes where the report looks, and whether there are shaders to show as well.
    fn crashes(&self) -> Result<(Vec<SavedCrash>, bool)> {
        let Some(run) = place::runs(self.run.as_deref())?.pop() else {
            let Some(folder) = &self.run else { return Ok((Vec::new(), true)) };
            return Ok((crashes_in(folder)?, !Failures::open(folder)?.is_empty()));
        };
        let crashes = crashes_in(&run.folder)?;
        let has_shaders = crashes.is_empty() || !run.load()?.shaders.is_empty();
        Ok((crashes, has_shaders))
    }

    pub fn run(self, out: &mut Out) -> Result<ExitCode> {
        let output = Output::new(&self.output)?;
        let (mut crashes, has_shaders) = self.crashes()?;
        if let Some(crash) = crashes.pop_if(|_| !has_shaders) {
            let report = crate::pages::crash::page(&crash, self.max_size)?;
            output.write(&report.html)?;
            report.notices.into_iter().chain(crashes.iter().map(mention)).for_each(term::warn);
            let [page, folder] = [&self.output, &crash.folder].map(|path| path.to_string_lossy());
            writeln!(
                out,
                "wrote {}: the GPU crash {}",
                term::one_line(&page),
                term::one_line(&folder)
            )?;
            return Ok(ExitCode::SUCCESS);
        }
        let mut source = Source::open(self.run.as_deref())?;
        source.notices.extend(crashes.iter().map(mention));
        source.keep(&self.shaders)?;
        let report = report::build(&source, self.max_size)?;
        output.write(&report.html)?;
        report.notices.iter().for_each(term::warn);
        writeln!(
            out,
            "wrote {} ({}): {}, {} failed",
            term::one_line(&self.output.to_string_lossy()),
            units::size(report.html.len() as u64),
            term::counted(source.compiles.len(), "shader"),
            source.failed(),
        )?;
        Ok(ExitCode::SUCCESS)
    }
}
