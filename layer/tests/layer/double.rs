//! A double of the loader above the layer, and of a driver below it that can do what lavapipe cannot.
//!
//! A module's last word says what the driver does with it. A dispatch of `HANG` groups hangs the device.

use crate::app::App;
use ash::vk::{self, Handle};
use ash_layer::*;
use libloading::Library;
use std::collections::BTreeMap;
use std::ffi::{CStr, c_char, c_void};
use std::mem::transmute;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard};

pub const PIPELINE_BINARY_INFO: i32 = 1_000_483_002;
pub const GOOD: u32 = 100;
pub const REFUSED: u32 = 1;
pub const ABORTS: u32 = 2;
pub const NOT_CACHED: u32 = 3;
pub const ABORTS_AS_MODULE: u32 = 4;
/// The compile never ends.
pub const SLOW: u32 = 5;
pub const HANG: u32 = 666;

/// A module with the compute entry point `main`, whose last word is `outcome`.
pub fn code(outcome: u32) -> Vec<u32> {
    vec![
        0x0723_0203,
        0x10000,
        0,
        2,
        0,
        5 << 16 | 15,
        5,
        1,
        u32::from_le_bytes(*b"main"),
        0,
        2 << 16,
        outcome,
    ]
}

#[derive(Clone)]
enum Command {
    Write(u64, u32),
    Hang,
    Execute(u64),
}

#[derive(Default)]
pub struct Driver {
    /// The last word of each live module.
    pub modules: BTreeMap<u64, u32>,
    /// The outcome of each stage that was compiled.
    pub compiled: Vec<u32>,
    /// The address of the last array of infos.
    pub infos: usize,
    pub extensions: Vec<String>,
    /// Commands and objects that only markers add.
    pub extras: Vec<&'static str>,
    commands: BTreeMap<u64, Vec<Command>>,
    deferred: Option<(usize, u32, usize)>,
    deferred_result: vk::Result,
    memory: usize,
    is_lost: bool,
    /// A loss shows only at the next submit, and each wait succeeds.
    pub reports_late: bool,
    /// Each descriptor set layout gets the same handle.
    pub shares_handles: bool,
}

pub static HAS_BUFFER_MARKER: AtomicBool = AtomicBool::new(false);

pub fn driver() -> MutexGuard<'static, Driver> {
    static DRIVER: std::sync::LazyLock<Mutex<Driver>> = std::sync::LazyLock::new(Mutex::default);
    DRIVER.lock().unwrap()
}

fn fresh() -> u64 {
    static HANDLES: AtomicU64 = AtomicU64::new(1000);
    HANDLES.fetch_add(1, Relaxed)
}

/// An object that starts with the same table as `parent`, or with a new one.
unsafe fn dispatchable<T: Handle>(parent: Option<u64>) -> T {
    let table = parent.map_or_else(fresh, |parent| unsafe { *(parent as *const u64) });
    T::from_raw(Box::into_raw(Box::new(table)) as u64)
}

type Any = usize;

unsafe extern "system" fn succeed() -> i32 {
    0
}

unsafe extern "system" fn make(_: Any, _: Any, _: Any, made: *mut u64) -> i32 {
    unsafe { *made = fresh() };
    0
}

unsafe extern "system" fn make_operation(_: Any, _: Any, made: *mut u64) -> i32 {
    unsafe { make(0, 0, 0, made) }
}

unsafe extern "system" fn create_instance(_: Any, _: Any, made: *mut vk::Instance) -> i32 {
    unsafe { *made = dispatchable(None) };
    0
}

unsafe extern "system" fn create_device(
    _: Any,
    info: &vk::DeviceCreateInfo<'_>,
    _: Any,
    made: *mut vk::Device,
) -> i32 {
    let name = |at| {
        unsafe { CStr::from_ptr(*info.pp_enabled_extension_names.add(at)) }
            .to_str()
            .unwrap()
            .to_owned()
    };
    driver().extensions = (0..info.enabled_extension_count as usize).map(name).collect();
    unsafe { *made = dispatchable(None) };
    0
}

unsafe extern "system" fn properties(_: Any, out: &mut vk::PhysicalDeviceProperties) {
    *out = vk::PhysicalDeviceProperties::default()
        .driver_version(0x42)
        .device_name(c"double")
        .unwrap();
}

unsafe extern "system" fn extensions(
    _: Any,
    _: Any,
    count: &mut u32,
    out: Option<&mut vk::ExtensionProperties>,
) -> i32 {
    *count = HAS_BUFFER_MARKER.load(Relaxed).into();
    if let Some(out) = out
        && *count > 0
    {
        *out = vk::ExtensionProperties::default()
            .extension_name(ash::amd::buffer_marker::NAME)
            .unwrap();
    }
    0
}

