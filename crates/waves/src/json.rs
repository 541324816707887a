//! What `--json` prints. The page is made of the same records.

use super::capture::WaveCapture;
use super::groups::WaveSummary;
use super::series::{CaptureSeries, WaveChange, WaveSnapshot};
use super::shader::{Address, Disassembly, ShaderKey, WaveShader};
use super::status::WaveFault;
use super::wave::{Wave, WaveId};
use serde::Serialize;

#[derive(Serialize)]
pub struct WavesJson<'a> {
    waves: Vec<WaveJson<'a>>,
    /// As they were last seen.
    gone: Vec<WaveJson<'a>>,
    shaders: Vec<ShaderJson>,
    #[serde(flatten)]
    summary: WaveSummary,
}

impl<'a> WavesJson<'a> {
    /// With a `chosen` wave, it holds only that one, and adds its registers and its listing.
    pub fn new(series: &'a CaptureSeries, chosen: Option<WaveSnapshot<'a>>) -> Self {
        let last = series.last_index();
        let record = |seen: WaveSnapshot<'a>| {
            let pc_in = |capture: &WaveCapture| capture.waves.get(&seen.wave.id)?.pc;
            WaveJson {
                history: (last > 0).then(|| series.captures().iter().map(pc_in).collect()),
                registers: chosen.map(|_| RegistersJson::new(seen.wave)),
                ..WaveJson::new(seen)
            }
        };
        let seen = chosen.map_or_else(|| series.snapshots(last).collect(), |seen| vec![seen]);
        let (gone, waves) =
            seen.into_iter().map(record).partition(|wave| wave.change == Some(WaveChange::Gone));
        let capture = chosen.map_or(&series.captures()[last], |seen| seen.capture);
        let shaders = (capture.shaders.iter())
            .filter(|(key, _)| chosen.is_none_or(|seen| seen.wave.shader == Some(**key)))
            .map(|(key, shader)| ShaderJson::new(*key, shader, chosen.is_some()));
        Self { waves, gone, shaders: shaders.collect(), summary: WaveSummary::new(series) }
    }
}

#[derive(Serialize)]
pub struct WaveJson<'a> {
    id: WaveId,
    pc: Option<Address>,
    halted: bool,
    state: &'static str,
    #[serde(rename = "trouble")]
    fault: Option<WaveFault>,
    vmid: Option<u32>,
    shader: Option<ShaderKey>,
    /// Of the PC in the shader, in bytes.
    offset: Option<u32>,
    instruction: Option<String>,
    lanes: usize,
    exec: Option<String>,
    active_threads: Option<u32>,
    change: Option<WaveChange>,
    /// The PC in each capture.
    #[serde(skip_serializing_if = "Option::is_none")]
    history: Option<Vec<Option<Address>>>,
    #[serde(flatten)]
    registers: Option<RegistersJson<'a>>,
}

impl WaveJson<'_> {
    pub fn new(seen: WaveSnapshot<'_>) -> Self {
        let wave = seen.wave;
        Self {
            id: wave.id,
            pc: wave.pc,
            halted: wave.is_halted(),
            state: wave.state(),
            fault: wave.fault(),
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
struct RegisterJson<'a> {
    name: &'a str,
    value: Option<u32>,
    #[serde(serialize_with = "as_object")]
    fields: Vec<(&'a str, u32)>,
}

fn as_object<S: serde::Serializer>(pairs: &[(&str, u32)], to: S) -> Result<S::Ok, S::Error> {
    to.collect_map(pairs.iter().copied())
}

#[derive(Serialize)]
pub struct RegistersJson<'a> {
    registers: Vec<RegisterJson<'a>>,
    sgprs: &'a [u32],
    ttmps: &'a [u32],
    /// By register, then by lane.
    vgprs: Vec<Vec<u32>>,
}

impl<'a> RegistersJson<'a> {
    pub fn new(wave: &'a Wave) -> Self {
        let registers = wave.registers.iter().map(|register| RegisterJson {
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
struct CodeWordJson {
    offset: u32,
    word: u32,
    /// Empty for a later word of an instruction, and null where nothing is disassembled.
    text: Option<Box<str>>,
}

#[derive(Serialize)]
pub struct ShaderJson {
    id: ShaderKey,
    vmid: u32,
    address: Address,
    size: Option<u32>,
    guessed: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    listing: Option<Vec<CodeWordJson>>,
}

impl ShaderJson {
    pub fn new(id: ShaderKey, shader: &WaveShader, with_listing: bool) -> Self {
        let listing = with_listing.then(|| {
            let lines = shader.lines().into_iter().map(|(offset, line)| {
                let text = match line.disassembly {
                    Disassembly::Instruction(text) => Some(text),
                    Disassembly::Continuation => Some("".into()),
                    Disassembly::Unknown => None,
                };
                CodeWordJson { offset, word: line.word, text }
            });
            lines.collect()
        });
        let ShaderKey { vmid, address } = id;
        Self { id, vmid, address, size: shader.size, guessed: shader.guessed, listing }
    }
}
