//! Steps that simplify control flow.
//!
//! Most of them only change where some branches lead. [`mend`] then drops the blocks that nothing
//! leads to any more, and fits the phis to the branches that are left.

use super::analysis::{Block, Function, Outline};
use super::edit::Edit;
use super::module::{Instruction, Word};
use super::sweep::{Site, Step};
use rspirv::spirv::Op;
use shaderdump_spirv::Id;
use std::collections::{BTreeSet, HashMap, HashSet};

/// Joins all blocks of a function into one, and keeps their code. That is valid, because a block
/// comes after those that dominate it. One try thus tells whether control flow matters at all.
pub const FLATTEN: Step = Step::new(functions_with_flow, flatten);

/// Leads the header of a selection or a loop straight to its merge block.
pub const SKIP_CONSTRUCTS: Step =
    Step::new(constructs, |edit, sites| redirect(edit, sites, branch));

/// Makes a conditional branch or a switch always go the same way.
pub const TAKE_ONE_WAY: Step = Step::new(ways, |edit, sites| redirect(edit, sites, take_way));

/// Makes the body of a loop run once.
pub const UNROLL_LOOPS: Step = Step::new(loops, |edit, sites| redirect(edit, sites, unroll));

pub const DROP_CASES: Step = Step::new(cases, drop_cases);

pub const DROP_UNREACHABLE: Step = Step::new(functions_with_flow, drop_unreachable);

/// Joins a block to the only one that leads to it.
pub const MERGE_BLOCKS: Step = Step::new(sole_branches, merge_blocks);

/// Drops a block that only branches on, such as an empty `else`.
pub const BYPASS_EMPTY_BLOCKS: Step = Step::new(empty_blocks, |edit, sites| {
    for site in sites {
        edit.substitute(site.at, Id(site.choice));
        edit.remove(site.at + 1);
    }
});

fn functions_with_flow(outline: &Outline<'_>) -> Vec<Site> {
    let functions = outline.functions.iter().filter(|function| function.blocks.len() > 1);
    functions.map(|function| Site::at(function.places.start)).collect()
}

fn phis(outline: &Outline<'_>, block: &Block) -> Vec<usize> {
    block.places.clone().filter(|at| outline[*at].is(Op::Phi)).collect()
}

fn flatten(edit: &mut Edit<'_>, sites: &[Site]) {
    let outline = edit.outline;
    for function in sites.iter().filter_map(|site| outline.function_at(site.at)) {
        let Some((last, earlier)) = function.blocks.split_last() else { continue };
        for block in &function.blocks[1..] {
            edit.remove(block.places.start);
            for at in phis(outline, block) {
                let is_earlier = |id: &Id| outline.place_of(*id).is_some_and(|place| place < at);
                match outline[at].operand_ids().step_by(2).find(is_earlier) {
                    Some(value) => edit.substitute(at, value),
                    None => edit.remove(at),
                }
            }
        }
        let merges = function.blocks.iter().filter_map(|block| block.merge);
        merges
            .chain(earlier.iter().filter_map(|block| block.terminator))
            .for_each(|at| edit.remove(at));
        let mut exits =
            function.blocks.iter().filter_map(|block| Some(&outline[block.terminator?]));
        let exit = exits.rfind(|exit| exit.is_any(&[Op::Return, Op::ReturnValue])).cloned();
        if let Some(at) = last.terminator {
            edit.replace(at, exit.unwrap_or(Instruction::statement(Op::Unreachable, &[])));
        }
    }
}

/// Makes a change at each site, and mends the functions that they are in.
fn redirect(edit: &mut Edit<'_>, sites: &[Site], change: fn(&mut Edit<'_>, Site)) {
    let outline = edit.outline;
    let owner = |site: &Site| outline.function_at(site.at).map(|function| function.places.start);
    for sites in sites.chunk_by(|a, b| owner(a) == owner(b)) {
        sites.iter().for_each(|site| change(edit, *site));
        if let Some(function) = outline.function_at(sites[0].at) {
            mend(edit, function);
        }
    }
}

fn targets(edit: &Edit<'_>, at: Option<usize>) -> Vec<Id> {
    at.and_then(|at| edit.get(at)).map_or(Vec::new(), |branch| branch.targets().collect())
}

