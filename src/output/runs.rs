//! Finds a folder for the run on first use, and a new one when the settings move it.

use super::budget::Budget;
use super::files::{self, TempFallback};
use super::{Reporter, Run, host};
use crate::os;
use crate::os::locks::Mutex;
use crate::settings::Settings;
use shaderdump_format::names::run_folder;
use shaderdump_format::records::RunRecord;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

/// Where the settings put a run.
#[derive(Clone, PartialEq, Eq)]
struct Place {
    /// `None` for the default base.
    parent: Option<PathBuf>,
    own_folder: bool,
}

impl Place {
    fn of(settings: &Settings) -> Self {
        match &settings.output_folder {
            Some(exact) => Self { parent: Some(exact.clone()), own_folder: false },
            None => Self { parent: settings.dir.clone(), own_folder: !settings.shared_folder },
        }
    }
}

pub(crate) struct Runs {
    /// A place with no run had no folder that took writes.
    current: Mutex<Option<(Place, Option<Arc<Run>>)>>,
    budget: Arc<Budget>,
    fallback: Arc<TempFallback>,
    reporter: Arc<Reporter>,
}

impl Runs {
    pub(crate) fn new(fallback: Arc<TempFallback>, reporter: Arc<Reporter>) -> Self {
        Self { current: Mutex::default(), budget: Arc::default(), fallback, reporter }
    }

    /// The run for `settings`, started if need be.
    pub(crate) fn get(
        &self,
        settings: &Settings,
        prefix: &str,
        build_id: &str,
        command_line: Option<&[String]>,
    ) -> Option<Arc<Run>> {
        let place = Place::of(settings);
        let mut current = self.current.lock();
        let mut notice = None;
        if current.as_ref().is_none_or(|(known, _)| *known != place) {
            let record = RunRecord {
                format: shaderdump_format::VERSION,
                started: os::time_stamp(),
                host: host::describe(command_line),
                version: host::version(build_id),
                prefix: prefix.to_owned(),
                settings: settings.describe(),
                own_folder: place.own_folder,
            };
            let (run, text) = self.start(&place, record);
            *current = Some((place, run.map(Arc::new)));
            notice = Some(text);
        }
        let run = current.as_ref().and_then(|(_, run)| run.clone());
        drop(current);
        if let Some(run) = &run {
            run.max_bytes.store(settings.max_bytes(), Relaxed);
        }
        if let Some(text) = notice {
            self.reporter.always(&text);
        }
        run
    }

    /// The run, and the one line that says where it is.
    fn start(&self, place: &Place, mut record: RunRecord) -> (Option<Run>, String) {
        if os::BARE {
            let notice =
                "nothing is dumped: this target has no files; dump to `ods`, and set a sink";
            return (None, notice.to_owned());
        }
        let cause = match place.parent.clone().or_else(crate::machine::default_base) {
            None => "there is no home folder".to_owned(),
            Some(parent) => match self.start_in(&parent, &record) {
                Ok(run) => {
                    let notice = format!("dumping to {}", run.folder.display());
                    return (Some(run), notice);
                }
                Err(error) => format!("{} cannot be written: {error}", parent.display()),
            },
        };
        record.own_folder = true;
        let remedy = "set DIR to a folder that can be written";
        match self.fallback.folder().and_then(|temp| self.start_in(&temp, &record)) {
            Ok(mut run) => {
                run.private_parent = run.folder.parent().map(Path::to_owned);
                let notice =
                    format!("dumping to {}, because {cause}; {remedy}", run.folder.display());
                (Some(run), notice)
            }
            Err(error) => (
                None,
                format!(
                    "nothing is dumped: {cause}, and the temp folder failed too: {error}; {remedy}"
                ),
            ),
        }
    }

    fn start_in(&self, parent: &Path, record: &RunRecord) -> io::Result<Run> {
        fs::create_dir_all(parent)?;
        let mut folder = parent.to_owned();
        if record.own_folder {
            (_, folder) = files::first_free(1, |claim| {
                let folder = parent.join(run_folder(&record.host.exe, record.host.pid, claim));
                fs::create_dir(&folder).map(|()| folder)
            })?;
        }
        let json = serde_json::to_vec_pretty(record)?;
        Run::start(folder.clone(), json, self.budget.clone(), self.reporter.clone()).inspect_err(
            |_| {
                if record.own_folder {
                    _ = fs::remove_dir(&folder);
                }
            },
        )
    }
}
