//! Passes a command's stderr on to ours, and reads it on the way.
//!
//! Neither the command nor the user should be able to tell:
//!
//! - If our stderr is a terminal, the command gets a pseudo-terminal, so it keeps its colours and its
//!   progress lines. Its stdin stays the real terminal.
//! - If our stdout goes to the same place, the command's stdout takes the same way, so that the lines of
//!   the two keep their order.
//! - If our stderr is closed, as under `| head`, so is the command's.
//! - A process that the command leaves behind can go on writing after we have exited.
#![allow(unsafe_code)]

use super::last_words::LastWords;
use std::fs::File;
use std::io::{self, ErrorKind, IsTerminal, PipeReader, PipeWriter, Read, Write};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::process::{Command, Stdio};
use std::ptr::null_mut;
use std::thread::JoinHandle;

/// Once the command has ended, this many reads empty the largest pipe. Whatever comes later is from a
/// process that it left behind.
const READS_AFTER_END: usize = 256;

pub(super) struct Relay {
    /// Closing this tells `thread` that the command has ended.
    running: PipeWriter,
    thread: JoinHandle<LastWords>,
}

impl Relay {
    /// Points the streams of `command` at a new relay. After an error, they are as they were.
    pub(super) fn start(command: &mut Command) -> io::Result<Self> {
        let (reader, writer) = if io::stderr().is_terminal() {
            pseudo_terminal()?
        } else {
            io::pipe().map(|(reader, writer)| (reader.into(), writer.into()))?
        };
        let identity = |stream: BorrowedFd<'_>| {
            File::from(stream.try_clone_to_owned()?).metadata().map(|it| (it.dev(), it.ino()))
        };
        let is_shared = identity(io::stdout().as_fd())? == identity(io::stderr().as_fd())?;
        let (has_ended, running) = io::pipe()?;
        let thread =
            std::thread::Builder::new().spawn(move || pass_on(reader.into(), &has_ended))?;
        if is_shared {
            command.stdout(writer.try_clone()?);
        }
        command.stderr(writer);
        Ok(Self { running, thread })
    }

    /// Passes on the rest of what the command wrote. Call this once the command has ended.
    pub(super) fn finish(self) -> LastWords {
        drop(self.running);
        self.thread.join().unwrap_or_default()
    }
}

fn pass_on(mut reader: File, has_ended: &PipeReader) -> LastWords {
    let (mut words, mut buffer) = (LastWords::default(), vec![0; 64 << 10]);
    let mut reads_left = READS_AFTER_END;
    loop {
        let [has_output, is_over] = wait_for([reader.as_fd(), has_ended.as_fd()], libc::POLLIN);
        if is_over && (!has_output || reads_left == 0) {
            // `cat` ends when the last of those processes does.
            let to_stderr = io::stderr();
            _ = Command::new("cat").stdin(reader).stdout(to_stderr).stderr(Stdio::null()).spawn();
            break;
        }
        reads_left -= usize::from(is_over);
        // A pseudo-terminal that nobody has open gives an error, where a pipe gives 0.
        let Ok(count @ 1..) = reader.read(&mut buffer) else { break };
        words.push(&buffer[..count]);
        copy_window_size(reader.as_fd());
        if write_to_stderr(&buffer[..count]).is_err_and(|it| it.kind() == ErrorKind::BrokenPipe) {
            break;
        }
    }
    words.finish();
    words
}

/// Like `write_all`, even if some program has left the terminal in non-blocking mode.
fn write_to_stderr(mut bytes: &[u8]) -> io::Result<()> {
    while !bytes.is_empty() {
        match io::stderr().write(bytes) {
            Ok(count) => bytes = &bytes[count..],
            Err(error)
                if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) =>
            {
                wait_for([io::stderr().as_fd()], libc::POLLOUT);
            }
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

/// Waits until one of `streams` is ready for `event` or is closed, and says which are.
fn wait_for<const N: usize>(streams: [BorrowedFd<'_>; N], event: libc::c_short) -> [bool; N] {
    let mut polled =
        streams.map(|it| libc::pollfd { fd: it.as_raw_fd(), events: event, revents: 0 });
    // SAFETY: `polled` has `N` entries.
    while unsafe { libc::poll(polled.as_mut_ptr(), N as libc::nfds_t, -1) } < 0
        && io::Error::last_os_error().kind() == ErrorKind::Interrupted
    {}
    polled.map(|it| it.revents != 0)
}

/// A pseudo-terminal like our stderr: the end that we read, and the end that the command writes.
fn pseudo_terminal() -> io::Result<(OwnedFd, OwnedFd)> {
    let (mut ours, mut theirs, mut modes) = (0, 0, MaybeUninit::<libc::termios>::uninit());
    // SAFETY: `tcgetattr` fills `modes` if it succeeds, and `openpty` then makes two descriptors that
    // nothing else owns.
    let (ours, theirs) = unsafe {
        if libc::tcgetattr(libc::STDERR_FILENO, modes.as_mut_ptr()) != 0 {
            return Err(io::Error::last_os_error());
        }
        // The real terminal will turn each line feed into a line end.
        modes.assume_init_mut().c_oflag &= !libc::OPOST;
        if libc::openpty(&mut ours, &mut theirs, null_mut(), modes.as_mut_ptr(), null_mut()) != 0 {
            return Err(io::Error::last_os_error());
        }
        (OwnedFd::from_raw_fd(ours), OwnedFd::from_raw_fd(theirs))
    };
    copy_window_size(ours.as_fd());
    // Unlike the originals, the clones are closed in the command.
    Ok((ours.try_clone()?, theirs.try_clone()?))
}

/// Gives `terminal` the size of our stderr. This does nothing if those are no terminals.
fn copy_window_size(terminal: BorrowedFd<'_>) {
    let mut size = MaybeUninit::<libc::winsize>::uninit();
    // SAFETY: both requests take a `winsize`, and the first fills it if it succeeds.
    unsafe {
        if libc::ioctl(libc::STDERR_FILENO, libc::TIOCGWINSZ, size.as_mut_ptr()) == 0 {
            libc::ioctl(terminal.as_raw_fd(), libc::TIOCSWINSZ, size.as_ptr());
        }
    }
}
