//! Puts the layer under one command, with nothing installed.

use super::places;
use crate::process::Environment;
use crate::process::ScratchDir;
use anyhow::{Context, Result};
use serde_json::json;
use shaderdump_format::pipeline::DISABLE_LAYER;
use std::ffi::OsStr;
use std::path::PathBuf;

/// It is not the installed layer's name, since the loader would take either for the other.
const NAME: &str = "VK_LAYER_SHADERDUMP_run";

/// The layer's manifest lasts until this is dropped.
pub struct Enabled {
    _manifest: ScratchDir,
}

pub fn enable_layer(environment: &mut Environment) -> Result<Enabled> {
    let (library, scratch) = (places::layer()?, ScratchDir::new()?);
    let manifest = json!({
        "file_format_version": "1.1.2",
        "layer": {
            "name": NAME,
            "type": "GLOBAL",
            "library_path": library.to_str().context("the layer's path is not UTF-8")?,
            "api_version": "1.4.0",
            "implementation_version": "1",
            "description": "shaderdump run --vulkan",
        },
    });
    scratch.write("layer.json", manifest.to_string().as_bytes())?;
    // The loader ignores the second of these if the first is set.
    let is_replaced = std::env::var_os("VK_LAYER_PATH").is_some_and(|path| !path.is_empty());
    let search_path = if is_replaced { "VK_LAYER_PATH" } else { "VK_ADD_LAYER_PATH" };
    put_first(environment, search_path, scratch.path("").as_os_str())?;
    put_first(environment, "VK_INSTANCE_LAYERS", NAME.as_ref())?;
    environment.set_other(DISABLE_LAYER, "1");
    Ok(Enabled { _manifest: scratch })
}

/// The loader separates layers as the system does paths.
fn put_first(environment: &mut Environment, name: &str, item: &OsStr) -> Result<()> {
    let before = std::env::var_os(name).unwrap_or_default();
    let others =
        std::env::split_paths(&before).filter(|it| !it.as_os_str().is_empty() && it != item);
    environment
        .set_other(name, std::env::join_paths([PathBuf::from(item)].into_iter().chain(others))?);
    Ok(())
}
