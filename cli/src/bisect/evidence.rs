//! What the guilty pass did, from one more run that dumps it.

use super::finding::Conviction;
use super::lab::Lab;
use crate::process::PassSelector;
use anyhow::Result;
use serde::Serialize;
use shaderdump_format::index::Outcome;
use shaderdump_store::{Listing, Run, Shader, Status, Step, StepKind, diff};
use std::path::PathBuf;

const DIFF_CONTEXT: usize = 3;

/// What the pass did to the IR.
#[derive(Serialize)]
#[serde(tag = "effect", rename_all = "snake_case")]
pub enum Effect {
    Changed { diff: String },
    Unchanged,
    NeverReturned,
    NotDumped,
}

pub struct Evidence {
    /// The titles of the compiles that ran the pass: several if no setting tells them apart. The
    /// other fields are about the first.
    pub compiles: Vec<String>,
    pub effect: Effect,
    /// What the compile failed with, if it did.
    pub error: Option<String>,
    /// The run that holds the dumps.
    pub dumps: Option<PathBuf>,
}

impl Evidence {
    /// The dumps go into the base folder `base`.
    pub fn gather(lab: &mut Lab<'_>, found: &Conviction, base: PathBuf) -> Result<Self> {
        let Conviction { target, pass, bad_plan, .. } = found;
        let runs = lab.dump(bad_plan, target, pass, base)?;
        let all = runs.iter().flat_map(|run| run.shaders.iter().map(move |shader| (run, shader)));
        let mut compiles: Vec<(&Run, &Shader)> = all
            .filter(|(_, shader)| target.holds(&shader.name, shader.hash))
            .filter(|(_, shader)| has_died(shader) || place_of(shader, pass).is_some())
            .collect();
        compiles.sort_by_key(|(_, shader)| shader.status == Status::Ok);
        let first = compiles.first();
        Ok(Self {
            compiles: compiles.iter().map(|(_, shader)| shader.title()).collect(),
            effect: first
                .map_or(Ok(Effect::NotDumped), |(run, shader)| effect(run, shader, pass))?,
            error: first.and_then(|(_, shader)| Some(shader.failure.as_ref()?.error.clone())),
            dumps: first.map(|(run, _)| run.files.path()),
        })
    }
}

fn has_died(shader: &Shader) -> bool {
    !matches!(shader.status, Status::Ok | Status::Failed)
}

fn is_at(step: &Step, name: &str, pass: &PassSelector) -> bool {
    *step.name == *name
        && pass.run.is_none_or(|run| run == step.run)
        && step.part.as_deref() == pass.named_part()
}

/// Where among its steps the shader ran the pass to its end.
fn place_of(shader: &Shader, pass: &PassSelector) -> Option<usize> {
    let has_run =
        |step: &Step| step.kind == StepKind::Pass && step.outcome != Some(Outcome::Skipped);
    shader.steps.iter().position(|step| has_run(step) && is_at(step, &pass.name, pass))
}

fn effect(run: &Run, shader: &Shader, pass: &PassSelector) -> Result<Effect> {
    // Where passes race, the dump before one need not be what it started from.
    if pass.run.is_none() {
        return Ok(Effect::NotDumped);
    }
    let Some(at) = place_of(shader, pass) else { return Ok(Effect::NeverReturned) };
    let step = &shader.steps[at];
    let Some(after) = step.printed() else {
        return Ok(if step.changed_nothing() { Effect::Unchanged } else { Effect::NotDumped });
    };
    // The library leaves this dump out when it would repeat the last one.
    let label = format!("before-{}", pass.name);
    let own =
        shader.steps_before(at).find(|it| it.kind == StepKind::Dump && is_at(it, &label, pass));
    let last = || Some(shader.dump_before(at, after.extension())?.1);
    let Some(before) = own.and_then(Step::printed).or_else(last) else {
        return Ok(Effect::NotDumped);
    };
    let (before, after) = (Listing::read(run, before)?, Listing::read(run, after)?);
    let diff = diff::unified(&before.text, &after.text, DIFF_CONTEXT);
    Ok(if diff.is_empty() { Effect::Unchanged } else { Effect::Changed { diff } })
}
