//! The platform functions for Linux, Android, macOS and the BSDs.
#![allow(unsafe_code)]

use super::Stream;
use std::fs::{DirBuilder, File, OpenOptions};
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{DirBuilderExt, FileExt, MetadataExt, OpenOptionsExt};
use std::path::Path;

pub(crate) fn user_id() -> Option<u32> {
    // SAFETY: takes nothing and cannot fail.
    Some(unsafe { libc::geteuid() })
}

/// Whether the process has more rights than whoever set its environment, as a set-uid program does.
pub(crate) fn is_privileged() -> bool {
    #[cfg(any(target_os = "linux", target_os = "android"))]
    {
        const AT_SECURE: libc::c_ulong = 23;
        unsafe extern "C" {
            safe fn getauxval(key: libc::c_ulong) -> libc::c_ulong;
        }
        if getauxval(AT_SECURE) != 0 {
            return true;
        }
    }
    // SAFETY: these take nothing and cannot fail.
    unsafe { libc::getuid() != libc::geteuid() || libc::getgid() != libc::getegid() }
}

/// Creates a folder that only this user can access. If `path` exists, checks that it is such a
/// folder and not a link.
pub(crate) fn make_private_folder(path: &Path) -> io::Result<()> {
    match DirBuilder::new().mode(0o700).create(path) {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
        made => return made,
    }
    let found = path.symlink_metadata()?;
    if found.is_dir() && Some(found.uid()) == user_id() && found.mode() & 0o077 == 0 {
        return Ok(());
    }
    Err(io::Error::other("it is not this user's private folder"))
}

/// Fails if writing a file of `size` bytes would kill the process with SIGXFSZ.
pub(crate) fn check_file_size(size: u64) -> io::Result<()> {
    let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: libc::RLIM_INFINITY };
    // SAFETY: `limit` is valid to write to.
    unsafe { libc::getrlimit(libc::RLIMIT_FSIZE, &mut limit) };
    if u128::from(size) as i128 > i128::from(limit.rlim_cur) {
        return Err(io::Error::other("the file would pass this process's size limit, `ulimit -f`"));
    }
    Ok(())
}

/// Gives `file` another descriptor if it took that of a closed standard stream. Otherwise whatever
/// the host prints would end up in the file.
pub(crate) fn off_standard_streams(file: File) -> io::Result<File> {
    // `try_clone` returns a descriptor of 3 or above.
    if file.as_raw_fd() <= libc::STDERR_FILENO { file.try_clone() } else { Ok(file) }
}

pub(crate) fn write_at(file: &File, bytes: &[u8], offset: u64) -> io::Result<()> {
    file.write_all_at(bytes, offset)
}

