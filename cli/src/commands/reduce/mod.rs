//! `shaderdump reduce`: its arguments, which failures it takes, and the files that it writes.

mod build_folder;
mod output;
mod reproducer;
mod stock;

use super::rerunning::{RerunOptions, warn_about};
use crate::output_file::OutputFile;
use crate::process::{CommandLine, Interrupted, Script, parse_timeout, release_large_blocks};
use crate::reduce::{
    FailureTest, NeededPasses, PassesUnknown, ReduceOptions, Reproduction, fewest_passes,
    find_bystanders, reproduce, shrink_input,
};
use crate::replay::{
    CompileStatus, DEFAULT_TIMEOUT, InputRoute, Runner, Setting, TestCase, Try, by_death,
};
use crate::term::{self, Out, counted};
use anyhow::{Context, Result, ensure};
use build_folder::BuildFolder;
use output::{ReduceOutcome, Reduced, Reduction, Size, Soundness};
use regex::Regex;
use serde_json::json;
use shaderdump_format::files;
use shaderdump_format::names::input_file;
use shaderdump_format::text::{excerpt, units};
use shaderdump_store::analysis::groups::groups;
use shaderdump_store::{Shader, Warnings, paths};
use std::ffi::OsString;
use std::io::Write;
use std::path::{Path, PathBuf, is_separator};
use std::process::ExitCode;
use std::time::{Duration, Instant};
use stock::StockWork;

const RACE_WARNING: &str = "runs of the command get in each other's way, as when it writes to a fixed file, so one runs at a time";

/// Shrink a failing shader or build while it fails in the same way
///
/// With no FAILURE, CMD is a build command as you typed it, for any compiler. Its sources, includes and
/// options are reduced in a private copy, and the result goes into a folder with a `reproduce.sh`.
///
/// With a FAILURE, `{}` in CMD stands for the input. Without `{}` the input goes in as an override, for
/// a compiler inside an application. Of a folder of many failures, the smallest of each group is reduced.
///
/// The best so far is always in OUTPUT. Exits 0 if the result was seen to fail in the same way, 1 if the
/// failure did not reproduce, 2 on trouble.
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("judge").required(true).args(["test", "command", "vulkan"]))]
pub struct Args {
    /// A failure's folder, a .stage file, a folder of many failures, or a shader's own file
    #[arg(required_unless_present = "command")]
    failure: Option<PathBuf>,
    /// Where the result goes: a file, or a folder for a build or for several failures
    #[arg(short, long)]
    output: PathBuf,
    /// For wrong code: a shell command that must go on refusing what CMD writes. `{}` is that output, and `{input}` the input
    #[arg(long, value_name = "CHECKER", conflicts_with_all = ["test", "vulkan", "recorded_arguments"])]
    check: Option<Script>,
    /// A shell command that must accept every input that is kept, such as another front end. `{}` is that input
    #[arg(long, value_name = "CMD")]
    valid: Option<Script>,
    /// Let SPIR-V read variables that are not set, loop for ever or index out of range
    #[arg(long)]
    allow_undefined: bool,
    /// Your own test in place of CMD: it gets the file, and exits 0 while the fault is there
    #[arg(long, value_name = "SCRIPT")]
    test: Option<PathBuf>,
    /// With --vulkan, the stage to shrink, such as `vertex` [default: the fragment stage, or the first]
    #[arg(long, value_name = "LABEL", requires = "vulkan", conflicts_with_all = ["test", "command"])]
    stage: Option<String>,
    /// Take any failure in the same stage for the same one, if its error, its crash's output or its stack matches this
    #[arg(long = "match", value_name = "REGEX", conflicts_with = "test")]
    pattern: Option<Regex>,
    /// A try that takes longer is killed [default: 30s at first, then ten times what the input took]
    #[arg(short, long, value_name = "TIME", value_parser = parse_timeout)]
    timeout: Option<Duration>,
    #[command(flatten)]
    options: RerunOptions,
    /// The compiler and its arguments
    #[arg(value_name = "CMD", last = true)]
    command: Vec<OsString>,
}

