//! `shaderdump replay`.

use super::rerunning::{RerunOptions, explain_silence, path_of, warn_of};
use crate::parallel;
use crate::process::{CommandLine, Ending, parse_timeout};
use crate::replay::{Replay, ReplayVerdict, replay};
use crate::replay::{Runner, Symptom, TestCase};
use crate::term::{self, BOLD, DIM, GREEN, Out, RED, YELLOW, counted, one_line};
use anyhow::{Result, ensure};
use serde::Serialize;
use serde_json::json;
use shaderdump_format::hash::Hash;
use shaderdump_format::text::excerpt;
use shaderdump_store::Shader;
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

/// Compile saved failures again, and say of each: same, changed, fixed or not compiled
///
/// Each is compiled with the flags, options and skips that held for it. `{}` in CMD stands for a copy
/// of its input. Without `{}` the input goes in as an override, for a compiler inside an application.
/// Exits 0 if every one is fixed, 1 if any is not, 2 on trouble.
#[derive(clap::Args)]
pub struct Args {
    /// Failure folders, one failure's folder, or a .stage file [default: as for `list`]
    failures: Vec<PathBuf>,
    /// A run that takes longer is killed, and counts as a hang
    #[arg(short, long, default_value = "30s", value_name = "TIME", value_parser = parse_timeout)]
    timeout: Duration,
    /// How often a shader must compile before it counts as fixed
    #[arg(short, long, value_name = "N", default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..))]
    repeat: u32,
    #[command(flatten)]
    options: RerunOptions,
    /// The compiler and its arguments
    #[arg(value_name = "CMD", required_unless_present = "vulkan", last = true)]
    command: Vec<OsString>,
}

#[derive(Serialize)]
struct Replayed<'a> {
    name: &'a str,
    hash: Hash,
    variant: Option<&'a str>,
    path: Option<String>,
    verdict: ReplayVerdict,
    was: String,
    now: String,
    /// `None` if the command could not be given the input.
    ending: Option<Ending>,
    #[serde(skip)]
    title: String,
    /// What the command printed, where the library wrote nothing.
    #[serde(skip)]
    silence: Option<String>,
}

impl Args {
    fn replay<'a>(
        &self,
        runner: &Runner,
        shader: &'a Shader,
        specimen: &Result<TestCase>,
    ) -> Result<Replayed<'a>> {
        let replayed = Replayed {
            name: &shader.name,
            hash: shader.hash,
            variant: shader.variant.as_deref(),
            path: path_of(shader).map(|path| path.display().to_string()),
            verdict: ReplayVerdict::NotCompiled,
            was: Symptom::of_record(shader)
                .map(|symptom| format!("it {symptom}"))
                .unwrap_or_default(),
            now: String::new(),
            ending: None,
            title: shader.title(),
            silence: None,
        };
        let mut specimen = match specimen {
            Ok(specimen) => specimen.clone(),
            Err(error) => return Ok(Replayed { now: format!("{error:#}"), ..replayed }),
        };
        let Replay { verdict, now, attempt } =
            replay(runner, &mut specimen, self.timeout, self.repeat)?;
        let is_silent = verdict == ReplayVerdict::NotCompiled && attempt.is_unexplained();
        Ok(Replayed {
            verdict,
            now,
            ending: Some(attempt.ending),
            silence: is_silent.then_some(attempt.output),
            ..replayed
        })
    }

    pub fn run(self, out: &mut Out) -> Result<ExitCode> {
        let (shaders, mut warnings) = self.options.failures(&self.failures)?;
        let is_whole = warnings.is_empty();
        let specimen =
            |shader| self.options.specimen(shader).map(|specimen| self.options.amended(specimen));
        let cases = Vec::from_iter(shaders.iter().map(|shader| (shader, specimen(shader))));
        warn_of(cases.iter().flat_map(|(_, specimen)| specimen), &mut warnings);

        let runner = self.options.runner(|| CommandLine::new(self.command.clone()))?;
        let progress = term::progress("replaying", cases.len() as u64);
        let results = parallel::map(&cases, self.options.jobs(), |(shader, specimen)| {
            self.replay(&runner, shader, specimen).inspect(|_| progress.inc(1))
        })?;
        drop(progress);
        if self.options.json {
            term::json(&json!({ "results": results, "warnings": warnings }))?;
        } else {
            write(out, &results)?;
        }
        let are_fixed = results.iter().all(|result| result.verdict == ReplayVerdict::Fixed);
        ensure!(
            is_whole || !are_fixed,
            "some failures could not be read, so they were not replayed"
        );
        Ok(ExitCode::from(u8::from(!are_fixed)))
    }
}

fn write(out: &mut Out, results: &[Replayed<'_>]) -> Result<()> {
    let mut by_verdict = BTreeMap::<ReplayVerdict, Vec<&Replayed<'_>>>::new();
    results.iter().for_each(|result| by_verdict.entry(result.verdict).or_default().push(result));
    for result @ Replayed { verdict, was, now, .. } in by_verdict.values().flatten() {
        let style = match verdict {
            ReplayVerdict::Same => RED,
            ReplayVerdict::Changed | ReplayVerdict::NotCompiled => YELLOW,
            ReplayVerdict::Fixed => GREEN,
        };
        write!(
            out,
            "{style}{:12}{style:#}  {}",
            verdict.as_str(),
            one_line(&excerpt(&result.title))
        )?;
        match verdict {
            ReplayVerdict::Fixed => writeln!(out)?,
            ReplayVerdict::Same => {
                writeln!(out, "  {DIM}{}{DIM:#}", one_line(&term::headline(now)))?
            }
            ReplayVerdict::NotCompiled => writeln!(out, ": {}", one_line(now))?,
            ReplayVerdict::Changed => {
                writeln!(out, "\n{:14}was: {}\n{0:14}now: {}", "", one_line(was), one_line(now))?
            }
        }
    }
    let counts =
        by_verdict.iter().map(|(verdict, all)| format!("{} {}", all.len(), verdict.as_str()));
    writeln!(
        out,
        "{BOLD}{}: {}{BOLD:#}",
        counted(results.len(), "failure"),
        Vec::from_iter(counts).join(", ")
    )?;
    if let Some(output) = results.iter().find_map(|result| result.silence.as_deref()) {
        explain_silence(out, output)?;
    }
    Ok(())
}
