//! How the processes of a job ended, as far as anything recorded that.
//!
//! A compile that ended well says nothing of the process, which may have crashed a moment later,
//! before the rest of its shaders. Three things do: the record of `shaderdump run`, the running files
//! that a crash leaves, and the line that the library adds to an index when its process exits.

use serde::Serialize;
use shaderdump_format::job::Ending;
use std::fmt;

/// What an index says of the end of its process.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ExitLine {
    /// The library that wrote the index records no exit.
    #[default]
    NeverWritten,
    Missing,
    Present,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum JobEnding {
    /// The command and each process on record exited in the normal way. It holds the command's exit code, if that was seen.
    Exited(Option<i32>),
    /// A process crashed or was killed. It holds how, if that was seen.
    Died(Option<Ending>),
    /// A process is gone without its exit handlers having run. It died, or it called `_exit` or `exec`.
    ExitMissing,
    /// The job goes on, or nothing recorded its end.
    Unknown,
}

impl JobEnding {
    /// Whether the job is known to have gone wrong as a whole.
    pub fn is_bad(self) -> bool {
        !matches!(self, Self::Exited(None | Some(0)) | Self::ExitMissing | Self::Unknown)
    }

    pub fn may_have_died(self) -> bool {
        matches!(self, Self::Died(_) | Self::ExitMissing)
    }

    /// Whether `self` and `other` are known to be different endings.
    pub fn differs_from(self, other: Self) -> bool {
        match (self, other) {
            (Self::Exited(Some(a)), Self::Exited(Some(b))) => a != b,
            (Self::Died(Some(a)), Self::Died(Some(b))) => a != b,
            (Self::Exited(_), Self::Died(_)) | (Self::Died(_), Self::Exited(_)) => true,
            _ => false,
        }
    }
}

/// A sentence without its capital and its full stop.
impl fmt::Display for JobEnding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exited(Some(code)) => write!(f, "the command exits with {code}"),
            Self::Exited(None) => f.write_str("each process on record exits"),
            Self::Died(Some(ending)) => write!(f, "the command {ending}"),
            Self::Died(None) => f.write_str("a process ends during a compile"),
            Self::ExitMissing => f.write_str(
                "a process ends without running its exit handlers, so it may have crashed",
            ),
            Self::Unknown => f.write_str("no end of the processes is recorded"),
        }
    }
}
