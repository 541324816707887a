//! Finds the loops that cannot end, and those that are not proved to end.
//!
//! A loop is a header and the blocks that lead back to it. Each branch out of it is judged by its
//! condition. That must compare a *counter* with a bound that the loop does not change. A counter
//! is a phi of the header, or memory that one store in the loop changes.
//!
//! ```text
//! for (i = 0; i < n; i += 2)    ends: every iteration tests i, and moves it toward the bound
//! for (i = 0; i < n; i -= 2)    cannot end: it moves away
//! for (i = 0; i < n; i = 1)     cannot end: after one iteration, nothing changes
//! for (i = 0; i < n; i = f(i))  a doubt
//! ```
//!
//! One exit that is surely taken proves that the loop ends. It cannot end if no exit is ever taken,
//! unless at once. To end only because a counter wraps around does not count as ending, and neither
//! does waiting for another invocation's plain store.

use super::accesses::{Access, Accesses};
use super::budget::Budget;
use super::findings::{Certainty, Kind, UndefinedBehaviour};
use super::graph::Graph;
use super::layouts::{Parts, Place};
use super::program::Program;
use super::scalar::{Comparison, Domain, Scalar};
use crate::{Id, Instruction};
use rspirv::spirv::Op;
use std::collections::{BTreeSet, HashSet};

/// How many operations deep a condition or a counter is followed.
const DEEPEST: usize = 4;

/// Whether a loop comes to take an exit. The order is from the worst to the best.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Ends {
    Never,
    Maybe,
    Surely,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Counter {
    Phi(Id),
    Memory(Place),
}

/// What an iteration does to a counter.
enum Step {
    Add(f64),
    /// Divides it by two or more.
    Halve,
    /// Sets it to a value that the loop does not change.
    Set(Id),
}

pub fn check(
    program: &Program<'_>,
    graph: &Graph<'_>,
    accesses: &Accesses,
    budget: &Budget,
    found: &mut UndefinedBehaviour,
) {
    for header in graph.reachable().filter(|block| !graph.latches[*block].is_empty()) {
        let (body, varying) = (BTreeSet::from([header]), HashSet::new());
        let mut this = Loop { program, graph, accesses, budget, header, body, varying };
        let ends = this.find_body().map_or(Ends::Maybe, |()| this.ends());
        if ends != Ends::Surely {
            let is_certain = ends == Ends::Never && budget.spend(1);
            found.add(Kind::EndlessLoop, Certainty::certain_if(is_certain));
        }
    }
}

struct Loop<'a> {
    program: &'a Program<'a>,
    graph: &'a Graph<'a>,
    accesses: &'a Accesses,
    budget: &'a Budget,
    header: usize,
    body: BTreeSet<usize>,
    /// The values that may differ from one iteration to the next.
    varying: HashSet<Id>,
}

