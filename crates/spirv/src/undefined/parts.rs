//! Tells the members and components of a variable or a value apart.
//!
//! `v.xy = a; use(v.x);` is defined and `use(v.z)` is not, though a compiler may load all of `v`
//! for both. So the scalars of a type are numbered in order, and a set of them is a bit mask,
//! [`Parts`]. In `struct { vec3 a; float b; }`, `a.y` is bit 1 and `b` is bit 3. A pointer is a
//! [`Place`], and [`used_parts`] says which scalars of a loaded value matter.
//!
//! All scalars from the 128th on share the last bit. So only a write of the whole variable surely
//! sets that bit.

use super::program::Program;
use crate::{Id, Instruction};
use rspirv::spirv::Op;
use std::collections::HashMap;

pub type Parts = u128;

const LAST_BIT: u64 = Parts::BITS as u64 - 1;

/// The length that stands for one that is known only at run time.
const UNKNOWN_LENGTH: u64 = 1 << 32;

/// Some consecutive scalars of a variable.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Place {
    /// A variable or a parameter. All other memory, such as what a buffer address leads to, is
    /// `%0`.
    pub root: Id,
    start: u64,
    scalars: u64,
    is_whole: bool,
    /// If not, an index is not constant, and the pointer is to some unknown part of these scalars.
    is_exact: bool,
}

impl Place {
    fn whole(root: Id, scalars: u64) -> Self {
        Self { root, start: 0, scalars, is_whole: true, is_exact: true }
    }

    /// Whether [`Self::within_root`] gives just the parts that are meant, and no others.
    pub fn is_precise(self) -> bool {
        self.is_exact && (self.is_whole || self.start.saturating_add(self.scalars) <= LAST_BIT)
    }

    /// Returns the parts of the root that these `parts` of the pointer's own type may be.
    pub fn within_root(self, parts: Parts) -> Parts {
        let last = self.start.saturating_add(self.scalars - 1).min(LAST_BIT);
        let all = Parts::MAX << self.start.min(LAST_BIT) & Parts::MAX >> (LAST_BIT - last);
        match parts {
            0 => 0,
            _ if self.is_precise() => parts << self.start & all,
            _ => all,
        }
    }
}

/// Where the elements of each composite type lie among its scalars.
#[derive(Default)]
pub struct Layouts(HashMap<Id, Layout>);

enum Layout {
    Repeated {
        element: Id,
        length: Option<u64>,
        stride: u64,
    },
    /// Each member's type and first scalar.
    Struct {
        members: Vec<(Id, u64)>,
        scalars: u64,
    },
}

impl Layouts {
    pub fn new(program: &Program<'_>) -> Self {
        let mut layouts = Self::default();
        for inst in program.instructions {
            if let Some((id, layout)) = inst.result.zip(layouts.layout_of(program, inst)) {
                layouts.0.entry(id).or_insert(layout);
            }
        }
        layouts
    }

    fn layout_of(&self, program: &Program<'_>, inst: &Instruction) -> Option<Layout> {
        let length = match inst.op()? {
            Op::TypeVector | Op::TypeMatrix => program.word(inst, 1).map(u64::from),
            Op::TypeArray => program.constants.get(&inst.id(1)?).map(|length| length.bits),
            Op::TypeRuntimeArray => None,
            Op::TypeStruct => {
                let (mut members, mut scalars) = (Vec::new(), 0_u64);
                for member in program.inputs(inst) {
                    members.push((member, scalars));
                    scalars = scalars.saturating_add(self.scalars(member));
                }
                return Some(Layout::Struct { members, scalars });
            }
            _ => return None,
        };
        let element = inst.id(0)?;
        Some(Layout::Repeated { element, length, stride: self.scalars(element) })
    }

    /// Returns at least 1.
    fn scalars(&self, of_type: Id) -> u64 {
        match self.0.get(&of_type) {
            Some(Layout::Repeated { length, stride, .. }) => {
                stride.saturating_mul(length.unwrap_or(UNKNOWN_LENGTH)).max(1)
            }
            Some(Layout::Struct { scalars, .. }) => (*scalars).max(1),
            None => 1,
        }
    }

    /// Returns the length of a vector, a matrix or an array, if it is constant.
    pub fn length(&self, of_type: Id) -> Option<u64> {
        match self.0.get(&of_type)? {
            Layout::Repeated { length, .. } => *length,
            Layout::Struct { .. } => None,
        }
    }

    /// Whether a type has no element at `index`. A negative index is out of any array's range.
    pub fn is_out_of_range(&self, of_type: Id, index: u64) -> bool {
        match self.0.get(&of_type) {
            Some(Layout::Repeated { length, .. }) => index >= length.unwrap_or(1 << 31),
            Some(Layout::Struct { members, .. }) => index >= members.len() as u64,
            None => false,
        }
    }

    /// Returns the type and the first scalar of an element.
    pub fn element(&self, of_type: Id, index: u64) -> Option<(Id, u64)> {
        match self.0.get(&of_type)? {
            Layout::Repeated { element, stride, .. } => {
                Some((*element, stride.saturating_mul(index)))
            }
            Layout::Struct { members, .. } => members.get(usize::try_from(index).ok()?).copied(),
        }
    }

    /// Follows `indices` into `place`, which has the type `of_type`. `None` is an unknown index.
    fn narrow(
        &self,
        mut place: Place,
        mut of_type: Id,
        indices: impl Iterator<Item = Option<u64>>,
    ) -> Place {
        for index in indices {
            let index = index.filter(|at| place.is_exact && !self.is_out_of_range(of_type, *at));
            let Some((element, start)) = index.and_then(|at| self.element(of_type, at)) else {
                return Place { is_exact: false, ..place };
            };
            let (start, scalars) = (place.start.saturating_add(start), self.scalars(element));
            (place, of_type) = (Place { start, scalars, is_whole: false, ..place }, element);
        }
        place
    }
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
            _ => Place { is_exact: false, ..Place::whole(Id(0), 1) },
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
