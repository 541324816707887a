//! Matches the ids of two dumps of a text IR whose grammar is unknown.
//!
//! A regular expression finds the ids. As for SPIR-V, those of the new text are renamed and never
//! merged, so a use that changes to another value stays a difference. A match that is a piece of
//! a longer word, or lies in a double-quoted string, is no id.
//!
//! Many IRs count from 0 again in each function, where one spelling is then many values. An id is
//! taken for such a local one only on strong evidence: each top-level pair of braces that mentions it
//! also gives it its one value, before any use. A register that is assigned in two branches, or read
//! where it was not written, stays one value throughout the text.

use regex::Regex;
use shaderdump_spirv::matching::{LineRole, MatchInput, match_ids};
use std::collections::{HashMap, HashSet};
use std::ops::Range;

/// A value: its spelling, and the number of its top-level block if it is local to that.
type Id<'a> = (&'a str, Option<usize>);

struct Line<'a> {
    text: &'a str,
    ids: Vec<Range<usize>>,
    /// The number of the top-level block that it opens, closes or lies in.
    block: Option<usize>,
    opens_block: bool,
}

impl<'a> Line<'a> {
    /// Whether its first id stands before an `=`, with no other id in between.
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

    /// The text before each id, and that after the last.
    fn pieces(&self) -> impl Iterator<Item = &'a str> {
        let starts = [0].into_iter().chain(self.ids.iter().map(|id| id.end));
        let ends = self.ids.iter().map(|id| id.start).chain([self.text.len()]);
        starts.zip(ends).map(|(start, end)| &self.text[start..end])
    }
}

/// The ids of one line.
#[derive(Default)]
struct Found {
    sure: Vec<Range<usize>>,
    /// These follow a quote that its line does not close: a long string, or a stray mark.
    doubtful: Vec<Range<usize>>,
}

/// Each line with its ids.
fn scan<'a>(text: &'a str, id: &Regex) -> impl Iterator<Item = (&'a str, Found)> {
    let mut is_open = false;
    text.split_inclusive('\n').map(move |line| {
        let quotes = quotes(line);
        let was_open = is_open;
        is_open ^= quotes.len() % 2 == 1;
        let mut found = Found::default();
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

/// Where a line has double quotes that no backslash escapes.
fn quotes(line: &str) -> Vec<usize> {
    let mut is_escaped = false;
    let is_quote = |(at, byte): (usize, u8)| {
        let is_quote = byte == b'"' && !is_escaped;
        is_escaped = byte == b'\\' && !is_escaped;
        is_quote.then_some(at)
    };
    line.bytes().enumerate().filter_map(is_quote).collect()
}

fn is_whole(line: &str, id: &Range<usize>) -> bool {
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    let (before, own, after) = (&line[..id.start], &line[id.clone()], &line[id.end..]);
    // Straight after a word or a closing bracket, `%` takes a remainder.
    let is_remainder = own.starts_with('%') && before.ends_with(|c| is_word(c) || ")]".contains(c));
    let joins_before = is_remainder || (before.ends_with(is_word) && own.starts_with(is_word));
    let joins_after = own.ends_with(is_word) && after.starts_with(is_word);
    !(own.is_empty() || joins_before || joins_after)
}

struct Dump<'a> {
    lines: Vec<Line<'a>>,
    /// The spellings that are one value throughout.
    globals: HashSet<&'a str>,
}

impl<'a> Dump<'a> {
    /// The spellings in `fixed` are not taken for ids.
    fn read(text: &'a str, id: &Regex, fixed: &HashSet<&str>) -> Self {
        let (mut lines, mut block) = (Vec::new(), None);
        // The text that `spirv-dis` prints states the highest id.
        for (whole, found) in scan(text, id).filter(|(line, _)| !line.starts_with("; Bound: ")) {
            let mut ids = found.sure;
            ids.retain(|id| !fixed.contains(&whole[id.clone()]));
            // Ids are aligned by their width, which changes with them.
            let indent = whole.len() - whole.trim_start().len();
            let cut = if ids.first().is_some_and(|id| id.start == indent) { indent } else { 0 };
            let text = &whole[cut..];
            let opens_block = block.is_none() && whole.trim_end().ends_with('{');
            block = block.or(opens_block.then_some(lines.len()));
            let ids = ids.into_iter().map(|id| id.start - cut..id.end - cut).collect();
            lines.push(Line { text, ids, block, opens_block });
            block = block.filter(|_| whole.trim_end() != "}");
        }
        let globals = globals(&lines);
        Self { lines, globals }
    }

    fn ids(&self, line: &Line<'a>) -> impl Iterator<Item = Id<'a>> {
        line.spellings().map(|id| (id, line.block.filter(|_| !self.globals.contains(id))))
    }

    fn sketch(&self) -> MatchInput<Id<'a>> {
        let mut sketch = MatchInput::default();
        for line in &self.lines {
            let role = match (line.assigns(), line.ids.len()) {
                (true, 1) => LineRole::Declares,
                (true, _) => LineRole::Computes,
                (false, _) => LineRole::Uses,
            };
            sketch.push(Vec::from_iter(line.pieces()), role, self.ids(line));
        }
        sketch
    }
}

fn globals<'a>(lines: &[Line<'a>]) -> HashSet<&'a str> {
    let (mut globals, mut defined, mut awaited) = (HashSet::new(), HashSet::new(), Vec::new());
    for line in lines {
        let (assigns, is_phi) = (line.assigns(), line.text.contains("phi"));
        // The operands of a line are read before its result is written.
        for (at, id) in Vec::from_iter(line.spellings().enumerate()).into_iter().rev() {
            let is_local = match line.block {
                None => false,
                Some(block) if line.opens_block || (assigns && at == 0) => {
                    defined.insert((id, block))
                }
                // A phi alone may use a value that is defined further down.
                Some(block) if is_phi => {
                    awaited.push((id, block));
                    true
                }
                Some(block) => defined.contains(&(id, block)),
            };
            if !is_local {
                globals.insert(id);
            }
        }
    }
    globals.extend(awaited.into_iter().filter(|used| !defined.contains(used)).map(|(id, _)| id));
    globals
}

