//! What goes into a compile's failure folder, and when.
//!
//! [`FailureWriter::save_first_error`] saves the folder with the input and the error.
//! [`FailureWriter::complete`] then adds the IR and the history. `failure.json` is written in the
//! first of those two calls, so it names the IR's file before that file exists.
//!
//! The IR of a failure comes from the first of these that applies:
//!
//! 1. the step that was left early, whose IR was printed at that moment;
//! 2. the IR that the host passed along with the error;
//! 3. the step in which `fail!` was called, which hands over its IR later, when it closes;
//! 4. the last entry of the history.

use super::attribution::ErrorOrigin;
use super::history::HistoryEntries;
use super::inputs::CompileInputs;
use crate::compile::artifact::{LazyIr, PrintResult, unprintable_note};
use crate::compile::error::CompileError;
use crate::compile::index::IndexWriter;
use crate::compile::info::CompileInfo;
use crate::compile::pass_log::RecentPasses;
use crate::compile::steps::{Part, Step};
use crate::context::Failure;
use crate::host_call::host_call;
use crate::os;
use crate::os::locks::Mutex;
use crate::output::SavedFolder;
use crate::output::error_text::error_text;
use once_cell::race::OnceBox;
use shaderdump_format::index::{Kind, Line};
use shaderdump_format::names::{
    FAILURE_RECORD, FAILURE_TEXT, attachment_file, input_file, ir_before_file, ir_file,
    later_ir_file, note_file, original_input_file,
};
use shaderdump_format::records::{ErrorRecord, FailureRecord, MAX_LATER_ERRORS};
use shaderdump_format::text::command_line;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// An error, as the host reports it.
pub(in crate::compile) struct ErrorReport<'a> {
    pub(in crate::compile) error: CompileError,
    pub(in crate::compile) part: &'a Part,
    /// The step in which the error is reported.
    pub(in crate::compile) step: Option<Arc<Step>>,
    /// The IR that the host passed along with the error.
    pub(in crate::compile) ir: Option<&'a LazyIr<'a>>,
    /// `step` stays open after the report, and will hand over its IR when it closes.
    pub(in crate::compile) step_stays_open: bool,
}

impl ErrorReport<'_> {
    /// The extension of the IR that is at hand for this error.
    fn ir_extension<'a>(&'a self, origin: &'a ErrorOrigin) -> Option<&'a str> {
        origin.left_extension().or(self.ir.map(|ir| ir.extension()))
    }
}

/// A first error that is saved, with all that [`FailureWriter::complete`] has still to write.
pub(in crate::compile) struct PendingFailure {
    record: Box<FailureRecord>,
    /// `None` if no folder was saved. The hooks are called all the same.
    saved: Option<SavedFolder>,
    left_ir: Option<Arc<PrintResult>>,
    ir_before: Option<Arc<PrintResult>>,
    history: HistoryEntries,
}

#[derive(Clone, Default)]
struct LaterErrors {
    listed: Vec<ErrorRecord>,
    /// How many more errors there were than `MAX_LATER_ERRORS`.
    dropped: u64,
}

/// An open step in which the shader failed, and whose IR is to be saved when the step closes.
struct AwaitedIr {
    step_id: u64,
    file: String,
}

/// Writes the failure folder of one compile, and puts its errors into the index.
pub(super) struct FailureWriter {
    info: Arc<CompileInfo>,
    index: Arc<IndexWriter>,
    folder: OnceBox<PathBuf>,
    awaited_ir: Mutex<Option<AwaitedIr>>,
    later: Mutex<LaterErrors>,
}

impl FailureWriter {
    pub(super) fn new(info: Arc<CompileInfo>, index: Arc<IndexWriter>) -> Self {
        Self {
            info,
            index,
            folder: OnceBox::new(),
            awaited_ir: Mutex::default(),
            later: Mutex::default(),
        }
    }

    /// `None` until a failure is saved.
    pub(super) fn folder(&self) -> Option<&Path> {
        self.folder.get().map(PathBuf::as_path)
    }

