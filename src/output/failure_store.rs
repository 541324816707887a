//! Writes failure folders under `FAIL_DUMP_PATH`, or in the temp fallback if that cannot be
//! written.
//!
//! A shader's first failure is saved as `fail-<name>-<hash>`, and a different failure of the same
//! shader gets a suffix. The same failure is saved only once, however many threads, processes or
//! runs meet it. When it recurs, a [`FailureEditor`] updates the folder that is there: it notes the
//! time, and lists any later errors, IR or history that the folder lacked. A host that recovers
//! withdraws its occurrence, and the folder goes once its [`tally`] has none left.

use super::failure_editor::{FailureEditor, LastSeen};
use super::files::{self, Budget, TempFallback};
use super::running::{RunningContents, RunningFilePool, RunningFiles};
use super::{Reporter, tally};
use crate::os::locks::Mutex;
use shaderdump_format::hash::Hash;
use shaderdump_format::names::{self, failure_folder, failure_stem};
use shaderdump_format::records::{ErrorRecord, FailureRecord};
use shaderdump_format::text::units;
use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// Bounds the memory for `FailureStore::spellings`.
const MAX_REMEMBERED_NAMES: usize = 1 << 16;

/// How one compile came to have its failure in a folder.
#[derive(Clone)]
enum Occurrence {
    First,
    /// The same failure was there already. This holds when it was last seen, before and after this
    /// occurrence was noted.
    Recurrence([LastSeen; 2]),
    /// A recurrence that the folder's tally could not count, and that cannot be withdrawn.
    Uncounted,
}

/// A failure folder that is on disk, and which files the caller should still add to it.
#[derive(Clone)]
pub(crate) struct SavedFolder {
    pub(crate) folder: PathBuf,
    occurrence: Occurrence,
    /// The folder lacks the IR that the new record names.
    pub(crate) takes_ir: bool,
    /// The folder lacks the history that the new record lists.
    pub(crate) takes_history: bool,
}

/// All that one process writes under `FAIL_DUMP_PATH`.
pub(crate) struct FailureStore {
    /// For the hash of each folder name in lower case, the hash of the spelling that came first.
    spellings: Mutex<BTreeMap<Hash, Hash>>,
    pub(crate) running_files: RunningFilePool,
    /// Held while a saved record is read, changed and written again.
    editing: Mutex<()>,
    /// Failures have their own budget, so that dumps cannot use it up.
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

    /// Runs `write` in the folder `wanted`, or in the temp fallback if that fails. It tells the
    /// user once where the files go.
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

    /// Saves a folder with `files`, each given as a name and its bytes, unless the same failure is
    /// there already. Returns `None` if the budget `limit` is spent, or if no folder can be
    /// written.
    pub(crate) fn save(
        &self,
        wanted: &Path,
        record: &FailureRecord,
        files: &[(&str, &[u8])],
        limit: u64,
    ) -> Option<SavedFolder> {
        let bytes = files.iter().map(|(_, bytes)| bytes.len()).sum();
        if !self.spend(bytes, limit) {
            return None;
        }
        let stem = failure_stem(&record.name, record.hash);
        let identity = record.identity();
        // Claim 0 is the stem itself, and later claims have a suffix.
        let first = if self.owns_spelling(&stem) { 0 } else { 1 };
        let saved = self.write_in(wanted, |parent| {
            let claimed = files::first_free(first, |claim| {
                self.save_as(parent, &failure_folder(&stem, identity, claim), record, files)
            });
            claimed.map(|(_, saved)| saved)
        });
        if !saved.as_ref().is_some_and(|saved| matches!(saved.occurrence, Occurrence::First)) {
            self.budget.refund(bytes);
        }
        saved
    }

    /// Saves the folder as `parent/name`, or updates the folder of that name if it holds the same
    /// failure. Fails with `AlreadyExists` if anything else has the name.
    fn save_as(
        &self,
        parent: &Path,
        name: &str,
        record: &FailureRecord,
        files: &[(&str, &[u8])],
    ) -> io::Result<SavedFolder> {
        let folder = parent.join(name);
        let published = match folder.symlink_metadata() {
            Ok(_) => Err(ErrorKind::AlreadyExists.into()),
            Err(_) => files::publish_folder(parent, name, files),
        };
        let Err(error) = published else {
            return Ok(SavedFolder {
                folder,
                occurrence: Occurrence::First,
                takes_ir: true,
                takes_history: true,
            });
        };
        let _lock = self.editing.lock();
        let Ok(mut found) = FailureEditor::open(&folder) else { return Err(error) };
        if !found.is_same_failure(record) || found.cannot_take_ir_of(record) {
            return Err(error);
        }
        let (is_counted, before) = (tally::add(&folder).is_ok(), found.last_seen());
        if !folder.exists() {
            // Another process has just withdrawn the failure.
            return Err(error);
        }
        found.note_recurrence(record, files);
        let occurrence = match is_counted {
            true => Occurrence::Recurrence([before, found.last_seen()]),
            false => Occurrence::Uncounted,
        };
        let takes_history = found.adopt_history(record);
        let ir_is_in_history = record.ir.as_ref().is_some_and(|ir| record.history.contains(ir));
        let takes_ir = (takes_history || !ir_is_in_history) && found.adopt_ir(record);
        // The failure itself is on disk already, so it is no error if the update cannot be written.
        _ = found.store();
        Ok(SavedFolder { folder, occurrence, takes_ir, takes_history })
    }

