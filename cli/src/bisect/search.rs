//! The search for the guilty pass.
//!
//! A round narrows three times: over the shaders whose optional passes run, over the `PASS_LIMIT`
//! of the one that is left, and over the passes that this limit lets in. The last step is there
//! because a limit counts in each part, and in each compile of one input, separately. Where passes
//! race a limit means nothing, and the last step goes over their names.
//!
//! None of that is trusted. A pass is named only if two plans that differ in nothing but skipping
//! it, by its name, go different ways in fresh runs. If they do not, a good run was luck, and the
//! next round begins again from the top. It asks for twice as many good runs of each plan, and all
//! that was run before still counts.
//!
//! A bad run may be luck too. So if a failure does not repeat, or the rounds come to nothing, the
//! search measures how often the command fails with all passes and with none, and starts over.

use super::charge::{Charge, Proof};
use super::finding::{Doubt, Finding, Left};
use super::narrow::Bounds;
use super::odds::Sides;
use super::opening::{Opening, open};
use super::plan::{Plan, Rule, Shaders, Target};
use super::sighting::{Compile, Sighting};
use super::suspects::{Listings, Suspect};
use super::targets::Targets;
use super::trials::{Contrast, Judgement, Subject, Trials, Wanted};
use super::witness::Witness;
use crate::process::Ending;
use crate::process::PassSelector;
use anyhow::Result;
use std::ops::ControlFlow;

/// How many good runs make a plan good, in each round.
const ROUNDS: [u32; 5] = [1, 2, 4, 8, LAST_ROUND];
const LAST_ROUND: u32 = 16;
/// The chance that is accepted of narrowing an unstable search's range by luck.
const MAX_RANGE_CHANCE: f64 = 1e-4;
/// How many passes are skipped one by one, where no cut between them can be judged.
const MAX_SINGLE_SKIPS: usize = 24;

#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// How often each side of the boundary runs again, at the least.
    pub repeat: u32,
    /// A failure counts even if it ends in another way than the first.
    pub any_failure: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self { repeat: 3, any_failure: false }
    }
}

/// Finds the optional pass without which `predicate` is good. Its first error ends the search.
pub fn search(
    predicate: impl FnMut(&Plan) -> Result<Sighting>,
    options: Options,
) -> Result<Finding> {
    let mut witness = Witness::new(predicate);
    let Opening { ending, runs, surveys } = match open(&mut witness, options.repeat)? {
        ControlFlow::Continue(opening) => opening,
        ControlFlow::Break(finding) => return Ok(finding),
    };
    let wanted = if options.any_failure { Wanted::Any } else { Wanted::Like(ending) };
    let mut trials = Trials::new(witness, wanted);
    runs.iter().for_each(|(plan, ending)| _ = trials.record(plan, *ending));
    let targets = Targets::of(&surveys);
    Search { trials, targets, surveys, ending, repeat: options.repeat, goods: 1, floor: 0 }.run()
}

struct Search<P> {
    trials: Trials<Plan, Witness<P>>,
    targets: Targets,
    /// The compiles of the first bad run, and of the first good ones.
    surveys: Vec<Vec<Compile>>,
    ending: Ending,
    repeat: u32,
    /// How many good runs make a plan good in this round.
    goods: u32,
    /// The limit of a shader that is switched off. It is 0 unless the compiler needs some passes.
    floor: usize,
}

/// One target, and the rules for the other shaders under which it decides the result.
struct Focus {
    target: Target,
    others: Vec<Rule>,
}

impl Focus {
    fn plan(&self, limit: Option<usize>, skip: &[Suspect]) -> Plan {
        let skip = skip.iter().map(|suspect| suspect.pass.clone()).collect();
        let own = Rule { shaders: Shaders::One(self.target.clone()), limit, skip };
        Plan::Rules(self.others.iter().cloned().chain([own]).collect())
    }
}

