//! Where the time went.

use super::data::Time;
use super::label;
use super::source::Compile;
use crate::store::{Step, StepKind};
use std::collections::BTreeMap;

const CHART_BARS: usize = 16;

fn is_timed(step: &Step) -> bool {
    matches!(step.kind, StepKind::Stage | StepKind::Pass)
}

/// Each step's time without that of the steps that it encloses, so that they add up.
pub fn own_times(steps: &[Step]) -> Vec<u64> {
    let mut unclaimed: Vec<&Step> = Vec::new();
    let mut times = vec![0; steps.len()];
    for (step, own) in steps.iter().zip(&mut times).filter(|(step, _)| is_timed(step)) {
        *own = step.ns;
        while let Some(inner) = unclaimed.pop_if(|inner| inner.depth > step.depth) {
            *own = own.saturating_sub(inner.ns);
        }
        unclaimed.push(step);
    }
    times
}

/// The slowest passes and stages, then the rest as one.
pub fn slowest(compiles: &[Compile]) -> Vec<Time> {
    let mut sums: BTreeMap<&str, (u64, u64)> = BTreeMap::new();
    for steps in compiles.iter().map(|compile| &compile.shader.steps) {
        for (step, own) in steps.iter().zip(own_times(steps)).filter(|(step, _)| step.ns > 0) {
            let (runs, ns) = sums.entry(&step.name).or_default();
            (*runs, *ns) = (*runs + 1, ns.saturating_add(own));
        }
    }
    let mut times: Vec<Time> =
        sums.into_iter().map(|(name, (runs, ns))| Time { name: label(name), runs, ns }).collect();
    times.sort_by_key(|time| std::cmp::Reverse(time.ns));
    if times.len() > CHART_BARS {
        let rest = times.split_off(CHART_BARS - 1);
        times.push(Time {
            name: format!("({} others)", rest.len()),
            runs: rest.iter().map(|time| time.runs).sum(),
            ns: rest.iter().fold(0, |sum, time| sum.saturating_add(time.ns)),
        });
    }
    times
}
