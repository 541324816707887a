//! Numbers the ids from 1 in the order of their definitions, and lowers the bound.

use super::draft::Draft;
use shaderdump_spirv::{Header, Id};
use std::collections::{HashMap, HashSet};
use std::rc::Rc;

/// The ways to do so, the tidiest first.
pub fn candidates(draft: &Draft) -> Vec<Draft> {
    let instructions = || draft.instructions.iter();
    let ids: HashSet<Id> = instructions().flat_map(|one| one.uses().chain(one.result)).collect();
    let is_legal = |id: &Id| (1..draft.header.bound).contains(&id.0);
    // An unexplained word may be an id. It cannot be rewritten, so that id must keep its number.
    let unexplained = instructions().flat_map(|one| one.possible_uses()).filter(is_legal);
    let mut fixed: HashSet<Id> = unexplained.collect();
    let mut candidates = vec![renumbered(draft, &fixed, is_legal)];
    // The failure may be about an id that is out of bounds, or about the number of any.
    fixed.extend(ids.iter().filter(|id| !is_legal(id)));
    candidates.push(renumbered(draft, &fixed, is_legal));
    fixed.extend(ids);
    candidates.push(renumbered(draft, &fixed, is_legal));
    candidates
}

fn renumbered(draft: &Draft, fixed: &HashSet<Id>, is_legal: impl Fn(&Id) -> bool) -> Draft {
    let defined = draft.instructions.iter().filter_map(|one| one.result);
    let used = draft.instructions.iter().flat_map(|one| one.uses());
    let mut free = (1..=u32::MAX).map(Id).filter(|id| !fixed.contains(id));
    let mut numbers = HashMap::new();
    for id in defined.chain(used).filter(|id| !fixed.contains(id)) {
        numbers.entry(id).or_insert_with(|| free.next().unwrap_or(id));
    }
    let highest = numbers.values().chain(fixed.iter().filter(|id| is_legal(id))).max();
    let number = |id: Id| numbers.get(&id).copied().unwrap_or(id);
    Draft {
        header: Header { bound: highest.map_or(1, |id| id.0 + 1), ..draft.header },
        instructions: draft.instructions.iter().map(|one| Rc::new(one.map_ids(number))).collect(),
        ..draft.clone()
    }
}
