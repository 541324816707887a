//! `shaderdump stats A B`: the judgement of a change, and the gate on it.

use super::summary::summary;
use crate::term::{self, Document, GREEN, Out, RED, YELLOW};
use anyhow::{Result, ensure};
use serde_json::json;
use shaderdump_store::compare::pair_shaders;
use shaderdump_store::evaluation::{Evaluation, Gate, GateResult, Limit};
use shaderdump_store::{CollectionPair, Warnings};
use std::process::ExitCode;

#[derive(clap::Args)]
pub struct Options {
    /// Exit with 1 if a shader newly fails, newly crashes or is missing in RUN_B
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

impl Options {
    fn gate(&self, sides: &CollectionPair, judgement: &Evaluation<'_>) -> Result<Option<Gate>> {
        if !self.gate && self.limit.is_empty() {
            return Ok(None);
        }
        let mut gate = Gate::default();
        for side in &sides.collections {
            let path = side.path();
            ensure!(
                !side.is_failures(),
                "{} holds only failures, and a gate needs whole runs",
                path.display()
            );
            gate.doubts.extend(side.shortfalls());
        }
        if !sides.are_whole() && gate.doubts.is_empty() {
            gate.doubts.push("some runs could not be read".to_owned());
        }
        if sides.shaders()[0].is_empty() {
            gate.doubts.push("A holds no shader".to_owned());
        }
        if self.gate {
            gate.check_status_changes(&judgement.status_changes);
        }
        self.limit.iter().for_each(|limit| gate.check_limit(limit, &judgement.qualities));
        Ok(Some(gate))
    }

    /// `room` is the most rows of one list; `None` asks for JSON.
    pub fn compare(
        &self,
        out: &mut Out,
        sides: &CollectionPair,
        warnings: &Warnings,
        room: Option<usize>,
    ) -> Result<ExitCode> {
        let [a, b] = sides.shaders();
        let judgement = Evaluation::of(sides, &pair_shaders(a, b), &self.higher_is_better)?;
        let gate = self.gate(sides, &judgement)?;
        if let Some(room) = room {
            // A pull request is read from the top, and a terminal from the bottom.
            let (ruling, summary) = (gate.as_ref().map(ruling), summary(&judgement, room));
            if self.markdown {
                ruling.iter().chain([&summary]).try_for_each(|it| it.write_markdown(out))?;
            } else {
                summary.followed_by(ruling.unwrap_or_default()).write(out)?;
            }
        } else {
            write_json(&judgement, gate.as_ref(), warnings)?;
        }
        Ok(ExitCode::from(match gate.map(|gate| gate.result()) {
            None | Some(GateResult::Passed) => 0,
            Some(GateResult::Failed) => 1,
            Some(GateResult::CannotTell) => 2,
        }))
    }
}

fn write_json(judgement: &Evaluation<'_>, gate: Option<&Gate>, warnings: &Warnings) -> Result<()> {
    let Evaluation {
        status_changes: fates,
        shaders,
        edited,
        differing,
        metrics,
        qualities,
        total_ns,
        times,
    } = judgement;
    let gate = gate.map(
        |gate| json!({ "ruling": gate.result(), "breaches": gate.breaches, "doubts": gate.doubts }),
    );
    term::json(&json!({
        "shaders": shaders[0], "left_out": shaders[1], "edited": edited, "differing": differing,
        "a_ns": total_ns[0], "b_ns": total_ns[1], "passes": times,
        "fates": fates, "metrics": metrics, "quality": qualities,
        "gate": gate, "warnings": warnings,
    }))
}

fn ruling(gate: &Gate) -> Document {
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
