//! Failure capture: keeps a shader's input safe while it compiles, and saves it when it fails.
//!
//! # The problem
//!
//! A compile can end in two bad ways. After an error or a panic our code still runs, and can save
//! the shader then. After a segfault, an abort or `kill -9` none of our code runs, and a hang never
//! ends at all. The library installs no signal handler, so the only way to keep the input of such a
//! *crash* is to write it before the compile starts, and to remove it when the compile ends. The
//! files that do this are the *running files*. A crash is simply a compile whose running files were
//! never removed.
//!
//! The *host* is the compiler that calls us, and a *printer* is its code that turns an IR into bytes.
//! `compile/steps.rs` defines *step*, *part* and *lane*.
//!
//! # An example
//!
//! Process 4711 compiles the SPIR-V shader `blur`, with `FAIL_DUMP_PATH=/fails`. Before `shader!`
//! returns, the folder holds two files (the hash is shortened here):
//!
//! ```text
//! /fails/running-blur-9f3a-4711-1.stage    line 1 is JSON: the shader, the pid, the settings
//! /fails/running-blur-9f3a-4711-1.spv      the input
//! ```
//!
//! When the pass `dce` starts, line 2 of the `.stage` file becomes `dce:1`. When the pass returns,
//! line 2 names the enclosing step, if there is one, and line 3 becomes `after dce:1`. What is left
//! on disk depends on how the compile ends.
//!
//! - **Success.** `finish` calls [`Capture::end`], which removes both files. Nothing is left.
//! - **A segfault, an abort or `kill -9` in `dce`.** Both files stay, and the `.stage` file says
//!   `dce:1`.
//! - **A hang in `dce`.** Both files stay too. The compile counts as running until something kills
//!   the process, such as the time-out of `shaderdump run`. From then on it is a crash.
//! - **An error in `dce`.** [`Capture::report`] saves the folder below and then removes the running
//!   files, because a host may call `exit` after an error, and that must not look like a crash. If
//!   the host goes on instead, say with a fallback, the next step writes them again.
//!   A crash before that step opens leaves only the folder, with the error and the input.
//! - **A panic in `dce`.** The panic hook, if the host installed it, writes the message into line 3
//!   ([`Capture::note_panic`]). Unwinding then drops the pass's guard, which reports the panic like
//!   an error. With `panic = "abort"` nothing unwinds, so the hook reports the panic itself.
//!   Without the hook, such an abort is a crash.
//! - **The handle is dropped before `finish`.** If no error was reported before, that is itself an
//!   error, "left early".
//!
//! ```text
//! /fails/fail-blur-9f3a/
//!     input.spv, error.txt, failure.json    written by `report`, with any attachments
//!     ir-at-failure.spv, history-*.spv      added by `complete`
//! ```
//!
//! # Crashed, or still running?
//!
//! The files of a live compile look just like those of a crashed one. To tell them apart, the
//! process holds a lock on the `.stage` file, which the system releases when the process dies. A
//! reader that finds the lock held reports the compile as running. A reader that finds it free, while
//! line 1 says `"locked": true`, reports a crash. Where no lock could be had, line 1 says
//! `"locked": false`, and the reader asks whether the pid still exists, if that pid is of its own
//! machine. `crates/store/src/model/liveness.rs` has the whole rule.
//!
//! The lock belongs to the open file, not to the process, which has three effects:
//!
//! - A child that is forked without `exec` shares the lock. If the parent crashes, its compile counts
//!   as running until that child has ended too.
//! - If the host closes our descriptor, the lock is free until our next write takes it again.
//! - If an error cannot be saved, as when `MAX_BYTES` is spent, we close the running files and leave
//!   them on disk. So the input is kept, and the error reads as a crash.
//!
//! # The order of writes
//!
//! The process may die between any two system calls, so each sequence is ordered to leave something
//! true at every point. Nothing is synced: the files outlive the process, but perhaps not a power
//! cut.
//!
//! 1. **At the start**, the `.stage` file is created, locked, and given line 1. Then the input is
//!    written under a temporary name, and renamed. So an input that exists is whole and has its
//!    record. A `.stage` file without an input means that the process died in the library, while it
//!    was writing or removing the files.
//! 2. **When a step opens or closes**, one write replaces the lines after line 1.
//! 3. **On the first error**, `report` fills the failure folder under a temporary name and renames
//!    it. Only then are the running files removed.
//! 4. **After that**, [`Capture::complete`] prints the IR and the history into the folder, and
//!    calls the host's hooks. This comes last because a printer may crash on a broken IR. So
//!    `failure.json` can name IR files that are missing. Later errors of the same compile are added
//!    to the same folder.
//! 5. **On removal**, the input goes first and the `.stage` file last.
//!
//! # With `fail_reuse_files`
//!
//! Creating and removing two files is most of the cost of capture. With this flag, a pair named
//! `running-reused-<pid>-<n>` stays open and serves one compile after another. Where the files
//! would be removed, the `.stage` file is overwritten with `idle` instead, which tells a reader to
//! ignore the pair. The next compile overwrites the input first and line 1 last, so a half-written
//! input is always marked idle. The flag also leaves out the write at the end of a step, unless an
//! enclosing pass or a step in another lane is still open. So line 3 says `or just after it`, and a
//! crash cannot be placed more exactly than that. Idle pairs are removed when the host ends its run,
//! when the registry is dropped or when descriptors run short, or else by `shaderdump clean`.
//!
//! # After `fork`
//!
//! A child that uses an inherited handle gets a `Capture` of its own ([`Capture::after_fork`]),
//! with the inputs but no files. It never writes or removes its parent's running files. The child
//! may exit at any time and leave the compile to its parent, so it has running files, under its own
//! pid, only while it is within a step that it opened. Its errors are saved as usual, but merely
//! dropping the handle is no failure there.
//!
//! # Invariants
//!
//! - From `shader!` to the end of the compile, the input is on disk, in the running files or in a
//!   failure folder. New files are written before old ones are removed. If the failure folder
//!   cannot be saved, the running files stay for good. If neither `FAIL_DUMP_PATH` nor the temp
//!   fallback can be written at all, the user is told.
//! - No printer runs between an error that the host reports and the saving of that error. A step
//!   that is left by `?` is printed before its error is known, but the running files cover that.
//! - A compile has at most one failure folder. An error that travels out through several steps is
//!   recorded once.
//! - No host code runs under a lock, and a failed write never fails the compile.
//!
//! # Where things are
//!
//! | File | Job |
//! |---|---|
//! | this one | [`Capture`] hears of each event of the compile, and drives the five types below |
//! | `inputs.rs` | [`KeptInputs`]: the input, overrides and attachments, in memory |
//! | `crash_files.rs` | [`CrashFiles`]: whether this compile has running files, and what they hold |
//! | `attribution.rs` | [`ErrorAttribution`]: which step an error belongs to, and whether it is new |
//! | `history.rs` | [`History`]: the IR after the last passes, for `fail_history` |
//! | `failure.rs` | [`FailureWriter`]: what goes into the failure folder |
//! | `output/running.rs` | the system calls behind the running files, and their reuse |
//! | `output/failure_store.rs` | naming and writing a failure folder, and updating one that exists |
//! | `output/error_text.rs` | the text of `error.txt` |
//! | `crates/format/src/stage_file.rs` | the lines of a `.stage` file |
//! | `crates/store/src/read/failures.rs` | the reader, which calls such a compile `InFlight` |
//! | `cli/src/process/written.rs` | `shaderdump run` adds the signal or the time-out to line 1 |