unsafe extern "system" fn memory_types(_: Any, out: &mut vk::PhysicalDeviceMemoryProperties) {
    out.memory_type_count = 1;
    out.memory_types[0].property_flags = vk::MemoryPropertyFlags::from_raw(!0);
}

unsafe extern "system" fn requirements(_: Any, _: u64, out: &mut vk::MemoryRequirements) {
    out.memory_type_bits = 1;
}

unsafe extern "system" fn map(_: Any, _: u64, _: u64, _: u64, _: u32, out: &mut usize) -> i32 {
    *out = vec![!0_u32; 1 << 17].leak().as_mut_ptr() as usize;
    let mut driver = driver();
    driver.memory = *out;
    driver.extras.push("memory");
    0
}

unsafe extern "system" fn queue(device: u64, _: u32, _: u32, out: &mut vk::Queue) {
    *out = unsafe { dispatchable(Some(device)) };
}

unsafe extern "system" fn allocate(device: u64, _: Any, out: &mut vk::CommandBuffer) -> i32 {
    *out = unsafe { dispatchable(Some(device)) };
    0
}

unsafe fn outcome_of(code: *const c_void, size: usize) -> u32 {
    unsafe { *code.cast::<u32>().add(size / 4 - 1) }
}

unsafe extern "system" fn create_module(
    _: Any,
    info: &vk::ShaderModuleCreateInfo<'_>,
    _: Any,
    made: &mut u64,
) -> i32 {
    let outcome = unsafe { outcome_of(info.p_code.cast(), info.code_size) };
    if outcome == ABORTS_AS_MODULE {
        std::process::abort();
    }
    *made = fresh();
    driver().modules.insert(*made, outcome);
    0
}

unsafe extern "system" fn destroy_module(_: Any, module: u64, _: Any) {
    driver().modules.remove(&module);
}

fn compile(outcome: u32) -> vk::Result {
    driver().compiled.push(outcome);
    match outcome {
        ABORTS => std::process::abort(),
        SLOW => loop {
            std::thread::park();
        },
        REFUSED => vk::Result::ERROR_UNKNOWN,
        NOT_CACHED => vk::Result::PIPELINE_COMPILE_REQUIRED,
        _ => vk::Result::SUCCESS,
    }
}

unsafe fn compile_stages(
    stages: *const vk::PipelineShaderStageCreateInfo<'_>,
    count: u32,
) -> vk::Result {
    let outcome = |at| unsafe {
        let stage = &*stages.add(at);
        let inline = stage.p_next.cast::<vk::ShaderModuleCreateInfo<'_>>().as_ref();
        let inline = inline.filter(|it| it.s_type == vk::StructureType::SHADER_MODULE_CREATE_INFO);
        let known = driver().modules.get(&stage.module.as_raw()).copied();
        known.or(inline.map(|it| outcome_of(it.p_code.cast(), it.code_size))).unwrap_or(GOOD)
    };
    let results = Vec::from_iter((0..count as usize).map(outcome).map(compile));
    results.into_iter().find(|it| *it != vk::Result::SUCCESS).unwrap_or_default()
}

/// `one` gives each info's result, and whether a failure ends the batch.
unsafe fn batch<T>(
    count: u32,
    infos: *const T,
    made: *mut u64,
    one: impl Fn(&T) -> (vk::Result, bool),
) -> vk::Result {
    driver().infos = infos as usize;
    let (made, mut worst) =
        (unsafe { std::slice::from_raw_parts_mut(made, count as usize) }, vk::Result::SUCCESS);
    made.fill(0);
    for (at, made) in made.iter_mut().enumerate() {
        match one(unsafe { &*infos.add(at) }) {
            (vk::Result::SUCCESS, _) => *made = fresh(),
            (result, true) => return result,
            (result, false) if worst.as_raw() >= 0 => worst = result,
            _ => {}
        }
    }
    worst
}

unsafe extern "system" fn create_compute(
    _: Any,
    _: u64,
    count: u32,
    infos: *const vk::ComputePipelineCreateInfo<'_>,
    _: Any,
    made: *mut u64,
) -> vk::Result {
    let stops = vk::PipelineCreateFlags::EARLY_RETURN_ON_FAILURE;
    unsafe {
        batch(count, infos, made, |it| {
            let has_binaries = it.p_next.cast::<i32>().as_ref() == Some(&PIPELINE_BINARY_INFO);
            (
                if has_binaries { vk::Result::SUCCESS } else { compile_stages(&it.stage, 1) },
                it.flags.contains(stops),
            )
        })
    }
}

