//! The search: from a failing command to one candidate pass, and two plans that differ only in it.
//!
//! The search runs in rounds, and a round narrows three times:
//!
//! 1. over the shaders whose optional passes run, down to one [`Target`];
//! 2. over the `PASS_LIMIT` of that target;
//! 3. over the passes that the last step of the limit lets in, which it skips by name. There can be
//!    several, because a limit counts in each part, and in each compile of one input, separately.
//!
//! Where a target's passes race on several threads, a limit means nothing. Step 2 is then left out,
//! and step 3 goes over the names of all the target's passes.
//!
//! A round's result is only a [`Hypothesis`], which has to be confirmed. If it is refuted, some good
//! run was luck. The next round then starts from the top and asks for twice as many good runs of
//! each plan. All earlier runs still count, so the new round repeats little.
//!
//! A bad run may be luck too. If a failure does not repeat, or all rounds come to nothing, the search
//! calibrates: it measures how often the command fails with all passes and with none. Then it goes
//! through the rounds once more, and if that fails too, it reports that it cannot tell.

use super::confirm::{Confirmation, Hypothesis};
use super::narrow::Bounds;
use super::observe::{Candidate, Compile, Observation, Observer, PassLists, RunEnd, Targets};
use super::plan::{Plan, Rule, Shaders, Target};
use super::result::{Remaining, SearchResult, Uncertainty};
use super::trials::{Contrast, RunClass, Sides, Trials, WantedFailure};
use crate::process::{Ending, PassSelector};
use anyhow::Result;
use shaderdump_format::hash::Hash;
use std::collections::HashSet;
use std::mem::take;
use std::ops::ControlFlow::{self, Break, Continue};

/// How many good runs make a plan good, in each round.
const ROUNDS: [u32; 5] = [1, 2, 4, 8, LAST_ROUND];
const LAST_ROUND: u32 = 16;
/// Where no pass is found, the accepted chance that luck has narrowed the shaders that remain.
const MAX_RANGE_CHANCE: f64 = 1e-4;
/// How many passes are skipped one by one, where no cut between them can be judged.
const MAX_SINGLE_SKIPS: usize = 24;

#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// How often the plans with and without a candidate run to confirm it, at the least.
    pub repeat: u32,
    /// A failure counts even if it ends in another way than the first.
    pub any_failure: bool,
}

impl Default for Options {
    fn default() -> Self {
        // If a test shows its fault with the chance `p`, an innocent pass is named only after `repeat`
        // hits and twice as many misses, each in its place. That has a chance of at most (4/27)^repeat,
        // whatever `p` is, which for 7 is about one in a million.
        Self { repeat: 7, any_failure: false }
    }
}

/// Finds the optional pass without which `run_command` is good. An error from `run_command` ends
/// the search.
pub fn search(
    mut run_command: impl FnMut(&Plan) -> Result<Observation>,
    options: Options,
) -> Result<SearchResult> {
    let Options { repeat, any_failure } = options;
    let mut observer = Observer::new(&mut run_command);
    let Baseline { ending, runs, listed_runs } = match Baseline::run(&mut observer, repeat)? {
        Continue(baseline) => baseline,
        Break(result) => return Ok(result),
    };
    let wanted = if any_failure { WantedFailure::Any } else { WantedFailure::Like(ending) };
    let mut trials = Trials::new(observer, wanted);
    for (plan, end) in &runs {
        trials.record(plan, *end);
    }
    let targets = Targets::of(&listed_runs);
    Search { trials, targets, listed_runs, ending, repeat, good_runs: 1, min_limit: 0 }.run()
}

/// The first runs, which show whether there is a failure to search for and a compiler to steer.
struct Baseline {
    /// The failure that is searched for.
    ending: Ending,
    runs: Vec<(Plan, RunEnd)>,
    /// The compiles of a run of the unchanged command, and those of a run with no optional pass.
    listed_runs: Vec<Vec<Compile>>,
}

