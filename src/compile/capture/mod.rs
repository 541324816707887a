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
//! - **An error in `dce`.** [`Capture::report`] saves the folder below. The compile is not over, so
//!   it keeps running files, which now name that folder. A crash from here on leaves both the error
//!   and the crash. But many hosts simply call `exit` after an error, which must not look like a
//!   crash. So an exit handler removes such files.
//! - **An `exit` on another thread.** The same handler marks line 3, so that readers see no crash.
//! - **An error, and then `recover`.** The folder is removed, and the compile goes on as before.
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
//! - A child that is forked without `exec` shares the lock. So a reader also checks that the pid of
//!   a held lock still exists.
//! - If the host closes our descriptor, the lock is free until our next write takes it again.
//! - If an error cannot be saved, as when `MAX_BYTES` is spent, the compile's end closes the running
//!   files and leaves them on disk. So the input is kept, and the error reads as a crash.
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
//!    it. Then it writes running files that name the folder, and only then removes the old ones.
//! 4. **After that**, [`Capture::complete`] prints the IR and the history into the folder, and
//!    calls the host's hooks. This comes last because a printer may crash on a broken IR. So
//!    `failure.json` can name IR files that are missing. Later errors of the same compile are added
//!    to the same folder.
//! 5. **On removal**, the input goes first and the `.stage` file last.
//!
//! # With `fail_reuse_files`
//!
//! System calls are most of the cost of capture. With this flag, a pair named
//! `running-reused-<pid>-<n>` stays open and serves one compile after another. Where the files
//! would be removed, the `.stage` file is overwritten with `idle` instead, which tells a reader to
//! ignore the pair. The next compile overwrites the input first and line 1 last, so a half-written
//! input is always marked idle. Where the file system allows it, the `.stage` file is written through
//! a memory map, so that a step makes no system call. Idle pairs are removed when the host ends its
//! run, when the registry is dropped or when descriptors run short, or else by `shaderdump clean`.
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
//! | this one | [`Capture`] hears of each event of the compile, and drives the types below |
//! | `inputs.rs` | [`KeptInputs`]: the input, overrides and attachments, in memory |
//! | `state.rs` | the states of a compile, and which of them have running files |
//! | `crash_files.rs` | [`CrashFiles`]: makes the running files agree with the state |
//! | `attribution.rs` | [`ErrorAttribution`]: which step an error belongs to, and whether it is new |
//! | `history.rs` | [`History`]: the IR after the last passes, for `fail_history` |
//! | `failure.rs`, `record.rs` | [`FailureWriter`]: the errors that stand, and what goes into the failure folder |
//! | `candidates.rs` | [`Candidate`]: another shader that an error may belong to |
//! | `output/running.rs`, `stage_writer.rs` | the system calls behind the running files, and their reuse |
//! | `output/failure_store.rs` | naming, writing, updating and withdrawing a failure folder |
//! | `output/error_text.rs` | the text of `error.txt` |
//! | `crates/format/src/stage_file.rs` | the lines of a `.stage` file |
//! | `crates/store/src/read/failures.rs` | the reader, which calls such a compile `InFlight` |
//! | `cli/src/process/written.rs` | `shaderdump run` adds the signal or the time-out to line 1 |

use crate::compile::artifact::LazyIr;
use crate::compile::error::{CompileError, Site};
use crate::compile::index::IndexWriter;
use crate::compile::info::CompileInfo;
use crate::compile::overrides::{LoadedOverride, OverrideForm, OverrideRequest};
use crate::compile::pass_log::PassLog;
use crate::compile::steps::{Part, Step, Steps};
use crate::context::Work;
use crate::os::locks::Mutex;
use attribution::ErrorAttribution;
use candidates::Candidate;
use crash_files::{CrashFiles, FileContents};
use failure::{FailureWriter, NewError};
use history::History;
use inputs::KeptInputs;
use once_cell::race::OnceBox;
use record::CompileSoFar;
use shaderdump_format::hash::Hash;
use shaderdump_format::index::Outcome;
use shaderdump_format::names::{INPUT_LABEL, attachment_file, before_label, override_label};
use shaderdump_format::records::{FailureKind, OverrideRecord};
use shaderdump_format::text;
use state::CaptureEvent;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Weak};

mod attribution;
mod candidates;
mod crash_files;
mod failure;
mod history;
mod inputs;
mod record;
mod state;

pub(super) use failure::{ErrorReport, PendingFailure};
pub(crate) use inputs::CompileInputs;
pub(super) use inputs::Input;

