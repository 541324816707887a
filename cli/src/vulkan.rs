//! The command's side of the Vulkan layer: [`enable_layer`] for `run --vulkan`, and
//! [`PipelineBuilder`] for `replay --vulkan` and `reduce --vulkan`.
//!
//! The layer and the program `shaderdump-pipeline` hold the library with everything compiled in, so
//! they are built apart from the command, and have to be found on disk.

use crate::output_file::OutputFile;
use crate::process::{CommandLine, Environment, Interrupt, ScratchDir};
use crate::replay::{
    Companion, CompileStatus, Compiler, InputRoute, TestCase, Try, TryResult,
    mask_ids_and_positions, prepare_instrumented, run_instrumented,
};
use crate::term;
use anyhow::{Context, Result, bail};
use serde_json::json;
use shaderdump_format::files;
use shaderdump_format::names::attachment_file;
use shaderdump_format::pipeline::{
    BuildEvent, DESCRIPTION_FILE, DISABLE_LAYER, EVENTS_OPTION, StageLabel, StageLabels, stage_file,
};
use shaderdump_format::text::{decode, excerpt};
use shaderdump_store::Shader;
use std::collections::BTreeMap;
use std::env::consts::{DLL_PREFIX, DLL_SUFFIX, EXE_SUFFIX};
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

const BUILDER: &str = "shaderdump-pipeline";
const EVENTS_FILE: &str = "events.jsonl";
/// This differs from the installed layer's name, or else the loader might take either for the other.
const LAYER_NAME: &str = "VK_LAYER_SHADERDUMP_run";

/// Finds a `file` of the package `shaderdump-layer`. It looks beside this command, and then in
/// `subfolder` of each prefix that `layer/install` may have been given.
fn find_installed(file: &str, subfolder: &str) -> Result<PathBuf> {
    let mut folders = Vec::new();
    let own = std::env::current_exe().ok();
    if let Some(folder) = own.as_deref().and_then(Path::parent) {
        folders.push(folder.to_owned());
    }
    for program in [own, which::which(BUILDER).ok()].into_iter().flatten() {
        if let Some(prefix) = program.ancestors().nth(2) {
            folders.push(prefix.join(subfolder));
        }
    }
    if let Some(home) = std::env::home_dir() {
        folders.push(home.join(".local").join(subfolder));
    }
    folders.extend(["/usr/local", "/usr"].map(|prefix| Path::new(prefix).join(subfolder)));
    folders.dedup();
    if let Some(path) = folders.iter().map(|folder| folder.join(file)).find(|path| path.is_file()) {
        return Ok(path);
    }
    bail!(
        "{file} is not in {}. In a checkout of shaderdump, run `layer/install`, or \
         `cargo build --release -p shaderdump-layer` and put it beside this command",
        Vec::from_iter(folders.iter().map(|folder| folder.display().to_string())).join(", ")
    )
}

/// Makes a command that gets `environment` load the layer, without installing a manifest.
///
/// Returns the temporary folder that holds the manifest. Keep it until the command has ended.
pub fn enable_layer(environment: &mut Environment) -> Result<ScratchDir> {
    let library = find_installed(&format!("{DLL_PREFIX}shaderdump_layer{DLL_SUFFIX}"), "lib")?;
    let scratch = ScratchDir::new()?;
    let manifest = json!({
        "file_format_version": "1.1.2",
        "layer": {
            "name": LAYER_NAME,
            "type": "GLOBAL",
            "library_path": library.to_str().context("the layer's path is not UTF-8")?,
            "api_version": "1.4.0",
            "implementation_version": "1",
            "description": "shaderdump run --vulkan",
        },
    });
    scratch.write("layer.json", manifest.to_string().as_bytes())?;
    // The loader ignores `VK_ADD_LAYER_PATH` if `VK_LAYER_PATH` is set.
    let has_layer_path = std::env::var_os("VK_LAYER_PATH").is_some_and(|path| !path.is_empty());
    let search_path = if has_layer_path { "VK_LAYER_PATH" } else { "VK_ADD_LAYER_PATH" };
    put_first(environment, search_path, scratch.path("").as_os_str())?;
    put_first(environment, "VK_INSTANCE_LAYERS", LAYER_NAME.as_ref())?;
    // An installed copy of the layer would record every pipeline a second time.
    environment.set_other(DISABLE_LAYER, "1");
    Ok(scratch)
}

