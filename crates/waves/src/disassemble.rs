//! Disassembles the code that a capture holds only as raw words.
//!
//! JSON captures have no disassembly, and neither has the text of a umr that was built without
//! LLVM. LLVM runs as the subprocess `llvm-mc`, because it aborts on a chip that it cannot
//! disassemble.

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

/// Whether llvm-mc must be told that `wave` has 64 lanes. Before gfx10 there is no other size.
fn is_wave64(wave: &Wave) -> bool {
    matches!(wave.id.unit, ComputeUnit::Wgp(_)) && wave.lanes == 64
}

/// Whether only the wave's instruction registers can tell what is at its PC.
fn needs_instruction_registers(capture: &WaveCapture, wave: &Wave) -> bool {
    wave.instruction.is_none()
        && wave.value("INST_DW0").is_some()
        && capture.line_at_pc(wave).is_none()
}

fn needs_disassembly(capture: &WaveCapture) -> bool {
    capture.shaders.values().any(|shader| shader.is_raw())
        || capture.waves.values().any(|wave| needs_instruction_registers(capture, wave))
}

/// Disassembles the raw words in `captures`. If some stay raw, returns a message that says why.
pub fn complete(captures: &mut [WaveCapture], chip: Option<&Chip>) -> Option<String> {
    let raw = Vec::from_iter(captures.iter_mut().filter(|capture| needs_disassembly(capture)));
    if raw.is_empty() {
        return None;
    }
    let Some(chip) = chip else {
        let remedy =
            "`shaderdump waves --gpu CHIP` (such as gfx1030) disassembles them with llvm-mc";
        return Some(format!("Some instructions are raw words: {remedy}."));
    };
    let error = disassemble_captures(raw, chip).err()?;
    Some(format!("Some instructions are raw words: {error:#}."))
}

fn disassemble_captures(captures: Vec<&mut WaveCapture>, chip: &Chip) -> Result<()> {
    let llvm = LlvmMc::find(chip)?;
    for capture in captures {
        // The wave size is an option of llvm-mc, so each size needs its own runs.
        for wave64 in [false, true] {
            disassemble_shaders(capture, &llvm, wave64)?;
            disassemble_instruction_registers(capture, &llvm, wave64)?;
        }
    }
    Ok(())
}

/// Consecutive words of a shader, which are disassembled on their own.
struct CodeRange {
    shader: ShaderKey,
    /// The byte offset of the first word.
    start: u32,
    words: Vec<u32>,
}

/// Disassembles the raw shaders whose wave size matches `wave64`.
fn disassemble_shaders(capture: &mut WaveCapture, llvm: &LlvmMc, wave64: bool) -> Result<()> {
    let (mut pcs, mut wave64_shaders) = (BTreeSet::new(), BTreeSet::new());
    for wave in capture.waves.values() {
        let Some(key) = wave.shader else { continue };
        if let Some(offset) = wave.pc.and_then(|pc| key.offset_of(pc)) {
            pcs.insert((key, offset));
        }
        if is_wave64(wave) {
            wave64_shaders.insert(key);
        }
    }
    // Start a new range after each gap, and at each PC, where an instruction is sure to start.
    let mut ranges: Vec<CodeRange> = Vec::new();
    for (&key, shader) in &capture.shaders {
        if !shader.is_raw() || wave64_shaders.contains(&key) != wave64 {
            continue;
        }
        let mut next = None;
        for (offset, line) in shader.lines() {
            match ranges.last_mut() {
                Some(range) if next == Some(offset) && !pcs.contains(&(key, offset)) => {
                    range.words.push(line.word);
                }
                _ => ranges.push(CodeRange { shader: key, start: offset, words: vec![line.word] }),
            }
            next = offset.checked_add(4);
        }
    }
    if ranges.is_empty() {
        return Ok(());
    }
    let pieces: Vec<&[u32]> = ranges.iter().map(|range| range.words.as_slice()).collect();
    let mut listings: BTreeMap<ShaderKey, BTreeMap<u32, CodeWord>> = BTreeMap::new();
    for (range, disassemblies) in ranges.iter().zip(llvm.disassemble(&pieces, wave64)?) {
        let words = range.words.iter().zip(disassemblies);
        let lines = words.map(|(&word, disassembly)| CodeWord { word, disassembly });
        let offsets = (range.start..=u32::MAX).step_by(4);
        listings.entry(range.shader).or_default().extend(offsets.zip(lines));
    }
    for (key, shader) in &mut capture.shaders {
        if let Some(lines) = listings.remove(key) {
            Rc::make_mut(shader).code = ShaderCode::Listed(lines);
        }
    }
    Ok(())
}

