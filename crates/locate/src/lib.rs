//! Follows a place in a compiled shader back to its source line. [`locate`] is the way in.
//!
//! This crate is internal to the `shaderdump` command, and has no stable API. It prints nothing.
//!
//! The module `resolver` explains how a place is followed. It draws on `directives` and `numbering`
//! for `#line`, and on `source_map` for source maps. Only `search` opens files.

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

/// Follows the position `at` in `file` as far back as it goes. `file` is SPIR-V, text or Slang's
/// zip.
///
/// Damaged input is an error. Missing line information is not: [`SourceTrace::end`] reports it.
pub fn locate(file: &Path, at: ShaderPosition, options: &LocateOptions) -> Result<SourceTrace> {
    let (search, shader) = FileSearch::open(file, options)?;
    Resolver::new(search, options)
        .run(&shader, at)
        .with_context(|| format!("cannot locate in {}", shader.name))
}
