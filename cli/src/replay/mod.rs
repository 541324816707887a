//! Compiles a saved input again, and tells whether it fails in the same way.
//!
//! `shaderdump replay failures -- cc {}` takes these steps for each failure, and `reduce` repeats the
//! middle ones for each smaller input:
//!
//! 1. A [`Compiler`] loads the failure into a [`TestCase`]: the input, the [`Symptom`] and the
//!    [`ReplaySettings`]. The folder may be a stranger's, so the recorded command is never run.
//! 2. A [`Runner`] has the compiler make a [`Try`]: one run on one input, in a scratch folder.
//! 3. The compiler reads what the run left into a [`TryResult`].
//! 4. A [`SymptomMatcher`] compares the symptoms in that result with the saved one.
//! 5. [`replay`] gives the [`ReplayVerdict`].
//!
//! The absence of a failure proves nothing, since the command may have ignored the input or run with
//! other settings. So `Fixed` needs the compiler's own record that exactly this input compiled with
//! the recorded settings. Anything less is `NotCompiled`, with the reason.

// Each group imports only from the groups below it.
mod instrumented;

mod compiler;

mod case;

mod settings;
mod symptom;

pub use case::{Companion, TestCase};
pub use compiler::{
    CompileStatus, Compiler, DEFAULT_TIMEOUT, InputRoute, Runner, SpirvRules, Try, TryResult,
};
pub use instrumented::{InstrumentedCommand, run_instrumented};
pub use settings::{Deviations, Setting, parse_setting};
pub use symptom::{Symptom, SymptomMatcher};

use anyhow::Result;
use serde::Serialize;
use std::time::Duration;

/// Results are listed in the order of these variants.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ReplayVerdict {
    Same,
    /// The shader still fails, but in another way.
    Changed,
    /// There is no proof that the shader was compiled as it was when it failed.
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
    /// The last try.
    pub result: TryResult,
}

/// Replays one failure. A failure may be flaky, so one that seems fixed is compiled `repeat` times.
pub fn replay(
    runner: &Runner,
    case: &mut TestCase,
    timeout: Duration,
    repeat: u32,
) -> Result<Replay> {
    let route = runner.compiler().input_route();
    let matcher = case.matcher(None, None)?;
    let mut replay = judge(runner.first_try(case, timeout)?, case, &matcher, route);
    for _ in 1..repeat {
        if replay.verdict != ReplayVerdict::Fixed {
            break;
        }
        replay = judge(runner.run(Try::as_saved(case, timeout))?, case, &matcher, route);
    }
    Ok(replay)
}

fn judge(
    result: TryResult,
    case: &TestCase,
    matcher: &SymptomMatcher,
    route: InputRoute,
) -> Replay {
    if let Some(symptom) = result.find_symptom(case.symptom.as_ref(), matcher) {
        return Replay { verdict: ReplayVerdict::Same, now: format!("it {symptom}"), result };
    }
    // An application may end badly for reasons of its own, and so may a command that fails on other
    // shaders. Only otherwise does a bad ending count against this shader.
    let ending_counts = route == InputRoute::File && !result.others_failed;
    let mut now = result.describe();
    let verdict = if !result.symptoms.is_empty() {
        ReplayVerdict::Changed
    } else if result.status != CompileStatus::Compiled || result.difference().is_some() {
        ReplayVerdict::NotCompiled
    } else if case.was_edited {
        now += ", but its input is not the one that failed";
        ReplayVerdict::NotCompiled
    } else if ending_counts && !result.ending.is_good() {
        ReplayVerdict::Changed
    } else {
        ReplayVerdict::Fixed
    };
    Replay { verdict, now, result }
}
