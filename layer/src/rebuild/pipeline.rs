//! Recreates a saved pipeline: first the objects that it needs, and then the Vulkan call that the application made.
//!
//! Nothing is destroyed or freed, since the process ends after one pipeline.

use super::driver::Driver;
use crate::capture::{Code, Program, edit_flags};
use crate::executables::CAPTURE_FLAGS;
use crate::registry::{restore, restore_chain};
use anyhow::{Context, Result, bail, ensure};
use ash::prelude::VkResult;
use ash::vk::{self, Handle};
use serde_json::Value;
use shaderdump_format::pipeline::{Call, Layout, Library, SetLayout, StageInfo, Structures};
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ffi::{CString, c_void};
use std::ptr::null;
use std::sync::Arc;

const MAX_SETS: usize = 64;

/// Calls the driver with the code of the stages that are not linked, or for shader objects of all. The handle is null
/// if the call makes no pipeline.
pub(super) type Build<'a> = Box<dyn FnOnce(&[Option<Arc<Code>>]) -> VkResult<vk::Pipeline> + 'a>;

/// Calls the driver with stages that have their modules.
type Create<'a> = Box<
    dyn FnOnce(&[vk::PipelineShaderStageCreateInfo<'static>], &mut vk::Pipeline) -> vk::Result + 'a,
>;

/// Makes the objects that a pipeline needs, its libraries too. That is done before the compile begins, so that a failure
/// to make one is never recorded as a failure of the shader.
pub(super) struct Builder<'a> {
    driver: &'a Driver,
    /// The handle of each object by its create info, so that a pipeline and its libraries share equal ones.
    objects: RefCell<BTreeMap<String, u64>>,
}

fn parse(saved: Option<&Structures>) -> Result<Value> {
    Ok(saved.map(|it| serde_json::from_str(it.get())).transpose()?.unwrap_or_default())
}

fn leak<T>(value: T) -> &'static mut T {
    Box::leak(Box::new(value))
}

fn ranges(layout: &Layout) -> &'static [vk::PushConstantRange] {
    let all = layout.push_constants.iter();
    Vec::from_iter(all.map(|it| vk::PushConstantRange {
        stage_flags: vk::ShaderStageFlags::from_raw(it.stages),
        offset: it.offset,
        size: it.size,
    }))
    .leak()
}

/// A specialisation constant gets eight bytes.
fn constants(stage: &StageInfo) -> &'static vk::SpecializationInfo<'static> {
    let entries = (0..).zip(&stage.constants).map(|(at, it)| vk::SpecializationMapEntry {
        constant_id: it.id,
        offset: 8 * at,
        size: it.size.min(8).into(),
    });
    let data = Vec::from_iter(stage.constants.iter().flat_map(|it| it.bits.to_le_bytes()));
    leak(
        vk::SpecializationInfo::default()
            .map_entries(Vec::from_iter(entries).leak())
            .data(data.leak()),
    )
}

fn entry_point(stage: &StageInfo) -> *const std::ffi::c_char {
    CString::new(stage.entry.as_str()).unwrap_or_default().into_raw()
}

/// The address and the size of `code`. In a damaged module, the size need not be whole words.
fn words(code: Option<&Arc<Code>>) -> (*const u32, usize) {
    code.map_or((null(), 0), |code| (code.words().leak().as_ptr(), code.bytes.len()))
}

fn create_module(device: &ash::Device, code: Option<&Arc<Code>>) -> VkResult<vk::ShaderModule> {
    let (p_code, code_size) = words(code);
    // SAFETY: the code has that size. It may be invalid and crash the driver, which is what this process exists to find out.
    unsafe {
        device.create_shader_module(
            &vk::ShaderModuleCreateInfo { p_code, code_size, ..Default::default() },
            None,
        )
    }
}

impl<'a> Builder<'a> {
    pub(super) fn new(driver: &'a Driver) -> Self {
        Self { driver, objects: RefCell::default() }
    }

