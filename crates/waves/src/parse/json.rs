//! Both generations of umr's JSON. Each wave is kept as it is read, so a cut loses only the rest.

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

/// With no shader found, umr gives 64 bytes from 32 before the PC.
const GUESSED: (Option<u32>, Option<u32>) = (Some(64), Some(32));

#[derive(Default)]
struct Reply {
    builder: CaptureBuilder,
    has_waves: bool,
    error: Option<String>,
    is_step: bool,
    /// The wave that the request or the answer singles out.
    single: Option<WaveId>,
    /// Waves name shaders by these keys, which come later in the file.
    wanted: Vec<(WaveId, String)>,
    shaders: HashMap<String, ShaderKey>,
}

/// `input` starts at an object's `{`, which is on line `first_line` of the file.
pub fn read(input: impl Read, first_line: usize) -> Result<WaveCapture, ParseError> {
    // serde_json takes a byte at a time, which only a `BufReader` of its own makes cheap.
    let mut input = BufReader::new(input);
    let mut reply = Reply::default();
    let mut json = serde_json::Deserializer::from_reader(&mut input);
    let result = Part(&mut reply, Level::Reply).deserialize(&mut json);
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

/// Without serde_json's line, which counts from the `{`.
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
        for (id, name) in &self.wanted {
            let (Some(wave), Some(key)) = (capture.waves.get_mut(id), self.shaders.get_mut(name))
            else {
                continue;
            };
            let wave = Rc::make_mut(wave);
            // A user queue's shader is listed under VMID 0, which its running waves would not match.
            if let Some(vmid) = wave.vmid.filter(|_| key.vmid == 0)
                && let Some(shader) = capture.shaders.remove(key)
            {
                key.vmid = vmid;
                capture.shaders.insert(*key, shader);
            }
            (wave.shader, wave.vmid) = (Some(*key), wave.vmid.or(Some(key.vmid)));
            if let Some(shader) = capture.shaders.get_mut(key).map(Rc::make_mut) {
                shader.guessed &=
                    (shader.size, wave.pc.and_then(|pc| key.offset_of(pc))) == GUESSED;
            }
        }
        Ok(self.builder.finish())
    }
}

/// The keys that place a wave, in a request or in the wave.
#[derive(Default)]
struct Place([Option<u16>; 6]);

impl Place {
    /// Reads the value if the key is one of these, and otherwise skips it.
    fn read<'de, A: MapAccess<'de>>(&mut self, key: &str, map: &mut A) -> Result<(), A::Error> {
        let keys = ["se", "sa", "cu", "wgp", "simd_id", "wave_id"];
        match keys.iter().position(|&known| known == if key == "sh" { "sa" } else { key }) {
            Some(index) => self.0[index] = Some(map.next_value::<Number<u16>>()?.0),
            None => _ = map.next_value::<Skipped>()?,
        }
        Ok(())
    }

    fn id(&self) -> Option<WaveId> {
        let [se, sa, cu, wgp, simd, wave] = self.0;
        let unit = wgp.map(ComputeUnit::Wgp).or(cu.map(ComputeUnit::Cu))?;
        Some(WaveId { se: se?, sa: sa?, unit, simd: simd?, wave: wave? })
    }
}

enum Level {
    /// The reply, or its answer: people save either.
    Reply,
    Request,
    Waves,
    Wave,
    Shaders,
    Shader(String),
}

/// Reads one value into the reply.
struct Part<'a>(&'a mut Reply, Level);

impl<'de> DeserializeSeed<'de> for Part<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, from: D) -> Result<(), D::Error> {
        match self.1 {
            Level::Waves => from.deserialize_seq(self),
            _ => from.deserialize_map(self),
        }
    }
}

impl<'de> Visitor<'de> for Part<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if matches!(self.1, Level::Waves) { "a list of waves" } else { "an object" })
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        self.0.has_waves = true;
        while items.next_element_seed(Part(self.0, Level::Wave))?.is_some() {}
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
                    map.next_value_seed(Part(reply, Level::Shader(name)))?;
                }
                Ok(())
            }
        }
    }
}

