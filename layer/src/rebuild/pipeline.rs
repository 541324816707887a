//! Recreates a saved pipeline: first its layout, and then the Vulkan call that the application made.
//!
//! Nothing is destroyed, since the process ends after one pipeline.

use super::driver::Driver;
use crate::capture::Program;
use anyhow::{Context, Result, bail, ensure};
use ash::prelude::VkResult;
use ash::{ext, vk};
use shaderdump_format::pipeline::{Call, Constant, Description, SetLayout, StageInfo};
use std::ffi::CString;

/// Vulkan requires every device to support this many vertex attributes and color attachments.
const VERTEX_ATTRIBUTES: u32 = 16;
const COLOR_ATTACHMENTS: u32 = 4;
const MAX_SETS: usize = 64;

/// These flags are not applied, since they refer to a cache, to other pipelines or to libraries.
const DROPPED_FLAGS: vk::PipelineCreateFlags = vk::PipelineCreateFlags::from_raw(
    vk::PipelineCreateFlags::DERIVATIVE.as_raw()
        | vk::PipelineCreateFlags::FAIL_ON_PIPELINE_COMPILE_REQUIRED.as_raw()
        | vk::PipelineCreateFlags::LIBRARY_KHR.as_raw()
        | vk::PipelineCreateFlags::LINK_TIME_OPTIMIZATION_EXT.as_raw()
        | vk::PipelineCreateFlags::RETAIN_LINK_TIME_OPTIMIZATION_INFO_EXT.as_raw(),
);

/// The objects that a pipeline needs. They are made before the compile begins, so that a failure to
/// make one is never recorded as a failure of the shader.
pub(super) struct Prepared {
    sets: Vec<vk::DescriptorSetLayout>,
    ranges: Vec<vk::PushConstantRange>,
    layout: vk::PipelineLayout,
    render_pass: vk::RenderPass,
    /// How the pipeline will differ from the saved one.
    pub(super) caveats: Vec<String>,
}

/// With nothing `saved`, the layout is empty.
fn set_layout(
    device: &ash::Device,
    saved: Option<&SetLayout>,
) -> VkResult<vk::DescriptorSetLayout> {
    let saved_bindings = saved.map_or(&[][..], |set| &set.bindings);
    let bindings = Vec::from_iter(saved_bindings.iter().map(|it| {
        vk::DescriptorSetLayoutBinding::default()
            .binding(it.binding)
            .descriptor_type(vk::DescriptorType::from_raw(it.kind))
            .descriptor_count(it.count)
            .stage_flags(vk::ShaderStageFlags::from_raw(it.stages))
    }));
    let flags = Vec::from_iter(
        saved_bindings.iter().map(|it| vk::DescriptorBindingFlags::from_raw(it.flags)),
    );
    let mut chained =
        vk::DescriptorSetLayoutBindingFlagsCreateInfo::default().binding_flags(&flags);
    let mut info = vk::DescriptorSetLayoutCreateInfo::default()
        .flags(vk::DescriptorSetLayoutCreateFlags::from_raw(saved.map_or(0, |set| set.flags)))
        .bindings(&bindings);
    if flags.iter().any(|flags| !flags.is_empty()) {
        info = info.push_next(&mut chained);
    }
    // SAFETY: the arrays outlive the call.
    unsafe { device.create_descriptor_set_layout(&info, None) }
}

/// A plain render pass, which stands in for the one that is not saved.
fn render_pass(device: &ash::Device) -> VkResult<vk::RenderPass> {
    let attachment = |format, layout| {
        vk::AttachmentDescription::default()
            .format(format)
            .samples(vk::SampleCountFlags::TYPE_1)
            .initial_layout(layout)
            .final_layout(layout)
    };
    let general = vk::ImageLayout::GENERAL;
    let mut all = vec![attachment(vk::Format::R8G8B8A8_UNORM, general); COLOR_ATTACHMENTS as usize];
    all.push(attachment(vk::Format::D16_UNORM, general));
    let reference = |attachment| vk::AttachmentReference { attachment, layout: general };
    let (colors, depth) =
        (Vec::from_iter((0..COLOR_ATTACHMENTS).map(reference)), reference(COLOR_ATTACHMENTS));
    let subpasses = [vk::SubpassDescription::default()
        .color_attachments(&colors)
        .depth_stencil_attachment(&depth)];
    // SAFETY: the arrays outlive the call.
    unsafe {
        device.create_render_pass(
            &vk::RenderPassCreateInfo::default().attachments(&all).subpasses(&subpasses),
            None,
        )
    }
}

