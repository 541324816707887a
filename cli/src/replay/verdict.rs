//! Decides whether a saved failure is the same, has changed or is fixed.
//!
//! The absence of a failure proves nothing, since the command may have ignored the input or run with
//! other settings. So `Fixed` needs the compiler's own record that exactly this input compiled as it was
//! saved, often enough to rule out luck. Anything less is `NotCompiled`, with the reason.
//!
//! A crash leaves the files of every compile that was open, and nothing in them says which one caused
//! it. So those are replayed as a set. If `a` still crashes alone, then `b` compiling proves no fix: `b` is
//! a bystander. If each compiles alone, the crash may have been a race between them, and they are fixed
//! only if they also compile in one process. The crash may also have been on a thread that compiled nothing. So
//! if the process had other threads, the tries must repeat all of its work.
//!
//! A fault may also need an earlier compile of its process. So a shader that compiles alone is tried in its
//! [batch](super::batch).

use super::batch::Batch;
use super::batch_runner::{BatchResult, BatchRunner};
use super::case::TestCase;
use super::compiler::{CompileStatus, InputRoute, Runner, Try, TryResult};
use super::symptom::{Compared, Symptom};
use crate::process::Ending;
use crate::stock::is_about_a_missing_file;
use anyhow::Result;
use serde::Serialize;
use shaderdump_format::text::excerpt;
use shaderdump_store::analysis::facts::age;
use std::sync::Arc;
use std::time::Duration;

const RUNS_AFTER_ERROR: u32 = 3;
/// A crash that happens half of the time is missed by this many runs less than once in a million times.
const RUNS_AFTER_CRASH: u32 = 20;
/// A busy machine may hold up any compile for this long.
const TIME_NOISE: Duration = Duration::from_millis(200);
/// Nobody kills a compile for being slow before it has taken this long.
const SHORTEST_LIMIT: Duration = Duration::from_millis(500);

/// Results are listed in the order of these variants.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ReplayVerdict {
    Same,
    /// The shader still fails, but in another way.
    Changed,
    /// There is no proof that the shader was compiled as it was when it failed.
    NotCompiled,
    /// The shader was only being compiled when another one ended the process, as that one still does.
    Bystander,
    Fixed,
}

impl ReplayVerdict {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Same => "same",
            Self::Changed => "changed",
            Self::NotCompiled => "not compiled",
            Self::Bystander => "bystander",
            Self::Fixed => "fixed",
        }
    }
}

#[derive(Clone)]
pub struct Replay {
    pub verdict: ReplayVerdict,
    /// What happened this time, as a sentence about the shader.
    pub now: String,
    /// What the verdict `Same` rests on.
    pub compared: Vec<Compared>,
    /// The last try. `None` if the verdict rests on none.
    pub result: Option<TryResult>,
    /// The shader compiled, or the process was seen to die without its input.
    is_innocent: bool,
}

impl Replay {
    pub fn not_tried(now: String) -> Self {
        let verdict = ReplayVerdict::NotCompiled;
        Self { verdict, now, compared: Vec::new(), result: None, is_innocent: false }
    }

    /// Whether the try tells nothing of the compiler, as when another try wrote over one of its files.
    pub fn may_be_disturbed(&self) -> bool {
        self.result.as_ref().is_some_and(|result| {
            let is_proven = result.status == CompileStatus::Compiled && result.ending.is_good();
            let has_exited = matches!(result.ending.through_a_shell(), Ending::Exit(_));
            self.verdict < ReplayVerdict::Bystander
                && result.symptoms.is_empty()
                && has_exited
                && !is_proven
        })
    }
}

pub struct Replayer<'a> {
    pub runner: &'a Runner,
    timeout: Duration,
    /// The user's `--repeat`.
    repeat: Option<u32>,
    batches: BatchRunner,
}

impl<'a> Replayer<'a> {
    pub fn new(runner: &'a Runner, timeout: Duration, repeat: Option<u32>) -> Self {
        Self { runner, timeout, repeat, batches: BatchRunner::default() }
    }

