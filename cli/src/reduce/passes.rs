//! Skips as many optional passes as the failure can do without.
//!
//! Whole passes go first, by name, which takes few tries and gives a short `SKIP`. Then single runs of
//! the remaining passes go. A skip can change which passes come later, as in a loop that goes on until
//! nothing changes. So the passes that are needed in the end are read from a try, and not worked out.

use super::test::FailureTest;
use crate::process::PassSelector;
use anyhow::Result;
use shaderdump_shrink::shrink_list;

/// A longer `SKIP` would not fit in a variable, nor be of use to a person.
const MAX_SKIPPED: usize = 500;

#[derive(Default)]
pub struct NeededPasses {
    /// How many optional passes run with nothing skipped, not counting one that fails.
    pub total: usize,
    /// The run of a pass in which the input fails.
    pub failing: Option<String>,
    /// The optional passes that still run when `skip` is skipped.
    pub needed: Vec<PassSelector>,
    pub skip: Vec<PassSelector>,
}

/// Why [`fewest_passes`] has no answer.
pub enum PassesUnknown {
    /// The input did not fail again.
    Flaky,
    /// A pass ran that was to be skipped, so the command must set a `SKIP` of its own.
    SkipIgnored,
}

pub fn fewest_passes(
    test: &FailureTest<'_>,
    input: &[u8],
) -> Result<Result<NeededPasses, PassesUnknown>> {
    let Some(first) = test.failing_try(input, &[])? else { return Ok(Err(PassesUnknown::Flaky)) };
    let mut passes = NeededPasses {
        total: first.passes.len(),
        failing: test.failing_pass(&first),
        needed: first.passes,
        skip: Vec::new(),
    };
    // The first round selects each pass by its name, and the second each run by itself.
    for select in [PassSelector::everywhere, PassSelector::clone] {
        let mut choices = PassSelector::distinct(passes.needed.iter().map(select));
        choices.truncate(MAX_SKIPPED - passes.skip.len());
        let skip_all_but = |kept: &[PassSelector]| {
            let others = choices.iter().filter(|pass| !kept.contains(pass));
            Vec::from_iter(passes.skip.iter().chain(others).cloned())
        };
        let still_fails = |kept: &[PassSelector]| {
            anyhow::Ok(test.failing_try(input, &skip_all_but(kept))?.is_some())
        };
        let skip = skip_all_but(&shrink_list(&choices, test.jobs, still_fails)?);
        if skip.len() > passes.skip.len()
            && let Some(result) = test.failing_try(input, &skip)?
        {
            let is_skipped =
                |pass: &PassSelector| skip.contains(pass) || skip.contains(&pass.everywhere());
            if result.passes.iter().any(is_skipped) {
                return Ok(Err(PassesUnknown::SkipIgnored));
            }
            passes.failing = test.failing_pass(&result);
            passes.needed = result.passes;
            passes.skip = skip;
        }
    }
    Ok(Ok(passes))
}
