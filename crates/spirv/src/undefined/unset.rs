//! Finds the variables that are read before they are set.
//!
//! From each read, a walk goes back along every path until the parts that are read have been set. A
//! part that gets to the function's entry may be unset. If the walk also met no write to that part,
//! it is certainly unset. The walk leaves out the blocks that can run only after the read, so it
//! judges the first time that the read runs:
//!
//! ```text
//! int x; if (c) x = 1; use(x);           a doubt
//! int x; while (c()) { x = x + 1; }      certain, though a write leads to the read
//! ```
//!
//! For a parameter or a global, what gets to the entry goes into the function's [`Summary`], and is
//! judged in the caller. A variable counts once however often it is read, so that inlining changes
//! no count.
//!
//! A workgroup variable is treated like a private one: a write by another invocation that no path
//! leads from would be a race.

use super::accesses::{Accesses, Effect, Summary};
use super::budget::Budget;
use super::findings::Certainty;
use super::graph::Graph;
use super::layouts::Parts;
use super::program::Program;
use crate::Id;
use rspirv::spirv::{Op, StorageClass};
use std::collections::{BTreeMap, BTreeSet, HashMap};

/// Adds the variables that the function shows to be `unset`, and returns its summary.
pub fn check(
    program: &Program<'_>,
    graph: &Graph<'_>,
    accesses: &Accesses,
    budget: &Budget,
    unset: &mut BTreeMap<Id, Certainty>,
) -> Summary {
    let is_entry_point = program.entry_points.contains(&graph.function.id);
    let returns = Vec::from_iter(graph.reachable().filter(|block| {
        graph.is_live[*block]
            && (graph.ends_with(*block, Op::Return) || graph.ends_with(*block, Op::ReturnValue))
    }));
    let mut effects: BTreeMap<Id, Effect> = BTreeMap::new();
    for &root in BTreeSet::from_iter(accesses.reads.keys().chain(accesses.writes.keys())) {
        let mut walker = Walker { graph, accesses, budget, root, set_at_end: HashMap::new() };
        let is_tracked = starts_unset(program, root);
        let mut effect = if is_tracked { walker.reads_from_entry() } else { Effect::default() };
        let class = program.storage_class(root);
        if class == Some(StorageClass::Function) || is_entry_point {
            if effect.may_read != 0 {
                let certainty = unset.entry(root).or_insert(Certainty::Doubt);
                let is_certain = effect.must_read | effect.must_read_one != 0;
                *certainty = Certainty::certain_if(is_certain).max(*certainty);
            }
            continue;
        }
        for write in accesses.writes_between(root, 0, usize::MAX) {
            effect.may_write |= write.effect.may_write;
        }
        if is_tracked && effect.may_write != 0 && budget.spend(returns.len()) {
            let ends =
                returns.iter().map(|block| (*block, graph.function.blocks[*block].range.end));
            effect.must_write = effect.may_write & !walker.walk(ends, None, effect.may_write).unset;
        }
        effects.insert(root, effect);
    }
    let parameters = graph.function.parameters.iter().map(|at| {
        program.instructions[*at].result.and_then(|id| effects.remove(&id)).unwrap_or_default()
    });
    Summary { parameters: parameters.collect(), globals: effects.into_iter().collect() }
}

/// Whether `root` may hold nothing when its function or the shader starts.
fn starts_unset(program: &Program<'_>, root: Id) -> bool {
    match program.storage_class(root) {
        Some(StorageClass::Function) => true,
        Some(StorageClass::Private | StorageClass::Workgroup | StorageClass::Output) => {
            program.definition(root).is_some_and(|variable| variable.id(1).is_none())
        }
        Some(_) => false,
        None => program.defined_by(root, Op::FunctionParameter).is_some(),
    }
}

/// What a walk found, of the parts that it looked for.
#[derive(Default)]
struct Paths {
    /// Some path from the entry does not surely write these.
    unset: Parts,
    /// Some path may write these.
    written: Parts,
}

/// Walks back through one function, for one variable.
struct Walker<'a> {
    graph: &'a Graph<'a>,
    accesses: &'a Accesses,
    budget: &'a Budget,
    root: Id,
    /// The parts that earlier walks showed to be set at the end of each block. Later ones stop
    /// there.
    set_at_end: HashMap<usize, Parts>,
}

impl Walker<'_> {
    /// Returns the reads of what the variable held at the function's entry.
    fn reads_from_entry(&mut self) -> Effect {
        let mut all = Effect::default();
        for read in self.accesses.reads.get(&self.root).into_iter().flatten() {
            let parts = read.effect.may_read;
            if parts & !all.must_read == 0 {
                continue;
            }
            let paths = self.walk([(read.block, read.at)].into_iter(), Some(read.block), parts);
            all.may_read |= paths.unset;
            all.must_read |= paths.unset & !paths.written & read.effect.must_read;
            if read.effect.must_read_one & paths.written == 0 {
                all.must_read_one |= read.effect.must_read_one & paths.unset;
            }
        }
        all
    }

    /// Looks for writes of `parts`, back from each of `starts`. Each is a block, and the index of
    /// an instruction in it or of its end. The walk enters no block that `reader` dominates.
    fn walk(
        &mut self,
        starts: impl Iterator<Item = (usize, usize)>,
        reader: Option<usize>,
        parts: Parts,
    ) -> Paths {
        let blocks = &self.graph.function.blocks;
        let mut paths = Paths::default();
        let mut visited: HashMap<usize, Parts> = HashMap::new();
        let mut pending = Vec::from_iter(starts.map(|(block, end)| (block, end, parts)));
        'paths: while let Some((block, end, mut sought)) = pending.pop() {
            let start = blocks[block].range.start;
            for write in self.accesses.writes_between(self.root, start, end).iter().rev() {
                if !self.budget.spend(1) {
                    return Paths { unset: parts, written: parts };
                }
                paths.written |= sought & write.effect.may_write;
                sought &= !write.effect.must_write;
                if sought == 0 {
                    continue 'paths;
                }
            }
            if block == 0 {
                paths.unset |= sought;
            }
            if !self.budget.spend(self.graph.predecessors[block].len()) {
                return Paths { unset: parts, written: parts };
            }
            for &earlier in &self.graph.predecessors[block] {
                if reader.is_some_and(|reader| self.graph.dominators.dominates(reader, earlier)) {
                    continue;
                }
                let set = self.set_at_end.get(&earlier).copied().unwrap_or(0);
                let seen = visited.entry(earlier).or_default();
                let new = sought & !set & !*seen;
                paths.written |= sought & set;
                *seen |= new;
                if new != 0 {
                    pending.push((earlier, blocks[earlier].range.end, new));
                }
            }
        }
        for (block, seen) in visited {
            *self.set_at_end.entry(block).or_default() |= seen & !paths.unset;
        }
        paths
    }
}
