//! A statistics table, as aligned text and as CSV.

use shaderdump_format::text::{csv_field, one_line, units};
use std::fmt::Write;

#[derive(Clone, Copy, Debug)]
pub(super) enum Column {
    Runs,
    Nanoseconds,
    Allocations,
    AllocatedBytes,
    PeakBytes,
    Value,
}

impl Column {
    /// For CSV, and for text.
    fn titles(self) -> (&'static str, &'static str) {
        match self {
            Self::Runs => ("runs", "runs"),
            Self::Nanoseconds => ("ns", "ms"),
            Self::Allocations => ("allocations", "allocations"),
            Self::AllocatedBytes => ("allocated_bytes", "allocated"),
            Self::PeakBytes => ("peak_bytes", "peak"),
            Self::Value => ("value", "value"),
        }
    }

    fn for_people(self, value: f64) -> String {
        match self {
            Self::Nanoseconds => format!("{:.3}", value / 1e6),
            Self::AllocatedBytes | Self::PeakBytes => units::size(value as u64),
            Self::Runs | Self::Allocations | Self::Value => value.to_string(),
        }
    }
}

pub(super) struct Row {
    pub(super) name: String,
    /// The name behind those of the scopes around it.
    pub(super) path: String,
    pub(super) depth: usize,
    pub(super) cells: Vec<f64>,
}

impl Row {
    pub(super) fn flat(name: &str, cells: Vec<f64>) -> Self {
        Self { name: name.to_owned(), path: name.to_owned(), depth: 0, cells }
    }
}

/// A CSV column that has one value in all rows of a table: its title and that value.
pub(crate) type Label<'a> = (&'static str, &'a str);

pub(crate) struct Table {
    pub(super) key: &'static str,
    pub(super) columns: &'static [Column],
    pub(super) rows: Vec<Row>,
}

impl Table {
    pub(crate) fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    pub(crate) fn text(&self) -> String {
        let titles = self.columns.iter().map(|column| column.titles().1.to_owned());
        let mut lines: Vec<(String, Vec<String>)> = vec![(self.key.to_owned(), titles.collect())];
        for row in &self.rows {
            let cells = self.columns.iter().zip(&row.cells).map(|(c, value)| c.for_people(*value));
            lines.push(("  ".repeat(row.depth) + &one_line(&row.name), cells.collect()));
        }
        let width = lines.iter().map(|(name, _)| name.chars().count()).max().unwrap_or(0).min(80);
        let mut text = String::new();
        for (name, cells) in lines {
            _ = write!(text, "{name:width$}");
            cells.iter().for_each(|cell| _ = write!(text, " {cell:>12}"));
            text.push('\n');
        }
        text
    }

    pub(crate) fn csv_header(&self, labels: &[Label<'_>]) -> String {
        let labels = labels.iter().map(|(title, _)| *title).chain([self.key]);
        let titles: Vec<_> = labels.chain(self.columns.iter().map(|c| c.titles().0)).collect();
        titles.join(",") + "\r\n"
    }

    pub(crate) fn csv_rows(&self, labels: &[Label<'_>]) -> String {
        let start: String = labels.iter().map(|(_, value)| csv_field(value) + ",").collect();
        let mut text = String::new();
        for row in &self.rows {
            _ = write!(text, "{start}{}", csv_field(&row.path));
            row.cells.iter().for_each(|cell| _ = write!(text, ",{cell}"));
            text.push_str("\r\n");
        }
        text
    }
}
