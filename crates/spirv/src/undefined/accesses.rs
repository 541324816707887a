//! Lists what each instruction of a function reads and writes.
//!
//! A call does what the [`Summary`] of its callee says, to the globals and to what its arguments
//! point to. An instruction that takes a pointer for any other purpose, as `modf` does, is taken to
//! set it.

use super::budget::Budget;
use super::graph::Graph;
use super::layouts::Parts;
use super::parts;
use super::program::Program;
use crate::{Id, Instruction};
use rspirv::spirv::Op;
use std::collections::{BTreeMap, HashMap};

/// What an instruction or a whole function does to one variable. It reads before it writes.
#[derive(Clone, Copy, Debug, Default)]
pub struct Effect {
    pub may_read: Parts,
    /// The parts of `may_read` that are read if the reading instruction runs.
    pub must_read: Parts,
    /// At least one of these parts is read, though it is not known which.
    pub must_read_one: Parts,
    pub may_write: Parts,
    pub must_write: Parts,
}

impl Effect {
    fn read(parts: Parts) -> Self {
        Self { may_read: parts, must_read: parts, ..Self::default() }
    }

    fn write(parts: Parts) -> Self {
        Self { may_write: parts, must_write: parts, ..Self::default() }
    }
}

/// What a function does to memory that is not its own.
#[derive(Default)]
pub struct Summary {
    pub parameters: Vec<Effect>,
    pub globals: Vec<(Id, Effect)>,
}

#[derive(Clone, Copy)]
pub struct Access {
    /// The index of the instruction in the module.
    pub at: usize,
    pub block: usize,
    pub effect: Effect,
}

/// The accesses to each variable or parameter, in the order of the module.
#[derive(Default)]
pub struct Accesses {
    pub reads: BTreeMap<Id, Vec<Access>>,
    pub writes: BTreeMap<Id, Vec<Access>>,
}

impl Accesses {
    pub fn new(
        program: &Program<'_>,
        graph: &Graph<'_>,
        summaries: &HashMap<Id, Summary>,
        budget: &Budget,
    ) -> Self {
        let mut accesses = Self::default();
        for block in graph.reachable() {
            for (at, inst) in graph.code(block) {
                for (pointer, effect) in effects(program, inst, summaries, budget) {
                    let Some(place) = program.places.get(&pointer) else { continue };
                    let surely = |parts: Parts| {
                        if place.is_precise() { place.within_root(parts) } else { 0 }
                    };
                    let vague = if place.is_precise() { 0 } else { effect.must_read };
                    let effect = Effect {
                        may_read: place.within_root(effect.may_read),
                        must_read: surely(effect.must_read),
                        must_read_one: place.within_root(effect.must_read_one | vague),
                        may_write: place.within_root(effect.may_write),
                        must_write: surely(effect.must_write),
                    };
                    let access = Access { at, block, effect };
                    if effect.may_read != 0 {
                        accesses.reads.entry(place.root).or_default().push(access);
                    }
                    if effect.may_write != 0 {
                        accesses.writes.entry(place.root).or_default().push(access);
                    }
                }
            }
        }
        accesses
    }

    /// Returns the writes to `root` by the instructions with the indices from `start` up to `end`.
    pub fn writes_between(&self, root: Id, start: usize, end: usize) -> &[Access] {
        let writes = self.writes.get(&root).map_or(&[][..], Vec::as_slice);
        let writes = &writes[..writes.partition_point(|write| write.at < end)];
        &writes[writes.partition_point(|write| write.at < start)..]
    }
}

/// Returns operands of `inst`, each with what it does to them if they are pointers.
fn effects(
    program: &Program<'_>,
    inst: &Instruction,
    summaries: &HashMap<Id, Summary>,
    budget: &Budget,
) -> Vec<(Id, Effect)> {
    use Op::*;
    if inst.op() == Some(FunctionCall)
        && let Some(callee) = inst.id(0).and_then(|callee| summaries.get(&callee))
        && budget.spend(callee.globals.len())
    {
        let arguments = program.inputs(inst).skip(1).zip(callee.parameters.iter().copied());
        return arguments.chain(callee.globals.iter().copied()).collect();
    }
    let (read, write) = (Effect::read(Parts::MAX), Effect::write(Parts::MAX));
    let in_order = |effects: &[Effect]| program.inputs(inst).zip(effects.iter().copied()).collect();
    match inst.op() {
        Some(AccessChain | InBoundsAccessChain | CopyObject | ArrayLength) => Vec::new(),
        Some(Variable) => Vec::from_iter(inst.id(1).and(inst.result).map(|id| (id, write))),
        Some(Load | AtomicLoad) => {
            let used = inst.result.and_then(|id| program.used_parts.get(&id));
            let parts = used.copied().unwrap_or(Parts::MAX);
            let is_struct = inst.result_type.and_then(|id| program.defined_by(id, TypeStruct));
            // Sound shaders pass a struct around with members that they neither set nor use.
            if is_struct.is_some() && parts == Parts::MAX {
                return in_order(&[Effect { must_read: 0, must_read_one: parts, ..read }]);
            }
            in_order(&[Effect::read(parts)])
        }
        Some(Store) => in_order(&[Effect::write(parts::stored_parts(program, inst)), write]),
        Some(CopyMemory | CopyMemorySized) => in_order(&[write, read]),
        _ if (AtomicExchange as u32..=AtomicXor as u32).contains(&inst.opcode) => {
            in_order(&[Effect { may_write: Parts::MAX, ..read }])
        }
        _ => program.inputs(inst).map(|id| (id, write)).collect(),
    }
}
