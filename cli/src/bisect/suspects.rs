//! Turns positions among a target's passes into the passes' names.

use super::sighting::Compile;
use crate::process::PassSelector;
use shaderdump_format::StepId;
use std::collections::{BTreeMap, HashSet};
use std::ops::Range;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Suspect {
    pub pass: PassSelector,
    /// The lowest `PASS_LIMIT` that runs it. `None` where passes race.
    pub position: Option<usize>,
}

/// The compiles of one target, by the `PASS_LIMIT` that they ran under.
#[derive(Default)]
pub struct Listings(pub BTreeMap<usize, Vec<Compile>>);

impl Listings {
    fn compiles(&self) -> impl Iterator<Item = &Compile> {
        self.0.values().flatten()
    }

    /// The passes at these places of any part, counted from 0.
    ///
    /// A run lists the passes past its limit too, as skipped, even one that never returns when it
    /// runs. But only the first of them is sure to be the same under a higher limit, since a loop
    /// that makes no progress ends early.
    pub fn at(&self, places: Range<usize>) -> Vec<Suspect> {
        let mut found: Vec<(usize, &PassSelector)> = Vec::new();
        for (&limit, compiles) in self.0.range(places.start..=places.end) {
            for lane in compiles.iter().flat_map(|compile| &compile.lanes) {
                let sure = lane.iter().enumerate().take(places.end.min(limit + 1));
                found.extend(sure.skip(places.start));
            }
        }
        found.sort_by_key(|&(place, pass)| (place, &pass.part));
        let suspects = found.into_iter().map(|(place, pass)| (pass.clone(), Some(place + 1)));
        self.distinct(suspects)
    }

    /// Every pass by its name alone, in the order of their first runs.
    pub fn by_name(&self) -> Vec<Suspect> {
        let lanes = self.compiles().flat_map(|compile| &compile.lanes);
        self.distinct(
            lanes
                .flatten()
                .map(|pass| (PassSelector(StepId { run: None, ..pass.0.clone() }), None)),
        )
    }

    fn distinct(&self, found: impl Iterator<Item = (PassSelector, Option<usize>)>) -> Vec<Suspect> {
        // A compiler of a release without parts would not understand `dce:2@`.
        let mut passes = self.compiles().flat_map(|compile| compile.lanes.iter().flatten());
        let own = passes.any(|pass| pass.part.is_some()).then(String::new);
        let mut seen: HashSet<PassSelector> = HashSet::new();
        let distinct = found.filter(|(pass, _)| seen.insert(pass.clone()));
        let suspects = distinct.map(|(pass, position)| Suspect {
            pass: PassSelector(StepId { part: pass.0.part.or_else(|| own.clone()), ..pass.0 }),
            position,
        });
        suspects.collect()
    }
}
