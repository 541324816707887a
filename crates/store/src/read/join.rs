//! Joins the runs of a job with the failures, running files and GPU crashes that it left.
//!
//! An index records a step when the step ends, so only the `.stage` file knows the step that a crash
//! happened in. An index that stops after an error looks the same whether the process exited or
//! crashed, and the library removes the running files only in the first case. And a shader that was not
//! chosen for dumping is in no index, though it may have failed.

use crate::gpu_crash::crashes_in;
use crate::read::failures::unended_steps;
use crate::{
    AfterError, ExitLine, Failures, InFlight, InFlightState, Job, JobFiles, Part, Progress, Run,
    RunFiles, Shader, Status, Step, StepKind, Warnings, paths,
};
use anyhow::Result;
use shaderdump_format::records::PidSpace;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

impl JobFiles {
    /// Reads the whole job. `given` is the RUN on the command line, if there was one.
    pub fn load(
        &self,
        given: Option<&Path>,
        progress: Progress<'_>,
        warnings: &mut Warnings,
    ) -> Result<Job> {
        self.join(self.load_runs(progress)?, given, warnings)
    }

    pub fn load_runs(&self, progress: Progress<'_>) -> Result<Vec<Run>> {
        self.runs.iter().map(|run| run.clone().load_with(progress)).collect()
    }

    /// Makes the job from `runs`, which are `self.runs` with their indexes read.
    pub fn join(
        &self,
        mut runs: Vec<Run>,
        given: Option<&Path>,
        warnings: &mut Warnings,
    ) -> Result<Job> {
        let mut job = Job { path: self.path(), commands: self.commands.clone(), ..Job::default() };
        let (folders, owner) = (self.failure_folders(given), Owner::of(self));
        let mut left = Failures::default();
        for folder in &folders {
            // The folder may hold the damaged records of any job. One that is this job's counts as lost.
            let found = Failures::open(folder, &mut Warnings::default()).unwrap_or_default();
            left.failures.extend(found.failures.into_iter().filter(|saved| {
                let (record, host) = (&saved.record, &saved.record.host);
                let ids = [record.run_id.as_deref(), record.last_run_id.as_deref()];
                owner.owns(&saved.folder, &ids, (host.pid, host.pid_space), Some(&record.time))
            }));
            left.in_flight.extend(found.in_flight.into_iter().filter(|compile| {
                let record = &compile.record;
                let process = (record.pid, record.host.as_ref().and_then(|host| host.pid_space));
                owner.owns(&compile.stage_file, &[record.run_id.as_deref()], process, None)
            }));
        }
        let of_runs = BTreeSet::from_iter(self.runs.iter().map(|run| &run.folder));
        for folder in BTreeSet::from_iter(folders.iter().chain(of_runs.iter().copied())) {
            job.gpu_crashes.extend(crashes_in(folder, warnings)?.into_iter().filter(|crash| {
                // A run may have been started only to hold the crash.
                let time = if of_runs.contains(folder) { None } else { Some(&crash.record.time) };
                let host = &crash.record.host;
                owner.owns(&crash.folder, &[], (host.pid, host.pid_space), time)
            }));
        }

        let mut found = HashSet::<&OsStr>::new();
        found.extend(left.failures.iter().filter_map(|saved| saved.folder.file_name()));
        found.extend(left.in_flight.iter().filter_map(|compile| compile.stage_file.file_name()));
        found.extend(job.gpu_crashes.iter().filter_map(|crash| crash.folder.file_name()));
        found.extend(runs.iter().flat_map(|run| &run.shaders).filter_map(saved_as));
        let recorded_runs =
            self.commands.iter().map(|it| it.record.runs).fold(0, usize::saturating_add);
        job.lost =
            owner.names.difference(&found).count() + recorded_runs.saturating_sub(runs.len());

        for (position, run) in runs.iter_mut().enumerate() {
            complete_open_compiles(run, &mut left);
            for shader in &mut run.shaders {
                shader.run = Some(position);
            }
            if job.shaders.is_empty() {
                // Spares a copy of what may be gigabytes.
                job.shaders = std::mem::take(&mut run.shaders);
            }
            job.shaders.append(&mut run.shaders);
        }
        add_unindexed(&mut job.shaders, left);
        if !job.shaders.is_sorted_by_key(order) {
            job.shaders.sort_by(|a, b| order(a).cmp(&order(b)));
        }
        job.runs = runs;
        Ok(job)
    }

    /// The readable folders in which the job's failures may be, each once.
    fn failure_folders(&self, given: Option<&Path>) -> Vec<PathBuf> {
        let mut folders = paths::failure_folders_of_run(given);
        let records = self.runs.iter().map(|run| run.path());
        let records = records.chain(self.commands.iter().map(|command| command.path.clone()));
        let bases = BTreeSet::from_iter(records.map(|path| paths::parent_of(&path)));
        folders.extend(bases.iter().filter_map(|base| paths::failures_beside_runs(base)));
        folders.extend(self.commands.iter().flat_map(|command| command.failure_folders()));
        let mut seen = HashSet::new();
        folders.retain(|it| {
            it.read_dir().is_ok() && it.canonicalize().is_ok_and(|it| seen.insert(it))
        });
        folders
    }
}

fn order(shader: &Shader) -> impl Ord + '_ {
    (&shader.name, &shader.variant, shader.hash)
}

/// Tells the failures of one job from the others in their folder.
struct Owner<'a> {
    /// The names that the job's commands recorded when they ended.
    names: HashSet<&'a OsStr>,
    /// The `RUN_ID`, unless `names` is complete, or the job is only some of the runs with that id.
    run_id: Option<&'a str>,
    /// The runs, by their pids.
    processes: HashMap<u32, Vec<&'a RunFiles>>,
}

