//! The modules, layouts and pipelines of one device, within the memory limit.

use crate::capture::{Code, Compile, Program, shown_name};
use crate::settings::{DUMPS, MEMORY_LIMIT};
use ash::vk::{self, Handle};
use parking_lot::{Mutex, RwLock};
use shaderdump_format::hash::Hash;
use shaderdump_format::pipeline::{Layout, SetLayout, StageInfo};
use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

pub(crate) struct Module {
    pub(crate) name: Mutex<String>,
    pub(crate) hash: Hash,
    /// `None` past the memory limit.
    pub(crate) code: Option<Arc<Code>>,
    pub(crate) was_used: AtomicBool,
}

impl Module {
    /// It is about to be destroyed.
    pub(crate) fn dump_if_unused(&self) {
        if let Some(code) = self.code.as_ref().filter(|_| !self.was_used.load(Relaxed)) {
            let stage = StageInfo {
                name: self.name.lock().clone(),
                hash: Some(self.hash),
                ..StageInfo::default()
            };
            Compile::dump_alone(&shown_name(&stage), code);
        }
    }
}

/// A pipeline or a shader object that the driver has made.
pub(crate) struct Built {
    /// An application can name it only now.
    pub(crate) name: Mutex<String>,
    pub(crate) program: Program,
}

/// What a draw or a dispatch runs: one pipeline, or some shader objects.
pub(crate) type Bound = Arc<[Arc<Built>]>;

#[derive(Default)]
pub(crate) struct Objects {
    pub(crate) modules: Directory<Module>,
    pub(crate) set_layouts: Directory<SetLayout>,
    pub(crate) layouts: Directory<Layout>,
    /// Each is a list of one, so that binding it allocates nothing.
    pub(crate) pipelines: Directory<[Arc<Built>]>,
    pub(crate) shaders: Directory<Built>,
}

fn fits(limit: usize, loss: &str) -> bool {
    let fits = Code::live_bytes() <= limit;
    if !fits {
        let mebibytes = *MEMORY_LIMIT >> 20;
        DUMPS.notice(&format!("the Vulkan layer keeps at most {mebibytes} MiB of SPIR-V, so {loss}; raise SHADERDUMP_OPT_VULKAN_MEMORY"));
    }
    fits
}

impl Objects {
    pub(crate) fn add_module(&self, handle: vk::ShaderModule, code: Arc<Code>) {
        let hash = code.hash;
        let code =
            fits(*MEMORY_LIMIT, "pipelines of further modules are not saved").then_some(code);
        self.modules
            .insert(handle, Module { name: Mutex::default(), hash, code, was_used: false.into() });
    }

    /// Pipelines get half the room, since a failure needs the modules.
    pub(crate) fn built(mut program: Program) -> Arc<Built> {
        if !fits(
            *MEMORY_LIMIT / 2,
            "a lost device or a linked pipeline may lack the code of further pipelines",
        ) {
            program.codes.fill(None);
        }
        Arc::new(Built { name: Mutex::default(), program })
    }

    pub(crate) fn rename(&self, kind: vk::ObjectType, handle: u64, name: String) {
        // The directories go by the number alone.
        let key = vk::Pipeline::from_raw(handle);
        match kind {
            vk::ObjectType::SHADER_MODULE => {
                _ = self.modules.get(key).map(|it| *it.name.lock() = name)
            }
            vk::ObjectType::PIPELINE => {
                _ = self.pipelines.get(key).map(|it| *it[0].name.lock() = name)
            }
            vk::ObjectType::SHADER_EXT => {
                _ = self.shaders.get(key).map(|it| *it.name.lock() = name)
            }
            vk::ObjectType::PIPELINE_LAYOUT => self.layouts.edit(key, |it| it.name = name),
            vk::ObjectType::DESCRIPTOR_SET_LAYOUT => {
                self.set_layouts.edit(key, |it| it.name = name)
            }
            _ => {}
        }
    }
}

/// Take an entry out before its object is destroyed, since the driver may then reuse the handle at once.
pub(crate) struct Directory<T: ?Sized>(RwLock<BTreeMap<u64, Arc<T>>>);

impl<T: ?Sized> Default for Directory<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T: ?Sized> Directory<T> {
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

    pub(crate) fn take_all(&self) -> impl Iterator<Item = Arc<T>> + use<T> {
        std::mem::take(&mut *self.0.write()).into_values()
    }
}

impl<T: Clone> Directory<T> {
    /// Those who hold the old value keep it.
    pub(crate) fn edit(&self, handle: impl Handle, edit: impl FnOnce(&mut T)) {
        self.0.write().get_mut(&handle.as_raw()).map(Arc::make_mut).map(edit);
    }
}
