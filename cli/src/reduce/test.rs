//! Whether an input still fails as the original does.

use crate::process::PassSelector;
use crate::replay::{Attempt, Runner, Symptom, SymptomMatcher, TestCase, Trial};
use anyhow::Result;
use std::time::Duration;

pub enum Criterion {
    /// The compile goes wrong in this way; with `None`, in any.
    Symptom(Option<Symptom>, SymptomMatcher),
    /// The command is the user's own test, which exits with 0 while the fault is there.
    Script,
}

impl Criterion {
    pub(super) fn is_met_by(&self, attempt: &Attempt) -> bool {
        match self {
            Self::Symptom(symptom, likeness) => attempt.shows(symptom.as_ref(), likeness).is_some(),
            Self::Script => attempt.ending.is_good(),
        }
    }

    pub fn symptom(&self) -> Option<&Symptom> {
        if let Self::Symptom(symptom, _) = self { symptom.as_ref() } else { None }
    }
}

pub struct Test<'a> {
    pub runner: &'a Runner,
    pub specimen: TestCase,
    pub criterion: Criterion,
    pub timeout: Duration,
    /// How many runs an input gets in which to fail. More than one if the failure is flaky.
    pub chances: u32,
    pub jobs: usize,
    /// A driver refuses all manner of modules with one code, so what it says of this one must stay.
    pub driver_says: Option<String>,
}

impl Test<'_> {
    /// A run in which `input` failed as it should.
    pub(super) fn failing_run(
        &self,
        input: &[u8],
        skip: &[PassSelector],
    ) -> Result<Option<Attempt>> {
        self.first_failing(Trial { input, skip, ..Trial::as_saved(&self.specimen, self.timeout) })
    }

    /// A compiler may go by a file's name or extension, and so may a settings file.
    pub fn fails_in_file(&self, input: &[u8], skip: &[PassSelector], name: &str) -> Result<bool> {
        let as_saved = Trial::as_saved(&self.specimen, self.timeout);
        Ok(self.first_failing(Trial { input, skip, file_name: Some(name), ..as_saved })?.is_some())
    }

    /// The pass in which `attempt` failed as it should.
    pub(super) fn failing_pass(&self, attempt: &Attempt) -> Option<String> {
        let Criterion::Symptom(symptom, likeness) = &self.criterion else { return None };
        attempt.shows(symptom.as_ref(), likeness)?.pass().map(str::to_owned)
    }

    fn first_failing(&self, trial: Trial<'_>) -> Result<Option<Attempt>> {
        for _ in 0..self.chances {
            let attempt = self.runner.attempt(trial)?;
            let is_as_said =
                self.driver_says.is_none() || self.driver_says == attempt.driver_says();
            if self.criterion.is_met_by(&attempt) && is_as_said {
                return Ok(Some(attempt));
            }
        }
        Ok(None)
    }
}
