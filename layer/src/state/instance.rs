//! An instance, and what it says of its physical devices.

use super::directory::Directory;
use crate::chain::{find, items, text};
use ash::vk;
use shaderdump_format::pipeline::{DeviceInfo, Robustness};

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
