//! [`Item`], a set of files that are kept or removed together.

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
    /// The record of a `shaderdump run`.
    Job,
    Failure,
    /// The running files of a compile that is not known to have crashed.
    Compile,
    /// The running files of a compile that crashed.
    Crash,
    /// What `fail_reuse_files` keeps between two compiles.
    Idle,
    /// A file or a folder that was left half written.
    Temp,
    #[serde(rename = "GPU crash")]
    GpuCrash,
}

impl ItemKind {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Run => "run",
            Self::Job => "job",
            Self::Failure => "failure",
            Self::Compile => "compile",
            Self::Crash => "crash",
            Self::Idle => "idle",
            Self::Temp => "temp",
            Self::GpuCrash => "GPU crash",
        }
    }
}

/// Whether a live process uses an item. A later variant is a stronger reason to keep the item.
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
    /// The usage of a `file` that names no process, so that only its lock can tell.
    pub(super) fn by_lock(file: &Path) -> Self {
        Writer { locked: true, pid: None, pid_space: None }.process_state(file).into()
    }
}

#[derive(Serialize)]
pub struct Item {
    pub kind: ItemKind,
    /// The path that stands for the item in messages.
    #[serde(serialize_with = "files::as_text")]
    pub path: PathBuf,
    pub bytes: u64,
    #[serde(rename = "use")]
    pub usage: Usage,
    /// The time of the latest write to any of `files`.
    #[serde(skip)]
    pub(super) last_write: Option<SystemTime>,
    #[serde(skip)]
    files: Vec<PathBuf>,
    #[serde(skip)]
    folders: Vec<PathBuf>,
}

impl Item {
    pub(super) fn new(kind: ItemKind, path: PathBuf) -> Self {
        let (files, folders) = Default::default();
        Self { kind, path, bytes: 0, usage: Usage::None, last_write: None, files, folders }
    }

    /// Adds `relative` if it is a regular file in `folder` that is reached through no link. The
    /// library writes nothing else.
    ///
    /// Files are removed in the order in which they were added. Add records last, so that a removal
    /// that is interrupted can be run again.
    pub(super) fn add_file(&mut self, folder: &Path, relative: &str) {
        let Ok(path) = files::inside(folder, relative) else { return };
        let Some(found) = path.symlink_metadata().ok().filter(fs::Metadata::is_file) else {
            return;
        };
        self.last_write = self.last_write.max(found.modified().ok());
        self.bytes += found.len();
        self.files.push(path);
    }

    /// Adds the files in `folder` that a killed process left half written. Returns all names in
    /// `folder`, so that the caller need not list it again.
    pub(super) fn add_temp_files(&mut self, folder: &Path) -> Result<Vec<String>> {
        let names = files::names(folder)?;
        for name in files::starting_with(&names, names::TEMP_PREFIX) {
            self.add_file(folder, name);
        }
        Ok(names)
    }

    /// Adds a folder, which is removed only if it ends up empty. Add inner folders first.
    pub(super) fn add_folder(&mut self, folder: PathBuf) {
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

    /// Call this after `remove_files` of all items, since one folder may hold the files of several.
    pub fn remove_folders(&self) {
        for folder in &self.folders {
            // This fails for a folder that still holds other files, and such a folder must stay.
            _ = fs::remove_dir(folder);
        }
    }
}

/// Whether `path` is a folder, and not a link to one.
pub(super) fn is_real_folder(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|found| found.is_dir())
}

pub(super) fn modified(path: &Path) -> Option<SystemTime> {
    path.symlink_metadata().and_then(|found| found.modified()).ok()
}
