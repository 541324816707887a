//! Pipelines of every kind, made at once or by a deferred operation.

use super::create_info::{Outline, pipeline_flags};
use super::enter::enter;
use crate::capture::Compile;
use crate::chain::{find, items};
use crate::settings::DUMPS;
use crate::settings::contained;
use crate::state::device::{Batch, Device};
use crate::state::objects::Objects;
use ash::vk::{self, Handle};
use shaderdump_format::pipeline::Call;

type Allocator<'a> = *const vk::AllocationCallbacks<'a>;
type StageInfo<'a> = vk::PipelineShaderStageCreateInfo<'a>;

/// The structure that describes one kind of pipeline.
trait CreateInfo: Copy {
    const CALL: Call;

    /// # Safety
    /// It is valid.
    unsafe fn outline(&self) -> Outline<'_>;

    fn set_stages(&mut self, stages: &[StageInfo<'_>]);
}

impl CreateInfo for vk::ComputePipelineCreateInfo<'_> {
    const CALL: Call = Call::Compute;

    unsafe fn outline(&self) -> Outline<'_> {
        let stages = std::slice::from_ref(&self.stage);
        Outline {
            next: self.p_next,
            flags: self.flags,
            stages,
            layout: self.layout,
            libraries: None,
        }
    }

    fn set_stages(&mut self, stages: &[StageInfo<'_>]) {
        self.stage.module = stages[0].module;
    }
}

impl CreateInfo for vk::GraphicsPipelineCreateInfo<'_> {
    const CALL: Call = Call::Graphics;

    unsafe fn outline(&self) -> Outline<'_> {
        use vk::GraphicsPipelineLibraryFlagsEXT as Part;
        // SAFETY: by this function's contract. The stages are read only where the driver reads them.
        unsafe {
            let libraries = find::<vk::PipelineLibraryCreateInfoKHR<'_>>(self.p_next);
            let is_library = pipeline_flags(self.p_next, self.flags)
                & vk::PipelineCreateFlags2KHR::LIBRARY.as_raw()
                != 0;
            let has_shaders =
                match find::<vk::GraphicsPipelineLibraryCreateInfoEXT<'_>>(self.p_next) {
                    Some(parts) => parts
                        .flags
                        .intersects(Part::PRE_RASTERIZATION_SHADERS | Part::FRAGMENT_SHADER),
                    None => !is_library && libraries.is_none_or(|it| it.library_count == 0),
                };
            let stages = items(self.p_stages, if has_shaders { self.stage_count } else { 0 });
            Outline { next: self.p_next, flags: self.flags, stages, layout: self.layout, libraries }
        }
    }

    fn set_stages(&mut self, stages: &[StageInfo<'_>]) {
        self.p_stages = stages.as_ptr().cast();
    }
}

impl CreateInfo for vk::RayTracingPipelineCreateInfoKHR<'_> {
    const CALL: Call = Call::RayTracing;

    unsafe fn outline(&self) -> Outline<'_> {
        // SAFETY: by this function's contract.
        let (stages, libraries) =
            unsafe { (items(self.p_stages, self.stage_count), self.p_library_info.as_ref()) };
        Outline { next: self.p_next, flags: self.flags, stages, layout: self.layout, libraries }
    }

    fn set_stages(&mut self, stages: &[StageInfo<'_>]) {
        self.p_stages = stages.as_ptr().cast();
    }
}

impl CreateInfo for vk::RayTracingPipelineCreateInfoNV<'_> {
    const CALL: Call = Call::RayTracingNv;

    unsafe fn outline(&self) -> Outline<'_> {
        // SAFETY: by this function's contract.
        let stages = unsafe { items(self.p_stages, self.stage_count) };
        Outline {
            next: self.p_next,
            flags: self.flags,
            stages,
            layout: self.layout,
            libraries: None,
        }
    }

    fn set_stages(&mut self, stages: &[StageInfo<'_>]) {
        self.p_stages = stages.as_ptr().cast();
    }
}

