//! [`Step`], one thing that happened in a compile, with its dump and its names.
//!
//! A large run has millions of steps in memory at once, so `Step` is kept small: its names are
//! shared, and its rare fields are boxed.

use serde::{Serialize, Serializer};
use shaderdump::DumpType;
use shaderdump_format::StepId;
use shaderdump_format::hash::Hash;
use shaderdump_format::index::{FRAGMENT, Outcome};
use shaderdump_format::names::{INPUT_LABEL, NOTE_SUFFIX, before_label};
use std::borrow::Borrow;
use std::collections::HashSet;
use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

/// The dump type of a file that is saved beside a failing shader, and is no state of the IR.
pub(crate) const ATTACHMENT: &str = "attachment";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum StepKind {
    Stage,
    Pass,
    /// A change to the IR between two passes. It is named after the pass that follows it.
    Edit,
    Dump,
    Override,
    Message,
    Warning,
}

/// A file that a step wrote.
#[derive(Clone, Debug, Serialize)]
pub struct DumpFile {
    /// Relative to the run or the failure folder. Open it with
    /// [`Shader::read`](crate::Shader::read).
    pub path: Box<str>,
    pub dump_type: Name,
    pub bytes: u64,
    /// The hash of the file. An index has one for each dump, and a failure's record has none.
    pub digest: Option<Hash>,
}

impl DumpFile {
    /// The last component of `path`.
    pub fn name(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or_default()
    }

    /// The extension of the file. For a note, this is the extension of the IR that is missing.
    pub fn extension(&self) -> &str {
        let path = self.path.strip_suffix(NOTE_SUFFIX).unwrap_or(&self.path);
        path.rsplit('.').next().unwrap_or_default()
    }

    /// Whether the file is a note, which says why the IR could not be printed and holds no IR.
    pub fn is_note(&self) -> bool {
        self.path.ends_with(NOTE_SUFFIX)
    }

    pub fn is_attachment(&self) -> bool {
        &*self.dump_type == ATTACHMENT
    }
}

/// What a step or a compile allocated.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Memory {
    pub allocations: u64,
    pub allocated_bytes: u64,
    pub peak_bytes: u64,
}

/// The hash of an IR, which needs no dump.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Digest {
    pub extension: Name,
    pub hash: Hash,
}

/// A stage, a run of a pass, a dump, an override or a message.
///
/// A step is recorded when it ends, so a stage comes after the steps that it encloses.
#[derive(Clone, Debug, Serialize)]
pub struct Step {
    pub kind: StepKind,
    /// For a message, this is the name of the stage that the message was written in.
    pub name: Name,
    /// Counts the steps of this name in the sequence, from 1.
    pub run: u32,
    /// `None` for a step of the shader itself.
    pub part: Option<Name>,
    pub optional: bool,
    pub outcome: Option<Outcome>,
    /// The pass reported no change, and its IR was not hashed to check that.
    pub believed: bool,
    /// The pass is only `believed` because a log does not print all of its IR. What is printed has not changed.
    #[serde(skip)]
    pub has_same_text: bool,
    /// The `file:line` of a pass's call in the compiler. For an edit, that of the next pass.
    pub location: Option<Name>,
    /// The order of the step among all that an index has of its compile, whatever their parts.
    #[serde(skip)]
    pub position: u32,
    pub depth: u32,
    pub thread: u32,
    pub start_ns: u64,
    /// The time of the step's own work and of the steps that it encloses, without `dump_ns`.
    pub ns: u64,
    pub dump_ns: u64,
    pub file: Option<DumpFile>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub digest: Option<Box<Digest>>,
    pub memory: Option<Box<Memory>>,
    /// The text of a message or a warning, the path of an override, or the label of a fragment's loop.
    pub text: Option<Box<str>>,
}

impl Step {
    /// Makes a first run of `name` that has no time and no file.
    pub fn new(kind: StepKind, name: Name) -> Self {
        Self {
            kind,
            name,
            run: 1,
            part: None,
            optional: false,
            outcome: None,
            believed: false,
            has_same_text: false,
            location: None,
            position: 0,
            depth: 0,
            thread: 0,
            start_ns: 0,
            ns: 0,
            dump_ns: 0,
            file: None,
            digest: None,
            memory: None,
            text: None,
        }
    }

    /// The text of [`id`](Self::id), such as `dce:2@shade`, as the setting `SKIP` takes it.
    pub fn title(&self) -> String {
        self.id().title()
    }

    /// The id of the step. A pass or an edit always has a run number, and any other step only when
    /// it repeats.
    pub fn id(&self) -> StepId<&str> {
        let run = (self.is_pass_or_edit() || self.run > 1).then_some(self.run);
        StepId::new(&*self.name, run, self.part.as_deref())
    }

