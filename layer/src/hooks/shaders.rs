//! Hooks on shader modules, and on the shader objects of `VK_EXT_shader_object`.

use super::create_info;
use super::enter::{Allocator, enter};
use crate::capture::{Code, Compile, Program, Stage, variant};
use crate::chain::{items, text};
use crate::settings::catch_panic;
use crate::state::device::Device;
use crate::state::objects::LiveProgram;
use ash::vk::{self, Handle};
use shaderdump_format::pipeline::{Call, StageInfo};
use std::sync::Arc;

pub(super) unsafe extern "system" fn create_module<const INDEX: usize>(
    handle: vk::Device,
    info: *const vk::ShaderModuleCreateInfo<'_>,
    allocator: Allocator<'_>,
    created: *mut vk::ShaderModule,
) -> vk::Result {
    // SAFETY: the arguments are valid by Vulkan's rules.
    unsafe {
        let (device, next) = enter!(handle, PFN_vkCreateShaderModule);
        let begun = catch_panic(|| {
            let code = create_info::code(&*info);
            let stage = Stage {
                info: StageInfo { hash: Some(code.hash), ..StageInfo::default() },
                code: Some(code.clone()),
                ..Stage::default()
            };
            let program =
                Program::new(Call::Module, vec![stage], None, Arc::default(), &device.info);
            let mut compile = Compile::begin(program);
            compile.open();
            (compile, code)
        });
        let result = next(handle, info, allocator, created);
        catch_panic(|| {
            let Some((mut compile, code)) = begun else { return };
            match result {
                vk::Result::SUCCESS => device.objects.add_module(*created, code),
                error => compile.refuse(error),
            }
            compile.finish();
        });
        result
    }
}

pub(super) unsafe extern "system" fn destroy_module<const INDEX: usize>(
    handle: vk::Device,
    module: vk::ShaderModule,
    allocator: Allocator<'_>,
) {
    // SAFETY: the arguments are valid by Vulkan's rules.
    unsafe {
        let (device, next) = enter!(handle, PFN_vkDestroyShaderModule);
        catch_panic(|| {
            if let Some(module) = device.objects.modules.remove(module) {
                module.dump_if_unused();
            }
        });
        next(handle, module, allocator);
    }
}

/// Remembers which code the identifier stands for, since a later pipeline may name its stage by that alone.
///
/// # Safety
/// The driver has filled `identifier`.
unsafe fn add_identifier(
    device: &Device,
    identifier: *const vk::ShaderModuleIdentifierEXT<'_>,
    code: Option<Arc<Code>>,
) {
    // SAFETY: by this function's contract.
    let identifier = unsafe { (*identifier).identifier_as_slice() };
    if let Some(code) = code {
        device.objects.add_identifier(identifier, code);
    }
}

pub(super) unsafe extern "system" fn module_identifier<const INDEX: usize>(
    handle: vk::Device,
    module: vk::ShaderModule,
    identifier: *mut vk::ShaderModuleIdentifierEXT<'_>,
) {
    // SAFETY: the arguments are valid by Vulkan's rules.
    unsafe {
        let (device, next) = enter!(handle, PFN_vkGetShaderModuleIdentifierEXT);
        next(handle, module, identifier);
        catch_panic(|| {
            add_identifier(
                &device,
                identifier,
                device.objects.modules.get(module).and_then(|it| it.code.clone()),
            )
        });
    }
}

pub(super) unsafe extern "system" fn code_identifier<const INDEX: usize>(
    handle: vk::Device,
    info: *const vk::ShaderModuleCreateInfo<'_>,
    identifier: *mut vk::ShaderModuleIdentifierEXT<'_>,
) {
    // SAFETY: the arguments are valid by Vulkan's rules.
    unsafe {
        let (device, next) = enter!(handle, PFN_vkGetShaderModuleCreateInfoIdentifierEXT);
        next(handle, info, identifier);
        catch_panic(|| add_identifier(&device, identifier, Some(create_info::code(&*info))));
    }
}