/// Where the result of one case goes.
enum Target<'a> {
    File(OutputFile),
    Build(&'a StockWork, BuildFolder<'a>),
}

/// The cases to reduce, with what runs them.
struct Work {
    runner: Runner,
    cases: Vec<TestCase>,
    /// Set if the compiler of `runner` is a stock compiler.
    stock: Option<StockWork>,
    warnings: Warnings,
}

impl Args {
    pub fn run(self, out: &mut Out) -> Result<ExitCode> {
        release_large_blocks();
        let Work { runner, cases, stock, mut warnings } = self.work()?;
        let cases = Vec::from_iter(cases.into_iter().map(|case| self.options.amended(case)));
        if stock.is_none() {
            warn_about(cases.iter(), &mut warnings);
        }
        let files =
            if stock.is_some() { self.result_folders(&cases) } else { self.result_files(&cases)? };
        let mut results = Vec::new();
        for (case, file) in cases.into_iter().zip(&files) {
            let result = match self.reduce(&runner, stock.as_ref(), case, file) {
                // One failure that cannot be reduced must not hold up the others.
                Err(error) if files.len() > 1 && !error.is::<Interrupted>() => {
                    term::error(format_args!("{error:#}"));
                    continue;
                }
                result => result?,
            };
            if !self.options.json {
                output::write(out, &result)?;
                out.flush()?;
            }
            results.push(result);
        }
        if self.options.json {
            term::json(&json!({ "results": results, "warnings": warnings }))?;
        }
        let left_out = files.len() - results.len();
        ensure!(left_out == 0, "{left_out} of {} could not be reduced", files.len());
        let are_reduced =
            results.iter().all(|result| matches!(result.outcome, ReduceOutcome::Reduced(_)));
        Ok(ExitCode::from(u8::from(!are_reduced)))
    }

    fn command_line(&self) -> CommandLine {
        match &self.test {
            // The system would look for a bare name only on the `PATH`.
            Some(script) if script.is_file() && script.parent() == Some(Path::new("")) => {
                CommandLine::new(vec![Path::new(".").join(script).into()]).with_placeholder()
            }
            Some(script) => CommandLine::new(vec![script.into()]).with_placeholder(),
            None => CommandLine::new(self.command.clone()).keeping_output(self.pattern.clone()),
        }
    }

    fn work(&self) -> Result<Work> {
        let Some(path) = &self.failure else { return self.typed_build(None) };
        if path.is_file() && paths::failure_with(path).is_none() {
            return self.plain_file(path);
        }
        ensure!(
            self.check.is_none(),
            "--check needs a build command or a shader's own file, and not a saved failure"
        );
        let (failures, mut warnings) = self.options.failures(std::slice::from_ref(path))?;
        let command = self.options.stock_command(&self.command, &failures)?;
        let stock = command.map(|command| StockWork::of_saved(command, self.pattern.clone()));
        let runner = match &stock {
            Some(stock) => Runner::new(Box::new(stock.command.clone()))?,
            None => self.runner()?,
        };
        let cases = self.smallest_of_each_group(&runner, &failures, &mut warnings)?;
        Ok(Work { runner, cases, stock, warnings })
    }

    /// The runner for any compiler but a stock one.
    fn runner(&self) -> Result<Runner> {
        Runner::new(self.options.compiler(self.command_line(), self.stage.as_deref())?)
    }

