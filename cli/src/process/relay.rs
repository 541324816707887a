//! Passes a command's output on to ours, and reads it on the way.
//!
//! Neither the command nor the user should be able to tell:
//!
//! - If our stderr is a terminal, the command gets a pseudo-terminal, so it keeps its colours and its
//!   progress lines. Its stdin stays the real terminal.
//! - If our stdout goes to the same place, the command's stdout takes the same way, so that the lines of
//!   the two keep their order.
//! - A pipe of its own for stdout is read in the same way, since some compilers print their errors there. A
//!   file stays the command's stdout, and is read afterwards.
//! - If our stderr is closed, as under `| head`, so is the command's.
//! - A process that the command leaves behind can go on writing after we have exited.
#![allow(unsafe_code)]

use super::last_words::LastWords;
use super::pseudo_terminal::PseudoTerminal;
use super::tail::KEPT_BYTES;
use std::fs::File;
use std::io::{self, ErrorKind, IsTerminal, PipeReader, PipeWriter, Read, Write};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::fs::{FileExt, FileTypeExt, MetadataExt};
use std::process::{Command, Stdio};
use std::thread::JoinHandle;

/// Once the command has ended, this many reads empty the largest pipe. Whatever comes later is from a
/// process that it left behind.
const READS_AFTER_END: usize = 256;
/// How soon the real terminal follows a change that the command makes to its pseudo-terminal.
const FOLLOW_EVERY_MS: libc::c_int = 20;

/// What a relay saw.
#[derive(Default)]
pub(super) struct Relayed {
    pub(super) last_words: LastWords,
    pub(super) lost_output: Option<io::Error>,
    /// The end of the command's stdout, if that did not go the way of its stderr.
    pub(super) stdout: String,
}

pub(super) struct Relay {
    /// Closing this tells the threads that the command has ended.
    running: PipeWriter,
    stderr: JoinHandle<Relayed>,
    stdout: Stdout,
}

/// How we get to see the command's stdout.
enum Stdout {
    WithStderr,
    Piped(JoinHandle<Relayed>),
    /// It is a file, which had this length at the start.
    File(u64),
    Unseen,
}

impl Relay {
    /// Points the streams of `command` at a new relay. After an error, they are as they were.
    pub(super) fn start(command: &mut Command) -> io::Result<Self> {
        let (terminal, [reader, writer]) = if io::stderr().is_terminal() {
            PseudoTerminal::open().map(|(terminal, ends)| (Some(terminal), ends))?
        } else {
            io::pipe().map(|(reader, writer)| (None, [reader.into(), writer.into()]))?
        };
        let [our_stdout, our_stderr] = [
            io::stdout().as_fd().try_clone_to_owned()?,
            io::stderr().as_fd().try_clone_to_owned()?,
        ]
        .map(File::from);
        let (out, err) = (our_stdout.metadata()?, our_stderr.metadata()?);
        let (has_ended, running) = io::pipe()?;
        let start = |reader: OwnedFd, to: File, terminal: Option<PseudoTerminal>| {
            let has_ended = has_ended.try_clone()?;
            std::thread::Builder::new()
                .spawn(move || pass_on(reader.into(), to, terminal, &has_ended))
        };
        let stderr = start(reader, our_stderr, terminal)?;
        let stdout = if (out.dev(), out.ino()) == (err.dev(), err.ino()) {
            command.stdout(writer.try_clone()?);
            Stdout::WithStderr
        } else if out.file_type().is_fifo() {
            let (reader, writer) = io::pipe()?;
            let thread = start(reader.into(), our_stdout, None)?;
            command.stdout(writer);
            Stdout::Piped(thread)
        } else if out.is_file() {
            Stdout::File(out.len())
        } else {
            Stdout::Unseen
        };
        command.stderr(writer);
        Ok(Self { running, stderr, stdout })
    }

    /// Passes on the rest of what the command wrote. Call this once the command has ended.
    pub(super) fn finish(self) -> Relayed {
        drop(self.running);
        let mut relayed = self.stderr.join().unwrap_or_default();
        // Programs take no notice of an error on stderr.
        relayed.lost_output.take_if(|_| !matches!(self.stdout, Stdout::WithStderr));
        relayed.stdout = match self.stdout {
            Stdout::Piped(thread) => thread.join().unwrap_or_default().last_words.tail.text(),
            Stdout::File(start) => read_stdout_from(start).unwrap_or_default(),
            Stdout::WithStderr | Stdout::Unseen => String::new(),
        };
        relayed
    }
}

/// What was added to the file that is our stdout. Only Linux lets us open that for reading.
fn read_stdout_from(start: u64) -> io::Result<String> {
    let mut bytes = vec![0; KEPT_BYTES];
    let count = File::open("/proc/self/fd/1")?.read_at(&mut bytes, start)?;
    Ok(String::from_utf8_lossy(&bytes[..count]).into_owned())
}

fn pass_on(
    mut reader: File,
    to: File,
    mut terminal: Option<PseudoTerminal>,
    has_ended: &PipeReader,
) -> Relayed {
    let (mut relayed, mut buffer) = (Relayed::default(), vec![0; 64 << 10]);
    let mut reads_left = READS_AFTER_END;
    let timeout_ms = if terminal.is_some() { FOLLOW_EVERY_MS } else { -1 };
    loop {
        let streams = [reader.as_fd(), has_ended.as_fd()];
        let [has_output, is_over] = wait_for(streams, libc::POLLIN, timeout_ms);
        if let Some(terminal) = &mut terminal {
            terminal.follow(&reader);
        }
        if is_over && (!has_output || reads_left == 0) {
            // `cat` ends when the last of those processes does.
            _ = Command::new("cat").stdin(reader).stdout(to).stderr(Stdio::null()).spawn();
            break;
        }
        if !has_output {
            continue;
        }
        reads_left -= usize::from(is_over);
        // A pseudo-terminal that nobody has open gives an error, where a pipe gives 0.
        let Ok(count @ 1..) = reader.read(&mut buffer) else { break };
        relayed.last_words.push(&buffer[..count]);
        match write_whole(&to, &buffer[..count]) {
            Err(error) if error.kind() == ErrorKind::BrokenPipe => break,
            Err(error) => relayed.lost_output = Some(error),
            Ok(()) => {}
        }
    }
    relayed.last_words.finish();
    relayed
}

/// Like `write_all`, even if some program has left the terminal in non-blocking mode.
fn write_whole(mut to: &File, mut bytes: &[u8]) -> io::Result<()> {
    while !bytes.is_empty() {
        match to.write(bytes) {
            Ok(count) => bytes = &bytes[count..],
            Err(error)
                if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) =>
            {
                wait_for([to.as_fd()], libc::POLLOUT, -1);
            }
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

/// Waits until one of `streams` is ready for `event` or is closed, and says which are. A `timeout_ms` of -1
/// waits for ever.
fn wait_for<const N: usize>(
    streams: [BorrowedFd<'_>; N],
    event: libc::c_short,
    timeout_ms: libc::c_int,
) -> [bool; N] {
    let mut polled =
        streams.map(|it| libc::pollfd { fd: it.as_raw_fd(), events: event, revents: 0 });
    // SAFETY: `polled` has `N` entries.
    while unsafe { libc::poll(polled.as_mut_ptr(), N as libc::nfds_t, timeout_ms) } < 0
        && io::Error::last_os_error().kind() == ErrorKind::Interrupted
    {}
    polled.map(|it| it.revents != 0)
}