/// An old and a new text, in the ids of the old one. An id that only the new text has keeps its
/// spelling, with a `'` after it if the old text uses that spelling.
pub fn matched_texts(texts: [&str; 2], id: &Regex) -> [String; 2] {
    // What may be either an id or a piece of a string keeps its spelling everywhere.
    let lines = texts.into_iter().flat_map(|text| scan(text, id));
    let fixed = lines.flat_map(|(line, found)| found.doubtful.into_iter().map(|id| &line[id]));
    let fixed: HashSet<&str> = fixed.collect();
    let [old, new] = texts.map(|text| Dump::read(text, id, &fixed));
    let partners = match_ids(&old.sketch(), &new.sketch(), &[]);
    let taken: HashSet<&str> = old.lines.iter().flat_map(Line::spellings).collect();
    // Some IRs have primes of their own, and the mark must not pass for those.
    let after_ids = old.lines.iter().flat_map(|line| line.pieces().skip(1));
    let primes = after_ids.map(|piece| piece.len() - piece.trim_start_matches('\'').len()).max();
    let mark = "'".repeat(primes.unwrap_or(0) + 1);

    // Partners from two old blocks may be spelled alike. In one new block, only the first gets that.
    let mut owners: HashMap<(&str, Option<usize>), Id<'_>> = HashMap::new();
    let mut renamed = String::new();
    for line in &new.lines {
        let mut ids = new.ids(line);
        for piece in line.pieces() {
            renamed.push_str(piece);
            let Some(id) = ids.next() else { break };
            let partner = partners.get(&id).map(|(spelling, _)| *spelling);
            match partner.filter(|partner| *owners.entry((partner, line.block)).or_insert(id) == id)
            {
                Some(partner) => renamed.push_str(partner),
                None => renamed.extend([id.0, if taken.contains(id.0) { &mark } else { "" }]),
            }
        }
    }
    [old.lines.iter().map(|line| line.text).collect(), renamed]
}
