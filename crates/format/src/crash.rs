//! `crash.json`: a lost GPU device.

use super::hash::Hash;
use super::records::{Host, VersionInfo};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

pub const CRASH_PREFIX: &str = "crash-";
pub const CRASH_RECORD: &str = "crash.json";
pub const CRASH_TEXT: &str = "crash.txt";

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct CrashRecord {
    pub format: u32,
    pub time: String,
    pub host: Host,
    pub version: VersionInfo,
    pub application: String,
    pub application_version: String,
    /// The application's own keys.
    pub description: BTreeMap<String, String>,
    /// What the application said of the loss. `None` if only a dump came.
    pub reason: Option<String>,
    /// The driver's raw dump.
    pub dump: Option<String>,
    /// The frame that was being recorded.
    pub frame: u64,
    pub last_finished: Option<MarkerRecord>,
    pub first_unfinished: Option<MarkerRecord>,
    /// Those within the first, or beside it.
    pub other_unfinished: Vec<MarkerRecord>,
    /// The unfinished work is only not known to be done, and no marker says that it was running.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub only_in_flight: bool,
    /// What the driver says that each pipeline stage reached last.
    pub checkpoints: Vec<Checkpoint>,
    /// The last markers recorded, whether or not the GPU reached them.
    pub recent: Vec<MarkerRecord>,
    pub shaders: Vec<CrashShader>,
    pub fault: Option<DeviceFault>,
    /// Every other file that was written, with `/` between folders.
    pub files: Vec<String>,
    /// What is missing and why, and steps that began and never ended.
    pub notes: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct MarkerRecord {
    pub id: u64,
    /// `None` if the id is not in the history.
    pub name: Option<String>,
    /// It was in the history once.
    pub expired: bool,
    pub frame: Option<u64>,
    pub shaders: Vec<Hash>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Checkpoint {
    pub stage: String,
    pub marker: MarkerRecord,
}

/// Why a shader is in a crash folder, strongest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Involvement {
    /// The dump or the application names it.
    Named,
    Unfinished,
    /// Nothing says how far the GPU got, and a recent marker has it.
    Recent,
    #[serde(other)]
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CrashShader {
    pub hash: Hash,
    /// `None` if the database did not hold it.
    pub name: Option<String>,
    pub involvement: Involvement,
    /// Its compile products, with `/` between folders. The binary that the GPU ran comes first.
    pub files: Vec<String>,
}

/// The answer of `VK_EXT_device_fault`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct DeviceFault {
    pub description: String,
    pub addresses: Vec<FaultAddress>,
    pub vendor_faults: Vec<VendorFault>,
    /// From the vendor binary's header.
    pub vendor_id: Option<u32>,
    pub device_id: Option<u32>,
    pub driver_version: Option<u32>,
    /// The driver had more to say than it gave.
    pub incomplete: bool,
}

/// 64-bit numbers are stored as 16 hex digits, like hashes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FaultAddress {
    pub kind: String,
    pub reported: Hash,
    /// The range that the driver's precision allows, in the low 48 bits as kernel logs give them.
    pub first: Hash,
    pub last: Hash,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct VendorFault {
    pub description: String,
    pub code: Hash,
    pub data: Hash,
}
