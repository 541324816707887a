//! What a comparison of two compiles finds: differences, and gaps.

use crate::diff::Dump;
use serde::Serialize;
use shaderdump_format::StepId;
use std::collections::BTreeMap;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum DifferenceKind {
    /// The results of a pass, or two dumps, differ.
    Differs,
    /// A pass that changes the IR is in one run only.
    PassOnlyInA,
    PassOnlyInB,
    /// Both ran the pass, at different places among the others.
    PassMoved,
    PartOnlyInA,
    PartOnlyInB,
    /// All dumps agree, but the compiles do not end alike.
    EndsDifferently,
}

/// Why something was not compared.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum UncomparedReason {
    DumpedOnlyInA,
    DumpedOnlyInB,
    /// And no later dump shows what came of it.
    DumpedInNeither,
    /// That side's record was cut short, or keeps only some passes.
    NotRecordedInA,
    NotRecordedInB,
    /// A compile has not ended.
    Unfinished,
    /// The same dumps came in another order, which threads may have chosen.
    Raced,
    /// A failure came again, and its folder holds the passes and the IR of the first time.
    Recurred,
}

pub struct Difference<'a> {
    pub reason: DifferenceKind,
    /// `name:N` of a pass, a dump's label, or the stage of a failure.
    pub at: StepId<&'a str>,
    pub part: Option<&'a str>,
    /// The IR of each side at that point, where it was dumped.
    pub dumps: [Option<Dump<'a>>; 2],
    /// The passes since the last equal dump that were not compared. It may have begun in them.
    pub unseen: Vec<String>,
    /// A side that has the step, and its place among the steps there. Only a difference in a step
    /// has a meaningful one.
    pub place: (usize, usize),
}

#[derive(Default)]
pub struct Compared<'a> {
    /// The first of each sequence that has one. The likeliest cause leads.
    pub differences: Vec<Difference<'a>>,
    /// The titles of the steps that were not compared.
    pub gaps: BTreeMap<UncomparedReason, Vec<String>>,
    /// How many passes neither side dumped, with an equal dump after them.
    pub bridged: usize,
}

pub(crate) const DUMPED_ONLY_IN: [UncomparedReason; 2] =
    [UncomparedReason::DumpedOnlyInA, UncomparedReason::DumpedOnlyInB];
pub(crate) const NOT_RECORDED_IN: [UncomparedReason; 2] =
    [UncomparedReason::NotRecordedInA, UncomparedReason::NotRecordedInB];
