//! Reads and prints numeric literals, whose width and meaning come from a type.
//!
//! Two numbers of one type print alike only if their bits are equal: zeros keep their sign, and a
//! NaN shows its sign and payload.

use rspirv::spirv::FPEncoding;
use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum NumberType {
    Unsigned { width: u32 },
    Signed { width: u32 },
    Float(FloatFormat),
}

/// The layout of a float: a sign bit, then `exponent` bits, then `fraction` bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FloatFormat {
    exponent: u32,
    fraction: u32,
}

impl FloatFormat {
    const SINGLE: Self = Self { exponent: 8, fraction: 23 };
    const DOUBLE: Self = Self { exponent: 11, fraction: 52 };
    /// This 8-bit format has no infinities, and uses their exponent for more numbers.
    const E4M3: Self = Self { exponent: 4, fraction: 3 };

    fn write(self, f: &mut fmt::Formatter<'_>, bits: u64) -> fmt::Result {
        let sign = if bits >> (self.exponent + self.fraction) == 1 { "-" } else { "" };
        let (exponent, fraction) =
            (low_bits(bits >> self.fraction, self.exponent), low_bits(bits, self.fraction));
        let is_special = exponent == low_bits(u64::MAX, self.exponent)
            && (self != Self::E4M3 || fraction == low_bits(u64::MAX, self.fraction));
        match self {
            _ if is_special && fraction == 0 => write!(f, "{sign}inf"),
            _ if is_special => write!(f, "{sign}nan({fraction:#x})"),
            Self::DOUBLE => write!(f, "{:?}", f64::from_bits(bits)),
            Self::SINGLE => write!(f, "{:?}", f32::from_bits(bits as u32)),
            // An `f32` holds every value of the narrower formats exactly.
            _ => {
                let significand = fraction | u64::from(exponent != 0) << self.fraction;
                let bias = (1 << (self.exponent - 1)) - 1;
                let scale = exponent.max(1) as i32 - bias - self.fraction as i32;
                write!(f, "{sign}{:?}", (significand as f64 * 2_f64.powi(scale)) as f32)
            }
        }
    }
}

/// Keeps the lowest `count` bits. `count` must be from 1 to 64.
fn low_bits(bits: u64, count: u32) -> u64 {
    bits & (u64::MAX >> (64 - count))
}

fn sign_extended(bits: u64, width: u32) -> i64 {
    (bits << (64 - width)) as i64 >> (64 - width)
}

impl NumberType {
    /// Reads the operands of an `OpTypeInt`, after its result.
    pub fn integer(operands: &[u32]) -> Option<Self> {
        match *operands {
            [width @ 1..=64, 0] => Some(Self::Unsigned { width }),
            [width @ 1..=64, 1] => Some(Self::Signed { width }),
            _ => None,
        }
    }

    /// Reads the operands of an `OpTypeFloat`, after its result.
    pub fn float(operands: &[u32]) -> Option<Self> {
        let format = match *operands {
            [16] => FloatFormat { exponent: 5, fraction: 10 },
            [32] => FloatFormat::SINGLE,
            [64] => FloatFormat::DOUBLE,
            [width, encoding] => match (width, FPEncoding::from_u32(encoding)?) {
                (16, FPEncoding::BFloat16KHR) => FloatFormat { exponent: 8, fraction: 7 },
                (8, FPEncoding::Float8E4M3EXT) => FloatFormat::E4M3,
                (8, FPEncoding::Float8E5M2EXT) => FloatFormat { exponent: 5, fraction: 2 },
                _ => return None,
            },
            _ => return None,
        };
        Some(Self::Float(format))
    }

    fn width(self) -> u32 {
        match self {
            Self::Unsigned { width } | Self::Signed { width } => width,
            Self::Float(FloatFormat { exponent, fraction }) => 1 + exponent + fraction,
        }
    }

    /// Returns how many words a literal of this type takes.
    pub fn words(self) -> usize {
        self.width().div_ceil(32) as usize
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Number {
    of: NumberType,
    bits: u64,
}

impl Number {
    /// Reads a literal of the type `of`. Returns `None` unless the bits above the type's width are
    /// zero or, for a signed type, repeat the sign.
    pub(super) fn new(of: NumberType, words: &[u32]) -> Option<Self> {
        let stored = words.iter().rev().fold(0, |high, word| high << 32 | u64::from(*word));
        let bits = low_bits(stored, of.width());
        let proper = match of {
            NumberType::Signed { width } => {
                low_bits(sign_extended(bits, width) as u64, 32 * of.words() as u32)
            }
            _ => bits,
        };
        (stored == proper).then_some(Self { of, bits })
    }

    /// Reads a 32-bit float.
    pub(super) fn single(bits: u32) -> Self {
        Self { of: NumberType::Float(FloatFormat::SINGLE), bits: bits.into() }
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.of {
            NumberType::Unsigned { .. } => write!(f, "{}", self.bits),
            NumberType::Signed { width } => write!(f, "{}", sign_extended(self.bits, width)),
            NumberType::Float(format) => format.write(f, self.bits),
        }
    }
}
