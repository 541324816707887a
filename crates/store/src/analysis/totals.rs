//! Sums times and metrics over shaders, for `stats` and the report.
//!
//! A step has two times. Its whole time is what the library measured, and includes the steps that
//! it encloses. Its own time leaves those out, so the own times of a shader's steps can be added
//! up. Neither includes the time spent dumping.

use crate::{Shader, Step, StepKind};
use serde::Serialize;
use shaderdump_format::index::Outcome;
use std::cmp::Reverse;
use std::collections::BTreeMap;

/// The own time of each of one shader's `steps`, in the same order.
pub fn own_times(steps: &[Step]) -> Vec<u64> {
    // Nesting is found by the clock and not by `depth`, since a stage may enclose the passes of
    // parts that ran on its thread.
    let mut timed = Vec::from_iter(steps.iter().enumerate().filter(|(_, step)| step.is_timed()));
    timed.sort_by_key(|(_, step)| (step.thread, step.start_ns, step.depth));
    let (mut times, mut open) = (vec![0; steps.len()], Vec::<(usize, &Step)>::new());
    for (at, step) in timed {
        let is_over = |outer: &Step| outer.thread != step.thread || outer.end_ns() <= step.start_ns;
        while open.last().is_some_and(|(_, outer)| is_over(outer)) {
            open.pop();
        }
        if let Some(&(outer, _)) = open.last() {
            times[outer] -= step.ns.min(times[outer]);
        }
        times[at] = step.ns;
        open.push((at, step));
    }
    times
}

pub fn total_ns<'a>(shaders: impl IntoIterator<Item = &'a Shader>) -> u64 {
    shaders.into_iter().fold(0, |sum, shader| shader.ns.saturating_add(sum))
}

/// The sum of all runs of one pass or stage, in shaders and in their parts.
#[derive(Clone, Debug, Serialize)]
pub struct StepTotal<'a> {
    pub kind: StepKind,
    pub name: &'a str,
    pub runs: u64,
    pub ns: u64,
    pub own_ns: u64,
    pub allocations: Option<u64>,
}

/// Sums each pass and stage over `shaders`. The slowest comes first.
pub fn step_totals<'a>(shaders: impl IntoIterator<Item = &'a Shader>) -> Vec<StepTotal<'a>> {
    let mut totals = BTreeMap::new();
    let steps = shaders.into_iter().flat_map(|s| s.steps.iter().zip(own_times(&s.steps)));
    for (step, own_ns) in steps.filter(|(step, _)| step.is_timed()) {
        let (kind, name) = (step.kind, &*step.name);
        let empty = StepTotal { kind, name, runs: 0, ns: 0, own_ns: 0, allocations: None };
        let total = totals.entry((kind, name)).or_insert(empty);
        total.runs += u64::from(step.outcome != Some(Outcome::Skipped));
        total.ns = total.ns.saturating_add(step.ns);
        total.own_ns = total.own_ns.saturating_add(own_ns);
        if let Some(memory) = &step.memory {
            total.allocations =
                Some(total.allocations.unwrap_or(0).saturating_add(memory.allocations));
        }
    }
    let mut totals: Vec<_> = totals.into_values().collect();
    totals.sort_by_key(|total| Reverse(total.ns));
    totals
}

/// The whole time of one pass or stage, in A and in B.
#[derive(Clone, Debug, Serialize)]
pub struct TimeChange<'a> {
    pub name: &'a str,
    pub kind: StepKind,
    pub a_ns: u64,
    pub b_ns: u64,
}

/// Compares the time of each pass and stage over `pairs`. The largest change comes first.
pub(crate) fn time_changes<'a>(pairs: &[(&'a Shader, &'a Shader)]) -> Vec<TimeChange<'a>> {
    let sides = [step_totals(pairs.iter().map(|p| p.0)), step_totals(pairs.iter().map(|p| p.1))];
    let mut times = BTreeMap::<(&str, StepKind), [u64; 2]>::new();
    for (side, totals) in sides.iter().enumerate() {
        for step in totals {
            times.entry((step.name, step.kind)).or_default()[side] = step.ns;
        }
    }
    let change =
        |((name, kind), [a_ns, b_ns]): (_, [u64; 2])| TimeChange { name, kind, a_ns, b_ns };
    let mut changes = Vec::from_iter(times.into_iter().map(change));
    changes.sort_by_key(|change| Reverse(change.a_ns.abs_diff(change.b_ns)));
    changes
}

/// The time of one part of one shader.
#[derive(Clone, Debug, Serialize)]
pub struct PartTime<'a> {
    pub shader: &'a str,
    pub part: &'a str,
    pub ns: u64,
}

/// The times of all parts of `shaders`. The slowest comes first.
pub fn part_times(shaders: &[Shader]) -> Vec<PartTime<'_>> {
    let mut times = Vec::from_iter(shaders.iter().flat_map(|shader| {
        shader.parts.iter().map(|part| PartTime {
            shader: &shader.name,
            part: &part.name,
            ns: part.ns,
        })
    }));
    times.sort_by_key(|time| Reverse(time.ns));
    times
}

/// Sums each of the [`numbers`] over `shaders`.
pub fn metric_sums(shaders: &[Shader]) -> BTreeMap<&str, f64> {
    let mut sums = BTreeMap::new();
    for (name, value) in shaders.iter().flat_map(numbers) {
        *sums.entry(name).or_default() += value;
    }
    sums
}

/// A shader's metrics and counters, and its memory where that was measured.
pub fn numbers(shader: &Shader) -> impl Iterator<Item = (&str, f64)> {
    let named =
        shader.metrics.iter().chain(&shader.counters).map(|(name, value)| (&**name, *value));
    let memory = shader
        .memory
        .iter()
        .flat_map(|m| [("(allocations)", m.allocations), ("(peak bytes)", m.peak_bytes)]);
    named.chain(memory.map(|(name, value)| (name, value as f64)))
}

/// One of the [`numbers`], summed over the shaders that have it in both A and B.
#[derive(Clone, Debug, Default, Serialize)]
pub struct MetricChange<'a> {
    pub a: f64,
    pub b: f64,
    /// How many shaders have a lower value in B.
    pub lower: u64,
    /// How many shaders have a higher value in B.
    pub higher: u64,
    /// The shader that moved most, and by how much.
    pub largest: Option<(&'a str, f64)>,
}

pub fn metric_changes<'a>(
    pairs: &[(&'a Shader, &'a Shader)],
) -> BTreeMap<&'a str, MetricChange<'a>> {
    let mut changes = BTreeMap::<&str, MetricChange<'_>>::new();
    for (a, b) in pairs {
        let mut values = BTreeMap::<&str, [Option<f64>; 2]>::new();
        for (side, shader) in [a, b].into_iter().enumerate() {
            for (name, value) in numbers(shader) {
                values.entry(name).or_default()[side] = Some(value);
            }
        }
        for (name, [in_a, in_b]) in values {
            // A counter that was never raised is zero, but a metric that is missing is unknown.
            let zero =
                (a.counters.contains_key(name) || b.counters.contains_key(name)).then_some(0.0);
            let (Some(in_a), Some(in_b)) = (in_a.or(zero), in_b.or(zero)) else { continue };
            let (change, moved) = (changes.entry(name).or_default(), in_b - in_a);
            change.a += in_a;
            change.b += in_b;
            change.lower += u64::from(moved < 0.0);
            change.higher += u64::from(moved > 0.0);
            if moved.abs() > change.largest.map_or(0.0, |(_, most)| most.abs()) {
                change.largest = Some((&b.name, moved));
            }
        }
    }
    changes
}
