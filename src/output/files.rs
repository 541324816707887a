//! The ways in which the library writes files.
//!
//! A reader or a kill must never find half a file, so content is written under a temporary name and
//! then renamed ([`publish`], [`replace`], [`amend`], [`publish_folder`]). A file that is written
//! again and again stays open as a [`HeldFile`]. A [`Budget`] limits the bytes written, and a
//! [`TempFallback`] stands in for a folder that cannot be written.

use crate::machine;
use crate::os;
use crate::os::locks::Mutex;
use shaderdump_format::names;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};
use tempfile::TempPath;

/// Creates a file that does not exist yet. Its descriptor is never that of a standard stream, even
/// if the host has closed one.
pub(crate) fn create(path: &Path) -> io::Result<File> {
    os::off_standard_streams(File::create_new(path)?)
}

/// Writes at `offset`. It fails instead if the file would outgrow `ulimit -f`, for which the system
/// kills the process.
pub(crate) fn write_at(file: &File, bytes: &[u8], offset: u64) -> io::Result<()> {
    os::check_file_size(offset + bytes.len() as u64)?;
    os::write_at(file, bytes, offset)
}

/// Calls `make` with a new temporary name in `folder`. The names are counted, since random ones
/// would draw from a generator that the host may be using too.
fn with_temp_name<T>(
    folder: &Path,
    make: impl Fn(&Path) -> io::Result<T>,
) -> io::Result<(PathBuf, T)> {
    static NAMES: AtomicU64 = AtomicU64::new(0);
    let made = first_free(0, |_| {
        let path = folder.join(names::temp_name(os::process_id(), NAMES.fetch_add(1, Relaxed)));
        make(&path).map(|made| (path, made))
    });
    made.map(|(_, made)| made)
}

/// Writes `bytes` under a temporary name in `folder`. Dropping the result removes the file.
fn write_temp(folder: &Path, bytes: &[u8]) -> io::Result<TempPath> {
    let (path, file) = with_temp_name(folder, create)?;
    let staged = TempPath::try_from_path(path)?;
    write_at(&file, bytes, 0)?;
    Ok(staged)
}

/// Uses std's rename, which unlike tempfile's takes paths of any length on Windows.
fn rename(mut staged: TempPath, target: &Path) -> io::Result<()> {
    fs::rename(&staged, target)?;
    staged.disable_cleanup(true);
    Ok(())
}

/// Makes `folder/name` appear whole. Fails with `AlreadyExists` rather than overwrite.
pub(crate) fn publish(folder: &Path, name: &str, bytes: &[u8]) -> io::Result<()> {
    let (staged, target) = (write_temp(folder, bytes)?, folder.join(name));
    staged.persist_noclobber(&target).or_else(|refused| {
        if target.symlink_metadata().is_ok() {
            return Err(ErrorKind::AlreadyExists.into());
        }
        // The path is too long, or the file system has neither an exclusive rename nor links.
        rename(refused.path, &target)
    })
}

/// Replaces `folder/name` with a whole new file. The name is missing for a moment in between.
pub(crate) fn replace(folder: &Path, name: &str, bytes: &[u8]) -> io::Result<()> {
    let (staged, target) = (write_temp(folder, bytes)?, folder.join(name));
    // Renaming over a file makes ext4 flush it, which takes milliseconds.
    _ = fs::remove_file(&target);
    rename(staged, &target)
}

/// Like [`replace`], but the name is never missing. That is slower.
pub(crate) fn amend(folder: &Path, name: &str, bytes: &[u8]) -> io::Result<()> {
    rename(write_temp(folder, bytes)?, &folder.join(name))
}

