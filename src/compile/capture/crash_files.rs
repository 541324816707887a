//! Keeps on disk what a crash of the compile would leave.
//!
//! The running files are there from the start. They go when the compile ends, and also when it
//! fails, since a host may then exit without a word. If it goes on instead, as into a fallback,
//! they come back with its next step. A part that outlives its shader, and a forked child, which may
//! leave the compile to its parent, have files only while they are within a step.

use super::inputs::CompileInputs;
use crate::catalog::DebugFlag;
use crate::compile::info::Subject;
use crate::compile::steps::Steps;
use crate::os;
use crate::os::locks::Mutex;
use crate::output::{RunningFiles, RunningStart, host};
use shaderdump_format::names::{attachment_file, original_input_file};
use shaderdump_format::records::RunningRecord;
use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

enum Files {
    /// The next step brings them back.
    Paused,
    Present(Box<RunningFiles>),
    Ended,
}

pub(super) struct Trail {
    subject: Arc<Subject>,
    files: Mutex<Files>,
}

impl Trail {
    pub(super) fn new(subject: Arc<Subject>) -> Self {
        let files =
            if subject.settings.fail_dump_path.is_some() { Files::Paused } else { Files::Ended };
        Self { subject, files: Mutex::new(files) }
    }

    pub(super) fn is_paused(&self) -> bool {
        matches!(*self.files.lock(), Files::Paused)
    }

    pub(super) fn is_present(&self) -> bool {
        matches!(*self.files.lock(), Files::Present(_))
    }

    /// Writes the files anew. The old ones go only then, so that a kill always finds some.
    pub(super) fn write(&self, inputs: &CompileInputs, earlier_failure: Option<&Path>) {
        // Finding a folder may call the host's sink, so no lock is held.
        match self.create(inputs, earlier_failure) {
            Some(files) => self.replace(Files::Present(Box::new(files))),
            None if self.is_paused() => self.replace(Files::Ended),
            None => {}
        }
    }

    fn create(
        &self,
        inputs: &CompileInputs,
        earlier_failure: Option<&Path>,
    ) -> Option<RunningFiles> {
        let Subject { settings, setup, context, .. } = &*self.subject;
        let original = inputs.original.as_ref();
        let original_name = original.map(|input| original_input_file(&input.extension));
        let start = RunningStart {
            record: self.record(earlier_failure),
            circumstances: &context.circumstances.json(setup, settings),
            extension: &inputs.input.extension,
            input: &inputs.input.bytes,
            original: original_name.as_deref().zip(original.map(|input| &*input.bytes)),
        };
        let reuse = settings.flag(DebugFlag::FAIL_REUSE_FILES);
        let mut files =
            context.failures.start_running(settings.fail_dump_path.as_ref()?, start, reuse)?;
        inputs.attachments.iter().for_each(|(name, bytes)| add_attachment(&mut files, name, bytes));
        Some(files)
    }

    /// Without its circumstances, and the names of its files.
    fn record(&self, earlier_failure: Option<&Path>) -> RunningRecord {
        let Subject { name, hash, variant, settings, .. } = &*self.subject;
        RunningRecord {
            format: shaderdump_format::VERSION,
            name: name.clone(),
            hash: *hash,
            variant: variant.clone(),
            input: String::new(),
            exe: host::exe_name().to_owned(),
            pid: os::process_id(),
            run_id: settings.run_id.clone(),
            locked: false,
            started: Some(os::time_stamp()),
            original_input: None,
            earlier_failure: earlier_failure.map(|folder| folder.display().to_string()),
            death: None,
            prefix: String::new(),
            settings: BTreeMap::new(),
            host: None,
            version: None,
        }
    }

    /// A trail that has ended stays so.
    fn replace(&self, new: Files) {
        let outdated = match &mut *self.files.lock() {
            Files::Ended => new,
            files => std::mem::replace(files, new),
        };
        if let Files::Present(outdated) = outdated {
            self.subject.context.failures.running_files.retire(*outdated);
        }
    }

    pub(super) fn pause(&self) {
        self.replace(Files::Paused);
    }

    /// Leaves the files on disk for good, as all that there is of a failure that could not be saved.
    pub(super) fn abandon(&self) {
        *self.files.lock() = Files::Ended;
    }

    pub(super) fn attach(&self, name: &str, bytes: &[u8]) {
        if let Files::Present(files) = &mut *self.files.lock() {
            add_attachment(files, name, bytes);
        }
    }

    /// Says which steps are open. They are read under this lock, so the last write is the latest.
    pub(super) fn show(&self, steps: &Steps, detail: &[&str]) {
        if let Files::Present(files) = &mut *self.files.lock() {
            files.set_step(|text| steps.describe(text, detail));
        }
    }
}

/// If this fails, only a crash would miss it.
fn add_attachment(files: &mut RunningFiles, name: &str, bytes: &[u8]) {
    _ = files.add(&attachment_file(name), bytes);
}
