//! [`PassSelector`], which names optional passes in the settings `SKIP` and `PASSES`.

use shaderdump_format::StepId;
use shaderdump_format::filter::PassPattern;
use shaderdump_store::Step;
use std::ops::Deref;

/// A [`StepId`] that may stand for many runs of a pass, as an item of `SKIP` does.
///
/// With no `run`, it selects every run. With no `part`, it selects the pass in the shader and in
/// all its parts. An empty `part` selects the pass in the shader alone.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PassSelector(pub StepId);

impl Deref for PassSelector {
    type Target = StepId;

    fn deref(&self) -> &StepId {
        &self.0
    }
}

impl PassSelector {
    /// Selects the run of a pass that `step` records.
    pub fn of(step: &Step) -> Self {
        Self(StepId::new(&*step.name, Some(step.run), step.part.as_deref()).owned())
    }

    /// Selects every run of the same pass, in every part.
    pub fn everywhere(&self) -> Self {
        Self(StepId::new(self.name.clone(), None, None))
    }

    /// The one part that is selected, unless that is the shader itself.
    pub fn named_part(&self) -> Option<&str> {
        self.part.as_deref().filter(|part| !part.is_empty())
    }

    /// The name that listings and JSON show, which leaves out an empty `part`.
    pub fn title(&self) -> String {
        StepId::new(&*self.name, self.run, self.named_part()).title()
    }

    /// The item of `SKIP` or `PASSES` that selects these runs.
    pub fn spelt(&self) -> String {
        // `PassPattern::spell` needs a run. Where there is none, it gets a number that no name
        // holds, which is then cut out again.
        let run = self.run.unwrap_or(u32::MAX);
        let spelt = PassPattern::spell(&self.name, run, self.part.as_deref());
        if self.run.is_some() { spelt } else { spelt.replacen(&format!(":{run}"), "", 1) }
    }
}
