//! Matches the ids of two dumps of a text IR whose grammar is unknown.
//!
//! A pass that deletes one value often renumbers all that follow, and a plain diff then shows every
//! line as changed. [`matched_texts`] renames the ids of the new text to those of the old, so that
//! only the real change is left:
//!
//! ```text
//! old              new              new, renamed
//! %1 = dead
//! %2 = input       %1 = input       %2 = input
//! %3 = neg %2      %2 = neg %1      %3 = neg %2
//! ```
//!
//! A regular expression finds the ids. A match that is a piece of a longer word, or lies in a
//! double-quoted string, is no id. Each line is then cut into its ids and the text around them, and
//! the matcher in `shaderdump_spirv::matching` pairs the ids, as it does for SPIR-V.
//!
//! The invariant is that ids are renamed and never merged: two values of the new text never get one
//! spelling in one block. So a use that changes to another value stays a difference. A poor
//! matching can make the diff longer, but should not hide a change.
//!
//! Many IRs count from 0 again in each function, so that one spelling stands for many values. A
//! spelling is taken to be local only on strong evidence: each top-level pair of braces (a "block")
//! that mentions it also gives it its one value, before any use. A register that is assigned in two
//! branches, or read where it was not written, stays one value throughout the text.

use regex::Regex;
use shaderdump_spirv::matching::{LineRole, MatchInput, match_ids};
use std::collections::{HashMap, HashSet};
use std::ops::Range;

/// One value of the IR: its spelling, and the number of its block if it is local to that block.
type Id<'a> = (&'a str, Option<usize>);

/// One line of a dump.
struct Line<'a> {
    text: &'a str,
    /// The byte ranges of the ids in `text`.
    ids: Vec<Range<usize>>,
    /// The top-level block that the line opens, closes or lies in, numbered by its first line.
    block: Option<usize>,
    opens_block: bool,
}

impl<'a> Line<'a> {
    /// Whether the line defines its first id: that id stands before an `=`, with no other id in
    /// between, and the `=` is no part of an operator such as `==` or `+=`.
    fn assigns(&self) -> bool {
        let Some(first) = self.ids.first() else { return false };
        let after =
            &self.text[first.end..self.ids.get(1).map_or(self.text.len(), |next| next.start)];
        let is_assignment = after.split_once('=').is_some_and(|(left, right)| {
            !left.ends_with(['<', '>', '!', '+', '-', '*', '/', '&', '|', '^'])
                && !right.starts_with('=')
        });
        is_assignment && !self.text[..first.start].contains('=')
    }

    fn spellings(&self) -> impl Iterator<Item = &'a str> {
        self.ids.iter().map(|id| &self.text[id.clone()])
    }

    /// The text before each id, and then the text after the last id.
    fn pieces(&self) -> impl Iterator<Item = &'a str> {
        let starts = [0].into_iter().chain(self.ids.iter().map(|id| id.end));
        let ends = self.ids.iter().map(|id| id.start).chain([self.text.len()]);
        starts.zip(ends).map(|(start, end)| &self.text[start..end])
    }
}

/// The matches of the id pattern in one line, without those that are known to be no ids.
#[derive(Default)]
struct IdMatches {
    sure: Vec<Range<usize>>,
    /// Matches after a quote that its own line does not close. The quote may start a string of
    /// several lines, or be a stray mark.
    doubtful: Vec<Range<usize>>,
}

/// Yields each line of `text` with the matches of `id` in it.
fn scan<'a>(text: &'a str, id: &Regex) -> impl Iterator<Item = (&'a str, IdMatches)> {
    let mut is_open = false;
    text.split_inclusive('\n').map(move |line| {
        let quotes = quotes(line);
        let was_open = is_open;
        is_open ^= quotes.len() % 2 == 1;
        let mut found = IdMatches::default();
        for id in id.find_iter(line).map(|id| id.range()).filter(|id| is_whole(line, id)) {
            let before = quotes.partition_point(|quote| *quote < id.start);
            if was_open || (is_open && before == quotes.len()) {
                found.doubtful.push(id);
            } else if before % 2 == 0 {
                found.sure.push(id);
            }
        }
        (line, found)
    })
}

/// The positions of the double quotes in `line` that no backslash escapes.
fn quotes(line: &str) -> Vec<usize> {
    let (mut quotes, mut is_escaped) = (Vec::new(), false);
    for (at, byte) in line.bytes().enumerate() {
        if byte == b'"' && !is_escaped {
            quotes.push(at);
        }
        is_escaped = byte == b'\\' && !is_escaped;
    }
    quotes
}

/// Whether the match at `id` stands alone, and is no piece of a longer word or of an expression.
fn is_whole(line: &str, id: &Range<usize>) -> bool {
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    let (before, own, after) = (&line[..id.start], &line[id.clone()], &line[id.end..]);
    // Straight after a word or a closing bracket, `%` takes a remainder.
    let is_remainder = own.starts_with('%') && before.ends_with(|c| is_word(c) || ")]".contains(c));
    let joins_before = is_remainder || (before.ends_with(is_word) && own.starts_with(is_word));
    let joins_after = own.ends_with(is_word) && after.starts_with(is_word);
    !(own.is_empty() || joins_before || joins_after)
}

