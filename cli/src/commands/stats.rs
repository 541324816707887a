//! `shaderdump stats`.

use super::diff::open_both;
use crate::analysis::totals::{StepTotal, metric_changes, numbers, step_totals};
use crate::analysis::{Pair, pair_shaders};
use crate::store::{Run, Shader, Status, StepKind, place};
use crate::term::{self, BOLD, Out, PLAIN, Table, counted, duration};
use anyhow::Result;
use serde_json::json;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

/// Show the slowest passes and shaders, or how times and metrics changed between two runs
#[derive(clap::Args)]
pub struct Args {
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

fn total_ns<'a>(shaders: impl IntoIterator<Item = &'a Shader>) -> u64 {
    shaders.into_iter().fold(0, |sum, shader| shader.ns.saturating_add(sum))
}

fn kind(total: &StepTotal<'_>) -> &'static str {
    if total.kind == StepKind::Pass { "pass" } else { "stage" }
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
        match (&self.run, &self.run_b) {
            (Some(a), Some(b)) => open_both(a, b).and_then(|(a, b)| self.compare(out, &a, &b))?,
            (run, _) => self.summarize(out, &place::open_run(run.as_deref())?)?,
        }
        Ok(ExitCode::SUCCESS)
    }

    fn summarize(&self, out: &mut Out, run: &Run) -> Result<()> {
        let (total, mut steps) = (total_ns(&run.shaders), step_totals(&run.shaders));
        let mut slowest = Vec::from_iter(&run.shaders);
        slowest.sort_by_key(|shader| Reverse(shader.ns));
        slowest.truncate(self.top);
        let mut sums = BTreeMap::<&str, f64>::new();
        run.shaders
            .iter()
            .flat_map(numbers)
            .for_each(|(name, value)| *sums.entry(name).or_default() += value);
        if self.json {
            return term::json(
                &json!({ "shaders": run.shaders.len(), "ns": total, "passes": steps, "slowest_shaders": slowest, "metrics": sums }),
            );
        }
        steps.truncate(self.top);
        let share = |ns: u64| format!("{:.1}%", ns as f64 / total.max(1) as f64 * 100.0);
        let mut tables = [
            Table::new(&["slowest", "", ">runs", ">time", ">share", ">allocations"]),
            Table::new(&["slowest shaders", "hash", ">time", ">share"]),
            Table::new(&["metric", ">sum"]),
        ];
        for step in &steps {
            let allocations = step.allocations.map_or("-".to_owned(), |count| count.to_string());
            tables[0].row(
                PLAIN,
                &[
                    step.name,
                    kind(step),
                    &step.runs.to_string(),
                    &duration(step.ns),
                    &share(step.ns),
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
        sums.iter().for_each(|(name, sum)| tables[2].row(PLAIN, &[name, &sum.to_string()]));
        let heading = format!(
            "{} in {}, without the time spent dumping",
            counted(run.shaders.len(), "shader"),
            duration(total)
        );
        write_tables(out, &heading, &tables)
    }

    /// Over the shaders that ended well in both runs, so that a missing one is no improvement.
    fn compare(&self, out: &mut Out, a: &Run, b: &Run) -> Result<()> {
        let all = pair_shaders(a, b);
        let both = all.iter().filter_map(|pair| match *pair {
            Pair::Both(a, b) if a.status == Status::Ok && b.status == Status::Ok => Some((a, b)),
            _ => None,
        });
        let pairs: Vec<_> = both.collect();
        let (metrics, left_out) = (metric_changes(&pairs), all.len() - pairs.len());
        let sides: (Vec<&Shader>, Vec<&Shader>) = pairs.iter().copied().unzip();
        let totals = [&sides.0, &sides.1].map(|shaders| total_ns(shaders.iter().copied()));
        let mut times = BTreeMap::<(&str, &str), [u64; 2]>::new();
        for (side, shaders) in [sides.0, sides.1].into_iter().enumerate() {
            step_totals(shaders)
                .iter()
                .for_each(|step| times.entry((step.name, kind(step))).or_default()[side] = step.ns);
        }
        let mut times = Vec::from_iter(times);
        times.sort_by_key(|(_, [a, b])| Reverse(a.abs_diff(*b)));
        if self.json {
            let passes = times.iter().map(|((name, kind), [a, b])| json!({ "name": name, "kind": kind, "a_ns": a, "b_ns": b }));
            let passes = Vec::from_iter(passes);
            return term::json(
                &json!({ "shaders": pairs.len(), "left_out": left_out, "a_ns": totals[0], "b_ns": totals[1], "passes": passes, "metrics": metrics }),
            );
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
        for ((name, kind), [a, b]) in
            [(("total", ""), totals)].into_iter().chain(times.into_iter().take(self.top))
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
