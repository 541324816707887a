//! `shaderdump replay`: its arguments, and what it prints.

use super::rerunning::{RerunOptions, ended_with, explain_silence, warn_about};
use crate::process::{CommandLine, Ending, map_parallel, parse_timeout};
use crate::replay::{
    Compared, CompileStatus, Replay, ReplayVerdict, Replayer, Runner, Symptom, TestCase,
    as_it_recurred, by_death, path_of,
};
use crate::term::{self, BOLD, DIM, GREEN, Out, RED, YELLOW, counted, one_line};
use anyhow::{Result, ensure};
use serde::Serialize;
use serde_json::json;
use shaderdump_format::hash::{Hash, ShaderId};
use shaderdump_format::names::candidate_folder;
use shaderdump_format::records::MAX_INVOCATIONS;
use shaderdump_format::text::excerpt;
use shaderdump_format::{SavedFailure, files};
use shaderdump_store::{Shader, Warnings};
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

/// Compile saved failures again, and say of each: same, changed, fixed, bystander or not compiled
///
/// Each is compiled with the flags, options and skips that held for it. `{}` in CMD stands for a copy
/// of its input. Without `{}` the input goes in as an override, for a compiler inside an application.
/// The failure of a stock compiler takes `{}` or --recorded-arguments.
/// Exits 0 if every one is fixed, 1 if any is not, 2 on trouble.
#[derive(clap::Args)]
pub struct Args {
    /// Failure folders, one failure's folder, or a .stage file [default: as for `list`]
    failures: Vec<PathBuf>,
    /// A run that takes longer is killed, and counts as a hang
    #[arg(short, long, default_value = "30s", value_name = "TIME", value_parser = parse_timeout)]
    timeout: Duration,
    /// How often a shader must compile before it counts as fixed [default: 20 after a crash, a panic or a hang, else 3]
    #[arg(short, long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    repeat: Option<u32>,
    /// Say `fixed` even if CMD has other arguments, inputs, variables or attachments than the failure had, or if nothing shows
    /// that the shader was the cause of a crash or a time-out
    #[arg(long)]
    any_arguments: bool,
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
    /// What the verdict `same` rests on.
    compared: Vec<Compared>,
    /// `None` if no command ran.
    ending: Option<Ending>,
    #[serde(skip)]
    title: String,
    /// What the command printed, if the library wrote nothing.
    #[serde(skip)]
    unexplained_output: Option<String>,
}

impl<'a> Replayed<'a> {
    fn new(failure: &'a Shader, Replay { verdict, now, compared, result, .. }: Replay) -> Self {
        Self {
            name: &failure.name,
            hash: failure.hash,
            variant: failure.variant.as_deref(),
            path: path_of(failure).map(|path| path.display().to_string()),
            verdict,
            was: Symptom::of_record(failure)
                .map(|symptom| format!("it {symptom}"))
                .unwrap_or_default(),
            now,
            compared,
            ending: result.as_ref().map(|result| result.ending),
            title: failure.title(),
            unexplained_output: result
                .filter(|result| result.status == CompileStatus::NoRecord)
                .map(|result| result.output),
        }
    }
}

impl Args {
    fn amended(&self, case: TestCase) -> TestCase {
        let mut case = self.options.amended(case);
        if self.any_arguments {
            case.allow_any_arguments();
        }
        case
    }

    /// Replays each of `failures`, whose `cases` these are.
    fn replay_all(
        &self,
        replayer: &Replayer<'_>,
        failures: &[Shader],
        cases: &[Result<TestCase>],
    ) -> Result<Vec<Replay>> {
        let replay_set = |set: &Vec<usize>| {
            let mut replays = replayer.replay(&Vec::from_iter(set.iter().map(|at| &cases[*at])))?;
            if let ([replay], Some(saved)) = (&mut replays[..], failures[set[0]].saved())
                && replay.verdict == ReplayVerdict::Fixed
                && let Some(unfixed) = self.first_unfixed_relative(replayer, saved)?
            {
                *replay = unfixed;
            }
            anyhow::Ok(replays)
        };
        let sets = by_death(failures);
        let progress = term::progress("replaying", failures.len() as u64);
        let results = map_parallel(&sets, self.options.jobs(), |set| {
            let replays = replay_set(set)?;
            progress.inc(set.len() as u64);
            Ok(replays)
        })?;
        let ran_at_once = self.options.jobs() > 1 && sets.len() > 1;
        let mut by_index = BTreeMap::new();
        for (set, mut replays) in sets.iter().zip(results) {
            // A command that writes to a fixed file works only while it runs alone.
            if ran_at_once && replays.iter().any(Replay::may_be_disturbed) {
                replays = replay_set(set)?;
            }
            by_index.extend(set.iter().zip(replays));
        }
        Ok(by_index.into_values().collect())
    }

