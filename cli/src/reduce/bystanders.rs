//! A crash in a driver leaves all pipelines of its batch and of other threads. This finds the innocent.

use super::opening::DEFAULT_TIMEOUT;
use crate::parallel;
use crate::replay::{Runner, TestCase, Trace, Trial};
use anyhow::Result;
use shaderdump_store::Shader;
use std::time::Duration;

/// Takes out those in flight that the local driver builds alone, unless that is all. Gives their number.
pub fn remove_bystanders(
    runner: &Runner,
    shaders: &mut Vec<Shader>,
    timeout: Option<Duration>,
    jobs: usize,
) -> Result<usize> {
    if shaders.iter().filter(|shader| shader.in_flight().is_some()).count() < 2 {
        return Ok(0);
    }
    let builds = |shader: &Shader| match shader.in_flight().map(|_| TestCase::of_pipeline(shader)) {
        Some(Ok(specimen)) => {
            let trial = Trial::as_saved(&specimen, timeout.unwrap_or(DEFAULT_TIMEOUT));
            Ok(runner.attempt(trial)?.trace == Trace::Compiled)
        }
        _ => Ok(false),
    };
    let (built, before) = (parallel::map(shaders, jobs, builds)?, shaders.len());
    if built.contains(&false) {
        let mut built = built.into_iter();
        shaders.retain(|_| built.next() == Some(false));
    }
    Ok(before - shaders.len())
}
