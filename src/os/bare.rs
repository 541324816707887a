//! The platform functions for targets with no operating system, such as wasm32. No file can be
//! opened there, but a sink still works.

use super::Stream;
use std::fs::{File, OpenOptions};
use std::io;
use std::path::Path;

pub(crate) fn user_id() -> Option<u32> {
    None
}

pub(crate) fn is_privileged() -> bool {
    false
}

pub(crate) fn make_private_folder(_: &Path) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

pub(crate) fn check_file_size(_: u64) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

pub(crate) fn off_standard_streams(file: File) -> io::Result<File> {
    Ok(file)
}

pub(crate) fn write_at(_: &File, _: &[u8], _: u64) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

pub(crate) fn lock(_: &File) -> bool {
    false
}

pub(crate) fn is_locked(_: &File) -> bool {
    false
}

pub(crate) fn write_stream(stream: Stream, text: &str) {
    use io::Write;
    _ = match stream {
        Stream::Stdout => io::stdout().write_all(text.as_bytes()),
        Stream::Stderr => io::stderr().write_all(text.as_bytes()),
    };
}

pub(crate) fn write_debug_output(text: &str) {
    write_stream(Stream::Stderr, text);
}

pub(crate) fn boot_and_pid_namespace() -> Option<(Vec<u8>, Vec<u8>)> {
    None
}

pub(crate) fn at_exit(_: extern "C" fn()) {}

pub(super) fn last_error() -> i32 {
    0
}

pub(super) fn set_last_error(_: i32) {}

pub(crate) fn descriptor_limit() -> usize {
    usize::MAX
}

pub(crate) fn open_without_waiting(options: &mut OpenOptions, path: &Path) -> io::Result<File> {
    options.open(path)
}

pub(crate) fn process_id() -> u32 {
    0
}
