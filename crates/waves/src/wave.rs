//! One wave, the same from every format.

use super::shader::{Address, ShaderKey};
use serde::{Serialize, Serializer};
use std::fmt;
use std::rc::Rc;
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

/// In upper case, without umr's prefixes. A thin pointer, since a capture holds millions.
pub type RegisterName = Rc<String>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Register {
    pub name: RegisterName,
    /// `None` if umr could not read it, or gave only its fields.
    pub value: Option<u32>,
    /// Those that the capture spells out.
    pub fields: Vec<(RegisterName, u32)>,
}

/// A vector register. Folding the uniform ones keeps a JSON capture of zeros small in memory.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Vgpr {
    Uniform(u32),
    Lanes(Box<[u32]>),
}

impl Vgpr {
    pub fn new(lanes: &[u32]) -> Self {
        match lanes {
            [first, rest @ ..] if rest.iter().all(|lane| lane == first) => Self::Uniform(*first),
            _ => Self::Lanes(lanes.into()),
        }
    }

    /// The values of the first `lanes` lanes.
    pub fn values(&self, lanes: usize) -> Vec<u32> {
        match self {
            Self::Uniform(value) => vec![*value; lanes],
            Self::Lanes(values) => values.iter().copied().take(lanes).collect(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Wave {
    pub id: WaveId,
    /// `None` if umr could not read it.
    pub pc: Option<Address>,
    pub vmid: Option<u32>,
    /// 32 or 64.
    pub lanes: usize,
    /// A bit for each active thread.
    pub exec: Option<u64>,
    pub shader: Option<ShaderKey>,
    /// The instruction registers disassembled, where no listing holds the PC.
    pub instruction: Option<Rc<str>>,
    pub registers: Vec<Register>,
    pub sgprs: Vec<u32>,
    /// The trap handler's scalar registers.
    pub ttmps: Vec<u32>,
    pub vgprs: Vec<Vgpr>,
}

impl Wave {
    pub const MAX_LANES: usize = 64;

    pub fn new(id: WaveId) -> Self {
        Self {
            id,
            pc: None,
            vmid: None,
            lanes: Self::MAX_LANES,
            exec: None,
            shader: None,
            instruction: None,
            registers: Vec::new(),
            sgprs: Vec::new(),
            ttmps: Vec::new(),
            vgprs: Vec::new(),
        }
    }

    pub fn register(&self, name: &str) -> Option<&Register> {
        self.registers.iter().find(|register| *register.name == name)
    }

    pub fn value(&self, register: &str) -> Option<u32> {
        self.register(register)?.value
    }

    /// The words at the PC as the hardware holds them. gfx11 and later give none.
    pub fn instruction_words(&self) -> Vec<u32> {
        ["INST_DW0", "INST_DW1"].into_iter().map_while(|name| self.value(name)).collect()
    }

    pub fn active_threads(&self) -> Option<u32> {
        self.exec.map(u64::count_ones)
    }

    /// A lane counts as active if the capture does not say.
    pub fn is_active(&self, lane: usize) -> bool {
        self.exec.is_none_or(|exec| exec >> lane & 1 == 1)
    }
}
