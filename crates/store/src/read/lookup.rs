//! Finds the one compile that a SHADER on the command line names.

use crate::read::failures::{is_stage_file, unended_steps};
use crate::read::run::Job;
use crate::{
    Collection, Failures, InFlight, InFlightState, Part, Progress, Run, RunFiles, Shader, Status,
    Step, StepKind, Warnings, paths, select,
};
use anyhow::{Context, Result};
use shaderdump_format::files;
use shaderdump_format::names::FAILURE_RECORD;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

pub struct Lookup<'a> {
    /// The RUN that was given, if any.
    pub run: Option<&'a Path>,
    pub shader: &'a str,
    pub progress: Progress<'a>,
}

impl Lookup<'_> {
    /// A path of a failure or of a shader's folder stands for itself. Any other SHADER is sought in
    /// the run, and then among the failures, since a run holds only the shaders that were chosen.
    ///
    /// A compile in the run that `will_do` turns down is still better than none.
    pub fn find(
        &self,
        will_do: impl Fn(&Shader) -> bool,
        warnings: &mut Warnings,
    ) -> Result<Shader> {
        if let Some(shader) = self.by_path(warnings)? {
            return Ok(shader);
        }
        let mut others = paths::runs(self.run, warnings)?;
        let job = Job::take_newest(&mut others);
        let choice = job.as_ref().and_then(|job| job.choice(&others));
        let run =
            job.map(|job| job.load(self.progress)).transpose()?.map(|runs| self.with_trails(runs));
        let in_run = run.as_ref().map(|run| self.among(run)).transpose();
        let from_run = match &in_run {
            Ok(Some(chosen)) => Some(select::one(chosen, self.shader, warnings)?),
            _ => None,
        };
        // A file that is no shader's name is shown as it is, whatever runs there are.
        if from_run.is_some() || !Path::new(self.shader).is_file() {
            warnings.extend(choice);
        }
        if let Some(run) = &run {
            warn_if_cut(run, from_run, warnings);
        }
        if let Some(shader) = from_run.filter(|shader| will_do(shader)) {
            return Ok(shader.clone());
        }
        let failures = Collection::of_failures(self.run, warnings)?;
        match (failures.as_ref().map(|failures| self.among(failures)), from_run) {
            (Some(Ok(chosen)), _) => {
                if let (Some(run), None) = (&run, from_run) {
                    let (run, typed) = (run.path(), self.shader);
                    warnings.push(format!(
                        "{} has no shader `{typed}`; this one is among the failures, and may be older",
                        run.display()
                    ));
                }
                select::one(&chosen, self.shader, warnings).cloned()
            }
            (_, Some(shader)) => Ok(shader.clone()),
            (in_failures, None) => {
                let error = in_run.err().or_else(|| in_failures?.err());
                Err(error.unwrap_or_else(|| paths::no_run(self.run)))
            }
        }
    }

    fn with_trails(&self, mut runs: Vec<Run>) -> Collection {
        runs.iter_mut().for_each(|run| join_running_files(run, self.run));
        Collection::of_runs(runs)
    }

    fn among<'a>(&self, collection: &'a Collection) -> Result<Vec<&'a Shader>> {
        select::shaders(collection.shaders(), &[self.shader])
            .with_context(|| collection.path().display().to_string())
    }

    fn by_path(&self, warnings: &mut Warnings) -> Result<Option<Shader>> {
        let path = Path::new(self.shader);
        if path.join(FAILURE_RECORD).is_file() || (is_stage_file(path) && path.is_file()) {
            let found = Collection::of_failures(Some(path), warnings)?;
            let shader = found.and_then(|found| found.shaders().first().cloned());
            return shader
                .with_context(|| format!("{} holds no compile", path.display()))
                .map(Some);
        }
        if self.run.is_none() && path.is_dir() {
            for files in paths::runs_here(&path.join(".."), warnings)?.into_iter().rev() {
                let run = self.with_trails(vec![files.load_with(self.progress)?]);
                if let Ok(chosen) = self.among(&run) {
                    let shader = select::one(&chosen, self.shader, warnings)?;
                    warn_if_cut(&run, Some(shader), warnings);
                    return Ok(Some(shader.clone()));
                }
            }
        }
        Ok(None)
    }
}

/// The budget may be why a shader, or its end, is missing.
fn warn_if_cut(run: &Collection, found: Option<&Shader>, warnings: &mut Warnings) {
    if run.is_cut() && found.is_none_or(|shader| shader.status != Status::Ok) {
        warnings.extend(run.shortfalls());
    }
}

// Joins a compile that an index leaves open with its files in a failure folder.
//
// An index hears of a step when it ends, so only the `.stage` file knows the one that never did.

/// Completes the run's open compiles. `path` is the RUN that was given.
pub(crate) fn join_running_files(run: &mut Run, path: Option<&Path>) {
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
    for running_files in &trails {
        of_shader
            .entry((running_files.record.name.clone(), running_files.record.hash))
            .or_default()
            .1
            .push(running_files);
    }
    for (mut shaders, trails) in of_shader.into_values() {
        // Nothing tells which file is of which of two such compiles.
        if let ([shader], [running_files]) = (&mut shaders[..], &trails[..]) {
            complete(shader, running_files);
        }
    }
}

/// What the run's own process left. A folder that cannot be read leaves the index to speak alone.
fn in_flight(run: &RunFiles, path: Option<&Path>) -> Vec<InFlight> {
    let mut folders = paths::failure_folders_of_run(path);
    folders.extend(paths::failures_beside_runs(files::folder_of(&run.path())));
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

fn complete(shader: &mut Shader, running_files: &InFlight) {
    let may_have_ended =
        running_files.open_steps().or_just_after || running_files.state == InFlightState::Running;
    for step in unended_steps(running_files) {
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
    if shader.status == Status::Unfinished && running_files.state == InFlightState::Crashed {
        shader.status = Status::Crashed;
    }
    shader.running_files = Some(Box::new(running_files.clone()));
}
