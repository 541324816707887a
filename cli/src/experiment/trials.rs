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

use super::launch::Ending;
use anyhow::Result;
use std::collections::HashMap;
use std::hash::Hash;

/// The chance of a false contrast that is accepted, once the command is known to be flaky.
const MAX_CHANCE: f64 = 1e-6;
/// A contrast is given up when its bad side was good this often.
const MAX_MISSES: u32 = 20;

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

/// How the runs of one plan went.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    pub good: u32,
    pub bad: u32,
    pub other: u32,
}

impl Tally {
    fn add(&mut self, judgement: Judgement) {
        *match judgement {
            Judgement::Good => &mut self.good,
            Judgement::Bad => &mut self.bad,
            Judgement::Other => &mut self.other,
        } += 1;
    }

    fn is_mixed(self) -> bool {
        self.good > 0 && self.bad > 0
    }
}

/// What fresh runs say of a plan that should be good and one that should be bad.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Contrast {
    /// Each side ran this often, and they differ.
    Holds { runs: u32 },
    /// The good side failed.
    Refuted,
    /// The bad side fails too rarely to tell.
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
    other_endings: Vec<Ending>,
}

impl<Plan: Clone + Eq + Hash, S: Subject<Plan>> Trials<Plan, S> {
    pub fn new(subject: S, wanted: Wanted) -> Self {
        let (tallies, other_endings) = Default::default();
        Self { subject, wanted, tallies, is_flaky: false, other_endings }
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
        mixed.fold(Tally::default(), |sum, tally| Tally {
            good: sum.good + tally.good,
            bad: sum.bad + tally.bad,
            other: sum.other + tally.other,
        })
    }

    /// Counts a run that has been made.
    pub fn record(&mut self, plan: &Plan, ending: Ending) -> Judgement {
        let judgement = self.wanted.judge(ending);
        let tally = self.tallies.entry(plan.clone()).or_default();
        tally.add(judgement);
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
    pub fn judge(&mut self, plan: &Plan, goods: u32) -> Result<Judgement> {
        loop {
            match self.tally(plan) {
                Tally { bad: 1.., .. } => return Ok(Judgement::Bad),
                Tally { good, other, .. } if other > good => return Ok(Judgement::Other),
                Tally { good, .. } if good >= goods => return Ok(Judgement::Good),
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
        let (mut on_good, mut on_bad) = (Tally::default(), Tally::default());
        loop {
            if self.tally(good).bad == 0 {
                on_good.add(self.run(good)?);
            }
            // On either side, the caller expects what earlier runs of like plans have done.
            if self.tally(good).bad > 0 {
                self.is_flaky = true;
                return Ok(Contrast::Refuted);
            }
            on_bad.add(self.run(bad)?);
            self.is_flaky |= on_bad.good > 0;
            let runs = on_good.good.min(on_bad.good + on_bad.bad);
            if runs >= repeat && (!self.is_flaky || chance(on_good, on_bad) <= MAX_CHANCE) {
                return Ok(Contrast::Holds { runs });
            }
            if on_bad.good >= MAX_MISSES.max(repeat) {
                return Ok(Contrast::TooRare);
            }
            if [on_good, on_bad].iter().any(|side| side.other > 1 + side.good + side.bad) {
                return Ok(Contrast::Obscured);
            }
        }
    }
}

/// The chance that every failure falls on the bad side, if it could fall on any run alike.
fn chance(on_good: Tally, on_bad: Tally) -> f64 {
    let bad_side = on_bad.good + on_bad.bad;
    let both = bad_side + on_good.good;
    (0..on_bad.bad).map(|placed| f64::from(bad_side - placed) / f64::from(both - placed)).product()
}