    /// The work for a shader's own file. The compiler is taken for a stock one, unless it leaves a record.
    fn plain_file(&self, path: &Path) -> Result<Work> {
        let instrumented = || {
            let runner = self.runner()?;
            let cases = vec![runner.compiler().load_file(path)?];
            anyhow::Ok(Work { runner, cases, stock: None, warnings: Warnings::default() })
        };
        let is_named =
            self.command_line().has_placeholder() || self.command.iter().any(|word| word == path);
        if self.check.is_some() {
            return self.typed_build(Some(path));
        }
        if self.test.is_some() || self.options.need_instrumentation() || !is_named {
            return instrumented();
        }
        let error = match self.typed_build(Some(path)) {
            Ok(work) if work.stock.as_ref().is_some_and(|it| !it.is_instrumented) => {
                return Ok(work);
            }
            Ok(_) => return instrumented(),
            Err(error) if error.is::<Interrupted>() => return Err(error),
            Err(error) => error,
        };
        // An instrumented compiler may need the user's own folder to get as far as a shader.
        let work = instrumented()?;
        let timeout = self.timeout.unwrap_or(DEFAULT_TIMEOUT);
        let result = work.runner.run(Try::as_saved(&work.cases[0], timeout))?;
        if result.status == CompileStatus::NoRecord { Err(error) } else { Ok(work) }
    }

    fn smallest_of_each_group(
        &self,
        runner: &Runner,
        failures: &[Shader],
        warnings: &mut Warnings,
    ) -> Result<Vec<TestCase>> {
        let compiler = runner.compiler();
        let failures = self.without_bystanders(runner, failures, warnings)?;
        let mut cases = Vec::new();
        for group in groups(failures.iter().copied()) {
            let failure = group.smallest();
            let context = || format!("cannot reduce {}", excerpt(&failure.name));
            cases.push(compiler.load_to_reduce(failure).with_context(context)?);
        }
        if cases.len() < failures.len() {
            let all = counted(failures.len(), "failure");
            let text = format!("taking the smallest of each group: {} of {all}", cases.len());
            term::note(&text);
            warnings.push(text);
        }
        Ok(cases)
    }

