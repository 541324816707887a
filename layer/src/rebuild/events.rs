//! The file to which `shaderdump-pipeline` reports its [`BuildEvent`]s, if it was given one.

use anyhow::{Context, Result};
use shaderdump_format::pipeline::BuildEvent;
use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::sync::OnceLock;

/// This is a static because the driver reports its errors through a callback, on any thread.
static FILE: OnceLock<File> = OnceLock::new();

pub(super) fn open(path: &Path) -> Result<()> {
    let file = File::options().create(true).append(true).open(path);
    _ = FILE.set(file.with_context(|| format!("cannot write {}", path.display()))?);
    Ok(())
}

/// Appends `event` in one unbuffered write, so that it outlasts a crash that follows.
pub(super) fn report(event: &BuildEvent) -> Result<()> {
    let Some(mut file) = FILE.get() else { return Ok(()) };
    let line = serde_json::to_string(event)? + "\n";
    file.write_all(line.as_bytes()).context("cannot write the file of events")
}
