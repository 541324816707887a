//! This compiler's own flags, dump types and options.

use shaderdump::{DebugFlags, DumpTypes, OptionValue, Registry};
use std::path::PathBuf;

#[derive(Clone, Copy, DebugFlags)]
pub enum Flag {
    /// Keep names and source lines in the output.
    #[shaderdump(changes_code)]
    KeepDebugInfo,
}

#[derive(Clone, Copy, DumpTypes)]
pub enum Dump {
    /// How often each opcode occurs in the output.
    OpcodesText,
}

#[derive(Clone, Copy, Debug, OptionValue)]
pub enum Bounds {
    Unchecked,
    Clamp,
    ReadZero,
}

#[derive(Debug, shaderdump::Options)]
pub struct Options {
    /// The most rounds of dead code removal.
    #[shaderdump(default = 8, changes_code)]
    pub rounds: u32,
    /// What an index out of bounds does.
    #[shaderdump(default = Bounds::Clamp, changes_code)]
    pub bounds: Bounds,
    /// The minor version of the SPIR-V that is written.
    #[shaderdump(default = 3, changes_code)]
    pub spirv_minor: u8,
    /// Bound every loop, so that none runs for ever.
    #[shaderdump(default = true, changes_code)]
    pub bound_loops: bool,
    /// Keep only the entry point of this name.
    #[shaderdump(changes_code)]
    pub entry_point: Option<String>,
    /// A program such as spirv-dis, to write its own listing into each dumped shader's folder.
    pub disassembler: Option<PathBuf>,
}

pub const fn registry() -> Registry {
    Registry::new("SHADERDUMP")
        .with_flags::<Flag>()
        .with_dump_types::<Dump>()
        .with_options::<Options>()
        .with_build_id(concat!("compile example ", env!("CARGO_PKG_VERSION")))
}
