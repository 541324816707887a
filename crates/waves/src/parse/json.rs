//! Parses both generations of umr's JSON.
//!
//! umr saves a reply as `{"request": {..}, "answer": {"waves": [..], "shaders": {..}}}`. The reply
//! to a single step has one `wave` in place of `waves`.
//!
//! The parser is a set of serde visitors rather than derived structs. They store each wave as soon
//! as it is read, so a file that is cut short still gives the waves before the cut.

use super::builder::{CaptureBuilder, ParseError};
use crate::capture::{CaptureScope, WaveCapture};
use crate::shader::{Address, ShaderCode, ShaderKey, WaveShader};
use crate::status::Generation;
use crate::wave::{ComputeUnit, Vgpr, Wave, WaveId};
use serde::de::{
    self, Deserialize, DeserializeSeed, Deserializer, Error as _, MapAccess, SeqAccess, Unexpected,
    Visitor,
};
use shaderdump_format::text::excerpt;
use std::collections::HashMap;
use std::fmt;
use std::io::{BufRead, BufReader, Read};
use std::marker::PhantomData;
use std::rc::Rc;

/// If umr finds no shader, it gives a window of this many bytes around the PC.
const GUESSED_SIZE: u32 = 64;
/// The PC's offset in such a window.
const GUESSED_PC_OFFSET: u32 = 32;

/// What has been read of one reply so far.
#[derive(Default)]
struct Reply {
    builder: CaptureBuilder,
    has_waves: bool,
    /// The error that umr answered with.
    error: Option<String>,
    /// Whether this is the reply to a single step.
    is_step: bool,
    /// The one wave that the request or the answer names.
    single: Option<WaveId>,
    /// The name that each wave gives for its shader. The shaders come later in the file.
    shader_names: Vec<(WaveId, String)>,
    /// The shaders, by those names.
    shaders: HashMap<String, ShaderKey>,
}

/// Reads one reply. `input` starts at an object's `{`, which is on line `first_line` of the file.
pub fn read(input: impl Read, first_line: usize) -> Result<WaveCapture, ParseError> {
    // serde_json reads one byte at a time, which is cheap only directly on a `BufReader`.
    let mut input = BufReader::new(input);
    let mut reply = Reply::default();
    let mut json = serde_json::Deserializer::from_reader(&mut input);
    let result = ReplyVisitor(&mut reply, Level::Reply).deserialize(&mut json);
    match result {
        Err(error) if error.is_io() => return Err(ParseError::Io(error.into())),
        Err(error) => {
            let line = first_line + error.line().saturating_sub(1);
            if !error.is_eof() || reply.builder.capture.waves.is_empty() {
                let cause = cause(&error);
                return Err(match reply.has_waves {
                    true => ParseError::Damaged { line, cause },
                    false => ParseError::NoCapture { line, cause },
                });
            }
            reply.builder.capture.scope = CaptureScope::Partial;
            reply.builder.capture.warnings.push(format!(
                "line {line}: the capture is cut short; waves or shaders are missing"
            ));
        }
        Ok(()) if input.fill_buf()?.trim_ascii_start().starts_with(b"{") => {
            reply
                .builder
                .capture
                .warnings
                .push("only the first reply is read; give each as a file of its own".to_owned());
        }
        Ok(()) => {}
    }
    reply.finish(first_line)
}

/// Words a JSON error without serde_json's line number, which counts from the `{` rather than from
/// the start of the file.
fn cause(error: &serde_json::Error) -> String {
    let text = error.to_string();
    let cause = match text.rsplit_once(" at line ").map_or(&*text, |(cause, _)| cause) {
        "recursion limit exceeded" => "the JSON is nested too deep",
        _ if error.is_eof() => "the JSON ends before its first wave",
        cause => cause,
    };
    format!("{} (column {})", excerpt(cause), error.column())
}

