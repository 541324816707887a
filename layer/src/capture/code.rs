//! A copy of some SPIR-V. Equal modules share one, and all copies count towards the memory limit.

use ash::vk;
use parking_lot::Mutex;
use shaderdump_format::hash::Hash;
use shaderdump_format::pipeline::StageInfo;
use shaderdump_format::spirv;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Weak};

const OP_ENTRY_POINT: u32 = 15;

static LIVE: Mutex<BTreeMap<Hash, Weak<Code>>> = Mutex::new(BTreeMap::new());
static LIVE_BYTES: AtomicUsize = AtomicUsize::new(0);

/// The bytes as the application gave them, which need not be a valid module or whole words.
pub(crate) struct Code {
    pub(crate) hash: Hash,
    pub(crate) bytes: Box<[u8]>,
}

impl Code {
    pub(crate) fn of(bytes: &[u8]) -> Arc<Self> {
        let hash = Hash::of(bytes);
        let known = LIVE.lock().get(&hash).and_then(Weak::upgrade);
        known.filter(|known| *known.bytes == *bytes).unwrap_or_else(|| {
            LIVE_BYTES.fetch_add(bytes.len(), Relaxed);
            let code = Arc::new(Self { hash, bytes: bytes.into() });
            LIVE.lock().insert(hash, Arc::downgrade(&code));
            code
        })
    }

    pub(crate) fn live_bytes() -> usize {
        LIVE_BYTES.load(Relaxed)
    }

    /// Aligned, and padded to whole words.
    pub(crate) fn words(&self) -> Vec<u32> {
        let word =
            |chunk: &[u8]| u32::from_ne_bytes([0, 1, 2, 3].map(|at| *chunk.get(at).unwrap_or(&0)));
        self.bytes.chunks(size_of::<u32>()).map(word).collect()
    }

    pub(crate) fn lacks_entry_point(&self, stage: &StageInfo) -> bool {
        let (words, (_, models)) = (spirv::words(&self.bytes), stage_kind(stage.stage));
        let is_it = |operands: &[u32]| {
            let name = operands.iter().skip(2).flat_map(|word| word.to_le_bytes());
            operands.first().is_some_and(|model| models.contains(model))
                && name.take_while(|byte| *byte != 0).eq(stage.entry.bytes())
        };
        let mut entries =
            spirv::instructions(&words).flatten().filter(|it| it.opcode == OP_ENTRY_POINT);
        !models.is_empty() && !entries.any(|entry| is_it(entry.operands))
    }
}

impl Drop for Code {
    fn drop(&mut self) {
        LIVE_BYTES.fetch_sub(self.bytes.len(), Relaxed);
        let mut live = LIVE.lock();
        if live.get(&self.hash).is_some_and(|known| known.strong_count() == 0) {
            live.remove(&self.hash);
        }
    }
}

/// A stage's name, and SPIR-V's execution models for it.
pub(crate) fn stage_kind(stage: u32) -> (&'static str, &'static [u32]) {
    use vk::ShaderStageFlags as Stage;
    match Stage::from_raw(stage) {
        Stage::VERTEX => ("vertex", &[0]),
        Stage::TESSELLATION_CONTROL => ("tess-control", &[1]),
        Stage::TESSELLATION_EVALUATION => ("tess-evaluation", &[2]),
        Stage::GEOMETRY => ("geometry", &[3]),
        Stage::FRAGMENT => ("fragment", &[4]),
        Stage::COMPUTE => ("compute", &[5]),
        Stage::TASK_EXT => ("task", &[5267, 5364]),
        Stage::MESH_EXT => ("mesh", &[5268, 5365]),
        Stage::RAYGEN_KHR => ("raygen", &[5313]),
        Stage::INTERSECTION_KHR => ("intersection", &[5314]),
        Stage::ANY_HIT_KHR => ("any-hit", &[5315]),
        Stage::CLOSEST_HIT_KHR => ("closest-hit", &[5316]),
        Stage::MISS_KHR => ("miss", &[5317]),
        Stage::CALLABLE_KHR => ("callable", &[5318]),
        _ => ("module", &[]),
    }
}
