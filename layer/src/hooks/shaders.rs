//! Shader modules and shader objects.

use super::create_info;
use super::enter::enter;
use crate::capture::{Code, Compile, Program, Stage};
use crate::chain::{items, text};
use crate::settings::contained;
use crate::state::device::Device;
use crate::state::objects::Objects;
use ash::vk::{self, Handle};
use shaderdump_format::pipeline::{Call, StageInfo};
use std::sync::Arc;

type Allocator<'a> = *const vk::AllocationCallbacks<'a>;

pub(super) unsafe extern "system" fn create_module<const AT: usize>(
    handle: vk::Device,
    info: *const vk::ShaderModuleCreateInfo<'_>,
    allocator: Allocator<'_>,
    made: *mut vk::ShaderModule,
) -> vk::Result {
    // SAFETY: the arguments are valid by Vulkan's rules.
    unsafe {
        let (device, next) = enter!(handle, PFN_vkCreateShaderModule);
        let begun = contained(|| {
            let code = create_info::code(&*info);
            let stage = Stage {
                info: StageInfo { hash: Some(code.hash), ..StageInfo::default() },
                code: Some(code.clone()),
            };
            let mut compile = Compile::begin(Program::new(
                Call::Module,
                vec![stage],
                None,
                Default::default(),
                &device.info,
            ));
            compile.open();
            (compile, code)
        });
        let result = next(handle, info, allocator, made);
        contained(|| {
            let (mut compile, code) = begun?;
            match result {
                vk::Result::SUCCESS => device.objects.add_module(*made, code),
                error => compile.refuse(error),
            }
            Some(compile.finish())
        });
        result
    }
}

pub(super) unsafe extern "system" fn destroy_module<const AT: usize>(
    handle: vk::Device,
    module: vk::ShaderModule,
    allocator: Allocator<'_>,
) {
    // SAFETY: the arguments are valid by Vulkan's rules.
    unsafe {
        let (device, next) = enter!(handle, PFN_vkDestroyShaderModule);
        contained(|| device.objects.modules.remove(module).map(|module| module.dump_if_unused()));
        next(handle, module, allocator);
    }
}

/// # Safety
/// `info` is valid.
unsafe fn object_stage(info: &vk::ShaderCreateInfoEXT<'_>) -> Stage {
    // SAFETY: by this function's contract.
    unsafe {
        let is_spirv = info.code_type == vk::ShaderCodeTypeEXT::SPIRV;
        let code = is_spirv.then(|| Code::of(items(info.p_code.cast(), info.code_size)));
        let info = StageInfo {
            stage: info.stage.as_raw(),
            entry: if is_spirv { text(info.p_name) } else { String::new() },
            hash: code.as_ref().map(|code| code.hash),
            flags: info.flags.as_raw(),
            next_stages: info.next_stage.as_raw(),
            constants: create_info::constants(info.p_specialization_info),
            ..create_info::chained(info.p_next)
        };
        Stage { info, code }
    }
}

/// Each object is a compile. Those that are linked are saved with each other.
///
/// # Safety
/// `infos` are valid.
unsafe fn begin_objects(device: &Device, infos: &[vk::ShaderCreateInfoEXT<'_>]) -> Vec<Compile> {
    // SAFETY: by this function's contract.
    let stages = Vec::from_iter(infos.iter().map(|info| unsafe { object_stage(info) }));
    let links = |at: usize| infos[at].flags.contains(vk::ShaderCreateFlagsEXT::LINK_STAGE);
    let begin = |(at, info): (usize, &vk::ShaderCreateInfoEXT<'_>)| {
        let partners = (0..infos.len()).filter(|other| links(at) && links(*other) && *other != at);
        let linked = partners.map(|other| Stage {
            info: StageInfo { is_linked: true, ..stages[other].info.clone() },
            ..stages[other].clone()
        });
        let own = [stages[at].clone()].into_iter().chain(linked).collect();
        // SAFETY: by this function's contract.
        let (sets, ranges, unsaved) = unsafe {
            (
                items(info.p_set_layouts, info.set_layout_count),
                items(info.p_push_constant_ranges, info.push_constant_range_count),
                create_info::unsaved(info.p_next),
            )
        };
        let layout = Arc::new(create_info::layout(device, sets, ranges));
        let mut program = Program::new(Call::Objects, own, Some(0), (layout, 0), &device.info);
        (program.description.batch, program.description.unsaved) = (infos.len(), unsaved);
        Compile::begin(program)
    };
    let mut compiles = Vec::from_iter(infos.iter().enumerate().map(begin));
    compiles.iter_mut().for_each(Compile::open);
    compiles
}

pub(super) unsafe extern "system" fn create_objects<const AT: usize>(
    handle: vk::Device,
    count: u32,
    infos: *const vk::ShaderCreateInfoEXT<'_>,
    allocator: Allocator<'_>,
    made: *mut vk::ShaderEXT,
) -> vk::Result {
    // SAFETY: the arguments are valid by Vulkan's rules. The edited code outlives the call.
    unsafe {
        let (device, next) = enter!(handle, PFN_vkCreateShadersEXT);
        let mut compiles =
            contained(|| begin_objects(&device, items(infos, count))).unwrap_or_default();
        let (mut changed, mut edits) = (Vec::new(), Vec::new());
        for (at, compile) in compiles.iter().enumerate().filter(|(_, it)| !it.replaced.is_empty()) {
            let Some(Some(code)) = compile.program.codes.first() else { continue };
            if changed.is_empty() {
                changed = items(infos, count).to_vec();
            }
            let words = code.words();
            (changed[at].p_code, changed[at].code_size) = (words.as_ptr().cast(), code.bytes.len());
            edits.push(words);
        }
        let result = next(
            handle,
            count,
            if changed.is_empty() { infos } else { changed.as_ptr() },
            allocator,
            made,
        );
        contained(|| {
            let made = items(made, count);
            for (compile, object) in compiles.iter_mut().zip(made).rev() {
                if object.is_null() && result.as_raw() < 0 {
                    compile.refuse(result)
                } else {
                    compile.close()
                }
            }
            for (program, object) in compiles.into_iter().map(Compile::finish).zip(made) {
                if !object.is_null() {
                    device.objects.shaders.insert(*object, Objects::built(program));
                }
            }
        });
        result
    }
}

pub(super) unsafe extern "system" fn destroy_object<const AT: usize>(
    handle: vk::Device,
    object: vk::ShaderEXT,
    allocator: Allocator<'_>,
) {
    // SAFETY: the arguments are valid by Vulkan's rules.
    unsafe {
        let (device, next) = enter!(handle, PFN_vkDestroyShaderEXT);
        device.objects.shaders.remove(object);
        next(handle, object, allocator);
    }
}
