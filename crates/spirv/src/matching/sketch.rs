//! A dump as the matcher sees it: lines, each with a shape and some ids.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

/// An id's number in the order of first appearance, which no renumbering changes.
pub(super) type Slot = usize;

/// What a line does with its first id.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LineRole {
    /// Defines something that is known by what it is, wherever it stands: a type, a constant.
    Declares,
    /// Defines a value, which may be computed in the same way in many places.
    Computes,
    /// Gives it a name or a decoration.
    Describes,
    Uses,
}

#[derive(Debug, PartialEq, Eq)]
pub(super) struct Line {
    /// A hash of everything but the ids.
    pub shape: u64,
    pub role: LineRole,
    pub ids: Vec<Slot>,
}

pub struct MatchInput<Id> {
    pub(super) lines: Vec<Line>,
    pub(super) ids: Vec<Id>,
    pub(super) slots: HashMap<Id, Slot>,
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

impl<Id> Default for MatchInput<Id> {
    fn default() -> Self {
        Self { lines: Vec::new(), ids: Vec::new(), slots: HashMap::new() }
    }
}

impl<Id: Copy + Eq + Hash> MatchInput<Id> {
    /// `shape` is all of the line but its ids.
    pub fn push(&mut self, shape: impl Hash, role: LineRole, ids: impl IntoIterator<Item = Id>) {
        let slot = |id: Id| {
            *self.slots.entry(id).or_insert_with(|| {
                self.ids.push(id);
                self.ids.len() - 1
            })
        };
        let ids: Vec<Slot> = ids.into_iter().map(slot).collect();
        let role = if ids.is_empty() { LineRole::Uses } else { role };
        self.lines.push(Line { shape: hash((shape, ids.len())), role, ids });
    }

    pub fn has(&self, id: Id) -> bool {
        self.slots.contains_key(&id)
    }
}