    /// Saves the compile's first error with its input, without calling any printer. `inputs` is
    /// `None` if they were not kept, and no folder is saved then.
    pub(super) fn save_first_error(
        &self,
        report: &ErrorReport<'_>,
        origin: ErrorOrigin,
        passes: RecentPasses,
        inputs: Option<CompileInputs>,
        history: HistoryEntries,
    ) -> PendingFailure {
        let error = describe_error(&self.info, &report.error, &origin);
        let step = origin.step.as_ref();
        let step_id = step.map(|step| step.id);
        let is_open = report.step_stays_open && step_id == report.step.as_ref().map(|step| step.id);
        let awaits_ir = is_open && report.ir.is_none();
        let awaited_extension =
            if awaits_ir { step.and_then(|step| step.extension.as_deref()) } else { None };
        let ir = report.ir_extension(&origin).or(awaited_extension).map(ir_file);
        let ir_before = report.error.ir_before.clone();
        let last_handed_over = || history.kept.back().map(|entry| entry.file.clone());
        let contents = RecordContents {
            error: ErrorRecord {
                ir: ir.clone().or_else(last_handed_over),
                ir_before: ir_before.as_ref().and(ir.as_deref()).map(ir_before_file),
                ..error.clone()
            },
            offset: report.error.offset,
            passes,
            inputs: inputs.as_ref(),
            history: &history,
        };
        let record = failure_record(&self.info, contents);
        let saved = match inputs {
            Some(inputs) => write_folder(&self.info, &record, &inputs),
            None => None,
        };
        if let Some(saved) = &saved {
            _ = self.folder.set(Box::new(saved.folder.clone()));
            *self.awaited_ir.lock() = match (step_id, ir) {
                (Some(step_id), Some(file)) if awaits_ir && saved.takes_ir => {
                    Some(AwaitedIr { step_id, file })
                }
                _ => None,
            };
            // Another thread may have failed while the folder was being written.
            self.store_later_errors();
        }
        self.record_error(Kind::Failure, &error, &origin.part, report.error.offset);
        PendingFailure { record, saved, left_ir: origin.left_ir, ir_before, history }
    }

    /// Adds the IR and the history to the folder, and then calls the hooks. `ir` is the IR that the
    /// host passed along with the error.
    pub(super) fn complete(&self, pending: PendingFailure, ir: Option<&LazyIr<'_>>) {
        let PendingFailure { record, saved, left_ir, ir_before, mut history } = pending;
        if let Some(saved) = saved {
            if saved.takes_ir {
                if let Some(file) = &record.ir {
                    self.add_ir(file, left_ir.as_deref(), ir, ir_before.as_deref());
                }
            }
            if saved.takes_history {
                for entry in history.kept.drain(..) {
                    self.add_file(&entry.file.clone(), &entry.print());
                }
            }
        }
        drop(history);
        let failure = Failure { record: &record, folder: self.folder() };
        for hook in &self.info.setup.hooks {
            if let Err(cause) = host_call(|| hook(&failure)) {
                self.info
                    .reporter()
                    .once("hook", || format!("a failure hook did not finish: {cause}"));
            }
        }
    }

    /// Saves the IR of a step that is closing, if the shader failed within that step.
    pub(super) fn save_awaited_ir(&self, step: &Step, ir: Option<&LazyIr<'_>>) {
        if self.folder().is_none() {
            return;
        }
        let awaited = self.awaited_ir.lock().take_if(|awaited| awaited.step_id == step.id);
        if let (Some(awaited), Some(ir)) = (awaited, ir) {
            self.add_file(&awaited.file, ir.output());
        }
    }

    /// Lists an error that is not the compile's first in `failure.json`, and then adds its IR.
    pub(super) fn add_later_error(&self, report: &ErrorReport<'_>, origin: &ErrorOrigin) {
        let error = &report.error;
        let mut record = describe_error(&self.info, error, origin);
        let extension = report.ir_extension(origin);
        let ir_file = extension.map(|extension| later_ir_file(record.identity(), extension));
        record.ir.clone_from(&ir_file);
        record.ir_before = error.ir_before.as_ref().and(ir_file.as_deref()).map(ir_before_file);
        self.record_error(Kind::LaterError, &record, &origin.part, error.offset);
        let mut later = self.later.lock();
        if later.listed.len() == MAX_LATER_ERRORS {
            later.dropped += 1;
            return;
        }
        later.listed.push(record);
        drop(later);
        self.store_later_errors();
        let Some(file) = ir_file else { return };
        if self.folder().is_some() {
            self.add_ir(&file, origin.left_ir.as_deref(), report.ir, error.ir_before.as_deref());
        }
    }

    /// Called when the compile ends. Errors past `MAX_LATER_ERRORS` are only counted, so that a
    /// flood of them does not rewrite `failure.json` each time. Their number is written here.
    pub(super) fn close(&self) {
        if self.later.lock().dropped > 0 {
            self.store_later_errors();
        }
    }

