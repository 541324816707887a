//! A try of a command that has the library in it.
//!
//! The command's `DIR` and `FAIL_DUMP_PATH` point into a scratch folder. Afterwards the runs and
//! failures in that folder say what happened, so nothing depends on what the command printed.
//!
//! The command may compile other shaders too, or ignore its input. So a compile counts as the input's
//! only if its hash, or the override that it took, says so. There is one exception, for a compiler
//! that trims or expands a file before it begins the shader. If no hash fits, the symptoms of a shader
//! with the file's name still count, but its success is only [`CompileStatus::OtherBytes`].

use super::case::{OverrideKey, TestCase};
use super::compiler::{CompileStatus, Compiler, InputRoute, Try, TryResult};
use super::settings::Deviations;
use super::symptom::Symptom;
use crate::process::{CommandLine, Ending, Environment, Interrupt, PassSelector, ScratchDir};
use anyhow::Result;
use shaderdump_format::hash::Hash;
use shaderdump_format::index::Outcome;
use shaderdump_format::names::input_file;
use shaderdump_store::{Failures, Run, Shader, Status, Warnings, paths};
use std::collections::BTreeSet;
use std::path::{MAIN_SEPARATOR, Path, PathBuf};
use std::time::Instant;

// The folders inside the scratch folder.
const INPUT: &str = "in";
const OVERRIDES: &str = "overrides";
const DUMPS: &str = "dumps";
const FAILURES: &str = "failures";

/// The user's own command. `{}` stands for the input, and without `{}` the input is an override.
pub struct InstrumentedCommand(pub CommandLine);

impl Compiler for InstrumentedCommand {
    fn load(&self, failure: &Shader) -> Result<TestCase> {
        TestCase::of(failure)
    }

    fn load_file(&self, path: &Path) -> Result<TestCase> {
        TestCase::of_file(path)
    }

    fn input_route(&self) -> InputRoute {
        if self.0.has_placeholder() { InputRoute::File } else { InputRoute::Override }
    }

    fn prepare_command(&self, _: &TestCase, file: &Path) -> Result<CommandLine> {
        Ok(self.0.filled(file))
    }

    fn run(&self, request: Try<'_>, interrupt: &Interrupt) -> Result<TryResult> {
        let command_for = |file: &Path| self.prepare_command(request.case, file);
        run_instrumented(request, self.input_route(), &ScratchDir::new()?, interrupt, command_for)
    }
}

/// Makes a try in `scratch`. `command_for` gets the path of the input's copy, and returns what to run.
pub fn run_instrumented(
    request: Try<'_>,
    route: InputRoute,
    scratch: &ScratchDir,
    interrupt: &Interrupt,
    command_for: impl FnOnce(&Path) -> Result<CommandLine>,
) -> Result<TryResult> {
    let Try { case, input, skip, file_name, timeout } = request;
    let file_name = file_name.map_or_else(|| case.file_name(), str::to_owned);
    let copy = scratch.write(Path::new(INPUT).join(file_name), input)?;

    let mut environment = case.settings.environment(skip);
    write_overrides(request, route, scratch, &mut environment)?;
    // A compile is in the index only if some dump type is on, and this one writes next to nothing.
    environment.set_for_any_prefix("DUMP", "all:off,dbg_msg_text");
    environment.set_for_any_prefix("DIR", scratch.path(DUMPS));
    environment.set_for_any_prefix("FAIL_DUMP_PATH", scratch.path(FAILURES));
    environment.set_for_any_prefix("PER_PROCESS", "on");
    environment.set_for_any_prefix("MAX_BYTES", "off");
    environment.set_for_any_prefix("PASSES", "off");

    let command = command_for(&copy)?;
    let start = Instant::now();
    let (ending, output) = scratch.run(&command, &environment, timeout, interrupt)?;
    let took = start.elapsed();

    let records = Records::read(scratch)?;
    let all = Vec::from_iter(records.shaders());
    let (ours, status) = find_compiles(&all, request, route);
    let is_ours = |shader: &Shader| ours.iter().any(|ours| std::ptr::eq(*ours, shader));
    let ended_well = |shader: &Shader| shader.status == Status::Ok;
    let deviations = match records.runs.iter().find(|run| run.shaders.iter().any(is_ours)) {
        Some(run) => case.settings.deviations(&run.files.record.settings),
        None => Deviations::default(),
    };
    Ok(TryResult {
        ending,
        took,
        output,
        status: if ours.iter().all(|it| ended_well(it)) {
            status
        } else {
            CompileStatus::Unfinished
        },
        symptoms: ours.iter().flat_map(|shader| symptoms_of(shader, ending)).collect(),
        diagnostic: None,
        passes: optional_passes(&ours),
        deviations,
        caveats: Vec::from_iter(doubt_about_identity(&ours, case, route)),
        took_override: ours.iter().any(|shader| shader.has_overridden_input()),
        others_failed: all.iter().any(|shader| !ended_well(shader) && !is_ours(shader)),
        others_in_flight: records
            .failures
            .iter()
            .any(|it| it.in_flight().is_some() && !is_ours(it)),
        prefix: records.prefix().cloned(),
    })
}

