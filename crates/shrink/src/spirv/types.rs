//! Reductions that make types simpler.

use super::analysis::Analysis;
use super::edit::{Editor, simple_constant};
use super::module::{Category, Instruction, Word};
use super::sweep::{Reduction, Site};
use rspirv::spirv::Op;
use shaderdump_spirv::Id;
use std::collections::{HashMap, HashSet};

/// Where a variable is only used through one access chain, makes the variable just that part.
pub const NARROW_VARIABLES: Reduction = Reduction::new(sole_access_chains, narrow_variables);

/// Drops the members of structs that no index leads to.
pub const DROP_MEMBERS: Reduction = Reduction::new(unreached_members, drop_members);

/// Replaces an array, a vector, a matrix or a struct of one member by what it holds.
pub const UNWRAP: Reduction = Reduction::substituting(wrappers);

/// One index into a composite type, in an access chain, an `OpCompositeExtract` or the like.
struct Indexing {
    at: usize,
    /// Which operand of the instruction at `at` holds the index.
    operand: usize,
    /// The type that is indexed.
    composite: Id,
    /// `None` if the index is not a constant.
    index: Option<u32>,
}

fn indexings(analysis: &Analysis<'_>) -> Vec<Indexing> {
    let mut found = Vec::new();
    for (at, inst) in analysis.instructions() {
        let (base, first_index) = match inst.op() {
            Some(Op::AccessChain | Op::InBoundsAccessChain) => (0, 1),
            Some(Op::CompositeExtract | Op::ArrayLength) => (0, 1),
            Some(Op::PtrAccessChain | Op::InBoundsPtrAccessChain) => (0, 2),
            Some(Op::CompositeInsert) => (1, 2),
            _ => continue,
        };
        // The type that the indices so far lead to.
        let mut reached = inst.id(base).and_then(|base| analysis.type_of(base));
        if let Some(pointer) = reached.filter(|id| analysis.is_defined_by(*id, Op::TypePointer)) {
            reached = analysis.definition(pointer).and_then(|pointer| pointer.id(1));
        }
        for (operand, word) in inst.operands.iter().enumerate().skip(first_index) {
            let Some(composite) = reached else { break };
            let index = match word.id() {
                Some(id) => {
                    analysis.definition(id).filter(|c| c.is(Op::Constant)).and_then(|c| c.bits(0))
                }
                None => Some(word.bits()),
            };
            found.push(Indexing { at, operand, composite, index });
            reached = analysis.definition(composite).and_then(|composite| {
                composite.id(if composite.is(Op::TypeStruct) { index? as usize } else { 0 })
            });
        }
    }
    found
}

fn sole_access_chains(analysis: &Analysis<'_>) -> Vec<Site> {
    Site::wherever(analysis, |at, inst| {
        inst.is_any(&[Op::AccessChain, Op::InBoundsAccessChain])
            && inst.id(0).is_some_and(|base| {
                analysis.is_defined_by(base, Op::Variable) && analysis.users(base) == [at]
            })
    })
}

fn narrow_variables(editor: &mut Editor<'_>, sites: &[Site]) {
    let analysis = editor.analysis;
    for site in sites {
        let chain = &analysis[site.at];
        let Some((id, at)) = chain.id(0).and_then(|id| Some((id, analysis.index_of(id)?))) else {
            continue;
        };
        let storage_class = analysis[at].operands.iter().copied().take(1).collect();
        let narrow = Instruction::new(Op::Variable, chain.result_type, Some(id), storage_class);
        // A global variable must follow its new type, so it moves to the end of the globals.
        editor.remove(at);
        editor.insert_before(at.max(analysis.end_of_globals()), narrow);
        editor.substitute(site.at, id);
    }
}

/// Finds the members that no index leads to. [`Site::choice`] is the member's index.
fn unreached_members(analysis: &Analysis<'_>) -> Vec<Site> {
    let reached: HashSet<(Id, Option<u32>)> =
        indexings(analysis).iter().map(|found| (found.composite, found.index)).collect();
    let mut sites = Vec::new();
    for (at, inst) in analysis.all(Op::TypeStruct) {
        let is_reached =
            |member: &u32| inst.result.is_some_and(|id| reached.contains(&(id, Some(*member))));
        let members = (0..inst.operands.len() as u32).filter(|member| !is_reached(member));
        sites.extend(members.map(|choice| Site { at, choice }));
    }
    sites
}

