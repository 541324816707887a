//! Builds `failure.json`, and the files with which a failure's folder first appears.

use super::inputs::CompileInputs;
use crate::compile::info::CompileInfo;
use crate::compile::pass_log::RecentPasses;
use crate::os;
use crate::output::error_text::error_text;
use shaderdump_format::hash::Hash;
use shaderdump_format::names::{
    FAILURE_RECORD, FAILURE_TEXT, attachment_file, input_file, original_input_file,
};
use shaderdump_format::records::{ErrorRecord, FailureRecord};
use shaderdump_format::text::command_line;

/// What is known of a compile at its first error, apart from that error.
#[derive(Default)]
pub(super) struct CompileSoFar {
    /// `None` if the input was not kept.
    pub(super) inputs: Option<CompileInputs>,
    pub(super) first_ir: Option<Hash>,
    pub(super) passes: RecentPasses,
}

/// The record of a failure that has no history. It is boxed because it is large, and a host's thread
/// may have little stack.
pub(super) fn failure_record(
    info: &CompileInfo,
    error: ErrorRecord,
    offset: Option<usize>,
    so_far: &CompileSoFar,
) -> Box<FailureRecord> {
    let (inputs, passes) = (so_far.inputs.as_ref(), &so_far.passes);
    let CompileInfo { settings, setup, .. } = info;
    let (input, host) = (inputs.map(|inputs| &inputs.input), setup.host());
    let original = inputs.and_then(|inputs| inputs.original.as_ref());
    let attachments = inputs.iter().flat_map(|inputs| &inputs.attachments);
    Box::new(FailureRecord {
        format: shaderdump_format::VERSION,
        name: info.name.clone(),
        hash: info.hash,
        variant: info.variant.clone(),
        first_ir: so_far.first_ir,
        kind: error.kind,
        stage: error.stage,
        run: error.run,
        part: error.part,
        after: error.after,
        may_belong_to: error.may_belong_to,
        errors: error.errors,
        later_errors: Vec::new(),
        later_errors_dropped: 0,
        location: error.location,
        offset: offset.map(|offset| offset as u64),
        at_offset: input.zip(offset).and_then(|(input, offset)| input.describe_offset(offset)),
        passes: passes.latest.clone(),
        earlier_passes: passes.earlier,
        stock: None,
        raced: passes.raced,
        input: input.map(|input| input_file(&input.extension)).unwrap_or_default(),
        original_input: original.map(|input| original_input_file(&input.extension)),
        overrides: inputs.map(|inputs| inputs.overrides.clone()).unwrap_or_default(),
        attachments: attachments.map(|(name, _)| attachment_file(name)).collect(),
        ir: error.ir,
        ir_before: error.ir_before,
        history: Vec::new(),
        history_dropped: 0,
        run_again: command_line(&rerun_variables(info), &host.command_line),
        run_id: settings.run_id.clone(),
        time: os::time_stamp(),
        last_time: None,
        last_run_id: None,
        other_shaders: Some(info.other_shaders()),
        recurred_with: Vec::new(),
        prefix: setup.layers.prefix.to_string(),
        settings: settings.recorded(),
        host,
        version: setup.version(),
    })
}

/// The environment variables that compile this shader again with the same settings, and with all
/// dumps on.
fn rerun_variables(info: &CompileInfo) -> Vec<(String, String)> {
    let layers = &info.setup.layers;
    let mut settings = layers.common.recorded();
    settings.insert("DUMP".to_owned(), "all".to_owned());
    settings.insert("SHADERS".to_owned(), info.hash.to_string());
    // Skips apply only to the shaders that `SHADERS` chooses. If this shader was not among them,
    // naming it in `SHADERS` must not switch the skips on.
    if !layers.common.chooses(&info.name, info.hash) {
        settings.retain(|key, _| key != "SKIP" && key != "PASS_LIMIT");
    }
    settings.retain(|key, _| key != "PASSES" && key != "RUN_ID");
    settings.into_iter().map(|(key, value)| (format!("{}_{key}", layers.prefix), value)).collect()
}

/// Calls `save` with the files that a folder starts with: the input, the error and the attachments.
pub(super) fn with_first_files<T>(
    info: &CompileInfo,
    record: &FailureRecord,
    inputs: &CompileInputs,
    save: impl FnOnce(&[(&str, &[u8])]) -> Option<T>,
) -> Option<T> {
    let json = serde_json::to_vec_pretty(record).ok()?;
    let text = error_text(record, &command_line(&rerun_variables(info), &[]));
    let mut files: Vec<(&str, &[u8])> = vec![
        (&record.input, &inputs.input.bytes),
        (FAILURE_TEXT, text.as_bytes()),
        (FAILURE_RECORD, &json),
    ];
    if let (Some(name), Some(original)) = (&record.original_input, &inputs.original) {
        files.push((name, &original.bytes));
    }
    let attachments = inputs.attachments.iter().map(|(_, bytes)| &**bytes);
    files.extend(record.attachments.iter().map(String::as_str).zip(attachments));
    save(&files)
}
