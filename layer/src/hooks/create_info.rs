//! Copies what `pipeline.json` holds out of the application's create infos.
//!
//! Vulkan lets a pointer dangle wherever the driver ignores it, and whether the driver does depends
//! on much other state. So none of the fixed-function state is read at all.

use crate::capture::{Code, Program, Stage};
use crate::chain::{find, items, links, text};
use crate::state::device::Device;
use ash::vk::{self, StructureType as Tag};
use shaderdump_format::pipeline::{
    Binding, Call, Constant, Layout, PushConstants, SetLayout, StageInfo,
};
use std::ffi::c_void;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

/// The chained structures that are saved, or that have no effect on the compile.
const KNOWN: [Tag; 10] = [
    Tag::SHADER_MODULE_CREATE_INFO,
    Tag::PIPELINE_SHADER_STAGE_MODULE_IDENTIFIER_CREATE_INFO_EXT,
    Tag::PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO,
    Tag::DEBUG_UTILS_OBJECT_NAME_INFO_EXT,
    Tag::PIPELINE_CREATE_FLAGS_2_CREATE_INFO_KHR,
    Tag::PIPELINE_CREATION_FEEDBACK_CREATE_INFO,
    Tag::PIPELINE_LIBRARY_CREATE_INFO_KHR,
    Tag::GRAPHICS_PIPELINE_LIBRARY_CREATE_INFO_EXT,
    Tag::DESCRIPTOR_SET_LAYOUT_BINDING_FLAGS_CREATE_INFO,
    Tag::SHADER_MODULE_VALIDATION_CACHE_CREATE_INFO_EXT,
];

/// Names each structure in a chain that is not [`KNOWN`]. One that ash does not know goes by its number.
///
/// # Safety
/// `next` is a valid `pNext` chain.
pub(super) unsafe fn unsaved(next: *const c_void) -> Vec<String> {
    // SAFETY: by this function's contract.
    let tags = unsafe { links(next) }.map(|link| link.s_type).filter(|tag| !KNOWN.contains(tag));
    tags.map(|tag| format!("the structure {tag:?}")).collect()
}

/// # Safety
/// `info` is valid.
pub(super) unsafe fn code(info: &vk::ShaderModuleCreateInfo<'_>) -> Arc<Code> {
    // SAFETY: by this function's contract.
    Code::of(unsafe { items(info.p_code.cast(), info.code_size) })
}

/// Reads the specialisation constants. One that is wider than 8 bytes, or that lies outside the data,
/// is left out.
///
/// # Safety
/// `info` is null or valid.
pub(super) unsafe fn constants(info: *const vk::SpecializationInfo<'_>) -> Vec<Constant> {
    // SAFETY: by this function's contract.
    let (entries, data) = unsafe {
        let Some(info) = info.as_ref() else { return Vec::new() };
        (
            items(info.p_map_entries, info.map_entry_count),
            items(info.p_data.cast::<u8>(), info.data_size),
        )
    };
    let constant = |entry: &vk::SpecializationMapEntry| {
        let mut bits = [0; 8];
        bits.get_mut(..entry.size)?
            .copy_from_slice(data.get(entry.offset as usize..)?.get(..entry.size)?);
        Some(Constant {
            id: entry.constant_id,
            size: entry.size as u8,
            bits: u64::from_le_bytes(bits),
        })
    };
    entries.iter().filter_map(constant).collect()
}

/// Reads the debug name and the subgroup size that are chained to a stage or a shader object.
///
/// # Safety
/// `next` is a valid `pNext` chain.
pub(super) unsafe fn chained_stage_info(next: *const c_void) -> StageInfo {
    // SAFETY: by this function's contract.
    unsafe {
        let name =
            find::<vk::DebugUtilsObjectNameInfoEXT<'_>>(next).map(|it| text(it.p_object_name));
        let subgroup = find::<vk::PipelineShaderStageRequiredSubgroupSizeCreateInfo<'_>>(next);
        StageInfo {
            name: name.unwrap_or_default(),
            subgroup_size: subgroup.map(|it| it.required_subgroup_size),
            ..StageInfo::default()
        }
    }
}

/// Reads one stage of a pipeline, and notes that the stage's module has been used.
///
/// # Safety
/// `info` is valid.
unsafe fn stage(device: &Device, info: &vk::PipelineShaderStageCreateInfo<'_>) -> Stage {
    let module = device.objects.modules.get(info.module);
    if let Some(module) = &module {
        module.was_used.store(true, Relaxed);
    }
    // SAFETY: by this function's contract.
    unsafe {
        let code = match &module {
            Some(module) => module.code.clone(),
            None => find::<vk::ShaderModuleCreateInfo<'_>>(info.p_next).map(|inline| code(inline)),
        };
        let chained = chained_stage_info(info.p_next);
        let info = StageInfo {
            stage: info.stage.as_raw(),
            entry: text(info.p_name),
            name: module.as_ref().map_or(chained.name.clone(), |module| module.name.lock().clone()),
            hash: code.as_ref().map(|code| code.hash).or(module.map(|module| module.hash)),
            flags: info.flags.as_raw(),
            constants: constants(info.p_specialization_info),
            ..chained
        };
        Stage { info, code }
    }
}

