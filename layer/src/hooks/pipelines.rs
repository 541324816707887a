//! Hooks on pipelines of every kind.
//!
//! One call may create several pipelines, and each is a compile of its own. [`begin_batch`] saves
//! them all before the driver sees any, and [`finish_batch`] records which of them the driver created.
//!
//! A call with a deferred operation returns before the driver has compiled anything. Its batch then
//! waits in `Device::deferred`, with its files still on disk, until the application learns that the
//! operation is complete.

use super::create_info::{PipelineInfo, has_binaries, pipeline_flags};
use super::enter::{Allocator, enter};
use super::graphics_state::subsets;
use crate::capture::Compile;
use crate::chain::{find, items};
use crate::executables::{self, CAPTURE_FLAGS};
use crate::exit::while_joining;
use crate::settings::{DUMPS, catch_panic};
use crate::state::device::{Device, PipelineBatch};
use crate::state::objects::LiveProgram;
use ash::vk::{self, Handle, TaggedStructure};
use shaderdump_format::pipeline::Call;
use std::ffi::c_void;

type StageCreateInfo<'a> = vk::PipelineShaderStageCreateInfo<'a>;

/// The create info of one kind of pipeline.
trait CreateInfo: Copy + TaggedStructure {
    const CALL: Call;

    /// # Safety
    /// `self` is valid.
    unsafe fn common(&self) -> PipelineInfo<'_>;

    /// Makes `self` use `stages`, which differ from its own only in their modules.
    fn set_stages(&mut self, stages: &[StageCreateInfo<'_>]);

    fn next_and_flags(&mut self) -> (&mut *const c_void, &mut vk::PipelineCreateFlags);
}

macro_rules! next_and_flags {
    () => {
        fn next_and_flags(&mut self) -> (&mut *const c_void, &mut vk::PipelineCreateFlags) {
            (&mut self.p_next, &mut self.flags)
        }
    };
}

impl CreateInfo for vk::ComputePipelineCreateInfo<'_> {
    const CALL: Call = Call::Compute;
    next_and_flags!();

    unsafe fn common(&self) -> PipelineInfo<'_> {
        let stages = std::slice::from_ref(&self.stage);
        PipelineInfo {
            next: self.p_next,
            flags: self.flags,
            stages,
            layout: self.layout,
            libraries: None,
            graphics: None,
        }
    }

    fn set_stages(&mut self, stages: &[StageCreateInfo<'_>]) {
        self.stage.module = stages[0].module;
    }
}

impl CreateInfo for vk::GraphicsPipelineCreateInfo<'_> {
    const CALL: Call = Call::Graphics;
    next_and_flags!();

    unsafe fn common(&self) -> PipelineInfo<'_> {
        use vk::GraphicsPipelineLibraryFlagsEXT as Part;
        // SAFETY: by this function's contract. `p_stages` may dangle in a library without shaders and
        // in a pipeline that only links, so it is read only where the driver reads it.
        unsafe {
            let libraries = find::<vk::PipelineLibraryCreateInfoKHR<'_>>(self.p_next);
            let is_library = pipeline_flags(self.p_next, self.flags)
                & vk::PipelineCreateFlags2KHR::LIBRARY.as_raw()
                != 0;
            let subsets = subsets(self, is_library);
            let has_shaders =
                subsets.intersects(Part::PRE_RASTERIZATION_SHADERS | Part::FRAGMENT_SHADER);
            let stages = items(self.p_stages, if has_shaders { self.stage_count } else { 0 });
            PipelineInfo {
                next: self.p_next,
                flags: self.flags,
                stages,
                layout: self.layout,
                libraries,
                graphics: Some((self, subsets)),
            }
        }
    }

    fn set_stages(&mut self, stages: &[StageCreateInfo<'_>]) {
        self.p_stages = stages.as_ptr().cast();
    }
}

