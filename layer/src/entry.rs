//! What the loader calls: finding our functions, and making and ending instances and devices.

use crate::chain::{items, text};
use crate::hooks::HOOKS;
use crate::settings::contained;
use crate::settings::{DUMPS, MODE, Mode};
use crate::state::command_buffers::Buffer;
use crate::state::device::Family;
use crate::state::device::{DEVICES, Device};
use crate::state::device::{INSTANCES, Instance};
use crate::state::markers::{Markers, SLOTS};
use ash::{amd, vk};
use ash_layer::{
    LayerFunction, NegotiateLayerInterface, get_device_chain_info, get_instance_chain_info,
};
use shaderdump::gpu::vulkan::marks::Marks;
use std::ffi::{CStr, c_char, c_void};
use std::mem::transmute;
use std::sync::{Arc, Once};

const INTERFACE_VERSION: u32 = 2;
const REFUSED: vk::Result = vk::Result::ERROR_INITIALIZATION_FAILED;

/// # Safety
/// `interface` is the loader's.
#[unsafe(export_name = "vkNegotiateLoaderLayerInterfaceVersion")]
unsafe extern "system" fn negotiate(interface: *mut NegotiateLayerInterface) -> vk::Result {
    // SAFETY: by this function's contract.
    let Some(interface) = (unsafe { interface.as_mut() }) else { return REFUSED };
    if interface.loader_layer_interface_version < INTERFACE_VERSION {
        return REFUSED;
    }
    interface.loader_layer_interface_version = INTERFACE_VERSION;
    interface.pfn_get_instance_proc_addr = Some(instance_address);
    interface.pfn_get_device_proc_addr = Some(device_address);
    interface.pfn_get_physical_device_proc_addr = None;
    vk::Result::SUCCESS
}

fn mode() -> Mode {
    contained(|| *MODE).unwrap_or(Mode::Forwarding)
}

fn erased(function: *const ()) -> vk::PFN_vkVoidFunction {
    // SAFETY: it is a function, which the loader calls only by its true type.
    unsafe { transmute(function) }
}

/// Our hook takes the place of a function that the next layer has, if the settings need it.
fn hooked(name: &CStr, next: vk::PFN_vkVoidFunction) -> vk::PFN_vkVoidFunction {
    let hook = || HOOKS.iter().find(|hook| hook.name == name && hook.needs <= mode());
    next.and_then(|next| hook().map_or(Some(next), |hook| erased((hook.function)())))
}

fn of_every_device(name: &CStr) -> vk::PFN_vkVoidFunction {
    match name.to_bytes() {
        b"vkGetDeviceProcAddr" => erased(device_address as vk::PFN_vkGetDeviceProcAddr as _),
        b"vkDestroyDevice" => erased(destroy_device as vk::PFN_vkDestroyDevice as _),
        _ => None,
    }
}

unsafe extern "system" fn instance_address(
    instance: vk::Instance,
    name: *const c_char,
) -> vk::PFN_vkVoidFunction {
    // SAFETY: the arguments are valid by Vulkan's rules.
    unsafe {
        let name = CStr::from_ptr(name);
        match name.to_bytes() {
            b"vkGetInstanceProcAddr" => {
                erased(instance_address as vk::PFN_vkGetInstanceProcAddr as _)
            }
            b"vkCreateInstance" => erased(create_instance as vk::PFN_vkCreateInstance as _),
            b"vkDestroyInstance" => erased(destroy_instance as vk::PFN_vkDestroyInstance as _),
            b"vkCreateDevice" => erased(create_device as vk::PFN_vkCreateDevice as _),
            _ => of_every_device(name).or_else(|| {
                hooked(
                    name,
                    (INSTANCES.get(Family::of(instance))?.next_address)(instance, name.as_ptr()),
                )
            }),
        }
    }
}

unsafe extern "system" fn device_address(
    device: vk::Device,
    name: *const c_char,
) -> vk::PFN_vkVoidFunction {
    // SAFETY: the arguments are valid by Vulkan's rules.
    unsafe {
        let name = CStr::from_ptr(name);
        of_every_device(name).or_else(|| {
            hooked(name, (DEVICES.get(Family::of(device))?.next_address)(device, name.as_ptr()))
        })
    }
}

