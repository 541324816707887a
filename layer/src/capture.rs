//! A pipeline as it is saved, and the shaderdump compile that records its way through the driver.
//!
//! A [`Program`] is the description and the [`Code`] of one pipeline, shader object or lone module.
//! A [`Compile`] wraps the Vulkan call that creates the program: `begin` puts the files on disk,
//! `open` starts the clock, the driver runs, `refuse`, `withdraw` or `close` records the result, and
//! `finish` ends the compile. If the driver crashes, the files from `begin` remain.
//!
//! The layer and `shaderdump-pipeline` share this module, so that a pipeline fails under the same
//! name and with the same error text in both.

use crate::exit::{ExitWatch, delay_exit, has_quit};
use crate::settings::DUMPS;
use ash::vk;
use parking_lot::Mutex;
use serde_json::Value;
use shaderdump::{DumpType, Shader, attach, bytes, dump, message, metric, text};
use shaderdump_format::hash::Hash;
use shaderdump_format::names::{INPUT_LABEL, attachment_file};
use shaderdump_format::pipeline::{
    Call, DESCRIPTION_LABEL, Description, DeviceInfo, Layout, StageInfo, Structures,
};
use shaderdump_format::spirv;
use std::collections::BTreeMap;
use std::fmt::Display;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Weak};

/// One program on its way through the driver.
pub(crate) struct Compile {
    /// Holds the code that the driver is to get, so an override has already replaced the original.
    pub(crate) program: Program,
    /// The indices of the stages that have an override.
    pub(crate) overridden: Vec<usize>,
    pub(crate) shader: Shader,
    pub(crate) exit_watch: ExitWatch,
    /// The shaderdump stage that times the Vulkan call, while that call runs.
    stage: Option<shaderdump::Stage>,
}

impl Compile {
    /// Starts the compile. A program whose input stage has no code is not recorded at all.
    pub(crate) fn begin(program: Program) -> Self {
        // Most drivers only copy a module, and compile it later with its pipeline.
        let is_in_run = program.description.call != Call::Module;
        Self::begin_as(program, is_in_run)
    }

    /// Unless the compile `is_in_run`, it is on record only if it fails.
    pub(crate) fn begin_as(program: Program, is_in_run: bool) -> Self {
        let _delay = delay_exit();
        let Description { name, variant, .. } = &program.description;
        let shader = match program.input_code() {
            None => Shader::default(),
            Some(_) if has_quit() => Shader::default(),
            Some(code) if !is_in_run => DUMPS.shader_for_failures(name, bytes("spv", &code.bytes)),
            Some(code) => {
                let variant = variant.as_ref().map(|variant| variant as &dyn Display);
                DUMPS.shader(name, bytes("spv", &code.bytes), variant)
            }
        };
        let exit_watch = ExitWatch::new(&shader);
        let mut compile = Self { program, overridden: Vec::new(), shader, exit_watch, stage: None };
        if compile.program.description.call != Call::Module {
            compile.apply_overrides();
        }
        compile.save_program();
        compile
    }

    /// Dumps a module that no pipeline used, so that the setting `DUMP` still saves every shader.
    pub(crate) fn dump_unused_module(name: &str, code: &Code) {
        if DUMPS.should_bypass_cache() {
            DUMPS.shader(name, bytes("spv", &code.bytes), None).finish();
        }
    }

    fn apply_overrides(&mut self) {
        let Program { description, codes, .. } = &mut self.program;
        for (index, (stage, code)) in description.stages.iter().zip(codes).enumerate() {
            if stage.is_linked || code.is_none() {
                continue;
            }
            let label = if stage.label == description.input { INPUT_LABEL } else { &stage.label };
            // The override may be a copy of a failure folder, where the other stages are attachments.
            let attached = || self.shader.override_bytes(&attachment_file(label), "spv");
            if let Some(edited) = self.shader.override_bytes(label, "spv").or_else(attached) {
                *code = Some(Code::of(&edited));
                self.overridden.push(index);
            }
        }
    }