/// Writes the overrides of the case, and the input too if that is its `route`.
///
/// The library applies an override to the shaders that `SHADERS` chooses, or to the shader whose hash
/// names the override's folder.
fn write_overrides(
    Try { case, input, .. }: Try<'_>,
    route: InputRoute,
    scratch: &ScratchDir,
    environment: &mut Environment,
) -> Result<()> {
    let mut folder = PathBuf::from(OVERRIDES);
    match route {
        InputRoute::File => {
            environment.set_for_any_prefix("SHADERS", "off");
            if case.overrides.is_empty() {
                return Ok(());
            }
            folder.push(Hash::of_shader(input, case.variant.as_deref()).to_string());
        }
        InputRoute::Override => {
            environment.set_for_any_prefix("SHADERS", case.shader_filter());
            scratch.write(folder.join(input_file(&case.extension)), input)?;
        }
    }
    environment.set_for_any_prefix("OVERRIDE_PATH", scratch.path(OVERRIDES));
    for (path, bytes) in &case.overrides {
        scratch.write(folder.join(path), bytes)?;
    }
    Ok(())
}

/// What the library wrote during one try.
struct Records {
    runs: Vec<Run>,
    /// Saved failures, and compiles that did not end.
    failures: Vec<Shader>,
}

impl Records {
    fn read(scratch: &ScratchDir) -> Result<Self> {
        // A killed process may leave a damaged record. That proves nothing, and is passed over.
        let ignored = &mut Warnings::default();
        let mut runs = Vec::new();
        if scratch.path(DUMPS).is_dir() {
            for run in paths::runs_in(&scratch.path(DUMPS), ignored)? {
                if let Some(run) = ignored.unless_damaged(run.load())? {
                    runs.push(run);
                }
            }
        }
        let mut failures = Vec::new();
        if scratch.path(FAILURES).is_dir() {
            failures = Failures::open(&scratch.path(FAILURES), ignored)?.into_shaders();
        }
        // Each try has another scratch folder, whose name must not make two errors differ.
        let folder = format!("{}{MAIN_SEPARATOR}", scratch.path(INPUT).display());
        for shader in failures.iter_mut().chain(runs.iter_mut().flat_map(|run| &mut run.shaders)) {
            for failed in shader.failure.as_deref_mut().into_iter().chain(&mut shader.later_errors)
            {
                failed.error = failed.error.replace(&folder, "");
            }
        }
        Ok(Self { runs, failures })
    }

    /// A compile that failed comes twice: from the failure folder, and from its run.
    fn shaders(&self) -> impl Iterator<Item = &Shader> {
        self.failures.iter().chain(self.runs.iter().flat_map(|run| &run.shaders))
    }

