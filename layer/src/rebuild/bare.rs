//! [`BarePipeline`]: modules that come with no layout and no state.

use super::derived;
use super::driver::{Adapter, Driver};
use super::interface::Module;
use crate::capture::{Code, Program, Stage, structures};
use anyhow::{Context, Result, ensure};
use ash::vk::ShaderStageFlags;
use serde::{Deserialize, Serialize};
use shaderdump_format::files::{self, MAX_DUMP_BYTES};
use shaderdump_format::pipeline::{Call, Robustness, StageInfo};
use shaderdump_format::spirv::words;
use std::path::PathBuf;

/// One compute entry point, or a vertex and a fragment entry point.
#[derive(Serialize, Deserialize)]
pub(super) struct BarePipeline {
    pub(super) name: String,
    pub(super) stages: Vec<BareStage>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct BareStage {
    pub(super) file: PathBuf,
    /// The position of the entry point among those of the module.
    pub(super) entry_point: usize,
    /// `VkShaderStageFlagBits`.
    pub(super) stage: u32,
}

impl BarePipeline {
    /// Creates a device that has what the modules need, and describes a pipeline for them.
    pub(super) fn derive(self, adapter: Adapter) -> Result<(Driver, Program)> {
        ensure!(adapter.version >= [1, 2], "{} lacks Vulkan 1.2", adapter.name);
        let (mut extensions, mut stages, mut interfaces) = (Vec::new(), Vec::new(), Vec::new());
        for BareStage { file, entry_point, stage } in &self.stages {
            let code = Code::of(&files::read(file, MAX_DUMP_BYTES)?);
            let words = words(&code.bytes);
            let module = Module::read(&code.bytes, &words)?;
            let entry = module.entry_points.get(*entry_point).context("its file has changed")?;
            derived::add_needs(&module, &adapter, &mut extensions)?;
            interfaces.push((ShaderStageFlags::from_raw(*stage), module.interface(entry)?));
            let info = StageInfo {
                stage: *stage,
                entry: entry.name.clone(),
                hash: Some(code.hash),
                ..StageInfo::default()
            };
            stages.push(Stage { info, code: Some(code), ..Stage::default() });
        }
        if let [(_, vertex), (_, fragment)] = &interfaces[..] {
            derived::check_match(vertex, fragment)?;
        }
        let (layout, state) = (
            derived::layout(&interfaces, &adapter.properties.limits)?,
            derived::state(&interfaces)?,
        );
        let features =
            adapter.with_all_features(&extensions)?.with_robustness(Robustness::default());
        let driver = adapter.create(extensions, features).context("cannot make a device for it")?;
        let call = if stages.len() == 1 { Call::Compute } else { Call::Graphics };
        let mut program = Program::new(call, stages, None, layout.into(), &driver.info);
        // `stats A B` pairs changed modules by their names and variants, so the variant has nothing of the code.
        let description = &mut program.description;
        let variant = Vec::from_iter(description.stages.iter().map(|it| &*it.entry)).join("+");
        (description.name, description.variant, description.state) =
            (self.name, Some(variant), Some(structures(&state)));
        Ok((driver, program))
    }
}
