//! What the checks look up in a module: definitions, types, constants, pointers and calls.
//!
//! Each table is filled in one pass, from the entries before it. So an id that is defined in terms
//! of itself is just unknown. Of an id that is defined twice, the first definition counts.

use super::layouts::{Layouts, Parts, Place};
use super::scalar::Scalar;
use crate::flow::{self, FlowInstruction, Function};
use crate::{Id, Instruction, Module};
use rspirv::spirv::{Op, StorageClass};
use std::collections::{HashMap, HashSet};

pub struct Program<'a> {
    pub instructions: &'a [Instruction],
    words: &'a [u32],
    functions: Vec<Function>,
    definitions: HashMap<Id, usize>,
    /// The imported sets whose instructions have no effect, such as debug information.
    inert_sets: HashSet<Id>,
    pub entry_points: HashSet<Id>,
    pub constants: HashMap<Id, Scalar>,
    pub layouts: Layouts,
    /// What each pointer points to.
    pub places: HashMap<Id, Place>,
    /// The parts that something depends on, of each value that is loaded or taken from others part by part.
    /// A value with no user has no entry.
    pub used_parts: HashMap<Id, Parts>,
}

impl<'a> Program<'a> {
    /// Leaves `constants`, `layouts`, `places` and `used_parts` empty, to be filled in that order.
    pub fn new(module: &'a Module) -> Self {
        let mut program = Self {
            instructions: &module.instructions,
            words: &module.words,
            functions: flow::functions(&module.instructions),
            definitions: HashMap::new(),
            inert_sets: HashSet::new(),
            entry_points: HashSet::new(),
            constants: HashMap::new(),
            layouts: Layouts::default(),
            places: HashMap::new(),
            used_parts: HashMap::new(),
        };
        for (at, inst) in module.instructions.iter().enumerate() {
            if let Some(id) = inst.result {
                program.definitions.entry(id).or_insert(at);
            }
            match (inst.op(), inst.text(0)) {
                (Some(Op::EntryPoint), _) => program.entry_points.extend(inst.id(1)),
                (Some(Op::ExtInstImport), Some(name))
                    if memchr::memmem::find(name, b"DebugInfo").is_some() =>
                {
                    program.inert_sets.extend(inst.result);
                }
                _ => {}
            }
        }
        program
    }

    pub fn index_of(&self, id: Id) -> Option<usize> {
        self.definitions.get(&id).copied()
    }

    pub fn definition(&self, id: Id) -> Option<&'a Instruction> {
        Some(&self.instructions[self.index_of(id)?])
    }

    /// Returns the definition of `id`, if it has this opcode.
    pub fn defined_by(&self, id: Id, op: Op) -> Option<&'a Instruction> {
        self.definition(id).filter(|definition| definition.op() == Some(op))
    }

    pub fn type_of(&self, value: Id) -> Option<Id> {
        self.definition(value)?.result_type
    }

    /// Returns the type that the value `pointer` points to.
    pub fn pointee(&self, pointer: Id) -> Option<Id> {
        self.defined_by(self.type_of(pointer)?, Op::TypePointer)?.id(1)
    }

    pub fn storage_class(&self, variable: Id) -> Option<StorageClass> {
        StorageClass::from_u32(self.word(self.defined_by(variable, Op::Variable)?, 0)?)
    }

    /// Returns the first word of an operand, whatever it means.
    pub fn word(&self, inst: &Instruction, operand: usize) -> Option<u32> {
        Some(self.words[inst.operands.get(operand)?.word])
    }

    /// Returns the words of an operand and of all after it.
    pub fn words_from(&self, inst: &Instruction, operand: usize) -> &'a [u32] {
        inst.operands.get(operand).map_or(&[], |first| &self.words[first.word..inst.words.end])
    }

    /// Returns the operands that are ids, or none if `inst` only names or describes them.
    pub fn inputs(&self, inst: &'a Instruction) -> impl Iterator<Item = Id> + use<'a> {
        let is_inert = match inst.op() {
            Some(Op::ExtInst | Op::ExtInstWithForwardRefsKHR) => {
                inst.id(0).is_some_and(|set| self.inert_sets.contains(&set))
            }
            Some(op) => op.is_debug() || op.is_annotation() || op == Op::EntryPoint,
            None => false,
        };
        inst.id_operands().map(|(_, id)| id).take(if is_inert { 0 } else { usize::MAX })
    }

    /// Returns the functions that have a body, each after all that it calls. Those that lead to
    /// recursion come last.
    pub fn callees_first(&self) -> Vec<&Function> {
        let mut callers: HashMap<Id, Vec<usize>> = HashMap::new();
        let mut open_calls = vec![0_usize; self.functions.len()];
        for (caller, function) in self.functions.iter().enumerate() {
            for inst in &self.instructions[function.range.clone()] {
                if let (Some(Op::FunctionCall), Some(callee)) = (inst.op(), inst.id(0)) {
                    callers.entry(callee).or_default().push(caller);
                    open_calls[caller] += 1;
                }
            }
        }
        let indices = 0..self.functions.len();
        let mut order = Vec::from_iter(indices.clone().filter(|index| open_calls[*index] == 0));
        let mut done = 0;
        while let Some(&callee) = order.get(done) {
            done += 1;
            for caller in callers.remove(&self.functions[callee].id).unwrap_or_default() {
                open_calls[caller] -= 1;
                if open_calls[caller] == 0 {
                    order.push(caller);
                }
            }
        }
        order.extend(indices.filter(|index| open_calls[*index] > 0));
        let functions = order.into_iter().map(|index| &self.functions[index]);
        functions.filter(|function| !function.blocks.is_empty()).collect()
    }
}
