//! What the search returns.

use super::plan::{Plan, Target, Workaround};
use super::trials::Tally;
use crate::process::{Ending, PassSelector};
use serde::Serialize;
use std::fmt;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SearchResult {
    Found(Box<GuiltyPass>),
    /// The command was good in every run.
    Passes,
    /// The command fails, but no instrumented compiler began a shader.
    NotInstrumented(Ending),
    /// Later runs do not compile what the first one did, most likely because of a shader cache.
    Cached,
    /// No run was good, even with all optional passes off.
    FailsWithAllOff(Ending),
    CannotTell {
        ending: Ending,
        uncertainty: Uncertainty,
        left: Remaining,
    },
}

/// A pass that fresh runs have confirmed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GuiltyPass {
    pub target: Target,
    /// Has no run number if the target's passes race.
    pub pass: PassSelector,
    /// The place of `pass` among the optional passes of its shader or part, from 1. `None` if the
    /// passes race.
    pub position: Option<usize>,
    pub ending: Ending,
    /// The command is bad under this plan, and good if the pass is skipped on top of it.
    pub bad_plan: Plan,
    /// How often `bad_plan` ran with the pass and without it, in the contrast that confirmed the pass.
    pub repeats: u32,
    /// The command is suspected of being flaky, so the contrast was the long one.
    pub is_flaky: bool,
    /// Skips `pass` alone, unless only skipping every run of that pass made the command good.
    pub workaround: Workaround,
    pub workaround_result: WorkaroundResult,
}

/// Whether the workaround made the command good, and if not, what else breaks the command.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum WorkaroundResult {
    Confirmed,
    /// Other passes of the same shader.
    OtherPasses,
    /// Other passes, in other shaders.
    OtherShaders,
}

/// Why no pass is named.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Uncertainty {
    /// Runs contradict each other. This is the sum over the plans that went both ways.
    Unstable(Tally),
    /// The command is not always bad, yet it has failed with no optional pass. Counts those runs.
    Spurious(Tally),
    /// The runs that would decide the search failed in these ways.
    OtherEndings(Vec<Ending>),
}

impl fmt::Display for Uncertainty {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unstable(Tally { bad: 0, .. }) => f.write_str(
                "The runs contradict each other: the command does not fail every time, or its \
                 shaders differ between runs.",
            ),
            Self::Unstable(Tally { good, bad, .. }) => write!(
                f,
                "The runs contradict each other: under settings with which it went both ways, the \
                 command failed in {bad} of {} runs.",
                good + bad
            ),
            Self::Spurious(off) => write!(
                f,
                "The runs contradict each other: the command does not always fail, yet with all \
                 optional passes off it failed in {} of {} runs.",
                off.bad,
                off.judged()
            ),
            Self::OtherEndings(endings) => {
                let endings: Vec<String> = endings.iter().map(Ending::to_string).collect();
                write!(f, "In the runs that would decide, it {}.", endings.join(" or "))
            }
        }
    }
}

/// Where the guilty pass can still be.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Remaining {
    pub targets: Vec<Target>,
    /// Empty if any pass of `targets` can be the guilty one.
    pub passes: Vec<PassSelector>,
    /// Skipping this one of `passes` avoids the failure, which does not show that it is at fault.
    pub avoided_by: Option<PassSelector>,
    pub raced: bool,
}
