//! A pipeline as it is saved, and its compile. The layer and `shaderdump-pipeline` share this, so
//! that a pipeline fails under the same name and in the same words in both.

use crate::settings::DUMPS;
use ash::vk;
use parking_lot::Mutex;
use shaderdump::{DumpType, Shader, attach, bytes, dump, message, metric, text};
use shaderdump_format::hash::Hash;
use shaderdump_format::names::{INPUT_LABEL, attachment_file};
use shaderdump_format::pipeline::{
    Call, DESCRIPTION_LABEL, Description, DeviceInfo, Layout, StageInfo,
};
use shaderdump_format::spirv;
use std::collections::BTreeMap;
use std::fmt::Display;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Weak};

pub(crate) struct Compile {
    /// Its code is what the driver is to get, so after any override.
    pub(crate) program: Program,
    /// The places of the stages that have an override.
    pub(crate) replaced: Vec<usize>,
    shader: Shader,
    stage: Option<shaderdump::Stage>,
}

impl Compile {
    /// When this returns, all that a crash should leave is on disk. A program with no code is in no run.
    pub(crate) fn begin(program: Program) -> Self {
        let shader = input_of(&program).map_or_else(Shader::default, |code| {
            let about = &program.description;
            let variant = about.variant.as_ref().map(|variant| variant as &dyn Display);
            match about.call {
                // Most drivers only copy a module, and compile it with its pipeline.
                Call::Module => DUMPS.shader_for_failures(&about.name, bytes("spv", &code.bytes)),
                _ => DUMPS.shader(&about.name, bytes("spv", &code.bytes), variant),
            }
        });
        let mut compile = Self { program, replaced: Vec::new(), shader, stage: None };
        if compile.program.description.call != Call::Module {
            compile.take_overrides();
        }
        compile.hand_over();
        compile
    }

    /// For a module that no pipeline used, so that `DUMP` still saves every shader.
    pub(crate) fn dump_alone(name: &str, code: &Code) {
        if DUMPS.should_bypass_cache() {
            DUMPS.shader(name, bytes("spv", &code.bytes), None).finish();
        }
    }

    fn take_overrides(&mut self) {
        let Program { description, codes } = &mut self.program;
        let own =
            description.stages.iter().zip(codes).enumerate().filter(|(_, (it, _))| !it.is_linked);
        for (at, (stage, code)) in own {
            let label = if stage.label == description.input { INPUT_LABEL } else { &stage.label };
            // A failure's folder has the other stages as attachments.
            let attached = || self.shader.override_bytes(&attachment_file(label), "spv");
            if let Some(edited) = self.shader.override_bytes(label, "spv").or_else(attached) {
                *code = Some(Code::of(&edited));
                self.replaced.push(at);
            }
        }
    }

    fn hand_over(&self) {
        let (Self { program, shader, .. }, about) = (self, &self.program.description);
        for (stage, code) in program.stages().filter(|(stage, _)| stage.label != about.input) {
            let Some(code) = code else { continue };
            attach!(shader, &stage.label, bytes("spv", &code.bytes));
            dump!(shader, DumpType::ASM_BC, &stage.label, bytes("spv", &code.bytes));
        }
        attach!(shader, DESCRIPTION_LABEL, text("json", &program.json()));
        dump!(shader, DumpType::ASM_TEXT, DESCRIPTION_LABEL, text("json", &program.json()));
        metric!(
            shader,
            "words",
            program.codes.iter().flatten().map(|it| it.bytes.len() / 4).sum::<usize>()
        );
        if about.batch > 1 {
            message!(
                shader,
                "it is one of {} in one call, and its time is that call's",
                about.batch
            );
        }
    }

    /// Starts the clock. The call into the driver comes next.
    pub(crate) fn open(&mut self) {
        self.stage = Some(self.shader.stage(self.program.description.call.name()));
    }

    /// Stops the clock of one that the driver did not refuse.
    pub(crate) fn close(&mut self) {
        self.stage.take().into_iter().for_each(shaderdump::Stage::end);
    }