unsafe extern "system" fn create_instance(
    info: *const vk::InstanceCreateInfo<'_>,
    allocator: *const vk::AllocationCallbacks<'_>,
    made: *mut vk::Instance,
) -> vk::Result {
    // SAFETY: the arguments are valid by Vulkan's rules, and the loader asks each layer to advance its link.
    let create = || unsafe {
        let link = &mut get_instance_chain_info(&*info, LayerFunction::LAYER_LINK_INFO)?
            .as_mut()
            .u
            .p_layer_info;
        let next_address = link.as_ref()?.pfn_next_get_instance_proc_addr?;
        *link = (**link).p_next;
        let next = next_address(vk::Instance::null(), c"vkCreateInstance".as_ptr())?;
        let result = transmute::<unsafe extern "system" fn(), vk::PFN_vkCreateInstance>(next)(
            info, allocator, made,
        );
        if result == vk::Result::SUCCESS {
            let about = (*info).p_application_info.as_ref().copied().unwrap_or_default();
            let address = |name: &CStr| {
                next_address(*made, name.as_ptr())
                    .map_or(std::ptr::null(), |it| it as *const c_void)
            };
            let instance = Instance {
                below: ash::Instance::load_with(address, *made),
                next_address,
                api_version: about.api_version,
                application: text(about.p_application_name),
                application_version: about.application_version,
                engine: text(about.p_engine_name),
            };
            INSTANCES.insert(Family::of(*made), instance);
        }
        Some(result)
    };
    create().unwrap_or(REFUSED)
}

unsafe extern "system" fn destroy_instance(
    instance: vk::Instance,
    allocator: *const vk::AllocationCallbacks<'_>,
) {
    // SAFETY: the arguments are valid by Vulkan's rules.
    unsafe {
        if let Some(ours) = INSTANCES.remove(Family::of(instance)) {
            (ours.below.fp_v1_0().destroy_instance)(instance, allocator);
        }
    }
}

/// # Safety
/// `physical` is of `instance`.
unsafe fn has_buffer_marker(instance: &Instance, physical: vk::PhysicalDevice) -> bool {
    // SAFETY: by this function's contract.
    let all = unsafe { instance.below.enumerate_device_extension_properties(physical) };
    all.unwrap_or_default()
        .iter()
        .any(|it| it.extension_name_as_c_str() == Ok(amd::buffer_marker::NAME))
}

unsafe extern "system" fn create_device(
    physical: vk::PhysicalDevice,
    info: *const vk::DeviceCreateInfo<'_>,
    allocator: *const vk::AllocationCallbacks<'_>,
    made: *mut vk::Device,
) -> vk::Result {
    // SAFETY: as in `create_instance`.
    let create = || unsafe {
        let instance = INSTANCES.get(Family::of(physical))?;
        let link = &mut get_device_chain_info(&*info, LayerFunction::LAYER_LINK_INFO)?
            .as_mut()
            .u
            .p_layer_info;
        let below = *link.as_ref()?;
        *link = below.p_next;
        let next = below.pfn_next_get_instance_proc_addr?(
            instance.below.handle(),
            c"vkCreateDevice".as_ptr(),
        )?;
        let (next, next_address) = (
            transmute::<unsafe extern "system" fn(), vk::PFN_vkCreateDevice>(next),
            below.pfn_next_get_device_proc_addr?,
        );

        let wants_buffer_marker = mode() == Mode::Marking && has_buffer_marker(&instance, physical);
        let mut names =
            items((*info).pp_enabled_extension_names, (*info).enabled_extension_count).to_vec();
        let result = if wants_buffer_marker
            && names.iter().all(|it| CStr::from_ptr(*it) != amd::buffer_marker::NAME)
        {
            names.push(amd::buffer_marker::NAME.as_ptr());
            next(physical, &(*info).enabled_extension_names(&names), allocator, made)
        } else {
            next(physical, info, allocator, made)
        };
        if result == vk::Result::SUCCESS {
            let mut device = load_device(&instance, *made, next_address);
            contained(|| {
                if mode() >= Mode::Watching {
                    device.info = Arc::new(instance.describe(physical, &*info));
                }
                if mode() == Mode::Marking {
                    *device.markers.get_mut() =
                        markers(&instance, physical, &device, wants_buffer_marker);
                }
            });
            DEVICES.insert(Family::of(*made), device);
        }
        Some(result)
    };
    create().unwrap_or(REFUSED)
}

