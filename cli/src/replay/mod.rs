//! Compiling a saved input again, and telling whether it fails in the same way.
//!
//! A [`TestCase`] is all that is taken from a saved failure: its input, its [`Symptom`], and a
//! [`ReplaySettings`] of the settings that held for it. The folder may be a stranger's, so its command line
//! and its paths are never used. A [`Runner`] runs the user's own command on the input, or on a
//! smaller one, in a scratch folder. What the library wrote there is read into an [`Attempt`].
//!
//! A command may compile other shaders too, or ignore the input. So a compile counts only if the
//! hash of its input, or the override that it took, shows that it is the one that was asked for.

// Each group imports only from the groups below it.
mod verdict;

mod instrumented;

mod compiler;

mod case;

mod settings;
mod symptom;

pub use case::{OverrideKey, TestCase};
pub use compiler::{Attempt, Trace};
pub use instrumented::{Runner, Trial};
pub use settings::{Deviations, ReplaySettings, Setting, parse_setting};
pub use symptom::{Symptom, SymptomMatcher};
pub use verdict::{Replay, ReplayVerdict, replay};
