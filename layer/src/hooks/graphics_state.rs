//! Which parts of a `VkGraphicsPipelineCreateInfo` the driver reads.
//!
//! Vulkan lets a pointer dangle wherever the driver ignores it. For example, `pColorBlendState` is ignored in a library
//! without the fragment output, if rasterization is off, and if there is no color attachment. [`UsedState`] has these
//! rules. If it has none for such a pointer, that is not followed, and counts as not saved.

use crate::chain::{find, items};
use crate::registry::SavedObject;
use ash::vk::{
    self, DynamicState as Dynamic, GraphicsPipelineLibraryFlagsEXT as Subset, Handle,
    ShaderStageFlags as Stage,
};
use serde_json::Value;

/// What the libraries of a pipeline have settled.
#[derive(Clone, Copy, Default)]
pub(super) struct Linked {
    pub(super) stages: Stage,
    pub(super) discards: bool,
}

pub(super) struct UsedState<'a> {
    subsets: Subset,
    stages: Stage,
    dynamic: &'a [Dynamic],
    /// Rasterization is off for good.
    pub(super) discards: bool,
    has_render_pass: bool,
    has_color: bool,
    has_depth: bool,
}

/// The subsets of state that `info` itself holds.
///
/// # Safety
/// `info` is valid, and `is_library` says whether it has the flag `LIBRARY`.
pub(super) unsafe fn subsets(
    info: &vk::GraphicsPipelineCreateInfo<'_>,
    is_library: bool,
) -> Subset {
    // SAFETY: by this function's contract.
    let (named, libraries) = unsafe {
        (
            find::<vk::GraphicsPipelineLibraryCreateInfoEXT<'_>>(info.p_next),
            find::<vk::PipelineLibraryCreateInfoKHR<'_>>(info.p_next),
        )
    };
    match named {
        Some(named) => named.flags,
        None if is_library || libraries.is_some_and(|it| it.library_count > 0) => Subset::empty(),
        None => {
            Subset::VERTEX_INPUT_INTERFACE
                | Subset::PRE_RASTERIZATION_SHADERS
                | Subset::FRAGMENT_SHADER
                | Subset::FRAGMENT_OUTPUT_INTERFACE
        }
    }
}

impl<'a> UsedState<'a> {
    /// `stages` are all of the pipeline's, and `render_pass` is the object in `info`.
    ///
    /// # Safety
    /// `info` is valid, and has `subsets`.
    pub(super) unsafe fn of(
        info: &'a vk::GraphicsPipelineCreateInfo<'_>,
        subsets: Subset,
        Linked { stages, discards }: Linked,
        render_pass: Option<&SavedObject>,
    ) -> Self {
        // SAFETY: by this function's contract. A pipeline with shaders before rasterization has that state, or null.
        let (dynamic, rasterization, rendering) = unsafe {
            (
                info.p_dynamic_state
                    .as_ref()
                    .map_or(&[][..], |it| items(it.p_dynamic_states, it.dynamic_state_count)),
                if subsets.contains(Subset::PRE_RASTERIZATION_SHADERS) {
                    info.p_rasterization_state.as_ref()
                } else {
                    None
                },
                find::<vk::PipelineRenderingCreateInfo<'_>>(info.p_next)
                    .copied()
                    .unwrap_or_default(),
            )
        };
        let is_off = rasterization.is_some_and(|it| it.rasterizer_discard_enable != vk::FALSE);
        let discards =
            discards || (is_off && !dynamic.contains(&Dynamic::RASTERIZER_DISCARD_ENABLE));
        let has_render_pass = !info.render_pass.is_null();
        let (has_color, has_depth) = if has_render_pass {
            let subpass = render_pass
                .map_or(&Value::Null, |it| &it.info["pSubpasses"][info.subpass as usize]);
            let is_used = |it: &Value| it.is_object() && it["attachment"] != vk::ATTACHMENT_UNUSED;
            let mut colors = subpass["pColorAttachments"].as_array().into_iter().flatten();
            (colors.any(is_used), is_used(&subpass["pDepthStencilAttachment"]))
        } else {
            let formats = [rendering.depth_attachment_format, rendering.stencil_attachment_format];
            // The formats belong to the fragment output, so a library without that must expect any.
            let may_have_depth = !subsets.contains(Subset::FRAGMENT_OUTPUT_INTERFACE);
            (
                rendering.color_attachment_count > 0,
                may_have_depth || formats != [vk::Format::UNDEFINED; 2],
            )
        };
        Self { subsets, stages, dynamic, discards, has_render_pass, has_color, has_depth }
    }

