//! What the Vulkan layer, `shaderdump-pipeline` and the command agree on.
//!
//! The Cargo feature `pipeline` adds the schema of `pipeline.json`, whose root is `Description`.

#[cfg(feature = "pipeline")]
pub use schema::*;

/// A pipeline's description is the attachment and the dump `pipeline.json`.
pub const DESCRIPTION_LABEL: &str = "pipeline";
pub const DESCRIPTION_FILE: &str = "pipeline.json";

/// The layer's flag that marks each draw and dispatch.
pub const MARKERS_FLAG: &str = "vulkan_markers";

/// Keeps the installed layer out of a process.
pub const DISABLE_LAYER: &str = "DISABLE_SHADERDUMP_LAYER";

/// Starts a line of `shaderdump-pipeline` that says how its pipeline differs from the saved one.
pub const CAVEAT: &str = "not as saved: ";
/// Starts a line of `shaderdump-pipeline` with an error message of the driver's.
pub const DRIVER_SAYS: &str = "the driver says: ";

/// The code of a stage lies beside the description: `x.vertex.spv` beside `x.pipeline.json`.
/// `None` if the label is not one of ours.
pub fn stage_file(description: &str, label: &str) -> Option<String> {
    let is_plain = label.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
    if !is_plain {
        return None;
    }
    Some(format!("{}{label}.spv", description.strip_suffix(DESCRIPTION_FILE)?))
}

/// How a line of advice on `replay` or `reduce` ends, for a failure in `stage`.
pub fn compiler_for(stage: &str) -> &'static str {
    if stage.starts_with("vkCreate") { "--vulkan" } else { "-- COMPILER {}" }
}

/// Flags, stages and descriptor types are stored as the numbers that Vulkan gives them.
#[cfg(feature = "pipeline")]
mod schema {
    use crate::hash::Hash;
    use serde::{Deserialize, Serialize};
    use std::sync::Arc;

    /// The contents of `pipeline.json`: everything that is saved of a pipeline except its code.
    /// A shader object and a lone shader module are described in the same way.
    #[derive(Clone, Serialize, Deserialize)]
    pub struct Description {
        /// The [`VERSION`](crate::VERSION) of the writer.
        pub format: u32,
        pub name: String,
        /// Tells apart pipelines that share an input. A lone module has no variant.
        pub variant: Option<String>,
        pub call: Call,
        /// The label of the stage that is the compile's input. Every other stage is saved as
        /// `<label>.spv`.
        pub input: String,
        pub stages: Vec<StageInfo>,
        /// `VkPipelineCreateFlags`, or the 64-bit flags that replace them.
        pub flags: u64,
        pub layout: Arc<Layout>,
        /// How many pipelines the one Vulkan call created. They all share the time of that call,
        /// and a crash in the call leaves the inputs of them all.
        pub batch: usize,
        /// What the create info held that is not saved, in words for people.
        pub unsaved: Vec<String>,
        pub device: Arc<DeviceInfo>,
    }

    /// The part of a [`Description`] that says which files hold the stages.
    ///
    /// The command reads only this part, and hands the file unchanged to `shaderdump-pipeline`.
    /// So the command never refuses a description that a different build of that program accepts.
    #[derive(Deserialize)]
    pub struct StageLabels {
        /// See [`Description::input`].
        pub input: String,
        pub stages: Vec<StageLabel>,
    }

    /// The part of a [`StageInfo`] that [`StageLabels`] reads.
    #[derive(Deserialize)]
    pub struct StageLabel {
        pub label: String,
    }

    /// The Vulkan call that was given the SPIR-V. A failure names this call as its stage.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
    pub enum Call {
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
        /// The name of the Vulkan function.
        pub fn name(self) -> &'static str {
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

    /// One shader stage of a pipeline.
    #[derive(Clone, Default, Serialize, Deserialize)]
    pub struct StageInfo {
        /// Unique in the pipeline, such as `vertex`, or `miss-2` for the second stage of its kind.
        pub label: String,
        /// `VkShaderStageFlagBits`.
        pub stage: u32,
        /// The name of the entry point.
        pub entry: String,
        /// The debug name of the stage's module.
        pub name: String,
        /// The hash of the code. `None` if the driver was given no code, as with a module identifier.
        pub hash: Option<Hash>,
        pub flags: u32,
        /// The stages that may follow a shader object.
        pub next_stages: u32,
        /// The subgroup size that the application required.
        pub subgroup_size: Option<u32>,
        pub constants: Vec<Constant>,
        /// Whether the stage was compiled earlier, into a library that this pipeline links.
        pub is_linked: bool,
    }

    /// A specialisation constant.
    #[derive(Clone, Serialize, Deserialize)]
    pub struct Constant {
        pub id: u32,
        /// The size in bytes.
        pub size: u8,
        /// The bytes of the value, read as a little-endian number.
        pub bits: u64,
    }

    /// A `VkPipelineLayout`.
    #[derive(Clone, Default, Serialize, Deserialize)]
    pub struct Layout {
        pub name: String,
        pub flags: u32,
        /// `None` stands for a set that one pipeline library leaves to another.
        pub sets: Vec<Option<Arc<SetLayout>>>,
        pub push_constants: Vec<PushConstants>,
    }

    /// A `VkDescriptorSetLayout`.
    #[derive(Clone, Serialize, Deserialize)]
    pub struct SetLayout {
        pub name: String,
        pub flags: u32,
        pub bindings: Vec<Binding>,
        /// What the create info held that is not saved, in words for people.
        pub unsaved: Vec<String>,
    }

    /// A `VkDescriptorSetLayoutBinding`, with its `VkDescriptorBindingFlags`.
    #[derive(Clone, Serialize, Deserialize)]
    pub struct Binding {
        pub binding: u32,
        /// `VkDescriptorType`.
        #[serde(rename = "type")]
        pub kind: i32,
        /// The name of `kind`, for people who read the file.
        pub type_name: String,
        pub count: u32,
        pub stages: u32,
        pub flags: u32,
    }

    /// A `VkPushConstantRange`.
    #[derive(Clone, Serialize, Deserialize)]
    pub struct PushConstants {
        pub stages: u32,
        pub offset: u32,
        pub size: u32,
    }

    /// The device that the pipeline was created on, and the application that created it.
    #[derive(Default, Serialize, Deserialize)]
    pub struct DeviceInfo {
        pub name: String,
        pub vendor_id: u32,
        pub device_id: u32,
        /// The driver's own description of itself, or else its version number.
        pub driver: String,
        pub api_version: String,
        pub application: String,
        pub application_version: u32,
        pub engine: String,
        /// The device extensions that the application enabled.
        pub extensions: Vec<String>,
        pub robustness: Robustness,
    }

    /// The features that make a driver add checks to the code, as the application enabled them.
    #[derive(Clone, Copy, Default, Serialize, Deserialize)]
    pub struct Robustness {
        pub buffers: bool,
        pub images: bool,
        pub buffers2: bool,
        pub images2: bool,
        pub null_descriptors: bool,
    }
}