impl CreateInfo for vk::RayTracingPipelineCreateInfoKHR<'_> {
    const CALL: Call = Call::RayTracing;
    next_and_flags!();

    unsafe fn common(&self) -> PipelineInfo<'_> {
        // SAFETY: by this function's contract.
        let (stages, libraries) =
            unsafe { (items(self.p_stages, self.stage_count), self.p_library_info.as_ref()) };
        PipelineInfo {
            next: self.p_next,
            flags: self.flags,
            stages,
            layout: self.layout,
            libraries,
            graphics: None,
        }
    }

    fn set_stages(&mut self, stages: &[StageCreateInfo<'_>]) {
        self.p_stages = stages.as_ptr().cast();
    }
}

impl CreateInfo for vk::RayTracingPipelineCreateInfoNV<'_> {
    const CALL: Call = Call::RayTracingNv;
    next_and_flags!();

    unsafe fn common(&self) -> PipelineInfo<'_> {
        // SAFETY: by this function's contract.
        let stages = unsafe { items(self.p_stages, self.stage_count) };
        PipelineInfo {
            next: self.p_next,
            flags: self.flags,
            stages,
            layout: self.layout,
            libraries: None,
            graphics: None,
        }
    }

    fn set_stages(&mut self, stages: &[StageCreateInfo<'_>]) {
        self.p_stages = stages.as_ptr().cast();
    }
}

/// Begins and opens a compile for each of `infos`. For an override or the flag `vulkan_executables`, this
/// also returns a changed copy of `infos` for the driver, which lives as long as the batch.
///
/// # Safety
/// `infos` are valid, and stay so until the batch is finished.
unsafe fn begin_batch<T: CreateInfo>(
    device: &Device,
    cache: vk::PipelineCache,
    infos: &[T],
    results: *mut vk::Pipeline,
) -> (PipelineBatch, Option<*const T>) {
    let mut batch = PipelineBatch::default();
    batch.results_address = results.expose_provenance();
    let mut compiles = Vec::from_iter(infos.iter().map(|info| {
        // SAFETY: by this function's contract.
        let mut program = unsafe { info.common().program(T::CALL, info, device) };
        program.description.batch = infos.len();
        program.description.had_other_state = cache != vk::PipelineCache::null()
            || device.objects.had_modules_beyond(&program.description);
        Compile::begin(program)
    }));
    // The driver may crash on the module of an override, too.
    for compile in &mut compiles {
        compile.open();
    }
    let mut changed: Option<Vec<T>> = None;
    for (index, info) in infos.iter().enumerate() {
        // SAFETY: by this function's contract.
        let (common, compile) = (unsafe { info.common() }, &compiles[index]);
        if !compile.overridden.is_empty() {
            let stages =
                with_overrides(device, compile, common.stages, &mut batch.override_modules);
            changed.get_or_insert_with(|| infos.to_vec())[index].set_stages(batch.keep(&stages));
        }
        // SAFETY: by this function's contract. A pipeline from binaries must have the flags that they were made with.
        let has_executables = unsafe {
            device.executables.is_some()
                && !has_binaries(common.next)
                && add_capture_flags(
                    &mut changed.get_or_insert_with(|| infos.to_vec())[index],
                    &mut batch,
                )
        };
        batch.have_executables.push(has_executables);
    }
    batch.compiles = compiles;
    let Some(changed) = changed else { return (batch, None) };
    let changed = batch.keep(&changed).as_ptr();
    (batch, Some(changed))
}