    /// Replays one failure, or all the compiles that one crash or time-out ended. Returns a result for
    /// each of `cases`.
    pub fn replay(&self, cases: &[&Result<TestCase>]) -> Result<Vec<Replay>> {
        let (mut loaded, mut replays, mut names) = (Vec::new(), Vec::new(), Vec::new());
        for case in cases {
            match case {
                Ok(case) => {
                    let mut case = case.clone();
                    if case.stock.is_none() {
                        case.with_headers = Some(Arc::new(case.read_headers()?));
                    }
                    let result = self.runner.first_try(&mut case, self.timeout)?;
                    if let (Some(unsaved), true) = (&mut case.unsaved, result.is_elsewhere) {
                        unsaved.forget_files();
                    }
                    replays.push(self.judge_alone(result, &case)?);
                    names.push(excerpt(&case.name).into_owned());
                    loaded.push(case);
                }
                Err(error) => {
                    replays.push(Replay::not_tried(format!("{error:#}")));
                    names.push("another shader".to_owned());
                }
            }
        }
        let runs = loaded.iter().map(|case| self.runs_for(case)).max().unwrap_or_default();
        for _ in 1..runs {
            // While all are fixed, all were loaded, so the two lists line up.
            if !are_fixed(&replays) {
                break;
            }
            for (case, replay) in loaded.iter().zip(&mut replays) {
                let mut result = self.runner.run(Try::as_saved(case, self.timeout))?;
                // The fastest try is the one that a busy machine has held up least.
                if let Some(earlier) = &replay.result {
                    result.compile_time = result.compile_time.min(earlier.compile_time);
                }
                *replay = self.judge_alone(result, case)?;
            }
        }
        if !are_fixed(&replays) {
            mark_bystanders(&mut replays, &names);
        } else if let Some(doubt) = doubt_about_time_out(&loaded, &replays)
            .or_else(|| doubt_about_kill(&loaded, &replays))
            .or_else(|| self.doubt_about_other_work(&loaded, &replays))
        {
            replays.fill(Replay::not_tried(doubt));
        } else if let Some(together) = self.first_unfixed_together(&loaded, runs)? {
            replays.fill(together);
        } else {
            for (case, replay) in loaded.iter().zip(&mut replays) {
                let shared_paths =
                    replay.result.as_ref().map_or(&[][..], |it| &it.arguments.shared_paths);
                if let Some(doubt) = case.doubt_about_files(shared_paths) {
                    *replay = Replay::not_tried(format!(
                        "it compiles, but {doubt}; if that cannot matter, give --any-arguments"
                    ));
                } else if had_other_work(case, &loaded) {
                    *replay = self.judge_in_batch(case, replay.clone(), runs)?;
                }
            }
            if !are_fixed(&replays) {
                mark_bystanders(&mut replays, &names);
            }
        }
        Ok(replays)
    }

    fn runs_for(&self, case: &TestCase) -> u32 {
        let is_crash =
            case.symptom.as_ref().is_some_and(|it| it.is_crash_or_hang() || it.is_panic());
        self.repeat.unwrap_or(if is_crash { RUNS_AFTER_CRASH } else { RUNS_AFTER_ERROR })
    }

    fn judge_alone(&self, result: TryResult, case: &TestCase) -> Result<Replay> {
        if self.runner.dies_without_input(case, &result, self.timeout)? {
            let now = format!(
                "the command {} while other shaders are being compiled, even with an empty input in place of this one",
                result.ending
            );
            return Ok(Replay {
                verdict: ReplayVerdict::NotCompiled,
                now,
                compared: Vec::new(),
                result: Some(result),
                is_innocent: true,
            });
        }
        self.judge(result, case)
    }