/// # Safety
/// `info` is valid.
pub(super) unsafe fn set_layout(info: &vk::DescriptorSetLayoutCreateInfo<'_>) -> SetLayout {
    // SAFETY: by this function's contract.
    let (bindings, flags, mut unsaved) = unsafe {
        let flags = find::<vk::DescriptorSetLayoutBindingFlagsCreateInfo<'_>>(info.p_next);
        let flags = flags.map_or(&[][..], |it| items(it.p_binding_flags, it.binding_count));
        (items(info.p_bindings, info.binding_count), flags, unsaved(info.p_next))
    };
    let has_samplers = |it: &vk::DescriptorSetLayoutBinding<'_>| {
        use vk::DescriptorType as Type;
        matches!(it.descriptor_type, Type::SAMPLER | Type::COMBINED_IMAGE_SAMPLER)
            && !it.p_immutable_samplers.is_null()
    };
    if bindings.iter().any(has_samplers) {
        unsaved.push("immutable samplers".to_owned());
    }
    let binding = |(at, it): (usize, &vk::DescriptorSetLayoutBinding<'_>)| Binding {
        binding: it.binding,
        kind: it.descriptor_type.as_raw(),
        type_name: format!("{:?}", it.descriptor_type),
        count: it.descriptor_count,
        stages: it.stage_flags.as_raw(),
        flags: flags.get(at).map_or(0, |flags| flags.as_raw()),
    };
    SetLayout {
        name: String::new(),
        flags: info.flags.as_raw(),
        bindings: bindings.iter().enumerate().map(binding).collect(),
        unsaved,
    }
}

pub(super) fn layout(
    device: &Device,
    sets: &[vk::DescriptorSetLayout],
    ranges: &[vk::PushConstantRange],
) -> Layout {
    let range = |it: &vk::PushConstantRange| PushConstants {
        stages: it.stage_flags.as_raw(),
        offset: it.offset,
        size: it.size,
    };
    Layout {
        sets: sets.iter().map(|set| device.objects.set_layouts.get(*set)).collect(),
        push_constants: ranges.iter().map(range).collect(),
        ..Layout::default()
    }
}

/// The fields that the create infos of all kinds of pipeline have in common.
pub(super) struct PipelineInfo<'a> {
    pub(super) next: *const c_void,
    pub(super) flags: vk::PipelineCreateFlags,
    pub(super) stages: &'a [vk::PipelineShaderStageCreateInfo<'a>],
    pub(super) layout: vk::PipelineLayout,
    pub(super) libraries: Option<&'a vk::PipelineLibraryCreateInfoKHR<'a>>,
}

/// Returns the 64-bit flags in the chain `next`, which replace `flags` if they are there.
///
/// # Safety
/// `next` is a valid `pNext` chain.
pub(super) unsafe fn pipeline_flags(next: *const c_void, flags: vk::PipelineCreateFlags) -> u64 {
    // SAFETY: by this function's contract.
    let wide = unsafe { find::<vk::PipelineCreateFlags2CreateInfoKHR<'_>>(next) };
    wide.map_or(flags.as_raw().into(), |it| it.flags.as_raw())
}

impl PipelineInfo<'_> {
    /// Reads the pipeline. The program has `self.stages` first, at the same indices, and then the
    /// stages of the libraries.
    ///
    /// # Safety
    /// `self` comes from a valid create info.
    pub(super) unsafe fn program(&self, call: Call, device: &Device) -> Program {
        // SAFETY: by this function's contract.
        let (mut stages, libraries, flags, mut unsaved) = unsafe {
            let chains = self.stages.iter().map(|it| it.p_next).chain([self.next]);
            (
                Vec::from_iter(self.stages.iter().map(|it| stage(device, it))),
                self.libraries.map_or(&[][..], |it| items(it.p_libraries, it.library_count)),
                pipeline_flags(self.next, self.flags),
                Vec::from_iter(chains.flat_map(|next| unsaved(next))),
            )
        };
        let mut layout = device.objects.layouts.get(self.layout);
        for library in libraries.iter().filter_map(|it| device.objects.pipelines.get(*it)) {
            let program = &library[0].program;
            let linked = program.stages().map(|(info, code)| Stage {
                info: StageInfo { is_linked: true, ..info.clone() },
                code: code.cloned(),
            });
            stages.extend(linked);
            unsaved.extend(program.description.unsaved.iter().cloned());
            // A pipeline with no layout of its own takes that of the first library with shaders.
            if layout.is_none() && program.stages().next().is_some() {
                layout = Some(program.description.layout.clone());
            }
        }
        let mut program =
            Program::new(call, stages, None, layout.unwrap_or_default(), &device.info);
        program.description.flags = flags;
        unsaved.sort();
        unsaved.dedup();
        program.description.unsaved = unsaved;
        program
    }
}
