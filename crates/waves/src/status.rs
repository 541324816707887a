//! Decodes a wave's status registers: whether the wave is halted, and whether it has faulted.
//!
//! The bits move between generations of chips, and no capture names its chip. So if a capture lists
//! a register's fields, those are used. The tables here serve for registers that come as a bare
//! value.

use super::shader::Address;
use super::wave::{ComputeUnit, Register, Wave};
use serde::{Serialize, Serializer};

/// The fields of a register, each as its name, lowest bit and width.
type BitFields = &'static [(&'static str, u32, u32)];

const STATUS: BitFields = &[
    ("SCC", 0, 1),
    ("PRIV", 5, 1),
    ("TRAP_EN", 6, 1),
    ("EXPORT_RDY", 8, 1),
    ("EXECZ", 9, 1),
    ("VCCZ", 10, 1),
    ("IN_TG", 11, 1),
    ("IN_BARRIER", 12, 1),
    ("HALT", 13, 1),
    ("TRAP", 14, 1),
    ("VALID", 16, 1),
    ("ECC_ERR", 17, 1),
    ("SKIP_EXPORT", 18, 1),
    ("MUST_EXPORT", 27, 1),
    // gfx8 has a harmless flag in this bit. The field comes last so that `bit_fields` can drop it.
    ("FATAL_HALT", 23, 1),
];

const GFX12_STATUS: BitFields = &[
    ("PRIV", 5, 1),
    ("TRAP_EN", 6, 1),
    ("EXECZ", 9, 1),
    ("VCCZ", 10, 1),
    ("TRAP", 14, 1),
    ("VALID", 16, 1),
    ("FATAL_HALT", 23, 1),
    ("WAVE64", 29, 1),
];

/// The bit of `TRAPSTS.EXCP` for a memory violation. The lower bits are harmless floating-point
/// flags.
const EXCP_MEM_VIOL: u32 = 1 << 8;

/// A fault or trap that a wave's registers show. The variants are ordered from most to least
/// serious.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum WaveFault {
    MemoryViolation,
    /// An address could not be translated, and retrying (XNACK) did not help.
    MemoryFault,
    /// The wave read memory that is marked as corrupt.
    Poisoned,
    IllegalInstruction,
    EccError,
    FatalHalt,
    Trapped,
}

impl WaveFault {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::MemoryViolation => "memory violation",
            Self::MemoryFault => "memory fault",
            Self::Poisoned => "memory fault (poison)",
            Self::IllegalInstruction => "illegal instruction",
            Self::EccError => "ECC error",
            Self::FatalHalt => "fatal halt",
            Self::Trapped => "trapped",
        }
    }
}

impl Serialize for WaveFault {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.serialize_str(self.as_str())
    }
}

/// The families of chips whose registers differ.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Generation {
    Gfx8,
    /// This includes gfx8 in umr's older formats, which print the same registers for both.
    Gfx9,
    Gfx10,
    Gfx11,
    Gfx12,
}

impl Wave {
    /// Infers the chip's generation from which registers the wave has.
    pub(crate) fn generation(&self) -> Generation {
        let has = |name: &str| self.register(name).is_some();
        match self.id.unit {
            _ if has("STATE_PRIV") => Generation::Gfx12,
            ComputeUnit::Cu(_) if has("TBA_LO") && has("MODE") => Generation::Gfx8,
            ComputeUnit::Cu(_) => Generation::Gfx9,
            // umr's older formats print `INST_DW0` as 0 for a chip that lacks the register.
            ComputeUnit::Wgp(_) if has("INST_DW0") && self.value("INST_DW0") != Some(0) => {
                Generation::Gfx10
            }
            ComputeUnit::Wgp(_) => Generation::Gfx11,
        }
    }

    fn bit_fields(&self, register: &str) -> BitFields {
        match register {
            "STATUS" => match self.generation() {
                Generation::Gfx8 => &STATUS[..STATUS.len() - 1],
                Generation::Gfx9 | Generation::Gfx10 | Generation::Gfx11 => STATUS,
                Generation::Gfx12 => GFX12_STATUS,
            },
            "STATE_PRIV" => &[("SCC", 9, 1), ("HALT", 14, 1), ("POISON_ERR", 15, 1)],
            "TRAPSTS" => &[("EXCP", 0, 9), ("ILLEGAL_INST", 11, 1), ("XNACK_ERROR", 28, 1)],
            "EXCP_FLAG_PRIV" => {
                &[("MEM_VIOL", 4, 1), ("ILLEGAL_INST", 6, 1), ("XNACK_ERROR", 12, 1)]
            }
            "HW_ID" if matches!(self.id.unit, ComputeUnit::Cu(_)) => &[("VM_ID", 20, 4)],
            "HW_ID2" => &[("VM_ID", 24, 4)],
            "IB_STS2" => &[("WAVE64", 11, 1)],
            _ => &[],
        }
    }

