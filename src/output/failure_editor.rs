//! Updates `failure.json` and `error.txt` in a folder that is on disk already.
//!
//! The record is edited as plain JSON. That keeps any fields that a later release wrote, and needs
//! little stack.

use super::error_text::with_updates;
use super::files;
use crate::catalog::DebugFlag;
use crate::settings::text_file::{read_limited, read_text};
use serde::Deserialize;
use serde_json::{Map, Value};
use shaderdump_format::StepId;
use shaderdump_format::arguments::RecordedArguments;
use shaderdump_format::index::Outcome;
use shaderdump_format::names::{ATTACHMENT_PREFIX, FAILURE_RECORD, FAILURE_TEXT};
use shaderdump_format::records::{
    ErrorRecord, FailureIdentity, FailureRecord, FailureUpdates, Host, Invocation, MAX_INVOCATIONS,
    MAX_LATER_ERRORS, PassRun,
};
use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::Path;

const MAX_RECORD_BYTES: u64 = 64 << 20;
/// The length of a time stamp up to its seconds, as in `2026-01-31T23:59:59`.
const TIME_TO_THE_SECOND: usize = 19;
/// The words by which a source reads other files. A space may stand between `include` and its `#`.
const DIRECTIVES: [&[u8]; 2] = [b"include", b"import"];

/// When a failure last recurred, and the `RUN_ID` then.
#[derive(Clone, PartialEq, Eq)]
pub(super) struct LastSeen(Option<String>, Option<String>);

pub(super) struct FailureEditor<'a> {
    folder: &'a Path,
    fields: Map<String, Value>,
    updates: FailureUpdates,
    is_changed: bool,
}

