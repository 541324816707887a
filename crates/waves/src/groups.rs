//! The answer: waves grouped by where they stand, the suspicious first.

use super::capture::{CaptureScope, NoWavesReason, WaveCapture};
use super::series::{CaptureSeries, WaveChange, WaveSnapshot};
use super::shader::{Address, ShaderKey};
use super::status::WaveFault;
use super::wave::WaveId;
use serde::Serialize;
use shaderdump_format::text::counted;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

#[derive(Debug, Serialize)]
pub struct WaveGroup {
    pub count: usize,
    pub halted: usize,
    #[serde(rename = "trouble")]
    pub fault: Option<WaveFault>,
    pub change: Option<WaveChange>,
    pub vmid: Option<u32>,
    pub pc: Option<Address>,
    pub shader: Option<ShaderKey>,
    /// Such as `6@0x800000200900+0xdc`.
    pub place: String,
    /// Disassembled, or else as raw words.
    pub instruction: Option<String>,
    /// Those with registers come first.
    pub waves: Vec<WaveId>,
}

impl WaveGroup {
    /// Such as `stuck, 3 halted`.
    pub fn state(&self) -> String {
        let condition = match (self.fault, self.halted) {
            (Some(fault), _) => fault.words().to_owned(),
            (None, 0) => "not halted".to_owned(),
            (None, halted) if halted == self.count => "halted".to_owned(),
            (None, halted) => format!("{halted} halted"),
        };
        self.change.map_or(condition.clone(), |change| format!("{}, {condition}", change.word()))
    }
}

impl WaveSnapshot<'_> {
    /// The instruction at the PC: disassembled, or else as raw words.
    pub fn instruction(&self) -> Option<String> {
        let line = self.capture.line_at_pc(self.wave);
        let text = line.as_ref().and_then(|line| line.instruction());
        if let Some(text) = text.or(self.wave.instruction.as_deref()) {
            return Some(text.to_owned());
        }
        let words = line.map_or_else(|| self.wave.instruction_words(), |line| vec![line.word]);
        let words: Vec<String> = words.iter().map(|word| format!("{word:#010x}")).collect();
        (!words.is_empty()).then(|| words.join(" "))
    }

    /// The shader and the PC's offset in it.
    pub fn place(&self) -> String {
        let key = self.wave.shader;
        let shader = key.and_then(|key| self.capture.shaders.get(&key));
        match (key, self.wave.pc.and_then(|pc| key?.offset_of(pc))) {
            _ if shader.is_none_or(|shader| shader.guessed) => "no shader".to_owned(),
            (Some(key), Some(offset)) => format!("{key}+{offset:#x}"),
            (key, _) => key.map(|key| key.to_string()).unwrap_or_default(),
        }
    }
}

/// The groups of one capture: trapped or faulted, then stuck, then the largest. Gone ones are last.
pub fn groups(series: &CaptureSeries, index: usize) -> Vec<WaveGroup> {
    let mut members: BTreeMap<_, Vec<WaveSnapshot<'_>>> = BTreeMap::new();
    for seen in series.snapshots(index) {
        let wave = seen.wave;
        members
            .entry((wave.fault(), seen.change, wave.vmid, wave.shader, wave.pc))
            .or_default()
            .push(seen);
    }
    let groups = members.into_iter().map(|((fault, change, vmid, shader, pc), mut seen)| {
        seen.sort_by_key(|seen| seen.wave.sgprs.is_empty());
        WaveGroup {
            count: seen.len(),
            halted: seen.iter().filter(|seen| seen.wave.is_halted()).count(),
            fault,
            change,
            vmid,
            pc,
            shader,
            place: seen[0].place(),
            instruction: seen.iter().find_map(WaveSnapshot::instruction),
            waves: seen.iter().map(|seen| seen.wave.id).collect(),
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
    /// The files, in order.
    pub captures: Vec<String>,
    /// Such as `42 waves at 2 PCs, 21 halted`.
    pub headline: String,
    /// How many waves did what since the capture before.
    pub changes: BTreeMap<WaveChange, usize>,
    pub fault_page: Option<Address>,
    /// Why the capture has no waves, if there may have been some.
    pub why_no_waves: Option<String>,
    pub groups: Vec<WaveGroup>,
    pub warnings: Vec<String>,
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

pub fn headline(capture: &WaveCapture, groups: &[WaveGroup]) -> String {
    let live = || groups.iter().filter(|group| group.change != Some(WaveChange::Gone));
    let waves: usize = live().map(|group| group.count).sum();
    if waves == 0 {
        let has_looked = capture.scope != CaptureScope::Partial;
        return if has_looked { "No active waves" } else { "No waves were captured" }.to_owned();
    }
    let pcs: BTreeSet<_> = live().map(|group| (group.vmid, group.pc)).collect();
    let halted: usize = live().map(|group| group.halted).sum();
    let text =
        format!("{} at {}, {halted} halted", counted(waves, "wave"), counted(pcs.len(), "PC"));
    match live().filter(|group| group.fault.is_some()).map(|group| group.count).sum() {
        0_usize => text,
        troubled => format!("{text}, {troubled} trapped or faulted"),
    }
}
