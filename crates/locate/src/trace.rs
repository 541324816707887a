//! What a caller passes to [`locate`](crate::locate), and the trace that it gets back.

use super::source_map::MapDialect;
use serde::Serialize;
use shaderdump_format::text::{block, excerpt, one_line};
use std::fmt::{self, Display};
use std::path::PathBuf;

/// A place in a shader file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ShaderPosition {
    /// A byte offset, counted from 0.
    Offset(u64),
    /// A line, counted from 1. For SPIR-V, it is a line of the listing that `shaderdump show`
    /// prints.
    Line(u32),
}

/// Which files may be opened because a shader or a map names them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum FileAccess {
    /// Only the shader's own outputs and attachments. They must lie in its folder, and no link is
    /// followed.
    #[default]
    OwnFiles,
    /// Any file. This suits a shader that the user has named.
    AnyFile,
}

/// How to locate. The default is safe for a shader of unknown origin.
#[derive(Clone, Debug, Default)]
pub struct LocateOptions {
    /// Source maps, or zips that hold them. They are preferred to the maps beside the shader.
    pub maps: Vec<PathBuf>,
    /// How many lines of the generated text precede the first line of its map.
    pub shift: Option<i32>,
    /// How to read every map. With `None`, each map's fields decide.
    pub dialect: Option<MapDialect>,
    /// Which shader to take, if the file is a zip of several.
    pub member: Option<String>,
    pub file_access: FileAccess,
    /// Whether to answer from the part of a damaged SPIR-V module that comes before the damage.
    pub accept_damage: bool,
}

/// How many lines at the start of a generated text its source map leaves out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct LineShift {
    pub lines: i32,
    pub guessed: bool,
}

/// What led from the previous step to this one.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "via", rename_all = "snake_case")]
pub enum Via {
    /// This is the position that was asked for, in a text file.
    Start,
    OpLine,
    DebugLine,
    LineDirective,
    Map {
        map: String,
        shift: Option<LineShift>,
    },
}

/// One position on the way to the source. Lines and columns count from 1, and columns count
/// characters.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct TraceStep {
    pub file: String,
    pub line: u32,
    pub column: Option<u32>,
    /// The text of the line, if the file could be read.
    pub text: Option<String>,
    #[serde(flatten)]
    pub via: Via,
}

/// Why a trace goes no further.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum TraceEnd {
    /// The last step is the source.
    Source,
    /// The module or a map says nothing about the last position.
    Unmapped { why: String },
    /// The last step is in obfuscated code, whose map was not found.
    MissingMap { name: String, looked_for: Vec<String> },
}

/// The way from a position in a compiled shader towards its source.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct SourceTrace {
    /// For SPIR-V, a description of the instruction at which the trace starts.
    pub instruction: Option<String>,
    pub steps: Vec<TraceStep>,
    pub end: TraceEnd,
    /// Whether the answer depends on a `#line` that may not have been in force.
    pub uncertain: bool,
    /// Guesses that were made, and things that were not found.
    pub notes: Vec<String>,
}

impl Display for TraceStep {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", one_line(&self.file), self.line)?;
        if let Some(column) = self.column {
            write!(f, ":{column}")?;
        }
        Ok(())
    }
}

impl Display for Via {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Start => f.write_str("as asked"),
            Self::OpLine => f.write_str("by OpLine"),
            Self::DebugLine => f.write_str("by DebugLine"),
            Self::LineDirective => f.write_str("by #line"),
            Self::Map { map, shift } => {
                write!(f, "by {}", one_line(map))?;
                match shift {
                    Some(LineShift { lines, guessed: true }) => {
                        write!(f, ", with a guessed shift of {lines} (--shift sets it)")
                    }
                    Some(LineShift { lines, .. }) => write!(f, ", with a shift of {lines}"),
                    None => Ok(()),
                }
            }
        }
    }
}

impl TraceStep {
    /// Returns the line's text, trimmed, shortened and safe to print on a terminal.
    pub fn shown_text(&self) -> Option<String> {
        Some(block(&excerpt(self.text.as_deref()?.trim())).into_owned())
    }
}

impl SourceTrace {
    /// Returns the position in the original source, if the trace got that far.
    pub fn source(&self) -> Option<&TraceStep> {
        if self.end == TraceEnd::Source { self.steps.last() } else { None }
    }

    /// Returns the source position and its text, or the reason why there is none, as one line that
    /// is safe to print on a terminal.
    pub fn summary(&self) -> String {
        let Some(source) = self.source() else { return self.headline() };
        let is_guess = |step: &TraceStep| {
            matches!(step.via, Via::Map { shift: Some(LineShift { guessed: true, .. }), .. })
        };
        let guess = if self.steps.iter().any(is_guess) { " (shift guessed)" } else { "" };
        let text = source.shown_text().map_or(String::new(), |text| format!(": {text}"));
        let doubt = if self.uncertain { " (uncertain)" } else { "" };
        format!("{source}{guess}{doubt}{text}")
    }

    /// Returns the source position, or the reason why there is none.
    pub fn headline(&self) -> String {
        match &self.end {
            TraceEnd::Source => self.source().map(TraceStep::to_string).unwrap_or_default(),
            TraceEnd::Unmapped { why } => format!("no source line: {}", one_line(why)),
            TraceEnd::MissingMap { name, .. } => {
                format!("no source line: the map {} is missing", one_line(name))
            }
        }
    }
}
