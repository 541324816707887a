//! Removes `#if`, `#else` and `#endif`, which only ever go together.
//!
//! They are paired apart from the other brackets, since a branch may open a block that it does not
//! close.

use crate::text::draft::Draft;
use crate::text::edit::Edit;
use crate::text::prune::Piece;
use crate::text::token::Token;
use crate::text::trials::Trials;
use std::ops::Range;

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