fn mend(edit: &mut Edit<'_>, function: &Function) {
    let blocks: HashMap<Id, &Block> =
        function.blocks.iter().map(|block| (block.label, block)).collect();
    let (mut reached, mut sources) = (HashSet::new(), HashMap::<Id, BTreeSet<Id>>::new());
    let mut pending = Vec::from_iter(function.blocks.first().map(|first| first.label));
    while let Some(label) = pending.pop() {
        let Some(block) = blocks.get(&label).filter(|_| reached.insert(label)) else { continue };
        for target in targets(edit, block.terminator) {
            sources.entry(target).or_default().insert(label);
            pending.push(target);
        }
        // A merge block or a continue target must exist even if no branch leads there.
        pending.extend(targets(edit, block.merge));
    }
    for block in &function.blocks {
        if !reached.contains(&block.label) {
            block.places.clone().for_each(|at| edit.remove(at));
            continue;
        }
        let sources = sources.remove(&block.label).unwrap_or_default();
        phis(edit.outline, block).into_iter().for_each(|at| fit_phi(edit, at, &sources));
    }
}

fn fit_phi(edit: &mut Edit<'_>, at: usize, sources: &BTreeSet<Id>) {
    let phi = &edit.outline[at];
    let (mut missing, mut operands) = (sources.clone(), Vec::new());
    for pair in phi.operands.chunks_exact(2) {
        if pair[1].id().is_some_and(|source| missing.remove(&source)) {
            operands.extend(pair);
        }
    }
    for source in missing {
        match phi.result_type.and_then(|of_type| edit.constant(of_type)) {
            Some(value) => operands.extend([value, source].map(Word::Id)),
            None => return edit.remove(at),
        }
    }
    if operands.is_empty() {
        edit.remove(at)
    } else {
        edit.replace(at, phi.with_operands(operands))
    }
}

/// The sites are terminators, and the choice is the merge block.
fn constructs(outline: &Outline<'_>) -> Vec<Site> {
    let site = |block: &Block| {
        Some(Site { at: block.terminator?, choice: outline[block.merge?].id(0)?.0 })
    };
    outline.blocks().filter_map(site).collect()
}

fn heads_loop(outline: &Outline<'_>, terminator: usize) -> bool {
    let merge = outline.block_at(terminator).and_then(|block| block.merge);
    merge.is_some_and(|at| outline[at].is(Op::LoopMerge))
}

fn loops(outline: &Outline<'_>) -> Vec<Site> {
    constructs(outline).into_iter().filter(|site| heads_loop(outline, site.at)).collect()
}

/// Ends a block with a plain branch to the choice. It heads no construct afterwards.
fn branch(edit: &mut Edit<'_>, site: Site) {
    edit.replace(site.at, Instruction::statement(Op::Branch, &[Id(site.choice)]));
    if let Some(merge) = edit.outline.block_at(site.at).and_then(|block| block.merge) {
        edit.remove(merge);
    }
}

fn ways(outline: &Outline<'_>) -> Vec<Site> {
    let mut sites = Vec::new();
    for at in outline.blocks().filter_map(|block| block.terminator) {
        if !outline[at].is(Op::Branch) {
            let targets = BTreeSet::from_iter(outline[at].targets());
            sites.extend(targets.into_iter().map(|target| Site { at, choice: target.0 }));
        }
    }
    sites
}

fn take_way(edit: &mut Edit<'_>, site: Site) {
    if heads_loop(edit.outline, site.at) {
        edit.replace(site.at, Instruction::statement(Op::Branch, &[Id(site.choice)]));
    } else {
        branch(edit, site);
    }
}

fn unroll(edit: &mut Edit<'_>, site: Site) {
    let outline = edit.outline;
    let Some(header) = outline.block_at(site.at) else { return };
    let Some(merge) = header.merge else { return };
    let (exit, next_turn) = (Id(site.choice), outline[merge].id(1));
    edit.remove(merge);
    // Only a loop may be left by a conditional branch that has no merge instruction. So each of
    // those now takes the way that stays longest in the body.
    let labels = [header.label, exit].into_iter().chain(next_turn);
    for &at in labels.flat_map(|label| outline.users(label)) {
        let Some(block) = outline.block_at(at).filter(|block| block.terminator == Some(at)) else {
            continue;
        };
        if at < site.at || block.merge.is_some_and(|merge| edit.get(merge).is_some()) {
            continue;
        }
        let onward = targets(edit, Some(at))
            .into_iter()
            .map(|to| if to == header.label { exit } else { to });
        if let Some(to) = onward.min_by_key(|to| (*to == exit, Some(*to) == next_turn)) {
            edit.replace(at, Instruction::statement(Op::Branch, &[to]));
        }
    }
}

