//! Wave captures of AMD's umr: where the waves of a hung GPU stand.

mod capture;
mod disassemble;
mod groups;
mod json;
pub mod parse;
mod series;
mod shader;
mod status;
mod wave;

pub use capture::{NoWavesReason, WaveCapture};
pub use disassemble::Chip;
pub use groups::{WaveGroup, WaveSummary, groups, headline};
pub use json::{RegistersJson, ShaderJson, WaveJson, WavesJson};
pub use series::{CaptureSeries, WaveChange, WaveSnapshot};
pub use shader::{Address, Disassembly, ShaderKey, WaveShader};
pub use status::WaveFault;
pub use wave::{Wave, WaveId};
