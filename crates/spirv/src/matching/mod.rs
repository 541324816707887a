//! Matches the ids of two modules by structure, so that a diff shows what changed and not what was
//! renumbered.
//!
//! A pass that removes one instruction often renumbers all the ids after it, and a plain diff then
//! shows every line. Masking the ids is no cure, since that also hides a changed use. Here a pass
//! has renumbered, and has changed one operand:
//!
//! ```text
//! old                      new                      new, in the old ids
//! %5 = OpLoad %2 %3        %8 = OpLoad %2 %3        %5 = OpLoad %2 %3
//! %6 = OpFNegate %2 %5     %9 = OpFNegate %2 %8     %6 = OpFNegate %2 %5
//! OpStore %4 %6            OpStore %4 %8            OpStore %4 %5
//! ```
//!
//! [`match_ids`] finds that the new `%8` is the old `%5`, and `%9` is `%6`. [`matched_listings`]
//! then prints both modules in full with the old ids, and the caller compares them as text. Only
//! the `OpStore` differs.
//!
//! The invariants:
//!
//! - No two ids of the new module get the same name. So the listings are equal only if one module
//!   is the other renumbered. A poor match can lengthen the diff, but cannot hide a change.
//! - A raw word may be an id, and it cannot be renamed. So an id whose number is a raw word in both
//!   modules is *pinned*: it can match only itself. Otherwise the same raw word could mean two
//!   different things, and the listings would not show it.
//!
//! [`MatchInput`] and [`match_ids`] know nothing of SPIR-V, and serve text IRs too. `matcher.rs`
//! says how they search.

mod align;
mod matcher;

pub use matcher::{LineRole, MatchInput, match_ids};

use crate::flow::FlowInstruction;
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

/// Describes each instruction of `module` as a line for [`match_ids`].
fn match_input(module: &Module) -> MatchInput<Id> {
    let (mut input, mut is_in_function) = (MatchInput::default(), false);
    for instruction in &module.instructions {
        is_in_function |= instruction.op() == Some(Op::Function);
        let masked = instruction.operands.iter().map(|operand| match &operand.value {
            Value::Id(_) => None,
            other => Some(other),
        });
        let operands = instruction.id_operands().map(|(_, id)| id);
        let ids = instruction.result.into_iter().chain(instruction.result_type).chain(operands);
        let shape = (instruction.opcode, Vec::from_iter(masked));
        input.push(shape, role(instruction, is_in_function), ids);
    }
    input
}

/// Returns the words that the grammar does not explain, any of which may be an id.
fn possible_ids(module: &Module) -> HashSet<Id> {
    let operands = module.instructions.iter().flat_map(|instruction| &instruction.operands);
    let raw = operands.filter_map(|operand| match operand.value {
        Value::Raw(word) => Some(word),
        _ => None,
    });
    raw.chain(module.unread_words().iter().copied()).map(Id).collect()
}

/// Returns the listings of an old and a new module, both in the ids of the old one. An id that only
/// the new module has keeps its number, with a `'` after it if the old module uses that number for
/// something else.
pub fn matched_listings(
    [old, new]: [&Module; 2],
    [old_names, new_names]: [&Names; 2],
) -> [String; 2] {
    let (old_input, new_input) = (match_input(old), match_input(new));
    let mut pinned = Vec::from_iter(&possible_ids(old) & &possible_ids(new));
    // No renumbering can lead to or from 0, which is not a valid id.
    pinned.push(Id(0));
    let partners = match_ids(&old_input, &new_input, &pinned);
    let spell_new = |id: Id| match partners.get(&id) {
        Some(partner) => old_names.spell(*partner),
        None if old_input.has(id) => new_names.spell(id) + "'",
        None => new_names.spell(id),
    };
    [print_without_bound(old, &|id| old_names.spell(id)), print_without_bound(new, &spell_new)]
}
