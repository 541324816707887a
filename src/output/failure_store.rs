//! The folder for failing shaders, or its stand-in.
//!
//! A failure's folder that is on disk already, and the changes that it gets later.
//!
//! The record is edited as plain JSON. That keeps the fields of a later release, and needs little
//! stack.

use super::Reporter;
use super::error_text::with_sequel;
use super::files::{self, Budget, TempFallback};
use super::running::{RunningFilePool, RunningFiles, RunningStart};
use crate::catalog::DebugFlag;
use crate::os::locks::Mutex;
use crate::settings::text_file::{read_limited, read_text};
use serde::Deserialize;
use serde_json::{Map, Value};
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

const MAX_RECORD_BYTES: u64 = 64 << 20;
/// `2026-01-31T23:59:59`
const TIME_TO_THE_SECOND: usize = 19;

pub(super) struct SavedFailure<'a> {
    folder: &'a Path,
    fields: Map<String, Value>,
    sequel: FailureUpdates,
    is_changed: bool,
}

impl<'a> SavedFailure<'a> {
    pub(super) fn open(folder: &'a Path) -> io::Result<Self> {
        let json = read_limited(&folder.join(FAILURE_RECORD), MAX_RECORD_BYTES)?;
        let fields: Map<String, Value> = serde_json::from_slice(&json)?;
        Ok(Self {
            folder,
            sequel: FailureUpdates::deserialize(&fields)?,
            fields,
            is_changed: false,
        })
    }

    /// Whether this is the same failure as `record`, and still has its input.
    pub(super) fn is(&self, record: &FailureRecord) -> bool {
        let identity = FailureIdentity::deserialize(&self.fields);
        identity.is_ok_and(|identity| identity.digest() == record.identity())
            && self.folder.join(&record.input).is_file()
    }

    fn lacks_history_of(&self, now: &FailureRecord) -> bool {
        let listed = self.fields.get("history").and_then(Value::as_array);
        !now.history.is_empty() && listed.is_none_or(Vec::is_empty)
    }

    fn lacks_ir_of(&self, now: &FailureRecord) -> bool {
        now.ir.is_some() && self.fields.get("ir").is_none_or(Value::is_null)
    }

    /// Whether `now` brings IR that this folder lacks, but from other passes or other options. Such
    /// IR would mislead here, so it needs a folder of its own.
    pub(super) fn cannot_take_ir_of(&self, now: &FailureRecord) -> bool {
        if !self.lacks_history_of(now) && !self.lacks_ir_of(now) {
            return false;
        }
        let passes = self.fields.get("passes").and_then(|passes| Vec::deserialize(passes).ok());
        let settings = self.fields.get("settings").and_then(|all| BTreeMap::deserialize(all).ok());
        passes.is_none_or(|passes| passes_that_ran(&passes) != passes_that_ran(&now.passes))
            || settings.is_some_and(|all| compilers_own(&all) != compilers_own(&now.settings))
    }

    /// A host may meet one failure thousands of times, so its time is kept to the second.
    pub(super) fn note_recurrence(&mut self, now: &FailureRecord) {
        let last_second = self.sequel.last_time.as_ref().and_then(|t| t.get(..TIME_TO_THE_SECOND));
        if self.sequel.last_run_id != now.run_id
            || last_second != now.time.get(..TIME_TO_THE_SECOND)
        {
            self.sequel.last_time = Some(now.time.clone());
            self.sequel.last_run_id.clone_from(&now.run_id);
            self.is_changed = true;
        }
    }

    /// People switch `fail_history` on after they have seen a failure. This lists the history of
    /// `now` in a record that has none, and says whether it did.
    pub(super) fn adopt_history(&mut self, now: &FailureRecord) -> bool {
        if !self.lacks_history_of(now) {
            return false;
        }
        self.set("history", now.history.clone());
        self.set("history_dropped", now.history_dropped);
        true
    }

    /// Lists the IR of `now` in a record that has none, and says whether it did.
    pub(super) fn adopt_ir(&mut self, now: &FailureRecord) -> bool {
        let adopts = self.lacks_ir_of(now);
        if adopts {
            self.set("ir", now.ir.clone());
        }
        adopts
    }

    /// Adds the later errors that are not listed yet: a recurrence may bring others.
    pub(super) fn list_later_errors(&mut self, errors: &[ErrorRecord], mut dropped: u64) {
        let listed = &mut self.sequel.later_errors;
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
        if dropped > self.sequel.later_errors_dropped {
            (self.sequel.later_errors_dropped, self.is_changed) = (dropped, true);
        }
    }

    fn set(&mut self, field: &str, value: impl Into<Value>) {
        self.fields.insert(field.to_owned(), value.into());
        self.is_changed = true;
    }

    /// Writes the record and `error.txt` again, if anything has changed.
    pub(super) fn store(mut self) -> io::Result<()> {
        if !self.is_changed {
            return Ok(());
        }
        if let Value::Object(sequel) = serde_json::to_value(&self.sequel)? {
            self.fields.extend(sequel);
        }
        files::amend(self.folder, FAILURE_RECORD, &serde_json::to_vec_pretty(&self.fields)?)?;
        let text = read_text(&self.folder.join(FAILURE_TEXT), MAX_RECORD_BYTES)?;
        files::amend(self.folder, FAILURE_TEXT, with_sequel(&text, &self.sequel).as_bytes())
    }
}

/// As a set, since the order between parts depends on timing.
fn passes_that_ran(passes: &[PassRun]) -> BTreeSet<(&str, u32, Option<&str>)> {
    let ran = passes.iter().filter(|pass| pass.outcome != Outcome::Skipped);
    ran.map(|pass| (pass.name.as_str(), pass.run, pass.part.as_deref())).collect()
}

/// The compiler's own options and flags among `settings`. Any of them may change its IR.
fn compilers_own(settings: &BTreeMap<String, String>) -> Vec<(&str, &str)> {
    let options = settings.iter().filter(|(key, _)| key.starts_with("OPT_"));
    let flags = settings.get("FLAGS").into_iter().flat_map(|flags| flags.split(','));
    let own_flags =
        flags.filter(|flag| flag.parse::<DebugFlag>().is_err()).map(|flag| ("FLAGS", flag));
    options.map(|(key, value)| (key.as_str(), value.as_str())).chain(own_flags).collect()
}
