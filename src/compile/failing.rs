//! Keeping a shader safe while it compiles, and saving it when it fails.

use super::Compile;
use super::artifact::Emit;
use super::complaint::{Complaint, Site, place};
use super::dumping::{next_run, note};
use super::error_text::{error_text, run_again};
use super::history::{History, Kept};
use super::ir::Output;
use super::plan::Work;
use super::scope::Entry;
use crate::context::Failure;
use crate::format::index::{Kind, Line};
use crate::format::layout::{FAILURE_RECORD, FAILURE_TEXT, INPUT_LABEL, NOTE_SUFFIX};
use crate::format::names::{label_file, safe_extension};
use crate::format::records::{FailureKind, FailureRecord, RunningRecord};
use crate::format::{self, spirv};
use crate::host_call::host_call;
use crate::os;
use crate::output::{RunningFiles, Saved, host};
use crate::text;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

/// An attachment, and its name as `label.extension`.
pub(crate) type Attachment = (String, Arc<[u8]>);

/// A stage or pass that was left early, and the IR that it left.
pub(super) struct Blame {
    pub(super) entry: Entry,
    pub(super) ir: Option<Output>,
}

#[derive(Default)]
pub(super) struct Capture {
    pub(super) has_failed: bool,
    /// Takes the blame if the shader fails before another scope opens or ends well.
    pub(super) left: Option<Blame>,
    running: Option<RunningFiles>,
    attachments: Vec<Attachment>,
    attachment_runs: BTreeMap<String, u32>,
    history: History,
    /// What the panic hook saw last.
    panic: Option<Complaint>,
    folder: Option<PathBuf>,
    /// The open pass that is to print its IR into the failure's folder, and the file's name.
    owed_ir: Option<(u64, String)>,
}

impl Capture {
    pub(super) fn scope_opened(&mut self, entry: &Entry) {
        self.left = None;
        if let Some(running) = &mut self.running {
            running.set_stage(&entry.title(), "");
        }
    }

    pub(super) fn scope_closed(
        &mut self,
        entry: &Entry,
        left: Option<Blame>,
        still_open: Option<&Entry>,
    ) {
        // One `?` leaves the inner scope first, and that is where the error arose.
        self.left = left.map(|outer| self.left.take().unwrap_or(outer));
        if let Some(running) = &mut self.running {
            let after = format!("after {}", entry.title());
            match still_open {
                Some(open) => running.set_stage(&open.title(), &after),
                None => running.set_stage("", &after),
            }
        }
    }

    /// What a compile that has ended no longer needs.
    pub(super) fn release(&mut self) -> (Option<RunningFiles>, History) {
        self.left = None;
        (self.running.take(), std::mem::take(&mut self.history))
    }
}

/// A failure whose error is saved, with what is still to do.
pub(super) struct Unfinished {
    record: FailureRecord,
    saved: Option<Saved>,
    left_ir: Option<Output>,
    history: History,
}

impl Compile {
    pub(super) fn write_running_files(&self) {
        let Some(wanted) = &self.settings.fail_dump_path else { return };
        let record = RunningRecord {
            format: format::VERSION,
            name: self.name.clone(),
            hash: self.hash,
            variant: self.variant.clone(),
            input: String::new(),
            exe: host::exe_name().to_owned(),
            pid: os::process_id(),
            run_id: self.settings.run_id.clone(),
            locked: false,
            started: Some(os::time_stamp()),
            original_input: None,
            earlier_failure: None,
            prefix: self.setup.layers.prefix.to_string(),
            settings: self.settings.describe(),
            host: Some(host::describe()),
            version: Some(host::version(&self.setup.build_id)),
        };
        let create = |folder: &Path| {
            RunningFiles::create(folder, record.clone(), &self.input.extension, &self.input.bytes)
        };
        let running = self.context.failures.write_in(wanted, create);
        self.state.lock().capture.running = running;
    }

