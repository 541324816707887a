//! What the Vulkan loader calls: it finds the layer's functions, and creates and destroys instances
//! and devices through the layer.
//!
//! The loader calls [`negotiate`], the only exported symbol, and then asks
//! [`get_instance_proc_addr`] and [`get_device_proc_addr`] for each function by name. When it creates
//! an instance or a device, it puts a list of the layers into the `pNext` chain. Each layer takes the
//! next layer's `vkGet*ProcAddr` from the head of that list, and advances the list before it calls down.

use crate::chain::{find, items};
use crate::executables::{self, Executables};
use crate::hooks::HOOKS;
use crate::settings::{DUMPS, MODE, Mode, WANTS_EXECUTABLES, catch_panic};
use crate::state::command_buffers::CommandBuffer;
use crate::state::device::{
    DEVICES, Device, DispatchKey, INSTANCES, Instance, describe_application, describe_device,
};
use crate::state::markers::{MARKER_WORDS, Markers};
use ash::{amd, vk};
use ash_layer::{
    LayerFunction, NegotiateLayerInterface, get_device_chain_info, get_instance_chain_info,
};
use shaderdump::gpu::vulkan::marker_writer::MarkerWriter;
use std::ffi::{CStr, c_char, c_void};
use std::mem::transmute;
use std::sync::{Arc, Once};

const INTERFACE_VERSION: u32 = 2;
/// The result for a loader that does not give the layer what it needs.
const REFUSED: vk::Result = vk::Result::ERROR_INITIALIZATION_FAILED;

/// # Safety
/// `interface` is null or the loader's valid structure.
#[unsafe(export_name = "vkNegotiateLoaderLayerInterfaceVersion")]
unsafe extern "system" fn negotiate(interface: *mut NegotiateLayerInterface) -> vk::Result {
    // SAFETY: by this function's contract.
    let Some(interface) = (unsafe { interface.as_mut() }) else { return REFUSED };
    if interface.loader_layer_interface_version < INTERFACE_VERSION {
        return REFUSED;
    }
    interface.loader_layer_interface_version = INTERFACE_VERSION;
    interface.pfn_get_instance_proc_addr = Some(get_instance_proc_addr);
    interface.pfn_get_device_proc_addr = Some(get_device_proc_addr);
    interface.pfn_get_physical_device_proc_addr = None;
    vk::Result::SUCCESS
}

fn mode() -> Mode {
    catch_panic(|| *MODE).unwrap_or(Mode::Forwarding)
}

/// Turns the address of one of the layer's functions into the type that the loader takes.
fn void_function(function: *const ()) -> vk::PFN_vkVoidFunction {
    // SAFETY: `function` is the address of a function, which the loader calls only by its true type.
    unsafe { transmute(function) }
}

/// Returns the layer's hook for `name` if the mode needs one, or else the next layer's function.
/// If the next layer lacks the function, so does this layer.
fn hook_or_next(name: &CStr, next: vk::PFN_vkVoidFunction) -> vk::PFN_vkVoidFunction {
    let next = next?;
    match HOOKS.iter().find(|hook| hook.name == name && hook.needs <= mode()) {
        Some(hook) => void_function((hook.function)()),
        None => Some(next),
    }
}

/// The functions of a device that the layer intercepts in every mode.
fn own_device_function(name: &CStr) -> vk::PFN_vkVoidFunction {
    match name.to_bytes() {
        b"vkGetDeviceProcAddr" => {
            void_function(get_device_proc_addr as vk::PFN_vkGetDeviceProcAddr as _)
        }
        b"vkDestroyDevice" => void_function(destroy_device as vk::PFN_vkDestroyDevice as _),
        _ => None,
    }
}