/// Begins a compile for each of `infos`. Gives what the driver is to get: the application's own
/// array, unless there is an override.
///
/// # Safety
/// `infos` are valid, and stay so until the batch is concluded.
unsafe fn begin<T: CreateInfo>(
    device: &Device,
    infos: &[T],
    results: *mut vk::Pipeline,
) -> (Batch, Option<*const T>) {
    let mut batch = Batch {
        compiles: Vec::new(),
        results: results.expose_provenance(),
        modules: Vec::new(),
        arguments: Vec::new(),
    };
    let mut changed: Option<Vec<T>> = None;
    for (at, info) in infos.iter().enumerate() {
        // SAFETY: by this function's contract.
        let (outline, mut program) =
            unsafe { (info.outline(), info.outline().program(T::CALL, device)) };
        program.description.batch = infos.len();
        let compile = Compile::begin(program);
        if !compile.replaced.is_empty() {
            let stages = with_overrides(device, &compile, outline.stages, &mut batch.modules);
            changed.get_or_insert_with(|| infos.to_vec())[at].set_stages(batch.keep(&stages));
        }
        batch.compiles.push(compile);
    }
    batch.compiles.iter_mut().for_each(Compile::open);
    let changed = changed.map(|changed| batch.keep(&changed).as_ptr());
    (batch, changed)
}

