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
use super::compiler::{BatchMember, CompileStatus, Compiler, InputRoute, Try, TryResult};
use super::settings::Deviations;
use super::symptom::Symptom;
use crate::process::{CommandLine, Ending, Environment, Interrupt, PassSelector, ScratchDir};
use crate::stock::SavedBuild;
use anyhow::{Context, Result, bail, ensure};
use shaderdump_format::arguments::ArgumentChanges;
use shaderdump_format::hash::Hash;
use shaderdump_format::index::Outcome;
use shaderdump_format::names::input_file;
use shaderdump_format::records::Host;
use shaderdump_format::text::{excerpt, mask_secrets};
use shaderdump_store::{ExitLine, Failures, JobEnding, Run, Shader, Status, Warnings, paths};
use std::collections::{BTreeSet, HashSet};
use std::ffi::OsStr;
use std::path::{MAIN_SEPARATOR, Path, PathBuf};
use std::time::{Duration, Instant};

// The folders inside the scratch folder.
const INPUT: &str = "in";
const BATCH: &str = "batch";
const OVERRIDES: &str = "overrides";
const DUMPS: &str = "dumps";
const FAILURES: &str = "failures";

/// More than the records of a try take, apart from the copies of its input.
const RECORD_ROOM_BYTES: usize = 256 << 10;

/// The user's own command. `{}` stands for the input, and without `{}` the input is an override.
pub struct InstrumentedCommand(pub CommandLine);

