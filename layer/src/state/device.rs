//! What the layer keeps for each `VkInstance` and `VkDevice`, and how a hook finds it.

use super::markers::Markers;
use super::objects::{HandleMap, Objects};
use super::submissions::InFlight;
use crate::capture::Compile;
use crate::chain::{find, items, text};
use ash::vk::{self, Handle};
use parking_lot::{Mutex, RwLock};
use shaderdump_format::pipeline::{DeviceInfo, Robustness};
use std::collections::{BTreeMap, BTreeSet};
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
    /// The next layer's function for each entry of `HOOKS`, at the same index.
    pub(crate) next_functions: Box<[vk::PFN_vkVoidFunction]>,
    pub(crate) info: Arc<DeviceInfo>,
    pub(crate) objects: Objects,
    pub(crate) pools: Mutex<BTreeMap<vk::CommandPool, CommandPool>>,
    /// The pipelines that each deferred operation is still creating.
    pub(crate) deferred: Mutex<BTreeMap<vk::DeferredOperationKHR, PipelineBatch>>,
    pub(crate) in_flight: Mutex<InFlight>,
    /// The markers own Vulkan objects, so they are taken out before the device is destroyed.
    pub(crate) markers: RwLock<Option<Arc<Markers>>>,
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
        let function = self.next_functions.get(index)?.as_ref()?;
        // SAFETY: by this function's contract.
        Some(unsafe { std::mem::transmute_copy(function) })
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
}

pub(crate) struct Instance {
    /// For the layer's own Vulkan calls, which must not pass through its hooks.
    pub(crate) next_layer: ash::Instance,
    pub(crate) next_get_proc_addr: vk::PFN_vkGetInstanceProcAddr,
    /// This field and those below are from the `VkApplicationInfo`.
    pub(crate) api_version: u32,
    pub(crate) application: String,
    pub(crate) application_version: u32,
    pub(crate) engine: String,
}

impl Instance {
    /// Describes a new device for `pipeline.json` and for crash reports.
    ///
    /// # Safety
    /// `physical` belongs to this instance, and `info` is valid.
    pub(crate) unsafe fn describe_device(
        &self,
        physical: vk::PhysicalDevice,
        info: &vk::DeviceCreateInfo<'_>,
    ) -> DeviceInfo {
        // SAFETY: by this function's contract.
        unsafe {
            let properties = self.next_layer.get_physical_device_properties(physical);
            let mut driver = vk::PhysicalDeviceDriverProperties::default();
            if self.api_version >= vk::API_VERSION_1_1
                && properties.api_version >= vk::API_VERSION_1_2
            {
                let mut chain = vk::PhysicalDeviceProperties2::default().push_next(&mut driver);
                self.next_layer.get_physical_device_properties2(physical, &mut chain);
            }
            let driver = match text(driver.driver_name.as_ptr()) {
                name if name.is_empty() => format!("version {:#x}", properties.driver_version),
                name => format!("{name} {}", text(driver.driver_info.as_ptr())),
            };
            let extensions = items(info.pp_enabled_extension_names, info.enabled_extension_count);
            DeviceInfo {
                name: text(properties.device_name.as_ptr()),
                vendor_id: properties.vendor_id,
                device_id: properties.device_id,
                driver,
                api_version: version_text(properties.api_version),
                application: self.application.clone(),
                application_version: self.application_version,
                engine: self.engine.clone(),
                extensions: extensions.iter().map(|name| text(*name)).collect(),
                robustness: enabled_robustness(info),
            }
        }
    }
}

/// Such as `1.3.239`.
fn version_text(version: u32) -> String {
    use vk::{api_version_major as major, api_version_minor as minor, api_version_patch as patch};
    format!("{}.{}.{}", major(version), minor(version), patch(version))
}

/// Vulkan has more than one structure for some of these features, and an application may use either.
///
/// # Safety
/// `info` is valid.
unsafe fn enabled_robustness(info: &vk::DeviceCreateInfo<'_>) -> Robustness {
    // SAFETY: by this function's contract.
    unsafe {
        let features2 = find::<vk::PhysicalDeviceFeatures2<'_>>(info.p_next);
        let features = info.p_enabled_features.as_ref().or(features2.map(|it| &it.features));
        let images_in_core = find::<vk::PhysicalDeviceVulkan13Features<'_>>(info.p_next)
            .map(|it| it.robust_image_access);
        let images_in_extension =
            find::<vk::PhysicalDeviceImageRobustnessFeatures<'_>>(info.p_next)
                .map(|it| it.robust_image_access);
        let robustness2 = find::<vk::PhysicalDeviceRobustness2FeaturesEXT<'_>>(info.p_next)
            .copied()
            .unwrap_or_default();
        Robustness {
            buffers: features.is_some_and(|it| it.robust_buffer_access == vk::TRUE),
            images: images_in_core.or(images_in_extension) == Some(vk::TRUE),
            buffers2: robustness2.robust_buffer_access2 == vk::TRUE,
            images2: robustness2.robust_image_access2 == vk::TRUE,
            null_descriptors: robustness2.null_descriptor == vk::TRUE,
        }
    }
}