    fn judge(&self, result: TryResult, case: &TestCase) -> Result<Replay> {
        let mut now = result.describe();
        let mut compared = Vec::new();
        // An application may exit badly or run on for reasons of its own, and so may a command that fails
        // on other shaders. Only otherwise does a bad ending count against this shader.
        let is_signal = matches!(result.ending.through_a_shell(), Ending::Signal(_));
        let is_file = self.runner.compiler().input_route() == InputRoute::File;
        let ending_counts = (is_file || is_signal) && !result.others_failed;
        let same = match &case.symptom {
            Some(was) if !result.symptoms.is_empty() => {
                result.find_symptom(Some(was), &case.matcher(None, None)?).map(|seen| (was, seen))
            }
            _ => None,
        };
        let verdict = if let Some((was, seen)) = same {
            (now, compared) = (result.describe_symptom(seen), was.compared_with(seen));
            ReplayVerdict::Same
        } else if result.others_in_flight && result.symptoms.iter().any(Symptom::is_crash_or_hang) {
            // The process may have been ended for another shader before this one could fail or compile.
            ReplayVerdict::NotCompiled
        } else if is_file
            && lacks_a_file(&result.symptoms)
            && !lacks_a_file(case.symptom.as_slice())
        {
            now += "; its copy may lack a file that lay beside it, so give an include path";
            ReplayVerdict::NotCompiled
        } else if !result.symptoms.is_empty() {
            ReplayVerdict::Changed
        } else if result.status != CompileStatus::Compiled {
            ReplayVerdict::NotCompiled
        } else if let Some(difference) = result.difference() {
            if result.difference_of_arguments() == Some(difference) {
                now += "; if that cannot matter, give --any-arguments";
            }
            ReplayVerdict::NotCompiled
        } else if case.was_edited {
            now += ", but its input is not the one that failed";
            ReplayVerdict::NotCompiled
        } else if ending_counts && !result.ending.is_good() {
            ReplayVerdict::Changed
        } else {
            ReplayVerdict::Fixed
        };
        let is_innocent = verdict == ReplayVerdict::Fixed;
        Ok(Replay { verdict, now, compared, result: Some(result), is_innocent })
    }

    /// The tries of a batch repeat all the work of its process. But the command line of an application does not tell what
    /// else it compiled, and only the whole command has its other threads.
    fn doubt_about_other_work(&self, cases: &[TestCase], replays: &[Replay]) -> Option<String> {
        let is_file = self.runner.compiler().input_route() == InputRoute::File;
        let lacks_work = |(case, replay): (&TestCase, &Replay)| {
            let sums = replay.result.iter().flat_map(TryResult::sums_of_hashes).collect();
            let may_need_it = (is_file && case.may_be_innocent) || case.may_lack_shaders(&sums);
            may_need_it && had_other_work(case, cases) && !case.is_of_batch()
        };
        let doubt = if is_file {
            "it compiles, but its process had other threads, other shaders or a cache, which may have been the cause; \
             replay it through the application's whole command, or give --any-arguments if you have seen it fail alone"
        } else {
            "it compiles, but perhaps not after the shaders that came before the failure; if that cannot matter, give --any-arguments"
        };
        cases.iter().zip(replays).any(lacks_work).then(|| doubt.to_owned())
    }

    /// Compiles in one process those of `cases` that crashed in one. Returns the first try that is no
    /// proof of a fix. An application has compiled them together in every try.
    fn first_unfixed_together(&self, cases: &[TestCase], runs: u32) -> Result<Option<Replay>> {
        let compiler = self.runner.compiler();
        if compiler.input_route() == InputRoute::Override {
            return Ok(None);
        }
        for (at, case) in cases.iter().enumerate() {
            if cases[..at].iter().any(|earlier| earlier.process == case.process) {
                continue;
            }
            let open = Vec::from_iter(cases.iter().filter(|it| it.process == case.process));
            if open.iter().all(|it| it.input == case.input) {
                continue;
            }
            if !compiler.takes_several_inputs() {
                let now = "it compiles alone, but the crash may need the other shaders that were being compiled; \
                     give a command that takes several files in place of {}, or the application without {}";
                return Ok(Some(Replay::not_tried(now.to_owned())));
            }
            let mut batch = Batch::default();
            batch.own = batch.add_input(&case.file_name(), &case.input);
            for other in &open[1..] {
                batch.add_input(&other.file_name(), &other.input);
            }
            for _ in 0..runs {
                let mut result = self
                    .runner
                    .run(Try { batch: Some(&batch), ..Try::as_saved(case, self.timeout) })?;
                let has_compiled = |case: &&TestCase| {
                    result
                        .together
                        .iter()
                        .any(|it| it.error.is_none() && it.hash == case.input_hash())
                };
                if !open.iter().all(has_compiled) {
                    result
                        .caveats
                        .push("the same process does not compile all the others".to_owned());
                }
                let mut replay = self.judge(result, case)?;
                if replay.verdict != ReplayVerdict::Fixed {
                    replay.now = format!(
                        "it compiles alone, but when all shaders of the crash are given at once, {}",
                        replay.now
                    );
                    return Ok(Some(replay));
                }
            }
        }
        Ok(None)
    }

