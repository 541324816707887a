//! `shaderdump stats`: shows where one run spent its time. The module `compare` handles two runs.

mod compare;
mod summary;

pub use summary::summary;

use super::reading;
use crate::term::{self, BOLD, Out, PLAIN, Table, counted, duration};
use anyhow::Result;
use serde_json::json;
use shaderdump_store::analysis::totals::{metric_sums, part_times, step_totals, total_ns};
use shaderdump_store::{Job, Warnings};
use std::cmp::Reverse;
use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;
use summary::{NO_METRICS, kind_name, number};

/// Show the slowest passes and shaders, or judge the change between two runs
///
/// With two runs it says what broke, what got better, what got worse, and from which pass. It exits
/// with 0, unless --gate or --limit is given: then with 1 outside the gate, and 2 if it cannot tell.
#[derive(clap::Args)]
pub struct Args {
    /// A RUN [default: the newest job]
    run: Option<PathBuf>,
    /// A second run, to compare with the first
    run_b: Option<PathBuf>,
    /// How many passes and shaders to show
    #[arg(short = 'n', long, default_value_t = 10, value_name = "COUNT")]
    top: usize,
    /// Show every pass and shader
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    comparing: compare::CompareOptions,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

fn write_tables(out: &mut Out, heading: &str, tables: &[Table]) -> Result<()> {
    writeln!(out, "{BOLD}{heading}{BOLD:#}")?;
    for table in tables.iter().filter(|table| !table.is_empty()) {
        writeln!(out)?;
        table.write(out)?;
    }
    Ok(())
}

impl Args {
    pub fn run(mut self, out: &mut Out) -> Result<ExitCode> {
        if self.all {
            self.top = usize::MAX;
        }
        if let (Some(a), Some(b)) = (&self.run, &self.run_b) {
            let (sides, warnings) = reading::sides(a, b)?;
            let max_rows = if self.json { None } else { Some(self.top) };
            return self.comparing.compare(out, &sides, &warnings, max_rows);
        }
        let (all, warnings) = reading::job(self.run.as_deref())?;
        self.summarize(out, &all, &warnings)?;
        Ok(ExitCode::SUCCESS)
    }

    /// Prints the slowest steps, shaders and parts of one run, and the sums of its metrics.
    fn summarize(&self, out: &mut Out, all: &Job, warnings: &Warnings) -> Result<()> {
        let shaders = &all.shaders[..];
        let (total, mut steps, sums) =
            (total_ns(shaders), step_totals(shaders), metric_sums(shaders));
        let (mut slowest, mut parts) = (Vec::from_iter(shaders), part_times(shaders));
        slowest.sort_by_key(|shader| Reverse(shader.ns));
        slowest.truncate(self.top);
        parts.truncate(self.top);
        let untimed = shaders.iter().filter(|shader| shader.ns == 0).count();
        let why_no_times = if all.holds_only_failures() {
            Some("a failure folder holds no times, and only the last passes of each")
        } else {
            shaders.iter().any(|shader| shader.is_imported).then_some("a log holds no times")
        };
        if why_no_times.is_some() {
            steps.sort_by_key(|step| Reverse(step.runs));
        }
        if self.json {
            return term::json(&json!({
                "shaders": shaders.len(), "untimed": untimed, "ns": total, "passes": steps,
                "slowest_shaders": slowest, "slowest_parts": parts, "metrics": sums,
                "warnings": warnings,
            }));
        }
        steps.truncate(self.top);
        if let Some(why) = why_no_times {
            let mut table = Table::new(&["most run", "", ">runs"]);
            for step in &steps {
                table.row(PLAIN, &[step.name, kind_name(step.kind), &step.runs.to_string()]);
            }
            let heading = format!("{}; {why}", counted(shaders.len(), "shader"));
            return write_tables(out, &heading, &[table]);
        }
        let share = |ns: u64| format!("{:.1}%", ns as f64 / total.max(1) as f64 * 100.0);
        let mut step_table =
            Table::new(&["slowest", "", ">runs", ">time", ">share", ">own time", ">allocations"]);
        for step in &steps {
            let (kind, runs) = (kind_name(step.kind), step.runs.to_string());
            let (time, own_time) = (duration(step.ns), duration(step.own_ns));
            let allocations = step.allocations.map_or("-".to_owned(), |count| count.to_string());
            let cells = [step.name, kind, &runs, &time, &share(step.ns), &own_time, &allocations];
            step_table.row(PLAIN, &cells);
        }
        let mut shader_table = Table::new(&["slowest shaders", "hash", ">time", ">share"]);
        for shader in slowest {
            let (hash, time) = (shader.hash.to_string(), duration(shader.ns));
            shader_table.row(PLAIN, &[&shader.title(), &hash, &time, &share(shader.ns)]);
        }
        let mut part_table = Table::new(&["slowest parts", "of", ">time"]);
        for part in parts {
            part_table.row(PLAIN, &[part.part, part.shader, &duration(part.ns)]);
        }
        let mut metric_table = Table::new(&["metric", ">sum"]);
        for (name, sum) in &sums {
            metric_table.row(PLAIN, &[name, &number(*sum)]);
        }
        let (count, total) = (counted(shaders.len(), "shader"), duration(total));
        let mut heading = format!("{count} in {total}, without the time spent dumping");
        if untimed > 0 {
            heading += &format!(" and without {untimed} that did not end");
        }
        write_tables(out, &heading, &[step_table, shader_table, part_table, metric_table])?;
        if shaders.iter().all(|shader| shader.metrics.is_empty()) {
            writeln!(out, "\n{NO_METRICS}")?;
        }
        Ok(())
    }
}
