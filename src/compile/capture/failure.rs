//! A compile's failure once there is one: its folder, and all that is added to it.
//!
//! A failure's record, and the files that its folder starts with.

use super::attribution::Culprit;
use super::history::Entries;
use super::inputs::CompileInputs;
use crate::compile::artifact::{PrintResult, Printout, note};
use crate::compile::error::CompileError;
use crate::compile::index::Recorder;
use crate::compile::info::Subject;
use crate::compile::pass_log::RecentPasses;
use crate::compile::steps::{Part, Step};
use crate::context::Failure;
use crate::host_call::host_call;
use crate::os;
use crate::os::locks::Mutex;
use crate::output::Saved;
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
    pub(in crate::compile) complaint: CompileError,
    pub(in crate::compile) part: &'a Part,
    /// The step that it is reported in.
    pub(in crate::compile) step: Option<Arc<Step>>,
    /// The IR that came with it.
    pub(in crate::compile) ir: Option<&'a Printout<'a>>,
    /// The step stays open, and will hand over its IR when it closes.
    pub(in crate::compile) step_goes_on: bool,
}

impl ErrorReport<'_> {
    /// The IR that a step was left with comes before the one that came with the error.
    fn ir_extension<'a>(&'a self, culprit: &'a Culprit) -> Option<&'a str> {
        culprit.left_extension().or(self.ir.map(|ir| ir.lent.extension))
    }
}

/// A first failure whose error is saved, with what is still to do.
pub(in crate::compile) struct Unfinished {
    record: Box<FailureRecord>,
    saved: Option<Saved>,
    left_ir: Option<Arc<PrintResult>>,
    ir_before: Option<Arc<PrintResult>>,
    history: Entries,
}

#[derive(Clone, Default)]
struct LaterErrors {
    listed: Vec<ErrorRecord>,
    dropped: u64,
}

pub(super) struct Case {
    subject: Arc<Subject>,
    recorder: Arc<Recorder>,
    folder: OnceBox<PathBuf>,
    /// The open step that is to print its IR into the folder, and the file's name.
    owed_ir: Mutex<Option<(u64, String)>>,
    later: Mutex<LaterErrors>,
}

impl Case {
    pub(super) fn new(subject: Arc<Subject>, recorder: Arc<Recorder>) -> Self {
        Self {
            subject,
            recorder,
            folder: OnceBox::new(),
            owed_ir: Mutex::default(),
            later: Mutex::default(),
        }
    }

    /// `None` until a failure is saved.
    pub(super) fn folder(&self) -> Option<&Path> {
        self.folder.get().map(PathBuf::as_path)
    }

    /// Saves the first error and the input, and calls no printer.
    pub(super) fn open(
        &self,
        report: &ErrorReport<'_>,
        culprit: Culprit,
        passes: RecentPasses,
        inputs: Option<CompileInputs>,
        history: Entries,
    ) -> Unfinished {
        let error = describe_error(&self.subject, &report.complaint, &culprit);
        let step = culprit.step.as_ref();
        let step_id = step.map(|step| step.id);
        let is_open = report.step_goes_on && step_id == report.step.as_ref().map(|step| step.id);
        let owes_ir = is_open && report.ir.is_none();
        let owed = step.and_then(|step| step.extension.as_deref()).filter(|_| owes_ir);
        let ir = report.ir_extension(&culprit).or(owed).map(ir_file);
        let ir_before = report.complaint.ir_before.clone();
        let last_handed_over = || history.kept.back().map(|entry| entry.file.clone());
        let findings = Findings {
            error: ErrorRecord {
                ir: ir.clone().or_else(last_handed_over),
                ir_before: ir_before.as_ref().and(ir.as_deref()).map(ir_before_file),
                ..error.clone()
            },
            offset: report.complaint.offset,
            passes,
            inputs: inputs.as_ref(),
            history: &history,
        };
        let record = failure_record(&self.subject, findings);
        let saved = inputs.and_then(|inputs| save(&self.subject, &record, &inputs));
        if let Some(saved) = &saved {
            _ = self.folder.set(Box::new(saved.folder.clone()));
            *self.owed_ir.lock() = step_id.zip(ir).filter(|_| owes_ir && saved.takes_ir);
            // Another thread may have failed while the folder was being written.
            self.store_later_errors();
        }
        self.record_error(Kind::Failure, &error, &culprit.part, report.complaint.offset);
        Unfinished { record, saved, left_ir: culprit.left_ir, ir_before, history }
    }

