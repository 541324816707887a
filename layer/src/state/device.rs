//! A device, with all that is kept for it.

use super::markers::Markers;
use super::objects::{Directory, Objects};
use super::submissions::Flight;
use crate::capture::Compile;
use crate::chain::{find, items, text};
use ash::vk::{self, Handle};
use parking_lot::{Mutex, RwLock};
use shaderdump_format::pipeline::{DeviceInfo, Robustness};
use std::collections::{BTreeMap, BTreeSet};
use std::mem::MaybeUninit;
use std::sync::{Arc, Once};

pub(crate) static DEVICES: Directory<Device> = Directory::new();

/// The compiles of one call that makes pipelines.
pub(crate) struct Batch {
    pub(crate) compiles: Vec<Compile>,
    /// The address of the application's array, which the driver fills.
    pub(crate) results: usize,
    /// What an override needs until the driver is done: its modules, and the changed arguments.
    pub(crate) modules: Vec<vk::ShaderModule>,
    pub(crate) arguments: Vec<Box<[MaybeUninit<u64>]>>,
}

impl Batch {
    /// A copy of some Vulkan structures that stays in its place for as long as the batch lives.
    pub(crate) fn keep<T: Copy>(&mut self, items: &[T]) -> &[T] {
        const { assert!(align_of::<T>() <= align_of::<u64>()) };
        self.arguments.push(Box::new_uninit_slice(size_of_val(items).div_ceil(size_of::<u64>())));
        let last = self.arguments.len() - 1;
        let copy = self.arguments[last].as_mut_ptr().cast::<T>();
        // SAFETY: the room is large enough and aligned, and is filled before it is read.
        unsafe {
            copy.copy_from_nonoverlapping(items.as_ptr(), items.len());
            std::slice::from_raw_parts(copy, items.len())
        }
    }
}

#[derive(Default)]
pub(crate) struct Pool {
    pub(crate) buffers: BTreeSet<vk::CommandBuffer>,
    pub(crate) is_protected: bool,
}

pub(crate) struct Device {
    /// It calls the next layer.
    pub(crate) below: ash::Device,
    pub(crate) next_address: vk::PFN_vkGetDeviceProcAddr,
    /// The next layer's function for each of our hooks, in their order.
    pub(crate) next: Box<[vk::PFN_vkVoidFunction]>,
    pub(crate) info: Arc<DeviceInfo>,
    pub(crate) objects: Objects,
    pub(crate) pools: Mutex<BTreeMap<vk::CommandPool, Pool>>,
    pub(crate) deferred: Mutex<BTreeMap<vk::DeferredOperationKHR, Batch>>,
    pub(crate) flight: Mutex<Flight>,
    /// Emptied before the device is destroyed.
    pub(crate) markers: RwLock<Option<Arc<Markers>>>,
    pub(crate) loss: Once,
}

impl Device {
    /// # Safety
    /// `F` is the type of the function at `place`.
    pub(crate) unsafe fn next<F: Copy>(&self, place: usize) -> Option<F> {
        const { assert!(size_of::<F>() == size_of::<vk::PFN_vkVoidFunction>()) };
        // SAFETY: by this function's contract.
        self.next.get(place)?.as_ref().map(|next| unsafe { std::mem::transmute_copy(next) })
    }

    pub(crate) fn markers(&self) -> Option<Arc<Markers>> {
        self.markers.read().clone()
    }
}

/// The loader's table of functions. A device shares it with its queues and command buffers, and an
/// instance with its physical devices.
#[derive(Clone, Copy)]
pub(crate) struct Family(u64);

impl Family {
    /// # Safety
    /// `dispatchable` is such an object, or null.
    pub(crate) unsafe fn of(dispatchable: impl Handle) -> Self {
        // SAFETY: by this function's contract. The object starts with the address of the table.
        Self(unsafe { (dispatchable.as_raw() as *const usize).as_ref() }.map_or(0, |it| *it as u64))
    }
}

impl Handle for Family {
    const TYPE: ash::vk::ObjectType = ash::vk::ObjectType::UNKNOWN;

    fn as_raw(self) -> u64 {
        self.0
    }

    fn from_raw(raw: u64) -> Self {
        Self(raw)
    }
}

pub(crate) static INSTANCES: Directory<Instance> = Directory::new();

pub(crate) struct Instance {
    /// It calls the next layer.
    pub(crate) below: ash::Instance,
    pub(crate) next_address: vk::PFN_vkGetInstanceProcAddr,
    pub(crate) api_version: u32,
    pub(crate) application: String,
    pub(crate) application_version: u32,
    pub(crate) engine: String,
}

fn dotted(version: u32) -> String {
    use vk::{api_version_major as major, api_version_minor as minor, api_version_patch as patch};
    format!("{}.{}.{}", major(version), minor(version), patch(version))
}

/// # Safety
/// `info` is valid.
unsafe fn robustness(info: &vk::DeviceCreateInfo<'_>) -> Robustness {
    // SAFETY: by this function's contract.
    unsafe {
        let chained = find::<vk::PhysicalDeviceFeatures2<'_>>(info.p_next).map(|it| &it.features);
        let core = find::<vk::PhysicalDeviceVulkan13Features<'_>>(info.p_next)
            .map(|it| it.robust_image_access);
        let alone = find::<vk::PhysicalDeviceImageRobustnessFeatures<'_>>(info.p_next)
            .map(|it| it.robust_image_access);
        let second = find::<vk::PhysicalDeviceRobustness2FeaturesEXT<'_>>(info.p_next)
            .copied()
            .unwrap_or_default();
        Robustness {
            buffers: info
                .p_enabled_features
                .as_ref()
                .or(chained)
                .is_some_and(|it| it.robust_buffer_access == vk::TRUE),
            images: core.or(alone) == Some(vk::TRUE),
            buffers2: second.robust_buffer_access2 == vk::TRUE,
            images2: second.robust_image_access2 == vk::TRUE,
            null_descriptors: second.null_descriptor == vk::TRUE,
        }
    }
}

impl Instance {
    /// # Safety
    /// `physical` is of this instance, and `info` is valid.
    pub(crate) unsafe fn describe(
        &self,
        physical: vk::PhysicalDevice,
        info: &vk::DeviceCreateInfo<'_>,
    ) -> DeviceInfo {
        // SAFETY: by this function's contract.
        unsafe {
            let properties = self.below.get_physical_device_properties(physical);
            let mut driver = vk::PhysicalDeviceDriverProperties::default();
            if self.api_version >= vk::API_VERSION_1_1
                && properties.api_version >= vk::API_VERSION_1_2
            {
                let mut all = vk::PhysicalDeviceProperties2::default().push_next(&mut driver);
                self.below.get_physical_device_properties2(physical, &mut all);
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
                api_version: dotted(properties.api_version),
                application: self.application.clone(),
                application_version: self.application_version,
                engine: self.engine.clone(),
                extensions: extensions.iter().map(|name| text(*name)).collect(),
                robustness: robustness(info),
            }
        }
    }
}
