//! Reads a module into decoded instructions.
//!
//! The dumps that matter most are broken, or were written by a tool that is newer than this one. So
//! reading never fails and never drops anything. A word that the grammar cannot explain becomes a
//! `Value::Raw` or a `Value::Unnamed`, and the next instruction is found by the word count alone.
//! Only a bad header or a bad word count ends the instructions, and [`Module::damage`] then says
//! where.
//!
//! Every word of an instruction belongs to exactly one of its opcode, its type, its result and its
//! operands, and each of those keeps all bits of its words. Nothing here is validated: an id may be
//! defined twice or never.

use crate::instruction::{Decoder, Instruction};
use rspirv::spirv::Op;
use shaderdump_format::spirv::{self as format, BadWordCount, HEADER_WORDS, MAGIC};
use std::fmt;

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
    /// Returns the byte at which the module stops making sense.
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
    /// `None` if the magic number is wrong or the header is cut. There are then no instructions.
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
        let mut instructions = Vec::new();
        if header.is_some() {
            let mut decoder = Decoder::default();
            for found in format::instructions(&words) {
                match found {
                    Ok(raw) => instructions.push(decoder.decode(raw)),
                    Err(bad) => damage = Some(Damage::BadWordCount(bad)),
                }
            }
        }
        let order = if format::is_big_endian(bytes) { ByteOrder::Big } else { ByteOrder::Little };
        let partial_word = bytes[whole_bytes..].to_vec();
        Self { order, words, partial_word, header, instructions, damage }
    }

    /// Whether the module has an entry point, and ends with the end of a function. That proves no validity.
    pub fn looks_whole(&self) -> bool {
        self.damage.is_none()
            && self.instructions.iter().any(|inst| inst.op() == Some(Op::EntryPoint))
            && self.instructions.last().is_some_and(|last| last.op() == Some(Op::FunctionEnd))
    }

    /// Returns the whole words that belong neither to the header nor to an instruction.
    pub fn unread_words(&self) -> &[u32] {
        let after_header = if self.header.is_some() { HEADER_WORDS } else { 0 };
        &self.words[self.instructions.last().map_or(after_header, |last| last.words.end)..]
    }
}
