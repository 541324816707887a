//! Finds the scalars whose value is known: constants, integer and boolean operations on them, and
//! the loads of a variable that is only ever given one such value.

use super::program::Program;
use super::scalar::{Comparison, Scalar};
use crate::{Id, Instruction};
use rspirv::spirv::{Op, StorageClass};
use std::collections::HashMap;

/// Returns the width of a scalar type.
pub fn width(program: &Program<'_>, of_type: Id) -> Option<u32> {
    let definition = program.definition(of_type)?;
    match definition.op()? {
        Op::TypeBool => Some(1),
        Op::TypeInt | Op::TypeFloat => {
            program.word(definition, 0).filter(|width| (1..=64).contains(width))
        }
        _ => None,
    }
}

pub fn find(program: &Program<'_>) -> HashMap<Id, Scalar> {
    let mut stored = stored_values(program);
    let mut known: HashMap<Id, Scalar> = HashMap::new();
    // What each variable holds, which is settled at its first load.
    let mut contents: HashMap<Id, Option<Scalar>> = HashMap::new();
    for inst in program.instructions {
        let Some((id, of_type)) = inst.result.zip(inst.result_type) else { continue };
        let Some(width) = width(program, of_type) else { continue };
        let bits = match (inst.op(), inst.id(0)) {
            (Some(Op::Load), Some(variable)) => {
                let settle = || common_value(&known, stored.remove(&variable)?.into_iter());
                contents.entry(variable).or_insert_with(settle).map(|value| value.bits)
            }
            _ => evaluate(program, &known, inst),
        };
        if let Some(bits) = bits {
            known.entry(id).or_insert(Scalar::new(bits, width));
        }
    }
    known
}

/// Returns all that is stored in each local or private variable that is only loaded and stored.
fn stored_values(program: &Program<'_>) -> HashMap<Id, Vec<Id>> {
    let mut stored: HashMap<Id, Vec<Id>> = HashMap::new();
    for inst in program.instructions {
        match (inst.op(), inst.result) {
            (Some(Op::Variable), Some(id)) => {
                let class = program.storage_class(id);
                if matches!(class, Some(StorageClass::Function | StorageClass::Private)) {
                    stored.insert(id, Vec::from_iter(inst.id(1)));
                }
            }
            (Some(Op::Load), _) => {}
            (Some(Op::Store), _) => {
                if let Some(values) = inst.id(0).and_then(|variable| stored.get_mut(&variable)) {
                    values.extend(inst.id(1));
                }
            }
            _ => {
                for id in program.inputs(inst) {
                    stored.remove(&id);
                }
            }
        }
    }
    stored
}

fn common_value(known: &HashMap<Id, Scalar>, mut ids: impl Iterator<Item = Id>) -> Option<Scalar> {
    let first = known.get(&ids.next()?)?;
    ids.all(|id| known.get(&id) == Some(first)).then_some(*first)
}

fn evaluate(program: &Program<'_>, known: &HashMap<Id, Scalar>, inst: &Instruction) -> Option<u64> {
    let operand = |index: usize| known.get(&inst.id(index)?).copied();
    let bits = |index: usize| operand(index).map(|scalar| scalar.bits);
    let either_is = |value: u64| bits(0) == Some(value) || bits(1) == Some(value);
    Some(match inst.op()? {
        Op::ConstantTrue => 1,
        Op::ConstantFalse | Op::ConstantNull => 0,
        Op::Constant => match *program.words_from(inst, 0) {
            [low] => low.into(),
            [low, high] => u64::from(high) << 32 | u64::from(low),
            _ => return None,
        },
        Op::Phi => common_value(known, program.inputs(inst).step_by(2))?.bits,
        Op::Select => bits(if bits(0)? == 1 { 1 } else { 2 })?,
        Op::CopyObject | Op::Bitcast | Op::UConvert => bits(0)?,
        Op::SConvert => operand(0)?.signed() as u64,
        Op::Not | Op::LogicalNot => !bits(0)?,
        Op::SNegate => bits(0)?.wrapping_neg(),
        Op::IMul | Op::BitwiseAnd | Op::LogicalAnd if either_is(0) => 0,
        Op::LogicalOr if either_is(1) => 1,
        Op::ISub | Op::BitwiseXor if inst.id(0) == inst.id(1) => 0,
        Op::IAdd => bits(0)?.wrapping_add(bits(1)?),
        Op::ISub => bits(0)?.wrapping_sub(bits(1)?),
        Op::IMul => bits(0)?.wrapping_mul(bits(1)?),
        Op::UDiv => bits(0)?.checked_div(bits(1)?)?,
        Op::UMod => bits(0)?.checked_rem(bits(1)?)?,
        Op::SDiv => operand(0)?.signed().checked_div(operand(1)?.signed())? as u64,
        Op::BitwiseAnd | Op::LogicalAnd => bits(0)? & bits(1)?,
        Op::BitwiseOr | Op::LogicalOr => bits(0)? | bits(1)?,
        Op::BitwiseXor => bits(0)? ^ bits(1)?,
        Op::ShiftLeftLogical => bits(0)?.checked_shl(bits(1)?.try_into().ok()?)?,
        Op::ShiftRightLogical => bits(0)?.checked_shr(bits(1)?.try_into().ok()?)?,
        op => Comparison::of(op)?.holds(operand(0)?, operand(1)?)?.into(),
    })
}
