//! Deletes runs of neighbouring nodes, with no regard to what they mean.

use crate::text::draft::Draft;
use crate::text::edit::{Edit, Key};
use crate::text::prune::Piece;
use crate::text::shape::is_block;
use crate::text::token::{Bracket, Kind};
use crate::text::trials::Trials;
use std::iter::once;
use std::ops::Range;

/// The most nodes in a run that is tried wherever it could start.
const LONGEST_RUN: usize = 3;
/// A row with more nodes than this is a table, or text of some other kind.
const LONGEST_ORDINARY_ROW: usize = 32;
/// A separator parts a row only if the items have at most this many nodes on average.
const LONGEST_USUAL_ITEM: usize = 8;

/// The rows of nodes in the statement at `index`: its own, and those in groups other than blocks.
///
/// Its semicolon is in none. A compiler that stops at the first error would let that go, and the
/// result would have a second error.
fn rows(draft: &Draft, index: usize) -> Vec<Range<usize>> {
    let statement = &draft.statements[index];
    let nodes = draft.brackets.nodes(statement.range.clone());
    let own = nodes.filter(|node| statement.blocks.binary_search(node).is_err());
    let groups = own.flat_map(|node| draft.brackets.whole(node));
    let insides = groups.map(|place| draft.brackets.inside(place)).filter(|row| !row.is_empty());
    let Range { start, end } = statement.range;
    let semicolon = usize::from(draft.tokens[end - 1].kind == Kind::Semicolon);
    once(start..end - semicolon).chain(insides).collect()
}

/// The items of the long rows in `statements`: what commas part, or else operators, or else nodes.
pub fn items_of_long_rows(trials: &Trials, statements: &[usize]) -> Vec<Piece> {
    let draft = trials.draft();
    let mut pieces = Vec::new();
    for row in statements.iter().flat_map(|index| rows(&draft, *index)) {
        let nodes = draft.nodes(row.clone());
        if nodes.len() <= LONGEST_ORDINARY_ROW {
            continue;
        }
        let starts = |starts_item: &dyn Fn(usize) -> bool| {
            let found = Vec::from_iter(nodes.iter().copied().filter(|node| starts_item(*node)));
            (found.len() * LONGEST_USUAL_ITEM >= nodes.len()).then_some(found)
        };
        let starts = starts(&|node| draft.tokens[node].kind == Kind::Comma)
            .or_else(|| starts(&|node| draft.is_binary_operator(node)))
            .or_else(|| starts(&|node| draft.tokens[node].is_any(&["else", "."])))
            .unwrap_or(nodes);
        let mut end = row.end;
        for start in starts.into_iter().rev() {
            let key = Key::of(("item", draft.tokens[start].id));
            pieces.push(Piece { key, removal: Edit::delete(start..end), waits: false });
            end = start;
        }
    }
    pieces
}

/// Deletes a short run of nodes, all that a group holds, or just its brackets.
pub fn short_runs(draft: &Draft, index: usize) -> impl Iterator<Item = Edit> {
    let Draft { tokens, brackets, .. } = draft;
    rows(draft, index).into_iter().flat_map(move |row| {
        let nodes = draft.nodes(row.clone());
        let mut edits = vec![Edit::delete(row)];
        for (position, &last) in nodes.iter().enumerate().rev() {
            let firsts = &nodes[(position + 1).saturating_sub(LONGEST_RUN)..=position];
            edits.extend(firsts.iter().map(|first| Edit::delete(*first..brackets.after(last))));
            let is_bare =
                !is_block(tokens, brackets, last) && !tokens[last].opens(Bracket::Directive);
            if brackets.is_group(last) && is_bare {
                edits.push(Edit::narrow(brackets.whole(last), brackets.inside(last)));
            }
        }
        edits
    })
}
