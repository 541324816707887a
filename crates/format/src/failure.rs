//! Reading the folder of one saved failure.

use crate::files::{self, ReadError};
use crate::names::FAILURE_RECORD;
use crate::records::FailureRecord;
use crate::step::StepId;
use crate::upgrade::{self, RecordedSettings};
use serde::Serialize;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

/// A `fail-*` folder under `FAIL_DUMP_PATH`, as any release wrote it.
///
/// The folder may come from a stranger. No method opens a file outside it, follows a link in it, or
/// reads more than 256 MiB.
#[derive(Clone, Debug, Serialize)]
pub struct SavedFailure {
    /// The path that was given to [`open`](Self::open).
    #[serde(serialize_with = "files::as_text")]
    pub folder: PathBuf,
    /// The folder's `failure.json`, as stored.
    #[doc(hidden)]
    #[serde(flatten)]
    pub record: FailureRecord,
    /// The settings that held for the compile, wherever the writing release kept them.
    #[doc(hidden)]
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
    pub fn open(folder: impl AsRef<Path>) -> Result<Self, ReadError> {
        let folder = folder.as_ref();
        let record = files::read_record(&files::inside(folder, FAILURE_RECORD)?)?;
        Ok(Self {
            folder: folder.to_owned(),
            settings: upgrade::settings(&record),
            compiled_input: upgrade::compiled_input(folder, &record),
            record,
        })
    }

    /// The name that the compiler gave the shader.
    pub fn name(&self) -> &str {
        &self.record.name
    }

    /// What tells this compile from others of the same input, such as `simd16`.
    pub fn variant(&self) -> Option<&str> {
        self.record.variant.as_deref()
    }

    /// The stage or the run of a pass that failed.
    pub fn step(&self) -> StepId<&str> {
        self.record.step()
    }

    /// The compile's first error, and then each of that error's sources.
    pub fn errors(&self) -> &[String] {
        &self.record.errors
    }

    /// The settings that held for the compile, by keys such as `SKIP`, as they would be typed.
    pub fn settings(&self) -> &BTreeMap<String, String> {
        &self.settings.values
    }

    /// The extension of the input, such as `wgsl` or `spv`.
    pub fn input_extension(&self) -> &str {
        self.record.input.rsplit_once('.').map_or("", |(_, extension)| extension)
    }

    /// Reads the input that was compiled, which is the override if one replaced the host's input.
    /// It does not check whether somebody has edited the file since.
    pub fn read_input(&self) -> Result<Vec<u8>, ReadError> {
        files::read_inside(&self.folder, &self.compiled_input)
    }

    /// Reads the IR at the failure. Returns `None` if the compiler handed over no IR.
    ///
    /// # Errors
    ///
    /// If the record names a file that cannot be read. The IR is printed after the record is saved,
    /// so a printer that crashed leaves that file missing.
    pub fn read_ir(&self) -> Result<Option<Vec<u8>>, ReadError> {
        self.record.ir.as_ref().map(|file| files::read_inside(&self.folder, file)).transpose()
    }
}
