//! Reads what the library `shaderdump` stores.
//!
//! A compiler that runs with `FAIL_DUMP_PATH=failures` saves each shader that fails in a folder
//! `failures/fail-<name>-<hash>`. This crate opens such a folder, so that your own tool can triage
//! it, or feed its input to a fuzzer or a reducer:
//!
//! ```
//! use shaderdump_format::SavedFailure;
//!
//! # let fixture = concat!(env!("CARGO_MANIFEST_DIR"), "/../../cli/tests/fixtures/format-1-ca5b12c");
//! # std::env::set_current_dir(fixture)?;
//! let failure = SavedFailure::open("failures/fail-poisoned.txt-427cf0d0c5c37b67")?;
//!
//! // Which shader failed, where, and why.
//! assert_eq!(failure.name(), "poisoned.txt");
//! assert_eq!(failure.step().to_string(), "fold:2");
//! assert_eq!(failure.errors(), ["cannot fold %20"]);
//!
//! // What it takes to compile the shader again.
//! assert_eq!(failure.read_input()?, b"call poison\n");
//! assert_eq!(failure.settings()["FLAGS"], "fail_history");
//!
//! // The IR that the second run of the pass `fold` left.
//! assert_eq!(failure.read_ir()?.unwrap(), b"body poison\nret\nnop\n");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Folders of every earlier release open too. A compile that crashes or hangs leaves no folder, but
//! two `running-*` files. `shaderdump list --json` reports those, and `docs/formats.md` in the
//! repository describes every stored file.
//!
//! The hidden modules hold the records and file names that the library, the command and the Vulkan
//! layer share. They are no stable API.
#![warn(missing_docs)]

#[doc(hidden)]
pub mod arguments;
#[doc(hidden)]
pub mod crash;
#[doc(hidden)]
pub mod ending;
#[cfg(feature = "read")]
mod failure;
#[cfg(feature = "read")]
#[doc(hidden)]
pub mod files;
#[doc(hidden)]
pub mod filter;
#[doc(hidden)]
pub mod hash;
#[doc(hidden)]
pub mod index;
#[doc(hidden)]
pub mod job;
#[doc(hidden)]
pub mod names;
#[doc(hidden)]
pub mod pipeline;
#[doc(hidden)]
pub mod records;
#[doc(hidden)]
pub mod spirv;
#[doc(hidden)]
pub mod stage_file;
mod step;
#[doc(hidden)]
pub mod text;
#[cfg(feature = "read")]
#[doc(hidden)]
pub mod upgrade;

pub use step::StepId;
#[cfg(feature = "read")]
pub use {failure::SavedFailure, files::ReadError};

/// The version of every stored format. It rises only when an older reader would misread a file.
pub const VERSION: u32 = 1;