/// How a round ends.
enum Round {
    Decided(Finding),
    /// Something that it relied on has turned out to be wrong.
    Again,
    /// A failure did not repeat, so the command may fail without its fault.
    Noisy,
}

impl<P: FnMut(&Plan) -> Result<Sighting>> Search<P> {
    fn run(mut self) -> Result<Finding> {
        if let Some(finding) = self.rounds()? {
            return Ok(finding);
        }
        let all_off = self.first_shaders(0);
        let finding = match self.trials.calibrate(&all_off, &Plan::AS_IT_IS, self.repeat)? {
            Contrast::Holds { .. } => self.rounds()?,
            Contrast::Obscured => Some(self.obscured(self.all_left())),
            Contrast::Refuted | Contrast::TooRare => None,
        };
        Ok(finding.unwrap_or_else(|| self.unstable()))
    }

    fn rounds(&mut self) -> Result<Option<Finding>> {
        for goods in ROUNDS {
            self.goods = goods;
            match self.round()? {
                Round::Decided(finding) => return Ok(Some(finding)),
                Round::Noisy if !self.trials.is_calibrated() => break,
                Round::Noisy | Round::Again => {}
            }
        }
        Ok(None)
    }

    fn judge(&mut self, plan: &Plan) -> Result<Judgement> {
        self.trials.judge(plan, self.goods)
    }

    fn narrow(&mut self, bounds: Bounds, plan: impl Fn(&Self, usize) -> Plan) -> Result<Bounds> {
        bounds.narrow(|at| {
            let plan = plan(self, at);
            self.judge(&plan)
        })
    }

    fn round(&mut self) -> Result<Round> {
        match self.judge(&Plan::all_limited(0))? {
            Judgement::Good => {}
            Judgement::Bad => return self.blame_no_pass(),
            Judgement::Other if self.find_floor()? => {}
            Judgement::Other if self.surely_fails(&Plan::all_limited(0))? => {
                return Ok(Round::Decided(self.obscured(self.all_left())));
            }
            Judgement::Other => return Ok(Round::Noisy),
        }
        if self.targets.0.is_empty() {
            return Ok(Round::Decided(self.unstable()));
        }
        let all = Bounds { good: 0, bad: self.targets.0.len() };
        let shaders = self.narrow(all, Self::first_shaders)?;
        let last = shaders.bad - 1;
        // Where a shader fails in another way, the last one may still be bad by itself.
        let on = if shaders.are_neighbours() { 0..shaders.bad } else { last..shaders.bad };
        let others = self.targets.all_but(on, self.floor);
        if !shaders.are_neighbours() && self.judge(&Plan::Rules(others.clone()))? != Judgement::Bad
        {
            let targets = self.targets.0[shaders.good..shaders.bad].to_vec();
            let good = self.first_shaders(shaders.good);
            return self.give_up(
                &good,
                &self.first_shaders(shaders.bad),
                Left { targets, ..Left::default() },
            );
        }
        self.search_passes(&Focus { target: self.targets.0[last].clone(), others })
    }

    /// The command has failed with all passes off. That is a verdict only if it is never good.
    fn blame_no_pass(&mut self) -> Result<Round> {
        let all_off = Plan::all_limited(0);
        let is_steady = !self.trials.is_flaky() && self.surely_fails(&all_off)?;
        let tally = self.trials.tally(&all_off);
        Ok(match is_steady && tally.bad > tally.other {
            true => Round::Decided(Finding::FailsWithAllOff(self.ending)),
            false => Round::Noisy,
        })
    }

    fn surely_fails(&mut self, plan: &Plan) -> Result<bool> {
        self.trials.surely_fails(plan, self.sure_goods())
    }

    /// Looks for a limit that is good for all shaders, for a compiler that cannot do with none.
    fn find_floor(&mut self) -> Result<bool> {
        let longest = self.surveys.iter().flatten().map(Compile::length).max().unwrap_or(0);
        self.floor =
            self.narrow(Bounds { good: 0, bad: longest }, |_, at| Plan::all_limited(at))?.good;
        if self.floor > 0 && self.goods == 1 {
            self.trials.subject.run(&Plan::all_limited(self.floor))?;
            self.surveys.push(std::mem::take(&mut self.trials.subject.compiles));
            self.targets = Targets::of(&self.surveys);
        }
        Ok(self.floor > 0)
    }

