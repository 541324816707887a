//! `shaderdump reduce` for a stock compiler: from the command as it was typed to a [`StockWork`], and from
//! there to the result.

use super::build_folder::BuildFolder;
use super::output::{Reduced, ReducedBuild, Size, Soundness};
use super::reproducer::Reproducer;
use super::{Args, RACE_WARNING, Work};
use crate::process::{
    CommandLine, Ending, Environment, Interrupt, SHARED_PREFIX, ScratchDir, last_lines,
};
use crate::reduce::{BuildProgress, FailureTest, shrink_build};
use crate::replay::{DEFAULT_TIMEOUT, Probe, Runner, StockCommand, Symptom, TestCase};
use crate::stock::{Build, Role, TypedBuild, errors_in, is_about_a_missing_file};
use crate::term::{self, counted, one_line, some_of};
use anyhow::{Context, Result, bail, ensure};
use indicatif::ProgressBar;
use regex::Regex;
use shaderdump_format::text::{excerpt, units};
use shaderdump_store::Warnings;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// The options by which compilers tell their versions, the commonest first.
const VERSION_OPTIONS: [&str; 4] = ["--version", "-version", "--revision", "-v"];
const VERSION_TIMEOUT: Duration = Duration::from_secs(10);

pub struct StockWork {
    pub command: StockCommand,
    /// The folder on disk that holds the originals of the build's files. `None` for a saved failure.
    pub root: Option<PathBuf>,
    /// The compiler has shaderdump in it after all.
    pub is_instrumented: bool,
}

impl StockWork {
    pub fn of_saved(command: StockCommand, pattern: Option<Regex>) -> Self {
        Self { command: StockCommand { pattern, ..command }, root: None, is_instrumented: false }
    }
}

impl Args {
    /// The work for a build command. `input` is the file that the user named, if any.
    pub(super) fn typed_build(&self, input: Option<&Path>) -> Result<Work> {
        ensure!(
            !self.options.need_instrumentation(),
            "--set, --prefix and --recorded-arguments need a saved failure"
        );
        let TypedBuild { program, mut build, root } = self.read_build(input)?;
        if let Some(cycle) = build.endless_cycle() {
            let names = Vec::from_iter(cycle.iter().map(|path| path.display().to_string()));
            bail!(
                "the includes form a cycle, and no guard ends it: {}",
                excerpt(&names.join(" includes "))
            );
        }
        let mut command = StockCommand {
            checker: self.check.clone(),
            pattern: self.pattern.clone(),
            ..StockCommand::new(program)
        };
        let (interrupt, timeout) = (Interrupt::catch()?, self.timeout.unwrap_or(DEFAULT_TIMEOUT));
        let probe = command.probe(&build, timeout, &interrupt)?;
        if !probe.is_instrumented || self.check.is_some() {
            self.check_probe(&probe, &command, &build, &interrupt)?;
        }
        if let Some(checker) = &self.check {
            if checker.takes_file() && command.output_of(&build).is_none() {
                command.unnamed_output = Some(take_output(&probe, &mut build)?);
            }
            let inputs = Vec::from_iter(build.inputs().map(|path| path.display().to_string()));
            ensure!(
                inputs.len() == 1 || !checker.takes_input(),
                "{{input}} could be any of {}; name it before the options, and put {{}} in its place",
                some_of(&inputs, 5)
            );
        }
        let runner = Runner::new(Box::new(command.clone()))?;
        let stock = StockWork { command, root: Some(root), is_instrumented: probe.is_instrumented };
        Ok(Work {
            runner,
            cases: vec![TestCase::of_build(build)],
            stock: Some(stock),
            warnings: Warnings::default(),
        })
    }

    fn read_build(&self, input: Option<&Path>) -> Result<TypedBuild> {
        let command = self.command_line();
        let Some(input) = input else {
            ensure!(
                !command.has_placeholder(),
                "{{}} stands for a FAILURE, and none is given; name the input in its place"
            );
            return TypedBuild::read(&self.command, None);
        };
        let input = super::as_argument(input);
        let is_script = |pair: &[String]| {
            pair[1].contains(char::is_whitespace) && (pair[1].contains("{}") || pair[0] == "-c")
        };
        if !command.has_placeholder() || !command.words().windows(2).any(is_script) {
            return TypedBuild::read(command.filled(&input).os_words(), Some(&input));
        }
        // Nothing is known of a script's arguments, so its build is the input and what that includes.
        let typed =
            TypedBuild::read(&[self.command[0].clone(), input.clone().into()], Some(&input))?;
        Ok(TypedBuild { program: command.words(), ..typed })
    }

