//! What many runs of a command that may be flaky add up to.
//!
//! A test that misses its fault now and then is common: a race, or memory that is usually zero. So
//! one bad run is taken to prove that a plan is bad, while a good run only suggests that it is
//! good. That is enough to steer a search, but not to end one.
//!
//! A search ends with [`Trials::contrast`] of two plans, on fresh runs, since the runs that led to
//! the two were picked for how they ended. While no plan has ever gone both ways, a few runs of
//! each side do. After that, the sides take turns until Fisher's exact test puts the chance below
//! one in a million that the plans are alike and the failures all fell on one side by luck. That
//! test assumes no rate of failure, so it also holds for a command that fails at random.
//!
//! A test may also fail without its fault, and then a bad run proves nothing either. Once that is
//! suspected, [`Trials::calibrate`] measures how often a good and a bad plan fail. From then on a
//! plan runs until it is much likelier to have the one rate than the other.

use super::odds::{Sides, Tally};
use crate::process::Ending;
use anyhow::Result;
use std::collections::HashMap;
use std::hash::Hash;

/// The chance of a false contrast that is accepted, once the command is known to be flaky.
const MAX_CHANCE: f64 = 1e-6;
/// A contrast is given up when its bad side was good this often.
const MAX_MISSES: u32 = 20;
/// Where runs are weighed, a plan or a side of a contrast is given up after this many.
const MAX_WEIGHED_RUNS: u32 = 150;
/// The logarithm of the odds that settle a plan for good: about 160,000 to 1.
const SURE_LEAN: u32 = 12;

/// How a run ended, beside the failure that is searched for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Judgement {
    Good,
    Bad,
    /// It failed in another way, which may hide the fault or not.
    Other,
}

/// The failures that count as the one that is searched for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wanted {
    Like(Ending),
    Any,
}

impl Wanted {
    pub fn judge(self, ending: Ending) -> Judgement {
        match self {
            _ if ending.is_good() => Judgement::Good,
            Self::Like(first) if first != ending => Judgement::Other,
            Self::Like(_) | Self::Any => Judgement::Bad,
        }
    }
}

impl Judgement {
    fn add_to(self, tally: &mut Tally) {
        *match self {
            Self::Good => &mut tally.good,
            Self::Bad => &mut tally.bad,
            Self::Other => &mut tally.other,
        } += 1;
    }
}

/// What fresh runs say of a plan that should be good and one that should be bad.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Contrast {
    /// Each side ran this often, and they differ.
    Holds { runs: u32 },
    /// The good side failed.
    Refuted,
    /// The bad side fails too rarely to tell, or hardly more often than the good one.
    TooRare,
    /// A side keeps ending in another way.
    Obscured,
}

/// Runs the command under a plan.
pub trait Subject<Plan> {
    fn run(&mut self, plan: &Plan) -> Result<Ending>;
}

pub struct Trials<Plan, S> {
    pub subject: S,
    wanted: Wanted,
    tallies: HashMap<Plan, Tally>,
    is_flaky: bool,
    /// The runs that show how often good and bad plans fail, once those have been measured.
    rates: Option<Sides>,
    other_endings: Vec<Ending>,
}

impl<Plan: Clone + Eq + Hash, S: Subject<Plan>> Trials<Plan, S> {
    pub fn new(subject: S, wanted: Wanted) -> Self {
        let (tallies, other_endings) = Default::default();
        Self { subject, wanted, tallies, is_flaky: false, rates: None, other_endings }
    }

    /// Whether the command has gone both ways under one plan.
    pub fn is_flaky(&self) -> bool {
        self.is_flaky
    }

    /// The distinct endings that were neither good nor the failure, in the order of their coming.
    pub fn other_endings(&self) -> &[Ending] {
        &self.other_endings
    }

    pub fn tally(&self, plan: &Plan) -> Tally {
        self.tallies.get(plan).copied().unwrap_or_default()
    }

    /// The sum over the plans that went both ways.
    pub fn mixed(&self) -> Tally {
        let mixed = self.tallies.values().filter(|tally| tally.is_mixed());
        mixed.fold(Tally::default(), |sum, tally| sum.plus(*tally))
    }

    pub fn is_calibrated(&self) -> bool {
        self.rates.is_some()
    }

    /// Counts a run that has been made.
    pub fn record(&mut self, plan: &Plan, ending: Ending) -> Judgement {
        let judgement = self.wanted.judge(ending);
        let tally = self.tallies.entry(plan.clone()).or_default();
        judgement.add_to(tally);
        self.is_flaky |= tally.is_mixed();
        if judgement == Judgement::Other && !self.other_endings.contains(&ending) {
            self.other_endings.push(ending);
        }
        judgement
    }

