//! What a search comes to.

use super::odds::Tally;
use super::plan::{Plan, Remedy, Target};
use crate::process::Ending;
use crate::process::PassSelector;
use serde::Serialize;
use std::fmt;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Finding {
    Found(Box<Conviction>),
    /// The command was good in every run.
    Passes,
    NotInstrumented(Ending),
    /// Only the first run compiled anything.
    Cached,
    /// No run was good, and those with no optional pass were repeated.
    FailsWithAllOff(Ending),
    CannotTell {
        ending: Ending,
        doubt: Doubt,
        left: Left,
    },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Conviction {
    pub target: Target,
    /// It has no run if the target's passes race.
    pub pass: PassSelector,
    /// Among the optional passes of its shader or part, from 1. `None` if they race.
    pub position: Option<usize>,
    pub ending: Ending,
    /// The command is bad under this plan, and good if the pass is skipped on top of it.
    pub bad_plan: Plan,
    /// How often each of those two ran at the end.
    pub repeats: u32,
    /// The command does not fail every time.
    pub is_flaky: bool,
    /// The narrowest that cures the command, or else the one for this pass alone.
    pub remedy: Remedy,
    pub cure: Cure,
}

/// Whether the remedy made the command good, or what else is to blame.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Cure {
    Confirmed,
    OtherPasses,
    OtherShaders,
}

/// Why no pass is named.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Doubt {
    /// Runs contradict each other. This is the sum over the plans that went both ways.
    Unstable(Tally),
    /// The command is not always bad, but it has been with no optional pass. These are such runs.
    Spurious(Tally),
    /// The runs that would decide it ended in these ways.
    OtherEndings(Vec<Ending>),
}

impl fmt::Display for Doubt {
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
pub struct Left {
    pub targets: Vec<Target>,
    /// Empty if it can be any pass of those.
    pub passes: Vec<PassSelector>,
    /// Skipping this one of them is enough, though that does not show that it is at fault.
    pub avoided_by: Option<PassSelector>,
    pub raced: bool,
}
