//! A failure's record, and the files that its folder starts with.

use super::blame::Culprit;
use super::evidence::CompileInputs;
use super::history::Entries;
use crate::compile::complaint::CompileError;
use crate::compile::pass_log::RecentPasses;
use crate::compile::subject::Subject;
use crate::os;
use crate::output::Saved;
use crate::output::error_text::error_text;
use shaderdump_format::names::{
    FAILURE_RECORD, FAILURE_TEXT, attachment_file, input_file, original_input_file,
};
use shaderdump_format::records::{ErrorRecord, FailureRecord};
use shaderdump_format::text::command_line;

/// An error with its place, as the records hold it.
pub(super) fn describe_error(
    subject: &Subject,
    complaint: &CompileError,
    culprit: &Culprit,
) -> ErrorRecord {
    let step = culprit.step.as_ref();
    let site = complaint.location.as_ref().or(step.map(|step| &step.site));
    ErrorRecord {
        kind: complaint.kind,
        stage: step.map(|step| step.name().to_owned()).unwrap_or_default(),
        run: step.and_then(|step| step.run),
        part: culprit.part.name().map(str::to_owned),
        errors: complaint.errors.clone(),
        location: site.unwrap_or(&subject.site).to_string(),
        ir: None,
        ir_before: None,
    }
}

/// All that goes into the record of a compile's first failure.
pub(super) struct Findings<'a> {
    pub(super) error: ErrorRecord,
    pub(super) offset: Option<usize>,
    pub(super) passes: RecentPasses,
    /// `None` if the input was not kept.
    pub(super) inputs: Option<&'a CompileInputs>,
    pub(super) history: &'a Entries,
}

/// It is boxed because it is large, and hosts' threads may have little stack.
pub(super) fn failure_record(subject: &Subject, findings: Findings<'_>) -> Box<FailureRecord> {
    let Findings { error, offset, passes, inputs, history } = findings;
    let Subject { settings, setup, .. } = subject;
    let (input, host) = (inputs.map(|inputs| &inputs.input), setup.host());
    let original = inputs.and_then(|inputs| inputs.original.as_ref());
    let attachments = inputs.iter().flat_map(|inputs| &inputs.attachments);
    Box::new(FailureRecord {
        format: shaderdump_format::VERSION,
        name: subject.name.clone(),
        hash: subject.hash,
        variant: subject.variant.clone(),
        kind: error.kind,
        stage: error.stage,
        run: error.run,
        part: error.part,
        errors: error.errors,
        later_errors: Vec::new(),
        later_errors_dropped: 0,
        location: error.location,
        offset: offset.map(|offset| offset as u64),
        at_offset: input.zip(offset).and_then(|(input, offset)| input.describe_offset(offset)),
        passes: passes.latest,
        earlier_passes: passes.earlier,
        raced: passes.raced,
        input: input.map(|input| input_file(&input.extension)).unwrap_or_default(),
        original_input: original.map(|input| original_input_file(&input.extension)),
        overrides: inputs.map(|inputs| inputs.overrides.clone()).unwrap_or_default(),
        attachments: attachments.map(|(name, _)| attachment_file(name)).collect(),
        ir: error.ir,
        ir_before: error.ir_before,
        history: history.kept.iter().map(|entry| entry.file.clone()).collect(),
        history_dropped: history.dropped,
        run_again: command_line(&rerun_variables(subject), &host.command_line),
        run_id: settings.run_id.clone(),
        time: os::time_stamp(),
        last_time: None,
        last_run_id: None,
        prefix: setup.layers.prefix.to_string(),
        settings: settings.describe(),
        host,
        version: setup.version(),
    })
}

/// The variables that compile this shader again, as it was compiled now, with all dumps.
fn rerun_variables(subject: &Subject) -> Vec<(String, String)> {
    let layers = &subject.setup.layers;
    let mut settings = layers.common.describe();
    settings.insert("DUMP".to_owned(), "all".to_owned());
    settings.insert("SHADERS".to_owned(), subject.hash.to_string());
    // Choosing a shader that was not chosen must not switch skips on for it.
    if !layers.common.chooses(&subject.name, subject.hash) {
        settings.retain(|key, _| key != "SKIP" && key != "PASS_LIMIT");
    }
    settings.retain(|key, _| key != "PASSES" && key != "RUN_ID");
    settings.into_iter().map(|(key, value)| (format!("{}_{key}", layers.prefix), value)).collect()
}

/// Saves the input, the error and the attachments. Calls no printer.
pub(super) fn save(
    subject: &Subject,
    record: &FailureRecord,
    inputs: &CompileInputs,
) -> Option<Saved> {
    let wanted = subject.settings.fail_dump_path.as_ref()?;
    let json = serde_json::to_vec_pretty(record).ok()?;
    let text = error_text(record, &command_line(&rerun_variables(subject), &[]));
    let mut files: Vec<(&str, &[u8])> = vec![
        (&record.input, &inputs.input.bytes),
        (FAILURE_TEXT, text.as_bytes()),
        (FAILURE_RECORD, &json),
    ];
    let original = inputs.original.as_ref().map(|input| &*input.bytes);
    files.extend(record.original_input.as_deref().zip(original));
    let attachments = inputs.attachments.iter().map(|(_, bytes)| &**bytes);
    files.extend(record.attachments.iter().map(String::as_str).zip(attachments));
    subject.context.failures.save(wanted, record, &files, subject.settings.max_failure_bytes())
}
