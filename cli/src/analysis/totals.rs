//! Times and metrics, summed over shaders.

use crate::store::{Shader, StepKind};
use serde::Serialize;
use std::cmp::Reverse;
use std::collections::BTreeMap;

/// All runs of one pass or stage.
#[derive(Clone, Debug, Serialize)]
pub struct StepTotal<'a> {
    pub kind: StepKind,
    pub name: &'a str,
    pub runs: u64,
    pub ns: u64,
    pub allocations: Option<u64>,
}

/// Slowest first.
pub fn step_totals<'a>(shaders: impl IntoIterator<Item = &'a Shader>) -> Vec<StepTotal<'a>> {
    let mut totals = BTreeMap::new();
    let steps = shaders.into_iter().flat_map(|shader| &shader.steps);
    for step in steps.filter(|step| matches!(step.kind, StepKind::Pass | StepKind::Stage)) {
        let (kind, name) = (step.kind, &*step.name);
        let total = totals.entry((kind, name)).or_insert(StepTotal {
            kind,
            name,
            runs: 0,
            ns: 0,
            allocations: None,
        });
        total.runs += u64::from(step.outcome != Some(shaderdump::format::index::Outcome::Skipped));
        total.ns = total.ns.saturating_add(step.ns);
        if let Some(memory) = &step.memory {
            total.allocations =
                Some(total.allocations.unwrap_or(0).saturating_add(memory.allocations));
        }
    }
    let mut totals: Vec<_> = totals.into_values().collect();
    totals.sort_by_key(|total| Reverse(total.ns));
    totals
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

/// One metric over the shaders that have it in both runs.
#[derive(Clone, Debug, Default, Serialize)]
pub struct MetricChange<'a> {
    pub a: f64,
    pub b: f64,
    /// How many shaders have less of it in run B, and how many more.
    pub lower: u64,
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
            numbers(shader)
                .for_each(|(name, value)| values.entry(name).or_default()[side] = Some(value));
        }
        for (name, [in_a, in_b]) in values {
            // A counter that was never raised is zero, but a metric that is missing is unknown.
            let zero =
                (a.counters.contains_key(name) || b.counters.contains_key(name)).then_some(0.0);
            let (Some(in_a), Some(in_b)) = (in_a.or(zero), in_b.or(zero)) else { continue };
            let (change, moved) = (changes.entry(name).or_default(), in_b - in_a);
            (change.a, change.b) = (change.a + in_a, change.b + in_b);
            change.lower += u64::from(moved < 0.0);
            change.higher += u64::from(moved > 0.0);
            if moved.abs() > change.largest.map_or(0.0, |(_, most)| most.abs()) {
                change.largest = Some((&b.name, moved));
            }
        }
    }
    changes
}
