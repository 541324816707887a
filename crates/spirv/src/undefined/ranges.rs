//! Tells whether an index or a shift that is not constant is kept below a length, and a divisor off zero.
//!
//! A reducer would gladly turn `a[i & 3]` into `a[i]`, or raise the bound of the loop around
//! `a[i]`. To notice that, it is enough to know the usual ways to limit an index: a mask, a
//! remainder, a minimum, or a comparison on the way to the access. This is no proof. It assumes
//! that an index is not negative, and that a variable does not change between its comparison and
//! its use.

use super::budget::Budget;
use super::graph::Graph;
use super::program::Program;
use super::scalar::{Comparison, Domain};
use crate::{Id, Value};
use rspirv::grammar::ExtInstOp;
use rspirv::spirv::{GlslStd450Op, Op};

/// Whether the value `index` is below `length` in `block`.
pub fn is_below(
    program: &Program<'_>,
    graph: &Graph<'_>,
    budget: &Budget,
    mut block: usize,
    index: Id,
    length: u64,
) -> bool {
    let index = without_cast(program, index);
    if greatest_result(program, index).is_some_and(|greatest| greatest < length) {
        return true;
    }
    while block != 0 && budget.spend(1) {
        if greatest_on_entry(program, graph, block, index).is_some_and(|greatest| greatest < length)
        {
            return true;
        }
        block = graph.dominators.parent(block);
    }
    false
}

/// Whether the operation that makes `value` sets a bit, adds to it or raises it, by a constant other than zero.
pub fn is_nonzero(program: &Program<'_>, value: Id) -> bool {
    use GlslStd450Op::{SClamp, SMax, UClamp, UMax};
    let Some(inst) = program.definition(without_cast(program, value)) else { return false };
    let operands = match (inst.op(), inst.value(1)) {
        (Some(Op::BitwiseOr | Op::IAdd), _) => 0..2,
        (Some(Op::ExtInst), Some(Value::Extended(extended))) => match extended.op() {
            ExtInstOp::GlslStd450(UMax | SMax | UClamp | SClamp) => 2..4,
            _ => return false,
        },
        _ => return false,
    };
    operands.filter_map(|at| program.constants.get(&inst.id(at)?)).any(|it| it.bits != 0)
}

fn without_cast(program: &Program<'_>, value: Id) -> Id {
    program.defined_by(value, Op::Bitcast).and_then(|cast| cast.id(0)).unwrap_or(value)
}

/// Returns the limit that the operation which makes `value` puts on it.
fn greatest_result(program: &Program<'_>, value: Id) -> Option<u64> {
    use GlslStd450Op::{SClamp, SMin, UClamp, UMin};
    let inst = program.definition(value)?;
    let constant = |operand: usize| Some(program.constants.get(&inst.id(operand)?)?.bits);
    match (inst.op()?, inst.value(1)?) {
        (Op::BitwiseAnd, _) => constant(0).or(constant(1)),
        (Op::UMod | Op::SMod | Op::SRem, _) => constant(1)?.checked_sub(1),
        (Op::Select, _) => Some(constant(1)?.max(constant(2)?)),
        (Op::ExtInst, Value::Extended(extended)) => match extended.op() {
            ExtInstOp::GlslStd450(UMin | SMin) => constant(2).or(constant(3)),
            ExtInstOp::GlslStd450(UClamp | SClamp) => constant(4),
            _ => None,
        },
        _ => None,
    }
}

/// Returns the limit that the only branch to `block` puts on `value`.
fn greatest_on_entry(
    program: &Program<'_>,
    graph: &Graph<'_>,
    block: usize,
    value: Id,
) -> Option<u64> {
    let [from] = graph.predecessors[block][..] else { return None };
    let branch = graph.terminator(from)?;
    let mut condition = program.definition(branch.id(0)?)?;
    let mut is_true = graph.labels.get(&branch.id(1)?) == Some(&block);
    if condition.op() == Some(Op::LogicalNot) {
        (condition, is_true) = (program.definition(condition.id(0)?)?, !is_true);
    }
    let comparison = Comparison::of(condition.op()?).filter(|it| it.domain != Domain::Float)?;
    let holds = if is_true { comparison } else { comparison.negated() };
    // Two loads of one variable stand for the same value.
    let source = |id: Id| {
        let id = without_cast(program, id);
        program.defined_by(id, Op::Load).and_then(|load| load.id(0)).unwrap_or(id)
    };
    let (holds, bound) = match [condition.id(0)?, condition.id(1)?] {
        [left, right] if source(left) == source(value) => (holds, right),
        [left, right] if source(right) == source(value) => (holds.swapped(), left),
        _ => return None,
    };
    let bound = program.constants.get(&bound)?.bits;
    if holds.greater { None } else { bound.checked_sub(u64::from(!holds.equal)) }
}
