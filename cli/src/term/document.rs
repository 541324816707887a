//! Headings, lines and tables, for a terminal, for Markdown or for a page.

use super::layout::{Table, fitted};
use super::streams::{BOLD, PLAIN};
use anstyle::Style;
use serde::Serialize;
use shaderdump_format::hash::Hash;
use shaderdump_format::text::one_line;
use std::io::{self, Write};

/// What a heading or a row is about. A page leads there.
#[derive(Clone, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum LinkTarget {
    Shader(Hash),
    Pass(String),
    Metric(String),
}

pub struct DocumentRow {
    pub cells: Vec<String>,
    pub link: Option<LinkTarget>,
}

impl From<Vec<String>> for DocumentRow {
    fn from(cells: Vec<String>) -> Self {
        Self { cells, link: None }
    }
}

pub enum DocumentBlock {
    Heading(Style, String, Option<LinkTarget>),
    Line(String),
    Table(&'static [&'static str], Vec<DocumentRow>),
    /// How many rows the table before it leaves out.
    More(usize),
}

/// All its text may be any text.
#[derive(Default)]
pub struct Document(Vec<DocumentBlock>);

fn more(count: usize) -> String {
    format!("and {count} more; --all lists them")
}

fn escaped(text: &str) -> String {
    let escape = |c: char| "\\`*_[]<>|&#~!$@".contains(c).then_some('\\').into_iter().chain([c]);
    one_line(&fitted(text)).chars().flat_map(escape).collect()
}

/// Within backticks a name is no link, no emphasis and no mention of a user.
fn as_code(text: &str) -> String {
    // A backslash of the text's own would undo the one that keeps a bar from ending the cell.
    let text = one_line(&fitted(text)).replace("\\|", "\\ |").replace('|', "\\|");
    let fence = "`".repeat(text.split(|c| c != '`').map(str::len).max().unwrap_or(0) + 1);
    let space = if text.contains('`') { " " } else { "" };
    if text.is_empty() { text } else { format!("{fence}{space}{text}{space}{fence}") }
}

impl Document {
    pub fn heading(&mut self, style: Style, text: impl Into<String>) {
        self.0.push(DocumentBlock::Heading(style, text.into(), None));
    }

    pub fn heading_about(&mut self, link: LinkTarget, style: Style, text: String) {
        self.0.push(DocumentBlock::Heading(style, text, Some(link)));
    }

    pub fn followed_by(mut self, other: Self) -> Self {
        self.0.extend(other.0);
        self
    }

    pub fn blocks(&self) -> &[DocumentBlock] {
        &self.0
    }

    pub fn line(&mut self, text: impl Into<String>) {
        self.0.push(DocumentBlock::Line(text.into()));
    }

    /// Shows the first `room` of `rows`, and counts the rest. The titles are as for a [`Table`].
    pub fn table(
        &mut self,
        titles: &'static [&'static str],
        rows: impl ExactSizeIterator<Item = impl Into<DocumentRow>>,
        room: usize,
    ) {
        let hidden = rows.len().saturating_sub(room);
        let shown = Vec::from_iter(rows.take(room).map(Into::into));
        self.0.extend((!shown.is_empty()).then_some(DocumentBlock::Table(titles, shown)));
        self.0.extend((hidden > 0).then_some(DocumentBlock::More(hidden)));
    }

    pub fn write(&self, out: &mut impl Write) -> io::Result<()> {
        for (at, block) in self.0.iter().enumerate() {
            if at > 0
                && !matches!(
                    (&self.0[at - 1], block),
                    (_, DocumentBlock::Line(_) | DocumentBlock::More(_))
                        | (DocumentBlock::Heading(..), DocumentBlock::Table(..))
                )
            {
                writeln!(out)?;
            }
            match block {
                DocumentBlock::Heading(style, text, _) => {
                    let style = style.effects(BOLD.get_effects());
                    writeln!(out, "{style}{}{style:#}", one_line(&fitted(text)))?;
                }
                DocumentBlock::Line(text) => writeln!(out, "{}", one_line(&fitted(text)))?,
                DocumentBlock::More(count) => writeln!(out, "{}", more(*count))?,
                DocumentBlock::Table(titles, rows) => {
                    let mut table = Table::new(titles);
                    rows.iter().for_each(|row| {
                        table.row(PLAIN, &Vec::from_iter(row.cells.iter().map(String::as_str)))
                    });
                    table.write(out)?;
                }
            }
        }
        Ok(())
    }

    pub fn write_markdown(&self, out: &mut impl Write) -> io::Result<()> {
        for block in &self.0 {
            match block {
                DocumentBlock::Heading(_, text, _) => writeln!(out, "### {}", escaped(text))?,
                DocumentBlock::Line(text) => writeln!(out, "{}", escaped(text))?,
                DocumentBlock::More(count) => writeln!(out, "{}", more(*count))?,
                DocumentBlock::Table(titles, rows) => {
                    let mut row = |cells: Vec<String>| writeln!(out, "| {} |", cells.join(" | "));
                    let is_number = |title: &str| title.starts_with('>');
                    row(titles
                        .iter()
                        .map(|title| title.trim_start_matches('>').to_owned())
                        .collect())?;
                    row(titles
                        .iter()
                        .map(|title| if is_number(title) { "--:" } else { "---" }.to_owned())
                        .collect())?;
                    for DocumentRow { cells, .. } in rows {
                        let cell = |(cell, title): (&String, &&str)| {
                            if is_number(title) { escaped(cell) } else { as_code(cell) }
                        };
                        row(cells.iter().zip(*titles).map(cell).collect())?;
                    }
                }
            }
            writeln!(out)?;
        }
        Ok(())
    }
}
