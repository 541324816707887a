//! Matches the ids of two dumps of a text IR whose grammar is unknown.
//!
//! A regular expression finds the ids. As for SPIR-V, those of the new text are renamed and never
//! merged, so a use that changes to another value stays a difference.
//!
//! Many IRs count from 0 again in each function, where one spelling is then many values. An id is
//! taken for such a local one only on strong evidence: each top-level pair of braces that mentions it
//! also gives it its one value, before any use. A register that is assigned in two branches, or read
//! where it was not written, stays one value throughout the text.

use crate::spirv::matching::{Role, Sketch, partners};
use regex::Regex;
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

struct Dump<'a> {
    lines: Vec<Line<'a>>,
    /// The spellings that are one value throughout.
    globals: HashSet<&'a str>,
}

impl<'a> Dump<'a> {
    fn read(text: &'a str, id: &Regex) -> Self {
        let (mut lines, mut block) = (Vec::new(), None);
        // The text that `spirv-dis` prints states the highest id.
        for whole in text.split_inclusive('\n').filter(|line| !line.starts_with("; Bound: ")) {
            // Ids are aligned by their width, which changes with them.
            let is_aligned = id.find(whole.trim_start()).is_some_and(|found| found.start() == 0);
            let text = if is_aligned { whole.trim_start() } else { whole };
            let opens_block = block.is_none() && whole.trim_end().ends_with('{');
            block = block.or(opens_block.then_some(lines.len()));
            let ids =
                id.find_iter(text).map(|found| found.range()).filter(|id| !id.is_empty()).collect();
            lines.push(Line { text, ids, block, opens_block });
            block = block.filter(|_| whole.trim_end() != "}");
        }
        let globals = globals(&lines);
        Self { lines, globals }
    }

    fn ids(&self, line: &Line<'a>) -> impl Iterator<Item = Id<'a>> {
        line.spellings().map(|id| (id, line.block.filter(|_| !self.globals.contains(id))))
    }

    fn sketch(&self) -> Sketch<Id<'a>> {
        let mut sketch = Sketch::default();
        for line in &self.lines {
            let role = match (line.assigns(), line.ids.len()) {
                (true, 1) => Role::Declares,
                (true, _) => Role::Computes,
                (false, _) => Role::Uses,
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
    let [old, new] = texts.map(|text| Dump::read(text, id));
    let partners = partners(&old.sketch(), &new.sketch(), &[]);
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
