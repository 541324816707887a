//! Files that are whole or absent, and the temp fallback.

use crate::format::layout;
use crate::os;
use crate::os::locks::Mutex;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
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

fn temp_names() -> tempfile::Builder<'static, 'static> {
    let mut builder = tempfile::Builder::new();
    builder.prefix(layout::TEMP_PREFIX);
    builder
}

/// A whole file under a temporary name in `folder`.
fn stage(folder: &Path, bytes: &[u8]) -> io::Result<TempPath> {
    // With our own opener the file gets the usual mode, not tempfile's 0600.
    let file = temp_names().make_in(folder, create)?;
    write_at(file.as_file(), bytes, 0)?;
    Ok(file.into_temp_path())
}

/// Makes `folder/name` appear whole. Never overwrites.
pub(crate) fn publish(folder: &Path, name: &str, bytes: &[u8]) -> io::Result<()> {
    let (staged, target) = (stage(folder, bytes)?, folder.join(name));
    staged.persist_noclobber(&target).or_else(|refused| {
        // FAT and some network file systems have neither an exclusive rename nor links.
        if refused.error.kind() == ErrorKind::AlreadyExists || target.symlink_metadata().is_ok() {
            return Err(refused.error);
        }
        refused.path.persist(&target).map_err(|refused| refused.error)
    })
}

/// Makes `folder/name` appear whole, in place of its older self.
pub(crate) fn replace(folder: &Path, name: &str, bytes: &[u8]) -> io::Result<()> {
    let (staged, target) = (stage(folder, bytes)?, folder.join(name));
    // Renaming over a file makes ext4 flush it, which takes milliseconds.
    _ = fs::remove_file(&target);
    staged.persist(target).map_err(|refused| refused.error)
}

/// Like [`replace`] but slower, for a file that must never be missing.
pub(crate) fn amend(folder: &Path, name: &str, bytes: &[u8]) -> io::Result<()> {
    stage(folder, bytes)?.persist(folder.join(name)).map_err(|refused| refused.error)
}

/// Makes the folder `parent/name` appear with all of `files` in it. Never overwrites.
pub(crate) fn publish_folder(parent: &Path, name: &str, files: &[(&str, &[u8])]) -> io::Result<()> {
    let mut staged = temp_names().tempdir_in(parent)?;
    for (name, bytes) in files {
        // Callers take `AlreadyExists` to mean the folder's name, and would try others without end.
        write_at(&create(&staged.path().join(name)).map_err(io::Error::other)?, bytes, 0)?;
    }
    let target = parent.join(name);
    fs::rename(staged.path(), &target).map_err(|error| match target.symlink_metadata() {
        Ok(_) => ErrorKind::AlreadyExists.into(),
        Err(_) => error,
    })?;
    staged.disable_cleanup(true);
    Ok(())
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
        let folder = random.clone().unwrap_or_else(layout::temp_fallback);
        if os::make_private_folder(&folder).is_ok() {
            return Ok(folder);
        }
        let mut names = tempfile::Builder::new();
        names.prefix("shaderdump-").rand_bytes(12).disable_cleanup(true);
        let made = names.make_in(os::temp_folder(), os::make_private_folder)?;
        Ok(random.insert(made.path().to_owned()).clone())
    }
}
