//! The shader modules, layouts, pipelines and shader objects of one device, found by their handles.

use crate::capture::{Code, Compile, Program, shown_name};
use crate::registry::{SavedObject, Sources};
use crate::settings::{DUMPS, MEMORY_LIMIT};
use ash::vk::{self, Handle};
use parking_lot::{Mutex, RwLock};
use shaderdump_format::hash::Hash;
use shaderdump_format::pipeline::{Call, Description, Layout, SetLayout, StageInfo};
use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

const MAX_DESTROYED: usize = 4096;

/// Maps a Vulkan handle to what the layer keeps for its object. No lock outlives a method call.
///
/// Remove an entry before its object is destroyed, since the driver may reuse the handle at once.
pub(crate) struct HandleMap<T: ?Sized>(RwLock<BTreeMap<u64, Arc<T>>>);

impl<T: ?Sized> HandleMap<T> {
    pub(crate) const fn new() -> Self {
        Self(RwLock::new(BTreeMap::new()))
    }

    pub(crate) fn get(&self, handle: impl Handle) -> Option<Arc<T>> {
        self.0.read().get(&handle.as_raw()).cloned()
    }

    pub(crate) fn insert(&self, handle: impl Handle, value: impl Into<Arc<T>>) {
        self.0.write().insert(handle.as_raw(), value.into());
    }

    pub(crate) fn remove(&self, handle: impl Handle) -> Option<Arc<T>> {
        self.0.write().remove(&handle.as_raw())
    }
}

/// A [`HandleMap`] for objects that are not dispatchable. A driver may give equal ones the same handle, which then
/// lives until each of them is destroyed.
pub(crate) struct ObjectMap<T: ?Sized>(RwLock<BTreeMap<u64, (Arc<T>, usize)>>);

impl<T: ?Sized> Default for ObjectMap<T> {
    fn default() -> Self {
        Self(RwLock::default())
    }
}

impl<T: ?Sized> ObjectMap<T> {
    pub(crate) fn get(&self, handle: impl Handle) -> Option<Arc<T>> {
        self.0.read().get(&handle.as_raw()).map(|(value, _)| value.clone())
    }

    pub(crate) fn insert(&self, handle: impl Handle + Copy, value: impl Into<Arc<T>>) {
        let mut all = self.0.write();
        let references = all.get(&handle.as_raw()).map_or(0, |(_, references)| *references);
        all.insert(handle.as_raw(), (value.into(), references + 1));
    }

    /// Returns the value if this was the last object with that handle.
    pub(crate) fn remove(&self, handle: impl Handle + Copy) -> Option<Arc<T>> {
        let mut all = self.0.write();
        let (_, references) = all.get_mut(&handle.as_raw())?;
        *references -= 1;
        if *references > 0 { None } else { all.remove(&handle.as_raw()).map(|(value, _)| value) }
    }

    fn values(&self) -> Vec<Arc<T>> {
        self.0.read().values().map(|(value, _)| value.clone()).collect()
    }

    pub(crate) fn take_all(&self) -> impl Iterator<Item = Arc<T>> + use<T> {
        std::mem::take(&mut *self.0.write()).into_values().map(|(value, _)| value)
    }
}

impl<T: Clone> ObjectMap<T> {
    /// Changes the value of `handle`. An `Arc` that `get` returned earlier keeps the old value.
    fn edit(&self, handle: impl Handle, edit: impl FnOnce(&mut T)) {
        if let Some((value, _)) = self.0.write().get_mut(&handle.as_raw()) {
            edit(Arc::make_mut(value));
        }
    }
}

/// A `VkShaderModule`.
pub(crate) struct Module {
    /// The debug name, or an empty string.
    pub(crate) name: Mutex<String>,
    pub(crate) hash: Hash,
    /// `None` if keeping the code would have passed the memory limit.
    pub(crate) code: Option<Arc<Code>>,
    /// Whether a pipeline has used the module.
    pub(crate) was_used: AtomicBool,
}

