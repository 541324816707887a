//! Line diffs.

use crate::term::{CYAN, GREEN, PLAIN, RED, block, cut_long_lines};
use regex::Regex;
use similar::TextDiff;
use std::collections::HashMap;
use std::io::{self, Write};
use std::time::Duration;

/// Past this, a diff is still right but may not be the shortest.
const SEARCH_TIME: Duration = Duration::from_secs(1);

pub fn lines<'a>(old: &'a str, new: &'a str) -> TextDiff<'a, 'a, str> {
    TextDiff::configure().timeout(SEARCH_TIME).diff_lines(old, new)
}

/// A unified diff, without the lines that name files. Empty if the texts are equal.
pub fn unified(old: &str, new: &str, context: usize) -> String {
    lines(old, new).unified_diff().context_radius(context).missing_newline_hint(false).to_string()
}

/// Writes a unified diff in colour, cut after `limit` lines.
pub fn write(out: &mut impl Write, diff: &str, limit: usize) -> io::Result<()> {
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

/// Numbers ids in the order in which they first appear, so that renumbering alone changes nothing.
pub fn renumber(text: &str, id: &Regex) -> String {
    let mut numbers = HashMap::new();
    let lines = text.split_inclusive('\n').filter(|line| !line.starts_with("; Bound: "));
    let renumbered = lines.map(|line| {
        // Ids are aligned by their width, which changes with them.
        let line = if id.find(line.trim_start()).is_some_and(|found| found.start() == 0) {
            line.trim_start()
        } else {
            line
        };
        let number = |found: &regex::Captures<'_>| {
            let next = numbers.len() + 1;
            format!("%{}", numbers.entry(found[0].to_owned()).or_insert(next))
        };
        id.replace_all(line, number).into_owned()
    });
    renumbered.collect()
}
