//! A capture: the waves and shaders of a GPU at one moment.

use super::shader::{Address, CodeWord, ShaderKey, WaveShader};
use super::wave::{Wave, WaveId};
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::rc::Rc;

/// Which waves umr looked at. That decides what it means if a wave is missing from a capture.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum CaptureScope {
    /// umr looked at every slot, so a missing wave has ended.
    #[default]
    All,
    /// The capture is the reply to a single step of this wave. If that wave is missing, it has
    /// ended. The capture says nothing about other waves.
    Only(WaveId),
    /// The capture is cut short or was never taken, so a missing wave may still be running.
    Partial,
}

/// Why a capture may be empty although the GPU had waves.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum NoWavesReason {
    /// umr found no waves, and said that the chip may have been powered down.
    GfxOff,
    /// RADV's hang report has a section for waves, which holds only this line, or nothing.
    NotCaptured(Option<String>),
}

impl fmt::Display for NoWavesReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::GfxOff => f.write_str(
                "umr also finds no waves while GFXOFF has powered the chip down. If the GPU is \
                 hung, disable GFXOFF with `-go 0` before `-wa`, and capture again.",
            ),
            Self::NotCaptured(output) => {
                f.write_str("RADV got no waves from umr")?;
                if let Some(output) = output {
                    write!(f, ", only {output:?}")?;
                }
                f.write_str(". It needs umr on the PATH, with the right to read the GPU.")
            }
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct WaveCapture {
    /// The file, as the user named it.
    pub name: String,
    pub scope: CaptureScope,
    pub waves: BTreeMap<WaveId, Rc<Wave>>,
    /// The `waves` that lie outside `scope`, and were copied from the preceding capture of a
    /// series.
    pub carried: BTreeSet<WaveId>,
    pub shaders: BTreeMap<ShaderKey, Rc<WaveShader>>,
    pub why_no_waves: Option<NoWavesReason>,
    /// The page of a VM fault, from RADV's hang report.
    pub fault_page: Option<Address>,
    pub warnings: Vec<String>,
}

impl WaveCapture {
    /// Returns a stand-in for a capture that RADV failed to take. `output` is the line that RADV
    /// recorded in its place.
    pub fn not_captured(output: Option<String>) -> Self {
        Self {
            scope: CaptureScope::Partial,
            why_no_waves: Some(NoWavesReason::NotCaptured(output)),
            ..Self::default()
        }
    }

    /// Returns the word of the wave's shader at the wave's PC.
    pub fn line_at_pc(&self, wave: &Wave) -> Option<CodeWord> {
        let key = wave.shader?;
        self.shaders.get(&key)?.line(key.offset_of(wave.pc?)?)
    }

    /// Returns the shader whose range holds the wave's PC, in the wave's address space. Guessed
    /// shaders do not count.
    pub fn shader_around(&self, wave: &Wave) -> Option<ShaderKey> {
        let place = ShaderKey { vmid: wave.vmid?, address: wave.pc? };
        // Guessed windows may lie between the shader's start and the PC, so skip them. The limit
        // keeps a capture that has only such windows from taking quadratic time.
        let mut below = self.shaders.range(..=place).rev().take(64);
        let (key, shader) = below.find(|(_, shader)| !shader.guessed)?;
        (key.vmid == place.vmid && key.offset_of(place.address)? < shader.size?).then_some(*key)
    }

    /// Gives a shader to each wave that has none but whose PC lies in one.
    ///
    /// umr names the shader only of a halted wave. Another wave takes the shader of a halted wave
    /// at the same PC, or else the shader whose range holds its PC.
    pub(crate) fn assign_shaders(&mut self) {
        let mut shader_at = BTreeMap::new();
        for wave in self.waves.values() {
            if let (Some(pc), Some(shader)) = (wave.pc, wave.shader) {
                shader_at.insert((wave.vmid, pc), shader);
            }
        }
        let mut waves = std::mem::take(&mut self.waves);
        for wave in waves.values_mut().filter(|wave| wave.shader.is_none()) {
            let at_same_pc = wave.pc.and_then(|pc| shader_at.get(&(wave.vmid, pc)).copied());
            Rc::make_mut(wave).shader = at_same_pc.or_else(|| self.shader_around(wave));
        }
        self.waves = waves;
    }
}
