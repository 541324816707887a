//! From a place in a compiled shader back to its source. [`locate`] is the way in.
//!
//! [`directives`], [`map`] and [`archive`] are pure parsers. Only `search` opens files.

pub mod archive;
mod chain;
pub mod directives;
pub mod map;
mod mappings;
mod position;
mod search;
mod trail;

pub use map::Dialect;
pub use trail::{End, Shift, Step, Trail, Via};

use anyhow::{Context, Result};
use chain::Chain;
use search::Search;
use std::path::{Path, PathBuf};

/// A place in a shader file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum At {
    /// A byte, from 0.
    Offset(u64),
    /// A line, from 1. For SPIR-V, a line of the listing that `show` prints.
    Line(u32),
}

/// Which files may be opened because a shader or a map names them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Reach {
    /// Only the shader's own products and attachments, in its folder and through no link.
    #[default]
    Products,
    /// Any file: for a shader that the user has pointed at.
    Anywhere,
}

/// The default is safe for a shader of unknown origin.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Maps, or zips that hold them. They are preferred to those beside the shader.
    pub maps: Vec<PathBuf>,
    /// How many lines of the generated text precede the first line of its map.
    pub shift: Option<i32>,
    /// How to read every map, instead of telling by its fields.
    pub dialect: Option<Dialect>,
    /// Which shader, if the file is a zip of several.
    pub member: Option<String>,
    pub reach: Reach,
    /// Answer from the part of a SPIR-V module that comes before any damage.
    pub accept_damage: bool,
}

/// Follows `at` as far back as it goes. `file` is SPIR-V, text or Slang's zip.
///
/// Damaged input is an error. Absent line information is not: see [`Trail::end`].
pub fn locate(file: &Path, at: At, options: &Options) -> Result<Trail> {
    let (search, shader) = Search::open(file, options)?;
    Chain::new(search, options)
        .run(&shader, at)
        .with_context(|| format!("cannot locate in {}", shader.name))
}

/// The source of the byte that a failure blames, if the input says more than the offset does.
///
/// A failing input is often broken, and that is not news. A broken map gets a warning.
pub fn blamed(input: &Path, offset: u64) -> Option<Trail> {
    match locate(input, At::Offset(offset), &Options { accept_damage: true, ..Options::default() })
    {
        Ok(trail) => trail.steps.iter().any(|step| step.via != Via::Start).then_some(trail),
        Err(error) => {
            if error.is::<search::BadMap>() {
                crate::term::warn(format_args!("{error:#}"));
            }
            None
        }
    }
}
