//! One decoded instruction, and its operands.

use super::grammar::{Enumerant, Extended};
use super::number::Number;
use rspirv::spirv::Op;
use std::fmt;
use std::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Id(pub u32);

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "%{}", self.0)
    }
}

/// A literal string, which need not be UTF-8.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Text {
    pub bytes: Vec<u8>,
    /// What fills the last word after the terminator, without the zeros at its end. It is empty in a
    /// valid module.
    pub padding: Vec<u8>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Value {
    Id(Id),
    /// An unsigned word, such as a member's index.
    Literal(u32),
    /// A literal whose type is declared elsewhere in the module.
    Number(Number),
    Text(Text),
    Enumerant(Enumerant),
    /// Which instruction of an extended set this is.
    Extended(Extended),
    /// The operation of an `OpSpecConstantOp`.
    Operation(Op),
    /// An enumerant that the grammar lacks, or a word of a number that its type cannot hold.
    Unnamed(u32),
    /// A word that the grammar does not explain. It may be an id.
    Raw(u32),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Operand {
    /// The index of its first word in the module.
    pub word: usize,
    pub value: Value,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Instruction {
    /// Its place in the module's words.
    pub words: Range<usize>,
    pub opcode: u32,
    pub result_type: Option<Id>,
    pub result: Option<Id>,
    pub operands: Vec<Operand>,
    /// The words ended before an operand that the grammar requires.
    pub lacks_operands: bool,
}

impl Instruction {
    /// `None` for an opcode that is newer than the grammar.
    pub fn op(&self) -> Option<Op> {
        Op::from_u32(self.opcode)
    }

    /// The byte at which it starts.
    pub fn offset(&self) -> usize {
        self.words.start * 4
    }

    pub fn value(&self, index: usize) -> Option<&Value> {
        self.operands.get(index).map(|operand| &operand.value)
    }

    pub fn id(&self, index: usize) -> Option<Id> {
        match self.value(index)? {
            Value::Id(id) => Some(*id),
            _ => None,
        }
    }

    pub fn text(&self, index: usize) -> Option<&[u8]> {
        match self.value(index)? {
            Value::Text(text) => Some(&text.bytes),
            _ => None,
        }
    }

    /// Its type, its result and the ids among its operands, each with the index of its word.
    pub fn ids(&self) -> impl Iterator<Item = (usize, Id)> {
        let leading = (self.words.start + 1..).zip(self.result_type.into_iter().chain(self.result));
        leading.chain(self.operands.iter().filter_map(|operand| match operand.value {
            Value::Id(id) => Some((operand.word, id)),
            _ => None,
        }))
    }
}
