//! [`Setup`]: the settings, the failure hooks, and the facts about the host that records carry.

use crate::os::locks::Mutex;
use crate::output::host;
use crate::settings::{Layers, Settings};
use shaderdump_format::records::{FailureRecord, Host, HostDetails, VersionInfo};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};

/// A function that the host registered with `on_failure`.
pub(crate) type Hook = Arc<dyn Fn(&Failure<'_>) + Send + Sync>;

/// What the host and the user have set. A change makes a new `Setup`, and a compile keeps the one
/// that it began with.
#[derive(Clone)]
pub(crate) struct Setup {
    pub(crate) layers: Layers,
    pub(crate) hooks: Vec<Hook>,
    pub(crate) build_id: Arc<str>,
    /// The names of the metrics for which a higher value is better.
    pub(crate) higher_is_better: &'static [&'static str],
    /// What the host wants recorded in place of its real command line.
    pub(crate) command_line: Option<Arc<[String]>>,
    /// How many crash trackers want shaders to keep their inputs and attachments.
    pub(crate) trackers: usize,
}

impl Setup {
    pub(crate) fn host(&self) -> Host {
        host::describe(self.command_line.as_deref())
    }

    pub(crate) fn version(&self) -> VersionInfo {
        host::version(&self.build_id)
    }
}

/// A shader's first failure, as given to [`Registry::on_failure`](crate::Registry::on_failure).
#[derive(Clone, Copy, Debug)]
pub struct Failure<'a> {
    pub(crate) record: &'a FailureRecord,
    pub(crate) folder: Option<&'a Path>,
}

impl<'a> Failure<'a> {
    /// The shader's name.
    pub fn shader(&self) -> &'a str {
        &self.record.name
    }

    /// The hash of the shader's input and variant.
    pub fn hash(&self) -> u64 {
        self.record.hash.0
    }

    /// The stage or pass that failed; empty outside of any.
    pub fn stage(&self) -> &'a str {
        &self.record.stage
    }

    /// The error, then each of its sources.
    pub fn errors(&self) -> &'a [String] {
        &self.record.errors
    }

    /// Where the shader was saved. `None` without `FAIL_DUMP_PATH`.
    pub fn folder(&self) -> Option<&'a Path> {
        self.folder
    }
}

/// The JSON of one [`HostDetails`], with all that it was made from.
struct CachedDetails {
    setup: Weak<Setup>,
    settings: Weak<Settings>,
    working_folder: Option<PathBuf>,
    json: Arc<[u8]>,
}

/// Keeps the JSON of the last [`HostDetails`]: the command line, the settings and the build.
///
/// Every compile writes these into its `.stage` file. Serialising them costs more than the rest of
/// that record, and far more if a whole corpus is on the command line.
#[derive(Default)]
pub(crate) struct HostDetailsCache(Mutex<Option<CachedDetails>>);

impl HostDetailsCache {
    /// Returns the cached JSON, unless the setup, the settings or the working folder have changed.
    pub(crate) fn json(&self, setup: &Arc<Setup>, settings: &Arc<Settings>) -> Arc<[u8]> {
        let working_folder = std::env::current_dir().ok();
        let mut last = self.0.lock();
        last.take_if(|known| {
            known.setup.as_ptr() != Arc::as_ptr(setup)
                || known.settings.as_ptr() != Arc::as_ptr(settings)
                || known.working_folder != working_folder
        });
        let known = last.get_or_insert_with(|| {
            let host_details = HostDetails {
                prefix: &setup.layers.prefix,
                settings: settings.describe(),
                host: setup.host(),
                version: setup.version(),
            };
            let json = serde_json::to_vec(&host_details).unwrap_or_default().into();
            CachedDetails {
                setup: Arc::downgrade(setup),
                settings: Arc::downgrade(settings),
                working_folder,
                json,
            }
        });
        known.json.clone()
    }
}
