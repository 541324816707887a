//! Captures in the order they were taken, with their waves matched by id.

use super::capture::{Capture, Scope};
use super::disassemble;
use super::id::WaveId;
use super::llvm::Gpu;
use super::wave::Wave;
use serde::Serialize;
use std::rc::Rc;

/// What a wave did since the capture before.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Change {
    Stuck,
    Moved,
    New,
    /// One of the two captures did not look at it, or could not read its PC.
    Unknown,
    Gone,
}

impl Change {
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
pub struct Sighting<'a> {
    pub wave: &'a Wave,
    /// The capture that holds it, which for a gone wave is an earlier one.
    pub capture: &'a Capture,
    /// `None` in the first capture.
    pub change: Option<Change>,
}

pub struct Series {
    /// Never empty.
    captures: Vec<Capture>,
    /// Why some code is not disassembled.
    pub hint: Option<String>,
}

impl Series {
    /// `None` without captures.
    pub fn new(mut captures: Vec<Capture>, gpu: Option<&Gpu>) -> Option<Self> {
        for index in 1..captures.len() {
            let (before, after) = captures.split_at_mut(index);
            inherit(&before[index - 1], &mut after[0]);
        }
        let hint = disassemble::complete(&mut captures, gpu);
        (!captures.is_empty()).then_some(Self { captures, hint })
    }

    pub fn captures(&self) -> &[Capture] {
        &self.captures
    }

    pub fn last_index(&self) -> usize {
        self.captures.len() - 1
    }

    /// Each with its file's name.
    pub fn warnings(&self) -> Vec<String> {
        let named = |capture: &Capture| -> Vec<String> {
            capture.warnings.iter().map(|warning| format!("{}: {warning}", capture.name)).collect()
        };
        self.captures.iter().flat_map(named).collect()
    }

    /// The waves of a capture by id, then those that have gone since the one before.
    pub fn sightings(&self, index: usize) -> impl Iterator<Item = Sighting<'_>> {
        let now = &self.captures[index];
        let before =
            self.captures[..index].last().into_iter().flat_map(|before| before.waves.keys());
        let ids = now.waves.keys().chain(before.filter(|id| !now.waves.contains_key(id)));
        ids.filter_map(move |id| self.sighting(index, *id))
    }

    /// The wave as of a capture, or as last seen before it.
    pub fn sighting(&self, index: usize, id: WaveId) -> Option<Sighting<'_>> {
        let mut held = self.captures[..=index].iter().enumerate().rev();
        let (seen, capture, wave) =
            held.find_map(|(at, capture)| Some((at, capture, capture.waves.get(&id)?)))?;
        let change = self.captures[..index].last().map(|before| match before.waves.get(&id) {
            _ if seen < index => Change::Gone,
            None if before.scope == Scope::Partial => Change::Unknown,
            None => Change::New,
            Some(_) if capture.carried.contains(&id) => Change::Unknown,
            Some(old) if old.pc.is_none() || wave.pc.is_none() => Change::Unknown,
            // Another process has the slot.
            Some(old) if old.vmid.zip(wave.vmid).is_some_and(|(old, new)| old != new) => {
                Change::New
            }
            Some(old) if old.pc == wave.pc => Change::Stuck,
            Some(_) => Change::Moved,
        });
        Some(Sighting { wave, capture, change })
    }
}

/// A single step names its unit alike on every chip, so the capture before knows better.
fn respell_step(before: &Capture, now: &mut Capture) {
    let Scope::Only(named) = now.scope else { return };
    let id = named.respelt();
    if before.waves.contains_key(&named) || !before.waves.contains_key(&id) {
        return;
    }
    now.scope = Scope::Only(id);
    if let Some(mut wave) = now.waves.remove(&named) {
        Rc::make_mut(&mut wave).id = id;
        now.waves.insert(id, wave);
    }
}

/// Waves out of a capture's scope are kept, and a wave with no shader may stand in an earlier one.
fn inherit(before: &Capture, now: &mut Capture) {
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
            Scope::All => true,
            Scope::Only(only) => id == only,
            Scope::Partial => now.waves.contains_key(&id),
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