    /// Replays the other shaders that the errors of `saved` may belong to, and `saved` as it recurred with other
    /// arguments or settings. The failure is fixed only if they all compile too. Returns the result of the first that
    /// does not.
    fn first_unfixed_relative(
        &self,
        replayer: &Replayer<'_>,
        saved: &SavedFailure,
    ) -> Result<Option<Replay>> {
        let replay_one = |failure: Result<SavedFailure>| {
            let case = failure.and_then(|it| replayer.runner.compiler().load(&it.into()));
            anyhow::Ok(replayer.replay(&[&case.map(|case| self.amended(case))])?.remove(0))
        };
        for invocation in &saved.record.recurred_with {
            if invocation.other_attachments && !self.any_arguments {
                let now = "it compiles, but it recurred with other attachments, which were not saved; if that cannot matter, give --any-arguments";
                return Ok(Some(Replay::not_tried(now.to_owned())));
            }
            let mut replay = replay_one(Ok(as_it_recurred(saved, invocation)))?;
            if replay.verdict != ReplayVerdict::Fixed {
                let has_options = replay.result.as_ref().is_some_and(|it| it.arguments.count() > 0);
                let hint = if has_options {
                    ", or a script that compiles {} with each set of arguments"
                } else {
                    ""
                };
                replay.now = format!("as it recurred in another command, {}{hint}", replay.now);
                return Ok(Some(replay));
            }
        }
        if saved.record.recurred_with.len() >= MAX_INVOCATIONS && !self.any_arguments {
            let now = "it compiles, but it recurred in more commands than were saved; if that cannot matter, give --any-arguments";
            return Ok(Some(Replay::not_tried(now.to_owned())));
        }
        for ShaderId { name, hash } in saved.record.candidates() {
            let open = || {
                let folder = files::inside(&saved.folder, &candidate_folder(name, *hash))?;
                Ok(SavedFailure::open(folder)?)
            };
            let mut replay = replay_one(open())?;
            if replay.verdict != ReplayVerdict::Fixed {
                let (name, now) = (excerpt(name), &replay.now);
                replay.now = format!("it compiles, but the error may be that of {name}, and {now}");
                return Ok(Some(replay));
            }
        }
        Ok(None)
    }

    /// Warns of each `--set` that the compiler was seen not to take.
    fn warn_of_idle_settings(&self, replays: &[Replay], warnings: &mut Warnings) {
        let results = replays.iter().filter_map(|replay| replay.result.as_ref());
        let missing = BTreeSet::from_iter(results.flat_map(|result| &result.deviations.missing));
        for (key, value) in missing.into_iter().filter(|setting| self.options.is_given(setting)) {
            warn(
                format!("--set {key}={value} has no effect, as the compiler does not take it"),
                warnings,
            );
        }
    }

    pub fn run(self, out: &mut Out) -> Result<ExitCode> {
        let (mut failures, mut warnings) = self.options.failures(&self.failures)?;
        let (all_were_read, chosen) = (warnings.is_empty(), failures.len());
        // One compile of a crash cannot be judged without the others, though those are not listed.
        failures.extend(ended_with(&failures)?);
        let compiler = match self.options.stock_command(&self.command, &failures)? {
            Some(stock) => Box::new(stock),
            None => self.options.compiler(CommandLine::new(self.command.clone()), None)?,
        };
        let cases = Vec::from_iter(failures.iter().map(|failure| compiler.load(failure)));
        for key in self.options.idle_drops(&Vec::from_iter(cases.iter().flatten())) {
            warn(
                format!("--set {key}= has no effect, as no failure has that setting"),
                &mut warnings,
            );
        }
        let cases = Vec::from_iter(cases.into_iter().map(|case| Ok(self.amended(case?))));
        warn_about(cases.iter().flatten(), &mut warnings);

        let runner = Runner::new(compiler)?;
        let replayer = Replayer::new(&runner, self.timeout, self.repeat);
        let replays = self.replay_all(&replayer, &failures, &cases)?;
        self.warn_of_idle_settings(&replays, &mut warnings);
        let results = failures[..chosen].iter().zip(replays);
        let results =
            Vec::from_iter(results.map(|(failure, replay)| Replayed::new(failure, replay)));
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

fn warn(text: String, warnings: &mut Warnings) {
    term::warn(&text);
    warnings.push(text);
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
            ReplayVerdict::Bystander => DIM,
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
                let weakness = Compared::weakness(&result.compared);
                let weakness = weakness.map(|text| format!(" ({text})")).unwrap_or_default();
                writeln!(out, "  {DIM}{}{weakness}{DIM:#}", one_line(&term::headline(now)))?
            }
            ReplayVerdict::NotCompiled | ReplayVerdict::Bystander => {
                writeln!(out, ": {}", one_line(now))?
            }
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
