//! `shaderdump reduce` for a stock compiler, from a build that is known to fail to the result.

use super::build_folder::BuildFolder;
use super::output::{RACE_WARNING, Reduced, ReducedBuild, Size, Soundness};
use super::reproducer::Reproducer;
use super::typed::StockWork;
use crate::process::{CommandLine, Ending, Environment, Interrupt, SHARED_PREFIX, ScratchDir};
use crate::reduce::{BuildProgress, FailureTest, shrink_build};
use crate::replay::{Runner, StockCommand};
use crate::stock::{Build, errors_in};
use crate::term::{self, counted, one_line, some_of};
use anyhow::{Context, Result, ensure};
use indicatif::ProgressBar;
use shaderdump_format::text::{excerpt, units};
use std::ffi::OsString;
use std::time::Duration;

/// The options by which compilers tell their versions, the commonest first.
const VERSION_OPTIONS: [&str; 4] = ["--version", "-version", "--revision", "-v"];
const VERSION_TIMEOUT: Duration = Duration::from_secs(10);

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