/// Fails if the pipeline is of a kind that cannot be built from what is saved.
pub(super) fn prepare(driver: &Driver, saved: &Description) -> Result<Prepared> {
    let (device, layout) = (&driver.device, &saved.layout);
    let unsaved =
        saved.unsaved.iter().chain(layout.sets.iter().flatten().flat_map(|set| &set.unsaved));
    let mut caveats =
        Vec::from_iter(unsaved.map(|what| format!("it had {what}, which is not saved")));
    if saved.flags > u32::MAX.into() {
        caveats.push(format!(
            "it had the flags {:#x}, of which only the low 32 are applied",
            saved.flags
        ));
    }
    let has =
        |stage: vk::ShaderStageFlags| saved.stages.iter().any(|it| it.stage & stage.as_raw() != 0);
    match saved.call {
        Call::RayTracing | Call::RayTracingNv => {
            bail!(
                "a ray tracing pipeline cannot be built from what is saved; replay it in the application, as an override"
            )
        }
        Call::Objects => {
            ensure!(driver.has_shader_objects, "{} has no shader objects", driver.name)
        }
        Call::Graphics => {
            ensure!(
                has(vk::ShaderStageFlags::VERTEX | vk::ShaderStageFlags::MESH_EXT),
                "a library with only a fragment stage cannot be built alone; replay it in the application, as an override"
            );
            caveats
                .push("its fixed-function state is not saved, so a plain one stood in".to_owned());
        }
        Call::Compute => ensure!(saved.stages.len() == 1, "a compute pipeline has one stage"),
        Call::Module => {}
    }
    ensure!(layout.sets.len() <= MAX_SETS, "it has more than {MAX_SETS} descriptor sets");
    let make = || {
        let sets = layout
            .sets
            .iter()
            .map(|set| set_layout(device, set.as_deref()))
            .collect::<VkResult<Vec<_>>>()?;
        let ranges = Vec::from_iter(layout.push_constants.iter().map(|it| vk::PushConstantRange {
            stage_flags: vk::ShaderStageFlags::from_raw(it.stages),
            offset: it.offset,
            size: it.size,
        }));
        let info = vk::PipelineLayoutCreateInfo::default()
            .set_layouts(&sets)
            .push_constant_ranges(&ranges);
        // SAFETY: the arrays outlive the call.
        let layout = unsafe { device.create_pipeline_layout(&info, None) }?;
        VkResult::Ok(Prepared { layout, render_pass: render_pass(device)?, sets, ranges, caveats })
    };
    make().context("the driver refuses its layout")
}

/// The data that the Vulkan structures of one stage point to.
struct StageData {
    words: Vec<u32>,
    /// The size of the code in bytes, which in a damaged module need not be whole words.
    size: usize,
    entry: CString,
    constant_map: Vec<vk::SpecializationMapEntry>,
    /// Eight bytes for each specialisation constant.
    constant_bytes: Vec<u8>,
}

impl StageData {
    fn all_of(program: &Program) -> Vec<Self> {
        let data = program.stages().filter_map(|(stage, code)| {
            let entry = |(at, it): (u32, &Constant)| vk::SpecializationMapEntry {
                constant_id: it.id,
                offset: 8 * at,
                size: it.size.min(8).into(),
            };
            Some(Self {
                words: code?.words(),
                size: code?.bytes.len(),
                entry: CString::new(stage.entry.as_str()).unwrap_or_default(),
                constant_map: (0..).zip(&stage.constants).map(entry).collect(),
                constant_bytes: stage
                    .constants
                    .iter()
                    .flat_map(|it| it.bits.to_le_bytes())
                    .collect(),
            })
        });
        data.collect()
    }

    fn module(&self, device: &ash::Device) -> VkResult<vk::ShaderModule> {
        let info = vk::ShaderModuleCreateInfo {
            code_size: self.size,
            ..vk::ShaderModuleCreateInfo::default().code(&self.words)
        };
        // SAFETY: `words` holds `size` bytes. The module may be invalid and crash the driver, which is
        // what this process exists to find out.
        unsafe { device.create_shader_module(&info, None) }
    }
}

type Subgroup<'a> = vk::PipelineShaderStageRequiredSubgroupSizeCreateInfo<'a>;

/// The `p_next` that points to `link`, or null.
fn p_next_to<T>(link: &Option<T>) -> *const std::ffi::c_void {
    link.as_ref().map_or(std::ptr::null(), |link| std::ptr::from_ref(link).cast())
}

