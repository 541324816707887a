//! `shaderdump reduce`.

mod output;
mod places;

use super::rerunning::{RerunOptions, warn_of};
use crate::process::{CommandLine, Interrupted, parse_timeout};
use crate::reduce::{
    Doubt, Opening, Passes, Terms, Test, fewest_passes, remove_bystanders, reproduce, shrink_input,
};
use crate::replay::{Runner, Setting, TestCase};
use crate::term::{self, Out, counted};
use anyhow::{Context, Result, ensure};
use output::{Outcome, Reduced, Reduction, Size};
use regex::Regex;
use serde_json::json;
use shaderdump_format::text::{excerpt, units};
use shaderdump_store::analysis::groups::groups;
use shaderdump_store::{Output, Warnings, paths};
use std::ffi::OsString;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::{Duration, Instant};

/// Shrink a failing shader while it fails in the same way, and find the passes that it needs
///
/// `{}` in CMD stands for the input. Without `{}` the input goes in as an override, for a compiler
/// inside an application. Of a folder of many failures, the smallest of each group is reduced. The
/// best so far is always in FILE. Exits 0 if FILE fails in the same way, 1 if the failure did not
/// reproduce, 2 on trouble.
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("judge").required(true).args(["test", "command", "vulkan"]))]
pub struct Args {
    /// A failure's folder, a .stage file, a folder of many failures, or a shader's own file
    failure: PathBuf,
    /// Where the result goes; a folder, if there are several
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// Your own test in place of CMD: it gets the file, and exits 0 while the fault is there
    #[arg(long, value_name = "SCRIPT")]
    test: Option<PathBuf>,
    /// With --vulkan, the stage to shrink, such as `vertex` [default: the fragment stage, or the first]
    #[arg(long, value_name = "LABEL", requires = "vulkan", conflicts_with_all = ["test", "command"])]
    stage: Option<String>,
    /// Take any error in the same stage that matches this for the same one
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

impl Args {
    /// One for each group of failures.
    fn specimens(&self, runner: &Runner) -> Result<(Vec<TestCase>, Warnings)> {
        let (specimens, mut warnings) = if self.failure.is_file()
            && paths::failure_with(&self.failure).is_none()
        {
            ensure!(
                !self.options.vulkan,
                "--vulkan needs a failure that the layer saved, as that has the pipeline's layout"
            );
            (vec![TestCase::of_file(&self.failure)?], Warnings::default())
        } else {
            let (mut shaders, mut warnings) =
                self.options.failures(std::slice::from_ref(&self.failure))?;
            if self.options.vulkan {
                let count =
                    remove_bystanders(runner, &mut shaders, self.timeout, self.options.jobs())?;
                if count > 0 {
                    term::note(format_args!(
                        "leaving out {} that the driver builds alone",
                        counted(count, "pipeline")
                    ));
                }
            }
            let groups = groups(&shaders);
            let read = groups.iter().map(|group| {
                let shader = group.smallest();
                (self.options.specimen(shader))
                    .and_then(|specimen| self.with_stage(specimen))
                    .with_context(|| format!("cannot reduce {}", excerpt(&shader.name)))
            });
            let specimens = read.collect::<Result<Vec<_>>>()?;
            if shaders.len() > groups.len() {
                let text = format!(
                    "taking the smallest of each group: {} of {}",
                    groups.len(),
                    counted(shaders.len(), "failure")
                );
                term::note(&text);
                warnings.push(text);
            }
            (specimens, warnings)
        };
        let specimens = Vec::from_iter(specimens.into_iter().map(|it| self.options.amended(it)));
        warn_of(specimens.iter(), &mut warnings);
        Ok((specimens, warnings))
    }

    fn with_stage(&self, mut specimen: TestCase) -> Result<TestCase> {
        let Some(pipeline) = &mut specimen.pipeline else { return Ok(specimen) };
        match &self.stage {
            Some(label) => pipeline.turn_to(label, &mut specimen.input)?,
            None if pipeline.others.is_empty() => {}
            None => term::note(format_args!(
                "shrinking the {} stage of {}; if the fault is in another, name it with --stage: {}",
                excerpt(&pipeline.input),
                excerpt(&specimen.name),
                Vec::from_iter(pipeline.others.keys().cloned()).join(", ")
            )),
        }
        Ok(specimen)
    }

    fn command_line(&self) -> CommandLine {
        match &self.test {
            // A bare name would be looked for on the `PATH` alone.
            Some(script) if script.is_file() && script.parent() == Some(Path::new("")) => {
                CommandLine::new(vec![Path::new(".").join(script).into()]).with_placeholder()
            }
            Some(script) => CommandLine::new(vec![script.into()]).with_placeholder(),
            None => CommandLine::new(self.command.clone()),
        }
    }

