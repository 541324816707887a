//! Hooks on a command buffer: its begin and end, what it binds, its labels, and each draw and dispatch.

use super::enter::enter_buffer;
use super::signatures::GeneratedCommandsInfo;
use crate::chain::{items, text};
use crate::settings::catch_panic;
use crate::state::command_buffers::CommandBuffer;
use crate::state::objects::BindPoint;
use ash::vk::{self, CommandBuffer as Commands};
use shaderdump::gpu::vulkan::marker_writer::Edge;
use std::ffi::c_void;

/// Defines hooks that tell the `Recorder` of a command, and then pass the command on. In each row,
/// the closure after `=` gets the locked recorder and the device.
macro_rules! recording_hooks {
    ($($function:ident: $ty:ident($($argument:ident: $of:ty),*) $(-> $result:ty)? = |$recorder:ident, $device:pat_param| $record:expr;)*) => {$(
        pub(super) unsafe extern "system" fn $function<const INDEX: usize>(commands: Commands $(, $argument: $of)*) $(-> $result)? {
            // SAFETY: the arguments are valid by Vulkan's rules.
            unsafe {
                let (buffer, next) = enter_buffer!(commands, $ty);
                catch_panic(|| {
                    let ($recorder, $device) = (&mut *buffer.recorder.lock(), &buffer.device);
                    $record
                });
                next(commands $(, $argument)*)
            }
        }
    )*};
}

