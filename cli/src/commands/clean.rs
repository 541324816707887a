//! `shaderdump clean`: removes old runs and failures.

use super::reading;
use crate::term::{self, Out, PLAIN, Table, counted, one_line};
use anyhow::{Result, ensure};
use shaderdump_format::text::units;
use shaderdump_store::Warnings;
use shaderdump_store::clean::{self, Plan, Policy, Usage};
use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

/// Remove old dumps: only what the library wrote, and nothing that may be in use
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("which").required(true).multiple(true))]
pub struct Args {
    /// A base folder or a failure folder [default: the default base, without its saved failures]
    folder: Option<PathBuf>,
    /// Remove what was last written longer ago than this: `12h`, `7d`
    #[arg(long, group = "which", value_name = "AGE", value_parser = humantime::parse_duration)]
    older_than: Option<Duration>,
    /// Remove the oldest until the rest fits: `500MB`, `2GiB`
    #[arg(long, group = "which", value_name = "SIZE", value_parser = parse_size)]
    max_size: Option<u64>,
    /// Remove everything
    #[arg(long, group = "which", conflicts_with_all = ["older_than", "max_size"])]
    all: bool,
    /// Also remove what a process on another machine or in a container may still use
    #[arg(long)]
    assume_ended: bool,
    /// Say what would go, and remove nothing
    #[arg(short = 'n', long)]
    dry_run: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

fn parse_size(typed: &str) -> Result<u64, &'static str> {
    units::parse_size(typed).ok_or("expected a size such as 500MB or 2GiB")
}

/// What was removed, or would be. This is also the shape of `--json`.
#[derive(serde::Serialize)]
struct CleanReport {
    dry_run: bool,
    #[serde(flatten)]
    plan: Plan,
    warnings: Warnings,
}

impl Args {
    pub fn run(self, out: &mut Out) -> Result<ExitCode> {
        let Self { folder, older_than, max_size, all, assume_ended, dry_run, json } = self;
        let (items, warnings) =
            reading::read(|progress, warnings| clean::find(folder.as_deref(), progress, warnings))?;
        let mut plan = Policy { all, older_than, max_size, assume_ended }.plan(items);
        let chosen = plan.removed.len();
        if !dry_run {
            let progress = term::progress("removing", chosen as u64);
            for item in std::mem::take(&mut plan.removed) {
                progress.inc(1);
                match item.remove_files() {
                    Ok(()) => plan.removed.push(item),
                    Err(error) => {
                        plan.kept_bytes += item.bytes;
                        progress.suspend(|| term::warn(format_args!("{error:#}")));
                    }
                }
            }
            for item in &plan.removed {
                item.remove_folders();
            }
        }
        let failed = chosen - plan.removed.len();
        let report = CleanReport { dry_run, plan, warnings };
        if json {
            term::json(&report)?;
        } else {
            report.write(out)?;
        }
        ensure!(failed == 0, "{} could not be removed", counted(failed, "item"));
        Ok(ExitCode::SUCCESS)
    }
}

impl CleanReport {
    fn write(&self, out: &mut Out) -> Result<()> {
        let Plan { removed, in_use, kept_bytes } = &self.plan;
        let mut table = Table::new(&["kind", ">size", "path"]);
        for item in removed {
            table.row(
                PLAIN,
                &[item.kind.as_str(), &units::size(item.bytes), &item.path.to_string_lossy()],
            );
        }
        table.write(out)?;
        for item in in_use {
            let verb = if item.usage == Usage::Certain { "is" } else { "may be" };
            writeln!(
                out,
                "Spared, as it {verb} in use: {}",
                one_line(&item.path.to_string_lossy())
            )?;
        }
        if in_use.iter().any(|item| item.usage == Usage::Possible) {
            writeln!(
                out,
                "Neither a lock nor a pid shows here whether their process lives. If you know that \
                 it has ended, add --assume-ended."
            )?;
        }
        for item in removed.iter().filter(|item| !self.dry_run && item.path.is_dir()) {
            writeln!(out, "Other files remain in {}", one_line(&item.path.to_string_lossy()))?;
        }
        let verb = if self.dry_run { "Would remove" } else { "Removed" };
        let freed = units::size(removed.iter().map(|item| item.bytes).sum());
        let (count, kept) = (counted(removed.len(), "item"), units::size(*kept_bytes));
        Ok(writeln!(out, "{verb} {count} ({freed}), leaving {kept}.")?)
    }
}
