//! The records that `shaderdump run` keeps of its commands, in the base folder.

use crate::model::liveness::Writer;
use crate::{Output, ProcessState, Warnings};
use anyhow::{Context, Result};
use serde::Serialize;
use shaderdump_format::job::{CommandRecord, GENERATED_ID_PREFIX};
use shaderdump_format::{files, names};
use std::path::{Path, PathBuf};

/// A [`CommandRecord`], and the file that holds it.
#[derive(Clone, Debug, Serialize)]
pub struct RecordedCommand {
    #[serde(serialize_with = "files::as_text")]
    pub path: PathBuf,
    #[serde(flatten)]
    pub record: CommandRecord,
    /// This process made the record, so the folders in it are the user's own.
    #[serde(skip)]
    pub is_ours: bool,
}

impl RecordedCommand {
    /// The record that `path` is, or those in the folder `path` whose names start with `prefix`.
    pub(crate) fn all_in(path: &Path, prefix: &str, warnings: &mut Warnings) -> Result<Vec<Self>> {
        let is_record = |name: &str| name.starts_with(prefix) && name.ends_with(".json");
        let open = |path: PathBuf| {
            anyhow::Ok(Self { record: files::read_record(&path)?, path, is_ours: false })
        };
        if path.is_file() {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            return if is_record(&name) { Ok(vec![open(path.to_owned())?]) } else { Ok(vec![]) };
        }
        let mut commands = Vec::new();
        for name in files::names(path)?.iter().filter(|name| is_record(name)) {
            let opened = files::inside(path, name).map_err(Into::into).and_then(open);
            commands.extend(warnings.unless_damaged(opened)?);
        }
        // The user may keep a `job-list.json` of their own there.
        commands.retain(|it| it.path.ends_with(it.file_name()));
        Ok(commands)
    }

    /// A record that is to be saved in `base`.
    pub fn new(base: &Path, record: CommandRecord) -> Self {
        let mut command = Self { path: base.to_owned(), record, is_ours: true };
        command.path.push(command.file_name());
        command
    }

    pub fn save(&self) -> Result<()> {
        let base = files::folder_of(&self.path);
        std::fs::create_dir_all(base)
            .with_context(|| format!("cannot create {}", base.display()))?;
        Output::new(&self.path)?.write(serde_json::to_vec_pretty(&self.record)?)
    }

    pub(crate) fn file_name(&self) -> String {
        names::command_record(&self.record.run_id, &self.record.started, self.record.recorder_pid)
    }

    /// Whether the `shaderdump run` that wrote the record may still add the command's ending.
    pub fn recorder_state(&self) -> ProcessState {
        let CommandRecord { ending, recorder_pid, pid_space, .. } = self.record;
        if ending.is_some() {
            return ProcessState::Gone;
        }
        Writer { locked: false, pid: Some(recorder_pid), pid_space }.process_state(&self.path)
    }

    /// The folders in which the command's failures may be sought.
    ///
    /// A stranger's record could name a folder of the user's, and have its failures put on a page.
    /// Only failures with the record's `RUN_ID` or names are taken, so it would have to guess those.
    /// It can guess an id such as `ci`, and so a folder outside the base needs a generated id.
    pub(crate) fn failure_folders(&self) -> impl Iterator<Item = PathBuf> {
        let is_trusted = self.is_ours || self.record.run_id.starts_with(GENERATED_ID_PREFIX);
        self.record.failure_folders.iter().filter_map(move |folder| {
            if is_trusted && Path::new(folder).is_absolute() {
                return Some(folder.into());
            }
            files::inside(files::folder_of(&self.path), folder).ok()
        })
    }
}
