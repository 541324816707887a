//! The folder that one process dumps into, which is called a *run*.
//!
//! ```text
//! mycc_4711/              the program and its pid
//!     run.json            the process and its settings
//!     index.jsonl         one line for each event; locked while the process lives
//!     time-stats.txt      the tables of statistics
//!     blur-<hash>/        the dumps of one compile
//! ```
//!
//! [`CurrentRun`] finds a folder on first use, and a new one when the settings move it. A [`Run`]
//! writes into that folder. It stays within `MAX_BYTES`, and sets the folder up again if someone
//! deletes it.
//!
//! A process may crash between two shaders, and then each compile in its index has ended well. So the
//! index gets a last line when the process exits, and readers doubt an index that lacks that line.

use super::files::{self, Budget, HeldFile, TempFallback};
use super::{Reporter, host};
use crate::machine;
use crate::os;
use crate::os::locks::Mutex;
use crate::per_process::PerProcess;
use crate::settings::Settings;
use shaderdump_format::hash::Hash;
use shaderdump_format::index::{Kind, Line};
use shaderdump_format::names::{self, claim_suffix, run_folder};
use shaderdump_format::records::{Host, RunRecord, VersionInfo};
use shaderdump_format::text::units;
use std::collections::BTreeMap;
use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Weak};

/// Bounds the memory for `Run::claims`. Forgetting a claim only costs a few more tries at creating
/// a folder.
const MAX_REMEMBERED_CLAIMS: usize = 4096;

/// Why nothing was written. [`Run::report`] tells the user.
#[derive(Debug)]
pub(crate) enum WriteError {
    OverBudget,
    Io(io::Error),
}

impl From<io::Error> for WriteError {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}

/// A file to which each piece is appended whole or not at all.
struct AppendFile {
    file: HeldFile,
    length: u64,
}

impl AppendFile {
    fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.file.with_file(|file| {
            let written = files::write_at(file, bytes, self.length);
            if written.is_err() {
                // A full disk may have taken some of the bytes, which must not stay.
                _ = file.set_len(self.length);
            }
            written
        })?;
        self.length += bytes.len() as u64;
        Ok(())
    }
}

/// One run's folder. Only [`report`](Self::report) and [`record`](Self::record) can call the host's
/// sink, so the other methods may be called with a lock held.
pub(crate) struct Run {
    pub(crate) folder: PathBuf,
    /// The number in the names of this run's own files, as in `index-2.jsonl`. It tells apart runs
    /// that share a folder.
    pub(crate) claim: u32,
    pub(crate) start_ns: u64,
    /// The process that writes the run. A forked child has a copy of this struct.
    pid: u32,
    /// The temp fallback, if the run is in it.
    private_parent: Option<PathBuf>,
    /// The content of `run.json`, kept in case the folder is deleted.
    run_record: Vec<u8>,
    index: Mutex<AppendFile>,
    tables: Mutex<BTreeMap<String, AppendFile>>,
    /// The last claim on each name of a shader's folder. The key is the hash of the name in lower
    /// case, since Windows ignores case.
    claims: Mutex<BTreeMap<Hash, u32>>,
    /// How many compiles have joined the index.
    shaders: AtomicU64,
    max_bytes: AtomicU64,
    is_cut: AtomicBool,
    /// A folder had to be created again, and the user has not been told yet.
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

/// Creates a run's index and `run.json`. This is also the test of whether `folder` can be written.
fn start_files(folder: &Path, claim: u32, run_record: &[u8]) -> io::Result<AppendFile> {
    let index_path = folder.join(names::index(claim));
    let mut index = AppendFile { file: HeldFile::create(index_path.clone())?, length: 0 };
    let locked = Some(index.file.lock());
    let format = Some(shaderdump_format::VERSION);
    let first_line = Line { format, locked, records_exit: true, ..Line::new(Kind::Run, "") };
    let written = index
        .append(&encode(&first_line))
        .and_then(|()| files::publish(folder, &names::run_record(claim), run_record));
    if let Err(error) = written {
        _ = fs::remove_file(&index_path);
        return Err(error);
    }
    Ok(index)
}

impl Run {
    /// Starts a run in `parent`, or in a new folder there if `record` says so.
    fn start_in(
        parent: &Path,
        record: &RunRecord,
        budget: Arc<Budget>,
        reporter: Arc<Reporter>,
    ) -> io::Result<Self> {
        fs::create_dir_all(parent)?;
        let mut folder = parent.to_owned();
        if record.own_folder {
            (_, folder) = files::first_free(1, |claim| {
                let folder = parent.join(run_folder(&record.host.exe, record.host.pid, claim));
                fs::create_dir(&folder).map(|()| folder)
            })?;
        }
        let json = serde_json::to_vec_pretty(record)?;
        let run = Self::start(folder.clone(), json, budget, reporter);
        if run.is_err() && record.own_folder {
            _ = fs::remove_dir(&folder);
        }
        run
    }

