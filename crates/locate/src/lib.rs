//! From a place in a compiled shader back to its source. [`locate`] is the way in.
//!
//! [`directives`], [`map`] and [`archive`] are pure parsers. Only `search` opens files.

pub mod archive;
mod chain;
pub mod directives;
pub mod map;
mod mappings;
mod numbering;
mod position;
mod quotes;
mod request;
mod search;
mod trail;

pub use map::Dialect;
pub use quotes::Quotes;
pub use request::{At, Options, Reach};
pub use search::BadMap;
pub use trail::{End, Shift, Step, Trail, Via};

use anyhow::{Context, Result};
use chain::Chain;
use search::Search;
use std::path::Path;

/// Follows `at` as far back as it goes. `file` is SPIR-V, text or Slang's zip.
///
/// Damaged input is an error. Absent line information is not: see [`Trail::end`].
pub fn locate(file: &Path, at: At, options: &Options) -> Result<Trail> {
    let (search, shader) = Search::open(file, options)?;
    Chain::new(search, options)
        .run(&shader, at)
        .with_context(|| format!("cannot locate in {}", shader.name))
}
