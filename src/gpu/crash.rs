//! Writes a crash folder.
//!
//! A process whose GPU has crashed may die at any moment, often inside the driver. So what is safest
//! to get is written first: the raw dump or the report, then the shaders, then debug information. Each
//! step is a [`Crash::edit`], which ends by replacing the whole report atomically. A step that hangs or
//! kills the process therefore loses nothing that came before it.
//!
//! A step that calls the driver or a decoder goes through [`Crash::run_risky_step`]. If the fault query
//! segfaults, for example, the report is left with the note "the device fault query began and did not
//! return".

use super::database::{ShaderId, StoredShader};
use super::markers::MarkerId;
use super::state::{CrashSource, CrashState, TrackerState};
use crate::gate::Slot;
use crate::host_call::host_call;
use crate::os;
use crate::output::files;
use shaderdump_format::crash::{CrashRecord, CrashShader, Involvement, MarkerRecord};
use shaderdump_format::hash::Hash;
use shaderdump_format::names::{
    CRASH_RECORD, CRASH_TEXT, added_file, crash_folder, crash_stem, debug_info_file, decoded_file,
    product_path, raw_dump_file,
};
use std::fmt::{self, Display};
use std::path::Path;
use std::sync::{Arc, mpsc};
use std::{fs, io, thread};

/// Keeps a host that loses its device in a loop from filling the disk.
const MAX_CRASHES: u32 = 64;
/// How many of the latest markers a report lists.
const RECENT_MARKERS: u64 = 32;

/// How far the GPU got, as breadcrumbs tell. The default says that nothing is known.
#[derive(Clone, Debug, Default)]
pub struct Progress {
    last_finished: Option<MarkerId>,
    unfinished: Vec<MarkerId>,
    only_in_flight: bool,
}

impl Progress {
    /// The last marker whose work is done.
    #[must_use]
    pub fn finished(self, marker: MarkerId) -> Self {
        Self { last_finished: Some(marker), ..self }
    }

    /// Says that the unfinished work is only known to have been submitted, and so may have finished
    /// or not begun. This is for the Vulkan layer.
    #[doc(hidden)]
    #[must_use]
    pub fn only_in_flight(self, only_in_flight: bool) -> Self {
        Self { only_in_flight, ..self }
    }

    /// Adds a marker whose work is not done. Add the earliest first.
    #[must_use]
    pub fn unfinished(mut self, marker: MarkerId) -> Self {
        self.unfinished.push(marker);
        self
    }
}

/// A report from one [`CrashSource`], with what that source knows.
pub(super) enum CrashEvent<'a> {
    Dump { extension: &'a str, bytes: &'a [u8] },
    Loss { reason: String, progress: Progress },
}

/// A crash that was reported to a [`CrashTracker`](super::CrashTracker). Its folder is already
/// written, and the methods add to that folder.
#[derive(Clone)]
pub struct Crash(Slot<(Arc<TrackerState>, Arc<CrashState>)>);

impl Crash {
    #[inline(always)]
    pub(super) fn none() -> Self {
        Self(Slot::EMPTY)
    }

    pub(super) fn new(tracker: &Arc<TrackerState>, state: Arc<CrashState>) -> Self {
        Self(Slot::new(Some((tracker.clone(), state))))
    }