    /// Leaves out the compiles that were only open when another one crashed or hung.
    fn without_bystanders<'a>(
        &self,
        runner: &Runner,
        failures: &'a [Shader],
        warnings: &mut Warnings,
    ) -> Result<Vec<&'a Shader>> {
        let mut kept = Vec::from_iter(failures.iter().map(Some));
        for set in by_death(failures).into_iter().filter(|set| set.len() > 1) {
            // One that cannot be loaded stays, and is reported if its turn comes.
            let load = |index: usize| Some((index, runner.compiler().load(&failures[index]).ok()?));
            let loaded = set.into_iter().filter_map(load);
            let (indices, cases): (Vec<_>, Vec<_>) =
                loaded.map(|(index, case)| (index, self.options.amended(case))).unzip();
            let bystanders = find_bystanders(runner, &cases, &self.reduce_options())?;
            for (index, is_bystander) in indices.into_iter().zip(bystanders) {
                if is_bystander {
                    kept[index] = None;
                }
            }
        }
        let kept = Vec::from_iter(kept.into_iter().flatten());
        if kept.len() < failures.len() {
            let count = counted(failures.len() - kept.len(), "bystander");
            let text =
                format!("leaving out {count}, open only while another shader crashed or hung");
            term::note(&text);
            warnings.push(text);
        }
        Ok(kept)
    }

    fn reduce_options(&self) -> ReduceOptions {
        ReduceOptions {
            is_script: self.test.is_some(),
            pattern: self.pattern.clone(),
            timeout: self.timeout,
            jobs: self.options.jobs(),
            front_end: self.valid.clone(),
            allows_undefined: self.allow_undefined,
        }
    }

    /// Chooses the file for the result of each of `cases`, and makes the folder if one is needed.
    fn result_files(&self, cases: &[TestCase]) -> Result<Vec<PathBuf>> {
        let output = &self.output;
        let is_folder =
            cases.len() > 1 || output.is_dir() || output.to_string_lossy().ends_with(is_separator);
        if is_folder {
            ensure!(
                !output.is_file(),
                "{} is a file, and the results need a folder",
                output.display()
            );
            make_folder(output)?;
        }
        let mut files = Vec::new();
        for (number, case) in (1..).zip(cases) {
            let file = if !is_folder {
                output.clone()
            } else if cases.len() == 1 {
                output.join(case.file_name())
            } else {
                // These are the numbers that `shaderdump list` gives the groups.
                let width = cases.len().ilog10() as usize + 1;
                output.join(format!("{number:0width$}-{}", case.file_name()))
            };
            ensure!(
                !self.is_an_original(&file, case),
                "writing {} would lose the original; choose another file",
                file.display()
            );
            files.push(file);
        }
        Ok(files)
    }

    /// Whether `file` is the source of `case`, a file of a saved failure, or something that the user
    /// gave us: the compiler, the test or the failure.
    fn is_an_original(&self, file: &Path, case: &TestCase) -> bool {
        let Ok(file) = file.canonicalize() else { return false };
        let is_source = name_of(&file) == case.file_name()
            && files::read(&file, files::MAX_DUMP_BYTES).is_ok_and(|bytes| bytes == case.input);
        let given =
            [self.command.first().map(Path::new), self.test.as_deref(), self.failure.as_deref()];
        let is_given =
            given.into_iter().flatten().any(|path| path.canonicalize().is_ok_and(|it| it == file));
        is_source || is_given || paths::failure_with(&file).is_some()
    }

    /// For a stock compiler, `file` may be a folder.
    fn reduce(
        &self,
        runner: &Runner,
        stock: Option<&StockWork>,
        case: TestCase,
        file: &Path,
    ) -> Result<Reduction> {
        let (start, runs_before) = (Instant::now(), runner.runs());
        let target = match stock {
            Some(stock) => Target::Build(stock, BuildFolder::new(self, stock, &case, file)?),
            None => Target::File(OutputFile::new(file)?),
        };
        let (name, variant, was) = (case.name.clone(), case.variant.clone(), case.symptom.clone());
        let options = self.reduce_options();
        let spinner = term::progress("reproducing", 1);
        spinner.tick();
        let reproduction = reproduce(runner, case, &options, &name_of(file))
            .with_context(|| format!("cannot reduce {}", excerpt(&name)))?;
        drop(spinner);
        let outcome = match reproduction {
            Reproduction::NotReproduced(result) if options.is_script => {
                ReduceOutcome::rejected_by_script(*result)
            }
            Reproduction::NotReproduced(result) if stock.is_some() => {
                ReduceOutcome::not_shown_by_stock(*result, was, self.check.is_some())
            }
            Reproduction::NotReproduced(result) => ReduceOutcome::not_reproduced(*result, was),
            Reproduction::Reproduced { mut test, failed, runs, deviations } => {
                if test.jobs < options.jobs {
                    term::warn(RACE_WARNING);
                }
                output::announce(&test, failed, runs, &deviations);
                let reduced = match &target {
                    Target::File(result_file) => {
                        shrink(&mut test, result_file, file, &deviations.missing)
                    }
                    Target::Build(stock, folder) => stock::shrink(&mut test, stock, folder),
                };
                if reduced.as_ref().is_err_and(anyhow::Error::is::<Interrupted>) {
                    term::note(format_args!("stopped; the best so far is in {}", file.display()));
                }
                ReduceOutcome::Reduced(reduced?)
            }
        };
        let (runs, ns) = (runner.runs() - runs_before, start.elapsed().as_nanos() as u64);
        Ok(Reduction { name, variant, outcome, runs, ns })
    }
}

