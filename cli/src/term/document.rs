//! Headings, lines and tables that print on a terminal or as Markdown.

use super::cut::fitted;
use super::style::{BOLD, PLAIN};
use super::table::Table;
use anstyle::Style;
use shaderdump::internal::text::one_line;
use std::io::{self, Write};

enum Block {
    Heading(Style, String),
    Line(String),
    Table(&'static [&'static str], Vec<Vec<String>>),
}

/// All its text may be any text.
#[derive(Default)]
pub struct Document(Vec<Block>);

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
        self.0.push(Block::Heading(style, text.into()));
    }

    pub fn line(&mut self, text: impl Into<String>) {
        self.0.push(Block::Line(text.into()));
    }

    /// Shows the first `room` of `rows`, and counts the rest. The titles are as for a [`Table`].
    pub fn table(
        &mut self,
        titles: &'static [&'static str],
        rows: impl ExactSizeIterator<Item = Vec<String>>,
        room: usize,
    ) {
        let hidden = rows.len().saturating_sub(room);
        self.0
            .extend((rows.len() > hidden).then(|| Block::Table(titles, rows.take(room).collect())));
        if hidden > 0 {
            self.line(format!("and {hidden} more; --all lists them"));
        }
    }

    pub fn write(&self, out: &mut impl Write) -> io::Result<()> {
        for (at, block) in self.0.iter().enumerate() {
            if at > 0
                && !matches!(
                    (&self.0[at - 1], block),
                    (_, Block::Line(_)) | (Block::Heading(..), Block::Table(..))
                )
            {
                writeln!(out)?;
            }
            match block {
                Block::Heading(style, text) => {
                    let style = style.effects(BOLD.get_effects());
                    writeln!(out, "{style}{}{style:#}", one_line(&fitted(text)))?;
                }
                Block::Line(text) => writeln!(out, "{}", one_line(&fitted(text)))?,
                Block::Table(titles, rows) => {
                    let mut table = Table::new(titles);
                    rows.iter().for_each(|row| {
                        table.row(PLAIN, &Vec::from_iter(row.iter().map(String::as_str)))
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
                Block::Heading(_, text) => writeln!(out, "### {}", escaped(text))?,
                Block::Line(text) => writeln!(out, "{}", escaped(text))?,
                Block::Table(titles, rows) => {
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
                    for cells in rows {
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
