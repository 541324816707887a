//! Starting a user's command with settings, and stopping it.

mod command;
mod ending;
mod environment;
#[cfg(unix)]
mod family;
mod interrupt;
mod log;
mod pass;
mod scratch;
mod tree;
mod written;

pub use command::{CommandLine, Stopped, parse_timeout};
pub use ending::Ending;
pub use environment::{Environment, MAX_CONFIG_BYTES, list, parse_prefix};
pub use interrupt::{Interrupt, Interrupted};
pub use log::tail;
pub use pass::PassSelector;
pub use scratch::ScratchDir;
pub use shaderdump::internal::settings::SHARED_PREFIX;
pub use written::{FolderWatch, WrittenFiles};

/// Why a command may leave no run, and what to do about each cause.
pub const SILENCE_CAUSES: &str = "  \
- The compiler is a release build, which is stripped: use a debug build, or the feature `release`.
  - It heeds only its own prefix, or variables under that prefix beat ours: name that with --prefix.
  - It compiled nothing, or took its shaders from a cache: switch the cache off.
  - It runs where the variables do not reach, such as in a container or a build server.";
