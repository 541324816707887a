//! The passes that take away nesting: blocks, preprocessor conditionals, and very deep groups.
//!
//! An `#if`, its `#else` and its `#endif` only ever go together. They are paired apart from the
//! other brackets, since a branch may open a block that it does not close.

use super::edit::Edit;
use super::parse::ParsedText;
use super::reducer::{Reducer, Removal};
use super::token::{Bracket, Token, TokenKind};
use std::iter::successors;
use std::ops::Range;

/// Replaces the statement at `index` with what one of its blocks holds, or drops one side of an
/// `else`.
pub fn lifts(parsed: &ParsedText, index: usize) -> Vec<Edit> {
    let ParsedText { tokens, brackets, statements, .. } = parsed;
    let (whole, first) = (&statements[index].range, statements[index].range.start);
    let mut blocks = statements[index].blocks.clone();
    if tokens[first].is("switch") {
        // A case cannot stand alone, but what it holds can.
        blocks = parsed
            .children(index)
            .iter()
            .flat_map(|case| &statements[*case].blocks)
            .copied()
            .collect();
    }
    let bodies = blocks.iter().map(|block| brackets.inside(*block)).filter(|body| !body.is_empty());
    let mut edits = Vec::from_iter(bodies.map(|body| Edit::narrow(whole.clone(), body)));

    // The body of a `for` often needs the counter, so one edit keeps the initialiser with the body.
    if let (true, [block]) = (tokens[first].is("for"), &blocks[..]) {
        let mut header = brackets.nodes(brackets.inside(first + 1));
        if let Some(end) = header.find(|node| tokens[*node].kind == TokenKind::Semicolon) {
            let counter = Edit::narrow(first..*block, first + 2..end + 1);
            edits.push(counter.and(Edit::narrow(*block..whole.end, brackets.inside(*block))));
        }
    }
    for word in brackets.nodes(whole.clone()).filter(|node| tokens[*node].is("else")) {
        edits.extend([Edit::delete(word..whole.end), Edit::delete(first..word + 1)]);
    }
    edits
}

/// Whether the statement at `index` is a function or a type, whose block cannot stand without it.
pub fn is_definition(parsed: &ParsedText, index: usize) -> bool {
    let first = &parsed.tokens[parsed.statements[index].range.start];
    parsed.function_body(index).is_some() || first.is_any(&["class", "enum", "interface", "struct"])
}

/// Whether `token` opens an `#if`, an `#else`, an `#endif` or one of their variants.
pub fn is_conditional(token: &Token) -> bool {
    let name = token.directive_name();
    matches!(name, b"if" | b"ifdef" | b"ifndef" | b"else" | b"endif") || name.starts_with(b"elif")
}

/// Returns the preprocessor lines of each conditional, the last conditional first. A stray `#else`
/// or `#endif` starts a conditional of its own.
fn conditionals(parsed: &ParsedText) -> Vec<Vec<Range<usize>>> {
    let (mut all, mut open) = (Vec::<Vec<Range<usize>>>::new(), Vec::new());
    for at in parsed.token_range().filter(|at| is_conditional(&parsed.tokens[*at])) {
        let name = parsed.tokens[at].directive_name();
        if name.starts_with(b"if") || open.is_empty() {
            open.push(all.len());
            all.push(Vec::new());
        }
        all[open[open.len() - 1]].push(parsed.brackets.whole(at));
        if name == b"endif" {
            open.pop();
        }
    }
    all.reverse();
    all
}

fn extent(lines: &[Range<usize>]) -> Range<usize> {
    lines[0].start..lines[lines.len() - 1].end
}

/// Returns the tokens that each conditional spans, the first conditional first.
fn extents(parsed: &ParsedText) -> Vec<Range<usize>> {
    conditionals(parsed).iter().rev().map(|lines| extent(lines)).collect()
}

/// Lists each conditional with all that it holds. Most are empty by the time that this pass runs.
pub fn whole_conditionals(reducer: &Reducer) -> Vec<Removal> {
    let parsed = reducer.parsed();
    let removal = |extent: Range<usize>| Removal::of(Edit::delete(extent), &parsed.tokens);
    extents(&parsed).into_iter().rev().map(removal).collect()
}

/// Lists the `#ifndef G`, `#define G` and `#endif` of each include guard, without what they hold.
pub fn include_guards(reducer: &Reducer) -> Vec<Removal> {
    let parsed = reducer.parsed();
    let mut removals = Vec::new();
    for lines in conditionals(&parsed) {
        if let [first, last] = &lines[..]
            && let [ifndef, name, _, define, defined, end, ..] = &parsed.tokens[first.start..]
            && ifndef.directive_name() == b"ifndef"
            && define.directive_name() == b"define"
            && name.text == defined.text
            && end.closes(Bracket::Directive)
        {
            let edit = Edit::delete(first.start..first.end + 3).and(Edit::delete(last.clone()));
            removals.push(Removal::of(edit, &parsed.tokens));
        }
    }
    removals
}

/// Replaces a conditional with one of its branches.
pub fn conditional_branches(parsed: &ParsedText) -> impl Iterator<Item = Edit> {
    conditionals(parsed).into_iter().flat_map(|lines| {
        (1..lines.len())
            .map(move |next| Edit::narrow(extent(&lines), lines[next - 1].end..lines[next].start))
    })
}

/// The fewest levels that one cut takes out. Ordinary code is not nested this deeply.
const FEWEST_LEVELS: usize = 8;
/// How many cuts of one depth are tried, each further in than the last.
const MOST_CUTS: usize = 4;

/// Replaces a group or a conditional with one of the same kind far inside it. The other passes
/// would take a try for each level.
pub fn deep_cuts(parsed: &ParsedText) -> Vec<Edit> {
    let groups = parsed.token_range().filter(|at| parsed.brackets.is_group(*at));
    let groups = groups.map(|group| parsed.brackets.whole(group)).collect();
    let paths = [groups, extents(parsed)].map(deepest_path);
    paths.iter().flat_map(|path| cuts_along(parsed, path)).collect()
}

/// Returns the cuts in `path`, a chain of ranges that each hold the next. The deepest cuts come
/// first.
fn cuts_along(parsed: &ParsedText, path: &[Range<usize>]) -> Vec<Edit> {
    let kind = |level: &Range<usize>| parsed.tokens[level.start].kind;
    let halving = successors(Some(path.len() / 2), |levels| Some(levels / 2));
    let mut edits = Vec::new();
    for levels in halving.take_while(|levels| *levels >= FEWEST_LEVELS) {
        // The outermost level is left out, since it is often special, as the body of a function is.
        for stretch in path[1..].chunks_exact(levels).take(MOST_CUTS) {
            let outer = &stretch[0];
            if let Some(inner) = stretch[1..].iter().rfind(|inner| kind(inner) == kind(outer)) {
                edits.push(Edit::narrow(outer.clone(), inner.clone()));
            }
        }
    }
    edits
}

/// Returns those of `ranges` that lie around the most deeply nested one. `ranges` must be in the
/// order of their starts.
fn deepest_path(mut ranges: Vec<Range<usize>>) -> Vec<Range<usize>> {
    let (mut open_ends, mut deepest) = (Vec::new(), (0, 0));
    for range in &ranges {
        while open_ends.pop_if(|end| *end <= range.start).is_some() {}
        deepest = deepest.max((open_ends.len(), range.start));
        open_ends.push(range.end);
    }
    let (_, start) = deepest;
    ranges.retain(|range| range.start < start && start < range.end);
    ranges
}
