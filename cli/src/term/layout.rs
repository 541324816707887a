//! Fits text to a terminal: long lines, diffs and tables. Every cut says how much it leaves out.

use super::streams::{CYAN, DIM, GREEN, PLAIN, RED};
use anstyle::Style;
use shaderdump_format::text::{around, block, one_line};
use std::borrow::Cow;
use std::io::{self, Write};

const MAX_LINE_BYTES: usize = 2000;

/// Returns `text`, or only its start if it is longer than `MAX_LINE_BYTES`.
pub fn fitted(text: &str) -> Cow<'_, str> {
    if text.len() > MAX_LINE_BYTES { around(text, 0) } else { text.into() }
}

/// Shortens each long line of a unified diff to the part where it first differs from the line that
/// it replaces.
fn cut_long_lines(diff: &str) -> Cow<'_, str> {
    if diff.lines().all(|line| line.len() <= MAX_LINE_BYTES) {
        return diff.into();
    }
    let lines = Vec::from_iter(diff.lines().filter_map(|line| line.split_at_checked(1)));
    let is_change = |sign: &str| matches!(sign, "-" | "+");
    let mut cut = String::new();
    for change in lines.chunk_by(|a, b| is_change(a.0) && is_change(b.0)) {
        let (old, new) = change.split_at(change.partition_point(|(sign, _)| *sign == "-"));
        for (side, facing) in [(old, new), (new, old)] {
            for (at, (sign, line)) in side.iter().enumerate() {
                let other = facing.get(at).map_or("", |(_, other)| other);
                let shared = line.bytes().zip(other.bytes()).take_while(|(a, b)| a == b).count();
                let is_long = line.len().max(other.len()) > MAX_LINE_BYTES;
                let line = if is_long { around(line, shared) } else { Cow::from(*line) };
                cut.extend([sign, &*line, "\n"]);
            }
        }
    }
    (cut + "... long lines are cut to their first change; --full shows them whole\n").into()
}

/// Writes the first `limit` lines of a unified diff in colour. With a `limit` of `usize::MAX`, long
/// lines are not shortened either.
pub fn write_diff(out: &mut impl Write, diff: &str, limit: usize) -> io::Result<()> {
    let diff = if limit == usize::MAX { diff.into() } else { cut_long_lines(diff) };
    let mut lines = diff.lines();
    for line in lines.by_ref().take(limit) {
        let style = match line.chars().next() {
            Some('+') => GREEN,
            Some('-') => RED,
            Some('@') => CYAN,
            _ => PLAIN,
        };
        writeln!(out, "{style}{}{style:#}", block(line))?;
    }
    match lines.count() {
        0 => Ok(()),
        more => writeln!(out, "... {more} more lines; --full shows them"),
    }
}

/// No column is padded beyond this, so that one long name cannot push the other columns of every
/// row off the screen.
const MAX_PADDED_WIDTH: usize = 56;

/// Rows of text in aligned columns.
pub struct Table {
    /// A title that starts with `>` aligns its column to the right.
    titles: &'static [&'static str],
    /// The first row is the header.
    rows: Vec<(Style, Vec<String>)>,
}

impl Table {
    pub fn new(titles: &'static [&'static str]) -> Self {
        let header = titles.iter().map(|title| title.trim_start_matches('>').to_owned()).collect();
        Self { titles, rows: vec![(DIM, header)] }
    }

    /// Adds a row. The cells are shortened and escaped here, so they may hold any text.
    pub fn row(&mut self, style: Style, cells: &[&str]) {
        self.rows
            .push((style, cells.iter().map(|cell| one_line(&fitted(cell)).into_owned()).collect()));
    }

    pub fn is_empty(&self) -> bool {
        self.rows.len() == 1
    }

    /// Writes the table, or nothing at all if it has no rows.
    pub fn write(&self, out: &mut impl Write) -> io::Result<()> {
        if self.is_empty() {
            return Ok(());
        }
        let width = |column: usize| {
            let widths =
                self.rows.iter().filter_map(|(_, cells)| Some(cells.get(column)?.chars().count()));
            widths.max().unwrap_or(0).min(MAX_PADDED_WIDTH)
        };
        let widths: Vec<usize> = (0..self.titles.len()).map(width).collect();
        for (style, cells) in &self.rows {
            let mut line = String::new();
            for ((cell, title), &width) in cells.iter().zip(self.titles).zip(&widths) {
                if title.starts_with('>') {
                    line += &format!("{cell:>width$}  ");
                } else {
                    line += &format!("{cell:width$}  ");
                }
            }
            writeln!(out, "{style}{}{style:#}", line.trim_end())?;
        }
        Ok(())
    }
}