/// Puts `item` first in the list in the variable `name`. The loader separates the names of layers in
/// the same way as the system separates paths.
fn put_first(environment: &mut Environment, name: &str, item: &OsStr) -> Result<()> {
    let before = std::env::var_os(name).unwrap_or_default();
    let mut items = vec![PathBuf::from(item)];
    items.extend(
        std::env::split_paths(&before).filter(|it| !it.as_os_str().is_empty() && it != item),
    );
    environment.set_other(name, std::env::join_paths(items)?);
    Ok(())
}

/// A failure that the layer saved.
struct SavedPipeline {
    /// Its input is the code of the stage `input_label`.
    case: TestCase,
    /// The bytes of `pipeline.json`.
    description: Vec<u8>,
    input_label: String,
    /// The code of the other stages, by their labels.
    other_stages: BTreeMap<String, Vec<u8>>,
}

impl SavedPipeline {
    fn read(failure: &Shader) -> Result<Self> {
        let attachment = |name: &str| {
            let step = failure.steps.iter().find(|step| *step.name == *name);
            step.and_then(|step| step.file.as_ref()).map(|file| failure.read(file)).transpose()
        };
        let name = attachment_file(DESCRIPTION_FILE);
        let description = attachment(&name)?
            .context("the Vulkan layer did not save it, or was cut off before the driver got it")?;
        let labels: StageLabels = files::parse_record(&decode(&description)?)
            .with_context(|| format!("cannot read its {name}"))?;
        let mut other_stages = BTreeMap::new();
        for StageLabel { label } in labels.stages {
            if label != labels.input {
                let file = stage_file(&name, &label).context("a stage of it has a bad label")?;
                if let Some(code) = attachment(&file)? {
                    other_stages.insert(label, code);
                }
            }
        }
        let mut case = TestCase::of(failure)?;
        // The other stages were saved as the driver got them, so their overrides are applied already.
        case.overrides.clear();
        // The application's arguments are not those of `BUILDER`, which reports for itself what differs.
        (case.recorded_arguments, case.recorded_inputs, case.attachments) = Default::default();
        // An application may start a thread at any time. But `BUILDER` has no other work than the pipeline.
        let builder = format!("{BUILDER}{EXE_SUFFIX}");
        case.may_be_innocent = labels.had_other_state
            || failure
                .in_flight()
                .is_some_and(|it| ![BUILDER, &builder].contains(&&*it.record.exe));
        Ok(Self { case, description, input_label: labels.input, other_stages })
    }

    fn other_labels(&self) -> Vec<&str> {
        self.other_stages.keys().map(String::as_str).collect()
    }

    /// Makes the stage `label` the input, and the input one of the other stages.
    fn choose_input(&mut self, label: &str) -> Result<()> {
        if label == self.input_label {
            return Ok(());
        }
        let Some(code) = self.other_stages.remove(label) else {
            let all = [vec![self.input_label.as_str()], self.other_labels()].concat();
            bail!("it has no stage `{}`, only {}", excerpt(label), excerpt(&all.join(", ")));
        };
        let old_label = std::mem::replace(&mut self.input_label, label.to_owned());
        let old_code = std::mem::replace(&mut self.case.input, code);
        self.other_stages.insert(old_label, old_code);
        Ok(())
    }

    fn into_case(self) -> Result<TestCase> {
        let Self { mut case, description, input_label, other_stages } = self;
        if !other_stages.is_empty() {
            case.arguments = vec!["--stage".into(), input_label.into()];
        }
        case.companions.push(Companion { suffix: DESCRIPTION_FILE.to_owned(), bytes: description });
        for (label, bytes) in other_stages {
            let suffix = stage_file(DESCRIPTION_FILE, &label).context("a stage has a bad label")?;
            case.companions.push(Companion { suffix, bytes });
        }
        Ok(case)
    }
}

/// Builds saved pipelines on the local driver, with `shaderdump-pipeline`.
///
/// That program is instrumented like any other compiler, so its runs and failures are read in the
/// usual way. What only the program knows, it reports as [`BuildEvent`]s.
pub struct PipelineBuilder {
    program: PathBuf,
    /// The label of the stage that the user wants to shrink.
    stage: Option<String>,
    /// The user accepts a pipeline that is not wholly the saved one.
    allows_gaps: bool,
}

impl PipelineBuilder {
    pub fn find(stage: Option<&str>, allows_gaps: bool) -> Result<Self> {
        let program = find_installed(&format!("{BUILDER}{EXE_SUFFIX}"), "bin")?;
        Ok(Self { program, stage: stage.map(str::to_owned), allows_gaps })
    }

