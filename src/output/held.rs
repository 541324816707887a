//! A file that stays open between our writes.
//!
//! A daemon may close every descriptor that it does not know. The number then goes to its next
//! file, where our lines must not end up, and which we must not close. We only write at offsets, so
//! a file's own position is free to carry a mark. Where the mark is gone, so is our descriptor, and
//! the file is opened again by its name.

use super::files;
use crate::os;
use std::fs::File;
use std::io::{self, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

/// Marks lie between 1 and 2 GiB, which every file system lets a position be.
const FIRST_MARK: u32 = 0x4A6E_0D53;
const MARKS: u32 = 1 << 28;

struct Marked {
    /// Always `Some`, until it is dropped.
    file: Option<File>,
    /// `None` on Windows, where writing moves the position and handles are not closed in bulk, and
    /// for a file that has no position.
    mark: Option<u64>,
}

impl Marked {
    fn new(mut file: File) -> Self {
        static OPENED: AtomicU32 = AtomicU32::new(0);
        let mark = u64::from(FIRST_MARK + OPENED.fetch_add(1, Relaxed) % MARKS);
        let mark = cfg!(unix).then(|| file.seek(SeekFrom::Start(mark)).ok()).flatten();
        Self { file: Some(file), mark }
    }

    fn still_ours(&self) -> Option<&File> {
        let mut file = self.file.as_ref()?;
        self.mark.is_none_or(|mark| file.stream_position().ok() == Some(mark)).then_some(file)
    }
}

impl Drop for Marked {
    fn drop(&mut self) {
        let _error = os::KeptError::new();
        if self.still_ours().is_none() {
            _ = std::mem::ManuallyDrop::new(self.file.take());
        }
    }
}

pub(super) struct HeldFile {
    path: PathBuf,
    /// `None` for a file that is opened for each write.
    open: Option<Marked>,
    is_locked: bool,
}

impl HeldFile {
    /// Creates a file that does not exist yet.
    pub(super) fn create(path: PathBuf) -> io::Result<Self> {
        Ok(Self { open: Some(Marked::new(files::create(&path)?)), path, is_locked: false })
    }

    pub(super) fn path(&self) -> &Path {
        &self.path
    }

    /// Shows others that this process lives, until the file is dropped. False where locks fail.
    pub(super) fn lock(&mut self) -> bool {
        self.is_locked = self.with_file(|file| Ok(os::lock(file))).unwrap_or(false);
        self.is_locked
    }

    /// Gives the descriptor back to the host. Each later write opens the file by its name.
    pub(super) fn close(&mut self) {
        (self.open, self.is_locked) = (None, false);
    }

    pub(super) fn with_file<T>(
        &mut self,
        access: impl FnOnce(&File) -> io::Result<T>,
    ) -> io::Result<T> {
        if let Some(file) = self.open.as_ref().and_then(Marked::still_ours) {
            return access(file);
        }
        let file = os::open_regular(File::options().write(true), &self.path)?;
        let result = access(&file);
        if self.open.is_some() {
            self.is_locked = self.is_locked && os::lock(&file);
            self.open = Some(Marked::new(file));
        }
        result
    }
}
