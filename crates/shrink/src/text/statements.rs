//! Deletes statements, from the outside in and from the last to the first.
//!
//! A statement is *in reach* if it stands at the top, or if the one around it was refused. A
//! declaration waits until all that mention it are gone. So any first part of the list can go
//! without leaving a name undeclared, and a chain of definitions goes in one try.

use super::blocks::is_conditional;
use super::edit::{Edit, Key};
use super::parse::Draft;
use super::reducer::{Piece, Trials};
use std::collections::{BTreeMap, BinaryHeap};

/// A declaration that was refused while it was in use gets another try once it is not.
fn key(draft: &Draft, index: usize, is_in_use: bool) -> Key {
    Key::of(("statement", draft.tokens[draft.statements[index].range.start].id, is_in_use))
}

fn piece(draft: &Draft, index: usize, is_in_use: bool, waits: bool) -> Piece {
    let removal = Edit::delete(draft.statements[index].range.clone());
    Piece { key: key(draft, index, is_in_use), removal, waits }
}

/// The statements in reach, the last first.
pub fn in_reach(trials: &Trials) -> Vec<usize> {
    let draft = trials.draft();
    // A statement is open once it has been refused, which brings its children in reach.
    let mut is_open = vec![false; draft.statements.len()];
    let mut found = Vec::new();
    for (index, statement) in draft.statements.iter().enumerate() {
        if statement.parent.is_none_or(|parent| is_open[parent]) {
            let is_in_use = draft.names.is_in_use(index);
            is_open[index] = trials.has_refused(key(&draft, index, false))
                || is_in_use && trials.has_refused(key(&draft, index, true));
            found.push(index);
        }
    }
    found.reverse();
    found
}

/// Those in reach that may go by themselves, and have not been refused.
fn deletable(trials: &Trials) -> Vec<usize> {
    let (draft, mut found) = (trials.draft(), in_reach(trials));
    found.retain(|&index| {
        !is_conditional(&draft.tokens[draft.statements[index].range.start])
            && !trials.has_refused(key(&draft, index, false))
    });
    found
}

/// The statements that nothing mentions, and those that only they mention, and so on.
pub fn unused(trials: &Trials) -> Vec<Piece> {
    let draft = trials.draft();
    // It is `None` for a statement that cannot go.
    let mut mentions_left = vec![None; draft.statements.len()];
    let mut ready = BinaryHeap::new();
    for index in deletable(trials) {
        let mentions = draft.names.mentions[index].len();
        mentions_left[index] = Some(mentions);
        ready.extend((mentions == 0).then_some(index));
    }
    let mut pieces = Vec::new();
    // Each mention is counted off once, though a statement and one inside it may both go.
    let mut targets = BTreeMap::from_iter(draft.names.targets.iter().copied());
    while let Some(index) = ready.pop() {
        pieces.push(piece(&draft, index, false, draft.names.is_in_use(index)));
        let range = draft.statements[index].range.clone();
        while let Some((&place, &target)) = targets.range(range.clone()).next() {
            targets.remove(&place);
            if let Some(left) = &mut mentions_left[target] {
                *left -= 1;
                ready.extend((*left == 0).then_some(target));
            }
        }
    }
    pieces
}

/// The declarations that seem to be in use. The guess may be wrong, or the compiler may fail before
/// it misses them.
pub fn in_use(trials: &Trials) -> Vec<Piece> {
    let (draft, mut found) = (trials.draft(), deletable(trials));
    found.retain(|&index| {
        draft.names.is_in_use(index) && !trials.has_refused(key(&draft, index, true))
    });
    found.into_iter().map(|index| piece(&draft, index, true, false)).collect()
}
