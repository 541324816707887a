//! Steps that make types simpler.

use super::analysis::Outline;
use super::edit::{Edit, simple_constant};
use super::module::{Instruction, Role, Word};
use super::sweep::{Site, Step};
use rspirv::spirv::Op;
use shaderdump_spirv::Id;
use std::collections::{HashMap, HashSet};

/// Where only one part of a variable is ever reached, makes the variable that part.
pub const NARROW_VARIABLES: Step = Step::new(sole_access_chains, narrow_variables);

/// Drops the members of structs that no index leads to.
pub const DROP_MEMBERS: Step = Step::new(unreached_members, drop_members);

/// Replaces an array, a vector, a matrix or a struct of one member by what it holds.
pub const UNWRAP: Step = Step::new(wrappers, |edit, sites| {
    sites.iter().for_each(|site| edit.substitute(site.at, Id(site.choice)));
});

/// One index into a composite type.
struct Indexing {
    at: usize,
    operand: usize,
    composite: Id,
    /// `None` if it is computed.
    index: Option<u32>,
}

fn indexings(outline: &Outline<'_>) -> Vec<Indexing> {
    let mut found = Vec::new();
    for (at, one) in outline.instructions() {
        let (base, first_index) = match one.op() {
            Some(Op::AccessChain | Op::InBoundsAccessChain) => (0, 1),
            Some(Op::CompositeExtract | Op::ArrayLength) => (0, 1),
            Some(Op::PtrAccessChain | Op::InBoundsPtrAccessChain) => (0, 2),
            Some(Op::CompositeInsert) => (1, 2),
            _ => continue,
        };
        let mut reached = one.id(base).and_then(|base| outline.type_of(base));
        if let Some(pointer) = reached.filter(|id| outline.is_defined_by(*id, Op::TypePointer)) {
            reached = outline.definition(pointer).and_then(|pointer| pointer.id(1));
        }
        for (operand, word) in one.operands.iter().enumerate().skip(first_index) {
            let Some(composite) = reached else { break };
            let index = match word.id() {
                Some(id) => {
                    outline.definition(id).filter(|c| c.is(Op::Constant)).and_then(|c| c.bits(0))
                }
                None => Some(word.bits()),
            };
            found.push(Indexing { at, operand, composite, index });
            reached = outline.definition(composite).and_then(|composite| {
                composite.id(if composite.is(Op::TypeStruct) { index? as usize } else { 0 })
            });
        }
    }
    found
}

fn sole_access_chains(outline: &Outline<'_>) -> Vec<Site> {
    Site::wherever(outline, |at, one| {
        one.is_any(&[Op::AccessChain, Op::InBoundsAccessChain])
            && one.id(0).is_some_and(|base| {
                outline.is_defined_by(base, Op::Variable) && outline.users(base) == [at]
            })
    })
}

fn narrow_variables(edit: &mut Edit<'_>, sites: &[Site]) {
    let outline = edit.outline;
    for site in sites {
        let chain = &outline[site.at];
        let Some((id, at)) = chain.id(0).and_then(|id| Some((id, outline.place_of(id)?))) else {
            continue;
        };
        let storage_class = outline[at].operands.iter().copied().take(1).collect();
        let narrow = Instruction::new(Op::Variable, chain.result_type, Some(id), storage_class);
        // A global must follow its new type.
        edit.remove(at);
        edit.insert_before(at.max(outline.end_of_globals()), narrow);
        edit.substitute(site.at, id);
    }
}

fn unreached_members(outline: &Outline<'_>) -> Vec<Site> {
    let reached: HashSet<(Id, Option<u32>)> =
        indexings(outline).iter().map(|found| (found.composite, found.index)).collect();
    let mut sites = Vec::new();
    for (at, one) in outline.all(Op::TypeStruct) {
        let is_reached =
            |member: &u32| one.result.is_some_and(|id| reached.contains(&(id, Some(*member))));
        let members = (0..one.operands.len() as u32).filter(|member| !is_reached(member));
        sites.extend(members.map(|choice| Site { at, choice }));
    }
    sites
}

fn drop_members(edit: &mut Edit<'_>, sites: &[Site]) {
    let outline = edit.outline;
    // The members of each struct are in rising order, as the sites are.
    let mut dropped = HashMap::<Id, Vec<u32>>::new();
    for sites in sites.chunk_by(|a, b| a.at == b.at) {
        let members = sites.iter().map(|site| site.choice).collect();
        dropped.extend(outline[sites[0].at].result.map(|id| (id, members)));
    }
    let new_index = |of: Id, member: u32| {
        let dropped_before = dropped.get(&of).map_or(Err(0), |all| all.binary_search(&member));
        dropped_before.err().map(|count| member - count as u32)
    };
    for (at, one) in outline.instructions() {
        use Op::*;
        let listed = match one.op() {
            Some(TypeStruct) => one.result,
            Some(CompositeConstruct | ConstantComposite | SpecConstantComposite) => one.result_type,
            _ => None,
        };
        if let Some(of) = listed.filter(|of| dropped.contains_key(of)) {
            let kept =
                (0..).zip(&one.operands).filter(|(member, _)| new_index(of, *member).is_some());
            edit.replace(at, one.with_operands(kept.map(|(_, word)| *word).collect()));
        } else if one.is_any(&[MemberName, MemberDecorate, MemberDecorateString])
            && let Some((of, member)) = one.id(0).zip(one.bits(1))
        {
            match new_index(of, member) {
                Some(index) => set_index(edit, at, 1, index),
                None => edit.remove(at),
            }
        }
    }
    for Indexing { at, operand, composite, index } in indexings(outline) {
        if let Some(new) =
            index.and_then(|old| new_index(composite, old)).filter(|new| Some(*new) != index)
        {
            set_index(edit, at, operand, new);
        }
    }
}

/// The operand is a literal, or the id of a constant.
fn set_index(edit: &mut Edit<'_>, at: usize, operand: usize, index: u32) {
    let outline = edit.outline;
    let Some(old) = edit.get(at) else { return };
    let mut operands = old.operands.clone();
    let integer = old.id(operand).and_then(|id| outline.definition(outline.type_of(id)?));
    operands[operand] = integer.map_or(Word::Literal(index), |integer| {
        let (op, value) = simple_constant(integer, index);
        Word::Id(edit.declare(op, integer.result, value))
    });
    edit.replace(at, old.with_operands(operands));
}

fn wrappers(outline: &Outline<'_>) -> Vec<Site> {
    use Op::*;
    // The shape of a type matters if it is indexed, or if its values are more than passed around.
    let mut shaped: HashSet<Id> = indexings(outline).iter().map(|found| found.composite).collect();
    let indifferent = [Load, Store, ConstantNull, Undef, Phi, CopyObject, FunctionCall];
    for (_, one) in outline.instructions() {
        if matches!(one.role(), Role::Code | Role::Constant) && !one.is_any(&indifferent) {
            let operand_types = one.operand_ids().filter_map(|id| outline.type_of(id));
            shaped.extend(operand_types.chain(one.result_type));
        }
    }
    for (_, one) in outline.all(TypeMatrix) {
        shaped.extend(one.id(0));
    }
    let sites = outline.instructions().filter_map(|(at, one)| {
        let is_wrapper = one.is_any(&[TypeArray, TypeRuntimeArray, TypeVector, TypeMatrix])
            || one.is(TypeStruct) && one.operands.len() == 1;
        let is_free = is_wrapper && !shaped.contains(&one.result?);
        Some(Site { at, choice: one.id(0).filter(|_| is_free)?.0 })
    });
    sites.collect()
}
