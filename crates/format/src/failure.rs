//! Reading the folder of one saved failure.

use crate::files::{self, ReadError};
use crate::names::FAILURE_RECORD;
use crate::records::FailureRecord;
use crate::upgrade::{self, RecordedSettings};
use serde::Serialize;
use std::path::{Path, PathBuf};

/// A `fail-*` folder under `FAIL_DUMP_PATH`, as any release wrote it.
///
/// The folder may come from a stranger. No method opens a file outside it, follows a link in it, or
/// reads more than 256 MiB.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct SavedFailure {
    /// The path that was given to [`open`](Self::open).
    #[serde(serialize_with = "files::as_text")]
    pub folder: PathBuf,
    /// Its `failure.json`, as stored.
    #[serde(flatten)]
    pub record: FailureRecord,
    /// The settings that held for the compile, wherever the writing release kept them.
    #[serde(skip)]
    pub settings: RecordedSettings,
    /// The file that [`read_input`](Self::read_input) reads.
    #[serde(skip)]
    compiled_input: String,
}

impl SavedFailure {
    /// Reads the record in `folder`.
    ///
    /// # Errors
    ///
    /// If `failure.json` is missing or damaged, or has a newer format than [`VERSION`](crate::VERSION).
    pub fn open(folder: &Path) -> Result<Self, ReadError> {
        let record = files::read_record(&files::inside(folder, FAILURE_RECORD)?)?;
        Ok(Self {
            folder: folder.to_owned(),
            settings: upgrade::settings(&record),
            compiled_input: upgrade::compiled_input(folder, &record),
            record,
        })
    }

    /// Reads the input that was compiled, which is the override if one replaced the host's input.
    pub fn read_input(&self) -> Result<Vec<u8>, ReadError> {
        self.read(&self.compiled_input)
    }

    /// Reads a file that the record names, such as [`FailureRecord::ir`] or an attachment.
    pub fn read(&self, file: &str) -> Result<Vec<u8>, ReadError> {
        files::read_inside(&self.folder, file)
    }
}
