//! The folders of GPU crashes.

use super::place;
use super::warnings::Warnings;
use anyhow::{Result, anyhow};
use serde::Serialize;
use shaderdump_format::crash::CrashRecord;
use shaderdump_format::files;
use shaderdump_format::names::{CRASH_PREFIX, CRASH_RECORD};
use std::path::{Path, PathBuf};

#[derive(Clone, Debug, Serialize)]
pub struct SavedCrash {
    #[serde(serialize_with = "files::as_text")]
    pub folder: PathBuf,
    #[serde(flatten)]
    pub record: CrashRecord,
}

pub fn is_crash_folder(folder: &Path) -> bool {
    folder.join(CRASH_RECORD).is_file()
}

impl SavedCrash {
    fn open(folder: &Path) -> Result<Self> {
        let record = files::read_record(&files::inside(folder, CRASH_RECORD)?)?;
        Ok(Self { folder: folder.to_owned(), record })
    }
}

/// The crash that `folder` is, or those directly in it, oldest first.
pub fn crashes_in(folder: &Path, warnings: &mut Warnings) -> Result<Vec<SavedCrash>> {
    if is_crash_folder(folder) {
        return Ok(vec![SavedCrash::open(folder)?]);
    }
    let mut crashes = Vec::new();
    for name in files::names(folder)?.iter().filter(|name| name.starts_with(CRASH_PREFIX)) {
        let path = folder.join(name);
        if !path.is_symlink() && is_crash_folder(&path) {
            crashes.extend(warnings.unless_damaged(SavedCrash::open(&path))?);
        }
    }
    crashes.sort_by(|a, b| a.record.time.cmp(&b.record.time));
    Ok(crashes)
}

/// The newest crash in `folder` and its runs, or else in the default places.
pub fn newest_crash(folder: Option<&Path>, warnings: &mut Warnings) -> Result<SavedCrash> {
    let mut folders = place::failure_folders_of_run(folder);
    if folder.is_none_or(|folder| !is_crash_folder(folder)) {
        folders.extend(place::runs(folder, warnings)?.into_iter().map(|run| run.folder));
    }
    let crashes = folders
        .iter()
        .map(|folder| crashes_in(folder, warnings))
        .collect::<Result<Vec<_>>>()?
        .concat();
    crashes.into_iter().max_by(|a, b| a.record.time.cmp(&b.record.time)).ok_or_else(|| {
        let place =
            folder.map_or("FAIL_DUMP_PATH or the default base".into(), Path::to_string_lossy);
        anyhow!("there is no GPU crash in {place}; a crash's folder holds {CRASH_RECORD}")
    })
}