/// The failure capture of one compile in one process.
pub(super) struct Capture {
    info: Arc<CompileInfo>,
    steps: Arc<Steps>,
    /// `None` unless a failure would be saved, or a crash tracker wants the input.
    kept_inputs: Option<Arc<KeptInputs>>,
    /// `None` without `FAIL_DUMP_PATH`.
    crash_files: Option<Arc<CrashFiles>>,
    history: History,
    attribution: ErrorAttribution,
    failure: FailureWriter,
    /// A step was left early, or an error was reported. Until then, a step need not take the locks of
    /// `attribution` and `failure`.
    is_troubled: AtomicBool,
    /// This is a forked child's copy of a compile that the parent began.
    is_inherited: bool,
    /// The compiles that `Shader::current()` passed over when it last chose this one.
    candidates: Mutex<Vec<Candidate>>,
    /// For a shader with no input, the hash of its first IR.
    first_ir: OnceBox<Hash>,
}

impl Capture {
    /// Writes nothing yet; see [`Self::update_files`]. `input` is `None` if it is not to be kept.
    pub(super) fn new(
        info: Arc<CompileInfo>,
        index: Arc<IndexWriter>,
        steps: Arc<Steps>,
        input: Option<Input>,
    ) -> Self {
        let saves = info.plan.has(Work::SAVES_FAILURE);
        Self {
            kept_inputs: input.map(|input| Arc::new(KeptInputs::new(input))),
            crash_files: saves.then(|| CrashFiles::new(info.clone(), steps.clone())),
            history: History::default(),
            attribution: ErrorAttribution::default(),
            failure: FailureWriter::new(info.clone(), index),
            is_troubled: AtomicBool::new(false),
            is_inherited: false,
            candidates: Mutex::default(),
            first_ir: OnceBox::new(),
            info,
            steps,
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
        capture.kept_inputs = self.kept_inputs.as_ref().map(|kept| Arc::new(kept.after_fork()));
        capture.is_inherited = true;
        if let Some(files) = &capture.crash_files {
            files.note(CaptureEvent::Ended);
        }
        capture
    }

    pub(super) fn inputs(&self) -> Option<CompileInputs> {
        self.kept_inputs.as_deref().map(KeptInputs::inputs)
    }

    /// The failure folder, while a failure is saved.
    pub(super) fn folder(&self) -> Option<PathBuf> {
        self.failure.folder()
    }

    pub(super) fn is_troubled(&self) -> bool {
        self.is_troubled.load(Relaxed)
    }

    pub(super) fn has_failed(&self, part: &Part) -> bool {
        self.failure.has_failed(part)
    }

    /// Whether dropping the handle ends the compile in this process. In a forked child it does so
    /// only if the child met an error or left a step early. Otherwise the compile is the parent's.
    pub(super) fn is_ended_by_drop(&self) -> bool {
        !self.is_inherited || self.attribution.any_early_exit() || self.has_failed(&Part::WHOLE)
    }

    /// Brings the running files up to date with the state and the open steps.
    pub(super) fn update_files(&self) {
        self.update_files_with(None);
    }

    pub(super) fn leave_thread(&self) {
        if let Some(files) = &self.crash_files {
            files.leave_thread();
        }
    }

    fn update_files_with(&self, panic: Option<&str>) {
        if let Some(files) = &self.crash_files {
            let contents =
                || Some(FileContents { inputs: self.inputs()?, failure_folder: self.folder() });
            files.update(panic, contents);
        }
    }

    fn change_state(&self, event: CaptureEvent) {
        if let Some(files) = &self.crash_files {
            files.note(event);
            self.update_files();
        }
    }

    /// This compile, as a candidate for the errors of another.
    pub(super) fn as_candidate(&self, has_ended: &Arc<AtomicBool>) -> Candidate {
        let inputs = self.kept_inputs.as_ref().map_or_else(Weak::new, Arc::downgrade);
        Candidate { info: self.info.clone(), inputs, has_ended: has_ended.clone() }
    }

    pub(super) fn set_candidates(&self, candidates: Vec<Candidate>) {
        // The old ones are dropped outside the lock, since they may hold the last of a host's hooks.
        let _old = std::mem::replace(&mut *self.candidates.lock(), candidates);
    }

    pub(super) fn note_first_ir(&self, ir: &LazyIr<'_>) {
        if let (true, Some(digest)) = (self.info.has_no_input, ir.digest()) {
            _ = self.first_ir.set(Box::new(digest));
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
        if let Some(files) = &self.crash_files {
            files.attach(&name, bytes);
        }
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
            if let Some(files) = &self.crash_files {
                files.outdate();
                self.update_files();
            }
        }
    }

    /// Adds `ir` to the history, if `fail_history` is on.
    pub(super) fn keep_in_history(&self, part: &Part, label: &str, run: u32, ir: &LazyIr<'_>) {
        if self.info.plan.has(Work::HISTORY) {
            self.history.keep(part, label, run, ir);
        }
    }

    /// Keeps the hashed IR before the first pass, if that has changed since the host dumped it. Otherwise
    /// the next entry would get the blame for the change.
    pub(super) fn keep_first_ir(&self, part: &Part, pass: &str, ir: &LazyIr<'_>) {
        if self.info.plan.has(Work::HISTORY) && self.history.is_behind(part, ir) {
            self.history.keep(part, &before_label(pass), 1, ir);
        }
    }

    /// Called when `step` has joined the open steps, before its body runs. `before` is the IR that
    /// a pass starts from. The history takes it if the part has no IR of that extension yet.
    pub(super) fn step_opened(&self, step: &Step, before: Option<&LazyIr<'_>>) {
        if self.is_troubled() {
            self.attribution.step_opened(step);
        }
        self.update_files();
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
        let is_troubled = self.is_troubled();
        if is_troubled {
            self.failure.save_awaited_ir(step, ir);
        }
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
            self.is_troubled.store(true, Relaxed);
            self.attribution.note_early_exit(step, left_ir, self.steps.pass_just_ended(&step.part));
        } else if is_troubled {
            self.attribution.forget_early_exits(&step.part);
        }
    }

