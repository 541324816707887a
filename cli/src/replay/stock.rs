//! A try of a stock compiler: a command that leaves no record, and is known only by how it ends.
//!
//! Each try writes the case's [`Build`] into a scratch folder, and runs the compiler there. If the compiler
//! succeeds, the user's checker judges what it wrote.

use super::case::{StockCase, TestCase};
use super::compiler::{CompileStatus, Compiler, InputRoute, Try, TryResult};
use super::instrumented::{ensure_room, has_recorded, record_into};
use super::symptom::Symptom;
use crate::process::{
    CommandLine, Ending, Environment, Interrupt, SHARED_PREFIX, ScratchDir, Script,
};
use crate::stock::{
    Build, Role, SavedBuild, TypedBuild, errors_in, is_about_a_missing_file, script_folder,
};
use anyhow::{Context, Result, bail, ensure};
use regex::Regex;
use shaderdump_format::arguments::RecordedArguments;
use shaderdump_format::files;
use shaderdump_format::text::{command_line, excerpt};
use shaderdump_store::Shader;
use std::ffi::OsString;
use std::path::{MAIN_SEPARATOR, Path, PathBuf};
use std::time::{Duration, Instant};

const BUILD: &str = "build";
/// No compiler accepts this, in any language.
const NO_SHADER: &[u8] = b"\n)} no shader {(\n";

/// Where the arguments for a saved failure come from.
#[derive(Clone)]
pub enum RecordedUse {
    /// The failure's record, after these words of the user's.
    Arguments(Vec<String>),
    /// These words of the user's, with `{}` for the input.
    SourcesOnly(Vec<String>),
}

#[derive(Clone)]
pub struct StockCommand {
    /// With a `{}` in it, this is a whole script. It then gets only the input, and runs in a [`script_folder`].
    pub program: Vec<String>,
    pub recorded_use: RecordedUse,
    pub checker: Option<Script>,
    /// The file for the checker, if no argument names the output.
    pub unnamed_output: Option<PathBuf>,
    /// The user's `--match`.
    pub pattern: Option<Regex>,
}

/// What a first run shows of a command.
pub struct Probe {
    pub ending: Ending,
    pub output: String,
    /// The files that it made or changed in the build's folder.
    pub written: Vec<PathBuf>,
    /// The compiler has shaderdump in it after all.
    pub is_instrumented: bool,
}

impl StockCommand {
    pub fn new(program: Vec<String>) -> Self {
        let recorded_use = RecordedUse::Arguments(Vec::new());
        Self { program, recorded_use, checker: None, unnamed_output: None, pattern: None }
    }

    /// For saved failures. `command` is the user's.
    pub fn for_saved(command: &[OsString], uses_recorded_arguments: bool) -> Result<Self> {
        let (program, words) = TypedBuild::split(command, &std::env::current_dir()?)?;
        ensure!(
            !uses_recorded_arguments || words.iter().all(|word| !word.contains("{}")),
            "the recorded arguments name the input, so leave out {{}}"
        );
        let recorded_use = match uses_recorded_arguments {
            true => RecordedUse::Arguments(words),
            false => RecordedUse::SourcesOnly(words),
        };
        Ok(Self { recorded_use, ..Self::new(program) })
    }

    pub fn is_script(&self) -> bool {
        self.program.iter().any(|word| word.contains("{}"))
    }

    /// The command that compiles `build`, whose files are in `folder`.
    pub fn command(&self, build: &Build, folder: &Path) -> CommandLine {
        let program = self.program.iter().map(OsString::from);
        let command = if self.is_script() {
            CommandLine::new(program.collect()).filled(&folder.join(build.input()))
        } else {
            let words = program.chain(build.words().into_iter().map(OsString::from));
            CommandLine::new(words.collect()).in_folder(folder.to_owned())
        };
        command.keeping_output(self.pattern.clone())
    }

    /// The file that gets the code, if that is known.
    pub fn output_of<'a>(&'a self, build: &'a Build) -> Option<&'a Path> {
        self.unnamed_output.as_deref().or(build.paths(Role::Output).last())
    }

