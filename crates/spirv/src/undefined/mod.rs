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
//! Not seen are divisors, shifts and indices into buffers that are known only at run time or only
//! in the caller, the results of float operations outside their domain, signed overflow, data
//! races, aliased buffers, and outputs that are never written. A loop counts as ending however long
//! it takes.

mod accesses;
mod constants;
mod dominators;
mod graph;
mod loops;
mod operands;
mod parts;
mod program;
mod ranges;
mod unset;

use crate::{Id, Module};
use accesses::Accesses;
use graph::Graph;
use program::Program;
use std::cell::Cell;
use std::collections::{BTreeMap, HashMap};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    UnsetVariable,
    UndefinedValue,
    EndlessLoop,
    Unreachable,
    IndexOutOfRange,
    DivisionByZero,
    WideShift,
}

impl Kind {
    fn words(self) -> &'static str {
        match self {
            Self::UnsetVariable => "a variable that is read before it is set",
            Self::UndefinedValue => "an undefined value that is used",
            Self::EndlessLoop => "a loop that cannot end",
            Self::Unreachable => "an OpUnreachable that is reached",
            Self::IndexOutOfRange => "a constant index out of range",
            Self::DivisionByZero => "an integer division by zero",
            Self::WideShift => "a shift by the integer's width or more",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Certainty {
    Doubt,
    Certain,
}

impl Certainty {
    fn certain_if(is_certain: bool) -> Self {
        if is_certain { Self::Certain } else { Self::Doubt }
    }
}

#[derive(Clone, Copy, Debug, Default)]
struct Count {
    certain: usize,
    /// The certain findings and the doubts.
    all: usize,
}

/// How much undefined behaviour of each kind a module has, or may have.
#[derive(Clone, Debug, Default)]
pub struct UndefinedBehaviour {
    counts: BTreeMap<Kind, Count>,
}

impl UndefinedBehaviour {
    /// Analyses `module`, which may be any bytes, in about linear time.
    pub fn of(module: &[u8]) -> Self {
        analyse(module).0
    }

    /// Whether this module is at least as defined as `original`: of each kind, it has no more
    /// certain findings, and no more findings in all.
    pub fn is_within(&self, original: &Self) -> bool {
        self.counts.iter().all(|(kind, count)| {
            let allowed = original.counts.get(kind).copied().unwrap_or_default();
            count.certain <= allowed.certain && count.all <= allowed.all
        })
    }

    /// Whether nothing was found, not even a doubt.
    pub fn is_empty(&self) -> bool {
        self.counts.is_empty()
    }

    /// Returns the kinds that are surely present, each in words such as "a loop that cannot end".
    pub fn certain(&self) -> Vec<&'static str> {
        let present = self.counts.iter().filter(|(_, count)| count.certain > 0);
        present.map(|(kind, _)| kind.words()).collect()
    }

    fn add(&mut self, kind: Kind, certainty: Certainty) {
        let count = self.counts.entry(kind).or_default();
        count.certain += usize::from(certainty == Certainty::Certain);
        count.all += 1;
    }
}

/// Returns the variables of `module` that may be read before they are set, in rising order.
pub fn unset_variables(module: &[u8]) -> Vec<Id> {
    analyse(module).1
}

fn analyse(bytes: &[u8]) -> (UndefinedBehaviour, Vec<Id>) {
    let module = Module::read(bytes);
    let program = Program::new(&module);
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

/// The steps that are left for walks, whose total could otherwise grow with the square of the size.
struct Budget(Cell<usize>);

impl Budget {
    fn new(module: &Module) -> Self {
        Self(Cell::new(200_000 + 16 * module.words.len()))
    }

    /// Returns whether `steps` were left.
    fn spend(&self, steps: usize) -> bool {
        let left = self.0.get();
        self.0.set(left.saturating_sub(steps));
        steps <= left
    }
}
