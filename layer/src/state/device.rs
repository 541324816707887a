//! What the layer keeps for each `VkInstance` and `VkDevice`, and how a hook finds it.

use super::markers::Markers;
use super::objects::{HandleMap, Objects};
use super::submissions::InFlight;
use crate::capture::{Compile, structures};
use crate::chain::{items, links, text};
use crate::executables::Executables;
use crate::registry::{Saver, size_of_link};
use ash::vk::{self, Handle};
use parking_lot::{Mutex, RwLock};
use serde_json::Value;
use shaderdump_format::pipeline::DeviceInfo;
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{CStr, c_void};
use std::mem::MaybeUninit;
use std::sync::{Arc, Once};

/// By [`DispatchKey`].
pub(crate) static INSTANCES: HandleMap<Instance> = HandleMap::new();
/// By [`DispatchKey`].
pub(crate) static DEVICES: HandleMap<Device> = HandleMap::new();

/// The address of the loader's table of functions for an object. A device shares the table with its
/// queues and command buffers, and an instance with its physical devices. So the key leads from any
/// of those objects to its device or instance.
#[derive(Clone, Copy)]
pub(crate) struct DispatchKey(u64);

impl DispatchKey {
    /// # Safety
    /// `object` is null, or a live instance, physical device, device, queue or command buffer.
    pub(crate) unsafe fn of(object: impl Handle) -> Self {
        // SAFETY: by this function's contract. Each such object starts with the table's address.
        let table = unsafe { (object.as_raw() as *const usize).as_ref() };
        Self(table.map_or(0, |address| *address as u64))
    }
}

impl Handle for DispatchKey {
    const TYPE: vk::ObjectType = vk::ObjectType::UNKNOWN;

    fn as_raw(self) -> u64 {
        self.0
    }

    fn from_raw(raw: u64) -> Self {
        Self(raw)
    }
}

pub(crate) struct Device {
    /// For the layer's own Vulkan calls, which must not pass through its hooks.
    pub(crate) next_layer: ash::Device,
    pub(crate) next_get_proc_addr: vk::PFN_vkGetDeviceProcAddr,
    /// The name and the next layer's function for each entry of `HOOKS`, at the same index.
    pub(crate) next_functions: Box<[(&'static CStr, vk::PFN_vkVoidFunction)]>,
    pub(crate) info: Arc<DeviceInfo>,
    pub(crate) objects: Objects,
    pub(crate) pools: Mutex<BTreeMap<vk::CommandPool, CommandPool>>,
    /// The pipelines that each deferred operation is still creating.
    pub(crate) deferred: Mutex<BTreeMap<vk::DeferredOperationKHR, PipelineBatch>>,
    pub(crate) in_flight: Mutex<InFlight>,
    /// The markers own Vulkan objects, so they are taken out before the device is destroyed.
    pub(crate) markers: RwLock<Option<Arc<Markers>>>,
    /// Set if the flag `vulkan_executables` is on, and the driver has that extension.
    pub(crate) executables: Option<Executables>,
    /// Makes sure that the loss of this device is reported only once.
    pub(crate) loss_report: Once,
}

impl Device {
    /// Returns the next layer's function for the hook at `index` in `HOOKS`.
    ///
    /// # Safety
    /// `F` is the type of that function.
    pub(crate) unsafe fn next_function<F: Copy>(&self, index: usize) -> Option<F> {
        const { assert!(size_of::<F>() == size_of::<vk::PFN_vkVoidFunction>()) };
        let function = self.next_functions.get(index)?.1.as_ref()?;
        // SAFETY: by this function's contract.
        Some(unsafe { std::mem::transmute_copy(function) })
    }

    pub(crate) fn function_name(&self, index: usize) -> &'static CStr {
        self.next_functions[index].0
    }

    pub(crate) fn markers(&self) -> Option<Arc<Markers>> {
        self.markers.read().clone()
    }
}

#[derive(Default)]
pub(crate) struct CommandPool {
    pub(crate) buffers: BTreeSet<vk::CommandBuffer>,
    pub(crate) is_protected: bool,
}

/// The compiles of one call that creates pipelines. A deferred operation makes a batch outlive its
/// call, so the batch owns everything that the driver may still read.
#[derive(Default)]
pub(crate) struct PipelineBatch {
    pub(crate) compiles: Vec<Compile>,
    /// The address of the application's array of `VkPipeline`, which the driver fills.
    pub(crate) results_address: usize,
    /// The shader modules that the layer created for overrides.
    pub(crate) override_modules: Vec<vk::ShaderModule>,
    /// For each compile, whether the driver was asked to keep its statistics.
    pub(crate) have_executables: Vec<bool>,
    /// The memory behind [`keep`](Self::keep).
    kept: Vec<Box<[MaybeUninit<u64>]>>,
}

impl PipelineBatch {
    /// Copies Vulkan structures to an address that stays valid for as long as the batch lives.
    pub(crate) fn keep<T: Copy>(&mut self, items: &[T]) -> &[T] {
        const { assert!(align_of::<T>() <= align_of::<u64>()) };
        self.kept.push(Box::new_uninit_slice(size_of_val(items).div_ceil(size_of::<u64>())));
        let last = self.kept.len() - 1;
        let copy = self.kept[last].as_mut_ptr().cast::<T>();
        // SAFETY: the allocation is large enough and aligned, and is filled before it is read.
        unsafe {
            copy.copy_from_nonoverlapping(items.as_ptr(), items.len());
            std::slice::from_raw_parts(copy, items.len())
        }
    }

