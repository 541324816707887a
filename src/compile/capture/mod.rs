//! Keeps a shader safe while it compiles, and saves it when it fails.
//!
//! A failure is saved in two goes. [`Capture::report`] writes the input and the error, and runs none
//! of the host's printers, which may crash on a broken IR. [`Capture::complete`] then adds the IR
//! and the history, and calls the hooks. Later errors of the same compile are added to that folder.
//!
//! Tells the evidence, the history, the blame, the running files and the case what a compile does.

use crate::catalog::DebugFlag;
use crate::compile::artifact::Printout;
use crate::compile::error::{CompileError, Site};
use crate::compile::index::Recorder;
use crate::compile::info::{Subject, Work};
use crate::compile::overrides::{OverrideForm, Taken, Wanted};
use crate::compile::pass_log::PassLog;
use crate::compile::steps::{Part, Step, Steps};
use attribution::{Blame, Standing};
use crash_files::Trail;
use failure::{Case, Unfinished};
use history::History;
use inputs::Evidence;
use once_cell::race::OnceBox;
use shaderdump_format::hash::Hash;
use shaderdump_format::index::Outcome;
use shaderdump_format::names::{INPUT_LABEL, attachment_file, before_label, override_label};
use shaderdump_format::records::OverrideRecord;
use shaderdump_format::stage_file::OR_AFTER_IT;
use shaderdump_format::text;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

mod attribution;
mod crash_files;
mod failure;
mod history;
mod inputs;

pub(super) use failure::ErrorReport;
pub(crate) use inputs::CompileInputs;
pub(super) use inputs::Input;

pub(super) struct Capture {
    subject: Arc<Subject>,
    steps: Arc<Steps>,
    /// `None` unless a failure would be saved, or a crash tracker wants the input.
    evidence: Option<Evidence>,
    history: History,
    blame: Blame,
    trail: Trail,
    case: Case,
    /// For `fail_reuse_files`. The end of a step is not written, unless other work then goes on.
    is_frugal: bool,
    is_inherited: bool,
    /// How many steps had opened when the compile ended, or was inherited by a forked child. From
    /// then on the host may exit at any time, so there are running files only within a step.
    steps_at_let_go: OnceBox<u64>,
    /// `Shader::current()` chose this compile over another, so its errors may not be its own.
    pub(super) was_guessed: AtomicBool,
}

impl Capture {
    pub(super) fn new(
        subject: Arc<Subject>,
        recorder: Arc<Recorder>,
        steps: Arc<Steps>,
        input: Option<Input>,
    ) -> Self {
        Self {
            is_frugal: subject.settings.flag(DebugFlag::FAIL_REUSE_FILES),
            trail: Trail::new(subject.clone()),
            case: Case::new(subject.clone(), recorder),
            subject,
            steps,
            evidence: input.map(Evidence::new),
            history: History::default(),
            blame: Blame::default(),
            is_inherited: false,
            steps_at_let_go: OnceBox::new(),
            was_guessed: AtomicBool::new(false),
        }
    }

    pub(super) fn after_fork(
        &self,
        subject: Arc<Subject>,
        recorder: Arc<Recorder>,
        steps: Arc<Steps>,
    ) -> Self {
        let mut capture = Self::new(subject, recorder, steps, None);
        capture.evidence = self.evidence.as_ref().map(Evidence::after_fork);
        capture.is_inherited = true;
        capture.let_go();
        capture
    }

    pub(super) fn inputs(&self) -> Option<CompileInputs> {
        self.evidence.as_ref().map(Evidence::inputs)
    }

    pub(super) fn folder(&self) -> Option<&Path> {
        self.case.folder()
    }

    pub(super) fn has_failed(&self, part: &Part) -> bool {
        self.blame.has_failed(part)
    }

    /// Whether dropping the handle now means that the compile failed. A forked child that merely
    /// lets go of its copy leaves the compile to its parent.
    pub(super) fn is_ours_to_end(&self) -> bool {
        !self.is_inherited || self.blame.any_step_left() || self.has_failed(&Part::WHOLE)
    }

    fn let_go(&self) {
        _ = self.steps_at_let_go.set(Box::new(self.steps.opened()));
    }

    /// The host has let go of the compile, and no step is at work on it.
    fn is_unattended(&self) -> bool {
        let steps = &self.steps;
        self.steps_at_let_go
            .get()
            .is_some_and(|then| !steps.any_open_after(*then) && !steps.any_in_other_lanes())
    }

    /// Writes the running files, unless they are there or are no longer wanted.
    pub(super) fn leave_trail(&self) {
        if self.trail.is_paused() {
            self.rewrite_trail();
        }
    }

