//! Writes failure folders under `FAIL_DUMP_PATH`, or in the temp fallback if that cannot be
//! written.
//!
//! A shader's first failure is saved as `fail-<name>-<hash>`, and a different failure of the same
//! shader gets a suffix. The same failure is saved only once, however many threads, processes or
//! runs meet it. When it recurs, a [`FailureEditor`] updates the folder that is there: it notes the
//! time, and lists any later errors, IR or history that the folder lacked.

use super::Reporter;
use super::error_text::with_updates;
use super::files::{self, Budget, TempFallback};
use super::running::{RunningContents, RunningFilePool, RunningFiles};
use crate::catalog::DebugFlag;
use crate::os::locks::Mutex;
use crate::settings::text_file::{read_limited, read_text};
use serde::Deserialize;
use serde_json::{Map, Value};
use shaderdump_format::StepId;
use shaderdump_format::hash::Hash;
use shaderdump_format::index::Outcome;
use shaderdump_format::names::{self, FAILURE_RECORD, FAILURE_TEXT, failure_folder, failure_stem};
use shaderdump_format::records::{
    ErrorRecord, FailureIdentity, FailureRecord, FailureUpdates, MAX_LATER_ERRORS, PassRun,
};
use shaderdump_format::text::units;
use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// Bounds the memory for `FailureStore::spellings`.
const MAX_REMEMBERED_NAMES: usize = 1 << 16;

