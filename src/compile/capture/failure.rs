//! The errors of a compile that stand, and what goes into its failure folder.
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
//! 4. the pass that had just ended, if its IR was printed anyway;
//! 5. the last entry of the history.
//!
//! [`FailureWriter::withdraw`] takes errors back. Parts recover on their own, so the error that the
//! folder was saved for may go while that of another part stands. The folder is then saved anew, for
//! that error.

use super::attribution::ErrorOrigin;
use super::candidates::Candidate;
use super::history::HistoryEntries;
use super::record::{CompileSoFar, failure_record, with_first_files};
use crate::compile::artifact::{LazyIr, PrintResult, unprintable_note};
use crate::compile::error::CompileError;
use crate::compile::index::IndexWriter;
use crate::compile::info::CompileInfo;
use crate::compile::steps::{Part, Step};
use crate::context::Failure;
use crate::host_call::host_call;
use crate::os::locks::Mutex;
use crate::output::SavedFolder;
use crate::settings::text_file::read_limited;
use shaderdump_format::hash::Hash;
use shaderdump_format::index::{Kind, Line};
use shaderdump_format::names::{ir_before_file, ir_file, later_ir_file, note_file};
use shaderdump_format::records::{ErrorRecord, FailureKind, FailureRecord, MAX_LATER_ERRORS};
use std::path::PathBuf;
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

/// An error that repeats no earlier one.
pub(super) struct NewError<'a> {
    pub(super) report: &'a ErrorReport<'a>,
    pub(super) origin: ErrorOrigin,
    pub(super) candidates: Vec<Candidate>,
    /// How many steps of the compile have opened so far.
    pub(super) steps_opened: u64,
}

/// Where the IR of an error comes from.
enum ErrorIr {
    Printed(Arc<PrintResult>),
    /// The host passed it along with the error. It is printed once the error is saved.
    Reported,
    /// The step with this id hands it over when it closes.
    Awaited(u64),
}

impl NewError<'_> {
    /// The error's IR and its extension, by the rules 1 to 4 above. Rule 3 needs `may_await`.
    fn ir(&self, may_await: bool) -> Option<(ErrorIr, &str)> {
        let (report, origin) = (self.report, &self.origin);
        if let (Some(ir), Some(extension)) = (&origin.left_ir, origin.left_extension()) {
            return Some((ErrorIr::Printed(ir.clone()), extension));
        }
        if let Some(ir) = report.ir {
            return Some((ErrorIr::Reported, ir.extension()));
        }
        if let (Some(step), Some(open)) = (&origin.step, &report.step) {
            let closes_later =
                report.step_stays_open && step.id == open.id && !step.is_ir_withheld();
            if let (true, Some(extension)) = (may_await && closes_later, step.extension()) {
                return Some((ErrorIr::Awaited(step.id), extension));
            }
        }
        let after = origin.after.as_ref()?;
        Some((ErrorIr::Printed(after.ir.clone()?), after.step.extension()?))
    }

    /// The error as `failure.json` stores it, with its IR in the file `ir`.
    fn record(&self, info: &CompileInfo, ir: Option<String>) -> ErrorRecord {
        let (error, origin) = (&self.report.error, &self.origin);
        let step = origin.step.as_ref();
        let site = error.location.clone().or_else(|| step.map(|step| step.call.site()));
        ErrorRecord {
            kind: error.kind,
            stage: step.map(|step| step.name().to_owned()).unwrap_or_default(),
            run: step.and_then(|step| step.run),
            part: origin.part.name().map(str::to_owned),
            after: origin.after.as_ref().map(|pass| pass.step.title()),
            may_belong_to: self.candidates.iter().map(|other| other.info.id()).collect(),
            errors: error.errors.clone(),
            location: site.as_ref().unwrap_or(&info.site).to_string(),
            ir_before: error.ir_before.as_ref().and(ir.as_deref()).map(ir_before_file),
            ir,
        }
    }
}

/// A first error that is saved, with all that [`FailureWriter::complete`] has still to write.
pub(in crate::compile) struct PendingFailure {
    record: Box<FailureRecord>,
    /// `None` if no folder was saved. The hooks are called all the same.
    saved: Option<SavedFolder>,
    ir: Option<ErrorIr>,
    ir_before: Option<Arc<PrintResult>>,
    history: HistoryEntries,
}

/// An error that the host has not withdrawn.
#[derive(Clone)]
struct StandingError {
    part: Part,
    /// As it is listed if it is a later error.
    record: ErrorRecord,
    offset: Option<usize>,
    steps_opened: u64,
    /// How many more errors of the same part were only counted.
    unlisted: u64,
}

