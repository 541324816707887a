//! Fills in the disassembly that a capture lacks.

use super::capture::WaveCapture;
use super::id::{ComputeUnit, WaveId};
use super::llvm::{Chip, LlvmMc};
use super::shader::{CodeWord, Disassembly, ShaderCode, ShaderKey};
use super::wave::Wave;
use anyhow::Result;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

fn is_wave64(wave: &Wave) -> bool {
    // Before gfx10 it is the only size, and LLVM needs no telling.
    matches!(wave.id.unit, ComputeUnit::Wgp(_)) && wave.lanes == 64
}

/// Only the wave's instruction registers tell what is at its PC.
fn needs_own_words(capture: &WaveCapture, wave: &Wave) -> bool {
    wave.instruction.is_none()
        && wave.value("INST_DW0").is_some()
        && capture.line_at_pc(wave).is_none()
}

fn lacks_text(capture: &WaveCapture) -> bool {
    capture.shaders.values().any(|shader| shader.is_raw())
        || capture.waves.values().any(|wave| needs_own_words(capture, wave))
}

/// Disassembles what can be. Where raw words stay, gives a hint that says why.
pub fn complete(captures: &mut [WaveCapture], chip: Option<&Chip>) -> Option<String> {
    let mut lacking = captures.iter_mut().filter(|capture| lacks_text(capture)).peekable();
    lacking.peek()?;
    let Some(chip) = chip else {
        let remedy =
            "`shaderdump waves --gpu CHIP` (such as gfx1030) disassembles them with llvm-mc";
        return Some(format!("Some instructions are raw words: {remedy}."));
    };
    let result = LlvmMc::find(chip).and_then(|llvm| {
        lacking.try_for_each(|capture| {
            [false, true].into_iter().try_for_each(|wave64| {
                shaders(capture, &llvm, wave64)?;
                own_words(capture, &llvm, wave64)
            })
        })
    });
    result.err().map(|error| format!("Some instructions are raw words: {error:#}."))
}

fn shaders(capture: &mut WaveCapture, llvm: &LlvmMc, wave64: bool) -> Result<()> {
    let (mut pcs, mut wide) = (BTreeSet::new(), BTreeSet::new());
    for wave in capture.waves.values() {
        let Some(key) = wave.shader else { continue };
        pcs.extend(wave.pc.and_then(|pc| Some((key, key.offset_of(pc)?))));
        wide.extend(is_wave64(wave).then_some(key));
    }
    // Cut at gaps, and at each PC: only there is an instruction sure to start.
    let mut pieces: Vec<(ShaderKey, u32, Vec<u32>)> = Vec::new();
    let raw = capture
        .shaders
        .iter()
        .filter(|(key, shader)| shader.is_raw() && wide.contains(key) == wave64);
    for (&key, shader) in raw {
        let mut next = None;
        for (offset, line) in shader.lines() {
            match pieces.last_mut() {
                Some((.., words)) if next == Some(offset) && !pcs.contains(&(key, offset)) => {
                    words.push(line.word);
                }
                _ => pieces.push((key, offset, vec![line.word])),
            }
            next = offset.checked_add(4);
        }
    }
    if pieces.is_empty() {
        return Ok(());
    }
    let words: Vec<&[u32]> = pieces.iter().map(|(.., words)| words.as_slice()).collect();
    let mut listings: BTreeMap<ShaderKey, BTreeMap<u32, CodeWord>> = BTreeMap::new();
    for ((key, start, words), disassemblies) in pieces.iter().zip(llvm.disassemble(&words, wave64)?)
    {
        let lines = words
            .iter()
            .zip(disassemblies)
            .map(|(&word, disassembly)| CodeWord { word, disassembly });
        listings.entry(*key).or_default().extend((*start..=u32::MAX).step_by(4).zip(lines));
    }
    for (key, shader) in &mut capture.shaders {
        if let Some(lines) = listings.remove(key) {
            Rc::make_mut(shader).code = ShaderCode::Listed(lines);
        }
    }
    Ok(())
}

fn own_words(capture: &mut WaveCapture, llvm: &LlvmMc, wave64: bool) -> Result<()> {
    let mut wanted: BTreeMap<Vec<u32>, Vec<WaveId>> = BTreeMap::new();
    for wave in capture.waves.values() {
        if is_wave64(wave) == wave64 && needs_own_words(capture, wave) {
            wanted.entry(wave.instruction_words()).or_default().push(wave.id);
        }
    }
    if wanted.is_empty() {
        return Ok(());
    }
    let words: Vec<&[u32]> = wanted.keys().map(Vec::as_slice).collect();
    for (ids, disassemblies) in wanted.values().zip(llvm.disassemble(&words, wave64)?) {
        let Some(Disassembly::Instruction(text)) = disassemblies.first() else { continue };
        let text: Rc<str> = Rc::from(&**text);
        for id in ids {
            let entry = capture.waves.entry(*id);
            entry.and_modify(|wave| Rc::make_mut(wave).instruction = Some(text.clone()));
        }
    }
    Ok(())
}
