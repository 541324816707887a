//! Says of a saved failure whether it is still there.

use super::{Attempt, Runner, SymptomMatcher, TestCase, Trace, Trial};
use anyhow::Result;
use serde::Serialize;
use std::time::Duration;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ReplayVerdict {
    Same,
    /// It still fails, but in another way.
    Changed,
    /// There is no proof that it was compiled as it was when it failed.
    NotCompiled,
    Fixed,
}

impl ReplayVerdict {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Same => "same",
            Self::Changed => "changed",
            Self::NotCompiled => "not compiled",
            Self::Fixed => "fixed",
        }
    }
}

pub struct Replay {
    pub verdict: ReplayVerdict,
    /// What happened this time, as a sentence about the shader.
    pub now: String,
    pub attempt: Attempt,
}

/// A failure may be flaky, so one that seems fixed is compiled `repeat` times.
pub fn replay(
    runner: &Runner,
    specimen: &mut TestCase,
    timeout: Duration,
    repeat: u32,
) -> Result<Replay> {
    let likeness = specimen.likeness(None, None)?;
    let mut replay = judge(runner.first_attempt(specimen, timeout)?, runner, specimen, &likeness);
    for _ in 1..repeat {
        if replay.verdict == ReplayVerdict::Fixed {
            replay = judge(
                runner.attempt(Trial::as_saved(specimen, timeout))?,
                runner,
                specimen,
                &likeness,
            );
        }
    }
    Ok(replay)
}

fn judge(
    attempt: Attempt,
    runner: &Runner,
    specimen: &TestCase,
    likeness: &SymptomMatcher,
) -> Replay {
    if let Some(symptom) = attempt.shows(specimen.symptom.as_ref(), likeness) {
        return Replay { verdict: ReplayVerdict::Same, now: format!("it {symptom}"), attempt };
    }
    // An application may end in any way, and so may a command that has other shaders to fail on.
    let is_its_ending = runner.command.has_placeholder() && !attempt.others_failed;
    let mut now = attempt.words();
    let verdict = if !attempt.symptoms.is_empty() {
        ReplayVerdict::Changed
    } else if attempt.trace != Trace::Compiled
        || attempt.deviations.words().is_some()
        || !attempt.caveats().is_empty()
    {
        ReplayVerdict::NotCompiled
    } else if specimen.was_edited {
        now += ", but its input is not the one that failed";
        ReplayVerdict::NotCompiled
    } else if is_its_ending && !attempt.ending.is_good() {
        ReplayVerdict::Changed
    } else {
        ReplayVerdict::Fixed
    };
    Replay { verdict, now, attempt }
}
