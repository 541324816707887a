//! Everything about one wave.

use super::listing::write_listing;
use super::pc::pc_text;
use crate::term::{BOLD, DIM, PLAIN, RED, YELLOW, one_line};
use shaderdump_waves::{CaptureSeries, Wave, WaveChange, WaveSnapshot};
use std::io::{self, Write};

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
            // Unlike `Display`, this keeps very small and very large values short.
            Self::Float => format!("{:?}", f32::from_bits(word)),
        }
    }
}

pub fn write_wave(
    out: &mut impl Write,
    series: &CaptureSeries,
    seen: WaveSnapshot<'_>,
    view: RegisterView,
) -> io::Result<()> {
    let wave = seen.wave;
    if seen.change == Some(WaveChange::Gone) {
        let name = one_line(&seen.capture.name);
        writeln!(
            out,
            "{YELLOW}{} has gone. This is how it was last seen, in {name}.{YELLOW:#}\n",
            wave.id
        )?;
    }
    let style = if wave.fault().is_some() { RED } else { PLAIN };
    writeln!(out, "{BOLD}{}{BOLD:#}: {style}{}{style:#}", wave.id, wave.state())?;
    writeln!(out, "PC           {} ({})", pc_text(wave.pc), seen.place())?;
    writeln!(
        out,
        "Instruction  {}",
        one_line(seen.instruction().as_deref().unwrap_or("not captured"))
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
    write_listing(out, seen)?;
    series.hint.iter().try_for_each(|hint| writeln!(out, "{}", one_line(hint)))?;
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
        let change = series.snapshot(index, wave.id).and_then(|seen| seen.change);
        let pc = capture.waves.get(&wave.id).map_or("absent".to_owned(), |wave| pc_text(wave.pc));
        writeln!(
            out,
            "{pc:16} {:7} {}",
            change.map_or("", WaveChange::word),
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
            cells
                .iter()
                .try_for_each(|(style, text)| write!(out, "  {style}{text:>width$}{style:#}"))?;
            writeln!(out)?;
        }
    }
    Ok(())
}
