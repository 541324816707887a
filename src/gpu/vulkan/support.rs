//! Which diagnostic extensions a device has, and switching them on.

use crate::gate::FAILURES;
use ash::prelude::VkResult;
use ash::{amd, ext, nv, vk};
use std::ffi::{CStr, c_char};
use std::fmt;

/// The diagnostic extensions and features of a physical device. A stripped build finds none.
#[derive(Default)]
pub struct Support {
    pub(super) checkpoints: bool,
    pub(super) buffer_marker: bool,
    pub(super) fault: Option<vk::PhysicalDeviceFaultFeaturesEXT<'static>>,
    diagnostics: Option<(
        vk::PhysicalDeviceDiagnosticsConfigFeaturesNV<'static>,
        vk::DeviceDiagnosticsConfigCreateInfoNV<'static>,
    )>,
}

impl Support {
    /// Asks the device what it has. `for_aftermath` adds `VK_NV_device_diagnostics_config`, which Aftermath
    /// needs and which slows the driver.
    ///
    /// # Safety
    /// `device` belongs to `instance`, which has Vulkan 1.1 or later.
    #[inline(always)]
    pub unsafe fn query(
        instance: &ash::Instance,
        device: vk::PhysicalDevice,
        for_aftermath: bool,
    ) -> VkResult<Self> {
        if !FAILURES {
            return Ok(Self::default());
        }
        // SAFETY: by this function's contract.
        let extensions = unsafe { instance.enumerate_device_extension_properties(device) }?;
        let has = |name: &CStr| {
            extensions.iter().any(|found| found.extension_name_as_c_str() == Ok(name))
        };
        let mut fault = vk::PhysicalDeviceFaultFeaturesEXT::default();
        if has(ext::device_fault::NAME) {
            // SAFETY: as above, and the device knows the chained structure.
            unsafe {
                instance.get_physical_device_features2(
                    device,
                    &mut vk::PhysicalDeviceFeatures2::default().push_next(&mut fault),
                )
            };
        }
        let flags = vk::DeviceDiagnosticsConfigFlagsNV::ENABLE_RESOURCE_TRACKING
            | vk::DeviceDiagnosticsConfigFlagsNV::ENABLE_AUTOMATIC_CHECKPOINTS
            | vk::DeviceDiagnosticsConfigFlagsNV::ENABLE_SHADER_DEBUG_INFO
            | vk::DeviceDiagnosticsConfigFlagsNV::ENABLE_SHADER_ERROR_REPORTING;
        let diagnostics = (
            vk::PhysicalDeviceDiagnosticsConfigFeaturesNV::default().diagnostics_config(true),
            vk::DeviceDiagnosticsConfigCreateInfoNV::default().flags(flags),
        );
        Ok(Self {
            checkpoints: has(nv::device_diagnostic_checkpoints::NAME),
            buffer_marker: has(amd::buffer_marker::NAME),
            fault: (fault.device_fault == vk::TRUE).then_some(fault),
            diagnostics: (for_aftermath && has(nv::device_diagnostics_config::NAME))
                .then_some(diagnostics),
        })
    }

    /// Leaves out Aftermath's automatic checkpoints. They give the call stack of each draw and
    /// dispatch, and cost much CPU time.
    #[must_use]
    #[inline(always)]
    pub fn without_automatic_checkpoints(mut self) -> Self {
        if let Some((_, config)) = &mut self.diagnostics {
            config.flags &= !vk::DeviceDiagnosticsConfigFlagsNV::ENABLE_AUTOMATIC_CHECKPOINTS;
        }
        self
    }

    /// Leaves out the vendor's binary of a device fault. While that binary is enabled, RADV writes no
    /// hang folder of its own.
    #[must_use]
    #[inline(always)]
    pub fn without_vendor_binary(mut self) -> Self {
        if let Some(fault) = &mut self.fault {
            fault.device_fault_vendor_binary = vk::FALSE;
        }
        self
    }

    /// The extensions to add to the device's own.
    #[inline(always)]
    pub fn extensions(&self) -> Vec<*const c_char> {
        let all = [
            (self.checkpoints, nv::device_diagnostic_checkpoints::NAME),
            (self.buffer_marker, amd::buffer_marker::NAME),
            (self.fault.is_some(), ext::device_fault::NAME),
            (self.diagnostics.is_some(), nv::device_diagnostics_config::NAME),
        ];
        if FAILURES {
            all.iter().filter(|(has, _)| *has).map(|(_, name)| name.as_ptr()).collect()
        } else {
            Vec::new()
        }
    }

    /// Chains the features of those extensions onto `info`.
    #[inline(always)]
    pub fn enable<'a>(
        &'a mut self,
        mut info: vk::DeviceCreateInfo<'a>,
    ) -> vk::DeviceCreateInfo<'a> {
        // An earlier call may have left `p_next` set, and `push_next` would append that old chain too.
        if let Some(fault) = &mut self.fault {
            fault.p_next = std::ptr::null_mut();
            info = info.push_next(fault);
        }
        if let Some((feature, config)) = &mut self.diagnostics {
            (feature.p_next, config.p_next) = (std::ptr::null_mut(), std::ptr::null());
            info = info.push_next(feature).push_next(config);
        }
        info
    }
}

// Not derived: ash's structs have `Debug` only with its feature `debug`, which is slow to build.
impl fmt::Debug for Support {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Support")
            .field("checkpoints", &self.checkpoints)
            .field("buffer_marker", &self.buffer_marker)
            .field("fault", &self.fault.is_some())
            .field("diagnostics", &self.diagnostics.is_some())
            .finish()
    }
}
