//! Files that are kept or removed together.

use crate::ProcessState;
use crate::model::liveness::Writer;
use anyhow::{Context, Result};
use serde::Serialize;
use shaderdump_format::{files, names};
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ItemKind {
    Run,
    Failure,
    /// One that has not ended.
    Compile,
    Crash,
    /// What `fail_reuse_files` keeps between two compiles.
    Idle,
    Temp,
    #[serde(rename = "GPU crash")]
    GpuCrash,
}

impl ItemKind {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Run => "run",
            Self::Failure => "failure",
            Self::Compile => "compile",
            Self::Crash => "crash",
            Self::Idle => "idle",
            Self::Temp => "temp",
            Self::GpuCrash => "GPU crash",
        }
    }
}

/// Whether a live process uses an item.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Usage {
    #[default]
    None,
    Possible,
    Certain,
}

impl From<ProcessState> for Usage {
    fn from(process_state: ProcessState) -> Self {
        match process_state {
            ProcessState::Gone => Self::None,
            ProcessState::ProbablyGone | ProcessState::Unknown => Self::Possible,
            ProcessState::Alive => Self::Certain,
        }
    }
}

impl Usage {
    /// Of a file that names no process, so that only its lock can tell.
    pub(crate) fn by_lock(file: &Path) -> Self {
        Writer { locked: true, pid: None, pid_space: None }.process_state(file).into()
    }
}

#[derive(Serialize)]
pub struct Item {
    pub kind: ItemKind,
    #[serde(serialize_with = "files::as_text")]
    pub path: PathBuf,
    pub bytes: u64,
    #[serde(rename = "use")]
    pub usage: Usage,
    /// To any of its files.
    #[serde(skip)]
    pub(crate) last_write: Option<SystemTime>,
    #[serde(skip)]
    files: Vec<PathBuf>,
    #[serde(skip)]
    folders: Vec<PathBuf>,
}

impl Item {
    pub(crate) fn new(kind: ItemKind, path: PathBuf) -> Self {
        let (files, folders) = Default::default();
        Self { kind, path, bytes: 0, usage: Usage::None, last_write: None, files, folders }
    }

    /// Adds a regular file that is reached through no link; anything else is not ours.
    /// Files go in this order, so add records last: then a removal that stops can be repeated.
    pub(crate) fn add_file(&mut self, folder: &Path, relative: &str) {
        let Ok(path) = files::inside(folder, relative) else { return };
        let Some(found) = path.symlink_metadata().ok().filter(fs::Metadata::is_file) else {
            return;
        };
        self.last_write = self.last_write.max(found.modified().ok());
        self.bytes += found.len();
        self.files.push(path);
    }

    /// Adds the files in `folder` that a killed process left half written, and gives all its names.
    pub(crate) fn add_temp_files(&mut self, folder: &Path) -> Result<Vec<String>> {
        let names = files::names(folder)?;
        let temp_files = files::starting_with(&names, names::TEMP_PREFIX);
        temp_files.iter().for_each(|name| self.add_file(folder, name));
        Ok(names)
    }

    /// Adds a folder, to go if it ends up empty. Add inner ones first.
    pub(crate) fn add_folder(&mut self, folder: PathBuf) {
        self.folders.push(folder);
    }

    pub fn remove_files(&self) -> Result<()> {
        for file in &self.files {
            match fs::remove_file(file) {
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                result => result.with_context(|| format!("cannot remove {}", file.display()))?,
            }
        }
        Ok(())
    }

    /// Call it when all items have lost their files, since one folder may hold those of several.
    pub fn remove_folders(&self) {
        // This fails for a folder that holds someone else's files, which is as it should be.
        self.folders.iter().for_each(|folder| _ = fs::remove_dir(folder));
    }
}

/// A folder, and not a link to one.
pub(crate) fn is_real_folder(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|found| found.is_dir())
}

pub(crate) fn modified(path: &Path) -> Option<SystemTime> {
    path.symlink_metadata().and_then(|found| found.modified()).ok()
}