/// The functions that the layer intercepts in every mode, for an instance or for its devices.
fn own_instance_function(name: &CStr) -> vk::PFN_vkVoidFunction {
    match name.to_bytes() {
        b"vkGetInstanceProcAddr" => {
            void_function(get_instance_proc_addr as vk::PFN_vkGetInstanceProcAddr as _)
        }
        b"vkCreateInstance" => void_function(create_instance as vk::PFN_vkCreateInstance as _),
        b"vkDestroyInstance" => void_function(destroy_instance as vk::PFN_vkDestroyInstance as _),
        b"vkCreateDevice" => void_function(create_device as vk::PFN_vkCreateDevice as _),
        _ => own_device_function(name),
    }
}

unsafe extern "system" fn get_instance_proc_addr(
    handle: vk::Instance,
    name: *const c_char,
) -> vk::PFN_vkVoidFunction {
    // SAFETY: the arguments are valid by Vulkan's rules.
    unsafe {
        let name = CStr::from_ptr(name);
        if let Some(function) = own_instance_function(name) {
            return Some(function);
        }
        let instance = INSTANCES.get(DispatchKey::of(handle))?;
        hook_or_next(name, (instance.next_get_proc_addr)(handle, name.as_ptr()))
    }
}

unsafe extern "system" fn get_device_proc_addr(
    handle: vk::Device,
    name: *const c_char,
) -> vk::PFN_vkVoidFunction {
    // SAFETY: the arguments are valid by Vulkan's rules.
    unsafe {
        let name = CStr::from_ptr(name);
        if let Some(function) = own_device_function(name) {
            return Some(function);
        }
        let device = DEVICES.get(DispatchKey::of(handle))?;
        hook_or_next(name, (device.next_get_proc_addr)(handle, name.as_ptr()))
    }
}

unsafe extern "system" fn create_instance(
    info: *const vk::InstanceCreateInfo<'_>,
    allocator: *const vk::AllocationCallbacks<'_>,
    created: *mut vk::Instance,
) -> vk::Result {
    // SAFETY: the arguments are valid by Vulkan's rules. The loader asks each layer to advance the
    // list of layers, so that list may be written to.
    let create = || unsafe {
        let mut chain_info = get_instance_chain_info(&*info, LayerFunction::LAYER_LINK_INFO)?;
        let link = &mut chain_info.as_mut().u.p_layer_info;
        let next_get_proc_addr = link.as_ref()?.pfn_next_get_instance_proc_addr?;
        *link = (**link).p_next;
        let next = next_get_proc_addr(vk::Instance::null(), c"vkCreateInstance".as_ptr())?;
        let next = transmute::<unsafe extern "system" fn(), vk::PFN_vkCreateInstance>(next);

        let result = next(info, allocator, created);
        if result == vk::Result::SUCCESS {
            let load = |name: &CStr| address_of(next_get_proc_addr(*created, name.as_ptr()));
            let instance = Instance {
                next_layer: ash::Instance::load_with(load, *created),
                next_get_proc_addr,
                application: describe_application(&*info),
            };
            INSTANCES.insert(DispatchKey::of(*created), instance);
        }
        Some(result)
    };
    create().unwrap_or(REFUSED)
}

/// A function as the `load_with` of ash takes it.
fn address_of(function: vk::PFN_vkVoidFunction) -> *const c_void {
    function.map_or(std::ptr::null(), |function| function as *const c_void)
}

unsafe extern "system" fn destroy_instance(
    handle: vk::Instance,
    allocator: *const vk::AllocationCallbacks<'_>,
) {
    // SAFETY: the arguments are valid by Vulkan's rules.
    unsafe {
        if let Some(instance) = INSTANCES.remove(DispatchKey::of(handle)) {
            (instance.next_layer.fp_v1_0().destroy_instance)(handle, allocator);
        }
    }
}