impl Baseline {
    /// Runs the command unchanged, and then with no optional pass. Each is tried up to `repeat` more
    /// times, since a command may fail before it gets to its compiler. It may also miss its fault, so it
    /// passes only after three times `repeat` good runs.
    fn run(observer: &mut Observer<'_>, repeat: u32) -> Result<ControlFlow<SearchResult, Self>> {
        let (mut runs, mut failure, mut unchanged) = (Vec::new(), None, None);
        while runs.len() as u32 <= repeat || failure.is_none() && runs.len() as u32 / 3 < repeat {
            let end @ RunEnd { ending, .. } = observer.run(&Plan::UNCHANGED)?;
            runs.push((Plan::UNCHANGED, end));
            if !ending.is_good() {
                failure = Some(ending);
            }
            if observer.saw_compiler {
                unchanged = Some(take(&mut observer.compiles));
                if !ending.is_good() {
                    break;
                }
            }
        }
        let Some(ending) = failure else { return Ok(Break(SearchResult::Passes)) };
        let Some(unchanged) = unchanged else {
            return Ok(Break(SearchResult::NotInstrumented(ending)));
        };
        for _ in 0..=repeat {
            let all_off = Plan::all_limited(0);
            let end = observer.run(&all_off)?;
            runs.push((all_off, end));
            if observer.saw_compiler {
                let listed_runs = vec![unchanged, take(&mut observer.compiles)];
                return Ok(Continue(Self { ending, runs, listed_runs }));
            }
        }
        Ok(Break(SearchResult::Cached))
    }
}

struct Search<'a> {
    trials: Trials<'a>,
    targets: Targets,
    /// The compiles of the first bad run, and of the first good ones.
    listed_runs: Vec<Vec<Compile>>,
    /// The failure that is searched for.
    ending: Ending,
    repeat: u32,
    /// How many good runs make a plan good in this round.
    good_runs: u32,
    /// The `PASS_LIMIT` that switches a shader off: 0, unless the compiler cannot do without its
    /// first few optional passes.
    min_limit: usize,
}

/// One target, and the rules for the other shaders under which that target decides the result.
struct Focus {
    target: Target,
    others: Vec<Rule>,
}

impl Focus {
    /// The plan in which the target has this `limit` and skips `skip`.
    fn plan(&self, limit: Option<usize>, skip: &[Candidate]) -> Plan {
        let skip = skip.iter().map(|candidate| candidate.pass.clone()).collect();
        let own = Rule { shaders: Shaders::One(self.target.clone()), limit, skip };
        Plan::Rules(self.others.iter().cloned().chain([own]).collect())
    }
}

/// How a round ends.
enum Round {
    Decided(SearchResult),
    /// A judgement that the round relied on has turned out to be wrong.
    Again,
    /// A failure did not repeat, as when a contrast is `TooRare`, so the command may fail without its
    /// fault. The search calibrates, and reports `Unstable` or `Spurious` if that does not help.
    Noisy,
}

