//! Evaluates a compiler change over a corpus: what broke, what got better, what got worse, and why.
//!
//! `stats A B` and the report compare the run before a change, A, with the run after it, B. The
//! trap is that totals can lie. Say that A compiles three shaders to 10, 20 and 900 instructions,
//! and that B compiles the first two to 11 and 22 and fails on the third. The sum falls from 930 to
//! 33, though the change broke one shader and hurt the other two.
//!
//! So the invariant is that a shader counts in the totals only if it ended well on both sides.
//! Every other shader goes to [`StatusChanges`], which is shown first. In the example that gives
//! one newly failing shader, and a total that rose from 30 to 33. `metrics` then decides whether
//! each metric got better or worse, and traces each hurt shader to the first pass that differs.
//!
//! A [`Gate`] turns the result into a pass or a failure for a CI job.

mod gate;
mod metrics;

pub use gate::{Gate, GateResult, Limit};
pub use metrics::{Cause, DeltaGroup, Interval, MetricQuality, MetricTrend, ShaderDelta, Spread};

use crate::analysis::groups::are_alike;
use crate::analysis::totals::{MetricChange, TimeChange, metric_changes, time_changes, total_ns};
use crate::compare::{Pair, compare};
use crate::diff::DumpComparer;
use crate::evaluation::metrics::qualities;
use crate::{AfterError, Coverage, Job, JobPair, Shader, Status};
use anyhow::{Result, ensure};
use serde::Serialize;
use shaderdump_format::hash::Hash;
use std::collections::BTreeMap;

/// Everything that is found out about one change.
pub struct Evaluation<'a> {
    pub status_changes: StatusChanges<'a>,
    /// The [`Job::troubles`] of A and of B.
    pub troubles: [Vec<String>; 2],
    /// How many shaders ended well on both sides, and how many others there are.
    pub shaders: [usize; 2],
    /// How many of the shaders that ended well on both sides have another input in B.
    pub edited: usize,
    /// In how many of the shaders that ended well on both sides a dump or a digest differs.
    pub differing: usize,
    /// The sums of all metrics and counters.
    pub metrics: BTreeMap<&'a str, MetricChange<'a>>,
    /// For each metric, the shaders that were helped and hurt. Counters are left out.
    pub qualities: BTreeMap<&'a str, MetricQuality<'a>>,
    pub total_ns: [u64; 2],
    pub times: Vec<TimeChange<'a>>,
}

impl<'a> Evaluation<'a> {
    /// Evaluates the pairs in `all`. `higher_is_better` names metrics of which more is better,
    /// beyond those that the compilers declared.
    pub fn of(sides: &JobPair, all: &[Pair<'a>], higher_is_better: &[String]) -> Result<Self> {
        let pairs = Vec::from_iter(all.iter().filter_map(|pair| match *pair {
            Pair::Both(a, b) if a.status == Status::Ok && b.status == Status::Ok => Some((a, b)),
            _ => None,
        }));
        let qualities = qualities(&pairs, higher_is_better)?;
        for metric in higher_is_better {
            ensure!(
                qualities.contains_key(&**metric),
                "there is no metric `{metric}` for --higher-is-better"
            );
        }
        let differs = |(a, b): &&(_, _)| {
            compare([*a, *b], &DumpComparer::default()).is_ok_and(|it| !it.differences.is_empty())
        };
        Ok(Self {
            status_changes: StatusChanges::of(all, sides),
            troubles: sides.jobs.each_ref().map(Job::troubles),
            shaders: [pairs.len(), all.len() - pairs.len()],
            edited: pairs.iter().filter(|(a, b)| a.hash != b.hash).count(),
            differing: pairs.iter().filter(differs).count(),
            metrics: metric_changes(&pairs),
            qualities,
            total_ns: [total_ns(pairs.iter().map(|p| p.0)), total_ns(pairs.iter().map(|p| p.1))],
            times: time_changes(&pairs),
        })
    }
}

/// A shader that does not end alike on both sides.
#[derive(Serialize)]
pub struct StatusChange<'a> {
    pub name: &'a str,
    pub variant: Option<&'a str>,
    pub hash: Hash,
    /// How the compile ended on each side, in words. `None` if that side lacks the shader.
    pub a: Option<String>,
    pub b: Option<String>,
    #[serde(skip)]
    pub title: String,
}

