//! Any dump as lines of text.

use crate::{DumpFile, Run};
use anyhow::Result;
use shaderdump_format::spirv::has_magic;
use shaderdump_spirv::listing::Disassembly;
use shaderdump_spirv::{Damage, Module, Names};
use std::fmt::Write;

/// A dump for reading: text as it is, SPIR-V disassembled, other data in hex.
#[derive(Clone, Debug, Default)]
pub struct Listing {
    /// May hold any character: escape it for where it is shown.
    pub text: String,
    /// The byte of the dump at which each line starts.
    pub offsets: Vec<usize>,
    /// Where a SPIR-V module stops making sense. The line at that byte says why.
    pub broken_at: Option<usize>,
    /// What was disassembled.
    pub module: Option<Module>,
}

/// How a listing writes the ids of SPIR-V.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum IdStyle {
    /// `%12`.
    #[default]
    Bare,
    /// `%color.12`, where an `OpName` gives a name.
    Named,
}

impl IdStyle {
    pub(crate) fn names(self, module: &Module) -> Names {
        match self {
            Self::Bare => Names::default(),
            Self::Named => Names::of(module),
        }
    }
}

/// What a dump holds.
pub(crate) enum Content<'a> {
    Spirv(Module),
    Text(&'a str),
    Other,
}

impl<'a> Content<'a> {
    pub fn of(name: &str, bytes: &'a [u8]) -> Self {
        if has_magic(bytes) || name.ends_with(".spv") {
            return Self::Spirv(Module::read(bytes));
        }
        str::from_utf8(bytes)
            .ok()
            .filter(|text| !text.contains('\0'))
            .map_or(Self::Other, Self::Text)
    }
}

impl Listing {
    /// `name` is the file's name or path.
    pub fn of(name: &str, bytes: &[u8]) -> Self {
        Self::styled(name, bytes, IdStyle::Bare)
    }

    pub fn styled(name: &str, bytes: &[u8], style: IdStyle) -> Self {
        match Content::of(name, bytes) {
            Content::Spirv(module) => {
                let Disassembly { text, offsets } =
                    shaderdump_spirv::listing::print(&module, &style.names(&module));
                let broken_at = module.damage.map(Damage::offset);
                Self { text, offsets, broken_at, module: Some(module) }
            }
            Content::Text(text) => Self::of_text(text),
            Content::Other => Self::in_hex(bytes),
        }
    }

    fn of_text(text: &str) -> Self {
        let starts = text
            .split_inclusive('\n')
            .scan(0, |end, line| Some(std::mem::replace(end, *end + line.len())));
        Self { text: text.to_owned(), offsets: starts.collect(), ..Self::default() }
    }

    fn in_hex(bytes: &[u8]) -> Self {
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

    fn push(&mut self, offset: usize, line: &str) {
        self.offsets.push(offset);
        self.text.push_str(line);
        self.text.push('\n');
    }

    /// The line, from 0, that holds a byte of the dump.
    pub fn line_at(&self, offset: usize) -> Option<usize> {
        self.offsets.partition_point(|start| *start <= offset).checked_sub(1)
    }
}