    /// Adds `event` to the crash that it belongs to, which may be a new one, and writes the folder.
    #[cold]
    pub(super) fn report(tracker: &Arc<TrackerState>, event: CrashEvent<'_>) -> Self {
        let _error = os::KeptError::new();
        let source = match event {
            CrashEvent::Dump { .. } => CrashSource::Dump,
            CrashEvent::Loss { .. } => CrashSource::Loss,
        };
        let state = join_or_begin(tracker, source);
        if state.number > MAX_CRASHES {
            tracker.notice(&format!(
                "only the first {MAX_CRASHES} GPU crashes of a process are saved"
            ));
            return Self::none();
        }
        make_folder(tracker, &state);
        let crash = Self::new(tracker, state.clone());
        let resolve = |id: &MarkerId| tracker.markers.lock().resolve(*id).into_record(*id);
        crash.edit(|edit| match event {
            CrashEvent::Dump { extension, bytes } => {
                let name = raw_dump_file(&stem(tracker, &state), extension);
                let is_written = edit.write(&name, bytes);
                edit.record.dump = is_written.then_some(name);
            }
            CrashEvent::Loss { reason, progress } => {
                let mut unfinished = progress.unfinished.iter().map(resolve);
                edit.record.only_in_flight = progress.only_in_flight;
                edit.record.reason = Some(reason);
                edit.record.last_finished = progress.last_finished.as_ref().map(resolve);
                edit.record.first_unfinished = unfinished.next();
                edit.record.other_unfinished = unfinished.collect();
            }
        });
        crash.save_marked_shaders();
        let debug_info = tracker.database.lock().debug_info.clone();
        crash.edit(|edit| {
            for (id, bytes) in &debug_info {
                edit.add_file(&debug_info_file(*id), bytes);
            }
        });
        crash
    }

    /// Runs `change` with the record locked, and then rewrites the report. If the crash has no
    /// folder, `change` does not run.
    pub(super) fn edit(&self, change: impl FnOnce(&mut CrashEdit<'_>)) {
        let (Some((tracker, state)), Some(folder)) = (self.0.get(), self.folder()) else {
            return;
        };
        let _error = os::KeptError::new();
        let errors = {
            let mut record = state.record.lock();
            let mut edit = CrashEdit { record: &mut record, folder, errors: Vec::new() };
            change(&mut edit);
            edit.save()
        };
        if let Some(error) = errors.first() {
            let text = || format!("{} is not whole: {error}; make room there", folder.display());
            tracker.registry.context().reporter.once("crash folder", text);
        }
    }

    /// Saves the shaders of the unfinished markers, or of the recent ones if progress is unknown.
    pub(super) fn save_marked_shaders(&self) {
        let Some((_, state)) = self.0.get() else { return };
        let record = state.record.lock().clone();
        let unfinished = record.first_unfinished.iter().chain(&record.other_unfinished);
        let (markers, involvement): (Vec<&MarkerRecord>, _) = match record.knows_progress() {
            true => (
                unfinished.chain(record.checkpoints.iter().map(|at| &at.marker)).collect(),
                Involvement::Unfinished,
            ),
            false => (record.recent.iter().rev().collect(), Involvement::Recent),
        };
        self.save_shaders(
            markers.iter().flat_map(|marker| marker.shaders.clone()).collect(),
            involvement,
        );
    }

    fn save_shaders(&self, hashes: Vec<Hash>, involvement: Involvement) {
        let Some((tracker, _)) = self.0.get() else { return };
        if hashes.is_empty() {
            return;
        }
        let stored = |hash: Hash| tracker.database.lock().shaders.get(&ShaderId(hash.0)).cloned();
        self.edit(|edit| {
            for hash in hashes {
                edit.add_shader(hash, stored(hash), involvement);
            }
        });
    }

    /// Runs a step that may hang or kill the process, and returns whether the step succeeded. While
    /// `step` runs, the report has a note that it did not return. If it fails, a note gives the cause.
    pub(super) fn run_risky_step(
        &self,
        what: &str,
        step: impl FnOnce() -> Result<(), String>,
    ) -> bool {
        let _error = os::KeptError::new();
        let began = format!("{what} began and did not return");
        self.edit(|edit| edit.record.notes.push(began.clone()));
        let failure = step().err().map(|cause| format!("{what} failed: {cause}"));
        self.edit(|edit| {
            edit.record.notes.retain(|note| *note != began);
            edit.record.notes.extend(failure.clone());
        });
        if let (Some((tracker, _)), Some(failure)) = (self.0.get(), &failure) {
            tracker.notice(&format!("{failure}; the rest of the crash is saved"));
        }
        failure.is_none()
    }

    /// The crash's folder. `None` from an empty tracker, and where nothing can be written.
    #[inline(always)]
    pub fn folder(&self) -> Option<&Path> {
        let (_, state) = self.0.get()?;
        state.folder.get()?.as_deref()
    }

    /// Adds a file, such as a log or a wave capture.
    #[inline(always)]
    pub fn add_file(&self, name: &str, bytes: &[u8]) {
        if self.0.get().is_some() {
            self.edit(|edit| edit.add_file(name, bytes));
        }
    }

    /// Adds a note on what the report lacks, and why. This is for the Vulkan layer.
    #[doc(hidden)]
    pub fn add_note(&self, note: &str) {
        self.edit(|edit| edit.record.notes.push(note.to_owned()));
    }

    /// Names a shader as involved, and saves it with its products.
    #[inline(always)]
    pub fn add_shader(&self, id: ShaderId) {
        if self.0.get().is_some() {
            self.save_shaders(vec![id.hash()], Involvement::Named);
        }
    }

    /// Runs a decoder of the raw dump on a thread of its own, and saves the result under the
    /// dump's name plus `.json`. Returns false if the decoder failed, panicked or took too long, and
    /// the report then says which.
    #[inline(always)]
    pub fn decode<E: Display>(
        &self,
        decoder: impl FnOnce() -> Result<Vec<u8>, E> + Send + 'static,
    ) -> bool {
        let Some((tracker, state)) = self.0.get() else { return false };
        self.run_risky_step("decoding the dump", || {
            let (sender, receiver) = mpsc::channel();
            let decode =
                move || _ = sender.send(host_call(|| decoder().map_err(|error| error.to_string())));
            thread::Builder::new()
                .name("shaderdump decoder".to_owned())
                .spawn(decode)
                .map_err(|error| error.to_string())?;
            let late = |_| format!("it took more than {:?}", tracker.decoder_timeout);
            // The three errors are a time-out, a panic, and the decoder's own error.
            let json = receiver.recv_timeout(tracker.decoder_timeout).map_err(late)???;
            let dump = state.record.lock().dump.clone().unwrap_or_else(|| "decoded".to_owned());
            self.add_file(&decoded_file(&dump), &json);
            Ok(())
        })
    }
}

impl fmt::Debug for Crash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Crash").field(&self.folder()).finish()
    }
}