    /// Only so many targets run all their passes.
    fn first_shaders(&self, count: usize) -> Plan {
        match count {
            0 => Plan::all_limited(self.floor),
            _ => Plan::Rules(self.targets.all_but(0..count, self.floor)),
        }
    }

    fn surveyed(&self, target: &Target) -> Vec<Compile> {
        let compiles = self.surveys.iter().flatten();
        compiles.filter(|it| target.holds(&it.name, it.hash)).cloned().collect()
    }

    fn search_passes(&mut self, focus: &Focus) -> Result<Round> {
        self.trials.subject.watch(&focus.target);
        let raced = self.trials.subject.has_raced(&focus.target);
        let (limit, suspects) = if raced {
            let mut compiles = self.surveyed(&focus.target);
            // Only a run with the other passes on gets as far as some of them.
            self.judge(&focus.plan(None, &[]))?;
            compiles.extend(self.trials.subject.under(&focus.plan(None, &[]), &focus.target));
            (None, Listings([(0, compiles)].into()).by_name())
        } else {
            let (limits, listings) = self.narrow_limit(focus)?;
            (Some(limits.bad), listings.at(limits.good..limits.bad))
        };
        if suspects.is_empty() {
            return Ok(Round::Again);
        }
        let first = |count: usize| focus.plan(limit, &suspects[count..]);
        let left = self.narrow(Bounds { good: 0, bad: suspects.len() }, |_, count| first(count))?;
        if left.are_neighbours() {
            let suspect = suspects[left.good].clone();
            return self.try_charge(focus, suspect, first(left.good), first(left.bad));
        }

        // No cut among these can be judged, but all the others can run while one is skipped.
        let mut avoided_by: Option<PassSelector> = None;
        for (turn, at) in (left.good..left.bad).rev().enumerate() {
            let suspect = suspects[at].clone();
            let good = focus.plan(limit, &[&suspects[at..=at], &suspects[left.bad..]].concat());
            let is_tried = turn < MAX_SINGLE_SKIPS || at == left.good;
            match if is_tried { self.judge(&good)? } else { Judgement::Other } {
                Judgement::Bad | Judgement::Other => {}
                Judgement::Good if at > left.good => {
                    return self.try_charge(focus, suspect, good, first(left.bad));
                }
                // The first one opens what the others work on, so it may only expose their fault.
                Judgement::Good => match self.trials.judge(&good, self.sure_goods())? {
                    Judgement::Good => avoided_by = Some(suspect.pass),
                    Judgement::Bad | Judgement::Other => return Ok(Round::Again),
                },
            }
        }
        // With two faults among them, skipping either is still bad, so that clears nobody.
        let passes = suspects[left.good..left.bad].iter().map(|it| it.pass.clone()).collect();
        let targets = vec![focus.target.clone()];
        self.give_up(
            &first(left.good),
            &first(left.bad),
            Left { targets, passes, avoided_by, raced },
        )
    }

    /// Narrows the target's `PASS_LIMIT`, and gives what the runs at the bounds and between list.
    fn narrow_limit(&mut self, focus: &Focus) -> Result<(Bounds, Listings)> {
        let plan = |limit: usize| focus.plan(Some(limit), &[]);
        let length = |compiles: Vec<Compile>| compiles.iter().map(Compile::length).max();
        let top = length(self.surveyed(&focus.target)).unwrap_or(0).max(self.floor + 1);
        let mut limits = Bounds { good: self.floor, bad: top };
        // A run that died, or whose loops ended early, has listed too few passes.
        loop {
            let judgement = self.judge(&plan(limits.bad))?;
            let listed = length(self.trials.subject.under(&plan(limits.bad), &focus.target));
            if judgement == Judgement::Bad || listed.is_none_or(|listed| listed <= limits.bad) {
                break;
            }
            if judgement == Judgement::Good {
                limits.good = limits.bad;
            }
            let Some(doubled) = limits.bad.checked_mul(2) else { break };
            limits.bad = doubled;
        }
        let limits = self.narrow(limits, |_, limit| plan(limit))?;
        // This is as good as a plan that has run, but only a run of it lists the target's passes.
        self.trials.judge(&plan(limits.good), 1)?;
        let listing =
            |limit: usize| (limit, self.trials.subject.under(&plan(limit), &focus.target));
        Ok((limits, Listings((limits.good..=limits.bad).map(listing).collect())))
    }

