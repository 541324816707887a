//! Cuts many levels out of very deep nesting at once. The other passes take a try for each level.

use crate::experiment::shrink::text::draft::Draft;
use crate::experiment::shrink::text::edit::Edit;
use std::iter::successors;

/// Ordinary code is not nested this deeply.
const FEWEST_LEVELS: usize = 8;

/// Replaces a group with one of the same kind far inside it.
pub fn cuts(draft: &Draft) -> Vec<Edit> {
    let path = deepest_path(draft);
    let halving = successors(Some(path.len() / 2), |levels| Some(levels / 2));
    let mut edits = Vec::new();
    for levels in halving.take_while(|levels| *levels >= FEWEST_LEVELS) {
        // The outermost group is often special, as the body of a function is.
        for stretch in path[1..].chunks_exact(levels).take(4) {
            let is_alike =
                |inner: &&usize| draft.tokens[**inner].kind == draft.tokens[stretch[0]].kind;
            let inner =
                stretch[1..].iter().rfind(is_alike).map(|inner| draft.brackets.whole(*inner));
            edits.extend(inner.map(|inner| Edit::narrow(draft.brackets.whole(stretch[0]), inner)));
        }
    }
    edits
}

/// The groups around the most deeply nested token, the outermost first.
fn deepest_path(draft: &Draft) -> Vec<usize> {
    let (mut depth, mut deepest) = (0, (0, 0));
    for place in draft.places().filter(|place| draft.brackets.is_paired(*place)) {
        depth = if draft.brackets.is_group(place) { depth + 1 } else { depth - 1 };
        deepest = deepest.max((depth, place));
    }
    let is_around = |node: &usize| draft.brackets.inside(*node).contains(&deepest.1);
    draft.places().filter(is_around).collect()
}
