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
mod status;

pub use gate::{Gate, GateResult, Limit};
pub use metrics::{Cause, DeltaGroup, Interval, MetricQuality, MetricTrend, ShaderDelta, Spread};
pub use status::{StatusChange, StatusChangeKind, StatusChanges};

use crate::analysis::totals::{MetricChange, TimeChange, metric_changes, time_changes, total_ns};
use crate::compare::{Pair, compare};
use crate::diff::DumpComparer;
use crate::evaluation::metrics::qualities;
use crate::{Job, JobPair, Status};
use anyhow::{Result, ensure};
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
