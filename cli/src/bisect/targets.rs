//! The shaders that a search can switch, in the order in which it does.

use super::plan::{Rule, Shaders, Target};
use super::sighting::Compile;
use shaderdump_format::filter::ShaderPattern;
use shaderdump_format::hash::Hash;
use shaderdump_format::names::shader_stem;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

/// Sorted by hash, so that a few ranges of hashes switch any number of them.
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
        let targets = names.iter().flat_map(|(&hash, own)| {
            let apart = own.iter().map(|&name| {
                let by_name = Some(pattern_for(name, hash, &names)?);
                Some(Target { hash, name: name.to_owned(), by_name })
            });
            let together = || {
                let name = own.first().copied().unwrap_or_default().to_owned();
                vec![Target { hash, name, by_name: None }]
            };
            // A name that changes from run to run, as a temporary file's does, chooses nothing.
            let can_part = own.len() > 1 && own.len() == most_in_one_run[&hash];
            can_part
                .then(|| apart.collect::<Option<Vec<Target>>>())
                .flatten()
                .unwrap_or_else(together)
        });
        Self(targets.collect())
    }

    /// Rules that hold all shaders outside `on`, which is not empty, to `floor` passes.
    pub fn all_but(&self, on: Range<usize>, floor: usize) -> Vec<Rule> {
        let (Hash(low), Hash(high)) = (self.0[on.start].hash, self.0[on.end - 1].hash);
        let below = low.checked_sub(1).filter(|_| on.start > 0);
        let above = high.checked_add(1).filter(|_| on.end < self.0.len());
        let ranges = [below.map(|end| (0, end)), above.map(|start| (start, u64::MAX))];
        let ranges = ranges.into_iter().flatten().map(|(a, b)| Shaders::Hashes(Hash(a), Hash(b)));
        let before = self.0[..on.start].iter().rev().take_while(|it| it.hash.0 == low);
        let after = self.0[on.end..].iter().take_while(|it| it.hash.0 == high);
        let siblings = before.chain(after).cloned().map(Shaders::One);
        ranges.chain(siblings).map(|shaders| Rule::limit(shaders, floor)).collect()
    }
}

/// An item of `SHADERS` that chooses this compile and none of the others.
fn pattern_for(name: &str, hash: Hash, all: &BTreeMap<Hash, BTreeSet<&str>>) -> Option<String> {
    let is_plain = |c: char| c.is_alphanumeric() || "_-./".contains(c);
    let plain = name.chars().all(is_plain).then(|| name.to_owned());
    // Patterns ignore letter case, and a name may read as a hash, so each candidate is tried.
    [shader_stem(name, hash)].into_iter().chain(plain).find(|typed| {
        let pattern = ShaderPattern::new(typed);
        all.iter().all(|(&other_hash, names)| {
            let is_it = |other: &str| (other, other_hash) == (name, hash);
            names.iter().all(|other| pattern.matches(other, other_hash) == is_it(other))
        })
    })
}
