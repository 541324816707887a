//! The passes that delete statements, from the outside in and from the last to the first.
//!
//! A statement is *in reach* if it stands at the top level, or if the deletion of the statement
//! around it was refused. A declaration is listed only after all statements that mention it. So any
//! first part of the list can go without leaving a name undeclared, and a chain of definitions goes
//! in one try.

use super::blocks::is_conditional;
use super::edit::{Edit, EditKey};
use super::parse::ParsedText;
use super::reducer::{Reducer, Removal};
use std::collections::{BTreeMap, BinaryHeap};

/// Returns the key for deleting the statement at `index`. It includes `is_in_use`, so that a
/// declaration that was refused while it was in use gets another try once it is not.
fn key(parsed: &ParsedText, index: usize, is_in_use: bool) -> EditKey {
    EditKey::of(("statement", parsed.tokens[parsed.statements[index].range.start].id, is_in_use))
}

fn removal(parsed: &ParsedText, index: usize, is_in_use: bool, needs_earlier: bool) -> Removal {
    let edit = Edit::delete(parsed.statements[index].range.clone());
    Removal { key: key(parsed, index, is_in_use), edit, needs_earlier }
}

/// Returns the statements in reach, the last first.
pub fn in_reach(reducer: &Reducer) -> Vec<usize> {
    let parsed = reducer.parsed();
    // A statement is open once its deletion has been refused, which brings its children in reach.
    let mut is_open = vec![false; parsed.statements.len()];
    let mut found = Vec::new();
    for (index, statement) in parsed.statements.iter().enumerate() {
        if statement.parent.is_none_or(|parent| is_open[parent]) {
            let is_in_use = parsed.names.is_in_use(index);
            is_open[index] = reducer.has_refused(key(&parsed, index, false))
                || is_in_use && reducer.has_refused(key(&parsed, index, true));
            found.push(index);
        }
    }
    found.reverse();
    found
}

/// Returns the statements in reach that have not been refused. An `#if` or the like is left out,
/// since it cannot go by itself.
fn deletable(reducer: &Reducer) -> Vec<usize> {
    let (parsed, mut found) = (reducer.parsed(), in_reach(reducer));
    found.retain(|&index| {
        !is_conditional(&parsed.tokens[parsed.statements[index].range.start])
            && !reducer.has_refused(key(&parsed, index, false))
    });
    found
}

/// Lists the statements that nothing mentions, then those that only they mention, and so on.
pub fn unused(reducer: &Reducer) -> Vec<Removal> {
    let parsed = reducer.parsed();
    // For each statement that can go, how many of its mentions are in statements not yet listed.
    let mut mentions_left = vec![None; parsed.statements.len()];
    let mut ready = BinaryHeap::new();
    for index in deletable(reducer) {
        let mentions = parsed.names.mentions[index].len();
        mentions_left[index] = Some(mentions);
        if mentions == 0 {
            ready.push(index);
        }
    }
    let mut removals = Vec::new();
    // A mention leaves this map when it is counted, since a statement and one inside it may both be
    // listed.
    let mut all_mentions = BTreeMap::from_iter(
        parsed.names.all_mentions.iter().map(|mention| (mention.at, mention.declaration)),
    );
    while let Some(index) = ready.pop() {
        removals.push(removal(&parsed, index, false, parsed.names.is_in_use(index)));
        let range = parsed.statements[index].range.clone();
        while let Some((&at, &target)) = all_mentions.range(range.clone()).next() {
            all_mentions.remove(&at);
            if let Some(left) = &mut mentions_left[target] {
                *left -= 1;
                if *left == 0 {
                    ready.push(target);
                }
            }
        }
    }
    removals
}

/// Lists the declarations that seem to be in use. The guess may be wrong, or the compiler may fail
/// before it misses them.
pub fn in_use(reducer: &Reducer) -> Vec<Removal> {
    let (parsed, mut found) = (reducer.parsed(), deletable(reducer));
    found.retain(|&index| {
        parsed.names.is_in_use(index) && !reducer.has_refused(key(&parsed, index, true))
    });
    found.into_iter().map(|index| removal(&parsed, index, true, false)).collect()
}
