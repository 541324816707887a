//! The shapes that `shaderdump waves --json` prints. The HTML page embeds the same shapes.

use super::capture::WaveCapture;
use super::groups::WaveSummary;
use super::series::{CaptureSeries, WaveChange, WaveSnapshot};
use super::shader::{Address, CodeWord, Disassembly, ShaderKey, WaveShader};
use super::status::WaveFault;
use super::wave::{Wave, WaveId};
use serde::Serialize;

/// The whole output of `--json`.
#[derive(Serialize)]
pub struct WavesJson<'a> {
    waves: Vec<WaveJson<'a>>,
    /// The waves that have gone since the preceding capture, as they were last seen.
    gone: Vec<WaveJson<'a>>,
    shaders: Vec<ShaderJson>,
    #[serde(flatten)]
    summary: WaveSummary,
}

impl<'a> WavesJson<'a> {
    /// Describes the last capture of `series`.
    ///
    /// With a `chosen` wave, it lists only that wave and its shader, and adds the wave's registers
    /// and the shader's code.
    pub fn new(series: &'a CaptureSeries, chosen: Option<WaveSnapshot<'a>>) -> Self {
        let last = series.last_index();
        let (snapshots, capture) = match chosen {
            Some(snapshot) => (vec![snapshot], snapshot.capture),
            None => (series.snapshots(last).collect(), &series.captures()[last]),
        };
        let (mut waves, mut gone) = (Vec::new(), Vec::new());
        for snapshot in snapshots {
            let mut json = WaveJson::new(snapshot);
            if last > 0 {
                let pc_in = |capture: &WaveCapture| capture.waves.get(&snapshot.wave.id)?.pc;
                json.history = Some(series.captures().iter().map(pc_in).collect());
            }
            if chosen.is_some() {
                json.registers = Some(RegistersJson::new(snapshot.wave));
            }
            match snapshot.change {
                Some(WaveChange::Gone) => gone.push(json),
                _ => waves.push(json),
            }
        }
        let shaders = (capture.shaders.iter())
            .filter(|(key, _)| chosen.is_none_or(|chosen| chosen.wave.shader == Some(**key)))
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
    /// The PC's offset in the shader, in bytes.
    offset: Option<u32>,
    instruction: Option<String>,
    lanes: usize,
    exec: Option<String>,
    active_threads: Option<u32>,
    change: Option<WaveChange>,
    /// The wave's PC in each capture, if there are several captures.
    #[serde(skip_serializing_if = "Option::is_none")]
    history: Option<Vec<Option<Address>>>,
    #[serde(flatten)]
    registers: Option<RegistersJson<'a>>,
}

impl WaveJson<'_> {
    pub fn new(snapshot: WaveSnapshot<'_>) -> Self {
        let wave = snapshot.wave;
        Self {
            id: wave.id,
            pc: wave.pc,
            halted: wave.is_halted(),
            state: wave.state(),
            fault: wave.fault(),
            vmid: wave.vmid,
            shader: wave.shader,
            offset: wave.pc.and_then(|pc| wave.shader?.offset_of(pc)),
            instruction: snapshot.instruction(),
            lanes: wave.lanes,
            exec: wave.exec.map(|exec| format!("{exec:#x}")),
            active_threads: wave.active_threads(),
            change: snapshot.change,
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

/// All registers of one wave.
#[derive(Serialize)]
pub struct RegistersJson<'a> {
    registers: Vec<RegisterJson<'a>>,
    sgprs: &'a [u32],
    ttmps: &'a [u32],
    /// The values by register, and then by lane.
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
    /// Empty for a later word of an instruction, and null for a word that is not disassembled.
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

impl CodeWordJson {
    fn new((offset, line): (u32, CodeWord)) -> Self {
        let text = match line.disassembly {
            Disassembly::Instruction(text) => Some(text),
            Disassembly::Continuation => Some("".into()),
            Disassembly::Unknown => None,
        };
        Self { offset, word: line.word, text }
    }
}

impl ShaderJson {
    pub fn new(id: ShaderKey, shader: &WaveShader, with_listing: bool) -> Self {
        let listing =
            with_listing.then(|| shader.lines().into_iter().map(CodeWordJson::new).collect());
        let ShaderKey { vmid, address } = id;
        Self { id, vmid, address, size: shader.size, guessed: shader.guessed, listing }
    }
}
