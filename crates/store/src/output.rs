//! Writes a file whole or not at all, by renaming a temporary file onto it.

use anyhow::{Context, Result, ensure};
use shaderdump_format::names::TEMP_PREFIX;
use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use tempfile::NamedTempFile;

/// A path that was found to be writable.
pub struct Output(PathBuf);

impl Output {
    /// Checks that `path` can be written. Call this before any long work, so that a bad path is
    /// refused at once.
    pub fn new(path: &Path) -> Result<Self> {
        // Renaming onto a link would replace the link, and not the file that was meant.
        let output = Self(path.canonicalize().unwrap_or_else(|_| path.to_owned()));
        output.temporary().with_context(|| format!("cannot write {}", path.display()))?;
        Ok(output)
    }

    fn temporary(&self) -> Result<NamedTempFile> {
        ensure!(!self.0.exists() || self.0.is_file(), "it is not a regular file");
        let folder = self.0.parent().filter(|folder| !folder.as_os_str().is_empty());
        let folder = folder.unwrap_or(Path::new("."));
        ensure!(folder.is_dir(), "there is no folder {}", folder.display());
        let mut builder = tempfile::Builder::new();
        #[cfg(unix)]
        {
            use std::os::unix::fs::PermissionsExt;
            // The umask decides the mode, as for any new file, but a private file stays private.
            let allowed = self.0.metadata().map_or(0o666, |old| old.permissions().mode() & 0o666);
            builder.permissions(PermissionsExt::from_mode(allowed | 0o600));
        }
        Ok(builder.prefix(TEMP_PREFIX).tempfile_in(folder)?)
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Replaces the file with `content`.
    pub fn write(&self, content: impl AsRef<[u8]>) -> Result<()> {
        self.write_with(|file| file.write_all(content.as_ref()))
    }

    /// Replaces the file with what `fill` writes.
    pub fn write_with(&self, fill: impl FnOnce(&mut File) -> io::Result<()>) -> Result<()> {
        let write = || {
            let mut file = self.temporary()?;
            fill(file.as_file_mut())?;
            file.persist(&self.0).map_err(|failed| failed.error)?;
            anyhow::Ok(())
        };
        write().with_context(|| format!("cannot write {}", self.0.display()))
    }

    /// Copies the file to the first free name of `FILE.~1~`, `FILE.~2~` and so on, which are those of
    /// `cp --backup=numbered`. Returns that name.
    pub fn back_up(&self) -> Result<PathBuf> {
        let back_up = || {
            let mut copy = self.temporary()?;
            io::copy(&mut File::open(&self.0)?, copy.as_file_mut())?;
            // The original is about to be replaced, so the copy must be on the disk first.
            copy.as_file().sync_all()?;
            let mut number = 0_u64;
            loop {
                number += 1;
                let mut name = self.0.clone().into_os_string();
                name.push(format!(".~{number}~"));
                match copy.persist_noclobber(&name) {
                    Ok(_) => return anyhow::Ok(name.into()),
                    Err(taken) if taken.error.kind() == io::ErrorKind::AlreadyExists => {
                        copy = taken.file;
                    }
                    Err(failed) => return Err(failed.error.into()),
                }
            }
        };
        back_up().with_context(|| format!("cannot keep a backup of {}", self.0.display()))
    }
}