    fn start(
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
            pid: os::process_id(),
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

    /// Numbers a compile that joins the index. This is also when a deleted index is noticed.
    pub(crate) fn next_shader_id(&self) -> u64 {
        // Writes to an open file still succeed after it is deleted, so look the index up by name.
        let index = self.folder.join(names::index(self.claim));
        _ = self.recreating_folders(&self.folder, || index.metadata());
        self.shaders.fetch_add(1, Relaxed) + 1
    }

    /// Whether the budget has run out, so that printing an IR for a file would be wasted.
    pub(crate) fn is_cut(&self) -> bool {
        self.is_cut.load(Relaxed)
    }

    /// Charges `bytes` to the budget and runs `write`. Once one write does not fit, all later ones
    /// are refused too, so that a run is cut at one point and has no holes.
    fn within_budget(
        &self,
        bytes: usize,
        write: impl FnOnce() -> io::Result<()>,
    ) -> Result<(), WriteError> {
        if self.is_cut() || !self.budget.spend(bytes, self.max_bytes.load(Relaxed)) {
            if !self.is_cut.swap(true, Relaxed) {
                _ = self.index.lock().append(&encode(&Line::new(Kind::Cut, "")));
            }
            return Err(WriteError::OverBudget);
        }
        if let Err(error) = write() {
            self.budget.refund(bytes);
            return Err(error.into());
        }
        Ok(())
    }

    /// Runs `write`. If someone has deleted `folder`, this creates it again, with the run's own
    /// files if those are gone too, and runs `write` once more.
    fn recreating_folders<T>(
        &self,
        folder: &Path,
        mut write: impl FnMut() -> io::Result<T>,
    ) -> io::Result<T> {
        if let Some(parent) = &self.private_parent {
            // The temp folder may have been cleaned, and someone else may have taken the name.
            os::make_private_folder(parent)?;
        }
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
        self.report(self.within_budget(bytes.len(), || self.index.lock().append(&bytes)));
    }

    /// Creates a folder named `stem`, with a suffix if that is taken, and returns its name.
    pub(crate) fn claim_folder(&self, stem: &str) -> Result<String, WriteError> {
        if self.is_cut() {
            return Err(WriteError::OverBudget);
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
            self.recreating_folders(&self.folder, || fs::create_dir(self.folder.join(&name)))
                .map(|()| name)
        })?;
        if claim > first {
            self.claims.lock().entry(key).and_modify(|last| *last = claim.max(*last));
        }
        Ok(name)
    }

    /// Creates `folder`, which is relative to the run's and lies within one from
    /// [`Self::claim_folder`].
    pub(crate) fn make_folder(&self, folder: &str) -> Result<(), WriteError> {
        let folder = self.folder.join(folder);
        match self.recreating_folders(&folder, || fs::create_dir(&folder)) {
            Err(error) if error.kind() != ErrorKind::AlreadyExists => Err(error.into()),
            _ => Ok(()),
        }
    }

