//! A lost GPU device: the record `crash.json`, and its wording for `crash.txt` and the command.

use crate::hash::Hash;
use crate::records::{Host, VersionInfo};
use crate::text::one_line;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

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
    /// The unfinished markers that are nested in `first_unfinished`, or ran beside it.
    pub other_unfinished: Vec<MarkerRecord>,
    /// No marker shows that the unfinished work was running. It was submitted, and is not known to be
    /// done.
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
    /// The id was in the history once, and has been pushed out by newer markers.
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
    /// The dump or the application names the shader.
    Named,
    /// A marker of unfinished work has the shader.
    Unfinished,
    /// Nothing says how far the GPU got, and a recent marker has the shader.
    Recent,
    #[serde(other)]
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CrashShader {
    pub hash: Hash,
    /// `None` if the database did not hold the shader.
    pub name: Option<String>,
    pub involvement: Involvement,
    /// The shader's compile products, with `/` between folders. The binary that the GPU ran comes first.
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
    /// The driver returned `VK_INCOMPLETE`.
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

/// A title, and its value. Both may hold any text.
pub type Fact = (String, String);

impl Involvement {
    pub fn in_words(self) -> &'static str {
        match self {
            Self::Named => "named by the dump or the application",
            Self::Unfinished => "in unfinished work",
            Self::Recent => "used recently",
            Self::Unknown => "involved",
        }
    }
}

impl CrashRecord {
    pub fn marker_in_words(&self, marker: &MarkerRecord) -> String {
        let Some(name) = &marker.name else {
            let why = if marker.expired {
                "expired: older than the marker history"
            } else {
                "not a marker of ours"
            };
            return format!("#{} ({why})", marker.id);
        };
        let saved = self.shaders.iter().filter(|shader| marker.shaders.contains(&shader.hash));
        let shaders =
            saved.filter_map(|shader| Some(format!(", shader {}", shader.name.as_ref()?)));
        format!(
            "{name} (#{}, frame {}{})",
            marker.id,
            marker.frame.unwrap_or(0),
            shaders.collect::<String>()
        )
    }

    /// What happened and where the GPU stood, most telling first.
    pub fn facts(&self) -> Vec<Fact> {
        let mut facts = Vec::new();
        let mut add = |title: &str, value: String| facts.push((title.to_owned(), value));
        add(
            "reason",
            self.reason.clone().unwrap_or_else(|| "the driver wrote a crash dump".to_owned()),
        );
        let [first, other] = if self.only_in_flight {
            ["in flight"; 2]
        } else {
            ["first unfinished", "also unfinished"]
        };
        if let Some(marker) = &self.first_unfinished {
            add(first, self.marker_in_words(marker));
        }
        for marker in &self.other_unfinished {
            add(other, self.marker_in_words(marker));
        }
        if let Some(marker) = &self.last_finished {
            add("last finished", self.marker_in_words(marker));
        }
        for checkpoint in &self.checkpoints {
            add(
                "checkpoint",
                format!("{} at {}", self.marker_in_words(&checkpoint.marker), checkpoint.stage),
            );
        }
        if !self.knows_progress() {
            add(
                "progress",
                "unknown: no breadcrumb or checkpoint says how far the GPU got".to_owned(),
            );
            for marker in self.recent.iter().rev().take(8) {
                add("recent marker", self.marker_in_words(marker));
            }
        }
        if let Some(fault) = &self.fault {
            add(
                "device fault",
                format!(
                    "{}{}",
                    fault.description,
                    if fault.incomplete { " (incomplete)" } else { "" }
                ),
            );
            for address in &fault.addresses {
                add(
                    "fault address",
                    format!("{} in {:#x} to {:#x}", address.kind, address.first.0, address.last.0),
                );
            }
            for vendor in &fault.vendor_faults {
                add(
                    "vendor fault",
                    format!(
                        "{} (code {:#x}, data {:#x})",
                        vendor.description, vendor.code.0, vendor.data.0
                    ),
                );
            }
        }
        if let Some(dump) = &self.dump {
            add("raw dump", dump.clone());
        }
        for note in &self.notes {
            add("note", note.clone());
        }
        add(
            "application",
            format!(
                "{} {} (pid {}, frame {})",
                self.application, self.application_version, self.host.pid, self.frame
            ),
        );
        add("time", self.time.clone());
        add("command line", self.host.command_line.join(" "));
        for (key, value) in &self.description {
            add(key, value.clone());
        }
        facts
    }

    /// Whether any marker or checkpoint says how far the GPU got.
    pub fn knows_progress(&self) -> bool {
        self.first_unfinished.is_some()
            || self.last_finished.is_some()
            || !self.checkpoints.is_empty()
    }

    /// The whole report, safe for a terminal.
    pub fn text(&self) -> String {
        let line = |(title, value): &Fact| {
            format!("{:17} {}\n", format!("{}:", one_line(title)), one_line(value))
        };
        let mut text: String = self.facts().iter().map(line).collect();
        for shader in &self.shaders {
            let name = one_line(shader.name.as_deref().unwrap_or("(not in the shader database)"));
            text +=
                &format!("\nshader {name} {}, {}\n", shader.hash, shader.involvement.in_words());
            for file in &shader.files {
                text += &format!("  {}\n", one_line(file));
            }
        }
        text
    }
}