    fn show_steps(&self, detail: &[&str]) {
        let end_goes_unwritten = self.is_frugal && self.steps.any_open_after(0);
        self.trail.show(&self.steps, if end_goes_unwritten { &[OR_AFTER_IT] } else { detail });
    }

    fn rewrite_trail(&self) {
        if let Some(inputs) = self.inputs() {
            self.trail.write(&inputs, self.folder());
        }
    }

    /// Gives the attachment's file in a failure's folder, if it is kept.
    pub(super) fn attach(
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

    pub(super) fn note_override(&self, wanted: Wanted<'_>, Taken { run, bytes }: &Taken) {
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
                self.show_steps(&[]);
            }
        }
    }

    /// For `fail_history`.
    pub(super) fn keep_in_history(&self, part: &Part, label: &str, run: u32, ir: &Printout<'_>) {
        if self.subject.plan.has(Work::HISTORY) {
            self.history.keep(part, label, run, ir);
        }
    }

    /// `before` is the IR before a pass.
    pub(super) fn step_opened(&self, step: &Step, before: Option<&Printout<'_>>) {
        self.blame.step_opened(step);
        self.leave_trail();
        self.show_steps(&[]);
        let Some(before) = before.filter(|_| self.subject.plan.has(Work::HISTORY)) else { return };
        if !self.history.has_seen(&step.part, before.lent.extension) {
            self.history.keep(&step.part, &before_label(step.name()), 1, before);
        }
    }

    /// Takes what it needs of the IR of a step that is closing.
    pub(super) fn step_closing(
        &self,
        step: &Arc<Step>,
        outcome: Outcome,
        ir: Option<&Printout<'_>>,
    ) {
        self.case.collect_owed_ir(step, ir);
        let may_have_changed = !matches!(outcome, Outcome::Unchanged | Outcome::Failed);
        if let Some((run, ir)) = step.run.zip(ir).filter(|_| may_have_changed) {
            self.keep_in_history(&step.part, step.name(), run, ir);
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
    pub(super) fn step_closed(&self, step: &Step) {
        if self.is_unattended() {
            self.trail.pause();
        } else if self.subject.plan.has(Work::SAVES_FAILURE)
            && (!self.is_frugal || self.steps.any_busy())
        {
            self.show_steps(&["after ", &step.title]);
        }
    }

    /// The panic may yet be caught, so this only remembers it.
    pub(super) fn note_panic(&self, message: &str, site: Site) {
        self.trail.show(&self.steps, &[&format!("panicked at {site}: {}", text::excerpt(message))]);
        self.blame.note_panic(CompileError::panic(message, site));
    }

    /// What to report of the panic that is unwinding through `site`.
    pub(super) fn panic_complaint(&self, site: &Site) -> CompileError {
        let unheard = "(call shaderdump::install_panic_hook to save the message)";
        self.blame.last_panic().unwrap_or_else(|| CompileError::panic(unheard, site.clone()))
    }

    /// Saves an error, and calls no printer. For the first, pass the result to `complete`.
    pub(super) fn report(&self, report: ErrorReport<'_>, passes: &PassLog) -> Option<Unfinished> {
        let ErrorReport { complaint, part, step, .. } = &report;
        let culprit = self.blame.culprit(complaint.kind, part, step.clone());
        let mut unfinished = None;
        match self.blame.judge(complaint, &culprit, self.steps.opened()) {
            Standing::First => {
                let passes = passes.before_failure_in(&culprit.part);
                let history = self.history.close_for_failure_in(&culprit.part);
                unfinished = Some(self.case.open(&report, culprit, passes, self.inputs(), history));
                if self.folder().is_none() {
                    self.trail.abandon();
                }
            }
            Standing::Later => {
                self.case.add_later_error(&report, &culprit);
                if self.was_guessed.load(Relaxed) {
                    self.subject.context.settings_usage.shaders_mixed_up();
                }
            }
            Standing::PassedOn => {}
        }
        if self.folder().is_some() {
            self.trail.pause();
            // Other threads are still at work, and may yet crash.
            if self.steps.any_in_other_lanes() && !cfg!(panic = "abort") {
                self.leave_trail();
                self.show_steps(&[]);
            }
        }
        unfinished
    }

    pub(super) fn complete(&self, unfinished: Unfinished, ir: Option<&Printout<'_>>) {
        self.case.complete(unfinished, ir);
    }

    pub(super) fn end_part(&self, part: &Part) {
        self.blame.acquit(part);
    }

    /// Lets go of what a compile that has ended no longer needs.
    pub(super) fn end(&self) {
        self.blame.acquit(&Part::WHOLE);
        self.let_go();
        if self.is_unattended() {
            self.trail.pause();
        }
        drop(self.history.close());
        self.case.close();
    }
}
