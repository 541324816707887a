//! What the clones of one `CrashTracker` share.

use super::database::{Database, ShaderId, StoredShader};
use super::incident::Incident;
use super::markers::History;
use super::options::TrackerOptions;
use crate::os::locks::Mutex;
use crate::registry::Registry;
use shaderdump_format::text::units;
use std::collections::BTreeMap;
use std::sync::Arc;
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