use crate::catalog::DebugFlag;
use crate::compile::artifact::LazyIr;
use crate::compile::error::{CompileError, Site};
use crate::compile::index::IndexWriter;
use crate::compile::info::{CompileInfo, Work};
use crate::compile::overrides::{LoadedOverride, OverrideForm, OverrideRequest};
use crate::compile::pass_log::PassLog;
use crate::compile::steps::{Part, Step, Steps};
use attribution::{ErrorAttribution, ErrorClass};
use crash_files::CrashFiles;
use failure::FailureWriter;
use history::History;
use inputs::KeptInputs;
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

pub(super) use failure::{ErrorReport, PendingFailure};
pub(crate) use inputs::CompileInputs;
pub(super) use inputs::Input;

/// The failure capture of one compile in one process.
pub(super) struct Capture {
    info: Arc<CompileInfo>,
    steps: Arc<Steps>,
    /// `None` unless a failure would be saved, or a crash tracker wants the input.
    kept_inputs: Option<KeptInputs>,
    history: History,
    attribution: ErrorAttribution,
    crash_files: CrashFiles,
    failure: FailureWriter,
    /// Set by `fail_reuse_files`. The end of a step is then written only if an enclosing pass, or a
    /// step in another lane, is still open.
    omits_step_ends: bool,
    /// This is a forked child's copy of a compile that the parent began.
    is_inherited: bool,
    /// How many steps had opened when the compile was *detached*: when it ended, or when a forked
    /// child inherited it. Work may still follow, as in a part that outlives its shader. But the
    /// host may also exit at any time, so from then on there are running files only within a step.
    steps_at_detach: OnceBox<u64>,
    /// `Shader::current()` had several compiles to choose from, and chose this one. So an error that
    /// is reported here may belong to another, and `report` tells the user that.
    pub(super) was_guessed: AtomicBool,
}