    /// Returns a chain like `next`, in which `link` is replaced by a changed copy. The links before it are copied too,
    /// so this fails if the size of one is not known.
    ///
    /// # Safety
    /// `next` is a valid chain with a `T` in it.
    pub(crate) unsafe fn with_link<T: vk::TaggedStructure + Copy>(
        &mut self,
        next: *const c_void,
        link: T,
    ) -> Option<*const c_void> {
        let mut rest = self.keep(&[link]).as_ptr().cast::<c_void>();
        // SAFETY: by this function's contract. The table gives the size of each link, which starts with the header.
        unsafe {
            let before =
                Vec::from_iter(links(next).take_while(|(_, s_type)| *s_type != T::STRUCTURE_TYPE));
            for (at, s_type) in before.into_iter().rev() {
                let mut words = items(
                    at.cast::<MaybeUninit<usize>>(),
                    size_of_link(s_type)? / size_of::<usize>(),
                )
                .to_vec();
                (*words.as_mut_ptr().cast::<vk::BaseInStructure<'_>>()).p_next = rest.cast();
                rest = self.keep(&words).as_ptr().cast();
            }
        }
        Some(rest)
    }
}

pub(crate) struct Instance {
    /// For the layer's own Vulkan calls, which must not pass through its hooks.
    pub(crate) next_layer: ash::Instance,
    pub(crate) next_get_proc_addr: vk::PFN_vkGetInstanceProcAddr,
    /// Has what the instance's create info says of the application.
    pub(crate) application: DeviceInfo,
}

/// # Safety
/// `info` is valid.
pub(crate) unsafe fn describe_application(info: &vk::InstanceCreateInfo<'_>) -> DeviceInfo {
    // Under Wine the process is Wine's, and the first argument is the path of the program.
    let first = std::env::args_os().next().filter(|it| it.as_encoded_bytes().ends_with(b".exe"));
    let path = first.unwrap_or_else(|| std::env::current_exe().unwrap_or_default().into());
    let program = path.to_string_lossy().rsplit(['/', '\\']).next().unwrap_or_default().to_owned();
    // SAFETY: by this function's contract.
    unsafe {
        let application = info.p_application_info.as_ref().copied().unwrap_or_default();
        let extensions = items(info.pp_enabled_extension_names, info.enabled_extension_count);
        DeviceInfo {
            application: text(application.p_application_name),
            application_version: application.application_version,
            engine: text(application.p_engine_name),
            engine_version: application.engine_version,
            application_api_version: application.api_version,
            program,
            instance_extensions: extensions.iter().map(|name| text(*name)).collect(),
            ..DeviceInfo::default()
        }
    }
}

/// Describes a new device for `pipeline.json` and for crash reports.
///
/// # Safety
/// `physical` belongs to `instance`, which `application` describes, and `info` is valid.
pub(crate) unsafe fn describe_device(
    instance: &ash::Instance,
    application: &DeviceInfo,
    physical: vk::PhysicalDevice,
    info: &vk::DeviceCreateInfo<'_>,
) -> DeviceInfo {
    // SAFETY: by this function's contract.
    unsafe {
        let properties = instance.get_physical_device_properties(physical);
        let mut driver = vk::PhysicalDeviceDriverProperties::default();
        if application.application_api_version >= vk::API_VERSION_1_1
            && properties.api_version >= vk::API_VERSION_1_2
        {
            let mut chain = vk::PhysicalDeviceProperties2::default().push_next(&mut driver);
            instance.get_physical_device_properties2(physical, &mut chain);
        }
        let driver = match text(driver.driver_name.as_ptr()) {
            name if name.is_empty() => format!("version {:#x}", properties.driver_version),
            name => format!("{name} {}", text(driver.driver_info.as_ptr())),
        };
        let mut saver = Saver::new(&());
        let mut features = saver.chain(info.p_next);
        if let Some(core) = info.p_enabled_features.as_ref() {
            features.push(saver.tagged(&vk::PhysicalDeviceFeatures2::default().features(*core)));
        }
        let extensions = items(info.pp_enabled_extension_names, info.enabled_extension_count);
        DeviceInfo {
            name: text(properties.device_name.as_ptr()),
            vendor_id: properties.vendor_id,
            device_id: properties.device_id,
            driver,
            api_version: version_text(properties.api_version),
            extensions: extensions.iter().map(|name| text(*name)).collect(),
            features: Some(structures(&Value::Array(features))),
            unsaved: saver.unsaved,
            ..application.clone()
        }
    }
}

/// Such as `1.3.239`.
fn version_text(version: u32) -> String {
    use vk::{api_version_major as major, api_version_minor as minor, api_version_patch as patch};
    format!("{}.{}.{}", major(version), minor(version), patch(version))
}