    /// Gives the shader everything but its input: the other stages and `pipeline.json`.
    fn save_program(&self) {
        let Self { program, shader, .. } = self;
        let description = &program.description;
        for (stage, code) in program.stages().filter(|(stage, _)| stage.label != description.input)
        {
            let Some(code) = code else { continue };
            attach!(shader, &stage.label, bytes("spv", &code.bytes));
            dump!(shader, DumpType::ASM_BC, &stage.label, bytes("spv", &code.bytes));
        }
        attach!(shader, DESCRIPTION_LABEL, text("json", &program.json()));
        dump!(shader, DumpType::ASM_TEXT, DESCRIPTION_LABEL, text("json", &program.json()));
        metric!(
            shader,
            "words",
            program.codes.iter().flatten().map(|code| code.bytes.len() / 4).sum::<usize>()
        );
        if description.batch > 1 {
            message!(
                shader,
                "it is one of {} in one call, and its time is that call's",
                description.batch
            );
        }
    }

    /// Opens the stage that times the Vulkan call. Call this just before the driver. When it returns, every file that a
    /// crash should leave is on disk.
    pub(crate) fn open(&mut self) {
        self.stage = Some(self.shader.stage(self.program.description.call.name()));
    }

    /// Ends the stage without an error.
    pub(crate) fn close(&mut self) {
        if let Some(stage) = self.stage.take() {
            stage.end();
        }
    }

    /// Records that the driver did not compile the program, or did not say whether it did.
    pub(crate) fn withdraw(&mut self) {
        self.close();
        self.shader.withdraw();
    }

    /// Fails the stage with the driver's `result`. A result code says little, so the error also
    /// names a missing entry point if there is one.
    pub(crate) fn refuse(&mut self, result: vk::Result) {
        let lacking = self
            .program
            .stages()
            .find(|(stage, code)| code.is_some_and(|it| it.lacks_entry_point(stage)));
        let cause = lacking.map_or_else(String::new, |(stage, _)| {
            let kind = stage_name(stage.stage);
            format!(": the module has no {kind} entry point `{}`", stage.entry)
        });
        if let Some(stage) = self.stage.take() {
            stage.fail(format_args!("VK_{result:?}{cause}"));
        }
    }

    /// Ends the compile, and the stage if that is still open.
    pub(crate) fn finish(mut self) -> Program {
        let _delay = delay_exit();
        self.close();
        self.shader.finish();
        self.program
    }
}

/// One shader stage with its code, as an argument of [`Program::new`].
#[derive(Clone, Default)]
pub(crate) struct Stage {
    pub(crate) info: StageInfo,
    pub(crate) code: Option<Arc<Code>>,
    /// The code that the stage's module identifier stands for. The driver does not get it.
    pub(crate) identified: Option<Arc<Code>>,
    /// What the stage's chain held that is not saved.
    pub(crate) unsaved: Vec<String>,
}

/// A pipeline, a shader object or a lone module: its description with its code.
#[derive(Clone)]
pub(crate) struct Program {
    pub(crate) description: Description,
    /// The code of each of `description.stages`. `None` where the driver was given no SPIR-V, or
    /// where the memory limit kept the layer from holding it.
    pub(crate) codes: Vec<Option<Arc<Code>>>,
    /// Each [`Stage::identified`], with the index of its stage.
    pub(crate) identified: Vec<(usize, Arc<Code>)>,
    /// Whether a graphics pipeline has rasterization off for good.
    pub(crate) discards: bool,
}

impl Program {
    /// `input` is the index of the stage that is the compile's input and gives the compile its name.
    /// By default that is the fragment stage, or else the first stage that has code.
    pub(crate) fn new(
        call: Call,
        stages: Vec<Stage>,
        input: Option<usize>,
        layout: Arc<Layout>,
        device: &Arc<DeviceInfo>,
    ) -> Self {
        let identified = stages
            .iter()
            .enumerate()
            .filter_map(|(at, it)| Some((at, it.identified.clone()?)))
            .collect();
        let unsaved = stages.iter().flat_map(|stage| stage.unsaved.clone()).collect();
        let (mut stages, codes): (Vec<_>, Vec<_>) =
            stages.into_iter().map(|stage| (stage.info, stage.code)).unzip();
        assign_labels(&mut stages);
        let is_fragment = |at: &usize| stages[*at].stage == vk::ShaderStageFlags::FRAGMENT.as_raw();
        let with_code = || (0..stages.len()).filter(|at| codes[*at].is_some());
        let input = input.or_else(|| with_code().find(is_fragment)).or_else(|| with_code().next());
        let input = stages.get(input.unwrap_or(0)).cloned().unwrap_or_default();
        let description = Description {
            format: shaderdump_format::VERSION,
            name: shown_name(&input),
            variant: None,
            call,
            input: input.label,
            stages,
            flags: 0,
            layout,
            lacks_layout: false,
            state: None,
            libraries: Vec::new(),
            batch: 1,
            had_other_state: false,
            unsaved,
            device: device.clone(),
        };
        Self { description, codes, identified, discards: false }
    }

