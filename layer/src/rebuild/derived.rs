//! Derives a layout, a fixed-function state and a device's needs from the modules of a pipeline.
//!
//! The state is that of an opaque draw: triangles, one vertex buffer with each input at its full width, a depth test, and
//! no blending.

use super::driver::Adapter;
use super::features::{Features, enable, has_feature, parse_version};
use super::interface::{Interface, Module, Number, Scalar, Slots};
use crate::registry::lines_of;
use anyhow::{Result, bail, ensure};
use ash::vk::{self, DescriptorType, Format, ShaderStageFlags as Stage};
use serde_json::{Value, json};
use shaderdump_format::pipeline::{Binding, Layout, PushConstants, SetLayout};
use shaderdump_format::text::excerpt;
use spirv::Capability;
use std::collections::BTreeMap;
use std::sync::Arc;

/// Adds the extensions that `module` needs to `enabled`. Fails if the device lacks one, or a feature.
pub(super) fn add_needs(
    module: &Module<'_>,
    adapter: &Adapter,
    enabled: &mut Vec<String>,
) -> Result<()> {
    let capabilities = module
        .capabilities
        .iter()
        .map(|it| Capability::from_u32(*it).map_or(it.to_string(), |it| format!("{it:?}")));
    for needed in capabilities.chain(module.extensions.iter().cloned()) {
        // A capability may have several names.
        let is_it = |name: &str| {
            name == needed || name.parse::<Capability>().is_ok_and(|it| format!("{it:?}") == needed)
        };
        let is_offered = |way: &&str| {
            let (requirement, feature) = way.split_once('/').unwrap_or((way, ""));
            let is_met = parse_version(requirement).map_or_else(
                || adapter.extensions.iter().any(|it| it == requirement),
                |it| it <= adapter.version,
            );
            is_met
                && feature.split_once('.').is_none_or(|(structure, feature)| {
                    let structure = if structure == "VkPhysicalDeviceFeatures" {
                        Features::CORE
                    } else {
                        structure
                    };
                    adapter.offered(structure).is_ok_and(|offered| has_feature(&offered, feature))
                })
        };
        let Some(way) = lines_of("spirv")
            .filter(|(name, _)| is_it(name))
            .flat_map(|(_, ways)| ways)
            .find(is_offered)
        else {
            bail!("it needs {}, which {} lacks", excerpt(&needed), adapter.name);
        };
        enable(way.split('/').next().unwrap_or(way), &adapter.extensions, enabled);
    }
    Ok(())
}

pub(super) fn layout(
    stages: &[(Stage, Interface)],
    limits: &vk::PhysicalDeviceLimits,
) -> Result<Layout> {
    let mut sets = Vec::<BTreeMap<u32, Binding>>::new();
    let mut push_constants = PushConstants { stages: 0, offset: 0, size: 0 };
    for (stage, interface) in stages {
        for (used, most, what) in [
            (
                interface.shared_bytes,
                limits.max_compute_shared_memory_size,
                "bytes of shared memory",
            ),
            (
                interface.invocations,
                limits.max_compute_work_group_invocations,
                "invocations in a workgroup",
            ),
        ] {
            ensure!(used <= most, "it has {used} {what}, and the device has {most}");
        }
        for used in &interface.descriptors {
            ensure!(
                used.set < limits.max_bound_descriptor_sets,
                "it uses the set {}, and the device has {}",
                used.set,
                limits.max_bound_descriptor_sets
            );
            sets.resize_with(sets.len().max(used.set as usize + 1), BTreeMap::new);
            let new = Binding {
                binding: used.binding,
                kind: used.kind.as_raw(),
                type_name: String::new(),
                count: 0,
                stages: 0,
                flags: 0,
            };
            let binding = sets[used.set as usize].entry(used.binding).or_insert(new);
            let kinds = [DescriptorType::from_raw(binding.kind), used.kind];
            let combinable = [
                DescriptorType::SAMPLER,
                DescriptorType::SAMPLED_IMAGE,
                DescriptorType::COMBINED_IMAGE_SAMPLER,
            ];
            let kind = match kinds {
                [known, new] if known == new => known,
                _ if kinds.iter().all(|it| combinable.contains(it)) => {
                    DescriptorType::COMBINED_IMAGE_SAMPLER
                }
                [known, new] => bail!(
                    "binding {} of set {} is both a {known:?} and a {new:?}",
                    used.binding,
                    used.set
                ),
            };
            (binding.kind, binding.type_name) = (kind.as_raw(), format!("{kind:?}"));
            (binding.count, binding.stages) =
                (binding.count.max(used.count), binding.stages | stage.as_raw());
        }
        if interface.push_constant_bytes > 0 {
            push_constants.stages |= stage.as_raw();
            push_constants.size = push_constants.size.max(interface.push_constant_bytes);
        }
    }
    let most = limits.max_push_constants_size;
    ensure!(
        push_constants.size <= most,
        "it has {} bytes of push constants, and the device has {most}",
        push_constants.size
    );
    let set = |bindings: BTreeMap<u32, Binding>| {
        Some(Arc::new(SetLayout {
            bindings: bindings.into_values().collect(),
            ..SetLayout::default()
        }))
    };
    Ok(Layout {
        sets: sets.into_iter().map(set).collect(),
        push_constants: Vec::from_iter((push_constants.size > 0).then_some(push_constants)),
        ..Layout::default()
    })
}

