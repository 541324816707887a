//! Writes a `.stage` file so that a kill at any moment finds it readable.
//!
//! The kernel may stop a write between two pages, but not within one. So the first
//! [`USUAL_STEP_BYTES`] of the step's lines lie within one page, and a single write replaces them.
//! Longer lines may be cut short by a kill, which never harms line 1. The file never shrinks: old
//! text is covered with spaces.
//!
//! Those writes are most of what failure capture costs a compiler with many passes. A file that
//! `fail_reuse_files` keeps is therefore written through a [`FileMap`], where the system allows one.
//! The file grows only by real writes, which can report a full disk.

use super::files::HeldFile;
use crate::os::{self, FileMap};
use shaderdump_format::stage_file::{IDLE_LINE, STARTING};
use std::io;
use std::path::Path;

const PAGE_BYTES: usize = 4096;
/// The space that a `.stage` file reserves for the lines after the record, since growing a file
/// costs more than overwriting it.
const USUAL_STEP_BYTES: usize = 384;
const SPACES: &str = "                                ";

pub(super) struct StageWriter {
    file: HeldFile,
    /// The file serves many compiles, so a map is worth making.
    is_reusable: bool,
    map: Option<FileMap>,
    /// The length of the file.
    length: usize,
    /// Where the lines after the record start.
    step_offset: usize,
    /// The length of those lines as last written, which the next write must cover.
    step_length: usize,
    /// Reused for each write, so that a step allocates nothing.
    buffer: String,
}

impl StageWriter {
    pub(super) fn new(file: HeldFile) -> Self {
        Self {
            file,
            is_reusable: false,
            map: None,
            length: 0,
            step_offset: 0,
            step_length: 0,
            buffer: String::with_capacity(USUAL_STEP_BYTES),
        }
    }

    pub(super) fn path(&self) -> &Path {
        self.file.path()
    }

    /// Whether the file is still there, and nobody has cut it shorter than the map.
    pub(super) fn is_intact(&self) -> bool {
        let mapped = self.map.as_ref().map_or(0, FileMap::length);
        self.path().metadata().is_ok_and(|found| found.len() >= mapped as u64)
    }

    fn write_to_map(&mut self, bytes: &[u8], offset: usize) -> bool {
        self.map.as_mut().is_some_and(|map| map.write(bytes, offset))
    }

    fn write_to_file(&mut self, bytes: &[u8], offset: usize) -> io::Result<()> {
        self.file.with_file(|file| os::write_at(file, bytes, offset as u64))
    }

    /// Notes that the file has grown to `length`, with every byte written.
    fn grown_to(&mut self, length: usize) {
        self.length = length;
        if self.is_reusable {
            self.map = self.file.with_file(|file| Ok(FileMap::new(file, length))).unwrap_or(None);
        }
    }

    /// Makes a new file an idle one, which is to serve many compiles.
    pub(super) fn begin_reusable(&mut self) -> io::Result<()> {
        self.is_reusable = true;
        self.begin(IDLE_LINE.trim_end().into())
    }

    /// Starts a compile with `record` as line 1, in a file that is new or idle.
    pub(super) fn begin(&mut self, record: Vec<u8>) -> io::Result<()> {
        let mut content = record;
        // Pad the record if the step's lines would otherwise straddle two pages.
        if PAGE_BYTES - content.len() % PAGE_BYTES <= USUAL_STEP_BYTES {
            content.resize(content.len().next_multiple_of(PAGE_BYTES), b' ');
        }
        (self.step_offset, self.step_length) = (content.len() + 1, 1 + STARTING.len() + 1);
        content.extend([b"\n\n", STARTING.as_bytes(), b"\n"].into_iter().flatten());
        let length = self.length.max(self.step_offset + USUAL_STEP_BYTES);
        end_with_padding(&mut content, length);
        if self.write_to_map(&content, 0) {
            return Ok(());
        }
        os::check_file_size(length as u64)?;
        match content.split_at_checked(PAGE_BYTES) {
            // The first page of a reused file says `idle`, so it must be the last to change.
            Some((first_page, rest)) if self.length > 0 => {
                self.write_to_file(rest, PAGE_BYTES)?;
                self.write_to_file(first_page, 0)?;
            }
            _ => self.write_to_file(&content, 0)?,
        }
        if length > self.length {
            self.grown_to(length);
        }
        Ok(())
    }

    /// Replaces the lines after the record, with one write. If they do not fit, the file grows. Where
    /// a full disk or `ulimit -f` forbids that, they are cut. A failed write is ignored.
    pub(super) fn set_step(&mut self, describe: impl FnOnce(&mut String)) {
        let mut text = std::mem::take(&mut self.buffer);
        describe(&mut text);
        let covered = std::mem::replace(&mut self.step_length, text.len());
        let room = self.length - self.step_offset - 1;
        if text.len() <= room || self.grow_with(text.as_bytes()).is_err() {
            while text.len() < covered {
                text.push_str(SPACES);
            }
            let bytes = &text.as_bytes()[..covered.max(self.step_length).min(room)];
            if !self.write_to_map(bytes, self.step_offset) {
                _ = self.write_to_file(bytes, self.step_offset);
            }
        }
        text.clear();
        self.buffer = text;
    }

    /// Writes lines after the record that reach beyond the end of the file.
    #[cold]
    fn grow_with(&mut self, lines: &[u8]) -> io::Result<()> {
        let length = self.step_offset + lines.len() + 1;
        os::check_file_size(length as u64)?;
        self.write_to_file(&[lines, b"\n"].concat(), self.step_offset)?;
        self.grown_to(length);
        Ok(())
    }

    /// Overwrites the file with `idle`, which tells readers that no compile is under way.
    pub(super) fn set_idle(&mut self) -> io::Result<()> {
        let mut content = Vec::with_capacity(self.length);
        content.extend(IDLE_LINE.as_bytes());
        end_with_padding(&mut content, self.length);
        if self.write_to_map(&content, 0) { Ok(()) } else { self.write_to_file(&content, 0) }
    }
}

/// Pads `content` with spaces and a final newline to exactly `length` bytes.
fn end_with_padding(content: &mut Vec<u8>, length: usize) {
    content.resize(length - 1, b' ');
    content.push(b'\n');
}