recording_hooks! {
    begin: PFN_vkBeginCommandBuffer(info: *const vk::CommandBufferBeginInfo<'_>) -> vk::Result
        = |recorder, _| recorder.begin((*info).flags);
    end: PFN_vkEndCommandBuffer() -> vk::Result = |recorder, _| recorder.end();
    reset: PFN_vkResetCommandBuffer(flags: vk::CommandBufferResetFlags) -> vk::Result
        = |recorder, _| recorder.reset();
    begin_label: PFN_vkCmdBeginDebugUtilsLabelEXT(label: *const vk::DebugUtilsLabelEXT<'_>)
        = |recorder, _| recorder.begin_label(&text((*label).p_label_name));
    end_label: PFN_vkCmdEndDebugUtilsLabelEXT() = |recorder, _| recorder.end_label();
    insert_label: PFN_vkCmdInsertDebugUtilsLabelEXT(label: *const vk::DebugUtilsLabelEXT<'_>)
        = |recorder, _| recorder.insert_label(&text((*label).p_label_name));
    bind_pipeline: PFN_vkCmdBindPipeline(point: vk::PipelineBindPoint, pipeline: vk::Pipeline)
        = |recorder, device| recorder.bind_pipeline(bind_point(point), device.objects.pipelines.get(pipeline));
    bind_group: PFN_vkCmdBindPipelineShaderGroupNV(point: vk::PipelineBindPoint, pipeline: vk::Pipeline, group: u32)
        = |recorder, device| recorder.bind_pipeline(bind_point(point), device.objects.pipelines.get(pipeline));
    bind_objects: PFN_vkCmdBindShadersEXT(count: u32, stages: *const vk::ShaderStageFlags, objects: *const vk::ShaderEXT)
        = |recorder, device| for (at, stage) in items(stages, count).iter().enumerate() {
            let object = items(objects, count).get(at).and_then(|it| device.objects.shader_objects.get(*it));
            recorder.bind_shader_object(*stage, object);
        };
}

fn bind_point(point: vk::PipelineBindPoint) -> BindPoint {
    match point {
        vk::PipelineBindPoint::GRAPHICS => BindPoint::Graphics,
        vk::PipelineBindPoint::COMPUTE => BindPoint::Compute,
        vk::PipelineBindPoint::RAY_TRACING_KHR => BindPoint::RayTracing,
        _ => BindPoint::Other,
    }
}

pub(super) unsafe extern "system" fn execute<const INDEX: usize>(
    commands: Commands,
    count: u32,
    secondaries: *const Commands,
) {
    // SAFETY: the arguments are valid by Vulkan's rules.
    unsafe {
        let (buffer, next) = enter_buffer!(commands, PFN_vkCmdExecuteCommands);
        catch_panic(|| {
            for secondary in items(secondaries, count) {
                let Some(secondary) = CommandBuffer::get(*secondary) else { continue };
                let Some(recording) = secondary.recorder.lock().finished.clone() else { continue };
                buffer.recorder.lock().execute(recording);
            }
        });
        next(commands, count, secondaries);
    }
}

/// Defines hooks that may write a mark around a command. In each row, the closure after `=` returns
/// the mark, if any. `start` writes the mark before the command, and `end` writes it after.
macro_rules! marking_hooks {
    ($($function:ident: $ty:ident($($argument:ident: $of:ty),*) = |$recorder:ident| $mark:expr, start: $start:literal, end: $end:literal;)*) => {$(
        pub(super) unsafe extern "system" fn $function<const INDEX: usize>(commands: Commands $(, $argument: $of)*) {
            // SAFETY: the arguments are valid by Vulkan's rules.
            unsafe {
                let (buffer, next) = enter_buffer!(commands, $ty);
                let mark = catch_panic(|| {
                    let $recorder = &mut *buffer.recorder.lock();
                    $mark
                });
                let Some(Some(mark)) = mark else { return next(commands $(, $argument)*) };
                if $start {
                    mark.write(commands, Edge::Start);
                }
                next(commands $(, $argument)*);
                if $end {
                    mark.write(commands, Edge::End);
                }
            }
        }
    )*};
}

marking_hooks! {
    begin_render_pass: PFN_vkCmdBeginRenderPass(info: *const vk::RenderPassBeginInfo<'_>, contents: vk::SubpassContents)
        = |recorder| recorder.begin_render_pass(vk::RenderingFlags::empty()), start: true, end: false;
    begin_render_pass2: PFN_vkCmdBeginRenderPass2(info: *const vk::RenderPassBeginInfo<'_>, subpass: *const vk::SubpassBeginInfo<'_>)
        = |recorder| recorder.begin_render_pass(vk::RenderingFlags::empty()), start: true, end: false;
    begin_rendering: PFN_vkCmdBeginRendering(info: *const vk::RenderingInfo<'_>)
        = |recorder| recorder.begin_render_pass((*info).flags), start: true, end: false;
    end_render_pass: PFN_vkCmdEndRenderPass() = |recorder| recorder.end_render_pass(), start: false, end: true;
    end_render_pass2: PFN_vkCmdEndRenderPass2(info: *const vk::SubpassEndInfo<'_>)
        = |recorder| recorder.end_render_pass(), start: false, end: true;
}

marking_hooks! {
    generated: PFN_vkCmdExecuteGeneratedCommandsEXT(is_preprocessed: vk::Bool32, info: *const GeneratedCommandsInfo)
        = |recorder| recorder.run_generated(BindPoint::of_stages((*info).shader_stages), (*info).execution_set != 0), start: true, end: true;
    generated_nv: PFN_vkCmdExecuteGeneratedCommandsNV(is_preprocessed: vk::Bool32, info: *const vk::GeneratedCommandsInfoNV<'_>)
        = |recorder| recorder.run_generated(bind_point((*info).pipeline_bind_point), true), start: true, end: true;
}

/// Defines the hooks of draws, dispatches and other work. Each row starts with the `BindPoint` whose
/// shaders the command runs, and with what a crash report calls the command.
macro_rules! draw_hooks {
    ($($point:ident $what:literal $function:ident: $ty:ident($($argument:ident: $of:ty),*);)*) => {
        marking_hooks! {$(
            $function: $ty($($argument: $of),*) = |recorder| recorder.run_shaders($what, BindPoint::$point), start: true, end: true;
        )*}
    };
}

type Geometries<'a> = *const vk::AccelerationStructureBuildGeometryInfoKHR<'a>;
type BindingTable = *const vk::StridedDeviceAddressRegionKHR;

draw_hooks! {
    Graphics "draw" draw: PFN_vkCmdDraw(vertices: u32, instances: u32, first: u32, first_instance: u32);
    Graphics "draw" draw_indexed: PFN_vkCmdDrawIndexed(indices: u32, instances: u32, first: u32, offset: i32, first_instance: u32);
    Graphics "indirect draw" draw_indirect: PFN_vkCmdDrawIndirect(from: vk::Buffer, offset: u64, count: u32, stride: u32);
    Graphics "indirect draw" draw_indirect_count: PFN_vkCmdDrawIndirectCount(from: vk::Buffer, offset: u64, counter: vk::Buffer, counter_offset: u64, most: u32, stride: u32);
    Graphics "indirect draw" draw_byte_count: PFN_vkCmdDrawIndirectByteCountEXT(instances: u32, first: u32, counter: vk::Buffer, counter_offset: u64, offset: u32, stride: u32);
    Graphics "draw" draw_multi: PFN_vkCmdDrawMultiEXT(count: u32, draws: *const vk::MultiDrawInfoEXT, instances: u32, first: u32, stride: u32);
    Graphics "draw" draw_multi_indexed: PFN_vkCmdDrawMultiIndexedEXT(count: u32, draws: *const vk::MultiDrawIndexedInfoEXT, instances: u32, first: u32, stride: u32, offset: *const i32);
    Graphics "mesh draw" draw_mesh: PFN_vkCmdDrawMeshTasksEXT(x: u32, y: u32, z: u32);
    Graphics "mesh draw" draw_mesh_nv: PFN_vkCmdDrawMeshTasksNV(count: u32, first: u32);
    Compute "dispatch" dispatch: PFN_vkCmdDispatch(x: u32, y: u32, z: u32);
    Compute "dispatch" dispatch_base: PFN_vkCmdDispatchBase(base_x: u32, base_y: u32, base_z: u32, x: u32, y: u32, z: u32);
    Compute "indirect dispatch" dispatch_indirect: PFN_vkCmdDispatchIndirect(from: vk::Buffer, offset: u64);
    RayTracing "ray trace" trace: PFN_vkCmdTraceRaysKHR(raygen: BindingTable, miss: BindingTable, hit: BindingTable, callable: BindingTable, x: u32, y: u32, z: u32);
    RayTracing "indirect ray trace" trace_indirect: PFN_vkCmdTraceRaysIndirectKHR(raygen: BindingTable, miss: BindingTable, hit: BindingTable, callable: BindingTable, from: u64);
    RayTracing "indirect ray trace" trace_indirect2: PFN_vkCmdTraceRaysIndirect2KHR(from: u64);
    RayTracing "ray trace" trace_nv: PFN_vkCmdTraceRaysNV(raygen: vk::Buffer, raygen_at: u64, miss: vk::Buffer, miss_at: u64, miss_stride: u64, hit: vk::Buffer, hit_at: u64, hit_stride: u64, callable: vk::Buffer, callable_at: u64, callable_stride: u64, x: u32, y: u32, z: u32);
    Graphics "cluster draw" draw_cluster: PFN_vkCmdDrawClusterHUAWEI(x: u32, y: u32, z: u32);
    Graphics "cluster draw" draw_cluster_indirect: PFN_vkCmdDrawClusterIndirectHUAWEI(from: vk::Buffer, offset: u64);
    Compute "dispatch" dispatch_with_info: PFN_CmdWithInfo(info: *const c_void);
    Other "subpass shading" shade_subpass: PFN_vkCmdSubpassShadingHUAWEI();
    Other "graph dispatch" dispatch_graph: PFN_CmdDispatchGraph(scratch: u64, size: u64, info: *const c_void);
    Other "graph dispatch" dispatch_graph_count: PFN_CmdDispatchGraphCount(scratch: u64, size: u64, info: u64);
    Other "data graph dispatch" dispatch_data_graph: PFN_CmdWithSessionAndInfo(session: u64, info: *const c_void);
    None "kernel launch" launch: PFN_CmdWithInfo(info: *const c_void);
    None "preprocessing of generated commands" preprocess: PFN_vkCmdPreprocessGeneratedCommandsEXT(info: *const c_void, state: Commands);
    None "preprocessing of generated commands" preprocess_nv: PFN_CmdWithInfo(info: *const c_void);
    None "acceleration structure build" build: PFN_vkCmdBuildAccelerationStructuresKHR(count: u32, infos: Geometries<'_>, ranges: *const *const vk::AccelerationStructureBuildRangeInfoKHR);
    None "acceleration structure build" build_indirect: PFN_vkCmdBuildAccelerationStructuresIndirectKHR(count: u32, infos: Geometries<'_>, from: *const u64, strides: *const u32, most: *const *const u32);
    None "acceleration structure build" build_nv: PFN_vkCmdBuildAccelerationStructureNV(info: *const vk::AccelerationStructureInfoNV<'_>, instances: vk::Buffer, offset: u64, update: vk::Bool32, to: vk::AccelerationStructureNV, from: vk::AccelerationStructureNV, scratch: vk::Buffer, scratch_at: u64);
    None "acceleration structure build" build_with_info: PFN_CmdWithInfo(info: *const c_void);
    None "micromap build" build_micromaps: PFN_vkCmdBuildMicromapsEXT(count: u32, infos: *const vk::MicromapBuildInfoEXT<'_>);
}
