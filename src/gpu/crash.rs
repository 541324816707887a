//! A crash folder. What is safest is written first, and the report is rewritten whole after each
//! step, so a step that hangs or kills the process loses nothing before it.

use super::database::{ShaderId, StoredShader};
use super::markers::MarkerId;
use super::state::Tracker;
use super::state::{Incident, Witness};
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

/// A host that loses its device in a loop must not fill the disk.
const MAX_CRASHES: u32 = 64;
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

    /// For the Vulkan layer: the unfinished work may in truth have finished, or not begun.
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

pub(super) enum Event<'a> {
    Dump { extension: &'a str, bytes: &'a [u8] },
    Loss { reason: String, progress: Progress },
}

/// A crash that was reported to a [`CrashTracker`](super::CrashTracker). Its folder is complete
/// already; the methods add to it.
#[derive(Clone)]
pub struct Crash(Slot<(Arc<Tracker>, Arc<Incident>)>);

impl Crash {
    #[inline(always)]
    pub(super) fn none() -> Self {
        Self(Slot::EMPTY)
    }

    pub(super) fn of(tracker: &Arc<Tracker>, incident: Option<Arc<Incident>>) -> Self {
        Self(Slot::new(incident.map(|incident| (tracker.clone(), incident))))
    }

    #[cold]
    pub(super) fn report(tracker: &Arc<Tracker>, event: Event<'_>) -> Self {
        let _error = os::KeptError::new();
        let witness = match event {
            Event::Dump { .. } => Witness::Dump,
            Event::Loss { .. } => Witness::Loss,
        };
        let incident = join_or_begin(tracker, witness);
        if incident.number > MAX_CRASHES {
            tracker.notice(&format!(
                "only the first {MAX_CRASHES} GPU crashes of a process are saved"
            ));
            return Self::none();
        }
        make_folder(tracker, &incident);
        let crash = Self::of(tracker, Some(incident.clone()));
        let resolve = |id: &MarkerId| tracker.markers.lock().resolve(*id).record(*id);
        crash.edit(|draft| match event {
            Event::Dump { extension, bytes } => {
                let name = raw_dump_file(&stem(tracker, &incident), extension);
                draft.record.dump = draft.write(&name, bytes).then_some(name);
            }
            Event::Loss { reason, progress } => {
                draft.record.only_in_flight = progress.only_in_flight;
                let mut unfinished = progress.unfinished.iter().map(resolve);
                (draft.record.reason, draft.record.last_finished) =
                    (Some(reason), progress.last_finished.as_ref().map(resolve));
                (draft.record.first_unfinished, draft.record.other_unfinished) =
                    (unfinished.next(), unfinished.collect());
            }
        });
        crash.save_marked_shaders();
        let debug_info = tracker.database.lock().debug_info.clone();
        crash.edit(|draft| {
            debug_info.iter().for_each(|(id, bytes)| draft.add_file(&debug_info_file(*id), bytes))
        });
        crash
    }

