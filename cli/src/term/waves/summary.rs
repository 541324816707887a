//! The groups, as a table.

use super::pc::pc_text;
use crate::term::{BOLD, DIM, PLAIN, RED, Table, YELLOW, counted, one_line};
use shaderdump_waves::{WaveChange, WaveSummary};
use std::io::{self, Write};

/// Writes at most `max_groups` rows, and says so if there are more.
pub fn write_summary(
    out: &mut impl Write,
    summary: &WaveSummary,
    max_groups: usize,
) -> io::Result<()> {
    let mut names = summary.captures.iter().rev().map(|name| one_line(name));
    writeln!(out, "{BOLD}{}{BOLD:#} in {}", summary.headline, names.next().unwrap_or_default())?;
    if let Some(before) = names.next().filter(|_| !summary.changes.is_empty()) {
        let changes =
            summary.changes.iter().map(|(change, count)| format!("{count} {}", change.word()));
        writeln!(out, "Since {before}: {}", changes.collect::<Vec<_>>().join(", "))?;
    }
    summary.why_no_waves.iter().try_for_each(|why| writeln!(out, "{}", one_line(why)))?;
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
    summary.hint.iter().try_for_each(|hint| writeln!(out, "\n{}", one_line(hint)))
}
