//! Aligned columns.

use super::cut::fitted;
use super::style::DIM;
use anstyle::Style;
use shaderdump_format::text::one_line;
use std::io::{self, Write};

/// One long name must not push every row's other columns off the screen.
const MAX_PADDED_WIDTH: usize = 56;

pub struct Table {
    /// A title that starts with `>` aligns its column to the right.
    titles: &'static [&'static str],
    rows: Vec<(Style, Vec<String>)>,
}

impl Table {
    pub fn new(titles: &'static [&'static str]) -> Self {
        Self {
            titles,
            rows: vec![(
                DIM,
                titles.iter().map(|title| title.trim_start_matches('>').to_owned()).collect(),
            )],
        }
    }

    /// The cells may be any text.
    pub fn row(&mut self, style: Style, cells: &[&str]) {
        self.rows
            .push((style, cells.iter().map(|cell| one_line(&fitted(cell)).into_owned()).collect()));
    }

    pub fn is_empty(&self) -> bool {
        self.rows.len() == 1
    }

    /// Writes nothing if there are no rows.
    pub fn write(&self, out: &mut impl Write) -> io::Result<()> {
        let width = |column: usize| {
            let widths =
                self.rows.iter().filter_map(|(_, cells)| Some(cells.get(column)?.chars().count()));
            widths.max().unwrap_or(0).min(MAX_PADDED_WIDTH)
        };
        let widths: Vec<usize> = (0..self.titles.len()).map(width).collect();
        for (style, cells) in self.rows.iter().filter(|_| !self.is_empty()) {
            let padded =
                cells.iter().zip(self.titles).zip(&widths).map(|((cell, title), &width)| {
                    if title.starts_with('>') {
                        format!("{cell:>width$}  ")
                    } else {
                        format!("{cell:width$}  ")
                    }
                });
            writeln!(out, "{style}{}{style:#}", padded.collect::<String>().trim_end())?;
        }
        Ok(())
    }
}
