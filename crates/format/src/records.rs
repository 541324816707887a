//! The JSON files: `run.json`, `failure.json`, and the `.stage` file of a running compile.

use crate::ending::Ending;
use crate::hash::{Hash, ShaderId};
use crate::index::Outcome;
use crate::step::StepId;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};

/// What was built. Every field is empty or zero in a stripped build.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct VersionInfo {
    /// The version of the library.
    pub shaderdump: String,
    /// The id that the host gave for its own build, such as a commit.
    pub build_id: String,
    /// How the host was built: `debug`, `release` or `release-failures`.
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
    /// Empty if the host withholds it. Values that look secret are masked.
    pub command_line: Vec<String>,
    pub working_folder: String,
    /// The machine and container in which `pid` names this process. `None` where the system does not tell.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pid_space: Option<PidSpace>,
}

/// A pid names the same process to two programs only if both have the same `PidSpace`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PidSpace {
    /// Differs between machines, and after a restart.
    pub boot: Hash,
    /// Differs between containers.
    pub namespace: Hash,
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

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FailureKind {
    #[default]
    Error,
    Panic,
    LeftEarly,
    /// The verifier rejected what a pass made of a valid IR.
    InvalidIr,
    #[serde(other)]
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PassRun {
    pub name: String,
    pub run: u32,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub part: Option<String>,
    pub outcome: Outcome,
    /// The `file:line` of the pass's call in the compiler.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub location: String,
    /// The IR was hashed, so an `outcome` of `Unchanged` is more than what the pass reported.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub hashed: bool,
}

impl PassRun {
    /// The run of the pass that this is.
    pub fn step(&self) -> StepId<&str> {
        StepId::new(&self.name, Some(self.run), self.part.as_deref())
    }
}

/// One error of a compile, with its place.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ErrorRecord {
    pub kind: FailureKind,
    pub stage: String,
    pub run: Option<u32>,
    pub part: Option<String>,
    /// These two are as in [`FailureRecord`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub after: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub may_belong_to: Vec<ShaderId>,
    /// The error, then each of its sources.
    pub errors: Vec<String>,
    pub location: String,
    /// The file with the IR that came with the error. The file is written after the record, so it may
    /// be missing.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ir: Option<String>,
    /// For `InvalidIr`, the file with the IR before the pass. It may be missing too.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ir_before: Option<String>,
}

/// A record lists this many later errors, and only counts the rest.
pub const MAX_LATER_ERRORS: usize = 16;

impl ErrorRecord {
    /// The stage or the pass that failed.
    pub fn step(&self) -> StepId<&str> {
        StepId::new(&self.stage, self.run, self.part.as_deref())
    }

    /// Two later errors with one identity are listed once.
    pub fn identity(&self) -> Hash {
        let texts = [&self.stage].into_iter().chain(&self.errors).chain(&self.part);
        let hash =
            texts.fold(Hash(self.run.unwrap_or(0).into()), |hash, text| hash.and(text.as_bytes()));
        with_circumstances(hash, self.after.as_deref(), &self.may_belong_to)
    }
}

/// Adds to the identity of an error the pass that it came after, and the other shaders that it may
/// belong to. Any run of that pass is the same.
fn with_circumstances(hash: Hash, after: Option<&str>, may_belong_to: &[ShaderId]) -> Hash {
    let hash = after.map_or(hash, |pass| hash.and(StepId::parse(pass).name.as_bytes()));
    may_belong_to.iter().fold(hash, |hash, other| hash.and(&other.hash.0.to_le_bytes()))
}

/// An edited dump that replaced the input or an artifact of a compile.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct OverrideRecord {
    /// `input`, or an artifact's label.
    pub label: String,
    pub run: u32,
    pub part: Option<String>,
    /// The attachment that holds a copy of the override.
    pub file: String,
    pub digest: Hash,
}

/// What `shaderdump run` adds to the failure of a compiler that has no shaderdump in it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StockRecord {
    /// The words after the program, with their paths relative to the folder of `sources`.
    pub arguments: Vec<String>,
    /// The `NAME=value` words of an `env` before the program.
    pub variables: Vec<String>,
    /// Each inherited variable that may have had a bearing on the failure, with a checksum of each value that it
    /// had. A variable that may be secret has none.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub inherited: BTreeMap<String, BTreeSet<u16>>,
    /// The paths of the sources that `arguments` name as inputs.
    pub inputs: Vec<String>,
    pub ending: Ending,
    /// If it timed out, for how long it had run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub timed_out_ns: Option<u64>,
    /// For the path of each source, the file in the failure's folder that holds it.
    pub sources: BTreeMap<String, String>,
    /// The hash of those files, in that order.
    pub sources_hash: Hash,
}

