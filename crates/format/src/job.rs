//! `job-<id>.json`, the record that `shaderdump run` keeps of its command.
//!
//! A process cannot record its own death, and one that dies before its first shader records nothing
//! at all. So `shaderdump run` writes this before it starts the command, and again afterwards.

pub use crate::ending::Ending;
use crate::records::PidSpace;
use serde::{Deserialize, Serialize};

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
    /// The command did not die, but its stderr tells of a process that did: by a failed assert, or by a shell's
    /// "Segmentation fault".
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub reports_death: bool,
    /// How many runs the command wrote.
    pub runs: usize,
    /// The names of the failures' folders, `.stage` files and GPU crashes that the command left or
    /// met again. A failure's own record names only the first and the last `RUN_ID` that met it.
    pub failures: Vec<String>,
}
