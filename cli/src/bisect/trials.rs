//! What many runs of a command that may be flaky add up to.
//!
//! Many tests miss their fault now and then, because of a race or of memory that is usually zero. So
//! [`Trials::judge`] takes one bad run as proof that a plan is bad, and a good run only as a hint that
//! the plan is good. That is enough to steer a search, but not to end one.
//!
//! A search ends with [`Trials::contrast`], which runs a good and a bad plan in turns. Only its fresh
//! runs count in favour, since the search picked those two plans for how their earlier runs ended.
//!
//! How much evidence is needed depends on what the command has shown so far:
//!
//! - It is *steady* until some run contradicts an earlier one.
//! - It is *flaky* from then on. A contrast then goes on until Fisher's exact test gives a p-value of
//!   at most [`MAX_CHANCE`]. That is far below the usual level, since the test is repeated after every
//!   turn. The test assumes no rate of failure, so it also suits a command that fails at random.
//! - A test may also fail without its fault, and then a bad run proves nothing either. When the search
//!   suspects that, [`Trials::calibrate`] measures how often a good and a bad plan fail. The command is
//!   then *calibrated*, and a plan runs until it is much likelier to have the one rate than the other.
//!
//! `repeat` is the user's `--repeat`, 7 by default, and `good_runs` doubles with each round:
//!
//! | | Steady | Flaky | Calibrated |
//! |---|---|---|---|
//! | A plan is good (`judge`) | `good_runs` good runs and no bad one | the same | log odds of `good_runs + 3`, up to 12 |
//! | A plan is surely good (`good_runs_to_be_sure`) | `2 * repeat + 1` such runs | `4 * repeat + 1` | log odds of 12 |
//! | A contrast holds | `repeat` turns, each good and then bad | Fisher's test, so at least 12 turns | Fisher's test, and the good plan may fail too |
//! | A contrast is `TooRare` | | the bad plan was good 20 times | the plans look alike, or 150 turns |

use super::observe::{Observer, RunEnd};
use super::plan::Plan;
use crate::process::Ending;
use anyhow::Result;
use statrs::stats_tests::{Alternative, fishers_exact};
use std::collections::HashMap;

/// How many runs of one plan were of each [`RunClass`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    pub good: u32,
    pub bad: u32,
    pub other: u32,
}

impl Tally {
    fn count(&mut self, class: RunClass) {
        match class {
            RunClass::Good => self.good += 1,
            RunClass::Bad => self.bad += 1,
            RunClass::Other => self.other += 1,
        }
    }

    fn plus(self, more: Self) -> Self {
        let Self { good, bad, other } = self;
        Self { good: good + more.good, bad: bad + more.bad, other: other + more.other }
    }

    fn is_mixed(self) -> bool {
        self.good > 0 && self.bad > 0
    }

    /// The runs that were good or bad.
    pub fn judged(self) -> u32 {
        self.good + self.bad
    }

    /// Laplace's estimate of the chance of a bad run. It is never 0 or 1, so its logarithms are finite.
    fn failure_rate(self) -> f64 {
        f64::from(self.bad + 1) / f64::from(self.judged() + 2)
    }
}

/// The runs of a plan that should be good, and of a plan that should be bad.
#[derive(Clone, Copy, Debug, Default)]
pub struct Sides {
    pub good: Tally,
    pub bad: Tally,
}

impl Sides {
    fn plus(self, more: Self) -> Self {
        Self { good: self.good.plus(more.good), bad: self.bad.plus(more.bad) }
    }

    /// Fisher's exact test: the chance that so few failures fall on the good side, if they could
    /// fall on any run alike.
    pub fn chance(self) -> f64 {
        let table = [self.good.bad, self.good.good, self.bad.bad, self.bad.good].map(u64::from);
        // Only a table with a total that overflows is an error.
        fishers_exact(&table, Alternative::Less).unwrap_or(1.0)
    }

    /// The logarithm of how much likelier `runs` are at the bad plan's rate of failure than at the
    /// good plan's.
    fn log_odds(self, runs: Tally) -> f64 {
        let (low, high) = (self.good.failure_rate(), self.bad.failure_rate());
        f64::from(runs.bad) * (high / low).ln()
            + f64::from(runs.good) * ((1.0 - high) / (1.0 - low)).ln()
    }
}