    /// Compiles `build` once, with no checker.
    pub fn probe(&self, build: &Build, timeout: Duration, interrupt: &Interrupt) -> Result<Probe> {
        let scratch = ScratchDir::new()?;
        let (command, environment) = self.prepare(build, &scratch)?;
        let (ending, output) = scratch.run(&command, &environment, timeout, interrupt)?;
        let folder = scratch.path(BUILD);
        let mut written = Vec::from_iter(files::names(&folder)?.into_iter().map(PathBuf::from));
        written.retain(|name| !build.files.contains_key(name) && folder.join(name).is_file());
        for (path, bytes) in &build.files {
            if files::read(&folder.join(path), files::MAX_DUMP_BYTES)
                .is_ok_and(|now| now != **bytes)
            {
                written.push(path.clone());
            }
        }
        Ok(Probe { ending, output, written, is_instrumented: has_recorded(&scratch)? })
    }

    /// Compiles `build`, and returns the code if that succeeds.
    pub fn compile(
        &self,
        build: &Build,
        timeout: Duration,
        interrupt: &Interrupt,
    ) -> Result<Option<Vec<u8>>> {
        let scratch = ScratchDir::new()?;
        let (command, environment) = self.prepare(build, &scratch)?;
        let (ending, _) = scratch.run(&command, &environment, timeout, interrupt)?;
        Ok(self.code_in(build, &scratch).filter(|_| ending.is_good()))
    }

    fn prepare(&self, build: &Build, scratch: &ScratchDir) -> Result<(CommandLine, Environment)> {
        let mut environment = Environment::inherited(SHARED_PREFIX);
        record_into(scratch, &mut environment);
        let mut command = self.command(build, &build.write(scratch, BUILD)?);
        if self.is_script() {
            command = command.in_folder(script_folder(&self.program, scratch)?);
        }
        Ok((command, environment))
    }

    fn code_in(&self, build: &Build, scratch: &ScratchDir) -> Option<Vec<u8>> {
        let code =
            files::read(&scratch.path(BUILD).join(self.output_of(build)?), files::MAX_DUMP_BYTES);
        code.ok().filter(|code| !code.is_empty())
    }

    /// Why an exit with 0 is no proof that `build` was compiled, if it is none.
    fn doubt(
        &self,
        build: &Build,
        scratch: &ScratchDir,
        request: Try<'_>,
        interrupt: &Interrupt,
    ) -> Result<Option<String>> {
        if let Some(output) = self.output_of(build) {
            let doubt = format!("the command exits with 0, but writes no {}", output.display());
            return Ok(self.code_in(build, scratch).is_none().then_some(doubt));
        }
        // Only a saved failure can be called fixed.
        if request.case.symptom.is_none() || request.input != request.case.input {
            return Ok(None);
        }
        let broken = request.case.build_with(NO_SHADER).context("the case has no build")?;
        let takes_anything = self.probe(&broken, request.timeout, interrupt)?.ending.is_good();
        Ok(takes_anything.then(|| "the command exits with 0 whatever its input is".to_owned()))
    }
}

/// The words of `build` that a try must have too, after a stand-in for the program.
fn compared_words(build: &Build) -> Vec<String> {
    let arguments = build.arguments.iter().filter(|it| it.role != Role::IncludeFolder);
    [String::new()].into_iter().chain(arguments.flat_map(|it| it.words())).collect()
}

impl Compiler for StockCommand {
    fn load(&self, failure: &Shader) -> Result<TestCase> {
        let saved = SavedBuild::of(failure)
            .context("it was saved by shaderdump inside a compiler, and has no recorded build")?;
        let recorded = saved.recorded()?;
        let build = match &self.recorded_use {
            RecordedUse::Arguments(first) => SavedBuild::after_words(recorded.clone(), first)?,
            RecordedUse::SourcesOnly(words) if words.iter().any(|word| word.contains("{}")) => {
                saved.with_arguments(&recorded, words)?
            }
            RecordedUse::SourcesOnly(_) => bail!(
                "give the compiler's arguments, with {{}} for the input; or give --recorded-arguments, if you trust these: {}",
                excerpt(&command_line(&[], &saved.record.arguments))
            ),
        };
        let input = build.input().to_owned();
        let lacking = saved.lacking_in(&recorded, &self.program, &build);
        let mut case = TestCase::of(failure)?.with_build(build, &input);
        case.stock = case.stock.map(|stock| StockCase { lacking, ..stock });
        case.attachments.clear();
        // The build holds all inputs and headers.
        (case.recorded_inputs, case.unsaved) = Default::default();
        case.was_edited = saved.was_edited()?;
        let recorded = compared_words(&recorded);
        case.recorded_arguments = RecordedArguments::of(&recorded, &case.name, &case.extension);
        Ok(case)
    }

