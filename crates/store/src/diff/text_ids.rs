//! Matches the ids of two dumps of a text IR.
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
//! A match that only may be an id, as in `a[i]%5`, keeps its spelling throughout both texts. If the
//! other `%5`s were renamed and that one were not, it could come to mean another value unseen.
//!
//! A printer may pad its lines to the width of the ids, so a renumbering moves white space too. Lines
//! that differ only in such padding are given the old line's text.
//!
//! The invariant is that ids are renamed and never merged: two values of the new text never get one
//! spelling in one block. So a use that changes to another value stays a difference. A poor
//! matching can make the diff longer, but should not hide a change.
//!
//! Many IRs count from 0 again in each function, so that one spelling stands for many values. A
//! spelling is taken to be local only on strong evidence: each top-level pair of braces (a "block")
//! that mentions it also gives it its one value, before any use. A register that is assigned in two
//! branches, or read where it was not written, stays one value throughout the text.
//!
//! An IR that has a description needs none of these guesses. Its functions are the blocks, and a spelling is
//! local unless it also stands outside them. A name that the dump uses and does not define, such as that of a type
//! in the dump of one function, is all that tells what it means. So it keeps its spelling.

use crate::text_ir::TextIr;
use regex::Regex;
use shaderdump_spirv::matching::{LineRole, MatchInput, match_ids};
use similar::{DiffOp, DiffTag, TextDiff};
use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::time::Duration;

/// After this long a diff cuts corners. It is still right, but may not be the shortest.
pub const SEARCH_TIME: Duration = Duration::from_secs(1);

/// What finds the ids of a text.
#[derive(Clone, Copy)]
pub enum IdSyntax<'a> {
    Pattern(&'a Regex),
    Described(&'a TextIr),
}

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
    /// Whether any of the line may be part of a string.
    is_quoted: bool,
    /// For a described IR, whether the line defines each of `ids`.
    defines: Option<Vec<bool>>,
    /// Whether the printer is one that may pad ids.
    may_be_aligned: bool,
}

impl<'a> Line<'a> {
    /// Whether the line defines its first id: that id stands before an `=`, with no other id in
    /// between, and the `=` is no part of an operator such as `==` or `+=`.
    fn assigns(&self) -> bool {
        if let Some(defines) = &self.defines {
            return defines.iter().rposition(|it| *it) == Some(0);
        }
        let Some(first) = self.ids.first() else { return false };
        let after =
            &self.text[first.end..self.ids.get(1).map_or(self.text.len(), |next| next.start)];
        let is_assignment = after.split_once('=').is_some_and(|(left, right)| {
            !left.ends_with(['<', '>', '!', '+', '-', '*', '/', '&', '|', '^'])
                && !right.starts_with('=')
        });
        is_assignment && !self.text[..first.start].contains('=')
    }

    /// Whether the line defines an id that is padded on its left, as in `32x3   %11 = ..`.
    fn is_aligned_right(&self) -> bool {
        let before = self.pieces().next().unwrap_or_default();
        self.may_be_aligned
            && self.assigns()
            && before.ends_with("  ")
            && !before.trim_start().is_empty()
    }

    /// The line with `ids` for its own, and without the padding that may depend on their widths. That
    /// is the white space beside an id. In a text that `is_aligned`, the other lines of a block are
    /// padded to match, so there it is all white space.
    fn unpadded(&self, ids: &[impl AsRef<str>], is_aligned: bool) -> String {
        let is_all_padding = is_aligned && self.block.is_some() && !self.is_quoted;
        let mut text = String::new();
        for (at, mut piece) in self.pieces().enumerate() {
            if at > 0 && piece.starts_with(' ') {
                text.push(' ');
                piece = piece.trim_start_matches(' ');
            }
            let Some(id) = ids.get(at) else {
                text += piece;
                break;
            };
            text += piece.trim_end_matches(' ');
            if piece.ends_with(' ') && !text.is_empty() {
                text.push(' ');
            }
            text += id.as_ref();
        }
        if is_all_padding {
            text = Vec::from_iter(text.split(' ').filter(|word| !word.is_empty())).join(" ");
        }
        text
    }

