//! How a command ended, as the records of a job and of a stock compiler store it.

use serde::{Deserialize, Serialize};
use std::fmt;

/// How a command ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    Exit(i32),
    Signal(i32),
    /// The command was killed when its time was up.
    TimedOut,
}

impl Ending {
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

    /// Whether the command was killed or crashed, and so did not choose to stop.
    pub fn is_death(self) -> bool {
        /// Windows reports a crash as an exit with one of these `NTSTATUS` codes.
        const WINDOWS_ERRORS: std::ops::Range<u32> = 0xC000_0000..0xC001_0000;
        match self.through_a_shell() {
            Self::Exit(code) => WINDOWS_ERRORS.contains(&(code as u32)),
            Self::Signal(_) | Self::TimedOut => true,
        }
    }

    /// The exit code that a shell would report, or that `timeout` would for a time-out.
    pub fn code(self) -> i32 {
        match self {
            Self::Exit(code) => code,
            Self::Signal(signal) => signal.saturating_add(128),
            Self::TimedOut => 124,
        }
    }
}

impl From<std::process::ExitStatus> for Ending {
    fn from(status: std::process::ExitStatus) -> Self {
        #[cfg(unix)]
        if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&status) {
            return Self::Signal(signal);
        }
        Self::Exit(status.code().unwrap_or(1))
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
