//! What the search learns from a run besides its ending: which shaders were compiled, and which
//! optional passes each of them has.

use super::plan::{Plan, Rule, Shaders, Target};
use crate::process::{Ending, PassSelector};
use anyhow::Result;
use shaderdump_format::StepId;
use shaderdump_format::filter::ShaderPattern;
use shaderdump_format::hash::Hash;
use shaderdump_format::names::shader_stem;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::ops::Range;

/// What one run of the command showed.
#[derive(Clone, Debug)]
pub struct Observation {
    pub ending: Ending,
    /// Whether the run failed for another reason than the unchanged command did, whatever `ending` is.
    pub has_other_cause: bool,
    /// Whether any instrumented compiler ran.
    pub is_instrumented: bool,
    pub compiles: Vec<Compile>,
}

/// How a run ended. See the same fields of [`Observation`].
#[derive(Clone, Copy)]
pub struct RunEnd {
    pub ending: Ending,
    pub has_other_cause: bool,
}

/// One compile in the index of a run.
#[derive(Clone, Debug)]
pub struct Compile {
    pub name: String,
    pub hash: Hash,
    /// The optional passes, skipped or not, in the order in which `PASS_LIMIT` counts them. Each
    /// part has one sequence, and the shader itself has one.
    pub sequences: Vec<Vec<PassSelector>>,
    /// The passes ran on several threads without parts, so their order and numbers mean nothing.
    pub raced: bool,
    /// The process died, so the passes that were open then are missing from `sequences`.
    pub is_unfinished: bool,
}

impl Compile {
    /// The lowest `PASS_LIMIT` that is known to have no effect on this compile.
    pub fn length(&self) -> usize {
        self.sequences.iter().map(Vec::len).max().unwrap_or(0) + usize::from(self.is_unfinished)
    }
}

/// Runs the command, and keeps the compiles that the search will ask about.
///
/// Keeping the compiles of every run would take too much memory for a large corpus. So only the last
/// run is kept whole, and of earlier runs only the target that was given to [`watch`](Self::watch).
pub struct Observer<'a> {
    run_command: &'a mut dyn FnMut(&Plan) -> Result<Observation>,
    /// Whether the last run had an instrumented compiler.
    pub saw_compiler: bool,
    /// The compiles of the last run.
    pub compiles: Vec<Compile>,
    watched: Option<Hash>,
    /// The compiles of the `watched` input, in the last run of each plan.
    kept: HashMap<Plan, Vec<Compile>>,
    /// The hash and the name of each compile that has raced in any run.
    raced: BTreeSet<(Hash, String)>,
}

impl<'a> Observer<'a> {
    pub fn new(run_command: &'a mut dyn FnMut(&Plan) -> Result<Observation>) -> Self {
        let (compiles, kept, raced) = Default::default();
        Self { run_command, saw_compiler: false, compiles, watched: None, kept, raced }
    }

    pub fn run(&mut self, plan: &Plan) -> Result<RunEnd> {
        let Observation { ending, has_other_cause, is_instrumented, compiles } =
            (self.run_command)(plan)?;
        let raced = compiles.iter().filter(|compile| compile.raced);
        self.raced.extend(raced.map(|compile| (compile.hash, compile.name.clone())));
        let watched = compiles.iter().filter(|compile| Some(compile.hash) == self.watched);
        self.kept.insert(plan.clone(), watched.cloned().collect());
        (self.saw_compiler, self.compiles) = (is_instrumented, compiles);
        Ok(RunEnd { ending, has_other_cause })
    }

    /// Keeps the compiles of `target` from now on.
    pub fn watch(&mut self, target: &Target) {
        self.watched = Some(target.hash);
    }

    /// The compiles of `target` in the last run of `plan`, if `target` was watched then.
    pub fn compiles_under(&self, plan: &Plan, target: &Target) -> Vec<Compile> {
        let compiles = self.kept.get(plan).into_iter().flatten();
        compiles.filter(|compile| target.holds(&compile.name, compile.hash)).cloned().collect()
    }

    /// Whether the target's passes have raced in any run.
    pub fn has_raced(&self, target: &Target) -> bool {
        self.raced.iter().any(|(hash, name)| target.holds(name, *hash))
    }
}

/// The shaders that the search can switch, sorted by hash, so that two ranges of hashes switch off
/// all but any slice of them.
pub struct Targets(pub Vec<Target>);

impl Targets {
    /// The shaders with optional passes in any of these runs. A crash hides the shaders after it
    /// from a bad run, but a good run shows them.
    pub fn of(runs: &[Vec<Compile>]) -> Self {
        let mut names: BTreeMap<Hash, BTreeSet<&str>> = BTreeMap::new();
        let mut most_in_one_run: BTreeMap<Hash, usize> = BTreeMap::new();
        for compiles in runs {
            let mut in_this_run: BTreeMap<Hash, BTreeSet<&str>> = BTreeMap::new();
            for Compile { name, hash, .. } in compiles.iter().filter(|it| it.length() > 0) {
                in_this_run.entry(*hash).or_default().insert(name);
            }
            for (hash, own) in in_this_run {
                let most = most_in_one_run.entry(hash).or_default();
                *most = own.len().max(*most);
                names.entry(hash).or_default().extend(own);
            }
        }
        let mut targets = Vec::new();
        for (&hash, own_names) in &names {
            let target = |name: &str, by_name| Target { hash, name: name.to_owned(), by_name };
            // One input with several names is several targets, if `SHADERS` can choose each name.
            // It cannot where a name changes from run to run, as that of a temporary file does.
            if own_names.len() > 1 && own_names.len() == most_in_one_run[&hash] {
                let named =
                    |name: &&str| Some(target(name, Some(pattern_for(name, hash, &names)?)));
                if let Some(apart) = own_names.iter().map(named).collect::<Option<Vec<_>>>() {
                    targets.extend(apart);
                    continue;
                }
            }
            targets.push(target(own_names.first().copied().unwrap_or_default(), None));
        }
        Self(targets)
    }

