//! The waves and the shaders of one moment, as separate records.

use super::id::WaveId;
use super::shader::{Address, Line, Shader, ShaderKey};
use super::wave::Wave;
use std::collections::BTreeMap;
use std::rc::Rc;

/// Which waves a capture speaks of.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Scope {
    #[default]
    All,
    /// The reply to a single step. The wave has ended if the capture lacks it.
    Only(WaveId),
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Capture {
    /// The file, as the user named it.
    pub name: String,
    pub scope: Scope,
    pub waves: BTreeMap<WaveId, Rc<Wave>>,
    pub shaders: BTreeMap<ShaderKey, Rc<Shader>>,
    /// From RADV's report of a VM fault.
    pub fault_page: Option<Address>,
    pub warnings: Vec<String>,
}

impl Capture {
    /// The word of the wave's shader at its PC.
    pub fn line_at_pc(&self, wave: &Wave) -> Option<Line> {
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
