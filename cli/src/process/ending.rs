//! How a command ended.

use serde::Serialize;
use std::fmt;
use std::process::{ExitCode, ExitStatus};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    Exit(i32),
    Signal(i32),
    /// We killed the command when its time was up.
    TimedOut,
}

impl Ending {
    pub(super) fn of(status: ExitStatus) -> Self {
        #[cfg(unix)]
        if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&status) {
            return Self::Signal(signal);
        }
        Self::Exit(status.code().unwrap_or(1))
    }

    /// Reads an exit code such as 139 as the signal that it stands for. When a shell's child dies of
    /// a signal, the shell exits with 128 plus the signal's number.
    pub fn through_a_shell(self) -> Self {
        match self {
            Self::Exit(code @ 129..=192) if cfg!(unix) => Self::Signal(code - 128),
            other => other,
        }
    }

    pub fn is_good(self) -> bool {
        self == Self::Exit(0)
    }

    /// The exit code that a shell would report, or that `timeout` would for a time-out.
    pub fn code(self) -> i32 {
        match self {
            Self::Exit(code) => code,
            Self::Signal(signal) => 128 + signal,
            Self::TimedOut => 124,
        }
    }

    /// Makes [`code`](Self::code) our own exit code. Windows has codes that `ExitCode` cannot hold,
    /// and for those this ends the process at once.
    pub fn pass_on(self) -> ExitCode {
        match u8::try_from(self.code()) {
            Ok(code) => ExitCode::from(code),
            Err(_) => std::process::exit(self.code()),
        }
    }
}

/// Continues a sentence that starts with "the command".
impl fmt::Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exit(code) => write!(f, "exits with {code}"),
            Self::Signal(signal) => write!(f, "dies of signal {signal}"),
            Self::TimedOut => f.write_str("times out"),
        }
    }
}

/// Why we stopped waiting for a command.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stopped {
    Ended(Ending),
    /// Our own process got this signal, and so we ended the command.
    Interrupted(i32),
}

impl Stopped {
    /// Whether we had to end the command.
    pub fn is_cut_short(self) -> bool {
        matches!(self, Self::Interrupted(_) | Self::Ended(Ending::TimedOut))
    }

    /// The signal that the command gets before it is killed. A time-out sends none, because the
    /// command's handler could delete the running files, which name the pass that hung.
    pub(super) fn signal_to_forward(self) -> Option<i32> {
        if let Self::Interrupted(signal) = self { Some(signal) } else { None }
    }

    pub fn ending(self) -> Ending {
        match self {
            Self::Ended(ending) => ending,
            Self::Interrupted(signal) => Ending::Signal(signal),
        }
    }
}
