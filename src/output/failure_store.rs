//! The folder for failing shaders, or its stand-in.

use super::Reporter;
use super::budget::Budget;
use super::files::{self, TempFallback};
use super::running::{RunningFilePool, RunningFiles, RunningStart};
use super::saved_failure::SavedFailure;
use crate::os::locks::Mutex;
use shaderdump_format::hash::Hash;
use shaderdump_format::names::{self, failure_folder, failure_stem};
use shaderdump_format::records::{ErrorRecord, FailureRecord};
use shaderdump_format::text::units;
use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

const MAX_REMEMBERED_NAMES: usize = 1 << 16;

/// A failure's folder, and which of the files that its record lists are still to be added.
pub(crate) struct Saved {
    pub(crate) folder: PathBuf,
    /// False when the same failure was there already.
    is_new: bool,
    pub(crate) takes_ir: bool,
    pub(crate) takes_history: bool,
}

pub(crate) struct FailureStore {
    /// The spelling that took each folder name, by its lower-case form.
    spellings: Mutex<BTreeMap<Hash, Hash>>,
    pub(crate) running_files: RunningFilePool,
    /// Held while a saved record is read, changed and written again.
    editing: Mutex<()>,
    budget: Budget,
    fallback: Arc<TempFallback>,
    reporter: Arc<Reporter>,
}

impl FailureStore {
    pub(crate) fn new(fallback: Arc<TempFallback>, reporter: Arc<Reporter>) -> Self {
        Self {
            spellings: Mutex::default(),
            running_files: RunningFilePool::new(),
            editing: Mutex::default(),
            budget: Budget::default(),
            fallback,
            reporter,
        }
    }

    /// Runs `write` in `wanted`, or in the temp fallback if that fails, and says where once.
    pub(crate) fn write_in<T>(
        &self,
        wanted: &Path,
        mut write: impl FnMut(&Path) -> io::Result<T>,
    ) -> Option<T> {
        let shown = wanted.display().to_string();
        let cause = match files::in_folder(wanted, || write(wanted)) {
            Ok(written) => {
                self.reporter.once(&shown, || format!("failing shaders go to {shown}"));
                return Some(written);
            }
            Err(error) => format!("{shown} cannot be written: {error}"),
        };
        let remedy = "set FAIL_DUMP_PATH to a folder that can be written";
        let second_try = self.fallback.folder().and_then(|temp| {
            let folder = temp.join(names::FALLBACK_FAILURES);
            Ok((files::in_folder(&folder, || write(&folder))?, folder))
        });
        match &second_try {
            Ok((_, folder)) => self.reporter.once(&format!("fallback {shown}"), || {
                format!("failing shaders go to {}, because {cause}; {remedy}", folder.display())
            }),
            Err(error) => self.reporter.once(&format!("lost {shown}"), || {
                format!("failing shaders are not saved: {cause}; nor can the temp folder: {error}; {remedy}")
            }),
        }
        second_try.ok().map(|(written, _)| written)
    }

    /// Saves a folder with `files`, unless the same failure is there.
    pub(crate) fn save(
        &self,
        wanted: &Path,
        record: &FailureRecord,
        files: &[(&str, &[u8])],
        limit: u64,
    ) -> Option<Saved> {
        let bytes = files.iter().map(|(_, bytes)| bytes.len()).sum();
        if !self.spend(bytes, limit) {
            return None;
        }
        let stem = failure_stem(&record.name, record.hash);
        let (identity, first) = (record.identity(), u32::from(!self.owns_spelling(&stem)));
        let saved = self.write_in(wanted, |parent| {
            let claimed = files::first_free(first, |claim| {
                self.save_as(parent, &failure_folder(&stem, identity, claim), record, files)
            });
            claimed.map(|(_, saved)| saved)
        });
        if !saved.as_ref().is_some_and(|saved| saved.is_new) {
            self.budget.refund(bytes);
        }
        saved
    }

    /// Fails with `AlreadyExists` if `name` is taken by anything but the same failure.
    fn save_as(
        &self,
        parent: &Path,
        name: &str,
        record: &FailureRecord,
        files: &[(&str, &[u8])],
    ) -> io::Result<Saved> {
        let folder = parent.join(name);
        let published = match folder.symlink_metadata() {
            Ok(_) => Err(ErrorKind::AlreadyExists.into()),
            Err(_) => files::publish_folder(parent, name, files),
        };
        let Err(error) = published else {
            return Ok(Saved { folder, is_new: true, takes_ir: true, takes_history: true });
        };
        let _turn = self.editing.lock();
        let mut found = SavedFailure::open(&folder)
            .ok()
            .filter(|found| found.is(record) && !found.cannot_take_ir_of(record))
            .ok_or(error)?;
        found.note_recurrence(record);
        let takes_history = found.adopt_history(record);
        let ir_is_in_history = record.ir.as_ref().is_some_and(|ir| record.history.contains(ir));
        let takes_ir = (takes_history || !ir_is_in_history) && found.adopt_ir(record);
        // The failure itself is safe, even where its folder can no longer be written.
        _ = found.store();
        Ok(Saved { folder, is_new: false, takes_ir, takes_history })
    }

    /// Lists the errors that a compile met after the one saved in `folder`.
    pub(crate) fn add_later_errors(&self, folder: &Path, errors: &[ErrorRecord], dropped: u64) {
        let stored = {
            let _turn = self.editing.lock();
            SavedFailure::open(folder).and_then(|mut found| {
                found.list_later_errors(errors, dropped);
                found.store()
            })
        };
        if let Err(error) = stored {
            self.reporter.once("later errors", || {
                format!("a later error is missing from {}: {error}", folder.display())
            });
        }
    }

    /// Writes the files that a crash of this compile would leave.
    pub(crate) fn start_running(
        &self,
        wanted: &Path,
        mut start: RunningStart<'_>,
        reuse: bool,
    ) -> Option<RunningFiles> {
        self.write_in(wanted, |folder| self.running_files.start(folder, &mut start, reuse))
    }

    /// Keeps `Blur` and `blur` apart when their folders are copied to a system that ignores case.
    fn owns_spelling(&self, stem: &str) -> bool {
        let mut spellings = self.spellings.lock();
        if spellings.len() >= MAX_REMEMBERED_NAMES {
            spellings.clear();
        }
        let exact = Hash::of(stem.as_bytes());
        *spellings.entry(Hash::of(stem.to_lowercase().as_bytes())).or_insert(exact) == exact
    }

    /// Adds a file to a folder that was saved.
    pub(crate) fn add(&self, folder: &Path, name: &str, bytes: &[u8], limit: u64) {
        if !self.spend(bytes.len(), limit) {
            return;
        }
        if let Err(error) = files::publish(folder, name, bytes) {
            self.budget.refund(bytes.len());
            // Another thread or process met the same failure, and was first.
            if error.kind() == ErrorKind::AlreadyExists {
                return;
            }
            self.reporter.once("failure extras", || {
                format!("{name} is missing from {}: {error}; make room there", folder.display())
            });
        }
    }

    fn spend(&self, bytes: usize, limit: u64) -> bool {
        let fits = self.budget.spend(bytes, limit);
        if !fits {
            self.reporter.once("failure budget", || {
                let limit = units::size(limit);
                format!("failures have filled their budget of {limit}, and later ones are not saved; raise MAX_BYTES")
            });
        }
        fits
    }
}
