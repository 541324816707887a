//! The machine code that waves are running, as far as a capture holds it.

use serde::{Serialize, Serializer};
use std::collections::BTreeMap;
use std::fmt;

/// A GPU address. It is serialised as hex text, because JSON numbers cannot hold 64 bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Address(pub u64);

/// Identifies a shader by its address space and start address. The text form is `VMID@ADDRESS`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ShaderKey {
    pub vmid: u32,
    pub address: Address,
}

impl ShaderKey {
    /// Returns how many bytes `pc` lies past the shader's start, without checking the shader's
    /// size.
    pub fn offset_of(self, pc: Address) -> Option<u32> {
        pc.0.checked_sub(self.address.0)?.try_into().ok()
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#x}", self.0)
    }
}

impl fmt::Display for ShaderKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}@{}", self.vmid, self.address)
    }
}

impl Serialize for Address {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.collect_str(self)
    }
}

impl Serialize for ShaderKey {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.collect_str(self)
    }
}

/// What a disassembler made of one word of code.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Disassembly {
    /// The word starts this instruction.
    Instruction(Box<str>),
    /// The word is a later part of the preceding instruction.
    Continuation,
    /// The word was not disassembled, or is no valid instruction.
    Unknown,
}

/// One 32-bit word of code, which is one line of a listing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CodeWord {
    pub word: u32,
    pub disassembly: Disassembly,
}

impl CodeWord {
    pub fn instruction(&self) -> Option<&str> {
        match &self.disassembly {
            Disassembly::Instruction(text) => Some(text),
            Disassembly::Continuation | Disassembly::Unknown => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ShaderCode {
    /// Every word from the shader's start, with no disassembly. JSON captures give this.
    Words(Vec<u32>),
    /// Words by byte offset. Text captures give only the words around each PC, so there may be
    /// gaps.
    Listed(BTreeMap<u32, CodeWord>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct WaveShader {
    /// The size in bytes, if the capture gives it.
    pub size: Option<u32>,
    /// Whether umr found no shader and gave only a window of words around a PC. The window may
    /// start in the middle of an instruction.
    pub guessed: bool,
    pub code: ShaderCode,
}

impl WaveShader {
    /// Records that umr found this shader in the command ring, with a length of `size` bytes.
    pub(crate) fn set_found(&mut self, size: u32) {
        (self.size, self.guessed) = (Some(size), false);
    }

    /// Returns the word at the byte `offset`, if the capture has it.
    pub(crate) fn line(&self, offset: u32) -> Option<CodeWord> {
        match &self.code {
            ShaderCode::Words(_) if !offset.is_multiple_of(4) => None,
            ShaderCode::Words(words) => {
                let word = *words.get(offset as usize / 4)?;
                Some(CodeWord { word, disassembly: Disassembly::Unknown })
            }
            ShaderCode::Listed(lines) => lines.get(&offset).cloned(),
        }
    }

    /// Returns every captured word with its byte offset, in order.
    pub fn lines(&self) -> Vec<(u32, CodeWord)> {
        match &self.code {
            ShaderCode::Words(words) => {
                let lines =
                    words.iter().map(|&word| CodeWord { word, disassembly: Disassembly::Unknown });
                (0..=u32::MAX).step_by(4).zip(lines).collect()
            }
            ShaderCode::Listed(lines) => {
                lines.iter().map(|(at, line)| (*at, line.clone())).collect()
            }
        }
    }

    /// Whether the shader has words, but none of them is disassembled.
    pub fn is_raw(&self) -> bool {
        match &self.code {
            ShaderCode::Words(words) => !words.is_empty(),
            ShaderCode::Listed(lines) => {
                !lines.is_empty() && lines.values().all(|line| line.instruction().is_none())
            }
        }
    }
}
