//! Replaces a statement with what one of its blocks holds, or cuts its `else` short.

use super::edit::Edit;
use super::parse::Draft;
use super::reducer::{Piece, Trials};
use super::token::{Kind, Token};
use std::iter::successors;
use std::ops::Range;

pub fn lifts(draft: &Draft, index: usize) -> Vec<Edit> {
    let Draft { tokens, brackets, statements, .. } = draft;
    let (whole, first) = (&statements[index].range, statements[index].range.start);
    let mut blocks = statements[index].blocks.clone();
    if tokens[first].is("switch") {
        // A case cannot stand alone, but what it holds can.
        blocks = draft
            .children(index)
            .iter()
            .flat_map(|case| &statements[*case].blocks)
            .copied()
            .collect();
    }
    let bodies = blocks.iter().map(|block| brackets.inside(*block)).filter(|body| !body.is_empty());
    let mut edits = Vec::from_iter(bodies.map(|body| Edit::narrow(whole.clone(), body)));

    // The body of a loop often needs the counter.
    if let (true, [block]) = (tokens[first].is("for"), &blocks[..]) {
        let mut header = brackets.nodes(brackets.inside(first + 1));
        if let Some(end) = header.find(|node| tokens[*node].kind == Kind::Semicolon) {
            let counter = Edit::narrow(first..*block, first + 2..end + 1);
            edits.push(counter.and(Edit::narrow(*block..whole.end, brackets.inside(*block))));
        }
    }
    for word in brackets.nodes(whole.clone()).filter(|node| tokens[*node].is("else")) {
        edits.extend([Edit::delete(word..whole.end), Edit::delete(first..word + 1)]);
    }
    edits
}

pub fn is_conditional(token: &Token) -> bool {
    let name = token.directive_name();
    matches!(name, b"if" | b"ifdef" | b"ifndef" | b"else" | b"endif") || name.starts_with(b"elif")
}

/// The lines of each conditional, the last conditional first. A stray line is one by itself.
fn conditionals(draft: &Draft) -> Vec<Vec<Range<usize>>> {
    let (mut all, mut open) = (Vec::<Vec<Range<usize>>>::new(), Vec::new());
    for place in draft.places().filter(|place| is_conditional(&draft.tokens[*place])) {
        let name = draft.tokens[place].directive_name();
        if name.starts_with(b"if") || open.is_empty() {
            open.push(all.len());
            all.push(Vec::new());
        }
        all[open[open.len() - 1]].push(draft.brackets.whole(place));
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

/// What each conditional spans, the first conditional first.
pub fn extents(draft: &Draft) -> Vec<Range<usize>> {
    conditionals(draft).iter().rev().map(|lines| extent(lines)).collect()
}

/// Each conditional with all that it holds. Most are empty by the time that this is asked.
pub fn whole(trials: &Trials) -> Vec<Piece> {
    let draft = trials.draft();
    let piece = |extent: Range<usize>| Piece::of(Edit::delete(extent), &draft.tokens);
    extents(&draft).into_iter().rev().map(piece).collect()
}

/// Replaces a conditional with one of its branches.
pub fn branches(draft: &Draft) -> impl Iterator<Item = Edit> {
    conditionals(draft).into_iter().flat_map(|lines| {
        (1..lines.len())
            .map(move |next| Edit::narrow(extent(&lines), lines[next - 1].end..lines[next].start))
    })
}

/// Ordinary code is not nested this deeply.
const FEWEST_LEVELS: usize = 8;
/// How many cuts of one depth are tried, each further in than the last.
const MOST_CUTS: usize = 4;

/// Replaces a group or a conditional with one of the same kind far inside it.
pub fn cuts(draft: &Draft) -> Vec<Edit> {
    let groups = draft.places().filter(|place| draft.brackets.is_group(*place));
    let groups = groups.map(|group| draft.brackets.whole(group)).collect();
    let paths = [groups, extents(draft)].map(deepest_path);
    paths.iter().flat_map(|path| cuts_along(draft, path)).collect()
}

fn cuts_along(draft: &Draft, path: &[Range<usize>]) -> Vec<Edit> {
    let kind = |level: &Range<usize>| draft.tokens[level.start].kind;
    let halving = successors(Some(path.len() / 2), |levels| Some(levels / 2));
    let mut edits = Vec::new();
    for levels in halving.take_while(|levels| *levels >= FEWEST_LEVELS) {
        // The outermost level is often special, as the body of a function is.
        for stretch in path[1..].chunks_exact(levels).take(MOST_CUTS) {
            let outer = &stretch[0];
            let inner = stretch[1..].iter().rfind(|inner| kind(inner) == kind(outer));
            edits.extend(inner.map(|inner| Edit::narrow(outer.clone(), inner.clone())));
        }
    }
    edits
}

/// Of `ranges`, which are in the order of their starts, those around the most deeply nested one.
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
