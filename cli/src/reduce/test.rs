//! [`FailureTest`], which says whether an input still fails as the original does, and the first runs
//! from which that test is made.

use crate::process::{Ending, PassSelector, map_parallel};
use crate::replay::{
    CompileStatus, DEFAULT_TIMEOUT, Deviations, InputRoute, Runner, Symptom, SymptomMatcher,
    TestCase, Try, TryResult,
};
use anyhow::{Result, bail, ensure};
use regex::Regex;
use std::time::Duration;

/// Unless the user sets a time-out, a candidate gets this many times what the original took.
const MAX_SLOWDOWN: u32 = 10;
const MIN_TIMEOUT: Duration = Duration::from_secs(3);

const FIRST_RUNS: usize = 4;
/// Before a failure is called gone or flaky, the original gets this many runs in all.
const RUNS_IN_DOUBT: usize = 10;
/// For a flaky failure, each candidate gets enough runs that at most this share of the candidates
/// which have the bug is missed, up to [`MAX_CHANCES`] runs.
const MISSED_SHARE: f64 = 0.05;
const MAX_CHANCES: f64 = 12.0;

/// What the user asked for.
pub struct ReduceOptions {
    /// Whether the command is the user's `--test` script, and not a compiler.
    pub is_script: bool,
    /// The user's `--match`.
    pub pattern: Option<Regex>,
    pub timeout: Option<Duration>,
    pub jobs: usize,
    /// The name of the file that will hold the result.
    pub result_name: String,
}

/// What a try must show to count as the failure.
enum Criterion {
    /// The compile goes wrong as `expected`, or in any way if that is `None`.
    Symptom { expected: Option<Symptom>, matcher: SymptomMatcher },
    /// The user's script exits with 0.
    Script,
}

impl Criterion {
    fn find_symptom<'r>(&self, result: &'r TryResult) -> Option<&'r Symptom> {
        match self {
            Self::Symptom { expected, matcher } => result.find_symptom(expected.as_ref(), matcher),
            Self::Script => None,
        }
    }

    fn is_met_by(&self, result: &TryResult) -> bool {
        match self {
            Self::Symptom { .. } => self.find_symptom(result).is_some(),
            Self::Script => result.ending.is_good(),
        }
    }

    /// Expects from here on the first matching symptom in `results`. A symptom that we saw is more
    /// exact than a saved one, which may lack the signal.
    fn narrow_to_seen(&mut self, results: &[TryResult]) {
        if let Some(seen) = results.iter().find_map(|result| self.find_symptom(result))
            && let Self::Symptom { expected, .. } = self
        {
            *expected = Some(seen.clone());
        }
    }
}

pub struct FailureTest<'a> {
    pub runner: &'a Runner,
    pub case: TestCase,
    criterion: Criterion,
    /// The [`TryResult::diagnostic`] that a try must have too, if the original always had the same.
    diagnostic: Option<String>,
    pub timeout: Duration,
    /// How many runs an input gets in which to fail. More than one if the failure is flaky.
    pub chances: u32,
    pub jobs: usize,
}

impl FailureTest<'_> {
    /// The symptom that every candidate must show. `None` under `--test`.
    pub fn symptom(&self) -> Option<&Symptom> {
        match &self.criterion {
            Criterion::Symptom { expected, .. } => expected.as_ref(),
            Criterion::Script => None,
        }
    }

    /// Compiles `input` without the passes `skip`. Returns the first try that shows the failure.
    pub(super) fn failing_try(
        &self,
        input: &[u8],
        skip: &[PassSelector],
    ) -> Result<Option<TryResult>> {
        self.first_failing(Try { input, skip, ..Try::as_saved(&self.case, self.timeout) })
    }

    /// Whether `input` also fails in a file called `name`. A compiler may go by a file's name or
    /// extension, and so may a settings file.
    pub fn fails_in_file(&self, input: &[u8], skip: &[PassSelector], name: &str) -> Result<bool> {
        let as_saved = Try::as_saved(&self.case, self.timeout);
        Ok(self.first_failing(Try { input, skip, file_name: Some(name), ..as_saved })?.is_some())
    }

    /// The run of a pass in which `result` shows the failure.
    pub(super) fn failing_pass(&self, result: &TryResult) -> Option<String> {
        self.criterion.find_symptom(result)?.pass().map(str::to_owned)
    }

    fn first_failing(&self, request: Try<'_>) -> Result<Option<TryResult>> {
        for _ in 0..self.chances {
            let result = self.runner.run(request)?;
            let has_diagnostic = self.diagnostic.is_none() || self.diagnostic == result.diagnostic;
            if self.criterion.is_met_by(&result) && has_diagnostic {
                return Ok(Some(result));
            }
        }
        Ok(None)
    }
}

