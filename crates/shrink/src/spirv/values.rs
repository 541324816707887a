//! Reductions that give the users of a value a simpler one, and so free all that it was computed
//! from.

use super::analysis::Analysis;
use super::edit::{Editor, simple_constant};
use super::module::{Category, Instruction};
use super::sweep::{Reduction, Site};
use rspirv::spirv::{Decoration, Op, StorageClass};
use shaderdump_spirv::Id;
use std::collections::HashMap;

/// Replaces a computed value by a constant. To remove the value is enough, since the editor gives
/// its users a constant.
pub const BY_CONSTANTS: Reduction = Reduction::removing(computed_values);

/// Replaces a value by one of its operands, and a load by what was last stored in its block.
pub const BY_OPERANDS: Reduction = Reduction::substituting(operands_of_same_type);

/// Replaces a value by the last one of its type in its block, or among the globals.
pub const BY_EARLIER_VALUES: Reduction = Reduction::substituting(earlier_values);

/// Replaces a variable that is given just one value by that value. If the variable is set before it
/// is read, the value's definition comes before every load. So this is only for defined modules.
pub const FORWARD_STORES: Reduction = Reduction::new(variables_with_one_value, forward_stores);

/// Turns specialisation constants and `OpUndef` into plain constants, and composite ones into null.
pub const PLAIN_CONSTANTS: Reduction = Reduction::new(elaborate_constants, make_plain);

/// Returns the id and the type of the value that is defined at `at`, if something live uses it.
fn used_value(analysis: &Analysis<'_>, at: usize) -> Option<(Id, Id)> {
    let (id, of_type) = analysis[at].result.zip(analysis[at].result_type)?;
    let is_used = analysis.users(id).iter().any(|user| analysis.live[*user]);
    (is_used && analysis[at].category() != Category::Structure).then_some((id, of_type))
}

fn computed_values(analysis: &Analysis<'_>) -> Vec<Site> {
    Site::wherever(analysis, |at, _| {
        at > analysis.end_of_globals()
            && used_value(analysis, at)
                .is_some_and(|(_, of_type)| analysis.can_be_constant(of_type))
    })
}

fn operands_of_same_type(analysis: &Analysis<'_>) -> Vec<Site> {
    let mut sites = Vec::new();
    for block in analysis.blocks() {
        let mut stored = HashMap::new();
        for at in block.range.clone() {
            let inst = &analysis[at];
            if inst.is(Op::Store)
                && let (Some(pointer), Some(value)) = (inst.id(0), inst.id(1))
            {
                stored.insert(pointer, value);
            }
            // What a phi takes from one of several blocks is not defined on the way through
            // another.
            if inst.is(Op::Phi) && inst.operands.len() > 2 {
                continue;
            }
            let Some((_, of_type)) = used_value(analysis, at) else { continue };
            let mut choices = Vec::from_iter(inst.operand_ids());
            if inst.is(Op::Load)
                && let Some(value) = inst.id(0).and_then(|pointer| stored.get(&pointer))
            {
                choices.push(*value);
            }
            choices.retain(|id| {
                analysis.type_of(*id) == Some(of_type) && !analysis.is_defined_by(*id, Op::Function)
            });
            choices.dedup();
            sites.extend(choices.iter().map(|id| Site { at, choice: id.0 }));
        }
    }
    sites
}

fn earlier_values(analysis: &Analysis<'_>) -> Vec<Site> {
    let blocks = analysis.blocks().map(|block| block.range.clone());
    let mut sites = Vec::new();
    for scope in std::iter::once(0..analysis.end_of_globals()).chain(blocks) {
        let mut last_of_type = HashMap::new();
        for at in scope {
            let Some((id, of_type)) = used_value(analysis, at) else { continue };
            if let Some(earlier) = last_of_type.insert(of_type, id)
                && !analysis.is_defined_by(of_type, Op::TypeVoid)
            {
                sites.push(Site { at, choice: earlier.0 });
            }
        }
    }
    sites
}

/// Finds the variables that are only loaded and stored whole, and always get the same value.
/// [`Site::choice`] is that value.
fn variables_with_one_value(analysis: &Analysis<'_>) -> Vec<Site> {
    let site = |(at, variable): (usize, &Instruction)| {
        let class = StorageClass::from_u32(variable.bits(0)?)?;
        let id = variable.result?;
        let mut value = variable.id(1);
        for user in analysis.users(id).iter().map(|user| &analysis[*user]) {
            if user.is(Op::Store)
                && user.id(0) == Some(id)
                && value.is_none_or(|v| user.id(1) == Some(v))
            {
                value = user.id(1);
            } else if !user.is(Op::Load) {
                return None;
            }
        }
        // A private variable may be loaded in a function that cannot see a computed value.
        let is_global = analysis.index_of(value?)? < analysis.end_of_globals();
        let is_visible =
            class == StorageClass::Function || class == StorageClass::Private && is_global;
        is_visible.then_some(Site { at, choice: value?.0 })
    };
    if analysis.keeps_defined {
        analysis.all(Op::Variable).filter_map(site).collect()
    } else {
        Vec::new()
    }
}

fn forward_stores(editor: &mut Editor<'_>, sites: &[Site]) {
    let analysis = editor.analysis;
    for site in sites {
        let Some(variable) = analysis[site.at].result else { continue };
        // The stores have no result, and go with the variable.
        for &user in analysis.users(variable) {
            editor.substitute(user, Id(site.choice));
        }
        editor.remove(site.at);
    }
}

fn elaborate_constants(analysis: &Analysis<'_>) -> Vec<Site> {
    use Op::*;
    let scalars = [SpecConstant, SpecConstantTrue, SpecConstantFalse];
    let others = [SpecConstantOp, SpecConstantComposite, ConstantComposite, Undef];
    Site::wherever(analysis, |at, inst| {
        at < analysis.end_of_globals()
            && (inst.is_any(&scalars) || inst.is_any(&others))
            && used_value(analysis, at)
                .is_some_and(|(_, of_type)| analysis.can_be_constant(of_type))
    })
}

fn make_plain(editor: &mut Editor<'_>, sites: &[Site]) {
    let analysis = editor.analysis;
    for site in sites {
        let old = &analysis[site.at];
        let Some(of_type) = old.result_type.and_then(|id| analysis.definition(id)) else {
            continue;
        };
        let (op, operands) = match old.op() {
            Some(Op::SpecConstant) => (Op::Constant, old.operands.clone()),
            Some(Op::SpecConstantFalse) => (Op::ConstantFalse, Vec::new()),
            // An integer becomes 1, since it may be the length of an array, which cannot be 0.
            _ => simple_constant(of_type, 1),
        };
        editor.replace(site.at, Instruction::new(op, old.result_type, old.result, operands));
    }
    // A plain constant must not have a `SpecId`.
    let is_stale = |editor: &Editor<'_>, decoration: &Instruction| {
        let target = decoration.id(0).and_then(|id| editor.get(analysis.index_of(id)?));
        decoration.bits(1) == Some(Decoration::SpecId as u32)
            && target.is_some_and(|target| target.category() == Category::Constant)
    };
    for (at, decoration) in analysis.all(Op::Decorate) {
        if is_stale(editor, decoration) {
            editor.remove(at);
        }
    }
}
