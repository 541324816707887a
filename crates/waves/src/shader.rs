//! The code that waves stand in.

use serde::{Serialize, Serializer};
use std::collections::BTreeMap;
use std::fmt;

/// A GPU address. JSON gets it as hex text, since its numbers lose bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Address(pub u64);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ShaderKey {
    pub vmid: u32,
    pub address: Address,
}

impl ShaderKey {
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

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Disassembly {
    Instruction(Box<str>),
    /// A later word of the instruction above.
    Continuation,
    Unknown,
}

/// One word of a listing.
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
    /// Every word from the start, as JSON gives them.
    Words(Vec<u32>),
    /// By byte offset. Text gives only the words around each PC, so there may be gaps.
    Listed(BTreeMap<u32, CodeWord>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct WaveShader {
    /// In bytes.
    pub size: Option<u32>,
    /// umr found no shader, and gave the words around a PC.
    pub guessed: bool,
    pub code: ShaderCode,
}

impl WaveShader {
    /// umr found it in the ring, with this many bytes.
    pub(super) fn set_found(&mut self, size: u32) {
        (self.size, self.guessed) = (Some(size), false);
    }

    pub fn line(&self, offset: u32) -> Option<CodeWord> {
        match &self.code {
            ShaderCode::Words(words) => {
                let word = *words.get(offset as usize / 4).filter(|_| offset.is_multiple_of(4))?;
                Some(CodeWord { word, disassembly: Disassembly::Unknown })
            }
            ShaderCode::Listed(lines) => lines.get(&offset).cloned(),
        }
    }

    /// With their offsets, in order.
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

    /// It has words, and none is disassembled.
    pub fn is_raw(&self) -> bool {
        match &self.code {
            ShaderCode::Words(words) => !words.is_empty(),
            ShaderCode::Listed(lines) => {
                !lines.is_empty() && lines.values().all(|line| line.instruction().is_none())
            }
        }
    }
}
