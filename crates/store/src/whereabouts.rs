//! Where a compile that did not end was, as far as its `.stage` file tells.

use super::failures::{InFlight, Liveness};
use super::shader::place_title;
use shaderdump_format::StepId;
use shaderdump_format::stage_file::OR_AFTER_IT;

/// Starts the place of a step whose end was not to be written. It follows the word "in".
pub const OR_JUST_AFTER: &str = "or just after ";
const MAX_NAMED: usize = 6;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Whereabouts<'a> {
    /// Sorted, and never empty. An empty title stands for no step at all.
    pub titles: Vec<&'a str>,
    pub or_just_after: bool,
}

impl InFlight {
    /// Any thread may have ended the process, so the step that began last is no likelier than the rest.
    pub fn whereabouts(&self) -> Whereabouts<'_> {
        let others = self.elsewhere.iter().filter(|_| self.state != Liveness::Running);
        let titles = others.chain([&self.stage]).map(String::as_str).collect();
        Whereabouts::new(titles, self.detail == OR_AFTER_IT)
    }

    /// Its detail, unless its whereabouts tell that.
    pub fn last_seen(&self) -> Option<&str> {
        Some(&*self.detail).filter(|detail| !detail.is_empty() && *detail != OR_AFTER_IT)
    }

    /// What other threads are in, unless its whereabouts tell all of that.
    pub fn other_threads(&self) -> &[String] {
        let is_told = self.state != Liveness::Running && self.elsewhere.len() < MAX_NAMED;
        if is_told { &[] } else { &self.elsewhere }
    }
}

impl<'a> Whereabouts<'a> {
    pub fn new(mut titles: Vec<&'a str>, or_just_after: bool) -> Self {
        titles.sort_unstable();
        titles.dedup();
        Self { titles, or_just_after }
    }

    pub fn is_certain(&self) -> bool {
        self.titles.len() == 1 && !self.or_just_after
    }

    /// Whether the two are known to be different places.
    pub fn rules_out(&self, other: &Self) -> bool {
        !self.or_just_after
            && !other.or_just_after
            && !self.titles.iter().any(|title| other.titles.contains(title))
    }

    /// With only the names of its steps.
    pub fn in_any_run(&self) -> Self {
        Self::new(
            self.titles.iter().map(|title| StepId::parse(title).name).collect(),
            self.or_just_after,
        )
    }

    /// What follows the word "in": `dce:1`, `one of ra:1@a, ra:1@b` or `or just after dce:1`.
    pub fn words(&self) -> String {
        let named = self.titles.iter().take(MAX_NAMED).map(|title| place_title(title, None, None));
        let named = Vec::from_iter(named).join(", ");
        let after = if self.or_just_after { OR_JUST_AFTER } else { "" };
        match self.titles.len() {
            ..=1 => format!("{after}{named}"),
            2..=MAX_NAMED => format!("{after}one of {named}"),
            count => format!("{after}one of {named} and {} more", count - MAX_NAMED),
        }
    }
}
