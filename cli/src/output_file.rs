//! A file that the user named for a result. Writing it never destroys other work.

use crate::term::{self, one_line};
use anyhow::Result;
use shaderdump_format::files;
use shaderdump_store::Output;
use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// What `templates/page.html` says near its start.
const PAGE_MARK: &str = r#"<meta name="generator" content="shaderdump "#;
/// A mark must lie within this many bytes of the start.
const MARKED_BYTES: u64 = 1024;

/// The first write keeps the file that is there as a numbered backup, and says so.
pub struct OutputFile {
    output: Output,
    /// A file with this text near its start is an earlier result, which needs no backup.
    mark: Option<&'static str>,
    is_written: AtomicBool,
}

impl OutputFile {
    /// Checks that `path` can be written, so call this before any long work.
    pub fn new(path: &Path) -> Result<Self> {
        Ok(Self { output: Output::new(path)?, mark: None, is_written: AtomicBool::new(false) })
    }

    /// For a kind of result that has `mark` near its start, and that nobody edits.
    pub fn marked(path: &Path, mark: &'static str) -> Result<Self> {
        Ok(Self { mark: Some(mark), ..Self::new(path)? })
    }

    pub fn for_page(path: &Path) -> Result<Self> {
        Self::marked(path, PAGE_MARK)
    }

    /// Replaces the file with `content`, whole or not at all.
    pub fn write(&self, content: impl AsRef<[u8]>) -> Result<()> {
        let content = content.as_ref();
        let is_there = || {
            files::read(self.output.path(), content.len() as u64).is_ok_and(|old| old == content)
        };
        if !self.is_written.load(Relaxed) && is_there() {
            return Ok(());
        }
        self.write_with(|file| file.write_all(content))
    }

    /// Replaces the file with what `fill` writes, whole or not at all.
    pub fn write_with(&self, fill: impl FnOnce(&mut File) -> io::Result<()>) -> Result<()> {
        if !self.is_written.load(Relaxed) && self.may_hold_other_work() {
            let backup = self.output.back_up()?;
            let name = self.output.path().file_name().unwrap_or_default().display();
            let note = format!("the {name} that was there is kept as {}", backup.display());
            term::note(one_line(&note));
        }
        self.output.write_with(fill)?;
        self.is_written.store(true, Relaxed);
        Ok(())
    }

    /// Removes the file, unless it was there already and has not been changed.
    pub fn withdraw(self) -> io::Result<()> {
        if self.is_written.load(Relaxed) {
            std::fs::remove_file(self.output.path())
        } else {
            Ok(())
        }
    }

    fn may_hold_other_work(&self) -> bool {
        let mut start = Vec::new();
        let file = File::open(self.output.path());
        match file.and_then(|file| file.take(MARKED_BYTES).read_to_end(&mut start)) {
            Ok(0) => false,
            Ok(_) => !self.mark.is_some_and(|mark| String::from_utf8_lossy(&start).contains(mark)),
            Err(error) => error.kind() != io::ErrorKind::NotFound,
        }
    }
}
