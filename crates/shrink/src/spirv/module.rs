//! A module as a list of instructions. One that was just read gives back the bytes that it came from.

use rspirv::grammar::reflect::is_block_terminator;
use rspirv::spirv::{AddressingModel, ExecutionModel, MemoryModel, Op};
use shaderdump_format::spirv::MAGIC;
use shaderdump_spirv::{ByteOrder, Header, Id, Module, Value};
use std::collections::HashSet;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::rc::Rc;

#[derive(Clone, Debug)]
pub struct Draft {
    pub order: ByteOrder,
    pub header: Header,
    /// Shared, since a candidate differs from the best draft in few of them.
    pub instructions: Vec<Rc<Instruction>>,
    /// What follows the last whole instruction of a damaged module.
    pub tail: Rc<[u8]>,
    pub next_key: Key,
}

/// The instructions and words of four tiers: parameters, all the rest, types, and constants.
///
/// Only a lighter draft is ever tried, so shrinking ends. By this order a step may add a variable to
/// get rid of a parameter, and a type or a constant to get rid of code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Weight([(usize, usize); 4]);

impl Draft {
    /// `None` if there is no whole header.
    pub fn read(bytes: &[u8]) -> Option<Self> {
        let module = Module::read(bytes);
        let decoded = module.instructions.iter().enumerate();
        let mut instructions = Vec::from_iter(
            decoded.map(|(key, one)| Instruction::from_decoded(key, one, &module.words)),
        );
        infer_results(&mut instructions);
        let tail_length = module.unread_words().len() * 4 + module.partial_word.len();
        Some(Self {
            order: module.order,
            header: module.header?,
            instructions: instructions.into_iter().map(Rc::new).collect(),
            tail: bytes[bytes.len() - tail_length..].into(),
            next_key: module.instructions.len(),
        })
    }

    pub fn bytes(&self) -> Vec<u8> {
        let Header { version, generator, bound, schema } = self.header;
        let body = self.instructions.iter().flat_map(|instruction| instruction.words());
        let mut bytes = Vec::new();
        for word in [MAGIC, version, generator, bound, schema].into_iter().chain(body) {
            bytes.extend_from_slice(&match self.order {
                ByteOrder::Little => word.to_le_bytes(),
                ByteOrder::Big => word.to_be_bytes(),
            });
        }
        bytes.extend_from_slice(&self.tail);
        bytes
    }

    pub fn weight(&self) -> Weight {
        let mut tiers = [(0, 0); 4];
        for instruction in &self.instructions {
            let (count, words) = &mut tiers[match instruction.role() {
                Role::Constant => 3,
                Role::Type => 2,
                _ if instruction.is(Op::FunctionParameter) => 0,
                _ => 1,
            }];
            *count += 1;
            // A plain model is no shorter, but must count as progress.
            *words +=
                instruction.word_count() + usize::from(instruction.with_plain_model().is_some());
        }
        Weight(tiers)
    }

    /// A sum over the instructions. So the difference of two digests depends only on what was
    /// changed, and not on the rest of the module.
    pub fn digest(&self) -> u64 {
        let hasher = BuildHasherDefault::<DefaultHasher>::default();
        self.instructions.iter().map(|one| hasher.hash_one(one)).fold(0, u64::wrapping_add)
    }
}

/// An instruction that the grammar lacks most likely defines an id if it has one in the place of a
/// result that others use and none defines. Knowing that keeps it together with its users.
fn infer_results(instructions: &mut [Instruction]) {
    let mut undefined: HashSet<Id> = instructions.iter().flat_map(Instruction::uses).collect();
    for id in instructions.iter().filter_map(|one| one.result) {
        undefined.remove(&id);
    }
    for unknown in instructions.iter_mut().filter(|one| one.op().is_none()) {
        let leading = Vec::from_iter(unknown.possible_uses().take(2));
        if let Some(index) = leading.iter().position(|id| undefined.remove(id)) {
            unknown.result_type = leading[..index].first().copied();
            unknown.result = Some(leading[index]);
            unknown.operands.drain(..=index);
        }
    }
}

/// Names an instruction for as long as it lives, whatever is removed around it.
pub type Key = usize;