/// Reads one shader object. An object that is created from a binary has no code to save.
///
/// # Safety
/// `info` is valid.
unsafe fn object_stage(device: &Device, info: &vk::ShaderCreateInfoEXT<'_>) -> Stage {
    // SAFETY: by this function's contract.
    unsafe {
        let is_spirv = info.code_type == vk::ShaderCodeTypeEXT::SPIRV;
        let code =
            if is_spirv { Some(Code::of(items(info.p_code.cast(), info.code_size))) } else { None };
        let chained = create_info::chained_stage(device, info.p_next);
        let info = StageInfo {
            stage: info.stage.as_raw(),
            entry: if is_spirv { text(info.p_name) } else { String::new() },
            hash: code.as_ref().map(|code| code.hash),
            flags: info.flags.as_raw(),
            next_stages: info.next_stage.as_raw(),
            constants: create_info::constants(info.p_specialization_info),
            ..chained.info
        };
        Stage { info, code, identified: None, unsaved: chained.unsaved }
    }
}

/// Begins and opens a compile for each shader object. The object is stage 0 of its program, and the
/// objects that it is linked with are the further stages.
///
/// # Safety
/// `infos` are valid.
unsafe fn begin_objects(device: &Device, infos: &[vk::ShaderCreateInfoEXT<'_>]) -> Vec<Compile> {
    // SAFETY: by this function's contract.
    let all_stages = Vec::from_iter(infos.iter().map(|info| unsafe { object_stage(device, info) }));
    let is_linked =
        |index: usize| infos[index].flags.contains(vk::ShaderCreateFlagsEXT::LINK_STAGE);
    let mut compiles = Vec::with_capacity(infos.len());
    for (index, info) in infos.iter().enumerate() {
        let mut stages = vec![all_stages[index].clone()];
        if is_linked(index) {
            for other in (0..infos.len()).filter(|other| is_linked(*other) && *other != index) {
                let mut stage = all_stages[other].clone();
                stage.info.is_linked = true;
                stages.push(stage);
            }
        }
        // SAFETY: by this function's contract.
        let (sets, ranges) = unsafe {
            (
                items(info.p_set_layouts, info.set_layout_count),
                items(info.p_push_constant_ranges, info.push_constant_range_count),
            )
        };
        let layout = Arc::new(create_info::layout(device, sets, ranges));
        let mut program = Program::new(Call::Objects, stages, Some(0), layout, &device.info);
        program.description.batch = infos.len();
        program.description.had_other_state =
            device.objects.had_modules_beyond(&program.description);
        program.description.variant = Some(variant(&program.description));
        compiles.push(Compile::begin(program));
    }
    for compile in &mut compiles {
        compile.open();
    }
    compiles
}

pub(super) unsafe extern "system" fn create_objects<const INDEX: usize>(
    handle: vk::Device,
    count: u32,
    infos: *const vk::ShaderCreateInfoEXT<'_>,
    allocator: Allocator<'_>,
    created: *mut vk::ShaderEXT,
) -> vk::Result {
    // SAFETY: the arguments are valid by Vulkan's rules. `override_words` outlives the call.
    unsafe {
        let (device, next) = enter!(handle, PFN_vkCreateShadersEXT);
        let mut compiles =
            catch_panic(|| begin_objects(&device, items(infos, count))).unwrap_or_default();
        // The driver gets a copy of `infos` only if an object has an override.
        let (mut changed, mut override_words) = (Vec::new(), Vec::new());
        for (index, compile) in compiles.iter().enumerate() {
            if compile.overridden.is_empty() {
                continue;
            }
            let Some(Some(code)) = compile.program.codes.first() else { continue };
            if changed.is_empty() {
                changed = items(infos, count).to_vec();
            }
            let words = code.words();
            changed[index].p_code = words.as_ptr().cast();
            changed[index].code_size = code.bytes.len();
            override_words.push(words);
        }
        let infos = if changed.is_empty() { infos } else { changed.as_ptr() };
        let result = next(handle, count, infos, allocator, created);
        catch_panic(|| {
            let created = items(created, count);
            // An error is that of the first null handle. Of the later ones nothing is known.
            let failed =
                created.iter().position(|object| object.is_null()).filter(|_| result.as_raw() < 0);
            // The stages that time the compiles nest, so the last to open is the first to end.
            for (at, (compile, object)) in compiles.iter_mut().zip(created).enumerate().rev() {
                match object.is_null() {
                    false => compile.close(),
                    true if failed == Some(at) => compile.refuse(result),
                    true => compile.withdraw(),
                }
            }
            for (compile, object) in compiles.into_iter().zip(created) {
                let program = compile.finish();
                if !object.is_null() {
                    device.objects.shader_objects.insert(*object, LiveProgram::new(program));
                }
            }
        });
        result
    }
}
