//! The JSON that the report's scripts read. `assets/report/data.js` has the same types for them.
//!
//! The page parses [`ReportData`] when it opens. Each shader's [`ShaderDetail`] is packed on its own, and
//! is unpacked only when the reader goes to that shader, so that many shaders do not slow the opening.
//!
//! Names and messages from the user's files go through [`clip_name`] or [`clip_message`] on their way in.

use crate::term::{self, LinkTarget};
use serde::Serialize;
use shaderdump_format::hash::Hash;
use shaderdump_format::index::Outcome;
use shaderdump_store::analysis::facts::Fact;
use shaderdump_store::text_ir::Description;
use shaderdump_store::{Status, StepKind};
use std::collections::BTreeMap;

/// A compile that crashed recorded no error, so the page shows this in the place of one.
pub fn crash_error(cause: &str) -> String {
    let colon = if cause.is_empty() { "." } else { ": " };
    format!("The process died while it compiled this shader{colon}{cause}")
}

// Without these limits, one endless name or error could take the bytes of every other shader.
const MAX_NAME_CHARS: usize = 400;
const MAX_MESSAGE_CHARS: usize = 8000;

fn clip(text: &str, max_chars: usize) -> String {
    match text.char_indices().nth(max_chars) {
        Some((end, _)) => format!("{}... ({} more bytes)", &text[..end], text.len() - end),
        None => text.to_owned(),
    }
}

/// Returns `text` on one line, with its control characters visible, and cut short if it is very long.
pub fn clip_name(text: &str) -> String {
    clip(&term::one_line(text), MAX_NAME_CHARS)
}

/// Like [`clip_name`], but keeps line breaks and allows far more text.
pub fn clip_message(text: &str) -> String {
    clip(&term::block(text), MAX_MESSAGE_CHARS)
}

pub fn clip_facts(facts: &[Fact]) -> Vec<Fact> {
    facts.iter().map(|(name, value)| (*name, clip_message(value))).collect()
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

#[derive(Default, Serialize)]
pub struct ReportData {
    /// The facts of the run, or those of A and then those of B.
    pub facts: Vec<Vec<Fact>>,
    pub notices: Vec<String>,
    pub troubles: Vec<Trouble>,
    /// The number of shaders. Like `failed` and `ns`, it counts those that did not fit in the page.
    pub total: usize,
    pub failed: usize,
    pub ns: u64,
    /// The largest groups of failures, and how many other groups did not fit.
    pub groups: Vec<FailureGroup>,
    pub more_groups: usize,
    pub times: Vec<StepTime>,
    /// The overview of two runs. The page of one run has `ns`, `groups` and `times` instead.
    pub summary: Option<Vec<Card>>,
    pub shaders: Vec<ShaderRow>,
    pub languages: &'static [Description],
}

/// Something that went wrong with the job as a whole, such as a lost device or the command's death.
#[derive(Clone, Serialize)]
pub struct Trouble {
    pub title: String,
    pub detail: String,
    /// What `output` is.
    pub heading: &'static str,
    /// What the command printed last, or the command that tells more.
    pub output: String,
}

/// Shaders that went wrong in the same way.
#[derive(Serialize)]
pub struct FailureGroup {
    pub status: Status,
    pub place: Option<String>,
    pub error: String,
    pub count: usize,
    pub distinct_inputs: usize,
}

/// The time in all runs of a pass or stage, without the steps that they enclose.
#[derive(Serialize)]
pub struct StepTime {
    pub name: String,
    pub runs: u64,
    pub ns: u64,
}

/// A CSS class that colours text.
#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Tone {
    Good,
    Bad,
    Warn,
    Dim,
}

/// A heading of `shaderdump stats A B`, with what follows that heading.
#[derive(Serialize)]
pub struct Card {
    pub title: String,
    pub tone: Option<Tone>,
    pub chart: Option<Chart>,
    pub items: Vec<CardItem>,
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
pub enum CardItem {
    Line(String),
    Table {
        titles: &'static [&'static str],
        rows: Vec<(Vec<String>, Option<LinkTarget>)>,
    },
    /// How many rows were cut from the list before this item.
    More(usize),
}

/// The shaders that moved in one metric, from the most hurt to the most helped.
#[derive(Serialize)]
pub struct Chart {
    pub affected: usize,
    /// An even sample of the `affected` shaders, if there are too many to draw.
    pub bars: Vec<Bar>,
}

#[derive(Serialize)]
pub struct Bar {
    pub name: String,
    pub hash: Hash,
    /// The metric in A and in B.
    pub values: [f64; 2],
    /// `None` for a change from zero.
    pub percent: Option<f64>,
    pub is_hurt: bool,
}

