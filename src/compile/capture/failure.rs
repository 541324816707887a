//! Joins the evidence, the history, the blame and the running files into a saved failure.

use super::blame::{Blame, Culprit, Standing};
use super::evidence::{Evidence, Exhibits, Input};
use super::folder::{self, Findings};
use super::history::{Entries, History};
use super::trail::Trail;
use crate::compile::complaint::Complaint;
use crate::compile::ir::{Output, Printout, note};
use crate::compile::overrides::{OverrideForm, Taken, Wanted};
use crate::compile::part::Part;
use crate::compile::pass_log::PassLog;
use crate::compile::plan::Work;
use crate::compile::recorder::Recorder;
use crate::compile::site::Site;
use crate::compile::steps::{Step, Steps};
use crate::compile::subject::Subject;
use crate::context::Failure;
use crate::format::failure_names::{attachment_file, ir_file, override_label};
use crate::format::hash::Hash;
use crate::format::index::{Kind, Line, Outcome};
use crate::format::layout::INPUT_LABEL;
use crate::format::names::{before_label, note_file};
use crate::format::records::{FailureRecord, LaterError, OverrideRecord};
use crate::host_call::host_call;
use crate::os::locks::Mutex;
use crate::output::Saved;
use crate::text;
use once_cell::race::OnceBox;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// An error, as the host reports it.
pub(in crate::compile) struct ErrorReport<'a> {
    pub(in crate::compile) complaint: Complaint,
    pub(in crate::compile) part: &'a Part,
    /// The step that it is reported in.
    pub(in crate::compile) step: Option<Arc<Step>>,
    /// The IR that came with it.
    pub(in crate::compile) ir: Option<&'a Printout<'a>>,
    /// The step stays open, and will hand over its IR when it closes.
    pub(in crate::compile) step_goes_on: bool,
}

/// A first failure whose error is saved, with what is still to do.
pub(in crate::compile) struct Unfinished {
    record: Box<FailureRecord>,
    saved: Option<Saved>,
    left_ir: Option<Arc<Output>>,
    history: Entries,
}

pub(in crate::compile) struct Capture {
    subject: Arc<Subject>,
    recorder: Arc<Recorder>,
    steps: Arc<Steps>,
    /// `None` unless a failure would be saved, or a crash tracker wants the input.
    evidence: Option<Evidence>,
    history: History,
    blame: Blame,
    trail: Trail,
    folder: OnceBox<PathBuf>,
    /// The open step that is to print its IR into the folder, and the file's name.
    owed_ir: Mutex<Option<(u64, String)>>,
    /// In a forked child: how many steps had opened at the fork.
    steps_at_fork: Option<u64>,
    /// `Shader::current()` chose this compile over another, so its errors may not be its own.
    pub(in crate::compile) was_guessed: AtomicBool,
}

impl Capture {
    pub(in crate::compile) fn new(
        subject: Arc<Subject>,
        recorder: Arc<Recorder>,
        steps: Arc<Steps>,
        input: Option<Input>,
    ) -> Self {
        Self {
            trail: Trail::new(subject.clone()),
            subject,
            recorder,
            steps,
            evidence: input.map(Evidence::new),
            history: History::default(),
            blame: Blame::default(),
            folder: OnceBox::new(),
            owed_ir: Mutex::default(),
            steps_at_fork: None,
            was_guessed: AtomicBool::new(false),
        }
    }

    pub(in crate::compile) fn after_fork(
        &self,
        subject: Arc<Subject>,
        recorder: Arc<Recorder>,
        steps: Arc<Steps>,
    ) -> Self {
        let mut capture = Self::new(subject, recorder, steps, None);
        capture.evidence = self.evidence.as_ref().map(Evidence::after_fork);
        capture.steps_at_fork = Some(capture.steps.opened());
        capture
    }

    pub(in crate::compile) fn exhibits(&self) -> Option<Exhibits> {
        self.evidence.as_ref().map(Evidence::exhibits)
    }

    pub(in crate::compile) fn folder(&self) -> Option<&Path> {
        self.folder.get().map(PathBuf::as_path)
    }

    pub(in crate::compile) fn has_failed(&self, part: &Part) -> bool {
        self.blame.has_failed(part)
    }

    /// Whether dropping the handle now means that the compile failed. A forked child that merely
    /// lets go of its copy leaves the compile to its parent.
    pub(in crate::compile) fn is_ours_to_end(&self) -> bool {
        self.steps_at_fork.is_none() || self.blame.any_step_left() || self.has_failed(&Part::WHOLE)
    }

    /// Writes the running files, unless they are there or are no longer wanted.
    pub(in crate::compile) fn leave_trail(&self) {
        if self.trail.is_paused() {
            self.rewrite_trail();
        }
    }

    fn rewrite_trail(&self) {
        if let Some(exhibits) = self.exhibits() {
            self.trail.write(&exhibits, self.folder());
        }
    }

