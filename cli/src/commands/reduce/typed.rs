//! Reads a build command as the user typed it, and runs it once to see whether it is worth reducing.

use super::args::Args;
use super::places::as_argument;
use crate::process::{Ending, Interrupt, last_lines};
use crate::replay::{DEFAULT_TIMEOUT, Probe, StockCommand, Symptom, TestCase};
use crate::stock::{Build, Role, TypedBuild, errors_in, is_about_a_missing_file};
use crate::term::some_of;
use anyhow::{Result, bail, ensure};
use regex::Regex;
use shaderdump_format::text::excerpt;
use std::path::{Path, PathBuf};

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
    pub(super) fn stock_work(&self, input: Option<&Path>) -> Result<(StockWork, Build)> {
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
        Ok((StockWork { command, root: Some(root), is_instrumented: probe.is_instrumented }, build))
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
        let input = as_argument(input);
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