/// The chance of a false contrast that is accepted, once the command is known to be flaky.
const MAX_CHANCE: f64 = 1e-6;
/// A contrast is given up when its bad plan was good this often.
const MAX_MISSES: u32 = 20;
/// In and after calibration, the most runs of one plan. `weigh` then calls the plan bad.
const MAX_WEIGHED_RUNS: u32 = 150;
/// Calibration gives up when the p-value is still above this after `MAX_MISSES` turns.
const ALIKE_CHANCE: f64 = 0.3;
/// Added to `good_runs` to make log odds, so that the first round asks for about 50 to 1.
const BASE_LOG_ODDS: u32 = 3;
/// The logarithm of the odds at which a plan counts as surely good or bad: about 160,000 to 1.
const SURE_LOG_ODDS: u32 = 12;

/// How a run ended, compared with the failure that is searched for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RunClass {
    Good,
    Bad,
    /// The run failed in another way, which may or may not hide the fault.
    Other,
}

/// The failures that count as the one that is searched for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WantedFailure {
    /// The same exit code or signal, or a time-out again, and no sign of another cause.
    Like(Ending),
    /// Every failure, under `--any-failure`.
    Any,
}

impl WantedFailure {
    fn classify(self, RunEnd { ending, has_other_cause }: RunEnd) -> RunClass {
        match self {
            _ if ending.is_good() => RunClass::Good,
            Self::Like(first) if first != ending || has_other_cause => RunClass::Other,
            Self::Like(_) | Self::Any => RunClass::Bad,
        }
    }
}

/// What fresh runs say of a plan that should be good and one that should be bad.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Contrast {
    /// The plans differ, and each ran this often.
    Holds { runs: u32 },
    /// The good plan failed.
    Refuted,
    /// The bad plan fails too rarely to tell, or hardly more often than the good one.
    TooRare,
    /// One of the plans keeps failing in another way.
    OtherEnding,
}

/// Runs plans as often as a question needs, and counts how the runs of each plan ended.
pub struct Trials<'a> {
    pub observer: Observer<'a>,
    wanted: WantedFailure,
    tallies: HashMap<Plan, Tally>,
    is_flaky: bool,
    /// The runs that show how often good and bad plans fail. `None` until calibration.
    rates: Option<Sides>,
    other_endings: Vec<Ending>,
}

impl<'a> Trials<'a> {
    pub fn new(observer: Observer<'a>, wanted: WantedFailure) -> Self {
        let (tallies, other_endings) = Default::default();
        Self { observer, wanted, tallies, is_flaky: false, rates: None, other_endings }
    }

    /// Whether the command is suspected of being flaky: one plan has gone both ways, a contrast went
    /// against what the search expected, or the search has had to calibrate.
    pub fn is_flaky(&self) -> bool {
        self.is_flaky
    }

    /// The distinct endings that were neither good nor the failure, oldest first.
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

    /// Counts a run of `plan` that has ended.
    pub fn record(&mut self, plan: &Plan, end: RunEnd) -> RunClass {
        let (class, ending) = (self.wanted.classify(end), end.ending);
        let tally = self.tallies.entry(plan.clone()).or_default();
        tally.count(class);
        self.is_flaky |= tally.is_mixed();
        if class == RunClass::Other && !self.other_endings.contains(&ending) {
            self.other_endings.push(ending);
        }
        class
    }

    fn run(&mut self, plan: &Plan) -> Result<RunClass> {
        let end = self.observer.run(plan)?;
        Ok(self.record(plan, end))
    }

    /// Runs `plan` until it was bad once, or good `good_runs` times, or has mostly failed in other
    /// ways. Earlier runs count.
    ///
    /// After calibration the runs are weighed instead, and a higher `good_runs` asks for longer odds.
    pub fn judge(&mut self, plan: &Plan, good_runs: u32) -> Result<RunClass> {
        if let Some(rates) = self.rates {
            return self.weigh(
                plan,
                rates,
                good_runs.saturating_add(BASE_LOG_ODDS).min(SURE_LOG_ODDS),
            );
        }
        loop {
            match self.tally(plan) {
                Tally { bad: 1.., .. } => return Ok(RunClass::Bad),
                Tally { good, other, .. } if other > good => return Ok(RunClass::Other),
                Tally { good, .. } if good >= good_runs => return Ok(RunClass::Good),
                _ => _ = self.run(plan)?,
            }
        }
    }

    /// Runs `plan` until the log odds that it has one of the two `rates` reach `needed`.
    fn weigh(&mut self, plan: &Plan, rates: Sides, needed: u32) -> Result<RunClass> {
        loop {
            let tally = self.tally(plan);
            match rates.log_odds(tally) {
                log_odds if log_odds <= -f64::from(needed) => return Ok(RunClass::Good),
                log_odds if log_odds >= f64::from(needed) => return Ok(RunClass::Bad),
                // A plan that stays between the two rates fails more often than a good one.
                _ if tally.judged() >= MAX_WEIGHED_RUNS => return Ok(RunClass::Bad),
                _ if tally.other >= tally.judged() + needed => return Ok(RunClass::Other),
                _ => _ = self.run(plan)?,
            }
        }
    }

