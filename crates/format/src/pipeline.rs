//! What the Vulkan layer, `shaderdump-pipeline` and the command agree on.
//!
//! The Cargo feature `pipeline` adds the schema of `pipeline.json`, whose root is `Description`.

use serde::{Deserialize, Serialize};

#[cfg(feature = "pipeline")]
pub use schema::*;

/// The label under which the layer attaches and dumps a pipeline's description.
pub const DESCRIPTION_LABEL: &str = "pipeline";
/// The file name of the description, or the end of that name.
pub const DESCRIPTION_FILE: &str = "pipeline.json";

/// The layer's flag that marks each draw and dispatch.
pub const MARKERS_FLAG: &str = "vulkan_markers";

/// The layer's flag that records the driver's statistics and listings.
pub const EXECUTABLES_FLAG: &str = "vulkan_executables";

/// The variable that keeps the installed layer out of a process.
pub const DISABLE_LAYER: &str = "DISABLE_SHADERDUMP_LAYER";

/// `shaderdump-pipeline --events FILE ...` appends its [`BuildEvent`]s to FILE. The option must come
/// first. It is for the command, so the program's usage leaves it out.
pub const EVENTS_OPTION: &str = "--events";

/// What `shaderdump-pipeline` tells the command, as one line of JSON.
///
/// Each line is written as soon as it is known, because the driver may crash at any moment. Each
/// `text` is as the program prints it for people, with control characters escaped.
#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum BuildEvent {
    /// The device is not the saved one. All caveats and gaps come before the build.
    Caveat { text: String },
    /// Something that was not saved, or that the device lacks. The pipeline may then be invalid, and proves nothing.
    Gap { text: String },
    /// An error message from the driver.
    DriverError { text: String },
    /// The driver has built the pipeline or refused it, and did not crash or hang.
    Finished,
    /// The program could not do its work, and exits with 2.
    GaveUp { text: String },
}

impl BuildEvent {
    /// The events in a file. A line that a crash cut short is passed over.
    pub fn parse_lines(bytes: &[u8]) -> impl Iterator<Item = Self> {
        bytes.split(|byte| *byte == b'\n').filter_map(|line| serde_json::from_slice(line).ok())
    }
}

/// The file with the code of the stage `label`, which lies beside the file `description`: for example
/// `x.vertex.spv` beside `x.pipeline.json`. `None` if `label` is not safe in a file name, or if
/// `description` does not end in [`DESCRIPTION_FILE`].
pub fn stage_file(description: &str, label: &str) -> Option<String> {
    let is_plain = label.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
    if !is_plain {
        return None;
    }
    Some(format!("{}{label}.spv", description.strip_suffix(DESCRIPTION_FILE)?))
}

/// Whether `stage` is one that the layer records, so that the compiler is a Vulkan driver.
pub fn is_vulkan_call(stage: &str) -> bool {
    stage.starts_with("vkCreate")
}

/// The last arguments to suggest for `replay` or `reduce`, for a failure in `stage`.
pub fn compiler_for(stage: &str) -> &'static str {
    if is_vulkan_call(stage) { "--vulkan" } else { "-- COMPILER {}" }
}

/// Flags, stages and descriptor types are stored as the numbers that Vulkan gives them.
#[cfg(feature = "pipeline")]
mod schema {
    use crate::hash::Hash;
    use serde::{Deserialize, Serialize};
    use serde_json::value::RawValue;
    use std::collections::BTreeMap;
    use std::sync::Arc;

    /// Vulkan structures in the form that the layer's module `registry` describes. They stay text, since the layer
    /// holds them for each live pipeline.
    pub type Structures = Arc<RawValue>;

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
        /// The pipeline had no layout of its own, as with descriptor heaps. `layout` is then empty, or a library's.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        pub lacks_layout: bool,
        /// The pipeline's create info, without its stages, its layout and its libraries. The first releases saved none.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub state: Option<Structures>,
        /// Their stages follow the pipeline's own in `stages`, in this order.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        pub libraries: Vec<Library>,
        /// How many pipelines the one Vulkan call created. They all share the time of that call,
        /// and a crash in the call leaves the inputs of them all.
        pub batch: usize,
        /// The call had a pipeline cache, or the device had been given further modules. A replay has neither.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        pub had_other_state: bool,
        /// What the create info held that is not saved, in words for people.
        pub unsaved: Vec<String>,
        pub device: Arc<DeviceInfo>,
    }

    /// A pipeline library, or any pipeline as one call creates it.
    #[derive(Clone, Serialize, Deserialize)]
    pub struct Library {
        /// See [`Description::state`].
        pub state: Structures,
        pub layout: Option<Arc<Layout>>,
        /// How many stages it has itself. Those of `libraries` follow them.
        pub stage_count: usize,
        pub libraries: Vec<Library>,
    }

    impl Description {
        /// The libraries, each followed by those that it links in its turn.
        pub fn all_libraries(&self) -> Vec<&Library> {
            let (mut all, mut left) = (Vec::new(), Vec::from_iter(self.libraries.iter().rev()));
            while let Some(library) = left.pop() {
                all.push(library);
                left.extend(library.libraries.iter().rev());
            }
            all
        }

        /// `None` if there is no `state`.
        pub fn as_library(&self) -> Option<Library> {
            Some(Library {
                state: self.state.clone()?,
                layout: (!self.lacks_layout).then(|| self.layout.clone()),
                stage_count: self.stages.iter().filter(|stage| !stage.is_linked).count(),
                libraries: self.libraries.clone(),
            })
        }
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
        #[serde(default)]
        pub had_other_state: bool,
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
        /// The rest of the stage's `pNext` chain, such as its descriptor mappings.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub next: Option<Structures>,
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
        /// What the create info held that is not saved, in words for people.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        pub unsaved: Vec<String>,
    }

    /// A `VkDescriptorSetLayout`.
    #[derive(Clone, Default, Serialize, Deserialize)]
    pub struct SetLayout {
        pub name: String,
        pub flags: u32,
        pub bindings: Vec<Binding>,
        /// An array of immutable samplers for each binding that has them, by the binding's number.
        #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
        pub samplers: BTreeMap<u32, Structures>,
        /// The rest of the `pNext` chain, such as the types of mutable descriptors.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub next: Option<Structures>,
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
    #[derive(Clone, Default, Serialize, Deserialize)]
    #[serde(default)]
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
        /// The first releases saved none of the fields from here on, but `robustness` in their place.
        pub engine_version: u32,
        /// `VkApplicationInfo::apiVersion`.
        pub application_api_version: u32,
        /// The name of the application's program, by which Mesa chooses workarounds.
        pub program: String,
        pub instance_extensions: Vec<String>,
        /// The `pNext` chain of the device's create info. `pEnabledFeatures` is in it as a `VkPhysicalDeviceFeatures2`.
        pub features: Option<Structures>,
        /// What that chain held that is not saved, in words for people.
        pub unsaved: Vec<String>,
        #[serde(skip_serializing)]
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

#[cfg(test)]
mod tests {
    use super::BuildEvent;

    #[test]
    fn events_before_a_line_that_was_cut_short_are_read() {
        let lines = br#"{"event":"caveat","text":"another device"}
{"event":"driver_error","text":"bad id"}
{"event":"driver_error","te"#;
        let expected = [
            BuildEvent::Caveat { text: "another device".into() },
            BuildEvent::DriverError { text: "bad id".into() },
        ];
        assert_eq!(Vec::from_iter(BuildEvent::parse_lines(lines)), expected);
    }
}