    /// Fails if the pipeline is of a kind that cannot be built from what is saved.
    pub(super) fn prepare(&self, program: &Program) -> Result<Build<'a>> {
        let (saved, device) = (&program.description, &self.driver.device);
        match saved.call {
            Call::Module => Ok(Box::new(|codes| {
                create_module(device, codes[0].as_ref()).map(|_| vk::Pipeline::null())
            })),
            Call::Objects => self.shader_objects(&saved.stages, &saved.layout),
            Call::RayTracingNv => bail!(
                "a pipeline of VK_NV_ray_tracing cannot be built; replay it in the application, as an override"
            ),
            call => self.pipeline(
                call,
                &saved.as_library().context("it has no state")?,
                &mut program.stages(),
            ),
        }
    }

    /// Creates a sampler, a conversion or a render pass.
    fn object(&self, saved: &Value) -> Result<u64> {
        let key = saved.to_string();
        if let Some(known) = self.objects.borrow().get(&key) {
            return Ok(*known);
        }
        let (driver, create) = (self.driver, &|it: &Value| self.object(it));
        let (device, mut made) = (&driver.device, 0_u64);
        // SAFETY: `restore` makes whole structures, and each function has the type that is given here.
        unsafe {
            match saved["sType"].as_str() {
                Some("VkSamplerCreateInfo") => {
                    made = device.create_sampler(restore(saved, create)?, None)?.as_raw()
                }
                Some("VkRenderPassCreateInfo") => {
                    made = device.create_render_pass(restore(saved, create)?, None)?.as_raw()
                }
                Some("VkRenderPassCreateInfo2") => {
                    let call: vk::PFN_vkCreateRenderPass2 =
                        driver.function(&[c"vkCreateRenderPass2KHR", c"vkCreateRenderPass2"])?;
                    call(
                        device.handle(),
                        restore::<vk::RenderPassCreateInfo2<'_>>(saved, create)?,
                        null(),
                        (&raw mut made).cast(),
                    )
                    .result()?;
                }
                _ => {
                    let call: vk::PFN_vkCreateSamplerYcbcrConversion = driver.function(&[
                        c"vkCreateSamplerYcbcrConversionKHR",
                        c"vkCreateSamplerYcbcrConversion",
                    ])?;
                    call(
                        device.handle(),
                        restore::<vk::SamplerYcbcrConversionCreateInfo<'_>>(saved, create)?,
                        null(),
                        (&raw mut made).cast(),
                    )
                    .result()?;
                }
            }
        }
        self.objects.borrow_mut().insert(key, made);
        Ok(made)
    }

    fn chain(&self, saved: Option<&Structures>) -> Result<*const c_void> {
        Ok(restore_chain(&parse(saved)?, &|it| self.object(it))?)
    }

    fn set_layout(&self, saved: &SetLayout) -> Result<vk::DescriptorSetLayout> {
        let mut bindings = Vec::new();
        for it in &saved.bindings {
            let mut binding = vk::DescriptorSetLayoutBinding::default()
                .binding(it.binding)
                .descriptor_type(vk::DescriptorType::from_raw(it.kind))
                .descriptor_count(it.count)
                .stage_flags(vk::ShaderStageFlags::from_raw(it.stages));
            if let Value::Array(samplers) = parse(saved.samplers.get(&it.binding))? {
                let samplers = samplers.iter().map(|it| self.object(it).map(vk::Sampler::from_raw));
                binding = binding.immutable_samplers(samplers.collect::<Result<Vec<_>>>()?.leak());
            }
            bindings.push(binding);
        }
        let flags = Vec::from_iter(
            saved.bindings.iter().map(|it| vk::DescriptorBindingFlags::from_raw(it.flags)),
        );
        let mut chained =
            vk::DescriptorSetLayoutBindingFlagsCreateInfo::default().binding_flags(&flags);
        let mut info = vk::DescriptorSetLayoutCreateInfo::default()
            .flags(vk::DescriptorSetLayoutCreateFlags::from_raw(saved.flags))
            .bindings(&bindings);
        info.p_next = self.chain(saved.next.as_ref())?;
        if flags.iter().any(|flags| !flags.is_empty()) {
            info = info.push_next(&mut chained);
        }
        // SAFETY: the arrays outlive the call.
        Ok(unsafe { self.driver.device.create_descriptor_set_layout(&info, None) }?)
    }

    fn set_layouts(&self, saved: &Layout) -> Result<&'static [vk::DescriptorSetLayout]> {
        ensure!(saved.sets.len() <= MAX_SETS, "it has more than {MAX_SETS} descriptor sets");
        let sets = saved.sets.iter().map(|set| {
            set.as_deref().map_or(Ok(vk::DescriptorSetLayout::null()), |it| self.set_layout(it))
        });
        Ok(sets.collect::<Result<Vec<_>>>().context("cannot make its layout")?.leak())
    }

    fn layout(&self, saved: &Layout) -> Result<vk::PipelineLayout> {
        let info = vk::PipelineLayoutCreateInfo::default()
            .flags(vk::PipelineLayoutCreateFlags::from_raw(saved.flags))
            .set_layouts(self.set_layouts(saved)?)
            .push_constant_ranges(ranges(saved));
        // SAFETY: the arrays outlive the call.
        unsafe { self.driver.device.create_pipeline_layout(&info, None) }
            .context("the driver refuses its layout")
    }

    fn stage_chain(&self, stage: &StageInfo) -> Result<*const c_void> {
        let next = self.chain(stage.next.as_ref())?;
        let Some(required_subgroup_size) = stage.subgroup_size else { return Ok(next) };
        let link = vk::PipelineShaderStageRequiredSubgroupSizeCreateInfo {
            p_next: next.cast_mut(),
            required_subgroup_size,
            ..Default::default()
        };
        Ok(std::ptr::from_ref(leak(link)).cast())
    }

    fn shader_objects(&self, stages: &[StageInfo], layout: &Layout) -> Result<Build<'a>> {
        // SAFETY: that is the function's type.
        let create: vk::PFN_vkCreateShadersEXT =
            unsafe { self.driver.function(&[c"vkCreateShadersEXT"]) }?;
        let (device, sets, mut infos) =
            (self.driver.device.handle(), self.set_layouts(layout)?, Vec::new());
        for stage in stages {
            let info = vk::ShaderCreateInfoEXT::default()
                .flags(vk::ShaderCreateFlagsEXT::from_raw(stage.flags))
                .stage(vk::ShaderStageFlags::from_raw(stage.stage))
                .next_stage(vk::ShaderStageFlags::from_raw(stage.next_stages))
                .code_type(vk::ShaderCodeTypeEXT::SPIRV)
                .specialization_info(constants(stage));
            let mut info = vk::ShaderCreateInfoEXT {
                p_next: self.stage_chain(stage)?,
                p_name: entry_point(stage),
                ..info
            };
            // With descriptor heaps these must be null, and not only empty.
            if !sets.is_empty() {
                info = info.set_layouts(sets);
            }
            infos.push(if layout.push_constants.is_empty() {
                info
            } else {
                info.push_constant_ranges(ranges(layout))
            });
        }
        Ok(Box::new(move |codes| {
            for (info, code) in infos.iter_mut().zip(codes) {
                let (words, size) = words(code.as_ref());
                (info.p_code, info.code_size) = (words.cast(), size);
            }
            let mut made = vec![vk::ShaderEXT::null(); infos.len()];
            // SAFETY: all that the structures point to outlives the call.
            unsafe { create(device, infos.len() as u32, infos.as_ptr(), null(), made.as_mut_ptr()) }
                .result_with_success(vk::Pipeline::null())
        }))
    }

    /// The create info of `saved`, with the flags that this process needs.
    fn state(&self, saved: &Library) -> Result<Value> {
        let mut state = parse(Some(&saved.state))?;
        if self.driver.executables.is_some() {
            edit_flags(&mut state, |flags| flags | u64::from(CAPTURE_FLAGS.as_raw()));
        }
        let (render_pass, subpass) = (&state["renderPass"], state["subpass"].as_u64().unwrap_or(0));
        ensure!(
            render_pass.is_null() || Some(subpass) < render_pass["subpassCount"].as_u64(),
            "its render pass has no subpass {subpass}"
        );
        Ok(state)
    }

    /// Takes the stages of `saved` and of its libraries from `stages`, and builds those libraries.
    fn pipeline<'s>(
        &self,
        call: Call,
        saved: &Library,
        stages: &mut dyn Iterator<Item = (&'s StageInfo, Option<&'s Arc<Code>>)>,
    ) -> Result<Build<'a>> {
        let mut infos = Vec::new();
        for (stage, _) in stages.take(saved.stage_count) {
            let info = vk::PipelineShaderStageCreateInfo::default()
                .flags(vk::PipelineShaderStageCreateFlags::from_raw(stage.flags))
                .stage(vk::ShaderStageFlags::from_raw(stage.stage))
                .specialization_info(constants(stage));
            infos.push(vk::PipelineShaderStageCreateInfo {
                p_next: self.stage_chain(stage)?,
                p_name: entry_point(stage),
                ..info
            });
        }
        let mut libraries = Vec::new();
        for library in &saved.libraries {
            let own = Vec::from_iter(stages.take(library.stage_count));
            let codes = Vec::from_iter(own.iter().map(|(_, code)| code.cloned()));
            let build = self.pipeline(call, library, &mut own.into_iter().chain(&mut *stages))?;
            libraries.push(build(&codes).context("the driver refuses one of its libraries")?);
        }
        let linked = (!libraries.is_empty())
            .then(|| leak(vk::PipelineLibraryCreateInfoKHR::default().libraries(libraries.leak())));
        let layout =
            saved.layout.as_deref().map(|it| self.layout(it)).transpose()?.unwrap_or_default();
        let (state, create) = (self.state(saved)?, &|it: &Value| self.object(it));
        let (device, cache) = (&self.driver.device, vk::PipelineCache::null());
        let finish: Create<'a> = match call {
            Call::Compute => {
                ensure!(infos.len() == 1, "a compute pipeline has one stage");
                let info =
                    restore::<vk::ComputePipelineCreateInfo<'_>>(&state, create)?.layout(layout);
                let create = device.fp_v1_0().create_compute_pipelines;
                // SAFETY: all that the structures point to outlives the call.
                Box::new(move |stages, made| unsafe {
                    create(device.handle(), cache, 1, &info.stage(stages[0]), null(), made)
                })
            }
            Call::Graphics => {
                let mut info =
                    restore::<vk::GraphicsPipelineCreateInfo<'_>>(&state, create)?.layout(layout);
                if let Some(linked) = linked {
                    info = info.push_next(linked);
                }
                let create = device.fp_v1_0().create_graphics_pipelines;
                // SAFETY: all that the structures point to outlives the call.
                Box::new(move |stages, made| unsafe {
                    let info = if stages.is_empty() { info } else { info.stages(stages) };
                    create(device.handle(), cache, 1, &info, null(), made)
                })
            }
            _ => {
                // SAFETY: that is the function's type.
                let call: vk::PFN_vkCreateRayTracingPipelinesKHR =
                    unsafe { self.driver.function(&[c"vkCreateRayTracingPipelinesKHR"]) }?;
                let mut info = restore::<vk::RayTracingPipelineCreateInfoKHR<'_>>(&state, create)?
                    .layout(layout);
                info.p_library_info = linked.map_or(null(), |it| it);
                let at_once = vk::DeferredOperationKHR::null();
                // SAFETY: all that the structures point to outlives the call.
                Box::new(move |stages, made| unsafe {
                    call(device.handle(), at_once, cache, 1, &info.stages(stages), null(), made)
                })
            }
        };
        Ok(Box::new(move |codes| {
            for (info, code) in infos.iter_mut().zip(codes) {
                info.module = create_module(device, code.as_ref())?;
            }
            let mut made = vk::Pipeline::null();
            finish(&infos, &mut made).result_with_success(made)
        }))
    }
}
