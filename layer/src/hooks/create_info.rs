//! Copies what `pipeline.json` holds out of the application's create infos.
//!
//! The stages and the layouts have fields of their own there. All else is copied by a [`Saver`].

use super::graphics_state::{Linked, UsedState};
use crate::capture::{Code, Program, Stage, TRANSIENT_FLAGS, edit_flags, structures, variant};
use crate::chain::{find, items, links, text};
use crate::registry::{SavedObject, Saver, Sources};
use crate::state::device::Device;
use crate::state::objects::Objects;
use ash::vk::{self, GraphicsPipelineLibraryFlagsEXT as Subset, Handle, TaggedStructure};
use serde_json::Value;
use shaderdump_format::pipeline::{
    Binding, Call, Constant, Layout, PushConstants, SetLayout, StageInfo, Structures,
};
use std::ffi::c_void;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

/// Saves a `pNext` chain, unless there is nothing in it to save.
///
/// # Safety
/// `next` is a valid chain.
unsafe fn chain(saver: &mut Saver<'_>, next: *const c_void) -> Option<Structures> {
    // SAFETY: by this function's contract.
    let links = unsafe { saver.chain(next) };
    (!links.is_empty()).then(|| structures(&links.into()))
}

/// # Safety
/// `info` is valid.
pub(super) unsafe fn object(device: &Device, info: &impl TaggedStructure) -> SavedObject {
    let mut saver = Saver::new(&device.objects);
    // SAFETY: by this function's contract.
    SavedObject { info: unsafe { saver.tagged(info) }, unsaved: saver.unsaved }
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

/// Reads what is chained to a stage or a shader object.
///
/// # Safety
/// `next` is a valid `pNext` chain.
pub(super) unsafe fn chained_stage(device: &Device, next: *const c_void) -> Stage {
    let mut saver = Saver::new(&device.objects);
    // SAFETY: by this function's contract.
    let info = unsafe {
        let name =
            find::<vk::DebugUtilsObjectNameInfoEXT<'_>>(next).map(|it| text(it.p_object_name));
        let subgroup = find::<vk::PipelineShaderStageRequiredSubgroupSizeCreateInfo<'_>>(next);
        StageInfo {
            name: name.unwrap_or_default(),
            subgroup_size: subgroup.map(|it| it.required_subgroup_size),
            next: chain(&mut saver, next),
            ..StageInfo::default()
        }
    };
    Stage { info, unsaved: saver.unsaved, ..Stage::default() }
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
        let identifier =
            find::<vk::PipelineShaderStageModuleIdentifierCreateInfoEXT<'_>>(info.p_next);
        let identifier = identifier.map(|it| items(it.p_identifier, it.identifier_size));
        let identified =
            identifier.and_then(|it| device.objects.identified.read().get(it).cloned());
        let chained = chained_stage(device, info.p_next);
        let info = StageInfo {
            stage: info.stage.as_raw(),
            entry: text(info.p_name),
            name: module
                .as_ref()
                .map_or(chained.info.name.clone(), |module| module.name.lock().clone()),
            hash: code.as_ref().map(|code| code.hash).or(module.map(|module| module.hash)),
            flags: info.flags.as_raw(),
            constants: constants(info.p_specialization_info),
            ..chained.info
        };
        Stage { info, code, identified, unsaved: chained.unsaved }
    }
}