    /// Gives the attachment's file in a failure's folder, if it is kept.
    pub(in crate::compile) fn attach(
        &self,
        part: &Part,
        label: &str,
        extension: &str,
        bytes: &[u8],
    ) -> Option<String> {
        let name = self.evidence.as_ref()?.attach(part, label, extension, bytes);
        self.trail.attach(&name, bytes);
        Some(attachment_file(&name))
    }

    pub(in crate::compile) fn note_override(
        &self,
        wanted: Wanted<'_>,
        Taken { run, bytes }: &Taken,
    ) {
        let Wanted { part, label, extension, form } = wanted;
        let file = self.attach(part, &override_label(label), extension, bytes);
        let (Some(evidence), Some(file)) = (&self.evidence, file) else { return };
        let (is_input, digest) =
            (part.is_whole() && label == INPUT_LABEL && *run == 1, Hash::of(bytes));
        // An unedited copy of the input makes no other failure than the input does.
        if is_input && evidence.is_first_input(digest) {
            return;
        }
        let part = part.name().map(str::to_owned);
        evidence.note_override(OverrideRecord {
            label: label.to_owned(),
            run: *run,
            part,
            file,
            digest,
        });
        if is_input {
            evidence.replace_input(extension, form == OverrideForm::Text, bytes);
            if self.trail.is_present() {
                self.rewrite_trail();
                self.trail.show(&self.steps, "");
            }
        }
    }

    /// For `fail_history`.
    pub(in crate::compile) fn keep_in_history(
        &self,
        part: &Part,
        label: &str,
        run: u32,
        ir: &Printout<'_>,
    ) {
        if self.subject.plan.has(Work::HISTORY) {
            self.history.keep(part, label, run, ir);
        }
    }

    /// `before` is the IR before a pass.
    pub(in crate::compile) fn step_opened(&self, step: &Step, before: Option<&Printout<'_>>) {
        self.blame.acquit(&step.part);
        self.leave_trail();
        self.trail.show(&self.steps, "");
        let Some(before) = before.filter(|_| self.subject.plan.has(Work::HISTORY)) else { return };
        if self.history.is_first_pass(&step.part, before.lent.extension) {
            self.history.keep(&step.part, &before_label(&step.name), 1, before);
        }
    }

    /// Takes what it needs of the IR of a step that is closing.
    pub(in crate::compile) fn step_closing(
        &self,
        step: &Arc<Step>,
        outcome: Outcome,
        ir: Option<&Printout<'_>>,
    ) {
        let owed = self.owed_ir.lock().take_if(|(id, _)| *id == step.id);
        if let Some(((_, file), ir)) = owed.zip(ir) {
            self.add_file(&file, ir.output());
        }
        let may_have_changed = !matches!(outcome, Outcome::Unchanged | Outcome::Failed);
        if let Some((run, ir)) = step.run.zip(ir).filter(|_| may_have_changed) {
            self.keep_in_history(&step.part, &step.name, run, ir);
        }
        match outcome {
            Outcome::Left => {
                let ir = ir.filter(|_| self.subject.plan.has(Work::SAVES_FAILURE));
                self.blame.step_left(step, ir.map(|ir| ir.output().clone()));
            }
            _ => self.blame.acquit(&step.part),
        }
    }

    /// The step is no longer among the open ones.
    pub(in crate::compile) fn step_closed(&self, step: &Step) {
        if self.steps_at_fork.is_some_and(|at_fork| !self.steps.any_open_after(at_fork)) {
            self.trail.pause();
        } else if self.subject.plan.has(Work::SAVES_FAILURE) {
            self.trail.show(&self.steps, &["after ", &step.title].concat());
        }
    }

    /// The panic may yet be caught, so this only remembers it.
    pub(in crate::compile) fn note_panic(&self, message: &str, site: Site) {
        self.trail.show(&self.steps, &format!("panicked at {site}: {}", text::excerpt(message)));
        self.blame.note_panic(Complaint::panic(message, site));
    }

    /// What to report of the panic that is unwinding through `site`.
    pub(in crate::compile) fn panic_complaint(&self, site: &Site) -> Complaint {
        let unheard = "(call shaderdump::install_panic_hook to save the message)";
        self.blame.last_panic().unwrap_or_else(|| Complaint::panic(unheard, site.clone()))
    }

    /// Saves an error, and calls no printer. For the first, pass the result to `complete`.
    pub(in crate::compile) fn report(
        &self,
        report: ErrorReport<'_>,
        passes: &PassLog,
    ) -> Option<Unfinished> {
        let culprit = self.blame.culprit(report.complaint.kind, report.part, report.step.clone());
        let error = folder::describe_error(&self.subject, &report.complaint, &culprit);
        let unfinished = match self.blame.judge(&report.complaint, &culprit, self.steps.opened()) {
            Standing::First => Some(self.save_first(&report, error, culprit, passes)),
            Standing::Later => {
                self.save_later(error, &culprit.part, report.complaint.offset);
                None
            }
            Standing::PassedOn => None,
        };
        if self.folder().is_some() {
            self.trail.pause();
            // Other threads are still at work, and may yet crash.
            if self.steps.any_in_other_lanes() && !cfg!(panic = "abort") {
                self.leave_trail();
                self.trail.show(&self.steps, "");
            }
        }
        unfinished
    }