    /// Takes back one compile's occurrence of a failure, with the errors that it met `later`.
    pub(crate) fn withdraw(&self, saved: &SavedFolder, later: &[ErrorRecord]) {
        let SavedFolder { folder, occurrence, .. } = saved;
        let withdrawn = match occurrence {
            Occurrence::Uncounted => Ok(None),
            _ => {
                let _lock = self.editing.lock();
                tally::withdraw(folder)
            }
        };
        match (withdrawn, occurrence) {
            (Ok(Some(bytes)), _) => self.budget.refund(bytes as usize),
            (Ok(None), Occurrence::Recurrence(seen)) => {
                self.edit(folder, |found| found.forget_recurrence(seen));
            }
            (Ok(None), _) => self.update_later_errors(folder, later, &[], 0),
            (Err(_), _) if !folder.exists() => {}
            (Err(error), _) => self.reporter.once("withdrawal", || {
                format!("the compiler has recovered, but {} stays: {error}", folder.display())
            }),
        }
    }

    /// Updates the errors that a compile met after the one saved in `folder`: takes the `withdrawn` ones
    /// out, and adds the `standing` ones. `dropped` counts those that there was no room for.
    pub(crate) fn update_later_errors(
        &self,
        folder: &Path,
        withdrawn: &[ErrorRecord],
        standing: &[ErrorRecord],
        dropped: u64,
    ) {
        if withdrawn.is_empty() && standing.is_empty() {
            return;
        }
        let mut unlisted = Vec::new();
        self.edit(folder, |found| {
            unlisted = found.unlist_later_errors(withdrawn);
            found.list_later_errors(standing, dropped);
        });
        // The record may be a stranger's, so only names that we would give are removed.
        for name in withdrawn.iter().flat_map(|error| [&error.ir, &error.ir_before]).flatten() {
            if unlisted.contains(name) {
                _ = std::fs::remove_file(folder.join(name));
            }
        }
    }

    fn edit(&self, folder: &Path, change: impl FnOnce(&mut FailureEditor<'_>)) {
        let stored = {
            let _lock = self.editing.lock();
            FailureEditor::open(folder).and_then(|mut found| {
                change(&mut found);
                found.store()
            })
        };
        // Without its files, the failure has just been withdrawn, or the user has deleted it. Another
        // process may have saved it again since.
        if let Some(error) = stored.err().filter(|error| error.kind() != ErrorKind::NotFound) {
            self.reporter.once("later errors", || {
                format!("a later error or a recovery is missing from {}: {error}", folder.display())
            });
        }
    }

    /// Writes the files that a crash of this compile would leave.
    pub(crate) fn start_running(
        &self,
        wanted: &Path,
        mut contents: RunningContents<'_>,
        reuse: bool,
    ) -> Option<RunningFiles> {
        self.write_in(wanted, |folder| self.running_files.start(folder, &mut contents, reuse))
    }

    /// Whether `stem` is the first spelling of its name that this process has met. Other spellings
    /// get a suffix, which keeps `Blur` and `blur` apart when their folders are copied to a system
    /// that ignores case.
    fn owns_spelling(&self, stem: &str) -> bool {
        let mut spellings = self.spellings.lock();
        if spellings.len() >= MAX_REMEMBERED_NAMES {
            spellings.clear();
        }
        let exact = Hash::of(stem.as_bytes());
        *spellings.entry(Hash::of(stem.to_lowercase().as_bytes())).or_insert(exact) == exact
    }

    /// Adds a file to a folder from [`Self::save`]. A file that is there already stays as it is.
    pub(crate) fn add(&self, folder: &Path, name: &str, bytes: &[u8], limit: u64) {
        self.add_entry(folder, name, bytes.len(), limit, || files::publish(folder, name, bytes));
    }

    /// Like [`Self::add`], for a subfolder with `files` in it.
    pub(crate) fn add_folder(
        &self,
        folder: &Path,
        name: &str,
        files: &[(&str, &[u8])],
        limit: u64,
    ) {
        let bytes = files.iter().map(|(_, bytes)| bytes.len()).sum();
        self.add_entry(folder, name, bytes, limit, || files::publish_folder(folder, name, files));
    }

    fn add_entry(
        &self,
        folder: &Path,
        name: &str,
        bytes: usize,
        limit: u64,
        publish: impl FnOnce() -> io::Result<()>,
    ) {
        if !self.spend(bytes, limit) {
            return;
        }
        if let Err(error) = publish() {
            self.budget.refund(bytes);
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
