//! Writes to a file through memory, which takes no system call. What is written outlives the process.
//!
//! A write to a map cannot fail. If the system cannot back the page, it kills the process with
//! SIGBUS instead. A full disk would do that on a file system that needs new space to overwrite a
//! page, such as btrfs, ZFS, or XFS after a snapshot. So only ext4 and tmpfs get a map, and only of
//! bytes that were written before. SIGBUS remains possible if someone truncates the file, or if the
//! disk fails.
#![allow(unsafe_code)]

use shaderdump_format::stage_file::HALF_WRITTEN;
use std::fs::File;
use std::mem::MaybeUninit;
use std::os::fd::AsRawFd;
use std::sync::atomic::{Ordering::SeqCst, compiler_fence};

/// ext2 and ext3 have the same number, and overwrite in place too.
const EXT4: u32 = 0xEF53;
const TMPFS: u32 = 0x0102_1994;

pub(crate) struct FileMap {
    start: *mut u8,
    length: usize,
}

// SAFETY: the mapping belongs to no thread, and only `&mut self` writes to it.
unsafe impl Send for FileMap {}

impl FileMap {
    /// Maps the first `length` bytes of `file`, all of which must have been written. Returns `None`
    /// where that is not safe, or not possible.
    pub(crate) fn new(file: &File, length: usize) -> Option<Self> {
        let (descriptor, mut found) = (file.as_raw_fd(), MaybeUninit::<libc::statfs>::uninit());
        // SAFETY: `found` has room for the result, and is read only if the call has filled it.
        let kind = unsafe {
            if libc::fstatfs(descriptor, found.as_mut_ptr()) != 0 {
                return None;
            }
            found.assume_init().f_type
        };
        if ![EXT4, TMPFS].contains(&(kind as u32)) {
            return None;
        }
        let (anywhere, access) = (std::ptr::null_mut(), libc::PROT_READ | libc::PROT_WRITE);
        // SAFETY: the system chooses an address that nothing uses.
        let start =
            unsafe { libc::mmap(anywhere, length, access, libc::MAP_SHARED, descriptor, 0) };
        if start == libc::MAP_FAILED { None } else { Some(Self { start: start.cast(), length }) }
    }

    pub(crate) fn length(&self) -> usize {
        self.length
    }

    /// Writes `bytes` at `offset`. Returns false, and writes nothing, if they lie beyond the map.
    ///
    /// The first byte is [`HALF_WRITTEN`] until all others are in place, so that a reader can tell
    /// if a kill came in between.
    pub(crate) fn write(&mut self, bytes: &[u8], offset: usize) -> bool {
        let Some((&first, rest)) = bytes.split_first() else { return true };
        if offset + bytes.len() > self.length {
            return false;
        }
        // SAFETY: the range lies within the map, to which no Rust reference exists.
        unsafe {
            let place = self.start.add(offset);
            place.write_volatile(HALF_WRITTEN);
            compiler_fence(SeqCst);
            place.add(1).copy_from_nonoverlapping(rest.as_ptr(), rest.len());
            compiler_fence(SeqCst);
            place.write_volatile(first);
        }
        true
    }
}

impl Drop for FileMap {
    fn drop(&mut self) {
        // SAFETY: this is the whole of a mapping that only `self` uses.
        unsafe { libc::munmap(self.start.cast(), self.length) };
    }
}
