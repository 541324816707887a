//! The flags and dump types of Intel's graphics compiler. They are declared with the same derives
//! that any other compiler would use.
//!
//! The default registry includes them. Add them to another registry with
//! `Registry::new("IGC").with_flags::<IgcFlag>().with_dump_types::<IgcDumpType>()`.
#![allow(non_camel_case_types)]

use shaderdump_macros::{DebugFlags, DumpTypes};

/// Intel's debug flags.
#[derive(Clone, Copy, Debug, PartialEq, Eq, DebugFlags)]
#[non_exhaustive]
pub enum IgcFlag {
    /// Compile for SIMD8 only.
    #[shaderdump(changes_code)]
    SIMD8_ONLY,
    /// Compile for SIMD16 only.
    #[shaderdump(changes_code)]
    SIMD16_ONLY,
    /// Compile for SIMD32 only.
    #[shaderdump(changes_code)]
    SIMD32_ONLY,
    /// Have the vISA finalizer write its assembly.
    #[shaderdump(causes_dumps)]
    VISA_OUTPUT,
    /// Have the vISA finalizer write its binary.
    #[shaderdump(causes_dumps)]
    VISA_BINARY,
    /// Have the vISA finalizer write the common ISA that it was given.
    #[shaderdump(causes_dumps)]
    VISA_DUMPCOMMONISA,
    /// Switch off the vISA finalizer's instruction scheduling.
    #[shaderdump(changes_code)]
    VISA_NOSCHEDULE,
    /// Have the vISA finalizer write a dot graph after each of its passes.
    #[shaderdump(causes_dumps)]
    VISA_DOTALL,
    /// Take the vISA builder's slow path.
    #[shaderdump(changes_code)]
    VISA_SLOWPATH,
    /// Encode without the BXML encoder.
    #[shaderdump(changes_code)]
    VISA_NOBXMLENCODER,
}

/// Intel's dump types.
#[derive(Clone, Copy, Debug, PartialEq, Eq, DumpTypes)]
#[non_exhaustive]
pub enum IgcDumpType {
    /// vISA, as text.
    VISA_TEXT,
    /// vISA, as binary.
    VISA_BC,
    /// Gen ISA, as text.
    GENX_ISA_TEXT,
    /// Gen ISA, as binary.
    GENX_ISA_BC,
    /// LLVM's optimisation statistics.
    LLVM_OPT_STAT_TEXT,
}
