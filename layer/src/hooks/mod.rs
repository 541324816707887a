//! The Vulkan functions that the layer intercepts, and the table that names them.
//!
//! A layer must cost nothing where it has no work, and each hook must reach the right function of
//! the next layer without looking up a name. So the loader is given a hook only for the names in
//! [`HOOKS`], and only if the `Mode` needs that hook. For every other name the loader gets the next
//! layer's own function, and the call never enters this library.
//!
//! Each hook has a parameter `const INDEX: usize`, which is its index in `HOOKS`. When a device is
//! created, `entry` stores the next layer's function for every entry at the same index. A hook starts
//! with `enter!`, which finds the device and takes the function at `INDEX`.
//!
//! For example, `vkCmdDrawIndirect` and `vkCmdDrawIndexedIndirect` have the same signature, and both
//! are served by `commands::draw_indirect`. The table instantiates that function once for each name,
//! with different indices, so each call goes on to the function of its own name.
//!
//! To add a hook, write the function in one of the modules below, and add a row to the table. The
//! row and the hook's `enter!` must name the same `PFN_` type, and every name in the row must have
//! that signature. The compiler checks that the hook has the type in the row, and `completeness` checks the
//! table against the Vulkan registry.

// Each group imports only from the groups below it.
mod commands;
mod objects;
mod pipelines;
mod queues;
mod shaders;

mod create_info;

mod graphics_state;

mod enter;

mod signatures;

#[cfg(test)]
mod completeness;

use crate::settings::Mode;
use std::ffi::CStr;

/// One entry of [`HOOKS`].
pub(crate) struct Hook {
    /// The name of the Vulkan function.
    pub(crate) name: &'static CStr,
    /// The lowest mode in which the hook is installed.
    pub(crate) needs: Mode,
    /// Returns the hook's address. A raw pointer is not `Sync`, so a static cannot hold it directly.
    pub(crate) function: fn() -> *const (),
    /// The type in the row, as the compiler spells it.
    #[cfg(test)]
    signature: fn() -> &'static str,
}

/// Defines [`HOOKS`] from rows of the form `Mode: Type = hook for name | name;`.
macro_rules! hooks {
    ($($needs:ident: $ty:ident = $module:ident::$function:ident for $($name:ident)|+;)*) => {
        #[allow(non_camel_case_types)]
        enum HookIndex {
            $($($name,)+)*
        }

        pub(crate) static HOOKS: &[Hook] = &[$($(Hook {
            name: c_name(concat!(stringify!($name), "\0")),
            needs: Mode::$needs,
            function: || $module::$function::<{ HookIndex::$name as usize }> as signatures::$ty as *const (),
            #[cfg(test)]
            signature: std::any::type_name::<signatures::$ty>,
        },)+)*];
    };
}

