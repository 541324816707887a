//! Steps that give the users of a value a simpler one, and so free all that it was computed from.

use super::analysis::Outline;
use super::edit::{Edit, simple_constant};
use super::module::{Instruction, Role};
use super::sweep::{Site, Step};
use rspirv::spirv::{Decoration, Op};
use shaderdump_spirv::Id;
use std::collections::HashMap;

/// The edit itself gives a constant to the users of a value that is removed.
pub const BY_CONSTANTS: Step = Step::removing(computed_values);

/// Replaces a value by one of its operands, and a load by what was last stored in its block.
pub const BY_OPERANDS: Step = Step::new(operands_of_same_type, substitute);

/// Replaces a value by the last one of its type in its block, or among the globals.
pub const BY_EARLIER_VALUES: Step = Step::new(earlier_values, substitute);

/// Turns specialisation constants into plain ones, and composite constants into null.
pub const PLAIN_CONSTANTS: Step = Step::new(elaborate_constants, make_plain);

/// The id and type of a value that something live uses.
fn used_value(outline: &Outline<'_>, at: usize) -> Option<(Id, Id)> {
    let (id, of_type) = outline[at].result.zip(outline[at].result_type)?;
    let is_used = outline.users(id).iter().any(|user| outline.live[*user]);
    (is_used && outline[at].role() != Role::Frame).then_some((id, of_type))
}

fn computed_values(outline: &Outline<'_>) -> Vec<Site> {
    Site::wherever(outline, |at, _| {
        at > outline.end_of_globals()
            && used_value(outline, at).is_some_and(|(_, of_type)| outline.can_be_constant(of_type))
    })
}

fn operands_of_same_type(outline: &Outline<'_>) -> Vec<Site> {
    let mut sites = Vec::new();
    for block in outline.blocks() {
        let mut stored = HashMap::new();
        for at in block.places.clone() {
            let one = &outline[at];
            if one.is(Op::Store) {
                stored.extend(one.id(0).zip(one.id(1)));
            }
            // What a phi takes from one of several blocks is not defined on the way through another.
            let is_choice = one.is(Op::Phi) && one.operands.len() > 2;
            let Some((_, of_type)) = used_value(outline, at).filter(|_| !is_choice) else {
                continue;
            };
            let loaded = one.id(0).filter(|_| one.is(Op::Load)).and_then(|from| stored.get(&from));
            let mut choices = Vec::from_iter(one.operand_ids().chain(loaded.copied()));
            choices.retain(|id| {
                outline.type_of(*id) == Some(of_type) && !outline.is_defined_by(*id, Op::Function)
            });
            choices.dedup();
            sites.extend(choices.iter().map(|id| Site { at, choice: id.0 }));
        }
    }
    sites
}

fn earlier_values(outline: &Outline<'_>) -> Vec<Site> {
    let blocks = outline.blocks().map(|block| block.places.clone());
    let mut sites = Vec::new();
    for scope in std::iter::once(0..outline.end_of_globals()).chain(blocks) {
        let mut last_of_type = HashMap::new();
        for at in scope {
            let Some((id, of_type)) = used_value(outline, at) else { continue };
            let earlier = last_of_type.insert(of_type, id);
            let earlier = earlier.filter(|_| !outline.is_defined_by(of_type, Op::TypeVoid));
            sites.extend(earlier.map(|earlier| Site { at, choice: earlier.0 }));
        }
    }
    sites
}

/// The choice is the substitute.
fn substitute(edit: &mut Edit<'_>, sites: &[Site]) {
    sites.iter().for_each(|site| edit.substitute(site.at, Id(site.choice)));
}

fn elaborate_constants(outline: &Outline<'_>) -> Vec<Site> {
    use Op::*;
    let scalars = [SpecConstant, SpecConstantTrue, SpecConstantFalse];
    let others = [SpecConstantOp, SpecConstantComposite, ConstantComposite, Undef];
    Site::wherever(outline, |at, one| {
        at < outline.end_of_globals()
            && (one.is_any(&scalars) || one.is_any(&others))
            && used_value(outline, at).is_some_and(|(_, of_type)| outline.can_be_constant(of_type))
    })
}

fn make_plain(edit: &mut Edit<'_>, sites: &[Site]) {
    let outline = edit.outline;
    for site in sites {
        let old = &outline[site.at];
        let Some(of_type) = old.result_type.and_then(|id| outline.definition(id)) else { continue };
        let (op, operands) = match old.op() {
            Some(Op::SpecConstant) => (Op::Constant, old.operands.clone()),
            Some(Op::SpecConstantFalse) => (Op::ConstantFalse, Vec::new()),
            // It may be the length of an array, which cannot be 0.
            _ => simple_constant(of_type, 1),
        };
        edit.replace(site.at, Instruction::new(op, old.result_type, old.result, operands));
    }
    let is_stale = |edit: &Edit<'_>, decoration: &Instruction| {
        let target = decoration.id(0).and_then(|id| edit.get(outline.place_of(id)?));
        decoration.bits(1) == Some(Decoration::SpecId as u32)
            && target.is_some_and(|target| target.role() == Role::Constant)
    };
    for (at, decoration) in outline.all(Op::Decorate) {
        if is_stale(edit, decoration) {
            edit.remove(at);
        }
    }
}
