//! The branches of one function, as far as constant conditions let them be taken.
//!
//! A block is *live* if the entry leads to it by branches that can be taken. Only such branches
//! count as ways into a live block, so `if (false) x = 1;` does not set `x`. The code in the `if`
//! is still checked, as if it were entered, because a reader would object to a fault there too.
//!
//! Blocks are named by their index in the function, and the entry is 0.

use super::budget::Budget;
use super::dominators::Dominators;
use super::program::Program;
use crate::flow::{FlowInstruction, Function};
use crate::{Id, Instruction};
use rspirv::spirv::Op;
use std::collections::HashMap;

pub struct Graph<'a> {
    pub function: &'a Function,
    instructions: &'a [Instruction],
    pub labels: HashMap<Id, usize>,
    /// For each block, the targets that its condition does not rule out.
    pub taken: Vec<Vec<usize>>,
    pub is_live: Vec<bool>,
    /// A block that no branch at all leads to from the entry has none, and is nobody's.
    pub predecessors: Vec<Vec<usize>>,
    /// For each loop header, the blocks that branch back to it.
    pub latches: Vec<Vec<usize>>,
    pub dominators: Dominators,
    /// Whether a live block ends the function in some other way than by `OpUnreachable`.
    pub can_return: bool,
}

impl<'a> Graph<'a> {
    /// `function` must have a block.
    pub fn new(program: &Program<'a>, function: &'a Function, budget: &Budget) -> Self {
        let count = function.blocks.len();
        let mut graph = Self {
            function,
            instructions: program.instructions,
            labels: function.blocks.iter().map(|block| block.label).zip(0..).collect(),
            taken: vec![Vec::new(); count],
            is_live: vec![false; count],
            predecessors: vec![Vec::new(); count],
            latches: vec![Vec::new(); count],
            dominators: Dominators::default(),
            can_return: false,
        };
        let mut targets: Vec<Vec<usize>> = vec![Vec::new(); count];
        for (block, targets) in targets.iter_mut().enumerate() {
            let Some(branch) = graph.terminator(block) else { continue };
            targets.extend(branch.targets().filter_map(|label| graph.labels.get(&label)));
            targets.sort_unstable();
            targets.dedup();
            graph.taken[block] = match only_target(program, branch) {
                Some(label) => Vec::from_iter(graph.labels.get(&label).copied()),
                None => targets.clone(),
            };
        }
        let mut pending = vec![0];
        while let Some(block) = pending.pop() {
            if !std::mem::replace(&mut graph.is_live[block], true) {
                pending.extend(&graph.taken[block]);
                graph.can_return |=
                    targets[block].is_empty() && !graph.ends_with(block, Op::Unreachable);
            }
        }
        let order = graph.link(targets);
        graph.dominators = Dominators::new(&order, &graph.predecessors, budget);
        graph
    }

    /// Fills in the predecessors and the latches, by a depth-first search. Returns the reachable
    /// blocks in reverse postorder.
    fn link(&mut self, mut targets: Vec<Vec<usize>>) -> Vec<usize> {
        let mut is_on_path = vec![false; targets.len()];
        let (mut path, mut order) = (vec![0], Vec::new());
        while let Some(&block) = path.last() {
            is_on_path[block] = true;
            let Some(target) = targets[block].pop() else {
                is_on_path[block] = false;
                order.extend(path.pop());
                continue;
            };
            let is_taken = self.taken[block].binary_search(&target).is_ok();
            if self.is_live[target] && !(self.is_live[block] && is_taken) {
                continue;
            }
            if is_on_path[target] && is_taken {
                self.latches[target].push(block);
            } else if target != 0 && self.predecessors[target].is_empty() {
                path.push(target);
            }
            self.predecessors[target].push(block);
        }
        order.reverse();
        order
    }

    /// Returns the blocks that some branches lead to from the entry, live or not.
    pub fn reachable(&self) -> impl Iterator<Item = usize> {
        (0..self.taken.len()).filter(|block| *block == 0 || !self.predecessors[*block].is_empty())
    }

    /// Returns the instructions of `block`, each with its index in the module.
    pub fn code(&self, block: usize) -> impl Iterator<Item = (usize, &'a Instruction)> + use<'a> {
        let range = self.function.blocks[block].range.clone();
        range.clone().zip(&self.instructions[range])
    }

    /// Returns the block of the instruction with the index `at`, if it is in this function.
    pub fn block_at(&self, at: usize) -> Option<usize> {
        let block = self.function.blocks.partition_point(|block| block.range.end <= at);
        self.function.blocks.get(block)?.range.contains(&at).then_some(block)
    }

    pub fn terminator(&self, block: usize) -> Option<&'a Instruction> {
        Some(&self.instructions[self.function.blocks[block].terminator?])
    }

    pub fn ends_with(&self, block: usize, op: Op) -> bool {
        self.terminator(block).is_some_and(|terminator| terminator.op() == Some(op))
    }
}

/// Returns the label that a branch with a constant condition or selector leads to.
fn only_target(program: &Program<'_>, branch: &Instruction) -> Option<Id> {
    let value = program.constants.get(&branch.id(0)?)?;
    match branch.op()? {
        Op::BranchConditional => branch.id(if value.bits == 1 { 1 } else { 2 }),
        Op::Switch if value.width == 32 => {
            let mut cases = program.words_from(branch, 2).chunks_exact(2);
            let case = cases.find(|case| u64::from(case[0]) == value.bits);
            case.map_or(branch.id(1), |case| Some(Id(case[1])))
        }
        _ => None,
    }
}
