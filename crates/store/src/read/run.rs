//! A run, which is what one process wrote.
//!
//! A run is opened in two steps. [`RunFiles`] has read only the small record, which is enough to
//! choose among runs. [`Run`] has read the index too, which may be gigabytes long.

use crate::model::liveness::Writer;
use crate::read::failures::ns_since;
use crate::read::index::{MAX_INDEX_BYTES, is_locked};
use crate::{DumpFile, ExitLine, Index, Origin, ProcessState, Shader, Status};
use anyhow::{Context, Result};
use shaderdump::DebugFlag;
use shaderdump_format::hash::Hash;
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
        let mut process_state = self.process_state();
        let path = files::inside(&self.folder, &names::index(self.claim))?;
        let (reader, size) = files::open(&path, MAX_INDEX_BYTES)?;
        let reader = ProgressReader { reader, done: 0, size, progress };
        let capacity = size.clamp(1 << 10, 1 << 18) as usize;
        let Index { mut shaders, is_cut, exit_line, .. } =
            Index::read(BufReader::with_capacity(capacity, reader))
                .with_context(|| format!("cannot read {}", path.display()))?;
        // A child that the process forked may hold its lock a little longer.
        if exit_line == ExitLine::Present {
            process_state = ProcessState::Gone;
        }
        let (folder, is_live) =
            (Arc::<Path>::from(&*self.folder), process_state == ProcessState::Alive);
        // A path may differ from one build to the next, as that of the output does.
        let words = self.record.host.command_line.iter().skip(1);
        let options =
            Vec::from_iter(words.filter(|it| !it.contains(['/', '\\'])).map(String::as_str));
        let options = Hash::of(options.join("\0").as_bytes());
        let has_died = exit_line != ExitLine::Present
            && matches!(process_state, ProcessState::Gone | ProcessState::ProbablyGone);
        for shader in &mut shaders {
            (shader.options, shader.has_process_died) = (Some(options), has_died);
            let has_cut_log = shader.is_imported && shader.status == Status::Unfinished;
            (shader.origin, shader.is_cut) = (Origin::Run(folder.clone()), is_cut || has_cut_log);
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
        let withdrawn = shaders.extract_if(.., |shader| shader.is_withdrawn).collect();
        Ok(Run { files: self, process_state, is_live, is_cut, exit_line, shaders, withdrawn })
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
    pub exit_line: ExitLine,
    /// Sorted by name, variant and hash.
    pub shaders: Vec<Shader>,
    /// The compiles that did not take place, though they may have left dumps.
    pub withdrawn: Vec<Shader>,
}

impl Run {
    pub(crate) fn trusts_progress(&self) -> bool {
        let flags = self.files.record.settings.get("FLAGS");
        flags.is_some_and(|flags| flags.split(',').any(|it| it == DebugFlag::TRUST_PROGRESS.name()))
    }

    pub fn read(&self, file: &DumpFile) -> Result<Vec<u8>> {
        Ok(files::read_inside(&self.files.folder, &file.path)?)
    }
}
