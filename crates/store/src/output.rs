//! Writes a file whole or not at all, by renaming a temporary file onto it.

use anyhow::{Context, Result, ensure};
use shaderdump_format::names::TEMP_PREFIX;
use std::io::Write;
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
        // The file is meant to be shared, so the umask decides its mode, as for any new file.
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666));
        Ok(builder.prefix(TEMP_PREFIX).tempfile_in(folder)?)
    }

    /// Replaces the file with `content`.
    pub fn write(&self, content: impl AsRef<[u8]>) -> Result<()> {
        let write = || {
            let mut file = self.temporary()?;
            file.write_all(content.as_ref())?;
            file.persist(&self.0).map_err(|failed| failed.error)?;
            anyhow::Ok(())
        };
        write().with_context(|| format!("cannot write {}", self.0.display()))
    }
}
