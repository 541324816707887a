//! A module as decoded instructions.
//!
//! The dumps that matter most are broken, or were written by a tool that is newer than this one. So
//! reading never fails and never drops anything. A word that the grammar cannot explain becomes
//! [`Value::Raw`] or [`Value::Unnamed`], and the next instruction is found by the word count alone. Only a bad header or a
//! bad word count ends the instructions, and [`Module::damage`] then says where.
//!
//! Every word of an instruction belongs to exactly one of its opcode, its type, its result and its
//! operands, and each of those keeps all bits of its words. Nothing here is validated: an id may be
//! defined twice or never.

use super::decode::Decoder;
use super::grammar::{Enumerant, Extended};
use super::number::Number;
use rspirv::spirv::Op;
use shaderdump::format::spirv::{self as format, BadWordCount, HEADER_WORDS, MAGIC};
use std::fmt;
use std::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Id(pub u32);

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "%{}", self.0)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ByteOrder {
    Little,
    Big,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Header {
    pub version: u32,
    /// The tool's registered number in the high half, and its own version in the low half.
    pub generator: u32,
    pub bound: u32,
    pub schema: u32,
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
    /// Its place in [`Module::words`].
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

/// Why the instructions end before the bytes do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Damage {
    NoWords,
    BadMagic(u32),
    CutHeader,
    BadWordCount(BadWordCount),
    /// All instructions are whole, and up to three bytes follow at this offset.
    PartialWord(usize),
}

impl Damage {
    /// The byte at which the module stops making sense.
    pub fn offset(self) -> usize {
        match self {
            Self::NoWords | Self::BadMagic(_) | Self::CutHeader => 0,
            Self::BadWordCount(bad) => bad.start * 4,
            Self::PartialWord(offset) => offset,
        }
    }
}

impl fmt::Display for Damage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoWords => f.write_str("the module has no words"),
            Self::BadMagic(word) => {
                write!(f, "the magic number is {word:#010x}, not {MAGIC:#010x}")
            }
            Self::CutHeader => f.write_str("the module ends inside its header"),
            Self::BadWordCount(bad) => bad.fmt(f),
            Self::PartialWord(_) => f.write_str("the last word is not whole"),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Module {
    pub order: ByteOrder,
    /// All whole words, the header and any damaged part included.
    pub words: Vec<u32>,
    /// The bytes after the last whole word.
    pub partial_word: Vec<u8>,
    pub header: Option<Header>,
    pub instructions: Vec<Instruction>,
    pub damage: Option<Damage>,
}

impl Module {
    pub fn read(bytes: &[u8]) -> Self {
        let words = format::words(bytes);
        let whole_bytes = words.len() * 4;
        let (header, mut damage) = match words[..] {
            [] => (None, Some(Damage::NoWords)),
            [MAGIC, version, generator, bound, schema, ..] => (
                Some(Header { version, generator, bound, schema }),
                (whole_bytes < bytes.len()).then_some(Damage::PartialWord(whole_bytes)),
            ),
            [MAGIC, ..] => (None, Some(Damage::CutHeader)),
            [first, ..] => (None, Some(Damage::BadMagic(first))),
        };
        let (mut decoder, mut instructions) = (Decoder::default(), Vec::new());
        for found in format::instructions(&words).take_while(|_| header.is_some()) {
            match found {
                Ok(raw) => instructions.push(decoder.decode(raw)),
                Err(bad) => damage = Some(Damage::BadWordCount(bad)),
            }
        }
        let order = if format::is_big_endian(bytes) { ByteOrder::Big } else { ByteOrder::Little };
        let partial_word = bytes[whole_bytes..].to_vec();
        Self { order, words, partial_word, header, instructions, damage }
    }

    /// The whole words that belong neither to the header nor to an instruction.
    pub fn unread_words(&self) -> &[u32] {
        let after_header = if self.header.is_some() { HEADER_WORDS } else { 0 };
        &self.words[self.instructions.last().map_or(after_header, |last| last.words.end)..]
    }
}