/// The choice is the label that one case, or several, lead to.
fn cases(outline: &Outline<'_>) -> Vec<Site> {
    let sites = outline.all(Op::Switch).flat_map(|(at, switch)| {
        let labels = BTreeSet::from_iter(switch.targets().skip(1));
        labels.into_iter().map(move |label| Site { at, choice: label.0 })
    });
    sites.collect()
}

fn drop_cases(edit: &mut Edit<'_>, sites: &[Site]) {
    for sites in sites.chunk_by(|a, b| a.at == b.at) {
        let switch = &edit.outline[sites[0].at];
        let Some((head, cases)) = switch.operands.split_at_checked(2) else { continue };
        let dropped: HashSet<Word> = sites.iter().map(|site| Word::Id(Id(site.choice))).collect();
        let cases = cases.split_inclusive(|word| word.id().is_some());
        let kept = cases.filter(|case| !case.iter().any(|word| dropped.contains(word))).flatten();
        edit.replace(sites[0].at, switch.with_operands(head.iter().chain(kept).copied().collect()));
    }
    drop_unreachable(edit, sites);
}

fn drop_unreachable(edit: &mut Edit<'_>, sites: &[Site]) {
    redirect(edit, sites, |_, _| {});
}

/// The block that follows `block` if nothing else leads there, and no merge instruction names it.
fn sole_successor<'a>(outline: &'a Outline<'_>, block: &Block) -> Option<&'a Block> {
    let branch =
        block.terminator.filter(|at| outline[*at].is(Op::Branch) && block.merge.is_none())?;
    let label = outline[branch].id(0)?;
    let next = outline.block_at(outline.place_of(label)?)?;
    let is_sole = outline.users(label).iter().all(|at| *at == branch || outline[*at].is(Op::Phi));
    (is_sole && next.label == label && next.places.start > branch).then_some(next)
}

fn sole_branches(outline: &Outline<'_>) -> Vec<Site> {
    let blocks = outline.blocks().filter(|block| sole_successor(outline, block).is_some());
    blocks.filter_map(|block| block.terminator.map(Site::at)).collect()
}

fn merge_blocks(edit: &mut Edit<'_>, sites: &[Site]) {
    let outline = edit.outline;
    // For each block that was joined to another, the place to which its code went.
    let mut moved_to = HashMap::new();
    for site in sites {
        let Some(block) = outline.block_at(site.at) else { continue };
        let Some(next) = sole_successor(outline, block) else { continue };
        let end = moved_to.get(&block.label).copied().unwrap_or(site.at);
        moved_to.insert(next.label, end);
        edit.remove(site.at);
        edit.substitute(next.places.start, block.label);
        let is_joined_too = |at: usize| sites.binary_search_by_key(&at, |site| site.at).is_ok();
        for at in next.places.clone().filter(|at| !is_joined_too(*at)) {
            match outline[at].id(0).filter(|_| outline[at].is(Op::Phi)) {
                Some(value) => edit.substitute(at, value),
                None => edit.move_before(at, end),
            }
        }
    }
}

/// The sites are labels, and the choice is where the block leads.
fn empty_blocks(outline: &Outline<'_>) -> Vec<Site> {
    let site = |block: &Block| {
        let branch = &outline[block.terminator.filter(|at| *at == block.places.start + 1)?];
        let target =
            branch.id(0).filter(|target| branch.is(Op::Branch) && *target != block.label)?;
        // A phi or a merge instruction needs this very block.
        let is_free = outline.users(block.label).iter().all(|at| outline[*at].is_terminator());
        is_free.then_some(Site { at: block.places.start, choice: target.0 })
    };
    let later_blocks = outline.functions.iter().flat_map(|function| function.blocks.iter().skip(1));
    later_blocks.filter_map(site).collect()
}
