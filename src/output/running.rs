//! The running files: what a compile keeps on disk while it runs, and what a crash therefore
//! leaves.
//!
//! `compile/capture` explains their purpose and decides when they exist. This file makes the system
//! calls, in an order that leaves readable files if the process is killed between any two.
//!
//! ```text
//! running-blur-<hash>-4711-1.spv      the input
//! running-blur-<hash>-4711-1.stage    {"name":"blur","pid":4711,"locked":true,...}    the record
//!                                     dce:2@shade                 the open step
//!                                                                 a detail, empty here
//!                                     ra:1@main                   steps in other lanes
//!                                     opt.c:57                    where dce is called
//! ```
//!
//! [`RunningFiles`] is one such pair, with any attachments. [`StageWriter`] writes its `.stage`
//! file. [`RunningFilePool`] hands out pairs and takes them back. It normally creates and removes
//! them. Under `fail_reuse_files` it keeps a pair open for the next compile instead. The input of
//! such a pair is overwritten only while its `.stage` file says `idle`.

use super::files::{self, HeldFile};
use super::stage_writer::StageWriter;
use crate::os;
use crate::os::locks::Mutex;
use shaderdump_format::names::{self as names, beside_stage_file};
use shaderdump_format::records::RunningRecord;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

/// A host with thousands of compiles in flight must not run out of descriptors because of us. We
/// keep at most this many running files open, and at most one in `FRACTION_OF_LIMIT` of the
/// descriptors that the process may have.
const MAX_HELD_FILES: usize = 128;
const FRACTION_OF_LIMIT: usize = 16;

static HELD_FILES: AtomicUsize = AtomicUsize::new(0);
/// Counts the pairs of this process, to give each a name of its own.
static STEMS: AtomicU64 = AtomicU64::new(0);

/// Permission to keep this many files open. A compile that gets none still has running files. But
/// its `.stage` file is opened for each write and is not locked, so readers must go by the pid.
struct DescriptorQuota(usize);

impl DescriptorQuota {
    fn take(files: usize) -> Option<Self> {
        let most = MAX_HELD_FILES.min(os::descriptor_limit() / FRACTION_OF_LIMIT);
        let fits = |held: usize| Some(held + files).filter(|held| *held <= most);
        HELD_FILES.fetch_update(Relaxed, Relaxed, fits).ok()?;
        Some(Self(files))
    }
}

impl Drop for DescriptorQuota {
    fn drop(&mut self) {
        HELD_FILES.fetch_sub(self.0, Relaxed);
    }
}

/// What a compile's running files start with.
pub(crate) struct RunningContents<'a> {
    /// Line 1 of the `.stage` file. [`RunningFiles`] fills in `input`, `original_input` and
    /// `locked`.
    pub(crate) record: RunningRecord,
    /// The last fields of the record, as the JSON of a `HostDetails`.
    pub(crate) host_details: &'a [u8],
    pub(crate) extension: &'a str,
    pub(crate) input: &'a [u8],
    /// If `input` is an override: the name and the bytes of the original.
    pub(crate) original: Option<(&'a str, &'a [u8])>,
}

/// The running files of one compile. Dropping this releases the lock but leaves the files on disk,
/// where they look like a crash. Only [`RunningFilePool::retire`] removes them.
pub(crate) struct RunningFiles {
    folder: PathBuf,
    /// The start of the name of each file.
    stem: String,
    stage: StageWriter,
    is_locked: bool,
    /// No step has been set since the record was written, so readers pass over the files.
    is_starting: bool,
    /// Under `fail_reuse_files`, the input's file and its current length.
    reused_input: Option<(HeldFile, usize)>,
    /// The files to remove when this compile ends: the attachments, any original input, and the
    /// input itself unless it is reused.
    others: Vec<PathBuf>,
    _quota: Option<DescriptorQuota>,
}

