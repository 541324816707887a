//! Finds the runs and failure folders that a path on the command line stands for.

use crate::read::failures::is_stage_file;
use crate::{RunFiles, Warnings};
use anyhow::Result;
use shaderdump::internal::machine;
use shaderdump::internal::settings::{Inspected, SHARED_PREFIX};
use shaderdump_format::hash::Hash;
use shaderdump_format::{files, names};
use std::path::{Path, PathBuf};

/// The claim of `run.json` or `run-2.json`.
fn claim_of(name: &str) -> Option<u32> {
    let suffix = name.strip_prefix("run")?.strip_suffix(".json")?;
    let claim = if suffix.is_empty() { 1 } else { suffix.strip_prefix('-')?.parse().ok()? };
    (names::run_record(claim) == name).then_some(claim)
}

/// The hash in `<name>-<hash>` or `<name>-<hash>-2`, as a shader's folder is called.
pub fn hash_in(name: &str) -> Option<Hash> {
    let digits = name.rsplit('-').take(2).find(|piece| piece.len() == 16)?;
    u64::from_str_radix(digits, 16).ok().map(Hash)
}

/// One folder of a compiler started from here, under each of its settings file's sections too.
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

/// Where a compiler started from here would put its runs.
pub fn default_bases() -> Vec<PathBuf> {
    let mut bases = configured(Inspected::base_folder);
    // Anyone can make a folder of that name under the temp folder.
    let temp = machine::temp_fallback();
    if machine::is_private(&temp) && !bases.contains(&temp) {
        bases.push(temp);
    }
    bases
}

/// `path`, or else those that exist of the folders where a compiler started from here would put
/// its failures.
pub fn failure_folders(path: Option<&Path>) -> Vec<PathBuf> {
    if let Some(path) = path {
        return vec![path.to_owned()];
    }
    let mut folders = configured(|settings| settings.fail_dump_path().map(Path::to_owned));
    folders.retain(|folder| folder.is_dir());
    folders
}

/// Like [`failure_folders`], and where `shaderdump run` saves failures if no setting names a folder.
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

/// The folder in `base` that `shaderdump run` saves failures in by default, if it is there.
pub fn failures_beside_runs(base: &Path) -> Option<PathBuf> {
    Some(base.join(names::FALLBACK_FAILURES)).filter(|path| path.is_dir() && !path.is_symlink())
}

/// The failure's folder or the `.stage` file, if `file` is the record, the text or the input of one.
pub fn failure_with(file: &Path) -> Option<PathBuf> {
    let (folder, name) = (files::folder_of(file), file.file_name()?.to_str()?);
    let is_of_saved = [names::FAILURE_RECORD, names::FAILURE_TEXT].contains(&name)
        || file.file_stem().is_some_and(|stem| stem == names::INPUT_LABEL);
    let stage_file = file.with_extension(names::STAGE_EXTENSION);
    match file.is_file() {
        true if is_of_saved && folder.join(names::FAILURE_RECORD).is_file() => {
            Some(folder.to_owned())
        }
        true if is_stage_file(&stage_file) && stage_file.is_file() => Some(stage_file),
        _ => None,
    }
}

/// The runs in `path` and in the folders directly below it, oldest first. Links are not followed.
pub fn runs_in(path: &Path, warnings: &mut Warnings) -> Result<Vec<RunFiles>> {
    if path.is_file() {
        let claim = path.file_name().and_then(|name| claim_of(name.to_str()?));
        let run = claim.map(|claim| RunFiles::open(files::folder_of(path), claim)).transpose()?;
        return Ok(Vec::from_iter(run));
    }
    let names = files::names(path)?;
    let mut runs = open_claims(path, &names, warnings)?;
    let is_a_run = !runs.is_empty();
    for name in names.iter().filter(|name| claim_of(name).is_none()) {
        let child = path.join(name);
        // A run may have a great many shaders' folders, which are not worth listing.
        let is_a_shader = is_a_run && hash_in(name).is_some();
        if (is_a_shader && !child.join(names::run_record(1)).exists()) || child.is_symlink() {
            continue;
        }
        runs.extend(runs_below(&child, warnings)?);
    }
    runs.sort_by(|a, b| a.record.started.cmp(&b.record.started));
    Ok(runs)
}

/// The runs in what may be a folder of runs, or anything else.
fn runs_below(child: &Path, warnings: &mut Warnings) -> Result<Vec<RunFiles>> {
    let is_alone = |run: &RunFiles| run.record.own_folder && !child.join(names::index(2)).exists();
    match RunFiles::open(child, 1) {
        Ok(run) if is_alone(&run) => Ok(vec![run]),
        // Any of the runs that share a folder may have been removed, so only a listing finds all.
        _ => open_claims(child, &files::names(child).unwrap_or_default(), warnings),
    }
}

fn open_claims(folder: &Path, names: &[String], warnings: &mut Warnings) -> Result<Vec<RunFiles>> {
    let mut runs = Vec::new();
    for claim in names.iter().filter_map(|name| claim_of(name)) {
        runs.extend(warnings.unless_damaged(RunFiles::open(folder, claim))?);
    }
    Ok(runs)
}

/// The runs whose own files lie in `folder` itself, oldest first.
pub fn runs_here(folder: &Path, warnings: &mut Warnings) -> Result<Vec<RunFiles>> {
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