/// The shaders that did not end well on both sides, by what happened to them.
#[derive(Default, Serialize)]
pub struct StatusChanges<'a> {
    /// Fail in B, and either compiled in A or are new.
    pub newly_failing: Vec<StatusChange<'a>>,
    /// Their process died or was killed in B, and did not in A.
    pub newly_crashing: Vec<StatusChange<'a>>,
    /// Are in A, and not in B.
    pub missing: Vec<StatusChange<'a>>,
    /// Went wrong in A, and compile in B.
    pub fixed: Vec<StatusChange<'a>>,
    /// Compile on neither side, and go wrong in another way in B.
    pub error_changed: Vec<StatusChange<'a>>,
    /// Are new in B, and compile.
    pub added: Vec<StatusChange<'a>>,
    /// Have no known end on one side, which was cut short, is still running, holds only failures or
    /// only chosen shaders, or stops after the error. Or they go wrong in B, and A died before them.
    pub undecided: Vec<StatusChange<'a>>,
    /// How many shaders go wrong in the same way on both sides.
    pub still_failing: usize,
}

/// How a shader's end differs, the worst first. The fields of [`StatusChanges`] say what each
/// variant means.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum StatusChangeKind {
    NewlyFailing,
    NewlyCrashing,
    Missing,
    Undecided,
    Fixed,
    ErrorChanged,
    Added,
    StillFailing,
}

impl StatusChangeKind {
    /// Returns `None` if the shader is not known to go wrong on either side.
    pub fn of(pair: Pair<'_>, jobs: &JobPair) -> Option<Self> {
        use Status::{Failed, Ok};
        let (sides, coverage) = (pair.sides(), jobs.coverage(pair.shader()));
        let [a, b] = sides.map(|side| side.map(|shader| shader.status));
        let is_unknown = |side: usize| match [a, b][side] {
            Some(Ok | Failed | Status::Crashed) => false,
            Some(Status::Running) => true,
            Some(Status::Unfinished) | None => coverage[side] == Coverage::Open,
        };
        let after_error = sides.map(|side| side.map(|shader| shader.after_error));
        Some(match (a, b) {
            (Some(Ok), Some(Ok)) => return None,
            _ if is_unknown(0) || is_unknown(1) => Self::Undecided,
            // A folder of failures says nothing of the shaders that compile.
            (None, Some(Ok)) if coverage[0] == Coverage::OnlyFailures => return None,
            (Some(Ok), None) if coverage[1] == Coverage::OnlyFailures => return None,
            (_, None) if coverage[1] == Coverage::OnlyFailures => Self::Undecided,
            (_, None) => Self::Missing,
            (None, Some(Ok)) => Self::Added,
            (None, Some(_)) if coverage[0] == Coverage::Stopped => Self::Undecided,
            (_, Some(Ok)) => Self::Fixed,
            (None | Some(Ok), Some(Failed)) => Self::NewlyFailing,
            (None | Some(Ok | Failed), Some(status)) if status != Failed => Self::NewlyCrashing,
            (Some(Failed), Some(Failed))
                if after_error[0] != Some(AfterError::Crashed)
                    && after_error[1] == Some(AfterError::Crashed) =>
            {
                Self::NewlyCrashing
            }
            (Some(Failed), Some(Failed)) if after_error[1] == Some(AfterError::Unknown) => {
                Self::Undecided
            }
            _ if sides[0].zip(sides[1]).is_some_and(|(a, b)| are_alike(a, b)) => Self::StillFailing,
            _ => Self::ErrorChanged,
        })
    }
}

impl<'a> StatusChanges<'a> {
    fn of(pairs: &[Pair<'a>], jobs: &JobPair) -> Self {
        let mut status_changes = Self::default();
        for pair in pairs {
            let list = match StatusChangeKind::of(*pair, jobs) {
                None => continue,
                Some(StatusChangeKind::NewlyFailing) => &mut status_changes.newly_failing,
                Some(StatusChangeKind::NewlyCrashing) => &mut status_changes.newly_crashing,
                Some(StatusChangeKind::Missing) => &mut status_changes.missing,
                Some(StatusChangeKind::Undecided) => &mut status_changes.undecided,
                Some(StatusChangeKind::Fixed) => &mut status_changes.fixed,
                Some(StatusChangeKind::ErrorChanged) => &mut status_changes.error_changed,
                Some(StatusChangeKind::Added) => &mut status_changes.added,
                Some(StatusChangeKind::StillFailing) => {
                    status_changes.still_failing += 1;
                    continue;
                }
            };
            let (shader, [a, b]) =
                (pair.latest(), pair.sides().map(|side| side.map(Shader::ending)));
            let (name, variant) = (&shader.name, shader.variant.as_deref());
            list.push(StatusChange {
                name,
                variant,
                hash: shader.hash,
                a,
                b,
                title: shader.title(),
            });
        }
        status_changes
    }
}
