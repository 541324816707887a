//! The run at a glance: what went wrong, and where the time went.

use super::data::{Data, Group, Time};
use super::labels::label;
use super::outline::DEATH;
use super::room::Room;
use shaderdump_store::analysis::{groups, totals};
use shaderdump_store::{Shader, Status};
use std::cmp::Reverse;
use std::collections::HashMap;

const MAX_ROWS: usize = 16;

/// For each shader in a group that is shown: that group, and the shader's rank in it.
pub type Memberships = HashMap<*const Shader, [usize; 2]>;

/// Adds the largest groups, as many as there is room for.
pub fn add_groups(data: &mut Data, shaders: &[&Shader], mut room: Room) -> Memberships {
    let (all, mut memberships) = (groups::groups(shaders.iter().copied()), Memberships::new());
    for (at, group) in all.iter().enumerate() {
        let is_crash = group.status == Status::Crashed;
        let shown = Group {
            status: group.status,
            place: group.place.as_deref().map(label),
            error: if is_crash { DEATH.into() } else { label(&group.headline()) },
            count: group.members.len(),
            distinct_inputs: group.distinct_inputs(),
        };
        let Some(()) = room.take_for(&shown) else { break };
        data.groups.push(shown);
        let members = group.members.iter().enumerate();
        memberships.extend(members.map(|(rank, shader)| (std::ptr::from_ref(*shader), [at, rank])));
    }
    data.more_groups = all.len() - data.groups.len();
    memberships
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
