//! What `bisect --json` prints. The words for people are made of the same record.

use crate::bisect::{Conviction, Cure, Doubt, Effect, Evidence, Finding, Lab, Left, PassSelector};
use crate::process::{CommandLine, Ending, list};
use anyhow::Result;
use serde::Serialize;
use shaderdump_format::hash::Hash;
use std::collections::BTreeMap;
use std::path::PathBuf;

#[derive(Serialize)]
pub struct Bisection {
    #[serde(flatten)]
    pub verdict: Verdict,
    /// How often the command ran.
    pub runs: u64,
}

/// `shaders` is the user's `SHADERS`, and `output` the end of what the command printed.
#[derive(Serialize)]
#[serde(tag = "verdict", rename_all = "snake_case")]
pub enum Verdict {
    Found(Box<Culprit>),
    Passes,
    NotInstrumented { ending: Ending, shaders: Option<String>, output: String },
    FailsWithAllOff { ending: Ending, shaders: Option<String>, output: String },
    Cached,
    Unstable { ending: Ending, why: String, left: Range },
    Inconclusive { ending: Ending, why: String, other_endings: Vec<Ending>, left: Range },
}

#[derive(Serialize)]
pub struct Culprit {
    pub shader: String,
    pub hash: Hash,
    /// The compiles that ran the pass: several if no setting tells them apart.
    pub compiles: Vec<String>,
    /// `name:N` or `name:N@part`, and without the number if `raced`.
    pub pass: String,
    pub part: Option<String>,
    /// Among the optional passes of the shader or the part, from 1.
    pub position: Option<usize>,
    pub raced: bool,
    pub ending: Ending,
    /// How often the command ran with the pass and without it, once it was suspected.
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
    pub cure: Cure,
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
pub struct Range {
    pub shaders: Vec<Candidate>,
    /// Empty if it can be any of theirs.
    pub passes: Vec<String>,
    /// Skipping this one of them is enough, though it need not be at fault.
    pub avoided_by: Option<String>,
    pub raced: bool,
}

#[derive(Serialize)]
pub struct Candidate {
    pub name: String,
    pub hash: Hash,
}

impl From<Left> for Range {
    fn from(Left { targets, passes, avoided_by, raced }: Left) -> Self {
        let shaders = targets.into_iter().map(|it| Candidate { name: it.name, hash: it.hash });
        Self {
            shaders: shaders.collect(),
            passes: passes.iter().map(PassSelector::title).collect(),
            avoided_by: avoided_by.as_ref().map(PassSelector::title),
            raced,
        }
    }
}

impl Verdict {
    /// A guilty pass is dumped into `base` on the way.
    pub fn of(
        finding: Finding,
        lab: &mut Lab<'_>,
        command: &CommandLine,
        base: PathBuf,
    ) -> Result<Self> {
        let shaders = Some(list(lab.user.settings().shaders())).filter(|list| !list.is_empty());
        let output = lab.output.clone();
        Ok(match finding {
            Finding::Found(found) => {
                let evidence = Evidence::gather(lab, &found, base)?;
                Self::Found(Box::new(Culprit::new(*found, evidence, lab, command)))
            }
            Finding::Passes => Self::Passes,
            Finding::Cached => Self::Cached,
            Finding::NotInstrumented(ending) => Self::NotInstrumented { ending, shaders, output },
            Finding::FailsWithAllOff(ending) => Self::FailsWithAllOff { ending, shaders, output },
            Finding::CannotTell { ending, doubt, left } => {
                let (why, left) = (doubt.to_string(), left.into());
                match doubt {
                    Doubt::Unstable(_) | Doubt::Spurious(_) => Self::Unstable { ending, why, left },
                    Doubt::OtherEndings(other_endings) => {
                        Self::Inconclusive { ending, why, other_endings, left }
                    }
                }
            }
        })
    }
}

impl Culprit {
    fn new(found: Conviction, evidence: Evidence, lab: &Lab<'_>, command: &CommandLine) -> Self {
        let Conviction { target, pass, position, ending, repeats, is_flaky, remedy, cure, .. } =
            found;
        let Evidence { compiles, effect, error, dumps } = evidence;
        let settings = lab.settings_of(&remedy).into_iter();
        let variables: Vec<_> = settings.map(|(key, value)| (lab.user.name(key), value)).collect();
        Self {
            shader: compiles.first().cloned().unwrap_or(target.name),
            hash: target.hash,
            compiles,
            pass: pass.title(),
            part: pass.named_part().map(str::to_owned),
            position,
            raced: pass.run.is_none(),
            ending,
            repeats,
            flaky: is_flaky,
            effect,
            error,
            command: command.typed(&variables),
            settings: variables.into_iter().collect(),
            skips: match remedy.shader {
                None => Skips::EveryShader,
                Some(_) if remedy.skip.run.is_none() => Skips::EveryRun,
                Some(_) => Skips::TheRun,
            },
            cure,
            dumps: dumps.map(|path| path.display().to_string()),
        }
    }
}
