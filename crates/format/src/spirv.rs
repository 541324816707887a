//! Just enough SPIR-V to find instructions in a module that may be broken.
//!
//! The first word of an instruction holds its length, so a module can be walked with no grammar, and
//! an opcode from the future is no obstacle. [`instructions`] is the only such walk: the library and
//! the command therefore agree on where each instruction starts, and on where a module breaks.

use std::fmt;

pub const MAGIC: u32 = 0x0723_0203;
pub const HEADER_WORDS: usize = 5;

/// Whether `bytes` start with the magic number, in either byte order.
pub fn has_magic(bytes: &[u8]) -> bool {
    bytes.starts_with(&MAGIC.to_le_bytes()) || is_big_endian(bytes)
}

pub fn is_big_endian(bytes: &[u8]) -> bool {
    bytes.starts_with(&MAGIC.to_be_bytes())
}

/// The whole words of `bytes`, in the byte order that the magic number shows.
pub fn words(bytes: &[u8]) -> Vec<u32> {
    let word = if is_big_endian(bytes) { u32::from_be_bytes } else { u32::from_le_bytes };
    bytes.chunks_exact(4).map(|b| word([b[0], b[1], b[2], b[3]])).collect()
}

/// `OpFAdd`, or the number of an opcode that the specification lacks.
pub fn opcode_name(opcode: u32) -> String {
    match ::spirv::Op::from_u32(opcode) {
        Some(op) => format!("Op{op:?}"),
        None => format!("unknown opcode {opcode}"),
    }
}

/// An instruction whose operands are not yet told apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RawInstruction<'a> {
    /// The index of its first word in the module.
    pub start: usize,
    pub opcode: u32,
    pub operands: &'a [u32],
}

impl RawInstruction<'_> {
    /// The index of the word after its last.
    pub fn end(&self) -> usize {
        self.start + 1 + self.operands.len()
    }
}

/// An instruction that claims no words, or more than are left. Nothing after it can be found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BadWordCount {
    /// The index of its first word in the module.
    pub start: usize,
    pub opcode: u32,
    pub claimed: usize,
    /// The words from its first to the module's last.
    pub left: usize,
}

impl fmt::Display for BadWordCount {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (name, left) = (opcode_name(self.opcode), self.left);
        match self.claimed {
            0 => write!(f, "{name} has a word count of 0"),
            claimed => write!(f, "{name} needs {claimed} words, and the module ends after {left}"),
        }
    }
}

/// The instructions after the header, in order. An error is the last item.
pub fn instructions(
    words: &[u32],
) -> impl Iterator<Item = Result<RawInstruction<'_>, BadWordCount>> {
    let mut next = Some(HEADER_WORDS);
    std::iter::from_fn(move || {
        let start = next.take()?;
        let first = *words.get(start)?;
        let (opcode, claimed) = (first & 0xFFFF, (first >> 16) as usize);
        let Some(operands) = words.get(start + 1..start + claimed) else {
            return Some(Err(BadWordCount { start, opcode, claimed, left: words.len() - start }));
        };
        next = Some(start + claimed);
        Some(Ok(RawInstruction { start, opcode, operands }))
    })
}

/// Names what lies at a byte offset: an opcode, or why there is none.
pub fn describe_offset(bytes: &[u8], offset: usize) -> String {
    let (words, word) = (words(bytes), offset / 4);
    let reaches_it = |found: &Result<RawInstruction<'_>, BadWordCount>| {
        found.map_or(true, |instruction| word < instruction.end())
    };
    if word < HEADER_WORDS.min(words.len()) {
        return "the header".to_owned();
    }
    let found = if word < words.len() { instructions(&words).find(reaches_it) } else { None };
    match found {
        None => "past the last word".to_owned(),
        Some(Err(BadWordCount { start, claimed: 0, .. })) if start < word => {
            format!("after an instruction of no words at byte {}", start * 4)
        }
        Some(Ok(RawInstruction { opcode, .. }) | Err(BadWordCount { opcode, .. })) => {
            opcode_name(opcode)
        }
    }
}