/// Fills in `Wave::instruction` for the waves that need it and whose size matches `wave64`.
fn disassemble_instruction_registers(
    capture: &mut WaveCapture,
    llvm: &LlvmMc,
    wave64: bool,
) -> Result<()> {
    let mut wanted: BTreeMap<Vec<u32>, Vec<WaveId>> = BTreeMap::new();
    for wave in capture.waves.values() {
        if is_wave64(wave) == wave64 && needs_instruction_registers(capture, wave) {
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
            if let Some(wave) = capture.waves.get_mut(id) {
                Rc::make_mut(wave).instruction = Some(text.clone());
            }
        }
    }
    Ok(())
}

/// The words that follow each piece of code, so that no instruction runs on into the next piece.
///
/// They are `s_nop 0` on every chip, and there are as many as the longest instruction can overrun.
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
        if !is_name {
            return Err("give LLVM's name of the chip, such as gfx900 or gfx1100");
        }
        Ok(Self(name))
    }
}

impl fmt::Display for Chip {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

struct LlvmMc {
    program: PathBuf,
    chip: Chip,
}

fn major_version(program: &Path) -> Option<u32> {
    let name = program.file_stem()?.to_str()?;
    if let Some(number) = name.strip_prefix("llvm-mc-") {
        return number.parse().ok();
    }
    let message =
        String::from_utf8(Command::new(program).arg("--version").output().ok()?.stdout).ok()?;
    message.split_once("LLVM version ")?.1.split('.').next()?.parse().ok()
}

impl LlvmMc {
    /// Finds the newest `llvm-mc` or `llvm-mc-N` on the `PATH`. The plain name is often an old
    /// version.
    fn find(chip: &Chip) -> Result<Self> {
        let programs =
            which::which_re(Regex::new(r"^llvm-mc(-\d+)?(\.exe)?$")?).into_iter().flatten();
        let program = programs.min_by_key(|program| std::cmp::Reverse(major_version(program)));
        let program =
            program.context("there is no llvm-mc on the PATH; install LLVM 19 or later")?;
        Ok(Self { program, chip: chip.clone() })
    }

    /// Disassembles all `pieces` in one run, and returns an entry for each word of each piece.
    ///
    /// The first word of each piece is taken to start an instruction.
    fn disassemble(&self, pieces: &[&[u32]], wave64: bool) -> Result<Vec<Vec<Disassembly>>> {
        let words: Vec<u32> =
            pieces.iter().flat_map(|piece| piece.iter().chain(&PADDING)).copied().collect();
        let (listing, stderr) = self.run(&words, wave64)?;
        let all = align(&words, &listing, &stderr);
        let all =
            all.with_context(|| format!("cannot follow the output of {}", self.program.display()))?;
        let mut start = 0;
        let split = pieces.iter().map(|piece| {
            let end = start + piece.len();
            let mut disassemblies = all[start..end].to_vec();
            // An instruction that runs on into the padding is incomplete, so its text is wrong.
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

    /// Runs llvm-mc on `words`, and returns its standard output and standard error.
    fn run(&self, words: &[u32], wave64: bool) -> Result<(String, String)> {
        let (program, chip) = (self.program.display(), &self.chip);
        // Write one word on each line, so that the line number in a warning identifies the word.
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
        let stderr = String::from_utf8_lossy(&output.stderr).into_owned();
        ensure!(
            !stderr.contains("not a recognized processor"),
            "{program} does not know the chip {chip}; check the name, or install a newer LLVM"
        );
        ensure!(!stderr.contains("not yet supported"), "{program} cannot disassemble for {chip}");
        if !output.status.success() {
            let message = stderr.lines().next().unwrap_or_default();
            bail!("{program} failed ({}): {}", output.status, excerpt(message));
        }
        Ok((String::from_utf8_lossy(&output.stdout).into_owned(), stderr))
    }
}

/// Matches the lines of llvm-mc's `listing` with `words`. Returns `None` if they do not add up.
///
/// llvm-mc prints no addresses, so each instruction's length comes from its printed encoding. An
/// invalid word gets no line, but a warning in `stderr`.
fn align(words: &[u32], listing: &str, stderr: &str) -> Option<Vec<Disassembly>> {
    let invalid = stderr.lines().filter(|line| line.ends_with("invalid instruction encoding"));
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

/// Whether the `original` instruction has a literal word that is missing from `encoded`.
///
/// llvm-mc prints its own encoding of an instruction, in which a small literal has become an inline
/// constant.
fn folded_a_literal(original: &[u32], encoded: &[u32]) -> bool {
    const LITERAL: u8 = 0xff;
    // The word and the lowest bit of each source operand, in the scalar, short and long formats.
    [(0, 0), (0, 8), (1, 0), (1, 9), (1, 18)].into_iter().any(|(index, shift)| {
        let source = |words: &[u32]| words.get(index).map(|word| (word >> shift) as u8);
        source(original) == Some(LITERAL) && matches!(source(encoded), Some(128..=248))
    })
}