fn stem(tracker: &TrackerState, state: &CrashState) -> String {
    crash_stem(&tracker.application, os::process_id(), state.number)
}

/// Returns the latest crash if that is recent and has no report from `source` yet. Otherwise this
/// begins a new crash.
fn join_or_begin(tracker: &TrackerState, source: CrashSource) -> Arc<CrashState> {
    let setup = tracker.registry.setup();
    let mut latest = tracker.latest_crash.lock();
    if let Some(state) = &*latest {
        if state.try_add_source(source) {
            return state.clone();
        }
    }
    let markers = tracker.markers.lock();
    let record = CrashRecord {
        format: shaderdump_format::VERSION,
        time: os::time_stamp(),
        host: setup.host(),
        version: setup.version(),
        application: tracker.application.clone(),
        application_version: tracker.version.clone(),
        description: tracker.keys.lock().clone(),
        frame: markers.frame,
        recent: markers.recent(RECENT_MARKERS),
        ..CrashRecord::default()
    };
    let number = latest.as_ref().map_or(1, |state| state.number.saturating_add(1));
    latest.insert(Arc::new(CrashState::new(number, source, record))).clone()
}

/// Creates the crash's folder, unless that has been tried. No lock is held, since finding a place may
/// call the host's sink. So two threads may each create a folder, and the loser removes its own.
fn make_folder(tracker: &TrackerState, state: &CrashState) {
    if state.folder.get().is_some() {
        return;
    }
    let (setup, context) = (tracker.registry.setup(), tracker.registry.context());
    let create = |parent: &Path| {
        let made = files::first_free(1, |claim| {
            let folder = parent.join(crash_folder(&stem(tracker, state), claim));
            fs::create_dir(&folder).map(|()| folder)
        });
        made.map(|(_, folder)| folder)
    };
    let folder = match &setup.layers.common.fail_dump_path {
        Some(wanted) => context.failures.write_in(wanted, create),
        None => context.run(&setup).and_then(|run| {
            run.report(files::in_folder(&run.folder, || create(&run.folder)).map_err(Into::into))
        }),
    };
    match (state.folder.set(Box::new(folder.clone())), folder) {
        (Ok(()), Some(folder)) => {
            tracker.notice(&format!("a GPU crash is saved in {}", folder.display()))
        }
        (Err(_), Some(spare)) => _ = fs::remove_dir(spare),
        (_, None) => {}
    }
}