    fn run(&mut self, plan: &Plan) -> Result<Judgement> {
        let ending = self.subject.run(plan)?;
        Ok(self.record(plan, ending))
    }

    /// Runs a plan until it was bad once or good `goods` times. Earlier runs count.
    ///
    /// After calibration its runs are weighed instead, and a higher `goods` asks for longer odds.
    pub fn judge(&mut self, plan: &Plan, goods: u32) -> Result<Judgement> {
        if let Some(rates) = self.rates {
            return self.weigh(plan, rates, goods.saturating_add(3).min(SURE_LEAN));
        }
        loop {
            match self.tally(plan) {
                Tally { bad: 1.., .. } => return Ok(Judgement::Bad),
                Tally { good, other, .. } if other > good => return Ok(Judgement::Other),
                Tally { good, .. } if good >= goods => return Ok(Judgement::Good),
                _ => _ = self.run(plan)?,
            }
        }
    }

    fn weigh(&mut self, plan: &Plan, rates: Sides, needed: u32) -> Result<Judgement> {
        loop {
            let tally = self.tally(plan);
            match rates.lean(tally) {
                lean if lean <= -f64::from(needed) => return Ok(Judgement::Good),
                lean if lean >= f64::from(needed) => return Ok(Judgement::Bad),
                // A plan that stays between the two rates fails more often than a good one.
                _ if tally.judged() >= MAX_WEIGHED_RUNS => return Ok(Judgement::Bad),
                _ if tally.other >= tally.judged() + needed => return Ok(Judgement::Other),
                _ => _ = self.run(plan)?,
            }
        }
    }

    /// Whether a plan's failures are more than luck: it has `runs` of them and no good run, or
    /// they have been weighed.
    pub fn surely_fails(&mut self, plan: &Plan, runs: u32) -> Result<bool> {
        if let Some(rates) = self.rates {
            return Ok(self.weigh(plan, rates, SURE_LEAN)? != Judgement::Good);
        }
        loop {
            match self.tally(plan) {
                Tally { good: 1.., .. } => return Ok(false),
                Tally { bad, other, .. } if bad.max(other) >= runs => return Ok(true),
                _ => _ = self.run(plan)?,
            }
        }
    }

    /// How many good runs it takes to claim that a plan is good, without a contrast.
    pub fn sure_goods(&self, repeat: u32) -> u32 {
        repeat.saturating_mul(if self.is_flaky { 4 } else { 2 }).saturating_add(1)
    }

    /// Runs both plans in turn, each at least `repeat` times.
    pub fn contrast(&mut self, good: &Plan, bad: &Plan, repeat: u32) -> Result<Contrast> {
        if self.is_calibrated() {
            return self.calibrate(good, bad, repeat);
        }
        let mut sides = Sides::default();
        loop {
            if self.tally(good).bad == 0 {
                self.run(good)?.add_to(&mut sides.good);
            }
            // On either side, the caller expects what earlier runs of like plans have done.
            if self.tally(good).bad > 0 {
                self.is_flaky = true;
                return Ok(Contrast::Refuted);
            }
            self.run(bad)?.add_to(&mut sides.bad);
            self.is_flaky |= sides.bad.good > 0;
            let runs = sides.good.good.min(sides.bad.judged());
            if runs >= repeat && (!self.is_flaky || sides.chance() <= MAX_CHANCE) {
                return Ok(Contrast::Holds { runs });
            }
            if sides.bad.good >= MAX_MISSES.max(repeat) {
                return Ok(Contrast::TooRare);
            }
            if is_obscured(sides, 1) {
                return Ok(Contrast::Obscured);
            }
        }
    }

    /// A contrast in which the good side may fail too. If it holds, its runs add to the rates.
    pub fn calibrate(&mut self, good: &Plan, bad: &Plan, repeat: u32) -> Result<Contrast> {
        self.is_flaky = true;
        let mut sides = Sides::default();
        loop {
            self.run(good)?.add_to(&mut sides.good);
            self.run(bad)?.add_to(&mut sides.bad);
            let (runs, chance) = (sides.good.judged().min(sides.bad.judged()), sides.chance());
            if runs >= repeat && chance <= MAX_CHANCE {
                self.rates = Some(self.rates.unwrap_or_default().plus(sides));
                return Ok(Contrast::Holds { runs });
            }
            let looks_alike = runs >= MAX_MISSES.max(repeat) && chance > 0.3;
            if looks_alike || runs >= MAX_WEIGHED_RUNS.max(repeat) {
                return Ok(Contrast::TooRare);
            }
            if is_obscured(sides, 3) {
                return Ok(Contrast::Obscured);
            }
        }
    }
}

fn is_obscured(sides: Sides, allowance: u32) -> bool {
    [sides.good, sides.bad].iter().any(|side| side.other > allowance + side.judged())
}