    /// The prefix of the compiler's own variables.
    fn prefix(&self) -> Option<&String> {
        if let Some(run) = self.runs.first() {
            return Some(&run.files.record.prefix);
        }
        self.failures.iter().find_map(|shader| match shader.saved() {
            Some(saved) => Some(&saved.record.prefix),
            None => Some(&shader.in_flight()?.record.prefix),
        })
    }
}

/// Returns the compiles among `all` that best fit the input of the try, and the status that they
/// stand for if they all ended well.
fn find_compiles<'a>(
    all: &[&'a Shader],
    Try { case, input, .. }: Try<'_>,
    route: InputRoute,
) -> (Vec<&'a Shader>, CompileStatus) {
    let is_hash_of = |shader: &Shader, input: &[u8]| {
        shader.hash == Hash::of_shader(input, shader.variant.as_deref())
    };
    let has_input = |shader: &Shader| {
        if shader.has_overridden_input() {
            case.override_key == OverrideKey::Hash(shader.hash) || shader.name == case.name
        } else {
            is_hash_of(shader, input)
        }
    };
    // A command that ignores `{}` may compile the original file, which must not pass for `input`.
    let has_name = |shader: &Shader| {
        route == InputRoute::File
            && case.could_be_called(&shader.name)
            && !is_hash_of(shader, &case.input)
    };
    // A plain file has no symptom, and no variant to keep to.
    let has_variant = |shader: &Shader| case.symptom.is_none() || shader.variant == case.variant;
    type Filter<'f> = &'f dyn Fn(&Shader) -> bool;
    let best_first: [(Filter<'_>, _); 4] = [
        (&|it| has_input(it) && has_variant(it), CompileStatus::Compiled),
        (&has_input, CompileStatus::OtherVariants),
        (&|it| has_name(it) && has_variant(it), CompileStatus::OtherBytes),
        (&has_name, CompileStatus::OtherBytes),
    ];
    for (fits, status) in best_first {
        let found = Vec::from_iter(all.iter().copied().filter(|shader| fits(shader)));
        if !found.is_empty() {
            return (found, status);
        }
    }
    match BTreeSet::from_iter(all.iter().map(|shader| (&shader.name, shader.hash))).len() {
        0 => (Vec::new(), CompileStatus::NoRecord),
        count => (Vec::new(), CompileStatus::OtherShaders { count, route }),
    }
}

/// All shaders that are built in memory have the same empty input, so only its first IR shows that one of
/// `ours` is the shader that failed. An empty file is known by its name.
fn doubt_about_identity(ours: &[&Shader], case: &TestCase, route: InputRoute) -> Option<String> {
    let is_the_one = |shader: &&Shader| {
        (case.first_ir.is_some() && shader.first_ir() == case.first_ir)
            || (route == InputRoute::File && shader.name.ends_with(&case.file_name()))
    };
    if !case.input.is_empty() || ours.is_empty() || ours.iter().any(is_the_one) {
        return None;
    }
    Some("it has no input, and no first IR shows that this is the shader that failed".to_owned())
}

fn symptoms_of(shader: &Shader, ending: Ending) -> Vec<Symptom> {
    // Later errors count if they are in parts, since threads decide which part fails first.
    let in_parts = shader.later_errors.iter().filter(|later| later.step.part.is_some());
    let errors = shader.failure.as_deref().into_iter().chain(in_parts);
    let mut symptoms = Vec::from_iter(errors.map(Symptom::of_error));
    if let Some(compile) = shader.in_flight() {
        symptoms.push(Symptom::of_unfinished(compile, Some(ending)));
    }
    symptoms
}

/// The optional passes of `compiles` that were not skipped and did not fail, each once.
fn optional_passes(compiles: &[&Shader]) -> Vec<PassSelector> {
    let ran = compiles.iter().flat_map(|shader| shader.passes()).filter(|pass| {
        pass.optional && !matches!(pass.outcome, Some(Outcome::Skipped | Outcome::Failed))
    });
    PassSelector::distinct(ran.map(PassSelector::of))
}
