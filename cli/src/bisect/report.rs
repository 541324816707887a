//! The result of a bisect as `--json` prints it. The command makes its text from the same record.
//!
//! For a pass that was found, the report shows what that pass did to the IR. That takes one more
//! run of the command, which dumps the IR before and after the pass.

use super::result::{GuiltyPass, Remaining, SearchResult, Uncertainty, WorkaroundResult};
use super::runner::CommandRunner;
use crate::process::{CommandLine, Ending, PassSelector, list};
use anyhow::Result;
use serde::Serialize;
use shaderdump_format::hash::{Hash, ShaderId};
use shaderdump_format::index::Outcome;
use shaderdump_store::{Listing, Name, Run, Shader, Status, Step, StepKind, diff};
use std::collections::BTreeMap;
use std::path::PathBuf;

#[derive(Serialize)]
pub struct BisectReport {
    #[serde(flatten)]
    pub verdict: BisectVerdict,
    /// How often the command ran.
    pub runs: u64,
}

/// [`SearchResult`] in the shape of the JSON. `shaders` is the user's `SHADERS`, and `output` the end
/// of what the command printed.
#[derive(Serialize)]
#[serde(tag = "verdict", rename_all = "snake_case")]
pub enum BisectVerdict {
    Found(Box<FoundPass>),
    Passes,
    NotInstrumented { ending: Ending, shaders: Option<String>, output: String },
    FailsWithAllOff { ending: Ending, shaders: Option<String>, output: String },
    Cached,
    Unstable { ending: Ending, why: String, left: RemainingRange },
    Inconclusive { ending: Ending, why: String, other_endings: Vec<Ending>, left: RemainingRange },
}

#[derive(Serialize)]
pub struct FoundPass {
    pub shader: String,
    pub hash: Hash,
    /// The compiles that ran the pass: several if no setting tells them apart.
    pub compiles: Vec<String>,
    /// `name:N` or `name:N@part`, and without the number if `raced`.
    pub pass: String,
    pub part: Option<String>,
    /// The `file:line` of the pass's call in the compiler.
    pub location: Option<Name>,
    /// The place of the pass among the optional passes of the shader or the part, from 1.
    pub position: Option<usize>,
    pub raced: bool,
    pub ending: Ending,
    /// How often the command ran with the pass and without it, to confirm the pass.
    pub repeats: u32,
    pub flaky: bool,
    #[serde(flatten)]
    pub effect: Effect,
    /// What the compile failed with, if it did.
    pub error: Option<String>,
    /// The variables that skip the pass, and the command with them.
    pub settings: BTreeMap<String, String>,
    pub command: String,
    pub skips: Skips,
    #[serde(rename = "cure")]
    pub workaround_result: WorkaroundResult,
    pub dumps: Option<String>,
}

/// How much the printed setting had to skip.
#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Skips {
    TheRun,
    EveryRun,
    EveryShader,
}

/// Where the guilty pass can still be.
#[derive(Serialize)]
pub struct RemainingRange {
    pub shaders: Vec<ShaderId>,
    /// Empty if any pass of `shaders` can be the guilty one.
    pub passes: Vec<String>,
    /// Skipping this one of `passes` avoids the failure, which does not show that it is at fault.
    pub avoided_by: Option<String>,
    pub raced: bool,
}

impl From<Remaining> for RemainingRange {
    fn from(Remaining { targets, passes, avoided_by, raced }: Remaining) -> Self {
        let shaders = targets.into_iter().map(|it| ShaderId { name: it.name, hash: it.hash });
        Self {
            shaders: shaders.collect(),
            passes: passes.iter().map(PassSelector::title).collect(),
            avoided_by: avoided_by.as_ref().map(PassSelector::title),
            raced,
        }
    }
}

impl BisectVerdict {
    /// For a guilty pass, this runs the command once more, and keeps its dumps under `base`.
    pub fn of(
        result: SearchResult,
        runner: &mut CommandRunner<'_>,
        command: &CommandLine,
        base: PathBuf,
    ) -> Result<Self> {
        let shaders = Some(list(runner.user.settings().shaders())).filter(|list| !list.is_empty());
        let output = runner.output.clone();
        Ok(match result {
            SearchResult::Found(found) => {
                let dump = PassDump::gather(runner, &found, base)?;
                Self::Found(Box::new(FoundPass::new(*found, dump, runner, command)))
            }
            SearchResult::Passes => Self::Passes,
            SearchResult::Cached => Self::Cached,
            SearchResult::NotInstrumented(ending) => {
                Self::NotInstrumented { ending, shaders, output }
            }
            SearchResult::FailsWithAllOff(ending) => {
                Self::FailsWithAllOff { ending, shaders, output }
            }
            SearchResult::CannotTell { ending, uncertainty, left } => {
                let (why, left) = (uncertainty.to_string(), left.into());
                match uncertainty {
                    Uncertainty::Unstable(_) | Uncertainty::Spurious(_) => {
                        Self::Unstable { ending, why, left }
                    }
                    Uncertainty::OtherEndings(other_endings) => {
                        Self::Inconclusive { ending, why, other_endings, left }
                    }
                }
            }
        })
    }
}