/// Shrinks the input and the passes. `result_file` writes to `file`, and gets each better input.
/// `missing` are the recorded settings that the failure showed without.
fn shrink(
    test: &mut FailureTest<'_>,
    result_file: &OutputFile,
    file: &Path,
    missing: &[Setting],
) -> Result<Reduced> {
    let (runner, size) = (test.runner, test.case.input.len());
    let runs_before = runner.runs();
    result_file.write(&test.case.input)?;
    let progress = term::progress("reducing", size as u64);
    let on_better = |best: &[u8]| {
        progress.set_position(size.saturating_sub(best.len()) as u64);
        progress.set_prefix(format!("down to {}", units::size(best.len() as u64)));
        result_file.write(best)
    };
    let on_try = || progress.set_message(counted((runner.runs() - runs_before) as usize, "run"));
    let (best, form, failed) = loop {
        let (best, form) = shrink_input(test, &on_better, &on_try)?;
        if let Some(failed) = test.confirm(&best, &[])? {
            break (best, form, failed);
        }
        // A file that does not fail must not stay behind as the result.
        on_better(&test.case.input)?;
        ensure!(
            test.jobs > 1,
            "the result failed once, but not when it was run again, so {} holds the original; the command may depend on what an earlier run left",
            file.display()
        );
        progress.suspend(|| term::warn(RACE_WARNING));
        test.jobs = 1;
    };
    let case = &test.case;
    progress.set_prefix("skipping passes");
    let passes = fewest_passes(test, &best, failed)?;
    drop(progress);
    let passes = match passes {
        Ok(passes) => passes,
        Err(unknown) => {
            term::warn(match unknown {
                PassesUnknown::Flaky => {
                    "the passes that it needs are not known, since the same skips gave different results; try -j 1"
                }
                PassesUnknown::SkipIgnored => {
                    "the passes that it needs are not known, since the command sets SKIP itself; give that with --set instead"
                }
            });
            NeededPasses::default()
        }
    };
    let extra_settings = match runner.compiler().input_route() {
        InputRoute::File => {
            let (name, tried_name) = (file.file_name().unwrap_or_default(), case.file_name());
            if *name != *tried_name && !test.fails_in_file(&best, &passes.skip, name)? {
                let name = name.display();
                term::warn(format_args!(
                    "the result fails as {tried_name}, but not under the name {name}, so rename it first"
                ));
            }
            Vec::new()
        }
        InputRoute::Override => write_as_override(case, file, &best)?,
    };
    let variables = case.settings.typed(&passes.skip, missing, &extra_settings);
    let command = runner.compiler().prepare_command(case, &as_argument(file))?;
    Ok(Reduced {
        file: file.display().to_string(),
        form,
        symptom: test.symptom().map(|symptom| format!("it {symptom}")),
        compared: test.compared.clone(),
        before: Size::of(&[&case.input], form),
        after: Size::of(&[&best], form),
        soundness: Soundness::of(&best, runner.interrupt())?,
        build: None,
        failing_pass: passes.failing,
        optional_passes: passes.total,
        needed_passes: passes.needed.iter().map(|pass| pass.title()).collect(),
        untried_passes: passes.untried,
        command: command.typed(&variables),
    })
}

/// Puts `result` into a folder of overrides beside `file`, and returns the settings that make an
/// application take it.
fn write_as_override(case: &TestCase, file: &Path, result: &[u8]) -> Result<Vec<Setting>> {
    let folder = files::folder_of(file).join(format!("{}.override", name_of(file)));
    make_folder(&folder)?;
    OutputFile::new(&folder.join(input_file(&case.extension)))?.write(result)?;
    // An application may change its working folder before it compiles.
    let folder = std::path::absolute(folder)?;
    let folder = folder.to_str().with_context(|| {
        format!(
            "the result is in {}, but no setting can name a path that is not UTF-8",
            folder.display()
        )
    })?;
    Ok(vec![
        ("OVERRIDE_PATH".to_owned(), folder.to_owned()),
        ("SHADERS".to_owned(), case.shader_filter()),
    ])
}

fn make_folder(folder: &Path) -> Result<()> {
    std::fs::create_dir_all(folder).with_context(|| format!("cannot make {}", folder.display()))
}

fn name_of(file: &Path) -> String {
    file.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// `file` in a form that no program takes for an option.
fn as_argument(file: &Path) -> PathBuf {
    if file.to_string_lossy().starts_with('-') {
        Path::new(".").join(file)
    } else {
        file.to_owned()
    }
}
