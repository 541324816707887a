//! A line of `index.jsonl`.

use crate::hash::{Hash, ShaderId};
use serde::{Deserialize, Serialize};
use std::borrow::Cow;

/// The `dump_type` of a file that holds only a piece of an IR, such as one loop. It is also the `extension` of
/// such a piece's digest.
pub const FRAGMENT: &str = "fragment";
/// The names of two lines of the kind [`Kind::PrintOption`] that readers act on.
pub const PRINTS_BEFORE_PASSES: &str = "prints before passes";
pub const CHOSEN_PASSES: &str = "so few passes that they may be chosen by name";

/// What a line records. `docs/formats.md` lists the fields of each.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// The first line.
    Run,
    /// A compile began.
    Shader,
    Stage,
    Pass,
    /// The IR changed between two passes, by code that is in neither.
    Edit,
    Dump,
    Override,
    /// The host attached a file. It is saved only if the shader fails, so this has just its hash.
    Attachment,
    Message,
    Warning,
    Counter,
    Metric,
    Failure,
    /// The log that the compile was imported from ends in a crash.
    Crash,
    /// The shader failed again after its first error.
    LaterError,
    /// The host withdrew the errors so far of the shader, or of one part.
    Recovered,
    /// A handle from `Shader::part` ended. One part may have several.
    Part,
    /// Passes of the shader, or of one part, ran on several threads at once. Their run numbers and
    /// the order of their dumps then depend on timing.
    Race,
    /// The log that the compile was imported from was printed with this option.
    PrintOption,
    /// A compile ended.
    End,
    /// The budget ran out: nothing later was recorded.
    Cut,
    /// The process exits in the normal way, or the library has closed the index.
    Exit,
    /// A kind from a later release.
    #[default]
    #[serde(other)]
    Unknown,
}

/// How a pass, a stage or a compile ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Changed,
    Unchanged,
    /// Ran to its end. For a pass: without saying whether it changed the IR.
    Done,
    Skipped,
    /// Left by `?`, `return` or `break`.
    Left,
    /// Given up without harm to the shader.
    Abandoned,
    Failed,
    /// Changed the IR and reported that it had not.
    Misreported,
    /// Marks an entry of a failure's `passes` that is no pass, but a [`Kind::Edit`].
    Edited,
    #[serde(other)]
    Unknown,
}

impl Outcome {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Changed => "changed",
            Self::Unchanged => "unchanged",
            Self::Done => "done",
            Self::Skipped => "skipped",
            Self::Left => "left",
            Self::Abandoned => "abandoned",
            Self::Failed => "failed",
            Self::Misreported => "misreported",
            Self::Edited => "edited",
            Self::Unknown => "unknown",
        }
    }
}

/// All kinds share one flat shape, so a line parses in one step and SQL sees one table.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Line<'a> {
    pub kind: Kind,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub format: Option<u32>,
    /// Numbers the compile within its run. Lines of parallel compiles interleave.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub id: Option<u64>,
    #[serde(default, borrow, skip_serializing_if = "str::is_empty")]
    pub name: Cow<'a, str>,
    /// The part that this belongs to. `None` for the shader itself.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub part: Option<Cow<'a, str>>,
    /// On the first line: the process holds a lock on the index while it lives.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub locked: Option<bool>,
    /// On the first line: the index gets a [`Kind::Exit`] unless its process dies.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub records_exit: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hash: Option<Hash>,
    /// See [`FailureRecord::other_shaders`](crate::records::FailureRecord::other_shaders).
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub other_shaders: Option<Hash>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub variant: Option<Cow<'a, str>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub corpus: Option<Cow<'a, str>>,
    /// Counts the passes or dumps of this name in the shader or the part, from 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub run: Option<u32>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub optional: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub outcome: Option<Outcome>,
    /// For a pass, the `file:line` of its call in the compiler.
    #[serde(default, borrow, skip_serializing_if = "str::is_empty")]
    pub location: Cow<'a, str>,
    /// For a shader: it was read from a compiler's log, and not recorded by the library.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub imported: bool,
    /// For a shader: its IR is hashed before and after each pass, wherever it is dumped or digested. For a pass:
    /// the compiler has compared the IR itself. For the end of a log: the user says that it has every pass.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub exact: bool,
    /// For an unchanged pass of a log: the print is the same, but refers to definitions that it lacks. For the end: no
    /// print has those definitions as the last passes left them.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub text_only: bool,
    /// How many stages and passes enclose this one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub depth: Option<u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub thread: Option<u32>,
    /// Nanoseconds from the start of the run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub start_ns: Option<u64>,
    /// The duration, without the time spent dumping.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ns: Option<u64>,
    /// The time spent dumping within this stage, pass or compile.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub dump_ns: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub allocations: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub allocated_bytes: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub peak_bytes: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub dump_type: Option<Cow<'a, str>>,
    /// The dump, relative to the index's folder, with `/` between folder and file.
    #[serde(default, borrow, skip_serializing_if = "str::is_empty")]
    pub file: Cow<'a, str>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bytes: Option<u64>,
    /// The hash of the dump's bytes, or of the IR after a pass.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub digest: Option<Hash>,
    /// The extension of the IR that `digest` is of. With this field, there may be no `file`.
    #[serde(default, borrow, skip_serializing_if = "str::is_empty")]
    pub extension: Cow<'a, str>,
    /// A file or folder outside the run: an override, or a failure's folder.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub path: Option<Cow<'a, str>>,
    /// A message, or a failure's error.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub text: Option<Cow<'a, str>>,
    /// A failure's byte offset into the input.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub offset: Option<u64>,
    /// For an error, as in [`FailureRecord`](crate::records::FailureRecord).
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub after: Option<Cow<'a, str>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub may_belong_to: Vec<ShaderId>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub value: Option<f64>,
    /// For a metric.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub higher_is_better: bool,
}

impl<'a> Line<'a> {
    pub fn new(kind: Kind, name: &'a str) -> Self {
        Self { kind, name: Cow::Borrowed(name), ..Self::default() }
    }
}