    pub(crate) fn write_dump(
        &self,
        folder: &str,
        name: &str,
        bytes: &[u8],
    ) -> Result<(), WriteError> {
        let folder = self.folder.join(folder);
        self.within_budget(bytes.len(), || {
            self.recreating_folders(&folder, || files::publish(&folder, name, bytes))
        })
    }

    /// Appends `rows` to the table `name`. A new file gets `header` first.
    pub(crate) fn append_table(
        &self,
        name: &str,
        header: &str,
        rows: &str,
    ) -> Result<(), WriteError> {
        let append = || {
            let mut tables = self.tables.lock();
            if let Some(table) = tables.get_mut(name) {
                return table.append(rows.as_bytes());
            }
            let table = AppendFile { file: HeldFile::create(self.folder.join(name))?, length: 0 };
            tables
                .entry(name.to_owned())
                .or_insert(table)
                .append([header, rows].concat().as_bytes())
        };
        self.within_budget(rows.len(), || self.recreating_folders(&self.folder, append))
    }

    /// Rewrites the table `name`. Such a file does not grow with the run, so it is not charged to
    /// the budget.
    pub(crate) fn replace_table(&self, name: &str, table: &str) -> Result<(), WriteError> {
        Ok(self.recreating_folders(&self.folder, || {
            files::replace(&self.folder, name, table.as_bytes())
        })?)
    }

    /// Returns the value of a write that succeeded. Otherwise it tells the user why writing failed,
    /// once for each kind of cause.
    pub(crate) fn report<T>(&self, result: Result<T, WriteError>) -> Option<T> {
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
            Err(WriteError::OverBudget) => self.reporter.once("budget", || {
                let limit = units::size(self.max_bytes.load(Relaxed));
                format!("dumping stopped at the budget of {limit}; raise MAX_BYTES, or dump less with SHADERS and PASSES")
            }),
            Err(WriteError::Io(error)) => self.reporter.once("write", || {
                format!("dumps are being lost: cannot write in {folder}: {error}; make room, or set DIR to another folder")
            }),
        }
        result.ok()
    }

    /// Has [`on_exit`] add the last line to the index, unless the run is dropped before.
    fn watch_for_exit(self) -> Arc<Self> {
        static IS_REGISTERED: AtomicBool = AtomicBool::new(false);
        if !IS_REGISTERED.swap(true, Relaxed) {
            os::at_exit(on_exit);
        }
        let run = Arc::new(self);
        let mut open = open_runs().lock();
        open.retain(|other| other.strong_count() > 0);
        open.push(Arc::downgrade(&run));
        run
    }

    fn record_exit(&self) {
        if self.pid == os::process_id() {
            if let Some(mut index) = self.index.lock_at_exit() {
                _ = index.append(&encode(&Line::new(Kind::Exit, "")));
            }
        }
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        self.record_exit();
    }
}

fn open_runs() -> &'static Mutex<Vec<Weak<Run>>> {
    static OPEN: PerProcess<Mutex<Vec<Weak<Run>>>> = PerProcess::new();
    OPEN.get_or_init(|_| Mutex::default())
}

/// The host is half torn down by now, so this calls none of its code, and waits for no lock.
extern "C" fn on_exit() {
    let Some(open) = open_runs().lock_at_exit() else { return };
    for run in open.iter().filter_map(Weak::upgrade) {
        run.record_exit();
        // Dropping the last reference would drop the host's sink.
        std::mem::forget(run);
    }
}

/// Where the settings put a run.
#[derive(Clone, PartialEq, Eq)]
struct RunLocation {
    /// `None` for the default base folder.
    parent: Option<PathBuf>,
    /// The run gets a new folder within `parent`, rather than writing into `parent` itself.
    own_folder: bool,
}

impl RunLocation {
    fn of(settings: &Settings) -> Self {
        match &settings.output_folder {
            Some(exact) => Self { parent: Some(exact.clone()), own_folder: false },
            None => Self { parent: settings.dir.clone(), own_folder: !settings.shared_folder },
        }
    }
}