    fn sure_goods(&self) -> u32 {
        self.trials.sure_goods(self.repeat)
    }

    fn try_charge(
        &mut self,
        focus: &Focus,
        suspect: Suspect,
        good: Plan,
        bad: Plan,
    ) -> Result<Round> {
        let (target, raced) = (focus.target.clone(), suspect.position.is_none());
        let charge = Charge { target: target.clone(), suspect, good, bad, ending: self.ending };
        Ok(match charge.prove(&mut self.trials, self.repeat, self.floor)? {
            // A race need not show in the first runs, and it voids the number of the run.
            _ if !raced && self.trials.subject.has_raced(&target) => Round::Again,
            Proof::Convicted(found) => Round::Decided(Finding::Found(found)),
            Proof::Refuted => Round::Again,
            Proof::TooRare => Round::Noisy,
            Proof::Obscured => {
                let left = Left { targets: vec![target], raced, ..Left::default() };
                self.give_up(&focus.plan(Some(self.floor), &[]), &focus.plan(None, &[]), left)?
            }
        })
    }

    /// The range that is left is a claim too, so both its ends have to hold.
    fn give_up(&mut self, good: &Plan, bad: &Plan, left: Left) -> Result<Round> {
        let left = match self.trials.judge(good, self.sure_goods())? {
            Judgement::Good => left,
            Judgement::Bad => return Ok(Round::Again),
            Judgement::Other => Left { passes: Vec::new(), avoided_by: None, ..left },
        };
        Ok(if self.surely_fails(bad)? { Round::Decided(self.obscured(left)) } else { Round::Noisy })
    }

    fn obscured(&self, left: Left) -> Finding {
        let doubt = Doubt::OtherEndings(self.trials.other_endings().to_vec());
        Finding::CannotTell { ending: self.ending, doubt, left }
    }

    fn all_left(&self) -> Left {
        Left { targets: self.targets.0.clone(), ..Left::default() }
    }

    /// What is left lies between the plans that have gone one way many times.
    fn unstable(&self) -> Finding {
        let count = self.targets.0.len();
        let tally = |count: usize| self.trials.tally(&self.first_shaders(count));
        let differ = |good, bad| Sides { good, bad }.chance() <= MAX_RANGE_CHANCE;
        let is_good = |at: &usize| {
            let (own, whole) = (tally(*at), self.trials.tally(&Plan::AS_IT_IS));
            own.bad == 0 && own.good >= LAST_ROUND && differ(own, whole)
        };
        let good = (0..count).rev().find(is_good);
        // A failure points at the shaders that were on only if the command is good without them.
        let bad =
            good.and_then(|good| (good + 1..count).find(|at| differ(tally(good), tally(*at))));
        let targets = self.targets.0[good.unwrap_or(0)..bad.unwrap_or(count)].to_vec();
        let raced = targets.iter().any(|target| self.trials.subject.has_raced(target));
        let doubt = match tally(0) {
            all_off if all_off.bad > 0 && self.floor == 0 => Doubt::Spurious(all_off),
            _ => Doubt::Unstable(self.trials.mixed()),
        };
        let left = Left { targets, raced, ..Left::default() };
        Finding::CannotTell { ending: self.ending, doubt, left }
    }
}