    /// Changes the record, and rewrites the report.
    pub(super) fn edit(&self, change: impl FnOnce(&mut Draft<'_>)) {
        let (Some((tracker, incident)), Some(folder)) = (self.0.get(), self.folder()) else {
            return;
        };
        let _error = os::KeptError::new();
        let faults = {
            let mut record = incident.record.lock();
            let mut draft = Draft::new(&mut record, folder);
            change(&mut draft);
            draft.save()
        };
        if let Some(fault) = faults.first() {
            let text = || format!("{} is not whole: {fault}; make room there", folder.display());
            tracker.registry.context().reporter.once("crash folder", text);
        }
    }

    /// Saves the shaders of the unfinished markers, or of the recent ones if progress is unknown.
    pub(super) fn save_marked_shaders(&self) {
        let Some((_, incident)) = self.0.get() else { return };
        let record = incident.record.lock().clone();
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
        let Some((tracker, _)) = self.0.get().filter(|_| !hashes.is_empty()) else { return };
        let stored = |hash: Hash| tracker.database.lock().shaders.get(&ShaderId(hash.0)).cloned();
        self.edit(|draft| {
            hashes.into_iter().for_each(|hash| draft.add_shader(hash, stored(hash), involvement))
        });
    }

    /// Runs a step that may never return. The report says so until it does, and then why it failed.
    pub(super) fn risk(&self, what: &str, step: impl FnOnce() -> Result<(), String>) -> bool {
        let _error = os::KeptError::new();
        let began = format!("{what} began and did not return");
        self.edit(|draft| draft.record.notes.push(began.clone()));
        let failure = step().err().map(|cause| format!("{what} failed: {cause}"));
        self.edit(|draft| {
            draft.record.notes.retain(|note| *note != began);
            draft.record.notes.extend(failure.clone());
        });
        if let Some(((tracker, _), failure)) = self.0.get().zip(failure.as_ref()) {
            tracker.notice(&format!("{failure}; the rest of the crash is saved"));
        }
        failure.is_none()
    }

    /// The crash's folder. `None` from an empty tracker, and where nothing can be written.
    #[inline(always)]
    pub fn folder(&self) -> Option<&Path> {
        self.0.get()?.1.folder.get()?.as_deref()
    }

    /// Adds a file, such as a log or a wave capture.
    #[inline(always)]
    pub fn add_file(&self, name: &str, bytes: &[u8]) {
        if self.0.get().is_some() {
            self.edit(|draft| draft.add_file(name, bytes));
        }
    }

    /// For the Vulkan layer: says what the report lacks, and why.
    #[doc(hidden)]
    pub fn add_note(&self, note: &str) {
        self.edit(|draft| draft.record.notes.push(note.to_owned()));
    }

    /// Names a shader as involved, and saves it with its products.
    #[inline(always)]
    pub fn add_shader(&self, id: ShaderId) {
        if self.0.get().is_some() {
            self.save_shaders(vec![id.hash()], Involvement::Named);
        }
    }

    /// Runs a decoder of the raw dump on a thread of its own, and saves what it gives under the
    /// dump's name plus `.json`. False if it failed, panicked or took too long; the report says which.
    #[inline(always)]
    pub fn decode<E: Display>(
        &self,
        decoder: impl FnOnce() -> Result<Vec<u8>, E> + Send + 'static,
    ) -> bool {
        let Some((tracker, incident)) = self.0.get() else { return false };
        self.risk("decoding the dump", || {
            let (sender, receiver) = mpsc::channel();
            let decode =
                move || _ = sender.send(host_call(|| decoder().map_err(|error| error.to_string())));
            thread::Builder::new()
                .name("shaderdump decoder".to_owned())
                .spawn(decode)
                .map_err(|error| error.to_string())?;
            let late = |_| format!("it took more than {:?}", tracker.decoder_timeout);
            let json = receiver.recv_timeout(tracker.decoder_timeout).map_err(late)???;
            let dump = incident.record.lock().dump.clone().unwrap_or_else(|| "decoded".to_owned());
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

fn stem(tracker: &Tracker, incident: &Incident) -> String {
    crash_stem(&tracker.application, os::process_id(), incident.number)
}

/// The latest crash if it is fresh and lacks this witness, or else a new one.
fn join_or_begin(tracker: &Tracker, witness: Witness) -> Arc<Incident> {
    let setup = tracker.registry.setup();
    let mut latest = tracker.latest.lock();
    if let Some(incident) = latest.as_ref().filter(|incident| incident.admits(witness)) {
        return incident.clone();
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
    let number = latest.as_ref().map_or(1, |incident| incident.number.saturating_add(1));
    latest.insert(Arc::new(Incident::begin(number, witness, record))).clone()
}

/// Holds no lock, since finding a place may call the host's sink. Of two racing threads one wins.
fn make_folder(tracker: &Tracker, incident: &Incident) {
    if incident.folder.get().is_some() {
        return;
    }
    let (setup, context) = (tracker.registry.setup(), tracker.registry.context());
    let create = |parent: &Path| {
        let made = files::first_free(1, |claim| {
            let folder = parent.join(crash_folder(&stem(tracker, incident), claim));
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
    match (incident.folder.set(Box::new(folder.clone())), folder) {
        (Ok(()), Some(folder)) => {
            tracker.notice(&format!("a GPU crash is saved in {}", folder.display()))
        }
        (Err(_), Some(spare)) => _ = fs::remove_dir(spare),
        (_, None) => {}
    }
}

/// A record being changed, and the folder that its files go to.
pub(super) struct Draft<'a> {
    pub(super) record: &'a mut CrashRecord,
    folder: &'a Path,
    faults: Vec<String>,
}

impl<'a> Draft<'a> {
    pub(super) fn new(record: &'a mut CrashRecord, folder: &'a Path) -> Self {
        Self { record, folder, faults: Vec::new() }
    }

    /// `path` is a safe name, or safe names joined by `/`. One that is there already stays.
    pub(super) fn write(&mut self, path: &str, bytes: &[u8]) -> bool {
        let (below, name) = path.rsplit_once('/').unwrap_or(("", path));
        let folder = self.folder.join(below);
        let written = files::in_folder(&folder, || files::publish(&folder, name, bytes));
        self.check(path, written)
    }

    fn check(&mut self, path: &str, written: io::Result<()>) -> bool {
        if let Some(error) =
            written.as_ref().err().filter(|error| error.kind() != io::ErrorKind::AlreadyExists)
        {
            self.faults.push(format!("{path} could not be written: {error}"));
        }
        written.is_ok()
    }

    pub(super) fn add_file(&mut self, name: &str, bytes: &[u8]) {
        let is_decoded_dump =
            self.record.dump.as_deref().map(decoded_file).as_deref() == Some(name);
        let name = if is_decoded_dump { name.to_owned() } else { added_file(name) };
        if self.write(&name, bytes) {
            self.record.files.push(name);
        }
    }

    pub(super) fn add_shader(
        &mut self,
        hash: Hash,
        stored: Option<StoredShader>,
        involvement: Involvement,
    ) {
        if let Some(known) = self.record.shaders.iter_mut().find(|shader| shader.hash == hash) {
            known.involvement = involvement.min(known.involvement);
        } else {
            let mut shader = CrashShader {
                hash,
                name: stored.as_ref().map(|stored| stored.name.clone()),
                involvement,
                files: Vec::new(),
            };
            for stored in stored.iter() {
                for (name, bytes) in stored.products() {
                    let path = product_path(&stored.name, hash, name);
                    shader.files.extend(self.write(&path, bytes).then_some(path));
                }
            }
            self.record.shaders.push(shader);
        }
        self.record.shaders.sort_by_key(|shader| shader.involvement);
    }

    /// Rewrites the report, and gives what could not be written.
    pub(super) fn save(mut self) -> Vec<String> {
        self.record.notes.extend(self.faults.iter().cloned());
        let json = serde_json::to_vec_pretty(self.record).unwrap_or_default();
        for (name, bytes) in [(CRASH_RECORD, json), (CRASH_TEXT, self.record.text().into_bytes())] {
            self.check(
                name,
                files::in_folder(self.folder, || files::amend(self.folder, name, &bytes)),
            );
        }
        self.faults
    }
}