    /// Splits the register's value into the fields that `bit_fields` knows.
    fn decoded(&self, register: &Register) -> impl Iterator<Item = (&'static str, u32)> + use<> {
        let value = register.value;
        let bit_fields = self.bit_fields(&register.name).iter();
        bit_fields
            .filter_map(move |&(name, low, width)| Some((name, value? >> low & !(!0 << width))))
    }

    /// Returns the fields of one of this wave's registers: those that the capture lists, or else
    /// those that can be decoded from the value.
    pub fn fields<'a>(&self, register: &'a Register) -> Vec<(&'a str, u32)> {
        if register.fields.is_empty() {
            return self.decoded(register).collect();
        }
        register.fields.iter().map(|(name, value)| (name.as_str(), *value)).collect()
    }

    /// Returns the field `name` from the first of `registers` that has it.
    pub(crate) fn field(&self, registers: &[&str], name: &str) -> Option<u32> {
        for register in registers.iter().filter_map(|name| self.register(name)) {
            if let Some((_, value)) = register.fields.iter().find(|(field, _)| **field == name) {
                return Some(*value);
            }
            // umr's older formats list only some fields of TRAPSTS, so the rest are decoded here.
            // If the listed fields of STATUS lack `name`, the chip uses that bit for something else.
            let may_decode = register.fields.is_empty() || *register.name != "STATUS";
            if may_decode
                && let Some((_, value)) = self.decoded(register).find(|&(field, _)| field == name)
            {
                return Some(value);
            }
        }
        None
    }

    fn flag(&self, name: &str) -> bool {
        let registers = ["STATUS", "STATE_PRIV", "TRAPSTS", "EXCP_FLAG_PRIV"];
        self.field(&registers, name).is_some_and(|value| value != 0)
    }

    pub fn is_halted(&self) -> bool {
        self.flag("HALT") || self.flag("FATAL_HALT")
    }

    /// Returns the most serious fault that the registers show.
    pub fn fault(&self) -> Option<WaveFault> {
        let exceptions = self.field(&["TRAPSTS"], "EXCP").unwrap_or(0);
        // umr's register tables have two spellings for each of the first two faults.
        let any = |names: [&str; 2]| names.into_iter().any(|name| self.flag(name));
        let is_violation = exceptions & EXCP_MEM_VIOL != 0 || any(["MEM_VIOL", "MEMVIOL"]);
        let found = [
            (WaveFault::MemoryViolation, is_violation),
            (WaveFault::MemoryFault, any(["XNACK_ERROR", "UTC_ERROR"])),
            (WaveFault::Poisoned, self.flag("POISON_ERR")),
            (WaveFault::IllegalInstruction, self.flag("ILLEGAL_INST")),
            (WaveFault::EccError, self.flag("ECC_ERR")),
            (WaveFault::FatalHalt, self.flag("FATAL_HALT")),
            (WaveFault::Trapped, self.flag("TRAP") || self.is_in_trap_handler()),
        ];
        found.into_iter().find_map(|(fault, holds)| holds.then_some(fault))
    }

    /// A trap handler runs with `PRIV` set. On gfx11 ordinary waves do too, so the bit proves
    /// nothing there.
    fn is_in_trap_handler(&self) -> bool {
        self.flag("PRIV") && self.flag("TRAP_EN") && self.generation() != Generation::Gfx11
    }

    /// Whether the wave is halted and shows no fault, but umr could not read the register that
    /// would show one.
    pub(crate) fn may_hide_a_fault(&self) -> bool {
        let flags = self.register("TRAPSTS").or_else(|| self.register("EXCP_FLAG_PRIV"));
        flags.is_some_and(|flags| flags.value.is_none() && flags.fields.is_empty())
            && self.is_halted()
            && self.fault().is_none()
    }

    /// Returns the wave's state in a word or two, for display.
    pub fn state(&self) -> &'static str {
        match self.fault() {
            Some(fault) => fault.as_str(),
            None if self.is_halted() => "halted",
            None if self.field(&["STATUS"], "VALID").is_none() => "unread",
            None => "not halted",
        }
    }

    pub(crate) fn vm_id(&self) -> Option<u32> {
        self.field(&["HW_ID2", "HW_ID"], "VM_ID")
    }

    /// Completes `pc`, `vmid`, `lanes` and `exec` from the registers.
    pub(crate) fn derive_from_registers(&mut self) {
        let pair =
            |high, low| Some(u64::from(self.value(high)?) << 32 | u64::from(self.value(low)?));
        let (pc, exec) = (pair("PC_HI", "PC_LO"), pair("EXEC_HI", "EXEC_LO"));
        self.pc = self.pc.or(pc.map(Address));
        self.vmid = self.vm_id().or(self.vmid);
        // umr prints 64 lanes even for a wave of 32.
        if self.field(&["IB_STS2", "STATUS"], "WAVE64") == Some(0) {
            self.lanes = self.lanes.min(32);
        }
        self.exec =
            self.exec.or(exec).map(|exec| exec & u64::MAX >> (Self::MAX_LANES - self.lanes));
    }
}
