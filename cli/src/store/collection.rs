//! The compiles that one path stands for: those of a run, or of a failure folder.

use super::failures::{Failures, is_stage_file};
use super::liveness::Presence;
use super::place;
use super::run::{Progress, Run};
use super::shader::Shader;
use super::warnings::Warnings;
use anyhow::Result;
use std::path::{Path, PathBuf};

pub enum Collection {
    Run(Box<Run>),
    Failures { path: PathBuf, shaders: Vec<Shader> },
}

impl From<Run> for Collection {
    fn from(run: Run) -> Self {
        Self::Run(Box::new(run))
    }
}

impl Collection {
    /// The newest run in `path`, or else the failures there. With no path, the default folders.
    pub fn open(
        path: Option<&Path>,
        progress: Progress<'_>,
        warnings: &mut Warnings,
    ) -> Result<Self> {
        match place::runs(path, warnings)?.pop() {
            Some(run) => Ok(run.load_with(progress)?.into()),
            None => Self::of_failures(path, warnings)?.ok_or_else(|| place::no_run(path)),
        }
    }

    /// The failures in `path`, or in the default folders. `None` if there are none.
    pub fn of_failures(path: Option<&Path>, warnings: &mut Warnings) -> Result<Option<Self>> {
        let (mut first, mut shaders) = (None, Vec::new());
        for path in place::failure_folders(path) {
            if path.is_dir() || is_stage_file(&path) {
                shaders.extend(Failures::open(&path, warnings)?.into_shaders());
                first = first.or((!shaders.is_empty()).then_some(path));
            }
        }
        Ok(first.map(|path| Self::Failures { path, shaders }))
    }

    pub fn shaders(&self) -> &[Shader] {
        match self {
            Self::Run(run) => &run.shaders,
            Self::Failures { shaders, .. } => shaders,
        }
    }

    pub fn run(&self) -> Option<&Run> {
        if let Self::Run(run) = self { Some(run) } else { None }
    }

    /// What to type to name it.
    pub fn path(&self) -> PathBuf {
        match self {
            Self::Run(run) => run.files.path(),
            Self::Failures { path, .. } => path.clone(),
        }
    }

    /// It is a run whose budget ran out.
    pub fn is_cut(&self) -> bool {
        self.run().is_some_and(|run| run.is_cut)
    }

    /// Why compiles, or the ends of compiles, may be missing from it.
    pub fn shortfall(&self) -> Option<String> {
        let why = match self.run()? {
            Run { is_cut: true, .. } => "stopped recording at its budget; raise MAX_BYTES",
            Run { presence: Presence::Alive, .. } => "is still running",
            Run { presence: Presence::Unknown, .. } => "may still be running elsewhere",
            _ => return None,
        };
        Some(format!("{} {why}", self.path().display()))
    }
}