/// One word of an instruction's operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Word {
    Id(Id),
    Literal(u32),
    /// The grammar does not explain it. It is never rewritten, but may be an id.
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

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// A capability, an extension or an execution mode.
    Setting,
    /// It says something about an id, and has no meaning without it.
    Annotation,
    /// A module or a function falls apart without it.
    Frame,
    Type,
    /// A constant that cannot be specialised.
    Constant,
    /// All else: variables, computations, and what the grammar lacks.
    Code,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Instruction {
    pub key: Key,
    pub opcode: u32,
    pub result_type: Option<Id>,
    pub result: Option<Id>,
    pub operands: Vec<Word>,
}

impl Instruction {
    /// `words` are those of the whole module.
    pub fn from_decoded(key: Key, decoded: &shaderdump_spirv::Instruction, words: &[u32]) -> Self {
        let ends = decoded.operands.iter().skip(1).map(|next| next.word).chain([decoded.words.end]);
        let operands = decoded.operands.iter().zip(ends).flat_map(|(operand, end)| {
            words[operand.word..end].iter().map(|&bits| match operand.value {
                Value::Id(id) => Word::Id(id),
                Value::Raw(_) => Word::Unexplained(bits),
                _ => Word::Literal(bits),
            })
        });
        let shaderdump_spirv::Instruction { opcode, result_type, result, .. } = *decoded;
        Self { key, opcode, result_type, result, operands: operands.collect() }
    }

    /// It gets its key when it is put into a module.
    pub fn new(op: Op, result_type: Option<Id>, result: Option<Id>, operands: Vec<Word>) -> Self {
        Self { key: 0, opcode: op as u32, result_type, result, operands }
    }

    /// One with no result, and only ids for operands.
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

    pub fn is_terminator(&self) -> bool {
        self.op().is_some_and(is_block_terminator)
    }

    pub fn is_merge(&self) -> bool {
        self.is_any(&[Op::SelectionMerge, Op::LoopMerge])
    }

    pub fn role(&self) -> Role {
        use Op::*;
        let Some(op) = self.op() else { return Role::Code };
        match op {
            Capability | Extension | ExecutionMode | ExecutionModeId => Role::Setting,
            Name | MemberName | TypeForwardPointer => Role::Annotation,
            MemoryModel | EntryPoint | Function | FunctionParameter | FunctionEnd | Label => {
                Role::Frame
            }
            Constant | ConstantTrue | ConstantFalse | ConstantNull | ConstantComposite => {
                Role::Constant
            }
            _ if self.is_terminator() || self.is_merge() => Role::Frame,
            _ if op.is_annotation() => Role::Annotation,
            _ if op.is_type() => Role::Type,
            _ => Role::Code,
        }
    }

    pub fn id(&self, index: usize) -> Option<Id> {
        self.operands.get(index)?.id()
    }

    pub fn bits(&self, index: usize) -> Option<u32> {
        self.operands.get(index).map(|word| word.bits())
    }

    pub fn operand_ids(&self) -> impl DoubleEndedIterator<Item = Id> {
        self.operands.iter().filter_map(|word| word.id())
    }

    /// Its type, and the ids among its operands.
    pub fn uses(&self) -> impl Iterator<Item = Id> {
        self.result_type.into_iter().chain(self.operand_ids())
    }

    /// The words that may be ids, for all that the grammar says.
    pub fn possible_uses(&self) -> impl Iterator<Item = Id> {
        let unexplained = self.operands.iter().filter(|word| matches!(word, Word::Unexplained(_)));
        unexplained.map(|word| Id(word.bits()))
    }

    /// The labels that a branch leads to, or that a merge instruction names.
    pub fn targets(&self) -> impl Iterator<Item = Id> {
        let first = match self.op() {
            Some(Op::Branch | Op::SelectionMerge | Op::LoopMerge) => 0,
            Some(Op::BranchConditional | Op::Switch) => 1,
            _ => usize::MAX,
        };
        self.operand_ids().skip(first)
    }

    /// The string that its operands start with.
    pub fn text(&self) -> Vec<u8> {
        let bytes = self.operands.iter().flat_map(|word| word.bits().to_le_bytes());
        bytes.take_while(|byte| *byte != 0).collect()
    }

    /// For an entry point or a memory model that calls for a mode or a capability beyond `Shader`,
    /// the one that does not. Those of a kernel have no plainer kind.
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
        (operands != self.operands).then(|| self.with_operands(operands))
    }

    /// The same with other ids, its result included.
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