    /// Fails if the command goes wrong for a cause that is not worth reducing.
    fn check_probe(
        &self,
        probe: &Probe,
        command: &StockCommand,
        build: &Build,
        interrupt: &Interrupt,
    ) -> Result<()> {
        let Probe { ending, output, .. } = probe;
        if ending.is_good() {
            return Ok(());
        }
        let errors = errors_in(output);
        let said =
            excerpt(errors.first().map_or(last_lines(output).trim(), String::as_str)).into_owned();
        if errors.iter().any(|error| is_about_a_missing_file(error)) && self.pattern.is_none() {
            let is_named =
                |name: &str| output.contains(name) || output.contains(&name.replace('_', "-"));
            if let Some((place, name)) =
                build.unresolved().into_iter().find(|(_, name)| is_named(name))
            {
                let folders = Vec::from_iter(
                    build.paths(Role::IncludeFolder).map(|it| it.display().to_string()),
                );
                let others = if folders.is_empty() {
                    String::new()
                } else {
                    format!(", nor in {}", some_of(&folders, 8))
                };
                bail!(
                    "{place} needs {name}, which is not beside it{others}. The compiler says: {said}"
                );
            }
            bail!(
                "in a private copy of its sources, the command lacks a file: {said}. Name that file among its arguments, or give --match if this is the fault"
            );
        }
        ensure!(
            !matches!(ending, Ending::Exit(126 | 127)),
            "in a private folder, the command {ending}: {said}"
        );
        ensure!(
            self.check.is_none(),
            "there is nothing for --check to judge, since the command {ending}: {said}"
        );
        if !ending.is_death() {
            let mut empty = build.clone();
            empty.files.extend(build.inputs().map(|path| (path.to_owned(), [].into())));
            let without =
                command.probe(&empty, self.timeout.unwrap_or(DEFAULT_TIMEOUT), interrupt)?;
            let [was, now] = [probe, &without]
                .map(|it| Symptom::of_process(it.ending, it.output.clone(), false));
            let mut matcher =
                TestCase::of_build(build.clone()).matcher(self.pattern.clone(), None)?;
            matcher.make_exact();
            ensure!(
                !matcher.matches(Some(&was), &now),
                "the command {ending} in the same way on an empty input, so nothing shows that the input is the cause: {said}"
            );
        }
        Ok(())
    }

    /// Chooses where the result of each of `cases` goes. The numbers are those that `list` gives the groups.
    pub(super) fn result_folders(&self, cases: &[TestCase]) -> Vec<PathBuf> {
        if cases.len() == 1 {
            return vec![self.output.clone()];
        }
        let width = cases.len().ilog10() as usize + 1;
        let name =
            |(number, case): (usize, &TestCase)| format!("{number:0width$}-{}", case.file_name());
        (1..).zip(cases).map(|it| self.output.join(name(it))).collect()
    }
}

/// The one file that the command wrote. If an earlier build has left it, it is no source.
fn take_output(probe: &Probe, build: &mut Build) -> Result<PathBuf> {
    let remedy = "name it with the compiler's own -o, -Fo or --output";
    let [output] = &probe.written[..] else {
        let names = Vec::from_iter(probe.written.iter().map(|path| path.display().to_string()));
        ensure!(
            !names.is_empty(),
            "--check needs the command's output file, and it wrote none; {remedy}"
        );
        bail!("any of {} could be the output for --check; {remedy}", some_of(&names, 5));
    };
    let is_an_input = |it: &Build| it.inputs().any(|path| path != output);
    if is_an_input(build) {
        for argument in build.arguments.iter_mut().filter(|it| Path::new(it.path()) == output) {
            argument.role = Role::Output;
        }
        build.files.remove(output);
    }
    Ok(output.clone())
}

/// The first line with a number that the compiler prints when it is asked for its version.
fn version_of(command: &StockCommand, interrupt: &Interrupt) -> Result<Option<String>> {
    for option in VERSION_OPTIONS.iter().filter(|_| !command.is_script()) {
        let (scratch, environment) = (ScratchDir::new()?, Environment::inherited(SHARED_PREFIX));
        let words = command.program.iter().map(OsString::from).chain([option.into()]);
        let asking = CommandLine::new(words.collect()).in_folder(scratch.path(""));
        let (ending, output) = scratch.run(&asking, &environment, VERSION_TIMEOUT, interrupt)?;
        let line = output.lines().find(|line| line.contains(|c: char| c.is_ascii_digit()));
        if let Some(line) = line.filter(|_| ending.is_good() && errors_in(&output).is_empty()) {
            return Ok(Some(excerpt(line.trim()).into_owned()));
        }
    }
    Ok(None)
}

