//! Joins a run with the running files that its process left.
//!
//! An index records a step when the step ends, so only the `.stage` file knows the step that a crash
//! happened in. And an index that stops after an error looks the same whether the process exited or
//! crashed. The library removes the running files in the first case, and not in the second.

use crate::read::failures::unended_steps;
use crate::{
    AfterError, Failures, InFlight, InFlightState, Part, Run, RunFiles, Shader, Status, Step,
    StepKind, Warnings, paths,
};
use shaderdump_format::files;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

/// Completes the compiles that the index of `run` leaves open. `path` is the RUN that was given.
pub(super) fn join_running_files(run: &mut Run, path: Option<&Path>) {
    // A compile that ended has a time, even if it failed.
    let is_open = |shader: &&mut Shader| shader.status != Status::Ok && shader.ns == 0;
    let open = Vec::from_iter(run.shaders.iter_mut().filter(is_open));
    if open.is_empty() {
        return;
    }
    let Failures { failures, in_flight, .. } = failures_of(&run.files, path);
    let saved = BTreeSet::from_iter(failures.iter().filter_map(|saved| saved.folder.file_name()));
    let mut by_shader = BTreeMap::<_, (Vec<&mut Shader>, Vec<&InFlight>)>::new();
    for shader in open {
        by_shader.entry((shader.name.clone(), shader.hash)).or_default().0.push(shader);
    }
    for compile in &in_flight {
        let key = (compile.record.name.clone(), compile.record.hash);
        by_shader.entry(key).or_default().1.push(compile);
    }
    for (mut shaders, compiles) in by_shader.into_values() {
        for shader in &mut shaders {
            let Some(failure) = &shader.failure else { continue };
            let folder = failure.folder.as_ref().and_then(|folder| Path::new(folder).file_name());
            if compiles.iter().any(|compile| compile.state == InFlightState::Crashed) {
                shader.after_error = AfterError::Crashed;
            } else if compiles.is_empty() && folder.is_some_and(|name| saved.contains(name)) {
                // Running files would lie beside the failure's folder.
                shader.after_error = AfterError::Ended;
            }
        }
        // With two open compiles of one shader, nothing tells which files belong to which.
        if let ([shader], [compile]) = (&mut shaders[..], &compiles[..]) {
            complete(shader, compile);
        }
    }
}

/// The saved failures near `run`, and the running files that its process left. A folder that cannot be
/// read is skipped without a warning, since the index is still of use alone.
fn failures_of(run: &RunFiles, path: Option<&Path>) -> Failures {
    let mut folders = paths::failure_folders_of_run(path);
    folders.extend(paths::failures_beside_runs(files::folder_of(&run.path())));
    let folders = BTreeSet::from_iter(folders.iter().filter_map(|it| it.canonicalize().ok()));
    let found = folders.iter().filter_map(|it| Failures::open(it, &mut Warnings::default()).ok());
    let is_of_run = |InFlight { record, .. }: &InFlight| {
        let host = &run.record.host;
        record.pid == host.pid
            && record.host.as_ref().is_none_or(|other| other.pid_space == host.pid_space)
            && record.run_id.as_deref() == run.run_id()
    };
    let mut all = Failures::default();
    for found in found {
        all.failures.extend(found.failures);
        all.in_flight.extend(found.in_flight.into_iter().filter(is_of_run));
    }
    all
}

/// Adds the steps that never ended to `shader`, and marks it as crashed if its process is gone.
fn complete(shader: &mut Shader, running_files: &InFlight) {
    let may_have_ended =
        running_files.step_may_have_ended || running_files.state == InFlightState::Running;
    for step in unended_steps(running_files) {
        // The index may already have a step that the `.stage` file still names. A stage has no run
        // number, so an earlier stage of the same name counts only if this one may have ended.
        let is_same = |other: &Step| other.kind == step.kind && other.title() == step.title();
        if (step.kind == StepKind::Pass || may_have_ended) && shader.steps.iter().any(is_same) {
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
    if shader.status == Status::Unfinished && running_files.state == InFlightState::Crashed {
        shader.status = Status::Crashed;
    }
    shader.running_files = Some(Box::new(running_files.clone()));
}
