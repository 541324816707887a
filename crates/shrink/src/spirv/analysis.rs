//! What the steps look up in a draft: definitions, functions, blocks, and what must stay.
//!
//! Nothing is taken for granted. A function may lack its end, a block its terminator and an id its
//! definition. Of an id that is defined twice, the first definition counts. A place is an index into
//! the draft's instructions.

use super::module::{Draft, Instruction, Key, Role};
use rspirv::spirv::Op;
use shaderdump_spirv::Id;
use std::collections::{HashMap, HashSet};
use std::ops::{Index, Range};

pub struct Block {
    pub label: Id,
    /// From its label to the next label, or to the end of the function.
    pub places: Range<usize>,
    pub merge: Option<usize>,
    pub terminator: Option<usize>,
}

pub struct Function {
    pub id: Id,
    pub places: Range<usize>,
    pub parameters: Vec<usize>,
    pub blocks: Vec<Block>,
}

pub struct Outline<'a> {
    pub draft: &'a Draft,
    pub functions: Vec<Function>,
    /// For each place: it is part of the frame, is known to be needed, or is used by such a one.
    pub live: Vec<bool>,
    definitions: HashMap<Id, usize>,
    /// The users of each id, annotations and entry points aside.
    users: HashMap<Id, Vec<usize>>,
    /// The types that a constant can have.
    plain_types: HashSet<Id>,
}

impl Index<usize> for Outline<'_> {
    type Output = Instruction;

    fn index(&self, at: usize) -> &Instruction {
        &self.draft.instructions[at]
    }
}

impl<'a> Outline<'a> {
    pub fn new(draft: &'a Draft, needed: &HashSet<Key>) -> Self {
        let mut outline = Self {
            draft,
            functions: find_functions(draft),
            live: Vec::new(),
            definitions: HashMap::new(),
            users: HashMap::new(),
            plain_types: HashSet::new(),
        };
        for (at, instruction) in outline.instructions() {
            outline.record(at, instruction);
        }
        let mut live = vec![false; draft.instructions.len()];
        for (at, instruction) in outline.instructions() {
            if instruction.role() == Role::Frame || needed.contains(&instruction.key) {
                outline.mark_live(at, &mut live);
            }
        }
        Self { live, ..outline }
    }

    fn record(&mut self, at: usize, instruction: &Instruction) {
        if instruction.role() != Role::Annotation && !instruction.is(Op::EntryPoint) {
            instruction.uses().for_each(|id| self.users.entry(id).or_default().push(at));
        }
        let Some(id) = instruction.result else { return };
        self.definitions.entry(id).or_insert(at);
        let is_plain = |part: Id| self.plain_types.contains(&part);
        if match instruction.op() {
            Some(Op::TypeBool | Op::TypeInt | Op::TypeFloat) => true,
            Some(Op::TypeVector | Op::TypeMatrix | Op::TypeArray) => {
                instruction.id(0).is_some_and(is_plain)
            }
            Some(Op::TypeStruct) => instruction.operand_ids().all(is_plain),
            _ => false,
        } {
            self.plain_types.insert(id);
        }
    }

    /// Marks the instruction at `start`, and all that it cannot do without.
    pub fn mark_live(&self, start: usize, live: &mut [bool]) {
        let mut pending = vec![start];
        while let Some(at) = pending.pop() {
            // An entry point can lose any variable of its interface.
            if !std::mem::replace(&mut live[at], true) && !self[at].is(Op::EntryPoint) {
                let ids = self[at].uses().chain(self[at].possible_uses());
                pending.extend(ids.filter_map(|id| self.place_of(id)));
            }
        }
    }

    pub fn instructions(&self) -> impl Iterator<Item = (usize, &'a Instruction)> + use<'a> {
        self.draft.instructions.iter().map(|instruction| &**instruction).enumerate()
    }

    pub fn all(&self, op: Op) -> impl Iterator<Item = (usize, &'a Instruction)> + use<'a> {
        self.instructions().filter(move |(_, instruction)| instruction.is(op))
    }

    pub fn place_of(&self, id: Id) -> Option<usize> {
        self.definitions.get(&id).copied()
    }

    pub fn definition(&self, id: Id) -> Option<&Instruction> {
        self.place_of(id).map(|at| &self[at])
    }

    pub fn is_defined_by(&self, id: Id, op: Op) -> bool {
        self.definition(id).is_some_and(|definition| definition.is(op))
    }

    pub fn type_of(&self, value: Id) -> Option<Id> {
        self.definition(value)?.result_type
    }

    pub fn users(&self, id: Id) -> &[usize] {
        self.users.get(&id).map_or(&[], Vec::as_slice)
    }

    pub fn can_be_constant(&self, of_type: Id) -> bool {
        self.plain_types.contains(&of_type)
    }

    /// The place of the first function, which is where new types and constants go.
    pub fn end_of_globals(&self) -> usize {
        self.functions.first().map_or(self.draft.instructions.len(), |first| first.places.start)
    }

    pub fn function_at(&self, at: usize) -> Option<&Function> {
        let index = self.functions.partition_point(|function| function.places.end <= at);
        self.functions.get(index).filter(|function| function.places.contains(&at))
    }

    pub fn block_at(&self, at: usize) -> Option<&Block> {
        let blocks = &self.function_at(at)?.blocks;
        let index = blocks.partition_point(|block| block.places.end <= at);
        blocks.get(index).filter(|block| block.places.contains(&at))
    }

    pub fn blocks(&self) -> impl Iterator<Item = &Block> {
        self.functions.iter().flat_map(|function| &function.blocks)
    }

    /// Whether it only tells a debugger about the source.
    pub fn is_debug_information(&self, instruction: &Instruction) -> bool {
        if !instruction.is_any(&[Op::ExtInst, Op::ExtInstWithForwardRefsKHR]) {
            // Other instructions use strings too, such as the one that prints.
            return instruction.op().is_some_and(|op| op.is_debug() && op != Op::String);
        }
        let set = instruction.id(0).and_then(|set| self.definition(set));
        set.is_some_and(|set| memchr::memmem::find(&set.text(), b"DebugInfo").is_some())
    }
}

fn find_functions(draft: &Draft) -> Vec<Function> {
    let (mut functions, mut is_open) = (Vec::new(), false);
    for (at, instruction) in draft.instructions.iter().enumerate() {
        if let Some(id) = instruction.result.filter(|_| instruction.is(Op::Function)) {
            functions.push(Function { id, places: at..at, parameters: vec![], blocks: vec![] });
            is_open = true;
        }
        let Some(function) = functions.last_mut().filter(|_| is_open) else { continue };
        function.places.end = at + 1;
        match (instruction.op(), instruction.result, function.blocks.last_mut()) {
            (Some(Op::FunctionEnd), ..) => is_open = false,
            (Some(Op::FunctionParameter), _, None) => function.parameters.push(at),
            (Some(Op::Label), Some(label), _) => {
                let places = at..at + 1;
                function.blocks.push(Block { label, places, merge: None, terminator: None });
            }
            (.., Some(block)) => {
                block.places.end = at + 1;
                if instruction.is_merge() {
                    block.merge = Some(at);
                } else if instruction.is_terminator() {
                    block.terminator = Some(at);
                }
            }
            _ => {}
        }
    }
    functions
}