unsafe extern "system" fn create_device(
    physical: vk::PhysicalDevice,
    info: *const vk::DeviceCreateInfo<'_>,
    allocator: *const vk::AllocationCallbacks<'_>,
    created: *mut vk::Device,
) -> vk::Result {
    // SAFETY: as in `create_instance`.
    let create = || unsafe {
        let instance = INSTANCES.get(DispatchKey::of(physical))?;
        let mut chain_info = get_device_chain_info(&*info, LayerFunction::LAYER_LINK_INFO)?;
        let link = &mut chain_info.as_mut().u.p_layer_info;
        let next_link = *link.as_ref()?;
        *link = next_link.p_next;
        let next_get_instance_proc_addr = next_link.pfn_next_get_instance_proc_addr?;
        let next =
            next_get_instance_proc_addr(instance.next_layer.handle(), c"vkCreateDevice".as_ptr())?;
        let next = transmute::<unsafe extern "system" fn(), vk::PFN_vkCreateDevice>(next);
        let next_get_proc_addr = next_link.pfn_next_get_device_proc_addr?;

        let uses_buffer_marker =
            mode() == Mode::Marking && offers(&instance, physical, amd::buffer_marker::NAME);
        let wants_executables =
            mode() >= Mode::Watching && catch_panic(|| *WANTS_EXECUTABLES) == Some(true);
        let own_feature =
            find::<vk::PhysicalDevicePipelineExecutablePropertiesFeaturesKHR<'_>>((*info).p_next);
        let no_executables = match own_feature {
            _ if !wants_executables => None,
            _ if !offers(&instance, physical, executables::EXTENSION) => {
                Some(executables::NO_EXTENSION)
            }
            Some(own) if own.pipeline_executable_info == vk::FALSE => {
                Some("the application has switched that feature off")
            }
            _ => None,
        };
        let uses_executables = wants_executables && no_executables.is_none();

        let mut extensions =
            items((*info).pp_enabled_extension_names, (*info).enabled_extension_count).to_vec();
        for (name, is_used) in [
            (amd::buffer_marker::NAME, uses_buffer_marker),
            (executables::EXTENSION, uses_executables),
        ] {
            if is_used && extensions.iter().all(|known| CStr::from_ptr(*known) != name) {
                extensions.push(name.as_ptr());
            }
        }
        let mut changed = (*info).enabled_extension_names(&extensions);
        let mut feature = vk::PhysicalDevicePipelineExecutablePropertiesFeaturesKHR::default()
            .pipeline_executable_info(true);
        if uses_executables && own_feature.is_none() {
            feature.p_next = changed.p_next.cast_mut();
            changed.p_next = (&raw const feature).cast();
        }
        let given = if uses_buffer_marker || uses_executables { &raw const changed } else { info };
        let result = next(physical, given, allocator, created);
        if result == vk::Result::SUCCESS {
            let mut device = load_device(&instance, *created, next_get_proc_addr);
            catch_panic(|| {
                if mode() >= Mode::Watching {
                    device.info = describe_device(
                        &instance.next_layer,
                        &instance.application,
                        physical,
                        &*info,
                    )
                    .into();
                }
                if let Some(why) = no_executables {
                    executables::say_unavailable(&device.info.name, why);
                }
                if uses_executables {
                    device.executables =
                        Some(Executables::new(&for_device(&instance, &device), &device.next_layer));
                }
                if mode() == Mode::Marking {
                    *device.markers.get_mut() =
                        create_markers(&instance, physical, &device, uses_buffer_marker);
                }
            });
            DEVICES.insert(DispatchKey::of(*created), device);
        }
        Some(result)
    };
    create().unwrap_or(REFUSED)
}

/// # Safety
/// `physical` belongs to `instance`.
unsafe fn offers(instance: &Instance, physical: vk::PhysicalDevice, name: &CStr) -> bool {
    // SAFETY: by this function's contract.
    let extensions = unsafe { instance.next_layer.enumerate_device_extension_properties(physical) };
    extensions
        .unwrap_or_default()
        .iter()
        .any(|extension| extension.extension_name_as_c_str() == Ok(name))
}

