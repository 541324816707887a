//! Says of a saved failure whether it is still there.

use super::launch::Ending;
use super::rerun::{Attempt, Runner, Specimen, Trace};
use anyhow::Result;
use serde::Serialize;
use std::time::Duration;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Same,
    /// It still fails, but in another way.
    Changed,
    /// There is no proof that it was compiled as it was when it failed.
    NotCompiled,
    Fixed,
}

impl Verdict {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Same => "same",
            Self::Changed => "changed",
            Self::NotCompiled => "not compiled",
            Self::Fixed => "fixed",
        }
    }
}

pub fn replay(
    runner: &Runner,
    specimen: &mut Specimen,
    timeout: Duration,
) -> Result<(Verdict, Attempt)> {
    let attempt = runner.first_attempt(specimen, timeout)?;
    // An application may end in any way, and so may a command that has other shaders to fail on.
    let is_its_ending = runner.command.has_placeholder() && !attempt.others_failed;
    let verdict = if attempt.shows(specimen.symptom.as_ref(), &specimen.likeness(None)?).is_some() {
        Verdict::Same
    } else if !attempt.symptoms.is_empty() {
        Verdict::Changed
    } else if attempt.trace != Trace::Compiled || !attempt.unapplied.is_empty() {
        Verdict::NotCompiled
    } else if is_its_ending && attempt.ending != Ending::Exit(0) {
        Verdict::Changed
    } else {
        Verdict::Fixed
    };
    Ok((verdict, attempt))
}
