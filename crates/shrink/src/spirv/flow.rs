//! Reductions that simplify control flow.
//!
//! Most of them only change where some branches lead. [`repair_function`] then drops the blocks
//! that nothing leads to any more, and fits the phis to the branches that are left.

use super::analysis::Analysis;
use super::edit::Editor;
use super::module::{Instruction, Word};
use super::sweep::{Reduction, Site};
use rspirv::spirv::Op;
use shaderdump_spirv::Id;
use shaderdump_spirv::flow::{Block, FlowInstruction, Function};
use std::collections::{BTreeSet, HashMap, HashSet};

/// Joins all blocks of a function into one, and keeps their code. Every definition still comes
/// before its uses, because a block comes after those that dominate it. One try thus tells whether
/// control flow matters at all.
pub const FLATTEN: Reduction = Reduction::new(functions_with_flow, flatten);

/// Leads the header of a selection or a loop straight to its merge block.
pub const SKIP_CONSTRUCTS: Reduction =
    Reduction::new(constructs, |editor, sites| redirect(editor, sites, branch_to_choice));

/// Makes a conditional branch or a switch always go the same way.
pub const FOLD_BRANCHES: Reduction =
    Reduction::new(branch_targets, |editor, sites| redirect(editor, sites, take_target));

/// Makes the body of a loop run once.
pub const UNROLL_LOOPS: Reduction =
    Reduction::new(loops, |editor, sites| redirect(editor, sites, unroll));

/// Drops cases from a switch.
pub const DROP_CASES: Reduction = Reduction::new(cases, drop_cases);

/// Drops the blocks that nothing leads to.
pub const DROP_UNREACHABLE: Reduction = Reduction::new(functions_with_flow, drop_unreachable);

/// Joins a block to its only predecessor.
pub const MERGE_BLOCKS: Reduction = Reduction::new(sole_branches, merge_blocks);

/// Drops a block that only branches on, such as an empty `else`.
pub const BYPASS_EMPTY_BLOCKS: Reduction = Reduction::new(empty_blocks, |editor, sites| {
    for site in sites {
        editor.substitute(site.at, Id(site.choice));
        editor.remove(site.at + 1);
    }
});

fn functions_with_flow(analysis: &Analysis<'_>) -> Vec<Site> {
    let functions = analysis.functions.iter().filter(|function| function.blocks.len() > 1);
    functions.map(|function| Site::at(function.range.start)).collect()
}

fn phis(analysis: &Analysis<'_>, block: &Block) -> Vec<usize> {
    block.range.clone().filter(|at| analysis[*at].is(Op::Phi)).collect()
}

fn flatten(editor: &mut Editor<'_>, sites: &[Site]) {
    let analysis = editor.analysis;
    for function in sites.iter().filter_map(|site| analysis.function_at(site.at)) {
        let Some((last, earlier)) = function.blocks.split_last() else { continue };
        for block in &function.blocks[1..] {
            editor.remove(block.range.start);
            for at in phis(analysis, block) {
                // A phi becomes the first of its values that is defined before it.
                let is_earlier =
                    |id: &Id| analysis.index_of(*id).is_some_and(|defined_at| defined_at < at);
                match analysis[at].operand_ids().step_by(2).find(is_earlier) {
                    Some(value) => editor.substitute(at, value),
                    None => editor.remove(at),
                }
            }
        }
        editor.remove_all(function.blocks.iter().filter_map(|block| block.merge));
        editor.remove_all(earlier.iter().filter_map(|block| block.terminator));
        // The one block that is left ends with the function's last return.
        let mut exits =
            function.blocks.iter().filter_map(|block| Some(&analysis[block.terminator?]));
        let exit = exits.rfind(|exit| exit.is_any(&[Op::Return, Op::ReturnValue])).cloned();
        if let Some(at) = last.terminator {
            editor.replace(at, exit.unwrap_or(Instruction::statement(Op::Unreachable, &[])));
        }
    }
}

/// Calls `change` for each site, and repairs the functions that the sites are in.
fn redirect(editor: &mut Editor<'_>, sites: &[Site], change: fn(&mut Editor<'_>, Site)) {
    let analysis = editor.analysis;
    let owner = |site: &Site| analysis.function_at(site.at).map(|function| function.range.start);
    for sites in sites.chunk_by(|a, b| owner(a) == owner(b)) {
        for site in sites {
            change(editor, *site);
        }
        if let Some(function) = analysis.function_at(sites[0].at) {
            repair_function(editor, function);
        }
    }
}

/// Returns the targets of the instruction at `at` as edited so far, if there is one.
fn targets(editor: &Editor<'_>, at: Option<usize>) -> Vec<Id> {
    at.and_then(|at| editor.get(at)).map_or(Vec::new(), |branch| branch.targets().collect())
}