/// Looks up the next layer's functions for a new device.
///
/// # Safety
/// `handle` is a device of `instance`, and `next_get_proc_addr` is the next layer's.
unsafe fn load_device(
    instance: &Instance,
    handle: vk::Device,
    next_get_proc_addr: vk::PFN_vkGetDeviceProcAddr,
) -> Device {
    // SAFETY: by this function's contract.
    unsafe {
        let next_function = |name: &CStr| {
            let function = next_get_proc_addr(handle, name.as_ptr());
            // Debug labels belong to an extension of the instance, which the device may not know.
            // The instance is asked for nothing else, since loader 1.3.239 crashes at this point on
            // a name that is new to it.
            if function.is_none() && name.to_string_lossy().contains("DebugUtils") {
                return (instance.next_get_proc_addr)(instance.next_layer.handle(), name.as_ptr());
            }
            function
        };
        let load = |name: &CStr| address_of(next_get_proc_addr(handle, name.as_ptr()));
        Device {
            next_layer: ash::Device::load_with(load, handle),
            next_get_proc_addr,
            next_functions: HOOKS
                .iter()
                .map(|hook| {
                    (hook.name, if hook.needs <= mode() { next_function(hook.name) } else { None })
                })
                .collect(),
            info: Arc::default(),
            objects: Default::default(),
            pools: Default::default(),
            deferred: Default::default(),
            in_flight: Default::default(),
            markers: Default::default(),
            executables: None,
            loss_report: Once::new(),
        }
    }
}

/// ash loads a device's extension with the instance's `vkGetDeviceProcAddr`. So this makes an instance that has the
/// function which the loader gave for the next layer of `device`.
fn for_device(instance: &Instance, device: &Device) -> ash::Instance {
    let next = &instance.next_layer;
    let mut v1_0 = next.fp_v1_0().clone();
    v1_0.get_device_proc_addr = device.next_get_proc_addr;
    ash::Instance::from_parts_1_3(
        next.handle(),
        v1_0,
        next.fp_v1_1().clone(),
        next.fp_v1_3().clone(),
    )
}

/// # Safety
/// `device` was created from `physical`, with `VK_AMD_buffer_marker` if `has_buffer_marker` is true.
unsafe fn create_markers(
    instance: &Instance,
    physical: vk::PhysicalDevice,
    device: &Device,
    has_buffer_marker: bool,
) -> Option<Arc<Markers>> {
    let next = for_device(instance, device);
    // SAFETY: by this function's contract. `destroy_device` drops the writer before the device.
    let writer = unsafe {
        MarkerWriter::new(&next, physical, &device.next_layer, has_buffer_marker, MARKER_WORDS)
    };
    match writer {
        Ok(writer) => Some(Arc::new(Markers::new(writer))),
        Err(error) => {
            DUMPS.notice(&format!(
                "going on without markers, as their buffer could not be made: {error}"
            ));
            None
        }
    }
}

unsafe extern "system" fn destroy_device(
    handle: vk::Device,
    allocator: *const vk::AllocationCallbacks<'_>,
) {
    // SAFETY: the arguments are valid by Vulkan's rules.
    let Some(device) = DEVICES.remove(unsafe { DispatchKey::of(handle) }) else { return };
    // An application may destroy a device without destroying the device's objects first.
    catch_panic(|| {
        let pools = std::mem::take(&mut *device.pools.lock());
        for buffer in pools.into_values().flat_map(|pool| pool.buffers) {
            CommandBuffer::remove(buffer);
        }
        let deferred = std::mem::take(&mut *device.deferred.lock());
        for mut compile in deferred.into_values().flat_map(|batch| batch.compiles) {
            compile.withdraw();
            compile.finish();
        }
        for module in device.objects.modules.take_all() {
            module.dump_if_unused();
        }
        let markers = device.markers.write().take();
        drop(markers);
    });
    // SAFETY: the arguments are valid by Vulkan's rules.
    unsafe { (device.next_layer.fp_v1_0().destroy_device)(handle, allocator) };
}