    /// Rules that limit every shader to `min_limit` passes, except the targets in `on`, which must
    /// not be empty.
    pub fn all_but(&self, on: Range<usize>, min_limit: usize) -> Vec<Rule> {
        let (Hash(low), Hash(high)) = (self.0[on.start].hash, self.0[on.end - 1].hash);
        let mut off = Vec::new();
        if on.start > 0 && low > 0 {
            off.push(Shaders::Hashes(Hash(0), Hash(low - 1)));
        }
        if on.end < self.0.len() && high < u64::MAX {
            off.push(Shaders::Hashes(Hash(high + 1), Hash(u64::MAX)));
        }
        // Targets that share a hash with one in `on` are switched off by name.
        let before = self.0[..on.start].iter().rev().take_while(|target| target.hash.0 == low);
        let after = self.0[on.end..].iter().take_while(|target| target.hash.0 == high);
        off.extend(before.chain(after).cloned().map(Shaders::One));
        off.into_iter().map(|shaders| Rule::limit(shaders, min_limit)).collect()
    }
}

/// An item of `SHADERS` that chooses the compile `name` with `hash`, and no other in `all`.
fn pattern_for(name: &str, hash: Hash, all: &BTreeMap<Hash, BTreeSet<&str>>) -> Option<String> {
    let is_plain = |c: char| c.is_alphanumeric() || "_-./".contains(c);
    let plain = name.chars().all(is_plain).then(|| name.to_owned());
    // Patterns ignore letter case, and a name may read as a hash, so each pattern is tested.
    [shader_stem(name, hash)].into_iter().chain(plain).find(|typed| {
        let pattern = ShaderPattern::new(typed);
        all.iter().all(|(&other_hash, names)| {
            let is_it = |other: &str| (other, other_hash) == (name, hash);
            names.iter().all(|other| pattern.matches(other, other_hash) == is_it(other))
        })
    })
}

/// A pass of the target that may be the guilty one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Candidate {
    pub pass: PassSelector,
    /// The lowest `PASS_LIMIT` that runs the pass. `None` where passes race.
    pub position: Option<usize>,
}

/// The compiles of one target, by the `PASS_LIMIT` that they ran under. These turn a
/// position, which is all that a limit knows, into the name of a pass.
pub struct PassLists(pub BTreeMap<usize, Vec<Compile>>);

impl PassLists {
    fn compiles(&self) -> impl Iterator<Item = &Compile> {
        self.0.values().flatten()
    }

    /// The passes at these positions of any sequence, counted from 0.
    ///
    /// A run also lists the passes past its limit, as skipped. That is how we learn the name of a
    /// pass that crashes when it runs. But only the first skipped pass is sure to be the same under
    /// a higher limit, since a loop of passes ends early when none of them makes progress.
    pub fn at(&self, places: Range<usize>) -> Vec<Candidate> {
        let mut found: Vec<(usize, &PassSelector)> = Vec::new();
        for (&limit, compiles) in self.0.range(places.start..=places.end) {
            for sequence in compiles.iter().flat_map(|compile| &compile.sequences) {
                let sure = sequence.iter().enumerate().take(places.end.min(limit + 1));
                found.extend(sure.skip(places.start));
            }
        }
        found.sort_by_key(|&(place, pass)| (place, &pass.part));
        let candidates = found.into_iter().map(|(place, pass)| (pass.clone(), Some(place + 1)));
        self.distinct(candidates)
    }

    /// Every pass by its name alone, in the order of their first runs.
    pub fn by_name(&self) -> Vec<Candidate> {
        let sequences = self.compiles().flat_map(|compile| &compile.sequences);
        self.distinct(
            sequences
                .flatten()
                .map(|pass| (PassSelector(StepId { run: None, ..pass.0.clone() }), None)),
        )
    }

    /// Makes one candidate of each pass in `found`, with the first position that it has there.
    fn distinct(
        &self,
        found: impl Iterator<Item = (PassSelector, Option<usize>)>,
    ) -> Vec<Candidate> {
        let mut passes = self.compiles().flat_map(|compile| compile.sequences.iter().flatten());
        let has_parts = passes.any(|pass| pass.part.is_some());
        let mut seen = HashSet::new();
        let mut candidates = Vec::new();
        for (mut pass, position) in found {
            if !seen.insert(pass.clone()) {
                continue;
            }
            // `dce:2` would skip that run in every part too, and `dce:2@` only in the shader itself.
            // The `@` is left out where it is not needed, since a library without parts lacks it.
            if has_parts && pass.part.is_none() {
                pass.0.part = Some(String::new());
            }
            candidates.push(Candidate { pass, position });
        }
        candidates
    }
}
