//! Writes a `.stage` file so that a kill at any moment finds it readable.
//!
//! The kernel may stop a write between two pages, but not within one. So the text of the current
//! step lies within one page and is replaced by a single write, and a file that is used again gets
//! its first page last.

use super::held::HeldFile;
use crate::os;
use shaderdump_format::stage_file::IDLE_LINE;
use std::io;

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
