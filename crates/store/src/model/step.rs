//! One thing that happened in a compile.

use serde::{Serialize, Serializer};
use shaderdump::DumpType;
use shaderdump_format::StepId;
use shaderdump_format::hash::Hash;
use shaderdump_format::index::Outcome;
use shaderdump_format::names::{INPUT_LABEL, NOTE_SUFFIX};
use std::borrow::Borrow;
use std::collections::HashSet;
use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

/// The dump type of a file beside a failing shader that is no state of its IR.
pub(crate) const ATTACHMENT: &str = "attachment";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum StepKind {
    Stage,
    Pass,
    Dump,
    Override,
    Message,
    Warning,
}

#[derive(Clone, Debug, Serialize)]
pub struct DumpFile {
    /// Open it with [`Shader::read`](super::Shader::read).
    pub path: Box<str>,
    pub dump_type: Name,
    pub bytes: u64,
    /// An index has the hash of each dump, and a failure's record has none.
    pub digest: Option<Hash>,
}

impl DumpFile {
    /// Without its folders.
    pub fn name(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or_default()
    }

    /// For a note, that of the IR that it stands in for.
    pub fn extension(&self) -> &str {
        let path = self.path.strip_suffix(NOTE_SUFFIX).unwrap_or(&self.path);
        path.rsplit('.').next().unwrap_or_default()
    }

    /// It says why the IR could not be printed, and is not that IR.
    pub fn is_note(&self) -> bool {
        self.path.ends_with(NOTE_SUFFIX)
    }

    pub fn is_attachment(&self) -> bool {
        &*self.dump_type == ATTACHMENT
    }
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Memory {
    pub allocations: u64,
    pub allocated_bytes: u64,
    pub peak_bytes: u64,
}

/// The hash of an IR, under `pass_digests`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Digest {
    pub extension: Name,
    pub hash: Hash,
}

/// A stage comes after what it encloses.
#[derive(Clone, Debug, Serialize)]
pub struct Step {
    pub kind: StepKind,
    /// For a message, the stage that it was written in.
    pub name: Name,
    pub run: u32,
    /// `None` for a step of the shader itself.
    pub part: Option<Name>,
    pub optional: bool,
    pub outcome: Option<Outcome>,
    pub depth: u32,
    pub thread: u32,
    pub start_ns: u64,
    pub ns: u64,
    pub dump_ns: u64,
    pub file: Option<DumpFile>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub digest: Option<Box<Digest>>,
    pub memory: Option<Box<Memory>>,
    /// A message, or an override's path.
    pub text: Option<Box<str>>,
}

impl Step {
    /// A first run that has no time and no file.
    pub fn new(kind: StepKind, name: Name) -> Self {
        Self {
            kind,
            name,
            run: 1,
            part: None,
            optional: false,
            outcome: None,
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

    /// `dce:2` or `dce:2@shade` for a pass, as in `SKIP`.
    pub fn title(&self) -> String {
        self.id().title()
    }

    pub fn id(&self) -> StepId<&str> {
        let run = (self.kind == StepKind::Pass || self.run > 1).then_some(self.run);
        StepId::new(&*self.name, run, self.part.as_deref())
    }

    pub fn is_input(&self) -> bool {
        self.kind == StepKind::Dump
            && &*self.name == INPUT_LABEL
            && self.run <= 1
            && self.part.is_none()
    }

    pub fn is_timed(&self) -> bool {
        matches!(self.kind, StepKind::Stage | StepKind::Pass)
    }

    /// When it and its dumping were over.
    pub fn end_ns(&self) -> u64 {
        self.start_ns + self.ns + self.dump_ns
    }

    /// Its file, if that is a form of the shader: not the list of messages, nor an attachment.
    pub fn artifact(&self) -> Option<&DumpFile> {
        let is_messages = |file: &DumpFile| &*file.dump_type == DumpType::DBG_MSG_TEXT.name();
        self.file.as_ref().filter(|file| !is_messages(file) && !file.is_attachment())
    }

    /// Its artifact, unless that is only a note.
    pub fn printed(&self) -> Option<&DumpFile> {
        self.artifact().filter(|file| !file.is_note())
    }

    /// It has a dump or a digest, by which it can be compared.
    pub fn shows_ir(&self) -> bool {
        self.printed().is_some() || self.digest.is_some()
    }

    /// A pass that is known to have left the IR as it was.
    pub fn changed_nothing(&self) -> bool {
        self.file.is_none()
            && matches!(
                self.outcome,
                Some(Outcome::Unchanged | Outcome::Skipped | Outcome::Abandoned)
            )
    }

    /// A pass that may have changed the IR, and left no dump of it.
    pub fn is_unseen(&self) -> bool {
        self.kind == StepKind::Pass && !self.changed_nothing() && self.printed().is_none()
    }
}

/// Gives `step` words for a name if it stands for no stage at all.
pub(crate) fn or_outside(step: StepId<&str>) -> StepId<&str> {
    if step.name.is_empty() && step.run.is_none() {
        return StepId { name: "(outside any stage)", ..step };
    }
    step
}

// Names that many steps repeat.

/// Shared text that is one pointer wide. A large run has millions of steps, each with three names.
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

/// Holds each name once.
#[derive(Default)]
pub(crate) struct Names(HashSet<Name>);

impl Names {
    pub fn shared(&mut self, text: &str) -> Name {
        self.0.get(text).cloned().unwrap_or_else(|| {
            let name = Name::from(text);
            self.0.insert(name.clone());
            name
        })
    }
}
