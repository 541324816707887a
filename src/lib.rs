//! Debug flags, IR dumps and failing-shader capture for shader compilers.
//!
//! A compiler wraps its stages and passes in the macros below. An engineer who runs that compiler
//! then sets `FAIL_DUMP_PATH` to save each shader that fails, or `SHADERDUMP_DUMP=all` to get the
//! IR after each pass. Release builds contain none of this code.
//!
//! ```
//! use shaderdump::{DumpType, Printer, check, dump, opt_pass, shader, text};
//!
//! fn compile(name: &str, source: &str) -> Result<i64, std::num::ParseIntError> {
//!     let sh = shader!(name, text("txt", source));
//!     let mut value = check!(sh, "parse", source.parse::<i64>())?;
//!     let passes = sh.passes(Printer::display("ir"));
//!     opt_pass!(passes, "double", ir = &mut value, *ir *= 2);
//!     dump!(sh, DumpType::ISA_TEXT, "code", text("asm", &format!("mov r0, {value}")));
//!     sh.finish();
//!     Ok(value)
//! }
//! # assert_eq!(compile("answer", "21"), Ok(42));
//! ```
//!
//! | To | Use |
//! |---|---|
//! | begin and end a compile | [`shader!`], [`Shader::finish`] |
//! | time a stage, and report its error | [`check!`], [`fail!`], [`attach!`] |
//! | dump, time and skip passes | [`pass!`], [`opt_pass!`], [`Printer`], [`Passes`] |
//! | find the pass that breaks the IR | [`Printer::verified_by`] |
//! | use threads and async tasks | [`Shader::part`], [`Shader::enter`], [`Shader::instrument`] |
//! | dump anything else | [`dump!`], [`message!`], [`warning!`] |
//! | count | [`count!`], [`metric!`], [`TrackingAllocator`] |
//! | have a prefix, flags or options of your own | [`Registry`] |
//!
//! # Builds
//!
//! | Build of this crate | Holds |
//! |---|---|
//! | with debug assertions | everything |
//! | release | nothing |
//! | release, feature `release-failures` | failure capture and the GPU crash tracker |
//! | release, feature `release` | everything |
//! | any, with `--cfg shaderdump_off` | nothing |
//!
//! Code that compiles in one build compiles in all of them. In a stripped build, which is one that
//! holds nothing, every flag reads false and every option has its default. The manual is in the
//! repository's `docs` folder.
#![warn(missing_docs)]

// Lets the derives name this crate from inside it.
#[cfg(feature = "igc")]
extern crate self as shaderdump;

// Each group of modules imports only from the groups below it.
#[cfg(feature = "capi")]
pub mod capi;
#[cfg(feature = "gpu")]
pub mod gpu;
#[cfg(feature = "igc")]
pub mod igc;
mod macros;

mod registry;

mod shader;

mod compile;

mod context;

mod output;
mod stats;

mod settings;

mod catalog;

mod gate;
mod host_call;
mod machine;
mod per_process;

mod os;

pub use catalog::{
    DebugFlag, DebugFlags, DumpLoc, DumpType, DumpTypes, OptionInfo, OptionValue, OptionValues,
    Options, SettingError, SettingErrorKind,
};
pub use compile::{Artifact, bytes, spirv, text};
pub use context::Failure;
pub use output::{LogSink, MemorySink, Sink};
pub use registry::{Registry, RunGuard};
pub use shader::{
    Entered, Instrumented, Pass, PassOutcome, PassResult, Passes, Print, Printed, Printer, Shader,
    Stage, install_panic_hook,
};
pub use shaderdump_format::records::VersionInfo;
#[cfg(feature = "macros")]
pub use shaderdump_macros::{DebugFlags, DumpTypes, OptionValue, Options, shader_compile};
pub use stats::TrackingAllocator;

#[cfg(not(feature = "igc"))]
static DEFAULT: Registry = Registry::new("SHADERDUMP");

#[cfg(feature = "igc")]
static DEFAULT: Registry =
    Registry::new("SHADERDUMP").with_flags::<igc::IgcFlag>().with_dump_types::<igc::IgcDumpType>();

/// The default registry, with the prefix `SHADERDUMP`.
#[inline(always)]
pub fn registry() -> &'static Registry {
    &DEFAULT
}

/// The type parameters of [`Printer`] and [`Passes`], one for each way to print an IR. A host needs
/// them only to write out such a type, as in a field of a struct.
pub mod style {
    pub use crate::shader::{
        Boxed, ByClone, ByClosure, ByContext, ByDebug, ByDisplay, Verified, VerifiedWithContext,
    };
}

/// What the macros expand to. Not part of the stable API.
#[doc(hidden)]
pub mod __private {
    pub use crate::catalog::parse::variant_index;
    pub use crate::gate::{FAILURES, FULL};
    pub use crate::shader::{LentPass, LentStage, PassName, foreign, no_context, sources};
    // A `no_std` host cannot name `std` itself.
    pub use std::ffi::{OsStr, OsString};
    pub use std::{format, string::String};

    /// Returns the value of a skipped pass. The macros call this rather than `R::skipped`, so that
    /// a type that is no `PassResult` gets that trait's own error message.
    #[inline(always)]
    pub fn skipped<R: crate::PassResult>() -> R {
        R::skipped()
    }

    /// Calls `body` as an `FnOnce`, which lets the closure return what it borrows.
    #[inline(always)]
    pub fn call_once<T>(body: impl FnOnce() -> T) -> T {
        body()
    }
}

/// What the `shaderdump` command shares with the library. Not part of the stable API.
#[doc(hidden)]
pub mod internal {
    pub use crate::output::ImportedRun;
    pub mod machine {
        pub use crate::machine::{
            current_pid_space, is_held, is_private, make_temp_fallback, temp_fallback,
        };
    }
    pub mod settings {
        pub use crate::settings::{
            Inspected, RECORDED_OPTION, SHARED_PREFIX, key_of_variable, variable_sets,
        };
    }
}

/// Compiles and runs the code in the README and the manual.
#[cfg(all(doctest, feature = "macros"))]
#[doc = include_str!("../README.md")]
#[doc = include_str!("../docs/instrumenting.md")]
#[doc = include_str!("../docs/verifying.md")]
struct Manual;
