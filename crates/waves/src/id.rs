//! A wave's place in the hardware, which is its identity.

use serde::{Serialize, Serializer};
use std::fmt;
use std::str::FromStr;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum ComputeUnit {
    /// A compute unit, before gfx10.
    Cu(u16),
    /// A workgroup processor, from gfx10 on.
    Wgp(u16),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct WaveId {
    pub se: u16,
    pub sa: u16,
    pub unit: ComputeUnit,
    pub simd: u16,
    pub wave: u16,
}

impl WaveId {
    /// The same place, with its unit called by the other name.
    pub(super) fn respelt(self) -> Self {
        let unit = match self.unit {
            ComputeUnit::Cu(number) => ComputeUnit::Wgp(number),
            ComputeUnit::Wgp(number) => ComputeUnit::Cu(number),
        };
        Self { unit, ..self }
    }
}

impl fmt::Display for WaveId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { se, sa, unit, simd, wave } = self;
        let (kind, unit) = match unit {
            ComputeUnit::Cu(number) => ("cu", number),
            ComputeUnit::Wgp(number) => ("wgp", number),
        };
        write!(f, "se{se}.sa{sa}.{kind}{unit}.simd{simd}.wave{wave}")
    }
}

impl FromStr for WaveId {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.trim().to_ascii_lowercase();
        let number = |part: &str, prefix: &str| part.strip_prefix(prefix)?.parse().ok();
        let parse = || {
            let [se, sa, unit, simd, wave] = text.split('.').collect::<Vec<_>>()[..] else {
                return None;
            };
            Some(Self {
                se: number(se, "se")?,
                sa: number(sa, "sa").or(number(sa, "sh"))?,
                unit: number(unit, "cu")
                    .map(ComputeUnit::Cu)
                    .or(number(unit, "wgp").map(ComputeUnit::Wgp))?,
                simd: number(simd, "simd")?,
                wave: number(wave, "wave")?,
            })
        };
        parse().ok_or("a wave's id is like se0.sa0.cu2.simd0.wave0 or se0.sa0.wgp1.simd0.wave0")
    }
}

impl Serialize for WaveId {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.collect_str(self)
    }
}
