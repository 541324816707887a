//! The lines of `run`'s summary about shaders that did not compile.

use crate::process::{Ending, Stopped};
use crate::term::{headline, some_of};
use shaderdump_store::analysis::facts::age;
use shaderdump_store::analysis::groups::{Group, groups};
use shaderdump_store::{Shader, Status};
use std::cmp::Reverse;
use std::collections::HashMap;
use std::path::PathBuf;

/// A group of more gets one line, with this many of its names.
const MAX_NAMED: usize = 3;

/// The compiles that were cut short come first, the oldest at the top, since that is the one that
/// hung. `cut_short` has their ages.
pub fn lines(
    troubles: &[&Shader],
    cut_short: &HashMap<PathBuf, Option<u64>>,
    stopped: Stopped,
) -> Vec<String> {
    let age_of = |shader: &Shader| cut_short.get(&shader.in_flight()?.stage_file).copied();
    let (mut cut, rest): (Vec<&Shader>, Vec<&Shader>) =
        troubles.iter().partition(|shader| age_of(shader).is_some());
    cut.sort_by_key(|shader| Reverse(age_of(shader)));
    let when = match stopped {
        Stopped::Ended(Ending::TimedOut) => "when the time ran out",
        _ => "when the command was ended",
    };
    let cut = cut.into_iter().map(|shader| {
        let since = age_of(shader).flatten().map(|ns| format!(", {} into its compile", age(ns)));
        format!(
            "{} was {} {when}{}",
            shader.title(),
            whereabouts(shader),
            since.unwrap_or_default()
        )
    });
    cut.chain(groups(rest).iter().flat_map(of_group)).collect()
}

fn of_group(group: &Group<'_>) -> Vec<String> {
    if group.members.len() <= MAX_NAMED {
        return group.members.iter().map(|shader| of_one(shader)).collect();
    }
    let titles: Vec<String> = group.members.iter().map(|shader| shader.title()).collect();
    let error = Some(group.headline()).filter(|error| !error.is_empty());
    let error = error.map(|error| format!(": {error}")).unwrap_or_default();
    vec![format!("{}{error} ({})", group.title(), some_of(&titles, MAX_NAMED))]
}

fn of_one(shader: &Shader) -> String {
    let title = shader.title();
    match (&shader.failure, shader.status) {
        (Some(failed), _) => {
            format!("{title} failed in {}: {}", failed.place(), headline(&failed.error))
        }
        (None, Status::Running) => format!("{title} is still {}", whereabouts(shader)),
        // Its process is on another machine or in another container, and may be alive.
        (None, Status::Unfinished) if shader.in_flight().is_some() => {
            format!("{title} was last seen {}", whereabouts(shader))
        }
        (None, _) => format!("{title} was {} when its process died", whereabouts(shader)),
    }
}

/// `in dce:2`. Only the files in a failure folder know the pass that is open.
fn whereabouts(shader: &Shader) -> String {
    let Some(place) = shader.stopped_in() else {
        let last = shader.passes().max_by_key(|pass| pass.end_ns());
        return last
            .map_or("unfinished".to_owned(), |it| format!("unfinished after {}", it.title()));
    };
    match shader.in_flight().map(|compile| compile.other_threads()) {
        None | Some([]) => format!("in {place}"),
        Some(others) => {
            format!("in {place}, and on other threads in {},", some_of(others, MAX_NAMED))
        }
    }
}
