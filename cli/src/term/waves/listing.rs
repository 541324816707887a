//! A wave's shader, with the PC marked.

use crate::term::{BOLD, CYAN, DIM, GREEN, PLAIN, RED, YELLOW, one_line};
use regex::{Captures, Regex};
use shaderdump_waves::{Disassembly, WaveSnapshot};
use std::borrow::Cow;
use std::io::{self, Write};
use std::sync::LazyLock;

static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    let register = r"\b(?:[sva]|ttmp)(?:\d+\b|\[\d+:\d+\])|\b(?:vcc|exec)(?:_lo|_hi)?\b|\bm0\b";
    let number = r"\b(?:0x[0-9a-f]+|\d+(?:\.\d+)?)\b";
    Regex::new(&format!(r"(^\w+)|({register})|{number}")).expect("the pattern is valid")
});

fn highlight(instruction: &str) -> Cow<'_, str> {
    TOKEN.replace_all(instruction, |token: &Captures<'_>| {
        let style = token.get(1).map(|_| CYAN).or(token.get(2).map(|_| GREEN)).unwrap_or(YELLOW);
        format!("{style}{}{style:#}", &token[0])
    })
}

pub fn write_listing(out: &mut impl Write, seen: WaveSnapshot<'_>) -> io::Result<()> {
    let WaveSnapshot { wave, capture, .. } = seen;
    let Some((key, shader)) = wave.shader.and_then(|key| capture.shaders.get_key_value(&key))
    else {
        return writeln!(out, "\nThe capture has no shader for this wave.");
    };
    if shader.guessed {
        writeln!(out, "\n{BOLD}Code from {key}{BOLD:#}")?;
        writeln!(out, "umr found no shader here. The first words may be part of an instruction.")?;
    } else {
        let size = shader.size.map(|size| format!(", {size} bytes")).unwrap_or_default();
        writeln!(out, "\n{BOLD}Shader {key}{BOLD:#}{size}")?;
    }
    let (lines, pc) = (shader.lines(), wave.pc.and_then(|pc| key.offset_of(pc)));
    if lines.is_empty() {
        return writeln!(out, "The capture does not hold this shader's code.");
    }
    let mut next = 0;
    for (offset, line) in &lines {
        if *offset > next {
            writeln!(out, "{DIM}   ... {} bytes not captured{DIM:#}", offset - next)?;
        }
        next = offset.saturating_add(4);
        let (mark, style) = if pc == Some(*offset) { ("=>", RED.bold()) } else { ("  ", PLAIN) };
        write!(out, "{style}{mark} {offset:#06x}  {:08x}{style:#}", line.word)?;
        match &line.disassembly {
            Disassembly::Instruction(text) => writeln!(out, "  {}", highlight(&one_line(text)))?,
            Disassembly::Continuation | Disassembly::Unknown => writeln!(out)?,
        }
    }
    if let Some(size) = shader.size.filter(|&size| size > next) {
        writeln!(out, "{DIM}   ... {} bytes not captured{DIM:#}", size - next)?;
    }
    if capture.line_at_pc(wave).is_none() {
        writeln!(out, "The PC is outside the captured code.")?;
    }
    Ok(())
}
