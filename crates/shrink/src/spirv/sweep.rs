//! Tries the sites of each step, and remembers what was refused.
//!
//! A sweep tries all sites at once. If that is refused it tries the later half, down to single sites,
//! and then the earlier half. So users are settled before their definitions. Once one instruction
//! turns out to be needed, all that it uses is spared without a try.
//!
//! A change that was refused is most likely refused again after other parts have shrunk, so later
//! rounds pass over it. That is only a guess: a capability can go once its last user has. So the
//! work ends only with a round that remembered nothing, and gained nothing.
//!
//! Candidates are drawn ahead on the assumption that all before them are refused. What was assumed
//! of those after the winner is dropped, so the result does not depend on the number of jobs.

use super::analysis::Outline;
use super::edit::{Edit, Form};
use super::module::{Draft, Instruction, Key, Weight};
use crate::search::{Search, Stopped};
use std::collections::{HashMap, HashSet};
use std::ops::Range;

/// A site in a form that outlasts changes to the draft.
type SiteName = (Key, u32);

/// So few sites take fewer tries one by one than by halves.
const FEW_SITES: usize = 3;

pub struct Sweeper<'a, 'judge> {
    search: &'a mut Search<'judge>,
    /// Always the best of the search.
    draft: Draft,
    /// The instructions that could not be deleted.
    needed: HashSet<Key>,
    /// Each as the difference that it makes to the draft's digest.
    refused_changes: HashSet<u64>,
}

enum Lesson {
    Needed(Key),
    RefusedChange(u64),
}

/// Where the sweep goes on from if a candidate is accepted.
struct Outcome {
    draft: Draft,
    pending: Vec<Range<usize>>,
    lessons_learned: usize,
}

impl<'a, 'judge> Sweeper<'a, 'judge> {
    pub fn new(search: &'a mut Search<'judge>, draft: Draft) -> Self {
        Self { search, draft, needed: HashSet::new(), refused_changes: HashSet::new() }
    }

    pub fn draft(&self) -> &Draft {
        &self.draft
    }

    /// Goes on until none of `steps` gains anything at any single site.
    pub fn exhaust(&mut self, steps: &[Step]) -> Result<(), Stopped> {
        loop {
            self.needed.clear();
            self.refused_changes.clear();
            if !self.round(steps)? {
                return Ok(());
            }
            while self.round(steps)? {}
        }
    }

    fn round(&mut self, steps: &[Step]) -> Result<bool, Stopped> {
        let before = self.draft.weight();
        steps.iter().try_for_each(|step| self.sweep(step))?;
        Ok(self.draft.weight() < before)
    }

    fn sweep(&mut self, step: &Step) -> Result<(), Stopped> {
        let (mut names, mut pending) = (Vec::new(), Vec::new());
        loop {
            let outline = Outline::new(&self.draft, &self.needed);
            let sites = (step.sites)(&outline);
            let name = |site: &Site| (outline[site.at].key, site.choice);
            if sites.is_empty() {
                return Ok(());
            } else if names.is_empty() {
                names = sites.iter().map(name).collect();
                pending.push(0..names.len());
            }
            let sites: HashMap<SiteName, Site> = sites.iter().map(|s| (name(s), *s)).collect();
            let mut candidates = Candidates {
                step,
                outline: &outline,
                sites: names.iter().map(|name| sites.get(name).copied()).collect(),
                pending,
                weight: self.draft.weight(),
                digest: self.draft.digest(),
                live: outline.live.clone(),
                refused_changes: &self.refused_changes,
                lessons: Vec::new(),
            };
            let outcome = self.search.try_in_order(&mut candidates)?;
            let learned = outcome.as_ref().map_or(usize::MAX, |outcome| outcome.lessons_learned);
            for lesson in candidates.lessons.into_iter().take(learned) {
                match lesson {
                    Lesson::Needed(key) => self.needed.insert(key),
                    Lesson::RefusedChange(change) => self.refused_changes.insert(change),
                };
            }
            let Some(outcome) = outcome else { return Ok(()) };
            (self.draft, pending) = (outcome.draft, outcome.pending);
            if pending.is_empty() {
                return Ok(());
            }
        }
    }
}

/// The rest of a sweep, as it goes if every candidate is refused.
struct Candidates<'a> {
    step: &'a Step,
    outline: &'a Outline<'a>,
    /// The sites with which the sweep began. `None` for those that are sites no longer.
    sites: Vec<Option<Site>>,
    /// The chunks of `sites` that are still to be tried. The last is next.
    pending: Vec<Range<usize>>,
    weight: Weight,
    digest: u64,
    live: Vec<bool>,
    refused_changes: &'a HashSet<u64>,
    lessons: Vec<Lesson>,
}

impl Candidates<'_> {
    fn sites_in(&self, chunk: Range<usize>) -> (Vec<usize>, Vec<Site>) {
        let is_spared = |site: &Site| self.step.tactic == Tactic::FindNeeded && self.live[site.at];
        let sites = chunk.filter_map(|index| Some((index, self.sites[index]?)));
        sites.filter(|(_, site)| !is_spared(site)).unzip()
    }

    fn assume_refusal(&mut self, indices: &[usize], sites: &[Site]) {
        match (self.step.tactic, sites) {
            (Tactic::FindNeeded, [site]) => {
                self.outline.mark_live(site.at, &mut self.live);
                self.lessons.push(Lesson::Needed(self.outline[site.at].key));
            }
            (Tactic::AllOrNothing, _) | (_, [_]) => {}
            _ => {
                let size = if sites.len() <= FEW_SITES { 1 } else { sites.len().div_ceil(2) };
                let parts = indices.chunks(size).map(|part| part[0]..part[part.len() - 1] + 1);
                self.pending.extend(parts);
            }
        }
    }
}

impl Iterator for Candidates<'_> {
    type Item = (Outcome, Vec<u8>);

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            let chunk = self.pending.pop()?;
            let (indices, sites) = self.sites_in(chunk);
            if sites.is_empty() {
                continue;
            }
            let mut edit = Edit::new(self.outline);
            (self.step.apply)(&mut edit, &sites);
            let draft = edit.finish(self.step.form);
            let (pending, lessons_learned) = (self.pending.clone(), self.lessons.len());
            self.assume_refusal(&indices, &sites);
            let Some(draft) = draft.filter(|draft| draft.weight() < self.weight) else { continue };
            let change = draft.digest().wrapping_sub(self.digest);
            if !self.refused_changes.contains(&change) {
                self.lessons.push(Lesson::RefusedChange(change));
                let bytes = draft.bytes();
                return Some((Outcome { draft, pending, lessons_learned }, bytes));
            }
        }
    }
}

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