/// A failure folder that is on disk, and which files the caller should still add to it.
pub(crate) struct SavedFolder {
    pub(crate) folder: PathBuf,
    /// False if the same failure was there already.
    is_new: bool,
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
        if !saved.as_ref().is_some_and(|saved| saved.is_new) {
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
            return Ok(SavedFolder { folder, is_new: true, takes_ir: true, takes_history: true });
        };
        let _lock = self.editing.lock();
        let Ok(mut found) = FailureEditor::open(&folder) else { return Err(error) };
        if !found.is_same_failure(record) || found.cannot_take_ir_of(record) {
            return Err(error);
        }
        found.note_recurrence(record);
        let takes_history = found.adopt_history(record);
        let ir_is_in_history = record.ir.as_ref().is_some_and(|ir| record.history.contains(ir));
        let takes_ir = (takes_history || !ir_is_in_history) && found.adopt_ir(record);
        // The failure itself is on disk already, so it is no error if the update cannot be written.
        _ = found.store();
        Ok(SavedFolder { folder, is_new: false, takes_ir, takes_history })
    }

    /// Lists the errors that a compile met after the one saved in `folder`.
    pub(crate) fn add_later_errors(&self, folder: &Path, errors: &[ErrorRecord], dropped: u64) {
        let stored = {
            let _lock = self.editing.lock();
            FailureEditor::open(folder).and_then(|mut found| {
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

const MAX_RECORD_BYTES: u64 = 64 << 20;
/// The length of a time stamp up to its seconds, as in `2026-01-31T23:59:59`.
const TIME_TO_THE_SECOND: usize = 19;

/// Updates `failure.json` and `error.txt` in a folder that is on disk already.
///
/// The record is edited as plain JSON. That keeps any fields that a later release wrote, and needs
/// little stack.
struct FailureEditor<'a> {
    folder: &'a Path,
    fields: Map<String, Value>,
    updates: FailureUpdates,
    is_changed: bool,
}

impl<'a> FailureEditor<'a> {
    fn open(folder: &'a Path) -> io::Result<Self> {
        let json = read_limited(&folder.join(FAILURE_RECORD), MAX_RECORD_BYTES)?;
        let fields: Map<String, Value> = serde_json::from_slice(&json)?;
        Ok(Self {
            folder,
            updates: FailureUpdates::deserialize(&fields)?,
            fields,
            is_changed: false,
        })
    }

    /// Whether the folder holds the same failure as `record`, and still has its input.
    fn is_same_failure(&self, record: &FailureRecord) -> bool {
        let identity = FailureIdentity::deserialize(&self.fields);
        identity.is_ok_and(|identity| identity.digest() == record.identity())
            && self.folder.join(&record.input).is_file()
    }

    fn lacks_history_of(&self, new: &FailureRecord) -> bool {
        let listed = self.fields.get("history").and_then(Value::as_array);
        !new.history.is_empty() && listed.is_none_or(Vec::is_empty)
    }

    fn lacks_ir_of(&self, new: &FailureRecord) -> bool {
        new.ir.is_some() && self.fields.get("ir").is_none_or(Value::is_null)
    }

    /// Whether `new` brings IR that this folder lacks, but that came from other passes or other
    /// options. Such IR would mislead here, so `new` needs a folder of its own.
    fn cannot_take_ir_of(&self, new: &FailureRecord) -> bool {
        if !self.lacks_history_of(new) && !self.lacks_ir_of(new) {
            return false;
        }
        let passes = self.fields.get("passes").and_then(|passes| Vec::deserialize(passes).ok());
        let settings = self.fields.get("settings").and_then(|all| BTreeMap::deserialize(all).ok());
        passes.is_none_or(|passes| passes_that_ran(&passes) != passes_that_ran(&new.passes))
            || settings.is_some_and(|all| host_settings(&all) != host_settings(&new.settings))
    }

    /// Notes when the failure was last seen. A host may meet one failure thousands of times, so the
    /// record changes only if the second or `RUN_ID` differs.
    fn note_recurrence(&mut self, new: &FailureRecord) {
        let last_second = self.updates.last_time.as_ref().and_then(|t| t.get(..TIME_TO_THE_SECOND));
        if self.updates.last_run_id != new.run_id
            || last_second != new.time.get(..TIME_TO_THE_SECOND)
        {
            self.updates.last_time = Some(new.time.clone());
            self.updates.last_run_id.clone_from(&new.run_id);
            self.is_changed = true;
        }
    }

    /// Lists the history of `new` if the record has none, and returns whether it did. People often
    /// switch `fail_history` on only after they have seen a failure.
    fn adopt_history(&mut self, new: &FailureRecord) -> bool {
        if !self.lacks_history_of(new) {
            return false;
        }
        self.set("history", new.history.clone());
        self.set("history_dropped", new.history_dropped);
        true
    }

    /// Lists the IR of `new` if the record has none, and returns whether it did.
    fn adopt_ir(&mut self, new: &FailureRecord) -> bool {
        let adopts = self.lacks_ir_of(new);
        if adopts {
            self.set("ir", new.ir.clone());
        }
        adopts
    }

    /// Adds those of `errors` that are not listed yet. A recurrence of the failure may bring other
    /// later errors than the first time.
    fn list_later_errors(&mut self, errors: &[ErrorRecord], mut dropped: u64) {
        let listed = &mut self.updates.later_errors;
        for error in errors {
            if listed.iter().any(|known| known.identity() == error.identity()) {
                continue;
            }
            if listed.len() < MAX_LATER_ERRORS {
                listed.push(error.clone());
                self.is_changed = true;
            } else {
                dropped += 1;
            }
        }
        if dropped > self.updates.later_errors_dropped {
            self.updates.later_errors_dropped = dropped;
            self.is_changed = true;
        }
    }

    fn set(&mut self, field: &str, value: impl Into<Value>) {
        self.fields.insert(field.to_owned(), value.into());
        self.is_changed = true;
    }

    /// Writes the record and `error.txt` again, if anything has changed.
    fn store(mut self) -> io::Result<()> {
        if !self.is_changed {
            return Ok(());
        }
        if let Value::Object(updates) = serde_json::to_value(&self.updates)? {
            self.fields.extend(updates);
        }
        files::amend(self.folder, FAILURE_RECORD, &serde_json::to_vec_pretty(&self.fields)?)?;
        let text = read_text(&self.folder.join(FAILURE_TEXT), MAX_RECORD_BYTES)?;
        files::amend(self.folder, FAILURE_TEXT, with_updates(&text, &self.updates).as_bytes())
    }
}

/// The passes that were not skipped. They form a set, since the order between parts depends on
/// timing.
fn passes_that_ran(passes: &[PassRun]) -> BTreeSet<StepId<&str>> {
    let ran = passes.iter().filter(|pass| pass.outcome != Outcome::Skipped);
    ran.map(PassRun::step).collect()
}

/// The compiler's own options and flags among `settings`. Any of them may change its IR.
fn host_settings(settings: &BTreeMap<String, String>) -> Vec<(&str, &str)> {
    let options = settings.iter().filter(|(key, _)| key.starts_with("OPT_"));
    let flags = settings.get("FLAGS").into_iter().flat_map(|flags| flags.split(','));
    let own_flags =
        flags.filter(|flag| flag.parse::<DebugFlag>().is_err()).map(|flag| ("FLAGS", flag));
    options.map(|(key, value)| (key.as_str(), value.as_str())).chain(own_flags).collect()
}
