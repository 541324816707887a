//! What a step is.

use super::super::edit::{Edit, Form};
use super::super::instruction::Instruction;
use super::super::outline::Outline;

/// One thing that a step could do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Site {
    /// The place of the instruction that it is about.
    pub at: usize,
    /// Tells the sites of one instruction apart, as an id or an index does.
    pub choice: u32,
}

impl Site {
    pub fn at(at: usize) -> Self {
        Self { at, choice: 0 }
    }

    pub fn wherever(
        outline: &Outline<'_>,
        holds: impl Fn(usize, &Instruction) -> bool,
    ) -> Vec<Self> {
        let found = outline.instructions().filter(|(at, instruction)| holds(*at, instruction));
        found.map(|(at, _)| Self::at(at)).collect()
    }
}

/// What a sweep does when a chunk of sites is refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tactic {
    Halve,
    /// It halves, and takes the instruction of a single refused site to be needed.
    FindNeeded,
    AllOrNothing,
}

pub struct Step {
    /// In the order of the module.
    pub sites: fn(&Outline<'_>) -> Vec<Site>,
    /// It is given any run of the sites, and passes over those that an earlier one has spoilt.
    pub apply: fn(&mut Edit<'_>, &[Site]),
    pub tactic: Tactic,
    pub form: Form,
}

impl Step {
    pub const fn new(
        sites: fn(&Outline<'_>) -> Vec<Site>,
        apply: fn(&mut Edit<'_>, &[Site]),
    ) -> Self {
        Self { sites, apply, tactic: Tactic::Halve, form: Form::Whole }
    }

    pub const fn removing(sites: fn(&Outline<'_>) -> Vec<Site>) -> Self {
        Self::new(sites, |edit, sites| sites.iter().for_each(|site| edit.remove(site.at)))
    }
}
