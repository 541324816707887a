//! `shaderdump stats`.

use super::reading;
use crate::analysis::totals::{
    metric_changes, metric_sums, part_times, step_totals, time_changes, total_ns,
};
use crate::analysis::{Pair, pair_shaders};
use crate::store::{Collection, Sides, Status, StepKind, Warnings};
use crate::term::{self, BOLD, Out, PLAIN, Table, counted, duration};
use anyhow::Result;
use serde_json::json;
use std::cmp::Reverse;
use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

/// Show the slowest passes and shaders, or how times and metrics changed between two runs
#[derive(clap::Args)]
pub struct Args {
    /// A RUN [default: the newest run]
    run: Option<PathBuf>,
    /// A second run, to compare with the first
    run_b: Option<PathBuf>,
    /// How many passes and shaders to show
    #[arg(short = 'n', long, default_value_t = 10, value_name = "COUNT")]
    top: usize,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

fn in_words(kind: StepKind) -> &'static str {
    if kind == StepKind::Pass { "pass" } else { "stage" }
}

fn percent_change(a: f64, b: f64) -> String {
    match (a == b, a == 0.0) {
        (true, _) => "0".to_owned(),
        (false, true) => "new".to_owned(),
        (false, false) => format!("{:+.2}%", (b - a) / a.abs() * 100.0),
    }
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
    pub fn run(self, out: &mut Out) -> Result<ExitCode> {
        if let (Some(a), Some(b)) = (&self.run, &self.run_b) {
            let (sides, warnings) = reading::sides(a, b)?;
            self.compare(out, &sides, &warnings)?;
        } else {
            let (all, warnings) = reading::collection(self.run.as_deref())?;
            self.summarize(out, &all, &warnings)?;
        }
        Ok(ExitCode::SUCCESS)
    }

    fn summarize(&self, out: &mut Out, all: &Collection, warnings: &Warnings) -> Result<()> {
        let shaders = all.shaders();
        let (total, mut steps, sums) =
            (total_ns(shaders), step_totals(shaders), metric_sums(shaders));
        let (mut slowest, mut parts) = (Vec::from_iter(shaders), part_times(shaders));
        slowest.sort_by_key(|shader| Reverse(shader.ns));
        slowest.truncate(self.top);
        parts.truncate(self.top);
        let untimed = shaders.iter().filter(|shader| shader.ns == 0).count();
        if all.is_failures() {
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
        if all.is_failures() {
            let mut table = Table::new(&["most run", "", ">runs"]);
            for step in &steps {
                table.row(PLAIN, &[step.name, in_words(step.kind), &step.runs.to_string()]);
            }
            let count = counted(shaders.len(), "shader");
            let heading = format!(
                "{count}; a failure folder holds no times, and only the last passes of each"
            );
            return write_tables(out, &heading, &[table]);
        }
        let share = |ns: u64| format!("{:.1}%", ns as f64 / total.max(1) as f64 * 100.0);
        let mut tables = [
            Table::new(&["slowest", "", ">runs", ">time", ">share", ">own time", ">allocations"]),
            Table::new(&["slowest shaders", "hash", ">time", ">share"]),
            Table::new(&["slowest parts", "of", ">time"]),
            Table::new(&["metric", ">sum"]),
        ];
        for step in &steps {
            let allocations = step.allocations.map_or("-".to_owned(), |count| count.to_string());
            tables[0].row(
                PLAIN,
                &[
                    step.name,
                    in_words(step.kind),
                    &step.runs.to_string(),
                    &duration(step.ns),
                    &share(step.ns),
                    &duration(step.own_ns),
                    &allocations,
                ],
            );
        }
        for shader in slowest {
            tables[1].row(
                PLAIN,
                &[
                    &shader.title(),
                    &shader.hash.to_string(),
                    &duration(shader.ns),
                    &share(shader.ns),
                ],
            );
        }
        for part in parts {
            tables[2].row(PLAIN, &[part.part, part.shader, &duration(part.ns)]);
        }
        sums.iter().for_each(|(name, sum)| tables[3].row(PLAIN, &[name, &sum.to_string()]));
        let (count, total) = (counted(shaders.len(), "shader"), duration(total));
        let mut heading = format!("{count} in {total}, without the time spent dumping");
        if untimed > 0 {
            heading += &format!(" and without {untimed} that did not end");
        }
        write_tables(out, &heading, &tables)
    }

    /// Over the shaders that ended well in both runs, so that a missing one is no improvement.
    fn compare(&self, out: &mut Out, sides: &Sides, warnings: &Warnings) -> Result<()> {
        let [a, b] = sides.shaders();
        let all = pair_shaders(a, b);
        let both = all.iter().filter_map(|pair| match *pair {
            Pair::Both(a, b) if a.status == Status::Ok && b.status == Status::Ok => Some((a, b)),
            _ => None,
        });
        let pairs: Vec<_> = both.collect();
        let (metrics, left_out) = (metric_changes(&pairs), all.len() - pairs.len());
        let totals = [total_ns(pairs.iter().map(|p| p.0)), total_ns(pairs.iter().map(|p| p.1))];
        let times = time_changes(&pairs);
        if self.json {
            return term::json(&json!({
                "shaders": pairs.len(), "left_out": left_out, "a_ns": totals[0], "b_ns": totals[1],
                "passes": times, "metrics": metrics, "warnings": warnings,
            }));
        }
        let mut tables = [
            Table::new(&["metric", ">A", ">B", ">change", ">lower", ">higher", "most in"]),
            Table::new(&["time", "", ">A", ">B", ">change"]),
        ];
        for (name, change) in &metrics {
            let most = change
                .largest
                .map(|(shader, moved)| format!("{shader} ({moved:+})"))
                .unwrap_or_default();
            let [a, b, lower, higher] =
                [change.a, change.b, change.lower as f64, change.higher as f64]
                    .map(|n| n.to_string());
            tables[0].row(
                PLAIN,
                &[name, &a, &b, &percent_change(change.a, change.b), &lower, &higher, &most],
            );
        }
        let steps =
            times.iter().map(|step| (step.name, in_words(step.kind), [step.a_ns, step.b_ns]));
        for (name, kind, [a, b]) in [("total", "", totals)].into_iter().chain(steps.take(self.top))
        {
            tables[1].row(
                PLAIN,
                &[name, kind, &duration(a), &duration(b), &percent_change(a as f64, b as f64)],
            );
        }
        let heading = format!(
            "{} ended well in both runs; {left_out} left out",
            counted(pairs.len(), "shader")
        );
        write_tables(out, &heading, &tables)
    }
}