    /// Called from the panic hook. The host may yet catch the panic, so this fails nothing. It puts
    /// the message into the `.stage` file, in case the process aborts, and keeps it for
    /// [`Self::panic_error`].
    pub(super) fn note_panic(&self, message: &str, site: Site) {
        let detail = format!("panicked at {site}: {}", text::excerpt(message));
        self.update_files_with(Some(&detail));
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
        self.is_troubled.store(true, Relaxed);
        let ErrorReport { error, part, step, .. } = &report;
        let after = self.steps.pass_just_ended(part);
        let origin = self.attribution.origin(error.kind, part, step.clone(), after);
        // Only the owner of a handle drops it, so that is never meant for another shader. And after an
        // error, it is the normal way out.
        let is_drop = error.kind == FailureKind::LeftEarly;
        if is_drop && self.has_failed(&Part::WHOLE) {
            return None;
        }
        let mut pending = None;
        let steps_opened = self.steps.opened();
        if self.attribution.is_new(error, &origin, steps_opened) {
            let mut candidates = self.candidates.lock().clone();
            candidates.retain(|other| !is_drop && other.is_in_progress());
            let new = NewError { report: &report, origin, candidates, steps_opened };
            if let Some(generation) = self.failure.add(&new) {
                let so_far = self.so_far(&new.origin.part, passes);
                let history = self.history.close_for_failure_in(&new.origin.part);
                pending = Some(self.failure.save_first_error(&new, generation, &so_far, history));
            } else if !new.candidates.is_empty() {
                self.info.report_mixed_up_shaders();
            }
        }
        if self.folder().is_some() {
            let is_fatal = cfg!(panic = "abort") && error.kind == FailureKind::Panic;
            self.change_state(if is_fatal {
                CaptureEvent::FatalPanicSaved
            } else {
                CaptureEvent::ErrorSaved
            });
        } else if pending.is_some() && self.has_failed(&Part::WHOLE) {
            self.change_state(CaptureEvent::ErrorLost);
        }
        pending
    }

    /// What is known of the compile, for a failure in `part`.
    fn so_far(&self, part: &Part, passes: &PassLog) -> CompileSoFar {
        let first_ir = self.first_ir.get().copied();
        CompileSoFar { inputs: self.inputs(), first_ir, passes: passes.before_failure_in(part) }
    }

    /// Withdraws the errors of `part`, and forgets the steps that were left early there.
    pub(super) fn recover(&self, part: &Part, passes: &PassLog) {
        self.attribution.forget_early_exits(part);
        if !self.failure.withdraw(part, |failing| self.so_far(failing, passes)) {
            return;
        }
        self.attribution.forget_errors(part);
        self.steps.release_irs(part);
        if !self.has_failed(&Part::WHOLE) {
            self.history.reopen();
            self.change_state(CaptureEvent::Recovered);
        } else if let Some(files) = &self.crash_files {
            // Another part's error stands, and may have got a folder of another name.
            files.outdate();
            self.update_files();
        }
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
    /// step is open in another lane. They then go when that step closes.
    pub(super) fn end(&self, outcome: Outcome) {
        self.attribution.forget_early_exits(&Part::WHOLE);
        self.change_state(if outcome == Outcome::Skipped {
            CaptureEvent::Withdrawn
        } else {
            CaptureEvent::Ended
        });
        drop(self.history.close());
        self.failure.close();
    }
}
