//! `shaderdump replay`: its arguments, and what it prints.

use super::rerunning::{RerunOptions, explain_silence, warn_about};
use crate::process::{CommandLine, Ending, map_parallel, parse_timeout};
use crate::replay::{CompileStatus, Replay, ReplayVerdict, Runner, Symptom, TestCase, replay};
use crate::term::{self, BOLD, DIM, GREEN, Out, RED, YELLOW, counted, one_line};
use anyhow::{Result, ensure};
use serde::Serialize;
use serde_json::json;
use shaderdump_format::hash::{Hash, ShaderId};
use shaderdump_format::names::candidate_folder;
use shaderdump_format::text::excerpt;
use shaderdump_format::{SavedFailure, files};
use shaderdump_store::Shader;
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::Write;
use std::path::{Path, PathBuf};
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

/// The result for one failure, which is also its JSON.
#[derive(Serialize)]
struct Replayed<'a> {
    name: &'a str,
    hash: Hash,
    variant: Option<&'a str>,
    path: Option<String>,
    verdict: ReplayVerdict,
    was: String,
    now: String,
    /// `None` if the failure could not be loaded, so that no command ran.
    ending: Option<Ending>,
    #[serde(skip)]
    title: String,
    /// What the command printed, if the library wrote nothing.
    #[serde(skip)]
    unexplained_output: Option<String>,
}

/// The folder or `.stage` file by which the user can name `failure` again.
fn path_of(failure: &Shader) -> Option<&Path> {
    match failure.saved() {
        Some(saved) => Some(&saved.folder),
        None => Some(&failure.in_flight()?.stage_file),
    }
}

impl Args {
    fn replay<'a>(
        &self,
        runner: &Runner,
        failure: &'a Shader,
        case: &Result<TestCase>,
    ) -> Result<Replayed<'a>> {
        let replayed = Replayed {
            name: &failure.name,
            hash: failure.hash,
            variant: failure.variant.as_deref(),
            path: path_of(failure).map(|path| path.display().to_string()),
            verdict: ReplayVerdict::NotCompiled,
            was: Symptom::of_record(failure)
                .map(|symptom| format!("it {symptom}"))
                .unwrap_or_default(),
            now: String::new(),
            ending: None,
            title: failure.title(),
            unexplained_output: None,
        };
        let mut case = match case {
            Ok(case) => case.clone(),
            Err(error) => return Ok(Replayed { now: format!("{error:#}"), ..replayed }),
        };
        let Replay { mut verdict, mut now, result } =
            replay(runner, &mut case, self.timeout, self.repeat)?;
        if verdict == ReplayVerdict::Fixed
            && let Some(saved) = failure.saved()
            && let Some(unfixed) = self.first_unfixed_candidate(runner, saved)?
        {
            (verdict, now) = unfixed;
        }
        let has_no_record = result.status == CompileStatus::NoRecord;
        Ok(Replayed {
            verdict,
            now,
            ending: Some(result.ending),
            unexplained_output: has_no_record.then_some(result.output),
            ..replayed
        })
    }

    /// Replays the other shaders that the errors of `saved` may belong to. The failure is fixed only if
    /// they all compile too. Returns the verdict and the account of the first that does not.
    fn first_unfixed_candidate(
        &self,
        runner: &Runner,
        saved: &SavedFailure,
    ) -> Result<Option<(ReplayVerdict, String)>> {
        for ShaderId { name, hash } in saved.record.candidates() {
            let load = || {
                let folder = files::inside(&saved.folder, &candidate_folder(name, *hash))?;
                runner.compiler().load(&SavedFailure::open(folder)?.into())
            };
            let (verdict, now) = match load().map(|case| self.options.amended(case)) {
                Ok(mut case) => {
                    let replay = replay(runner, &mut case, self.timeout, self.repeat)?;
                    (replay.verdict, replay.now)
                }
                Err(error) => (ReplayVerdict::NotCompiled, format!("{error:#}")),
            };
            if verdict != ReplayVerdict::Fixed {
                return Ok(Some((
                    verdict,
                    format!(
                        "it compiles, but the error may be that of {}, and {now}",
                        excerpt(name)
                    ),
                )));
            }
        }
        Ok(None)
    }

    pub fn run(self, out: &mut Out) -> Result<ExitCode> {
        let (failures, mut warnings) = self.options.failures(&self.failures)?;
        let all_were_read = warnings.is_empty();
        let compiler = self.options.compiler(CommandLine::new(self.command.clone()), None)?;
        let load = |failure| compiler.load(failure).map(|case| self.options.amended(case));
        let cases = Vec::from_iter(failures.iter().map(|failure| (failure, load(failure))));
        warn_about(cases.iter().flat_map(|(_, case)| case), &mut warnings);

        let runner = Runner::new(compiler)?;
        let progress = term::progress("replaying", cases.len() as u64);
        let results = map_parallel(&cases, self.options.jobs(), |(failure, case)| {
            let replayed = self.replay(&runner, failure, case)?;
            progress.inc(1);
            Ok(replayed)
        })?;
        drop(progress);
        if self.options.json {
            term::json(&json!({ "results": results, "warnings": warnings }))?;
        } else {
            write(out, &results)?;
        }
        let are_fixed = results.iter().all(|result| result.verdict == ReplayVerdict::Fixed);
        ensure!(
            all_were_read || !are_fixed,
            "some failures could not be read, so they were not replayed"
        );
        Ok(ExitCode::from(u8::from(!are_fixed)))
    }
}

fn write(out: &mut Out, results: &[Replayed<'_>]) -> Result<()> {
    let mut by_verdict = BTreeMap::<ReplayVerdict, Vec<&Replayed<'_>>>::new();
    for result in results {
        by_verdict.entry(result.verdict).or_default().push(result);
    }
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
    if let Some(output) = results.iter().find_map(|result| result.unexplained_output.as_deref()) {
        explain_silence(out, output)?;
    }
    Ok(())
}