    /// Adds the IR and the history, then calls the hooks. `ir` is the one that came with the error.
    pub(super) fn complete(&self, unfinished: Unfinished, ir: Option<&Printout<'_>>) {
        let Unfinished { record, saved, left_ir, ir_before, mut history } = unfinished;
        if let Some(file) =
            record.ir.as_ref().filter(|_| saved.as_ref().is_some_and(|saved| saved.takes_ir))
        {
            left_ir
                .as_ref()
                .or_else(|| ir.map(Printout::output))
                .inspect(|ir| self.add_file(file, ir));
            ir_before.inspect(|ir| self.add_file(&ir_before_file(file), ir));
        }
        if saved.is_some_and(|saved| saved.takes_history) {
            history
                .kept
                .drain(..)
                .for_each(|entry| self.add_file(&entry.file.clone(), &entry.print()));
        }
        drop(history);
        let failure = Failure { record: &record, folder: self.folder() };
        for hook in &self.subject.setup.hooks {
            if let Err(cause) = host_call(|| hook(&failure)) {
                self.subject
                    .reporter()
                    .once("hook", || format!("a failure hook did not finish: {cause}"));
            }
        }
    }

    /// Saves the IR of a step that is closing, if the shader failed within it.
    pub(super) fn collect_owed_ir(&self, step: &Step, ir: Option<&Printout<'_>>) {
        let owed =
            self.folder().and_then(|_| self.owed_ir.lock().take_if(|(id, _)| *id == step.id));
        if let Some(((_, file), ir)) = owed.zip(ir) {
            self.add_file(&file, ir.output());
        }
    }

    pub(super) fn add_later_error(&self, report: &ErrorReport<'_>, culprit: &Culprit) {
        let complaint = &report.complaint;
        let mut error = describe_error(&self.subject, complaint, culprit);
        let extension = report.ir_extension(culprit);
        let ir_file = extension.map(|extension| later_ir_file(error.identity(), extension));
        error.ir.clone_from(&ir_file);
        error.ir_before = complaint.ir_before.as_ref().and(ir_file.as_deref()).map(ir_before_file);
        self.record_error(Kind::LaterError, &error, &culprit.part, complaint.offset);
        let mut later = self.later.lock();
        if later.listed.len() == MAX_LATER_ERRORS {
            later.dropped += 1;
            return;
        }
        later.listed.push(error);
        drop(later);
        self.store_later_errors();
        if let Some(file) = ir_file.filter(|_| self.folder().is_some()) {
            let ir = culprit.left_ir.as_ref().or_else(|| report.ir.map(Printout::output));
            ir.inspect(|ir| self.add_file(&file, ir));
            complaint.ir_before.as_ref().inspect(|ir| self.add_file(&ir_before_file(&file), ir));
        }
    }

    /// Errors past the limit are only counted, so their number is written when the compile ends.
    pub(super) fn close(&self) {
        if self.later.lock().dropped > 0 {
            self.store_later_errors();
        }
    }

    fn store_later_errors(&self) {
        let later = self.later.lock().clone();
        if let Some(folder) = self.folder().filter(|_| !later.listed.is_empty()) {
            self.subject.context.failures.add_later_errors(folder, &later.listed, later.dropped);
        }
    }

    fn record_error(&self, kind: Kind, error: &ErrorRecord, part: &Part, offset: Option<usize>) {
        self.recorder.record(part, || Line {
            run: error.run,
            text: Some(error.errors.join(": ").into()),
            offset: offset.map(|offset| offset as u64),
            path: self.folder().map(Path::to_string_lossy),
            ..Line::new(kind, &error.stage)
        });
    }

    fn add_file(&self, name: &str, output: &PrintResult) {
        let Some(folder) = self.folder() else { return };
        let Subject { context, settings, .. } = &*self.subject;
        let limit = settings.max_failure_bytes();
        match output {
            Ok(bytes) => context.failures.add(folder, name, bytes, limit),
            Err(cause) => {
                context.failures.add(folder, &note_file(name), note(cause).as_bytes(), limit)
            }
        }
    }
}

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
