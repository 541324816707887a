//! Compiles a saved input again, and tells whether it fails in the same way.
//!
//! `shaderdump replay failures -- cc {}` takes these steps for each failure, and `reduce` repeats the
//! middle ones for each smaller input:
//!
//! 1. A [`Compiler`] loads the failure into a [`TestCase`]: the input, the [`Symptom`] and the
//!    [`ReplaySettings`]. The folder may be a stranger's, so the recorded command is never run.
//! 2. A [`Runner`] has the compiler make a [`Try`]: one run on one input, in a scratch folder.
//! 3. The compiler reads what the run left into a [`TryResult`].
//! 4. A [`SymptomMatcher`] compares the symptoms in that result with the saved one.
//! 5. A [`Replayer`] gives the [`ReplayVerdict`].

// Each group imports only from the groups below it.
mod stock;
mod verdict;

mod batch_runner;
mod header_hashes;
mod instrumented;

mod compiler;

mod case;

mod unsaved;

mod batch;
mod settings;
mod symptom;

mod message;

pub use case::{Companion, TestCase, as_it_recurred, by_death, path_of};
pub use compiler::{CompileStatus, Compiler, DEFAULT_TIMEOUT, InputRoute, Runner, Try, TryResult};
pub use header_hashes::save_header_hashes;
pub use instrumented::{InstrumentedCommand, prepare_instrumented, run_instrumented};
pub use message::mask_ids_and_positions;
pub use settings::{Deviations, Setting, parse_setting};
pub use stock::{Probe, StockCommand};
pub use symptom::{Compared, Symptom, SymptomMatcher};
pub use verdict::{Replay, ReplayVerdict, Replayer};