const fn c_name(name: &'static str) -> &'static CStr {
    match CStr::from_bytes_with_nul(name.as_bytes()) {
        Ok(name) => name,
        Err(_) => panic!("a name ends with its only NUL"),
    }
}

hooks! {
    Watching: PFN_vkCreateShaderModule = shaders::create_module for vkCreateShaderModule;
    Watching: PFN_vkDestroyShaderModule = shaders::destroy_module for vkDestroyShaderModule;
    Watching: PFN_vkCreateShadersEXT = shaders::create_objects for vkCreateShadersEXT;
    Watching: PFN_vkDestroyShaderEXT = objects::destroy_shader for vkDestroyShaderEXT;
    Watching: PFN_vkGetShaderModuleIdentifierEXT = shaders::module_identifier for vkGetShaderModuleIdentifierEXT;
    Watching: PFN_vkGetShaderModuleCreateInfoIdentifierEXT = shaders::code_identifier for vkGetShaderModuleCreateInfoIdentifierEXT;

    Watching: PFN_vkCreateDescriptorSetLayout = objects::create_set_layout for vkCreateDescriptorSetLayout;
    Watching: PFN_vkDestroyDescriptorSetLayout = objects::destroy_set_layout for vkDestroyDescriptorSetLayout;
    Watching: PFN_vkCreatePipelineLayout = objects::create_layout for vkCreatePipelineLayout;
    Watching: PFN_vkDestroyPipelineLayout = objects::destroy_layout for vkDestroyPipelineLayout;
    Watching: PFN_vkCreateSampler = objects::create_sampler for vkCreateSampler;
    Watching: PFN_vkDestroySampler = objects::destroy_sampler for vkDestroySampler;
    Watching: PFN_vkCreateSamplerYcbcrConversion = objects::create_conversion for vkCreateSamplerYcbcrConversion | vkCreateSamplerYcbcrConversionKHR;
    Watching: PFN_vkDestroySamplerYcbcrConversion = objects::destroy_conversion for vkDestroySamplerYcbcrConversion | vkDestroySamplerYcbcrConversionKHR;
    Watching: PFN_vkCreateRenderPass = objects::create_render_pass for vkCreateRenderPass;
    Watching: PFN_vkCreateRenderPass2 = objects::create_render_pass2 for vkCreateRenderPass2 | vkCreateRenderPass2KHR;
    Watching: PFN_vkDestroyRenderPass = objects::destroy_render_pass for vkDestroyRenderPass;
    Watching: PFN_vkCreateCommandPool = objects::create_pool for vkCreateCommandPool;
    Watching: PFN_vkResetCommandPool = objects::reset_pool for vkResetCommandPool;
    Watching: PFN_vkDestroyCommandPool = objects::destroy_pool for vkDestroyCommandPool;
    Watching: PFN_vkAllocateCommandBuffers = objects::allocate_buffers for vkAllocateCommandBuffers;
    Watching: PFN_vkFreeCommandBuffers = objects::free_buffers for vkFreeCommandBuffers;
    Watching: PFN_vkSetDebugUtilsObjectNameEXT = objects::set_name for vkSetDebugUtilsObjectNameEXT;

    Watching: PFN_vkCreateComputePipelines = pipelines::create_compute for vkCreateComputePipelines;
    Watching: PFN_vkCreateGraphicsPipelines = pipelines::create_graphics for vkCreateGraphicsPipelines;
    Watching: PFN_vkCreateRayTracingPipelinesKHR = pipelines::create_ray_tracing for vkCreateRayTracingPipelinesKHR;
    Watching: PFN_vkCreateRayTracingPipelinesNV = pipelines::create_ray_tracing_nv for vkCreateRayTracingPipelinesNV;
    Watching: PFN_vkDestroyPipeline = objects::destroy_pipeline for vkDestroyPipeline;
    Watching: PFN_vkDeferredOperationJoinKHR = pipelines::join for vkDeferredOperationJoinKHR;
    Watching: PFN_vkGetDeferredOperationResultKHR = pipelines::deferred_result for vkGetDeferredOperationResultKHR;
    Watching: PFN_vkGetDeferredOperationMaxConcurrencyKHR = pipelines::concurrency for vkGetDeferredOperationMaxConcurrencyKHR;
    Watching: PFN_vkDestroyDeferredOperationKHR = pipelines::destroy_deferred for vkDestroyDeferredOperationKHR;

    Watching: PFN_vkBeginCommandBuffer = commands::begin for vkBeginCommandBuffer;
    Watching: PFN_vkEndCommandBuffer = commands::end for vkEndCommandBuffer;
    Watching: PFN_vkResetCommandBuffer = commands::reset for vkResetCommandBuffer;
    Watching: PFN_vkCmdBindPipeline = commands::bind_pipeline for vkCmdBindPipeline;
    Watching: PFN_vkCmdBindPipelineShaderGroupNV = commands::bind_group for vkCmdBindPipelineShaderGroupNV;
    Watching: PFN_vkCmdBindShadersEXT = commands::bind_objects for vkCmdBindShadersEXT;
    Watching: PFN_vkCmdExecuteCommands = commands::execute for vkCmdExecuteCommands;
    Watching: PFN_vkCmdBeginDebugUtilsLabelEXT = commands::begin_label for vkCmdBeginDebugUtilsLabelEXT;
    Watching: PFN_vkCmdEndDebugUtilsLabelEXT = commands::end_label for vkCmdEndDebugUtilsLabelEXT;
    Watching: PFN_vkCmdInsertDebugUtilsLabelEXT = commands::insert_label for vkCmdInsertDebugUtilsLabelEXT;
    Marking: PFN_vkCmdBeginRenderPass = commands::begin_render_pass for vkCmdBeginRenderPass;
    Marking: PFN_vkCmdBeginRenderPass2 = commands::begin_render_pass2 for vkCmdBeginRenderPass2 | vkCmdBeginRenderPass2KHR;
    Marking: PFN_vkCmdBeginRendering = commands::begin_rendering for vkCmdBeginRendering | vkCmdBeginRenderingKHR;
    Marking: PFN_vkCmdEndRenderPass = commands::end_render_pass for vkCmdEndRenderPass | vkCmdEndRendering | vkCmdEndRenderingKHR;
    Marking: PFN_vkCmdEndRenderPass2 = commands::end_render_pass2 for vkCmdEndRenderPass2 | vkCmdEndRenderPass2KHR | vkCmdEndRendering2EXT | vkCmdEndRendering2KHR;

    Watching: PFN_vkCmdDraw = commands::draw for vkCmdDraw;
    Watching: PFN_vkCmdDrawIndexed = commands::draw_indexed for vkCmdDrawIndexed;
    Watching: PFN_vkCmdDrawIndirect = commands::draw_indirect for vkCmdDrawIndirect | vkCmdDrawIndexedIndirect
        | vkCmdDrawMeshTasksIndirectEXT | vkCmdDrawMeshTasksIndirectNV;
    Watching: PFN_vkCmdDrawIndirectCount = commands::draw_indirect_count for vkCmdDrawIndirectCount
        | vkCmdDrawIndirectCountKHR | vkCmdDrawIndirectCountAMD | vkCmdDrawIndexedIndirectCount
        | vkCmdDrawIndexedIndirectCountKHR | vkCmdDrawIndexedIndirectCountAMD
        | vkCmdDrawMeshTasksIndirectCountEXT | vkCmdDrawMeshTasksIndirectCountNV;
    Watching: PFN_vkCmdDrawIndirectByteCountEXT = commands::draw_byte_count for vkCmdDrawIndirectByteCountEXT;
    Watching: PFN_vkCmdDrawMultiEXT = commands::draw_multi for vkCmdDrawMultiEXT;
    Watching: PFN_vkCmdDrawMultiIndexedEXT = commands::draw_multi_indexed for vkCmdDrawMultiIndexedEXT;
    Watching: PFN_vkCmdDrawMeshTasksEXT = commands::draw_mesh for vkCmdDrawMeshTasksEXT;
    Watching: PFN_vkCmdDrawMeshTasksNV = commands::draw_mesh_nv for vkCmdDrawMeshTasksNV;
    Watching: PFN_vkCmdDispatch = commands::dispatch for vkCmdDispatch;
    Watching: PFN_vkCmdDispatchBase = commands::dispatch_base for vkCmdDispatchBase | vkCmdDispatchBaseKHR;
    Watching: PFN_vkCmdDispatchIndirect = commands::dispatch_indirect for vkCmdDispatchIndirect;
    Watching: PFN_vkCmdTraceRaysKHR = commands::trace for vkCmdTraceRaysKHR;
    Watching: PFN_vkCmdTraceRaysIndirectKHR = commands::trace_indirect for vkCmdTraceRaysIndirectKHR;
    Watching: PFN_vkCmdTraceRaysIndirect2KHR = commands::trace_indirect2 for vkCmdTraceRaysIndirect2KHR;
    Watching: PFN_vkCmdTraceRaysNV = commands::trace_nv for vkCmdTraceRaysNV;
    Watching: PFN_vkCmdDrawClusterHUAWEI = commands::draw_cluster for vkCmdDrawClusterHUAWEI;
    Watching: PFN_vkCmdDrawClusterIndirectHUAWEI = commands::draw_cluster_indirect for vkCmdDrawClusterIndirectHUAWEI;
    Watching: PFN_CmdWithInfo = commands::dispatch_with_info for vkCmdDispatchIndirect2KHR | vkCmdDispatchTileQCOM;
    Watching: PFN_vkCmdExecuteGeneratedCommandsEXT = commands::generated for vkCmdExecuteGeneratedCommandsEXT;
    Watching: PFN_vkCmdExecuteGeneratedCommandsNV = commands::generated_nv for vkCmdExecuteGeneratedCommandsNV;
    Watching: PFN_vkCmdPreprocessGeneratedCommandsEXT = commands::preprocess for vkCmdPreprocessGeneratedCommandsEXT;
    Watching: PFN_CmdWithInfo = commands::preprocess_nv for vkCmdPreprocessGeneratedCommandsNV;
    Watching: PFN_vkCmdSubpassShadingHUAWEI = commands::shade_subpass for vkCmdSubpassShadingHUAWEI;
    Watching: PFN_CmdDispatchGraph = commands::dispatch_graph for vkCmdDispatchGraphAMDX | vkCmdDispatchGraphIndirectAMDX;
    Watching: PFN_CmdDispatchGraphCount = commands::dispatch_graph_count for vkCmdDispatchGraphIndirectCountAMDX;
    Watching: PFN_CmdWithSessionAndInfo = commands::dispatch_data_graph for vkCmdDispatchDataGraphARM;
    Watching: PFN_CmdWithInfo = commands::launch for vkCmdCuLaunchKernelNVX | vkCmdCudaLaunchKernelNV;
    Watching: PFN_vkCmdBuildAccelerationStructuresKHR = commands::build for vkCmdBuildAccelerationStructuresKHR;
    Watching: PFN_vkCmdBuildAccelerationStructuresIndirectKHR = commands::build_indirect for vkCmdBuildAccelerationStructuresIndirectKHR;
    Watching: PFN_vkCmdBuildAccelerationStructureNV = commands::build_nv for vkCmdBuildAccelerationStructureNV;
    Watching: PFN_CmdWithInfo = commands::build_with_info for vkCmdBuildClusterAccelerationStructureIndirectNV
        | vkCmdBuildPartitionedAccelerationStructuresNV;
    Watching: PFN_vkCmdBuildMicromapsEXT = commands::build_micromaps for vkCmdBuildMicromapsEXT;

    Watching: PFN_vkQueueSubmit = queues::submit for vkQueueSubmit;
    Watching: PFN_vkQueueSubmit2 = queues::submit2 for vkQueueSubmit2 | vkQueueSubmit2KHR;
    Watching: PFN_vkQueuePresentKHR = queues::present for vkQueuePresentKHR;
    Watching: PFN_vkQueueBeginDebugUtilsLabelEXT = queues::begin_label for vkQueueBeginDebugUtilsLabelEXT;
    Watching: PFN_vkQueueEndDebugUtilsLabelEXT = queues::end_label for vkQueueEndDebugUtilsLabelEXT;
    Watching: PFN_vkQueueWaitIdle = queues::wait_for_queue for vkQueueWaitIdle;
    Watching: PFN_vkDeviceWaitIdle = queues::wait_for_device for vkDeviceWaitIdle;
    Watching: PFN_vkWaitForFences = queues::wait_for_fences for vkWaitForFences;
    Watching: PFN_vkGetFenceStatus = queues::fence_status for vkGetFenceStatus;
    Watching: PFN_vkWaitSemaphores = queues::wait_for_semaphores for vkWaitSemaphores | vkWaitSemaphoresKHR;
    Watching: PFN_vkGetSemaphoreCounterValue = queues::semaphore_value for vkGetSemaphoreCounterValue | vkGetSemaphoreCounterValueKHR;
    Watching: PFN_vkQueueBindSparse = queues::bind_sparse for vkQueueBindSparse;
    Watching: PFN_vkGetEventStatus = queues::event_status for vkGetEventStatus;
    Watching: PFN_vkGetQueryPoolResults = queues::query_results for vkGetQueryPoolResults;
    Watching: PFN_vkAcquireNextImageKHR = queues::acquire for vkAcquireNextImageKHR;
    Watching: PFN_vkAcquireNextImage2KHR = queues::acquire2 for vkAcquireNextImage2KHR;
    Watching: PFN_vkWaitForPresentKHR = queues::wait_for_present for vkWaitForPresentKHR;
    Watching: PFN_SwapchainWithInfo = queues::swapchain_with_info for vkWaitForPresent2KHR | vkGetRefreshCycleDurationGOOGLE;
    Watching: PFN_vkCreateSwapchainKHR = queues::create_swapchain for vkCreateSwapchainKHR;
    Watching: PFN_vkCreateSharedSwapchainsKHR = queues::create_swapchains for vkCreateSharedSwapchainsKHR;
    Watching: PFN_vkGetSwapchainStatusKHR = queues::swapchain_status for vkGetSwapchainStatusKHR;
    Watching: PFN_vkGetSwapchainCounterEXT = queues::swapchain_counter for vkGetSwapchainCounterEXT;
    Watching: PFN_vkGetPastPresentationTimingGOOGLE = queues::past_timing_google for vkGetPastPresentationTimingGOOGLE;
    Watching: PFN_vkGetPastPresentationTimingEXT = queues::past_timing for vkGetPastPresentationTimingEXT;
}
