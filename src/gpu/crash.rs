//! A crash folder. What is safest is written first, and the report is rewritten whole after each
//! step, so a step that hangs or kills the process loses nothing before it.

use super::database::{StoredShader, debug_info_file};
use super::tracker::Tracker;
use super::{MarkerId, ShaderId};
use crate::format::crash::{
    CRASH_PREFIX, CRASH_RECORD, CRASH_TEXT, CrashRecord, CrashShader, Involvement,
};
use crate::format::hash::Hash;
use crate::format::names::{claim_suffix, safe, safe_extension, shader_stem};
use crate::format::{self, crash::MarkerRecord};
use crate::gate::Slot;
use crate::host_call::host_call;
use crate::os;
use crate::os::locks::Mutex;
use crate::output::{files, host};
use once_cell::race::OnceBox;
use std::fmt::{self, Display};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, mpsc};
use std::{fs, io, thread};

/// A host that loses its device in a loop must not fill the disk.
const MAX_CRASHES: u32 = 64;
const RECENT_MARKERS: u64 = 32;
/// How long after a crash a dump, a loss or debug information still belongs to it.
const FRESH_NS: u64 = 60_000_000_000;

/// How far the GPU got, as breadcrumbs tell. The default says that nothing is known.
#[derive(Clone, Debug, Default)]
pub struct Progress {
    last_finished: Option<MarkerId>,
    unfinished: Vec<MarkerId>,
}

impl Progress {
    /// The last marker whose work is done.
    #[must_use]
    pub fn finished(self, marker: MarkerId) -> Self {
        Self { last_finished: Some(marker), ..self }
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

/// The parts of a crash.
const DUMP: usize = 0;
const LOSS: usize = 1;

/// One crash: at most one dump and one loss.
pub(super) struct Incident {
    number: u32,
    began_ns: u64,
    has: [AtomicBool; 2],
    folder: OnceBox<Option<PathBuf>>,
    record: Mutex<CrashRecord>,
}

impl Incident {
    pub(super) fn is_fresh(&self) -> bool {
        os::now_ns().saturating_sub(self.began_ns) < FRESH_NS
    }
}

/// A crash that was reported to a [`CrashTracker`](super::CrashTracker). Its folder is complete
/// already; the methods add to it.
#[derive(Clone)]
pub struct Crash(Slot<(Arc<Tracker>, Arc<Incident>)>);

/// A record being changed, and the folder that its files go to.
pub(super) struct Draft<'a> {
    pub(super) record: &'a mut CrashRecord,
    folder: &'a Path,
    faults: Vec<String>,
}

impl Draft<'_> {
    /// `path` is a safe name, or safe names joined by `/`. One that is there already stays.
    fn write(&mut self, path: &str, bytes: &[u8]) -> bool {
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
        let is_ours = [CRASH_RECORD, CRASH_TEXT].iter().any(|ours| name.eq_ignore_ascii_case(ours));
        let name = match name.rsplit_once('.') {
            _ if self.record.dump.as_ref().is_some_and(|dump| name == format!("{dump}.json")) => {
                name.to_owned()
            }
            Some((stem, extension)) => format!(
                "{}{}.{}",
                if is_ours { "other-" } else { "" },
                safe(stem),
                safe_extension(extension)
            ),
            None => safe(name),
        };
        if self.write(&name, bytes) {
            self.record.files.push(name);
        }
    }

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
            for stored in stored.iter() {
                for (name, bytes) in stored.products() {
                    let path = format!("shaders/{}/{name}", shader_stem(&stored.name, hash));
                    shader.files.extend(self.write(&path, bytes).then_some(path));
                }
            }
            self.record.shaders.push(shader);
        }
        self.record.shaders.sort_by_key(|shader| shader.involvement);
    }

    fn save(&mut self) {
        self.record.notes.extend(self.faults.iter().cloned());
        let json = serde_json::to_vec_pretty(self.record).unwrap_or_default();
        for (name, bytes) in [(CRASH_RECORD, json), (CRASH_TEXT, self.record.text().into_bytes())] {
            self.check(
                name,
                files::in_folder(self.folder, || files::amend(self.folder, name, &bytes)),
            );
        }
    }
}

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
        let incident =
            join_or_begin(tracker, if matches!(event, Event::Loss { .. }) { LOSS } else { DUMP });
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
                let name = format!("{}.{}", stem(tracker, &incident), safe_extension(extension));
                draft.record.dump = draft.write(&name, bytes).then_some(name);
            }
            Event::Loss { reason, progress } => {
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
        let faults = {
            let mut draft =
                Draft { record: &mut incident.record.lock(), folder, faults: Vec::new() };
            change(&mut draft);
            draft.save();
            draft.faults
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
            self.add_file(&format!("{dump}.json"), &json);
            Ok(())
        })
    }
}

#[cfg(feature = "aftermath")]
impl super::CrashTracker {
    /// The crash whose loss was just reported. If none was, this reports it.
    pub(super) fn latest_loss(&self) -> Crash {
        let Some(tracker) = self.live() else { return Crash::none() };
        let latest = tracker.latest.lock().clone();
        match latest.filter(|incident| incident.is_fresh() && incident.has[LOSS].load(Relaxed)) {
            Some(incident) => Crash::of(tracker, Some(incident)),
            None => self.device_lost("the device was lost", Progress::default()),
        }
    }
}

impl fmt::Debug for Crash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Crash").field(&self.folder()).finish()
    }
}

fn stem(tracker: &Tracker, incident: &Incident) -> String {
    format!("{}-{}-{}", safe(&tracker.application), os::process_id(), incident.number)
}

/// The latest crash if it is fresh and lacks this `part`, or else a new one.
fn join_or_begin(tracker: &Tracker, part: usize) -> Arc<Incident> {
    let build_id = tracker.registry.setup().build_id.clone();
    let mut latest = tracker.latest.lock();
    if let Some(incident) = latest
        .as_ref()
        .filter(|incident| incident.is_fresh() && !incident.has[part].swap(true, Relaxed))
    {
        return incident.clone();
    }
    let markers = tracker.markers.lock();
    let record = CrashRecord {
        format: format::VERSION,
        time: os::time_stamp(),
        host: host::describe(),
        version: host::version(&build_id),
        application: tracker.application.clone(),
        application_version: tracker.version.clone(),
        description: tracker.keys.lock().clone(),
        frame: markers.frame,
        recent: markers.recent(RECENT_MARKERS),
        ..CrashRecord::default()
    };
    let number = latest.as_ref().map_or(1, |incident| incident.number.saturating_add(1));
    let has = [DUMP, LOSS].map(|at| AtomicBool::new(at == part));
    latest
        .insert(Arc::new(Incident {
            number,
            began_ns: os::now_ns(),
            has,
            folder: OnceBox::new(),
            record: Mutex::new(record),
        }))
        .clone()
}

/// Holds no lock, since finding a place may call the host's sink. Of two racing threads one wins.
fn make_folder(tracker: &Tracker, incident: &Incident) {
    if incident.folder.get().is_some() {
        return;
    }
    let (setup, context) = (tracker.registry.setup(), tracker.registry.context());
    let create = |parent: &Path| {
        let made = files::first_free(1, |claim| {
            let folder = parent.join(format!(
                "{CRASH_PREFIX}{}{}",
                stem(tracker, incident),
                claim_suffix(claim)
            ));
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
