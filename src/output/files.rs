//! Files that are whole or absent, and the temp fallback.

use crate::os;
use crate::os::locks::Mutex;
use shaderdump_format::names;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use tempfile::TempPath;

/// Creates a file that does not exist yet.
pub(crate) fn create(path: &Path) -> io::Result<File> {
    os::off_standard_streams(File::create_new(path)?)
}

/// Writes at `offset`, unless the size would get the process killed.
pub(crate) fn write_at(file: &File, bytes: &[u8], offset: u64) -> io::Result<()> {
    os::check_file_size(offset + bytes.len() as u64)?;
    os::write_at(file, bytes, offset)
}

/// Makes something under a new temporary name in `folder`. The names are counted, since random ones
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

/// A whole file under a temporary name in `folder`, removed again if this is dropped.
fn stage(folder: &Path, bytes: &[u8]) -> io::Result<TempPath> {
    let (path, file) = with_temp_name(folder, create)?;
    let staged = TempPath::try_from_path(path)?;
    write_at(&file, bytes, 0)?;
    Ok(staged)
}

/// std's rename, unlike tempfile's, takes paths of any length on Windows.
fn rename(mut staged: TempPath, target: &Path) -> io::Result<()> {
    fs::rename(&staged, target)?;
    staged.disable_cleanup(true);
    Ok(())
}

/// Makes `folder/name` appear whole. Never overwrites.
pub(crate) fn publish(folder: &Path, name: &str, bytes: &[u8]) -> io::Result<()> {
    let (staged, target) = (stage(folder, bytes)?, folder.join(name));
    staged.persist_noclobber(&target).or_else(|refused| {
        if target.symlink_metadata().is_ok() {
            return Err(ErrorKind::AlreadyExists.into());
        }
        // The path is too long, or the file system has neither an exclusive rename nor links.
        rename(refused.path, &target)
    })
}

/// Makes `folder/name` appear whole, in place of its older self.
pub(crate) fn replace(folder: &Path, name: &str, bytes: &[u8]) -> io::Result<()> {
    let (staged, target) = (stage(folder, bytes)?, folder.join(name));
    // Renaming over a file makes ext4 flush it, which takes milliseconds.
    _ = fs::remove_file(&target);
    rename(staged, &target)
}

/// Like [`replace`] but slower, for a file that must never be missing.
pub(crate) fn amend(folder: &Path, name: &str, bytes: &[u8]) -> io::Result<()> {
    rename(stage(folder, bytes)?, &folder.join(name))
}

/// Makes the folder `parent/name` appear with all of `files` in it. Never overwrites.
pub(crate) fn publish_folder(parent: &Path, name: &str, files: &[(&str, &[u8])]) -> io::Result<()> {
    let ((staged, ()), target) =
        (with_temp_name(parent, |path| fs::create_dir(path))?, parent.join(name));
    let fill = |(name, bytes): &(&str, &[u8])| {
        // Callers take `AlreadyExists` to mean the folder's name, and would try others without end.
        write_at(&create(&staged.join(name)).map_err(io::Error::other)?, bytes, 0)
    };
    let published = files.iter().try_for_each(fill).and_then(|()| {
        fs::rename(&staged, &target).map_err(|error| match target.symlink_metadata() {
            Ok(_) => ErrorKind::AlreadyExists.into(),
            Err(_) => error,
        })
    });
    published.inspect_err(|_| _ = fs::remove_dir_all(&staged))
}

/// Tries claims from `first` on, until `take` finds its name free.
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
    /// Stands in when the usual name is someone else's folder, or a link.
    random: Mutex<Option<PathBuf>>,
}

impl TempFallback {
    /// Checks the folder on each use, since temp folders get cleaned and their names taken.
    pub(crate) fn folder(&self) -> io::Result<PathBuf> {
        let mut random = self.random.lock();
        let folder = random.clone().unwrap_or_else(crate::machine::temp_fallback);
        if os::make_private_folder(&folder).is_ok() {
            return Ok(folder);
        }
        let mut names = tempfile::Builder::new();
        names.prefix(names::RANDOM_FALLBACK_PREFIX).rand_bytes(12).disable_cleanup(true);
        // tempfile draws from the thread's generator, which the host may have seeded.
        let seed = fastrand::get_seed();
        let made = names.make_in(os::temp_folder(), os::make_private_folder);
        fastrand::seed(seed);
        Ok(random.insert(made?.path().to_owned()).clone())
    }
}
