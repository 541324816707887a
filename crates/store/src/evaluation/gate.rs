//! The [`Gate`], which turns the comparison of two jobs into a pass or a failure for a CI job.
//!
//! A pass needs evidence that B did all its work. Say that a compiler segfaults after the second of
//! a hundred shaders, in both runs. The two shaders on record are as good as before, and the other 98 are
//! in neither run. So the gate has a third answer, "cannot tell", for whatever could hide a breach.

use super::metrics::MetricQuality;
use super::status::StatusChanges;
use crate::{Job, JobEnding, JobPair, Shader, Status};
use anyhow::{Result, ensure};
use serde::Serialize;
use shaderdump_format::text::{counted, some_of};
use std::collections::{BTreeMap, HashMap};
use std::str::FromStr;

/// Sums of floats are not exact, and a total that sits on its limit must not fail by rounding.
const ROUNDING: f64 = 1e-9;

/// By how much a metric's total may get worse. It is written `instructions=5%`.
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
            if !percent.is_finite() || percent < 0.0 {
                return None;
            }
            Some(Self { metric: metric.trim().to_owned(), percent })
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

/// Collects the reasons why a change may not pass in CI.
#[derive(Default, Serialize)]
pub struct Gate {
    /// Each rule that the change broke, in words.
    pub breaches: Vec<String>,
    /// Why a breach may have been missed.
    pub doubts: Vec<String>,
}

impl Gate {
    /// Checks `limits`. With `guards_endings`, a shader or a job that newly goes wrong is a breach.
    /// Without, it is a doubt if it kept shaders out of the totals.
    pub fn of(
        sides: &JobPair,
        changes: &StatusChanges<'_>,
        qualities: &BTreeMap<&str, MetricQuality<'_>>,
        guards_endings: bool,
        limits: &[Limit],
    ) -> Result<Self> {
        let mut gate = Self::default();
        gate.check_records(sides)?;
        let mut broken = Vec::new();
        for (list, what, counts) in [
            (&changes.newly_failing, "newly failing", guards_endings),
            (&changes.newly_crashing, "newly crashing", true),
            (&changes.missing, "missing", true),
        ] {
            if counts && !list.is_empty() {
                broken.push(counted(list.len(), &format!("{what} shader")));
            }
        }
        if gate.doubts.is_empty() && !changes.undecided.is_empty() {
            let shaders = counted(changes.undecided.len(), "shader");
            gate.doubts.push(format!("it is not known how {shaders} ended in one of the runs"));
        }
        if !limits.is_empty() && sides.endings[0].may_have_died() && !changes.added.is_empty() {
            let shaders = counted(changes.added.len(), "shader");
            gate.doubts.push(format!("in A, {}, and it lacks {shaders} of B", sides.endings[0]));
        }
        if !limits.is_empty() {
            gate.check_repeats(&sides.jobs[1], changes);
        }
        broken.extend(gate.check_ending(sides));
        if guards_endings { &mut gate.breaches } else { &mut gate.doubts }.extend(broken);
        for limit in limits {
            gate.check_limit(limit, qualities);
        }
        Ok(gate)
    }

    /// Adds a doubt for each reason why compiles may not be on record.
    fn check_records(&mut self, sides: &JobPair) -> Result<()> {
        for (job, name) in sides.jobs.iter().zip(["A", "B"]) {
            ensure!(
                !job.holds_only_failures() || !job.commands.is_empty(),
                "{} holds only failures, and a gate needs whole runs",
                job.path.display()
            );
            self.doubts.extend(job.shortfalls());
            if job.shaders.iter().all(|shader| shader.run.is_none()) {
                self.doubts.push(format!("{name} holds no shader in a run"));
            }
        }
        if !sides.are_whole() && self.doubts.is_empty() {
            self.doubts.push("some runs could not be read".to_owned());
        }
        if sides.jobs[0].filters() != sides.jobs[1].filters() {
            self.doubts.push("SHADERS chose other shaders in B than in A".to_owned());
        }
        Ok(())
    }

    /// Adds a doubt if B compiled a shader more often than A did, with differing metrics. Only some of
    /// those compiles are in the totals.
    fn check_repeats(&mut self, b: &Job, changes: &StatusChanges<'_>) {
        let mut added = HashMap::<_, usize>::new();
        for shader in &changes.added {
            *added.entry((shader.name, shader.hash)).or_default() += 1;
        }
        let is_uneven = |repeats: &&[Shader]| {
            let first = &repeats[0];
            added.get(&(&*first.name, first.hash)).is_some_and(|count| *count < repeats.len())
                && !first.has_no_input()
                && repeats.iter().any(|it| it.metrics != first.metrics)
        };
        let all = b.shaders.chunk_by(|one, next| (&one.name, one.hash) == (&next.name, next.hash));
        let titles = Vec::from_iter(all.filter(is_uneven).map(|repeats| repeats[0].title()));
        if !titles.is_empty() {
            let titles = some_of(&titles, 3);
            self.doubts
                .push(format!("B compiles {titles} more often than A, with differing metrics"));
        }
    }

    /// Returns what is newly wrong with the end of B. Adds a doubt if B may have left work undone for
    /// any other reason.
    fn check_ending(&mut self, sides: &JobPair) -> Vec<String> {
        use JobEnding::{Died, ExitMissing, Exited, Unknown};
        let ([a, b], mut broken) = (&sides.jobs, Vec::new());
        let in_b = format!("in B, {}", b.ending_in_words());
        // A compiler exits with an error if a shader fails, and the shaders are judged one by one.
        let has_failures = b.shaders.iter().any(|shader| shader.status == Status::Failed);
        match sides.endings {
            [_, Exited(None | Some(0))] => {}
            [Exited(_), Died(_)] => broken.push(in_b),
            [_, Died(_)] => {
                self.doubts.push(format!("{in_b}, so it may have left shaders untried"))
            }
            [_, ExitMissing | Unknown] => {
                let hint = "; `shaderdump run` records how a command ends";
                self.doubts.push(in_b + if b.commands.is_empty() { hint } else { "" });
            }
            [Exited(Some(0)), Exited(_)] if !has_failures => {
                broken.push(format!("{in_b}, though no shader fails"));
            }
            [_, Exited(_)] if !has_failures => {
                self.doubts.push(format!("{in_b}, though no shader fails"));
            }
            [Exited(Some(code)), Exited(Some(in_b))] if code != 0 && code != in_b => {
                self.doubts
                    .push(format!("the command exits with {code} in A, and with {in_b} in B"));
            }
            [_, Exited(_)] => {}
        }
        match (a.gpu_crashes.is_empty(), b.gpu_crashes.is_empty()) {
            (_, true) => {}
            (true, false) => broken.push("in B, a GPU device was lost".to_owned()),
            (false, false) => self.doubts.push("in both runs, a GPU device was lost".to_owned()),
        }
        broken
    }

    /// Adds a breach if the metric's total got worse by more than the limit. Adds a doubt if no
    /// shader has the metric, or some have it on one side only.
    fn check_limit(
        &mut self,
        Limit { metric, percent }: &Limit,
        qualities: &BTreeMap<&str, MetricQuality<'_>>,
    ) {
        let Some(quality) = qualities.get(&**metric) else {
            let known = Vec::from_iter(qualities.keys());
            let known = if known.is_empty() { "none".to_owned() } else { some_of(&known, 8) };
            self.doubts.push(format!("there is no metric `{metric}`; the shaders that ended well in both runs have {known}"));
            return;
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
