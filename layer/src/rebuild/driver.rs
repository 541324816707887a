//! Opens a device on the local driver: one like the saved device, or one that has what some modules need.
//!
//! Nothing is destroyed, since the process ends after one pipeline.

use super::events;
use super::features::{Features, core_features, extension_features, parse_version};
use crate::chain::text;
use crate::executables::{self, Executables};
use crate::registry::{Saver, restore_chain};
use crate::settings::WANTS_EXECUTABLES;
use crate::state::device::{describe_application, describe_device};
use anyhow::{Context, Result, anyhow};
use ash::{ext, khr, vk};
use serde_json::{Value, json};
use shaderdump_format::pipeline::{BuildEvent, DeviceInfo};
use shaderdump_format::text::{excerpt, one_line};
use std::ffi::{CStr, CString, c_void};
use std::sync::Arc;

/// No compile depends on an extension or a feature with one of these words in its name.
const WINDOW_WORDS: [&str; 7] =
    ["swapchain", "present", "display", "hdr", "full_screen", "latency", "antilag"];

fn is_for_windows(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    WINDOW_WORDS.iter().any(|word| name.contains(word)) && !name.contains("representative")
}

/// A physical device, with its instance.
pub(super) struct Adapter {
    loader: &'static ash::Entry,
    instance: ash::Instance,
    application: DeviceInfo,
    physical: vk::PhysicalDevice,
    pub(super) name: String,
    pub(super) properties: vk::PhysicalDeviceProperties,
    /// The major and the minor version that both the application and the device have.
    pub(super) version: [u32; 2],
    pub(super) extensions: Vec<String>,
}

pub(super) struct Driver {
    pub(super) adapter: Adapter,
    pub(super) device: ash::Device,
    pub(super) info: Arc<DeviceInfo>,
    pub(super) executables: Option<Executables>,
}

/// Passes on an error message. Mesa gives its reason for refusing a module only here, and the validation layer prints
/// nothing itself once there is a messenger.
unsafe extern "system" fn on_message(
    _: vk::DebugUtilsMessageSeverityFlagsEXT,
    kind: vk::DebugUtilsMessageTypeFlagsEXT,
    data: *const vk::DebugUtilsMessengerCallbackDataEXT<'_>,
    _: *mut c_void,
) -> vk::Bool32 {
    // SAFETY: `data` and its strings are valid during the callback, as Vulkan requires.
    let (id, message) = unsafe { (text((*data).p_message_id_name), text((*data).p_message)) };
    let text = one_line(&Vec::from_iter(message.split_whitespace()).join(" ")).into_owned();
    if kind.contains(vk::DebugUtilsMessageTypeFlagsEXT::VALIDATION) {
        eprintln!("Validation Error: [ {} ] {text}", one_line(&id));
    } else {
        eprintln!("the driver says: {text}");
        _ = events::report(&BuildEvent::DriverError { text });
    }
    vk::FALSE
}

fn names_of(extensions: &[vk::ExtensionProperties]) -> Vec<String> {
    extensions
        .iter()
        .filter_map(|it| Some(it.extension_name_as_c_str().ok()?.to_str().ok()?.to_owned()))
        .collect()
}

/// The strings are never freed.
fn c_string(text: &str) -> &'static CStr {
    Box::leak(CString::new(text).unwrap_or_default().into_boxed_c_str())
}

fn major_and_minor(version: u32) -> [u32; 2] {
    [vk::api_version_major(version), vk::api_version_minor(version)].max([1, 0])
}

fn no_object(_: &Value) -> Result<u64> {
    Err(anyhow!("a device has no objects"))
}

impl Adapter {
    /// Presents itself to the driver as the application in `saved`, and takes the device that is most like that one.
    pub(super) fn open(saved: &DeviceInfo) -> Result<Self> {
        let api_version = if saved.features.is_some() {
            saved.application_api_version
        } else {
            vk::API_VERSION_1_3
        };
        let name =
            |text: &str| if text.is_empty() { std::ptr::null() } else { c_string(text).as_ptr() };
        let about = vk::ApplicationInfo {
            p_application_name: name(&saved.application),
            application_version: saved.application_version,
            p_engine_name: name(&saved.engine),
            engine_version: saved.engine_version,
            api_version,
            ..Default::default()
        };
        // SAFETY: plain Vulkan calls, with handles made just before. The loader is never unloaded.
        unsafe {
            let loader = &*Box::leak(Box::new(ash::Entry::load()?));
            let own = [ext::debug_utils::NAME, khr::get_physical_device_properties2::NAME];
            let offered = names_of(&loader.enumerate_instance_extension_properties(None)?);
            let wanted = offered
                .iter()
                .filter(|it| saved.instance_extensions.contains(it) || own.contains(&c_string(it)));
            let names = Vec::from_iter(wanted.map(|it| c_string(it).as_ptr()));
            let info = vk::InstanceCreateInfo::default()
                .application_info(&about)
                .enabled_extension_names(&names);
            let instance = loader.create_instance(&info, None)?;
            if offered.iter().any(|it| c_string(it) == ext::debug_utils::NAME) {
                use vk::DebugUtilsMessageTypeFlagsEXT as Kind;
                let info = vk::DebugUtilsMessengerCreateInfoEXT::default()
                    .message_severity(vk::DebugUtilsMessageSeverityFlagsEXT::ERROR)
                    .message_type(Kind::GENERAL | Kind::VALIDATION)
                    .pfn_user_callback(Some(on_message));
                ext::debug_utils::Instance::new(loader, &instance)
                    .create_debug_utils_messenger(&info, None)?;
            }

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
            Ok(Self {
                loader,
                application: describe_application(&info),
                physical,
                name: text(properties.device_name.as_ptr()),
                properties,
                version: major_and_minor(api_version).min(major_and_minor(properties.api_version)),
                extensions: names_of(&instance.enumerate_device_extension_properties(physical)?),
                instance,
            })
        }
    }