/// How a compiler was started.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Invocation {
    /// These four are as in [`Host`] and [`FailureRecord`].
    pub command_line: Vec<String>,
    pub settings: BTreeMap<String, String>,
    #[serde(default)]
    pub working_folder: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub other_shaders: Option<Hash>,
    /// The host attached other bytes than those that are saved.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub other_attachments: bool,
}

/// A record lists this many in [`FailureRecord::recurred_with`]. If it has as many, there may have been more.
pub const MAX_INVOCATIONS: usize = 32;

/// `failure.json`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct FailureRecord {
    pub format: u32,
    pub name: String,
    pub hash: Hash,
    pub variant: Option<String>,
    /// For a shader with no input, the hash of the first IR that was printed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub first_ir: Option<Hash>,
    pub kind: FailureKind,
    /// The stage or pass. Empty outside of any.
    pub stage: String,
    /// Which run of the pass, if `stage` is a pass.
    pub run: Option<u32>,
    /// The part that failed. `None` for the shader itself.
    #[serde(default)]
    pub part: Option<String>,
    /// The pass that had just ended, such as `dce:2`, if no other step opened or ended before the
    /// error.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub after: Option<String>,
    /// The error was reported to the thread's current shader while several were in progress there.
    /// It may be the error of one of these instead. Each has a subfolder, which is a failure's folder
    /// with its own input and the same error.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub may_belong_to: Vec<ShaderId>,
    /// The error, then each of its sources.
    pub errors: Vec<String>,
    /// What else went wrong in the same compile, in order.
    #[serde(default)]
    pub later_errors: Vec<ErrorRecord>,
    /// How many more later errors there were than `later_errors` lists.
    #[serde(default)]
    pub later_errors_dropped: u64,
    /// `file:line` in the compiler.
    pub location: String,
    /// A byte offset into the input.
    pub offset: Option<u64>,
    /// What lies at `offset`: an opcode, or a line and column.
    pub at_offset: Option<String>,
    /// The last passes that ran.
    pub passes: Vec<PassRun>,
    /// How many passes ran before those in `passes`.
    pub earlier_passes: u64,
    /// Passes ran on several threads without parts, so run numbers depend on timing.
    #[serde(default)]
    pub raced: bool,
    /// The file with the input that was compiled: the override, if there was one.
    pub input: String,
    /// The file with the input that an override replaced. `hash` is the hash of that file.
    #[serde(default)]
    pub original_input: Option<String>,
    #[serde(default)]
    pub overrides: Vec<OverrideRecord>,
    pub attachments: Vec<String>,
    /// The IR at the failure. This and `history` are written after the record, so may be missing.
    pub ir: Option<String>,
    /// For `InvalidIr`, the IR before the pass.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ir_before: Option<String>,
    pub history: Vec<String>,
    /// How many earlier dumps the history had no room for.
    pub history_dropped: u64,
    /// A command line that compiles this shader again with all dumps.
    pub run_again: String,
    /// The setting `RUN_ID`.
    pub run_id: Option<String>,
    /// When the failure was first seen.
    pub time: String,
    /// When the failure was last seen, and the `RUN_ID` then. `None` until it recurs.
    #[serde(default)]
    pub last_time: Option<String>,
    #[serde(default)]
    pub last_run_id: Option<String>,
    /// The wrapping sum of the hashes of the other shaders that the process had begun. A fault may need one of those,
    /// and this shows whether a later process has compiled the same ones.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub other_shaders: Option<Hash>,
    /// The other arguments and settings with which the failure has recurred.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub recurred_with: Vec<Invocation>,
    /// The registry's own prefix.
    #[serde(default)]
    pub prefix: String,
    /// The settings that held for this shader, as they would be typed.
    #[serde(default)]
    pub settings: BTreeMap<String, String>,
    pub host: Host,
    pub version: VersionInfo,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stock: Option<Box<StockRecord>>,
}

impl FailureRecord {
    /// The stage or the pass that failed.
    pub fn step(&self) -> StepId<&str> {
        StepId::new(&self.stage, self.run, self.part.as_deref())
    }

    /// The other shaders that any of the errors may belong to.
    pub fn candidates(&self) -> impl Iterator<Item = &ShaderId> {
        let of_later = self.later_errors.iter().flat_map(|later| &later.may_belong_to);
        self.may_belong_to.iter().chain(of_later)
    }

    /// The files with the IR of the later errors.
    pub fn later_irs(&self) -> impl Iterator<Item = &String> {
        self.later_errors.iter().flat_map(|later| later.ir_before.iter().chain(&later.ir))
    }

