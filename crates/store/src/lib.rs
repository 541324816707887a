//! Reads what the `shaderdump` library stored, and answers questions about it.
//!
//! This crate is internal to the `shaderdump` command and has no stable API. To read the stored
//! files from a program of your own, use `shaderdump-format`.
//!
//! A compile leaves one of three traces: lines in a run's index, the folder of a saved failure, or
//! the running files of a compile in flight, which are what a crash leaves. Each is read into a
//! [`Shader`], so the rest of the command need not know which trace it has.
//!
//! | Module | Job |
//! |---|---|
//! | [`evaluation`] | `stats A B`: which shaders a change broke, helped and hurt |
//! | [`compare`] | `diff`: the first pass at which two compiles differ |
//! | [`analysis`] | groups of failures, searches, totals and timelines within one run |
//! | [`clean`] | which files `clean` may delete |
//! | [`gpu_crash`] | finding and summarising the folders of GPU crashes |
//! | [`diff`], `listing` | a dump as text, and the diff of two dumps |
//! | [`text_ir`] | the ids, functions and blocks of NIR, LLVM IR, MLIR and the like |
//! | `read` | from a path to a [`Job`]: its commands, its [`Run`]s, its [`Failures`] and its GPU crashes |
//! | [`select`] | what a SHADER and a PASS on the command line mean |
//! | `model` | [`Shader`], [`Step`] and [`InFlight`], whether a process still lives, and how a job ended |
//! | `output` | writing a file whole or not at all |
//!
//! Nothing in a stored folder is trusted: it may be cut short, damaged or hostile. The crate prints
//! nothing. What a reader had to pass over comes back as [`Warnings`].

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
pub mod text_ir;

pub use listing::{IdStyle, Listing};
pub use model::ending::{ExitLine, JobEnding};
pub use model::in_flight::{InFlight, InFlightState, OpenSteps};
pub use model::liveness::ProcessState;
pub use model::shader::{AfterError, Origin, Part, Shader, Status, StepError};
pub use model::step::{Digest, DumpFile, Memory, Name, Step, StepKind};
pub use output::Output;
pub use read::Warnings;
pub use read::command::RecordedCommand;
pub use read::failures::Failures;
pub use read::index::Index;
pub use read::job::Job;
pub use read::job_files::JobFiles;
pub use read::lookup::Lookup;
pub use read::pair::{Coverage, JobPair};
pub use read::paths;
pub use read::run::{Progress, Run, RunFiles};
