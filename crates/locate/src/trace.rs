//! The answer: each step back towards the source.

use super::source_map::MapDialect;
use serde::Serialize;
use shaderdump_format::text::{block, excerpt, one_line};
use std::fmt::{self, Display};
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

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct LineShift {
    pub lines: i32,
    pub guessed: bool,
}

/// What led to a step.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "via", rename_all = "snake_case")]
pub enum Via {
    /// The place asked for, in a text.
    Start,
    OpLine,
    DebugLine,
    LineDirective,
    Map {
        map: String,
        shift: Option<LineShift>,
    },
}

/// Lines and columns count from 1, and columns count characters.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct TraceStep {
    pub file: String,
    pub line: u32,
    pub column: Option<u32>,
    /// The line itself, if the file is at hand.
    pub text: Option<String>,
    #[serde(flatten)]
    pub via: Via,
}

/// Why a trail goes no further.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum TraceEnd {
    /// The last step is the source.
    Source,
    /// The module or a map says nothing about this place.
    Unmapped {
        why: String,
    },
    MissingMap {
        name: String,
        looked_for: Vec<String>,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct SourceTrace {
    /// In SPIR-V, the instruction at which the trail starts.
    pub instruction: Option<String>,
    pub steps: Vec<TraceStep>,
    pub end: TraceEnd,
    /// The answer depends on a `#line` that may not have been in force.
    pub uncertain: bool,
    /// Guesses that were made, and things that were not found.
    pub notes: Vec<String>,
}

impl Display for TraceStep {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", one_line(&self.file), self.line)?;
        self.column.map_or(Ok(()), |column| write!(f, ":{column}"))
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
    pub fn shown_text(&self) -> Option<String> {
        Some(block(&excerpt(self.text.as_deref()?.trim())).into_owned())
    }
}

impl SourceTrace {
    /// The original place, if the trail got there.
    pub fn source(&self) -> Option<&TraceStep> {
        self.steps.last().filter(|_| self.end == TraceEnd::Source)
    }

    /// The source and its text, or why there is none, on one line that is safe for a terminal.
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