impl Reply {
    /// Links each wave to its shader, and returns the capture. Errors are reported at `line`.
    fn finish(mut self, line: usize) -> Result<WaveCapture, ParseError> {
        if let Some(error) = self.error {
            let cause = format!("umr answered with an error: {}", excerpt(&error));
            return Err(ParseError::Damaged { line, cause });
        }
        let capture = &mut self.builder.capture;
        match self.single {
            Some(id) if self.is_step => capture.scope = CaptureScope::Only(id),
            _ if self.has_waves => {}
            _ => {
                return Err(ParseError::NoCapture {
                    line,
                    cause: "this JSON has no waves".to_owned(),
                });
            }
        }
        for (id, name) in &self.shader_names {
            let (Some(wave), Some(key)) = (capture.waves.get_mut(id), self.shaders.get_mut(name))
            else {
                continue;
            };
            let wave = Rc::make_mut(wave);
            // umr lists a user queue's shader under VMID 0. Move it to the wave's VMID, or the running
            // waves would not be matched with it.
            if key.vmid == 0
                && let Some(vmid) = wave.vmid
                && let Some(shader) = capture.shaders.remove(key)
            {
                key.vmid = vmid;
                capture.shaders.insert(*key, shader);
            }
            (wave.shader, wave.vmid) = (Some(*key), wave.vmid.or(Some(key.vmid)));
            if let Some(shader) = capture.shaders.get_mut(key).map(Rc::make_mut) {
                shader.guessed &=
                    wave.pc.and_then(|pc| key.offset_of(pc)) == Some(GUESSED_PC_OFFSET);
            }
        }
        Ok(self.builder.finish())
    }
}

/// The parts of a [`WaveId`], collected from the keys of a request or of a wave.
#[derive(Default)]
struct SlotKeys {
    se: Option<u16>,
    sa: Option<u16>,
    cu: Option<u16>,
    wgp: Option<u16>,
    simd: Option<u16>,
    wave: Option<u16>,
}

impl SlotKeys {
    /// Reads the next value of `map` if `key` names a part of the id, and otherwise skips it.
    fn read<'de, A: MapAccess<'de>>(&mut self, key: &str, map: &mut A) -> Result<(), A::Error> {
        let part = match key {
            "se" => &mut self.se,
            "sa" | "sh" => &mut self.sa,
            "cu" => &mut self.cu,
            "wgp" => &mut self.wgp,
            "simd_id" => &mut self.simd,
            "wave_id" => &mut self.wave,
            _ => return map.next_value::<Skipped>().map(drop),
        };
        *part = Some(map.next_value::<Number<u16>>()?.0);
        Ok(())
    }

    fn id(&self) -> Option<WaveId> {
        let unit = self.wgp.map(ComputeUnit::Wgp).or(self.cu.map(ComputeUnit::Cu))?;
        Some(WaveId { se: self.se?, sa: self.sa?, unit, simd: self.simd?, wave: self.wave? })
    }
}

/// Which part of a reply a JSON value is.
enum Level {
    /// The whole reply or only its `answer`, since people save either.
    Reply,
    Request,
    Waves,
    Wave,
    Shaders,
    Shader(String),
}

/// Reads one value at a [`Level`] into the [`Reply`].
struct ReplyVisitor<'a>(&'a mut Reply, Level);

impl<'de> DeserializeSeed<'de> for ReplyVisitor<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, from: D) -> Result<(), D::Error> {
        match self.1 {
            Level::Waves => from.deserialize_seq(self),
            _ => from.deserialize_map(self),
        }
    }
}

impl<'de> Visitor<'de> for ReplyVisitor<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if matches!(self.1, Level::Waves) { "a list of waves" } else { "an object" })
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        self.0.has_waves = true;
        while items.next_element_seed(ReplyVisitor(self.0, Level::Wave))?.is_some() {}
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        let Self(reply, level) = self;
        match level {
            Level::Reply => read_reply(reply, map),
            Level::Request => read_request(reply, map),
            Level::Wave | Level::Waves => read_wave(reply, map),
            Level::Shader(name) => read_shader(reply, name, map),
            Level::Shaders => {
                while let Some(name) = map.next_key()? {
                    map.next_value_seed(ReplyVisitor(reply, Level::Shader(name)))?;
                }
                Ok(())
            }
        }
    }
}

fn read_reply<'de, A: MapAccess<'de>>(reply: &mut Reply, mut map: A) -> Result<(), A::Error> {
    while let Some(key) = map.next_key::<String>()? {
        match key.as_str() {
            "request" => map.next_value_seed(ReplyVisitor(reply, Level::Request))?,
            "answer" => map.next_value_seed(ReplyVisitor(reply, Level::Reply))?,
            "waves" => map.next_value_seed(ReplyVisitor(reply, Level::Waves))?,
            "shaders" => map.next_value_seed(ReplyVisitor(reply, Level::Shaders))?,
            "wave" => {
                map.next_value_seed(ReplyVisitor(reply, Level::Wave))?;
                reply.is_step = !reply.has_waves;
                reply.single = reply.builder.capture.waves.keys().next().copied();
            }
            "error" => reply.error = map.next_value()?,
            _ => _ = map.next_value::<Skipped>()?,
        }
    }
    Ok(())
}