fn drop_members(editor: &mut Editor<'_>, sites: &[Site]) {
    let analysis = editor.analysis;
    // The dropped members of each struct. They are in rising order, as the sites are.
    let mut dropped = HashMap::<Id, Vec<u32>>::new();
    for sites in sites.chunk_by(|a, b| a.at == b.at) {
        if let Some(id) = analysis[sites[0].at].result {
            dropped.insert(id, sites.iter().map(|site| site.choice).collect());
        }
    }
    // Gives the index that a member has afterwards, or `None` if it is dropped.
    let new_index = |of: Id, member: u32| {
        let Some(dropped) = dropped.get(&of) else { return Some(member) };
        match dropped.binary_search(&member) {
            Ok(_) => None,
            Err(dropped_before) => Some(member - dropped_before as u32),
        }
    };
    for (at, inst) in analysis.instructions() {
        use Op::*;
        // The type of which this instruction has one operand for each member.
        let listed = match inst.op() {
            Some(TypeStruct) => inst.result,
            Some(CompositeConstruct | ConstantComposite | SpecConstantComposite) => {
                inst.result_type
            }
            _ => None,
        };
        if let Some(of) = listed.filter(|of| dropped.contains_key(of)) {
            let kept =
                (0..).zip(&inst.operands).filter(|(member, _)| new_index(of, *member).is_some());
            editor.replace(at, inst.with_operands(kept.map(|(_, word)| *word).collect()));
        } else if inst.is_any(&[MemberName, MemberDecorate, MemberDecorateString])
            && let Some((of, member)) = inst.id(0).zip(inst.bits(1))
        {
            match new_index(of, member) {
                Some(index) => set_index(editor, at, 1, index),
                None => editor.remove(at),
            }
        }
    }
    for Indexing { at, operand, composite, index } in indexings(analysis) {
        if let Some(old) = index
            && let Some(new) = new_index(composite, old)
            && new != old
        {
            set_index(editor, at, operand, new);
        }
    }
}

/// Sets an operand to `index`: as a literal, or as a constant if the operand is the id of one.
fn set_index(editor: &mut Editor<'_>, at: usize, operand: usize, index: u32) {
    let analysis = editor.analysis;
    let Some(old) = editor.get(at) else { return };
    let mut operands = old.operands.clone();
    let integer = old.id(operand).and_then(|id| analysis.definition(analysis.type_of(id)?));
    operands[operand] = match integer {
        Some(integer) => {
            let (op, value) = simple_constant(integer, index);
            Word::Id(editor.declare(op, integer.result, value))
        }
        None => Word::Literal(index),
    };
    editor.replace(at, old.with_operands(operands));
}

/// Finds the types that can be replaced by what they hold. [`Site::choice`] is that inner type.
fn wrappers(analysis: &Analysis<'_>) -> Vec<Site> {
    use Op::*;
    // The shape of a type matters if it is indexed, or if its values are more than passed around.
    let mut shaped: HashSet<Id> = indexings(analysis).iter().map(|found| found.composite).collect();
    let indifferent = [Load, Store, ConstantNull, Undef, Phi, CopyObject, FunctionCall];
    for (_, inst) in analysis.instructions() {
        if matches!(inst.category(), Category::Code | Category::Constant)
            && !inst.is_any(&indifferent)
        {
            let operand_types = inst.operand_ids().filter_map(|id| analysis.type_of(id));
            shaped.extend(operand_types.chain(inst.result_type));
        }
    }
    // The columns of a matrix must stay vectors.
    shaped.extend(analysis.all(TypeMatrix).filter_map(|(_, matrix)| matrix.id(0)));
    let mut sites = Vec::new();
    for (at, inst) in analysis.instructions() {
        let is_wrapper = inst.is_any(&[TypeArray, TypeRuntimeArray, TypeVector, TypeMatrix])
            || inst.is(TypeStruct) && inst.operands.len() == 1;
        if is_wrapper
            && inst.result.is_some_and(|id| !shaped.contains(&id))
            && let Some(inner) = inst.id(0)
        {
            sites.push(Site { at, choice: inner.0 });
        }
    }
    sites
}