impl Capture {
    /// Writes nothing yet; see [`Self::ensure_crash_files`]. `input` is `None` if it is not to be
    /// kept.
    pub(super) fn new(
        info: Arc<CompileInfo>,
        index: Arc<IndexWriter>,
        steps: Arc<Steps>,
        input: Option<Input>,
    ) -> Self {
        Self {
            omits_step_ends: info.settings.flag(DebugFlag::FAIL_REUSE_FILES),
            crash_files: CrashFiles::new(info.clone()),
            failure: FailureWriter::new(info.clone(), index),
            info,
            steps,
            kept_inputs: input.map(KeptInputs::new),
            history: History::default(),
            attribution: ErrorAttribution::default(),
            is_inherited: false,
            steps_at_detach: OnceBox::new(),
            was_guessed: AtomicBool::new(false),
        }
    }

    /// The capture with which a forked child goes on. It has the parent's inputs, but none of the
    /// parent's files, errors or history.
    pub(super) fn after_fork(
        &self,
        info: Arc<CompileInfo>,
        index: Arc<IndexWriter>,
        steps: Arc<Steps>,
    ) -> Self {
        let mut capture = Self::new(info, index, steps, None);
        capture.kept_inputs = self.kept_inputs.as_ref().map(KeptInputs::after_fork);
        capture.is_inherited = true;
        capture.detach();
        capture
    }

    pub(super) fn inputs(&self) -> Option<CompileInputs> {
        self.kept_inputs.as_ref().map(KeptInputs::inputs)
    }

    /// The failure folder, once a failure is saved.
    pub(super) fn folder(&self) -> Option<&Path> {
        self.failure.folder()
    }

    pub(super) fn has_failed(&self, part: &Part) -> bool {
        self.attribution.has_failed(part)
    }

    /// Whether dropping the handle ends the compile in this process. In a forked child it does so
    /// only if the child met an error or left a step early. Otherwise the compile is the parent's.
    pub(super) fn is_ended_by_drop(&self) -> bool {
        !self.is_inherited || self.attribution.any_early_exit() || self.has_failed(&Part::WHOLE)
    }

    fn detach(&self) {
        _ = self.steps_at_detach.set(Box::new(self.steps.opened()));
    }

    /// The compile is detached, no step that opened since then is still open, and no other lane is
    /// in a step. The running files must go, or a normal exit would look like a crash.
    fn is_detached_between_steps(&self) -> bool {
        let Some(&at_detach) = self.steps_at_detach.get() else { return false };
        !self.steps.any_open_after(at_detach) && !self.steps.any_in_other_lanes()
    }

