//! A failure's folder that is on disk already, and the changes that it gets later.
//!
//! The record is edited as plain JSON. That keeps the fields of a later release, and needs little
//! stack.

use super::error_text::with_sequel;
use super::files;
use crate::catalog::DebugFlag;
use crate::settings::text_file::{read_limited, read_text};
use serde::Deserialize;
use serde_json::{Map, Value};
use shaderdump_format::index::Outcome;
use shaderdump_format::names::{FAILURE_RECORD, FAILURE_TEXT};
use shaderdump_format::records::{
    ErrorRecord, FailureIdentity, FailureRecord, FailureUpdates, MAX_LATER_ERRORS, PassRun,
};
use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::Path;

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
