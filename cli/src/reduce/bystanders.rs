//! Finds which of the compiles that one crash ended caused it.
//!
//! A crash leaves the files of every compile that was open, on any thread, and the smallest of those is
//! as likely as any to be innocent. So each is tried alone.

use super::test::{RUNS_IN_DOUBT, ReduceOptions};
use crate::process::map_parallel;
use crate::replay::{DEFAULT_TIMEOUT, Runner, Symptom, TestCase};
use anyhow::Result;

/// Says of each of `cases` whether it is a bystander. None is, unless another was seen to be the cause.
pub fn find_bystanders(
    runner: &Runner,
    cases: &[TestCase],
    options: &ReduceOptions,
) -> Result<Vec<bool>> {
    let timeout = options.timeout.unwrap_or(DEFAULT_TIMEOUT);
    let is_cause = |case: &TestCase| {
        let mut case = case.clone();
        let result = runner.first_try(&mut case, timeout)?;
        if options.is_script {
            return Ok(result.ending.is_good());
        }
        let has_crashed = result.symptoms.iter().any(Symptom::is_crash_or_hang);
        Ok(has_crashed && !runner.dies_without_input(&case, &result, timeout)?)
    };
    // The crash may be flaky.
    for _ in 0..RUNS_IN_DOUBT {
        // A script that races with itself could accept the wrong file.
        let causes =
            map_parallel(cases, if options.is_script { 1 } else { options.jobs }, is_cause)?;
        if causes.contains(&true) {
            return Ok(causes.into_iter().map(|is_cause| !is_cause).collect());
        }
    }
    Ok(vec![false; cases.len()])
}
