//! Captures in the order they were taken, with their waves matched by id.

use super::capture::{CaptureScope, WaveCapture};
use super::disassemble::{self, Chip};
use super::wave::{Wave, WaveId};
use serde::Serialize;
use std::rc::Rc;

/// What a wave did since the capture before.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum WaveChange {
    Stuck,
    Moved,
    New,
    /// One of the two captures did not look at it, or could not read its PC.
    Unknown,
    Gone,
}

impl WaveChange {
    pub fn word(self) -> &'static str {
        match self {
            Self::Stuck => "stuck",
            Self::Moved => "moved",
            Self::New => "new",
            Self::Unknown => "unknown",
            Self::Gone => "gone",
        }
    }
}

/// A wave as one capture of the series sees it.
#[derive(Clone, Copy)]
pub struct WaveSnapshot<'a> {
    pub wave: &'a Wave,
    /// The capture that holds it, which for a gone wave is an earlier one.
    pub capture: &'a WaveCapture,
    /// `None` in the first capture.
    pub change: Option<WaveChange>,
}

pub struct CaptureSeries {
    /// Never empty.
    captures: Vec<WaveCapture>,
    /// Why some code is not disassembled.
    pub hint: Option<String>,
}

impl CaptureSeries {
    /// `None` without captures.
    pub fn new(mut captures: Vec<WaveCapture>, chip: Option<&Chip>) -> Option<Self> {
        for index in 1..captures.len() {
            let (before, after) = captures.split_at_mut(index);
            inherit(&before[index - 1], &mut after[0]);
        }
        let hint = disassemble::complete(&mut captures, chip);
        (!captures.is_empty()).then_some(Self { captures, hint })
    }

    pub fn captures(&self) -> &[WaveCapture] {
        &self.captures
    }

    pub fn last_index(&self) -> usize {
        self.captures.len() - 1
    }

    /// Each with its file's name.
    pub fn warnings(&self) -> Vec<String> {
        let named = |capture: &WaveCapture| -> Vec<String> {
            capture.warnings.iter().map(|warning| format!("{}: {warning}", capture.name)).collect()
        };
        self.captures.iter().flat_map(named).collect()
    }

    /// The waves of a capture by id, then those that have gone since the one before.
    pub fn snapshots(&self, index: usize) -> impl Iterator<Item = WaveSnapshot<'_>> {
        let now = &self.captures[index];
        let before =
            self.captures[..index].last().into_iter().flat_map(|before| before.waves.keys());
        let ids = now.waves.keys().chain(before.filter(|id| !now.waves.contains_key(id)));
        ids.filter_map(move |id| self.snapshot(index, *id))
    }

    /// The wave as of a capture, or as last seen before it.
    pub fn snapshot(&self, index: usize, id: WaveId) -> Option<WaveSnapshot<'_>> {
        let mut held = self.captures[..=index].iter().enumerate().rev();
        let (seen, capture, wave) =
            held.find_map(|(at, capture)| Some((at, capture, capture.waves.get(&id)?)))?;
        let change = self.captures[..index].last().map(|before| match before.waves.get(&id) {
            _ if seen < index => WaveChange::Gone,
            None if before.scope == CaptureScope::Partial => WaveChange::Unknown,
            None => WaveChange::New,
            Some(_) if capture.carried.contains(&id) => WaveChange::Unknown,
            Some(old) if old.pc.is_none() || wave.pc.is_none() => WaveChange::Unknown,
            // Another process has the slot.
            Some(old) if old.vmid.zip(wave.vmid).is_some_and(|(old, new)| old != new) => {
                WaveChange::New
            }
            Some(old) if old.pc == wave.pc => WaveChange::Stuck,
            Some(_) => WaveChange::Moved,
        });
        Some(WaveSnapshot { wave, capture, change })
    }
}

/// A single step names its unit alike on every chip, so the capture before knows better.
fn respell_step(before: &WaveCapture, now: &mut WaveCapture) {
    let CaptureScope::Only(named) = now.scope else { return };
    let id = named.respelt();
    if before.waves.contains_key(&named) || !before.waves.contains_key(&id) {
        return;
    }
    now.scope = CaptureScope::Only(id);
    if let Some(mut wave) = now.waves.remove(&named) {
        Rc::make_mut(&mut wave).id = id;
        now.waves.insert(id, wave);
    }
}

/// Waves out of a capture's scope are kept, and a wave with no shader may stand in an earlier one.
fn inherit(before: &WaveCapture, now: &mut WaveCapture) {
    respell_step(before, now);
    for wave in now.waves.values_mut().filter(|wave| wave.shader.is_none()) {
        let Some(key) = before.shader_around(wave) else { continue };
        // The address may hold other code by now.
        let listed = wave.pc.and_then(|pc| before.shaders[&key].line(key.offset_of(pc)?));
        if listed.zip(wave.value("INST_DW0")).is_none_or(|(line, word)| line.word == word) {
            Rc::make_mut(wave).shader = Some(key);
        }
    }
    for (&id, wave) in &before.waves {
        let is_in_scope = match now.scope {
            CaptureScope::All => true,
            CaptureScope::Only(only) => id == only,
            CaptureScope::Partial => now.waves.contains_key(&id),
        };
        if !is_in_scope {
            now.waves.insert(id, wave.clone());
            now.carried.insert(id);
        }
    }
    for key in now.waves.values().filter_map(|wave| wave.shader) {
        if let Some(shader) = before.shaders.get(&key) {
            now.shaders.entry(key).or_insert_with(|| shader.clone());
        }
    }
}
