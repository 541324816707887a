//! Groups waves by where they stand, so that thousands of waves become a few rows.

use super::capture::{CaptureScope, NoWavesReason, WaveCapture};
use super::series::{CaptureSeries, WaveChange, WaveSnapshot};
use super::shader::{Address, ShaderKey};
use super::status::WaveFault;
use super::wave::WaveId;
use serde::Serialize;
use shaderdump_format::text::counted;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

/// Waves that have the same fault, change, address space, shader and PC.
#[derive(Debug, Serialize)]
pub struct WaveGroup {
    pub count: usize,
    /// How many of the waves are halted.
    pub halted: usize,
    #[serde(rename = "trouble")]
    pub fault: Option<WaveFault>,
    pub change: Option<WaveChange>,
    pub vmid: Option<u32>,
    pub pc: Option<Address>,
    pub shader: Option<ShaderKey>,
    /// The shader and the PC's offset in it, such as `6@0x800000200900+0xdc`.
    pub place: String,
    /// The instruction at the PC: disassembled, or else as raw words.
    pub instruction: Option<String>,
    /// The members. Those whose SGPRs were captured come first, as they make the best examples.
    pub waves: Vec<WaveId>,
}

impl WaveGroup {
    /// Describes the group's state, such as `stuck, 3 halted`.
    pub fn state(&self) -> String {
        let condition = match (self.fault, self.halted) {
            (Some(fault), _) => fault.as_str().to_owned(),
            (None, 0) => "not halted".to_owned(),
            (None, halted) if halted == self.count => "halted".to_owned(),
            (None, halted) => format!("{halted} halted"),
        };
        match self.change {
            Some(change) => format!("{}, {condition}", change.as_str()),
            None => condition,
        }
    }
}

/// Returns the groups of the capture at `index`, the most suspicious first.
///
/// They are sorted by fault, then by change with stuck waves first, then by size. Waves that have
/// gone come last.
pub fn groups(series: &CaptureSeries, index: usize) -> Vec<WaveGroup> {
    let mut members: BTreeMap<_, Vec<WaveSnapshot<'_>>> = BTreeMap::new();
    for snapshot in series.snapshots(index) {
        let wave = snapshot.wave;
        members
            .entry((wave.fault(), snapshot.change, wave.vmid, wave.shader, wave.pc))
            .or_default()
            .push(snapshot);
    }
    let groups = members.into_iter().map(|((fault, change, vmid, shader, pc), mut members)| {
        members.sort_by_key(|member| member.wave.sgprs.is_empty());
        WaveGroup {
            count: members.len(),
            halted: members.iter().filter(|member| member.wave.is_halted()).count(),
            fault,
            change,
            vmid,
            pc,
            shader,
            place: members[0].place(),
            instruction: members.iter().find_map(WaveSnapshot::instruction),
            waves: members.iter().map(|member| member.wave.id).collect(),
        }
    });
    let mut groups: Vec<WaveGroup> = groups.collect();
    groups.sort_by_key(|WaveGroup { change, fault, count, .. }| {
        (*change == Some(WaveChange::Gone), fault.is_none(), *fault, *change, Reverse(*count))
    });
    groups
}

/// What the last capture of a series shows.
#[derive(Debug, Serialize)]
pub struct WaveSummary {
    /// The names of the captures, oldest first.
    pub captures: Vec<String>,
    /// The result of [`headline`].
    pub headline: String,
    /// How many waves made each change since the preceding capture.
    pub changes: BTreeMap<WaveChange, usize>,
    pub fault_page: Option<Address>,
    /// Why the capture is empty, if the GPU may have had waves all the same.
    pub why_no_waves: Option<String>,
    pub groups: Vec<WaveGroup>,
    pub warnings: Vec<String>,
    /// Why some code is not disassembled.
    pub hint: Option<String>,
}

impl WaveSummary {
    pub fn new(series: &CaptureSeries) -> Self {
        let groups = groups(series, series.last_index());
        let last = &series.captures()[series.last_index()];
        let mut changes = BTreeMap::new();
        for group in &groups {
            if let Some(change) = group.change {
                *changes.entry(change).or_default() += group.count;
            }
        }
        Self {
            captures: series.captures().iter().map(|capture| capture.name.clone()).collect(),
            headline: headline(last, &groups),
            changes,
            fault_page: series.captures().iter().rev().find_map(|capture| capture.fault_page),
            why_no_waves: last.why_no_waves.as_ref().map(NoWavesReason::to_string),
            groups,
            warnings: series.warnings(),
            hint: series.hint.clone(),
        }
    }
}

/// Sums up a capture and its `groups` in one line, such as `42 waves at 2 PCs, 21 halted`.
pub fn headline(capture: &WaveCapture, groups: &[WaveGroup]) -> String {
    let live = || groups.iter().filter(|group| group.change != Some(WaveChange::Gone));
    let waves: usize = live().map(|group| group.count).sum();
    if waves == 0 {
        let has_looked = capture.scope != CaptureScope::Partial;
        return if has_looked { "No active waves" } else { "No waves were captured" }.to_owned();
    }
    let pcs: BTreeSet<_> = live().map(|group| (group.vmid, group.pc)).collect();
    let halted: usize = live().map(|group| group.halted).sum();
    let faulted: usize =
        live().filter(|group| group.fault.is_some()).map(|group| group.count).sum();
    let mut text =
        format!("{} at {}, {halted} halted", counted(waves, "wave"), counted(pcs.len(), "PC"));
    if faulted > 0 {
        text += &format!(", {faulted} trapped or faulted");
    }
    text
}
