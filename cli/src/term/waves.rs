//! Shows wave captures as text: the table of groups, and the details of one wave.

use crate::term::{BOLD, CYAN, DIM, GREEN, PLAIN, RED, Table, YELLOW, counted, one_line};
use regex::{Captures, Regex};
use shaderdump_waves::{
    Address, CaptureSeries, Disassembly, Wave, WaveChange, WaveSnapshot, WaveSummary,
};
use std::borrow::Cow;
use std::io::{self, Write};
use std::sync::LazyLock;

/// Formats a program counter, which is `None` if umr could not read it.
pub fn pc_text(pc: Option<Address>) -> String {
    pc.map_or_else(|| "unread".to_owned(), |pc| pc.to_string())
}

/// Writes the headline and the table of groups. If there are more than `max_groups`, a last line
/// counts the rest.
pub fn write_summary(
    out: &mut impl Write,
    summary: &WaveSummary,
    max_groups: usize,
) -> io::Result<()> {
    let mut names = summary.captures.iter().rev().map(|name| one_line(name));
    writeln!(out, "{BOLD}{}{BOLD:#} in {}", summary.headline, names.next().unwrap_or_default())?;
    if !summary.changes.is_empty()
        && let Some(before) = names.next()
    {
        let changes =
            summary.changes.iter().map(|(change, count)| format!("{count} {}", change.as_str()));
        writeln!(out, "Since {before}: {}", changes.collect::<Vec<_>>().join(", "))?;
    }
    if let Some(why) = &summary.why_no_waves {
        writeln!(out, "{}", one_line(why))?;
    }
    if let Some(page) = summary.fault_page {
        writeln!(out, "{RED}VM fault at page {page}{RED:#}")?;
    }
    let mut table = Table::new(&[">WAVES", "STATE", "PC", "SHADER", "INSTRUCTION", "SUCH AS"]);
    for group in summary.groups.iter().take(max_groups) {
        let style = match group.change {
            Some(WaveChange::Gone) => DIM,
            _ if group.fault.is_some() => RED,
            Some(WaveChange::Stuck) => YELLOW,
            _ => PLAIN,
        };
        let (count, first) = (group.count.to_string(), group.waves[0].to_string());
        let instruction = group.instruction.as_deref().unwrap_or("not captured");
        table.row(
            style,
            &[&count, &group.state(), &pc_text(group.pc), &group.place, instruction, &first],
        );
    }
    if !table.is_empty() {
        writeln!(out)?;
    }
    table.write(out)?;
    if summary.groups.len() > max_groups {
        let rest = counted(summary.groups.len() - max_groups, "more group");
        writeln!(out, "{DIM}and {rest}: `shaderdump waves --all` lists them{DIM:#}")?;
    }
    if let Some(hint) = &summary.hint {
        writeln!(out, "\n{}", one_line(hint))?;
    }
    Ok(())
}

/// How many register values are shown on one line.
const PER_ROW: usize = 8;

/// How to show a register's 32 bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum RegisterView {
    Hex,
    Int,
    Uint,
    Float,
}

impl RegisterView {
    fn show(self, word: u32) -> String {
        match self {
            Self::Hex => format!("{word:08x}"),
            Self::Int => word.cast_signed().to_string(),
            Self::Uint => word.to_string(),
            // Unlike `Display`, `Debug` keeps very small and very large values short.
            Self::Float => format!("{:?}", f32::from_bits(word)),
        }
    }
}

/// Writes all that is known of one wave: its state, history, code and registers.
pub fn write_wave(
    out: &mut impl Write,
    series: &CaptureSeries,
    snapshot: WaveSnapshot<'_>,
    view: RegisterView,
) -> io::Result<()> {
    let wave = snapshot.wave;
    if snapshot.change == Some(WaveChange::Gone) {
        let name = one_line(&snapshot.capture.name);
        writeln!(
            out,
            "{YELLOW}{} has gone. This is how it was last seen, in {name}.{YELLOW:#}\n",
            wave.id
        )?;
    }
    if let Some(why) = &series.captures()[series.last_index()].why_no_waves {
        writeln!(out, "{}\n", one_line(&why.to_string()))?;
    }
    let style = if wave.fault().is_some() { RED } else { PLAIN };
    writeln!(out, "{BOLD}{}{BOLD:#}: {style}{}{style:#}", wave.id, wave.state())?;
    writeln!(out, "PC           {} ({})", pc_text(wave.pc), snapshot.place())?;
    writeln!(
        out,
        "Instruction  {}",
        one_line(snapshot.instruction().as_deref().unwrap_or("not captured"))
    )?;
    match wave.exec {
        Some(exec) => writeln!(
            out,
            "Threads      {} of {} active ({exec:#x})",
            exec.count_ones(),
            wave.lanes
        )?,
        None => writeln!(out, "Threads      not captured")?,
    }
    write_history(out, series, wave)?;
    write_listing(out, snapshot)?;
    if let Some(hint) = &series.hint {
        writeln!(out, "{}", one_line(hint))?;
    }
    write_status(out, wave)?;
    write_scalars(out, "SGPRs", "s", &wave.sgprs)?;
    write_scalars(out, "Trap registers", "ttmp", &wave.ttmps)?;
    write_vgprs(out, wave, view)?;
    match (wave.sgprs.is_empty(), wave.vgprs.is_empty()) {
        (true, true) if !wave.is_halted() => {
            writeln!(out, "\nNo SGPRs or VGPRs: umr reads them only from a halted wave.")
        }
        (true, true) => writeln!(out, "\nThe capture has no SGPRs or VGPRs for this wave."),
        (false, true) => writeln!(out, "\nThe capture has no VGPRs for this wave."),
        _ => Ok(()),
    }
}

