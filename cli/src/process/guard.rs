//! Ends our commands and removes our scratch folders if we are killed.
//!
//! After `kill -9`, or when memory runs out, no code of ours runs. A compiler that hangs would then spin
//! for ever, as it is in a process group of its own. The kernel can tie a child's life to ours, but only
//! on Linux, and not that of the compiler under a child's `sh -c`.
//!
//! So the first [`Cleanup`] starts the *guard*: a second process of this program, in a group of its own.
//! We tell it through a pipe what there is to clean up, and what no longer is. The pipe closes when we
//! end, in whatever way, and the guard then cleans up what is left.
//!
//! A message is a number, a space, a [`Task`] and a zero byte. With an empty task, it withdraws the
//! earlier message of that number.

use super::descendants::Descendants;
use std::collections::HashMap;
use std::ffi::OsStr;
use std::io::{self, BufRead, Cursor, Write};
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitCode, Stdio};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};

/// The guard's `argv[0]`. It lacks our own name, so that `pkill -9 shaderdump` spares the guard.
const NAME: &str = "compiler-guard";

enum Guard {
    /// This program is not the command, as in a test, or the guard could not be started.
    Unavailable,
    NotStarted,
    Running(Child),
}

static GUARD: Mutex<Guard> = Mutex::new(Guard::Unavailable);

fn guard() -> MutexGuard<'static, Guard> {
    GUARD.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Guard {
    /// The pipe to the guard, which is started if need be.
    fn pipe(&mut self) -> Option<&mut std::process::ChildStdin> {
        if matches!(self, Self::NotStarted) {
            *self = spawn_guard().map_or(Self::Unavailable, Self::Running);
        }
        if let Self::Running(child) = self { child.stdin.as_mut() } else { None }
    }
}

fn spawn_guard() -> io::Result<Child> {
    // Linux names a process after its file. This link also outlasts a rebuild of that file.
    let link = PathBuf::from("/proc/self/exe");
    let mut command = Command::new(if link.exists() { link } else { std::env::current_exe()? });
    command.arg0(NAME).process_group(0);
    command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()
}

/// Starts no guard in this process.
pub fn forgo_guard() {
    *guard() = Guard::Unavailable;
}

/// Runs `main` with a guard at hand. In the guard itself, this does the guard's work instead.
pub fn guarded(main: fn() -> ExitCode) -> ExitCode {
    if std::env::args_os().next().is_some_and(|name| name == NAME) {
        clean_up_when_input_ends();
        return ExitCode::SUCCESS;
    }
    *guard() = Guard::NotStarted;
    let code = main();
    if let Guard::Running(mut child) = std::mem::replace(&mut *guard(), Guard::Unavailable) {
        // This closes the pipe. A container may have nobody else to reap the guard.
        _ = child.wait();
    }
    code
}

/// What the guard is to do. Commands sort first, since they write into the folders.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Task {
    /// Written as the pid.
    EndCommand(u32),
    /// Written as the absolute path.
    RemoveFolder(PathBuf),
}

impl Task {
    fn parse(bytes: &[u8]) -> Option<Self> {
        match bytes {
            [b'/', ..] => Some(Self::RemoveFolder(OsStr::from_bytes(bytes).into())),
            _ => str::from_utf8(bytes).ok()?.parse().ok().map(Self::EndCommand),
        }
    }
}

fn clean_up_when_input_ends() {
    let (mut tasks, mut message) = (HashMap::new(), Vec::new());
    // A message without its zero byte was cut short, and could name another process or folder.
    while io::stdin().lock().read_until(0, &mut message).is_ok() && message.pop() == Some(0) {
        if let Some(space) = message.iter().position(|byte| *byte == b' ') {
            match Task::parse(&message[space + 1..]) {
                Some(task) => tasks.insert(message[..space].to_vec(), task),
                None => tasks.remove(&message[..space]),
            };
        }
        message.clear();
    }
    let mut tasks = Vec::from_iter(tasks.into_values());
    tasks.sort();
    for task in tasks {
        match task {
            Task::EndCommand(pid) => Descendants::of(pid).kill(),
            Task::RemoveFolder(path) => _ = std::fs::remove_dir_all(path),
        }
    }
}

/// A task that the guard carries out if we die before this is dropped.
pub(super) struct Cleanup(u64);

impl Cleanup {
    fn new() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self(NEXT.fetch_add(1, Relaxed))
    }

    /// `path` must be absolute.
    pub(super) fn of_folder(path: &Path) -> Self {
        let cleanup = Self::new();
        cleanup.send(path.as_os_str().as_bytes());
        cleanup
    }

    /// Has the child of `command` announce itself before it runs the program, so that there is no
    /// moment at which our death would leave it unguarded.
    #[allow(unsafe_code)]
    pub(super) fn of_command(command: &mut Command) -> Self {
        let cleanup = Self::new();
        if let Some(pipe) = guard().pipe() {
            let (number, pipe) = (cleanup.0, pipe.as_raw_fd());
            // SAFETY: `announce` neither allocates nor takes a lock, and `pipe` outlives `main`.
            unsafe { command.pre_exec(move || announce(number, pipe)) };
        }
        cleanup
    }

    fn send(&self, task: &[u8]) {
        if let Some(pipe) = guard().pipe() {
            _ = pipe.write_all(&[format!("{} ", self.0).as_bytes(), task, b"\0"].concat());
        }
    }
}

impl Drop for Cleanup {
    fn drop(&mut self) {
        self.send(b"");
    }
}

/// Sends this process's pid as the task `number`. It runs between `fork` and `exec`.
#[allow(unsafe_code)]
fn announce(number: u64, pipe: RawFd) -> io::Result<()> {
    let mut message = Cursor::new([0; 40]);
    write!(message, "{number} {}\0", std::process::id())?;
    // SAFETY: `message` holds that many bytes, and no handler is installed.
    unsafe {
        // If the guard is gone, the command must not seem to have died of `SIGPIPE`.
        let before = libc::signal(libc::SIGPIPE, libc::SIG_IGN);
        libc::write(pipe, message.get_ref().as_ptr().cast(), message.position() as usize);
        libc::signal(libc::SIGPIPE, before);
    }
    Ok(())
}