fn read_request<'de, A: MapAccess<'de>>(reply: &mut Reply, mut map: A) -> Result<(), A::Error> {
    let mut slot = SlotKeys::default();
    while let Some(key) = map.next_key::<String>()? {
        match key.as_str() {
            "command" => reply.is_step |= map.next_value::<String>()? == "singlestep",
            key => slot.read(key, &mut map)?,
        }
    }
    reply.single = reply.single.or(slot.id());
    Ok(())
}

fn read_wave<'de, A: MapAccess<'de>>(reply: &mut Reply, mut map: A) -> Result<(), A::Error> {
    let (mut slot, mut pc, mut shader) = (SlotKeys::default(), None, None);
    let (mut threads, mut sgprs, mut rows) =
        (Vec::<bool>::new(), Vec::new(), Vec::<VgprRow>::new());
    let mut ttmps: Vec<u32> = Vec::new();
    let mut registers: Vec<(String, Entries<Number<u32>>)> = Vec::new();
    while let Some(key) = map.next_key::<String>()? {
        match key.as_str() {
            "PC" => pc = Some(Address(map.next_value::<Number<u64>>()?.0)),
            "shader" => shader = map.next_value::<Option<String>>()?,
            "threads" => threads = map.next_value()?,
            "sgpr" => sgprs = words(map.next_value()?),
            "extra_sgpr" => ttmps = words(map.next_value()?),
            "vgpr" => rows = map.next_value()?,
            "registers" => registers.extend(map.next_value::<Entries<_>>()?.0),
            "status" | "hw_id" | "gpr_alloc" => registers.push((key, map.next_value()?)),
            "wave_inst_dw0" | "wave_inst_dw1" => {
                registers.push((key, Entries(vec![("raw".to_owned(), map.next_value()?)])));
            }
            key => slot.read(key, &mut map)?,
        }
    }

    const NO_ID: &str = "a wave lacks one of se, sa or sh, cu or wgp, simd_id and wave_id";
    let mut wave = Wave::new(slot.id().ok_or_else(|| A::Error::custom(NO_ID))?);
    wave.pc = Some(pc.ok_or_else(|| A::Error::missing_field("PC"))?);
    if let Some(row) = rows.first() {
        wave.lanes = row.lanes;
    } else if !threads.is_empty() {
        wave.lanes = threads.len();
    }
    if threads.len() > Wave::MAX_LANES || rows.iter().any(|row| row.lanes != wave.lanes) {
        return Err(A::Error::custom("a wave has over 64 threads, or VGPRs of unequal lengths"));
    }
    if !threads.is_empty() {
        wave.exec = Some(threads.iter().rev().fold(0, |mask, &live| mask << 1 | u64::from(live)));
    }
    wave.sgprs = sgprs;
    wave.vgprs = rows.into_iter().map(|row| row.vgpr).collect();
    for (name, Entries(fields)) in registers {
        let index = reply.builder.register(&mut wave, &name, None).map_err(A::Error::custom)?;
        let register = &mut wave.registers[index];
        for (field, Number(value)) in fields {
            match field.as_str() {
                "raw" | "value" => register.value = Some(value),
                field => reply.builder.field(register, field, value),
            }
        }
    }
    // The reply to a single step says `cu` on any chip, but `HW_ID2` means gfx10 or later.
    if matches!(wave.id.unit, ComputeUnit::Cu(_)) && wave.register("HW_ID2").is_some() {
        wave.id = wave.id.with_other_unit_name();
    }
    // On gfx8 the trap handler's two addresses come before its registers.
    let addresses = if wave.generation() == Generation::Gfx8 { 4 } else { 0 };
    wave.ttmps = ttmps.into_iter().skip(addresses).collect();
    if let Some(name) = shader {
        reply.shader_names.push((wave.id, name));
    }
    reply.builder.add(wave);
    Ok(())
}