/// Removes the blocks of `function` that cannot be reached, and fits the phis of the others.
fn repair_function(editor: &mut Editor<'_>, function: &Function) {
    let blocks: HashMap<Id, &Block> =
        function.blocks.iter().map(|block| (block.label, block)).collect();
    let (mut reached, mut predecessors) = (HashSet::new(), HashMap::<Id, BTreeSet<Id>>::new());
    let mut pending = Vec::from_iter(function.blocks.first().map(|first| first.label));
    while let Some(label) = pending.pop() {
        let Some(block) = blocks.get(&label) else { continue };
        if !reached.insert(label) {
            continue;
        }
        for target in targets(editor, block.terminator) {
            predecessors.entry(target).or_default().insert(label);
            pending.push(target);
        }
        // A merge block or a continue target must exist even if no branch leads there.
        pending.extend(targets(editor, block.merge));
    }
    for block in &function.blocks {
        if !reached.contains(&block.label) {
            editor.remove_all(block.range.clone());
            continue;
        }
        let predecessors = predecessors.remove(&block.label).unwrap_or_default();
        for at in phis(editor.analysis, block) {
            fit_phi(editor, at, &predecessors);
        }
    }
}

/// Gives the phi at `at` one value for each of `predecessors`. A new predecessor brings a constant.
fn fit_phi(editor: &mut Editor<'_>, at: usize, predecessors: &BTreeSet<Id>) {
    let phi = &editor.analysis[at];
    let (mut missing, mut operands) = (predecessors.clone(), Vec::new());
    for pair in phi.operands.chunks_exact(2) {
        if let Some(predecessor) = pair[1].id()
            && missing.remove(&predecessor)
        {
            operands.extend(pair);
        }
    }
    for predecessor in missing {
        match phi.result_type.and_then(|of_type| editor.constant(of_type)) {
            Some(value) => operands.extend([value, predecessor].map(Word::Id)),
            None => return editor.remove(at),
        }
    }
    if operands.is_empty() {
        editor.remove(at)
    } else {
        editor.replace(at, phi.with_operands(operands))
    }
}

/// Finds the terminator of each header of a selection or a loop. [`Site::choice`] is the merge
/// block.
fn constructs(analysis: &Analysis<'_>) -> Vec<Site> {
    let site = |block: &Block| {
        Some(Site { at: block.terminator?, choice: analysis[block.merge?].id(0)?.0 })
    };
    analysis.blocks().filter_map(site).collect()
}

fn heads_loop(analysis: &Analysis<'_>, terminator: usize) -> bool {
    let merge = analysis.block_at(terminator).and_then(|block| block.merge);
    merge.is_some_and(|at| analysis[at].is(Op::LoopMerge))
}

fn loops(analysis: &Analysis<'_>) -> Vec<Site> {
    constructs(analysis).into_iter().filter(|site| heads_loop(analysis, site.at)).collect()
}

/// Ends a block with a plain branch to the label in [`Site::choice`], and removes its merge
/// instruction.
fn branch_to_choice(editor: &mut Editor<'_>, site: Site) {
    editor.replace(site.at, Instruction::statement(Op::Branch, &[Id(site.choice)]));
    if let Some(merge) = editor.analysis.block_at(site.at).and_then(|block| block.merge) {
        editor.remove(merge);
    }
}

/// Finds each target of each conditional branch and switch. [`Site::choice`] is the target.
fn branch_targets(analysis: &Analysis<'_>) -> Vec<Site> {
    let mut sites = Vec::new();
    for at in analysis.blocks().filter_map(|block| block.terminator) {
        if !analysis[at].is(Op::Branch) {
            let targets = BTreeSet::from_iter(analysis[at].targets());
            sites.extend(targets.into_iter().map(|target| Site { at, choice: target.0 }));
        }
    }
    sites
}

/// As [`branch_to_choice`], but a loop header keeps its `OpLoopMerge`, which the back edge needs.
fn take_target(editor: &mut Editor<'_>, site: Site) {
    if heads_loop(editor.analysis, site.at) {
        editor.replace(site.at, Instruction::statement(Op::Branch, &[Id(site.choice)]));
    } else {
        branch_to_choice(editor, site);
    }
}