    #[cold]
    #[inline(never)]
    pub(crate) fn attach_lazily(&self, make: impl FnOnce(Emit<'_>)) {
        let Some(_overhead) = self.enter().filter(|_| self.plan.has(Work::KEEPS_INPUT)) else {
            return;
        };
        let made = host_call(|| {
            make(&mut |label, artifact| {
                self.attach(label, artifact.extension, &artifact.to_bytes())
            })
        });
        if let Err(cause) = made {
            self.attach("note", "txt", note(&cause).as_bytes());
        }
    }

    pub(super) fn attach(&self, label: &str, extension: &str, bytes: &[u8]) {
        if !self.plan.has(Work::KEEPS_INPUT) {
            return;
        }
        let capture = &mut self.state.lock().capture;
        // Names that differ only in letter case are one file on some systems.
        let run = next_run(
            &mut capture.attachment_runs,
            &label.to_lowercase(),
            &extension.to_lowercase(),
        );
        let name = label_file(label, run, extension);
        if let Some(running) = &mut capture.running {
            // If this fails, only a crash would miss it.
            _ = running.add(&attachment_file(&name), bytes);
        }
        capture.attachments.push((name, bytes.into()));
    }

    #[cfg(feature = "gpu")]
    pub(crate) fn keeps_input(&self) -> bool {
        self.plan.has(Work::KEEPS_INPUT)
    }

    #[cfg(feature = "gpu")]
    pub(crate) fn attachments(&self) -> Vec<Attachment> {
        self.enter().map(|_| self.state.lock().capture.attachments.clone()).unwrap_or_default()
    }

    pub(super) fn keep_history(&self, entry: &Entry, kept: Kept) {
        let (run, extension) = entry.pass.unwrap_or_default();
        let evicted = self.state.lock().capture.history.push(&entry.name, run, extension, kept);
        _ = host_call(|| drop(evicted));
    }

    /// The panic may yet be caught, so it fails the shader here only if nothing will unwind.
    pub(crate) fn note_panic(&self, message: &str, location: String) {
        let Some(_overhead) = self.enter() else { return };
        // Should the panic be our own, this thread may hold the lock.
        let Some(mut state) = self.state.try_lock_for(Duration::from_secs(1)) else { return };
        let stage = state.scopes.innermost().map(Entry::title).unwrap_or_default();
        if let Some(running) = &mut state.capture.running {
            running
                .set_stage(&stage, &format!("panicked at {location}: {}", text::excerpt(message)));
        }
        let complaint = Complaint::panic(message, location);
        state.capture.panic = Some(complaint.clone());
        if cfg!(panic = "abort") {
            // Clones would need their printer.
            let clones = &mut state.capture.history.entries;
            if clones.iter().any(|(_, kept)| matches!(kept, Kept::Clone(_))) {
                std::mem::forget(std::mem::take(clones));
            }
            drop(state);
            if let Some(unfinished) = self.save_failure(complaint, None, false) {
                self.complete_failure(unfinished);
            }
        }
    }

    pub(super) fn panic_complaint(&self, site: Site) -> Complaint {
        let unheard = "(call shaderdump::install_panic_hook to save the message)";
        self.state
            .lock()
            .capture
            .panic
            .take()
            .unwrap_or_else(|| Complaint::panic(unheard, place(site)))
    }

    #[cold]
    pub(crate) fn failure_folder(&self) -> Option<PathBuf> {
        let _overhead = self.enter()?;
        self.state.lock().capture.folder.clone()
    }

    #[cold]
    pub(crate) fn fail(&self, complaint: Complaint) {
        let Some(_overhead) = self.enter() else { return };
        if let Some(unfinished) = self.save_failure(complaint, None, true) {
            self.complete_failure(unfinished);
        }
    }

    /// Saves the input and the error, and calls no printer. `None` unless it is the first failure.
    ///
    /// `scope` is the scope that reports it, and `can_print` says that a pass will get its IR back.
    pub(super) fn save_failure(
        &self,
        complaint: Complaint,
        scope: Option<&Entry>,
        can_print: bool,
    ) -> Option<Unfinished> {
        let mut state = self.state.lock();
        if std::mem::replace(&mut state.capture.has_failed, true) {
            return None;
        }
        let left = state.capture.left.take().filter(|_| complaint.kind != FailureKind::Panic);
        let (blamed, left_ir, owed) = match left {
            Some(Blame { entry, ir }) => (Some(entry), ir, false),
            None => (scope.or(state.scopes.innermost()).cloned(), None, can_print),
        };
        let pass = blamed.as_ref().and_then(|entry| entry.pass);
        let ir = pass.filter(|_| owed || left_ir.is_some()).map(|(_, extension)| extension);
        let (running, history) = state.capture.release();
        let attachments = state.capture.attachments.clone();
        let (passes, earlier_passes) = (state.passes.latest.clone().into(), state.passes.earlier);
        drop(state);

        let host = host::describe();
        let record = FailureRecord {
            format: format::VERSION,
            name: self.name.clone(),
            hash: self.hash,
            variant: self.variant.clone(),
            kind: complaint.kind,
            stage: blamed.as_ref().map(|entry| entry.name.to_string()).unwrap_or_default(),
            run: pass.map(|(run, _)| run),
            part: None,
            errors: complaint.errors,
            later_errors: Vec::new(),
            later_errors_dropped: 0,
            raced: false,
            original_input: None,
            overrides: Vec::new(),
            last_time: None,
            last_run_id: None,
            prefix: self.setup.layers.prefix.to_string(),
            settings: self.settings.describe(),
            location: (complaint.location)
                .unwrap_or_else(|| place(blamed.as_ref().map_or(self.site, |entry| entry.site))),
            offset: complaint.offset.map(|offset| offset as u64),
            at_offset: complaint.offset.and_then(|offset| self.describe_offset(offset)),
            passes,
            earlier_passes,
            input: format!("{INPUT_LABEL}.{}", self.input.extension),
            attachments: attachments.iter().map(|(name, _)| attachment_file(name)).collect(),
            ir: ir.map(|extension| format!("ir-at-failure.{}", safe_extension(extension))),
            history: history.entries.iter().map(|(name, _)| name.clone()).collect(),
            history_dropped: history.dropped,
            run_again: run_again(&self.setup.layers, &self.name, self.hash, &host),
            run_id: self.settings.run_id.clone(),
            time: os::time_stamp(),
            host,
            version: host::version(&self.setup.build_id),
        };
        let saved = self.write_failure_folder(&record, &attachments);
        // If the folder could not be saved, the running files are all that is left of the shader.
        if let Some(running) = running.filter(|_| saved.is_some()) {
            running.remove();
        }
        if let Some(saved) = &saved {
            let capture = &mut self.state.lock().capture;
            capture.folder = Some(saved.folder.clone());
            capture.owed_ir = blamed
                .map(|entry| entry.id)
                .zip(record.ir.clone())
                .filter(|_| owed && saved.is_new);
        }
        self.record(|| Line {
            run: record.run,
            text: Some(record.errors.join(": ").into()),
            offset: record.offset,
            path: saved.as_ref().map(|saved| saved.folder.to_string_lossy()),
            ..Line::new(Kind::Failure, &record.stage)
        });
        Some(Unfinished { record, saved, left_ir, history })
    }

    fn describe_offset(&self, offset: usize) -> Option<String> {
        let input = Some(&self.input).filter(|_| self.plan.has(Work::KEEPS_INPUT))?;
        if input.is_text {
            let (line, column) = text::line_and_column(&input.bytes, offset);
            return Some(format!("line {line}, column {column}"));
        }
        (input.extension == "spv").then(|| spirv::describe_offset(&input.bytes, offset))
    }

    fn write_failure_folder(
        &self,
        record: &FailureRecord,
        attachments: &[Attachment],
    ) -> Option<Saved> {
        let wanted = self.settings.fail_dump_path.as_ref()?;
        let (json, text) = (serde_json::to_vec_pretty(record).ok()?, error_text(record));
        let mut files: Vec<(&str, &[u8])> = vec![
            (&record.input, &self.input.bytes),
            (FAILURE_TEXT, text.as_bytes()),
            (FAILURE_RECORD, &json),
        ];
        files.extend(
            record
                .attachments
                .iter()
                .zip(attachments)
                .map(|(name, (_, bytes))| (&**name, &**bytes)),
        );
        self.context.failures.save(wanted, record, &files, self.settings.max_failure_bytes())
    }

    fn add_to_failure(&self, folder: &Path, name: &str, output: &Output) {
        let (failures, limit) = (&self.context.failures, self.settings.max_failure_bytes());
        match output {
            Ok(bytes) => failures.add(folder, name, bytes, limit),
            Err(cause) => {
                failures.add(folder, &format!("{name}{NOTE_SUFFIX}"), note(cause).as_bytes(), limit)
            }
        }
    }

    /// Prints the IR of a pass that is closing, if the shader failed in it.
    pub(super) fn write_owed_ir<'a>(&self, entry: &Entry, ir: impl FnOnce() -> &'a Output) {
        let owed = {
            let capture = &mut self.state.lock().capture;
            capture.owed_ir.take_if(|(id, _)| *id == entry.id).zip(capture.folder.clone())
        };
        if let Some(((_, name), folder)) = owed {
            self.add_to_failure(&folder, &name, ir());
        }
    }

    /// Adds the IR and the history, then calls the hooks.
    pub(super) fn complete_failure(
        &self,
        Unfinished { record, saved, left_ir, mut history }: Unfinished,
    ) {
        if let Some(Saved { folder, is_new: true, .. }) = &saved {
            if let Some((name, ir)) = record.ir.as_ref().zip(left_ir) {
                self.add_to_failure(folder, name, &ir);
            }
        }
        if let Some(Saved { folder, takes_history: true, .. }) = &saved {
            for (name, kept) in history.entries.drain(..) {
                self.add_to_failure(folder, &name, &kept.print());
            }
        }
        _ = host_call(|| drop(history));
        let failure =
            Failure { record: &record, folder: saved.as_ref().map(|saved| saved.folder.as_path()) };
        for hook in &self.setup.hooks {
            if let Err(cause) = host_call(|| hook(&failure)) {
                self.context
                    .reporter
                    .once("hook", || format!("a failure hook did not finish: {cause}"));
            }
        }
    }
}

fn attachment_file(name: &str) -> String {
    format!("attachment-{name}")
}
