//! The optional passes that an experiment can skip.

use shaderdump_format::StepId;
use shaderdump_format::filter::PassPattern;
use shaderdump_store::Step;

/// An optional pass, as `SKIP` names it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Pass {
    pub name: String,
    /// `None` for every run.
    pub run: Option<u32>,
    /// `None` for the shader and all its parts, and empty for the shader alone.
    pub part: Option<String>,
}

impl Pass {
    /// The one run that `step` is.
    pub fn of(step: &Step) -> Self {
        let part = step.part.as_deref().map(str::to_owned);
        Self { name: step.name.to_string(), run: Some(step.run), part }
    }

    /// Every run of it, in every part.
    pub fn everywhere(&self) -> Self {
        Self { name: self.name.clone(), run: None, part: None }
    }

    /// The part that it is in, if any.
    pub fn named_part(&self) -> Option<&str> {
        self.part.as_deref().filter(|part| !part.is_empty())
    }

    /// As all output writes it.
    pub fn title(&self) -> String {
        StepId::new(&*self.name, self.run, self.named_part()).title()
    }

    /// As an item of `SKIP` or `PASSES`.
    pub fn spelt(&self) -> String {
        // With no run, it is spelt as one that no name holds, which is then taken out.
        let run = self.run.unwrap_or(u32::MAX);
        let spelt = PassPattern::spell(&self.name, run, self.part.as_deref());
        if self.run.is_some() { spelt } else { spelt.replacen(&format!(":{run}"), "", 1) }
    }
}
