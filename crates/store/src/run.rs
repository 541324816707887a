//! One process's run.

use super::failures::ns_since;
use super::index::{Index, MAX_INDEX_BYTES, is_locked};
use super::liveness::{Presence, Writer};
use super::shader::{Origin, Shader, Status};
use super::step::DumpFile;
use anyhow::{Context, Result};
use shaderdump_format::files;
use shaderdump_format::names;
use shaderdump_format::records::RunRecord;
use std::io::{self, BufReader, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// Hears how many bytes of an index have been read, and of how many.
pub type Progress<'a> = &'a (dyn Fn(u64, u64) + Sync);

struct Counted<'a, R> {
    reader: R,
    done: u64,
    size: u64,
    progress: Progress<'a>,
}

impl<R: Read> Read for Counted<'_, R> {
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
    /// Tells it from other runs in the same folder.
    pub claim: u32,
    pub record: RunRecord,
}

impl RunFiles {
    pub fn open(folder: &Path, claim: u32) -> Result<Self> {
        let record = files::read_record(&files::inside(folder, &names::run_record(claim))?)?;
        Ok(Self { folder: folder.to_owned(), claim, record })
    }

    /// What to type to name this run.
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

    pub fn presence(&self) -> Presence {
        let index = self.folder.join(names::index(self.claim));
        let host = &self.record.host;
        let locked = is_locked(&index);
        Writer { locked, pid: Some(host.pid), pid_space: host.pid_space }.presence(&index)
    }

    /// Its process is known to be alive.
    pub fn is_live(&self) -> bool {
        self.presence() == Presence::Alive
    }

    pub fn load(self) -> Result<Run> {
        self.load_with(&|_, _| ())
    }

    pub fn load_with(self, progress: Progress<'_>) -> Result<Run> {
        let presence = self.presence();
        let path = files::inside(&self.folder, &names::index(self.claim))?;
        let (reader, size) = files::open(&path, MAX_INDEX_BYTES)?;
        let reader = Counted { reader, done: 0, size, progress };
        let capacity = size.clamp(1 << 10, 1 << 18) as usize;
        let Index { mut shaders, is_cut, .. } =
            Index::read(BufReader::with_capacity(capacity, reader))
                .with_context(|| format!("cannot read {}", path.display()))?;
        let (folder, is_live) = (Arc::<Path>::from(&*self.folder), presence == Presence::Alive);
        for shader in &mut shaders {
            shader.origin = Origin::Run(folder.clone());
            if is_live && !is_cut && shader.status == Status::Unfinished {
                shader.status = Status::Running;
                let since_start = ns_since(&self.record.started);
                shader.running_ns = since_start.map(|ns| ns.saturating_sub(shader.start_ns));
            }
        }
        // Threads begin shaders in any order. Repeats keep theirs by their id, which spares the
        // memory of a stable sort.
        shaders.sort_unstable_by(|a, b| {
            (&a.name, &a.variant, a.hash, a.id).cmp(&(&b.name, &b.variant, b.hash, b.id))
        });
        Ok(Run { files: self, presence, is_live, is_cut, shaders })
    }
}

pub struct Run {
    pub files: RunFiles,
    pub presence: Presence,
    pub is_live: bool,
    /// The budget ran out, so later work is missing.
    pub is_cut: bool,
    /// Sorted by name, variant and hash.
    pub shaders: Vec<Shader>,
}

impl Run {
    pub fn read(&self, file: &DumpFile) -> Result<Vec<u8>> {
        Ok(files::read_inside(&self.files.folder, &file.path)?)
    }
}
