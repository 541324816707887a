//! Turns environment variables, the settings file and the host's calls into the settings of one
//! shader.
//!
//! The same setting can come from several sources, and a `[shader]` section of the file makes the
//! result depend on the shader. The host may also change a setting while other threads compile. So
//! the sources are not merged as they are read. Instead:
//!
//! - [`Change::parse`] turns each `NAME=value`, whatever its source, into typed [`Change`]s.
//! - [`Layers`] keeps those changes in order of precedence. From lowest to highest, that is the
//!   file, the file's sections, the environment, and calls.
//! - [`Layers::with_sections`] applies the changes to the defaults in that order, leaving out the
//!   sections that do not match. The result is a [`Settings`].
//!
//! For example, take `SHADERDUMP_FLAGS=-dumps` with this file:
//!
//! ```text
//! FLAGS = dumps, mem_stats
//! [shader blur*]
//! SKIP = dce
//! ```
//!
//! Every shader gets `mem_stats`, and none gets `dumps`, because the variable is applied after the
//! file. Only shaders whose names start with `blur` skip `dce`.
//!
//! These invariants hold:
//!
//! - Settings are snapshots. [`Layers::with`] returns new layers and leaves the old ones alone, and
//!   a shader keeps the `Settings` that it began with.
//! - A bad value, or a bad item in a list, is reported and affects nothing else.
//! - Nothing here prints. Warnings are collected in [`SettingsNotices`] for the registry to report.
//! - There is one parser. The `shaderdump` command reads settings through [`Inspected`], so it
//!   always agrees with the library.
//!
//! To add a setting, give it a [`Key`](key::Key), a `Change` and a field of `Settings`. The
//! `match`es that then fail to compile are the places to fill in. Also decide whether
//! `Change::check_in_build` and `Change::is_allowed_in_section` should accept it.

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
pub(crate) use layers::{Layers, SettingsNotices};
pub(crate) use resolved::Settings;
