//! What the page's scripts read. `assets/report/model.js` is the other side.

use crate::analysis::facts::Fact;
use crate::store::{Status, StepKind};
use serde::Serialize;
use shaderdump::format::hash::Hash;
use shaderdump::format::index::Outcome;

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

#[derive(Default, Serialize)]
pub struct Data {
    pub facts: Vec<Fact>,
    pub notices: Vec<String>,
    /// These three count the shaders that are left out, too.
    pub total: usize,
    pub failed: usize,
    pub ns: u64,
    /// The largest, over all shaders.
    pub groups: Vec<Group>,
    pub more_groups: usize,
    pub times: Vec<Time>,
    pub shaders: Vec<Row>,
    pub texts: Vec<Text>,
    pub diffs: Vec<Diff>,
}

/// Shaders that went wrong in one way.
#[derive(Serialize)]
pub struct Group {
    pub status: Status,
    pub place: Option<String>,
    pub error: String,
    pub count: usize,
    pub distinct_inputs: usize,
    /// The row of the member with the smallest input. It is past the end if there was no room for it.
    pub smallest: usize,
}

/// The time in all runs of a pass or stage, without what they enclose.
#[derive(Serialize)]
pub struct Time {
    pub name: String,
    pub runs: u64,
    pub ns: u64,
}

#[derive(Serialize)]
pub struct Row {
    pub name: String,
    pub hash: Hash,
    pub status: Status,
    pub ns: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure: Option<Failure>,
    /// `None` if there was no room.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub detail: Option<Detail>,
}

#[derive(Serialize)]
pub struct Failure {
    pub place: String,
    pub error: String,
    pub offset: Option<u64>,
}

#[derive(Serialize)]
pub struct Detail {
    pub steps: Vec<Step>,
    pub facts: Vec<Fact>,
    pub metrics: Vec<(String, f64)>,
    pub messages: Vec<String>,
    /// Where in the input's text the failure lies.
    pub mark: Option<Mark>,
}

/// Both from 0. Columns count UTF-16 units, as scripts do.
#[derive(Clone, Copy, Serialize)]
pub struct Mark {
    pub line: usize,
    pub column: Option<usize>,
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
    /// Its dump, in [`Data::texts`].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<usize>,
    /// The step whose dump this one is compared with.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub since: Option<usize>,
    /// In [`Data::diffs`]. With `since` and no diff, the two dumps are the same.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub diff: Option<usize>,
    /// It has a dump, for which there was no room.
    #[serde(skip_serializing_if = "is_default")]
    pub omitted: bool,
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
