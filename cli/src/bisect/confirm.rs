//! Confirms that a candidate is the guilty pass, and finds a setting that avoids the failure.
//!
//! The search hands over a [`Hypothesis`]: a candidate, such as `fold:3` in `blur`, and two plans.
//! Both switch off the same shaders and have the same `PASS_LIMIT`, and only the good plan also has
//! `SKIP=fold:3`. The runs that led there cannot count as proof, since the search picked the two plans
//! for how those runs ended. So only fresh runs count in favour, though an earlier bad run of the
//! good plan still counts against.
//!
//! 1. [`Trials::contrast`] runs the two plans in turns, until it is sure that they end differently.
//!    The table in [`trials`](super::trials) says how many runs that takes.
//! 2. The workaround is tried: the user's command with the candidate skipped, and nothing else
//!    changed. If that is not good, every run of the pass is skipped, in one shader or in all.
//! 3. If skipping the candidate alone did not help, the candidate may be innocent after all. So the
//!    good plan runs more often and must never be bad, and each failure of step 2 has to repeat. For
//!    those repeats, a failure of another kind counts too, since it is no workaround either.
//!
//! A pass can be confirmed although no workaround helps, as when two passes each break the command.
//! [`WorkaroundResult`] says so.

use super::observe::Candidate;
use super::plan::{Plan, Rule, Shaders, Target, Workaround};
use super::result::{GuiltyPass, WorkaroundResult};
use super::trials::{Contrast, RunClass, Trials};
use crate::process::Ending;
use anyhow::Result;

/// A candidate, and two plans that differ only in that `good` skips the candidate.
pub struct Hypothesis {
    pub target: Target,
    pub candidate: Candidate,
    pub good: Plan,
    pub bad: Plan,
    /// How the command fails.
    pub ending: Ending,
}

pub enum Confirmation {
    Confirmed(Box<GuiltyPass>),
    /// The command fails without the candidate too.
    Refuted,
    /// A failure that the hypothesis or the choice of workaround rests on did not repeat often enough.
    TooRare,
    /// One of the two plans keeps failing in another way.
    OtherEnding,
}

impl Hypothesis {
    /// `min_limit` is the `PASS_LIMIT` that switches a shader off.
    pub fn confirm(
        self,
        trials: &mut Trials<'_>,
        repeat: u32,
        min_limit: usize,
    ) -> Result<Confirmation> {
        let Self { target, candidate: Candidate { pass, position }, good, bad, ending } = self;
        let narrowest = Workaround { shader: Some(target.clone()), skip: pass.clone() };
        let repeats = match trials.contrast(&good, &bad, repeat)? {
            Contrast::Holds { runs } => runs,
            Contrast::Refuted => return Ok(Confirmation::Refuted),
            Contrast::TooRare => return Ok(Confirmation::TooRare),
            Contrast::OtherEnding => return Ok(Confirmation::OtherEnding),
        };
        let is_flaky = trials.is_flaky();
        let mut failed = Vec::new();
        let mut is_good = |plan: Plan| {
            let is_good = trials.judge(&plan, repeats)? == RunClass::Good;
            if !is_good {
                failed.push(plan);
            }
            Ok(is_good)
        };
        let (workaround, workaround_result) =
            find_workaround(&narrowest, &target, min_limit, &mut is_good)?;
        // Skipping an innocent pass would not help either, so this case needs more runs.
        if (&workaround, workaround_result) != (&narrowest, WorkaroundResult::Confirmed) {
            if trials.judge(&good, trials.good_runs_to_be_sure(repeat))? == RunClass::Bad {
                return Ok(Confirmation::Refuted);
            }
            // A few spurious failures of `bad` must not confirm the pass, so `bad` has to fail
            // again too. For a flaky command, the longer contrast has already shown that.
            if !is_flaky {
                failed.push(bad.clone());
            }
            // One spurious failure must not rule a workaround out. This also ends the
            // confirmation if a plan has only now gone both ways, which voids a short contrast.
            let runs = repeat.saturating_mul(2).saturating_add(1);
            for plan in &failed {
                // After calibration `surely_fails` rests on estimated rates, which a contrast does not.
                if !trials.surely_fails(plan, runs)?
                    || trials.is_calibrated()
                        && trials.contrast(&good, plan, repeat)? == Contrast::TooRare
                {
                    return Ok(Confirmation::TooRare);
                }
            }
        }
        let found = GuiltyPass {
            target,
            pass,
            position,
            ending,
            bad_plan: bad,
            repeats,
            is_flaky,
            workaround,
            workaround_result,
        };
        Ok(Confirmation::Confirmed(Box::new(found)))
    }
}

/// Tries `narrowest`, and then skips every run of its pass: in `target`, or in all shaders if the
/// command also fails with `target` switched off.
fn find_workaround(
    narrowest: &Workaround,
    target: &Target,
    min_limit: usize,
    is_good: &mut dyn FnMut(Plan) -> Result<bool>,
) -> Result<(Workaround, WorkaroundResult)> {
    if is_good(Plan::Workaround(narrowest.clone()))? {
        return Ok((narrowest.clone(), WorkaroundResult::Confirmed));
    }
    let is_only_shader =
        is_good(Plan::Rules(vec![Rule::limit(Shaders::One(target.clone()), min_limit)]))?;
    let wider = Workaround {
        shader: is_only_shader.then(|| target.clone()),
        skip: narrowest.skip.everywhere(),
    };
    if is_good(Plan::Workaround(wider.clone()))? {
        return Ok((wider, WorkaroundResult::Confirmed));
    }
    Ok((
        narrowest.clone(),
        if is_only_shader { WorkaroundResult::OtherPasses } else { WorkaroundResult::OtherShaders },
    ))
}