impl Prepared {
    /// Gives the code to the driver, by the same call as the application did.
    pub(super) fn build(&self, driver: &Driver, program: &Program) -> VkResult<()> {
        let (device, saved, data) =
            (&driver.device, &program.description, StageData::all_of(program));
        let constants = Vec::from_iter(data.iter().map(|it| {
            vk::SpecializationInfo::default().map_entries(&it.constant_map).data(&it.constant_bytes)
        }));
        let subgroup = |stage: &StageInfo| {
            Some(Subgroup::default().required_subgroup_size(stage.subgroup_size?))
        };
        let subgroups = Vec::from_iter(saved.stages.iter().map(subgroup));
        let all = saved.stages.iter().zip(&data).zip(constants.iter().zip(&subgroups));
        if saved.call == Call::Objects {
            let infos = Vec::from_iter(all.map(|((stage, data), (constants, subgroup))| {
                vk::ShaderCreateInfoEXT {
                    p_next: p_next_to(subgroup),
                    p_code: data.words.as_ptr().cast(),
                    code_size: data.size,
                    ..vk::ShaderCreateInfoEXT::default()
                        .flags(vk::ShaderCreateFlagsEXT::from_raw(stage.flags))
                        .stage(vk::ShaderStageFlags::from_raw(stage.stage))
                        .next_stage(vk::ShaderStageFlags::from_raw(stage.next_stages))
                        .code_type(vk::ShaderCodeTypeEXT::SPIRV)
                        .name(&data.entry)
                        .set_layouts(&self.sets)
                        .push_constant_ranges(&self.ranges)
                        .specialization_info(constants)
                }
            }));
            // SAFETY: all that the structures point to outlives the call.
            let made = unsafe {
                ext::shader_object::Device::new(&driver.instance, device)
                    .create_shaders(&infos, None)
            };
            return made.map(drop).map_err(|(_, error)| error);
        }
        let stages = all.map(|((stage, data), (constants, subgroup))| {
            let info = vk::PipelineShaderStageCreateInfo::default()
                .flags(vk::PipelineShaderStageCreateFlags::from_raw(stage.flags))
                .stage(vk::ShaderStageFlags::from_raw(stage.stage))
                .module(data.module(device)?)
                .name(&data.entry)
                .specialization_info(constants);
            Ok(vk::PipelineShaderStageCreateInfo { p_next: p_next_to(subgroup), ..info })
        });
        let stages = stages.collect::<VkResult<Vec<_>>>()?;
        let flags = vk::PipelineCreateFlags::from_raw(saved.flags as u32) & !DROPPED_FLAGS;
        match saved.call {
            Call::Compute => {
                let info = vk::ComputePipelineCreateInfo::default()
                    .flags(flags)
                    .stage(stages[0])
                    .layout(self.layout);
                // SAFETY: all that `info` points to outlives the call.
                let made = unsafe {
                    device.create_compute_pipelines(vk::PipelineCache::null(), &[info], None)
                };
                made.map(drop).map_err(|(_, error)| error)
            }
            Call::Graphics => self.build_graphics(device, flags, &stages),
            // A lone module was made with `stages`, and `prepare` refuses ray tracing.
            _ => Ok(()),
        }
    }

    /// The fixed-function state is not saved, so this uses a plain one: triangles or patches, vectors of
    /// floats as vertex inputs, and no blending.
    fn build_graphics(
        &self,
        device: &ash::Device,
        flags: vk::PipelineCreateFlags,
        stages: &[vk::PipelineShaderStageCreateInfo<'_>],
    ) -> VkResult<()> {
        let bindings = [vk::VertexInputBindingDescription::default().stride(16)];
        let attribute = |location| {
            vk::VertexInputAttributeDescription::default()
                .location(location)
                .format(vk::Format::R32G32B32A32_SFLOAT)
        };
        let attributes = Vec::from_iter((0..VERTEX_ATTRIBUTES).map(attribute));
        let vertices = vk::PipelineVertexInputStateCreateInfo::default()
            .vertex_binding_descriptions(&bindings)
            .vertex_attribute_descriptions(&attributes);
        let is_tessellated =
            stages.iter().any(|it| it.stage == vk::ShaderStageFlags::TESSELLATION_CONTROL);
        let topology = if is_tessellated {
            vk::PrimitiveTopology::PATCH_LIST
        } else {
            vk::PrimitiveTopology::TRIANGLE_LIST
        };
        let assembly = vk::PipelineInputAssemblyStateCreateInfo::default().topology(topology);
        let patches = vk::PipelineTessellationStateCreateInfo::default().patch_control_points(3);
        let viewports =
            vk::PipelineViewportStateCreateInfo::default().viewport_count(1).scissor_count(1);
        let rasterization = vk::PipelineRasterizationStateCreateInfo::default().line_width(1.0);
        let samples = vk::PipelineMultisampleStateCreateInfo::default()
            .rasterization_samples(vk::SampleCountFlags::TYPE_1);
        let depth = vk::PipelineDepthStencilStateCreateInfo::default();
        let written = vk::PipelineColorBlendAttachmentState::default()
            .color_write_mask(vk::ColorComponentFlags::RGBA);
        let attachments = [written; COLOR_ATTACHMENTS as usize];
        let blending = vk::PipelineColorBlendStateCreateInfo::default().attachments(&attachments);
        let dynamic = vk::PipelineDynamicStateCreateInfo::default()
            .dynamic_states(&[vk::DynamicState::VIEWPORT, vk::DynamicState::SCISSOR]);
        let info = vk::GraphicsPipelineCreateInfo::default()
            .flags(flags)
            .stages(stages)
            .vertex_input_state(&vertices)
            .input_assembly_state(&assembly)
            .tessellation_state(&patches)
            .viewport_state(&viewports)
            .rasterization_state(&rasterization)
            .multisample_state(&samples)
            .depth_stencil_state(&depth)
            .color_blend_state(&blending)
            .dynamic_state(&dynamic)
            .layout(self.layout)
            .render_pass(self.render_pass);
        // SAFETY: all that the structures point to outlives the call.
        let made =
            unsafe { device.create_graphics_pipelines(vk::PipelineCache::null(), &[info], None) };
        made.map(drop).map_err(|(_, error)| error)
    }
}
