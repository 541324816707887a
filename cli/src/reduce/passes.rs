//! Skips as many optional passes as the failure can do without.
//!
//! Whole passes go first, by name, which takes few tries and gives a short `SKIP`. Then single runs
//! go of those that are left. A skip can change which passes come after it, as in a loop that goes
//! on until nothing changes, so what is needed in the end is read from a run and not worked out.

use super::test::Test;
use crate::process::PassSelector;
use anyhow::Result;
use shaderdump_shrink::shrink_list;
use std::collections::BTreeSet;

/// More would not fit in a variable, nor be of use to a person.
const MAX_SKIPPED: usize = 500;

#[derive(Default)]
pub struct Passes {
    /// How many optional passes run with nothing skipped, other than one that fails.
    pub of: usize,
    /// The pass in which it fails.
    pub failing: Option<String>,
    pub needed: Vec<PassSelector>,
    pub skip: Vec<PassSelector>,
}

/// Why the passes cannot be told.
pub enum Doubt {
    /// The input did not fail again.
    Flaky,
    /// A pass ran that was to be skipped, so the command sets a `SKIP` of its own.
    Unheeded,
}

fn is_skipped(pass: &PassSelector, skip: &[PassSelector]) -> bool {
    skip.contains(pass) || skip.contains(&pass.everywhere())
}

pub fn fewest_passes(test: &Test<'_>, input: &[u8]) -> Result<Result<Passes, Doubt>> {
    let Some(first) = test.failing_run(input, &[])? else { return Ok(Err(Doubt::Flaky)) };
    let (of, failing) = (first.passes.len(), test.failing_pass(&first));
    let mut passes = Passes { of, failing, needed: first.passes, skip: Vec::new() };
    for widen in [PassSelector::everywhere, PassSelector::clone] {
        let mut seen = BTreeSet::new();
        let choices = passes.needed.iter().map(widen).filter(|pass| seen.insert(pass.clone()));
        let choices = Vec::from_iter(choices.take(MAX_SKIPPED - passes.skip.len()));
        let skip_all_but = |kept: &[PassSelector]| {
            let others = choices.iter().filter(|pass| !kept.contains(pass));
            Vec::from_iter(passes.skip.iter().chain(others).cloned())
        };
        let still_fails = |kept: &[PassSelector]| {
            anyhow::Ok(test.failing_run(input, &skip_all_but(kept))?.is_some())
        };
        let skip = skip_all_but(&shrink_list(&choices, test.jobs, still_fails)?);
        if skip.len() > passes.skip.len()
            && let Some(attempt) = test.failing_run(input, &skip)?
        {
            if attempt.passes.iter().any(|pass| is_skipped(pass, &skip)) {
                return Ok(Err(Doubt::Unheeded));
            }
            passes.failing = test.failing_pass(&attempt);
            (passes.needed, passes.skip) = (attempt.passes, skip);
        }
    }
    Ok(Ok(passes))
}