/// # Safety
/// `handle` is a device of `instance`, and `next_address` the next layer's.
unsafe fn load_device(
    instance: &Instance,
    handle: vk::Device,
    next_address: vk::PFN_vkGetDeviceProcAddr,
) -> Device {
    // SAFETY: by this function's contract.
    unsafe {
        let of_device = |name: &CStr| next_address(handle, name.as_ptr());
        // Debug labels are an instance's extension, which the device may not know. The instance is
        // asked for nothing else: loader 1.3.239 crashes on a name that is new to it at this point.
        let of_instance = |name: &CStr| {
            let is_its = name.to_string_lossy().contains("DebugUtils");
            is_its.then(|| (instance.next_address)(instance.below.handle(), name.as_ptr()))?
        };
        let next = |name: &CStr| of_device(name).or_else(|| of_instance(name));
        Device {
            below: ash::Device::load_with(
                |name| of_device(name).map_or(std::ptr::null(), |it| it as *const c_void),
                handle,
            ),
            next_address,
            next: HOOKS
                .iter()
                .map(|hook| (hook.needs <= mode()).then(|| next(hook.name)).flatten())
                .collect(),
            info: Arc::default(),
            objects: Default::default(),
            pools: Default::default(),
            deferred: Default::default(),
            flight: Default::default(),
            markers: Default::default(),
            loss: Once::new(),
        }
    }
}

/// # Safety
/// `device` was made from `physical`, and with `VK_AMD_buffer_marker` if it `has_buffer_marker`.
unsafe fn markers(
    instance: &Instance,
    physical: vk::PhysicalDevice,
    device: &Device,
    has_buffer_marker: bool,
) -> Option<Arc<Markers>> {
    // SAFETY: by this function's contract. `destroy_device` drops the marks first.
    let marks = unsafe {
        let mut functions = instance.below.fp_v1_0().clone();
        functions.get_device_proc_addr = device.next_address;
        let (v1_1, v1_3) = (instance.below.fp_v1_1().clone(), instance.below.fp_v1_3().clone());
        let below = ash::Instance::from_parts_1_3(instance.below.handle(), functions, v1_1, v1_3);
        let extension =
            has_buffer_marker.then(|| amd::buffer_marker::Device::new(&below, &device.below));
        Marks::new(
            &device.below,
            &below.get_physical_device_memory_properties(physical),
            extension,
            2 * SLOTS,
        )
    };
    let note = |error: &vk::Result| {
        DUMPS.notice(&format!(
            "going on without markers, as their buffer could not be made: {error}"
        ))
    };
    marks.inspect_err(note).ok().map(|marks| Arc::new(Markers::new(marks)))
}

unsafe extern "system" fn destroy_device(
    device: vk::Device,
    allocator: *const vk::AllocationCallbacks<'_>,
) {
    // SAFETY: the arguments are valid by Vulkan's rules.
    let Some(ours) = DEVICES.remove(unsafe { Family::of(device) }) else { return };
    // An application may leave objects behind.
    contained(|| {
        let pools = std::mem::take(&mut *ours.pools.lock());
        pools.into_values().flat_map(|pool| pool.buffers).for_each(Buffer::remove);
        let deferred = std::mem::take(&mut *ours.deferred.lock());
        deferred.into_values().flat_map(|batch| batch.compiles).for_each(|it| _ = it.finish());
        ours.objects.modules.take_all().for_each(|module| module.dump_if_unused());
        let _markers = ours.markers.write().take();
    });
    // SAFETY: as above.
    unsafe { (ours.below.fp_v1_0().destroy_device)(device, allocator) };
}