    fn store_later_errors(&self) {
        let later = self.later.lock().clone();
        let Some(folder) = self.folder() else { return };
        if !later.listed.is_empty() {
            self.info.context.failures.add_later_errors(folder, &later.listed, later.dropped);
        }
    }

    /// Adds the error to the run's index, if the compile is in one.
    fn record_error(&self, kind: Kind, error: &ErrorRecord, part: &Part, offset: Option<usize>) {
        self.index.record(part, || Line {
            run: error.run,
            text: Some(error.errors.join(": ").into()),
            offset: offset.map(|offset| offset as u64),
            path: self.folder().map(Path::to_string_lossy),
            ..Line::new(kind, &error.stage)
        });
    }

    /// Saves the IR of an error as `file`, and beside it any IR from before the pass. `reported` is
    /// printed only if there is no `left_ir`.
    fn add_ir(
        &self,
        file: &str,
        left_ir: Option<&PrintResult>,
        reported: Option<&LazyIr<'_>>,
        before: Option<&PrintResult>,
    ) {
        if let Some(ir) = left_ir {
            self.add_file(file, ir);
        } else if let Some(ir) = reported {
            self.add_file(file, ir.output());
        }
        if let Some(ir) = before {
            self.add_file(&ir_before_file(file), ir);
        }
    }

    /// Adds a printed IR to the folder, or a note in its place if printing failed.
    fn add_file(&self, name: &str, output: &PrintResult) {
        let Some(folder) = self.folder() else { return };
        let CompileInfo { context, settings, .. } = &*self.info;
        let limit = settings.max_failure_bytes();
        match output {
            Ok(bytes) => context.failures.add(folder, name, bytes, limit),
            Err(cause) => context.failures.add(
                folder,
                &note_file(name),
                unprintable_note(cause).as_bytes(),
                limit,
            ),
        }
    }
}

/// An error and its origin, in the form that `failure.json` stores. The IR's files are not named
/// yet.
fn describe_error(info: &CompileInfo, error: &CompileError, origin: &ErrorOrigin) -> ErrorRecord {
    let step = origin.step.as_ref();
    let site = error.location.as_ref().or(step.map(|step| &step.site));
    ErrorRecord {
        kind: error.kind,
        stage: step.map(|step| step.name().to_owned()).unwrap_or_default(),
        run: step.and_then(|step| step.run),
        part: origin.part.name().map(str::to_owned),
        errors: error.errors.clone(),
        location: site.unwrap_or(&info.site).to_string(),
        ir: None,
        ir_before: None,
    }
}

/// All that goes into the record of a compile's first failure.
struct RecordContents<'a> {
    error: ErrorRecord,
    offset: Option<usize>,
    passes: RecentPasses,
    /// `None` if the input was not kept.
    inputs: Option<&'a CompileInputs>,
    history: &'a HistoryEntries,
}

/// Builds `failure.json`. The record is boxed because it is large, and a host's thread may have
/// little stack.
fn failure_record(info: &CompileInfo, contents: RecordContents<'_>) -> Box<FailureRecord> {
    let RecordContents { error, offset, passes, inputs, history } = contents;
    let CompileInfo { settings, setup, .. } = info;
    let (input, host) = (inputs.map(|inputs| &inputs.input), setup.host());
    let original = inputs.and_then(|inputs| inputs.original.as_ref());
    let attachments = inputs.iter().flat_map(|inputs| &inputs.attachments);
    Box::new(FailureRecord {
        format: shaderdump_format::VERSION,
        name: info.name.clone(),
        hash: info.hash,
        variant: info.variant.clone(),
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
        run_again: command_line(&rerun_variables(info), &host.command_line),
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

/// The environment variables that compile this shader again with the same settings, and with all
/// dumps on.
fn rerun_variables(info: &CompileInfo) -> Vec<(String, String)> {
    let layers = &info.setup.layers;
    let mut settings = layers.common.describe();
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

/// Saves the folder with the input, the error and the attachments. Returns `None` without
/// `FAIL_DUMP_PATH`, or if the folder could not be saved.
fn write_folder(
    info: &CompileInfo,
    record: &FailureRecord,
    inputs: &CompileInputs,
) -> Option<SavedFolder> {
    let wanted = info.settings.fail_dump_path.as_ref()?;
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
    info.context.failures.save(wanted, record, &files, info.settings.max_failure_bytes())
}
