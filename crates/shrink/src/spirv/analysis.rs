//! What the reductions look up in a module: definitions, users, functions, blocks, and what must
//! stay.
//!
//! Nothing is taken for granted. A function may lack its end, a block its terminator and an id its
//! definition. Of an id that is defined twice, the first definition counts.
//!
//! Here and in the reductions, `at` is the index of an instruction in the analysed module, and
//! `analysis[at]` is that instruction.

use super::module::{Category, EditableModule, Instruction, InstructionKey};
use rspirv::spirv::Op;
use shaderdump_spirv::Id;
use shaderdump_spirv::flow::{self, Block, Function};
use std::collections::{HashMap, HashSet};
use std::ops::Index;
use std::rc::Rc;

pub struct Analysis<'a> {
    pub module: &'a EditableModule,
    pub functions: Vec<Function>,
    /// Whether each instruction must stay: it is [`Category::Structure`], or its deletion was
    /// refused, or it is used by an instruction that must stay.
    pub live: Vec<bool>,
    /// Whether candidates must be as defined as this module.
    pub keeps_defined: bool,
    definitions: HashMap<Id, usize>,
    /// Each use of an id, sorted by the id, and the instruction that makes it. Annotations and entry
    /// points do not count. A list for each id would take three times the memory.
    used_ids: Vec<Id>,
    users: Vec<usize>,
    /// The types that a constant can have.
    plain_types: HashSet<Id>,
}

impl Index<usize> for Analysis<'_> {
    type Output = Instruction;

    fn index(&self, at: usize) -> &Instruction {
        &self.module.instructions[at]
    }
}

impl<'a> Analysis<'a> {
    /// Analyses `module`. `needed` has the instructions whose deletion was refused.
    pub fn new(
        module: &'a EditableModule,
        needed: &HashSet<InstructionKey>,
        keeps_defined: bool,
    ) -> Self {
        let mut uses = Vec::new();
        for (at, instruction) in module.instructions.iter().enumerate() {
            if instruction.category() != Category::Annotation && !instruction.is(Op::EntryPoint) {
                uses.extend(instruction.uses().map(|id| (id, at)));
            }
        }
        uses.sort_unstable();
        let (used_ids, users) = uses.into_iter().unzip();
        let mut analysis = Self {
            module,
            functions: flow::functions(module.instructions.iter().map(Rc::as_ref)),
            live: Vec::new(),
            keeps_defined,
            definitions: HashMap::new(),
            used_ids,
            users,
            plain_types: HashSet::new(),
        };
        for (at, instruction) in analysis.instructions() {
            analysis.record(at, instruction);
        }
        let mut live = vec![false; module.instructions.len()];
        for (at, instruction) in analysis.instructions() {
            if instruction.category() == Category::Structure || needed.contains(&instruction.key) {
                analysis.mark_live(at, &mut live);
            }
        }
        Self { live, ..analysis }
    }

    fn record(&mut self, at: usize, instruction: &Instruction) {
        let Some(id) = instruction.result else { return };
        self.definitions.entry(id).or_insert(at);
        let is_plain = |part: Id| self.plain_types.contains(&part);
        let defines_plain_type = match instruction.op() {
            Some(Op::TypeBool | Op::TypeInt | Op::TypeFloat) => true,
            Some(Op::TypeVector | Op::TypeMatrix | Op::TypeArray) => {
                instruction.id(0).is_some_and(is_plain)
            }
            Some(Op::TypeStruct) => instruction.operand_ids().all(is_plain),
            _ => false,
        };
        if defines_plain_type {
            self.plain_types.insert(id);
        }
    }

    /// Marks the instruction at `start` in `live`, and all that it uses, directly or not.
    pub fn mark_live(&self, start: usize, live: &mut [bool]) {
        let mut pending = vec![start];
        while let Some(at) = pending.pop() {
            if live[at] {
                continue;
            }
            live[at] = true;
            // An entry point can lose any variable of its interface, so it keeps none alive.
            if !self[at].is(Op::EntryPoint) {
                let ids = self[at].uses().chain(self[at].possible_uses());
                pending.extend(ids.filter_map(|id| self.index_of(id)));
            }
        }
    }

    pub fn instructions(&self) -> impl Iterator<Item = (usize, &'a Instruction)> + use<'a> {
        self.module.instructions.iter().map(|instruction| &**instruction).enumerate()
    }

    /// Returns each instruction whose opcode is `op`, with its index.
    pub fn all(&self, op: Op) -> impl Iterator<Item = (usize, &'a Instruction)> + use<'a> {
        self.instructions().filter(move |(_, instruction)| instruction.is(op))
    }

    /// Returns the index of the instruction that defines `id`.
    pub fn index_of(&self, id: Id) -> Option<usize> {
        self.definitions.get(&id).copied()
    }

    pub fn definition(&self, id: Id) -> Option<&Instruction> {
        self.index_of(id).map(|at| &self[at])
    }

    pub fn is_defined_by(&self, id: Id, op: Op) -> bool {
        self.definition(id).is_some_and(|definition| definition.is(op))
    }

    pub fn type_of(&self, value: Id) -> Option<Id> {
        self.definition(value)?.result_type
    }

    pub fn users(&self, id: Id) -> &[usize] {
        let start = self.used_ids.partition_point(|used| *used < id);
        &self.users[start..self.used_ids.partition_point(|used| *used <= id)]
    }

    pub fn can_be_constant(&self, of_type: Id) -> bool {
        self.plain_types.contains(&of_type)
    }

    /// Returns the index of the first function, which is where new types and constants go.
    pub fn end_of_globals(&self) -> usize {
        self.functions.first().map_or(self.module.instructions.len(), |first| first.range.start)
    }

    pub fn function_at(&self, at: usize) -> Option<&Function> {
        let index = self.functions.partition_point(|function| function.range.end <= at);
        self.functions.get(index).filter(|function| function.range.contains(&at))
    }

    pub fn block_at(&self, at: usize) -> Option<&Block> {
        let blocks = &self.function_at(at)?.blocks;
        let index = blocks.partition_point(|block| block.range.end <= at);
        blocks.get(index).filter(|block| block.range.contains(&at))
    }

    pub fn blocks(&self) -> impl Iterator<Item = &Block> {
        self.functions.iter().flat_map(|function| &function.blocks)
    }

    /// Whether `instruction` only tells a debugger about the source.
    pub fn is_debug_information(&self, instruction: &Instruction) -> bool {
        if !instruction.is_any(&[Op::ExtInst, Op::ExtInstWithForwardRefsKHR]) {
            // An `OpString` does not count, since other instructions use strings too, such as
            // `DebugPrintf`.
            return instruction.op().is_some_and(|op| op.is_debug() && op != Op::String);
        }
        let set = instruction.id(0).and_then(|set| self.definition(set));
        set.is_some_and(|set| memchr::memmem::find(&set.text(), b"DebugInfo").is_some())
    }
}
