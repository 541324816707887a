//! Decides whether a compile has running files on disk, and what they hold.
//!
//! The running files are what a crash leaves; the [parent module](super) tells the whole story.
//! [`CrashFiles`] moves between three states:
//!
//! ```text
//! from     call           to        when
//! Absent   write          Present   the compile begins, or a step opens while there are no files
//! Absent   write          Disabled  the same, but no folder can be written
//! Present  write          Present   an override has replaced the input
//! Present  remove         Absent    the compile ends, or its failure is saved, or the last step
//!                                   closes in a forked child or after the compile has ended
//! any      leave_on_disk  Disabled  the failure could not be saved
//! ```

use super::inputs::CompileInputs;
use crate::catalog::DebugFlag;
use crate::compile::info::CompileInfo;
use crate::compile::steps::Steps;
use crate::os;
use crate::os::locks::Mutex;
use crate::output::{RunningContents, RunningFiles, host};
use shaderdump_format::names::{attachment_file, original_input_file};
use shaderdump_format::records::RunningRecord;
use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

enum FileState {
    /// There are no files, and the next step writes them.
    Absent,
    Present(Box<RunningFiles>),
    /// Files are neither written nor removed any more. Without `FAIL_DUMP_PATH` this is the state
    /// from the start.
    Disabled,
}

/// The running files of one compile.
pub(super) struct CrashFiles {
    info: Arc<CompileInfo>,
    files: Mutex<FileState>,
}

impl CrashFiles {
    pub(super) fn new(info: Arc<CompileInfo>) -> Self {
        let files = if info.settings.fail_dump_path.is_some() {
            FileState::Absent
        } else {
            FileState::Disabled
        };
        Self { info, files: Mutex::new(files) }
    }

    pub(super) fn is_absent(&self) -> bool {
        matches!(*self.files.lock(), FileState::Absent)
    }

    pub(super) fn is_present(&self) -> bool {
        matches!(*self.files.lock(), FileState::Present(_))
    }

    /// Writes a new set of running files. Any old set is removed only afterwards, so that a kill
    /// always finds one. `earlier_failure` is the failure folder, if the compile has one already.
    pub(super) fn write(&self, inputs: &CompileInputs, earlier_failure: Option<&Path>) {
        // `create` may send a notice to the host's sink, so no lock is held around it.
        match self.create(inputs, earlier_failure) {
            Some(files) => self.replace(FileState::Present(Box::new(files))),
            None if self.is_absent() => self.replace(FileState::Disabled),
            None => {}
        }
    }

    fn create(
        &self,
        inputs: &CompileInputs,
        earlier_failure: Option<&Path>,
    ) -> Option<RunningFiles> {
        let CompileInfo { settings, setup, context, .. } = &*self.info;
        let original = inputs.original.as_ref();
        let original_name = original.map(|input| original_input_file(&input.extension));
        let contents = RunningContents {
            record: self.record(earlier_failure),
            host_details: &context.host_details.json(setup, settings),
            extension: &inputs.input.extension,
            input: &inputs.input.bytes,
            original: original_name.as_deref().zip(original.map(|input| &*input.bytes)),
        };
        let reuse = settings.flag(DebugFlag::FAIL_REUSE_FILES);
        let mut files =
            context.failures.start_running(settings.fail_dump_path.as_ref()?, contents, reuse)?;
        for (name, bytes) in &inputs.attachments {
            add_attachment(&mut files, name, bytes);
        }
        Some(files)
    }

    /// Line 1 of the `.stage` file. [`RunningFiles`] fills in the file names and `locked`, and
    /// appends the last four fields from [`RunningContents::host_details`].
    fn record(&self, earlier_failure: Option<&Path>) -> RunningRecord {
        let CompileInfo { name, hash, variant, settings, .. } = &*self.info;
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

    /// Moves to the state `new`, and removes the files of the old state. `Disabled` is final, so in
    /// that state it is the files of `new` that are removed.
    fn replace(&self, new: FileState) {
        let outdated = match &mut *self.files.lock() {
            FileState::Disabled => new,
            files => std::mem::replace(files, new),
        };
        if let FileState::Present(outdated) = outdated {
            self.info.context.failures.running_files.retire(*outdated);
        }
    }

    /// Removes the running files. Under `fail_reuse_files` they are marked idle instead.
    pub(super) fn remove(&self) {
        self.replace(FileState::Absent);
    }

    /// Closes the running files without removing them. That releases the lock, so readers see a
    /// crash.
    pub(super) fn leave_on_disk(&self) {
        *self.files.lock() = FileState::Disabled;
    }

    pub(super) fn attach(&self, name: &str, bytes: &[u8]) {
        if let FileState::Present(files) = &mut *self.files.lock() {
            add_attachment(files, name, bytes);
        }
    }

    /// Writes the open steps into the `.stage` file. `steps` is read under the lock on `files`, so
    /// when threads race, the last write has the latest state.
    pub(super) fn write_open_steps(&self, steps: &Steps, detail: &[&str]) {
        if let FileState::Present(files) = &mut *self.files.lock() {
            files.set_step(|text| steps.describe(text, detail));
        }
    }
}

/// A failed write is ignored. The attachment is still in memory, so only a crash would lack it.
fn add_attachment(files: &mut RunningFiles, name: &str, bytes: &[u8]) {
    _ = files.add(&attachment_file(name), bytes);
}
