//! Says what a [`Reduction`] is, tries its sites, and remembers what was refused.
//!
//! A sweep tries all sites of one reduction at once. If that is refused, it tries the later half,
//! down to single sites, and then the earlier half. For eight sites of which the last must stay, it
//! tries 0..8, 4..8, 6..8, 7, 6, 4..6 and 0..4. So users are settled before their definitions. Once
//! one instruction turns out to be needed, all that it uses is spared without a try.
//!
//! A change that was refused is most likely refused again after other parts have shrunk, so later
//! rounds pass over it. That is only a guess: a capability can go once its last user has. So the
//! work ends only with a round that started with nothing remembered, and gained nothing.
//!
//! The search draws candidates ahead, and [`Candidates`] makes each on the assumption that all
//! before it are refused. What it assumed from the winner on is dropped, so the result does not
//! depend on the number of jobs.

use super::analysis::Analysis;
use super::edit::{Editor, Integrity};
use super::module::{Cost, EditableModule, Instruction, InstructionKey};
use super::rules::Rules;
use crate::search::{Search, Stopped};
use shaderdump_spirv::Id;
use std::collections::{HashMap, HashSet};
use std::ops::Range;

/// One change that a reduction could make.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Site {
    /// The index of the instruction that the change is about.
    pub at: usize,
    /// Tells the sites of one instruction apart. Each reduction says what it means: an id, a
    /// member's index, or the like.
    pub choice: u32,
}

impl Site {
    pub fn at(at: usize) -> Self {
        Self { at, choice: 0 }
    }

    /// Returns a site for each instruction for which `holds` is true.
    pub fn wherever(
        analysis: &Analysis<'_>,
        holds: impl Fn(usize, &Instruction) -> bool,
    ) -> Vec<Self> {
        let found = analysis.instructions().filter(|(at, instruction)| holds(*at, instruction));
        found.map(|(at, _)| Self::at(at)).collect()
    }
}

/// What a sweep does when a chunk of sites is refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnRefusal {
    /// Tries each half, down to single sites.
    Halve,
    /// As `Halve`. The instruction of a single refused site is then taken to be needed, with all
    /// that it uses.
    FindNeeded,
    /// Gives up.
    GiveUp,
}

