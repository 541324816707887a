//! Everything that `list` shows for a path: the newest run, the failures and the GPU crashes. A
//! [`Filter`] narrows the shaders down.

use crate::analysis::groups::{Group, groups};
use crate::gpu_crash::{SavedCrash, crashes_in};
use crate::read::failures::is_stage_file;
use crate::{
    Collection, Failures, Progress, Run, Shader, Status, Warnings, only_newest, paths, select,
};
use anyhow::{Result, ensure};
use regex::Regex;
use shaderdump_format::StepId;
use shaderdump_format::filter::PassPattern;
use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::ptr;

/// What one path holds.
pub struct Inventory {
    /// The newest run.
    pub run: Option<Run>,
    pub older_runs: usize,
    /// The warning that the older runs were left out.
    pub only_newest: Option<String>,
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

/// The shaders of a run, or of the failure folders, that pass a [`Filter`].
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
        let mut runs = paths::runs(path, warnings)?;
        let only_newest = only_newest(&runs);
        let run = runs.pop().map(|run| run.load_with(progress)).transpose()?;
        warnings.extend(run.as_ref().and_then(Run::beliefs));
        let mut failure_folders = match run {
            Some(_) => paths::failure_folders(path),
            None => paths::failure_folders_of_run(path),
        };
        failure_folders.retain(|folder| folder.is_dir() || is_stage_file(folder));
        if run.is_none() && failure_folders.is_empty() {
            return Err(paths::no_run(path));
        }
        let (mut failures, mut crashes) = (Vec::new(), Vec::new());
        for folder in &failure_folders {
            failures.extend(Failures::open(folder, warnings)?.into_shaders());
        }
        let mut places =
            Vec::from_iter(run.iter().map(|run| &run.files.folder).chain(&failure_folders));
        places.dedup();
        for folder in places.into_iter().filter(|folder| folder.is_dir()) {
            crashes.extend(crashes_in(folder, warnings)?);
        }
        Ok(Self { run, older_runs: runs.len(), only_newest, failure_folders, failures, crashes })
    }

    /// Returns the run, or else the failures if there are any.
    pub fn into_collection(self) -> Option<Collection> {
        if let Some(run) = self.run {
            return Some(run.into());
        }
        if self.failures.is_empty() {
            return None;
        }
        let path = self.failure_folders.into_iter().next()?;
        Some(Collection::Failures { path, shaders: self.failures })
    }

    /// Applies `filter` to the run and to the failures, and returns them in that order. The numbers
    /// of the groups count on from the run into the failures.
    pub fn filtered(&self, filter: &Filter<'_>) -> Result<[Filtered<'_>; 2]> {
        let sources = [self.run.as_ref().map_or(&[][..], |run| &run.shaders), &self.failures];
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
        let has_error =
            |wanted: &Regex| shader.failure.as_ref().is_some_and(|it| wanted.is_match(&it.error));
        self.stage.is_none_or(|wanted| stopped_in(shader, wanted))
            && self.error.is_none_or(has_error)
    }
}

/// Whether `shader` failed, may have crashed or still is in a step that `pattern` matches.
fn stopped_in(shader: &Shader, pattern: &PassPattern) -> bool {
    let matches = |step: StepId<&str>| pattern.matches(step.name, step.run.unwrap_or(1), step.part);
    match (&shader.failure, shader.in_flight()) {
        (Some(failure), _) => matches(failure.step.borrowed()),
        (None, Some(compile)) => compile.open_steps().steps.into_iter().any(matches),
        (None, None) => false,
    }
}
