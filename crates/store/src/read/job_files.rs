//! Decides which records make up a job, without reading any index.
//!
//! One command may start several processes, and each writes a run of its own. They share a `RUN_ID`
//! with each other, and with the record that `shaderdump run` keeps of the command. A run that has no
//! id is a job by itself.

use crate::{RecordedCommand, RunFiles, Warnings, paths};
use anyhow::Result;
use shaderdump_format::text::counted;
use shaderdump_format::{files, names};
use std::collections::HashMap;
use std::path::{Path, PathBuf};

/// At least one of the two lists is not empty. Both are oldest first.
#[derive(Clone, Default)]
pub struct JobFiles {
    pub commands: Vec<RecordedCommand>,
    pub runs: Vec<RunFiles>,
    /// Some runs were picked out, and others may have the same `RUN_ID`.
    pub is_partial: bool,
}

impl From<RunFiles> for JobFiles {
    fn from(run: RunFiles) -> Self {
        Self { commands: Vec::new(), runs: vec![run], is_partial: true }
    }
}

impl JobFiles {
    /// The jobs in `path`, or under the default bases. The one that was last at work comes last.
    pub fn find(path: Option<&Path>, warnings: &mut Warnings) -> Result<Vec<Self>> {
        let runs = paths::runs(path, warnings)?;
        let commands = paths::commands(path, warnings)?;
        match (path, &commands[..], &runs[..]) {
            // The record of a command stands for its whole job.
            (Some(path), [command], []) if path.is_file() => {
                let run_id = command.record.run_id.clone();
                let mut jobs = Self::find(Some(files::folder_of(path)), warnings)?;
                jobs.retain(|job| job.run_id() == Some(&run_id));
                return Ok(jobs);
            }
            (Some(path), [], [run]) if path.is_file() || path == run.folder => {
                return Ok(vec![Self { commands: sole_command_of(run), ..run.clone().into() }]);
            }
            _ => {}
        }

        let (mut jobs, mut by_id) = (Vec::new(), HashMap::<String, Self>::new());
        for run in runs {
            match run.run_id() {
                Some(id) => by_id.entry(id.to_owned()).or_default().runs.push(run),
                None => jobs.push(Self::from(run)),
            }
        }
        for command in commands {
            by_id.entry(command.record.run_id.clone()).or_default().commands.push(command);
        }
        // A record whose runs have all been deleted would only hide the jobs that are left.
        let is_deleted =
            |job: &Self| job.runs.is_empty() && job.commands.iter().all(|it| it.record.runs > 0);
        jobs.extend(by_id.into_values().filter(|job| !is_deleted(job)));
        jobs.sort_by(|a, b| a.last_start().cmp(&b.last_start()));
        Ok(jobs)
    }

    pub fn run_id(&self) -> Option<&str> {
        let of_command = self.commands.first().map(|command| &*command.record.run_id);
        of_command.or_else(|| self.runs.first()?.run_id())
    }

    fn last_start(&self) -> Option<&String> {
        let of_run = self.runs.last().map(|run| &run.record.started);
        of_run.max(self.commands.last().map(|command| &command.record.started))
    }

    /// The path by which a user names this job on the command line.
    pub fn path(&self) -> PathBuf {
        match (&self.runs[..], self.commands.last()) {
            ([run], _) => run.path(),
            (_, Some(command)) => command.path.clone(),
            (runs, None) => paths::parent_of(&runs.last().map(RunFiles::path).unwrap_or_default()),
        }
    }

    /// The warning that says which job was taken, where `others` were left.
    pub fn choice_warning(&self, others: &[Self]) -> Option<String> {
        let newest = format!(
            "took the newest of {}, {}; `shaderdump list --runs` names them",
            counted(others.len() + 1, "job"),
            self.path().display()
        );
        if !others.is_empty() {
            return Some(newest);
        }
        // One command is what the user means by a job. An id may have been reused by mistake.
        let (id, count) = (self.run_id()?, self.runs.len());
        (count > 1 && self.commands.len() != 1)
            .then(|| format!("took the {count} runs with RUN_ID={id} together"))
    }
}

/// The command that wrote `run` and no other. Its record lies beside the run's folder.
fn sole_command_of(run: &RunFiles) -> Vec<RecordedCommand> {
    let Some(run_id) = run.run_id() else { return Vec::new() };
    let base = paths::parent_of(&run.path());
    let prefix = names::command_record_prefix(run_id);
    let found = RecordedCommand::all_in(&base, &prefix, &mut Warnings::default());
    let mut commands = found.unwrap_or_default();
    commands.retain(|command| command.record.run_id == run_id);
    if matches!(&commands[..], [only] if only.record.runs == 1) { commands } else { Vec::new() }
}
