//! What the library writes and the `shaderdump` command reads: records, names and filters.
//!
//! Not part of the stable API. The files themselves are stable: see `docs/formats.md`.

pub mod crash;
#[cfg(feature = "read")]
mod failure;
#[cfg(feature = "read")]
pub mod files;
pub mod filter;
pub mod hash;
pub mod index;
pub mod names;
pub mod pipeline;
pub mod records;
pub mod spirv;
pub mod stage_file;
mod step;
pub mod text;
#[cfg(feature = "read")]
pub mod upgrade;

pub use step::StepId;
#[cfg(feature = "read")]
pub use {failure::SavedFailure, files::ReadError, upgrade::RecordedSettings};

/// The version of every stored format. It rises only when an older reader would misread a file.
pub const VERSION: u32 = 1;