/// What the record in `folder` should say of the errors after the first.
#[derive(PartialEq)]
struct LaterErrors {
    folder: PathBuf,
    listed: Vec<ErrorRecord>,
    unlisted: u64,
}

/// An open step in which the shader failed, and whose IR is to be saved when the step closes.
struct AwaitedIr {
    step_id: u64,
    file: String,
}

#[derive(Default)]
struct Errors {
    /// The folder is saved for the first of these. Past `MAX_LATER_ERRORS`, only the first error of
    /// each part is added.
    standing: Vec<StandingError>,
    saved: Option<SavedFolder>,
    awaited_ir: Option<AwaitedIr>,
    /// How often the first error has been withdrawn.
    generation: Generation,
}

/// Tells a thread that has saved a folder whether its error was withdrawn in the meantime.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Generation(u64);

/// Writes the failure folder of one compile, and puts its errors into the index.
pub(super) struct FailureWriter {
    info: Arc<CompileInfo>,
    index: Arc<IndexWriter>,
    errors: Mutex<Errors>,
}

impl FailureWriter {
    pub(super) fn new(info: Arc<CompileInfo>, index: Arc<IndexWriter>) -> Self {
        Self { info, index, errors: Mutex::default() }
    }

    /// `None` unless a failure is saved.
    pub(super) fn folder(&self) -> Option<PathBuf> {
        self.errors.lock().saved.as_ref().map(|saved| saved.folder.clone())
    }

    pub(super) fn has_failed(&self, part: &Part) -> bool {
        self.errors.lock().standing.iter().any(|error| part.contains(&error.part))
    }

    /// Adds an error. A later one is saved at once, with its IR. For the first, this returns what
    /// [`Self::save_first_error`] needs.
    pub(super) fn add(&self, new: &NewError<'_>) -> Option<Generation> {
        let (part, error, ir) = (&new.origin.part, &new.report.error, new.ir(false));
        let identity = new.record(&self.info, None).identity();
        let file = ir.as_ref().map(|(_, extension)| later_ir_file(identity, extension));
        let record = new.record(&self.info, file);
        let standing = StandingError {
            part: part.clone(),
            record: record.clone(),
            offset: error.offset,
            steps_opened: new.steps_opened,
            unlisted: 0,
        };
        let is_listed = {
            let mut errors = self.errors.lock();
            let is_listed = errors.standing.len() <= MAX_LATER_ERRORS;
            match errors.standing.iter_mut().find(|other| other.part == *part) {
                Some(earlier) if !is_listed => earlier.unlisted += 1,
                _ => errors.standing.push(standing),
            }
            if errors.standing.len() == 1 {
                return Some(errors.generation);
            }
            is_listed
        };
        self.record_error(Kind::LaterError, &record, part, error.offset);
        if is_listed {
            self.store_later_errors(Vec::new());
            self.save_candidates(new, &record);
            if let (Some(file), Some((ir, _))) = (&record.ir, &ir) {
                self.add_ir(file, ir, new.report.ir, error.ir_before.as_deref());
            }
        }
        None
    }

    /// Saves the compile's first error with its input, before any printer is called.
    pub(super) fn save_first_error(
        &self,
        new: &NewError<'_>,
        generation: Generation,
        so_far: &CompileSoFar,
        history: HistoryEntries,
    ) -> PendingFailure {
        let (ir, extension) = new.ir(true).unzip();
        let (error, offset) =
            (new.record(&self.info, extension.map(ir_file)), new.report.error.offset);
        let mut record = failure_record(&self.info, error.clone(), offset, so_far);
        record.history = history.kept.iter().map(|entry| entry.file.clone()).collect();
        record.history_dropped = history.dropped;
        record.ir = record.ir.take().or_else(|| record.history.last().cloned());
        let mut saved = self.save_folder(&record, generation, so_far);
        if let (Some(shared), Some(ir)) = (&saved, &ir) {
            if let Some(digest) = self.other_shaders_ir(&record, shared, ir, new.report.ir) {
                record.first_ir = Some(digest);
                if let Some(own) = self.save_folder(&record, generation, so_far) {
                    self.info.context.failures.withdraw(shared, &[]);
                    saved = Some(own);
                }
            }
        }
        if let (Some(&ErrorIr::Awaited(step_id)), Some(file)) = (ir.as_ref(), &record.ir) {
            if saved.as_ref().is_some_and(|saved| saved.takes_ir) {
                self.errors.lock().awaited_ir = Some(AwaitedIr { step_id, file: file.clone() });
            }
        }
        self.save_candidates(new, &error);
        self.record_error(Kind::Failure, &error, &new.origin.part, offset);
        PendingFailure { record, saved, ir, ir_before: new.report.error.ir_before.clone(), history }
    }

