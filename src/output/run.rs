//! One run's folder: its record, its index and its shaders' folders.
//!
//! Finds a folder for the run on first use, and a new one when the settings move it.

use super::Reporter;
use super::files::{self, Budget, HeldFile, TempFallback};
use super::host;
use crate::os;
use crate::os::locks::Mutex;
use crate::settings::Settings;
use shaderdump_format::hash::Hash;
use shaderdump_format::index::{Kind, Line};
use shaderdump_format::names::{self, claim_suffix, run_folder};
use shaderdump_format::records::RunRecord;
use shaderdump_format::text::units;
use std::collections::BTreeMap;
use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

/// Keeps memory flat. Forgetting a claim costs only some tries at the file system.
const MAX_REMEMBERED_CLAIMS: usize = 4096;

/// Why nothing was written. [`Run::report`] tells the user.
#[derive(Debug)]
pub(crate) enum Refusal {
    OverBudget,
    Io(io::Error),
}

impl From<io::Error> for Refusal {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}

/// A file that grows by whole pieces.
struct Growing {
    file: HeldFile,
    length: u64,
}

impl Growing {
    fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        // A full disk may take a part, which must not stay.
        self.file.with_file(|file| {
            files::write_at(file, bytes, self.length).inspect_err(|_| _ = file.set_len(self.length))
        })?;
        self.length += bytes.len() as u64;
        Ok(())
    }
}

/// Only [`report`](Self::report) and [`record`](Self::record) speak to the host, so the other
/// methods may be called with a lock held.
pub(crate) struct Run {
    pub(crate) folder: PathBuf,
    /// Tells this run's own files from those of others in the same folder.
    pub(crate) claim: u32,
    pub(crate) start_ns: u64,
    /// The temp fallback, if the run is in it.
    pub(super) private_parent: Option<PathBuf>,
    run_record: Vec<u8>,
    index: Mutex<Growing>,
    tables: Mutex<BTreeMap<String, Growing>>,
    /// The last claim on each shader folder's name, in lower case as Windows compares it.
    claims: Mutex<BTreeMap<Hash, u32>>,
    shaders: AtomicU64,
    pub(super) max_bytes: AtomicU64,
    is_cut: AtomicBool,
    was_deleted: AtomicBool,
    budget: Arc<Budget>,
    reporter: Arc<Reporter>,
}

fn encode(line: &Line<'_>) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(256);
    _ = serde_json::to_writer(&mut bytes, line);
    bytes.push(b'\n');
    bytes
}

/// Writes a run's record and starts its index. This is also the probe that `folder` takes writes.
fn start_files(folder: &Path, claim: u32, run_record: &[u8]) -> io::Result<Growing> {
    let index_path = folder.join(names::index(claim));
    let mut index = Growing { file: HeldFile::create(index_path.clone())?, length: 0 };
    let locked = Some(index.file.lock());
    let first_line =
        Line { format: Some(shaderdump_format::VERSION), locked, ..Line::new(Kind::Run, "") };
    (index.append(&encode(&first_line)))
        .and_then(|()| files::publish(folder, &names::run_record(claim), run_record))
        .inspect_err(|_| _ = fs::remove_file(&index_path))?;
    Ok(index)
}

impl Run {
    pub(super) fn start(
        folder: PathBuf,
        run_record: Vec<u8>,
        budget: Arc<Budget>,
        reporter: Arc<Reporter>,
    ) -> io::Result<Self> {
        let (claim, index) =
            files::first_free(1, |claim| start_files(&folder, claim, &run_record))?;
        Ok(Self {
            folder,
            claim,
            start_ns: os::now_ns(),
            private_parent: None,
            run_record,
            index: Mutex::new(index),
            tables: Mutex::default(),
            claims: Mutex::default(),
            shaders: AtomicU64::new(0),
            max_bytes: AtomicU64::new(0),
            is_cut: AtomicBool::new(false),
            was_deleted: AtomicBool::new(false),
            budget,
            reporter,
        })
    }

    pub(crate) fn next_shader_id(&self) -> u64 {
        // Writes to an open file succeed after it is deleted, so only a look by name shows that.
        let index = self.folder.join(names::index(self.claim));
        _ = self.restoring(&self.folder, || index.metadata());
        self.shaders.fetch_add(1, Relaxed) + 1
    }

    /// The budget ran out, so printing for a file would be wasted.
    pub(crate) fn is_cut(&self) -> bool {
        self.is_cut.load(Relaxed)
    }

