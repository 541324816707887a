//! The files that a compile keeps on disk while it runs, and that a crash leaves.
//!
//! They are its input and a `.stage` file. Creating and removing them is most of what failure
//! capture costs, so under `fail_reuse_files` a pair goes back to [`SpareFiles`] and serves the
//! next compile too. Its input is overwritten only while the `.stage` file says that it is idle.
//!
//! Writes a `.stage` file so that a kill at any moment finds it readable.
//!
//! The kernel may stop a write between two pages, but not within one. So the text of the current
//! step lies within one page and is replaced by a single write, and a file that is used again gets
//! its first page last.

use super::files::{self, HeldFile};
use crate::os;
use crate::os::locks::Mutex;
use shaderdump_format::names::{self as names, beside_stage_file};
use shaderdump_format::records::RunningRecord;
use shaderdump_format::stage_file::IDLE_LINE;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

/// A host with thousands of compiles in flight must not run out of descriptors through us. We hold
/// at most this many, and at most this fraction of what the process may have.
const MAX_HELD_FILES: usize = 128;
const FRACTION_OF_LIMIT: usize = 16;

static HELD_FILES: AtomicUsize = AtomicUsize::new(0);
static STEMS: AtomicU64 = AtomicU64::new(0);

/// Permission to keep some files open.
struct Allowance(usize);

impl Allowance {
    fn take(files: usize) -> Option<Self> {
        let most = MAX_HELD_FILES.min(os::descriptor_limit() / FRACTION_OF_LIMIT);
        let fits = |held: usize| Some(held + files).filter(|held| *held <= most);
        HELD_FILES.fetch_update(Relaxed, Relaxed, fits).ok().map(|_| Self(files))
    }
}

impl Drop for Allowance {
    fn drop(&mut self) {
        HELD_FILES.fetch_sub(self.0, Relaxed);
    }
}

/// What a compile's running files start with.
pub(crate) struct RunningStart<'a> {
    /// The fields that name files, and `locked`, are filled in here.
    pub(crate) record: RunningRecord,
    /// The rest of the record, as JSON.
    pub(crate) circumstances: &'a [u8],
    pub(crate) extension: &'a str,
    pub(crate) input: &'a [u8],
    /// If `input` is an override: the name and the bytes of the original.
    pub(crate) original: Option<(&'a str, &'a [u8])>,
}

/// Dropping this leaves the files; only [`SpareFiles::retire`] ends them.
pub(crate) struct RunningFiles {
    folder: PathBuf,
    stem: String,
    stage: StageWriter,
    is_locked: bool,
    /// The input's file and its length, if it is kept for the next compile.
    reused_input: Option<(HeldFile, usize)>,
    /// What goes when this compile ends.
    others: Vec<PathBuf>,
    _allowance: Option<Allowance>,
}

impl RunningFiles {
    /// Creates an empty `.stage` file, which claims the stem. A dead process with this pid may
    /// have left one behind.
    fn claim(
        folder: &Path,
        stem: impl Fn(u64) -> String,
        allowance: Option<Allowance>,
    ) -> io::Result<Self> {
        let (_, (stem, mut file)) = files::first_free(0, |_| {
            let stem = stem(STEMS.fetch_add(1, Relaxed) + 1);
            HeldFile::create(folder.join(names::stage_file(&stem))).map(|file| (stem, file))
        })?;
        let is_locked = allowance.is_some() && file.lock();
        if allowance.is_none() {
            file.close();
        }
        Ok(Self {
            folder: folder.to_owned(),
            stem,
            stage: StageWriter::new(file),
            is_locked,
            reused_input: None,
            others: Vec::new(),
            _allowance: allowance,
        })
    }

    fn input_path(&self, extension: &str) -> PathBuf {
        self.folder.join(names::running_input_file(&self.stem, extension))
    }

    fn write_record(&mut self, start: &mut RunningStart<'_>) -> io::Result<()> {
        let record = &mut start.record;
        record.input = names::running_input_file(&self.stem, start.extension);
        record.original_input = start.original.map(|(name, _)| beside_stage_file(&self.stem, name));
        record.locked = self.is_locked;
        self.stage.begin(record.joined_with(start.circumstances)?)
    }

