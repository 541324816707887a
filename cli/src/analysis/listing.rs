//! Any dump as lines of text.

use crate::spirv::listing as spirv;
use crate::store::{DumpFile, Run};
use anyhow::Result;
use shaderdump::format::spirv::MAGIC;
use std::fmt::Write;

/// A dump for reading: text as it is, SPIR-V disassembled, other data in hex.
#[derive(Clone, Debug, Default)]
pub struct Listing {
    /// May hold any character: escape it for where it is shown.
    pub text: String,
    /// The byte of the dump at which each line starts.
    pub offsets: Vec<usize>,
    /// Where a SPIR-V module stops making sense. The last line says why.
    pub broken_at: Option<usize>,
    pub is_spirv: bool,
}

impl Listing {
    /// `name` is the file's name or path.
    pub fn of(name: &str, bytes: &[u8]) -> Self {
        let has_magic =
            bytes.starts_with(&MAGIC.to_le_bytes()) || bytes.starts_with(&MAGIC.to_be_bytes());
        if has_magic || name.ends_with(".spv") {
            return spirv::disassemble(bytes);
        }
        if let Some(text) = str::from_utf8(bytes).ok().filter(|text| !text.contains('\0')) {
            let starts = text
                .split_inclusive('\n')
                .scan(0, |end, line| Some(std::mem::replace(end, *end + line.len())));
            return Self { text: text.to_owned(), offsets: starts.collect(), ..Self::default() };
        }
        let mut listing = Self::default();
        for (row, bytes) in bytes.chunks(16).enumerate() {
            let mut line = format!("{:08x} ", row * 16);
            bytes.iter().for_each(|byte| _ = write!(line, " {byte:02x}"));
            let chars: String =
                bytes.iter().map(|&b| if b.is_ascii_graphic() { b as char } else { '.' }).collect();
            listing.push(row * 16, &format!("{line:59}{chars}"));
        }
        listing
    }

    pub fn read(run: &Run, file: &DumpFile) -> Result<Self> {
        Ok(Self::of(&file.path, &run.read(file)?))
    }

    pub(crate) fn push(&mut self, offset: usize, line: &str) {
        self.offsets.push(offset);
        self.text.push_str(line);
        self.text.push('\n');
    }

    /// The line, from 0, that holds a byte of the dump.
    pub fn line_at(&self, offset: usize) -> Option<usize> {
        self.offsets.partition_point(|start| *start <= offset).checked_sub(1)
    }
}
