//! What a caller asks to have located, and how.

use super::map::MapDialect;
use std::path::PathBuf;

/// A place in a shader file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ShaderPosition {
    /// A byte, from 0.
    Offset(u64),
    /// A line, from 1. For SPIR-V, a line of the listing that `show` prints.
    Line(u32),
}

/// Which files may be opened because a shader or a map names them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum FileAccess {
    /// Only the shader's own products and attachments, in its folder and through no link.
    #[default]
    OwnFiles,
    /// Any file: for a shader that the user has pointed at.
    AnyFile,
}

/// The default is safe for a shader of unknown origin.
#[derive(Clone, Debug, Default)]
pub struct LocateOptions {
    /// Maps, or zips that hold them. They are preferred to those beside the shader.
    pub maps: Vec<PathBuf>,
    /// How many lines of the generated text precede the first line of its map.
    pub shift: Option<i32>,
    /// How to read every map, instead of telling by its fields.
    pub dialect: Option<MapDialect>,
    /// Which shader, if the file is a zip of several.
    pub member: Option<String>,
    pub file_access: FileAccess,
    /// Answer from the part of a SPIR-V module that comes before any damage.
    pub accept_damage: bool,
}