/// A shader in the list. With two runs, this describes its compile in B if B has one.
#[derive(Serialize)]
pub struct ShaderRow {
    pub name: String,
    pub hash: Hash,
    pub status: Status,
    pub ns: u64,
    pub passes: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure: Option<ShownFailure>,
    /// An index into [`ReportData::groups`], and the shader's rank in that group by the size of its input.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub group: Option<[usize; 2]>,
    /// For each row under "hurt from" that counts the shader: the search that lists the row's shaders, and
    /// a number that puts the worst of them first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub causes: Vec<(String, usize)>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub standing: Option<Standing>,
    /// The index of the pack that holds the shader's [`ShaderDetail`]. `None` if that did not fit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub packed: Option<usize>,
}

/// How a shader in B compares with the same shader in A.
#[derive(Clone, Serialize)]
pub struct Standing {
    pub tone: Tone,
    /// Such as `hurt` or `newly failing`.
    pub words: &'static str,
    /// The title of the first step that differs.
    pub from: Option<String>,
    /// False if the steps just before `from` were not compared, or if passes raced on several threads.
    pub is_certain: bool,
    /// `from` is where B newly stops, and nothing is known to differ before that.
    #[serde(skip_serializing_if = "is_default")]
    pub is_stop: bool,
}

#[derive(Serialize)]
pub struct ShownFailure {
    /// How and where the compile stopped, such as `failed in parse`.
    pub phrase: String,
    pub error: String,
    /// The byte of the input that the error is about.
    pub offset: Option<u64>,
}

/// The steps and dumps of one shader.
#[derive(Default, Serialize)]
pub struct ShaderDetail {
    /// The shader's compile in the run, or its compiles in A and in B.
    pub sides: Vec<Option<Side>>,
    /// Empty in the report of one run.
    #[serde(rename = "rungs")]
    pub step_pairs: Vec<StoredStepPair>,
    /// The index in `step_pairs` of the first difference.
    pub first: Option<usize>,
    #[serde(flatten)]
    pub tables: TextTables,
}

/// The dumps of one shader, and what belongs to them. A text id is an index into `texts`.
#[derive(Default, Serialize)]
pub struct TextTables {
    pub texts: Vec<StoredText>,
    pub diffs: Vec<Vec<LineEdit>>,
    /// By text id, for each dump that is SPIR-V or has the functions of a text IR.
    #[serde(rename = "anatomies")]
    pub structures: BTreeMap<usize, Structure>,
    pub source_lines: Vec<QuotedLine>,
}

/// One compile of a shader.
#[derive(Serialize)]
pub struct Side {
    pub status: Status,
    /// The compile is from a log, so no setting of ours would give it more dumps.
    #[serde(skip_serializing_if = "is_default")]
    pub is_imported: bool,
    pub ns: u64,
    pub failure: Option<ShownFailure>,
    pub steps: Vec<ShownStep>,
    pub facts: Vec<Fact>,
    pub metrics: Vec<(String, f64)>,
    pub messages: Vec<String>,
    pub marks: Vec<FailureMark>,
    /// The index of the step at which the compile stopped, or else of the first that changed the IR.
    pub opens_at: Option<usize>,
    /// How many steps have a result that Find cannot search, since the page lacks its dump.
    pub unsearched: usize,
}

/// A place in a dump that the failure points to. Lines and columns count from 0.
#[derive(Clone, Copy, Serialize)]
pub struct FailureMark {
    /// An index into [`Side::steps`].
    pub step: usize,
    pub line: usize,
    /// In UTF-16 units, as JavaScript counts. `None` in the listing of a binary input.
    pub column: Option<usize>,
    /// The mark is at the definition of an id that the error mentions, rather than at an offset in the
    /// input. That is only a guess, since the error may count its ids in another IR.
    pub is_definition: bool,
}

