//! [`Features`], the chain of a device's create info, and which structures belong to a version or an extension.

use crate::registry::lines_of;
use anyhow::Result;
use serde_json::{Map, Value, json};
use shaderdump_format::pipeline::Robustness;

/// Feature structures, in the form of the module `registry`.
pub(super) struct Features(pub(super) Vec<Value>);

/// The members of one structure that are features, each with the value 1.
fn members(structure: &mut Value) -> Option<&mut Map<String, Value>> {
    if structure["sType"] == Features::CORE {
        structure.get_mut("features")?.as_object_mut()
    } else {
        structure.as_object_mut()
    }
}

pub(super) fn has_feature(structure: &Value, name: &str) -> bool {
    structure[name] == 1 || structure["features"][name] == 1
}

impl Features {
    /// The structure that holds the features of Vulkan 1.0.
    pub(super) const CORE: &str = "VkPhysicalDeviceFeatures2";

    /// Switches off what the device does not offer, and returns the names of those features. `offered` asks the device
    /// about one structure.
    pub(super) fn keep_offered(
        &mut self,
        offered: impl Fn(&str) -> Result<Value>,
    ) -> Result<Vec<String>> {
        let mut lacking = Vec::new();
        for structure in &mut self.0 {
            let name = structure["sType"].as_str().unwrap_or_default();
            if !name.contains("Features") {
                continue;
            }
            let offered = offered(name)?;
            if let Some(members) = members(structure) {
                let is_kept = |name: &str| name == "sType" || has_feature(&offered, name);
                lacking.extend(members.keys().filter(|name| !is_kept(name)).cloned());
                members.retain(|name, _| is_kept(name));
            }
        }
        // The device may not even know a structure that has nothing left.
        self.0.retain(|structure| structure.as_object().is_none_or(|members| members.len() > 1));
        Ok(lacking)
    }

    /// The robustness features make a driver add checks to the code. This leaves on only those in `wanted`.
    pub(super) fn with_robustness(mut self, wanted: Robustness) -> Self {
        let all = [
            ("robustBufferAccess", wanted.buffers),
            ("robustImageAccess", wanted.images),
            ("robustBufferAccess2", wanted.buffers2),
            ("robustImageAccess2", wanted.images2),
            ("nullDescriptor", wanted.null_descriptors),
        ];
        for members in self.0.iter_mut().filter_map(members) {
            members.retain(|name, _| !all.contains(&(name, false)));
        }
        self
    }

    pub(super) fn set(&mut self, structure: &str, feature: &str) {
        self.0.retain(|it| it["sType"] != structure);
        self.0.push(json!({ "sType": structure, feature: 1 }));
    }
}

/// Reads the start of a version such as `1.3.239`.
pub(super) fn parse_version(text: &str) -> Option<[u32; 2]> {
    let mut numbers = text.split('.').map(str::parse);
    Some([numbers.next()?.ok()?, numbers.next()?.ok()?])
}

pub(super) fn core_features(version: [u32; 2]) -> Vec<&'static str> {
    let all = [
        ([1, 0], Features::CORE),
        ([1, 2], "VkPhysicalDeviceVulkan11Features"),
        ([1, 2], "VkPhysicalDeviceVulkan12Features"),
        ([1, 3], "VkPhysicalDeviceVulkan13Features"),
    ];
    all.into_iter().filter(|(since, _)| *since <= version).map(|(_, name)| name).collect()
}

fn words_of(extension: &str) -> Vec<&'static str> {
    lines_of("extension")
        .find(|(name, _)| *name == extension)
        .map_or(Vec::new(), |(_, words)| words)
}

/// The feature structures of `extension`, without those that [`core_features`] covers. Vulkan forbids having both.
pub(super) fn extension_features(
    extension: &str,
    version: [u32; 2],
) -> impl Iterator<Item = &'static str> + use<> {
    words_of(extension).into_iter().filter(|word| word.starts_with("Vk")).filter_map(move |word| {
        let (name, since) = word.split_once('@').unwrap_or((word, ""));
        parse_version(since).is_none_or(|since| since.max([1, 2]) > version).then_some(name)
    })
}

/// Adds `extension` and those that it needs to `enabled`, as far as they are among `offered`.
pub(super) fn enable(extension: &str, offered: &[String], enabled: &mut Vec<String>) {
    if offered.iter().any(|it| it == extension) && !enabled.iter().any(|it| it == extension) {
        enabled.push(extension.to_owned());
        for needed in words_of(extension) {
            enable(needed, offered, enabled);
        }
    }
}
