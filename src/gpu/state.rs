//! What the clones of one `CrashTracker` share.

use super::database::{Database, ShaderId, StoredShader};
use super::markers::History;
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

pub(super) struct Tracker {
    pub(super) registry: &'static Registry,
    pub(super) application: String,
    pub(super) version: String,
    pub(super) memory_limit: usize,
    pub(super) decoder_timeout: Duration,
    pub(super) keys: Mutex<BTreeMap<String, String>>,
    pub(super) markers: Mutex<History>,
    pub(super) database: Mutex<Database>,
    pub(super) latest: Mutex<Option<Arc<Incident>>>,
}

impl Drop for Tracker {
    fn drop(&mut self) {
        self.registry.update(|setup| setup.trackers = setup.trackers.saturating_sub(1));
    }
}

impl Tracker {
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
            markers: Mutex::new(History::new(options.frames)),
            database: Mutex::default(),
            latest: Mutex::default(),
        }))
    }

    pub(super) fn notice(&self, text: &str) {
        self.registry.context().reporter.notice(text);
    }

    /// Changes the database, and keeps it within its limit.
    pub(super) fn store(&self, change: impl FnOnce(&mut Database)) {
        let was_over = {
            let mut database = self.database.lock();
            change(&mut database);
            database.fit(self.memory_limit)
        };
        if was_over {
            let limit = units::size(self.memory_limit as u64);
            self.notice(&format!("the shader database is full at {limit} and drops its oldest entries; raise TrackerOptions::memory_limit"));
        }
    }

    pub(super) fn insert(&self, shader: StoredShader) -> ShaderId {
        let id = shader.id;
        self.store(|database| database.insert(shader));
        id
    }

    pub(super) fn find(&self, is_it: impl Fn(&StoredShader) -> bool) -> Option<StoredShader> {
        self.database
            .lock()
            .shaders
            .values()
            .filter(|shader| is_it(shader))
            .min_by_key(|shader| shader.id.0)
            .cloned()
    }
}

/// For [`CrashTracker::start`](super::CrashTracker::start).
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

    /// The bytes that shaders and debug information may take, by default 256 MiB. The oldest make room.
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

/// How long after a crash a dump, a loss or debug information still belongs to it.
const FRESH_NS: u64 = 60_000_000_000;

/// The two ways to hear of a crash. Each crash has at most one of each.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Witness {
    Dump,
    Loss,
}

pub(super) struct Incident {
    /// Counts the crashes of one tracker, from 1.
    pub(super) number: u32,
    pub(super) folder: OnceBox<Option<PathBuf>>,
    pub(super) record: Mutex<CrashRecord>,
    began_ns: u64,
    has_heard: [AtomicBool; 2],
}

impl Incident {
    pub(super) fn begin(number: u32, witness: Witness, record: CrashRecord) -> Self {
        Self {
            number,
            folder: OnceBox::new(),
            record: Mutex::new(record),
            began_ns: os::now_ns(),
            has_heard: [Witness::Dump, Witness::Loss].map(|each| AtomicBool::new(each == witness)),
        }
    }

    pub(super) fn is_fresh(&self) -> bool {
        os::now_ns().saturating_sub(self.began_ns) < FRESH_NS
    }

    /// Takes `witness` as news of this crash, unless it is too late or one of its kind came before.
    pub(super) fn admits(&self, witness: Witness) -> bool {
        self.is_fresh() && !self.has_heard[witness as usize].swap(true, Relaxed)
    }

    #[cfg(feature = "aftermath")]
    pub(super) fn has_heard(&self, witness: Witness) -> bool {
        self.has_heard[witness as usize].load(Relaxed)
    }
}