#[derive(Serialize)]
pub struct ShownStep {
    pub kind: StepKind,
    pub title: String,
    #[serde(skip_serializing_if = "is_default")]
    pub part: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub outcome: Option<Outcome>,
    #[serde(skip_serializing_if = "is_default")]
    pub believed: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub has_same_text: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub location: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub depth: u32,
    /// Without the time of the steps that this one encloses.
    #[serde(skip_serializing_if = "is_default")]
    pub ns: u64,
    /// The step's dump is an attachment or a fragment, rather than a whole form of the shader.
    #[serde(skip_serializing_if = "is_default")]
    pub attached: bool,
    /// The step is an edit that only stands for passes in other parts.
    #[serde(skip_serializing_if = "is_default")]
    pub is_elsewhere: bool,
    #[serde(flatten)]
    pub dump: StepDump,
    #[serde(flatten)]
    pub verdict: StepVerdict,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum StepState {
    Failed,
    Skipped,
    /// A pass that is known, or believed, to have left the IR as it was.
    Unchanged,
}

#[derive(Default, Serialize)]
pub struct StepVerdict {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub state: Option<StepState>,
    /// For a step without a dump, the index of the last step of its part that dumped the IR.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ir: Option<usize>,
    /// Names the passes after `ir` or [`StepDump::since`], up to this step, whose dumps the page lacks.
    #[serde(skip_serializing_if = "is_default")]
    pub unseen: String,
    /// What first shows in this step's dump may be the work of a pass that is unseen or only believed, or of code that a log
    /// does not name.
    #[serde(skip_serializing_if = "is_default")]
    pub may_be_earlier: bool,
    /// The compile is still in the step, or its process died there. No setting can dump its result.
    #[serde(skip_serializing_if = "is_default")]
    pub never_ended: bool,
}

/// The default value is that of a step without a dump.
#[derive(Clone, Copy, Default, Serialize)]
pub struct StepDump {
    /// The dump's text id.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<usize>,
    /// The index of the earlier step whose dump this one is compared with.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub since: Option<usize>,
    /// The two dumps have the same bytes.
    #[serde(skip_serializing_if = "is_default")]
    pub is_same: bool,
    /// `None` if the two dumps have the same lines, which they also do if only their line ends differ.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub change: Option<TextChange>,
    /// The step has a dump, which did not fit in the page.
    #[serde(skip_serializing_if = "is_default")]
    pub omitted: bool,
}

/// How an old and a new text differ.
#[derive(Clone, Copy, Serialize)]
pub struct TextChange {
    /// An index into [`TextTables::diffs`].
    pub diff: usize,
    /// The same with white space ignored, if that gives another diff.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub spaceless: Option<usize>,
    /// `None` if there is nothing to gain by matching the ids of the two texts.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub matched: Option<MatchedChange>,
}

/// The same change with ids matched.
#[derive(Clone, Copy, Serialize)]
pub struct MatchedChange {
    /// The id of a text that is the new text, line for line, in the ids of the old text.
    pub text: usize,
    /// The diff from the old text to `text`.
    pub diff: usize,
    /// As in [`TextChange`].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub spaceless: Option<usize>,
    /// Nothing but ids changed.
    pub only_ids: bool,
}

/// A step of A beside the same step of B, as indices into each [`Side::steps`].
#[derive(Serialize)]
pub struct StoredStepPair {
    /// `None` for a side that lacks the step.
    pub steps: [Option<usize>; 2],
    /// The steps whose dumps show the IR of each side at this point, where there are any.
    pub states: [Option<usize>; 2],
    /// Whether the IR is the same on both sides. `None` if neither dumps nor digests tell.
    pub is_same: Option<bool>,
    /// The side whose compile has stopped by this point.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stopped: Option<usize>,
    /// From the IR of A to that of B.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub change: Option<TextChange>,
}

#[derive(Serialize)]
#[serde(untagged)]
pub enum StoredText {
    /// Every line ends in a line feed.
    Whole { language: String, lines: String },
    /// The text `base` with `diff` applied. `added` has the new lines of all the diff's edits, in order.
    Edited { base: usize, diff: usize, added: String },
    /// Why there is no text.
    Note { note: String },
}

/// Replaces some lines of an old text with some lines of a new one. In JSON it is an array of its fields.
#[derive(Clone, Copy, Serialize)]
#[serde(into = "[usize; 4]")]
pub struct LineEdit {
    pub old_start: usize,
    pub removed: usize,
    pub new_start: usize,
    pub added: usize,
}

impl From<LineEdit> for [usize; 4] {
    fn from(edit: LineEdit) -> Self {
        [edit.old_start, edit.removed, edit.new_start, edit.added]
    }
}

/// The control flow of a dump and, for SPIR-V, its source lines. Both go by the lines of its listing.
#[derive(Serialize)]
pub struct Structure {
    pub functions: Vec<GraphFunction>,
    /// Each line of the listing at which the source line changes, with an index into
    /// [`TextTables::source_lines`]. The index is `None` where code with no source line begins.
    pub origins: Vec<(usize, Option<usize>)>,
}

#[derive(Serialize)]
pub struct GraphFunction {
    pub name: Option<String>,
    /// The first line, such as that of the `OpFunction`.
    pub line: usize,
    pub blocks: Vec<GraphBlock>,
}

/// Other blocks are given as indices into [`GraphFunction::blocks`].
#[derive(Serialize)]
pub struct GraphBlock {
    /// The block's first line, and the line after its last.
    pub lines: [usize; 2],
    /// Each target, with the condition on which the block branches there.
    pub edges: Vec<(usize, String)>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub merge: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub continue_target: Option<usize>,
}

/// A line of source that a module's debug information names.
#[derive(Clone, PartialEq, Eq, Hash, Serialize)]
pub struct QuotedLine {
    pub file: String,
    pub line: u32,
    /// `None` if the module does not embed the line's text.
    pub text: Option<String>,
}
