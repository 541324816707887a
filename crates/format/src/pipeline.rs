//! What the Vulkan layer, `shaderdump-pipeline` and the command agree on.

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
    Some(format!("{}{label}.spv", description.strip_suffix(DESCRIPTION_FILE).filter(|_| is_plain)?))
}

/// How a line of advice on `replay` or `reduce` ends, for a failure in `stage`.
pub fn compiler_for(stage: &str) -> &'static str {
    if stage.starts_with("vkCreate") { "--vulkan" } else { "-- COMPILER {}" }
}