fn read_shader<'de, A: MapAccess<'de>>(
    reply: &mut Reply,
    name: String,
    mut map: A,
) -> Result<(), A::Error> {
    // The name is the exact address in hex, whereas the key `address` went through a double.
    let mut address = u64::from_str_radix(&name, 16).ok();
    let (mut vmid, mut opcodes) = (0, Vec::new());
    while let Some(key) = map.next_key::<String>()? {
        match key.as_str() {
            "address" => address = address.or(Some(map.next_value::<Number<u64>>()?.0)),
            "vmid" => vmid = map.next_value::<Number<u32>>()?.0,
            "opcodes" => opcodes = words(map.next_value()?),
            _ => _ = map.next_value::<Skipped>()?,
        }
    }
    let address = Address(address.ok_or_else(|| A::Error::missing_field("address"))?);
    let size = u32::try_from(opcodes.len() * 4).ok().filter(|&size| size > 0);
    // `Reply::finish` clears `guessed` if a wave's PC is not at `GUESSED_PC_OFFSET`.
    let shader =
        WaveShader { size, guessed: size == Some(GUESSED_SIZE), code: ShaderCode::Words(opcodes) };
    let key = ShaderKey { vmid, address };
    reply.builder.capture.shaders.insert(key, Rc::new(shader));
    reply.shaders.insert(name, key);
    Ok(())
}

/// An unsigned number. umr's JSON libraries may write a large one as a float, and a 32-bit word as
/// a negative number.
#[derive(Clone, Copy)]
struct Number<T>(T);

impl<'de, T: TryFrom<u64>> Deserialize<'de> for Number<T> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_u64(NumberVisitor(PhantomData))
    }
}

struct NumberVisitor<T>(PhantomData<T>);

impl<T: TryFrom<u64>> Visitor<'_> for NumberVisitor<T> {
    type Value = Number<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a whole number of {} bits", size_of::<T>() * 8)
    }

    fn visit_u64<E: de::Error>(self, value: u64) -> Result<Self::Value, E> {
        let number = T::try_from(value).map(Number);
        number.map_err(|_| E::invalid_value(Unexpected::Unsigned(value), &self))
    }

    fn visit_i64<E: de::Error>(self, value: i64) -> Result<Self::Value, E> {
        let word =
            i32::try_from(value).ok().and_then(|word| T::try_from((word as u32).into()).ok());
        word.map(Number).ok_or_else(|| E::invalid_value(Unexpected::Signed(value), &self))
    }

    fn visit_f64<E: de::Error>(self, value: f64) -> Result<Self::Value, E> {
        if value.fract() != 0.0 || !(0.0..u64::MAX as f64).contains(&value) {
            return Err(E::invalid_value(Unexpected::Float(value), &self));
        }
        self.visit_u64(value as u64)
    }
}

fn words(numbers: Vec<Number<u32>>) -> Vec<u32> {
    numbers.into_iter().map(|number| number.0).collect()
}

/// One vector register, and the number of lanes that the JSON gave for it.
struct VgprRow {
    vgpr: Vgpr,
    lanes: usize,
}

impl<'de> Deserialize<'de> for VgprRow {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let lanes = words(Vec::deserialize(from)?);
        if !(1..=Wave::MAX_LANES).contains(&lanes.len()) {
            return Err(de::Error::invalid_length(lanes.len(), &"1 to 64 lanes"));
        }
        Ok(Self { vgpr: Vgpr::new(&lanes), lanes: lanes.len() })
    }
}

/// An object's entries in the order of the file.
struct Entries<T>(Vec<(String, T)>);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Entries<T> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_map(Self(Vec::new()))
    }
}

impl<'de, T: Deserialize<'de>> Visitor<'de> for Entries<T> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(entry) = map.next_entry()? {
            self.0.push(entry);
        }
        Ok(self)
    }
}

/// Any value, which is dropped. Unlike `IgnoredAny`, it obeys serde_json's limit on nesting.
struct Skipped;

impl<'de> Deserialize<'de> for Skipped {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_any(Self)
    }
}

macro_rules! skip_scalars {
    ($($method:ident($($kind:ty)?)),*) => {$(
        fn $method<E>(self $(, _: $kind)?) -> Result<Self, E> {
            Ok(self)
        }
    )*};
}

impl<'de> Visitor<'de> for Skipped {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any value")
    }

    skip_scalars! {
        visit_unit(), visit_bool(bool), visit_u64(u64), visit_i64(i64), visit_f64(f64), visit_str(&str)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self, A::Error> {
        while items.next_element::<Self>()?.is_some() {}
        Ok(self)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self, A::Error> {
        while map.next_entry::<Self, Self>()?.is_some() {}
        Ok(self)
    }
}