fn read_reply<'de, A: MapAccess<'de>>(reply: &mut Reply, mut map: A) -> Result<(), A::Error> {
    while let Some(key) = map.next_key::<String>()? {
        match key.as_str() {
            "request" => map.next_value_seed(Part(reply, Level::Request))?,
            "answer" => map.next_value_seed(Part(reply, Level::Reply))?,
            "waves" => map.next_value_seed(Part(reply, Level::Waves))?,
            "shaders" => map.next_value_seed(Part(reply, Level::Shaders))?,
            "wave" => {
                map.next_value_seed(Part(reply, Level::Wave))?;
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
    let mut place = Place::default();
    while let Some(key) = map.next_key::<String>()? {
        match key.as_str() {
            "command" => reply.is_step |= map.next_value::<String>()? == "singlestep",
            key => place.read(key, &mut map)?,
        }
    }
    reply.single = reply.single.or(place.id());
    Ok(())
}

fn read_wave<'de, A: MapAccess<'de>>(reply: &mut Reply, mut map: A) -> Result<(), A::Error> {
    let (mut place, mut pc, mut shader) = (Place::default(), None, None);
    let (mut threads, mut sgprs, mut rows) = (Vec::<bool>::new(), Vec::new(), Vec::<Row>::new());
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
            key => place.read(key, &mut map)?,
        }
    }

    const NO_ID: &str = "a wave lacks one of se, sa or sh, cu or wgp, simd_id and wave_id";
    let mut wave = Wave::new(place.id().ok_or_else(|| A::Error::custom(NO_ID))?);
    wave.pc = Some(pc.ok_or_else(|| A::Error::missing_field("PC"))?);
    let lanes = rows.first().map(|row| row.1).or((!threads.is_empty()).then_some(threads.len()));
    wave.lanes = lanes.unwrap_or(wave.lanes);
    if threads.len() > Wave::MAX_LANES || rows.iter().any(|row| row.1 != wave.lanes) {
        return Err(A::Error::custom("a wave has over 64 threads, or VGPRs of unequal lengths"));
    }
    let mask = threads.iter().rev().fold(0, |mask, &live| mask << 1 | u64::from(live));
    wave.exec = (!threads.is_empty()).then_some(mask);
    wave.sgprs = sgprs;
    wave.vgprs = rows.into_iter().map(|row| row.0).collect();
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
    // The reply to a single step says `cu` on any chip, but only gfx10 and later have this.
    if matches!(wave.id.unit, ComputeUnit::Cu(_)) && wave.register("HW_ID2").is_some() {
        wave.id = wave.id.respelt();
    }
    // On gfx8 the trap handler's two addresses come before its registers.
    let addresses = if wave.generation() == Generation::Gfx8 { 4 } else { 0 };
    wave.ttmps = ttmps.into_iter().skip(addresses).collect();
    reply.wanted.extend(shader.map(|name| (wave.id, name)));
    reply.builder.add(wave);
    Ok(())
}

fn read_shader<'de, A: MapAccess<'de>>(
    reply: &mut Reply,
    name: String,
    mut map: A,
) -> Result<(), A::Error> {
    // The name is exact, whereas `address` went through a double.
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
    // It stays a guess only if its waves stand where a guess would put them.
    let shader = WaveShader { size, guessed: size == GUESSED.0, code: ShaderCode::Words(opcodes) };
    let key = ShaderKey { vmid, address };
    reply.builder.capture.shaders.insert(key, Rc::new(shader));
    reply.shaders.insert(name, key);
    Ok(())
}

/// umr's JSON libraries write a large number as a float, or a word as a signed one.
#[derive(Clone, Copy)]
pub struct Number<T>(pub T);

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

pub fn words(numbers: Vec<Number<u32>>) -> Vec<u32> {
    numbers.into_iter().map(|number| number.0).collect()
}

/// One vector register, and its number of lanes.
pub struct Row(pub Vgpr, pub usize);

impl<'de> Deserialize<'de> for Row {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let lanes = words(Vec::deserialize(from)?);
        if !(1..=Wave::MAX_LANES).contains(&lanes.len()) {
            return Err(de::Error::invalid_length(lanes.len(), &"1 to 64 lanes"));
        }
        Ok(Self(Vgpr::new(&lanes), lanes.len()))
    }
}

/// An object's entries in the order of the file.
pub struct Entries<T>(pub Vec<(String, T)>);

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

/// Any value, dropped. Unlike `IgnoredAny`, it is held to serde_json's limit on nesting.
pub struct Skipped;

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
