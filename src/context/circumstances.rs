//! The command line, settings and build that each running compile records.
//!
//! Writing them as JSON would cost more than the rest of that record, far more with a corpus on the
//! command line. So the last result is kept while it holds.

use super::setup::Setup;
use crate::os::locks::Mutex;
use crate::settings::Settings;
use shaderdump_format::records::HostDetails;
use std::path::PathBuf;
use std::sync::{Arc, Weak};

struct Known {
    setup: Weak<Setup>,
    settings: Weak<Settings>,
    working_folder: Option<PathBuf>,
    json: Arc<[u8]>,
}

#[derive(Default)]
pub(crate) struct LastCircumstances(Mutex<Option<Known>>);

impl LastCircumstances {
    pub(crate) fn json(&self, setup: &Arc<Setup>, settings: &Arc<Settings>) -> Arc<[u8]> {
        let working_folder = std::env::current_dir().ok();
        let mut last = self.0.lock();
        last.take_if(|known| {
            known.setup.as_ptr() != Arc::as_ptr(setup)
                || known.settings.as_ptr() != Arc::as_ptr(settings)
                || known.working_folder != working_folder
        });
        let known = last.get_or_insert_with(|| {
            let circumstances = HostDetails {
                prefix: &setup.layers.prefix,
                settings: settings.describe(),
                host: setup.host(),
                version: setup.version(),
            };
            let json = serde_json::to_vec(&circumstances).unwrap_or_default().into();
            Known {
                setup: Arc::downgrade(setup),
                settings: Arc::downgrade(settings),
                working_folder,
                json,
            }
        });
        known.json.clone()
    }
}
