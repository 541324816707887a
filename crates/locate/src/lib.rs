//! From a place in a compiled shader back to its source. [`locate`] is the way in.
//!
//! [`directives`], [`map`] and [`archive`] are pure parsers. Only `search` opens files.

mod directives;
mod numbering;
mod position;
mod resolver;
mod search;
mod source_map;
mod trace;

pub use directives::{EmbeddedLines, numbered_lines};
pub use search::{BadMap, SlangZip};
pub use source_map::{MapDialect, SourceMap};
pub use trace::{
    FileAccess, LineShift, LocateOptions, ShaderPosition, SourceTrace, TraceEnd, TraceStep, Via,
};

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
