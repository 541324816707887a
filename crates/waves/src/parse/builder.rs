//! What the text parser and the JSON parser share: their error, and the building of a capture.

use crate::capture::WaveCapture;
use crate::shader::Address;
use crate::wave::{Register, RegisterName, Wave, WaveId};
use shaderdump_format::text::counted;
use std::collections::HashMap;
use std::rc::Rc;
use std::{fmt, io};

/// How to take a capture, for use in messages. The ring's name depends on the chip.
pub const CAPTURE_COMMAND: &str =
    "`umr -O bits,halt_waves -wa gfx_0.0.0` (before gfx10, the ring is `gfx`)";

/// Why the input gave no capture. Lines count from 1.
#[derive(Debug)]
pub enum ParseError {
    /// The input holds no wave, so it is probably some other kind of file.
    NoCapture {
        line: usize,
        cause: String,
    },
    /// The input is a capture, but cannot be read past `line`.
    Damaged {
        line: usize,
        cause: String,
    },
    Io(io::Error),
}

impl fmt::Display for ParseError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoCapture { line, cause } => write!(
                f,
                "line {line}: {cause}; a capture is umr's JSON reply to `waves`, or the output \
                 of {CAPTURE_COMMAND}"
            ),
            Self::Damaged { line, cause } => write!(f, "line {line}: {cause}"),
            Self::Io(error) => error.fmt(f),
        }
    }
}

impl std::error::Error for ParseError {}

impl From<io::Error> for ParseError {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}

/// Far more registers than any chip has. The limit bounds the linear searches by name.
const MAX_REGISTERS: usize = 256;

/// Collects the waves that a parser finds, and normalises their registers.
#[derive(Default)]
pub struct CaptureBuilder {
    pub capture: WaveCapture,
    /// Interned names, keyed by their spelling in the capture.
    register_names: HashMap<String, RegisterName>,
    field_names: HashMap<String, RegisterName>,
    /// The first id that occurred twice, and the number of repeats of all ids.
    repeated: Option<(WaveId, usize)>,
}

fn intern(
    names: &mut HashMap<String, RegisterName>,
    spelling: &str,
    name: fn(&str) -> String,
) -> RegisterName {
    if let Some(known) = names.get(spelling) {
        return known.clone();
    }
    names.entry(spelling.to_owned()).or_insert(Rc::new(name(spelling))).clone()
}

/// Normalises a register's name: `ixSQ_WAVE_STATUS`, `Wave_Status` and `status` all give `STATUS`.
fn register_name(spelling: &str) -> String {
    let upper = spelling.to_ascii_uppercase();
    match upper.split_once("WAVE_").map_or(&*upper, |(_, name)| name) {
        "GPRALLOC" => "GPR_ALLOC",
        "LDSALLOC" => "LDS_ALLOC",
        "IBSTS" | "IBSTS1" => "IB_STS",
        "IBSTS2" => "IB_STS2",
        name => name,
    }
    .to_owned()
}

impl CaptureBuilder {
    /// Sets a register of `wave`, adding it if it is new, and returns its index in
    /// `wave.registers`.
    pub fn register(
        &mut self,
        wave: &mut Wave,
        spelling: &str,
        value: Option<u32>,
    ) -> Result<usize, &'static str> {
        let name = intern(&mut self.register_names, spelling, register_name);
        let known = wave.registers.iter().position(|register| register.name == name);
        let index = known.unwrap_or(wave.registers.len());
        if index == MAX_REGISTERS {
            return Err("this wave has more registers than any GPU");
        }
        if known.is_none() {
            wave.registers.push(Register { name, value: None, fields: Vec::new() });
        }
        wave.registers[index].value = value;
        Ok(index)
    }

    /// Adds a bit field to `register`.
    pub fn field(&mut self, register: &mut Register, spelling: &str, value: u32) {
        let name = intern(&mut self.field_names, spelling, str::to_ascii_uppercase);
        register.fields.push((name, value));
    }

    /// Adds a complete wave. It replaces an earlier wave with the same id.
    pub fn add(&mut self, mut wave: Wave) {
        for register in &mut wave.registers {
            if is_unread(register) {
                // The register's fields are bits of `UNREAD_MARKER`, and would look like faults.
                register.value = None;
                register.fields.clear();
            }
            register.fields.shrink_to_fit();
        }
        wave.registers.shrink_to_fit();
        wave.sgprs.shrink_to_fit();
        wave.vgprs.shrink_to_fit();
        if wave.pc.is_some_and(is_unread_pc) {
            wave.pc = None;
        }
        wave.derive_from_registers();
        if let Some(earlier) = self.capture.waves.insert(wave.id, Rc::new(wave)) {
            self.repeated.get_or_insert((earlier.id, 0)).1 += 1;
        }
    }

    pub fn finish(mut self) -> WaveCapture {
        if let Some((first, count)) = self.repeated {
            self.capture.warnings.push(format!(
                "{first} is there more than once (repeated ids in all: {count}), and the last is \
                 kept; to compare captures, give each as a file of its own"
            ));
        }
        let unreadable = self.capture.waves.values().filter(|wave| wave.may_hide_a_fault());
        if let Some(first) = unreadable.clone().next() {
            self.capture.warnings.push(format!(
                "umr could not read the exception flags of {}, such as {}, so a fault there does \
                 not show",
                counted(unreadable.count(), "halted wave"),
                first.id,
            ));
        }
        self.capture.assign_shaders();
        self.capture
    }
}

/// What the hardware answers to a read that it cannot serve.
const UNREAD_MARKER: u32 = 0xbebe_beef;

/// Returns the bits of `register` that every chip has. Only the registers that decide a wave's
/// state and shader have an entry.
fn common_bits(register: &str) -> u32 {
    match register {
        "STATUS" => 0x0001_4e60,
        "STATE_PRIV" => 0x0000_fe00,
        "TRAPSTS" | "EXCP_FLAG_PRIV" => 0x0000_0dff,
        "HW_ID2" => 0x0f1f_733f,
        _ => u32::MAX,
    }
}

/// Whether the register holds `UNREAD_MARKER` rather than a real value.
///
/// On some chips the marker has been through the register's mask, so the bits that the register
/// lacks are 0. gfx11's `TRAPSTS` then reads `101ebcef`, which as a value would mean an illegal
/// instruction and a memory fault.
///
/// Masks differ by chip, and a capture does not name its chip. But a masked marker has no bit that
/// the marker lacks, and equals the marker in the `common_bits`. No real wave is in such a state,
/// which would mean, for example, seven kinds of exception at once.
fn is_unread(register: &Register) -> bool {
    register.value.is_some_and(|value| {
        value & !UNREAD_MARKER == 0 && (value ^ UNREAD_MARKER) & common_bits(&register.name) == 0
    })
}

/// Whether either half of `pc` is `UNREAD_MARKER`. umr's JSON joins the halves without checking
/// them.
fn is_unread_pc(pc: Address) -> bool {
    [pc.0 as u32, (pc.0 >> 32) as u32].contains(&UNREAD_MARKER)
}
