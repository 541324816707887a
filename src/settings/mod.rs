//! From the environment, the settings file and calls to the settings of one shader.

mod change;
mod environment;
mod file;
mod help;
mod key;
mod layers;
mod resolved;
mod scalars;
pub(crate) mod text_file;

pub(crate) use change::Change;
pub(crate) use environment::Prefixes;
pub(crate) use help::help;
pub(crate) use layers::{Layers, Remarks};
pub(crate) use resolved::Settings;
pub(crate) use scalars::FunctionListMode;
