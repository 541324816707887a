//! Files that are kept or removed together.

use crate::store::files;
use anyhow::{Context, Result};
use serde::Serialize;
use shaderdump::format::layout;
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::Duration;

#[derive(Serialize)]
pub struct Item {
    pub kind: &'static str,
    #[serde(serialize_with = "files::as_text")]
    pub path: PathBuf,
    pub bytes: u64,
    /// Since the last write to any of its files.
    #[serde(skip)]
    pub age: Duration,
    #[serde(skip)]
    pub is_in_use: bool,
    #[serde(skip)]
    files: Vec<PathBuf>,
    #[serde(skip)]
    folders: Vec<PathBuf>,
}

impl Item {
    pub fn new(kind: &'static str, path: PathBuf) -> Self {
        let (files, folders) = Default::default();
        Self { kind, path, bytes: 0, age: Duration::MAX, is_in_use: false, files, folders }
    }

    /// Adds a regular file that is reached through no link; anything else is not ours.
    /// Files go in this order, so add records last: then a removal that stops can be repeated.
    pub fn add_file(&mut self, folder: &Path, relative: &str) {
        let Ok(path) = files::inside(folder, relative) else { return };
        let Some(found) = path.symlink_metadata().ok().filter(fs::Metadata::is_file) else {
            return;
        };
        let age = found.modified().ok().and_then(|time| time.elapsed().ok());
        self.age = self.age.min(age.unwrap_or_default());
        self.bytes += found.len();
        self.files.push(path);
    }

    /// Adds the files in `folder` that a killed process left half written.
    pub fn add_temp_files(&mut self, folder: &Path) -> Result<()> {
        for name in
            files::names(folder)?.iter().filter(|name| name.starts_with(layout::TEMP_PREFIX))
        {
            self.add_file(folder, name);
        }
        Ok(())
    }

    /// Adds a folder, to go if it ends up empty. Add inner ones first.
    pub fn add_folder(&mut self, folder: PathBuf) {
        self.folders.push(folder);
    }

    pub fn remove(&self) -> Result<()> {
        for file in &self.files {
            match fs::remove_file(file) {
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                result => result.with_context(|| format!("cannot remove {}", file.display()))?,
            }
        }
        // This fails for a folder that holds someone else's files, which is as it should be.
        self.folders.iter().for_each(|folder| _ = fs::remove_dir(folder));
        Ok(())
    }
}

/// A folder, and not a link to one.
pub fn is_real_folder(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|found| found.is_dir())
}
