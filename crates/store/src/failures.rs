//! The records in a folder of failing shaders: saved failures, and compiles that crashed or still run.

use super::liveness::{Presence, Writer};
use super::output::Output;
use super::warnings::Warnings;
use anyhow::{Context, Result};
use serde::Serialize;
use shaderdump_format::SavedFailure;
use shaderdump_format::files;
use shaderdump_format::names::{self, attachment_file, beside_stage_file};
use shaderdump_format::records::{Death, RunningRecord};
use shaderdump_format::stage_file::StageFile;
use shaderdump_format::upgrade;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Liveness {
    Crashed,
    Running,
    /// It holds no lock, and its pid is that of another machine or container.
    Unknown,
}

/// The files of a compile that has not ended.
#[derive(Clone, Debug, Serialize)]
pub struct InFlight {
    pub state: Liveness,
    #[serde(skip)]
    pub presence: Presence,
    /// `parse` or `dce:2@shade`; empty between stages.
    pub stage: String,
    /// What ended last, or a panic's message.
    pub detail: String,
    /// What was open on other threads. A crash may be in any of these just as well.
    pub elsewhere: Vec<String>,
    /// For how long it has run, if it still does and its record says when it began.
    pub running_ns: Option<u64>,
    #[serde(serialize_with = "files::as_text")]
    pub stage_file: PathBuf,
    /// `None` if the process died before the input was written, and so before it compiled it.
    #[serde(serialize_with = "optional_as_text")]
    pub input_file: Option<PathBuf>,
    /// The names of the files that were attached to it, beside the input.
    pub attachments: Vec<String>,
    /// The name of the file with the input that was being compiled, which may be an override.
    #[serde(skip)]
    pub compiled_input: String,
    #[serde(flatten)]
    pub record: RunningRecord,
}

impl InFlight {
    /// Adds `death` to its record. That is edited as plain JSON, which keeps a later release's fields.
    pub fn note_death(&self, death: Death) -> Result<()> {
        let text = files::read_text(&self.stage_file, files::MAX_RECORD_BYTES)?;
        let (record, steps) = text.split_once('\n').unwrap_or((&text, ""));
        let mut fields: serde_json::Map<_, _> = serde_json::from_str(record)?;
        fields.insert("death".to_owned(), serde_json::to_value(death)?);
        Output::new(&self.stage_file)?
            .write(format!("{}\n{steps}", serde_json::to_string(&fields)?))
    }
}

fn optional_as_text<S: serde::Serializer>(
    path: &Option<PathBuf>,
    to: S,
) -> Result<S::Ok, S::Error> {
    path.as_deref().map(Path::to_string_lossy).serialize(to)
}

/// The nanoseconds since a time in RFC 3339.
pub(super) fn ns_since(time: &str) -> Option<u64> {
    let elapsed = SystemTime::now().duration_since(humantime::parse_rfc3339(time).ok()?);
    elapsed.unwrap_or_default().as_nanos().try_into().ok()
}

/// The attachments of the compile that has this `.stage` file, among the sorted names beside it.
pub fn attachments_of<'a>(stage_file: &Path, names: &'a [String]) -> &'a [String] {
    let stem = stage_file.file_stem().unwrap_or_default().to_string_lossy();
    files::starting_with(names, &beside_stage_file(&stem, &attachment_file("")))
}

#[derive(Debug, Default, Serialize)]
pub struct Failures {
    pub failures: Vec<SavedFailure>,
    pub in_flight: Vec<InFlight>,
    /// The `.stage` files that `fail_reuse_files` keeps between two compiles.
    #[serde(skip)]
    pub idle: Vec<PathBuf>,
}

impl Failures {
    /// Reads a `FAIL_DUMP_PATH`, the folder of one failure, or one `.stage` file.
    pub fn open(path: &Path, warnings: &mut Warnings) -> Result<Self> {
        let mut found = Self::default();
        if is_stage_file(path) && path.is_file() {
            found.add_stage_file(path.to_owned(), &files::names(files::folder_of(path))?)?;
            return Ok(found);
        }
        let names = files::names(path)?;
        for name in &names {
            let child = path.join(name);
            if name == names::FAILURE_RECORD {
                found.failures.push(SavedFailure::open(path)?);
            } else if name.starts_with(names::FAILURE_PREFIX)
                && !child.is_symlink()
                && child.join(names::FAILURE_RECORD).exists()
            {
                found.failures.extend(warnings.unless_damaged(SavedFailure::open(&child))?);
            } else if is_stage_file(&child) {
                let added = files::inside(path, name)
                    .map_err(Into::into)
                    .and_then(|f| found.add_stage_file(f, &names));
                warnings.unless_damaged(added)?;
            }
        }
        Ok(found)
    }

    /// `names` are those in its folder, sorted.
    fn add_stage_file(&mut self, stage_file: PathBuf, names: &[String]) -> Result<()> {
        let text = match files::read_text(&stage_file, files::MAX_RECORD_BYTES) {
            // It went away as its compile ended.
            Err(_) if !stage_file.exists() => return Ok(()),
            text => text?,
        };
        let progress = match StageFile::parse(&text) {
            StageFile::Compiling(progress) => progress,
            StageFile::Unwritten => return Ok(()),
            StageFile::Idle => {
                self.idle.push(stage_file);
                return Ok(());
            }
        };
        let record: RunningRecord = files::parse_record(progress.record)
            .with_context(|| format!("cannot read {}", stage_file.display()))?;
        let pid_space = record.host.as_ref().and_then(|host| host.pid_space);
        let writer = Writer { locked: record.locked, pid: Some(record.pid), pid_space };
        let presence = writer.presence(&stage_file);
        // A compile that ended well since the file was read has let go of its lock too.
        let is_unchanged = || {
            files::read_text(&stage_file, files::MAX_RECORD_BYTES)
                .is_ok_and(|now| now.starts_with(progress.record))
        };
        let state = match presence {
            Presence::Alive => Liveness::Running,
            _ if !is_unchanged() => return Ok(()),
            Presence::Gone | Presence::ProbablyGone => Liveness::Crashed,
            Presence::Unknown => Liveness::Unknown,
        };
        let input_file = files::inside(files::folder_of(&stage_file), &record.input)?;
        let started = record.started.as_deref().filter(|_| state == Liveness::Running);
        let mut elsewhere = Vec::from_iter(progress.elsewhere.into_iter().map(str::to_owned));
        elsewhere.sort_unstable();
        let attachments = attachments_of(&stage_file, names).to_vec();
        let stem = stage_file.file_stem().unwrap_or_default().to_string_lossy();
        self.in_flight.push(InFlight {
            state,
            presence,
            stage: progress.stage.to_owned(),
            detail: progress.detail.to_owned(),
            elsewhere,
            running_ns: started.and_then(ns_since),
            input_file: input_file.is_file().then_some(input_file),
            compiled_input: upgrade::running_input(&stem, &record, &attachments),
            attachments,
            stage_file,
            record,
        });
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.failures.is_empty() && self.in_flight.is_empty()
    }
}

/// `running-...-<pid>-<n>.stage`, and not an input or attachment with that extension.
pub fn is_stage_file(path: &Path) -> bool {
    let number = || {
        let name = path.file_name()?.to_str()?.strip_prefix(names::RUNNING_PREFIX)?;
        let stem = name.strip_suffix(names::STAGE_EXTENSION)?.strip_suffix('.')?;
        stem.rsplit('-').next()?.parse::<u64>().ok()
    };
    number().is_some()
}
