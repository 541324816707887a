//! All that is judged of one change.

mod metrics;

pub use metrics::{Cause, DeltaGroup, Interval, MetricQuality, MetricTrend, ShaderDelta, Spread};

use crate::analysis::groups::are_alike;
use crate::analysis::totals::{MetricChange, TimeChange, metric_changes, time_changes, total_ns};
use crate::compare::{Pair, compare};
use crate::diff::DumpComparer;
use crate::evaluation::metrics::qualities;
use crate::{CollectionPair, Coverage, Shader, Status};
use anyhow::{Result, ensure};
use serde::Serialize;
use shaderdump_format::hash::Hash;
use shaderdump_format::text::{counted, some_of};
use std::collections::BTreeMap;
use std::str::FromStr;

pub struct Evaluation<'a> {
    pub status_changes: StatusChanges<'a>,
    /// How many shaders ended well on both sides, and how many others there are.
    pub shaders: [usize; 2],
    /// How many of the former have another input in B.
    pub edited: usize,
    /// In how many of them a dump or a digest differs.
    pub differing: usize,
    pub metrics: BTreeMap<&'a str, MetricChange<'a>>,
    pub qualities: BTreeMap<&'a str, MetricQuality<'a>>,
    pub total_ns: [u64; 2],
    pub times: Vec<TimeChange<'a>>,
}

