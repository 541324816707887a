//! A document of headings, lines and tables, which can be shown on a terminal, as Markdown or in
//! the HTML report.

use super::layout::{Table, fitted};
use super::streams::{BOLD, PLAIN};
use anstyle::Style;
use serde::Serialize;
use shaderdump_format::hash::Hash;
use shaderdump_format::text::one_line;
use std::io::{self, Write};

/// What a heading or a row is about. The HTML report links to it.
#[derive(Clone, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum LinkTarget {
    Shader(Hash),
    /// The shaders that are hurt from one place.
    Cause(String),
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
    /// The number of rows that the preceding table leaves out.
    More(usize),
}

/// A list of blocks. Their text is escaped when it is written, so it may be any text.
#[derive(Default)]
pub struct Document(Vec<DocumentBlock>);

fn more_rows(count: usize) -> String {
    format!("and {count} more; --all lists them")
}

fn markdown_text(text: &str) -> String {
    let mut escaped = String::new();
    for c in one_line(&fitted(text)).chars() {
        if "\\`*_[]<>|&#~!$@".contains(c) {
            escaped.push('\\');
        }
        escaped.push(c);
    }
    escaped
}

/// Quotes `text` as code, so that a name in it cannot become a link, emphasis or a mention of a
/// user.
fn markdown_code(text: &str) -> String {
    // A bar would end the cell, so it gets a backslash. If the text has its own backslash before
    // the bar, the two would cancel out, so a space goes between them.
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

    /// Adds a table of the first `max_rows` of `rows`, and a count of the rest. `titles` are as for
    /// a [`Table`].
    pub fn table(
        &mut self,
        titles: &'static [&'static str],
        rows: impl ExactSizeIterator<Item = impl Into<DocumentRow>>,
        max_rows: usize,
    ) {
        let hidden = rows.len().saturating_sub(max_rows);
        let shown = Vec::from_iter(rows.take(max_rows).map(Into::into));
        if !shown.is_empty() {
            self.0.push(DocumentBlock::Table(titles, shown));
        }
        if hidden > 0 {
            self.0.push(DocumentBlock::More(hidden));
        }
    }

    pub fn write(&self, out: &mut impl Write) -> io::Result<()> {
        for (at, block) in self.0.iter().enumerate() {
            let wants_blank_line = match block {
                _ if at == 0 => false,
                DocumentBlock::Heading(..) => true,
                DocumentBlock::Table(..) => !matches!(self.0[at - 1], DocumentBlock::Heading(..)),
                DocumentBlock::Line(_) | DocumentBlock::More(_) => false,
            };
            if wants_blank_line {
                writeln!(out)?;
            }
            match block {
                DocumentBlock::Heading(style, text, _) => {
                    let style = style.effects(BOLD.get_effects());
                    writeln!(out, "{style}{}{style:#}", one_line(&fitted(text)))?;
                }
                DocumentBlock::Line(text) => writeln!(out, "{}", one_line(&fitted(text)))?,
                DocumentBlock::More(count) => writeln!(out, "{}", more_rows(*count))?,
                DocumentBlock::Table(titles, rows) => {
                    let mut table = Table::new(titles);
                    for row in rows {
                        table.row(PLAIN, &Vec::from_iter(row.cells.iter().map(String::as_str)));
                    }
                    table.write(out)?;
                }
            }
        }
        Ok(())
    }

    pub fn write_markdown(&self, out: &mut impl Write) -> io::Result<()> {
        for block in &self.0 {
            match block {
                DocumentBlock::Heading(_, text, _) => writeln!(out, "### {}", markdown_text(text))?,
                DocumentBlock::Line(text) => writeln!(out, "{}", markdown_text(text))?,
                DocumentBlock::More(count) => writeln!(out, "{}", more_rows(*count))?,
                DocumentBlock::Table(titles, rows) => write_markdown_table(out, titles, rows)?,
            }
            writeln!(out)?;
        }
        Ok(())
    }
}

fn write_markdown_table(
    out: &mut impl Write,
    titles: &[&str],
    rows: &[DocumentRow],
) -> io::Result<()> {
    let is_number = |title: &str| title.starts_with('>');
    let names = titles.iter().map(|title| title.trim_start_matches('>'));
    writeln!(out, "| {} |", Vec::from_iter(names).join(" | "))?;
    let alignments = titles.iter().map(|title| if is_number(title) { "--:" } else { "---" });
    writeln!(out, "| {} |", Vec::from_iter(alignments).join(" | "))?;
    for row in rows {
        let cells = row.cells.iter().zip(titles).map(|(cell, title)| {
            if is_number(title) { markdown_text(cell) } else { markdown_code(cell) }
        });
        writeln!(out, "| {} |", Vec::from_iter(cells).join(" | "))?;
    }
    Ok(())
}