/// One way to make a module simpler.
pub struct Reduction {
    /// Finds the sites, in the order of the module.
    pub sites: fn(&Analysis<'_>) -> Vec<Site>,
    /// Makes the changes for any run of the sites. It must pass over a site that an earlier one of
    /// the run has made impossible.
    pub apply: fn(&mut Editor<'_>, &[Site]),
    pub on_refusal: OnRefusal,
    pub integrity: Integrity,
}

impl Reduction {
    pub const fn new(
        sites: fn(&Analysis<'_>) -> Vec<Site>,
        apply: fn(&mut Editor<'_>, &[Site]),
    ) -> Self {
        Self { sites, apply, on_refusal: OnRefusal::Halve, integrity: Integrity::WellFormed }
    }

    /// Makes a reduction that removes the instruction of each site.
    pub const fn removing(sites: fn(&Analysis<'_>) -> Vec<Site>) -> Self {
        Self::new(sites, |editor, sites| editor.remove_all(sites.iter().map(|site| site.at)))
    }

    /// Makes a reduction that replaces the result of each site with the id in [`Site::choice`].
    pub const fn substituting(sites: fn(&Analysis<'_>) -> Vec<Site>) -> Self {
        Self::new(sites, |editor, sites| {
            for site in sites {
                editor.substitute(site.at, Id(site.choice));
            }
        })
    }
}

/// Identifies a [`Site`] in a way that outlasts changes to the module.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct SiteKey {
    instruction: InstructionKey,
    choice: u32,
}

/// Up to this many sites take fewer tries one by one than by halves.
const FEW_SITES: usize = 3;

/// Runs sweeps, and holds what lasts from one to the next.
pub struct Sweeper<'a, 'predicate> {
    search: &'a mut Search<'predicate>,
    /// The module whose bytes are the best candidate of `search`.
    module: EditableModule,
    /// What a candidate must keep to, if the module is to stay defined.
    rules: Option<Rules>,
    /// The instructions that could not be deleted.
    needed: HashSet<InstructionKey>,
    /// The changes that were refused, each as the difference that it makes to the module's digest.
    refused_changes: HashSet<u64>,
}

/// An entry for [`Sweeper::needed`] or [`Sweeper::refused_changes`], which holds only if the
/// candidate that it came from is really refused.
enum Refusal {
    Needed(InstructionKey),
    Change(u64),
}

/// The state from which the sweep goes on if a candidate is accepted.
struct Continuation {
    module: EditableModule,
    rules: Option<Rules>,
    pending: Vec<Range<usize>>,
    /// How many of [`Candidates::refusals`] came from earlier candidates, and so hold.
    earlier_refusals: usize,
}

impl<'a, 'predicate> Sweeper<'a, 'predicate> {
    pub fn new(
        search: &'a mut Search<'predicate>,
        module: EditableModule,
        rules: Option<Rules>,
    ) -> Self {
        Self { search, module, rules, needed: HashSet::new(), refused_changes: HashSet::new() }
    }

    pub fn module(&self) -> &EditableModule {
        &self.module
    }

    /// Runs rounds of `reductions` until none of them gains anything at any single site.
    pub fn run_to_fixpoint(&mut self, reductions: &[Reduction]) -> Result<(), Stopped> {
        loop {
            self.needed.clear();
            self.refused_changes.clear();
            if !self.round(reductions)? {
                return Ok(());
            }
            while self.round(reductions)? {}
        }
    }

    /// Sweeps with each of `reductions`, and returns whether the module became simpler.
    fn round(&mut self, reductions: &[Reduction]) -> Result<bool, Stopped> {
        let before = self.module.cost();
        for reduction in reductions {
            self.sweep(reduction)?;
        }
        Ok(self.module.cost() < before)
    }

    fn sweep(&mut self, reduction: &Reduction) -> Result<(), Stopped> {
        // The sites with which the sweep began, and the chunks of them that are still to be tried.
        let (mut keys, mut pending) = (Vec::new(), Vec::new());
        // Each accepted candidate changes the module, so each turn finds the sites again.
        loop {
            let analysis = Analysis::new(&self.module, &self.needed, self.rules.is_some());
            let sites = (reduction.sites)(&analysis);
            if sites.is_empty() {
                return Ok(());
            }
            let key =
                |site: &Site| SiteKey { instruction: analysis[site.at].key, choice: site.choice };
            if keys.is_empty() {
                keys = sites.iter().map(key).collect();
                pending.push(0..keys.len());
            }
            let sites = {
                let found: HashMap<SiteKey, Site> =
                    sites.into_iter().map(|s| (key(&s), s)).collect();
                keys.iter().map(|key| found.get(key).copied()).collect()
            };
            let mut candidates = Candidates {
                reduction,
                analysis: &analysis,
                rules: self.rules.as_ref(),
                sites,
                pending,
                cost: self.module.cost(),
                digest: self.module.digest(),
                live: analysis.live.clone(),
                refused_changes: &self.refused_changes,
                refusals: Vec::new(),
            };
            let winner = self.search.try_in_order(&mut candidates)?;
            let confirmed = winner.as_ref().map_or(usize::MAX, |winner| winner.earlier_refusals);
            for refusal in candidates.refusals.into_iter().take(confirmed) {
                match refusal {
                    Refusal::Needed(key) => self.needed.insert(key),
                    Refusal::Change(change) => self.refused_changes.insert(change),
                };
            }
            let Some(winner) = winner else { return Ok(()) };
            (self.module, self.rules, pending) = (winner.module, winner.rules, winner.pending);
            if pending.is_empty() {
                return Ok(());
            }
        }
    }
}

/// Yields the candidates of the rest of a sweep, as it goes if every one is refused.
struct Candidates<'a> {
    reduction: &'a Reduction,
    analysis: &'a Analysis<'a>,
    rules: Option<&'a Rules>,
    /// The sites with which the sweep began. `None` for those that are no longer sites.
    sites: Vec<Option<Site>>,
    /// The chunks of `sites` that are still to be tried. The last is next.
    pending: Vec<Range<usize>>,
    /// The cost of the best module, which a candidate must lower.
    cost: Cost,
    digest: u64,
    /// [`Analysis::live`], and what the assumed refusals add to it.
    live: Vec<bool>,
    refused_changes: &'a HashSet<u64>,
    refusals: Vec<Refusal>,
}

impl Candidates<'_> {
    /// Returns the sites of `chunk` that are worth a try: their indices in `self.sites`, and the
    /// sites.
    fn sites_in(&self, chunk: Range<usize>) -> (Vec<usize>, Vec<Site>) {
        let is_spared =
            |site: &Site| self.reduction.on_refusal == OnRefusal::FindNeeded && self.live[site.at];
        let sites = chunk.filter_map(|index| Some((index, self.sites[index]?)));
        sites.filter(|(_, site)| !is_spared(site)).unzip()
    }

    /// Prepares for what follows if `sites`, which have these `indices`, are refused together.
    fn assume_refusal(&mut self, indices: &[usize], sites: &[Site]) {
        match (self.reduction.on_refusal, sites) {
            (OnRefusal::FindNeeded, [site]) => {
                self.analysis.mark_live(site.at, &mut self.live);
                self.refusals.push(Refusal::Needed(self.analysis[site.at].key));
            }
            (OnRefusal::GiveUp, _) | (_, [_]) => {}
            _ => {
                let size = if sites.len() <= FEW_SITES { 1 } else { sites.len().div_ceil(2) };
                let parts = indices.chunks(size).map(|part| part[0]..part[part.len() - 1] + 1);
                self.pending.extend(parts);
            }
        }
    }
}

impl Iterator for Candidates<'_> {
    type Item = (Continuation, Vec<u8>);

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            let chunk = self.pending.pop()?;
            let (indices, sites) = self.sites_in(chunk);
            if sites.is_empty() {
                continue;
            }
            let mut editor = Editor::new(self.analysis);
            (self.reduction.apply)(&mut editor, &sites);
            let module = editor.finish(self.reduction.integrity);
            let (pending, earlier_refusals) = (self.pending.clone(), self.refusals.len());
            self.assume_refusal(&indices, &sites);
            let Some(module) = module.filter(|module| module.cost() < self.cost) else { continue };
            let (module, rules) = match self.rules {
                None => (module, None),
                Some(rules) => match rules.admit(module) {
                    // Initialisers may have taken back what was gained.
                    Some((module, rules)) if module.cost() < self.cost => (module, Some(rules)),
                    _ => continue,
                },
            };
            let change = module.digest().wrapping_sub(self.digest);
            if !self.refused_changes.contains(&change) {
                self.refusals.push(Refusal::Change(change));
                let bytes = module.bytes();
                return Some((Continuation { module, rules, pending, earlier_refusals }, bytes));
            }
        }
    }
}
