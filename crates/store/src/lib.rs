//! Reading what the library wrote: runs and failure folders. Nothing in them is trusted.
//!
//! A compile leaves one of three traces: lines in a run's index, a saved failure's folder, or the
//! files of a compile in flight, which are what a crash leaves. Each is read into one [`Shader`], so
//! the rest of the command need not know which it has. A [`Collection`] is the shaders that a path
//! on the command line stands for, and [`select`] is the one way to choose among them.
//!
//! The store prints nothing. What it had to pass over comes back as [`Warnings`].

pub mod analysis;
pub mod clean;
pub mod compare;
pub mod diff;
pub mod evaluation;
pub mod gpu_crash;
mod listing;
mod model;
mod output;
mod read;
pub mod select;

pub use listing::{IdStyle, Listing};
pub use model::in_flight::{InFlight, InFlightState, OR_JUST_AFTER, OpenSteps};
pub use model::liveness::ProcessState;
pub use model::shader::{Origin, Part, Shader, Status, StepError};
pub use model::step::{Digest, DumpFile, Memory, Name, Step, StepKind};
pub use output::Output;
pub use read::Warnings;
pub use read::collection::Collection;
pub use read::failures::Failures;
pub use read::index::Index;
pub use read::lookup::Lookup;
pub use read::pair::{CollectionPair, Coverage, SideExtent};
pub use read::paths;
pub use read::run::{Progress, Run, RunFiles, only_newest};