    /// Whether this is the dump of the shader's input.
    pub fn is_input(&self) -> bool {
        self.kind == StepKind::Dump
            && &*self.name == INPUT_LABEL
            && self.run <= 1
            && self.part.is_none()
    }

    /// Whether the step can be the cause of a change to the IR.
    pub fn is_pass_or_edit(&self) -> bool {
        matches!(self.kind, StepKind::Pass | StepKind::Edit)
    }

    /// Whether this is only the hash of an IR before a pass, which is of use only in a comparison.
    pub fn is_bare_digest(&self) -> bool {
        self.kind == StepKind::Dump && self.file.is_none() && self.digest.is_some()
    }

    /// Whether this is a bare digest which shows that the IR is no longer that of `dump`.
    pub(crate) fn contradicts(&self, dump: &DumpFile) -> bool {
        let differs =
            |ir: &Digest| *ir.extension == *dump.extension() && Some(ir.hash) != dump.digest;
        self.is_bare_digest() && self.digest.as_deref().is_some_and(differs)
    }

    /// Whether this is the IR before a pass, which the library records only in some modes.
    pub fn is_ir_before_pass(&self) -> bool {
        self.kind == StepKind::Dump && self.name.starts_with(&before_label(""))
    }

    pub fn is_timed(&self) -> bool {
        matches!(self.kind, StepKind::Stage | StepKind::Pass)
    }

    /// The time at which both the step and its dumping were over.
    pub fn end_ns(&self) -> u64 {
        self.start_ns + self.ns + self.dump_ns
    }

    /// Returns `file` if that is a form of the shader, and not the list of messages, an
    /// attachment or a fragment.
    pub fn artifact(&self) -> Option<&DumpFile> {
        let is_messages = |file: &DumpFile| &*file.dump_type == DumpType::DBG_MSG_TEXT.name();
        self.file
            .as_ref()
            .filter(|file| !is_messages(file) && !file.is_attachment() && self.fragment().is_none())
    }

    /// Returns `file` if that holds only a piece of the IR, as when LLVM prints one loop or a log is cut short.
    pub fn fragment(&self) -> Option<&DumpFile> {
        self.file.as_ref().filter(|file| &*file.dump_type == FRAGMENT)
    }

    /// Whether this is an edit that only stands for what passes in other sequences did to this one's IR.
    pub fn is_elsewhere(&self) -> bool {
        self.kind == StepKind::Edit && self.file.is_none() && self.outcome == Some(Outcome::Done)
    }

    /// Returns the [`artifact`](Self::artifact), unless that is only a note.
    pub fn printed(&self) -> Option<&DumpFile> {
        self.artifact().filter(|file| !file.is_note())
    }

    /// Whether the step has a dump or a digest, by which its IR can be compared.
    pub fn shows_ir(&self) -> bool {
        self.printed().is_some() || self.digest.is_some()
    }

    /// Whether this is a pass that is known, or [`believed`](Self::believed), to have left the IR as it was.
    pub fn changed_nothing(&self) -> bool {
        (self.file.is_none() || self.fragment().is_some())
            && matches!(
                self.outcome,
                Some(Outcome::Unchanged | Outcome::Skipped | Outcome::Abandoned)
            )
    }

    /// Whether this is a pass or an edit that may have changed the IR, and left no dump of it. The
    /// rest of the crate calls such a step "unseen".
    pub fn is_unseen(&self) -> bool {
        self.is_pass_or_edit() && !self.changed_nothing() && self.printed().is_none()
    }

    /// Whether this is a pass that claims to have changed nothing, with no hash to show it. If a later
    /// dump differs, this pass may be the cause.
    pub fn is_unchecked(&self) -> bool {
        (self.believed && !self.has_same_text)
            || (self.outcome == Some(Outcome::Abandoned) && self.digest.is_none())
    }
}

/// The name that is shown for an error or a crash that happened while no step was open.
pub(crate) const OUTSIDE_ANY_STAGE: &str = "(outside any stage)";

/// Shared text that is one pointer wide. A `Step` holds up to three names, and `Arc<str>` would
/// take two words for each.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Name(Arc<Box<str>>);

impl From<&str> for Name {
    fn from(text: &str) -> Self {
        Self(Arc::new(text.into()))
    }
}

impl Deref for Name {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl Borrow<str> for Name {
    fn borrow(&self) -> &str {
        self
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self)
    }
}

impl Serialize for Name {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.serialize_str(self)
    }
}

/// Holds each distinct [`Name`] once.
#[derive(Default)]
pub(crate) struct NameInterner(HashSet<Name>);

impl NameInterner {
    pub fn intern(&mut self, text: &str) -> Name {
        if let Some(name) = self.0.get(text) {
            return name.clone();
        }
        let name = Name::from(text);
        self.0.insert(name.clone());
        name
    }
}
