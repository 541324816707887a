//! Running a command to its end, or to a time-out.

use super::Environment;
use anyhow::{Context, Result};
use serde::Serialize;
use shaderdump::internal::text;
use signal_hook::consts::{SIGINT, TERM_SIGNALS};
use std::ffi::OsString;
use std::fmt;
use std::fs::File;
use std::process::{Child, Command, ExitCode, ExitStatus, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

const POLL: Duration = Duration::from_millis(5);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    Exit(i32),
    Signal(i32),
    TimedOut,
}

impl Ending {
    fn of(status: ExitStatus) -> Self {
        #[cfg(unix)]
        if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&status) {
            return Self::Signal(signal);
        }
        Self::Exit(status.code().unwrap_or(1))
    }

    pub fn is_good(self) -> bool {
        self == Self::Exit(0)
    }

    /// The code that a shell would give.
    pub fn code(self) -> i32 {
        match self {
            Self::Exit(code) => code,
            Self::Signal(signal) => 128 + signal,
            Self::TimedOut => 124,
        }
    }

    /// Windows has exit codes that `ExitCode` cannot hold; for those this ends the process.
    pub fn pass_on(self) -> ExitCode {
        u8::try_from(self.code()).map_or_else(|_| std::process::exit(self.code()), ExitCode::from)
    }
}

impl fmt::Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exit(code) => write!(f, "exits with {code}"),
            Self::Signal(signal) => write!(f, "dies of signal {signal}"),
            Self::TimedOut => f.write_str("times out"),
        }
    }
}

/// Notes the signals that would end this process, so that it can tidy up first.
pub struct Interrupt(Arc<AtomicUsize>);

/// The error of a run that was cut short by this signal.
#[derive(Debug)]
pub struct Interrupted(pub i32);

impl fmt::Display for Interrupted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "stopped by signal {}", self.0)
    }
}

impl std::error::Error for Interrupted {}

/// The signal of a closed terminal, unless `nohup` had it ignored.
#[cfg(unix)]
#[allow(unsafe_code)]
fn hang_up() -> Option<i32> {
    // SAFETY: this installs no handler, and replaces none of ours.
    let before = unsafe { libc::signal(libc::SIGHUP, libc::SIG_IGN) };
    (before != libc::SIG_IGN).then_some(libc::SIGHUP)
}

#[cfg(not(unix))]
fn hang_up() -> Option<i32> {
    None
}

impl Interrupt {
    pub fn catch() -> Result<Self> {
        let caught = Arc::new(AtomicUsize::new(0));
        for &signal in TERM_SIGNALS.iter().chain(&hang_up()) {
            signal_hook::flag::register_usize(signal, caught.clone(), signal as usize)
                .context("cannot catch Ctrl-C")?;
        }
        Ok(Self(caught))
    }

    fn check(&self) -> Result<(), Interrupted> {
        match self.0.load(Relaxed) {
            0 => Ok(()),
            signal => Err(Interrupted(signal as i32)),
        }
    }
}

/// A command in a process group of its own. Dropping it kills the group.
struct Group(Child);

impl Drop for Group {
    #[allow(unsafe_code)]
    fn drop(&mut self) {
        #[cfg(unix)]
        // SAFETY: it takes no pointer, and the group is the one made for this child.
        unsafe {
            libc::killpg(self.0.id() as libc::pid_t, libc::SIGKILL);
        }
        #[cfg(windows)]
        if let Ok(None) = self.0.try_wait() {
            _ = Command::new("taskkill")
                .args(["/T", "/F", "/PID", &self.0.id().to_string()])
                .output();
        }
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

#[derive(clap::Args)]
pub struct CommandLine {
    /// The program and its arguments
    #[arg(value_name = "CMD", required = true, trailing_var_arg = true)]
    words: Vec<OsString>,
}

impl CommandLine {
    fn command(&self, environment: &Environment) -> Command {
        let mut command = Command::new(&self.words[0]);
        environment.apply(command.args(&self.words[1..]));
        command
    }

    fn spawn(&self, command: &mut Command) -> Result<Child> {
        command.spawn().with_context(|| format!("cannot run {}", self.words[0].display()))
    }

    /// As it would be typed, with `variables` set.
    pub fn typed(&self, variables: &[(String, String)]) -> String {
        let words: Vec<_> = self.words.iter().map(|word| word.display().to_string()).collect();
        text::command_line(variables, &words)
    }

    /// Runs it on our terminal. Ctrl-C ends it and not us, so a hang can still be reported.
    pub fn run_attached(&self, environment: &Environment) -> Result<Ending> {
        let has_ended = Arc::default();
        signal_hook::flag::register_conditional_default(SIGINT, Arc::clone(&has_ended))
            .context("cannot catch Ctrl-C")?;
        let status = self.spawn(&mut self.command(environment))?.wait();
        has_ended.store(true, Relaxed);
        Ok(Ending::of(status.context("cannot wait for the command")?))
    }

    /// Runs it with no input and its output in `log`. Nothing in its process group outlives this.
    pub fn run_contained(
        &self,
        environment: &Environment,
        log: File,
        timeout: Duration,
        interrupt: &Interrupt,
    ) -> Result<Ending> {
        let mut command = self.command(environment);
        command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log);
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut command, 0);
        let (mut group, start) = (Group(self.spawn(&mut command)?), Instant::now());
        loop {
            let status = group.0.try_wait().context("cannot wait for the command")?;
            interrupt.check()?;
            match status {
                Some(status) => return Ok(Ending::of(status)),
                None if start.elapsed() >= timeout => return Ok(Ending::TimedOut),
                None => std::thread::sleep(POLL),
            }
        }
    }
}
