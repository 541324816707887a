//! Finds the runs and failure folders that a path on the command line stands for.
//!
//! A base is a folder in which runs are made. Where the user gives no path, the command looks where
//! a compiler that was started from here would write, by reading the same settings.

use crate::read::failures::is_stage_file;
use crate::{RecordedCommand, RunFiles, Warnings};
use anyhow::Result;
use shaderdump::internal::machine;
use shaderdump::internal::settings::{Inspected, SHARED_PREFIX};
use shaderdump_format::hash::Hash;
use shaderdump_format::{files, names};
use std::path::{Path, PathBuf};

/// The [`RunFiles::claim`] in the name of a run's record: 1 for `run.json`, and 2 for `run-2.json`.
fn claim_of(name: &str) -> Option<u32> {
    let suffix = name.strip_prefix("run")?.strip_suffix(".json")?;
    let claim = if suffix.is_empty() { 1 } else { suffix.strip_prefix('-')?.parse().ok()? };
    (names::run_record(claim) == name).then_some(claim)
}

/// The hash in the name of a shader's folder, which is `<name>-<hash>` or `<name>-<hash>-2`.
pub(crate) fn hash_in(name: &str) -> Option<Hash> {
    let digits = name.rsplit('-').take(2).find(|piece| piece.len() == 16)?;
    u64::from_str_radix(digits, 16).ok().map(Hash)
}

/// The distinct folders that `folder` picks from the current settings, and from each section of the
/// settings file.
fn configured(folder: fn(&Inspected) -> Option<PathBuf>) -> Vec<PathBuf> {
    let common = Inspected::new(std::env::vars_os().collect(), SHARED_PREFIX);
    let mut folders = Vec::from_iter(folder(&common));
    for other in common.sections().iter().filter_map(folder) {
        if !folders.contains(&other) {
            folders.push(other);
        }
    }
    folders
}

/// The bases in which a compiler that was started from here would put its runs.
pub fn configured_bases() -> Vec<PathBuf> {
    configured(Inspected::base_folder)
}

/// The [`configured_bases`], and the folder that a compiler falls back on if it cannot write in its base.
pub fn default_bases() -> Vec<PathBuf> {
    let mut bases = configured_bases();
    // Any user can make a folder of this name under the temp folder, so trust only a private one.
    let temp = machine::temp_fallback();
    if machine::is_private(&temp) && !bases.contains(&temp) {
        bases.push(temp);
    }
    bases
}

/// Returns `path` if there is one. Otherwise returns the existing folders in which a compiler that
/// was started from here would save its failures.
pub fn failure_folders(path: Option<&Path>) -> Vec<PathBuf> {
    if let Some(path) = path {
        return vec![path.to_owned()];
    }
    let mut folders = configured(|settings| settings.fail_dump_path().map(Path::to_owned));
    folders.retain(|folder| folder.is_dir());
    folders
}

/// Like [`failure_folders`], but adds the folder in which `shaderdump run` saves failures when no
/// setting names one.
pub fn failure_folders_of_run(path: Option<&Path>) -> Vec<PathBuf> {
    let mut folders = failure_folders(path);
    let bases = match path {
        Some(base) => vec![base.to_owned()],
        None if folders.is_empty() => default_bases(),
        None => Vec::new(),
    };
    folders.extend(bases.iter().filter_map(|base| failures_beside_runs(base)));
    folders
}

/// The folder that holds `path`, even if `path` is `.`.
pub fn parent_of(path: &Path) -> PathBuf {
    if path.file_name().is_some() { files::folder_of(path).to_owned() } else { path.join("..") }
}

/// The folder in `base` in which `shaderdump run` saves failures by default, if that folder exists.
pub(crate) fn failures_beside_runs(base: &Path) -> Option<PathBuf> {
    Some(base.join(names::FALLBACK_FAILURES)).filter(|path| path.is_dir() && !path.is_symlink())
}

/// Finds the failure that `file` belongs to. For the record, the text or the input of a saved
/// failure, this is the failure's folder. For a running file, it is the `.stage` file.
pub fn failure_with(file: &Path) -> Option<PathBuf> {
    let (folder, name) = (files::folder_of(file), file.file_name()?.to_str()?);
    if !file.is_file() {
        return None;
    }
    let is_of_saved = [names::FAILURE_RECORD, names::FAILURE_TEXT].contains(&name)
        || file.file_stem().is_some_and(|stem| stem == names::INPUT_LABEL);
    if is_of_saved && folder.join(names::FAILURE_RECORD).is_file() {
        return Some(folder.to_owned());
    }
    let stage_file = file.with_extension(names::STAGE_EXTENSION);
    (is_stage_file(&stage_file) && stage_file.is_file()).then_some(stage_file)
}

