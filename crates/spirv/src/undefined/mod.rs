//! Finds undefined behaviour that a validator accepts, and compares two modules by it.
//!
//! A reducer that deletes `x = 1` from `int x; x = 1; data[0] = x;` has a smaller module, which two
//! compilers may well run differently. That proves nothing about either. So a candidate must be at
//! least as defined as the module that it came from.
//!
//! Whether a module is defined cannot be decided, so a finding is *certain* or a *doubt*:
//!
//! ```text
//! for (int i = 0; i < n; i++)      nothing: it ends
//! for (int i = 0; i < n; i += k)   a doubt: k may be 0
//! for (int i = 0; i < n;)          certain
//! ```
//!
//! Certain means that the code is undefined if it runs, or for a loop, if it goes on repeating.
//! Findings are counted by kind, since ids and places do not outlast a compile from changed source.
//!
//! The invariants:
//!
//! - A doubt in the original never allows a certain finding in a candidate.
//! - Any bytes can be analysed. Nothing recurses, and every walk that may visit an instruction more
//!   than once draws on a `Budget`. What the budget does not cover becomes a doubt.
//!
//! Not seen are indices into buffers that are known only at run time or only in the caller, the
//! results of float operations outside their domain, signed overflow, data
//! races, aliased buffers, and outputs that are never written. A loop counts as ending however long
//! it takes.

mod accesses;
mod budget;
mod constants;
mod dominators;
mod findings;
mod graph;
mod layouts;
mod loops;
mod operands;
mod parts;
mod program;
mod ranges;
mod scalar;
mod unset;

pub use findings::UndefinedBehaviour;

use crate::{Id, Module};
use accesses::Accesses;
use budget::Budget;
use findings::{Certainty, Kind};
use graph::Graph;
use program::Program;
use std::collections::{BTreeMap, HashMap};

impl UndefinedBehaviour {
    /// Analyses `module`, which may be any bytes, in about linear time.
    pub fn of(module: &[u8]) -> Self {
        analyse(module).0
    }
}

/// Returns the variables of `module` that may be read before they are set, in rising order.
pub fn unset_variables(module: &[u8]) -> Vec<Id> {
    analyse(module).1
}

fn analyse(bytes: &[u8]) -> (UndefinedBehaviour, Vec<Id>) {
    let module = Module::read(bytes);
    let mut program = Program::new(&module);
    program.constants = constants::find(&program);
    program.layouts = parts::layouts(&program);
    program.places = parts::places(&program);
    program.used_parts = parts::used_parts(&program);
    let budget = Budget::new(&module);
    let mut found = UndefinedBehaviour::default();
    let (mut summaries, mut unset) = (HashMap::new(), BTreeMap::new());
    for function in program.callees_first() {
        let graph = Graph::new(&program, function, &budget);
        let accesses = Accesses::new(&program, &graph, &summaries, &budget);
        operands::check(&program, &graph, &budget, &mut found);
        loops::check(&program, &graph, &accesses, &budget, &mut found);
        let summary = unset::check(&program, &graph, &accesses, &budget, &mut unset);
        summaries.insert(function.id, summary);
    }
    for certainty in unset.values() {
        found.add(Kind::UnsetVariable, *certainty);
    }
    if !budget.spend(1) {
        found.add(Kind::UnsetVariable, Certainty::Doubt);
    }
    (found, unset.into_keys().collect())
}