    /// See [`Sources::wants`](crate::registry::Sources::wants).
    pub(super) fn wants(&self, structure: &str, member: &str) -> Option<bool> {
        let is_dynamic = |state: Dynamic| self.dynamic.contains(&state);
        let has_vertices = self.subsets.contains(Subset::VERTEX_INPUT_INTERFACE)
            && !self.stages.contains(Stage::MESH_EXT);
        let has_geometry = self.subsets.contains(Subset::PRE_RASTERIZATION_SHADERS);
        let has_shader = self.subsets.contains(Subset::FRAGMENT_SHADER) && !self.discards;
        let has_output = self.subsets.contains(Subset::FRAGMENT_OUTPUT_INTERFACE) && !self.discards;
        Some(match (structure, member) {
            (_, "pVertexInputState") => has_vertices && !is_dynamic(Dynamic::VERTEX_INPUT_EXT),
            (_, "pInputAssemblyState") => has_vertices,
            (_, "pTessellationState") => {
                has_geometry && self.stages.contains(Stage::TESSELLATION_CONTROL)
            }
            (_, "pViewportState") => has_geometry && !self.discards,
            (_, "pRasterizationState") => has_geometry,
            (_, "pMultisampleState") => has_shader || has_output,
            (_, "pDepthStencilState") => has_shader && self.has_depth,
            (_, "pColorBlendState") => has_output && self.has_color,
            (_, "renderPass") => self.subsets.intersects(!Subset::VERTEX_INPUT_INTERFACE),
            (_, "pViewports") => {
                !is_dynamic(Dynamic::VIEWPORT) && !is_dynamic(Dynamic::VIEWPORT_WITH_COUNT)
            }
            (_, "pScissors") => {
                !is_dynamic(Dynamic::SCISSOR) && !is_dynamic(Dynamic::SCISSOR_WITH_COUNT)
            }
            (_, "sampleLocationsInfo") => !is_dynamic(Dynamic::SAMPLE_LOCATIONS_EXT),
            (_, "pSampleMask") => !is_dynamic(Dynamic::SAMPLE_MASK_EXT),
            (_, "pDiscardRectangles") => {
                has_geometry && !is_dynamic(Dynamic::DISCARD_RECTANGLE_EXT)
            }
            (_, "pExclusiveScissors") => !is_dynamic(Dynamic::EXCLUSIVE_SCISSOR_NV),
            (_, "pDepthClampRange") => !is_dynamic(DEPTH_CLAMP_RANGE),
            (_, "pViewportWScalings") if is_dynamic(Dynamic::VIEWPORT_W_SCALING_NV) => false,
            (_, "pShadingRatePalettes")
                if is_dynamic(Dynamic::VIEWPORT_SHADING_RATE_PALETTE_NV) =>
            {
                false
            }
            (_, "pCoverageModulationTable")
                if is_dynamic(Dynamic::COVERAGE_MODULATION_TABLE_NV) =>
            {
                false
            }
            ("VkPipelineRenderingCreateInfo", "colorAttachmentCount") => has_output,
            (
                _,
                "pColorAttachmentFormats" | "pColorAttachmentSamples" | "pColorAttachmentLocations",
            ) => has_output,
            (
                _,
                "pColorAttachmentInputIndices"
                | "pDepthInputAttachmentIndex"
                | "pStencilInputAttachmentIndex",
            ) => has_shader,
            ("VkPipelineColorBlendStateCreateInfo", "pAttachments") => ![
                Dynamic::COLOR_BLEND_ENABLE_EXT,
                Dynamic::COLOR_BLEND_EQUATION_EXT,
                Dynamic::COLOR_WRITE_MASK_EXT,
            ]
            .into_iter()
            .all(is_dynamic),
            (
                "VkPipelineRenderingCreateInfo"
                | "VkAttachmentSampleCountInfoAMD"
                | "VkCustomResolveCreateInfoEXT"
                | "VkRenderingAttachmentLocationInfo"
                | "VkRenderingInputAttachmentIndexInfo",
                "",
            ) => !self.has_render_pass,
            _ => return None,
        })
    }
}

/// `VK_DYNAMIC_STATE_DEPTH_CLAMP_RANGE_EXT`, which is newer than ash.
const DEPTH_CLAMP_RANGE: Dynamic = Dynamic::from_raw(1_000_582_000);