impl Loop<'_> {
    /// Fills in `body` and `varying`. Returns `None` if the budget runs out.
    fn find_body(&mut self) -> Option<()> {
        let mut pending = self.graph.latches[self.header].clone();
        while let Some(block) = pending.pop() {
            if self.body.insert(block) {
                self.budget.spend(self.graph.predecessors[block].len()).then_some(())?;
                pending.extend(&self.graph.predecessors[block]);
            }
        }
        for (_, inst) in self.body.iter().flat_map(|block| self.graph.code(*block)) {
            self.budget.spend(1 + inst.operands.len() / 4).then_some(())?;
            if let Some(id) = inst.result
                && !self.program.constants.contains_key(&id)
                && self.varies(inst, id)
            {
                self.varying.insert(id);
            }
        }
        Some(())
    }

    fn varies(&self, inst: &Instruction, id: Id) -> bool {
        use Op::*;
        let is_between = |first: Op, last: Op| (first as u32..=last as u32).contains(&inst.opcode);
        let depends_only_on_inputs = match inst.op() {
            Some(Load) => self.place(inst).is_some_and(|place| self.writes(place).is_empty()),
            Some(Phi) => {
                let others = self.program.inputs(inst).step_by(2).filter(|value| *value != id);
                others.count() == 1
            }
            Some(AccessChain | InBoundsAccessChain | ArrayLength | ExtInst) => true,
            Some(ImageRead) => false,
            _ => is_between(VectorExtractDynamic, BitCount),
        };
        !depends_only_on_inputs || self.program.inputs(inst).any(|id| self.varying.contains(&id))
    }

    fn place(&self, access: &Instruction) -> Option<Place> {
        self.program.places.get(&access.id(0)?).copied()
    }

    /// Returns up to two of the writes in the loop that may change `place`.
    fn writes(&self, place: Place) -> Vec<Access> {
        let range = |block: Option<&usize>| &self.graph.function.blocks[*block.unwrap_or(&0)].range;
        let (start, end) = (range(self.body.first()).start, range(self.body.last()).end);
        let parts = place.within_root(Parts::MAX);
        let writes = self.accesses.writes_between(place.root, start, end).iter();
        let writes = writes.take_while(|_| self.budget.spend(1)).copied();
        let changes = |write: &Access| {
            write.effect.may_write & parts != 0 && self.body.contains(&write.block)
        };
        writes.filter(changes).take(2).collect()
    }

    /// Whether every iteration that repeats runs `block`.
    fn always_runs(&self, block: usize) -> bool {
        let latches = &self.graph.latches[self.header];
        self.budget.spend(latches.len())
            && latches.iter().all(|latch| self.graph.dominators.dominates(block, *latch))
    }

    fn ends(&self) -> Ends {
        let mut best = Ends::Never;
        for &block in &self.body {
            if self.graph.taken[block].iter().all(|target| self.body.contains(target)) {
                continue;
            }
            let ends = self.exit(block).unwrap_or(Ends::Maybe);
            // An exit that some iterations pass over may be missed, or be first tested late.
            let ends =
                if ends == Ends::Maybe || self.always_runs(block) { ends } else { Ends::Maybe };
            best = best.max(ends);
            if best == Ends::Surely {
                break;
            }
        }
        best
    }

    /// Judges the branch that ends `block`, and that can leave the loop.
    fn exit(&self, block: usize) -> Option<Ends> {
        let branch = self.graph.terminator(block)?;
        let condition = branch.id(0)?;
        if branch.op() != Some(Op::BranchConditional) {
            return (!self.varying.contains(&condition)).then_some(Ends::Never);
        }
        let stays_if = self.body.contains(self.graph.labels.get(&branch.id(1)?)?);
        // The loop goes on only while each of these conditions has its value.
        let mut pending = vec![(condition, stays_if, 0)];
        let mut best = Ends::Never;
        while let Some((condition, stays_if, depth)) = pending.pop() {
            let inst = self.program.definition(condition)?;
            if !self.varying.contains(&condition) {
                continue;
            }
            match (inst.op()?, stays_if) {
                _ if depth > DEEPEST => best = best.max(Ends::Maybe),
                (Op::LogicalNot, _) => pending.push((inst.id(0)?, !stays_if, depth + 1)),
                (Op::LogicalAnd, true) | (Op::LogicalOr, false) => {
                    pending.extend([inst.id(0)?, inst.id(1)?].map(|id| (id, stays_if, depth + 1)));
                }
                _ => match self.short_circuit(inst, stays_if) {
                    Some(both) => pending.extend(both.map(|id| (id, stays_if, depth + 1))),
                    None => best = best.max(self.test(inst, stays_if).unwrap_or(Ends::Maybe)),
                },
            }
        }
        Some(best)
    }

    /// Returns `a` and `b`, if `phi` is `a && b` and `stays_if` is true, or `a || b` and it is
    /// false.
    fn short_circuit(&self, phi: &Instruction, stays_if: bool) -> Option<[Id; 2]> {
        if phi.op() != Some(Op::Phi) || phi.operands.len() != 4 {
            return None;
        }
        let branch = self.graph.terminator(*self.graph.labels.get(&phi.id(1)?)?)?;
        let skips_to = self.graph.labels.get(&branch.id(if stays_if { 2 } else { 1 })?)?;
        let block = self.graph.block_at(self.program.index_of(phi.result?)?)?;
        (branch.id(0) == phi.id(0) && *skips_to == block).then_some([phi.id(0)?, phi.id(2)?])
    }

    /// Judges a loop that goes on only while the result of `condition` is `stays_if`.
    fn test(&self, condition: &Instruction, stays_if: bool) -> Option<Ends> {
        let constant = |id: Id| self.program.constants.get(&id).copied();
        let (stays, tested, bound) = match Comparison::of(condition.op()?) {
            None => (Comparison::NOT_EQUAL, condition.result?, Some(Scalar::new(0, 1))),
            Some(comparison) => match [condition.id(0)?, condition.id(1)?] {
                [left, right] if !self.varying.contains(&right) => {
                    (comparison, left, constant(right))
                }
                [left, right] if !self.varying.contains(&left) => {
                    (comparison.swapped(), right, constant(left))
                }
                _ => return None,
            },
        };
        let stays = if stays_if { stays } else { stays.negated() };
        let (counter, offset) = self.counter(tested)?;
        let (step, block) = self.step(counter)?;
        let ends = match step {
            Step::Add(step) => after_adding(step, stays, bound),
            Step::Halve => {
                let stops_at_zero = !stays.holds(Scalar::new(0, bound?.width), bound?)?;
                let stops_below = !stays.less || stays.domain == Domain::Unsigned;
                if offset == 0.0 && stops_at_zero && stops_below {
                    Ends::Surely
                } else {
                    Ends::Maybe
                }
            }
            Step::Set(_) if offset != 0.0 => Ends::Maybe,
            Step::Set(value) => match (constant(value)?, bound) {
                (value, Some(bound)) if !stays.holds(value, bound)? => Ends::Surely,
                (_, None) if !self.always_runs(block) => Ends::Maybe,
                _ => Ends::Never,
            },
        };
        Some(if ends == Ends::Surely && !self.always_runs(block) { Ends::Maybe } else { ends })
    }

    /// Splits `value` into a counter and a constant that is added to it.
    fn counter(&self, mut value: Id) -> Option<(Counter, f64)> {
        let mut offset = 0.0;
        for _ in 0..DEEPEST {
            let at = self.program.index_of(value)?;
            let block = self.graph.block_at(at).filter(|block| self.body.contains(block))?;
            let inst = &self.program.instructions[at];
            let constant = |operand: usize| {
                let is_float = matches!(inst.op()?, Op::FAdd | Op::FSub);
                let scalar = self.program.constants.get(&inst.id(operand)?)?;
                Some(scalar.value(if is_float { Domain::Float } else { Domain::Signed }))
            };
            let (operand, added) = match inst.op()? {
                Op::Phi if block == self.header => return Some((Counter::Phi(value), offset)),
                Op::Load => {
                    let place = self.place(inst).filter(|place| place.is_precise())?;
                    return Some((Counter::Memory(place), offset));
                }
                Op::CopyObject | Op::Bitcast => (0, 0.0),
                Op::IAdd | Op::FAdd if constant(0).is_some() => (1, constant(0)?),
                Op::IAdd | Op::FAdd => (0, constant(1)?),
                Op::ISub | Op::FSub => (0, -constant(1)?),
                _ => return None,
            };
            (value, offset) = (inst.id(operand)?, offset + added);
        }
        None
    }

    /// Returns the only change that the loop makes to `counter`, and the block that makes it.
    fn step(&self, counter: Counter) -> Option<(Step, usize)> {
        let (next, block) = match counter {
            Counter::Phi(id) => {
                let [latch] = self.graph.latches[self.header][..] else { return None };
                let pairs = self.program.words_from(self.program.definition(id)?, 0);
                self.budget.spend(pairs.len()).then_some(())?;
                let label = self.graph.function.blocks[latch].label;
                (Id(pairs.chunks_exact(2).find(|pair| Id(pair[1]) == label)?[0]), latch)
            }
            Counter::Memory(place) => {
                let [write] = self.writes(place)[..] else { return None };
                let store = &self.program.instructions[write.at];
                if store.op() != Some(Op::Store) || self.place(store) != Some(place) {
                    return None;
                }
                (store.id(1)?, write.block)
            }
        };
        if !self.varying.contains(&next) {
            return Some((Step::Set(next), block));
        }
        let inst = self.program.definition(next)?;
        let by = inst.id(1).and_then(|id| self.program.constants.get(&id));
        let by = by.map_or(0.0, |by| by.value(Domain::Signed));
        let halves = match inst.op()? {
            Op::ShiftRightLogical | Op::ShiftRightArithmetic => by >= 1.0,
            Op::UDiv | Op::SDiv => by >= 2.0,
            _ => false,
        };
        let (source, added) = self.counter(if halves { inst.id(0)? } else { next })?;
        let step = if halves { Step::Halve } else { Step::Add(added) };
        (source == counter && (!halves || added == 0.0)).then_some((step, block))
    }
}

