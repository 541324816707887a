//! Removing what nothing uses. One sweep can leave more that is dead, so they run in rounds.

use super::{ids, is_pure};
use rspirv::dr::{Instruction, Module, Operand};
use rspirv::spirv::{Decoration, Op};

fn remove_unused(module: &mut Module, may_go: impl Fn(&Instruction) -> bool) -> usize {
    let mut is_used = vec![false; module.header.as_ref().map_or(0, |header| header.bound as usize)];
    for instruction in module.all_inst_iter() {
        // A name or decoration does not keep its target alive, unless it makes it a built-in.
        let opcode = instruction.class.opcode;
        let describes = opcode.is_annotation() || matches!(opcode, Op::Name | Op::MemberName);
        let keeps =
            !describes || instruction.operands.contains(&Operand::Decoration(Decoration::BuiltIn));
        for id in ids::used_ids(instruction).skip(usize::from(!keeps)) {
            if let Some(is_used) = is_used.get_mut(id as usize) {
                *is_used = true;
            }
        }
    }
    let candidates = module.all_inst_iter().filter(|instruction| may_go(instruction));
    let results = candidates.filter_map(|instruction| instruction.result_id);
    let dead = results.filter(|id| is_used.get(*id as usize) == Some(&false)).collect();
    ids::remove(module, &dead)
}

/// Removes computations and plain loads whose results are unused.
pub fn remove_dead_values(module: &mut Module) -> usize {
    let is_plain_load = |i: &Instruction| i.class.opcode == Op::Load && i.operands.len() == 1;
    remove_unused(module, |instruction| is_pure(instruction) || is_plain_load(instruction))
}

/// Removes unused constants and types.
pub fn remove_dead_globals(module: &mut Module) -> usize {
    remove_unused(module, |global| {
        global.class.opcode.is_type() || global.class.opcode.is_constant()
    })
}