    /// Shaders with no input look alike until an IR is printed. So if the failure of one seems to recur in
    /// `saved`, this prints its `ir`, and returns the hash if the folder holds another. The same error is
    /// on disk by then, so a printer that crashes loses nothing.
    fn other_shaders_ir(
        &self,
        record: &FailureRecord,
        saved: &SavedFolder,
        ir: &ErrorIr,
        reported: Option<&LazyIr<'_>>,
    ) -> Option<Hash> {
        if !self.info.has_no_input || record.first_ir.is_some() || saved.takes_ir {
            return None;
        }
        let own = match ir {
            ErrorIr::Printed(printed) => Hash::of(printed.as_deref().ok()?),
            ErrorIr::Reported => reported?.digest()?,
            ErrorIr::Awaited(_) => return None,
        };
        let stored = read_limited(&saved.folder.join(record.ir.as_ref()?), u32::MAX.into());
        if stored.is_ok_and(|stored| Hash::of(&stored) == own) { None } else { Some(own) }
    }

    /// Returns `None` without `FAIL_DUMP_PATH`, or if the folder could not be saved.
    fn save_folder(
        &self,
        record: &FailureRecord,
        generation: Generation,
        so_far: &CompileSoFar,
    ) -> Option<SavedFolder> {
        let CompileInfo { settings, context, .. } = &*self.info;
        let wanted = settings.fail_dump_path.as_ref()?;
        let saved = with_first_files(&self.info, record, so_far.inputs.as_ref()?, |files| {
            context.failures.save(wanted, record, files, settings.max_failure_bytes())
        })?;
        let mut errors = self.errors.lock();
        if errors.generation != generation {
            drop(errors);
            context.failures.withdraw(&saved, &[]);
            return None;
        }
        errors.saved = Some(saved.clone());
        drop(errors);
        // Another thread may have failed while the folder was being written.
        self.store_later_errors(Vec::new());
        Some(saved)
    }

    fn save_candidates(&self, new: &NewError<'_>, record: &ErrorRecord) {
        let Some(folder) = self.folder() else { return };
        for candidate in &new.candidates {
            candidate.save(&folder, record, new.report.error.offset);
        }
    }

    /// Adds the IR and the history to the folder, and then calls the hooks. `reported` is the IR that
    /// the host passed along with the error.
    pub(super) fn complete(&self, pending: PendingFailure, reported: Option<&LazyIr<'_>>) {
        let PendingFailure { record, saved, ir, ir_before, mut history } = pending;
        if let Some(saved) = &saved {
            if let (true, Some(file), Some(ir)) = (saved.takes_ir, &record.ir, &ir) {
                self.add_ir(file, ir, reported, ir_before.as_deref());
            }
            if saved.takes_history {
                for entry in history.kept.drain(..) {
                    self.add_file(&entry.file.clone(), &entry.print());
                }
            }
        }
        drop(history);
        let failure =
            Failure { record: &record, folder: saved.as_ref().map(|saved| &*saved.folder) };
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
        let awaited = self.errors.lock().awaited_ir.take_if(|awaited| awaited.step_id == step.id);
        if let (Some(awaited), Some(ir)) = (awaited, ir) {
            self.add_file(&awaited.file, ir.output());
        }
    }

