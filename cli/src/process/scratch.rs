//! A temporary folder for one run of a command.

use super::{CommandLine, Ending, Environment, Interrupt, tail};
use anyhow::{Context, Result};
use shaderdump_format::files::folder_of;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::Duration;
use tempfile::TempDir;

pub struct ScratchDir(TempDir);

impl ScratchDir {
    pub fn new() -> Result<Self> {
        TempDir::with_prefix("shaderdump-try-").map(Self).context("cannot make a temp folder")
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    /// Gives the file's whole path.
    pub fn write(&self, name: impl AsRef<Path>, bytes: &[u8]) -> Result<PathBuf> {
        let path = self.path(name);
        let written = fs::create_dir_all(folder_of(&path)).and_then(|()| fs::write(&path, bytes));
        written.with_context(|| format!("cannot write {}", path.display()))?;
        Ok(path)
    }

    /// How the command ended, and the end of what it printed.
    pub fn run(
        &self,
        command: &CommandLine,
        environment: &Environment,
        timeout: Duration,
        interrupt: &Interrupt,
    ) -> Result<(Ending, String)> {
        let path = self.path("output");
        let log =
            File::create(&path).with_context(|| format!("cannot write {}", path.display()))?;
        let ending = command.run_contained(environment, log, timeout, interrupt)?;
        Ok((ending, tail(&path).unwrap_or_default()))
    }
}
