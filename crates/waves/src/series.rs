//! Tells stuck waves from moving ones, by comparing successive captures.
//!
//! One capture cannot show a hang, since a healthy wave has a PC too. With two, a wave whose PC is
//! the same in both is probably stuck. Waves are matched by [`WaveId`], which names a hardware
//! slot, so a tight loop or a new wave in the same slot can look stuck as well.
//!
//! | Slot | First capture | Second capture | [`WaveChange`] |
//! |---|---|---|---|
//! | wave0 | PC 0x1008 | PC 0x1008 | `Stuck` |
//! | wave1 | PC 0x1008 | empty | `Gone` |
//! | wave2 | PC 0x100c | PC 0x1010 | `Moved` |
//! | wave5 | empty | PC 0x1008 | `New` |
//!
//! A capture need not cover every slot: it may be cut short, or be the reply to a single step of
//! one wave. These invariants keep such a capture from giving a false answer:
//!
//! - A wave is `Gone` only if the later capture looked at its slot. [`CaptureSeries::new`] copies
//!   all other waves forward, and lists them in `WaveCapture::carried`.
//! - A wave is `Stuck` or `Moved` only if umr read its PC for the later capture, and the earlier
//!   capture has a PC for it too. A carried wave is `Unknown`.
//! - A wave that is missing from a capture that was cut short is not `New` in the next one, but
//!   `Unknown`.

use super::capture::{CaptureScope, WaveCapture};
use super::disassemble::{self, Chip};
use super::wave::{Wave, WaveId};
use serde::Serialize;
use std::rc::Rc;

/// What a wave did since the preceding capture. Groups of waves are sorted in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum WaveChange {
    Stuck,
    Moved,
    New,
    /// One of the two captures did not look at the wave, or could not read its PC.
    Unknown,
    Gone,
}

impl WaveChange {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Stuck => "stuck",
            Self::Moved => "moved",
            Self::New => "new",
            Self::Unknown => "unknown",
            Self::Gone => "gone",
        }
    }
}

/// A wave at one point of a series.
#[derive(Clone, Copy)]
pub struct WaveSnapshot<'a> {
    pub wave: &'a Wave,
    /// The capture that holds `wave`. For a wave that has gone, this is an earlier capture.
    pub capture: &'a WaveCapture,
    /// `None` in the first capture of the series.
    pub change: Option<WaveChange>,
}

impl WaveSnapshot<'_> {
    /// Returns the instruction at the PC: disassembled, or else as raw words.
    pub fn instruction(&self) -> Option<String> {
        let line = self.capture.line_at_pc(self.wave);
        let text = line.as_ref().and_then(|line| line.instruction());
        if let Some(text) = text.or(self.wave.instruction.as_deref()) {
            return Some(text.to_owned());
        }
        let words = match line {
            Some(line) => vec![line.word],
            None => self.wave.instruction_words(),
        };
        if words.is_empty() {
            return None;
        }
        Some(Vec::from_iter(words.iter().map(|word| format!("{word:#010x}"))).join(" "))
    }

    /// Returns the shader and the PC's offset in it, such as `6@0x800000200900+0xdc`.
    pub fn place(&self) -> String {
        let is_found = |key| self.capture.shaders.get(key).is_some_and(|shader| !shader.guessed);
        let key = match &self.wave.shader {
            Some(key) if is_found(key) => key,
            _ => return "no shader".to_owned(),
        };
        match self.wave.pc.and_then(|pc| key.offset_of(pc)) {
            Some(offset) => format!("{key}+{offset:#x}"),
            None => key.to_string(),
        }
    }
}

/// Captures in the order in which they were taken.
pub struct CaptureSeries {
    /// There is always at least one capture.
    captures: Vec<WaveCapture>,
    /// A message that says why some code is not disassembled.
    pub hint: Option<String>,
}