impl RunningFiles {
    /// Creates and locks an empty `.stage` file, which reserves the stem. If a dead process with
    /// the same pid left a file of that name, the next number is tried.
    fn claim(
        folder: &Path,
        stem: impl Fn(u64) -> String,
        quota: Option<DescriptorQuota>,
    ) -> io::Result<Self> {
        let (_, (stem, mut file)) = files::first_free(0, |_| {
            let stem = stem(STEMS.fetch_add(1, Relaxed) + 1);
            HeldFile::create(folder.join(names::stage_file(&stem))).map(|file| (stem, file))
        })?;
        let is_locked = quota.is_some() && file.lock();
        if quota.is_none() {
            file.close();
        }
        Ok(Self {
            folder: folder.to_owned(),
            stem,
            stage: StageWriter::new(file),
            is_locked,
            is_starting: true,
            reused_input: None,
            others: Vec::new(),
            _quota: quota,
        })
    }

    fn input_path(&self, extension: &str) -> PathBuf {
        self.folder.join(names::running_input_file(&self.stem, extension))
    }

    fn write_record(&mut self, contents: &mut RunningContents<'_>) -> io::Result<()> {
        let record = &mut contents.record;
        record.input = names::running_input_file(&self.stem, contents.extension);
        record.original_input =
            contents.original.map(|(name, _)| beside_stage_file(&self.stem, name));
        (record.locked, self.is_starting) = (self.is_locked, true);
        self.stage.begin(record.joined_with(contents.host_details)?)
    }

    /// Fills a new pair. The record comes first, so that an input never lacks one. Readers pass over
    /// the pair until its first step is set.
    fn fill_new(&mut self, contents: &mut RunningContents<'_>) -> io::Result<()> {
        self.write_record(contents)?;
        self.write(&contents.record.input, contents.input)
    }

    /// Fills a reusable pair. The input is overwritten in place, so a kill may leave half of it.
    /// The record therefore comes last: until it is written, the `.stage` file says `idle`.
    fn fill_reused(&mut self, contents: &mut RunningContents<'_>) -> io::Result<()> {
        if self.reused_input.is_none() {
            self.stage.begin_reusable()?;
            self.reused_input = Some((HeldFile::create(self.input_path(contents.extension))?, 0));
        }
        if let Some((input, length)) = &mut self.reused_input {
            let is_shorter = contents.input.len() < *length;
            *length = contents.input.len();
            input.with_file(|file| {
                files::write_at(file, contents.input, 0)?;
                if is_shorter { file.set_len(contents.input.len() as u64) } else { Ok(()) }
            })?;
        }
        self.write_record(contents)
    }

    /// A temporary name costs a third of the time, and is needed only once a reader may look at the files.
    fn write(&mut self, file: &str, bytes: &[u8]) -> io::Result<()> {
        let path = self.folder.join(file);
        if self.is_starting {
            files::write_at(&files::create(&path)?, bytes, 0)
                .inspect_err(|_| _ = fs::remove_file(&path))?;
        } else {
            files::publish(&self.folder, file, bytes)?;
        }
        self.others.push(path);
        Ok(())
    }

    /// Puts an attachment or the original input beside the input.
    pub(crate) fn add(&mut self, name: &str, bytes: &[u8]) -> io::Result<()> {
        self.write(&beside_stage_file(&self.stem, name), bytes)
    }

    /// Replaces the lines after the record. `describe` must append them with
    /// [`write_step`](shaderdump_format::stage_file::write_step).
    pub(crate) fn set_step(&mut self, describe: impl FnOnce(&mut String)) {
        self.is_starting = false;
        self.stage.set_step(describe);
    }

    fn remove_others(&mut self) {
        for path in self.others.drain(..) {
            _ = fs::remove_file(path);
        }
    }

    /// Removes all the files. The `.stage` file goes last and stays locked until then, so that a
    /// reader never takes a compile that is ending for a crash.
    pub(crate) fn remove(mut self) {
        self.remove_others();
        if let Some((input, _)) = &self.reused_input {
            _ = fs::remove_file(input.path());
        }
        _ = fs::remove_file(self.stage.path());
    }

