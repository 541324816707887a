//! Using one definition where several say the same.

use super::{ids, is_pure};
use rspirv::dr::{Instruction, Module};
use rspirv::spirv::{Op, Word};
use std::collections::HashMap;
use std::collections::hash_map::Entry;

/// Notes each instruction that repeats an earlier one of `instructions`.
fn find_repeats(
    instructions: &mut [Instruction],
    may_merge: impl Fn(&Instruction) -> bool,
    repeats: &mut HashMap<Word, Word>,
) {
    let mut first_of = HashMap::new();
    for instruction in instructions {
        ids::replace_uses(instruction, repeats);
        let instruction = &*instruction;
        let Some(id) = instruction.result_id else { continue };
        if !may_merge(instruction) {
            continue;
        }
        match first_of.entry((
            instruction.class.opcode,
            instruction.result_type,
            &instruction.operands,
        )) {
            Entry::Occupied(first) => _ = repeats.insert(id, *first.get()),
            Entry::Vacant(first) => _ = first.insert(id),
        }
    }
}

fn merge(module: &mut Module, repeats: &HashMap<Word, Word>) -> usize {
    let merged = ids::remove(module, &repeats.keys().copied().collect());
    if merged > 0 {
        for instruction in module.all_inst_iter_mut() {
            ids::replace_uses(instruction, repeats);
        }
    }
    merged
}

/// Merges equal constants and types. Decorations and structs have an identity of their own.
pub fn merge_duplicates(module: &mut Module) -> usize {
    let (decorated, mut repeats) = (ids::decorated_ids(module), HashMap::new());
    let may_merge = |global: &Instruction| {
        let opcode = global.class.opcode;
        (opcode.is_constant() || (opcode.is_type() && opcode != Op::TypeStruct))
            && global.result_id.is_some_and(|id| !decorated.contains(&id))
    };
    find_repeats(&mut module.types_global_values, may_merge, &mut repeats);
    merge(module, &repeats)
}

/// Within each block, computes every value once.
pub fn reuse_values(module: &mut Module) -> usize {
    let (decorated, mut repeats) = (ids::decorated_ids(module), HashMap::new());
    let may_merge =
        |i: &Instruction| is_pure(i) && i.result_id.is_some_and(|id| !decorated.contains(&id));
    for block in module.functions.iter_mut().flat_map(|function| &mut function.blocks) {
        find_repeats(&mut block.instructions, may_merge, &mut repeats);
    }
    merge(module, &repeats)
}
