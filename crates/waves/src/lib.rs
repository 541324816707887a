//! Wave captures of AMD's umr: where the waves of a hung GPU stand.

// Each group imports only from the groups below it.
pub mod record;

pub mod groups;
pub mod series;

pub mod disassemble;
pub mod llvm;

pub mod parse;

mod capture;
mod id;
mod shader;
mod status;
mod wave;

pub use capture::{Absence, Capture, Scope};
pub use id::{Unit, WaveId};
pub use shader::{Address, Code, Line, Meaning, Shader, ShaderKey};
pub use status::Trouble;
pub use wave::{Name, Register, Vgpr, Wave};