/// One change to a crash: the locked record, and the folder that files go to.
pub(super) struct CrashEdit<'a> {
    pub(super) record: &'a mut CrashRecord,
    folder: &'a Path,
    /// One message for each file that could not be written.
    errors: Vec<String>,
}

impl CrashEdit<'_> {
    /// Writes a file, and returns whether it did. `path` is a safe file name, or several joined by `/`.
    /// A file that already exists is left as it is, and that is no error.
    fn write(&mut self, path: &str, bytes: &[u8]) -> bool {
        let (below, name) = path.rsplit_once('/').unwrap_or(("", path));
        let folder = self.folder.join(below);
        let written = files::in_folder(&folder, || files::publish(&folder, name, bytes));
        self.check(path, written)
    }

    fn check(&mut self, path: &str, written: io::Result<()>) -> bool {
        let Err(error) = written else { return true };
        if error.kind() != io::ErrorKind::AlreadyExists {
            self.errors.push(format!("{path} could not be written: {error}"));
        }
        false
    }

    /// Writes a file and lists it in the record. `added_file` makes the name safe, except that the
    /// decoded dump keeps the name that goes with the raw dump.
    pub(super) fn add_file(&mut self, name: &str, bytes: &[u8]) {
        let is_decoded_dump =
            self.record.dump.as_deref().map(decoded_file).as_deref() == Some(name);
        let name = if is_decoded_dump { name.to_owned() } else { added_file(name) };
        if self.write(&name, bytes) {
            self.record.files.push(name);
        }
    }

    /// Lists a shader in the record, and writes its products. `stored` is `None` if the database lacks
    /// the shader. A shader that is already listed keeps the stronger of its two involvements.
    fn add_shader(&mut self, hash: Hash, stored: Option<StoredShader>, involvement: Involvement) {
        if let Some(known) = self.record.shaders.iter_mut().find(|shader| shader.hash == hash) {
            known.involvement = involvement.min(known.involvement);
        } else {
            let mut shader = CrashShader {
                hash,
                name: stored.as_ref().map(|stored| stored.name.clone()),
                involvement,
                files: Vec::new(),
            };
            if let Some(stored) = &stored {
                for (name, bytes) in stored.products() {
                    let path = product_path(&stored.name, hash, name);
                    if self.write(&path, bytes) {
                        shader.files.push(path);
                    }
                }
            }
            self.record.shaders.push(shader);
        }
        self.record.shaders.sort_by_key(|shader| shader.involvement);
    }

    /// Rewrites the report, and returns the errors of this edit.
    fn save(mut self) -> Vec<String> {
        self.record.notes.extend(self.errors.iter().cloned());
        let json = serde_json::to_vec_pretty(self.record).unwrap_or_default();
        for (name, bytes) in [(CRASH_RECORD, json), (CRASH_TEXT, self.record.text().into_bytes())] {
            self.check(
                name,
                files::in_folder(self.folder, || files::amend(self.folder, name, &bytes)),
            );
        }
        self.errors
    }
}