fn write_history(out: &mut impl Write, series: &CaptureSeries, wave: &Wave) -> io::Result<()> {
    if series.last_index() == 0 {
        return Ok(());
    }
    writeln!(out, "\n{BOLD}History{BOLD:#}")?;
    for (index, capture) in series.captures().iter().enumerate() {
        let change = series.snapshot(index, wave.id).and_then(|snapshot| snapshot.change);
        let pc = capture.waves.get(&wave.id).map_or("absent".to_owned(), |wave| pc_text(wave.pc));
        writeln!(
            out,
            "{pc:16} {:7} {}",
            change.map_or("", WaveChange::as_str),
            one_line(&capture.name)
        )?;
    }
    Ok(())
}

fn write_status(out: &mut impl Write, wave: &Wave) -> io::Result<()> {
    writeln!(out, "\n{BOLD}Status{BOLD:#} {DIM}(fields that are 0 are left out){DIM:#}")?;
    for register in &wave.registers {
        let value = register.value.map_or("unread".to_owned(), |value| format!("{value:08x}"));
        let mut row = format!("{:14} {value:8} ", register.name);
        for (name, value) in wave.fields(register) {
            match value {
                _ if name == *register.name => {}
                0 => {}
                1 if matches!(register.name.as_str(), "STATUS" | "STATE_PRIV") => {
                    row += &format!(" {name}")
                }
                _ => row += &format!(" {name}={value}"),
            }
        }
        writeln!(out, "{}", one_line(row.trim_end()))?;
    }
    Ok(())
}

fn write_scalars(out: &mut impl Write, title: &str, prefix: &str, words: &[u32]) -> io::Result<()> {
    if !words.is_empty() {
        writeln!(out, "\n{BOLD}{title}{BOLD:#}")?;
    }
    for (row, words) in words.chunks(PER_ROW).enumerate() {
        let label = format!("{prefix}[{}:{}]", row * PER_ROW, row * PER_ROW + words.len() - 1);
        let words: Vec<String> = words.iter().map(|&word| RegisterView::Hex.show(word)).collect();
        writeln!(out, "{DIM}{label:12}{DIM:#} {}", words.join("  "))?;
    }
    Ok(())
}

fn write_vgprs(out: &mut impl Write, wave: &Wave, view: RegisterView) -> io::Result<()> {
    if !wave.vgprs.is_empty() {
        writeln!(out, "\n{BOLD}VGPRs{BOLD:#} {DIM}(inactive lanes are in brackets){DIM:#}")?;
    }
    for (number, vgpr) in wave.vgprs.iter().enumerate() {
        let (name, values) = (format!("v{number}"), vgpr.values(wave.lanes));
        if values.iter().all(|value| *value == values[0]) {
            writeln!(out, "{name:4} {DIM}all    {DIM:#} {}", view.show(values[0]))?;
            continue;
        }
        let cells = values.iter().enumerate().map(|(lane, &value)| match wave.is_active(lane) {
            true => (PLAIN, view.show(value)),
            false => (DIM, format!("({})", view.show(value))),
        });
        let cells: Vec<_> = cells.collect();
        let width = cells.iter().map(|(_, text)| text.len()).max().unwrap_or(0);
        for (row, cells) in cells.chunks(PER_ROW).enumerate() {
            let lanes = format!("t{:02}-{:02}", row * PER_ROW, row * PER_ROW + cells.len() - 1);
            write!(out, "{:4} {DIM}{lanes}{DIM:#}", if row == 0 { &name } else { "" })?;
            for (style, text) in cells {
                write!(out, "  {style}{text:>width$}{style:#}")?;
            }
            writeln!(out)?;
        }
    }
    Ok(())
}

/// Matches a token of an instruction: the mnemonic as group 1, a register as group 2, or a number.
static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    let register = r"\b(?:[sva]|ttmp)(?:\d+\b|\[\d+:\d+\])|\b(?:vcc|exec)(?:_lo|_hi)?\b|\bm0\b";
    let number = r"\b(?:0x[0-9a-f]+|\d+(?:\.\d+)?)\b";
    Regex::new(&format!(r"(^\w+)|({register})|{number}")).expect("the pattern is valid")
});

fn highlight(instruction: &str) -> Cow<'_, str> {
    TOKEN.replace_all(instruction, |token: &Captures<'_>| {
        let style = if token.get(1).is_some() {
            CYAN
        } else if token.get(2).is_some() {
            GREEN
        } else {
            YELLOW
        };
        format!("{style}{}{style:#}", &token[0])
    })
}

/// Writes the code of the wave's shader, with the PC marked.
fn write_listing(out: &mut impl Write, snapshot: WaveSnapshot<'_>) -> io::Result<()> {
    let WaveSnapshot { wave, capture, .. } = snapshot;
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