    pub(crate) fn stages(&self) -> impl Iterator<Item = (&StageInfo, Option<&Arc<Code>>)> {
        self.description.stages.iter().zip(self.codes.iter().map(Option::as_ref))
    }

    pub(crate) fn is_library(&self) -> bool {
        self.description.flags & vk::PipelineCreateFlags2KHR::LIBRARY.as_raw() != 0
    }

    fn input_code(&self) -> Option<&Arc<Code>> {
        let (_, code) = self.stages().find(|(stage, _)| stage.label == self.description.input)?;
        code
    }

    /// The text of `pipeline.json`.
    pub(crate) fn json(&self) -> String {
        serde_json::to_string_pretty(&self.description).unwrap_or_default() + "\n"
    }
}

/// These flags refer to a cache, to another pipeline or to an earlier capture. They differ from one run to the next, and
/// mean nothing in a replay.
pub(crate) const TRANSIENT_FLAGS: u64 = {
    use vk::PipelineCreateFlags2KHR as Flags;
    Flags::DERIVATIVE.as_raw()
        | Flags::FAIL_ON_PIPELINE_COMPILE_REQUIRED.as_raw()
        | Flags::EARLY_RETURN_ON_FAILURE.as_raw()
        | Flags::RAY_TRACING_SHADER_GROUP_HANDLE_CAPTURE_REPLAY.as_raw()
};

/// Changes the flags in a pipeline's saved create info, or the 64-bit flags in its chain that replace those.
pub(crate) fn edit_flags(state: &mut Value, edit: impl FnOnce(u64) -> u64) {
    let is_wide = |link: &Value| link["sType"] == "VkPipelineCreateFlags2CreateInfo";
    let wide = state["pNext"].as_array().and_then(|links| links.iter().position(is_wide));
    let owner = if let Some(at) = wide { &mut state["pNext"][at] } else { state };
    let flags = edit(owner["flags"].as_u64().unwrap_or(0));
    if let Some(members) = owner.as_object_mut() {
        members.remove("flags");
        members.extend((flags != 0).then(|| ("flags".to_owned(), flags.into())));
    }
}

pub(crate) fn structures(saved: &Value) -> Structures {
    serde_json::value::to_raw_value(saved).expect("a value is JSON").into()
}

/// The stage's debug name, or else its kind and the start of its hash, such as `compute-1a2b3c4d`.
pub(crate) fn shown_name(stage: &StageInfo) -> String {
    match (stage.name.as_str(), stage_name(stage.stage), stage.hash) {
        ("", kind, Some(hash)) => format!("{kind}-{:08x}", hash.0 >> 32),
        ("", kind, None) => kind.to_owned(),
        (name, ..) => name.to_owned(),
    }
}

/// Labels each stage by its kind, and numbers the repeats: `raygen`, `miss`, `miss-2`.
fn assign_labels(stages: &mut [StageInfo]) {
    let mut counts = BTreeMap::<&str, u32>::new();
    for stage in stages {
        let kind = stage_name(stage.stage);
        let count = counts.entry(kind).or_default();
        *count += 1;
        stage.label = if *count == 1 { kind.to_owned() } else { format!("{kind}-{count}") };
    }
}

