//! A wave's identity and registers, in one shape for all of umr's formats.

use super::shader::{Address, ShaderKey};
use serde::{Serialize, Serializer};
use std::fmt;
use std::rc::Rc;
use std::str::FromStr;

/// The block of hardware that holds a wave's SIMD, and its number within the shader array.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum ComputeUnit {
    /// A compute unit, before gfx10.
    Cu(u16),
    /// A workgroup processor, from gfx10 on.
    Wgp(u16),
}

/// The hardware slot that a wave occupies, which is the only identity that a wave has.
///
/// The text form is umr's, such as `se0.sa0.cu2.simd0.wave0`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct WaveId {
    /// The shader engine.
    pub se: u16,
    /// The shader array, which umr also calls `sh`.
    pub sa: u16,
    pub unit: ComputeUnit,
    pub simd: u16,
    pub wave: u16,
}

impl WaveId {
    /// Returns the same slot, with `cu` in place of `wgp` or the reverse.
    pub(crate) fn with_other_unit_name(self) -> Self {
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

/// The name of a register or of a field, in upper case and without umr's prefixes.
///
/// A capture holds millions of names, so this is a thin pointer rather than an `Rc<str>`.
pub type RegisterName = Rc<String>;

/// A status or control register, such as `STATUS` or `PC_LO`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Register {
    pub name: RegisterName,
    /// `None` if umr could not read the register, or gave only its `fields`.
    pub value: Option<u32>,
    /// The bit fields that the capture lists. [`Wave::fields`] decodes `value` if there are none.
    pub fields: Vec<(RegisterName, u32)>,
}

/// A vector register. Storing equal lanes once keeps a JSON capture full of zeros small in memory.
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

    /// Returns the values of the first `lanes` lanes.
    pub fn values(&self, lanes: usize) -> Vec<u32> {
        match self {
            Self::Uniform(value) => vec![*value; lanes],
            Self::Lanes(values) => values.iter().copied().take(lanes).collect(),
        }
    }
}

/// One wave, as one capture saw it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Wave {
    pub id: WaveId,
    /// `None` if umr could not read the PC.
    pub pc: Option<Address>,
    /// The GPU address space of the wave's process.
    pub vmid: Option<u32>,
    /// The wave's size: 32 or 64.
    pub lanes: usize,
    /// The execution mask, with a bit set for each active thread.
    pub exec: Option<u64>,
    /// The entry of `WaveCapture::shaders` that the wave is running.
    pub shader: Option<ShaderKey>,
    /// The disassembly of `INST_DW0` and `INST_DW1`. It is filled in only if no shader's code
    /// covers the PC.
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

    /// Returns the words at the PC from the wave's instruction registers, which gfx11 and later
    /// lack.
    pub fn instruction_words(&self) -> Vec<u32> {
        ["INST_DW0", "INST_DW1"].into_iter().map_while(|name| self.value(name)).collect()
    }

    pub fn active_threads(&self) -> Option<u32> {
        self.exec.map(u64::count_ones)
    }

    /// Whether the thread in `lane` is active. Every lane counts as active if the capture has no
    /// `exec`.
    pub fn is_active(&self, lane: usize) -> bool {
        self.exec.is_none_or(|exec| exec >> lane & 1 == 1)
    }
}
