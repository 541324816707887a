//! What a reader must know about the records of older releases. No other module knows any of it.
//!
//! Each function takes a record as it was stored, and returns one fact in the form that today's
//! library writes. A field that is merely absent from old records needs no code here, only
//! `#[serde(default)]`. The fixtures in `cli/tests/fixtures` hold what each release wrote.

use crate::files;
use crate::index::Line;
use crate::names::{INPUT_LABEL, attachment_file, beside_stage_file, input_file, override_label};
use crate::records::{FailureRecord, RunningRecord};
use crate::stage_file::StageLines;
use std::collections::BTreeMap;
use std::path::Path;

/// The settings that held for a compile.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct RecordedSettings {
    /// The prefix of the compiler's variables, such as `SHADERDUMP`.
    pub prefix: String,
    /// Each setting by its key, such as `SKIP`, with its value as it would be typed.
    pub values: BTreeMap<String, String>,
    /// Whether `values` lacks what a section of the settings file, `CONFIG`, set for this shader.
    pub lacks_file_sections: bool,
}

/// Release 658e726 stored no `prefix` and no `settings`. It kept them only as the variables at the
/// start of `run_again`, which is a command line for a POSIX shell or for PowerShell.
pub(crate) fn settings(record: &FailureRecord) -> RecordedSettings {
    if !record.prefix.is_empty() {
        let (prefix, values) = (record.prefix.clone(), record.settings.clone());
        return RecordedSettings { prefix, values, lacks_file_sections: false };
    }
    let variables: Vec<_> = shlex::Shlex::new(&record.run_again).map_while(assignment).collect();
    // One of the variables is always `<prefix>_DUMP`.
    let prefixes = variables.iter().filter_map(|(name, _)| name.strip_suffix("_DUMP"));
    let prefix = prefixes.min_by_key(|prefix| prefix.len()).unwrap_or_default();
    let values = variables.iter().filter_map(|(name, value)| {
        Some((name.strip_prefix(prefix)?.strip_prefix('_')?.to_owned(), value.clone()))
    });
    RecordedSettings {
        prefix: prefix.to_owned(),
        values: values.collect(),
        lacks_file_sections: true,
    }
}

/// Splits the word `NAME=value` or `$env:NAME=value;`. Returns `None` for any other word.
fn assignment(word: String) -> Option<(String, String)> {
    let powershell = word.strip_prefix("$env:").and_then(|word| word.strip_suffix(';'));
    let (name, value) = powershell.unwrap_or(&word).split_once('=')?;
    let name = name.trim_end_matches('_');
    let is_name = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    is_name.then(|| (name.to_owned(), value.to_owned()))
}

/// Returns the name of the file with the input that was compiled. When an override replaced the
/// input, release 658e726 saved the original as `input`, and only attached the override.
pub(crate) fn compiled_input(folder: &Path, record: &FailureRecord) -> String {
    let lists_override = record
        .overrides
        .iter()
        .any(|taken| taken.label == INPUT_LABEL && taken.run == 1 && taken.part.is_none());
    let attached = attached_override(&record.input);
    let is_missing = || files::inside(folder, &attached).is_ok_and(|path| !path.exists());
    if lists_override || !record.attachments.contains(&attached) || is_missing() {
        return record.input.clone();
    }
    attached
}

/// The same for a running compile, whose files start with `stem` and include `attachments`.
pub fn running_input(stem: &str, record: &RunningRecord, attachments: &[String]) -> String {
    let attached = beside_stage_file(stem, &attached_override(&record.input));
    if record.original_input.is_none() && attachments.contains(&attached) {
        return attached;
    }
    record.input.clone()
}

/// The name of the attachment that holds an override of the file `input`.
fn attached_override(input: &str) -> String {
    let extension = input.rsplit('.').next().unwrap_or_default();
    attachment_file(&override_label(&input_file(extension)))
}

/// Whether the process that wrote an index holds a lock on it while it lives, from the index's first
/// line. Release 658e726 always asked for the lock, and did not record whether it got it.
pub fn index_is_locked(first_line: Option<&Line<'_>>) -> bool {
    first_line.and_then(|line| line.locked).unwrap_or(true)
}

/// Under `fail_reuse_files`, release ca5b12c did not record the end of a step. It wrote a remark in
/// the place of the detail, so a crash was in the named step or anywhere before the next one. The
/// remark stays in `detail`, and this says whether it is there.
pub fn step_may_have_ended(lines: &StageLines<'_>) -> bool {
    lines.detail == "or just after it"
}