    /// Writes the running files, unless they are on disk already or are disabled.
    pub(super) fn ensure_crash_files(&self) {
        if self.crash_files.is_absent() {
            self.write_crash_files();
        }
    }

    /// Updates the `.stage` file. The pieces of `detail` are joined into line 3.
    fn write_open_steps(&self, detail: &[&str]) {
        let end_goes_unwritten = self.omits_step_ends && self.steps.any_open();
        let detail = if end_goes_unwritten { &[OR_AFTER_IT] } else { detail };
        self.crash_files.write_open_steps(&self.steps, detail);
    }

    fn write_crash_files(&self) {
        if let Some(inputs) = self.inputs() {
            self.crash_files.write(&inputs, self.folder());
        }
    }

    /// Keeps an attachment, and puts it beside the running files. Returns the name that it would
    /// have in a failure folder, or `None` if inputs are not kept.
    pub(super) fn attach(
        &self,
        part: &Part,
        label: &str,
        extension: &str,
        bytes: &[u8],
    ) -> Option<String> {
        let name = self.kept_inputs.as_ref()?.attach(part, label, extension, bytes);
        self.crash_files.attach(&name, bytes);
        Some(attachment_file(&name))
    }

    /// Attaches a copy of an override that the host is about to use. An override of the input also
    /// takes the input's place in the running files, since it is what is really compiled.
    pub(super) fn note_override(
        &self,
        request: OverrideRequest<'_>,
        LoadedOverride { run, bytes }: &LoadedOverride,
    ) {
        let OverrideRequest { part, label, extension, form } = request;
        let file = self.attach(part, &override_label(label), extension, bytes);
        let (Some(kept_inputs), Some(file)) = (&self.kept_inputs, file) else { return };
        let is_input = part.is_whole() && label == INPUT_LABEL && *run == 1;
        let digest = Hash::of(bytes);
        // Overrides are part of a failure's identity, and an unedited copy of the input must not
        // make the same failure look like a new one.
        if is_input && kept_inputs.is_first_input(digest) {
            return;
        }
        let part = part.name().map(str::to_owned);
        kept_inputs.note_override(OverrideRecord {
            label: label.to_owned(),
            run: *run,
            part,
            file,
            digest,
        });
        if is_input {
            kept_inputs.replace_input(extension, form == OverrideForm::Text, bytes);
            if self.crash_files.is_present() {
                self.write_crash_files();
                self.write_open_steps(&[]);
            }
        }
    }

    /// Adds `ir` to the history, if `fail_history` is on.
    pub(super) fn keep_in_history(&self, part: &Part, label: &str, run: u32, ir: &LazyIr<'_>) {
        if self.info.plan.has(Work::HISTORY) {
            self.history.keep(part, label, run, ir);
        }
    }

    /// Called when `step` has joined the open steps, before its body runs. `before` is the IR that
    /// a pass starts from. The history takes it if the part has no IR of that extension yet.
    pub(super) fn step_opened(&self, step: &Step, before: Option<&LazyIr<'_>>) {
        self.attribution.step_opened(step);
        self.ensure_crash_files();
        self.write_open_steps(&[]);
        let Some(before) = before else { return };
        let keeps_history = self.info.plan.has(Work::HISTORY);
        if keeps_history && !self.history.has_seen(&step.part, before.extension()) {
            self.history.keep(&step.part, &before_label(step.name()), 1, before);
        }
    }

    /// Called while `step` is still open and the host still lends its IR. This is the last chance
    /// to keep that IR: for a failure within the step, for the history, or for an error that is
    /// reported further out.
    pub(super) fn step_closing(&self, step: &Arc<Step>, outcome: Outcome, ir: Option<&LazyIr<'_>>) {
        self.failure.save_awaited_ir(step, ir);
        // The IR of a pass that failed is saved with the failure instead.
        let belongs_in_history = !matches!(outcome, Outcome::Unchanged | Outcome::Failed);
        if belongs_in_history {
            if let (Some(run), Some(ir)) = (step.run, ir) {
                self.keep_in_history(&step.part, step.name(), run, ir);
            }
        }
        if outcome == Outcome::Left {
            let left_ir = match ir {
                Some(ir) if self.info.plan.has(Work::SAVES_FAILURE) => Some(ir.output().clone()),
                _ => None,
            };
            self.attribution.note_early_exit(step, left_ir);
        } else {
            self.attribution.forget_early_exits(&step.part);
        }
    }