    fn save_first(
        &self,
        report: &ErrorReport<'_>,
        error: LaterError,
        culprit: Culprit,
        passes: &PassLog,
    ) -> Unfinished {
        let Culprit { part, step, left_ir } = culprit;
        let history = self.history_of(&part);
        let is_open = step.as_ref().map(|step| step.id) == report.step.as_ref().map(|step| step.id);
        let owes_ir = is_open && report.step_goes_on && report.ir.is_none();
        let of_step = step.as_ref().and_then(|step| step.extension.as_deref());
        let extension = of_step
            .filter(|_| left_ir.is_some() || owes_ir)
            .or(report.ir.map(|ir| ir.lent.extension));
        let last_handed_over = || history.kept.back().map(|entry| entry.file.clone());
        let exhibits = self.exhibits();
        let findings = Findings {
            error: error.clone(),
            offset: report.complaint.offset,
            passes: passes.before_failure_in(&part),
            exhibits: exhibits.as_ref(),
            ir: extension.map(ir_file).or_else(last_handed_over),
            history: &history,
        };
        let record = folder::failure_record(&self.subject, findings);
        let saved = exhibits.and_then(|exhibits| folder::save(&self.subject, &record, &exhibits));
        match &saved {
            Some(saved) => {
                _ = self.folder.set(Box::new(saved.folder.clone()));
                let owed = step.as_ref().map(|step| step.id).zip(extension.map(ir_file));
                *self.owed_ir.lock() = owed.filter(|_| owes_ir && saved.takes_ir);
                // Another thread may have failed while the folder was being written.
                self.store_later_errors();
            }
            None => self.trail.abandon(),
        }
        self.record_error(Kind::Failure, &error, &part, report.complaint.offset);
        Unfinished { record, saved, left_ir, history }
    }

    /// The history of the shader itself and of `part`.
    fn history_of(&self, part: &Part) -> Entries {
        let mut history = self.history.close();
        let mut others = Entries::default();
        // Where a panic aborts, this may run in the panic hook, which must call no printer.
        let can_print = !(cfg!(panic = "abort") && std::thread::panicking());
        (history.kept, others.kept) = history.kept.drain(..).partition(|entry| {
            (entry.part.is_whole() || part.holds(&entry.part)) && (can_print || entry.is_printed())
        });
        if !can_print {
            std::mem::forget(others);
        }
        history
    }

    fn save_later(&self, error: LaterError, part: &Part, offset: Option<usize>) {
        self.record_error(Kind::LaterError, &error, part, offset);
        if self.blame.add_later(error) {
            self.store_later_errors();
        }
        if self.was_guessed.load(Relaxed) {
            self.subject.context.watch.shaders_mixed_up();
        }
    }

    fn store_later_errors(&self) {
        let (errors, dropped) = self.blame.later();
        if let Some(folder) = self.folder().filter(|_| !errors.is_empty()) {
            self.subject.context.failures.add_later_errors(folder, &errors, dropped);
        }
    }

    fn record_error(&self, kind: Kind, error: &LaterError, part: &Part, offset: Option<usize>) {
        self.recorder.record(part, || Line {
            run: error.run,
            text: Some(error.errors.join(": ").into()),
            offset: offset.map(|offset| offset as u64),
            path: self.folder().map(Path::to_string_lossy),
            ..Line::new(kind, &error.stage)
        });
    }

    fn add_file(&self, name: &str, output: &Output) {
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

    /// Adds the IR and the history, then calls the hooks. `ir` is the one that came with the error.
    pub(in crate::compile) fn complete(&self, unfinished: Unfinished, ir: Option<&Printout<'_>>) {
        let Unfinished { record, saved, left_ir, mut history } = unfinished;
        if let Some(file) =
            record.ir.as_ref().filter(|_| saved.as_ref().is_some_and(|saved| saved.takes_ir))
        {
            left_ir
                .as_ref()
                .or_else(|| ir.map(Printout::output))
                .inspect(|ir| self.add_file(file, ir));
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

    pub(in crate::compile) fn end_part(&self, part: &Part) {
        self.blame.acquit(part);
    }

    /// Lets go of what a compile that has ended no longer needs.
    pub(in crate::compile) fn end(&self) {
        self.blame.acquit(&Part::WHOLE);
        self.trail.end();
        drop(self.history.close());
        if self.blame.later().1 > 0 {
            self.store_later_errors();
        }
    }
}