    /// Whether the failures of `plan` are more than luck: it has `runs` of them and no good run, or,
    /// after calibration, they outweigh its good runs. Failures of another kind count too.
    pub fn surely_fails(&mut self, plan: &Plan, runs: u32) -> Result<bool> {
        if let Some(rates) = self.rates {
            return Ok(self.weigh(plan, rates, SURE_LOG_ODDS)? != RunClass::Good);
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
    pub fn good_runs_to_be_sure(&self, repeat: u32) -> u32 {
        repeat.saturating_mul(if self.is_flaky { 4 } else { 2 }).saturating_add(1)
    }

    /// Runs both plans in turns, each at least `repeat` times, to see whether they really differ.
    ///
    /// Before calibration, one bad run of `good`, now or earlier, refutes that.
    pub fn contrast(&mut self, good: &Plan, bad: &Plan, repeat: u32) -> Result<Contrast> {
        if self.is_calibrated() {
            return self.calibrate(good, bad, repeat);
        }
        let mut sides = Sides::default();
        loop {
            if self.tally(good).bad == 0 {
                sides.good.count(self.run(good)?);
            }
            // The search chose `good` and `bad` because runs of like plans ended that way. So a run
            // of either that goes the other way shows that the command is flaky.
            if self.tally(good).bad > 0 {
                self.is_flaky = true;
                return Ok(Contrast::Refuted);
            }
            sides.bad.count(self.run(bad)?);
            self.is_flaky |= sides.bad.good > 0;
            let runs = sides.good.good.min(sides.bad.judged());
            if runs >= repeat && (!self.is_flaky || sides.chance() <= MAX_CHANCE) {
                return Ok(Contrast::Holds { runs });
            }
            if sides.bad.good >= MAX_MISSES.max(repeat) {
                return Ok(Contrast::TooRare);
            }
            if mostly_ends_otherwise(sides, 1) {
                return Ok(Contrast::OtherEnding);
            }
        }
    }

    /// A contrast in which `good` may fail too, only less often than `bad`. If it holds, its runs are
    /// added to `rates`. The search calls this once to calibrate, and every later contrast is one too.
    pub fn calibrate(&mut self, good: &Plan, bad: &Plan, repeat: u32) -> Result<Contrast> {
        self.is_flaky = true;
        let mut sides = Sides::default();
        loop {
            sides.good.count(self.run(good)?);
            sides.bad.count(self.run(bad)?);
            let (runs, chance) = (sides.good.judged().min(sides.bad.judged()), sides.chance());
            if runs >= repeat && chance <= MAX_CHANCE {
                self.rates = Some(self.rates.unwrap_or_default().plus(sides));
                return Ok(Contrast::Holds { runs });
            }
            let looks_alike = runs >= MAX_MISSES.max(repeat) && chance > ALIKE_CHANCE;
            if looks_alike || runs >= MAX_WEIGHED_RUNS.max(repeat) {
                return Ok(Contrast::TooRare);
            }
            if mostly_ends_otherwise(sides, 3) {
                return Ok(Contrast::OtherEnding);
            }
        }
    }
}

/// Whether the other failures of either plan outnumber its good and bad runs by over `allowance`.
fn mostly_ends_otherwise(sides: Sides, allowance: u32) -> bool {
    [sides.good, sides.bad].iter().any(|side| side.other > allowance + side.judged())
}

#[cfg(test)]
mod tests {
    use super::{MAX_CHANCE, Sides, Tally};

    fn chance([good, bad]: [(u32, u32); 2]) -> f64 {
        let tally = |(good, bad)| Tally { good, bad, other: 7 };
        Sides { good: tally(good), bad: tally(bad) }.chance()
    }

    #[test]
    fn the_test_is_one_sided_and_takes_twelve_clean_turns() {
        // Of the 20 ways to place 3 failures among 6 runs, one has none on the good side.
        assert!((chance([(3, 0), (0, 3)]) - 1.0 / 20.0).abs() < 1e-12);
        assert_eq!(chance([(0, 3), (3, 0)]), 1.0);
        assert!(chance([(11, 0), (0, 11)]) > MAX_CHANCE);
        assert!(chance([(12, 0), (0, 12)]) <= MAX_CHANCE);
    }
}