fn flock(file: &File, operation: libc::c_int) -> io::Result<()> {
    // SAFETY: the descriptor is open for the whole call.
    match unsafe { libc::flock(file.as_raw_fd(), operation | libc::LOCK_NB) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

/// Locks `file` until it is closed or the process dies, which shows readers that its writer is
/// alive. Returns false if the lock could not be taken.
pub(crate) fn lock(file: &File) -> bool {
    flock(file, libc::LOCK_EX).is_ok()
}

/// Whether another handle holds the lock that [`lock`] takes.
pub(crate) fn is_locked(file: &File) -> bool {
    let probe = flock(file, libc::LOCK_SH).and_then(|()| flock(file, libc::LOCK_UN));
    probe.is_err_and(|error| error.kind() == io::ErrorKind::WouldBlock)
}

/// Writes without taking std's stream locks, which the host may hold while it waits for this
/// thread.
pub(crate) fn write_stream(stream: Stream, text: &str) {
    let descriptor = match stream {
        Stream::Stdout => libc::STDOUT_FILENO,
        Stream::Stderr => libc::STDERR_FILENO,
    };
    without_write_signals(|| {
        let mut rest = text.as_bytes();
        while !rest.is_empty() {
            // SAFETY: the pointer and length are those of `rest`.
            let written = unsafe { libc::write(descriptor, rest.as_ptr().cast(), rest.len()) };
            match usize::try_from(written) {
                Ok(0) => break,
                Ok(written) => rest = &rest[written..],
                Err(_) => match io::Error::last_os_error().kind() {
                    io::ErrorKind::Interrupted => {}
                    io::ErrorKind::WouldBlock if wait_until_writable(descriptor) => {}
                    _ => break,
                },
            }
        }
    });
}

fn wait_until_writable(fd: libc::c_int) -> bool {
    let mut request = libc::pollfd { fd, events: libc::POLLOUT, revents: 0 };
    // SAFETY: one valid `pollfd` is passed.
    unsafe { libc::poll(&mut request, 1, 1000) > 0 }
}

/// Runs `write` so that it cannot kill the host. A write raises SIGPIPE if the stream is a closed
/// pipe, and SIGXFSZ if it is a file that has reached `ulimit -f`.
fn without_write_signals(write: impl FnOnce()) {
    without_signal(libc::SIGPIPE, || without_signal(libc::SIGXFSZ, write));
}

/// Discards `signal` if `write` raises it on this thread.
fn without_signal(signal: libc::c_int, write: impl FnOnce()) {
    let (mut blocked, mut before) = (MaybeUninit::uninit(), MaybeUninit::uninit());
    // SAFETY: each set is filled by the call before the one that reads it. Only this thread's mask
    // changes, and it is restored. `sigwait` returns at once, as the signal is pending.
    unsafe {
        let is_pending = || {
            let mut pending = MaybeUninit::uninit();
            libc::sigpending(pending.as_mut_ptr()) == 0
                && libc::sigismember(pending.as_ptr(), signal) == 1
        };
        libc::sigemptyset(blocked.as_mut_ptr());
        libc::sigaddset(blocked.as_mut_ptr(), signal);
        if libc::pthread_sigmask(libc::SIG_BLOCK, blocked.as_ptr(), before.as_mut_ptr()) != 0 {
            return;
        }
        let was_pending = is_pending();
        write();
        if !was_pending && is_pending() {
            libc::sigwait(blocked.as_ptr(), &mut 0);
        }
        libc::pthread_sigmask(libc::SIG_SETMASK, before.as_ptr(), std::ptr::null_mut());
    }
}

/// Writes to the platform's debug output.
#[cfg(not(target_os = "android"))]
pub(crate) fn write_debug_output(text: &str) {
    write_stream(Stream::Stderr, text);
}

/// Writes to logcat, which cuts a message at about 4 KiB.
#[cfg(target_os = "android")]
pub(crate) fn write_debug_output(text: &str) {
    use std::ffi::{CString, c_char, c_int};
    #[link(name = "log")]
    unsafe extern "C" {
        fn __android_log_write(priority: c_int, tag: *const c_char, text: *const c_char) -> c_int;
    }
    const INFO: c_int = 4;
    let pieces = text.lines().flat_map(|line| line.as_bytes().chunks(4000));
    for piece in pieces.filter_map(|piece| CString::new(piece).ok()) {
        // SAFETY: both strings end in NUL and outlive the call.
        unsafe { __android_log_write(INFO, c"shaderdump".as_ptr(), piece.as_ptr()) };
    }
}

/// Returns one value that identifies this boot of this machine, and one that identifies this pid
/// namespace.
pub(crate) fn boot_and_pid_namespace() -> Option<(Vec<u8>, Vec<u8>)> {
    let boot = std::fs::read("/proc/sys/kernel/random/boot_id").ok()?;
    let namespace = std::fs::read_link("/proc/self/ns/pid").ok()?;
    Some((boot, namespace.into_os_string().into_encoded_bytes()))
}

/// Has `handler` called when the process exits in the normal way, or when the shared library that
/// holds this code is unloaded. A signal, `abort` and `_exit` do not call it. Call this only once
/// for each handler.
pub(crate) fn at_exit(handler: extern "C" fn()) {
    // SAFETY: the C library ties the handler to this module, and calls it before unloading that.
    unsafe { libc::atexit(handler) };
}

pub(super) fn last_error() -> i32 {
    errno::errno().0
}

pub(super) fn set_last_error(code: i32) {
    errno::set_errno(errno::Errno(code));
}

/// How many files the process may have open.
pub(crate) fn descriptor_limit() -> usize {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: `limit` is valid to write to.
    unsafe { libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit) };
    usize::try_from(limit.rlim_cur).unwrap_or(usize::MAX)
}

/// Opens `path` without blocking, even if it is a pipe with nobody at the other end.
pub(crate) fn open_without_waiting(options: &mut OpenOptions, path: &Path) -> io::Result<File> {
    options.custom_flags(libc::O_NONBLOCK | libc::O_NOCTTY).open(path)
}

#[cfg(not(any(target_os = "linux", target_os = "android")))]
pub(crate) fn process_id() -> u32 {
    std::process::id()
}

#[cfg(any(target_os = "linux", target_os = "android"))]
pub(crate) use linux::process_id;

/// Caches the process id, which every entry into the library reads in order to notice a fork.
///
/// On Linux, `getpid` is a system call, and a compile would make dozens. So the id is kept in a
/// page that the kernel clears in a forked child. Unlike `pthread_atfork`, this installs nothing in
/// the host, and it also works after a raw `clone`.
#[cfg(any(target_os = "linux", target_os = "android"))]
mod linux {
    use once_cell::race::OnceBox;
    use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

    const MADV_WIPEONFORK: libc::c_int = 18;

    pub(crate) fn process_id() -> u32 {
        static KNOWN: OnceBox<Option<&AtomicU32>> = OnceBox::new();
        let Some(known) = KNOWN.get_or_init(|| Box::new(word_that_a_fork_clears())) else {
            return std::process::id();
        };
        if known.load(Relaxed) == 0 {
            known.store(std::process::id(), Relaxed);
        }
        known.load(Relaxed)
    }

    fn word_that_a_fork_clears() -> Option<&'static AtomicU32> {
        let (access, kind) =
            (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
        let (length, errno) = (size_of::<AtomicU32>(), errno::errno());
        // SAFETY: the mapping is new, zeroed, aligned and ours alone. Once used it is never unmapped.
        let word = unsafe {
            let page = libc::mmap(std::ptr::null_mut(), length, access, kind, -1, 0);
            // Some emulators accept any advice and follow none. They give themselves away by also
            // accepting the invalid advice -1.
            let is_cleared = || {
                libc::madvise(page, length, -1) != 0
                    && libc::madvise(page, length, MADV_WIPEONFORK) == 0
            };
            if page == libc::MAP_FAILED {
                None
            } else if is_cleared() {
                Some(&*page.cast::<AtomicU32>())
            } else {
                libc::munmap(page, length);
                None
            }
        };
        errno::set_errno(errno);
        word
    }
}
