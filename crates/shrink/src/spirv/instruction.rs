//! An instruction that can be changed and moved, and the part that it plays in a module.

use rspirv::grammar::reflect::is_block_terminator;
use rspirv::spirv::{AddressingModel, ExecutionModel, MemoryModel, Op};
use shaderdump_spirv::{Id, Value};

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
