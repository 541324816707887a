//! Passes and listings that deal in names.

use rspirv::dr::{Module, Operand};
use rspirv::spirv::{FunctionControl, Op};
use std::collections::BTreeMap;

/// Removes names, source text and line numbers.
pub fn strip_debug(module: &mut Module) -> usize {
    let before = module.all_inst_iter().count();
    module.debug_names.clear();
    module.debug_module_processed.clear();
    // Non-semantic instructions may refer to strings.
    module.debug_string_source.retain(|instruction| instruction.class.opcode == Op::String);
    let blocks = module.functions.iter_mut().flat_map(|function| &mut function.blocks);
    for list in blocks.map(|block| &mut block.instructions).chain([&mut module.types_global_values])
    {
        list.retain(|instruction| !matches!(instruction.class.opcode, Op::Line | Op::NoLine));
    }
    before - module.all_inst_iter().count()
}

/// Marks the functions that `section` puts under `force-inline` or `no-inline`, for the driver.
pub fn inline_hints(module: &mut Module, section: impl Fn(&str) -> Option<String>) -> usize {
    let mut marked = 0;
    for definition in module.functions.iter_mut().filter_map(|function| function.def.as_mut()) {
        let name = module.debug_names.iter().find_map(|name| match &name.operands[..] {
            [Operand::IdRef(id), Operand::LiteralString(name)]
                if Some(*id) == definition.result_id =>
            {
                Some(name)
            }
            _ => None,
        });
        let control = match name.and_then(|name| section(name)).as_deref() {
            Some("force-inline") => FunctionControl::INLINE,
            Some("no-inline") => FunctionControl::DONT_INLINE,
            _ => continue,
        };
        definition.operands[0] = Operand::FunctionControl(control);
        marked += 1;
    }
    marked
}

pub fn opcode_counts(module: &Module) -> String {
    let mut counts = BTreeMap::<&str, usize>::new();
    for instruction in module.all_inst_iter() {
        *counts.entry(instruction.class.opname).or_default() += 1;
    }
    counts.iter().map(|(name, count)| format!("{count:6} Op{name}\n")).collect()
}
