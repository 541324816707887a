//! `job-<id>.json`, the record that `shaderdump run` keeps of its command.
//!
//! A process cannot record its own death, and one that dies before its first shader records nothing
//! at all. So `shaderdump run` writes this before it starts the command, and again afterwards.

use crate::records::PidSpace;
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

/// The start of each `RUN_ID` that `shaderdump run` makes up.
pub const GENERATED_ID_PREFIX: &str = "run-";

/// One `shaderdump run`. Several may share a `RUN_ID` that the user has set.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct CommandRecord {
    pub format: u32,
    pub run_id: String,
    /// RFC 3339, in UTC.
    pub started: String,
    /// Values that look secret are masked.
    pub command_line: Vec<String>,
    pub working_folder: String,
    /// The process of `shaderdump run` itself.
    pub recorder_pid: u32,
    pub pid_space: Option<PidSpace>,
    /// Where the command was told to save failures. A folder within that of this record is given
    /// relative to it, so that the two can be moved together.
    pub failure_folders: Vec<String>,
    /// `None` while the command runs, and for good if `shaderdump run` was killed. The fields below
    /// are filled in with it.
    pub ending: Option<Ending>,
    /// The process that `ending` is of.
    pub pid: Option<u32>,
    /// The last lines that the command wrote to stderr.
    pub stderr: String,
    /// The message, such as a failed assert, with which the command died.
    pub crash_message: Option<String>,
    /// How many runs the command wrote.
    pub runs: usize,
    /// The names of the failures' folders, `.stage` files and GPU crashes that the command left or
    /// met again. A failure's own record names only the first and the last `RUN_ID` that met it.
    pub failures: Vec<String>,
}
