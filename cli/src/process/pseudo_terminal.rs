//! The terminal that a command writes to while we read its stderr.
//!
//! The command's stdin stays the real terminal. But a pager or an editor turns off line input through
//! its output stream, and some read their keys from that stream too. So the real terminal follows the
//! input modes of the pseudo-terminal, and keys are passed on only while some process waits in a read of it. Any
//! other key stays where a read of stdin finds it. Only Linux shows such a read.
#![allow(unsafe_code)]

use std::fs::File;
use std::io::{self, Read, Write};
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;
use std::ptr::null_mut;

pub(super) struct PseudoTerminal {
    /// The modes of the real terminal at the start.
    normal: libc::termios,
    /// The real terminal has the command's modes.
    is_changed: bool,
    /// The device of the command's end.
    path: PathBuf,
}

impl PseudoTerminal {
    /// Opens one that is like our stderr. Also returns our end and the command's.
    pub(super) fn open() -> io::Result<(Self, [OwnedFd; 2])> {
        let normal = modes_of(libc::STDERR_FILENO)?;
        // The real terminal will turn each line feed into a line end.
        let mut modes = libc::termios { c_oflag: normal.c_oflag & !libc::OPOST, ..normal };
        let (mut ours, mut theirs) = (0, 0);
        // SAFETY: if `openpty` succeeds, it has made two descriptors that nothing else owns.
        let [ours, theirs] = unsafe {
            if libc::openpty(&mut ours, &mut theirs, null_mut(), &raw mut modes, null_mut()) != 0 {
                return Err(io::Error::last_os_error());
            }
            [ours, theirs].map(|fd| OwnedFd::from_raw_fd(fd))
        };
        copy_window_size(ours.as_raw_fd());
        let path = std::fs::read_link(format!("/proc/self/fd/{}", theirs.as_raw_fd()));
        let path = path.unwrap_or_default();
        // Unlike the originals, the clones are closed in the command.
        let ends = [ours.try_clone()?, theirs.try_clone()?];
        Ok((Self { normal, is_changed: false, path }, ends))
    }

    /// Brings the two terminals into line. Call this often.
    pub(super) fn follow(&mut self, mut our_end: &File) {
        copy_window_size(our_end.as_raw_fd());
        let Ok(wanted) = modes_of(our_end.as_raw_fd()) else { return };
        let is_changed = wanted.c_lflag != self.normal.c_lflag;
        if is_changed || self.is_changed {
            set_real_modes(&libc::termios { c_oflag: self.normal.c_oflag, ..wanted });
        }
        self.is_changed = is_changed;
        let mut waiting: libc::c_int = 0;
        // SAFETY: this request takes an `int`.
        unsafe { libc::ioctl(libc::STDERR_FILENO, libc::FIONREAD, &raw mut waiting) };
        if is_changed && waiting > 0 && self.is_being_read() {
            let mut keys = vec![0u8; waiting as usize];
            // SAFETY: `keys` has room for that many bytes.
            let count =
                unsafe { libc::read(libc::STDERR_FILENO, keys.as_mut_ptr().cast(), keys.len()) };
            _ = our_end.write_all(&keys[..count.max(0) as usize]);
        }
    }

    /// Linux lets one process read a terminal at a time. So a read of no bytes would block only if another is under way.
    fn is_being_read(&self) -> bool {
        let flags = libc::O_NONBLOCK | libc::O_NOCTTY;
        let opened = File::options().read(true).custom_flags(flags).open(&self.path);
        opened.is_ok_and(|mut it| {
            it.read(&mut []).is_err_and(|it| it.kind() == io::ErrorKind::WouldBlock)
        })
    }
}

impl Drop for PseudoTerminal {
    fn drop(&mut self) {
        if self.is_changed {
            set_real_modes(&self.normal);
        }
    }
}

fn modes_of(terminal: RawFd) -> io::Result<libc::termios> {
    let mut modes = MaybeUninit::zeroed();
    // SAFETY: `tcgetattr` takes a `termios`, of which all zeros is a valid value.
    unsafe {
        if libc::tcgetattr(terminal, modes.as_mut_ptr()) != 0 {
            return Err(io::Error::last_os_error());
        }
        Ok(modes.assume_init())
    }
}

fn set_real_modes(modes: &libc::termios) {
    // SAFETY: `tcsetattr` only reads `modes`.
    unsafe { libc::tcsetattr(libc::STDERR_FILENO, libc::TCSANOW, modes) };
}

/// Gives `terminal` the size of our stderr.
fn copy_window_size(terminal: RawFd) {
    let mut size = MaybeUninit::<libc::winsize>::uninit();
    // SAFETY: both requests take a `winsize`, and the first fills it if it succeeds.
    unsafe {
        if libc::ioctl(libc::STDERR_FILENO, libc::TIOCGWINSZ, size.as_mut_ptr()) == 0 {
            libc::ioctl(terminal, libc::TIOCSWINSZ, size.as_ptr());
        }
    }
}
