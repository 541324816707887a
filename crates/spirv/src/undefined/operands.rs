//! Checks what single instructions do: their indices, divisors and shifts, their use of `OpUndef`,
//! and whether an `OpUnreachable` is reached.

use super::budget::Budget;
use super::constants;
use super::findings::{Certainty, Kind, UndefinedBehaviour};
use super::graph::Graph;
use super::layouts::Parts;
use super::parts;
use super::program::Program;
use super::ranges;
use crate::{Id, Instruction};
use rspirv::spirv::{Op, StorageClass};

/// The most components that a vector can have.
const LONGEST_VECTOR: usize = 16;

pub fn check(
    program: &Program<'_>,
    graph: &Graph<'_>,
    budget: &Budget,
    found: &mut UndefinedBehaviour,
) {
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
            for (of_type, index) in indexings(program, inst).unwrap_or_default() {
                if let Some(index) = program.constants.get(&index) {
                    if program.layouts.is_out_of_range(of_type, index.bits) {
                        found.add(Kind::IndexOutOfRange, Certainty::Certain);
                    }
                } else if let Some(length) = program.layouts.length(of_type)
                    && !indexes_resource(program, inst)
                    && !ranges::is_below(program, graph, budget, block, index, length)
                {
                    found.add(Kind::IndexOutOfRange, Certainty::Doubt);
                }
            }
            if let Some(kind) = bad_constant(program, inst) {
                found.add(kind, Certainty::Certain);
            }
            if let Some(kind) = unlimited_operand(program, graph, budget, block, inst) {
                found.add(kind, Certainty::Doubt);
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
    let (kind, is_bad) = match inst.op()? {
        UDiv | SDiv | UMod | SMod | SRem => {
            (Kind::DivisionByZero, components(program, inst.id(1)?).contains(&0))
        }
        ShiftLeftLogical | ShiftRightLogical | ShiftRightArithmetic => {
            let width = width_of(program, inst)?;
            (Kind::WideShift, components(program, inst.id(1)?).iter().any(|by| *by >= width))
        }
        _ => return None,
    };
    is_bad.then_some(kind)
}

/// What `inst` risks, if it divides or shifts by a value that is not constant, and that nothing is seen to limit.
/// A reducer would gladly turn `x / max(n, 1)` into `x / n`.
fn unlimited_operand(
    program: &Program<'_>,
    graph: &Graph<'_>,
    budget: &Budget,
    block: usize,
    inst: &Instruction,
) -> Option<Kind> {
    use Op::*;
    let by = inst.id(1)?;
    let (kind, is_limited) = match inst.op()? {
        UDiv | SDiv | UMod | SMod | SRem => (Kind::DivisionByZero, ranges::is_nonzero(program, by)),
        ShiftLeftLogical | ShiftRightLogical | ShiftRightArithmetic => {
            let width = width_of(program, inst)?;
            (Kind::WideShift, ranges::is_below(program, graph, budget, block, by, width))
        }
        _ => return None,
    };
    (!is_limited && components(program, by).is_empty()).then_some(kind)
}

/// The bits in the result of `inst`, or in each of its components.
fn width_of(program: &Program<'_>, inst: &Instruction) -> Option<u64> {
    let of_type = inst.result_type?;
    let scalar = program.layouts.element(of_type, 0).map_or(of_type, |element| element.0);
    constants::width(program, scalar).map(u64::from)
}

/// Returns each type that `inst` indexes by a value, with that value.
fn indexings(program: &Program<'_>, inst: &Instruction) -> Option<Vec<(Id, Id)>> {
    let base = inst.id(0)?;
    let (mut of_type, first_index) = match inst.op()? {
        Op::AccessChain | Op::InBoundsAccessChain => (program.pointee(base)?, 1),
        Op::PtrAccessChain | Op::InBoundsPtrAccessChain => (program.pointee(base)?, 2),
        Op::VectorExtractDynamic => (program.type_of(base)?, 1),
        Op::VectorInsertDynamic => (program.type_of(base)?, 2),
        _ => return None,
    };
    let mut found = Vec::new();
    for index in program.inputs(inst).skip(first_index) {
        found.push((of_type, index));
        let index = program.constants.get(&index).map_or(0, |index| index.bits);
        let Some((element, _)) = program.layouts.element(of_type, index) else { break };
        of_type = element;
    }
    Some(found)
}

/// Whether `inst` points into a buffer, an input or the like. The application and the pipeline keep
/// most such indices in range, which the module does not show.
fn indexes_resource(program: &Program<'_>, inst: &Instruction) -> bool {
    use StorageClass::{Function, Private, Workgroup};
    let pointer = inst.result_type.and_then(|id| program.defined_by(id, Op::TypePointer));
    let class = pointer.and_then(|pointer| StorageClass::from_u32(program.word(pointer, 0)?));
    !matches!(class, None | Some(Function | Private | Workgroup))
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