    /// Writes the rest of the pipeline beside `input`, and returns the command that builds it. With
    /// `events`, the command reports to that file.
    fn prepare(&self, case: &TestCase, input: &Path, events: Option<&Path>) -> Result<CommandLine> {
        let name = input.file_name().unwrap_or_default().to_string_lossy();
        let beside = |suffix: &str| input.with_file_name(format!("{name}.{suffix}"));
        for Companion { suffix, bytes } in &case.companions {
            OutputFile::new(&beside(suffix))?.write(bytes)?;
        }
        let mut words: Vec<OsString> = vec![self.program.clone().into()];
        if let Some(events) = events {
            words.extend([EVENTS_OPTION.into(), events.into()]);
        }
        words.extend_from_slice(&case.arguments);
        words.extend([beside(DESCRIPTION_FILE).into(), input.into()]);
        Ok(CommandLine::new(words))
    }
}

impl Compiler for PipelineBuilder {
    fn load(&self, failure: &Shader) -> Result<TestCase> {
        SavedPipeline::read(failure)?.into_case()
    }

    fn load_to_reduce(&self, failure: &Shader) -> Result<TestCase> {
        let mut pipeline = SavedPipeline::read(failure)?;
        if let Some(label) = &self.stage {
            pipeline.choose_input(label)?;
        } else if !pipeline.other_stages.is_empty() {
            term::note(format_args!(
                "shrinking the {} stage of {}; if the fault is in another, name it with --stage: {}",
                excerpt(&pipeline.input_label),
                excerpt(&pipeline.case.name),
                pipeline.other_labels().join(", ")
            ));
        }
        pipeline.into_case()
    }

    fn load_file(&self, _: &Path) -> Result<TestCase> {
        bail!("--vulkan needs a failure that the layer saved, as that has the pipeline's layout")
    }

    fn input_route(&self) -> InputRoute {
        InputRoute::File
    }

    fn prepare_command(&self, case: &TestCase, file: &Path) -> Result<CommandLine> {
        self.prepare(case, file, None)
    }

    fn prepare_try(
        &self,
        request: Try<'_>,
        scratch: &ScratchDir,
    ) -> Result<(CommandLine, Environment)> {
        let (copy, environment) = prepare_instrumented(request, self.input_route(), scratch)?;
        let events = scratch.write(EVENTS_FILE, b"")?;
        Ok((self.prepare(request.case, &copy, Some(&events))?, environment))
    }

    fn run(&self, request: Try<'_>, interrupt: &Interrupt) -> Result<TryResult> {
        let scratch = ScratchDir::new()?;
        let mut result = run_instrumented(self, request, &scratch, interrupt)?;
        let events = files::read(&scratch.path(EVENTS_FILE), files::MAX_DUMP_BYTES)?;
        add_events(&mut result, &events, self.allows_gaps);
        Ok(result)
    }
}

/// Adds to `result` what `shaderdump-pipeline` reported in `lines`.
fn add_events(result: &mut TryResult, lines: &[u8], allows_gaps: bool) {
    let (mut caveats, mut gaps) = (Vec::new(), Vec::new());
    let mut cause = format!("the driver {} before it was given the pipeline", result.ending);
    for event in BuildEvent::parse_lines(lines) {
        match event {
            BuildEvent::Caveat { text } => caveats.push(text),
            BuildEvent::Gap { text } => gaps.push(text),
            BuildEvent::DriverError { text } if result.diagnostic.is_none() => {
                result.diagnostic = Some(mask_ids_and_positions(&text));
            }
            BuildEvent::DriverError { .. } => {}
            // Caveats qualify the driver's answer, so a crash or a hang is described without them.
            BuildEvent::Finished => result.caveats.append(&mut caveats),
            BuildEvent::GaveUp { text } => {
                cause = text.lines().last().unwrap_or_default().to_owned()
            }
        }
    }
    if result.status == CompileStatus::NoRecord {
        result.status = CompileStatus::NotStarted(cause);
    }
    // A pipeline with gaps may be invalid, and then a healthy driver may crash on it.
    if !gaps.is_empty() && !allows_gaps {
        let (outcome, gaps) = (result.describe(), term::some_of(&gaps, 4));
        result.status = CompileStatus::NotStarted(format!(
            "{outcome}, but that proves nothing: {gaps}; if that cannot matter, give --allow-gaps"
        ));
        (result.symptoms, result.caveats) = Default::default();
    }
}
