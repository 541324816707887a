//! Starts a user's command with settings, ends it, and records what it did.
//!
//! The command may be a compiler, or a shell script that runs a build tool that runs a compiler.
//! Either way its only link to us is the [`Environment`] that it inherits, and the files that the
//! library then writes.
//!
//! There are two ways to run a [`CommandLine`]. `shaderdump run` stands in for the command at the
//! terminal, and uses [`CommandLine::run_attached`]. The searches run a command hundreds of times
//! with nobody watching, and use [`CommandLine::run_contained`].

// Each group imports only from the groups below it.
mod recorder;

mod attached;
mod debugger;
mod script;

mod command;

mod capture;
#[cfg(unix)]
mod pseudo_terminal;
#[cfg(unix)]
mod relay;
mod tree;

#[cfg(unix)]
mod guard;
mod last_words;

mod allocator;
#[cfg(unix)]
mod descendants;
mod ending;
mod environment;
mod interrupt;
mod tail;

pub use allocator::release_large_blocks;
pub use attached::Observed;
pub use capture::last_lines;
pub use command::{CommandLine, ScratchDir, parse_timeout};
pub use debugger::{CrashSite, Debugger};
pub use ending::{Ending, Stopped, end_alike, pass_on};
pub use environment::{Environment, MAX_CONFIG_BYTES, PassSelector, list, parse_prefix};
#[cfg(unix)]
pub use guard::{forgo_guard, guarded};
pub use interrupt::{Interrupt, Interrupted};
pub use recorder::{CutShort, JobRecorder, RecordedJob, Silence, is_of_timeout_program};
pub use script::{Script, shell_words};
pub use shaderdump::internal::settings::SHARED_PREFIX;
pub use tail::Tail;

use anyhow::{Context, Result};
use rayon::prelude::*;
use std::num::NonZero;

/// Why a command may leave no run, and what to do about each cause.
pub const SILENCE_CAUSES: &str = "  \
- The compiler is a release build, which is stripped: use a debug build, or the feature `release`.
  - It heeds only its own prefix, or variables under that prefix beat ours: name that with --prefix.
  - It compiled nothing, or took its shaders from a cache: switch the cache off.
  - It runs where the variables do not reach, such as in a container or a build server.";

/// How many commands may run at once: the user's `--jobs`, or else one for each processor.
pub fn job_count(asked: Option<NonZero<usize>>) -> usize {
    asked.or_else(|| std::thread::available_parallelism().ok()).map_or(1, NonZero::get)
}

/// Calls `work` on up to `jobs` items at once, and returns the results in the order of `items`.
/// After an error, such as [`Interrupted`], no further item is begun.
///
/// `work` mostly waits for a child, so it gets a pool of `jobs` threads, whatever the number of
/// processors. The pool ends with this call, so `work` must not leave a child running.
pub fn map_parallel<T: Sync, R: Send>(
    items: &[T],
    jobs: usize,
    work: impl Fn(&T) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    // Rayon takes 0 to mean one thread for each processor.
    let threads = jobs.min(items.len()).max(1);
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build();
    let pool = pool.context("cannot start threads")?;
    // Each item is a task of its own, so that no item has to queue behind a command that hangs.
    pool.install(|| items.par_iter().with_max_len(1).map(&work).collect())
}