/// The runs in `path` and in the folders directly below it, oldest first. Links are not followed.
pub fn runs_in(path: &Path, warnings: &mut Warnings) -> Result<Vec<RunFiles>> {
    if path.is_file() {
        return match path.file_name().and_then(|name| claim_of(name.to_str()?)) {
            Some(claim) => Ok(vec![RunFiles::open(files::folder_of(path), claim)?]),
            None => Ok(Vec::new()),
        };
    }
    let names = files::names(path)?;
    let mut runs = open_claims(path, &names, warnings)?;
    let is_a_run = !runs.is_empty();
    for name in names.iter().filter(|name| claim_of(name).is_none()) {
        let child = path.join(name);
        // A run may hold a great many shaders' folders, and listing each would be slow.
        let is_a_shader = is_a_run && hash_in(name).is_some();
        if (is_a_shader && !child.join(names::run_record(1)).exists()) || child.is_symlink() {
            continue;
        }
        runs.extend(runs_below(&child, warnings)?);
    }
    runs.sort_by(|a, b| a.record.started.cmp(&b.record.started));
    Ok(runs)
}

/// The runs in `child`, which may be a run's folder, a folder that runs share, or anything else.
fn runs_below(child: &Path, warnings: &mut Warnings) -> Result<Vec<RunFiles>> {
    let is_alone = |run: &RunFiles| run.record.own_folder && !child.join(names::index(2)).exists();
    match RunFiles::open(child, 1) {
        Ok(run) if is_alone(&run) => Ok(vec![run]),
        // Any of the runs that share a folder may have been removed, so only a listing finds all.
        _ => open_claims(child, &files::names(child).unwrap_or_default(), warnings),
    }
}

/// Opens each run whose record is among `names`.
fn open_claims(folder: &Path, names: &[String], warnings: &mut Warnings) -> Result<Vec<RunFiles>> {
    let mut runs = Vec::new();
    for claim in names.iter().filter_map(|name| claim_of(name)) {
        runs.extend(warnings.unless_damaged(RunFiles::open(folder, claim))?);
    }
    Ok(runs)
}

/// The runs whose records lie in `folder` itself, oldest first.
pub(crate) fn runs_here(folder: &Path, warnings: &mut Warnings) -> Result<Vec<RunFiles>> {
    let mut runs = open_claims(folder, &files::names(folder)?, warnings)?;
    runs.sort_by(|a, b| a.record.started.cmp(&b.record.started));
    Ok(runs)
}

/// The runs in `path`, or under the default bases, oldest first.
pub fn runs(path: Option<&Path>, warnings: &mut Warnings) -> Result<Vec<RunFiles>> {
    if let Some(path) = path {
        return runs_in(path, warnings);
    }
    let mut runs = Vec::new();
    for base in default_bases().iter().filter(|base| base.is_dir()) {
        runs.extend(runs_in(base, warnings)?);
    }
    runs.sort_by(|a, b| a.record.started.cmp(&b.record.started));
    Ok(runs)
}

/// The records of `shaderdump run` in `path`, or in the default bases, oldest first.
pub fn commands(path: Option<&Path>, warnings: &mut Warnings) -> Result<Vec<RecordedCommand>> {
    let mut commands = Vec::new();
    let bases = path.map_or_else(default_bases, |path| vec![path.to_owned()]);
    for base in bases.iter().filter(|base| base.exists()) {
        commands.extend(RecordedCommand::all_in(base, names::JOB_PREFIX, warnings)?);
    }
    commands.sort_by(|a, b| a.record.started.cmp(&b.record.started));
    Ok(commands)
}

/// The error for a `path` that holds nothing to read.
pub fn no_run(path: Option<&Path>) -> anyhow::Error {
    let searched =
        path.map(Path::to_owned).or_else(|| default_bases().into_iter().next()).unwrap_or_default();
    let shown = searched.display();
    if searched.is_file() {
        return anyhow::anyhow!("{shown} is a file; give a run's folder, or its run.json");
    }
    anyhow::anyhow!("there is no run in {shown}; `shaderdump run -- COMMAND` makes one")
}
