//! Tells the members and components of a variable or a value apart.
//!
//! `v.xy = a; use(v.x);` is defined and `use(v.z)` is not, though a compiler may load all of `v`
//! for both. So the scalars of a type are numbered in order, and a set of them is a bit mask,
//! [`Parts`]. In `struct { vec3 a; float b; }`, `a.y` is bit 1 and `b` is bit 3. A pointer is a
//! [`Place`], and `parts.rs` says which scalars of a loaded value matter.
//!
//! All scalars from the 128th on share the last bit. So only a write of the whole variable surely
//! sets that bit.

use crate::Id;
use std::collections::HashMap;

pub type Parts = u128;

pub const LAST_BIT: u64 = Parts::BITS as u64 - 1;

/// The length that stands for one that is known only at run time.
const UNKNOWN_LENGTH: u64 = 1 << 32;

/// Some consecutive scalars of a variable.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Place {
    /// A variable or a parameter. All other memory, such as what a buffer address leads to, is
    /// `%0`.
    pub root: Id,
    start: u64,
    pub scalars: u64,
    is_whole: bool,
    /// If not, an index is not constant, and the pointer is to some unknown part of these scalars.
    is_exact: bool,
}

impl Place {
    /// Somewhere in the memory that is no variable or parameter.
    pub const UNKNOWN: Self =
        Self { root: Id(0), start: 0, scalars: 1, is_whole: true, is_exact: false };

    pub fn whole(root: Id, scalars: u64) -> Self {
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
pub struct Layouts(pub HashMap<Id, Layout>);

pub enum Layout {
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
    /// Returns at least 1.
    pub fn scalars(&self, of_type: Id) -> u64 {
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
    pub fn narrow(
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