/// The run into which new compiles dump.
pub(crate) struct CurrentRun {
    /// The latest location, with its run. The run is `None` if no folder could be written, which is
    /// not tried again until the location changes.
    current: Mutex<Option<(RunLocation, Option<Arc<Run>>)>>,
    budget: Arc<Budget>,
    fallback: Arc<TempFallback>,
    reporter: Arc<Reporter>,
}

impl CurrentRun {
    pub(crate) fn new(fallback: Arc<TempFallback>, reporter: Arc<Reporter>) -> Self {
        Self { current: Mutex::default(), budget: Arc::default(), fallback, reporter }
    }

    /// Returns the run for `settings`. A run is started on first use, and whenever the settings
    /// name another location.
    pub(crate) fn get(
        &self,
        settings: &Settings,
        prefix: &str,
        describe_host: impl FnOnce() -> (Host, VersionInfo),
    ) -> Option<Arc<Run>> {
        let location = RunLocation::of(settings);
        let mut current = self.current.lock();
        let mut notice = None;
        if current.as_ref().is_none_or(|(known, _)| *known != location) {
            let (host, version) = describe_host();
            let record = RunRecord {
                format: shaderdump_format::VERSION,
                started: os::time_stamp(),
                host,
                version,
                prefix: prefix.to_owned(),
                settings: settings.recorded(),
                own_folder: location.own_folder,
            };
            let (run, text) = self.start(&location, record);
            *current = Some((location, run.map(Run::watch_for_exit)));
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

    /// Starts a run at `location`, or else in the temp fallback. Also returns the notice that says
    /// where the run is, for the caller to send once its lock is released.
    fn start(&self, location: &RunLocation, mut record: RunRecord) -> (Option<Run>, String) {
        if os::BARE {
            let notice =
                "nothing is dumped: this target has no files; dump to `ods`, and set a sink";
            return (None, notice.to_owned());
        }
        let cause = match location.parent.clone().or_else(machine::default_base) {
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
        Run::start_in(parent, record, self.budget.clone(), self.reporter.clone())
    }
}

/// A run that the command's `import` writes. Unlike the library, it has no budget, and returns each error.
pub struct ImportedRun(Run);

impl From<WriteError> for io::Error {
    fn from(error: WriteError) -> Self {
        match error {
            WriteError::OverBudget => ErrorKind::QuotaExceeded.into(),
            WriteError::Io(error) => error,
        }
    }
}

impl ImportedRun {
    /// Starts a run in a new folder within `base`.
    pub fn start(base: &Path, run_id: &str) -> io::Result<Self> {
        let record = RunRecord {
            format: shaderdump_format::VERSION,
            started: os::time_stamp(),
            host: Host { exe: "import".to_owned(), ..host::describe(None) },
            version: host::version("", false),
            prefix: String::new(),
            settings: BTreeMap::from([("RUN_ID".to_owned(), run_id.to_owned())]),
            own_folder: true,
        };
        let run = Run::start_in(base, &record, Arc::default(), Arc::default())?;
        run.max_bytes.store(u64::MAX, Relaxed);
        Ok(Self(run))
    }

    /// The run's folder.
    pub fn folder(&self) -> &Path {
        &self.0.folder
    }

    /// Adds whole lines to the index.
    pub fn append(&self, lines: &[u8]) -> io::Result<()> {
        self.0.index.lock().append(lines)
    }

    /// Creates a shader's folder, and returns its name.
    pub fn claim_folder(&self, stem: &str) -> io::Result<String> {
        Ok(self.0.claim_folder(stem)?)
    }

    /// Creates a part's folder.
    pub fn make_folder(&self, folder: &str) -> io::Result<()> {
        Ok(self.0.make_folder(folder)?)
    }

    /// Writes a file, whole or not at all.
    pub fn write_dump(&self, folder: &str, name: &str, bytes: &[u8]) -> io::Result<()> {
        Ok(self.0.write_dump(folder, name, bytes)?)
    }
}
