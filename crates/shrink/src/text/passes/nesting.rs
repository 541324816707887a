//! Cuts many levels out of very deep nesting at once. The other passes take a try for each level.

use super::conditionals;
use crate::text::draft::Draft;
use crate::text::edit::Edit;
use std::iter::successors;
use std::ops::Range;

/// Ordinary code is not nested this deeply.
const FEWEST_LEVELS: usize = 8;
/// How many cuts of one depth are tried, each further in than the last.
const MOST_CUTS: usize = 4;

/// Replaces a group or a conditional with one of the same kind far inside it.
pub fn cuts(draft: &Draft) -> Vec<Edit> {
    let groups = draft.places().filter(|place| draft.brackets.is_group(*place));
    let groups = groups.map(|group| draft.brackets.whole(group)).collect();
    let paths = [groups, conditionals::extents(draft)].map(deepest_path);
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