impl Search<'_> {
    fn run(mut self) -> Result<SearchResult> {
        if let Some(result) = self.rounds()? {
            return Ok(result);
        }
        let all_off = self.first_shaders(0);
        let result = match self.trials.calibrate(&all_off, &Plan::UNCHANGED, self.repeat)? {
            Contrast::Holds { .. } => self.rounds()?,
            Contrast::OtherEnding => Some(self.ends_otherwise(self.all_remaining())),
            Contrast::Refuted | Contrast::TooRare => None,
        };
        Ok(result.unwrap_or_else(|| self.unstable()))
    }

    /// Returns `None` if no round decided, or if the search has to calibrate first.
    fn rounds(&mut self) -> Result<Option<SearchResult>> {
        for good_runs in ROUNDS {
            self.good_runs = good_runs;
            match self.round()? {
                Round::Decided(result) => return Ok(Some(result)),
                Round::Noisy if !self.trials.is_calibrated() => break,
                Round::Noisy | Round::Again => {}
            }
        }
        Ok(None)
    }

    fn judge(&mut self, plan: &Plan) -> Result<RunClass> {
        self.trials.judge(plan, self.good_runs)
    }

    fn narrow(&mut self, bounds: Bounds, plan: impl Fn(&Self, usize) -> Plan) -> Result<Bounds> {
        bounds.narrow(|at| {
            let plan = plan(self, at);
            self.judge(&plan)
        })
    }

    /// Narrows the shaders down to one target, and goes on to the passes of that target.
    fn round(&mut self) -> Result<Round> {
        match self.judge(&Plan::all_limited(0))? {
            RunClass::Good => {}
            RunClass::Bad => return self.fails_with_all_off(),
            RunClass::Other if self.find_min_limit()? => {}
            RunClass::Other if self.surely_fails(&Plan::all_limited(0))? => {
                return Ok(Round::Decided(self.ends_otherwise(self.all_remaining())));
            }
            RunClass::Other => return Ok(Round::Noisy),
        }
        if self.targets.0.is_empty() {
            return Ok(Round::Decided(self.unstable()));
        }
        let all = Bounds { good: 0, bad: self.targets.0.len() };
        let shaders = self.narrow(all, Self::first_shaders)?;
        let last = shaders.bad - 1;
        // A shader that fails in another way can keep the bounds apart. The target at the bad bound
        // may still be bad when it alone is switched on.
        let on = if shaders.are_neighbours() { 0..shaders.bad } else { last..shaders.bad };
        let others = self.targets.all_but(on, self.min_limit);
        if !shaders.are_neighbours() && self.judge(&Plan::Rules(others.clone()))? != RunClass::Bad {
            let targets = self.targets.0[shaders.good..shaders.bad].to_vec();
            let good = self.first_shaders(shaders.good);
            return self.give_up_with(
                &good,
                &self.first_shaders(shaders.bad),
                Remaining { targets, ..Remaining::default() },
            );
        }
        self.search_passes(&Focus { target: self.targets.0[last].clone(), others })
    }

    /// The command has failed with all optional passes off. That ends the search only if the failure
    /// repeats and the command is not flaky.
    fn fails_with_all_off(&mut self) -> Result<Round> {
        let all_off = Plan::all_limited(0);
        let is_steady = !self.trials.is_flaky() && self.surely_fails(&all_off)?;
        let tally = self.trials.tally(&all_off);
        if is_steady && tally.bad > tally.other {
            if self.has_stopped_compiling_some() {
                return Ok(Round::Decided(SearchResult::Cached));
            }
            return Ok(Round::Decided(SearchResult::FailsWithAllOff(self.ending)));
        }
        Ok(Round::Noisy)
    }

    /// Whether the last run, though all its compiles ended, had only some of the first run's shaders. The
    /// others may have come from a cache, as they were compiled with all their passes.
    fn has_stopped_compiling_some(&self) -> bool {
        let (first, last) = (&self.listed_runs[0], &self.trials.observer.compiles);
        let [in_first, in_last] = [first, last].map(|run| {
            HashSet::<Hash>::from_iter(run.iter().filter(|it| it.length() > 0).map(|it| it.hash))
        });
        let all_ended = !matches!(self.ending.through_a_shell(), Ending::Signal(_))
            && !first.iter().chain(last).any(|compile| compile.is_unfinished);
        all_ended && in_last.len() < in_first.len() && in_last.is_subset(&in_first)
    }

    fn surely_fails(&mut self, plan: &Plan) -> Result<bool> {
        self.trials.surely_fails(plan, self.good_runs_to_be_sure())
    }

    /// For a compiler that breaks with no optional pass, looks for a limit under which all shaders are
    /// good. Returns whether there is one.
    fn find_min_limit(&mut self) -> Result<bool> {
        let longest = self.listed_runs.iter().flatten().map(Compile::length).max().unwrap_or(0);
        self.min_limit =
            self.narrow(Bounds { good: 0, bad: longest }, |_, at| Plan::all_limited(at))?.good;
        if self.min_limit > 0 && self.good_runs == 1 {
            self.trials.observer.run(&Plan::all_limited(self.min_limit))?;
            self.listed_runs.push(std::mem::take(&mut self.trials.observer.compiles));
            self.targets = Targets::of(&self.listed_runs);
        }
        Ok(self.min_limit > 0)
    }

    /// The plan in which the first `count` targets run all their passes, and the others are off.
    fn first_shaders(&self, count: usize) -> Plan {
        match count {
            0 => Plan::all_limited(self.min_limit),
            _ => Plan::Rules(self.targets.all_but(0..count, self.min_limit)),
        }
    }

    fn listed_compiles(&self, target: &Target) -> Vec<Compile> {
        let compiles = self.listed_runs.iter().flatten();
        compiles.filter(|it| target.holds(&it.name, it.hash)).cloned().collect()
    }

    /// Narrows the passes of the target down to one candidate, and tries to confirm that candidate.
    fn search_passes(&mut self, focus: &Focus) -> Result<Round> {
        self.trials.observer.watch(&focus.target);
        let raced = self.trials.observer.has_raced(&focus.target);
        let (limit, candidates) = if raced {
            let mut compiles = self.listed_compiles(&focus.target);
            // Some passes are reached, and so listed, only when the passes before them run.
            self.judge(&focus.plan(None, &[]))?;
            compiles
                .extend(self.trials.observer.compiles_under(&focus.plan(None, &[]), &focus.target));
            (None, PassLists([(0, compiles)].into()).by_name())
        } else {
            let (limits, pass_lists) = self.narrow_limit(focus)?;
            (Some(limits.bad), pass_lists.at(limits.good..limits.bad))
        };
        if candidates.is_empty() {
            return Ok(Round::Again);
        }
        // The plan in which the first `count` candidates run, and the others are skipped.
        let first = |count: usize| focus.plan(limit, &candidates[count..]);
        let left =
            self.narrow(Bounds { good: 0, bad: candidates.len() }, |_, count| first(count))?;
        if left.are_neighbours() {
            let candidate = candidates[left.good].clone();
            return self.confirm_candidate(focus, candidate, first(left.good), first(left.bad));
        }

        // Every cut among the remaining candidates fails in another way. Skipping just one of them,
        // while the others run, may not.
        let mut avoided_by: Option<PassSelector> = None;
        for (turn, at) in (left.good..left.bad).rev().enumerate() {
            let candidate = candidates[at].clone();
            let good = focus.plan(limit, &[&candidates[at..=at], &candidates[left.bad..]].concat());
            if turn >= MAX_SINGLE_SKIPS && at != left.good {
                continue;
            }
            match self.judge(&good)? {
                RunClass::Bad | RunClass::Other => {}
                RunClass::Good if at > left.good => {
                    return self.confirm_candidate(focus, candidate, good, first(left.bad));
                }
                // The first candidate creates what the others work on, so skipping it may only hide
                // their fault. It is reported, but not named as guilty.
                RunClass::Good => match self.trials.judge(&good, self.good_runs_to_be_sure())? {
                    RunClass::Good => avoided_by = Some(candidate.pass),
                    RunClass::Bad | RunClass::Other => return Ok(Round::Again),
                },
            }
        }
        // If two candidates are at fault, skipping either is still bad. So a bad run above rules no
        // candidate out.
        let passes = candidates[left.good..left.bad].iter().map(|it| it.pass.clone()).collect();
        let targets = vec![focus.target.clone()];
        self.give_up_with(
            &first(left.good),
            &first(left.bad),
            Remaining { targets, passes, avoided_by, raced },
        )
    }

    /// Narrows the target's `PASS_LIMIT`, and returns the passes that the runs from the good bound
    /// to the bad bound have listed.
    fn narrow_limit(&mut self, focus: &Focus) -> Result<(Bounds, PassLists)> {
        let plan = |limit: usize| focus.plan(Some(limit), &[]);
        let length = |compiles: Vec<Compile>| compiles.iter().map(Compile::length).max();
        let top = length(self.listed_compiles(&focus.target)).unwrap_or(0).max(self.min_limit + 1);
        let mut limits = Bounds { good: self.min_limit, bad: top };
        // A run that died, or whose loops ended early, has listed too few passes. So the upper bound
        // doubles until it is bad, or until it no longer limits anything.
        loop {
            let class = self.judge(&plan(limits.bad))?;
            let listed =
                length(self.trials.observer.compiles_under(&plan(limits.bad), &focus.target));
            if class == RunClass::Bad || listed.is_none_or(|listed| listed <= limits.bad) {
                break;
            }
            if class == RunClass::Good {
                limits.good = limits.bad;
            }
            let Some(doubled) = limits.bad.checked_mul(2) else { break };
            limits.bad = doubled;
        }
        let limits = self.narrow(limits, |_, limit| plan(limit))?;
        // The good bound may never have run under this very plan, and only a run lists its passes.
        self.trials.judge(&plan(limits.good), 1)?;
        let listing = |limit: usize| {
            (limit, self.trials.observer.compiles_under(&plan(limit), &focus.target))
        };
        Ok((limits, PassLists((limits.good..=limits.bad).map(listing).collect())))
    }

    fn good_runs_to_be_sure(&self) -> u32 {
        self.trials.good_runs_to_be_sure(self.repeat)
    }

    /// `good` and `bad` differ only in that `good` skips `candidate`.
    fn confirm_candidate(
        &mut self,
        focus: &Focus,
        candidate: Candidate,
        good: Plan,
        bad: Plan,
    ) -> Result<Round> {
        let (target, raced) = (focus.target.clone(), candidate.position.is_none());
        let hypothesis =
            Hypothesis { target: target.clone(), candidate, good, bad, ending: self.ending };
        Ok(match hypothesis.confirm(&mut self.trials, self.repeat, self.min_limit)? {
            // A race need not show in the first runs, and it makes the run number of the
            // candidate meaningless. The next round goes by names.
            _ if !raced && self.trials.observer.has_raced(&target) => Round::Again,
            Confirmation::Confirmed(found) => Round::Decided(SearchResult::Found(found)),
            Confirmation::Refuted => Round::Again,
            Confirmation::TooRare => Round::Noisy,
            Confirmation::OtherEnding => {
                let left = Remaining { targets: vec![target], raced, ..Remaining::default() };
                self.give_up_with(
                    &focus.plan(Some(self.min_limit), &[]),
                    &focus.plan(None, &[]),
                    left,
                )?
            }
        })
    }

    /// Ends the search with the range `left`, which lies between the plans `good` and `bad`. That
    /// range is a claim too, so both plans are run again until they are sure.
    fn give_up_with(&mut self, good: &Plan, bad: &Plan, left: Remaining) -> Result<Round> {
        let left = match self.trials.judge(good, self.good_runs_to_be_sure())? {
            RunClass::Good => left,
            RunClass::Bad => return Ok(Round::Again),
            RunClass::Other => Remaining { passes: Vec::new(), avoided_by: None, ..left },
        };
        Ok(if self.surely_fails(bad)? {
            Round::Decided(self.ends_otherwise(left))
        } else {
            Round::Noisy
        })
    }

    fn ends_otherwise(&self, left: Remaining) -> SearchResult {
        let uncertainty = Uncertainty::OtherEndings(self.trials.other_endings().to_vec());
        SearchResult::CannotTell { ending: self.ending, uncertainty, left }
    }

    fn all_remaining(&self) -> Remaining {
        Remaining { targets: self.targets.0.clone(), ..Remaining::default() }
    }

    /// The result when the runs contradict each other. Shaders are ruled out only by plans that have
    /// gone one way many times.
    fn unstable(&self) -> SearchResult {
        let count = self.targets.0.len();
        let tally = |count: usize| self.trials.tally(&self.first_shaders(count));
        let differ = |good, bad| Sides { good, bad }.chance() <= MAX_RANGE_CHANCE;
        let is_good = |at: &usize| {
            let (own, whole) = (tally(*at), self.trials.tally(&Plan::UNCHANGED));
            own.bad == 0 && own.good >= LAST_ROUND && differ(own, whole)
        };
        let good = (0..count).rev().find(is_good);
        // A failure points at the shaders that were on only if the command is good without them.
        let bad =
            good.and_then(|good| (good + 1..count).find(|at| differ(tally(good), tally(*at))));
        let targets = self.targets.0[good.unwrap_or(0)..bad.unwrap_or(count)].to_vec();
        let raced = targets.iter().any(|target| self.trials.observer.has_raced(target));
        let uncertainty = match tally(0) {
            all_off if all_off.bad > 0 && self.min_limit == 0 => Uncertainty::Spurious(all_off),
            _ => Uncertainty::Unstable(self.trials.mixed()),
        };
        let left = Remaining { targets, raced, ..Remaining::default() };
        SearchResult::CannotTell { ending: self.ending, uncertainty, left }
    }
}