/// Makes the folder `parent/name` appear with all of `files` in it, each given as a name and its
/// bytes. Fails with `AlreadyExists` if the name is taken.
pub(crate) fn publish_folder(parent: &Path, name: &str, files: &[(&str, &[u8])]) -> io::Result<()> {
    let (staged, ()) = with_temp_name(parent, |path| fs::create_dir(path))?;
    let target = parent.join(name);
    let fill = |(name, bytes): &(&str, &[u8])| {
        // Callers take `AlreadyExists` to mean that the folder's name is taken, and would try other
        // names without end. So a clash between two of `files` must be another kind of error.
        write_at(&create(&staged.join(name)).map_err(io::Error::other)?, bytes, 0)
    };
    let published = files.iter().try_for_each(fill).and_then(|()| {
        fs::rename(&staged, &target).map_err(|error| match target.symlink_metadata() {
            Ok(_) => ErrorKind::AlreadyExists.into(),
            Err(_) => error,
        })
    });
    if published.is_err() {
        _ = fs::remove_dir_all(&staged);
    }
    published
}

/// Moves `folder` to a temporary name beside it, where readers do not look, and returns that path.
pub(super) fn move_to_temp_name(folder: &Path) -> io::Result<PathBuf> {
    let rename = |target: &Path| match target.symlink_metadata() {
        Ok(_) => Err(ErrorKind::AlreadyExists.into()),
        Err(_) => fs::rename(folder, target),
    };
    with_temp_name(folder.parent().unwrap_or(folder), rename).map(|(moved, ())| moved)
}

/// The size of all files in and below `folder`.
pub(super) fn bytes_in(folder: &Path) -> u64 {
    let size = |entry: fs::DirEntry| match entry.metadata() {
        Ok(found) if found.is_dir() => bytes_in(&entry.path()),
        found => found.map_or(0, |found| found.len()),
    };
    fs::read_dir(folder).into_iter().flatten().flatten().map(size).sum()
}

/// Calls `take` with `first`, `first + 1` and so on, for as long as it fails with `AlreadyExists`.
/// The number that succeeds is called a *claim*, and is returned with the result.
pub(crate) fn first_free<T>(
    first: u32,
    mut take: impl FnMut(u32) -> io::Result<T>,
) -> io::Result<(u32, T)> {
    for claim in first..u32::MAX {
        match take(claim) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
            taken => return taken.map(|taken| (claim, taken)),
        }
    }
    Err(ErrorKind::AlreadyExists.into())
}

/// Runs `write`, and again after creating `folder` if that was missing.
pub(crate) fn in_folder<T>(
    folder: &Path,
    mut write: impl FnMut() -> io::Result<T>,
) -> io::Result<T> {
    match write() {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            fs::create_dir_all(folder).and_then(|()| write())
        }
        result => result,
    }
}

/// A folder under the temp folder that only this user can enter.
#[derive(Default)]
pub(crate) struct TempFallback {
    /// A folder with a random name, for when the usual name is someone else's folder or a link.
    random: Mutex<Option<PathBuf>>,
}

impl TempFallback {
    /// Returns the folder, and creates it if need be. It is checked on each use, since a temp
    /// folder may be cleaned, and someone else may then take the name.
    pub(crate) fn folder(&self) -> io::Result<PathBuf> {
        let mut random = self.random.lock();
        let folder = random.clone().unwrap_or_else(machine::temp_fallback);
        if os::make_private_folder(&folder).is_ok() {
            return Ok(folder);
        }
        let mut builder = tempfile::Builder::new();
        builder.prefix(names::RANDOM_FALLBACK_PREFIX).rand_bytes(12).disable_cleanup(true);
        // tempfile draws from the thread's generator, which the host may have seeded.
        let seed = fastrand::get_seed();
        let made = builder.make_in(os::temp_folder(), os::make_private_folder);
        fastrand::seed(seed);
        Ok(random.insert(made?.path().to_owned()).clone())
    }
}

/// Marks lie between 1 and 2 GiB, which is a valid position on every file system.
const FIRST_MARK: u32 = 0x4A6E_0D53;
const MARKS: u32 = 1 << 28;