impl CaptureSeries {
    /// Takes captures from oldest to newest, and returns `None` if there are none.
    ///
    /// With a `chip`, llvm-mc disassembles the code that the captures hold as raw words.
    pub fn new(mut captures: Vec<WaveCapture>, chip: Option<&Chip>) -> Option<Self> {
        if captures.is_empty() {
            return None;
        }
        for index in 1..captures.len() {
            let (before, after) = captures.split_at_mut(index);
            inherit(&before[index - 1], &mut after[0]);
        }
        let hint = disassemble::complete(&mut captures, chip);
        Some(Self { captures, hint })
    }

    pub fn captures(&self) -> &[WaveCapture] {
        &self.captures
    }

    pub fn last_index(&self) -> usize {
        self.captures.len() - 1
    }

    /// Returns the warnings of all captures, each prefixed with its capture's name.
    pub fn warnings(&self) -> Vec<String> {
        let mut all = Vec::new();
        for WaveCapture { name, warnings, .. } in &self.captures {
            all.extend(warnings.iter().map(|warning| format!("{name}: {warning}")));
        }
        all
    }

    /// Returns the waves of the capture at `index` in order of id, and then the waves that have
    /// gone since the preceding capture.
    pub fn snapshots(&self, index: usize) -> impl Iterator<Item = WaveSnapshot<'_>> {
        let now = &self.captures[index];
        let before =
            self.captures[..index].last().into_iter().flat_map(|before| before.waves.keys());
        let ids = now.waves.keys().chain(before.filter(|id| !now.waves.contains_key(id)));
        ids.filter_map(move |id| self.snapshot(index, *id))
    }

    /// Returns the wave `id` as the capture at `index` has it, or else as it was last seen before.
    pub fn snapshot(&self, index: usize, id: WaveId) -> Option<WaveSnapshot<'_>> {
        let last_seen =
            self.captures[..=index].iter().rposition(|capture| capture.waves.contains_key(&id))?;
        let capture = &self.captures[last_seen];
        let wave = &capture.waves[&id];
        let change = if index == 0 {
            None
        } else if last_seen < index {
            Some(WaveChange::Gone)
        } else {
            Some(change_since(&self.captures[index - 1], capture, wave))
        };
        Some(WaveSnapshot { wave, capture, change })
    }
}

/// Compares `wave`, which belongs to `now`, with the wave in the same slot of `before`.
fn change_since(before: &WaveCapture, now: &WaveCapture, wave: &Wave) -> WaveChange {
    let Some(old) = before.waves.get(&wave.id) else {
        return match before.scope {
            CaptureScope::Partial => WaveChange::Unknown,
            CaptureScope::All | CaptureScope::Only(_) => WaveChange::New,
        };
    };
    if now.carried.contains(&wave.id) || old.pc.is_none() || wave.pc.is_none() {
        WaveChange::Unknown
    } else if old.vmid.zip(wave.vmid).is_some_and(|(old, new)| old != new) {
        // A wave of another process has taken the slot.
        WaveChange::New
    } else if old.pc == wave.pc {
        WaveChange::Stuck
    } else {
        WaveChange::Moved
    }
}

/// If `now` is a single step, makes its wave's id say `cu` or `wgp` as the ids in `before` do.
///
/// umr names the unit of a single step in the same way on every chip, so the id may not match.
fn match_unit_name(before: &WaveCapture, now: &mut WaveCapture) {
    let CaptureScope::Only(named) = now.scope else { return };
    let id = named.with_other_unit_name();
    if before.waves.contains_key(&named) || !before.waves.contains_key(&id) {
        return;
    }
    now.scope = CaptureScope::Only(id);
    if let Some(mut wave) = now.waves.remove(&named) {
        Rc::make_mut(&mut wave).id = id;
        now.waves.insert(id, wave);
    }
}

/// Completes `now` from the preceding capture, with the waves that `now` did not look at and the
/// shaders that its waves are still running.
fn inherit(before: &WaveCapture, now: &mut WaveCapture) {
    match_unit_name(before, now);
    for wave in now.waves.values_mut().filter(|wave| wave.shader.is_none()) {
        let Some(key) = before.shader_around(wave) else { continue };
        // The address may hold other code by now, so compare the word at the PC if both give it.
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
