//! Reads the wave captures of umr, AMD's GPU debugger, and says where the waves of a hung GPU
//! stand.
//!
//! This crate is internal to the `shaderdump` command, and has no stable API. It prints nothing.
//!
//! A *wave* is a group of 32 or 64 shader threads that share one program counter (PC). A *capture*
//! is umr's record of the waves at one moment. Data flows through the crate in this order:
//!
//! 1. [`parse::read`] turns umr's text or JSON into a [`WaveCapture`].
//! 2. [`CaptureSeries`] matches the waves of successive captures, and has llvm-mc disassemble the
//!    code that umr left raw.
//! 3. [`WaveSummary`] groups the waves by PC, and [`WavesJson`] is the shape of `--json`.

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