/// A hash that tells apart pipelines with the same input. No handle and no debug name goes into the
/// hash, so it is the same in every run of the application.
pub(crate) fn variant(description: &Description) -> String {
    let Description { call, stages, layout, state, .. } = description;
    let plain = Vec::from_iter(stages.iter().map(|stage| StageInfo {
        name: String::new(),
        next: None,
        ..stage.clone()
    }));
    let sets = Vec::from_iter(layout.sets.iter().map(|set| Some(&set.as_ref()?.bindings)));
    let mut all =
        serde_json::to_vec(&(call, plain, sets, &layout.push_constants)).unwrap_or_default();
    // A state with nothing but its `sType` adds nothing, so a plain compute pipeline has one variant in all releases.
    let mut structures = Vec::from_iter(state.iter().filter(|state| state.get().contains(',')));
    structures.extend(stages.iter().flat_map(|stage| &stage.next));
    structures.extend(
        layout.sets.iter().flatten().flat_map(|set| set.samplers.values().chain(&set.next)),
    );
    structures.extend(description.all_libraries().into_iter().map(|library| &library.state));
    for text in structures {
        all.extend_from_slice(text.get().as_bytes());
    }
    format!("{:08x}", Hash::of(&all).0 >> 32)
}

/// What the `VkShaderStageFlagBits` `stage` is called in labels.
pub(crate) fn stage_name(stage: u32) -> &'static str {
    StageKind::of(stage).name
}

/// What a `VkShaderStageFlagBits` is called in labels, and in SPIR-V.
struct StageKind {
    name: &'static str,
    /// The execution models that an `OpEntryPoint` for this stage may have.
    execution_models: &'static [u32],
}

impl StageKind {
    fn of(stage: u32) -> Self {
        use vk::ShaderStageFlags as Stage;
        let (name, execution_models): (_, &[u32]) = match Stage::from_raw(stage) {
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
        };
        Self { name, execution_models }
    }
}

const OP_ENTRY_POINT: u32 = 15;

/// Every live [`Code`], so that equal modules can share one.
static LIVE: Mutex<BTreeMap<Hash, Weak<Code>>> = Mutex::new(BTreeMap::new());
static LIVE_BYTES: AtomicUsize = AtomicUsize::new(0);

/// A copy of some SPIR-V, as the application gave it. It need not be valid, or even whole words.
pub(crate) struct Code {
    pub(crate) hash: Hash,
    pub(crate) bytes: Box<[u8]>,
}

impl Code {
    /// Returns the live copy of `bytes`, or else makes one.
    pub(crate) fn of(bytes: &[u8]) -> Arc<Self> {
        let hash = Hash::of(bytes);
        // The lock is released before `known` can be dropped, since `drop` takes the lock too.
        let known = LIVE.lock().get(&hash).and_then(Weak::upgrade);
        if let Some(known) = known
            && *known.bytes == *bytes
        {
            return known;
        }
        LIVE_BYTES.fetch_add(bytes.len(), Relaxed);
        let code = Arc::new(Self { hash, bytes: bytes.into() });
        LIVE.lock().insert(hash, Arc::downgrade(&code));
        code
    }

    /// The size of all live copies, which counts towards the memory limit.
    pub(crate) fn live_bytes() -> usize {
        LIVE_BYTES.load(Relaxed)
    }

    /// The bytes as Vulkan takes them: aligned, and padded with zeros to whole words.
    pub(crate) fn words(&self) -> Vec<u32> {
        let word =
            |chunk: &[u8]| u32::from_ne_bytes([0, 1, 2, 3].map(|at| *chunk.get(at).unwrap_or(&0)));
        self.bytes.chunks(size_of::<u32>()).map(word).collect()
    }

    /// Whether no `OpEntryPoint` has the name and the kind of `stage`. False if the kind is unknown.
    fn lacks_entry_point(&self, stage: &StageInfo) -> bool {
        let words = spirv::words(&self.bytes);
        let models = StageKind::of(stage.stage).execution_models;
        let matches_stage = |operands: &[u32]| {
            let name = operands.iter().skip(2).flat_map(|word| word.to_le_bytes());
            operands.first().is_some_and(|model| models.contains(model))
                && name.take_while(|byte| *byte != 0).eq(stage.entry.bytes())
        };
        let mut entry_points =
            spirv::instructions(&words).flatten().filter(|it| it.opcode == OP_ENTRY_POINT);
        !models.is_empty() && !entry_points.any(|entry| matches_stage(entry.operands))
    }
}

impl Drop for Code {
    fn drop(&mut self) {
        LIVE_BYTES.fetch_sub(self.bytes.len(), Relaxed);
        let mut live = LIVE.lock();
        // Another thread may already have put a new copy under this hash.
        if live.get(&self.hash).is_some_and(|known| known.strong_count() == 0) {
            live.remove(&self.hash);
        }
    }
}