/// Removes a loop's merge instruction, and leads its back edge to the merge block.
fn unroll(editor: &mut Editor<'_>, site: Site) {
    let analysis = editor.analysis;
    let Some(header) = analysis.block_at(site.at) else { return };
    let Some(merge) = header.merge else { return };
    let (exit, continue_target) = (Id(site.choice), analysis[merge].id(1));
    editor.remove(merge);
    // Only a loop may be left by a conditional branch that has no merge instruction. So each such
    // branch becomes a plain one, to the target that stays longest in the body.
    let labels = [header.label, exit].into_iter().chain(continue_target);
    for &at in labels.flat_map(|label| analysis.users(label)) {
        let Some(block) = analysis.block_at(at).filter(|block| block.terminator == Some(at)) else {
            continue;
        };
        if at < site.at || block.merge.is_some_and(|merge| editor.get(merge).is_some()) {
            continue;
        }
        let onward = targets(editor, Some(at))
            .into_iter()
            .map(|to| if to == header.label { exit } else { to });
        if let Some(to) = onward.min_by_key(|to| (*to == exit, Some(*to) == continue_target)) {
            editor.replace(at, Instruction::statement(Op::Branch, &[to]));
        }
    }
}

/// Finds the cases of each switch. [`Site::choice`] is the label that one case, or several, lead
/// to.
fn cases(analysis: &Analysis<'_>) -> Vec<Site> {
    let sites = analysis.all(Op::Switch).flat_map(|(at, switch)| {
        let labels = BTreeSet::from_iter(switch.targets().skip(1));
        labels.into_iter().map(move |label| Site { at, choice: label.0 })
    });
    sites.collect()
}

fn drop_cases(editor: &mut Editor<'_>, sites: &[Site]) {
    for sites in sites.chunk_by(|a, b| a.at == b.at) {
        let switch = &editor.analysis[sites[0].at];
        let Some((head, cases)) = switch.operands.split_at_checked(2) else { continue };
        let dropped: HashSet<Word> = sites.iter().map(|site| Word::Id(Id(site.choice))).collect();
        // A case is a literal of one or two words, and then a label.
        let cases = cases.split_inclusive(|word| word.id().is_some());
        let kept = cases.filter(|case| !case.iter().any(|word| dropped.contains(word))).flatten();
        editor
            .replace(sites[0].at, switch.with_operands(head.iter().chain(kept).copied().collect()));
    }
    drop_unreachable(editor, sites);
}

fn drop_unreachable(editor: &mut Editor<'_>, sites: &[Site]) {
    redirect(editor, sites, |_, _| {});
}

/// Returns the block that `block` branches to, if the two can be joined: it comes later in the
/// module, nothing else leads to it, and no merge instruction names it.
fn sole_successor<'a>(analysis: &'a Analysis<'_>, block: &Block) -> Option<&'a Block> {
    let branch =
        block.terminator.filter(|at| analysis[*at].is(Op::Branch) && block.merge.is_none())?;
    let label = analysis[branch].id(0)?;
    let next = analysis.block_at(analysis.index_of(label)?)?;
    let is_sole = analysis.users(label).iter().all(|at| *at == branch || analysis[*at].is(Op::Phi));
    (is_sole && next.label == label && next.range.start > branch).then_some(next)
}

/// Finds the branch of each block that has a [`sole_successor`].
fn sole_branches(analysis: &Analysis<'_>) -> Vec<Site> {
    let blocks = analysis.blocks().filter(|block| sole_successor(analysis, block).is_some());
    blocks.filter_map(|block| block.terminator.map(Site::at)).collect()
}

fn merge_blocks(editor: &mut Editor<'_>, sites: &[Site]) {
    let analysis = editor.analysis;
    // For each block that was joined to another, the index before which its code went.
    let mut moved_to = HashMap::new();
    for site in sites {
        let Some(block) = analysis.block_at(site.at) else { continue };
        let Some(next) = sole_successor(analysis, block) else { continue };
        let end = moved_to.get(&block.label).copied().unwrap_or(site.at);
        moved_to.insert(next.label, end);
        editor.remove(site.at);
        editor.substitute(next.range.start, block.label);
        let is_joined_too = |at: usize| sites.binary_search_by_key(&at, |site| site.at).is_ok();
        for at in next.range.clone().filter(|at| !is_joined_too(*at)) {
            match analysis[at].id(0) {
                Some(value) if analysis[at].is(Op::Phi) => editor.substitute(at, value),
                _ => editor.move_before(at, end),
            }
        }
    }
}

/// Finds the label of each block that holds only a branch. [`Site::choice`] is the target.
fn empty_blocks(analysis: &Analysis<'_>) -> Vec<Site> {
    let site = |block: &Block| {
        let branch = &analysis[block.terminator.filter(|at| *at == block.range.start + 1)?];
        let target =
            branch.id(0).filter(|target| branch.is(Op::Branch) && *target != block.label)?;
        // If a phi or a merge instruction names this block, no other block can stand for it.
        let is_free = analysis.users(block.label).iter().all(|at| analysis[*at].is_terminator());
        is_free.then_some(Site { at: block.range.start, choice: target.0 })
    };
    let later_blocks =
        analysis.functions.iter().flat_map(|function| function.blocks.iter().skip(1));
    later_blocks.filter_map(site).collect()
}