    /// Withdraws the errors of `part`, and returns whether it did. `so_far` describes the compile for
    /// a failure in the part that it is given.
    pub(super) fn withdraw(&self, part: &Part, so_far: impl FnOnce(&Part) -> CompileSoFar) -> bool {
        let failures = &self.info.context.failures;
        let mut errors = self.errors.lock();
        let is_of_part = |error: &StandingError| part.contains(&error.part);
        let of_part = || errors.standing.iter().filter(|error| is_of_part(error));
        let Some(latest) = of_part().next_back() else { return false };
        // The host never hears of what `verify_each` finds. And if this shader went on after an error
        // that may be another's, and failed anew, the host has handled only the new error.
        let is_unhandled = |error: &StandingError| {
            error.record.kind == FailureKind::InvalidIr
                || (!error.record.may_belong_to.is_empty()
                    && error.steps_opened < latest.steps_opened)
        };
        if of_part().any(is_unhandled) {
            return false;
        }
        let later = records_of(&errors.standing[1..]);
        let withdrawn = records_of(of_part());
        let first_stands = !is_of_part(&errors.standing[0]);
        errors.standing.retain(|error| !is_of_part(error));
        let saved = if first_stands { None } else { errors.saved.take() };
        if !first_stands {
            (errors.generation.0, errors.awaited_ir) = (errors.generation.0 + 1, None);
        }
        let (standing, generation) = (errors.standing.clone(), errors.generation);
        drop(errors);

        self.index.record(part, || Line::new(Kind::Recovered, ""));
        if first_stands {
            self.store_later_errors(withdrawn);
            return true;
        }
        // The running files hold the input while there is no folder.
        let mut irs = Vec::new();
        if let Some(saved) = saved {
            for name in
                standing.iter().flat_map(|error| [&error.record.ir, &error.record.ir_before])
            {
                let Some(name) = name else { continue };
                irs.extend(
                    read_limited(&saved.folder.join(name), u32::MAX.into()).map(|ir| (name, ir)),
                );
            }
            failures.withdraw(&saved, &later);
        }
        if let Some(StandingError { part, record, offset, .. }) = standing.first() {
            let so_far = so_far(part);
            let record = failure_record(&self.info, record.clone(), *offset, &so_far);
            self.save_folder(&record, generation, &so_far);
            for (name, ir) in irs {
                self.add_file(name, &Ok(ir));
            }
        }
        true
    }

    /// Called when the compile ends. Errors past `MAX_LATER_ERRORS` are only counted, so that a
    /// flood of them does not rewrite `failure.json` each time. Their number is written here.
    pub(super) fn close(&self) {
        if self.errors.lock().standing.len() > MAX_LATER_ERRORS {
            self.store_later_errors(Vec::new());
        }
    }

    /// Makes the folder list the later errors that stand, and none of the `withdrawn` ones.
    ///
    /// No lock is held while the folder is edited, so other threads may fail or recover meanwhile. This
    /// therefore goes on until an edit has turned out to be up to date.
    fn store_later_errors(&self, mut withdrawn: Vec<ErrorRecord>) {
        let failures = &self.info.context.failures;
        let mut stored: Option<LaterErrors> = None;
        loop {
            let wanted = self.later_errors();
            if wanted == stored {
                return;
            }
            if let Some(outdated) = stored {
                withdrawn = outdated.listed;
                if wanted.as_ref().is_none_or(|wanted| wanted.folder != outdated.folder) {
                    failures.update_later_errors(&outdated.folder, &withdrawn, &[], 0);
                }
            }
            let Some(LaterErrors { folder, listed, unlisted }) = &wanted else { return };
            withdrawn.retain(|error| !listed.contains(error));
            failures.update_later_errors(folder, &withdrawn, listed, *unlisted);
            stored = wanted;
        }
    }

    /// `None` unless a folder is saved.
    fn later_errors(&self) -> Option<LaterErrors> {
        let errors = self.errors.lock();
        Some(LaterErrors {
            folder: errors.saved.as_ref()?.folder.clone(),
            listed: records_of(errors.standing.iter().skip(1)),
            unlisted: errors.standing.iter().map(|error| error.unlisted).sum(),
        })
    }

    /// Adds the error to the run's index, if the compile is in one.
    fn record_error(&self, kind: Kind, error: &ErrorRecord, part: &Part, offset: Option<usize>) {
        self.index.record(part, || Line {
            run: error.run,
            after: error.after.as_deref().map(Into::into),
            may_belong_to: error.may_belong_to.clone(),
            text: Some(error.errors.join(": ").into()),
            offset: offset.map(|offset| offset as u64),
            path: self.folder().map(|folder| folder.display().to_string().into()),
            ..Line::new(kind, &error.stage)
        });
    }

    /// Saves the IR of an error as `file`, and beside it any IR from before the pass.
    fn add_ir(
        &self,
        file: &str,
        ir: &ErrorIr,
        reported: Option<&LazyIr<'_>>,
        before: Option<&PrintResult>,
    ) {
        match (ir, reported) {
            (ErrorIr::Printed(ir), _) => self.add_file(file, ir),
            (ErrorIr::Reported, Some(ir)) if self.folder().is_some() => {
                self.add_file(file, ir.output())
            }
            (ErrorIr::Reported | ErrorIr::Awaited(_), _) => {}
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
            Ok(bytes) => context.failures.add(&folder, name, bytes, limit),
            Err(cause) => context.failures.add(
                &folder,
                &note_file(name),
                unprintable_note(cause).as_bytes(),
                limit,
            ),
        }
    }
}

fn records_of<'a>(errors: impl IntoIterator<Item = &'a StandingError>) -> Vec<ErrorRecord> {
    errors.into_iter().map(|error| error.record.clone()).collect()
}