/// Judges a loop that adds `step` to a counter, and goes on while `stays` holds for it and `bound`.
fn after_adding(step: f64, stays: Comparison, bound: Option<Scalar>) -> Ends {
    let is_float = stays.domain == Domain::Float;
    let stays_beyond_bound = if step > 0.0 { stays.greater } else { stays.less };
    if step == 0.0 {
        return Ends::Never;
    } else if step.is_nan() {
        return Ends::Maybe;
    } else if stays.less && stays.greater {
        return if step.abs() == 1.0 && !is_float { Ends::Surely } else { Ends::Maybe };
    } else if stays_beyond_bound {
        // `for (uint i = n - 1; i < n; i--)` is meant to end by wrapping around.
        let may_wrap_soon = stays.domain == Domain::Unsigned && step < 0.0;
        return if may_wrap_soon { Ends::Maybe } else { Ends::Never };
    }
    let Some(bound) = bound else { return Ends::Surely };
    // How far the counter can go before it wraps around, or before the step is lost in rounding.
    let half = 2_f64.powi(bound.width as i32 - 1);
    let limit = match stays.domain {
        Domain::Float => step * 2_f64.powi(if bound.width == 64 { 52 } else { 23 }),
        Domain::Signed if step > 0.0 => half - 1.0,
        Domain::Signed => -half,
        Domain::Unsigned if step > 0.0 => 2.0 * half - 1.0,
        Domain::Unsigned => 0.0,
    };
    let room = (limit - bound.value(stays.domain)) * step.signum();
    match room + if stays.equal { 0.0 } else { 1.0 } {
        room if room >= step.abs() => Ends::Surely,
        room if room <= 0.0 && !is_float => Ends::Never,
        _ => Ends::Maybe,
    }
}
