//! What `--json` prints. The page is made of the same records.

use super::capture::Capture;
use super::groups::Summary;
use super::id::WaveId;
use super::series::{Change, Series, Sighting};
use super::shader::{Address, Meaning, Shader, ShaderKey};
use super::status::Trouble;
use super::wave::Wave;
use serde::Serialize;

#[derive(Serialize)]
pub struct WavesAnswer<'a> {
    waves: Vec<WaveRecord<'a>>,
    /// As they were last seen.
    gone: Vec<WaveRecord<'a>>,
    shaders: Vec<ShaderRecord>,
    #[serde(flatten)]
    summary: Summary,
}

impl<'a> WavesAnswer<'a> {
    /// With a `chosen` wave, it holds only that one, and adds its registers and its listing.
    pub fn new(series: &'a Series, chosen: Option<Sighting<'a>>) -> Self {
        let last = series.last_index();
        let record = |seen: Sighting<'a>| {
            let pc_in = |capture: &Capture| capture.waves.get(&seen.wave.id)?.pc;
            WaveRecord {
                history: (last > 0).then(|| series.captures().iter().map(pc_in).collect()),
                registers: chosen.map(|_| Registers::new(seen.wave)),
                ..WaveRecord::new(seen)
            }
        };
        let seen = chosen.map_or_else(|| series.sightings(last).collect(), |seen| vec![seen]);
        let (gone, waves) =
            seen.into_iter().map(record).partition(|wave| wave.change == Some(Change::Gone));
        let capture = chosen.map_or(&series.captures()[last], |seen| seen.capture);
        let shaders = (capture.shaders.iter())
            .filter(|(key, _)| chosen.is_none_or(|seen| seen.wave.shader == Some(**key)))
            .map(|(key, shader)| ShaderRecord::new(*key, shader, chosen.is_some()));
        Self { waves, gone, shaders: shaders.collect(), summary: Summary::new(series) }
    }
}

#[derive(Serialize)]
pub struct WaveRecord<'a> {
    id: WaveId,
    pc: Option<Address>,
    halted: bool,
    state: &'static str,
    trouble: Option<Trouble>,
    vmid: Option<u32>,
    shader: Option<ShaderKey>,
    /// Of the PC in the shader, in bytes.
    offset: Option<u32>,
    instruction: Option<String>,
    lanes: usize,
    exec: Option<String>,
    active_threads: Option<u32>,
    change: Option<Change>,
    /// The PC in each capture.
    #[serde(skip_serializing_if = "Option::is_none")]
    history: Option<Vec<Option<Address>>>,
    #[serde(flatten)]
    registers: Option<Registers<'a>>,
}

impl WaveRecord<'_> {
    pub fn new(seen: Sighting<'_>) -> Self {
        let wave = seen.wave;
        Self {
            id: wave.id,
            pc: wave.pc,
            halted: wave.is_halted(),
            state: wave.state(),
            trouble: wave.trouble(),
            vmid: wave.vmid,
            shader: wave.shader,
            offset: wave.pc.and_then(|pc| wave.shader?.offset_of(pc)),
            instruction: seen.instruction(),
            lanes: wave.lanes,
            exec: wave.exec.map(|exec| format!("{exec:#x}")),
            active_threads: wave.active_threads(),
            change: seen.change,
            history: None,
            registers: None,
        }
    }
}

#[derive(Serialize)]
struct RegisterRecord<'a> {
    name: &'a str,
    value: Option<u32>,
    #[serde(serialize_with = "as_object")]
    fields: Vec<(&'a str, u32)>,
}

fn as_object<S: serde::Serializer>(pairs: &[(&str, u32)], to: S) -> Result<S::Ok, S::Error> {
    to.collect_map(pairs.iter().copied())
}

#[derive(Serialize)]
pub struct Registers<'a> {
    registers: Vec<RegisterRecord<'a>>,
    sgprs: &'a [u32],
    ttmps: &'a [u32],
    /// By register, then by lane.
    vgprs: Vec<Vec<u32>>,
}

impl<'a> Registers<'a> {
    pub fn new(wave: &'a Wave) -> Self {
        let registers = wave.registers.iter().map(|register| RegisterRecord {
            name: &register.name,
            value: register.value,
            fields: wave.fields(register),
        });
        Self {
            registers: registers.collect(),
            sgprs: &wave.sgprs,
            ttmps: &wave.ttmps,
            vgprs: wave.vgprs.iter().map(|vgpr| vgpr.values(wave.lanes)).collect(),
        }
    }
}

#[derive(Serialize)]
struct LineRecord {
    offset: u32,
    word: u32,
    /// Empty for a later word of an instruction, and null where nothing is disassembled.
    text: Option<Box<str>>,
}

#[derive(Serialize)]
pub struct ShaderRecord {
    id: ShaderKey,
    vmid: u32,
    address: Address,
    size: Option<u32>,
    guessed: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    listing: Option<Vec<LineRecord>>,
}

impl ShaderRecord {
    pub fn new(id: ShaderKey, shader: &Shader, with_listing: bool) -> Self {
        let listing = with_listing.then(|| {
            let lines = shader.lines().into_iter().map(|(offset, line)| {
                let text = match line.meaning {
                    Meaning::Instruction(text) => Some(text),
                    Meaning::Continuation => Some("".into()),
                    Meaning::Unknown => None,
                };
                LineRecord { offset, word: line.word, text }
            });
            lines.collect()
        });
        let ShaderKey { vmid, address } = id;
        Self { id, vmid, address, size: shader.size, guessed: shader.guessed, listing }
    }
}