    /// The record comes first, since a `.stage` file alone means that nothing was compiled yet.
    fn fill_new(&mut self, start: &mut RunningStart<'_>) -> io::Result<()> {
        self.write_record(start)?;
        self.publish(&start.record.input, start.input)
    }

    /// The record comes last, since it ends the idle state.
    fn fill_reused(&mut self, start: &mut RunningStart<'_>) -> io::Result<()> {
        if self.reused_input.is_none() {
            self.stage.begin(shaderdump_format::stage_file::IDLE_LINE.trim_end().into())?;
            self.reused_input = Some((HeldFile::create(self.input_path(start.extension))?, 0));
        }
        if let Some((input, length)) = &mut self.reused_input {
            let is_shorter = start.input.len() < std::mem::replace(length, start.input.len());
            input.with_file(|file| {
                files::write_at(file, start.input, 0)?;
                if is_shorter { file.set_len(start.input.len() as u64) } else { Ok(()) }
            })?;
        }
        self.write_record(start)
    }

    fn publish(&mut self, file: &str, bytes: &[u8]) -> io::Result<()> {
        files::publish(&self.folder, file, bytes)?;
        self.others.push(self.folder.join(file));
        Ok(())
    }

    /// Puts a file beside the input.
    pub(crate) fn add(&mut self, name: &str, bytes: &[u8]) -> io::Result<()> {
        self.publish(&beside_stage_file(&self.stem, name), bytes)
    }

    /// `describe` calls [`write_step`](shaderdump_format::stage_file::write_step).
    pub(crate) fn set_step(&mut self, describe: impl FnOnce(&mut String)) {
        self.stage.set_step(describe);
    }

    fn remove_others(&mut self) {
        self.others.drain(..).for_each(|path| _ = fs::remove_file(path));
    }

    fn remove(mut self) {
        self.remove_others();
        if let Some((input, _)) = &self.reused_input {
            _ = fs::remove_file(input.path());
        }
        _ = fs::remove_file(self.stage.file.path());
    }

    fn can_take(&self, folder: &Path, extension: &str) -> bool {
        let input = self.reused_input.as_ref().map(|(input, _)| input.path());
        let is_for = |input: &Path| input.extension().is_some_and(|own| own == extension);
        self.folder.as_os_str() == folder.as_os_str() && input.is_some_and(is_for)
    }

    /// Writes to an open file succeed after it is deleted, so only a look by name shows that.
    fn still_exists(&self) -> bool {
        let input = self.reused_input.iter().map(|(input, _)| input);
        input.chain([&self.stage.file]).all(|file| file.path().exists())
    }
}

/// Starts and ends the running files of one process's compiles, and keeps the idle ones.
pub(crate) struct RunningFilePool {
    idle: Mutex<Vec<RunningFiles>>,
    pid: u32,
}

impl RunningFilePool {
    pub(super) fn new() -> Self {
        Self { idle: Mutex::default(), pid: os::process_id() }
    }

