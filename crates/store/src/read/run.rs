//! A run, which is what one process wrote, and a job, which is the runs of one command.
//!
//! A run is opened in two steps. [`RunFiles`] has read only the small record, which is enough to
//! choose among runs. [`Run`] has read the index too, which may be gigabytes long.
//!
//! One command may start several processes, and each writes a run of its own. They share a
//! `RUN_ID`, by which [`Job`] gathers them.

use crate::model::liveness::Writer;
use crate::model::shader::belief_warning;
use crate::read::failures::ns_since;
use crate::read::index::{MAX_INDEX_BYTES, is_locked};
use crate::{DumpFile, Index, Origin, ProcessState, Shader, Status};
use anyhow::{Context, Result};
use shaderdump::DebugFlag;
use shaderdump_format::records::RunRecord;
use shaderdump_format::{files, names};
use std::io::{self, BufReader, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// A callback that is told how much of some work is done, and how much there is in all. For an
/// index, both are in bytes.
pub type Progress<'a> = &'a (dyn Fn(u64, u64) + Sync);

struct ProgressReader<'a, R> {
    reader: R,
    done: u64,
    size: u64,
    progress: Progress<'a>,
}

impl<R: Read> Read for ProgressReader<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.reader.read(buffer)?;
        self.done += count as u64;
        (self.progress)(self.done, self.size);
        Ok(count)
    }
}

/// A run whose record has been read, and whose index has not.
#[derive(Clone, Debug)]
pub struct RunFiles {
    pub folder: PathBuf,
    /// The number that tells this run from others in the same folder: the 2 in `run-2.json`.
    pub claim: u32,
    pub record: RunRecord,
}

impl RunFiles {
    pub fn open(folder: &Path, claim: u32) -> Result<Self> {
        let record = files::read_record(&files::inside(folder, &names::run_record(claim))?)?;
        Ok(Self { folder: folder.to_owned(), claim, record })
    }

    /// The path by which a user names this run on the command line.
    pub fn path(&self) -> PathBuf {
        if self.record.own_folder {
            self.folder.clone()
        } else {
            self.folder.join(names::run_record(self.claim))
        }
    }

    pub fn run_id(&self) -> Option<&str> {
        self.record.settings.get("RUN_ID").map(String::as_str)
    }

    pub fn process_state(&self) -> ProcessState {
        let index = self.folder.join(names::index(self.claim));
        let host = &self.record.host;
        let locked = is_locked(&index);
        Writer { locked, pid: Some(host.pid), pid_space: host.pid_space }.process_state(&index)
    }

    /// Whether the run's process is known to be alive.
    pub fn is_live(&self) -> bool {
        self.process_state() == ProcessState::Alive
    }

    pub fn load(self) -> Result<Run> {
        self.load_with(&|_, _| ())
    }

    pub fn load_with(self, progress: Progress<'_>) -> Result<Run> {
        let process_state = self.process_state();
        let path = files::inside(&self.folder, &names::index(self.claim))?;
        let (reader, size) = files::open(&path, MAX_INDEX_BYTES)?;
        let reader = ProgressReader { reader, done: 0, size, progress };
        let capacity = size.clamp(1 << 10, 1 << 18) as usize;
        let Index { mut shaders, is_cut, .. } =
            Index::read(BufReader::with_capacity(capacity, reader))
                .with_context(|| format!("cannot read {}", path.display()))?;
        let (folder, is_live) =
            (Arc::<Path>::from(&*self.folder), process_state == ProcessState::Alive);
        for shader in &mut shaders {
            shader.origin = Origin::Run(folder.clone());
            if is_live && !is_cut && shader.status == Status::Unfinished {
                shader.status = Status::Running;
                let since_start = ns_since(&self.record.started);
                shader.running_ns = since_start.map(|ns| ns.saturating_sub(shader.start_ns));
            }
        }
        // Threads begin shaders in any order, so sort them. `id` keeps repeated compiles in their
        // order, which spares the memory of a stable sort.
        shaders.sort_unstable_by(|a, b| {
            (&a.name, &a.variant, a.hash, a.id).cmp(&(&b.name, &b.variant, b.hash, b.id))
        });
        Ok(Run { files: self, process_state, is_live, is_cut, shaders })
    }
}

/// A run whose index has been read.
pub struct Run {
    pub files: RunFiles,
    pub process_state: ProcessState,
    /// `process_state` is `Alive`.
    pub is_live: bool,
    /// The budget ran out, so later work is missing.
    pub is_cut: bool,
    /// Sorted by name, variant and hash.
    pub shaders: Vec<Shader>,
}

impl Run {
    pub(crate) fn trusts_progress(&self) -> bool {
        let flags = self.files.record.settings.get("FLAGS");
        flags.is_some_and(|flags| flags.split(',').any(|it| it == DebugFlag::TRUST_PROGRESS.name()))
    }

    /// A warning if passes were only believed to have changed nothing.
    pub fn beliefs(&self) -> Option<String> {
        belief_warning(&self.shaders, self.trusts_progress())
    }

    pub fn read(&self, file: &DumpFile) -> Result<Vec<u8>> {
        Ok(files::read_inside(&self.files.folder, &file.path)?)
    }
}

/// The runs that share one `RUN_ID`, or a single run that has none.
pub(crate) struct Job {
    /// Never empty, and oldest first.
    runs: Vec<RunFiles>,
}

impl From<RunFiles> for Job {
    fn from(run: RunFiles) -> Self {
        Self { runs: vec![run] }
    }
}

fn are_of_one_job(a: &RunFiles, b: &RunFiles) -> bool {
    a.run_id().is_some() && a.run_id() == b.run_id()
}

/// The warning for a command that reads only the last of `runs`. `None` if there are no others.
pub fn only_newest(runs: &[RunFiles]) -> Option<String> {
    let (newest, older) = runs.split_last()?;
    if older.is_empty() {
        return None;
    }
    let of_its_job = match older.iter().filter(|run| are_of_one_job(run, newest)).count() {
        0 => String::new(),
        count => format!(", and not {count} more of the same job"),
    };
    Some(format!(
        "took the newest of {} runs, {}{of_its_job}; `shaderdump list --runs` names them",
        runs.len(),
        newest.path().display()
    ))
}

impl Job {
    /// Removes the last of `runs`, with all that share its `RUN_ID`, and returns them as a job.
    pub fn take_newest(runs: &mut Vec<RunFiles>) -> Option<Self> {
        let newest = runs.pop()?;
        let mut job = Vec::from_iter(runs.extract_if(.., |run| are_of_one_job(run, &newest)));
        job.push(newest);
        Some(Self { runs: job })
    }

    pub fn runs(&self) -> &[RunFiles] {
        &self.runs
    }

    pub fn newest(&self) -> &RunFiles {
        &self.runs[self.runs.len() - 1]
    }

    /// The warning that says which runs were taken, where `others` were left. `None` if there was
    /// only one run to take.
    pub fn choice_warning(&self, others: &[RunFiles]) -> Option<String> {
        let (count, newest) = (self.runs.len(), self.newest());
        if count == 1 {
            return only_newest(&[others, &self.runs].concat());
        }
        let rest = match others.len() {
            0 => String::new(),
            more => format!(", and left out {more} of other jobs"),
        };
        Some(format!(
            "took the {count} runs with RUN_ID={} together, up to {}{rest}",
            newest.run_id().unwrap_or_default(),
            newest.path().display()
        ))
    }

    pub fn load(self, progress: Progress<'_>) -> Result<Vec<Run>> {
        self.runs.into_iter().map(|run| run.load_with(progress)).collect()
    }
}
