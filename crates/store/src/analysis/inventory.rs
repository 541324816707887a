//! What `list` has to tell of a path: a run, failures and GPU crashes, and which of them are wanted.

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

pub struct Inventory {
    /// The newest.
    pub run: Option<Run>,
    pub older_runs: usize,
    /// The warning that those were left out.
    pub only_newest: Option<String>,
    pub failure_folders: Vec<PathBuf>,
    /// What those folders hold.
    pub failures: Vec<Shader>,
    pub crashes: Vec<SavedCrash>,
}

/// A shader must pass every test that is given.
#[derive(Default)]
pub struct Filter<'a> {
    pub shaders: &'a [String],
    pub only_troubled: bool,
    pub stage: Option<&'a PassPattern>,
    pub error: Option<&'a Regex>,
    pub group: Option<usize>,
}

/// The wanted shaders of a run, or of the failure folders.
#[derive(Default)]
pub struct Filtered<'a> {
    /// Those that did not end well come first.
    pub shaders: Vec<&'a Shader>,
    /// Each with its number, which no filter changes.
    pub groups: Vec<(usize, Group<'a>)>,
}

impl Inventory {
    pub fn take(
        path: Option<&Path>,
        progress: Progress<'_>,
        warnings: &mut Warnings,
    ) -> Result<Self> {
        let mut runs = paths::runs(path, warnings)?;
        let only_newest = only_newest(&runs);
        let run = runs.pop().map(|run| run.load_with(progress)).transpose()?;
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

    /// The run, or else the failures.
    pub fn into_collection(self) -> Option<Collection> {
        let path = self.failure_folders.into_iter().next().filter(|_| !self.failures.is_empty());
        let failures = path.map(|path| Collection::Failures { path, shaders: self.failures });
        self.run.map(Collection::from).or(failures)
    }

    /// Those of the run, and those of the failure folders. Groups are numbered through both.
    pub fn filtered(&self, filter: &Filter<'_>) -> Result<[Filtered<'_>; 2]> {
        let sides = [self.run.as_ref().map_or(&[][..], |run| &run.shaders), &self.failures];
        let chosen = select::shaders(sides.into_iter().flatten(), filter.shaders)?;
        let passing = chosen.into_iter().filter(|shader| filter.passes(shader));
        let mut kept = HashSet::<*const Shader>::from_iter(passing.map(std::ptr::from_ref));
        let mut number = 0;
        let wanted = sides.map(|shaders| {
            let mut wanted = Filtered::default();
            for mut group in groups(shaders) {
                number += 1;
                if filter.group.is_some_and(|open| open != number) {
                    group
                        .members
                        .drain(..)
                        .for_each(|shader| _ = kept.remove(&std::ptr::from_ref(shader)));
                }
                // Grouped anew, so that its heading is that of the members that are left.
                let left =
                    group.members.into_iter().filter(|s| kept.contains(&std::ptr::from_ref(*s)));
                wanted.groups.extend(groups(left).into_iter().map(|group| (number, group)));
            }
            wanted
                .shaders
                .extend(shaders.iter().filter(|s| kept.contains(&std::ptr::from_ref(*s))));
            wanted.shaders.sort_by_key(|shader| shader.status == Status::Ok);
            wanted
        });
        if let Some(open) = filter.group {
            ensure!((1..=number).contains(&open), "there is no group {open}; there are {number}");
        }
        Ok(wanted)
    }
}

impl Filter<'_> {
    fn passes(&self, shader: &Shader) -> bool {
        let is_in = |wanted: &PassPattern| match (&shader.failure, shader.in_flight()) {
            (Some(failed), _) => wanted.matches(
                &failed.step.name,
                failed.step.run.unwrap_or(1),
                failed.step.part.as_deref(),
            ),
            (None, Some(compile)) => compile.open_steps().steps.into_iter().any(|step| {
                let StepId { name: stage, run, part } = step;
                wanted.matches(stage, run.unwrap_or(1), part)
            }),
            (None, None) => false,
        };
        let has =
            |wanted: &Regex| shader.failure.as_ref().is_some_and(|f| wanted.is_match(&f.error));
        (shader.status != Status::Ok || !(self.only_troubled || self.group.is_some()))
            && self.stage.is_none_or(is_in)
            && self.error.is_none_or(has)
    }
}
