//! Finds the runs and failures that a path on the command line stands for.

use super::{Run, RunFiles, files};
use anyhow::{Result, bail};
use shaderdump::format::layout;
use std::path::{Path, PathBuf};

/// The claim of `run.json` or `run-2.json`.
fn claim_of(name: &str) -> Option<u32> {
    let suffix = name.strip_prefix("run")?.strip_suffix(".json")?;
    let claim = if suffix.is_empty() { 1 } else { suffix.strip_prefix('-')?.parse().ok()? };
    (layout::run_record(claim) == name).then_some(claim)
}

fn from_variables(names: &[&str]) -> Option<PathBuf> {
    let value = names.iter().filter_map(std::env::var_os).find(|value| !value.is_empty())?;
    // An option's path is read as the library reads its folders, `~` included.
    <PathBuf as shaderdump::OptionValue>::parse(&value).ok()
}

/// Where a compiler started from here would put its runs.
pub fn default_bases() -> Vec<PathBuf> {
    let base = from_variables(&["SHADERDUMP_DIR"]).or_else(layout::default_base);
    // Anyone can make a folder of that name under the temp folder.
    base.into_iter()
        .chain(Some(layout::temp_fallback()).filter(|temp| layout::is_private(temp)))
        .collect()
}

/// Where a compiler started from here would put its failures.
pub fn default_failures() -> Option<PathBuf> {
    from_variables(&["SHADERDUMP_FAIL_DUMP_PATH", "FAIL_DUMP_PATH"])
}

/// The runs in `path` and in the folders directly below it, oldest first. Links are not followed.
pub fn runs_in(path: &Path) -> Result<Vec<RunFiles>> {
    if let Some(claim) =
        path.file_name().and_then(|name| claim_of(name.to_str()?)).filter(|_| path.is_file())
    {
        let folder = path.parent().filter(|parent| !parent.as_os_str().is_empty());
        return Ok(vec![RunFiles::open(folder.unwrap_or(Path::new(".")), claim)?]);
    }
    let mut runs = Vec::new();
    for name in files::names(path)? {
        let child = path.join(&name);
        if let Some(claim) = claim_of(&name) {
            runs.extend(files::unless_damaged(RunFiles::open(path, claim))?);
        } else if !child.is_symlink() {
            for claim in (1..).take_while(|claim| child.join(layout::run_record(*claim)).is_file())
            {
                runs.extend(files::unless_damaged(RunFiles::open(&child, claim))?);
            }
        }
    }
    runs.sort_by(|a, b| a.record.started.cmp(&b.record.started));
    Ok(runs)
}

/// The runs whose own files lie in `folder` itself.
pub fn runs_here(folder: &Path) -> Result<Vec<RunFiles>> {
    let claims = files::names(folder)?.into_iter().filter_map(|name| claim_of(&name));
    claims.map(|claim| RunFiles::open(folder, claim)).collect()
}

/// The runs in `path`, or under the default bases, oldest first.
pub fn runs(path: Option<&Path>) -> Result<Vec<RunFiles>> {
    let Some(path) = path else {
        let bases = default_bases().into_iter().filter(|base| base.is_dir());
        let mut runs = bases.map(|base| runs_in(&base)).collect::<Result<Vec<_>>>()?.concat();
        runs.sort_by(|a, b| a.record.started.cmp(&b.record.started));
        return Ok(runs);
    };
    runs_in(path)
}

pub fn no_run(path: Option<&Path>) -> anyhow::Error {
    let searched =
        path.map(Path::to_owned).or_else(|| default_bases().into_iter().next()).unwrap_or_default();
    anyhow::anyhow!(
        "there is no run in {}; `shaderdump run -- COMMAND` makes one",
        searched.display()
    )
}

/// A RUN on the command line: a run's folder or record, a base folder for its newest run, or
/// nothing for the newest under the default base.
pub fn open_run(path: Option<&Path>) -> Result<Run> {
    if path.is_some_and(|path| path.is_file() && path.extension().is_none_or(|e| e != "json")) {
        bail!(
            "{} is a file; give a run's folder, or its run.json",
            path.unwrap_or(Path::new("")).display()
        );
    }
    runs(path)?.pop().ok_or_else(|| no_run(path))?.load()
}