/// # Safety
/// `info` is valid.
pub(super) unsafe fn set_layout(
    device: &Device,
    info: &vk::DescriptorSetLayoutCreateInfo<'_>,
) -> SetLayout {
    let mut saver = Saver::new(&device.objects);
    let mut saved = SetLayout { flags: info.flags.as_raw(), ..SetLayout::default() };
    // SAFETY: by this function's contract. The driver reads `p_immutable_samplers` for these two types alone.
    unsafe {
        let flags = find::<vk::DescriptorSetLayoutBindingFlagsCreateInfo<'_>>(info.p_next);
        let flags = flags.map_or(&[][..], |it| items(it.p_binding_flags, it.binding_count));
        for (at, it) in items(info.p_bindings, info.binding_count).iter().enumerate() {
            saved.bindings.push(Binding {
                binding: it.binding,
                kind: it.descriptor_type.as_raw(),
                type_name: format!("{:?}", it.descriptor_type),
                count: it.descriptor_count,
                stages: it.stage_flags.as_raw(),
                flags: flags.get(at).map_or(0, |flags| flags.as_raw()),
            });
            if matches!(
                it.descriptor_type,
                vk::DescriptorType::SAMPLER | vk::DescriptorType::COMBINED_IMAGE_SAMPLER
            ) && let samplers @ [_, ..] = items(it.p_immutable_samplers, it.descriptor_count)
            {
                let samplers =
                    samplers.iter().map(|it| saver.object("pImmutableSamplers", it.as_raw()));
                saved.samplers.insert(it.binding, structures(&samplers.collect()));
            }
        }
        saved.next = chain(&mut saver, info.p_next);
    }
    SetLayout { unsaved: saver.unsaved, ..saved }
}

pub(super) fn layout(
    device: &Device,
    handles: &[vk::DescriptorSetLayout],
    ranges: &[vk::PushConstantRange],
) -> Layout {
    let range = |it: &vk::PushConstantRange| PushConstants {
        stages: it.stage_flags.as_raw(),
        offset: it.offset,
        size: it.size,
    };
    let sets = Vec::from_iter(handles.iter().map(|set| device.objects.set_layouts.get(*set)));
    let lacks_set =
        handles.iter().zip(&sets).any(|(handle, set)| !handle.is_null() && set.is_none());
    Layout {
        sets,
        push_constants: ranges.iter().map(range).collect(),
        unsaved: Vec::from_iter(lacks_set.then(|| "a descriptor set layout".to_owned())),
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
    /// The create info of a graphics pipeline, with the subsets of state that it holds.
    pub(super) graphics: Option<(&'a vk::GraphicsPipelineCreateInfo<'a>, Subset)>,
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

/// Whether the chain `next` has a `VkPipelineBinaryInfoKHR` with any binary. The driver then ignores the stages' code.
///
/// # Safety
/// `next` is a valid `pNext` chain.
pub(super) unsafe fn has_binaries(next: *const c_void) -> bool {
    const PIPELINE_BINARY_INFO: vk::StructureType = vk::StructureType::from_raw(1_000_483_002);
    // SAFETY: by this function's contract. `binaryCount` follows the header.
    unsafe {
        let count =
            |at: *const c_void| at.cast::<vk::BaseInStructure<'_>>().add(1).cast::<u32>().read();
        links(next).any(|(at, s_type)| s_type == PIPELINE_BINARY_INFO && count(at) > 0)
    }
}

/// Keeps a [`Saver`] from what a pipeline's description has in other fields, and from what the driver ignores.
struct PipelineSources<'a> {
    objects: &'a Objects,
    graphics: Option<UsedState<'a>>,
}

impl Sources for PipelineSources<'_> {
    fn object(&self, member: &str, handle: u64) -> Option<Arc<SavedObject>> {
        self.objects.object(member, handle)
    }

    fn wants(&self, structure: &str, member: &str) -> Option<bool> {
        match (structure, member) {
            ("VkPipelineBinaryInfoKHR", "") | (_, "pShaderGroupCaptureReplayHandle") => Some(false),
            (
                "VkComputePipelineCreateInfo"
                | "VkGraphicsPipelineCreateInfo"
                | "VkRayTracingPipelineCreateInfoKHR",
                "stage" | "stageCount" | "pStages" | "layout" | "pLibraryInfo"
                | "basePipelineHandle" | "basePipelineIndex",
            ) => Some(false),
            _ => self.graphics.as_ref()?.wants(structure, member),
        }
    }
}

