//! Keeps a compile's running files as its [`CaptureState`] wants them.
//!
//! The running files are what a crash leaves; the [parent module](super) tells the whole story.

use super::inputs::CompileInputs;
use super::state::{CaptureEvent, CaptureState, WantedFiles};
use crate::compile::info::CompileInfo;
use crate::compile::steps::Steps;
use crate::context::Work;
use crate::os;
use crate::os::locks::Mutex;
use crate::output::{RunningContents, RunningFiles, host};
use crate::per_process::PerProcess;
use crate::stats::thread_number;
use shaderdump_format::names::{attachment_file, original_input_file};
use shaderdump_format::records::RunningRecord;
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Weak};

/// The [`thread_number`] of the thread that has called `exit`, or 0.
static EXITING_THREAD: AtomicU32 = AtomicU32::new(0);

/// What new running files hold.
pub(super) struct FileContents {
    pub(super) inputs: CompileInputs,
    pub(super) failure_folder: Option<PathBuf>,
}

struct Disk {
    state: CaptureState,
    /// What `state` wanted at the last update.
    wanted: WantedFiles,
    /// Boxed because it is large, and a host's thread may have little stack.
    files: Option<Box<RunningFiles>>,
    /// There are no `files`, or their input or their record is out of date. If new ones cannot be
    /// written, this is cleared all the same, so that each step does not try again.
    needs_new_files: bool,
    /// The [`thread_number`] of the last update, or 0 if the compile has left that thread.
    thread: u32,
}

impl Disk {
    /// Whether the process is exiting for a reason that may have nothing to do with this compile.
    fn is_exit_of_other_thread(&self, steps: &Steps) -> bool {
        match EXITING_THREAD.load(Relaxed) {
            0 => false,
            exiting => {
                self.thread == 0 || (self.thread != exiting && !steps.any_on_thread(exiting))
            }
        }
    }
}

/// The running files of one compile.
pub(super) struct CrashFiles {
    info: Arc<CompileInfo>,
    steps: Arc<Steps>,
    disk: Mutex<Disk>,
}

impl CrashFiles {
    /// Writes nothing before the first [`Self::update`].
    pub(super) fn new(info: Arc<CompileInfo>, steps: Arc<Steps>) -> Arc<Self> {
        let (state, wanted) = (CaptureState::Compiling, WantedFiles::None);
        let disk =
            Mutex::new(Disk { state, wanted, files: None, needs_new_files: true, thread: 0 });
        let files = Arc::new(Self { info, steps, disk });
        files.watch_for_exit();
        files
    }

    /// Moves to the next state. The caller must then call [`Self::update`].
    pub(super) fn note(&self, event: CaptureEvent) {
        let mut disk = self.disk.lock();
        let before = disk.state;
        disk.state = before.after(event, self.steps.opened());
        match (before, disk.state) {
            (CaptureState::Failed { .. }, CaptureState::Failed { .. }) => {}
            // The record names the failure's folder for as long as there is one.
            (_, CaptureState::Failed { .. })
            | (CaptureState::Failed { .. }, CaptureState::Compiling) => disk.needs_new_files = true,
            // Closing the files releases their lock, so that readers see a crash.
            (CaptureState::ErrorUnsaved, CaptureState::ErrorUnsaved)
                if matches!(event, CaptureEvent::Ended) =>
            {
                disk.files = None;
            }
            _ => {}
        }
    }

    /// Notes that the [`FileContents`] have changed. The caller must then call [`Self::update`].
    pub(super) fn outdate(&self) {
        self.disk.lock().needs_new_files = true;
    }

    pub(super) fn leave_thread(&self) {
        self.disk.lock().thread = 0;
    }

    /// Creates, rewrites or removes the files, as the state and the open steps ask. `panic` is the
    /// message of a panic that has just begun.
    ///
    /// Old files go only after new ones are whole, so that a kill always finds the input. The steps
    /// are read under the lock, so when threads race, the last write has the latest state.
    pub(super) fn update(&self, panic: Option<&str>, contents: impl Fn() -> Option<FileContents>) {
        let mut new = None;
        loop {
            let mut disk = self.disk.lock();
            disk.wanted = disk.state.wanted_files(&self.steps);
            let outdated = match disk.wanted {
                WantedFiles::Frozen => None,
                WantedFiles::None => {
                    disk.needs_new_files = true;
                    disk.files.take()
                }
                _ if disk.needs_new_files && new.is_none() => {
                    disk.needs_new_files = false;
                    // `create` may send a notice to the host's sink, so no lock is held around it.
                    drop(disk);
                    new = contents().and_then(|contents| self.create(&contents));
                    continue;
                }
                WantedFiles::Running | WantedFiles::RunningUntilExit => {
                    let old = new.take().and_then(|new| disk.files.replace(new));
                    disk.thread = thread_number();
                    let is_exiting = disk.is_exit_of_other_thread(&self.steps);
                    match &mut disk.files {
                        Some(files) if is_exiting => {
                            files.set_step(|it| self.steps.describe_exit(it))
                        }
                        Some(files) => files.set_step(|text| self.steps.describe(text, panic)),
                        None => {}
                    }
                    old
                }
            };
            // The lock is still held, so that `on_exit` waits until the files are gone.
            self.retire(new);
            return self.retire(outdated);
        }
    }

