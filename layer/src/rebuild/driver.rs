//! Opens a device on the local driver that is as like the saved device as it can be.
//!
//! Nothing is destroyed, since the process ends after one pipeline.

use super::events;
use crate::chain::text;
use anyhow::{Context, Result};
use ash::vk::TaggedStructure;
use ash::{ext, khr, vk};
use shaderdump_format::pipeline::{BuildEvent, DeviceInfo};
use shaderdump_format::text::one_line;
use std::ffi::{CStr, c_void};

/// An extension with one of these words in its name is left out. It would need an instance with a
/// window system, and no compile depends on it.
const WINDOW_EXTENSIONS: [&str; 6] =
    ["swapchain", "present", "display", "hdr_metadata", "full_screen", "low_latency"];

pub(super) struct Driver {
    pub(super) name: String,
    pub(super) instance: ash::Instance,
    pub(super) device: ash::Device,
    pub(super) has_shader_objects: bool,
    /// How this device differs from the saved one.
    pub(super) caveats: Vec<String>,
}

/// Passes on an error message of the driver. Mesa gives its reason for refusing a module only here.
unsafe extern "system" fn on_message(
    _: vk::DebugUtilsMessageSeverityFlagsEXT,
    _: vk::DebugUtilsMessageTypeFlagsEXT,
    data: *const vk::DebugUtilsMessengerCallbackDataEXT<'_>,
    _: *mut c_void,
) -> vk::Bool32 {
    // SAFETY: `data` and its message are valid during the callback, as Vulkan requires.
    let message = unsafe { text((*data).p_message) };
    let text = one_line(&Vec::from_iter(message.split_whitespace()).join(" ")).into_owned();
    eprintln!("the driver says: {text}");
    _ = events::report(&BuildEvent::DriverError { text });
    vk::FALSE
}

fn has_extension(all: &[vk::ExtensionProperties], name: &CStr) -> bool {
    all.iter().any(|it| it.extension_name_as_c_str() == Ok(name))
}

impl Driver {
    pub(super) fn open(saved: &DeviceInfo) -> Result<Self> {
        // SAFETY: plain Vulkan calls, with handles made just before. The loader is never unloaded.
        unsafe {
            let loader = &*Box::leak(Box::new(ash::Entry::load()?));
            let has_debug_utils = has_extension(
                &loader.enumerate_instance_extension_properties(None)?,
                ext::debug_utils::NAME,
            );
            let names =
                if has_debug_utils { vec![ext::debug_utils::NAME.as_ptr()] } else { Vec::new() };
            let application = vk::ApplicationInfo::default().api_version(vk::API_VERSION_1_3);
            let info = vk::InstanceCreateInfo::default()
                .application_info(&application)
                .enabled_extension_names(&names);
            let instance = loader.create_instance(&info, None)?;

            let all = instance
                .enumerate_physical_devices()?
                .into_iter()
                .map(|it| (it, instance.get_physical_device_properties(it)));
            // The saved device sorts first, and then any device of its vendor.
            let mismatch = |it: &vk::PhysicalDeviceProperties| {
                (it.vendor_id != saved.vendor_id, it.device_id != saved.device_id)
            };
            let (physical, properties) =
                all.min_by_key(|(_, it)| mismatch(it)).context("it has no device")?;
            let name = text(properties.device_name.as_ptr());
            let mut caveats = Vec::new();
            if mismatch(&properties) != (false, false) {
                caveats.push(format!("it was saved on {}, and this is {name}", saved.name));
            }

            let offered = instance.enumerate_device_extension_properties(physical)?;
            let mut names = Vec::new();
            for wanted in saved
                .extensions
                .iter()
                .filter(|it| !WINDOW_EXTENSIONS.iter().any(|word| it.contains(word)))
            {
                match offered.iter().find(|it| text(it.extension_name.as_ptr()) == *wanted) {
                    Some(found) => names.push(found.extension_name.as_ptr()),
                    None => caveats.push(format!("this driver lacks {wanted}")),
                }
            }
            let is_on = |name: &CStr| names.iter().any(|it| CStr::from_ptr(*it) == name);
            let has_shader_objects = is_on(ext::shader_object::NAME);
            let device =
                create_device(&instance, physical, properties.api_version, &names, &is_on, saved)?;
            if has_debug_utils {
                let info = vk::DebugUtilsMessengerCreateInfoEXT::default()
                    .message_severity(vk::DebugUtilsMessageSeverityFlagsEXT::ERROR)
                    .message_type(vk::DebugUtilsMessageTypeFlagsEXT::GENERAL)
                    .pfn_user_callback(Some(on_message));
                ext::debug_utils::Instance::new(loader, &instance)
                    .create_debug_utils_messenger(&info, None)?;
            }
            Ok(Self { name, instance, device, has_shader_objects, caveats })
        }
    }
}