impl PipelineInfo<'_> {
    /// Reads the pipeline. The program has `self.stages` first, at the same indices, and then the
    /// stages of the libraries.
    ///
    /// # Safety
    /// `self` comes from `info`, which is valid.
    pub(super) unsafe fn program(
        &self,
        call: Call,
        info: &impl TaggedStructure,
        device: &Device,
    ) -> Program {
        // SAFETY: by this function's contract.
        let (has_binaries, handles, flags) = unsafe {
            let handles =
                self.libraries.map_or(&[][..], |it| items(it.p_libraries, it.library_count));
            (has_binaries(self.next), handles, pipeline_flags(self.next, self.flags))
        };
        let mut stages = Vec::from_iter(self.stages.iter().map(|it| match has_binaries {
            true => Stage {
                info: StageInfo { stage: it.stage.as_raw(), ..StageInfo::default() },
                ..Stage::default()
            },
            // SAFETY: by this function's contract.
            false => unsafe { stage(device, it) },
        }));
        // The driver ignores the layout of a library without shaders.
        let shader_subsets = Subset::PRE_RASTERIZATION_SHADERS | Subset::FRAGMENT_SHADER;
        let ignores_layout = handles.is_empty()
            && self.graphics.is_some_and(|(_, subsets)| !subsets.intersects(shader_subsets));
        let lacks_layout = self.layout.is_null() || ignores_layout;
        let mut layout = if lacks_layout { None } else { device.objects.layouts.get(self.layout) };
        let mut unsaved =
            Vec::from_iter((!lacks_layout && layout.is_none()).then(|| "its layout".to_owned()));
        let (mut libraries, mut linked) = (Vec::new(), Linked::default());
        for handle in handles {
            let Some(library) = device.objects.pipelines.get(*handle) else {
                unsaved.push("a library".to_owned());
                continue;
            };
            let program = &library[0].program;
            stages.extend(program.stages().map(|(info, code)| Stage {
                info: StageInfo { is_linked: true, ..info.clone() },
                code: code.cloned(),
                ..Stage::default()
            }));
            unsaved.extend_from_slice(&program.description.unsaved);
            libraries.extend(program.description.as_library());
            linked.discards |= program.discards;
            // A pipeline with no layout of its own is shown with that of the first library with shaders.
            if layout.is_none() && program.stages().next().is_some() {
                layout = Some(program.description.layout.clone());
            }
        }
        for stage in &stages {
            linked.stages |= vk::ShaderStageFlags::from_raw(stage.info.stage);
        }

        let graphics = self.graphics.map(|(info, subsets)| {
            let render_pass = device.objects.render_passes.get(info.render_pass);
            // SAFETY: by this function's contract.
            unsafe { UsedState::of(info, subsets, linked, render_pass.as_deref()) }
        });
        let sources = PipelineSources { objects: &device.objects, graphics };
        let mut saver = Saver::new(&sources);
        // SAFETY: by this function's contract, and `sources` asks only for pointers that the driver follows.
        let mut state = if has_binaries { Value::Null } else { unsafe { saver.tagged(info) } };
        edit_flags(&mut state, |flags| flags & !TRANSIENT_FLAGS);
        let mut program =
            Program::new(call, stages, None, layout.unwrap_or_default(), &device.info);
        program.discards = sources.graphics.as_ref().is_some_and(|it| it.discards);
        let description = &mut program.description;
        (description.flags, description.lacks_layout) = (flags, lacks_layout);
        (description.state, description.libraries) = (Some(structures(&state)), libraries);
        unsaved.extend(has_binaries.then(|| "a pipeline binary".to_owned()));
        description.unsaved.extend(unsaved.into_iter().chain(saver.unsaved));
        description.unsaved.sort();
        description.unsaved.dedup();
        description.variant = Some(variant(description));
        program
    }
}
