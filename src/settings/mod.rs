//! From the environment, the settings file and calls to the settings of one shader.
//!
//! Whatever its source, a `NAME=value` becomes typed [`Change`]s in one place, `change.rs`. A bad
//! item of a list costs only itself. [`Layers`] keeps the changes in their order of strength, and
//! applies them to give the [`Settings`] of one shader. The `shaderdump` command reads settings
//! through [`Inspected`], so it always agrees with the library.

mod change;
mod environment;
mod file;
mod inspect;
mod key;
mod layers;
mod resolved;
pub(crate) mod text_file;

pub use change::RECORDED_OPTION;
pub(crate) use change::{Change, FunctionListMode};
pub use environment::SHARED_PREFIX;
pub(crate) use environment::{Prefixes, process_variables};
pub use inspect::{Inspected, key_of_variable, variable_sets};
pub(crate) use key::help;
pub(crate) use layers::{Layers, Remarks};
pub(crate) use resolved::Settings;
