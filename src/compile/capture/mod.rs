//! Keeps a shader safe while it compiles, and saves it when it fails.
//!
//! A failure is saved in two goes. [`Capture::report`] writes the input and the error, and runs none
//! of the host's printers, which may crash on a broken IR. [`Capture::complete`] then adds the IR
//! and the history, and calls the hooks. Later errors of the same compile are added to that folder.

mod blame;
mod case;
mod events;
mod evidence;
mod folder;
mod history;
mod trail;

pub(super) use case::ErrorReport;
pub(super) use events::Capture;
#[cfg(feature = "gpu")]
pub(crate) use evidence::CompileInputs;
pub(super) use evidence::Input;
