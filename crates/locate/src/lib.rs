//! From a place in a compiled shader back to its source. [`locate`] is the way in.
//!
//! [`directives`], [`map`] and [`archive`] are pure parsers. Only `search` opens files.

mod archive;
pub mod directives;
mod map;
mod mappings;
mod numbering;
mod position;
mod quotes;
mod request;
mod resolver;
mod search;
mod trace;

pub use archive::SlangZip;
pub use map::{MapDialect, SourceMap};
pub use quotes::EmbeddedLines;
pub use request::{FileAccess, LocateOptions, ShaderPosition};
pub use search::BadMap;
pub use trace::{LineShift, SourceTrace, TraceEnd, TraceStep, Via};

use anyhow::{Context, Result};
use resolver::Resolver;
use search::FileSearch;
use std::path::Path;

/// Follows `at` as far back as it goes. `file` is SPIR-V, text or Slang's zip.
///
/// Damaged input is an error. Absent line information is not: see [`SourceTrace::end`].
pub fn locate(file: &Path, at: ShaderPosition, options: &LocateOptions) -> Result<SourceTrace> {
    let (search, shader) = FileSearch::open(file, options)?;
    Resolver::new(search, options)
        .run(&shader, at)
        .with_context(|| format!("cannot locate in {}", shader.name))
}