    /// With `reuse`, takes an idle pair or makes one that can be kept, as far as descriptors allow.
    pub(super) fn start(
        &self,
        folder: &Path,
        start: &mut RunningStart<'_>,
        reuse: bool,
    ) -> io::Result<RunningFiles> {
        let reused = if reuse { self.reusable(folder, start)? } else { None };
        let (mut running, fill): (_, fn(&mut _, &mut RunningStart<'_>) -> _) = match reused {
            Some(reused) => (reused, RunningFiles::fill_reused),
            None => {
                let RunningRecord { name, hash, pid, .. } = &start.record;
                let stem = |number| names::running_stem(name, *hash, *pid, number);
                (RunningFiles::claim(folder, stem, Allowance::take(1))?, RunningFiles::fill_new)
            }
        };
        let filled = fill(&mut running, start)
            .and_then(|()| start.original.map_or(Ok(()), |(name, bytes)| running.add(name, bytes)));
        match filled {
            Ok(()) => Ok(running),
            Err(error) => {
                running.remove();
                Err(error)
            }
        }
    }

    fn reusable(
        &self,
        folder: &Path,
        start: &RunningStart<'_>,
    ) -> io::Result<Option<RunningFiles>> {
        let found = {
            let mut idle = self.idle.lock();
            let at = idle.iter().rposition(|files| files.can_take(folder, start.extension));
            at.map(|at| idle.swap_remove(at))
        };
        match found {
            Some(files) if files.still_exists() => return Ok(Some(files)),
            Some(broken) => broken.remove(),
            None => {}
        }
        // Idle files for other folders or extensions must not keep a compile from its lock.
        let allowance = Allowance::take(2).or_else(|| {
            self.remove_idle();
            Allowance::take(2)
        });
        let stem = |number| names::reused_stem(self.pid, number);
        allowance.map(|allowance| RunningFiles::claim(folder, stem, Some(allowance))).transpose()
    }

    /// Ends the files of a compile that no longer needs them.
    pub(crate) fn retire(&self, mut files: RunningFiles) {
        if files.reused_input.is_none() || files.stage.set_idle().is_err() {
            return files.remove();
        }
        files.remove_others();
        self.idle.lock().push(files);
    }

    pub(crate) fn remove_idle(&self) {
        let idle = std::mem::take(&mut *self.idle.lock());
        idle.into_iter().for_each(RunningFiles::remove);
    }
}

impl Drop for RunningFilePool {
    fn drop(&mut self) {
        let _error = os::KeptError::new();
        // A forked child's copy stands for files that its parent still uses.
        if self.pid == os::process_id() {
            self.remove_idle();
        }
    }
}

const PAGE_BYTES: usize = 4096;
/// Room for the step's text is made at the start, since growing a file costs more than writing in it.
const USUAL_STEP_BYTES: usize = 192;

pub(super) struct StageWriter {
    pub(super) file: HeldFile,
    length: usize,
    step_offset: usize,
    /// How much the next step's text must cover with spaces.
    step_length: usize,
    /// Kept so that a step allocates nothing.
    buffer: String,
}

impl StageWriter {
    pub(super) fn new(file: HeldFile) -> Self {
        Self {
            file,
            length: 0,
            step_offset: 0,
            step_length: 0,
            buffer: String::with_capacity(USUAL_STEP_BYTES),
        }
    }

    fn write(&mut self, bytes: &[u8], offset: usize) -> io::Result<()> {
        self.file.with_file(|file| os::write_at(file, bytes, offset as u64))
    }

    /// Starts a compile with `record` as its first line, in a file that is new or idle.
    pub(super) fn begin(&mut self, record: Vec<u8>) -> io::Result<()> {
        let mut content = record;
        if PAGE_BYTES - content.len() % PAGE_BYTES <= USUAL_STEP_BYTES {
            content.resize(content.len().next_multiple_of(PAGE_BYTES), b' ');
        }
        content.extend(b"\n\n");
        (self.step_offset, self.step_length) = (content.len() - 1, 1);
        let length = self.length.max(self.step_offset + USUAL_STEP_BYTES);
        end_with_padding(&mut content, length);
        os::check_file_size(length as u64)?;
        let is_new = std::mem::replace(&mut self.length, length) == 0;
        match content.split_at_checked(PAGE_BYTES).filter(|_| !is_new) {
            Some((first_page, rest)) => {
                self.write(rest, PAGE_BYTES).and_then(|()| self.write(first_page, 0))
            }
            None => self.write(&content, 0),
        }
    }

    /// Replaces the lines after the record.
    pub(super) fn set_step(&mut self, describe: impl FnOnce(&mut String)) {
        let mut text = std::mem::take(&mut self.buffer);
        describe(&mut text);
        let mut text = text.into_bytes();
        let needed = self.step_offset + text.len() + 1;
        let covered = std::mem::replace(&mut self.step_length, text.len());
        if needed > self.length && os::check_file_size(needed as u64).is_ok() {
            text.push(b'\n');
            self.length = needed;
        } else {
            let room = self.length - self.step_offset - 1;
            text.resize(covered.max(text.len()).min(room), b' ');
        }
        _ = self.write(&text, self.step_offset);
        text.clear();
        self.buffer = String::from_utf8(text).unwrap_or_default();
    }

    /// Says that no compile is under way.
    pub(super) fn set_idle(&mut self) -> io::Result<()> {
        let mut content = IDLE_LINE.as_bytes().to_vec();
        end_with_padding(&mut content, self.length);
        self.write(&content, 0)
    }
}

fn end_with_padding(content: &mut Vec<u8>, length: usize) {
    content.resize(length - 1, b' ');
    content.push(b'\n');
}