impl<'a> Owner<'a> {
    fn of(job: &'a JobFiles) -> Self {
        let records = || job.commands.iter().map(|command| &command.record);
        let goes_by_id = match job.commands[..] {
            [] => !job.is_partial,
            _ => records().any(|record| record.ending.is_none()),
        };
        let mut processes = HashMap::<u32, Vec<_>>::new();
        for run in &job.runs {
            processes.entry(run.record.host.pid).or_default().push(run);
        }
        let names = records().flat_map(|record| &record.failures).map(OsStr::new).collect();
        Self { names, run_id: if goes_by_id { job.run_id() } else { None }, processes }
    }

    /// Whether the job left `path`, whose record holds these `RUN_ID`s, this process and this time.
    fn owns(
        &self,
        path: &Path,
        run_ids: &[Option<&str>],
        (pid, space): (u32, Option<PidSpace>),
        time: Option<&String>,
    ) -> bool {
        let is_of = |run: &&RunFiles| {
            space.is_none_or(|space| run.record.host.pid_space == Some(space))
                && run_ids.first().is_none_or(|id| *id == run.run_id())
                && time.is_none_or(|time| *time >= run.record.started || may_begin_late(run))
        };
        path.file_name().is_some_and(|name| self.names.contains(name))
            || (self.run_id.is_some() && run_ids.contains(&self.run_id))
            || self.processes.get(&pid).is_some_and(|runs| runs.iter().any(is_of))
    }
}

/// Whether the process of `run` may have compiled shaders before the run began. A run begins with the first
/// shader that is chosen for it.
fn may_begin_late(run: &RunFiles) -> bool {
    ["SHADERS", "CONFIG"].iter().any(|key| run.record.settings.contains_key(*key))
}

/// The name of the folder in which the failure of `shader` was saved.
fn saved_as(shader: &Shader) -> Option<&OsStr> {
    Path::new(shader.failure.as_ref()?.folder.as_ref()?).file_name()
}

/// Completes the compiles that the index of `run` leaves open, and takes their running files from `left`.
fn complete_open_compiles(run: &mut Run, left: &mut Failures) {
    let mut by_shader = BTreeMap::<_, (Vec<&mut Shader>, Vec<InFlight>)>::new();
    // A compile that ended has a time, even if it failed.
    for shader in run.shaders.iter_mut().filter(|it| it.status != Status::Ok && it.ns == 0) {
        by_shader.entry((shader.name.clone(), shader.hash)).or_default().0.push(shader);
    }
    if by_shader.is_empty() {
        return;
    }
    for compile in std::mem::take(&mut left.in_flight) {
        match by_shader.get_mut(&(compile.record.name.clone(), compile.record.hash)) {
            Some((_, compiles)) if compile.record.pid == run.files.record.host.pid => {
                compiles.push(compile);
            }
            _ => left.in_flight.push(compile),
        }
    }
    for (mut shaders, compiles) in by_shader.into_values() {
        let crashed = compiles.iter().filter(|it| it.state == InFlightState::Crashed).count();
        let have_all_crashed = crashed >= shaders.len();
        for shader in &mut shaders {
            let is_saved =
                |name| left.failures.iter().any(|it| it.folder.file_name() == Some(name));
            if shader.failure.is_none() {
                if shader.status == Status::Unfinished && have_all_crashed {
                    shader.status = Status::Crashed;
                }
            } else if crashed > 0 {
                shader.after_error = AfterError::Crashed;
            } else if compiles.is_empty()
                // Running files would lie beside the failure's folder.
                && (run.exit_line == ExitLine::Present || saved_as(shader).is_some_and(is_saved))
            {
                shader.after_error = AfterError::Ended;
            }
        }
        // With two open compiles of one shader, nothing tells which files belong to which.
        if let ([shader], [compile]) = (&mut shaders[..], &compiles[..]) {
            complete(shader, compile);
        }
    }
}

/// Adds the steps that never ended to `shader`.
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
            shader.parts.insert(at, Part::open(name.clone(), shader.sequence(None).end));
        }
        shader.steps.insert(shader.sequence(step.part.as_deref()).end, step);
    }
    shader.running_files = Some(Box::new(running_files.clone()));
}

/// Adds to `shaders` the compiles in `left` of which no index has the failure.
fn add_unindexed(shaders: &mut Vec<Shader>, mut left: Failures) {
    let indexed = HashSet::<&OsStr>::from_iter(shaders.iter().filter_map(saved_as));
    left.failures.retain(|saved| saved.folder.file_name().is_none_or(|it| !indexed.contains(it)));
    let saved = Vec::from_iter(left.failures.iter().map(|saved| saved.folder.clone()));
    for shader in left.into_shaders() {
        // A compile that crashed after its error is there twice, and the failure tells of both.
        let earlier = shader.in_flight().and_then(|it| it.record.earlier_failure.as_ref());
        let earlier = earlier.and_then(|folder| Path::new(folder).file_name());
        if earlier.is_some() && saved.iter().any(|folder| folder.file_name() == earlier) {
            continue;
        }
        // The budget may have ended the index during the compile.
        let is_its_start = |it: &&mut Shader| {
            it.is_cut && it.status == Status::Unfinished && order(it) == order(&shader)
        };
        match shaders.iter_mut().find(is_its_start) {
            Some(start) => (start.status, start.failure) = (shader.status, shader.failure),
            None => shaders.push(shader),
        }
    }
}
