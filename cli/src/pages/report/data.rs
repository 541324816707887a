//! What the page's scripts read. `assets/report/model.js` is the other side.
//!
//! [`Data`] is read when the page opens. Each shader's [`Detail`] is packed on its own, and unpacked
//! only when the reader goes there, so a page of many shaders opens as fast as one of few.

use crate::term::LinkTarget;
use serde::Serialize;
use shaderdump_format::hash::Hash;
use shaderdump_format::index::Outcome;
use shaderdump_store::analysis::facts::Fact;
use shaderdump_store::{Status, StepKind};
use std::collections::BTreeMap;

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

#[derive(Default, Serialize)]
pub struct Data {
    /// Of the run, or of A and of B.
    pub facts: Vec<Vec<Fact>>,
    pub notices: Vec<String>,
    /// These three count the shaders that are left out, too.
    pub total: usize,
    pub failed: usize,
    pub ns: u64,
    /// The largest, over all shaders.
    pub groups: Vec<Group>,
    pub more_groups: usize,
    pub times: Vec<Time>,
    /// The judgement of a change. Only a page of two runs has one.
    pub summary: Option<Vec<Card>>,
    pub shaders: Vec<Row>,
}

/// Shaders that went wrong in one way.
#[derive(Serialize)]
pub struct Group {
    pub status: Status,
    pub place: Option<String>,
    pub error: String,
    pub count: usize,
    pub distinct_inputs: usize,
}