/// Fails unless the vertex stage writes each input of the fragment stage.
pub(super) fn check_match(vertex: &Interface, fragment: &Interface) -> Result<()> {
    for (slot @ (location, _), scalar) in &fragment.inputs {
        match vertex.outputs.get(slot) {
            Some(written) if written == scalar => {}
            Some(_) => bail!("its stages have different types at location {location}"),
            None => bail!(
                "the fragment stage reads more at location {location} than the vertex stage writes; another stage may belong between them"
            ),
        }
    }
    Ok(())
}

/// The type of each location, and how many components it has.
fn locations(slots: &Slots) -> BTreeMap<u32, (Scalar, u32)> {
    slots
        .iter()
        .map(|(&(location, component), scalar)| (location, (*scalar, component + 1)))
        .collect()
}

fn vertex_input(inputs: &Slots) -> Result<Value> {
    let (mut attributes, mut offset) = (Vec::new(), 0);
    for (location, (Scalar { number, bits }, components)) in locations(inputs) {
        ensure!(bits <= 32, "a vertex input has {bits} bits");
        // The formats of 32 bits are numbered by their components, and then as UINT, SINT and SFLOAT.
        let kind = [Number::Unsigned, Number::Signed, Number::Float]
            .iter()
            .position(|it| *it == number)
            .unwrap_or(0);
        let format = Format::R32_UINT.as_raw() as u32 + 3 * (components - 1) + kind as u32;
        attributes.push(json!({ "location": location, "format": format, "offset": offset }));
        offset += 4 * components;
    }
    Ok(json!({
        "vertexBindingDescriptionCount": 1, "pVertexBindingDescriptions": [{ "stride": offset }],
        "vertexAttributeDescriptionCount": attributes.len(), "pVertexAttributeDescriptions": attributes,
    }))
}