struct Progress<'a> {
    bar: ProgressBar,
    folder: &'a BuildFolder<'a>,
    reproducer: &'a Reproducer<'a>,
    runner: &'a Runner,
    original_bytes: usize,
}

impl BuildProgress for Progress<'_> {
    fn on_better(&self, best: &Build) -> Result<()> {
        self.bar.set_position(self.original_bytes.saturating_sub(best.bytes()) as u64);
        self.bar.set_prefix(format!("down to {}", units::size(best.bytes() as u64)));
        self.folder.write(best, self.reproducer)
    }

    fn on_try(&self) {
        self.bar.set_message(counted(self.runner.runs() as usize, "run"));
    }
}

/// Says what was taken for the input and the output.
fn announce(command: &StockCommand, build: &Build) {
    let inputs = Vec::from_iter(build.inputs().map(|path| path.display().to_string()));
    let mut text = format!("taking {} as the input", some_of(&inputs, 5));
    if build.files.len() > inputs.len() {
        text += &format!(", with {}", counted(build.files.len() - inputs.len(), "more file"));
    }
    if let Some(output) = command.output_of(build) {
        text += &format!(", and {} as the output", output.display());
    }
    term::note(one_line(&text));
}

/// Shrinks the build in the case of `test`, and keeps the best so far in `folder`.
pub(super) fn shrink(
    test: &mut FailureTest<'_>,
    stock: &StockWork,
    folder: &BuildFolder<'_>,
) -> Result<Reduced> {
    let (runner, command, case) = (test.runner, &stock.command, test.case.clone());
    let original = case.build_with(&case.input).context("the case has no build")?;
    let symptom = test.symptom().context("the case has no symptom")?.clone();
    ensure!(
        !symptom.is_of_checker() || !matches!(symptom.ending(), Some(Ending::Exit(126 | 127))),
        "the checker cannot be run: it {symptom}"
    );
    announce(command, &original);
    let version = version_of(command, runner.interrupt())?;
    let first = Reproducer::new(command, version.as_deref(), &symptom)?;

    let bar = term::progress("reducing", original.bytes() as u64);
    let progress =
        Progress { bar, folder, reproducer: &first, runner, original_bytes: original.bytes() };
    let (best, form, mut last) = loop {
        let (best, form) = shrink_build(test, command, original.clone(), &progress)?;
        if let Some(result) = test.confirm(&test.case.input, &[])? {
            let seen = result.symptoms.first().unwrap_or(&symptom);
            break (best, form, Reproducer::new(command, version.as_deref(), seen)?);
        }
        // A build that does not fail must not stay behind as the result.
        folder.write(&original, &first)?;
        ensure!(
            test.jobs > 1,
            "the result failed once, but not when it was run again, so the original is in its place"
        );
        progress.bar.suspend(|| term::warn(RACE_WARNING));
        (test.jobs, test.case) = (1, case.clone());
    };
    drop(progress);
    ensure!(
        command.checker.is_none() || test.has_seen_success(),
        "the checker refused every output, even that of the smallest input, so the result proves nothing; try it on code that is right"
    );
    let script = folder.script_for(&best);
    if script.is_some() {
        last = last.standalone(&best, test)?;
    }
    folder.write(&best, &last)?;
    let (file, reproducer) = folder.finish(&best, test)?;
    let size_of =
        |build: &Build| Size::of(&Vec::from_iter(build.files.values().map(|bytes| &**bytes)), form);
    let unresolved = best.unresolved().into_iter().map(|(_, name)| name);
    Ok(Reduced {
        file: file.display().to_string(),
        form,
        symptom: Some(format!("it {symptom}")),
        compared: test.compared.clone(),
        before: size_of(&original),
        after: size_of(&best),
        soundness: Soundness::of(&best.files[best.input()], runner.interrupt())?,
        failing_pass: None,
        optional_passes: 0,
        needed_passes: Vec::new(),
        untried_passes: 0,
        command: reproducer,
        build: Some(ReducedBuild {
            files: best.files.keys().map(|path| path.display().to_string()).collect(),
            arguments: best.words(),
            not_found: unresolved.collect(),
            version,
            script: script.map(|path| path.display().to_string()),
        }),
    })
}