/// The time in all runs of a pass or stage, without what they enclose.
#[derive(Serialize)]
pub struct Time {
    pub name: String,
    pub runs: u64,
    pub ns: u64,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Tone {
    Good,
    Bad,
    Warn,
    Dim,
}

#[derive(Serialize)]
pub struct Card {
    pub title: String,
    pub tone: Option<Tone>,
    pub chart: Option<Chart>,
    pub items: Vec<Item>,
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Item {
    Line(String),
    Table { titles: &'static [&'static str], rows: Vec<(Vec<String>, Option<LinkTarget>)> },
    More(usize),
}

/// The shaders that moved in one metric, from the most hurt to the most helped.
#[derive(Serialize)]
pub struct Chart {
    pub affected: usize,
    /// Evenly picked, if there are too many to draw.
    pub bars: Vec<Bar>,
}

#[derive(Serialize)]
pub struct Bar {
    pub name: String,
    pub hash: Hash,
    pub values: [f64; 2],
    /// `None` for a change from zero.
    pub percent: Option<f64>,
    pub is_hurt: bool,
}

/// A shader, as it is in B if there are two runs.
#[derive(Serialize)]
pub struct Row {
    pub name: String,
    pub hash: Hash,
    pub status: Status,
    pub ns: u64,
    pub passes: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure: Option<Failure>,
    /// Its group, and its rank there by the size of its input.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub group: Option<[usize; 2]>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub standing: Option<Standing>,
    /// The place of its [`Detail`] among the page's packs. `None` if there was no room.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub packed: Option<usize>,
}

/// What a change did to a shader.
#[derive(Clone, Serialize)]
pub struct Standing {
    pub tone: Tone,
    pub words: &'static str,
    /// The first step that differs.
    pub from: Option<String>,
    /// False if steps just before that one were not compared, or if threads raced.
    pub is_certain: bool,
}

#[derive(Serialize)]
pub struct Failure {
    pub place: String,
    pub error: String,
    pub offset: Option<u64>,
}

#[derive(Default, Serialize)]
pub struct Detail {
    /// Its compile in the run, or those in A and in B.
    pub sides: Vec<Option<Side>>,
    /// The steps of both sides beside each other, and the place among them of the first difference.
    pub rungs: Vec<Rung>,
    pub first: Option<usize>,
    #[serde(flatten)]
    pub library: Library,
}

/// What steps refer to by number.
#[derive(Default, Serialize)]
pub struct Library {
    pub texts: Vec<Text>,
    pub diffs: Vec<Diff>,
    /// For each text that is SPIR-V.
    pub anatomies: BTreeMap<usize, Anatomy>,
    pub source_lines: Vec<SourceLine>,
}

#[derive(Serialize)]
pub struct Side {
    pub status: Status,
    pub ns: u64,
    pub failure: Option<Failure>,
    pub steps: Vec<Step>,
    pub facts: Vec<Fact>,
    pub metrics: Vec<(String, f64)>,
    pub messages: Vec<String>,
    /// Where the failure lies.
    pub marks: Vec<Mark>,
}

/// A place in a step's dump, from 0. Columns count UTF-16 units, as scripts do.
#[derive(Clone, Copy, Serialize)]
pub struct Mark {
    pub step: usize,
    pub line: usize,
    pub column: Option<usize>,
    /// It is at an id that the error names, and not at an offset in the input.
    pub is_definition: bool,
}

#[derive(Serialize)]
pub struct Step {
    pub kind: StepKind,
    pub title: String,
    #[serde(skip_serializing_if = "is_default")]
    pub part: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub outcome: Option<Outcome>,
    #[serde(skip_serializing_if = "is_default")]
    pub depth: u32,
    /// Without what it encloses.
    #[serde(skip_serializing_if = "is_default")]
    pub ns: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub attached: bool,
    #[serde(flatten)]
    pub content: Content,
}

#[derive(Clone, Copy, Default, Serialize)]
pub struct Content {
    /// Its dump, in [`Library::texts`].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<usize>,
    /// The step whose dump this one is compared with.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub since: Option<usize>,
    /// With `since` and no change, the two dumps are the same.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub change: Option<Change>,
    /// It has a dump, for which there was no room.
    #[serde(skip_serializing_if = "is_default")]
    pub omitted: bool,
}

/// How an old and a new text differ.
#[derive(Clone, Copy, Serialize)]
pub struct Change {
    /// In [`Library::diffs`].
    pub diff: usize,
    /// `None` if there is nothing to gain by matching their ids.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub matched: Option<Matched>,
}

/// The new text in the ids of the old one, line for line, and its diff. That is empty if only ids
/// changed.
#[derive(Clone, Copy, Serialize)]
pub struct Matched {
    pub text: usize,
    pub diff: usize,
}

/// A step of A beside the same step of B. One side may lack it.
#[derive(Serialize)]
pub struct Rung {
    pub steps: [Option<usize>; 2],
    /// The steps whose dumps show the IR of each side at this point, where there are any.
    pub states: [Option<usize>; 2],
    /// Whether the IR is the same on both sides. `None` if neither dumps nor digests tell.
    pub is_same: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub change: Option<Change>,
}

#[derive(Serialize)]
#[serde(untagged)]
pub enum Text {
    Whole {
        language: String,
        lines: String,
    },
    /// An earlier text with a diff applied, whose new lines are `added`.
    Edited {
        base: usize,
        diff: usize,
        added: String,
    },
    /// Why there is no text.
    Note {
        note: String,
    },
}

/// For each change: its first old line, how many go, its first new line, and how many come.
pub type Diff = Vec<[usize; 4]>;

/// The structure of a module, by the lines of its listing.
#[derive(Serialize)]
pub struct Anatomy {
    pub functions: Vec<Function>,
    /// Each line from which another of [`Library::source_lines`] holds, or none does.
    pub origins: Vec<(usize, Option<usize>)>,
}

#[derive(Serialize)]
pub struct Function {
    pub name: Option<String>,
    pub line: usize,
    pub blocks: Vec<Block>,
}

/// As in [`flow::Node`](shaderdump_spirv::flow::Node).
#[derive(Serialize)]
pub struct Block {
    /// Its first line, and the one after its last.
    pub lines: [usize; 2],
    pub edges: Vec<(usize, String)>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub merge: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub continue_target: Option<usize>,
}

#[derive(Clone, PartialEq, Eq, Hash, Serialize)]
pub struct SourceLine {
    pub file: String,
    pub line: u32,
    pub text: Option<String>,
}
