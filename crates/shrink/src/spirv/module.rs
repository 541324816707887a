//! A module as a list of instructions that can be changed and moved.
//!
//! A decoded [`Module`] keeps byte offsets and the meaning of each operand, for printing. The
//! reducer needs only to know which words are ids, and needs cheap copies. An [`EditableModule`]
//! that was just read gives back exactly the bytes that it came from, however damaged those are.

use rspirv::spirv::{AddressingModel, ExecutionModel, MemoryModel, Op};
use shaderdump_format::spirv::{HEADER_WORDS, MAGIC};
use shaderdump_spirv::flow::FlowInstruction;
use shaderdump_spirv::{ByteOrder, Header, Id, Module, Value};
use std::collections::HashSet;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::rc::Rc;

#[derive(Clone, Debug)]
pub struct EditableModule {
    pub order: ByteOrder,
    pub header: Header,
    /// These are shared, since a candidate differs from the best module in few of them.
    pub instructions: Vec<Rc<Instruction>>,
    /// What follows the last whole instruction of a damaged module.
    pub tail: Rc<[u8]>,
    /// The key for the next instruction that is inserted.
    pub next_key: InstructionKey,
}

/// The measure that every candidate must lower, so that shrinking ends.
///
/// The fields are compared in their order. So a reduction may add a variable to get rid of a
/// parameter, and may add a type or a constant to get rid of code.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Cost {
    parameters: Size,
    /// All instructions that the other fields do not count.
    code: Size,
    types: Size,
    constants: Size,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Size {
    instructions: usize,
    words: usize,
}

impl EditableModule {
    /// Returns `None` if `bytes` do not start with a whole header.
    pub fn read(bytes: &[u8]) -> Option<Self> {
        let module = Module::read(bytes);
        let tail_length = module.unread_words().len() * 4 + module.partial_word.len();
        // Each decoded instruction is freed as it is converted, so that its memory serves the next.
        let decoded = module.instructions.into_iter().enumerate();
        let mut instructions = Vec::from_iter(
            decoded.map(|(key, inst)| Instruction::from_decoded(key, &inst, &module.words)),
        );
        infer_results(&mut instructions);
        let next_key = instructions.len();
        Some(Self {
            order: module.order,
            header: module.header?,
            // `into_iter` would keep the allocation of `instructions`, which is far too large.
            instructions: instructions.drain(..).map(Rc::new).collect(),
            tail: bytes[bytes.len() - tail_length..].into(),
            next_key,
        })
    }

    pub fn bytes(&self) -> Vec<u8> {
        let Header { version, generator, bound, schema } = self.header;
        let body = self.instructions.iter().flat_map(|instruction| instruction.words());
        let words: usize = self.instructions.iter().map(|it| it.word_count()).sum();
        let mut bytes = Vec::with_capacity(4 * (HEADER_WORDS + words) + self.tail.len());
        for word in [MAGIC, version, generator, bound, schema].into_iter().chain(body) {
            bytes.extend_from_slice(&match self.order {
                ByteOrder::Little => word.to_le_bytes(),
                ByteOrder::Big => word.to_be_bytes(),
            });
        }
        bytes.extend_from_slice(&self.tail);
        bytes
    }

    pub fn cost(&self) -> Cost {
        let mut cost = Cost::default();
        for instruction in &self.instructions {
            let size = match instruction.category() {
                Category::Constant => &mut cost.constants,
                Category::Type => &mut cost.types,
                _ if instruction.is(Op::FunctionParameter) => &mut cost.parameters,
                _ => &mut cost.code,
            };
            size.instructions += 1;
            size.words += instruction.word_count();
            // `PLAIN_MODELS` makes no instruction shorter, but must count as progress.
            if instruction.with_plain_model().is_some() {
                size.words += 1;
            }
        }
        cost
    }

    /// Returns the sum of the hashes of the instructions. The difference of two digests thus
    /// depends only on what was changed, and not on the rest of the module.
    pub fn digest(&self) -> u64 {
        let hasher = BuildHasherDefault::<DefaultHasher>::default();
        self.instructions.iter().map(|inst| hasher.hash_one(inst)).fold(0, u64::wrapping_add)
    }
}

