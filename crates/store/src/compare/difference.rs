//! What a comparison of two compiles finds: differences, and steps that could not be compared.
//!
//! Throughout `compare`, a side is an index: 0 for A, and 1 for B.

use crate::diff::Dump;
use serde::Serialize;
use shaderdump_format::StepId;
use std::collections::BTreeMap;

/// How two compiles differ.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum DifferenceKind {
    /// The results of a pass, or two dumps, differ.
    Differs,
    /// A pass that changed the IR ran on one side only.
    PassOnlyInA,
    PassOnlyInB,
    /// Both sides ran the pass, at different places among the other passes.
    PassMoved,
    PartOnlyInA,
    PartOnlyInB,
    /// No dumps differ, but the compiles do not end alike.
    EndsDifferently,
}

/// Why something was not compared.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum UncomparedReason {
    DumpedOnlyInA,
    DumpedOnlyInB,
    /// Neither side dumped the pass, and no later dump shows what came of it.
    DumpedInNeither,
    /// That side's record was cut short, or keeps only some passes.
    NotRecordedInA,
    NotRecordedInB,
    /// A compile has not ended, or stopped before the step.
    Unfinished,
    /// The same dumps came in another order, which threads may have chosen.
    Raced,
    /// A failure happened again, and its folder holds the passes and the IR of the first time.
    Recurred,
    /// Only one of two logs was printed in some way, or may have been. So their prints may differ for one compile.
    OtherPrinting,
    /// A log has functions without the attribute groups and the metadata that they refer to.
    Definitions,
}

/// The first point in one sequence of steps at which two compiles differ.
pub struct Difference<'a> {
    pub reason: DifferenceKind,
    /// The pass or dump that differs, or the step in which a compile stopped. For a part that only
    /// one side has, the name is empty.
    pub at: StepId<&'a str>,
    /// The part whose sequence differs. `None` for the shader's own steps, and for its end.
    pub part: Option<&'a str>,
    /// The IR of each side at that point, where it was dumped.
    pub dumps: [Option<Dump<'a>>; 2],
    /// The passes since the last equal dump that were not compared. The difference may have begun
    /// in any of them.
    pub unseen: Vec<String>,
    /// See [`Shader::may_be_just_before`](crate::Shader::may_be_just_before).
    pub or_just_before: bool,
    /// The position of the difference among the rows of [`align`](super::align), if a row shows it.
    pub row: Option<usize>,
}

impl<'a> Difference<'a> {
    pub(super) fn new(reason: DifferenceKind, at: StepId<&'a str>) -> Self {
        let (dumps, unseen) = ([None, None], Vec::new());
        Self { reason, at, part: None, dumps, unseen, or_just_before: false, row: None }
    }

    /// Whether the difference began at `at`, and nowhere earlier.
    pub fn is_certain(&self) -> bool {
        self.unseen.is_empty() && !self.or_just_before
    }
}

/// The result of comparing two compiles of one shader.
#[derive(Default)]
pub struct CompileComparison<'a> {
    /// The first difference of each sequence that has one. The likeliest cause comes first.
    pub differences: Vec<Difference<'a>>,
    /// The titles of the steps that were not compared.
    pub gaps: BTreeMap<UncomparedReason, Vec<String>>,
    /// How many passes could not be compared, with an equal dump after them.
    pub bridged: usize,
}

impl CompileComparison<'_> {
    pub(super) fn add_gap(&mut self, reason: UncomparedReason, title: String) {
        self.gaps.entry(reason).or_default().push(title);
    }
}

/// These two are indexed by side.
pub(super) const DUMPED_ONLY_IN: [UncomparedReason; 2] =
    [UncomparedReason::DumpedOnlyInA, UncomparedReason::DumpedOnlyInB];
pub(super) const NOT_RECORDED_IN: [UncomparedReason; 2] =
    [UncomparedReason::NotRecordedInA, UncomparedReason::NotRecordedInB];