impl Module {
    /// Call this just before the module is destroyed, when no pipeline can use it any more.
    pub(crate) fn dump_if_unused(&self) {
        if let Some(code) = &self.code
            && !self.was_used.load(Relaxed)
        {
            let stage = StageInfo {
                name: self.name.lock().clone(),
                hash: Some(self.hash),
                ..StageInfo::default()
            };
            Compile::dump_unused_module(&shown_name(&stage), code);
        }
    }
}

/// A pipeline or a shader object that the driver has created.
pub(crate) struct LiveProgram {
    /// The debug name, or an empty string. The application can set it only after the compile.
    pub(crate) name: Mutex<String>,
    pub(crate) program: Program,
}

impl LiveProgram {
    /// Drops the program's code once half of the memory limit is used. The other half is left for
    /// modules, since a failing pipeline cannot be saved without its modules.
    pub(crate) fn new(mut program: Program) -> Arc<Self> {
        for (at, code) in std::mem::take(&mut program.identified) {
            program.description.stages[at].hash = Some(code.hash);
            program.codes[at] = Some(code);
        }
        let consequence =
            "a lost device or a linked pipeline may lack the code of further pipelines";
        if !check_memory(*MEMORY_LIMIT / 2, consequence) {
            program.codes.fill(None);
        }
        Arc::new(Self { name: Mutex::default(), program })
    }

