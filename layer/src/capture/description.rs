//! `pipeline.json`: all that is saved of a pipeline but its code. Numbers are Vulkan's own.

use ash::vk;
use serde::{Deserialize, Serialize};
use shaderdump_format::hash::Hash;
use std::sync::Arc;

/// The call that was given the SPIR-V. Its name is the stage that a failure is filed under.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Call {
    #[serde(rename = "vkCreateShaderModule")]
    Module,
    #[serde(rename = "vkCreateComputePipelines")]
    Compute,
    #[serde(rename = "vkCreateGraphicsPipelines")]
    Graphics,
    #[serde(rename = "vkCreateRayTracingPipelinesKHR")]
    RayTracing,
    #[serde(rename = "vkCreateRayTracingPipelinesNV")]
    RayTracingNv,
    #[serde(rename = "vkCreateShadersEXT")]
    Objects,
}

impl Call {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Module => "vkCreateShaderModule",
            Self::Compute => "vkCreateComputePipelines",
            Self::Graphics => "vkCreateGraphicsPipelines",
            Self::RayTracing => "vkCreateRayTracingPipelinesKHR",
            Self::RayTracingNv => "vkCreateRayTracingPipelinesNV",
            Self::Objects => "vkCreateShadersEXT",
        }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Description {
    pub(crate) format: u32,
    pub(crate) name: String,
    pub(crate) variant: Option<String>,
    pub(crate) call: Call,
    /// The label of the stage that is the compile's input. Each other one is `<label>.spv`.
    pub(crate) input: String,
    pub(crate) stages: Vec<StageInfo>,
    pub(crate) flags: u64,
    pub(crate) layout: Arc<Layout>,
    /// How many were made by the one call. They share its time, and a crash leaves them all.
    pub(crate) batch: usize,
    /// What was chained to it and is not saved.
    pub(crate) unsaved: Vec<String>,
    pub(crate) device: Arc<DeviceInfo>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct StageInfo {
    /// Such as `vertex`, or `miss-2` for the second of its kind.
    pub(crate) label: String,
    pub(crate) stage: u32,
    pub(crate) entry: String,
    /// The debug name of its module.
    pub(crate) name: String,
    /// `None` where the driver was given no code, as for a module identifier.
    pub(crate) hash: Option<Hash>,
    pub(crate) flags: u32,
    /// The stages that may follow a shader object.
    pub(crate) next_stages: u32,
    pub(crate) subgroup_size: Option<u32>,
    pub(crate) constants: Vec<Constant>,
    /// It was compiled earlier, into a library that this pipeline links.
    pub(crate) is_linked: bool,
}

/// A specialisation constant.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Constant {
    pub(crate) id: u32,
    pub(crate) size: u8,
    pub(crate) bits: u64,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Layout {
    pub(crate) name: String,
    pub(crate) flags: u32,
    /// `None` is a set that a library leaves to another.
    pub(crate) sets: Vec<Option<Arc<SetLayout>>>,
    pub(crate) push_constants: Vec<PushConstants>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct SetLayout {
    pub(crate) name: String,
    pub(crate) flags: u32,
    pub(crate) bindings: Vec<Binding>,
    pub(crate) unsaved: Vec<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Binding {
    pub(crate) binding: u32,
    #[serde(rename = "type")]
    pub(crate) kind: i32,
    /// For people.
    pub(crate) type_name: String,
    pub(crate) count: u32,
    pub(crate) stages: u32,
    pub(crate) flags: u32,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct PushConstants {
    pub(crate) stages: u32,
    pub(crate) offset: u32,
    pub(crate) size: u32,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct DeviceInfo {
    pub(crate) name: String,
    pub(crate) vendor_id: u32,
    pub(crate) device_id: u32,
    /// The driver's own words for itself, or else its version number.
    pub(crate) driver: String,
    pub(crate) api_version: String,
    pub(crate) application: String,
    pub(crate) application_version: u32,
    pub(crate) engine: String,
    pub(crate) extensions: Vec<String>,
    pub(crate) robustness: Robustness,
}

/// The features that add checks to the code, as the application enabled them.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Robustness {
    pub(crate) buffers: bool,
    pub(crate) images: bool,
    pub(crate) buffers2: bool,
    pub(crate) images2: bool,
    pub(crate) null_descriptors: bool,
}

/// A stage's name, and SPIR-V's execution models for it.
pub(crate) fn stage_kind(stage: u32) -> (&'static str, &'static [u32]) {
    use vk::ShaderStageFlags as Stage;
    match Stage::from_raw(stage) {
        Stage::VERTEX => ("vertex", &[0]),
        Stage::TESSELLATION_CONTROL => ("tess-control", &[1]),
        Stage::TESSELLATION_EVALUATION => ("tess-evaluation", &[2]),
        Stage::GEOMETRY => ("geometry", &[3]),
        Stage::FRAGMENT => ("fragment", &[4]),
        Stage::COMPUTE => ("compute", &[5]),
        Stage::TASK_EXT => ("task", &[5267, 5364]),
        Stage::MESH_EXT => ("mesh", &[5268, 5365]),
        Stage::RAYGEN_KHR => ("raygen", &[5313]),
        Stage::INTERSECTION_KHR => ("intersection", &[5314]),
        Stage::ANY_HIT_KHR => ("any-hit", &[5315]),
        Stage::CLOSEST_HIT_KHR => ("closest-hit", &[5316]),
        Stage::MISS_KHR => ("miss", &[5317]),
        Stage::CALLABLE_KHR => ("callable", &[5318]),
        _ => ("module", &[]),
    }
}
