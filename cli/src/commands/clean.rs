//! `shaderdump clean`.

use super::reading;
use crate::store::sweep::{Item, crashes, failures, runs};
use crate::store::{Warnings, place};
use crate::term::{self, Out, PLAIN, Table, counted, one_line};
use anyhow::{Result, ensure};
use shaderdump::internal::text::units;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

/// Finds one kind of thing that the library writes into a folder.
type Finder = fn(&Path, &mut Warnings) -> Result<Vec<Item>>;

const IN_DEFAULT_BASE: &[Finder] = &[runs::find];
/// Failures and crashes cannot always be made again, so they go only when their folder is named.
const IN_NAMED_FOLDER: &[Finder] = &[runs::find, failures::find, crashes::find];

/// Remove old dumps: only what the library wrote, and nothing that is in use
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("which").required(true).multiple(true))]
pub struct Args {
    /// A base folder or a failure folder [default: the default base, without its saved failures]
    folder: Option<PathBuf>,
    /// Remove what was last written longer ago than this: `12h`, `7d`
    #[arg(long, group = "which", value_name = "AGE", value_parser = humantime::parse_duration)]
    older_than: Option<Duration>,
    /// Remove the oldest until the rest fits: `500MB`, `2GiB`
    #[arg(long, group = "which", value_name = "SIZE", value_parser = size)]
    max_size: Option<u64>,
    /// Remove everything
    #[arg(long, group = "which", conflicts_with_all = ["older_than", "max_size"])]
    all: bool,
    /// Say what would go, and remove nothing
    #[arg(short = 'n', long)]
    dry_run: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

fn size(typed: &str) -> Result<u64, &'static str> {
    units::parse_size(typed).ok_or("expected a size such as 500MB or 2GiB")
}

#[derive(Default, serde::Serialize)]
struct Report {
    dry_run: bool,
    removed: Vec<Item>,
    in_use: Vec<Item>,
    kept_bytes: u64,
}

impl Args {
    fn find(&self) -> Result<Vec<Item>> {
        let (mut folders, finders) = match &self.folder {
            Some(folder) => (vec![folder.clone()], IN_NAMED_FOLDER),
            None => (
                place::default_bases().into_iter().filter(|base| base.is_dir()).collect(),
                IN_DEFAULT_BASE,
            ),
        };
        folders.dedup();
        let mut items = Vec::new();
        for folder in &folders {
            ensure!(!folder.is_file(), "{} is a file; give a folder", folder.display());
            for find in finders {
                items.extend(reading::read(|_, warnings| find(folder, warnings))?.0);
            }
        }
        Ok(items)
    }

    fn choose(&self, mut items: Vec<Item>) -> Report {
        items.sort_by_key(|item| std::cmp::Reverse(item.age));
        let kept_bytes = items.iter().map(|item| item.bytes).sum();
        let mut report = Report { dry_run: self.dry_run, kept_bytes, ..Report::default() };
        for item in items {
            let is_old = self.older_than.is_some_and(|limit| item.age > limit);
            let is_over = self.max_size.is_some_and(|limit| report.kept_bytes > limit);
            if !(self.all || is_old || is_over) {
                continue;
            }
            if item.is_in_use {
                report.in_use.push(item);
            } else {
                report.kept_bytes -= item.bytes;
                report.removed.push(item);
            }
        }
        report
    }

    pub fn run(self, out: &mut Out) -> Result<ExitCode> {
        let mut report = self.choose(self.find()?);
        let chosen = report.removed.len();
        if !self.dry_run {
            let progress = term::progress("removing", chosen as u64);
            report.removed.retain(|item| {
                progress.inc(1);
                let removed = item.remove().inspect_err(|error| {
                    report.kept_bytes += item.bytes;
                    progress.suspend(|| term::warn(format_args!("{error:#}")));
                });
                removed.is_ok()
            });
        }
        if self.json {
            term::json(&report)?;
        } else {
            report.write(out)?;
        }
        ensure!(
            report.removed.len() == chosen,
            "{} could not be removed",
            counted(chosen - report.removed.len(), "item")
        );
        Ok(ExitCode::SUCCESS)
    }
}

impl Report {
    fn write(&self, out: &mut Out) -> Result<()> {
        let mut table = Table::new(&["kind", ">size", "path"]);
        for item in &self.removed {
            table.row(PLAIN, &[item.kind, &units::size(item.bytes), &item.path.to_string_lossy()]);
        }
        table.write(out)?;
        for item in &self.in_use {
            writeln!(out, "Spared, as it is in use: {}", one_line(&item.path.to_string_lossy()))?;
        }
        for item in self.removed.iter().filter(|item| !self.dry_run && item.path.is_dir()) {
            writeln!(out, "Other files remain in {}", one_line(&item.path.to_string_lossy()))?;
        }
        let verb = if self.dry_run { "Would remove" } else { "Removed" };
        let freed = units::size(self.removed.iter().map(|item| item.bytes).sum());
        let (count, kept) = (counted(self.removed.len(), "item"), units::size(self.kept_bytes));
        Ok(writeln!(out, "{verb} {count} ({freed}), leaving {kept}.")?)
    }
}
