//! The first runs, which show whether a failure can be reduced at all.

use super::test::{Criterion, Test};
use crate::parallel;
use crate::process::Ending;
use crate::replay::{Attempt, Deviations, Runner, Symptom, TestCase, Trace, Trial};
use anyhow::{Result, ensure};
use regex::Regex;
use std::time::Duration;

pub(super) const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);
/// Unless the user sets a time-out, a smaller input gets this many times what the original took.
const SLOWDOWN: u32 = 10;
const LEAST_TIMEOUT: Duration = Duration::from_secs(3);

const FIRST_RUNS: usize = 4;
/// Before a failure is called gone or flaky, it gets this many runs in all.
const RUNS_IN_DOUBT: usize = 10;
/// A flaky failure gets enough chances that at most this share of the good candidates is missed.
const MISSED_SHARE: f64 = 0.05;
const MAX_CHANCES: f64 = 12.0;

/// What the user asked for.
pub struct Terms {
    pub is_script: bool,
    pub pattern: Option<Regex>,
    pub timeout: Option<Duration>,
    pub jobs: usize,
    /// The name of the file that the result will be in.
    pub result_name: String,
}

pub enum Opening<'a> {
    Reproduced {
        test: Box<Test<'a>>,
        /// In how many of how many runs.
        failed: (usize, usize),
        deviations: Deviations,
    },
    /// What happened instead.
    Gone(Box<Attempt>),
}

pub fn reproduce<'a>(
    runner: &'a Runner,
    mut specimen: TestCase,
    terms: &Terms,
) -> Result<Opening<'a>> {
    ensure!(
        specimen.overrides.is_empty(),
        "it failed with an override of {}, so a smaller input would show nothing; reduce that file, with --test",
        specimen.overrides.first().map(|(path, _)| path.display().to_string()).unwrap_or_default()
    );
    ensure!(
        terms.pattern.is_none() || !matches!(specimen.symptom, Some(Symptom::Stop { .. })),
        "it is a crash or a hang, which has no error for --match"
    );
    let timeout = terms.timeout.unwrap_or(DEFAULT_TIMEOUT);
    let mut attempts = vec![runner.first_attempt(&mut specimen, timeout)?];
    // With no trace, the local driver was never given the pipeline.
    ensure!(
        specimen.pipeline.is_none() || attempts[0].trace != Trace::Silence,
        "{}",
        attempts[0].words()
    );
    let likeness = specimen.likeness(terms.pattern.clone(), Some(&terms.result_name))?;
    let mut criterion = match terms.is_script {
        true => Criterion::Script,
        false => Criterion::Symptom(specimen.symptom.clone(), likeness),
    };
    for total in [FIRST_RUNS, RUNS_IN_DOUBT] {
        let more = vec![Trial::as_saved(&specimen, timeout); total - attempts.len()];
        attempts.extend(parallel::map(&more, terms.jobs, |trial| runner.attempt(*trial))?);
        // What was seen is more exact than a record: it knows the signal.
        if let Criterion::Symptom(symptom, likeness) = &mut criterion {
            let seen =
                attempts.iter().find_map(|attempt| attempt.shows(symptom.as_ref(), likeness));
            *symptom = seen.cloned().or(symptom.take());
        }
        let is_slow = |attempt: &Attempt| attempt.ending == Ending::TimedOut;
        let failed = attempts.iter().filter(|attempt| criterion.is_met_by(attempt)).count();
        if failed == total || (failed == 0 && attempts.iter().all(is_slow)) {
            break;
        }
    }
    let total = attempts.len();
    let (failing, mut others): (Vec<_>, Vec<_>) =
        attempts.into_iter().partition(|it| criterion.is_met_by(it));
    let Some(first) = failing.first() else { return Ok(Opening::Gone(Box::new(others.remove(0)))) };
    ensure!(
        runner.command.has_placeholder() || first.took_override,
        "the compiler does not take its input from an override, as with `sh.override_text(\"input\", ..)`; \
         put {{}} in the command, where the input's file goes"
    );

    let slowest = failing.iter().map(|attempt| attempt.took).max().unwrap_or_default();
    let share_missed_once = others.len() as f64 / total as f64;
    let test = Test {
        runner,
        specimen,
        criterion,
        timeout: terms
            .timeout
            .unwrap_or((slowest * SLOWDOWN).clamp(LEAST_TIMEOUT, DEFAULT_TIMEOUT)),
        chances: MISSED_SHARE.log(share_missed_once).ceil().clamp(1.0, MAX_CHANCES) as u32,
        jobs: terms.jobs,
        driver_says: first
            .driver_says()
            .filter(|said| failing.iter().all(|it| it.driver_says().as_ref() == Some(said))),
    };
    ensure!(
        !terms.is_script || test.specimen.input.is_empty() || test.failing_run(&[], &[])?.is_none(),
        "the test accepts an empty file too; it gets the file as its argument, and must exit with 0 only while that shows the fault"
    );
    Ok(Opening::Reproduced {
        test: Box::new(test),
        failed: (failing.len(), total),
        deviations: first.deviations.clone(),
    })
}
