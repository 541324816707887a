//! What the library writes and the `shaderdump` command reads: records, names and filters.
//!
//! Not part of the stable API. The files themselves are stable: see `docs/formats.md`.

pub mod crash;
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

pub use step::StepId;

/// The version of every stored format. It rises only when an older reader would misread a file.
pub const VERSION: u32 = 1;