impl<'a> Evaluation<'a> {
    /// `higher_is_better` names metrics beyond those that the compilers declared.
    pub fn of(
        sides: &CollectionPair,
        all: &[Pair<'a>],
        higher_is_better: &[String],
    ) -> Result<Self> {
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
            compare([*a, *b], [false; 2], &DumpComparer::default())
                .is_ok_and(|it| !it.differences.is_empty())
        };
        Ok(Self {
            status_changes: StatusChanges::of(all, sides.coverage()),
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

// The shaders that do not end alike on both sides.

#[derive(Serialize)]
pub struct StatusChange<'a> {
    pub name: &'a str,
    pub variant: Option<&'a str>,
    pub hash: Hash,
    /// How it ended on each side, in words. `None` where that side lacks it.
    pub a: Option<String>,
    pub b: Option<String>,
    #[serde(skip)]
    pub title: String,
}

#[derive(Default, Serialize)]
pub struct StatusChanges<'a> {
    /// It fails in B, and compiled in A or is new.
    pub newly_failing: Vec<StatusChange<'a>>,
    /// Its process died or was killed in B, and did not in A.
    pub newly_crashing: Vec<StatusChange<'a>>,
    pub missing: Vec<StatusChange<'a>>,
    pub fixed: Vec<StatusChange<'a>>,
    /// It compiles on neither side, and goes wrong in another way in B.
    pub error_changed: Vec<StatusChange<'a>>,
    /// It is new, and compiles.
    pub added: Vec<StatusChange<'a>>,
    /// A side was cut short, is still running or holds only failures, so how it ends there is not known.
    pub undecided: Vec<StatusChange<'a>>,
    /// How many go wrong in the same way on both sides.
    pub still_failing: usize,
}

/// How a shader's end differs. The fields of [`StatusChanges`] say what each means. The worst is first.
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
    /// `None` if it is not known to go wrong on either side.
    pub fn of(pair: Pair<'_>, coverage: [Coverage; 2]) -> Option<Self> {
        use Status::{Failed, Ok};
        let sides = pair.sides();
        let [a, b] = sides.map(|side| side.map(|shader| shader.status));
        let is_unknown = |side: usize| {
            coverage[side] == Coverage::Open && !matches!([a, b][side], Some(Ok | Failed))
        };
        Some(match (a, b) {
            (Some(Ok), Some(Ok)) => return None,
            _ if is_unknown(0) || is_unknown(1) => Self::Undecided,
            (None, Some(Ok)) if coverage[0] == Coverage::OnlyFailures => return None,
            (Some(Ok), None) if coverage[1] == Coverage::OnlyFailures => return None,
            (_, None) if coverage[1] == Coverage::OnlyFailures => Self::Undecided,
            (_, None) => Self::Missing,
            (None, Some(Ok)) => Self::Added,
            (_, Some(Ok)) => Self::Fixed,
            (None | Some(Ok), Some(Failed)) => Self::NewlyFailing,
            (None | Some(Ok | Failed), Some(status)) if status != Failed => Self::NewlyCrashing,
            _ if sides[0].zip(sides[1]).is_some_and(|(a, b)| are_alike(a, b)) => Self::StillFailing,
            _ => Self::ErrorChanged,
        })
    }
}

impl<'a> StatusChanges<'a> {
    pub(crate) fn of(pairs: &[Pair<'a>], coverage: [Coverage; 2]) -> Self {
        let mut status_changes = Self::default();
        for pair in pairs {
            let list = match StatusChangeKind::of(*pair, coverage) {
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

// Whether a change may pass, for a CI job.

/// Sums of fractions are not exact, so a total that sits on its limit must not fail by rounding.
const ROUNDING: f64 = 1e-9;

/// By how much a metric's total may get worse.
#[derive(Clone, Debug)]
pub struct Limit {
    metric: String,
    percent: f64,
}

impl FromStr for Limit {
    type Err = &'static str;

    fn from_str(typed: &str) -> Result<Self, Self::Err> {
        let parse = || {
            let (metric, share) = typed.rsplit_once('=')?;
            let percent: f64 = share.trim().strip_suffix('%')?.trim().parse().ok()?;
            (percent.is_finite() && percent >= 0.0)
                .then(|| Self { metric: metric.trim().to_owned(), percent })
        };
        parse().ok_or("expected a metric and a share, such as instructions=5% or spills=0.5%")
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum GateResult {
    Passed,
    Failed,
    CannotTell,
}

#[derive(Default, Serialize)]
pub struct Gate {
    pub breaches: Vec<String>,
    /// Why a breach may have been missed.
    pub doubts: Vec<String>,
}

impl Gate {
    pub fn check_status_changes(&mut self, status_changes: &StatusChanges<'_>) {
        for (list, what) in [
            (&status_changes.newly_failing, "newly failing"),
            (&status_changes.newly_crashing, "newly crashing"),
            (&status_changes.missing, "missing"),
        ] {
            self.breaches
                .extend((!list.is_empty()).then(|| counted(list.len(), &format!("{what} shader"))));
        }
    }

    pub fn check_limit(
        &mut self,
        Limit { metric, percent }: &Limit,
        qualities: &BTreeMap<&str, MetricQuality<'_>>,
    ) {
        let Some(quality) = qualities.get(&**metric) else {
            let known = Vec::from_iter(qualities.keys());
            let known = if known.is_empty() { "none".to_owned() } else { some_of(&known, 8) };
            return self
                .doubts
                .push(format!("there is no metric `{metric}`; the runs have {known}"));
        };
        let [a, b] = quality.total;
        let loss = if quality.higher_is_better { a - b } else { b - a };
        if loss > a.abs() * (percent / 100.0 + ROUNDING) {
            let how = if a == 0.0 {
                "from zero".to_owned()
            } else {
                format!("by {:.2}%", loss / a.abs() * 100.0)
            };
            self.breaches.push(format!("{metric} got worse {how}, over its limit of {percent}%"));
        }
        if quality.one_sided > 0 {
            self.doubts.push(format!(
                "{metric} is on one side only for {}",
                counted(quality.one_sided, "shader")
            ));
        }
    }

    pub fn result(&self) -> GateResult {
        match (self.breaches.is_empty(), self.doubts.is_empty()) {
            (false, _) => GateResult::Failed,
            (true, false) => GateResult::CannotTell,
            (true, true) => GateResult::Passed,
        }
    }
}