    /// What the device offers of the feature structure `name`.
    pub(super) fn offered(&self, name: &str) -> Result<Value> {
        let chain = if name == Features::CORE { json!([]) } else { json!([{ "sType": name }]) };
        let mut query = vk::PhysicalDeviceFeatures2 {
            p_next: restore_chain(&chain, &no_object)?,
            ..Default::default()
        };
        // SAFETY: the chain holds a feature structure, which a driver that does not know it leaves alone.
        unsafe {
            if self.version >= [1, 1] {
                self.instance.get_physical_device_features2(self.physical, &mut query);
            } else {
                let functions = khr::get_physical_device_properties2::Instance::new(
                    self.loader,
                    &self.instance,
                );
                functions.get_physical_device_features2(self.physical, &mut query);
            }
            let mut saved = Saver::new(&()).tagged(&query);
            Ok(if name == Features::CORE { saved } else { saved["pNext"][0].take() })
        }
    }

    /// Each feature of the core and of `extensions` that the device offers.
    pub(super) fn with_all_features(&self, extensions: &[String]) -> Result<Features> {
        let mut names = core_features(self.version);
        names.extend(extensions.iter().flat_map(|it| extension_features(it, self.version)));
        names.sort_unstable();
        names.dedup();
        Ok(Features(names.into_iter().map(|name| self.offered(name)).collect::<Result<_>>()?))
    }

    /// Creates the device that `saved` describes. Also returns what it lacks of that, in words for people.
    pub(super) fn create_like(self, saved: &DeviceInfo) -> Result<(Driver, Vec<String>)> {
        let mut gaps = Vec::from_iter(
            saved.unsaved.iter().map(|it| format!("its device had {it}, which is not saved")),
        );
        let needed = parse_version(&saved.api_version)
            .min(Some(major_and_minor(saved.application_api_version)));
        if let Some([major, minor]) = needed.filter(|needed| *needed > self.version) {
            gaps.push(format!("this driver lacks Vulkan {major}.{minor}"));
        }
        let (mut extensions, lacking): (Vec<_>, Vec<_>) =
            saved.extensions.iter().cloned().partition(|it| self.extensions.contains(it));
        let mut lacking = Vec::from_iter(lacking.into_iter().filter(|it| !is_for_windows(it)));
        let features = match &saved.features {
            Some(features) => {
                let mut features = Features(serde_json::from_str(features.get())?);
                let lacked = features.keep_offered(|name| self.offered(name))?;
                lacking.extend(lacked.into_iter().filter(|it| !is_for_windows(it)));
                features
            }
            None => {
                gaps.push(
                    "an earlier shaderdump saved it, without the features of its device".to_owned(),
                );
                // Such a record does not have the extensions of the instance that these need.
                extensions.retain(|it| !is_for_windows(it));
                self.with_all_features(&extensions)?.with_robustness(saved.robustness)
            }
        };
        gaps.extend(lacking.iter().map(|it| format!("this driver lacks {}", excerpt(it))));
        Ok((self.create(extensions, features)?, gaps))
    }

    pub(super) fn create(self, extensions: Vec<String>, mut features: Features) -> Result<Driver> {
        let queues = [vk::DeviceQueueCreateInfo::default().queue_priorities(&[1.0])];
        let mut names = Vec::from_iter(extensions.iter().map(|it| c_string(it)));
        let has_executables = *WANTS_EXECUTABLES
            && self.extensions.iter().any(|it| c_string(it) == executables::EXTENSION);
        if has_executables {
            names.retain(|name| *name != executables::EXTENSION);
            names.push(executables::EXTENSION);
            features.set(
                "VkPhysicalDevicePipelineExecutablePropertiesFeaturesKHR",
                "pipelineExecutableInfo",
            );
        } else if *WANTS_EXECUTABLES {
            executables::say_unavailable(&self.name, executables::NO_EXTENSION);
        }
        let names = Vec::from_iter(names.iter().map(|name| name.as_ptr()));
        let mut info = vk::DeviceCreateInfo::default()
            .queue_create_infos(&queues)
            .enabled_extension_names(&names);
        info.p_next = restore_chain(&features.0.into(), &no_object)?;
        // SAFETY: the device offers these extensions and features.
        unsafe {
            let device = self.instance.create_device(self.physical, &info, None)?;
            Ok(Driver {
                info: describe_device(&self.instance, &self.application, self.physical, &info)
                    .into(),
                executables: has_executables.then(|| Executables::new(&self.instance, &device)),
                device,
                adapter: self,
            })
        }
    }
}

impl Driver {
    /// The first of the functions `names` that the device has. A function may be in the core or in an extension.
    ///
    /// # Safety
    /// `F` is the type of those functions.
    pub(super) unsafe fn function<F: Copy>(&self, names: &[&CStr]) -> Result<F> {
        // SAFETY: by this function's contract.
        unsafe {
            let find = |name: &&CStr| {
                self.adapter.instance.get_device_proc_addr(self.device.handle(), name.as_ptr())
            };
            let found = names.iter().find_map(find).with_context(|| {
                format!("{} has no {}", self.adapter.name, names[0].to_string_lossy())
            })?;
            Ok(std::mem::transmute_copy(&found))
        }
    }
}