unsafe extern "system" fn create_graphics(
    _: Any,
    _: u64,
    count: u32,
    infos: *const vk::GraphicsPipelineCreateInfo<'_>,
    _: Any,
    made: *mut u64,
) -> vk::Result {
    // A null `p_stages` means a link, which fails. 8 is a dangling pointer that must not be read.
    let one = |it: &vk::GraphicsPipelineCreateInfo<'_>| match it.p_stages as usize {
        0 => vk::Result::ERROR_UNKNOWN,
        8 => vk::Result::SUCCESS,
        _ => unsafe { compile_stages(it.p_stages, it.stage_count) },
    };
    unsafe { batch(count, infos, made, |it| (one(it), false)) }
}

unsafe extern "system" fn create_objects(
    _: Any,
    count: u32,
    infos: *const vk::ShaderCreateInfoEXT<'_>,
    _: Any,
    made: *mut u64,
) -> vk::Result {
    unsafe { batch(count, infos, made, |it| (compile(outcome_of(it.p_code, it.code_size)), false)) }
}

unsafe extern "system" fn create_ray_tracing(
    _: Any,
    _: u64,
    _: u64,
    count: u32,
    infos: usize,
    _: Any,
    made: usize,
) -> vk::Result {
    driver().deferred = Some((infos, count, made));
    vk::Result::OPERATION_DEFERRED_KHR
}

unsafe extern "system" fn join() -> i32 {
    let (infos, count, made) = driver().deferred.take().unwrap();
    let infos = infos as *const vk::RayTracingPipelineCreateInfoKHR<'_>;
    let result = unsafe {
        batch(count, infos, made as _, |it| (compile_stages(it.p_stages, it.stage_count), false))
    };
    driver().deferred_result = result;
    0
}

unsafe extern "system" fn deferred_result() -> vk::Result {
    let driver = driver();
    if driver.deferred.is_some() { vk::Result::NOT_READY } else { driver.deferred_result }
}

fn record(commands: u64, command: Command, extra: Option<&'static str>) {
    let mut driver = driver();
    driver.commands.entry(commands).or_default().push(command);
    driver.extras.extend(extra);
}

unsafe extern "system" fn begin(commands: u64) -> i32 {
    driver().commands.remove(&commands);
    0
}

unsafe extern "system" fn dispatch(commands: u64, groups: u32) {
    if groups == HANG {
        record(commands, Command::Hang, None);
    }
}

unsafe extern "system" fn execute(commands: u64, _: u32, secondary: &u64) {
    record(commands, Command::Execute(*secondary), None);
}

unsafe extern "system" fn fill(commands: u64, _: u64, offset: u64, _: u64, value: u32) {
    record(commands, Command::Write(offset, value), Some("fill"));
}

unsafe extern "system" fn write_marker(commands: u64, _: u32, _: u64, offset: u64, value: u32) {
    record(commands, Command::Write(offset, value), Some("marker"));
}

unsafe extern "system" fn barrier() {
    driver().extras.push("barrier");
}

unsafe extern "system" fn begin_render_pass() {
    driver().extras.push("(");
}

unsafe extern "system" fn end_render_pass() {
    driver().extras.push(")");
}

fn play(driver: &mut Driver, commands: u64) {
    for command in driver.commands.get(&commands).cloned().unwrap_or_default() {
        match command {
            _ if driver.is_lost => {}
            Command::Hang => driver.is_lost = true,
            Command::Execute(secondary) => play(driver, secondary),
            Command::Write(offset, value) => unsafe {
                *((driver.memory + offset as usize) as *mut u32) = value
            },
        }
    }
}

unsafe extern "system" fn submit(_: Any, _: u32, info: &vk::SubmitInfo<'_>, _: u64) -> i32 {
    let mut driver = driver();
    if driver.is_lost && driver.reports_late {
        return vk::Result::ERROR_DEVICE_LOST.as_raw();
    }
    play(&mut driver, unsafe { *info.p_command_buffers }.as_raw());
    0
}

unsafe extern "system" fn make_set_layout(_: Any, _: Any, _: Any, made: &mut u64) -> i32 {
    *made = if driver().shares_handles { 7 } else { fresh() };
    0
}

unsafe extern "system" fn identifier(
    _: Any,
    module: u64,
    out: &mut vk::ShaderModuleIdentifierEXT<'_>,
) {
    *out = out.identifier(&module.to_le_bytes());
}

/// The operation is done by the time that the application asks.
unsafe extern "system" fn concurrency() -> i32 {
    unsafe { join() }
}

unsafe extern "system" fn wait() -> vk::Result {
    let driver = driver();
    if driver.is_lost && !driver.reports_late {
        vk::Result::ERROR_DEVICE_LOST
    } else {
        vk::Result::SUCCESS
    }
}

