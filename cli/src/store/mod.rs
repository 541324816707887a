//! Reading what the library wrote: runs and failure folders. Nothing in them is trusted.

pub mod crashes;
pub mod failures;
pub mod files;
pub mod index;
pub mod place;
mod run;
mod shader;

pub use run::{Run, RunFiles};
pub use shader::{DumpFile, Failed, Memory, Shader, Status, Step, StepKind};
