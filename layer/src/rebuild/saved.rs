//! Reads a pipeline that the layer saved, and says what is missing of it. The files may be a stranger's.

use super::derived;
use super::interface::Module;
use crate::capture::{Code, Program, TRANSIENT_FLAGS, structures};
use anyhow::{Context, Result, bail, ensure};
use ash::vk::{PipelineCreateFlags as Flags, ShaderStageFlags as Stage};
use serde_json::json;
use shaderdump_format::files::{self, MAX_DUMP_BYTES};
use shaderdump_format::pipeline::{Call, Description, stage_file};
use shaderdump_format::spirv;
use shaderdump_format::text::{decode, excerpt};
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// In a dump folder each file has a number of its own. Finds the file that differs from `wanted` only in that.
fn numbered(wanted: &Path) -> Option<PathBuf> {
    let label = |path: &Path| Some(path.file_name()?.to_str()?.split_once('-')?.1.to_owned());
    let mut all = wanted.with_file_name(".").read_dir().ok()?.flatten().map(|entry| entry.path());
    all.find(|path| label(path) == label(wanted))
}

/// Reads the description at `path` and the code of its stages.
///
/// `input` holds the code of the stage `label`, which by default is the pipeline's own input.
pub(super) fn read(path: &Path, input: &Path, label: Option<&str>) -> Result<Program> {
    let bytes = files::read(path, MAX_DUMP_BYTES)?;
    let parse = || Ok::<Description, anyhow::Error>(serde_json::from_str(&decode(&bytes)?)?);
    let mut description =
        parse().with_context(|| format!("{} is no saved pipeline", path.display()))?;
    ensure!(
        description.format <= shaderdump_format::VERSION,
        "{} is from a later shaderdump",
        path.display()
    );
    if let Some(label) = label {
        description.input = label.to_owned();
    }
    let labels = Vec::from_iter(description.stages.iter().map(|stage| stage.label.as_str()));
    ensure!(
        labels.contains(&description.input.as_str()),
        "it has no stage `{}`, only {}",
        excerpt(&description.input),
        excerpt(&labels.join(", "))
    );

    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let is_dump = name.split_once('-').is_some_and(|(number, _)| number.parse::<u32>().is_ok());
    let mut codes = Vec::new();
    for stage in &description.stages {
        ensure!(
            stage.hash.is_some(),
            "the driver was given no code for its {} stage",
            excerpt(&stage.label)
        );
        let file = if stage.label == description.input {
            input.to_owned()
        } else {
            path.with_file_name(stage_file(&name, &stage.label).context(
                "a stage has a bad label, or the file's name does not end in pipeline.json",
            )?)
        };
        let file = if is_dump && file != input { numbered(&file).unwrap_or(file) } else { file };
        codes.push(Some(Code::of(&files::read(&file, MAX_DUMP_BYTES)?)));
    }
    Ok(Program { description, codes, identified: Vec::new(), discards: false })
}

/// What the pipeline had that is not saved, as sentences.
pub(super) fn gaps(saved: &Description) -> Vec<String> {
    let mut layouts = vec![&*saved.layout];
    layouts.extend(saved.all_libraries().into_iter().filter_map(|it| it.layout.as_deref()));
    let sets = layouts.iter().flat_map(|layout| layout.sets.iter().flatten());
    let unsaved =
        layouts.iter().flat_map(|layout| &layout.unsaved).chain(sets.flat_map(|set| &set.unsaved));
    let unsaved = BTreeSet::from_iter(unsaved.chain(&saved.unsaved));
    let mut gaps = Vec::from_iter(
        unsaved.iter().map(|what| format!("it had {}, which is not saved", excerpt(what))),
    );
    if saved.call == Call::Graphics && saved.state.is_none() {
        gaps.push("its fixed-function state is not saved, so a plain one stands in".to_owned());
    }
    gaps
}

/// Gives a pipeline of the first releases, which saved no state and no libraries, a state that is derived from its code.
pub(super) fn upgrade(program: &mut Program) -> Result<()> {
    let saved = &program.description;
    let has = |stages: Stage| saved.stages.iter().any(|it| it.stage & stages.as_raw() != 0);
    let mut state = match saved.call {
        _ if saved.state.is_some() => return Ok(()),
        Call::Module | Call::Objects | Call::RayTracingNv => return Ok(()),
        Call::Compute => json!({ "sType": "VkComputePipelineCreateInfo" }),
        Call::Graphics if has(Stage::VERTEX | Stage::MESH_EXT) => {
            // A damaged module gets a state for no inputs and outputs.
            let interfaces = program.stages().map(|(stage, code)| {
                let bytes = code.map_or(&[][..], |code| &code.bytes);
                let words = spirv::words(bytes);
                let module = Module::read(bytes, &words).unwrap_or_default();
                let entry = module.entry_points.iter().find(|it| it.name == stage.entry);
                (
                    Stage::from_raw(stage.stage),
                    entry.and_then(|it| module.interface(it).ok()).unwrap_or_default(),
                )
            });
            derived::state(&Vec::from_iter(interfaces))?
        }
        Call::Graphics | Call::RayTracing => {
            bail!(
                "an earlier shaderdump saved too little of it; replay it in the application, as an override"
            )
        }
    };
    // The pipeline is built whole.
    let library_flags = Flags::LIBRARY_KHR
        | Flags::LINK_TIME_OPTIMIZATION_EXT
        | Flags::RETAIN_LINK_TIME_OPTIMIZATION_INFO_EXT;
    state["flags"] = ((saved.flags & !TRANSIENT_FLAGS) as u32 & !library_flags.as_raw()).into();
    let saved = &mut program.description;
    saved.state = Some(structures(&state));
    for stage in &mut saved.stages {
        stage.is_linked = false;
    }
    let layout = Arc::make_mut(&mut saved.layout);
    layout.flags = 0;
    for set in &mut layout.sets {
        set.get_or_insert_default();
    }
    Ok(())
}
