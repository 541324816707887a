//! A folder of failing shaders: saved failures, and compiles that crashed or still run.

use super::files;
pub use super::shader::stage_title;
use anyhow::{Context, Result};
use serde::Serialize;
use shaderdump::format::layout;
use shaderdump::format::records::{FailureRecord, RunningRecord};
use std::path::{Path, PathBuf};

#[derive(Clone, Debug, Serialize)]
pub struct SavedFailure {
    #[serde(serialize_with = "files::as_text")]
    pub folder: PathBuf,
    #[serde(flatten)]
    pub record: FailureRecord,
}

impl SavedFailure {
    pub fn open(folder: &Path) -> Result<Self> {
        let record = files::read_record(&files::inside(folder, layout::FAILURE_RECORD)?)?;
        Ok(Self { folder: folder.to_owned(), record })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Liveness {
    Crashed,
    Running,
}

/// The files of a compile that has not ended.
#[derive(Clone, Debug, Serialize)]
pub struct InFlight {
    pub state: Liveness,
    /// `parse` or `dce:2`; empty between stages.
    pub stage: String,
    /// What ended last, or a panic's message.
    pub detail: String,
    #[serde(serialize_with = "files::as_text")]
    pub stage_file: PathBuf,
    /// `None` if the process died before the input was written, and so before it compiled it.
    #[serde(serialize_with = "optional_as_text")]
    pub input_file: Option<PathBuf>,
    #[serde(flatten)]
    pub record: RunningRecord,
}

fn optional_as_text<S: serde::Serializer>(
    path: &Option<PathBuf>,
    to: S,
) -> Result<S::Ok, S::Error> {
    path.as_deref().map(Path::to_string_lossy).serialize(to)
}

impl InFlight {
    /// `None` for a file that is still empty, or that went away as its compile ended.
    fn open(folder: &Path, name: &str) -> Result<Option<Self>> {
        let stage_file = files::inside(folder, name)?;
        let is_held = files::is_held(&stage_file);
        let text = match files::read_text(&stage_file, files::MAX_RECORD_BYTES) {
            Ok(text) if text.contains('\n') => text,
            Err(error) if stage_file.exists() => return Err(error),
            _ => return Ok(None),
        };
        let mut lines = text.lines().map(str::trim_end);
        let mut line = || lines.next().unwrap_or_default().to_owned();
        let record: RunningRecord = files::parse_record(&line())
            .with_context(|| format!("cannot read {}", stage_file.display()))?;
        let is_alive = if record.locked { is_held } else { process_exists(record.pid) };
        let input_file =
            Some(files::inside(folder, &record.input)?).filter(|input| input.is_file());
        let state = if is_alive { Liveness::Running } else { Liveness::Crashed };
        Ok(Some(Self { state, stage: line(), detail: line(), stage_file, input_file, record }))
    }
}

#[cfg(unix)]
#[allow(unsafe_code)]
fn process_exists(pid: u32) -> bool {
    // SAFETY: signal 0 only asks whether the process exists.
    let probe = |pid| unsafe { libc::kill(pid, 0) } == 0 || std::io::Error::last_os_error().raw_os_error() == Some(libc::EPERM);
    i32::try_from(pid).is_ok_and(|pid| pid > 0 && probe(pid))
}

/// Without a way to ask, the safe answer is the one that keeps the files.
#[cfg(not(unix))]
fn process_exists(_: u32) -> bool {
    true
}

#[derive(Debug, Default, Serialize)]
pub struct Failures {
    pub failures: Vec<SavedFailure>,
    pub in_flight: Vec<InFlight>,
}

impl Failures {
    /// Reads a `FAIL_DUMP_PATH`, or the folder of one failure.
    pub fn open(folder: &Path) -> Result<Self> {
        let mut found = Self::default();
        for name in files::names(folder)? {
            let path = folder.join(&name);
            if name == layout::FAILURE_RECORD {
                found.failures.push(SavedFailure::open(folder)?);
            } else if name.starts_with(layout::FAILURE_PREFIX)
                && !path.is_symlink()
                && path.join(layout::FAILURE_RECORD).exists()
            {
                found.failures.extend(files::unless_damaged(SavedFailure::open(&path))?);
            } else if name.starts_with(layout::RUNNING_PREFIX) && is_stage_file(&name) {
                found
                    .in_flight
                    .extend(files::unless_damaged(InFlight::open(folder, &name))?.flatten());
            }
        }
        Ok(found)
    }

    pub fn is_empty(&self) -> bool {
        self.failures.is_empty() && self.in_flight.is_empty()
    }
}

/// `running-...-<pid>-<n>.stage`, and not an input or attachment with that extension.
fn is_stage_file(name: &str) -> bool {
    let number = name
        .strip_suffix(layout::STAGE_EXTENSION)
        .and_then(|rest| rest.strip_suffix('.')?.rsplit('-').next());
    number.is_some_and(|number| number.parse::<u64>().is_ok())
}
