//! Finds the layout of each type, what each pointer points to, and which parts of each value are used.

use super::layouts::{LAST_BIT, Layout, Layouts, Parts, Place};
use super::program::Program;
use crate::{Id, Instruction};
use rspirv::spirv::Op;
use std::collections::HashMap;

pub fn layouts(program: &Program<'_>) -> Layouts {
    let mut layouts = Layouts::default();
    for inst in program.instructions {
        if let Some((id, layout)) = inst.result.zip(layout_of(&layouts, program, inst)) {
            layouts.0.entry(id).or_insert(layout);
        }
    }
    layouts
}

fn layout_of(layouts: &Layouts, program: &Program<'_>, inst: &Instruction) -> Option<Layout> {
    let length = match inst.op()? {
        Op::TypeVector | Op::TypeMatrix => program.word(inst, 1).map(u64::from),
        Op::TypeArray => program.constants.get(&inst.id(1)?).map(|length| length.bits),
        Op::TypeRuntimeArray => None,
        Op::TypeStruct => {
            let (mut members, mut scalars) = (Vec::new(), 0_u64);
            for member in program.inputs(inst) {
                members.push((member, scalars));
                scalars = scalars.saturating_add(layouts.scalars(member));
            }
            return Some(Layout::Struct { members, scalars });
        }
        _ => return None,
    };
    let element = inst.id(0)?;
    Some(Layout::Repeated { element, length, stride: layouts.scalars(element) })
}

pub fn places(program: &Program<'_>) -> HashMap<Id, Place> {
    let mut places: HashMap<Id, Place> = HashMap::new();
    for inst in program.instructions {
        let Some(id) = inst.result else { continue };
        let Some(pointee) = program.pointee(id) else { continue };
        let base = inst.id(0).and_then(|base| places.get(&base).zip(program.pointee(base)));
        let place = match (inst.op(), base) {
            (Some(Op::Variable | Op::FunctionParameter), _) => {
                Place::whole(id, program.layouts.scalars(pointee))
            }
            (Some(Op::AccessChain | Op::InBoundsAccessChain | Op::CopyObject), Some(base)) => {
                let indices = program.inputs(inst).skip(1);
                let indices = indices.map(|index| Some(program.constants.get(&index)?.bits));
                program.layouts.narrow(*base.0, base.1, indices)
            }
            _ => Place::UNKNOWN,
        };
        places.entry(id).or_insert(place);
    }
    places
}

/// Returns the element of the value `composite` that the literals of `inst` from `operand` on name.
fn element(program: &Program<'_>, composite: Id, inst: &Instruction, operand: usize) -> Place {
    let of_type = program.type_of(composite).unwrap_or(Id(0));
    let indices = program.words_from(inst, operand).iter().map(|index| Some(u64::from(*index)));
    let whole = Place::whole(composite, program.layouts.scalars(of_type));
    program.layouts.narrow(whole, of_type, indices)
}

/// Returns each input of `inst`, with the parts of it that matter if `wanted` of the result does.
pub fn inputs_used(program: &Program<'_>, inst: &Instruction, wanted: Parts) -> Vec<(Id, Parts)> {
    match (inst.op(), inst.id(0), inst.id(1)) {
        (Some(Op::CompositeExtract), Some(composite), _) => {
            vec![(composite, element(program, composite, inst, 1).within_root(wanted))]
        }
        (Some(Op::CompositeInsert), Some(object), Some(composite)) => {
            let place = element(program, composite, inst, 2);
            let replaced = if place.is_precise() { place.within_root(Parts::MAX) } else { 0 };
            let all = element(program, composite, inst, usize::MAX).within_root(wanted);
            vec![(object, Parts::MAX), (composite, all & !replaced)]
        }
        (Some(Op::VectorShuffle), Some(first), Some(second)) => {
            let length = element(program, first, inst, usize::MAX).scalars.min(LAST_BIT) as u32;
            let mut chosen: Parts = 0;
            for (lane, source) in (0..Parts::BITS).zip(program.words_from(inst, 2)) {
                chosen |= (wanted >> lane & 1).checked_shl(*source).unwrap_or(0);
            }
            vec![(first, chosen & !(Parts::MAX << length)), (second, chosen >> length)]
        }
        (Some(Op::Store), Some(_), Some(value)) => vec![(value, stored_parts(program, inst))],
        _ => program.inputs(inst).map(|id| (id, Parts::MAX)).collect(),
    }
}

/// Returns the parts that an `OpStore` changes. Some compilers write `v.xy = a` as a load of `v`, a
/// shuffle and a store, which neither reads nor sets `v.z`.
pub fn stored_parts(program: &Program<'_>, store: &Instruction) -> Parts {
    let kept = || {
        let shuffle = program.defined_by(store.id(1)?, Op::VectorShuffle)?;
        let load = program.defined_by(shuffle.id(0)?, Op::Load)?;
        let lanes = (0..Parts::BITS).zip(program.words_from(shuffle, 2));
        let kept = lanes.filter(|(lane, source)| lane == *source);
        (load.id(0) == store.id(0)).then(|| kept.map(|(lane, _)| 1 << lane).sum::<Parts>())
    };
    !kept().unwrap_or(0)
}

pub fn used_parts(program: &Program<'_>) -> HashMap<Id, Parts> {
    // Users come before what they use, in this order. Only a phi can use a later value.
    let is_phi = |inst: &&Instruction| inst.op() == Some(Op::Phi);
    let users = program.instructions.iter().filter(is_phi).chain(program.instructions.iter().rev());
    let mut used: HashMap<Id, Parts> = HashMap::new();
    for user in users {
        let wanted = user.result.and_then(|id| used.get(&id)).copied().unwrap_or(Parts::MAX);
        for (input, parts) in inputs_used(program, user, wanted) {
            // Any other instruction uses all of its inputs, whichever parts of its result matter.
            use Op::{AtomicLoad, CompositeExtract, CompositeInsert, Load, VectorShuffle};
            let op = program.definition(input).and_then(Instruction::op);
            if matches!(
                op,
                Some(Load | AtomicLoad | CompositeExtract | CompositeInsert | VectorShuffle)
            ) {
                *used.entry(input).or_default() |= parts;
            }
        }
    }
    used
}