    /// Pays for `bytes` and writes. After one refusal all stops, so the run has no holes.
    fn paid(&self, bytes: usize, write: impl FnOnce() -> io::Result<()>) -> Result<(), Refusal> {
        if self.is_cut() || !self.budget.spend(bytes, self.max_bytes.load(Relaxed)) {
            if !self.is_cut.swap(true, Relaxed) {
                _ = self.index.lock().append(&encode(&Line::new(Kind::Cut, "")));
            }
            return Err(Refusal::OverBudget);
        }
        Ok(write().inspect_err(|_| self.budget.refund(bytes))?)
    }

    /// Runs `write`, and again after setting the folders up anew if someone deleted them.
    fn restoring<T>(
        &self,
        folder: &Path,
        mut write: impl FnMut() -> io::Result<T>,
    ) -> io::Result<T> {
        // Temp folders get cleaned, and their names taken.
        self.private_parent.as_deref().map_or(Ok(()), os::make_private_folder)?;
        match write() {
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            result => return result,
        }
        self.was_deleted.store(true, Relaxed);
        fs::create_dir_all(folder)?;
        if let Ok(index) = start_files(&self.folder, self.claim, &self.run_record) {
            *self.index.lock() = index;
            self.tables.lock().clear();
        }
        write()
    }

    /// Adds a line to the index.
    pub(crate) fn record(&self, line: &Line<'_>) {
        let bytes = encode(line);
        self.report(self.paid(bytes.len(), || self.index.lock().append(&bytes)));
    }

    /// Creates a folder named `stem`, with a suffix if that is taken, and returns its name.
    pub(crate) fn claim_folder(&self, stem: &str) -> Result<String, Refusal> {
        if self.is_cut() {
            return Err(Refusal::OverBudget);
        }
        let key = Hash::of(stem.to_lowercase().as_bytes());
        let first = {
            let mut claims = self.claims.lock();
            if claims.len() >= MAX_REMEMBERED_CLAIMS {
                claims.clear();
            }
            *claims.entry(key).and_modify(|claim| *claim += 1).or_insert(1)
        };
        let (claim, name) = files::first_free(first, |claim| {
            let name = format!("{stem}{}", claim_suffix(claim));
            self.restoring(&self.folder, || fs::create_dir(self.folder.join(&name))).map(|()| name)
        })?;
        if claim > first {
            self.claims.lock().entry(key).and_modify(|last| *last = claim.max(*last));
        }
        Ok(name)
    }

    /// Creates `folder`, a path within a folder that was claimed.
    pub(crate) fn make_folder(&self, folder: &str) -> Result<(), Refusal> {
        let folder = self.folder.join(folder);
        match self.restoring(&folder, || fs::create_dir(&folder)) {
            Err(error) if error.kind() != ErrorKind::AlreadyExists => Err(error.into()),
            _ => Ok(()),
        }
    }

    pub(crate) fn write_dump(&self, folder: &str, name: &str, bytes: &[u8]) -> Result<(), Refusal> {
        let folder = self.folder.join(folder);
        self.paid(bytes.len(), || self.restoring(&folder, || files::publish(&folder, name, bytes)))
    }

    /// Adds `rows` to one of the run's own files, which starts with `header`.
    pub(crate) fn append_table(&self, name: &str, header: &str, rows: &str) -> Result<(), Refusal> {
        let append = || {
            let mut tables = self.tables.lock();
            if let Some(table) = tables.get_mut(name) {
                return table.append(rows.as_bytes());
            }
            let table = Growing { file: HeldFile::create(self.folder.join(name))?, length: 0 };
            tables
                .entry(name.to_owned())
                .or_insert(table)
                .append([header, rows].concat().as_bytes())
        };
        self.paid(rows.len(), || self.restoring(&self.folder, append))
    }

    /// Rewrites one of the run's own files. It does not grow with the run, so it is not charged.
    pub(crate) fn replace_table(&self, name: &str, table: &str) -> Result<(), Refusal> {
        Ok(self.restoring(&self.folder, || files::replace(&self.folder, name, table.as_bytes()))?)
    }

    /// Tells the user, once, why writing failed.
    pub(crate) fn report<T>(&self, result: Result<T, Refusal>) -> Option<T> {
        let folder = self.folder.display();
        if self.was_deleted.load(Relaxed) && self.was_deleted.swap(false, Relaxed) {
            self.reporter.once("deleted", || {
                format!(
                    "a folder in {folder} was deleted during the run; later dumps go there again"
                )
            });
        }
        match &result {
            Ok(_) => {}
            Err(Refusal::OverBudget) => self.reporter.once("budget", || {
                let limit = units::size(self.max_bytes.load(Relaxed));
                format!("dumping stopped at the budget of {limit}; raise MAX_BYTES, or dump less with SHADERS and PASSES")
            }),
            Err(Refusal::Io(error)) => self.reporter.once("write", || {
                format!("dumps are being lost: cannot write in {folder}: {error}; make room, or set DIR to another folder")
            }),
        }
        result.ok()
    }
}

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