/// An open file that can tell whether its descriptor is still ours.
///
/// A daemon may close every descriptor that it does not know. The number then goes to the next file
/// that the host opens, which we must neither write to nor close. We only write at explicit
/// offsets, so a file's own position is free to hold an unusual value, the *mark*. A descriptor
/// whose position is not the mark is no longer ours.
struct MarkedFile {
    /// `None` only during `drop`.
    file: Option<File>,
    /// `None` for a file that has no position. Also `None` on Windows, where writing moves the
    /// position and hosts do not close handles in bulk.
    mark: Option<u64>,
}

impl MarkedFile {
    fn new(mut file: File) -> Self {
        static OPENED: AtomicU32 = AtomicU32::new(0);
        let mark = u64::from(FIRST_MARK + OPENED.fetch_add(1, Relaxed) % MARKS);
        let mark = if cfg!(unix) { file.seek(SeekFrom::Start(mark)).ok() } else { None };
        Self { file: Some(file), mark }
    }

    fn still_ours(&self) -> Option<&File> {
        let mut file = self.file.as_ref()?;
        match self.mark {
            Some(mark) if file.stream_position().ok() != Some(mark) => None,
            _ => Some(file),
        }
    }
}

impl Drop for MarkedFile {
    fn drop(&mut self) {
        let _error = os::KeptError::new();
        if self.still_ours().is_none() {
            // The descriptor is the host's by now, so it must not be closed.
            _ = std::mem::ManuallyDrop::new(self.file.take());
        }
    }
}

/// A file that stays open between writes. If the host closes its descriptor, the file is opened
/// again by its name.
pub(super) struct HeldFile {
    path: PathBuf,
    /// `None` for a file that is opened for each write.
    open: Option<MarkedFile>,
    is_locked: bool,
}

impl HeldFile {
    /// Creates a file that does not exist yet.
    pub(super) fn create(path: PathBuf) -> io::Result<Self> {
        Ok(Self { open: Some(MarkedFile::new(create(&path)?)), path, is_locked: false })
    }

    pub(super) fn path(&self) -> &Path {
        &self.path
    }

    /// Locks the file until it is closed or the process dies, which shows readers that the process
    /// lives. Returns false if the file system has no locks.
    pub(super) fn lock(&mut self) -> bool {
        self.is_locked = self.with_file(|file| Ok(os::lock(file))).unwrap_or(false);
        self.is_locked
    }

    /// Closes the descriptor, to leave it to the host. Each later write opens the file by its name.
    pub(super) fn close(&mut self) {
        (self.open, self.is_locked) = (None, false);
    }

    /// Runs `access` on the open file. If the descriptor was lost, this reopens the file and takes
    /// its lock again.
    pub(super) fn with_file<T>(
        &mut self,
        access: impl FnOnce(&File) -> io::Result<T>,
    ) -> io::Result<T> {
        if let Some(file) = self.open.as_ref().and_then(MarkedFile::still_ours) {
            return access(file);
        }
        let file = os::open_regular(File::options().write(true), &self.path)?;
        let result = access(&file);
        if self.open.is_some() {
            self.is_locked = self.is_locked && os::lock(&file);
            self.open = Some(MarkedFile::new(file));
        }
        result
    }
}

/// Counts the bytes that a process has written, to keep them under `MAX_BYTES`.
#[derive(Debug, Default)]
pub(super) struct Budget {
    spent: AtomicU64,
}

impl Budget {
    /// Spends `bytes` if they fit under `limit`.
    pub(super) fn spend(&self, bytes: usize, limit: u64) -> bool {
        let fits = |spent: u64| spent.checked_add(bytes as u64).filter(|total| *total <= limit);
        self.spent.fetch_update(Relaxed, Relaxed, fits).is_ok()
    }

    /// Gives back what was spent on a write that failed, or on files that were removed. Another
    /// process may have paid for those.
    pub(super) fn refund(&self, bytes: usize) {
        _ = self
            .spent
            .fetch_update(Relaxed, Relaxed, |spent| Some(spent.saturating_sub(bytes as u64)));
    }
}