impl Compiler for InstrumentedCommand {
    fn load(&self, failure: &Shader) -> Result<TestCase> {
        ensure!(
            SavedBuild::of(failure).is_none(),
            "it is the failure of a stock compiler; choose those alone with --shader, or give --recorded-arguments"
        );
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

    fn takes_several_inputs(&self) -> bool {
        self.0.takes_several_files()
    }

    fn prepare_try(
        &self,
        request: Try<'_>,
        scratch: &ScratchDir,
    ) -> Result<(CommandLine, Environment)> {
        let (copy, environment) = prepare_instrumented(request, self.input_route(), scratch)?;
        // `dies_without_input` tries another input in place of the saved one.
        let with_headers = (request.case.with_headers.as_deref()).filter(|it| {
            it.files.len() > 1 && request.input == request.case.input && self.0.can_take(&it.own)
        });
        let Some(batch) = request.batch.or(with_headers) else {
            return Ok((self.0.filled(&copy), environment));
        };
        if let Some(odd) =
            batch.arguments.iter().chain([&batch.own]).find(|it| !self.0.can_take(it))
        {
            bail!("a script cannot be given the path {}", excerpt(&odd.to_string_lossy()));
        }
        for (path, bytes) in &batch.files {
            scratch.write(Path::new(BATCH).join(path), bytes)?;
        }
        let arguments =
            Vec::from_iter(batch.arguments.iter().map(|it| scratch.path(BATCH).join(it)));
        Ok((self.0.filled_with_all(&arguments, &scratch.path(BATCH).join(&batch.own)), environment))
    }

    fn run(&self, request: Try<'_>, interrupt: &Interrupt) -> Result<TryResult> {
        run_instrumented(self, request, &ScratchDir::new()?, interrupt)
    }
}

/// Writes the input and the overrides into `scratch`. Returns the path of the input's copy, and the
/// variables for the command.
pub fn prepare_instrumented(
    request: Try<'_>,
    route: InputRoute,
    scratch: &ScratchDir,
) -> Result<(PathBuf, Environment)> {
    let Try { case, input, skip, .. } = request;
    let copy = scratch.write(Path::new(INPUT).join(copy_name(request)), input)?;

    let mut environment = case.settings.environment(skip);
    write_overrides(request, route, scratch, &mut environment)?;
    record_into(scratch, &mut environment);
    Ok((copy, environment))
}

/// Makes the library write into `scratch`, and nowhere else.
pub(super) fn record_into(scratch: &ScratchDir, environment: &mut Environment) {
    // A compile is in the index only if some dump type is on, and this one writes next to nothing.
    environment.set_for_any_prefix("DUMP", "all:off,dbg_msg_text");
    environment.set_for_any_prefix("DIR", scratch.path(DUMPS));
    environment.set_for_any_prefix("FAIL_DUMP_PATH", scratch.path(FAILURES));
    environment.set_for_any_prefix("PER_PROCESS", "on");
    environment.set_for_any_prefix("MAX_BYTES", "off");
    environment.set_for_any_prefix("PASSES", "off");
}

/// Whether the library has begun a shader since [`record_into`].
pub(super) fn has_recorded(scratch: &ScratchDir) -> Result<bool> {
    Ok(Records::read(scratch)?.shaders().next().is_some())
}

fn copy_name(request: Try<'_>) -> PathBuf {
    request.file_name.map_or_else(|| request.case.file_name().into(), PathBuf::from)
}

/// Makes a try in `scratch`, with a `compiler` that prepares it by [`prepare_instrumented`].
pub fn run_instrumented(
    compiler: &dyn Compiler,
    request: Try<'_>,
    scratch: &ScratchDir,
    interrupt: &Interrupt,
) -> Result<TryResult> {
    let (case, route) = (request.case, compiler.input_route());
    let (command, environment) = compiler.prepare_try(request, scratch)?;
    let start = Instant::now();
    let (ending, output) = scratch.run(&command, &environment, request.timeout, interrupt)?;
    let took = start.elapsed();
    ensure_room(scratch, request.input)?;

    let records = Records::read(scratch)?;
    let all = Vec::from_iter(records.shaders());
    let (ours, status) = find_compiles(&all, request, route);
    let is_ours = |shader: &Shader| ours.iter().any(|ours| std::ptr::eq(*ours, shader));
    let ended_well = |shader: &Shader| shader.status == Status::Ok;
    let mut symptoms = Vec::from_iter(ours.iter().flat_map(|it| symptoms_of(it, ending, &output)));
    let has_exited = |shader: &&Shader| {
        let pid = shader.in_flight().map(|compile| compile.record.pid);
        records
            .runs
            .iter()
            .any(|run| Some(run.files.record.host.pid) == pid && run.exit_line == ExitLine::Present)
    };
    if ours.iter().any(has_exited) {
        symptoms.iter_mut().for_each(Symptom::note_exit);
    }
    for symptom in &mut symptoms {
        symptom.remove_folder(&format!("{}{MAIN_SEPARATOR}", scratch.path(INPUT).display()));
        let working_folder = scratch.path(BATCH).join(case.recorded_inputs.mirrored_folder());
        symptom.remove_folder(&working_folder.join("").display().to_string());
        symptom.remove_folder(&scratch.path(BATCH).display().to_string());
    }
    let (mut deviations, mut arguments) = (Deviations::default(), ArgumentChanges::default());
    let mut caveats = Vec::from_iter(doubt_about_identity(&ours, case, route));
    let (copy, mut together, mut is_elsewhere) = (copy_name(request), Vec::new(), false);
    let changes_in = |run: &Run| {
        let Host { command_line, working_folder, .. } = &run.files.record.host;
        case.recorded_arguments.changes_in(
            command_line,
            working_folder.as_ref(),
            &copy.to_string_lossy(),
        )
    };
    // A script may compile the input once for each set of arguments that the failure has had.
    let our_runs = records.runs.iter().filter(|run| run.shaders.iter().any(is_ours));
    if let Some(run) = our_runs.min_by_key(|run| changes_in(run).count()) {
        let record = &run.files.record;
        deviations = case.settings.deviations(&record.settings);
        let command_line = &record.host.command_line;
        // The tries of the input alone have compared the arguments.
        if request.batch.is_none() {
            arguments = changes_in(run);
        }
        let had_other_work = case.may_be_innocent || case.recorded_arguments.inputs().len() > 1;
        if had_other_work && route == InputRoute::Override {
            arguments.missing.extend(case.recorded_arguments.inputs_missing_from(command_line));
        }
        // The command's own ending is known. A script or a pipe may hide that of the compiler.
        let is_the_command = *command_line == mask_secrets(command.words());
        let may_have_died = run.exit_line == ExitLine::Missing && !is_the_command;
        if may_have_died && ending.is_good() && route == InputRoute::File {
            caveats.push(JobEnding::ExitMissing.to_string());
        }
        together = members_of(request, run, is_ours);
        is_elsewhere = route == InputRoute::Override && !case.has_files_of(&record.host);
    }
    Ok(TryResult {
        ending,
        took,
        compile_time: Duration::from_nanos(
            ours.iter().map(|it| it.ns + it.dump_ns).max().unwrap_or(0),
        ),
        output,
        status: if ours.iter().all(|it| ended_well(it)) {
            status
        } else {
            CompileStatus::Unfinished
        },
        symptoms,
        diagnostic: None,
        passes: optional_passes(&ours),
        deviations,
        arguments,
        other_attachments: other_attachments(&ours, case),
        caveats,
        together,
        is_elsewhere,
        took_override: ours.iter().any(|shader| shader.has_overridden_input()),
        others_failed: all.iter().any(|shader| !ended_well(shader) && !is_ours(shader)),
        others_in_flight: records
            .failures
            .iter()
            .any(|it| it.in_flight().is_some() && !is_ours(it)),
        prefix: records.prefix().cloned(),
        code: None,
    })
}

/// The shaders of `run`, unless its process was given only some of `batch`.
fn members_of(
    Try { case, batch, .. }: Try<'_>,
    run: &Run,
    is_ours: impl Fn(&Shader) -> bool,
) -> Vec<BatchMember> {
    let words = run.files.record.host.command_line.iter();
    let given = HashSet::<&OsStr>::from_iter(words.filter_map(|word| Path::new(word).file_name()));
    let mut names = batch.iter().flat_map(|it| &it.arguments).filter_map(|it| it.file_name());
    if !names.all(|name| given.contains(name)) {
        return Vec::new();
    }
    let mut shaders = Vec::from_iter(&run.shaders);
    shaders.sort_by_key(|shader| shader.id);
    Vec::from_iter(shaders.into_iter().map(|shader| BatchMember {
        file_name: Path::new(&shader.name).file_name().unwrap_or_default().display().to_string(),
        hash: if is_ours(shader) && shader.has_overridden_input() {
            case.input_hash()
        } else {
            shader.hash
        },
        other_shaders: shader.other_shaders,
        is_input: is_ours(shader),
        error: (shader.status != Status::Ok).then(|| shader.ending()),
    }))
}

/// Fails if the disk is full. The library goes on without the records that it cannot write, which would
/// make a failure look like another one or like none. It also removes what it could not finish, so a
/// small write may succeed again by now.
pub(super) fn ensure_room(scratch: &ScratchDir, input: &[u8]) -> Result<()> {
    let context = || {
        let folder = std::env::temp_dir();
        format!("a try may have lost its records; make room in {}, or set TMPDIR", folder.display())
    };
    scratch.write("room", &vec![0; RECORD_ROOM_BYTES + 2 * input.len()]).with_context(context)?;
    Ok(())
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
    request: Try<'_>,
    route: InputRoute,
) -> (Vec<&'a Shader>, CompileStatus) {
    let (Try { case, input, .. }, copy_name) = (request, copy_name(request));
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
        let name = Path::new(&shader.name).file_name().unwrap_or_default().to_string_lossy();
        let names = [copy_name.file_name(), copy_name.file_stem()];
        route == InputRoute::File
            && names.into_iter().flatten().any(|it| it.to_string_lossy() == name)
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
        let mut found = Vec::from_iter(all.iter().copied().filter(|shader| fits(shader)));
        // Another file of a batch may have the same bytes, and other headers.
        let is_own_file = |it: &&Shader| {
            let name = Path::new(&it.name);
            request
                .batch
                .is_some_and(|batch| name.ends_with(&batch.own) || batch.own.ends_with(name))
        };
        if found.iter().any(is_own_file) {
            found.retain(is_own_file);
        }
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

/// The saved attachments of `case` that `ours` attached with other bytes. One that is not attached at all
/// proves nothing, since a host may attach a file only once it has failed.
fn other_attachments(ours: &[&Shader], case: &TestCase) -> Vec<String> {
    let mut others = Vec::new();
    for (name, saved) in &case.attachments {
        let attached = ours.iter().flat_map(|shader| &shader.attached);
        let hashes =
            Vec::from_iter(attached.filter(|(it, _)| **it == **name).map(|(_, hash)| hash));
        if !hashes.is_empty() && !hashes.contains(&saved) {
            others.push(name.clone());
        }
    }
    others
}

fn symptoms_of(shader: &Shader, ending: Ending, output: &str) -> Vec<Symptom> {
    // Later errors count if they are in parts, since threads decide which part fails first.
    let in_parts = shader.later_errors.iter().filter(|later| later.step.part.is_some());
    let errors = shader.failure.as_deref().into_iter().chain(in_parts);
    let mut symptoms =
        Vec::from_iter(errors.map(|failed| Symptom::of_error(shader, failed, output)));
    if let Some(compile) = shader.in_flight() {
        symptoms.push(Symptom::of_unfinished(compile, Some(ending), output));
    }
    symptoms
}

/// The optional passes of `compiles` that were not skipped and did not fail, each once.
fn optional_passes(compiles: &[&Shader]) -> Vec<PassSelector> {
    let ran = compiles.iter().flat_map(|shader| shader.passes()).filter(|pass| {
        pass.optional && !matches!(pass.outcome, Some(Outcome::Skipped | Outcome::Failed))
    });
    let mut passes = PassSelector::distinct(ran.map(PassSelector::of));
    // With no part, a selector would skip that run in every part too.
    if compiles.iter().any(|shader| !shader.parts.is_empty()) {
        for pass in &mut passes {
            pass.0.part.get_or_insert_default();
        }
    }
    passes
}
