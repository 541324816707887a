//! Everything that `list` shows for a path: the newest job, the failures and the GPU crashes. A
//! [`Filter`] narrows the shaders down.

use crate::analysis::groups::{Group, groups};
use crate::gpu_crash::{SavedCrash, crashes_in};
use crate::read::failures::is_stage_file;
use crate::{Failures, Job, JobFiles, Progress, Shader, Status, Warnings, paths, select};
use anyhow::{Result, ensure};
use regex::Regex;
use shaderdump_format::StepId;
use shaderdump_format::filter::PassPattern;
use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::ptr;

/// What one path holds.
pub struct Inventory {
    /// The newest job.
    pub job: Option<Job>,
    /// The warning that says which job was taken.
    pub choice: Option<String>,
    pub older_jobs: usize,
    pub failure_folders: Vec<PathBuf>,
    /// The saved failures and the compiles in flight in `failure_folders`.
    pub failures: Vec<Shader>,
    pub crashes: Vec<SavedCrash>,
}

/// The options of `list` that choose shaders. A shader must pass every test that is given.
#[derive(Default)]
pub struct Filter<'a> {
    pub shaders: &'a [String],
    /// Keeps only the shaders that did not end well.
    pub only_troubled: bool,
    pub stage: Option<&'a PassPattern>,
    pub error: Option<&'a Regex>,
    /// Keeps only the members of the group with this number.
    pub group: Option<usize>,
}

/// The shaders of a job, or of the failure folders, that pass a [`Filter`].
#[derive(Default)]
pub struct Filtered<'a> {
    /// The shaders that did not end well come first.
    pub shaders: Vec<&'a Shader>,
    /// Each group with its number. Groups are numbered before filtering, so that a number means the
    /// same under any filter.
    pub groups: Vec<(usize, Group<'a>)>,
}

impl Inventory {
    /// Reads `path`, or with no `path` the default folders.
    pub fn take(
        path: Option<&Path>,
        progress: Progress<'_>,
        warnings: &mut Warnings,
    ) -> Result<Self> {
        let mut jobs = JobFiles::find(path, warnings)?;
        let newest = jobs.pop();
        let choice = newest.as_ref().and_then(|job| job.choice_warning(&jobs));
        let job = newest.map(|job| job.load(path, progress, warnings)).transpose()?;
        warnings.extend(job.as_ref().and_then(Job::beliefs));
        let mut failure_folders = match job {
            Some(_) => paths::failure_folders(path),
            None => paths::failure_folders_of_run(path),
        };
        failure_folders.retain(|folder| folder.is_dir() || is_stage_file(folder));
        if job.is_none() && failure_folders.is_empty() {
            return Err(paths::no_run(path));
        }
        let mut crashes = job.as_ref().map(|job| job.gpu_crashes.clone()).unwrap_or_default();
        let mut failures = Vec::new();
        for folder in &failure_folders {
            failures.extend(Failures::open(folder, warnings)?.into_shaders());
            if folder.is_dir() {
                let mut found = crashes_in(folder, warnings)?;
                found.retain(|new| crashes.iter().all(|it| it.record != new.record));
                crashes.extend(found);
            }
        }
        // A job with no run has nothing to show but failures.
        if let Some(job) =
            job.as_ref().filter(|job| job.holds_only_failures() && failures.is_empty())
        {
            (failures, failure_folders) = (job.shaders.clone(), vec![job.path.clone()]);
        }
        Ok(Self { job, choice, older_jobs: jobs.len(), failure_folders, failures, crashes })
    }

    /// Applies `filter` to the job and to the failures, and returns them in that order. The numbers
    /// of the groups count on from the job into the failures.
    pub fn filtered(&self, filter: &Filter<'_>) -> Result<[Filtered<'_>; 2]> {
        let of_job = self.job.as_ref().filter(|job| !job.holds_only_failures());
        let sources = [of_job.map_or(&[][..], |job| &job.shaders), &self.failures];
        let chosen = select::shaders(sources.into_iter().flatten(), filter.shaders)?;
        let passing = chosen.into_iter().filter(|shader| filter.passes(shader));
        // Repeated compiles may be alike in every field, so shaders are told apart by address.
        let mut kept = HashSet::<*const Shader>::from_iter(passing.map(ptr::from_ref));

        let mut results = <[Filtered<'_>; 2]>::default();
        let mut number = 0;
        for (shaders, result) in sources.into_iter().zip(&mut results) {
            for mut group in groups(shaders) {
                number += 1;
                if filter.group.is_some_and(|wanted| wanted != number) {
                    for shader in group.members {
                        kept.remove(&ptr::from_ref(shader));
                    }
                    continue;
                }
                // Group the members that are left again, so that the heading is true of just those.
                group.members.retain(|shader| kept.contains(&ptr::from_ref(*shader)));
                result
                    .groups
                    .extend(groups(group.members).into_iter().map(|group| (number, group)));
            }
            result
                .shaders
                .extend(shaders.iter().filter(|shader| kept.contains(&ptr::from_ref(*shader))));
            result.shaders.sort_by_key(|shader| shader.status == Status::Ok);
        }
        if let Some(wanted) = filter.group {
            ensure!(
                (1..=number).contains(&wanted),
                "there is no group {wanted}; there are {number}"
            );
        }
        Ok(results)
    }
}

impl Filter<'_> {
    /// Applies the tests that need only the shader itself.
    fn passes(&self, shader: &Shader) -> bool {
        if shader.status == Status::Ok && (self.only_troubled || self.group.is_some()) {
            return false;
        }
        let has_error = |wanted: &Regex| shader.cause().is_some_and(|it| wanted.is_match(&it));
        self.stage.is_none_or(|wanted| stopped_in(shader, wanted))
            && self.error.is_none_or(has_error)
    }
}

/// Whether `shader` failed, may have crashed or still is in a step that `pattern` matches.
fn stopped_in(shader: &Shader, pattern: &PassPattern) -> bool {
    let matches = |step: StepId<&str>| pattern.matches(step.name, step.run.unwrap_or(1), step.part);
    match (&shader.failure, shader.stage_file()) {
        (Some(failure), _) => matches(failure.step.borrowed()),
        (None, Some(compile)) => compile.open_steps().steps.into_iter().any(matches),
        (None, None) => false,
    }
}
