//! The files that a compile keeps on disk while it runs, and that a crash leaves.

use super::files;
use crate::format::layout;
use crate::format::names::{safe_extension, shader_stem};
use crate::format::records::RunningRecord;
use crate::os;
use crate::text;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

/// A host with thousands of compiles in flight must not run out of descriptors through us.
const MAX_HELD_FILES: usize = 128;

/// Room for the stage's text is made at the start, since growing a file costs more than writing in it.
const USUAL_STAGE_BYTES: usize = 96;

static HELD_FILES: AtomicUsize = AtomicUsize::new(0);
static COMPILES: AtomicU64 = AtomicU64::new(0);

/// An open, locked `.stage` file.
struct Held(File);

impl Held {
    fn new(file: File) -> Option<Self> {
        let held = Self(file);
        (HELD_FILES.fetch_add(1, Relaxed) < MAX_HELD_FILES && os::lock(&held.0)).then_some(held)
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        HELD_FILES.fetch_sub(1, Relaxed);
    }
}

/// Dropping this leaves the files; only [`remove`](Self::remove) takes them away.
pub(crate) struct RunningFiles {
    folder: PathBuf,
    stem: String,
    stage_path: PathBuf,
    held: Option<Held>,
    /// Where the stage's text starts in the `.stage` file, and the most it has taken so far.
    stage_offset: u64,
    stage_room: usize,
    others: Vec<PathBuf>,
}

impl RunningFiles {
    /// Writes the `.stage` file, then the input.
    pub(crate) fn create(
        folder: &Path,
        mut record: RunningRecord,
        extension: &str,
        input: &[u8],
    ) -> io::Result<Self> {
        let shader = shader_stem(&record.name, record.hash);
        // A dead process with this pid may have left the name behind.
        let (_, (stem, stage_path, file)) = files::first_free(0, |_| {
            let number = COMPILES.fetch_add(1, Relaxed) + 1;
            let stem = format!("{}{shader}-{}-{number}", layout::RUNNING_PREFIX, record.pid);
            let path = folder.join(format!("{stem}.{}", layout::STAGE_EXTENSION));
            files::create(&path).map(|file| (stem, path, file))
        })?;
        let held = Held::new(file);
        let suffix = match safe_extension(extension) {
            taken if taken.eq_ignore_ascii_case(layout::STAGE_EXTENSION) => {
                format!("input.{taken}")
            }
            extension => extension,
        };
        (record.input, record.locked) = (format!("{stem}.{suffix}"), held.is_some());
        let header = serde_json::to_string(&record)? + "\n";
        let mut running = Self {
            folder: folder.to_owned(),
            stem,
            stage_path,
            held,
            stage_offset: header.len() as u64,
            stage_room: USUAL_STAGE_BYTES,
            others: Vec::new(),
        };
        let padded = format!("{header}{:USUAL_STAGE_BYTES$}\n", "\n");
        match os::check_file_size(padded.len() as u64)
            .and_then(|()| running.write_stage_file(padded.as_bytes(), 0))
            .and_then(|()| running.add(&suffix, input))
        {
            Ok(()) => Ok(running),
            Err(error) => {
                running.remove();
                Err(error)
            }
        }
    }

    fn write_stage_file(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
        match &self.held {
            Some(Held(file)) => os::write_at(file, bytes, offset),
            None => {
                os::write_at(&File::options().write(true).open(&self.stage_path)?, bytes, offset)
            }
        }
    }

    /// Puts a file beside the input.
    pub(crate) fn add(&mut self, suffix: &str, bytes: &[u8]) -> io::Result<()> {
        let name = format!("{}.{suffix}", self.stem);
        files::publish(&self.folder, &name, bytes)?;
        self.others.push(self.folder.join(name));
        Ok(())
    }

    /// One write in place, padded over the longest text before it, so a kill never finds it half done.
    pub(crate) fn set_stage(&mut self, stage: &str, detail: &str) {
        let mut lines =
            format!("{}\n{}", text::one_line(stage), text::one_line(detail)).into_bytes();
        if lines.len() > self.stage_room
            && os::check_file_size(self.stage_offset + lines.len() as u64 + 1).is_ok()
        {
            self.stage_room = lines.len();
        }
        lines.resize(self.stage_room, b' ');
        lines.push(b'\n');
        _ = self.write_stage_file(&lines, self.stage_offset);
    }

    /// The input goes first: a `.stage` file alone means that no compile was under way.
    pub(crate) fn remove(self) {
        for path in self.others.iter().chain([&self.stage_path]) {
            _ = fs::remove_file(path);
        }
    }
}