impl FoundPass {
    fn new(
        found: GuiltyPass,
        dump: PassDump,
        runner: &CommandRunner<'_>,
        command: &CommandLine,
    ) -> Self {
        let GuiltyPass {
            target,
            pass,
            position,
            ending,
            repeats,
            is_flaky,
            workaround,
            workaround_result,
            ..
        } = found;
        let PassDump { compiles, location, effect, error, dumps } = dump;
        let settings = runner.settings_of(&workaround).into_iter();
        let variables: Vec<_> =
            settings.map(|(key, value)| (runner.user.name(key), value)).collect();
        Self {
            shader: compiles.first().cloned().unwrap_or(target.name),
            hash: target.hash,
            compiles,
            pass: pass.title(),
            part: pass.named_part().map(str::to_owned),
            location,
            position,
            raced: pass.run.is_none(),
            ending,
            repeats,
            flaky: is_flaky,
            effect,
            error,
            command: command.typed(&variables),
            settings: variables.into_iter().collect(),
            skips: match workaround.shader {
                None => Skips::EveryShader,
                Some(_) if workaround.skip.run.is_none() => Skips::EveryRun,
                Some(_) => Skips::TheRun,
            },
            workaround_result,
            dumps: dumps.map(|path| path.display().to_string()),
        }
    }
}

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

/// What the run that dumps the guilty pass shows.
struct PassDump {
    /// The titles of the compiles that ran the pass: several if no setting tells them apart. The
    /// other fields are about the first.
    compiles: Vec<String>,
    location: Option<Name>,
    effect: Effect,
    /// What the compile failed with, if it did.
    error: Option<String>,
    /// The run that holds the dumps.
    dumps: Option<PathBuf>,
}

impl PassDump {
    /// The dumps go into the base folder `base`.
    fn gather(runner: &mut CommandRunner<'_>, found: &GuiltyPass, base: PathBuf) -> Result<Self> {
        let GuiltyPass { target, pass, bad_plan, .. } = found;
        let runs = runner.dump(bad_plan, target, pass, base)?;
        let all = runs.iter().flat_map(|run| run.shaders.iter().map(move |shader| (run, shader)));
        let mut compiles: Vec<(&Run, &Shader)> = all
            .filter(|(_, shader)| target.holds(&shader.name, shader.hash))
            .filter(|(_, shader)| has_died(shader) || place_of(shader, pass).is_some())
            .collect();
        compiles.sort_by_key(|(_, shader)| shader.status == Status::Ok);
        let first = compiles.first();
        let ran =
            first.and_then(|(_, shader)| shader.steps[place_of(shader, pass)?].location.clone());
        Ok(Self {
            location: ran.or_else(|| runner.location_of(target, pass)),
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

/// Whether `step` is called `name`, and has the run and the part of `pass`.
fn is_at(step: &Step, name: &str, pass: &PassSelector) -> bool {
    *step.name == *name
        && pass.run.is_none_or(|run| run == step.run)
        && step.part.as_deref() == pass.named_part()
}

/// The index in `shader.steps` of the run of `pass`, if that ran to its end.
fn place_of(shader: &Shader, pass: &PassSelector) -> Option<usize> {
    let has_run =
        |step: &Step| step.kind == StepKind::Pass && step.outcome != Some(Outcome::Skipped);
    shader.steps.iter().position(|step| has_run(step) && is_at(step, &pass.name, pass))
}

fn effect(run: &Run, shader: &Shader, pass: &PassSelector) -> Result<Effect> {
    // Where passes race, the dump before a pass need not be the IR that the pass was given.
    if pass.run.is_none() {
        return Ok(Effect::NotDumped);
    }
    let Some(at) = place_of(shader, pass) else { return Ok(Effect::NeverReturned) };
    let step = &shader.steps[at];
    let Some(after) = step.printed() else {
        return Ok(if step.changed_nothing() { Effect::Unchanged } else { Effect::NotDumped });
    };
    // The library leaves the `before-` dump out when it would repeat the last dump.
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
