//! How a command ended.

use serde::Serialize;
use std::fmt;
use std::process::{ExitCode, ExitStatus};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    Exit(i32),
    Signal(i32),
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

    /// A shell whose command dies of a signal exits with 128 more than its number.
    pub fn through_a_shell(self) -> Self {
        match self {
            Self::Exit(code @ 129..=192) if cfg!(unix) => Self::Signal(code - 128),
            other => other,
        }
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