impl<'a> FailureEditor<'a> {
    pub(super) fn open(folder: &'a Path) -> io::Result<Self> {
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
    pub(super) fn is_same_failure(&self, record: &FailureRecord) -> bool {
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
    pub(super) fn cannot_take_ir_of(&self, new: &FailureRecord) -> bool {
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
    pub(super) fn note_recurrence(&mut self, new: &FailureRecord, files: &[(&str, &[u8])]) {
        let last_second = self.updates.last_time.as_ref().and_then(|t| t.get(..TIME_TO_THE_SECOND));
        if self.updates.last_run_id != new.run_id
            || last_second != new.time.get(..TIME_TO_THE_SECOND)
        {
            self.updates.last_time = Some(new.time.clone());
            self.updates.last_run_id.clone_from(&new.run_id);
            self.is_changed = true;
        }
        let is_other = |(name, bytes): &(&str, &[u8])| {
            name.starts_with(ATTACHMENT_PREFIX)
                && read_limited(&self.folder.join(name), MAX_RECORD_BYTES)
                    .is_ok_and(|saved| saved != *bytes)
        };
        let has_includes = |(name, bytes): &(&str, &[u8])| {
            let has = |word: &&[u8]| bytes.windows(word.len()).any(|it| it == *word);
            *name == new.input && DIRECTIVES.iter().any(has)
        };
        self.note_invocation(new, files.iter().any(is_other), files.iter().any(has_includes));
    }

    /// Lists how the compiler of `new` was started, unless that changes nothing from a way that is known. A fix for
    /// `-O1` need not be one for `-O3`, so `replay` must know of both. The same goes for other inputs beside the
    /// shader, and for the headers in another folder if the input `has_includes`.
    fn note_invocation(
        &mut self,
        new: &FailureRecord,
        other_attachments: bool,
        has_includes: bool,
    ) {
        let extension = new.input.rsplit('.').next().unwrap_or_default();
        let arguments_of = |line: &[String]| RecordedArguments::of(line, &new.name, extension);
        let Host { command_line, working_folder, .. } = &new.host;
        let arguments = arguments_of(command_line);
        let needs_no_file = !has_includes && arguments.inputs_missing_from(&[&new.name]).is_empty();
        // The inputs of `known`, if it differs in nothing else.
        let inputs_of = |known: &Invocation| {
            let known_arguments = arguments_of(&known.command_line);
            let is_same = known.other_attachments == other_attachments
                && (needs_no_file || known.working_folder == *working_folder)
                && host_settings(&known.settings) == host_settings(&new.settings)
                && known_arguments.is_same(&arguments);
            is_same.then(|| known_arguments.inputs().to_vec())
        };
        let first = self.first_invocation();
        let mut known = first.iter().chain(&self.updates.recurred_with).filter_map(inputs_of);
        if known.any(|inputs| needs_no_file || inputs == arguments.inputs()) {
            return;
        }
        // A corpus keeps growing, so a batch takes the place of those that it includes.
        let inputs = BTreeSet::from_iter(arguments.inputs());
        let listed = &mut self.updates.recurred_with;
        listed.retain(|known| {
            !inputs_of(known).is_some_and(|its| its.iter().all(|it| inputs.contains(it)))
        });
        if listed.len() < MAX_INVOCATIONS {
            listed.push(Invocation {
                command_line: command_line.clone(),
                settings: new.settings.clone(),
                working_folder: working_folder.clone(),
                other_shaders: new.other_shaders,
                other_attachments,
            });
            self.is_changed = true;
        }
    }

    fn first_invocation(&self) -> Option<Invocation> {
        let Host { command_line, working_folder, .. } =
            Host::deserialize(self.fields.get("host")?).ok()?;
        let settings = BTreeMap::deserialize(self.fields.get("settings")?).ok()?;
        Some(Invocation {
            command_line,
            settings,
            working_folder,
            other_shaders: None,
            other_attachments: false,
        })
    }

    pub(super) fn last_seen(&self) -> LastSeen {
        LastSeen(self.updates.last_time.clone(), self.updates.last_run_id.clone())
    }

    /// Undoes [`Self::note_recurrence`], unless the failure has been seen again since.
    pub(super) fn forget_recurrence(&mut self, [before, noted]: &[LastSeen; 2]) {
        if before != noted && self.last_seen() == *noted {
            LastSeen(self.updates.last_time, self.updates.last_run_id) = before.clone();
            self.is_changed = true;
        }
    }

    /// Lists the history of `new` if the record has none, and returns whether it did. People often
    /// switch `fail_history` on only after they have seen a failure.
    pub(super) fn adopt_history(&mut self, new: &FailureRecord) -> bool {
        if !self.lacks_history_of(new) {
            return false;
        }
        self.set("history", new.history.clone());
        self.set("history_dropped", new.history_dropped);
        true
    }

    /// Lists the IR of `new` if the record has none, and returns whether it did.
    pub(super) fn adopt_ir(&mut self, new: &FailureRecord) -> bool {
        let adopts = self.lacks_ir_of(new);
        if adopts {
            self.set("ir", new.ir.clone());
        }
        adopts
    }

    /// Adds those of `errors` that are not listed yet. A recurrence of the failure may bring other
    /// later errors than the first time.
    pub(super) fn list_later_errors(&mut self, errors: &[ErrorRecord], mut dropped: u64) {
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

    /// Takes `errors` off the list, and returns the names of the files that only they needed.
    pub(super) fn unlist_later_errors(&mut self, errors: &[ErrorRecord]) -> Vec<String> {
        let is_withdrawn =
            |listed: &ErrorRecord| errors.iter().any(|it| it.identity() == listed.identity());
        let (withdrawn, kept): (Vec<_>, _) =
            self.updates.later_errors.drain(..).partition(is_withdrawn);
        self.updates.later_errors = kept;
        self.is_changed |= !withdrawn.is_empty();
        let own_ir = self.fields.get("ir").and_then(Value::as_str);
        let others = withdrawn.into_iter().filter(|error| error.ir.as_deref() != own_ir);
        others.flat_map(|error| [error.ir, error.ir_before]).flatten().collect()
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
    let ran =
        passes.iter().filter(|pass| !matches!(pass.outcome, Outcome::Skipped | Outcome::Edited));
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
