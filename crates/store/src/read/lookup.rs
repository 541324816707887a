//! Finds the one compile that a SHADER on the command line names, for `show` and `log`.
//!
//! An index records a step when the step ends, so only the `.stage` file knows the step that a
//! crash happened in. A compile that an index leaves open is therefore joined with its running
//! files.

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

/// The arguments that name one compile.
pub struct Lookup<'a> {
    /// The RUN that was given, if any.
    pub run: Option<&'a Path>,
    /// The SHADER as it was typed: a name, a pattern or a path.
    pub shader: &'a str,
    pub progress: Progress<'a>,
}

impl Lookup<'_> {
    /// Finds the compile. The path of a failure or of a shader's folder stands for itself. Any
    /// other SHADER is sought in the newest job, and then among the failures, since a run holds
    /// only the shaders that were chosen for dumping.
    ///
    /// If `will_do` rejects the compile in the run, a failure of that shader is preferred. If there
    /// is none, the rejected compile is returned all the same.
    pub fn find(
        &self,
        will_do: impl Fn(&Shader) -> bool,
        warnings: &mut Warnings,
    ) -> Result<Shader> {
        if let Some(shader) = self.by_path(warnings)? {
            return Ok(shader);
        }

        let mut others = paths::runs(self.run, warnings)?;
        let (mut run, mut choice) = (None, None);
        if let Some(job) = Job::take_newest(&mut others) {
            choice = job.choice_warning(&others);
            run = Some(self.with_running_files(job.load(self.progress)?));
        }
        let (mut from_run, mut error) = (None, None);
        if let Some(run) = &run {
            match self.among(run) {
                Ok(chosen) => from_run = Some(select::one(&chosen, self.shader, warnings)?),
                Err(not_found) => error = Some(not_found),
            }
        }
        // A file that is no shader's name is shown as it is, so the choice of run does not matter.
        if from_run.is_some() || !Path::new(self.shader).is_file() {
            warnings.extend(choice);
        }
        if let Some(run) = &run {
            warn_if_cut(run, from_run, warnings);
        }
        if let Some(shader) = from_run
            && will_do(shader)
        {
            return Ok(shader.clone());
        }

        if let Some(failures) = Collection::of_failures(self.run, warnings)? {
            match self.among(&failures) {
                Ok(chosen) => {
                    if let (Some(run), None) = (&run, from_run) {
                        let (run, typed) = (run.path(), self.shader);
                        warnings.push(format!(
                            "{} has no shader `{typed}`; this one is among the failures, and may be older",
                            run.display()
                        ));
                    }
                    return select::one(&chosen, self.shader, warnings).cloned();
                }
                Err(not_found) => error = error.or(Some(not_found)),
            }
        }
        match from_run {
            Some(shader) => Ok(shader.clone()),
            None => Err(error.unwrap_or_else(|| paths::no_run(self.run))),
        }
    }

    fn with_running_files(&self, mut runs: Vec<Run>) -> Collection {
        for run in &mut runs {
            join_running_files(run, self.run);
        }
        Collection::of_runs(runs)
    }

    fn among<'a>(&self, collection: &'a Collection) -> Result<Vec<&'a Shader>> {
        select::shaders(collection.shaders(), &[self.shader])
            .with_context(|| collection.path().display().to_string())
    }

    /// Returns `None` unless SHADER is the path of a failure, of a `.stage` file, or of a shader's
    /// folder in a run.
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
                let run = self.with_running_files(vec![files.load_with(self.progress)?]);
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

/// Warns if the budget may be why the shader, or the end of its compile, is missing.
fn warn_if_cut(run: &Collection, found: Option<&Shader>, warnings: &mut Warnings) {
    if run.is_cut() && found.is_none_or(|shader| shader.status != Status::Ok) {
        warnings.extend(run.shortfalls());
    }
}

/// Completes the compiles that the index of `run` leaves open. `path` is the RUN that was given.
fn join_running_files(run: &mut Run, path: Option<&Path>) {
    // A compile that ended has a time, even if it failed.
    let is_open = |shader: &&mut Shader| shader.status != Status::Ok && shader.ns == 0;
    let open = Vec::from_iter(run.shaders.iter_mut().filter(is_open));
    if open.is_empty() {
        return;
    }
    let in_flight = in_flight_of(&run.files, path);
    let mut by_shader = BTreeMap::<_, (Vec<&mut Shader>, Vec<&InFlight>)>::new();
    for shader in open {
        by_shader.entry((shader.name.clone(), shader.hash)).or_default().0.push(shader);
    }
    for compile in &in_flight {
        let key = (compile.record.name.clone(), compile.record.hash);
        by_shader.entry(key).or_default().1.push(compile);
    }
    for (mut shaders, compiles) in by_shader.into_values() {
        // With two open compiles of one shader, nothing tells which files belong to which.
        if let ([shader], [compile]) = (&mut shaders[..], &compiles[..]) {
            complete(shader, compile);
        }
    }
}

/// The running files that the process of `run` left. A folder that cannot be read is skipped
/// without a warning, since the index is still of use alone.
fn in_flight_of(run: &RunFiles, path: Option<&Path>) -> Vec<InFlight> {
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
    found.flat_map(|found| found.in_flight).filter(is_of_run).collect()
}

/// Adds the steps that never ended to `shader`, and marks it as crashed if its process is gone.
fn complete(shader: &mut Shader, running_files: &InFlight) {
    let may_have_ended =
        running_files.open_steps().or_just_after || running_files.state == InFlightState::Running;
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
