//! Reading what the library wrote: runs and failure folders. Nothing in them is trusted.
//!
//! A compile leaves one of three traces: lines in a run's index, a saved failure's folder, or the
//! files of a compile in flight, which are what a crash leaves. Each is read into one [`Shader`], so
//! the rest of the command need not know which it has. A [`Collection`] is the shaders that a path
//! on the command line stands for, and [`select`] is the one way to choose among them.
//!
//! The store prints nothing. What it had to pass over comes back as [`Warnings`].

pub mod analysis;
mod collection;
pub mod crashes;
pub mod failures;
pub mod index;
pub mod job;
pub mod liveness;
pub mod lookup;
mod name;
mod output;
pub mod place;
mod run;
mod saved;
pub mod select;
mod shader;
mod sides;
mod step;
pub mod sweep;
mod trail;
mod warnings;
mod whereabouts;

pub use collection::Collection;
pub use name::Name;
pub use output::Output;
pub use run::{Progress, Run, RunFiles};
pub use shader::{Failed, Origin, Part, Shader, Status, place_title};
pub use sides::{Coverage, Reach, Sides};
pub use step::{Digest, DumpFile, Memory, Step, StepKind};
pub use warnings::Warnings;
pub use whereabouts::{OR_JUST_AFTER, Whereabouts};
