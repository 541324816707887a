//! The platform functions for Windows.
#![allow(unsafe_code)]

use super::Stream;
use std::ffi::c_void;
use std::fs::{File, OpenOptions};
use std::io::{self, Write};
use std::mem::ManuallyDrop;
use std::os::windows::fs::FileExt;
use std::os::windows::io::{AsRawHandle, FromRawHandle};
use std::path::Path;
use std::sync::OnceLock;
use windows_sys::Win32::Foundation::SetLastError;
use windows_sys::Win32::Storage::FileSystem::{LockFile, UnlockFile};
use windows_sys::Win32::System::Diagnostics::Debug::OutputDebugStringA;

/// The upper half of the offset of the byte that `lock` locks. A lock on Windows blocks readers, so
/// that byte lies far past the end of any file.
const LOCK_OFFSET_HIGH: u32 = 0x7FFF_FFFF;

/// Each user has a temp folder of their own, so no id is needed.
pub(crate) fn user_id() -> Option<u32> {
    None
}

pub(crate) fn is_privileged() -> bool {
    false
}

pub(crate) fn make_private_folder(path: &Path) -> io::Result<()> {
    std::fs::create_dir_all(path)?;
    if path.symlink_metadata()?.is_dir() { Ok(()) } else { Err(io::Error::other("it is a link")) }
}

pub(crate) fn check_file_size(_: u64) -> io::Result<()> {
    Ok(())
}

pub(crate) fn off_standard_streams(file: File) -> io::Result<File> {
    Ok(file)
}

pub(crate) fn write_at(file: &File, mut bytes: &[u8], mut offset: u64) -> io::Result<()> {
    while !bytes.is_empty() {
        match file.seek_write(bytes, offset)? {
            0 => return Err(io::ErrorKind::WriteZero.into()),
            written => (bytes, offset) = (&bytes[written..], offset + written as u64),
        }
    }
    Ok(())
}

pub(crate) fn lock(file: &File) -> bool {
    // SAFETY: the handle is open for the whole call.
    unsafe { LockFile(file.as_raw_handle(), 0, LOCK_OFFSET_HIGH, 1, 0) != 0 }
}

pub(crate) fn is_locked(file: &File) -> bool {
    if !lock(file) {
        return true;
    }
    // SAFETY: as in `lock`.
    unsafe { UnlockFile(file.as_raw_handle(), 0, LOCK_OFFSET_HIGH, 1, 0) };
    false
}

/// Writes without taking std's stream locks, which the host may hold while it waits for this
/// thread.
pub(crate) fn write_stream(stream: Stream, text: &str) {
    let handle = match stream {
        Stream::Stdout => io::stdout().as_raw_handle(),
        Stream::Stderr => io::stderr().as_raw_handle(),
    };
    if !handle.is_null() {
        // SAFETY: the handle is only borrowed; `ManuallyDrop` keeps it from being closed.
        let mut file = ManuallyDrop::new(unsafe { File::from_raw_handle(handle) });
        _ = file.write_all(text.as_bytes());
    }
}

/// Writes to `OutputDebugString` and to stderr.
pub(crate) fn write_debug_output(text: &str) {
    // The buffer that debug viewers share holds 4 KiB.
    const PIECE_BYTES: usize = 4000;
    let mut rest = text;
    while !rest.is_empty() {
        let cut = (1..=rest.len().min(PIECE_BYTES)).rfind(|&cut| rest.is_char_boundary(cut));
        let (piece, tail) = rest.split_at(cut.unwrap_or(rest.len()));
        let terminated = format!("{piece}\0");
        // SAFETY: the string ends in NUL and outlives the call.
        unsafe { OutputDebugStringA(terminated.as_ptr()) };
        rest = tail;
    }
    write_stream(Stream::Stderr, text);
}

pub(crate) fn boot_and_pid_namespace() -> Option<(Vec<u8>, Vec<u8>)> {
    None
}

/// `ExitProcess`, which Rust's `exit` calls, skips the handlers of `atexit`. But the loader tells the
/// TLS callbacks of each module, which the linker gathers from the sections `.CRT$XL*`.
pub(crate) fn at_exit(handler: extern "C" fn()) {
    const DLL_PROCESS_DETACH: u32 = 0;
    /// The library has two: one for the running files, and one for the indexes.
    static HANDLERS: [OnceLock<extern "C" fn()>; 2] = [OnceLock::new(), OnceLock::new()];

    extern "system" fn on_event(_: *mut c_void, reason: u32, _: *mut c_void) {
        if reason == DLL_PROCESS_DETACH {
            for handler in HANDLERS.iter().filter_map(OnceLock::get) {
                handler();
            }
        }
    }

    // The linker would keep the section even in a stripped build.
    #[cfg_attr(
        all(
            not(shaderdump_off),
            any(debug_assertions, feature = "release", feature = "release-failures")
        ),
        unsafe(link_section = ".CRT$XLB")
    )]
    static CALLBACK: extern "system" fn(*mut c_void, u32, *mut c_void) = on_event;

    _ = HANDLERS.iter().find(|slot| slot.set(handler).is_ok());
    // Nothing else refers to the callback, so it would be left out.
    std::hint::black_box(&CALLBACK);
}

pub(super) fn last_error() -> i32 {
    io::Error::last_os_error().raw_os_error().unwrap_or(0)
}

pub(super) fn set_last_error(code: i32) {
    // SAFETY: it only stores a number for this thread.
    unsafe { SetLastError(code as u32) };
}

pub(crate) fn descriptor_limit() -> usize {
    usize::MAX
}

pub(crate) fn open_without_waiting(options: &mut OpenOptions, path: &Path) -> io::Result<File> {
    options.open(path)
}

pub(crate) fn process_id() -> u32 {
    std::process::id()
}