/// Guesses the results of the instructions that the grammar lacks, so that the editor knows their
/// users.
///
/// If the first or second word of such an instruction is an id that others use and none defines,
/// that word is most likely its result. A word before the result is then its type.
fn infer_results(instructions: &mut [Instruction]) {
    let mut undefined: HashSet<Id> = instructions.iter().flat_map(Instruction::uses).collect();
    for id in instructions.iter().filter_map(|inst| inst.result) {
        undefined.remove(&id);
    }
    for unknown in instructions.iter_mut().filter(|inst| inst.op().is_none()) {
        let leading = Vec::from_iter(unknown.possible_uses().take(2));
        if let Some(index) = leading.iter().position(|id| undefined.remove(id)) {
            unknown.result_type = leading[..index].first().copied();
            unknown.result = Some(leading[index]);
            unknown.operands.drain(..=index);
        }
    }
}

/// Identifies an instruction for as long as it lives, whatever is removed around it.
pub type InstructionKey = usize;

/// One word of an instruction's operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Word {
    Id(Id),
    Literal(u32),
    /// A word that the grammar does not explain. It may be an id, but it is never rewritten.
    Unexplained(u32),
}

impl Word {
    pub fn id(self) -> Option<Id> {
        if let Self::Id(id) = self { Some(id) } else { None }
    }

    pub fn bits(self) -> u32 {
        let (Self::Id(Id(bits)) | Self::Literal(bits) | Self::Unexplained(bits)) = self;
        bits
    }
}

/// The part that an instruction plays in a module, which decides which reductions may remove it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Category {
    /// A capability, an extension or an execution mode.
    Setting,
    /// A name, a decoration or a forward pointer. It has no meaning without the id that it is
    /// about.
    Annotation,
    /// What a module or a function falls apart without: the memory model, an entry point, the
    /// start, parameters and end of a function, a label, a merge instruction or a terminator.
    Structure,
    Type,
    /// A constant that cannot be specialised.
    Constant,
    /// All else: variables, computations, and what the grammar lacks.
    Code,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Instruction {
    pub key: InstructionKey,
    pub opcode: u32,
    pub result_type: Option<Id>,
    pub result: Option<Id>,
    pub operands: Vec<Word>,
}

impl Instruction {
    /// Converts `decoded`, which is an instruction of the module that has these `words`.
    pub fn from_decoded(
        key: InstructionKey,
        decoded: &shaderdump_spirv::Instruction,
        words: &[u32],
    ) -> Self {
        let ends = decoded.operands.iter().skip(1).map(|next| next.word).chain([decoded.words.end]);
        let operands = decoded.operands.iter().zip(ends).flat_map(|(operand, end)| {
            words[operand.word..end].iter().map(|&bits| match operand.value {
                Value::Id(id) => Word::Id(id),
                Value::Raw(_) => Word::Unexplained(bits),
                _ => Word::Literal(bits),
            })
        });
        let shaderdump_spirv::Instruction { opcode, result_type, result, .. } = *decoded;
        let mut operands = Vec::from_iter(operands);
        operands.shrink_to_fit();
        Self { key, opcode, result_type, result, operands }
    }

    /// Makes an instruction. The editor gives it a key when it is put into a module.
    pub fn new(op: Op, result_type: Option<Id>, result: Option<Id>, operands: Vec<Word>) -> Self {
        Self { key: 0, opcode: op as u32, result_type, result, operands }
    }

    /// Makes an instruction that has no result, and only ids for operands.
    pub fn statement(op: Op, ids: &[Id]) -> Self {
        Self::new(op, None, None, ids.iter().copied().map(Word::Id).collect())
    }

    pub fn with_operands(&self, operands: Vec<Word>) -> Self {
        Self { operands, ..*self }
    }

    pub fn op(&self) -> Option<Op> {
        Op::from_u32(self.opcode)
    }

    pub fn is(&self, op: Op) -> bool {
        self.opcode == op as u32
    }

    pub fn is_any(&self, ops: &[Op]) -> bool {
        ops.iter().any(|op| self.is(*op))
    }