/// Creates a device with every core feature that the driver offers, and with the features of the
/// shader extensions for which `is_on` holds. The robustness features make a driver add checks to the
/// code, so each of those is on only if it was on in `saved`.
///
/// # Safety
/// `physical` must belong to `instance`, support the API `version`, and offer all of `extensions`.
unsafe fn create_device(
    instance: &ash::Instance,
    physical: vk::PhysicalDevice,
    version: u32,
    extensions: &[*const std::ffi::c_char],
    is_on: &dyn Fn(&CStr) -> bool,
    saved: &DeviceInfo,
) -> Result<ash::Device> {
    let mut v1_1 = vk::PhysicalDeviceVulkan11Features::default();
    let mut v1_2 = vk::PhysicalDeviceVulkan12Features::default();
    let mut v1_3 = vk::PhysicalDeviceVulkan13Features::default();
    let mut objects = vk::PhysicalDeviceShaderObjectFeaturesEXT::default();
    let mut mesh = vk::PhysicalDeviceMeshShaderFeaturesEXT::default();
    let mut queries = vk::PhysicalDeviceRayQueryFeaturesKHR::default();
    let mut checks = vk::PhysicalDeviceRobustness2FeaturesEXT::default();
    let wanted: [(bool, &mut dyn vk::ExtendsPhysicalDeviceFeatures2); 7] = [
        (version >= vk::API_VERSION_1_2, &mut v1_1),
        (version >= vk::API_VERSION_1_2, &mut v1_2),
        (version >= vk::API_VERSION_1_3, &mut v1_3),
        (is_on(ext::shader_object::NAME), &mut objects),
        (is_on(ext::mesh_shader::NAME), &mut mesh),
        (is_on(khr::ray_query::NAME), &mut queries),
        (is_on(ext::robustness2::NAME), &mut checks),
    ];
    let mut features = vk::PhysicalDeviceFeatures2::default();
    for (is_wanted, structure) in wanted {
        if is_wanted {
            features = features.push_next(structure);
        }
    }
    // SAFETY: by this function's contract. The chain holds only structures that the device knows,
    // and each link is cast to the type that its `s_type` names.
    unsafe {
        instance.get_physical_device_features2(physical, &mut features);
        let wanted = saved.robustness;
        let mut link = features.p_next.cast::<vk::BaseOutStructure<'_>>();
        features.features.robust_buffer_access &= u32::from(wanted.buffers);
        while !link.is_null() {
            if (*link).s_type == vk::PhysicalDeviceVulkan13Features::STRUCTURE_TYPE {
                (*link.cast::<vk::PhysicalDeviceVulkan13Features<'_>>()).robust_image_access &=
                    u32::from(wanted.images);
            } else if (*link).s_type == vk::PhysicalDeviceRobustness2FeaturesEXT::STRUCTURE_TYPE {
                let offered = &mut *link.cast::<vk::PhysicalDeviceRobustness2FeaturesEXT<'_>>();
                offered.robust_buffer_access2 &= u32::from(wanted.buffers2);
                offered.robust_image_access2 &= u32::from(wanted.images2);
                offered.null_descriptor &= u32::from(wanted.null_descriptors);
            }
            link = (*link).p_next;
        }
        let queues = [vk::DeviceQueueCreateInfo::default().queue_priorities(&[1.0])];
        let info = vk::DeviceCreateInfo::default()
            .queue_create_infos(&queues)
            .enabled_extension_names(extensions);
        Ok(instance.create_device(physical, &info.push_next(&mut features), None)?)
    }
}
