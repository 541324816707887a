//! Checks what single instructions do: their indices, divisors and shifts, their use of `OpUndef`,
//! and whether an `OpUnreachable` is reached.

use super::constants;
use super::graph::Graph;
use super::parts::{self, Parts};
use super::program::Program;
use super::{Certainty, Kind, UndefinedBehaviour};
use crate::{Id, Instruction};
use rspirv::spirv::Op;

/// The most components that a vector can have.
const LONGEST_VECTOR: usize = 16;

pub fn check(program: &Program<'_>, graph: &Graph<'_>, found: &mut UndefinedBehaviour) {
    // The last block that an earlier one can branch to. The blocks before it can be passed over.
    let mut farthest = 0;
    for block in graph.reachable() {
        let is_always_run = graph.is_live[block] && farthest <= block;
        if graph.is_live[block] {
            farthest = farthest.max(graph.taken[block].last().copied().unwrap_or(usize::MAX));
            if graph.ends_with(block, Op::Unreachable) {
                found.add(Kind::Unreachable, Certainty::certain_if(!graph.can_return));
            }
        }
        for (_, inst) in graph.code(block) {
            if let Some(kind) = bad_constant(program, inst) {
                found.add(kind, Certainty::Certain);
            }
            if uses_undef(program, inst) {
                let may_choose_another = matches!(inst.op(), Some(Op::Phi | Op::Select));
                let certainty = Certainty::certain_if(is_always_run && !may_choose_another);
                found.add(Kind::UndefinedValue, certainty);
            }
        }
    }
}

fn uses_undef(program: &Program<'_>, inst: &Instruction) -> bool {
    let is_undef = |id: Id| program.defined_by(id, Op::Undef).is_some();
    if !program.inputs(inst).any(is_undef) {
        return false;
    }
    let wanted = inst.result.and_then(|id| program.used_parts.get(&id)).unwrap_or(&Parts::MAX);
    let inputs = parts::inputs_used(program, inst, *wanted);
    inputs.into_iter().any(|(id, parts)| parts != 0 && is_undef(id))
}

fn bad_constant(program: &Program<'_>, inst: &Instruction) -> Option<Kind> {
    use Op::*;
    let indices_from = |first: usize| program.inputs(inst).skip(first);
    let (kind, is_bad) = match inst.op()? {
        AccessChain | InBoundsAccessChain => {
            let of_type = program.pointee(inst.id(0)?)?;
            (Kind::IndexOutOfRange, leaves_range(program, of_type, indices_from(1)))
        }
        PtrAccessChain | InBoundsPtrAccessChain => {
            let of_type = program.pointee(inst.id(0)?)?;
            (Kind::IndexOutOfRange, leaves_range(program, of_type, indices_from(2)))
        }
        op @ (VectorExtractDynamic | VectorInsertDynamic) => {
            let index = indices_from(if op == VectorExtractDynamic { 1 } else { 2 });
            (Kind::IndexOutOfRange, leaves_range(program, program.type_of(inst.id(0)?)?, index))
        }
        UDiv | SDiv | UMod | SMod | SRem => {
            (Kind::DivisionByZero, components(program, inst.id(1)?).contains(&0))
        }
        ShiftLeftLogical | ShiftRightLogical | ShiftRightArithmetic => {
            let of_type = inst.result_type?;
            let scalar = program.layouts.element(of_type, 0).map_or(of_type, |element| element.0);
            let width = u64::from(constants::width(program, scalar)?);
            (Kind::WideShift, components(program, inst.id(1)?).iter().any(|by| *by >= width))
        }
        _ => return None,
    };
    is_bad.then_some(kind)
}

fn leaves_range(program: &Program<'_>, mut of_type: Id, indices: impl Iterator<Item = Id>) -> bool {
    for index in indices {
        let index = program.constants.get(&index).map_or(0, |index| index.bits);
        if program.layouts.is_out_of_range(of_type, index) {
            return true;
        }
        let Some((element, _)) = program.layouts.element(of_type, index) else { break };
        of_type = element;
    }
    false
}

/// Returns the known components of a vector, or the value of a scalar.
fn components(program: &Program<'_>, value: Id) -> Vec<u64> {
    let bits = |id: Id| program.constants.get(&id).map(|scalar| scalar.bits);
    let Some(definition) = program.definition(value) else { return Vec::new() };
    match definition.op() {
        Some(Op::ConstantNull) => vec![0],
        Some(Op::ConstantComposite | Op::CompositeConstruct) => {
            program.inputs(definition).take(LONGEST_VECTOR).filter_map(bits).collect()
        }
        _ => Vec::from_iter(bits(value)),
    }
}
