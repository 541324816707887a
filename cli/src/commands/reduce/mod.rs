//! `shaderdump reduce`: reduces each case in turn, and writes the results.

// Each group imports only from the groups below it.
mod stock;
mod work;

mod build_folder;

mod reproducer;
mod typed;

mod args;
mod output;
mod places;

pub use args::Args;

use super::rerunning::warn_about;
use crate::output_file::OutputFile;
use crate::process::{Interrupted, release_large_blocks};
use crate::reduce::{
    FailureTest, NeededPasses, PassesUnknown, Reproduction, fewest_passes, reproduce, shrink_input,
};
use crate::replay::{InputRoute, Runner, Setting, TestCase};
use crate::term::{self, Out, counted};
use anyhow::{Context, Result, ensure};
use build_folder::BuildFolder;
use output::{RACE_WARNING, ReduceOutcome, Reduced, Reduction, Size, Soundness};
use places::{as_argument, make_folder, name_of};
use serde_json::json;
use shaderdump_format::files;
use shaderdump_format::names::input_file;
use shaderdump_format::text::{excerpt, units};
use shaderdump_store::paths;
use std::io::Write;
use std::path::{Path, PathBuf, is_separator};
use std::process::ExitCode;
use std::time::Instant;
use typed::StockWork;
use work::Work;

/// Where the result of one case goes.
enum Target<'a> {
    File(OutputFile),
    Build(&'a StockWork, BuildFolder<'a>),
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
                output.join(numbered_name(number, cases.len(), case))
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

    /// Chooses where the result of each of `cases` goes.
    fn result_folders(&self, cases: &[TestCase]) -> Vec<PathBuf> {
        if cases.len() == 1 {
            return vec![self.output.clone()];
        }
        let folder = |(number, case)| self.output.join(numbered_name(number, cases.len(), case));
        (1..).zip(cases).map(folder).collect()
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
        let (options, is_of_batch) = (self.reduce_options(), case.is_of_batch());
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
            Reproduction::NotReproduced(result) => {
                ReduceOutcome::not_reproduced(*result, was, is_of_batch)
            }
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
                ReduceOutcome::Reduced(Box::new(reduced?))
            }
        };
        let (runs, ns) = (runner.runs() - runs_before, start.elapsed().as_nanos() as u64);
        Ok(Reduction { name, variant, outcome, runs, ns })
    }
}

/// The name for the result of one of `count` cases. `number` is the one that `shaderdump list` gives its group.
fn numbered_name(number: usize, count: usize, case: &TestCase) -> String {
    let width = count.ilog10() as usize + 1;
    format!("{number:0width$}-{}", case.file_name())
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
    // This writes the rest of a pipeline, which the best input so far needs even if we are stopped.
    runner.compiler().prepare_command(&test.case, file)?;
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