/// A render pass with a depth attachment, and the attachments that `fragment` reads and writes.
fn render_pass(fragment: &Interface, samples: u32, has_views: bool) -> Value {
    let general = vk::ImageLayout::GENERAL.as_raw();
    let mut attachments = Vec::new();
    let mut reference = |format: Option<Format>| {
        let Some(format) = format else { return json!({ "attachment": vk::ATTACHMENT_UNUSED }) };
        attachments.push(json!({ "format": format.as_raw(), "samples": samples, "initialLayout": general, "finalLayout": general }));
        json!({ "attachment": attachments.len() - 1, "layout": general })
    };
    let depth = reference(Some(Format::D16_UNORM));
    let mut references = |used: &BTreeMap<u32, Number>| {
        let format = |number: &Number| match number {
            Number::Float => Format::R8G8B8A8_UNORM,
            Number::Signed => Format::R32G32B32A32_SINT,
            Number::Unsigned => Format::R32G32B32A32_UINT,
        };
        let count = used.keys().last().map_or(0, |last| last + 1);
        Vec::from_iter((0..count).map(|at| reference(used.get(&at).map(format))))
    };
    let colors = references(
        &locations(&fragment.outputs)
            .into_iter()
            .map(|(at, (scalar, _))| (at, scalar.number))
            .collect(),
    );
    let inputs = references(&fragment.input_attachments);
    let views = json!({ "sType": "VkRenderPassMultiviewCreateInfo", "subpassCount": 1, "pViewMasks": [0b11] });
    json!({
        "sType": "VkRenderPassCreateInfo", "pNext": Vec::from_iter(has_views.then_some(views)),
        "attachmentCount": attachments.len(), "pAttachments": attachments,
        "subpassCount": 1,
        "pSubpasses": [{
            "colorAttachmentCount": colors.len(), "pColorAttachments": colors,
            "inputAttachmentCount": inputs.len(), "pInputAttachments": inputs, "pDepthStencilAttachment": depth,
        }],
    })
}

/// The create info of a pipeline with these stages, in the form of the module `registry`.
pub(super) fn state(stages: &[(Stage, Interface)]) -> Result<Value> {
    let none = Interface::default();
    let of = |wanted: Stage| {
        stages.iter().find(|(stage, _)| *stage == wanted).map(|(_, interface)| interface)
    };
    if of(Stage::COMPUTE).is_some() {
        return Ok(json!({ "sType": "VkComputePipelineCreateInfo" }));
    }
    let fragment = of(Stage::FRAGMENT).unwrap_or(&none);
    let samples = if fragment.is_multisampled { 4 } else { 1 };
    let render_pass =
        render_pass(fragment, samples, stages.iter().any(|(_, it)| it.has_view_index));
    let colors =
        render_pass["pSubpasses"][0]["colorAttachmentCount"].as_u64().unwrap_or(0) as usize;
    let topology = if of(Stage::TESSELLATION_CONTROL).is_some() {
        vk::PrimitiveTopology::PATCH_LIST
    } else {
        vk::PrimitiveTopology::TRIANGLE_LIST
    };
    let mut blending = json!({ "colorWriteMask": 0b1111 });
    // Without a blend that reads it, the driver would delete the second source.
    if fragment.has_second_source {
        let factors = [
            ("srcColor", vk::BlendFactor::ONE),
            ("dstColor", vk::BlendFactor::SRC1_COLOR),
            ("srcAlpha", vk::BlendFactor::ONE),
            ("dstAlpha", vk::BlendFactor::SRC1_ALPHA),
        ];
        for (name, factor) in factors {
            blending[format!("{name}BlendFactor")] = factor.as_raw().into();
        }
        blending["blendEnable"] = 1.into();
    }
    let dynamic =
        [vk::DynamicState::VIEWPORT, vk::DynamicState::SCISSOR].map(vk::DynamicState::as_raw);
    Ok(json!({
        "sType": "VkGraphicsPipelineCreateInfo",
        "pVertexInputState": vertex_input(&of(Stage::VERTEX).unwrap_or(&none).inputs)?,
        "pInputAssemblyState": { "topology": topology.as_raw() },
        "pTessellationState": { "patchControlPoints": 3 },
        "pViewportState": { "viewportCount": 1, "scissorCount": 1 },
        "pRasterizationState": { "lineWidth": 1.0 },
        "pMultisampleState": { "rasterizationSamples": samples },
        "pDepthStencilState": { "depthTestEnable": 1, "depthWriteEnable": 1, "depthCompareOp": vk::CompareOp::LESS.as_raw() },
        "pColorBlendState": { "attachmentCount": colors, "pAttachments": vec![blending; colors] },
        "pDynamicState": { "dynamicStateCount": dynamic.len(), "pDynamicStates": dynamic },
        "renderPass": render_pass,
    }))
}