    /// The line with `ids` for its own. An id that is aligned to the right ends where it did.
    fn with_ids(&self, ids: &[impl AsRef<str>]) -> String {
        let mut text = String::new();
        for (at, piece) in self.pieces().enumerate() {
            let id = ids.get(at).map_or("", AsRef::as_ref);
            if at == 0 && self.is_aligned_right() {
                let before = piece.trim_end();
                let padding = (self.ids[0].end - before.len()).saturating_sub(id.len()).max(1);
                text = format!("{before}{}", " ".repeat(padding));
            } else {
                text += piece;
            }
            text += id;
        }
        text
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
    /// Matches after what looks like a cast, as in `(T *)%1`. Those are ids if the text has their
    /// spelling elsewhere, since `(x)%2` may take a remainder.
    cast: Vec<Range<usize>>,
    /// Matches that may take a remainder, and those after a quote that its own line does not close.
    /// The quote may start a string of several lines, or be a stray mark.
    doubtful: Vec<Range<usize>>,
    is_quoted: bool,
}

/// Yields each line of `text` with the matches of `id` in it.
fn scan<'a>(text: &'a str, syntax: IdSyntax<'_>) -> impl Iterator<Item = (&'a str, IdMatches)> {
    let mut is_open = false;
    text.split_inclusive('\n').map(move |line| {
        let quotes = quotes(line);
        let was_open = is_open;
        is_open ^= quotes.len() % 2 == 1;
        let mut found =
            IdMatches { is_quoted: was_open || !quotes.is_empty(), ..IdMatches::default() };
        let (ids, is_described) = match syntax {
            IdSyntax::Pattern(id) => {
                let ids = id.find_iter(line).map(|id| id.range());
                (Vec::from_iter(ids.filter(|id| is_whole(line, id))), false)
            }
            IdSyntax::Described(ir) => (ir.ids(line).collect(), true),
        };
        for id in ids {
            let before = quotes.partition_point(|quote| *quote < id.start);
            if was_open || (is_open && before == quotes.len()) {
                found.doubtful.push(id);
            } else if before % 2 == 1 {
                // The match lies in a string.
            } else if is_described || !may_be_remainder(line, &id) {
                found.sure.push(id);
            } else if ends_in_cast(&line[..id.start]) {
                found.cast.push(id);
            } else {
                found.doubtful.push(id);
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

fn is_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

/// Whether the match at `id` stands alone, and is no piece of a longer word.
fn is_whole(line: &str, id: &Range<usize>) -> bool {
    let (before, own, after) = (&line[..id.start], &line[id.clone()], &line[id.end..]);
    let joins_before = before.ends_with(is_word) && own.starts_with(is_word);
    let joins_after = own.ends_with(is_word) && after.starts_with(is_word);
    !(own.is_empty() || joins_before || joins_after)
}

/// Straight after a word or a closing bracket, `%` may take a remainder.
fn may_be_remainder(line: &str, id: &Range<usize>) -> bool {
    line[id.start..].starts_with('%')
        && line[..id.start].ends_with(|c| is_word(c) || ")]".contains(c))
}

/// Whether `text` ends as `(T *)` or `(unsigned int)` does, and not as a call or a sum.
fn ends_in_cast(text: &str) -> bool {
    let Some(inside) = text.strip_suffix(')') else { return false };
    let before_words = inside.trim_end_matches(|c| is_word(c) || c == ' ').strip_suffix('(');
    inside.ends_with('*') || before_words.is_some_and(|before| !before.ends_with(is_word))
}

/// The spellings that `text` has in a place where they may or may not be ids.
fn doubtful_spellings<'a>(text: &'a str, syntax: IdSyntax<'_>) -> HashSet<&'a str> {
    let [mut sure, mut cast, mut doubtful] = [(); 3].map(|()| HashSet::new());
    let mut defined = HashSet::new();
    for (line, found) in scan(text, syntax) {
        if let IdSyntax::Described(ir) = syntax {
            let own = found.sure.iter().zip(which_are_defined(ir, line, &found.sure));
            defined
                .extend(own.filter(|(_, is_defined)| *is_defined).map(|(id, _)| &line[id.clone()]));
        }
        sure.extend(found.sure.into_iter().map(|id| &line[id]));
        cast.extend(found.cast.into_iter().map(|id| &line[id]));
        doubtful.extend(found.doubtful.into_iter().map(|id| &line[id]));
    }
    doubtful.extend(cast.difference(&sure));
    if let IdSyntax::Described(_) = syntax {
        doubtful.extend(sure.difference(&defined).filter(|it| it.contains(char::is_alphabetic)));
    }
    doubtful
}

/// For each of the `ids` of `line`, whether the line defines it.
fn which_are_defined(ir: &TextIr, line: &str, ids: &[Range<usize>]) -> Vec<bool> {
    let places = if ids.is_empty() { Vec::new() } else { ir.definitions(line) };
    let is_defined = |id: &Range<usize>| {
        let place = places.get(places.partition_point(|place| place.end <= id.start));
        place.is_some_and(|place| place.contains(&id.start))
    };
    ids.iter().map(is_defined).collect()
}

/// A dump, cut into lines and ids.
struct IdText<'a> {
    lines: Vec<Line<'a>>,
    /// The spellings that are one value throughout.
    globals: HashSet<&'a str>,
}

impl<'a> IdText<'a> {
    /// The spellings in `fixed` are not taken for ids.
    fn read(text: &'a str, syntax: IdSyntax<'_>, fixed: &HashSet<&str>) -> Self {
        let (mut lines, mut block) = (Vec::new(), None);
        // The header that `spirv-dis` prints states the bound of the ids, which any renumbering may
        // change. Leave that line out.
        for (text, found) in scan(text, syntax).filter(|(line, _)| !line.starts_with("; Bound: ")) {
            let mut ids = [found.sure, found.cast].concat();
            ids.retain(|id| !fixed.contains(&text[id.clone()]));
            ids.sort_by_key(|id| id.start);
            let opens_block = block.is_none() && text.trim_end().ends_with('{');
            if opens_block {
                block = Some(lines.len());
            }
            lines.push(Line {
                text,
                ids,
                block,
                opens_block,
                is_quoted: found.is_quoted,
                defines: None,
                may_be_aligned: true,
            });
            if text.trim_end() == "}" {
                block = None;
            }
        }
        let IdSyntax::Described(ir) = syntax else {
            return Self { globals: globals(&lines), lines };
        };
        for line in &mut lines {
            line.defines = Some(which_are_defined(ir, line.text, &line.ids));
            (line.block, line.may_be_aligned) = (None, ir.description.aligns_ids);
        }
        for (_, function) in ir.function_lines(&Vec::from_iter(lines.iter().map(|line| line.text)))
        {
            for line in &mut lines[function.clone()] {
                line.block = Some(function.start);
            }
        }
        let outside = lines.iter().filter(|line| line.block.is_none());
        Self { globals: outside.flat_map(Line::spellings).collect(), lines }
    }

    fn ids(&self, line: &Line<'a>) -> impl Iterator<Item = Id<'a>> {
        line.spellings().map(|id| (id, if self.globals.contains(id) { None } else { line.block }))
    }

    fn match_input(&self, is_aligned: bool) -> MatchInput<Id<'a>> {
        let mut input = MatchInput::default();
        for line in &self.lines {
            let role = match (line.assigns(), line.ids.len()) {
                (true, 1) => LineRole::Declares,
                (true, _) => LineRole::Computes,
                (false, _) => LineRole::Uses,
            };
            let shape = line.unpadded(&vec!["\0"; line.ids.len()], is_aligned);
            input.push(shape, role, self.ids(line));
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
pub fn matched_texts(texts: [&str; 2], syntax: IdSyntax<'_>) -> [String; 2] {
    let fixed = &doubtful_spellings(texts[0], syntax) | &doubtful_spellings(texts[1], syntax);
    let [old, new] = texts.map(|text| IdText::read(text, syntax, &fixed));
    let is_aligned = old.lines.iter().chain(&new.lines).any(Line::is_aligned_right);
    let partners = match_ids(&old.match_input(is_aligned), &new.match_input(is_aligned), &[]);
    let taken: HashSet<&str> = old.lines.iter().flat_map(Line::spellings).collect();
    // Some IRs put primes after their ids, so make the mark longer than any of those.
    let after_ids = old.lines.iter().flat_map(|line| line.pieces().skip(1));
    let primes = after_ids.map(|piece| piece.len() - piece.trim_start_matches('\'').len()).max();
    let mark = "'".repeat(primes.unwrap_or(0) + 1);

    // Local ids of two old blocks may be spelled alike, and both be partners of ids in one new
    // block. Only the first of those gets the spelling, or two values would be merged.
    let mut owners: HashMap<(&str, Option<usize>), Id<'_>> = HashMap::new();
    let (mut renamed, mut new_unpadded) = (Vec::new(), String::new());
    for line in &new.lines {
        let mut ids = Vec::new();
        for id @ (spelling, _) in new.ids(line) {
            if let Some(&(partner, _)) = partners.get(&id)
                && *owners.entry((partner, line.block)).or_insert(id) == id
            {
                ids.push(partner.to_owned());
            } else if taken.contains(spelling) {
                ids.push(format!("{spelling}{mark}"));
            } else {
                ids.push(spelling.to_owned());
            }
        }
        renamed.push(line.with_ids(&ids));
        new_unpadded += &line.unpadded(&ids, is_aligned);
    }

    let unpadded = |line: &Line<'_>| line.unpadded(&Vec::from_iter(line.spellings()), is_aligned);
    let old_unpadded = String::from_iter(old.lines.iter().map(unpadded));
    let [old_lines, new_lines] =
        [&old_unpadded, &new_unpadded].map(|text| Vec::from_iter(text.split_inclusive('\n')));
    let diff = TextDiff::configure().timeout(SEARCH_TIME).diff_slices(&old_lines, &new_lines);
    for (tag, in_old, in_new) in diff.ops().iter().map(DiffOp::as_tag_tuple) {
        if tag == DiffTag::Equal {
            for (old_line, new_line) in old.lines[in_old].iter().zip(&mut renamed[in_new]) {
                old_line.text.clone_into(new_line);
            }
        }
    }
    [old.lines.iter().map(|line| line.text).collect(), renamed.concat()]
}
