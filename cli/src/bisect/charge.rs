//! Proves a charge against one pass, and looks for a setting that avoids the failure.

use super::finding::{Conviction, Cure};
use super::plan::{Plan, Remedy, Rule, Shaders, Target};
use super::suspects::Suspect;
use super::trials::{Contrast, Judgement, Subject, Trials};
use crate::process::Ending;
use anyhow::Result;

/// A suspect, and two plans that differ only in skipping it.
pub struct Charge {
    pub target: Target,
    pub suspect: Suspect,
    pub good: Plan,
    pub bad: Plan,
    /// How the command fails.
    pub ending: Ending,
}

pub enum Proof {
    Convicted(Box<Conviction>),
    /// The command fails without the suspect too.
    Refuted,
    /// A failure that the charge or the cure rests on did not repeat often enough.
    TooRare,
    /// One of the two plans keeps ending in another way.
    Obscured,
}

impl Charge {
    /// `floor` is the limit that switches a shader off.
    pub fn prove(
        self,
        trials: &mut Trials<Plan, impl Subject<Plan>>,
        repeat: u32,
        floor: usize,
    ) -> Result<Proof> {
        let Self { target, suspect: Suspect { pass, position }, good, bad, ending } = self;
        let own = Remedy { shader: Some(target.clone()), skip: pass.clone() };
        loop {
            let repeats = match trials.contrast(&good, &bad, repeat)? {
                Contrast::Holds { runs } => runs,
                Contrast::Refuted => return Ok(Proof::Refuted),
                Contrast::TooRare => return Ok(Proof::TooRare),
                Contrast::Obscured => return Ok(Proof::Obscured),
            };
            let is_flaky = trials.is_flaky();
            let mut failed = Vec::new();
            let mut is_good = |plan: Plan| {
                let is_good = trials.judge(&plan, repeats)? == Judgement::Good;
                failed.extend((!is_good).then_some(plan));
                Ok(is_good)
            };
            let (remedy, cure) = find_remedy(&own, &target, floor, &mut is_good)?;
            // Skipping an innocent pass does not help either, so this case needs more proof.
            let is_doubtful = (&remedy, cure) != (&own, Cure::Confirmed);
            if is_doubtful && trials.judge(&good, trials.sure_goods(repeat))? == Judgement::Bad {
                return Ok(Proof::Refuted);
            }
            // A spurious failure must not rule a remedy out, nor a few of them convict a pass.
            if is_doubtful {
                let runs = repeat.saturating_mul(2).saturating_add(1);
                for plan in failed.iter().chain((!is_flaky).then_some(&bad)) {
                    if !trials.surely_fails(plan, runs)? {
                        return Ok(Proof::TooRare);
                    }
                }
            }
            // If only the remedies have shown that the command is flaky, the contrast was too short.
            if is_flaky == trials.is_flaky() {
                let found = Conviction {
                    target,
                    pass,
                    position,
                    ending,
                    bad_plan: bad,
                    repeats,
                    is_flaky,
                    remedy,
                    cure,
                };
                return Ok(Proof::Convicted(Box::new(found)));
            }
        }
    }
}

/// Tries `own`, and then every run of its pass: in the target, or in all shaders if others fail too.
fn find_remedy(
    own: &Remedy,
    target: &Target,
    floor: usize,
    is_good: &mut dyn FnMut(Plan) -> Result<bool>,
) -> Result<(Remedy, Cure)> {
    if is_good(Plan::Remedy(own.clone()))? {
        return Ok((own.clone(), Cure::Confirmed));
    }
    let is_alone = is_good(Plan::Rules(vec![Rule::limit(Shaders::One(target.clone()), floor)]))?;
    let wider = Remedy { shader: is_alone.then(|| target.clone()), skip: own.skip.everywhere() };
    if is_good(Plan::Remedy(wider.clone()))? {
        return Ok((wider, Cure::Confirmed));
    }
    Ok((own.clone(), if is_alone { Cure::OtherPasses } else { Cure::OtherShaders }))
}
