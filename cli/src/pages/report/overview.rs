//! The run at a glance: what went wrong, and where the time went.

use super::data::{Group, Time};
use super::labels::label;
use crate::analysis::{groups, totals};
use crate::store::{Shader, Status};
use std::cmp::Reverse;

const MAX_ROWS: usize = 16;

/// Stands where a crash would have its error.
pub const DEATH: &str = "The process died while it compiled this shader.";

/// The largest groups, and how many more there are. `shaders` are in the order of the page's rows.
pub fn groups(shaders: &[&Shader]) -> (Vec<Group>, usize) {
    let all = groups::groups(shaders.iter().copied());
    let shown = all.iter().take(MAX_ROWS).map(|group| Group {
        status: group.status,
        place: group.place.as_deref().map(label),
        error: if group.status == Status::Crashed {
            DEATH.into()
        } else {
            label(&group.headline())
        },
        count: group.members.len(),
        distinct_inputs: group.distinct_inputs(),
        smallest: shaders.iter().take_while(|s| !std::ptr::eq(**s, group.smallest())).count(),
    });
    (shown.collect(), all.len().saturating_sub(MAX_ROWS))
}

/// The passes and stages with the most time of their own, then the rest as one.
pub fn slowest(shaders: &[&Shader]) -> Vec<Time> {
    let totals = totals::step_totals(shaders.iter().copied());
    let timed = totals.iter().filter(|total| total.ns > 0);
    let mut times = Vec::from_iter(timed.map(|total| Time {
        name: label(total.name),
        runs: total.runs,
        ns: total.own_ns,
    }));
    times.sort_by_key(|time| Reverse(time.ns));
    if times.len() > MAX_ROWS {
        let rest = times.split_off(MAX_ROWS - 1);
        times.push(Time {
            name: format!("({} others)", rest.len()),
            runs: rest.iter().map(|time| time.runs).sum(),
            ns: rest.iter().fold(0, |sum, time| sum.saturating_add(time.ns)),
        });
    }
    times
}
