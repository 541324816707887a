//! The value of a scalar constant, and how an operation compares two.

use rspirv::spirv::Op;
use std::cmp::Ordering;

/// The bits of a number, or of a boolean, which is one bit wide.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Scalar {
    pub bits: u64,
    /// From 1 to 64.
    pub width: u32,
}

/// How an operation reads the bits of a [`Scalar`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Domain {
    Signed,
    Unsigned,
    Float,
}

impl Scalar {
    pub fn new(bits: u64, width: u32) -> Self {
        Self { bits: bits & (u64::MAX >> (64 - width)), width }
    }

    pub fn signed(self) -> i64 {
        (self.bits << (64 - self.width)) as i64 >> (64 - self.width)
    }

    /// Returns the nearest `f64`, or NaN for a float of under 32 bits.
    pub fn value(self, domain: Domain) -> f64 {
        match (domain, self.width) {
            (Domain::Signed, _) => self.signed() as f64,
            (Domain::Unsigned, _) => self.bits as f64,
            (Domain::Float, 32) => f32::from_bits(self.bits as u32).into(),
            (Domain::Float, 64) => f64::from_bits(self.bits),
            (Domain::Float, _) => f64::NAN,
        }
    }
}

/// A comparison, as the orders of its operands for which it is true.
#[derive(Clone, Copy, Debug)]
pub struct Comparison {
    pub domain: Domain,
    pub less: bool,
    pub equal: bool,
    pub greater: bool,
}

impl Comparison {
    pub const NOT_EQUAL: Self =
        Self { domain: Domain::Unsigned, less: true, equal: false, greater: true };

    pub fn of(op: Op) -> Option<Self> {
        use Op::*;
        let (less, equal, greater) = match op {
            IEqual | LogicalEqual | FOrdEqual | FUnordEqual => (false, true, false),
            INotEqual | LogicalNotEqual | FOrdNotEqual | FUnordNotEqual => (true, false, true),
            ULessThan | SLessThan | FOrdLessThan | FUnordLessThan => (true, false, false),
            UGreaterThan | SGreaterThan | FOrdGreaterThan | FUnordGreaterThan => {
                (false, false, true)
            }
            ULessThanEqual | SLessThanEqual | FOrdLessThanEqual | FUnordLessThanEqual => {
                (true, true, false)
            }
            UGreaterThanEqual
            | SGreaterThanEqual
            | FOrdGreaterThanEqual
            | FUnordGreaterThanEqual => (false, true, true),
            _ => return None,
        };
        let domain = match op {
            SLessThan | SGreaterThan | SLessThanEqual | SGreaterThanEqual => Domain::Signed,
            _ if op as u32 >= FOrdEqual as u32 => Domain::Float,
            _ => Domain::Unsigned,
        };
        Some(Self { domain, less, equal, greater })
    }

    pub fn negated(self) -> Self {
        Self { less: !self.less, equal: !self.equal, greater: !self.greater, ..self }
    }

    pub fn swapped(self) -> Self {
        Self { less: self.greater, greater: self.less, ..self }
    }

    /// Returns `None` if either is a NaN.
    pub fn holds(self, left: Scalar, right: Scalar) -> Option<bool> {
        let order = match self.domain {
            Domain::Signed => left.signed().cmp(&right.signed()),
            Domain::Unsigned => left.bits.cmp(&right.bits),
            Domain::Float => left.value(self.domain).partial_cmp(&right.value(self.domain))?,
        };
        Some(match order {
            Ordering::Less => self.less,
            Ordering::Equal => self.equal,
            Ordering::Greater => self.greater,
        })
    }
}
