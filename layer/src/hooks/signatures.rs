//! The types of the hooked functions: those of ash, and those that are newer than ash or that several commands share.
#![allow(non_camel_case_types)]

pub(super) use ash::vk::*;
use std::ffi::c_void;

pub(super) type PFN_CmdWithInfo = unsafe extern "system" fn(CommandBuffer, *const c_void);
pub(super) type PFN_CmdWithSessionAndInfo =
    unsafe extern "system" fn(CommandBuffer, u64, *const c_void);
pub(super) type PFN_CmdDispatchGraph =
    unsafe extern "system" fn(CommandBuffer, DeviceAddress, DeviceSize, *const c_void);
pub(super) type PFN_CmdDispatchGraphCount =
    unsafe extern "system" fn(CommandBuffer, DeviceAddress, DeviceSize, DeviceAddress);
pub(super) type PFN_vkCmdExecuteGeneratedCommandsEXT =
    unsafe extern "system" fn(CommandBuffer, Bool32, *const GeneratedCommandsInfo);
pub(super) type PFN_vkCmdPreprocessGeneratedCommandsEXT =
    unsafe extern "system" fn(CommandBuffer, *const c_void, CommandBuffer);
pub(super) type PFN_SwapchainWithInfo =
    unsafe extern "system" fn(Device, SwapchainKHR, *mut c_void) -> Result;
pub(super) type PFN_vkGetPastPresentationTimingEXT =
    unsafe extern "system" fn(Device, *const c_void, *mut c_void) -> Result;

/// The start of a `VkGeneratedCommandsInfoEXT`.
#[repr(C)]
pub(super) struct GeneratedCommandsInfo {
    header: BaseInStructure<'static>,
    pub(super) shader_stages: ShaderStageFlags,
    pub(super) execution_set: u64,
}