pub unsafe extern "system" fn address(_: Any, name: *const c_char) -> *const () {
    match unsafe { CStr::from_ptr(name) }.to_str().unwrap().trim_start_matches("vk") {
        "CreateInstance" => create_instance as _,
        "CreateDevice" => create_device as _,
        "GetPhysicalDeviceProperties" => properties as _,
        "EnumerateDeviceExtensionProperties" => extensions as _,
        "GetPhysicalDeviceMemoryProperties" => memory_types as _,
        "GetBufferMemoryRequirements" => requirements as _,
        "MapMemory" => map as _,
        "GetDeviceQueue" => queue as _,
        "AllocateCommandBuffers" => allocate as _,
        "CreateShaderModule" => create_module as _,
        "DestroyShaderModule" => destroy_module as _,
        "CreateComputePipelines" => create_compute as _,
        "CreateGraphicsPipelines" => create_graphics as _,
        "CreateShadersEXT" => create_objects as _,
        "CreateRayTracingPipelinesKHR" => create_ray_tracing as _,
        "DeferredOperationJoinKHR" => join as _,
        "GetDeferredOperationResultKHR" => deferred_result as _,
        "BeginCommandBuffer" => begin as _,
        "CmdDispatch" | "CmdDraw" => dispatch as _,
        "CmdExecuteCommands" => execute as _,
        "CmdFillBuffer" => fill as _,
        "CmdWriteBufferMarkerAMD" => write_marker as _,
        "CmdPipelineBarrier" => barrier as _,
        "CmdBeginRenderPass" => begin_render_pass as _,
        "CmdEndRenderPass" => end_render_pass as _,
        "QueueSubmit" => submit as _,
        "WaitForFences" | "WaitSemaphores" | "QueueWaitIdle" => wait as _,
        "CreateDescriptorSetLayout" => make_set_layout as _,
        "GetShaderModuleIdentifierEXT" => identifier as _,
        "GetDeferredOperationMaxConcurrencyKHR" => concurrency as _,
        "CmdTraceRaysKHR" => std::ptr::null(),
        "AllocateMemory" => make as _,
        "CreateDeferredOperationKHR" => make_operation as _,
        other if other.starts_with("Create") => make as _,
        _ => succeed as _,
    }
}

/// The layer, loaded as the loader does it.
pub struct Loader {
    pub interface: NegotiateLayerInterface,
    _library: Library,
}

impl Loader {
    pub fn new() -> Self {
        unsafe {
            let library = Library::new(crate::rig::built_layer()).unwrap();
            let mut interface =
                NegotiateLayerInterface { loader_layer_interface_version: 5, ..std::mem::zeroed() };
            let negotiate = library.get::<PFN_vkNegotiateLoaderLayerInterfaceVersion>(
                b"vkNegotiateLoaderLayerInterfaceVersion",
            );
            assert_eq!(
                (negotiate.unwrap()(&mut interface), interface.loader_layer_interface_version),
                (vk::Result::SUCCESS, 2)
            );
            Self { interface, _library: library }
        }
    }

    pub fn app(&self) -> App {
        unsafe {
            let below = address as *const ();
            let (of_instance, of_device) = (
                transmute::<*const (), Option<vk::PFN_vkGetInstanceProcAddr>>(below),
                transmute::<*const (), Option<vk::PFN_vkGetDeviceProcAddr>>(below),
            );
            let mut link = LayerInstanceLink {
                pfn_next_get_instance_proc_addr: of_instance,
                ..std::mem::zeroed()
            };
            let mut chain = LayerInstanceCreateInfo {
                u: LayerInstanceCreateInfoUnion { p_layer_info: &mut link },
                ..Default::default()
            };
            let entry = ash::Entry::from_static_fn(ash::StaticFn {
                get_instance_proc_addr: self.interface.pfn_get_instance_proc_addr.unwrap(),
            });
            let about = vk::ApplicationInfo::default().application_name(c"viewer");
            let info =
                vk::InstanceCreateInfo { p_next: (&raw mut chain).cast(), ..Default::default() }
                    .application_info(&about);
            let instance = entry.create_instance(&info, None).unwrap();
            assert!(chain.u.p_layer_info.is_null(), "the link was not advanced");

            let mut link = LayerDeviceLink {
                p_next: std::ptr::null_mut(),
                pfn_next_get_instance_proc_addr: of_instance,
                pfn_next_get_device_proc_addr: of_device,
            };
            let mut chain = LayerDeviceCreateInfo {
                u: LayerDeviceCreateInfoUnion { p_layer_info: &mut link },
                ..Default::default()
            };
            let names = [c"VK_VENDOR_unknown".as_ptr()];
            let info =
                vk::DeviceCreateInfo { p_next: (&raw mut chain).cast(), ..Default::default() }
                    .enabled_extension_names(&names);
            let device = instance
                .create_device(dispatchable(Some(instance.handle().as_raw())), &info, None)
                .unwrap();
            assert!(chain.u.p_layer_info.is_null(), "the link was not advanced");
            App::new(instance, device)
        }
    }
}