/// The stages, with a module of ours in place of each that has an override.
fn with_overrides<'a>(
    device: &Device,
    compile: &Compile,
    stages: &[StageInfo<'a>],
    modules: &mut Vec<vk::ShaderModule>,
) -> Vec<StageInfo<'a>> {
    let mut stages = stages.to_vec();
    for (at, code) in
        compile.replaced.iter().filter_map(|at| Some((*at, compile.program.codes[*at].as_ref()?)))
    {
        // SAFETY: the device is alive, and the code is whole words.
        match unsafe {
            device.below.create_shader_module(
                &vk::ShaderModuleCreateInfo::default().code(&code.words()),
                None,
            )
        } {
            Ok(module) => {
                stages[at].module = module;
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

/// What the driver has written to the application's array.
///
/// # Safety
/// That array is still there.
unsafe fn results_of(batch: &Batch) -> Vec<vk::Pipeline> {
    // SAFETY: by this function's contract.
    unsafe { items(std::ptr::with_exposed_provenance(batch.results), batch.compiles.len()) }
        .to_vec()
}

/// With an error, those that were not made have failed. A positive result is no failure.
fn conclude(device: &Device, mut batch: Batch, made: &[vk::Pipeline], result: vk::Result) {
    let stops_early = |it: &Compile| {
        it.program.description.flags & vk::PipelineCreateFlags2KHR::EARLY_RETURN_ON_FAILURE.as_raw()
            != 0
    };
    let last_tried =
        batch.compiles.iter().zip(made).position(|(it, made)| made.is_null() && stops_early(it));
    // Clocks nest, so the last to start is the first to stop.
    for (at, (compile, made)) in batch.compiles.iter_mut().zip(made).enumerate().rev() {
        let has_failed =
            made.is_null() && result.as_raw() < 0 && last_tried.is_none_or(|last| at <= last);
        if has_failed { compile.refuse(result) } else { compile.close() }
    }
    for (at, program) in batch.compiles.into_iter().map(Compile::finish).enumerate() {
        if let Some(made) = made.get(at).filter(|made| !made.is_null()) {
            device.objects.pipelines.insert(*made, [Objects::built(program)]);
        }
    }
    // SAFETY: they are ours, and the driver is done with them.
    batch
        .modules
        .into_iter()
        .for_each(|module| unsafe { device.below.destroy_shader_module(module, None) });
}

/// # Safety
/// The arguments are valid by Vulkan's rules, and `call` passes them on with another array of infos.
unsafe fn create<T: CreateInfo>(
    device: &Device,
    operation: vk::DeferredOperationKHR,
    (infos, count): (*const T, u32),
    results: *mut vk::Pipeline,
    call: impl FnOnce(*const T) -> vk::Result,
) -> vk::Result {
    // SAFETY: by this function's contract.
    let Some((batch, changed)) =
        contained(|| unsafe { begin(device, items(infos, count), results) })
    else {
        return call(infos);
    };
    let result = call(changed.unwrap_or(infos));
    contained(|| {
        if result == vk::Result::OPERATION_DEFERRED_KHR {
            let earlier = device.deferred.lock().insert(operation, batch);
            earlier
                .into_iter()
                .for_each(|earlier| conclude(device, earlier, &[], vk::Result::SUCCESS));
        } else {
            // SAFETY: by this function's contract.
            let made = unsafe { results_of(&batch) };
            conclude(device, batch, &made, result);
        }
    });
    result
}

macro_rules! immediate {
    ($($function:ident: $ty:ident, $info:ident;)*) => {$(
        pub(super) unsafe extern "system" fn $function<const AT: usize>(
            handle: vk::Device,
            cache: vk::PipelineCache,
            count: u32,
            infos: *const vk::$info<'_>,
            allocator: Allocator<'_>,
            made: *mut vk::Pipeline,
        ) -> vk::Result {
            // SAFETY: the arguments are valid by Vulkan's rules.
            unsafe {
                let (device, next) = enter!(handle, $ty);
                let call = |infos| next(handle, cache, count, infos, allocator, made);
                create(&device, vk::DeferredOperationKHR::null(), (infos, count), made, call)
            }
        }
    )*};
}

immediate! {
    create_compute: PFN_vkCreateComputePipelines, ComputePipelineCreateInfo;
    create_graphics: PFN_vkCreateGraphicsPipelines, GraphicsPipelineCreateInfo;
    create_ray_tracing_nv: PFN_vkCreateRayTracingPipelinesNV, RayTracingPipelineCreateInfoNV;
}

pub(super) unsafe extern "system" fn create_ray_tracing<const AT: usize>(
    handle: vk::Device,
    operation: vk::DeferredOperationKHR,
    cache: vk::PipelineCache,
    count: u32,
    infos: *const vk::RayTracingPipelineCreateInfoKHR<'_>,
    allocator: Allocator<'_>,
    made: *mut vk::Pipeline,
) -> vk::Result {
    // SAFETY: the arguments are valid by Vulkan's rules.
    unsafe {
        let (device, next) = enter!(handle, PFN_vkCreateRayTracingPipelinesKHR);
        create(&device, operation, (infos, count), made, |infos| {
            next(handle, operation, cache, count, infos, allocator, made)
        })
    }
}

pub(super) unsafe extern "system" fn destroy<const AT: usize>(
    handle: vk::Device,
    pipeline: vk::Pipeline,
    allocator: Allocator<'_>,
) {
    // SAFETY: the arguments are valid by Vulkan's rules.
    unsafe {
        let (device, next) = enter!(handle, PFN_vkDestroyPipeline);
        device.objects.pipelines.remove(pipeline);
        next(handle, pipeline, allocator);
    }
}

/// # Safety
/// The operation has just been seen to be complete, and the application has not yet been told.
unsafe fn conclude_deferred(
    device: &Device,
    operation: vk::DeferredOperationKHR,
    result: vk::Result,
) {
    // Another thread that learns of the end waits here, so the application cannot free the array meanwhile.
    let mut deferred = device.deferred.lock();
    if let Some(batch) = deferred.remove(&operation) {
        // SAFETY: by this function's contract.
        let made = unsafe { results_of(&batch) };
        conclude(device, batch, &made, result);
    }
}

pub(super) unsafe extern "system" fn join<const AT: usize>(
    handle: vk::Device,
    operation: vk::DeferredOperationKHR,
) -> vk::Result {
    // SAFETY: the arguments are valid by Vulkan's rules, and this is the type of the function that is named.
    unsafe {
        let (device, next) = enter!(handle, PFN_vkDeferredOperationJoinKHR);
        let joined = next(handle, operation);
        if joined == vk::Result::SUCCESS && device.deferred.lock().contains_key(&operation) {
            let ask = (device.next_address)(handle, c"vkGetDeferredOperationResultKHR".as_ptr());
            let ask = std::mem::transmute::<
                vk::PFN_vkVoidFunction,
                Option<vk::PFN_vkGetDeferredOperationResultKHR>,
            >(ask);
            let result = ask.map_or(joined, |ask| ask(handle, operation));
            contained(|| conclude_deferred(&device, operation, result));
        }
        joined
    }
}

pub(super) unsafe extern "system" fn deferred_result<const AT: usize>(
    handle: vk::Device,
    operation: vk::DeferredOperationKHR,
) -> vk::Result {
    // SAFETY: the arguments are valid by Vulkan's rules.
    unsafe {
        let (device, next) = enter!(handle, PFN_vkGetDeferredOperationResultKHR);
        let result = next(handle, operation);
        if result != vk::Result::NOT_READY {
            contained(|| conclude_deferred(&device, operation, result));
        }
        result
    }
}

pub(super) unsafe extern "system" fn destroy_deferred<const AT: usize>(
    handle: vk::Device,
    operation: vk::DeferredOperationKHR,
    allocator: Allocator<'_>,
) {
    // SAFETY: the arguments are valid by Vulkan's rules.
    unsafe {
        let (device, next) = enter!(handle, PFN_vkDestroyDeferredOperationKHR);
        // Nobody asked for its result, and its array may be gone.
        let batch = device.deferred.lock().remove(&operation);
        contained(|| batch.map(|batch| conclude(&device, batch, &[], vk::Result::SUCCESS)));
        next(handle, operation, allocator);
    }
}
