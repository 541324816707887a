//! The JSON files: `run.json`, `failure.json`, and the `.stage` file of a running compile.

use super::hash::Hash;
use super::index::Outcome;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// What was built. Every field is empty or zero in a stripped build.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct VersionInfo {
    /// The version of this crate.
    pub shaderdump: String,
    /// The id that the host gave for its own build, such as a commit.
    pub build_id: String,
    /// `debug`, `release` or `release-failures`.
    pub configuration: String,
    /// The bits in a pointer.
    pub pointer_width: u32,
}

/// The process that wrote a record.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Host {
    pub exe: String,
    pub pid: u32,
    pub os: String,
    pub arch: String,
    pub command_line: Vec<String>,
    pub working_folder: String,
}

/// `run.json`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RunRecord {
    pub format: u32,
    /// RFC 3339, in UTC.
    pub started: String,
    pub host: Host,
    pub version: VersionInfo,
    /// The registry's own prefix.
    pub prefix: String,
    /// The settings in force when the run began, as they would be typed.
    pub settings: BTreeMap<String, String>,
    /// The folder was made for this run alone.
    pub own_folder: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FailureKind {
    Error,
    Panic,
    LeftEarly,
    #[serde(other)]
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PassRun {
    pub name: String,
    pub run: u32,
    pub outcome: Outcome,
}

/// `failure.json`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FailureRecord {
    pub format: u32,
    pub name: String,
    pub hash: Hash,
    pub variant: Option<String>,
    pub kind: FailureKind,
    /// The stage or pass. Empty outside of any.
    pub stage: String,
    /// Which run of the pass, if `stage` is a pass.
    pub run: Option<u32>,
    /// The error, then each of its sources.
    pub errors: Vec<String>,
    /// `file:line` in the compiler.
    pub location: String,
    /// A byte offset into the input.
    pub offset: Option<u64>,
    /// What lies at `offset`: an opcode, or a line and column.
    pub at_offset: Option<String>,
    /// The last passes that ran.
    pub passes: Vec<PassRun>,
    /// How many ran before those.
    pub earlier_passes: u64,
    pub input: String,
    pub attachments: Vec<String>,
    /// The IR at the failure. This and `history` are written after the record, so may be missing.
    pub ir: Option<String>,
    pub history: Vec<String>,
    /// How many earlier dumps the history had no room for.
    pub history_dropped: u64,
    /// A command line that compiles this shader again with all dumps.
    pub run_again: String,
    /// The setting `RUN_ID`.
    pub run_id: Option<String>,
    pub time: String,
    pub host: Host,
    pub version: VersionInfo,
}

impl FailureRecord {
    /// Two failures with one identity are saved once.
    pub fn identity(&self) -> Hash {
        let parts = [&self.name, &self.stage].into_iter().chain(&self.errors);
        parts.fold(self.hash, |hash, part| hash.and(part.as_bytes()))
    }
}

/// The first line of a `.stage` file. The second names the stage now running.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RunningRecord {
    pub format: u32,
    pub name: String,
    pub hash: Hash,
    pub variant: Option<String>,
    /// The input's file, beside this one.
    pub input: String,
    pub exe: String,
    pub pid: u32,
    /// The setting `RUN_ID`.
    pub run_id: Option<String>,
    /// The compile holds a lock on this file while it lives. If not, only `pid` can tell.
    pub locked: bool,
}