    /// Two failures with one identity are saved once.
    pub fn identity(&self) -> Hash {
        let identity = FailureIdentity {
            name: self.name.clone(),
            hash: self.hash,
            first_ir: self.first_ir,
            stage: self.stage.clone(),
            after: self.after.clone(),
            may_belong_to: self.may_belong_to.clone(),
            part: self.part.clone(),
            errors: self.errors.clone(),
            overrides: self.overrides.clone(),
        };
        identity.digest()
    }
}

/// The fields of `failure.json` that say which failure it is. Reading the whole record takes more
/// stack than some hosts' threads have.
#[derive(Deserialize)]
pub struct FailureIdentity {
    name: String,
    hash: Hash,
    first_ir: Option<Hash>,
    stage: String,
    after: Option<String>,
    #[serde(default)]
    may_belong_to: Vec<ShaderId>,
    part: Option<String>,
    errors: Vec<String>,
    #[serde(default)]
    overrides: Vec<OverrideRecord>,
}

impl FailureIdentity {
    pub fn digest(&self) -> Hash {
        let texts = [&self.name, &self.stage].into_iter().chain(&self.errors).chain(&self.part);
        let hash = texts.fold(self.hash, |hash, text| hash.and(text.as_bytes()));
        let digests = self.overrides.iter().map(|taken| taken.digest).chain(self.first_ir);
        let hash = digests.fold(hash, |hash, digest| hash.and(&digest.0.to_le_bytes()));
        with_circumstances(hash, self.after.as_deref(), &self.may_belong_to)
    }
}

/// The fields of `failure.json` that tell what happened after it was saved.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct FailureUpdates {
    pub later_errors: Vec<ErrorRecord>,
    pub later_errors_dropped: u64,
    pub last_time: Option<String>,
    pub last_run_id: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub recurred_with: Vec<Invocation>,
}

/// The first line of a `.stage` file. [`StageFile`](super::stage_file::StageFile) reads the rest.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RunningRecord {
    pub format: u32,
    pub name: String,
    pub hash: Hash,
    pub variant: Option<String>,
    /// The name of the input's file, which lies beside the `.stage` file.
    pub input: String,
    pub exe: String,
    pub pid: u32,
    /// The setting `RUN_ID`.
    pub run_id: Option<String>,
    /// The compile holds a lock on the `.stage` file while it lives. If it does not, only `pid` can
    /// tell a crashed compile from a running one.
    pub locked: bool,
    /// The process had other threads when the compile began, or the system does not tell. Any of those may be the
    /// one that crashed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub other_threads: bool,
    /// As in [`FailureRecord`], when this record was written.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub other_shaders: Option<Hash>,
    /// When the compile began: RFC 3339, in UTC.
    #[serde(default)]
    pub started: Option<String>,
    /// The file with the input that an override replaced; `input` then holds the override.
    #[serde(default)]
    pub original_input: Option<String>,
    /// The folder of an error that the compile has met. It is shown, never opened.
    #[serde(default)]
    pub earlier_failure: Option<String>,
    /// Added by `shaderdump run`, where it saw what ended the process.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub death: Option<Death>,
    /// Added by `shaderdump run`: for how long the compile had made no progress when `run` ended it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stalled_ns: Option<u64>,
    /// Added by `shaderdump run`, where it saw this process print a message such as a failed assert.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub crash_message: Option<String>,
    /// The registry's own prefix.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub prefix: String,
    /// The settings that hold for this shader, as they would be typed.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub settings: BTreeMap<String, String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub host: Option<Host>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub version: Option<VersionInfo>,
}

/// What ended a compile in flight.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Death {
    Signal(i32),
    TimedOut,
    /// The process exited with 0, as when another thread calls `_exit`.
    Exited,
}

/// The last four fields of a [`RunningRecord`], which most compiles of a process have in common.
#[derive(Serialize)]
pub struct HostDetails<'a> {
    pub prefix: &'a str,
    pub settings: BTreeMap<String, String>,
    pub host: Host,
    pub version: VersionInfo,
}

impl RunningRecord {
    /// The JSON of this record, whose last four fields must be empty, with those fields taken from
    /// `host_details`, the JSON of a [`HostDetails`].
    pub fn joined_with(&self, host_details: &[u8]) -> serde_json::Result<Vec<u8>> {
        let mut json = Vec::with_capacity(host_details.len() + 1024);
        serde_json::to_writer(&mut json, self)?;
        json.pop();
        json.push(b',');
        json.extend(host_details.strip_prefix(b"{").unwrap_or(host_details));
        Ok(json)
    }
}