    /// Whether this idle pair is in `folder`, and its input has this extension.
    fn can_take(&self, folder: &Path, extension: &str) -> bool {
        let input = self.reused_input.as_ref().map(|(input, _)| input.path());
        let is_for = |input: &Path| input.extension().is_some_and(|own| own == extension);
        self.folder.as_os_str() == folder.as_os_str() && input.is_some_and(is_for)
    }

    /// Whether nobody has deleted the pair. Writes to an open file still succeed after it is
    /// deleted, so this looks the files up by name.
    fn is_intact(&self) -> bool {
        self.stage.is_intact() && self.reused_input.iter().all(|(input, _)| input.path().exists())
    }
}

/// Creates and removes the running files of one process, and keeps the idle pairs of
/// `fail_reuse_files`.
pub(crate) struct RunningFilePool {
    idle: Mutex<Vec<RunningFiles>>,
    pid: u32,
}

impl RunningFilePool {
    pub(super) fn new() -> Self {
        Self { idle: Mutex::default(), pid: os::process_id() }
    }

    /// Writes running files in `folder`. With `reuse`, it takes an idle pair or makes a reusable
    /// one, as far as descriptors allow. If a write fails, the files are removed again.
    pub(super) fn start(
        &self,
        folder: &Path,
        contents: &mut RunningContents<'_>,
        reuse: bool,
    ) -> io::Result<RunningFiles> {
        let reused = if reuse { self.reusable(folder, contents)? } else { None };
        let is_reused = reused.is_some();
        let mut running = match reused {
            Some(reused) => reused,
            None => {
                let RunningRecord { name, hash, pid, .. } = &contents.record;
                let stem = |number| names::running_stem(name, *hash, *pid, number);
                RunningFiles::claim(folder, stem, DescriptorQuota::take(1))?
            }
        };
        let mut filled =
            if is_reused { running.fill_reused(contents) } else { running.fill_new(contents) };
        if let (Ok(()), Some((name, bytes))) = (&filled, contents.original) {
            filled = running.add(name, bytes);
        }
        if let Err(error) = filled {
            running.remove();
            return Err(error);
        }
        Ok(running)
    }

    /// Takes an idle pair that fits, or else starts a new reusable one. Returns `None` if there are
    /// no descriptors to keep one open.
    fn reusable(
        &self,
        folder: &Path,
        contents: &RunningContents<'_>,
    ) -> io::Result<Option<RunningFiles>> {
        let found = {
            let mut idle = self.idle.lock();
            let at = idle.iter().rposition(|files| files.can_take(folder, contents.extension));
            at.map(|at| idle.swap_remove(at))
        };
        match found {
            Some(files) if files.is_intact() => return Ok(Some(files)),
            Some(broken) => broken.remove(),
            None => {}
        }
        let mut quota = DescriptorQuota::take(2);
        if quota.is_none() {
            // Idle pairs for other folders or extensions must not keep a compile from its lock.
            self.remove_idle();
            quota = DescriptorQuota::take(2);
        }
        if quota.is_none() {
            return Ok(None);
        }
        RunningFiles::claim(folder, |number| names::reused_stem(self.pid, number), quota).map(Some)
    }

    /// Removes the files of a compile that no longer needs them. A reusable pair is marked idle and
    /// kept instead.
    #[inline(never)]
    pub(crate) fn retire(&self, mut files: RunningFiles) {
        if files.reused_input.is_none() || files.stage.set_idle().is_err() {
            return files.remove();
        }
        files.remove_others();
        self.idle.lock().push(files);
    }

    /// Removes the idle pairs, as at the end of a run.
    pub(crate) fn remove_idle(&self) {
        let idle = std::mem::take(&mut *self.idle.lock());
        for files in idle {
            files.remove();
        }
    }
}

impl Drop for RunningFilePool {
    fn drop(&mut self) {
        let _error = os::KeptError::new();
        // In a forked child, these are files that the parent still uses.
        if self.pid == os::process_id() {
            self.remove_idle();
        }
    }
}
