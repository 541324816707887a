//! Fills in the disassembly that a capture lacks.

use super::capture::WaveCapture;
use super::shader::{CodeWord, Disassembly, ShaderCode, ShaderKey};
use super::wave::{ComputeUnit, Wave, WaveId};
use anyhow::{Context, Result, bail, ensure};
use regex::Regex;
use shaderdump_format::text::excerpt;
use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fmt;
use std::io::{BufWriter, Seek, Write};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::rc::Rc;
use std::str::FromStr;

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

/// `s_nop 0` on every chip, for as many words as the longest instruction can overrun a piece.
const PADDING: [u32; 4] = [0xbf80_0000; 4];

/// A chip as LLVM names it, such as `gfx1030`.
#[derive(Clone, Debug)]
pub struct Chip(String);

impl FromStr for Chip {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let name = text.trim().to_ascii_lowercase();
        let is_name =
            !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
        is_name
            .then_some(Self(name))
            .ok_or("give LLVM's name of the chip, such as gfx900 or gfx1100")
    }
}

impl fmt::Display for Chip {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

pub struct LlvmMc {
    program: PathBuf,
    chip: Chip,
}

fn major_version(program: &Path) -> Option<u32> {
    let name = program.file_stem()?.to_str()?;
    if let Some(number) = name.strip_prefix("llvm-mc-") {
        return number.parse().ok();
    }
    let said =
        String::from_utf8(Command::new(program).arg("--version").output().ok()?.stdout).ok()?;
    said.split_once("LLVM version ")?.1.split('.').next()?.parse().ok()
}

impl LlvmMc {
    /// The newest `llvm-mc` or `llvm-mc-N` on the `PATH`: the plain name is often an old one.
    pub fn find(chip: &Chip) -> Result<Self> {
        let programs =
            which::which_re(Regex::new(r"^llvm-mc(-\d+)?(\.exe)?$")?).into_iter().flatten();
        let program = programs.min_by_key(|program| std::cmp::Reverse(major_version(program)));
        let program =
            program.context("there is no llvm-mc on the PATH; install LLVM 19 or later")?;
        Ok(Self { program, chip: chip.clone() })
    }

    /// A meaning for each word of each piece, from one run. Every piece starts an instruction.
    pub fn disassemble(&self, pieces: &[&[u32]], wave64: bool) -> Result<Vec<Vec<Disassembly>>> {
        let words: Vec<u32> =
            pieces.iter().flat_map(|piece| piece.iter().chain(&PADDING)).copied().collect();
        let (listing, complaints) = self.run(&words, wave64)?;
        let all = align(&words, &listing, &complaints);
        let all =
            all.with_context(|| format!("cannot follow the output of {}", self.program.display()))?;
        let mut start = 0;
        let split = pieces.iter().map(|piece| {
            let end = start + piece.len();
            let mut disassemblies = all[start..end].to_vec();
            // An instruction that took padding for its operands is made up.
            if all[end] == Disassembly::Continuation {
                let last = disassemblies
                    .iter()
                    .rposition(|disassembly| *disassembly != Disassembly::Continuation);
                disassemblies[last.unwrap_or(0)..].fill(Disassembly::Unknown);
            }
            start = end + PADDING.len();
            disassemblies
        });
        Ok(split.collect())
    }

    fn run(&self, words: &[u32], wave64: bool) -> Result<(String, String)> {
        let (program, chip) = (self.program.display(), &self.chip);
        // A word a line, so that a complaint's line is a word's index.
        let mut input =
            BufWriter::new(tempfile::tempfile().context("cannot make a temporary file")?);
        for [a, b, c, d] in words.iter().map(|word| word.to_le_bytes()) {
            writeln!(input, "{a:#x} {b:#x} {c:#x} {d:#x}")?;
        }
        let mut input = input.into_inner()?;
        input.rewind()?;
        let output = Command::new(&self.program)
            .args(["-triple=amdgcn-mesa-mesa3d", "--disassemble", "--show-encoding"])
            .arg(format!("-mcpu={chip}"))
            .args(wave64.then_some("-mattr=+wavefrontsize64"))
            .env("LLVM_DISABLE_SYMBOLIZATION", "1")
            .stdin(input)
            .output()
            .with_context(|| format!("cannot start {program}"))?;
        let complaints = String::from_utf8_lossy(&output.stderr).into_owned();
        ensure!(
            !complaints.contains("not a recognized processor"),
            "{program} does not know the chip {chip}; check the name, or install a newer LLVM"
        );
        ensure!(
            !complaints.contains("not yet supported"),
            "{program} cannot disassemble for {chip}"
        );
        if !output.status.success() {
            let said = complaints.lines().next().unwrap_or_default();
            bail!("{program} failed ({}): {}", output.status, excerpt(said));
        }
        Ok((String::from_utf8_lossy(&output.stdout).into_owned(), complaints))
    }
}

/// llvm-mc prints no addresses, and no line for an invalid word. This finds each line's words.
fn align(words: &[u32], listing: &str, complaints: &str) -> Option<Vec<Disassembly>> {
    let invalid = complaints.lines().filter(|line| line.ends_with("invalid instruction encoding"));
    let invalid: HashSet<usize> = invalid
        .filter_map(|line| line.split(':').nth(1)?.parse::<usize>().ok()?.checked_sub(1))
        .collect();
    let mut printed = listing.lines().filter_map(|line| line.split_once("; encoding: ["));
    let mut disassemblies = Vec::with_capacity(words.len());
    while disassemblies.len() < words.len() {
        let at = disassemblies.len();
        if invalid.contains(&at) {
            disassemblies.push(Disassembly::Unknown);
            continue;
        }
        let (text, bytes) = printed.next()?;
        let byte = |text: &str| u8::from_str_radix(text.trim_start_matches("0x"), 16).unwrap_or(0);
        let bytes: Vec<u8> = bytes.split(']').next()?.split(',').map(byte).collect();
        let encoded: Vec<u32> =
            bytes.as_chunks().0.iter().map(|&b| u32::from_le_bytes(b)).collect();
        let length = encoded.len().max(1) + usize::from(folded_a_literal(&words[at..], &encoded));
        disassemblies.push(Disassembly::Instruction(text.trim().into()));
        disassemblies.resize(at + length, Disassembly::Continuation);
    }
    (disassemblies.len() == words.len() && printed.next().is_none()).then_some(disassemblies)
}

/// The encoding shown is LLVM's own, in which a small literal has become an inline constant.
fn folded_a_literal(original: &[u32], encoded: &[u32]) -> bool {
    const LITERAL: u8 = 0xff;
    // The word and the lowest bit of each source operand, in the scalar, short and long formats.
    [(0, 0), (0, 8), (1, 0), (1, 9), (1, 18)].into_iter().any(|(index, shift)| {
        let source = |words: &[u32]| words.get(index).map(|word| (word >> shift) as u8);
        source(original) == Some(LITERAL) && matches!(source(encoded), Some(128..=248))
    })
}
