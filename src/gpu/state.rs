//! The state behind the handles `CrashTracker` and `Crash`, and the options that a tracker starts with.

use super::database::{ShaderDatabase, ShaderId, StoredShader};
use super::markers::MarkerHistory;
use crate::os;
use crate::os::locks::Mutex;
use crate::registry::Registry;
use once_cell::race::OnceBox;
use shaderdump_format::crash::CrashRecord;
use shaderdump_format::text::units;
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

/// The options of [`CrashTracker::start`](super::CrashTracker::start).
#[derive(Clone, Copy, Debug)]
pub struct TrackerOptions<'a> {
    pub(super) application: &'a str,
    pub(super) version: &'a str,
    pub(super) frames: usize,
    pub(super) memory_limit: usize,
    pub(super) decoder_timeout: Duration,
}

impl<'a> TrackerOptions<'a> {
    /// Names the application and its version in every crash.
    pub const fn new(application: &'a str, version: &'a str) -> Self {
        Self {
            application,
            version,
            frames: 4,
            memory_limit: 256 << 20,
            decoder_timeout: Duration::from_secs(10),
        }
    }

    /// How many frames of markers are kept, the current one included: by default 4, at most 1024.
    #[must_use]
    pub const fn frames(self, frames: usize) -> Self {
        Self { frames, ..self }
    }

    /// The bytes that shaders and debug information may take, by default 256 MiB. Past the limit,
    /// the oldest entries are dropped.
    #[must_use]
    pub const fn memory_limit(self, bytes: usize) -> Self {
        Self { memory_limit: bytes, ..self }
    }

    /// How long [`Crash::decode`](super::Crash::decode) waits, by default 10 seconds.
    #[must_use]
    pub const fn decoder_timeout(self, timeout: Duration) -> Self {
        Self { decoder_timeout: timeout, ..self }
    }
}

/// What the clones of one `CrashTracker` share.
pub(super) struct TrackerState {
    pub(super) registry: &'static Registry,
    pub(super) application: String,
    pub(super) version: String,
    pub(super) memory_limit: usize,
    pub(super) decoder_timeout: Duration,
    /// What the application has set with `CrashTracker::describe`.
    pub(super) keys: Mutex<BTreeMap<String, String>>,
    pub(super) markers: Mutex<MarkerHistory>,
    pub(super) database: Mutex<ShaderDatabase>,
    pub(super) latest_crash: Mutex<Option<Arc<CrashState>>>,
}

impl Drop for TrackerState {
    fn drop(&mut self) {
        self.registry.update(|setup| setup.trackers = setup.trackers.saturating_sub(1));
    }
}

impl TrackerState {
    /// Returns `None` in a process on the deny list. The registry counts its trackers, since its
    /// shaders must keep their inputs while there is one.
    #[cold]
    pub(super) fn start(
        registry: &'static Registry,
        options: TrackerOptions<'_>,
    ) -> Option<Arc<Self>> {
        if registry.setup().layers.denied {
            return None;
        }
        registry.update(|setup| setup.trackers += 1);
        Some(Arc::new(Self {
            registry,
            application: options.application.to_owned(),
            version: options.version.to_owned(),
            memory_limit: options.memory_limit,
            decoder_timeout: options.decoder_timeout,
            keys: Mutex::default(),
            markers: Mutex::new(MarkerHistory::new(options.frames)),
            database: Mutex::default(),
            latest_crash: Mutex::default(),
        }))
    }

    pub(super) fn notice(&self, text: &str) {
        self.registry.context().reporter.notice(text);
    }

    /// Changes the database, and then drops its oldest entries if it is over the memory limit.
    pub(super) fn edit_database(&self, change: impl FnOnce(&mut ShaderDatabase)) {
        let was_over = {
            let mut database = self.database.lock();
            change(&mut database);
            database.evict_to(self.memory_limit)
        };
        if was_over {
            let limit = units::size(self.memory_limit as u64);
            self.notice(&format!("the shader database is full at {limit} and drops its oldest entries; raise TrackerOptions::memory_limit"));
        }
    }

    pub(super) fn add_shader(&self, shader: StoredShader) -> ShaderId {
        let id = shader.id;
        self.edit_database(|database| database.insert(shader));
        id
    }

    /// Returns the matching shader with the lowest id.
    pub(super) fn find_shader(
        &self,
        matches: impl Fn(&StoredShader) -> bool,
    ) -> Option<StoredShader> {
        self.database
            .lock()
            .shaders
            .values()
            .filter(|shader| matches(shader))
            .min_by_key(|shader| shader.id.0)
            .cloned()
    }
}

/// For this long after a crash is first reported, a dump, a loss or debug information belongs to it.
const RECENT_NS: u64 = 60_000_000_000;

/// The two ways in which a tracker learns of a crash. They may come in either order and on different
/// threads, and each crash has at most one of each.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum CrashSource {
    /// The driver handed over a crash dump.
    Dump,
    /// The application reported a lost device.
    Loss,
}

/// One GPU crash, which the clones of a `Crash` share.
pub(super) struct CrashState {
    /// Counts the crashes of one tracker, from 1.
    pub(super) number: u32,
    /// Unset until a thread has tried to create the folder, and `None` if that failed.
    pub(super) folder: OnceBox<Option<PathBuf>>,
    pub(super) record: Mutex<CrashRecord>,
    began_ns: u64,
    /// Indexed by [`CrashSource`].
    has_source: [AtomicBool; 2],
}

impl CrashState {
    pub(super) fn new(number: u32, source: CrashSource, record: CrashRecord) -> Self {
        let sources = [CrashSource::Dump, CrashSource::Loss];
        Self {
            number,
            folder: OnceBox::new(),
            record: Mutex::new(record),
            began_ns: os::now_ns(),
            has_source: sources.map(|each| AtomicBool::new(each == source)),
        }
    }

    pub(super) fn is_recent(&self) -> bool {
        os::now_ns().saturating_sub(self.began_ns) < RECENT_NS
    }

    /// Counts a report from `source` as part of this crash. Returns false if the crash is too old or
    /// already has that source, and the report is then of a new crash.
    pub(super) fn try_add_source(&self, source: CrashSource) -> bool {
        self.is_recent() && !self.has_source[source as usize].swap(true, Relaxed)
    }

    #[cfg(feature = "aftermath")]
    pub(super) fn has_source(&self, source: CrashSource) -> bool {
        self.has_source[source as usize].load(Relaxed)
    }
}
