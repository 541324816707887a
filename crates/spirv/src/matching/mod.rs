//! Matches the ids of two modules by structure, so that a diff shows what changed and not what was
//! renumbered.
//!
//! The result is a renaming of the new module's ids that never gives two of them one name. Both modules
//! are then printed in full and compared as text. So the listings are equal only if one module is the
//! other renumbered, however well or badly the ids were matched.
//!
//! A raw word may be an id, and it cannot be renamed. An id whose number is a raw word in both modules
//! therefore keeps that number, or else the same raw word could mean two different things unseen.
//!
//! [`MatchInput`] and [`partners`] know nothing of SPIR-V, and serve text IRs too.

mod align;
mod matcher;

pub use matcher::{LineRole, MatchInput, match_ids};

use crate::instruction::{Id, Instruction, Value};
use crate::listing::{Names, print_without_bound};
use crate::module::Module;
use rspirv::spirv::Op;
use std::collections::HashSet;

fn role(instruction: &Instruction, is_in_function: bool) -> LineRole {
    match instruction.op() {
        Some(Op::Function | Op::Variable) => LineRole::Declares,
        Some(
            Op::Name
            | Op::MemberName
            | Op::Decorate
            | Op::DecorateId
            | Op::DecorateString
            | Op::MemberDecorate
            | Op::MemberDecorateString,
        ) => LineRole::Describes,
        _ if instruction.result.is_none() => LineRole::Uses,
        _ if is_in_function => LineRole::Computes,
        _ => LineRole::Declares,
    }
}

fn sketch(module: &Module) -> MatchInput<Id> {
    let (mut sketch, mut is_in_function) = (MatchInput::default(), false);
    for instruction in &module.instructions {
        is_in_function |= instruction.op() == Some(Op::Function);
        let masked = instruction.operands.iter().map(|operand| match &operand.value {
            Value::Id(_) => None,
            other => Some(other),
        });
        let operands = (0..instruction.operands.len()).filter_map(|index| instruction.id(index));
        let ids = instruction.result.into_iter().chain(instruction.result_type).chain(operands);
        let shape = (instruction.opcode, Vec::from_iter(masked));
        sketch.push(shape, role(instruction, is_in_function), ids);
    }
    sketch
}

/// The numbers that may be ids where the grammar cannot tell.
fn possible_ids(module: &Module) -> HashSet<Id> {
    let operands = module.instructions.iter().flat_map(|instruction| &instruction.operands);
    let raw = operands.filter_map(|operand| match operand.value {
        Value::Raw(word) => Some(word),
        _ => None,
    });
    raw.chain(module.unread_words().iter().copied()).map(Id).collect()
}

/// The listings of an old and a new module, in the ids of the old one. An id that only the new module
/// has keeps its number, with a `'` after it if the old module uses that number for something else.
pub fn matched_listings(
    [old, new]: [&Module; 2],
    [old_names, new_names]: [&Names; 2],
) -> [String; 2] {
    let (old_sketch, new_sketch) = (sketch(old), sketch(new));
    let mut pinned = Vec::from_iter(&possible_ids(old) & &possible_ids(new));
    // No renumbering can lead to or from 0, which is not a valid id.
    pinned.push(Id(0));
    let partners = match_ids(&old_sketch, &new_sketch, &pinned);
    let spell_new = |id: Id| match partners.get(&id) {
        Some(partner) => old_names.spell(*partner),
        None if old_sketch.has(id) => new_names.spell(id) + "'",
        None => new_names.spell(id),
    };
    [print_without_bound(old, &|id| old_names.spell(id)), print_without_bound(new, &spell_new)]
}
