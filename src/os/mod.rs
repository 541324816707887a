//! Everything that differs between operating systems. `unix.rs`, `windows.rs` and `bare.rs` define
//! the same functions, and `unix.rs` documents them.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
#[cfg_attr(not(any(unix, windows)), path = "bare.rs")]
mod platform;

#[cfg_attr(any(target_os = "linux", target_os = "android"), path = "map.rs")]
#[cfg_attr(not(any(target_os = "linux", target_os = "android")), path = "no_map.rs")]
mod map;

pub(crate) mod locks;

pub(crate) use map::FileMap;
pub(crate) use platform::*;

use std::fs::{File, OpenOptions};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

/// Whether the target has no operating system. There, std panics when asked for the time, the
/// process id or the temp folder.
pub(crate) const BARE: bool = cfg!(not(any(unix, windows)));

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stream {
    Stdout,
    // Android writes to logcat instead.
    #[cfg_attr(target_os = "android", allow(dead_code))]
    Stderr,
}

/// A guard that restores the thread's last system error when it is dropped: `errno`, or
/// `GetLastError` on Windows. A host may make a system call, then call this library, and only then
/// read the error.
pub(crate) struct KeptError(i32);

impl KeptError {
    pub(crate) fn new() -> Self {
        Self(last_error())
    }
}

impl Drop for KeptError {
    fn drop(&mut self) {
        set_last_error(self.0);
    }
}

pub(crate) fn temp_folder() -> PathBuf {
    if BARE {
        return PathBuf::new();
    }
    // An empty or relative `TMPDIR` must not send files to the working folder.
    let usual = if cfg!(target_os = "android") { "/data/local/tmp" } else { "/tmp" };
    let temp = std::env::temp_dir();
    if temp.is_absolute() { temp } else { usual.into() }
}

/// Returns the nanoseconds since the first call of this function.
pub(crate) fn now_ns() -> u64 {
    // `OnceBox` never blocks, so a fork in the middle of the first call does no harm.
    static EPOCH: once_cell::race::OnceBox<Instant> = once_cell::race::OnceBox::new();
    if BARE {
        0
    } else {
        EPOCH.get_or_init(|| Box::new(Instant::now())).elapsed().as_nanos() as u64
    }
}

/// The time in RFC 3339 form, in UTC.
pub(crate) fn time_stamp() -> String {
    let since_1970 = if BARE {
        Duration::ZERO
    } else {
        SystemTime::now().duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default()
    };
    chrono::DateTime::from_timestamp(since_1970.as_secs() as i64, since_1970.subsec_nanos())
        .unwrap_or_default()
        .to_rfc3339_opts(chrono::SecondsFormat::Micros, true)
}

/// Opens `path` only if it is a regular file. Something else may have been put in its place, and
/// reading a pipe could block the host for ever.
pub(crate) fn open_regular(options: &mut OpenOptions, path: &Path) -> io::Result<File> {
    let not_regular = || io::Error::other("it is not a regular file");
    // The first check avoids opening a device. The second catches a file that was swapped in
    // between.
    if path.metadata().is_ok_and(|found| !found.is_file()) {
        return Err(not_regular());
    }
    let file = open_without_waiting(options, path)?;
    if file.metadata()?.is_file() { off_standard_streams(file) } else { Err(not_regular()) }
}

/// Whether the process is known to have only this thread.
pub(crate) fn is_single_threaded() -> bool {
    // Linux gives this folder two links, and one more for each thread.
    #[cfg(target_os = "linux")]
    return std::fs::metadata("/proc/self/task")
        .is_ok_and(|tasks| std::os::unix::fs::MetadataExt::nlink(&tasks) == 3);
    #[cfg(not(target_os = "linux"))]
    false
}