    /// Where generated commands may bind this, if they may. Vulkan wants a flag for that, so there is no need to follow
    /// execution sets or device addresses.
    fn indirect_bind_point(&self) -> Option<BindPoint> {
        const PIPELINE_FLAG_NV: u64 = 1 << 18;
        const PIPELINE_FLAG_EXT: u64 = 1 << 38;
        const SHADER_FLAG_EXT: u32 = 1 << 7;
        let Description { call, flags, stages, .. } = &self.program.description;
        let has_flag = match call {
            Call::Objects => stages.iter().any(|it| it.flags & SHADER_FLAG_EXT != 0),
            _ => flags & (PIPELINE_FLAG_NV | PIPELINE_FLAG_EXT) != 0,
        };
        let stages = stages.iter().fold(0, |all, it| all | it.stage);
        has_flag.then(|| BindPoint::of_stages(vk::ShaderStageFlags::from_raw(stages)))
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum BindPoint {
    Graphics,
    Compute,
    RayTracing,
    /// Any bind point of a vendor's extension.
    Other,
    /// For work that runs none of the application's shaders. Nothing is bound here.
    None,
}

impl BindPoint {
    pub(crate) fn of_stages(stages: vk::ShaderStageFlags) -> Self {
        // From `RAYGEN_KHR` to `CALLABLE_KHR`.
        const RAY_TRACING: vk::ShaderStageFlags = vk::ShaderStageFlags::from_raw(0x3f00);
        match stages {
            _ if stages.contains(vk::ShaderStageFlags::COMPUTE) => Self::Compute,
            _ if stages.intersects(RAY_TRACING) => Self::RayTracing,
            _ => Self::Graphics,
        }
    }
}

/// What a draw or a dispatch runs: one pipeline, or several shader objects.
pub(crate) type BoundPrograms = Arc<[Arc<LiveProgram>]>;

#[derive(Default)]
pub(crate) struct Objects {
    pub(crate) modules: ObjectMap<Module>,
    /// Counts the destroyed ones too.
    modules_made: AtomicUsize,
    pub(crate) set_layouts: ObjectMap<SetLayout>,
    pub(crate) layouts: ObjectMap<Layout>,
    /// Each value is a [`BoundPrograms`] with one element, so binding a pipeline allocates nothing.
    pub(crate) pipelines: ObjectMap<[Arc<LiveProgram>]>,
    pub(crate) shader_objects: ObjectMap<LiveProgram>,
    pub(crate) samplers: ObjectMap<SavedObject>,
    pub(crate) conversions: ObjectMap<SavedObject>,
    pub(crate) render_passes: ObjectMap<SavedObject>,
    /// The code of each module identifier that the application has asked for. An identifier outlives its module.
    pub(crate) identified: RwLock<BTreeMap<Box<[u8]>, Arc<Code>>>,
    /// See [`Self::keep_destroyed`]. Each has the number of the last submission before its end.
    destroyed: Mutex<VecDeque<(u64, Arc<LiveProgram>)>>,
}

impl Sources for Objects {
    fn object(&self, member: &str, handle: u64) -> Option<Arc<SavedObject>> {
        let all = match member {
            "pImmutableSamplers" => &self.samplers,
            "conversion" => &self.conversions,
            "renderPass" => &self.render_passes,
            _ => return None,
        };
        all.get(vk::Sampler::from_raw(handle))
    }
}

impl Objects {
    pub(crate) fn add_module(&self, handle: vk::ShaderModule, code: Arc<Code>) {
        self.modules_made.fetch_add(1, Relaxed);
        let hash = code.hash;
        let fits = check_memory(*MEMORY_LIMIT, "pipelines of further modules are not saved");
        let code = fits.then_some(code);
        self.modules
            .insert(handle, Module { name: Mutex::default(), hash, code, was_used: false.into() });
    }

    /// Whether the driver has been given more modules than `description` has stages.
    pub(crate) fn had_modules_beyond(&self, description: &Description) -> bool {
        self.modules_made.load(Relaxed) > description.stages.len()
    }

    pub(crate) fn add_identifier(&self, identifier: &[u8], code: Arc<Code>) {
        if check_memory(
            *MEMORY_LIMIT / 2,
            "a lost device may lack the code of further module identifiers",
        ) {
            self.identified.write().insert(identifier.into(), code);
        }
    }

    /// The pipelines and shader objects that generated commands in the submission `number` may have bound at `point`.
    pub(crate) fn indirectly_bindable(
        &self,
        point: BindPoint,
        number: u64,
    ) -> Vec<Arc<LiveProgram>> {
        let pipelines = self.pipelines.values().into_iter().map(|bound| bound[0].clone());
        let mut all = Vec::from_iter(pipelines.chain(self.shader_objects.values()));
        let destroyed = self.destroyed.lock();
        all.extend(
            destroyed.iter().filter(|(last, _)| *last >= number).map(|(_, live)| live.clone()),
        );
        all.retain(|live| live.indirect_bind_point() == Some(point));
        all
    }

    /// Keeps a destroyed program that generated commands may have run, since a loss may be reported late.
    pub(crate) fn keep_destroyed(
        &self,
        live: Arc<LiveProgram>,
        last_submission: impl FnOnce() -> u64,
    ) {
        if live.indirect_bind_point().is_some() {
            let (entry, mut destroyed) = ((last_submission(), live), self.destroyed.lock());
            if destroyed.len() == MAX_DESTROYED {
                destroyed.pop_front();
            }
            destroyed.push_back(entry);
        }
    }

    /// Sets the debug name of an object. Kinds of object that are not kept here are ignored.
    pub(crate) fn rename(&self, kind: vk::ObjectType, handle: u64, name: String) {
        // An `ObjectMap` looks only at the number, so any type of handle serves as the key.
        let key = vk::Pipeline::from_raw(handle);
        match kind {
            vk::ObjectType::SHADER_MODULE => {
                if let Some(module) = self.modules.get(key) {
                    *module.name.lock() = name;
                }
            }
            vk::ObjectType::PIPELINE => {
                if let Some(pipeline) = self.pipelines.get(key) {
                    *pipeline[0].name.lock() = name;
                }
            }
            vk::ObjectType::SHADER_EXT => {
                if let Some(object) = self.shader_objects.get(key) {
                    *object.name.lock() = name;
                }
            }
            vk::ObjectType::PIPELINE_LAYOUT => self.layouts.edit(key, |layout| layout.name = name),
            vk::ObjectType::DESCRIPTOR_SET_LAYOUT => {
                self.set_layouts.edit(key, |layout| layout.name = name)
            }
            _ => {}
        }
    }
}

/// Returns whether the live SPIR-V is within `limit` bytes. If not, a notice states the `consequence`.
fn check_memory(limit: usize, consequence: &str) -> bool {
    let fits = Code::live_bytes() <= limit;
    if !fits {
        let mebibytes = *MEMORY_LIMIT >> 20;
        DUMPS.notice(&format!("the Vulkan layer keeps at most {mebibytes} MiB of SPIR-V, so {consequence}; raise SHADERDUMP_OPT_VULKAN_MEMORY"));
    }
    fits
}
