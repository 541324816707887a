//! What the flag `verify_each` runs on this compiler's two IRs.

use naga::valid::{Capabilities, ValidationFlags, Validator};
use rspirv::dr::{Module, Operand};
use std::collections::HashSet;
use std::error::Error;

pub fn naga_module(module: &naga::Module) -> Result<(), String> {
    let Err(error) = Validator::new(ValidationFlags::all(), Capabilities::all()).validate(module)
    else {
        return Ok(());
    };
    // The cause is in the error's sources.
    let chain = std::iter::successors(Some(&error as &dyn Error), |&error| error.source());
    Err(chain.map(ToString::to_string).collect::<Vec<_>>().join(": "))
}

/// Checks what this compiler's passes could get wrong: each id that is used has one definition.
/// `shaderdump check -- spirv-val {}` checks all the rest.
pub fn spirv_module(module: &Module) -> Result<(), String> {
    let mut defined = HashSet::new();
    if let Some(id) =
        module.all_inst_iter().filter_map(|it| it.result_id).find(|id| !defined.insert(*id))
    {
        return Err(format!("%{id} is defined twice"));
    }
    for instruction in module.all_inst_iter() {
        let mut used = instruction
            .operands
            .iter()
            .filter_map(Operand::id_ref_any)
            .chain(instruction.result_type);
        if let Some(id) = used.find(|id| !defined.contains(id)) {
            return Err(format!("Op{} uses %{id}, which is not defined", instruction.class.opname));
        }
    }
    Ok(())
}
