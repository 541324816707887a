//! `shaderdump report`.

use super::reading;
use crate::analysis::crash::verdict;
use crate::analysis::inventory::Inventory;
use crate::pages::report::{self, Source};
use crate::store::Output;
use crate::store::crashes::SavedCrash;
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
    format!("{} That GPU crash is in {folder}; report that folder to see it.", verdict(crash))
}

impl Args {
    pub fn run(self, out: &mut Out) -> Result<ExitCode> {
        let output = Output::new(&self.output)?;
        let path = self.run.as_deref();
        let (mut found, warnings) =
            reading::read(|progress, warnings| Inventory::take(path, progress, warnings))?;
        let mut crashes = std::mem::take(&mut found.crashes);
        let only_newest = found.only_newest.take();
        let all = found.into_collection();
        let has_shaders = all.as_ref().is_some_and(|all| !all.shaders().is_empty());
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
        let all = all.ok_or_else(|| place::no_run(path))?;
        let mut source = Source::new(&all, &self.shaders)?;
        source.notices.extend(only_newest);
        source.notices.extend(crashes.iter().map(mention));
        let report = report::build(&source, &warnings, self.max_size)?;
        output.write(&report.html)?;
        report.notices.iter().for_each(term::warn);
        writeln!(
            out,
            "wrote {} ({}): {}, {} failed",
            term::one_line(&self.output.to_string_lossy()),
            units::size(report.html.len() as u64),
            term::counted(source.shaders.len(), "shader"),
            source.failed(),
        )?;
        Ok(ExitCode::SUCCESS)
    }
}
