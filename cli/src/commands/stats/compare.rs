//! `shaderdump stats A B`: evaluates the change between two runs, and applies `--gate` and
//! `--limit`.

use super::summary::summary;
use crate::term::{self, Document, GREEN, Out, RED, YELLOW};
use anyhow::Result;
use serde_json::json;
use shaderdump_store::compare::pair_shaders;
use shaderdump_store::evaluation::{Evaluation, Gate, GateResult, Limit};
use shaderdump_store::{JobPair, Warnings};
use std::process::ExitCode;

#[derive(clap::Args)]
pub struct CompareOptions {
    /// Exit with 1 if a shader newly fails, newly crashes or is missing in RUN_B, or if RUN_B newly dies
    #[arg(long, requires = "run_b")]
    gate: bool,
    /// Exit with 1 if this metric's total gets worse by more than this
    #[arg(long, value_name = "METRIC=5%", requires = "run_b")]
    limit: Vec<Limit>,
    /// A metric of which more is better, if the compiler does not say so
    #[arg(long, value_name = "METRIC", requires = "run_b")]
    higher_is_better: Vec<String>,
    /// Print Markdown, for a pull request
    #[arg(long, requires = "run_b", conflicts_with = "json")]
    markdown: bool,
}

impl CompareOptions {
    /// Prints the evaluation, with at most `max_rows` in each list. If `max_rows` is `None`, it
    /// prints JSON.
    pub fn compare(
        &self,
        out: &mut Out,
        sides: &JobPair,
        warnings: &Warnings,
        max_rows: Option<usize>,
    ) -> Result<ExitCode> {
        let [a, b] = sides.shaders();
        let evaluation = Evaluation::of(sides, &pair_shaders(a, b), &self.higher_is_better)?;
        let mut gate = None;
        if self.gate || !self.limit.is_empty() {
            let Evaluation { status_changes, qualities, .. } = &evaluation;
            gate = Some(Gate::of(sides, status_changes, qualities, self.gate, &self.limit)?);
        }
        if let Some(max_rows) = max_rows {
            // The gate's result goes where it is seen first: at the top of a pull request, and at the
            // bottom of a terminal.
            let result = gate.as_ref().map(gate_document).unwrap_or_default();
            let summary = summary(&evaluation, max_rows);
            if self.markdown {
                result.followed_by(summary).write_markdown(out)?;
            } else {
                summary.followed_by(result).write(out)?;
            }
        } else {
            write_json(sides, &evaluation, gate.as_ref(), warnings)?;
        }
        Ok(ExitCode::from(match gate.map(|gate| gate.result()) {
            None | Some(GateResult::Passed) => 0,
            Some(GateResult::Failed) => 1,
            Some(GateResult::CannotTell) => 2,
        }))
    }
}

fn write_json(
    sides: &JobPair,
    evaluation: &Evaluation<'_>,
    gate: Option<&Gate>,
    warnings: &Warnings,
) -> Result<()> {
    let Evaluation { shaders, edited, differing, metrics, qualities, total_ns, times, .. } =
        evaluation;
    let gate = gate.map(
        |gate| json!({ "ruling": gate.result(), "breaches": gate.breaches, "doubts": gate.doubts }),
    );
    term::json(&json!({
        "shaders": shaders[0], "left_out": shaders[1], "edited": edited, "differing": differing,
        "a_ns": total_ns[0], "b_ns": total_ns[1], "passes": times,
        "fates": evaluation.status_changes, "metrics": metrics, "quality": qualities,
        "endings": sides.endings, "gate": gate, "warnings": warnings,
    }))
}

/// Words the gate's result, with its reasons.
fn gate_document(gate: &Gate) -> Document {
    let mut document = Document::default();
    match gate.result() {
        GateResult::Passed => document.heading(GREEN, "The gate passed"),
        GateResult::Failed => document.heading(RED, "The gate failed"),
        GateResult::CannotTell => document.heading(YELLOW, "The gate cannot tell"),
    }
    for reason in gate.breaches.iter().chain(&gate.doubts) {
        document.line(format!("- {reason}"));
    }
    document
}