    fn load_file(&self, path: &Path) -> Result<TestCase> {
        bail!("{} is no saved failure, so it has no recorded arguments", path.display())
    }

    fn input_route(&self) -> InputRoute {
        InputRoute::File
    }

    /// Many a compiler crashes on any broken module.
    fn needs_same_invalidity(&self) -> bool {
        true
    }

    fn prepare_command(&self, case: &TestCase, file: &Path) -> Result<CommandLine> {
        let build = case.build_with(&case.input).context("the case has no build")?;
        Ok(self.command(&build, files::folder_of(file)))
    }

    fn prepare_try(
        &self,
        request: Try<'_>,
        scratch: &ScratchDir,
    ) -> Result<(CommandLine, Environment)> {
        self.prepare(
            &request.case.build_with(request.input).context("the case has no build")?,
            scratch,
        )
    }

    fn run(&self, request: Try<'_>, interrupt: &Interrupt) -> Result<TryResult> {
        let build = request.case.build_with(request.input).context("the case has no build")?;
        let (scratch, start) = (ScratchDir::new()?, Instant::now());
        let (command, environment) = self.prepare(&build, &scratch)?;
        let (ending, output) = scratch.run(&command, &environment, request.timeout, interrupt)?;
        ensure_room(&scratch, request.input)?;
        let mut result = TryResult::new(ending, start.elapsed(), output, CompileStatus::Compiled);
        let input = build.input().to_string_lossy();
        result.arguments = request.case.recorded_arguments.changes_in(
            &compared_words(&build),
            &scratch.path(BUILD),
            &input,
        );
        // A saved build has all its includes, so a further path can only bring other files.
        result.arguments.added.append(&mut result.arguments.last_includes);
        for lacking in request.case.stock.iter().flat_map(|stock| &stock.lacking) {
            if !result.arguments.missing.contains(lacking) {
                result.arguments.missing.push(lacking.clone());
            }
        }
        let folder = scratch.path(BUILD);
        let was_about_a_file =
            request.case.symptom.as_ref().is_none_or(|it| is_about_a_missing_file(&it.to_string()));
        if !ending.is_good()
            && !was_about_a_file
            && let Some(error) =
                errors_in(&result.output).into_iter().find(|it| is_about_a_missing_file(it))
        {
            result.status =
                CompileStatus::NotStarted(format!("a file that it needs was not saved: {error}"));
        } else if !ending.is_good() {
            result.status = CompileStatus::Unfinished;
            result.symptoms.push(Symptom::of_process(ending, result.output.clone(), false));
        } else if let Some(doubt) = self.doubt(&build, &scratch, request, interrupt)? {
            result.status = CompileStatus::NotStarted(doubt);
        } else if let Some(checker) = &self.checker {
            result.code = self.code_in(&build, &scratch);
            // The compiler may have changed its input.
            let input = build.write(&scratch, "input")?.join(build.input());
            let code = folder.join(self.output_of(&build).unwrap_or(build.input()));
            let command = checker.filled(&code, &input).keeping_output(self.pattern.clone());
            let unchanged = Environment::inherited(SHARED_PREFIX);
            (result.ending, result.output) =
                scratch.run(&command, &unchanged, request.timeout, interrupt)?;
            result.took = start.elapsed();
            if !result.ending.is_good() {
                result.symptoms.push(Symptom::of_process(
                    result.ending,
                    result.output.clone(),
                    true,
                ));
            }
        }
        for symptom in &mut result.symptoms {
            symptom.remove_folder(&format!("{}{MAIN_SEPARATOR}", folder.display()));
            symptom.remove_folder(&scratch.path("").display().to_string());
        }
        Ok(result)
    }
}
