//! Runs the predicate, and keeps what the search needs to know of each run's compiles.

use super::plan::{Plan, Target};
use super::sighting::{Compile, Sighting};
use super::trials::Subject;
use crate::process::Ending;
use anyhow::Result;
use shaderdump_format::hash::Hash;
use std::collections::{BTreeSet, HashMap};

pub struct Witness<P> {
    predicate: P,
    /// Whether the last run had an instrumented compiler.
    pub saw_compiler: bool,
    /// The last run's. Keeping those of every run would take too much for a large corpus.
    pub compiles: Vec<Compile>,
    /// The input whose compiles are kept, and those under each plan.
    watched: Option<Hash>,
    kept: HashMap<Plan, Vec<Compile>>,
    raced: BTreeSet<(Hash, String)>,
}

impl<P> Witness<P> {
    pub fn new(predicate: P) -> Self {
        let (compiles, kept, raced) = Default::default();
        Self { predicate, saw_compiler: false, compiles, watched: None, kept, raced }
    }

    pub fn watch(&mut self, target: &Target) {
        self.watched = Some(target.hash);
    }

    /// The target's compiles in the last run of `plan` while it was watched.
    pub fn under(&self, plan: &Plan, target: &Target) -> Vec<Compile> {
        let compiles = self.kept.get(plan).into_iter().flatten();
        compiles.filter(|it| target.holds(&it.name, it.hash)).cloned().collect()
    }

    /// Whether the target's passes have raced in any run.
    pub fn has_raced(&self, target: &Target) -> bool {
        self.raced.iter().any(|(hash, name)| target.holds(name, *hash))
    }
}

impl<P: FnMut(&Plan) -> Result<Sighting>> Subject<Plan> for Witness<P> {
    fn run(&mut self, plan: &Plan) -> Result<Ending> {
        let Sighting { ending, is_instrumented, compiles } = (self.predicate)(plan)?;
        let raced = compiles.iter().filter(|compile| compile.raced);
        self.raced.extend(raced.map(|compile| (compile.hash, compile.name.clone())));
        let watched = compiles.iter().filter(|compile| Some(compile.hash) == self.watched);
        self.kept.insert(plan.clone(), watched.cloned().collect());
        (self.saw_compiler, self.compiles) = (is_instrumented, compiles);
        Ok(ending)
    }
}
