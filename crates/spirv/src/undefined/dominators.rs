//! The dominator tree of a function. A block dominates another if every path to that one runs it.
//!
//! Back edges are left out, so one pass finds the tree. That is exact for structured control flow.

use super::budget::Budget;
use std::ops::Range;

#[derive(Default)]
pub struct Dominators {
    parents: Vec<usize>,
    /// The numbers of each block and of all that it dominates, in a preorder of the tree.
    subtrees: Vec<Range<usize>>,
}

impl Dominators {
    /// `order` has the reachable blocks in reverse postorder, so it starts with the entry, block 0.
    pub fn new(order: &[usize], predecessors: &[Vec<usize>], budget: &Budget) -> Self {
        let count = predecessors.len();
        let (mut parents, mut ranks) = (vec![0; count], vec![usize::MAX; count]);
        for (rank, &block) in order.iter().enumerate() {
            let mut earlier = Vec::from_iter(predecessors[block].iter().copied());
            earlier.retain(|from| ranks[*from] < rank);
            earlier.sort_unstable_by_key(|from| ranks[*from]);
            let mut common = earlier.pop().unwrap_or(0);
            while let Some(mut other) = earlier.pop() {
                while common != other {
                    if !budget.spend(1) {
                        (common, other) = (0, 0);
                    } else if ranks[common] > ranks[other] {
                        common = parents[common];
                    } else {
                        other = parents[other];
                    }
                }
            }
            (parents[block], ranks[block]) = (common, rank);
        }
        let mut sizes = vec![1; count];
        for &block in order[1..].iter().rev() {
            sizes[parents[block]] += sizes[block];
        }
        // Until its children are numbered, a subtree holds only its root.
        let mut subtrees = vec![0..1; count];
        for &block in &order[1..] {
            let start = subtrees[parents[block]].end;
            subtrees[parents[block]].end += sizes[block];
            subtrees[block] = start..start + 1;
        }
        Self { parents, subtrees }
    }

    /// Returns the nearest other block that dominates `block`, which must not be the entry.
    pub fn parent(&self, block: usize) -> usize {
        self.parents[block]
    }

    /// Both blocks must be reachable. Each block dominates itself.
    pub fn dominates(&self, dominator: usize, block: usize) -> bool {
        self.subtrees[dominator].contains(&self.subtrees[block].start)
    }
}
