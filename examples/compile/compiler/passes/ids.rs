//! Finding, replacing and renumbering ids.

use rspirv::dr::{Instruction, Module, Operand};
use rspirv::spirv::Word;
use std::collections::{HashMap, HashSet};

pub(super) fn used_ids(instruction: &Instruction) -> impl Iterator<Item = Word> {
    instruction
        .result_type
        .into_iter()
        .chain(instruction.operands.iter().filter_map(Operand::id_ref_any))
}

pub(super) fn replace_uses(instruction: &mut Instruction, replacements: &HashMap<Word, Word>) {
    let operands = instruction.operands.iter_mut().filter_map(Operand::id_ref_any_mut);
    for id in instruction.result_type.iter_mut().chain(operands) {
        *id = replacements.get(id).copied().unwrap_or(*id);
    }
}

/// The id that a name or decoration is about.
fn target(instruction: &Instruction) -> Option<Word> {
    instruction.operands.first()?.id_ref_any()
}

pub(super) fn decorated_ids(module: &Module) -> HashSet<Word> {
    module.annotations.iter().filter_map(target).collect()
}

/// Removes the definitions of `ids`, with their names and decorations.
pub(super) fn remove(module: &mut Module, ids: &HashSet<Word>) -> usize {
    if ids.is_empty() {
        return 0;
    }
    let stays = |id: Option<Word>| id.is_none_or(|id| !ids.contains(&id));
    module.debug_names.retain(|name| stays(target(name)));
    module.annotations.retain(|decoration| stays(target(decoration)));
    module.types_global_values.retain(|global| stays(global.result_id));
    for block in module.functions.iter_mut().flat_map(|function| &mut function.blocks) {
        block.instructions.retain(|instruction| stays(instruction.result_id));
    }
    ids.len()
}

/// Numbers the ids from 1 in the order of their definitions, and lowers the bound.
pub fn renumber(module: &mut Module) -> usize {
    let defined = module.all_inst_iter().filter_map(|instruction| instruction.result_id);
    let numbers: HashMap<Word, Word> = defined.zip(1..).collect();
    for instruction in module.all_inst_iter_mut() {
        instruction.result_id = instruction.result_id.map(|id| numbers[&id]);
        replace_uses(instruction, &numbers);
    }
    let bound = numbers.len() as Word + 1;
    let old_bound =
        module.header.as_mut().map(|header| std::mem::replace(&mut header.bound, bound));
    numbers.iter().filter(|(old, new)| old != new).count() + usize::from(old_bound != Some(bound))
}