/// A dump, cut into lines and ids.
struct TextIr<'a> {
    lines: Vec<Line<'a>>,
    /// The spellings that are one value throughout.
    globals: HashSet<&'a str>,
}

impl<'a> TextIr<'a> {
    /// The spellings in `fixed` are not taken for ids.
    fn read(text: &'a str, id: &Regex, fixed: &HashSet<&str>) -> Self {
        let (mut lines, mut block) = (Vec::new(), None);
        // The header that `spirv-dis` prints states the bound of the ids, which any renumbering may
        // change. Leave that line out.
        for (whole, found) in scan(text, id).filter(|(line, _)| !line.starts_with("; Bound: ")) {
            let mut ids = found.sure;
            ids.retain(|id| !fixed.contains(&whole[id.clone()]));
            // A printer may indent a line to align its leading id, so the indentation changes with
            // the id's width. Drop it.
            let indent = whole.len() - whole.trim_start().len();
            let cut = if ids.first().is_some_and(|id| id.start == indent) { indent } else { 0 };
            let text = &whole[cut..];
            let opens_block = block.is_none() && whole.trim_end().ends_with('{');
            if opens_block {
                block = Some(lines.len());
            }
            let ids = ids.into_iter().map(|id| id.start - cut..id.end - cut).collect();
            lines.push(Line { text, ids, block, opens_block });
            if whole.trim_end() == "}" {
                block = None;
            }
        }
        let globals = globals(&lines);
        Self { lines, globals }
    }

    fn ids(&self, line: &Line<'a>) -> impl Iterator<Item = Id<'a>> {
        line.spellings().map(|id| (id, if self.globals.contains(id) { None } else { line.block }))
    }

    fn match_input(&self) -> MatchInput<Id<'a>> {
        let mut input = MatchInput::default();
        for line in &self.lines {
            let role = match (line.assigns(), line.ids.len()) {
                (true, 1) => LineRole::Declares,
                (true, _) => LineRole::Computes,
                (false, _) => LineRole::Uses,
            };
            input.push(Vec::from_iter(line.pieces()), role, self.ids(line));
        }
        input
    }
}

/// The spellings that cannot be shown to be local to their blocks.
fn globals<'a>(lines: &[Line<'a>]) -> HashSet<&'a str> {
    let (mut globals, mut defined, mut phi_uses) = (HashSet::new(), HashSet::new(), Vec::new());
    for line in lines {
        let (assigns, is_phi) = (line.assigns(), line.text.contains("phi"));
        // The operands of a line are read before its result is written.
        for (at, id) in Vec::from_iter(line.spellings().enumerate()).into_iter().rev() {
            let is_local = match line.block {
                None => false,
                Some(block) if line.opens_block || (assigns && at == 0) => {
                    defined.insert((id, block))
                }
                // Only a phi may use a value that is defined further down.
                Some(block) if is_phi => {
                    phi_uses.push((id, block));
                    true
                }
                Some(block) => defined.contains(&(id, block)),
            };
            if !is_local {
                globals.insert(id);
            }
        }
    }
    globals.extend(phi_uses.into_iter().filter(|used| !defined.contains(used)).map(|(id, _)| id));
    globals
}

/// Returns the old text, and the new text in the ids of the old one.
///
/// An id that only the new text has keeps its spelling, with a `'` after it if the old text uses
/// that spelling.
pub fn matched_texts(texts: [&str; 2], id: &Regex) -> [String; 2] {
    // A match that may be either an id or a piece of a string keeps its spelling everywhere.
    let lines = texts.into_iter().flat_map(|text| scan(text, id));
    let fixed = lines.flat_map(|(line, found)| found.doubtful.into_iter().map(|id| &line[id]));
    let fixed: HashSet<&str> = fixed.collect();
    let [old, new] = texts.map(|text| TextIr::read(text, id, &fixed));
    let partners = match_ids(&old.match_input(), &new.match_input(), &[]);
    let taken: HashSet<&str> = old.lines.iter().flat_map(Line::spellings).collect();
    // Some IRs put primes after their ids, so make the mark longer than any of those.
    let after_ids = old.lines.iter().flat_map(|line| line.pieces().skip(1));
    let primes = after_ids.map(|piece| piece.len() - piece.trim_start_matches('\'').len()).max();
    let mark = "'".repeat(primes.unwrap_or(0) + 1);

    // Local ids of two old blocks may be spelled alike, and both be partners of ids in one new
    // block. Only the first of those gets the spelling, or two values would be merged.
    let mut owners: HashMap<(&str, Option<usize>), Id<'_>> = HashMap::new();
    let mut renamed = String::new();
    for line in &new.lines {
        let mut ids = new.ids(line);
        for piece in line.pieces() {
            renamed.push_str(piece);
            let Some(id) = ids.next() else { break };
            if let Some(&(partner, _)) = partners.get(&id)
                && *owners.entry((partner, line.block)).or_insert(id) == id
            {
                renamed.push_str(partner);
                continue;
            }
            let (spelling, _) = id;
            renamed.push_str(spelling);
            if taken.contains(spelling) {
                renamed.push_str(&mark);
            }
        }
    }
    [old.lines.iter().map(|line| line.text).collect(), renamed]
}