    fn reduce(&self, runner: &Runner, specimen: TestCase, file: &Path) -> Result<Reduction> {
        let (start, runs_before, output) = (Instant::now(), runner.runs(), Output::new(file)?);
        let (name, variant, was) =
            (specimen.name.clone(), specimen.variant.clone(), specimen.symptom.clone());
        let terms = Terms {
            is_script: self.test.is_some(),
            pattern: self.pattern.clone(),
            timeout: self.timeout,
            jobs: self.options.jobs(),
            result_name: places::name_of(file),
        };
        let spinner = term::progress("reproducing", 1);
        spinner.tick();
        let opening = reproduce(runner, specimen, &terms)
            .with_context(|| format!("cannot reduce {}", excerpt(&name)));
        drop(spinner);
        let outcome = match opening? {
            Opening::Gone(attempt) => Outcome::gone(&attempt, was, terms.is_script),
            Opening::Reproduced { test, failed, deviations } => {
                output::announce(&test, failed, deviations.words());
                output.write(&test.specimen.input)?;
                let reduced = shrink(&test, &output, file, &deviations.missing);
                if reduced.as_ref().is_err_and(anyhow::Error::is::<Interrupted>) {
                    term::note(format_args!("stopped; the best so far is in {}", file.display()));
                }
                Outcome::Reduced(reduced?)
            }
        };
        let (runs, ns) = (runner.runs() - runs_before, start.elapsed().as_nanos() as u64);
        Ok(Reduction { name, variant, outcome, runs, ns })
    }

    pub fn run(self, out: &mut Out) -> Result<ExitCode> {
        let runner = self.options.runner(|| self.command_line())?;
        let (specimens, warnings) = self.specimens(&runner)?;
        let command = self.command.iter().map(Path::new).take(1);
        let precious = Vec::from_iter(command.chain(self.test.as_deref()).chain([&*self.failure]));
        let files = places::files(&self.output, &precious, &specimens)?;
        let mut results = Vec::new();
        for (specimen, file) in specimens.into_iter().zip(&files) {
            let result = match self.reduce(&runner, specimen, file) {
                // One that cannot be reduced must not keep the others from it.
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
            results.iter().all(|result| matches!(result.outcome, Outcome::Reduced(_)));
        Ok(ExitCode::from(u8::from(!are_reduced)))
    }
}

fn shrink(test: &Test<'_>, output: &Output, file: &Path, missing: &[Setting]) -> Result<Reduced> {
    let (input, runs_before) = (&test.specimen.input, test.runner.runs());
    let progress = term::progress("reducing", input.len() as u64);
    let keep = |best: &[u8]| {
        progress.set_position(input.len().saturating_sub(best.len()) as u64);
        progress.set_prefix(format!("down to {}", units::size(best.len() as u64)));
        output.write(best)
    };
    let tried =
        || progress.set_message(counted((test.runner.runs() - runs_before) as usize, "run"));
    let (best, form) = shrink_input(test, &keep, &tried)?;
    progress.set_prefix("skipping passes");
    let passes = fewest_passes(test, &best)?;
    drop(progress);
    let Passes { of, failing, needed, skip } = passes.unwrap_or_else(|doubt| {
        term::warn(match doubt {
            Doubt::Flaky => "the result failed once, but not when it was run again, so the failure is flaky",
            Doubt::Unheeded => "the passes that it needs are not known, since the command sets SKIP itself; give that with --set instead",
        });
        Passes::default()
    });
    let (name, own_name) = (places::name_of(file), test.specimen.file_name());
    if test.runner.command.has_placeholder()
        && name != own_name
        && !test.fails_in_file(&best, &skip, &name)?
    {
        term::warn(format_args!(
            "the result fails as {own_name}, but not under the name {name}, so rename it first"
        ));
    }
    let overriding = places::as_override(test, file, &best)?;
    let variables = test.specimen.recipe.typed(&skip, missing, &overriding);
    Ok(Reduced {
        file: file.display().to_string(),
        form,
        symptom: test.criterion.symptom().map(|symptom| format!("it {symptom}")),
        before: Size::of(input, form),
        after: Size::of(&best, form),
        failing_pass: failing,
        optional_passes: of,
        needed_passes: needed.iter().map(|pass| pass.title()).collect(),
        command: test
            .runner
            .command_for(&test.specimen, &places::as_argument(file))?
            .typed(&variables),
    })
}
