//! The waves and the shaders of one moment, as separate records.

use super::shader::{Address, CodeWord, ShaderKey, WaveShader};
use super::wave::{Wave, WaveId};
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::rc::Rc;

/// Which waves a capture speaks of.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum CaptureScope {
    #[default]
    All,
    /// The reply to a single step. The wave has ended if the capture lacks it.
    Only(WaveId),
    /// The capture is cut short, or was never taken. A wave that it lacks may still be there.
    Partial,
}

/// Why a capture has no waves, where that may not mean that there were none.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum NoWavesReason {
    /// umr found none, and said that the chip may have been powered down.
    GfxOff,
    /// RADV's report has a place for them, which holds this line or nothing.
    NotCaptured(Option<String>),
}

impl fmt::Display for NoWavesReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::GfxOff => f.write_str(
                "umr also finds no waves while GFXOFF has powered the chip down. If the GPU is \
                 hung, disable GFXOFF with `-go 0` before `-wa`, and capture again.",
            ),
            Self::NotCaptured(said) => {
                f.write_str("RADV got no waves from umr")?;
                said.iter().try_for_each(|said| write!(f, ", only {said:?}"))?;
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
    /// The waves that are out of its scope, and are kept as the capture before saw them.
    pub carried: BTreeSet<WaveId>,
    pub shaders: BTreeMap<ShaderKey, Rc<WaveShader>>,
    pub why_no_waves: Option<NoWavesReason>,
    /// From RADV's report of a VM fault.
    pub fault_page: Option<Address>,
    pub warnings: Vec<String>,
}

impl WaveCapture {
    /// Stands for a capture that RADV tried to take.
    pub fn not_captured(said: Option<String>) -> Self {
        Self {
            scope: CaptureScope::Partial,
            why_no_waves: Some(NoWavesReason::NotCaptured(said)),
            ..Self::default()
        }
    }

    /// The word of the wave's shader at its PC.
    pub fn line_at_pc(&self, wave: &Wave) -> Option<CodeWord> {
        let key = wave.shader?;
        self.shaders.get(&key)?.line(key.offset_of(wave.pc?)?)
    }

    /// The shader that umr found around the wave's PC, in the wave's address space.
    pub fn shader_around(&self, wave: &Wave) -> Option<ShaderKey> {
        let place = ShaderKey { vmid: wave.vmid?, address: wave.pc? };
        // Guessed windows may lie in between. The bound keeps a capture of nothing else linear.
        let mut below = self.shaders.range(..=place).rev().take(64);
        let (key, shader) = below.find(|(_, shader)| !shader.guessed)?;
        (key.vmid == place.vmid && key.offset_of(place.address)? < shader.size?).then_some(*key)
    }

    /// umr names a shader only for halted waves. This gives one to the others that stand in it.
    pub(super) fn place_waves(&mut self) {
        let named =
            self.waves.values().filter_map(|wave| Some(((wave.vmid, wave.pc?), wave.shader?)));
        let named: BTreeMap<_, _> = named.collect();
        let mut waves = std::mem::take(&mut self.waves);
        for wave in waves.values_mut().filter(|wave| wave.shader.is_none()) {
            let beside = wave.pc.and_then(|pc| named.get(&(wave.vmid, pc)).copied());
            Rc::make_mut(wave).shader = beside.or_else(|| self.shader_around(wave));
        }
        self.waves = waves;
    }
}