    /// Called when `step` has left the open steps. Recording its end keeps a crash between two
    /// passes from being blamed on the first.
    pub(super) fn step_closed(&self, step: &Step) {
        if self.is_detached_between_steps() {
            self.crash_files.remove();
        } else if self.info.plan.has(Work::SAVES_FAILURE)
            && (!self.omits_step_ends || self.steps.any_pass_or_other_lane())
        {
            self.write_open_steps(&["after ", &step.title]);
        }
    }

    /// Called from the panic hook. The host may yet catch the panic, so this fails nothing. It puts
    /// the message into the `.stage` file, in case the process aborts, and keeps it for
    /// [`Self::panic_error`].
    pub(super) fn note_panic(&self, message: &str, site: Site) {
        let detail = format!("panicked at {site}: {}", text::excerpt(message));
        self.crash_files.write_open_steps(&self.steps, &[&detail]);
        self.attribution.note_panic(CompileError::panic(message, site));
    }

    /// The error for the panic that is unwinding through `site`. Only the panic hook learns a
    /// panic's message and place.
    pub(super) fn panic_error(&self, site: &Site) -> CompileError {
        let no_message = "(call shaderdump::install_panic_hook to save the message)";
        self.attribution
            .last_panic()
            .unwrap_or_else(|| CompileError::panic(no_message, site.clone()))
    }

    /// Saves an error without calling any printer. For the compile's first error, this returns the
    /// work that is left, which the caller must pass to [`Self::complete`].
    pub(super) fn report(
        &self,
        report: ErrorReport<'_>,
        passes: &PassLog,
    ) -> Option<PendingFailure> {
        let ErrorReport { error, part, step, .. } = &report;
        let origin = self.attribution.origin(error.kind, part, step.clone());
        let mut pending = None;
        match self.attribution.classify(error, &origin, self.steps.opened()) {
            ErrorClass::First => {
                let passes = passes.before_failure_in(&origin.part);
                let history = self.history.close_for_failure_in(&origin.part);
                let inputs = self.inputs();
                pending =
                    Some(self.failure.save_first_error(&report, origin, passes, inputs, history));
                if self.folder().is_none() {
                    // Nothing was saved, so any running files are the only copy of the input.
                    self.crash_files.leave_on_disk();
                }
            }
            ErrorClass::Later => {
                self.failure.add_later_error(&report, &origin);
                if self.was_guessed.load(Relaxed) {
                    self.info.report_mixed_up_shaders();
                }
            }
            ErrorClass::Propagated => {}
        }
        if self.folder().is_some() {
            // The input is safe in the folder, and the host may exit without ending the compile.
            self.crash_files.remove();
            // Other lanes are still at work, and may yet crash. Their new running files name the
            // failure folder.
            if self.steps.any_in_other_lanes() && !cfg!(panic = "abort") {
                self.ensure_crash_files();
                self.write_open_steps(&[]);
            }
        }
        pending
    }

    /// Adds the IR and the history to the failure folder, and calls the host's hooks.
    pub(super) fn complete(&self, pending: PendingFailure, ir: Option<&LazyIr<'_>>) {
        self.failure.complete(pending, ir);
    }

    /// Called when `part` has ended well, so that no later error belongs to one of its steps.
    pub(super) fn end_part(&self, part: &Part) {
        self.attribution.forget_early_exits(part);
    }

    /// Ends the compile, whether it failed or not. The running files are removed here, unless a
    /// step is open in another lane. [`Self::step_closed`] then removes them.
    pub(super) fn end(&self) {
        self.attribution.forget_early_exits(&Part::WHOLE);
        self.detach();
        if self.is_detached_between_steps() {
            self.crash_files.remove();
        }
        drop(self.history.close());
        self.failure.close();
    }
}