    fn retire(&self, files: Option<Box<RunningFiles>>) {
        if let Some(files) = files {
            self.info.context.failures.running_files.retire(*files);
        }
    }

    #[cold]
    fn create(&self, contents: &FileContents) -> Option<Box<RunningFiles>> {
        let CompileInfo { settings, setup, context, plan, .. } = &*self.info;
        let inputs = &contents.inputs;
        let original = inputs.original.as_ref();
        let original_name = original.map(|input| original_input_file(&input.extension));
        let running = RunningContents {
            record: self.record(contents),
            host_details: &plan.host_details(setup),
            extension: &inputs.input.extension,
            input: &inputs.input.bytes,
            original: original_name.as_deref().zip(original.map(|input| &*input.bytes)),
        };
        let (folder, reuse) = (settings.fail_dump_path.as_ref()?, plan.has(Work::REUSES_FILES));
        let mut files = context.failures.start_running(folder, running, reuse)?;
        for (name, bytes) in &inputs.attachments {
            add_attachment(&mut files, name, bytes);
        }
        Some(Box::new(files))
    }

    /// Line 1 of the `.stage` file. [`RunningFiles`] fills in the file names and `locked`, and
    /// appends the last four fields from [`RunningContents::host_details`].
    fn record(&self, contents: &FileContents) -> RunningRecord {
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
            other_threads: !os::is_single_threaded(),
            other_shaders: Some(self.info.other_shaders()),
            started: Some(os::time_stamp()),
            original_input: None,
            earlier_failure: contents.failure_folder.as_ref().map(|it| it.display().to_string()),
            death: None,
            stalled_ns: None,
            crash_message: None,
            prefix: String::new(),
            settings: BTreeMap::new(),
            host: None,
            version: None,
        }
    }

    pub(super) fn attach(&self, name: &str, bytes: &[u8]) {
        if let Some(files) = &mut self.disk.lock().files {
            add_attachment(files, name, bytes);
        }
    }

    /// Has [`on_exit`] look at this compile. Only an exit handler can tell `exit` from a crash, since
    /// the library handles no signal.
    fn watch_for_exit(self: &Arc<Self>) {
        static IS_REGISTERED: AtomicBool = AtomicBool::new(false);
        if !IS_REGISTERED.swap(true, Relaxed) {
            os::at_exit(on_exit);
        }
        let mut watched = watched_compiles().lock();
        if watched.len() == watched.capacity() {
            watched.retain(|other| other.strong_count() > 0);
        }
        watched.push(Arc::downgrade(self));
    }
}

/// A failed write is ignored. The attachment is still in memory, so only a crash would lack it.
fn add_attachment(files: &mut RunningFiles, name: &str, bytes: &[u8]) {
    _ = files.add(&attachment_file(name), bytes);
}

/// The compiles of this process that may not have ended.
fn watched_compiles() -> &'static Mutex<Vec<Weak<CrashFiles>>> {
    static WATCHED: PerProcess<Mutex<Vec<Weak<CrashFiles>>>> = PerProcess::new();
    WATCHED.get_or_init(|_| Mutex::default())
}

/// Removes the files that are wanted only until the process exits, and notes the exit in those of other
/// threads' compiles. The host is half torn down by now, so this calls none of its code, and waits for no lock.
extern "C" fn on_exit() {
    EXITING_THREAD.store(thread_number(), Relaxed);
    let Some(watched) = watched_compiles().lock_at_exit() else { return };
    for compile in watched.iter().filter_map(Weak::upgrade) {
        if let Some(mut disk) = compile.disk.lock_at_exit() {
            if disk.wanted == WantedFiles::RunningUntilExit {
                disk.state = CaptureState::Exiting;
                if let Some(files) = disk.files.take() {
                    files.remove();
                }
            } else if disk.wanted == WantedFiles::Running
                && disk.is_exit_of_other_thread(&compile.steps)
            {
                if let Some(files) = &mut disk.files {
                    files.set_step(|text| compile.steps.describe_exit(text));
                }
            }
        }
        // Dropping the last reference would drop the host's hooks.
        std::mem::forget(compile);
    }
}
