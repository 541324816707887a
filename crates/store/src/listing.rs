//! Turns any dump into lines of text: text stays as it is, SPIR-V is disassembled, and other data
//! is shown in hex.

use crate::{DumpFile, Run};
use anyhow::Result;
use shaderdump_format::spirv::{self, has_magic};
use shaderdump_spirv::listing::Disassembly;
use shaderdump_spirv::{Damage, Module, Names};
use std::fmt::Write;

/// A dump as a person reads it.
#[derive(Clone, Debug, Default)]
pub struct Listing {
    /// May hold any character, so escape it for the terminal or page that shows it.
    pub text: String,
    /// The byte of the dump at which each line starts.
    pub offsets: Vec<usize>,
    /// The byte at which a SPIR-V module is damaged. The line at that byte says how.
    pub broken_at: Option<usize>,
    /// The module that was disassembled, if the dump is SPIR-V.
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
pub(crate) enum DumpContent<'a> {
    Spirv(Module),
    Text(&'a str),
    Other,
}

fn is_spirv(name: &str, bytes: &[u8]) -> bool {
    has_magic(bytes) || name.ends_with(".spv")
}

impl<'a> DumpContent<'a> {
    pub fn of(name: &str, bytes: &'a [u8]) -> Self {
        if is_spirv(name, bytes) {
            return Self::Spirv(Module::read(bytes));
        }
        match str::from_utf8(bytes) {
            Ok(text) if !text.contains('\0') => Self::Text(text),
            _ => Self::Other,
        }
    }
}

impl Listing {
    /// Lists `bytes` with bare ids. `name` is the file's name or path.
    pub fn of(name: &str, bytes: &[u8]) -> Self {
        Self::styled(name, bytes, IdStyle::Bare)
    }

    pub fn styled(name: &str, bytes: &[u8], style: IdStyle) -> Self {
        match DumpContent::of(name, bytes) {
            DumpContent::Spirv(module) => {
                let Disassembly { text, offsets } =
                    shaderdump_spirv::listing::print(&module, &style.names(&module));
                let broken_at = module.damage.map(Damage::offset);
                Self { text, offsets, broken_at, module: Some(module) }
            }
            DumpContent::Text(text) => Self::of_text(text),
            DumpContent::Other => Self::in_hex(bytes),
        }
    }

    /// About how many lines the listing of `bytes` has. This takes far less memory than the listing.
    pub fn count_lines(name: &str, bytes: &[u8]) -> usize {
        if is_spirv(name, bytes) {
            let words = spirv::words(bytes);
            let whole = spirv::instructions(&words).map_while(Result::ok);
            let (count, end) = whole.fold((0, 0), |(count, _), last| (count + 1, last.end()));
            // What follows any damage is listed as bare words.
            return count + (words.len() - end) / 4;
        }
        match DumpContent::of(name, bytes) {
            DumpContent::Text(text) => text.lines().count(),
            _ => bytes.len().div_ceil(16),
        }
    }

    fn of_text(text: &str) -> Self {
        let (mut offsets, mut start) = (Vec::new(), 0);
        for line in text.split_inclusive('\n') {
            offsets.push(start);
            start += line.len();
        }
        Self { text: text.to_owned(), offsets, ..Self::default() }
    }

    fn in_hex(bytes: &[u8]) -> Self {
        let mut listing = Self::default();
        for (row, bytes) in bytes.chunks(16).enumerate() {
            let mut line = format!("{:08x} ", row * 16);
            for byte in bytes {
                _ = write!(line, " {byte:02x}");
            }
            let chars: String =
                bytes.iter().map(|&b| if b.is_ascii_graphic() { b as char } else { '.' }).collect();
            listing.offsets.push(row * 16);
            _ = writeln!(listing.text, "{line:59}{chars}");
        }
        listing
    }

    pub fn read(run: &Run, file: &DumpFile) -> Result<Self> {
        Ok(Self::of(&file.path, &run.read(file)?))
    }

    /// Returns the line, counted from 0, that holds the byte at `offset` of the dump.
    pub fn line_at(&self, offset: usize) -> Option<usize> {
        self.offsets.partition_point(|start| *start <= offset).checked_sub(1)
    }
}