    pub fn category(&self) -> Category {
        use Op::*;
        let Some(op) = self.op() else { return Category::Code };
        match op {
            Capability | Extension | ExecutionMode | ExecutionModeId => Category::Setting,
            Name | MemberName | TypeForwardPointer => Category::Annotation,
            MemoryModel | EntryPoint | Function | FunctionParameter | FunctionEnd | Label => {
                Category::Structure
            }
            Constant | ConstantTrue | ConstantFalse | ConstantNull | ConstantComposite => {
                Category::Constant
            }
            _ if self.is_terminator() || self.is_merge() => Category::Structure,
            _ if op.is_annotation() => Category::Annotation,
            _ if op.is_type() => Category::Type,
            _ => Category::Code,
        }
    }

    /// Returns the operand word at `index`, if that is an id.
    pub fn id(&self, index: usize) -> Option<Id> {
        self.operands.get(index)?.id()
    }

    /// Returns the operand word at `index`, whatever it means.
    pub fn bits(&self, index: usize) -> Option<u32> {
        self.operands.get(index).map(|word| word.bits())
    }

    pub fn operand_ids(&self) -> impl DoubleEndedIterator<Item = Id> {
        self.operands.iter().filter_map(|word| word.id())
    }

    /// Returns the result type and the ids among the operands.
    pub fn uses(&self) -> impl Iterator<Item = Id> {
        self.result_type.into_iter().chain(self.operand_ids())
    }

    /// Returns the unexplained words, any of which may be an id.
    pub fn possible_uses(&self) -> impl Iterator<Item = Id> {
        let unexplained = self.operands.iter().filter(|word| matches!(word, Word::Unexplained(_)));
        unexplained.map(|word| Id(word.bits()))
    }

    /// Returns the string that the operands start with.
    pub fn text(&self) -> Vec<u8> {
        let bytes = self.operands.iter().flat_map(|word| word.bits().to_le_bytes());
        bytes.take_while(|byte| *byte != 0).collect()
    }

    /// Returns this `OpEntryPoint` as a vertex shader, or this `OpMemoryModel` as `Logical
    /// GLSL450`. Those need no execution mode, and no capability beyond `Shader`.
    ///
    /// Returns `None` for other instructions, for those that are plain already, and for compute
    /// shaders and kernels.
    pub fn with_plain_model(&self) -> Option<Self> {
        use ExecutionModel::{GLCompute, Kernel, Vertex};
        let plain = match self.op()? {
            Op::EntryPoint => match ExecutionModel::from_u32(self.bits(0)?) {
                Some(Vertex | GLCompute | Kernel) => return None,
                _ => vec![Vertex as u32],
            },
            Op::MemoryModel if self.bits(1)? != MemoryModel::OpenCL as u32 => {
                vec![AddressingModel::Logical as u32, MemoryModel::GLSL450 as u32]
            }
            _ => return None,
        };
        let rest = self.operands[plain.len()..].iter().copied();
        let operands = Vec::from_iter(plain.into_iter().map(Word::Literal).chain(rest));
        if operands == self.operands { None } else { Some(self.with_operands(operands)) }
    }

    /// Returns a copy in which each id, the result included, is what `new` gives for it.
    pub fn map_ids(&self, mut new: impl FnMut(Id) -> Id) -> Self {
        let (result_type, result) = (self.result_type.map(&mut new), self.result.map(&mut new));
        let operands =
            self.operands.iter().map(|word| word.id().map_or(*word, |id| Word::Id(new(id))));
        Self { result_type, result, operands: operands.collect(), ..*self }
    }

    pub fn word_count(&self) -> usize {
        1 + self.result_type.iter().chain(&self.result).count() + self.operands.len()
    }

    pub fn words(&self) -> impl Iterator<Item = u32> {
        let first = (self.word_count() as u32) << 16 | self.opcode;
        let leading = self.result_type.into_iter().chain(self.result).map(|id| id.0);
        [first].into_iter().chain(leading).chain(self.operands.iter().map(|word| word.bits()))
    }
}

impl FlowInstruction for Instruction {
    fn flow_op(&self) -> Option<Op> {
        match self.op()? {
            // Reductions refer to functions and blocks by their ids, so one that was cut before its
            // id does not count as a function or a block.
            Op::Function | Op::Label if self.result.is_none() => None,
            op => Some(op),
        }
    }

    fn result_id(&self) -> Option<Id> {
        self.result
    }

    fn id_operands(&self) -> impl Iterator<Item = (usize, Id)> {
        self.operands.iter().enumerate().filter_map(|(index, word)| Some((index, word.id()?)))
    }
}