/// What the first runs of the original showed.
pub enum Reproduction<'a> {
    /// The failure showed in `failed` of `runs` runs. `deviations` are those of the first that failed.
    Reproduced { test: Box<FailureTest<'a>>, failed: usize, runs: usize, deviations: Deviations },
    /// The failure never showed. This is the first run.
    NotReproduced(Box<TryResult>),
}

/// Compiles the original a few times, and makes the test for its candidates. Returns an error if
/// reducing `case` could not give a result that means anything.
pub fn reproduce<'a>(
    runner: &'a Runner,
    mut case: TestCase,
    options: &ReduceOptions,
) -> Result<Reproduction<'a>> {
    if let Some((path, _)) = case.overrides.first() {
        bail!(
            "it failed with an override of {}, so a smaller input would show nothing; reduce that file, with --test",
            path.display()
        );
    }
    ensure!(
        options.pattern.is_none() || !matches!(case.symptom, Some(Symptom::CrashOrHang { .. })),
        "it is a crash or a hang, which has no error for --match"
    );
    let (criterion, results) = first_runs(runner, &mut case, options)?;
    let runs = results.len();
    let (failing, mut passing): (Vec<_>, Vec<_>) =
        results.into_iter().partition(|result| criterion.is_met_by(result));
    let Some(first) = failing.first() else {
        return Ok(Reproduction::NotReproduced(Box::new(passing.remove(0))));
    };
    ensure!(
        runner.compiler().input_route() == InputRoute::File || first.took_override,
        "the compiler does not take its input from an override, as with `sh.override_text(\"input\", ..)`; \
         put {{}} in the command, where the input's file goes"
    );

    let slowest = failing.iter().map(|result| result.took).max().unwrap_or_default();
    let measured_timeout = (slowest * MAX_SLOWDOWN).clamp(MIN_TIMEOUT, DEFAULT_TIMEOUT);
    // All of `n` runs miss the failure with the chance `miss_rate` to the power of `n`.
    let miss_rate = passing.len() as f64 / runs as f64;
    let chances = MISSED_SHARE.log(miss_rate).ceil().clamp(1.0, MAX_CHANCES) as u32;
    let is_diagnostic_steady = failing.iter().all(|result| result.diagnostic == first.diagnostic);
    let test = FailureTest {
        runner,
        case,
        criterion,
        diagnostic: if is_diagnostic_steady { first.diagnostic.clone() } else { None },
        timeout: options.timeout.unwrap_or(measured_timeout),
        chances,
        jobs: options.jobs,
    };
    if options.is_script && !test.case.input.is_empty() {
        ensure!(
            test.failing_try(&[], &[])?.is_none(),
            "the test accepts an empty file too; it gets the file as its argument, and must exit with 0 only while that shows the fault"
        );
    }
    Ok(Reproduction::Reproduced {
        test: Box::new(test),
        failed: failing.len(),
        runs,
        deviations: first.deviations.clone(),
    })
}

/// Compiles the original [`FIRST_RUNS`] times, or [`RUNS_IN_DOUBT`] times if some run does not fail.
fn first_runs(
    runner: &Runner,
    case: &mut TestCase,
    options: &ReduceOptions,
) -> Result<(Criterion, Vec<TryResult>)> {
    let timeout = options.timeout.unwrap_or(DEFAULT_TIMEOUT);
    let first = runner.first_try(case, timeout)?;
    ensure!(!matches!(first.status, CompileStatus::NotStarted(_)), "{}", first.describe());
    let mut criterion = if options.is_script {
        Criterion::Script
    } else {
        let matcher = case.matcher(options.pattern.clone(), Some(&options.result_name))?;
        Criterion::Symptom { expected: case.symptom.clone(), matcher }
    };
    let mut results = vec![first];
    for total in [FIRST_RUNS, RUNS_IN_DOUBT] {
        let more = vec![Try::as_saved(case, timeout); total - results.len()];
        results.extend(map_parallel(&more, options.jobs, |request| runner.run(*request))?);
        criterion.narrow_to_seen(&results);
        let failed = results.iter().filter(|result| criterion.is_met_by(result)).count();
        // More runs of a command that only ever times out would cost much and tell nothing.
        let all_timed_out = results.iter().all(|result| result.ending == Ending::TimedOut);
        if failed == total || (failed == 0 && all_timed_out) {
            break;
        }
    }
    Ok((criterion, results))
}
