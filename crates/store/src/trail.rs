//! Joins a compile that an index leaves open with its files in a failure folder.
//!
//! An index hears of a step when it ends, so only the `.stage` file knows the one that never did.

use super::failures::{Failures, InFlight, Liveness};
use super::place;
use super::run::{Run, RunFiles};
use super::saved::open_steps;
use super::shader::{Part, Shader, Status};
use super::step::{Step, StepKind};
use super::warnings::Warnings;
use shaderdump_format::files;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

/// Completes the run's open compiles. `path` is the RUN that was given.
pub(super) fn join(run: &mut Run, path: Option<&Path>) {
    // A compile that ended has a time, even if it failed.
    let is_open = |shader: &&mut Shader| shader.status != Status::Ok && shader.ns == 0;
    let open = Vec::from_iter(run.shaders.iter_mut().filter(is_open));
    if open.is_empty() {
        return;
    }
    let trails = in_flight(&run.files, path);
    let mut of_shader = BTreeMap::<_, (Vec<&mut Shader>, Vec<&InFlight>)>::new();
    for shader in open {
        of_shader.entry((shader.name.clone(), shader.hash)).or_default().0.push(shader);
    }
    for trail in &trails {
        of_shader.entry((trail.record.name.clone(), trail.record.hash)).or_default().1.push(trail);
    }
    for (mut shaders, trails) in of_shader.into_values() {
        // Nothing tells which file is of which of two such compiles.
        if let ([shader], [trail]) = (&mut shaders[..], &trails[..]) {
            complete(shader, trail);
        }
    }
}

/// What the run's own process left. A folder that cannot be read leaves the index to speak alone.
fn in_flight(run: &RunFiles, path: Option<&Path>) -> Vec<InFlight> {
    let mut folders = place::failure_folders_of_run(path);
    folders.extend(place::failures_beside_runs(files::folder_of(&run.path())));
    let folders = BTreeSet::from_iter(folders.iter().filter_map(|it| it.canonicalize().ok()));
    let found = folders.iter().filter_map(|it| Failures::open(it, &mut Warnings::default()).ok());
    let is_its = |InFlight { record, .. }: &InFlight| {
        let host = &run.record.host;
        record.pid == host.pid
            && record.host.as_ref().is_none_or(|its| its.pid_space == host.pid_space)
            && record.run_id.as_deref() == run.run_id()
    };
    found.flat_map(|found| found.in_flight).filter(is_its).collect()
}

fn complete(shader: &mut Shader, trail: &InFlight) {
    let may_have_ended = trail.whereabouts().or_just_after || trail.state == Liveness::Running;
    for step in open_steps(trail) {
        let is_it = |other: &Step| other.kind == step.kind && other.title() == step.title();
        if (step.kind == StepKind::Pass || may_have_ended) && shader.steps.iter().any(is_it) {
            continue;
        }
        if let Some(name) = &step.part
            && let Err(at) = shader.parts.binary_search_by(|part| part.name.cmp(name))
        {
            let follows = shader.sequence(None).end;
            shader.parts.insert(at, Part { name: name.clone(), ns: 0, dump_ns: 0, follows });
        }
        shader.steps.insert(shader.sequence(step.part.as_deref()).end, step);
    }
    if shader.status == Status::Unfinished && trail.state == Liveness::Crashed {
        shader.status = Status::Crashed;
    }
    shader.trail = Some(Box::new(trail.clone()));
}
