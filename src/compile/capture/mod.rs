//! Keeps a shader safe while it compiles, and saves it when it fails.
//!
//! A failure is saved in two goes. [`Capture::report`] writes the input and the error, and runs none
//! of the host's printers, which may crash on a broken IR. [`Capture::complete`] then adds the IR
//! and the history, and calls the hooks. Later errors of the same compile are added to that folder.

mod blame;
mod evidence;
mod failure;
mod folder;
mod history;
mod trail;

#[cfg(feature = "gpu")]
pub(crate) use evidence::Exhibits;
pub(super) use evidence::Input;
pub(super) use failure::{Capture, ErrorReport};