/// Asks the driver to keep the pipeline's statistics. Returns whether that could be done.
///
/// # Safety
/// `info` is valid.
unsafe fn add_capture_flags(info: &mut impl CreateInfo, batch: &mut PipelineBatch) -> bool {
    let (next, flags) = info.next_and_flags();
    // SAFETY: by this function's contract.
    let Some(mut wide) =
        (unsafe { find::<vk::PipelineCreateFlags2CreateInfoKHR<'_>>(*next) }).copied()
    else {
        *flags |= CAPTURE_FLAGS;
        return true;
    };
    wide.flags |= vk::PipelineCreateFlags2KHR::from_raw(CAPTURE_FLAGS.as_raw().into());
    // SAFETY: by this function's contract.
    let Some(changed) = (unsafe { batch.with_link(*next, wide) }) else {
        DUMPS.notice("some pipelines get no statistics, since they have a structure that the layer does not know");
        return false;
    };
    *next = changed;
    true
}

/// Returns a copy of `stages` in which each stage with an override has a new module. The new modules
/// are added to `modules`, and the caller must destroy them.
fn with_overrides<'a>(
    device: &Device,
    compile: &Compile,
    stages: &[StageCreateInfo<'a>],
    modules: &mut Vec<vk::ShaderModule>,
) -> Vec<StageCreateInfo<'a>> {
    let mut stages = stages.to_vec();
    for &index in &compile.overridden {
        let Some(code) = &compile.program.codes[index] else { continue };
        let words = code.words();
        let info = vk::ShaderModuleCreateInfo::default().code(&words);
        // SAFETY: the device is alive, and the code is whole words.
        match unsafe { device.next_layer.create_shader_module(&info, None) } {
            Ok(module) => {
                stages[index].module = module;
                modules.push(module);
            }
            Err(error) => DUMPS.notice(&format!(
                "the driver refuses an override of {}, so the original is used: {error}",
                compile.program.description.name
            )),
        }
    }
    stages
}

/// Copies the handles that the driver has written to the application's array.
///
/// # Safety
/// The application has not freed that array.
unsafe fn created_pipelines(batch: &PipelineBatch) -> Vec<vk::Pipeline> {
    let results = std::ptr::with_exposed_provenance(batch.results_address);
    // SAFETY: by this function's contract.
    unsafe { items(results, batch.compiles.len()) }.to_vec()
}

/// Ends the compiles of a batch, and keeps the pipelines that the driver created. `created` is empty
/// if the outcome is not known.
///
/// A pipeline has failed if its handle is null and `result` is an error. A positive result, such as
/// `VK_PIPELINE_COMPILE_REQUIRED`, means that nothing was compiled. The driver never tries the pipelines
/// that follow a failure with `EARLY_RETURN_ON_FAILURE`.
fn finish_batch(
    device: &Device,
    mut batch: PipelineBatch,
    created: &[vk::Pipeline],
    result: vk::Result,
) {
    use vk::PipelineCreateFlags2KHR as Flags;
    let flags = Vec::from_iter(
        batch.compiles.iter().map(|it| Flags::from_raw(it.program.description.flags)),
    );
    let nulls = Vec::from_iter((0..created.len()).filter(|at| created[*at].is_null()));
    let tried =
        nulls.split_inclusive(|at| flags[*at].contains(Flags::EARLY_RETURN_ON_FAILURE)).next();
    let mut failed =
        if result.as_raw() < 0 { tried.unwrap_or_default().to_vec() } else { Vec::new() };
    // A pipeline that was only looked up in the cache is the cause of an error only if no other can be.
    let is_compiled = |at: &usize| !flags[*at].contains(Flags::FAIL_ON_PIPELINE_COMPILE_REQUIRED);
    if failed.iter().any(is_compiled) {
        failed.retain(is_compiled);
    }
    let created = |at: usize| created.get(at).copied().filter(|pipeline| !pipeline.is_null());
    // The stages that time the compiles nest, so the last to open is the first to end.
    for (at, compile) in batch.compiles.iter_mut().enumerate().rev() {
        match created(at) {
            Some(_) => compile.close(),
            None if failed.contains(&at) => compile.refuse(result),
            None => compile.withdraw(),
        }
    }
    for (at, compile) in batch.compiles.into_iter().enumerate() {
        if let (Some(pipeline), Some(executables)) = (created(at), &device.executables)
            && batch.have_executables[at]
            && !compile.program.is_library()
        {
            // SAFETY: the driver has just created the pipeline with the flags for that.
            unsafe { executables::record(executables, pipeline, &compile.shader) };
        }
        let program = compile.finish();
        if let Some(pipeline) = created(at) {
            device.objects.pipelines.insert(pipeline, [LiveProgram::new(program)]);
        }
    }
    for module in batch.override_modules {
        // SAFETY: the layer created the module, and the driver is done with it.
        unsafe { device.next_layer.destroy_shader_module(module, None) };
    }
}

/// The body of each hook that creates pipelines. `call` passes the hook's arguments to the next
/// layer, with the array of infos that it is given.
///
/// # Safety
/// The arguments are valid by Vulkan's rules.
unsafe fn create<T: CreateInfo>(
    device: &Device,
    operation: vk::DeferredOperationKHR,
    cache: vk::PipelineCache,
    count: u32,
    infos: *const T,
    results: *mut vk::Pipeline,
    call: impl FnOnce(*const T) -> vk::Result,
) -> vk::Result {
    // SAFETY: by this function's contract.
    let begun = catch_panic(|| unsafe { begin_batch(device, cache, items(infos, count), results) });
    let Some((batch, changed)) = begun else { return call(infos) };
    let result = call(changed.unwrap_or(infos));
    catch_panic(|| {
        if result == vk::Result::OPERATION_DEFERRED_KHR {
            for compile in &batch.compiles {
                compile.exit_watch.leave_thread();
            }
            let earlier = device.deferred.lock().insert(operation, batch);
            // The application has used the operation again, and the layer never saw its last result.
            if let Some(earlier) = earlier {
                finish_batch(device, earlier, &[], vk::Result::SUCCESS);
            }
        } else {
            // SAFETY: by this function's contract.
            let created = unsafe { created_pipelines(&batch) };
            finish_batch(device, batch, &created, result);
        }
    });
    result
}

/// Defines the hooks of the calls that cannot be deferred.
macro_rules! immediate_hooks {
    ($($function:ident: $ty:ident, $info:ident;)*) => {$(
        pub(super) unsafe extern "system" fn $function<const INDEX: usize>(
            handle: vk::Device,
            cache: vk::PipelineCache,
            count: u32,
            infos: *const vk::$info<'_>,
            allocator: Allocator<'_>,
            created: *mut vk::Pipeline,
        ) -> vk::Result {
            // SAFETY: the arguments are valid by Vulkan's rules.
            unsafe {
                let (device, next) = enter!(handle, $ty);
                let call = |infos| next(handle, cache, count, infos, allocator, created);
                create(&device, vk::DeferredOperationKHR::null(), cache, count, infos, created, call)
            }
        }
    )*};
}

immediate_hooks! {
    create_compute: PFN_vkCreateComputePipelines, ComputePipelineCreateInfo;
    create_graphics: PFN_vkCreateGraphicsPipelines, GraphicsPipelineCreateInfo;
    create_ray_tracing_nv: PFN_vkCreateRayTracingPipelinesNV, RayTracingPipelineCreateInfoNV;
}

pub(super) unsafe extern "system" fn create_ray_tracing<const INDEX: usize>(
    handle: vk::Device,
    operation: vk::DeferredOperationKHR,
    cache: vk::PipelineCache,
    count: u32,
    infos: *const vk::RayTracingPipelineCreateInfoKHR<'_>,
    allocator: Allocator<'_>,
    created: *mut vk::Pipeline,
) -> vk::Result {
    // SAFETY: the arguments are valid by Vulkan's rules.
    unsafe {
        let (device, next) = enter!(handle, PFN_vkCreateRayTracingPipelinesKHR);
        create(&device, operation, cache, count, infos, created, |infos| {
            next(handle, operation, cache, count, infos, allocator, created)
        })
    }
}

/// Finishes the batch of a deferred operation, unless another thread has already done so.
///
/// # Safety
/// `operation` is complete, and the calling hook has not yet returned that news to the application.
unsafe fn finish_deferred(
    device: &Device,
    operation: vk::DeferredOperationKHR,
    result: vk::Result,
) {
    // The lock is held to the end. Another thread that learns of the completion waits for the lock, so
    // the application cannot free its array of results while this thread reads it.
    let mut deferred = device.deferred.lock();
    if let Some(batch) = deferred.remove(&operation) {
        // SAFETY: by this function's contract.
        let created = unsafe { created_pipelines(&batch) };
        finish_batch(device, batch, &created, result);
    }
}

/// Asks the driver for the result of `operation`, and finishes its batch if there is one.
///
/// # Safety
/// The calling hook has not yet told the application that `operation` is complete.
unsafe fn finish_if_complete(device: &Device, operation: vk::DeferredOperationKHR) {
    if !device.deferred.lock().contains_key(&operation) {
        return;
    }
    let handle = device.next_layer.handle();
    // SAFETY: by this function's contract, and `get_result` is cast to its own type.
    unsafe {
        let get_result =
            (device.next_get_proc_addr)(handle, c"vkGetDeferredOperationResultKHR".as_ptr());
        let get_result = std::mem::transmute::<
            vk::PFN_vkVoidFunction,
            Option<vk::PFN_vkGetDeferredOperationResultKHR>,
        >(get_result);
        if let Some(result) = get_result.map(|get_result| get_result(handle, operation))
            && result != vk::Result::NOT_READY
        {
            catch_panic(|| finish_deferred(device, operation, result));
        }
    }
}

pub(super) unsafe extern "system" fn join<const INDEX: usize>(
    handle: vk::Device,
    operation: vk::DeferredOperationKHR,
) -> vk::Result {
    // SAFETY: the arguments are valid by Vulkan's rules.
    unsafe {
        let (device, next) = enter!(handle, PFN_vkDeferredOperationJoinKHR);
        let joined = while_joining(|| next(handle, operation));
        if joined == vk::Result::SUCCESS {
            finish_if_complete(&device, operation);
        }
        joined
    }
}

pub(super) unsafe extern "system" fn concurrency<const INDEX: usize>(
    handle: vk::Device,
    operation: vk::DeferredOperationKHR,
) -> u32 {
    // SAFETY: the arguments are valid by Vulkan's rules.
    unsafe {
        let (device, next) = enter!(handle, PFN_vkGetDeferredOperationMaxConcurrencyKHR);
        let threads = next(handle, operation);
        if threads == 0 {
            finish_if_complete(&device, operation);
        }
        threads
    }
}

pub(super) unsafe extern "system" fn deferred_result<const INDEX: usize>(
    handle: vk::Device,
    operation: vk::DeferredOperationKHR,
) -> vk::Result {
    // SAFETY: the arguments are valid by Vulkan's rules.
    unsafe {
        let (device, next) = enter!(handle, PFN_vkGetDeferredOperationResultKHR);
        let result = next(handle, operation);
        if result != vk::Result::NOT_READY {
            catch_panic(|| finish_deferred(&device, operation, result));
        }
        result
    }
}

pub(super) unsafe extern "system" fn destroy_deferred<const INDEX: usize>(
    handle: vk::Device,
    operation: vk::DeferredOperationKHR,
    allocator: Allocator<'_>,
) {
    // SAFETY: the arguments are valid by Vulkan's rules.
    unsafe {
        let (device, next) = enter!(handle, PFN_vkDestroyDeferredOperationKHR);
        // The application never asked for the result, and may have freed its array of results.
        let batch = device.deferred.lock().remove(&operation);
        if let Some(batch) = batch {
            catch_panic(|| finish_batch(&device, batch, &[], vk::Result::SUCCESS));
        }
        next(handle, operation, allocator);
    }
}
