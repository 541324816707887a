//! Skips as many optional passes as the failure can do without.
//!
//! Whole passes go first, by name, which takes few tries and gives a short `SKIP`. Then single runs of
//! the remaining passes go. A skip can change which passes come later, as in a loop that goes on until
//! nothing changes. So the passes that are left are read from a try, and not worked out. One of them is
//! called needed only if the failure was lost when that very run was skipped.

use super::test::FailureTest;
use crate::process::PassSelector;
use crate::replay::TryResult;
use anyhow::Result;
use shaderdump_shrink::shrink_list;
use std::collections::HashSet;

/// Linux allows a variable 128 KiB, and Windows 32,767 characters. The rest is for the user's own skips.
const MAX_SKIP_BYTES: usize = if cfg!(windows) { 25_000 } else { 100_000 };
/// Each round may bring new runs to light, and a loop may have no end of those.
const MAX_ROUNDS: usize = 5;

#[derive(Default)]
pub struct NeededPasses {
    /// How many optional passes run with nothing skipped, not counting one that fails.
    pub total: usize,
    /// The run of a pass in which the input fails.
    pub failing: Option<String>,
    /// The optional passes that still run when `skip` is skipped, and that could not be skipped too.
    pub needed: Vec<PassSelector>,
    /// How many more still run, which no try has skipped.
    pub untried: usize,
    pub skip: Vec<PassSelector>,
}

/// Why [`fewest_passes`] has no answer.
pub enum PassesUnknown {
    /// The input failed with some passes skipped, and then did not do so again.
    Flaky,
    /// A pass ran that was to be skipped, so the command must set a `SKIP` of its own.
    SkipIgnored,
}

/// `first` is a try in which `input` failed with nothing skipped.
pub fn fewest_passes(
    test: &FailureTest<'_>,
    input: &[u8],
    first: TryResult,
) -> Result<Result<NeededPasses, PassesUnknown>> {
    let total = first.passes.len();
    let (mut last, mut skip, mut tried) = (first, Vec::new(), HashSet::new());
    for round in 0..MAX_ROUNDS {
        let select = if round == 0 { PassSelector::everywhere } else { PassSelector::clone };
        let mut choices = PassSelector::distinct(last.passes.iter().map(select));
        choices.retain(|pass| !tried.contains(pass));
        choices.truncate(how_many_fit(&skip, &choices));
        tried.extend(choices.iter().cloned());

        let skip_all_but = |kept: &[PassSelector]| {
            let kept = HashSet::<&PassSelector>::from_iter(kept);
            let others = choices.iter().filter(|pass| !kept.contains(pass));
            Vec::from_iter(skip.iter().chain(others).cloned())
        };
        let still_fails = |kept: &[PassSelector]| {
            anyhow::Ok(test.failing_try(input, &skip_all_but(kept))?.is_some())
        };
        let longer = skip_all_but(&shrink_list(&choices, test.jobs, still_fails)?);
        if longer.len() == skip.len() {
            continue;
        }
        let Some(result) = test.confirm(input, &longer)? else {
            return Ok(Err(PassesUnknown::Flaky));
        };
        let skipped = HashSet::<&PassSelector>::from_iter(&longer);
        let is_skipped =
            |pass: &PassSelector| skipped.contains(pass) || skipped.contains(&pass.everywhere());
        if result.passes.iter().any(is_skipped) {
            return Ok(Err(PassesUnknown::SkipIgnored));
        }
        (last, skip) = (result, longer);
    }
    let failing = test.failing_pass(&last, &skip);
    let (needed, untried): (Vec<_>, Vec<_>) =
        last.passes.into_iter().partition(|pass| tried.contains(pass));
    Ok(Ok(NeededPasses { total, failing, needed, untried: untried.len(), skip }))
}

/// How many of the first `choices` can be added to `skip` without passing [`MAX_SKIP_BYTES`].
fn how_many_fit(skip: &[PassSelector], choices: &[PassSelector]) -> usize {
    let mut bytes = 0;
    let fitting = skip.iter().chain(choices).take_while(|pass| {
        // Each item gets a comma, and perhaps quotes.
        bytes += pass.spelt().len() + 3;
        bytes <= MAX_SKIP_BYTES
    });
    fitting.count().saturating_sub(skip.len())
}