    pub(crate) fn refuse(&mut self, result: vk::Result) {
        let lacking = self
            .program
            .stages()
            .find(|(stage, code)| code.is_some_and(|it| it.lacks_entry_point(stage)));
        let cause = lacking.map(|(stage, _)| {
            format!(
                ": the module has no {} entry point `{}`",
                stage_kind(stage.stage).0,
                stage.entry
            )
        });
        if let Some(stage) = self.stage.take() {
            stage.fail(format_args!("VK_{result:?}{}", cause.unwrap_or_default()));
        }
    }

    pub(crate) fn finish(mut self) -> Program {
        self.close();
        self.shader.finish();
        self.program
    }
}

fn input_of(program: &Program) -> Option<&Arc<Code>> {
    program.stages().find(|(stage, _)| stage.label == program.description.input)?.1
}

#[derive(Clone, Default)]
pub(crate) struct Stage {
    pub(crate) info: StageInfo,
    pub(crate) code: Option<Arc<Code>>,
}

#[derive(Clone)]
pub(crate) struct Program {
    pub(crate) description: Description,
    /// One for each stage.
    pub(crate) codes: Vec<Option<Arc<Code>>>,
}

impl Program {
    /// `input` is the place of the stage that it is named after. By default that is the fragment
    /// stage, or else the first that has code.
    pub(crate) fn new(
        call: Call,
        stages: Vec<Stage>,
        input: Option<usize>,
        (layout, flags): (Arc<Layout>, u64),
        device: &Arc<DeviceInfo>,
    ) -> Self {
        let (mut stages, codes): (Vec<_>, Vec<_>) =
            stages.into_iter().map(|it| (it.info, it.code)).unzip();
        label(&mut stages);
        let is_fragment = |at: &usize| stages[*at].stage == vk::ShaderStageFlags::FRAGMENT.as_raw();
        let with_code = || (0..stages.len()).filter(|at| codes[*at].is_some());
        let input = input.or_else(|| with_code().find(is_fragment)).or_else(|| with_code().next());
        let main = stages.get(input.unwrap_or(0)).cloned().unwrap_or_default();
        let description = Description {
            format: shaderdump_format::VERSION,
            name: shown_name(&main),
            variant: (call != Call::Module).then(|| variant(call, &stages, &layout)),
            call,
            input: main.label,
            stages,
            flags,
            layout,
            batch: 1,
            unsaved: Vec::new(),
            device: device.clone(),
        };
        Self { description, codes }
    }

    pub(crate) fn stages(&self) -> impl Iterator<Item = (&StageInfo, Option<&Arc<Code>>)> {
        self.description.stages.iter().zip(self.codes.iter().map(Option::as_ref))
    }

    pub(crate) fn json(&self) -> String {
        serde_json::to_string_pretty(&self.description).unwrap_or_default() + "\n"
    }
}

/// The stage's debug name, or else its kind and the start of its hash, such as `compute-1a2b3c4d`.
pub(crate) fn shown_name(stage: &StageInfo) -> String {
    match (stage.name.as_str(), stage_kind(stage.stage).0, stage.hash) {
        ("", kind, Some(hash)) => format!("{kind}-{:08x}", hash.0 >> 32),
        ("", kind, None) => kind.to_owned(),
        (name, ..) => name.to_owned(),
    }
}

fn label(stages: &mut [StageInfo]) {
    let mut seen = BTreeMap::<&str, u32>::new();
    for stage in stages {
        let (kind, _) = stage_kind(stage.stage);
        stage.label = match *seen.entry(kind).and_modify(|count| *count += 1).or_insert(1) {
            1 => kind.to_owned(),
            count => format!("{kind}-{count}"),
        };
    }
}

/// Tells pipelines with one input apart. It holds no handle and no debug name, so it is the same in
/// every run of the application.
fn variant(call: Call, stages: &[StageInfo], layout: &Layout) -> String {
    let stages = Vec::from_iter(
        stages.iter().map(|stage| StageInfo { name: String::new(), ..stage.clone() }),
    );
    let sets = Vec::from_iter(layout.sets.iter().map(|set| Some(&set.as_ref()?.bindings)));
    let all = serde_json::to_vec(&(call, stages, sets, &layout.push_constants)).unwrap_or_default();
    format!("{:08x}", Hash::of(&all).0 >> 32)
}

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
