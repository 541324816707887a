//! [`Collection`], the compiles that one path stands for: those of a run, of a job, or of a failure
//! folder.

use crate::model::shader::belief_warning;
use crate::read::failures::is_stage_file;
use crate::read::run::Job;
use crate::{Failures, ProcessState, Progress, Run, Shader, Warnings, paths};
use anyhow::Result;
use shaderdump_format::files;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

pub enum Collection {
    Run(Box<Run>),
    /// Several runs of one job. Their shaders have been moved into `shaders`.
    Job {
        runs: Vec<Run>,
        shaders: Vec<Shader>,
    },
    Failures {
        path: PathBuf,
        shaders: Vec<Shader>,
    },
}

impl From<Run> for Collection {
    fn from(run: Run) -> Self {
        Self::Run(Box::new(run))
    }
}

impl Collection {
    /// Gathers the shaders of all `runs`. Compiles of one shader stay in the order of their runs.
    pub(crate) fn of_runs(mut runs: Vec<Run>) -> Self {
        if runs.len() == 1 {
            return runs.remove(0).into();
        }
        let mut shaders = Vec::new();
        for run in &mut runs {
            shaders.append(&mut run.shaders);
        }
        shaders.sort_by(|a, b| (&a.name, &a.variant, a.hash).cmp(&(&b.name, &b.variant, b.hash)));
        Self::Job { runs, shaders }
    }

    /// Opens the newest job in `path`, or else the failures there. With no `path`, looks in the
    /// default folders.
    pub fn open(
        path: Option<&Path>,
        progress: Progress<'_>,
        warnings: &mut Warnings,
    ) -> Result<Self> {
        let mut runs = paths::runs(path, warnings)?;
        let Some(job) = Job::take_newest(&mut runs) else {
            return Self::of_failures(path, warnings)?.ok_or_else(|| paths::no_run(path));
        };
        warnings.extend(job.choice_warning(&runs));
        Ok(Self::of_runs(job.load(progress)?))
    }

    /// Opens the failures in `path`, or in the default folders. Returns `None` if there are none.
    pub fn of_failures(path: Option<&Path>, warnings: &mut Warnings) -> Result<Option<Self>> {
        let (mut first, mut shaders) = (None, Vec::new());
        for path in paths::failure_folders_of_run(path) {
            if path.is_dir() || is_stage_file(&path) {
                shaders.extend(Failures::open(&path, warnings)?.into_shaders());
                if first.is_none() && !shaders.is_empty() {
                    first = Some(path);
                }
            }
        }
        Ok(first.map(|path| Self::Failures { path, shaders }))
    }

    pub fn shaders(&self) -> &[Shader] {
        match self {
            Self::Run(run) => &run.shaders,
            Self::Job { shaders, .. } | Self::Failures { shaders, .. } => shaders,
        }
    }

    pub fn is_failures(&self) -> bool {
        matches!(self, Self::Failures { .. })
    }

    fn runs(&self) -> &[Run] {
        match self {
            Self::Run(run) => std::slice::from_ref(run),
            Self::Job { runs, .. } => runs,
            Self::Failures { .. } => &[],
        }
    }

    /// Returns the run, if the collection is exactly one run.
    pub fn run(&self) -> Option<&Run> {
        if let Self::Run(run) = self { Some(run) } else { None }
    }

    /// The path by which a user names this collection on the command line.
    pub fn path(&self) -> PathBuf {
        match self {
            Self::Run(run) => run.files.path(),
            Self::Job { runs, .. } => {
                let newest = runs.last().map(|run| run.files.path()).unwrap_or_default();
                files::folder_of(&newest).to_owned()
            }
            Self::Failures { path, .. } => path.clone(),
        }
    }

    /// Whether the budget of any of the runs ran out.
    pub fn is_cut(&self) -> bool {
        self.runs().iter().any(|run| run.is_cut)
    }

    /// A warning for each run from which compiles, or the ends of compiles, may be missing.
    pub fn shortfalls(&self) -> impl Iterator<Item = String> {
        self.runs().iter().filter_map(|run| {
            let why = match run {
                Run { is_cut: true, .. } => "stopped recording at its budget; raise MAX_BYTES",
                Run { process_state: ProcessState::Alive, .. } => "is still running",
                Run { process_state: ProcessState::Unknown, .. } => {
                    "may still be running elsewhere"
                }
                _ => return None,
            };
            Some(format!("{} {why}", run.files.path().display()))
        })
    }

    /// A warning if the collection holds failures that happened again after they were saved.
    pub fn recurrences(&self) -> Option<String> {
        let count = self.shaders().iter().filter(|shader| shader.has_recurred()).count();
        if count == 0 {
            return None;
        }
        Some(format!(
            "{count} of the failures in {} recurred, and their IR and passes are from the first \
             time; save into an empty folder to compare the latest",
            self.path().display()
        ))
    }

    /// A warning if passes were only believed to have changed nothing.
    pub fn beliefs(&self) -> Option<String> {
        let warning = belief_warning(self.shaders(), self.runs().iter().any(Run::trusts_progress))?;
        Some(format!("in {}, {warning}", self.path().display()))
    }

    /// A warning for each `SHADERS` setting that made the runs record only some shaders.
    pub fn filters(&self) -> impl Iterator<Item = String> {
        let lists = self.runs().iter().filter_map(|run| run.files.record.settings.get("SHADERS"));
        BTreeSet::from_iter(lists).into_iter().map(|list| {
            format!("{} holds only the shaders that SHADERS={list} chose", self.path().display())
        })
    }
}