    /// Compiles `case` among the other inputs of its command. `alone` is its verdict without them, which is `Fixed`.
    fn judge_in_batch(&self, case: &TestCase, alone: Replay, runs: u32) -> Result<Replay> {
        let doubt = match self.batches.run(self.runner, case, runs, self.timeout)? {
            BatchResult::Compiles => return Ok(alone),
            BatchResult::Unproven(doubt) => doubt,
            BatchResult::MayDiffer(doubt) => {
                return Ok(Replay::not_tried(format!(
                    "it compiles, but may need the other files of its command, and {doubt}; \
                     if that cannot matter, give --any-arguments"
                )));
            }
            BatchResult::Fails(result) => {
                // The time limit is that of one shader, and not of a corpus.
                let is_conclusive = result.ending != Ending::TimedOut;
                let replay = self.judge(*result, case)?;
                if replay.verdict == ReplayVerdict::Same
                    || (replay.verdict == ReplayVerdict::Changed && is_conclusive)
                {
                    let now = format!("only with the other files of its command, {}", replay.now);
                    return Ok(Replay { now, ..replay });
                }
                format!("with those {}", replay.now)
            }
        };
        Ok(Replay::not_tried(format!(
            "it compiles alone, but may need the other files of its command, and {doubt}; \
             give the whole command without {{}}, or --any-arguments if you have seen it fail alone"
        )))
    }
}

/// Whether the command of `case` may have had other inputs than those of `cases` that were open in its process.
fn had_other_work(case: &TestCase, cases: &[TestCase]) -> bool {
    let open = cases.iter().filter(|it| it.process == case.process);
    !case.recorded_arguments.names_only(&Vec::from_iter(open.map(|it| &it.name)))
}

/// A compile that is open when the time runs out may only have begun, or be as slow as ever. So one of `cases` must
/// now take far less time than it had then spent in one step.
fn doubt_about_time_out(cases: &[TestCase], replays: &[Replay]) -> Option<String> {
    let mut longest = (Duration::ZERO, Duration::ZERO);
    for (case, replay) in cases.iter().zip(replays) {
        let (was, now) = (case.timed_out_after?, replay.result.as_ref()?.compile_time);
        if was > 2 * now + TIME_NOISE {
            return None;
        }
        longest = longest.max((was, now));
    }
    let [was, now] = [longest.0, longest.1].map(|time| age(time.as_nanos() as u64));
    let was = if longest.0.is_zero() { "an unknown time".to_owned() } else { was };
    Some(format!(
        "it compiles in {now}, and had been in its last step for {was} when it was ended, which does not show that it hung; \
         if it did, give --any-arguments"
    ))
}

/// A kill leaves the files of a crash. So a compile that is slow enough to have met a time limit may be unchanged.
fn doubt_about_kill(cases: &[TestCase], replays: &[Replay]) -> Option<String> {
    let killed = cases.iter().zip(replays).filter(|(case, _)| case.may_have_been_killed);
    let slowest =
        killed.filter_map(|(_, replay)| Some(replay.result.as_ref()?.compile_time)).max()?;
    (slowest >= SHORTEST_LIMIT).then(|| {
        format!(
            "it compiles in {}, and its process may have been killed for taking too long; if it crashed, give --any-arguments",
            age(slowest.as_nanos() as u64)
        )
    })
}

fn lacks_a_file(symptoms: &[Symptom]) -> bool {
    symptoms.iter().any(|it| is_about_a_missing_file(&it.to_string()))
}

fn are_fixed(replays: &[Replay]) -> bool {
    replays.iter().all(|replay| replay.verdict == ReplayVerdict::Fixed)
}

/// Takes `Fixed` from the compiles of a crash of which some compile is not fixed. `names` are those of
/// `replays`.
fn mark_bystanders(replays: &mut [Replay], names: &[String]) {
    let verdicts = replays.iter().map(|replay| replay.verdict).zip(names);
    let Some((worst, name)) = verdicts.min_by_key(|(verdict, _)| *verdict) else { return };
    for replay in replays.iter_mut().filter(|replay| replay.is_innocent) {
        if worst == ReplayVerdict::Same {
            replay.verdict = ReplayVerdict::Bystander;
            replay.now = format!("it was only being compiled at the same time as {name}");
        } else if replay.verdict == ReplayVerdict::Fixed {
            replay.verdict = ReplayVerdict::NotCompiled;
            replay.now = format!("it compiles, but the cause may be {name}, which is not fixed");
        }
    }
}
