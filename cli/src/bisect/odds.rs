//! The arithmetic of counted runs.

/// How the runs of one plan went.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    pub good: u32,
    pub bad: u32,
    pub other: u32,
}

impl Tally {
    pub fn plus(self, more: Self) -> Self {
        let Self { good, bad, other } = self;
        Self { good: good + more.good, bad: bad + more.bad, other: other + more.other }
    }

    pub fn is_mixed(self) -> bool {
        self.good > 0 && self.bad > 0
    }

    /// The runs that were good or bad.
    pub fn judged(self) -> u32 {
        self.good + self.bad
    }

    /// Laplace's estimate, which never rules either ending out.
    fn failure_rate(self) -> f64 {
        f64::from(self.bad + 1) / f64::from(self.judged() + 2)
    }
}

/// The runs of a side that should be good, and of one that should be bad.
#[derive(Clone, Copy, Debug, Default)]
pub struct Sides {
    pub good: Tally,
    pub bad: Tally,
}

impl Sides {
    pub fn plus(self, more: Self) -> Self {
        Self { good: self.good.plus(more.good), bad: self.bad.plus(more.bad) }
    }

    /// Fisher's exact test: the chance that so few failures fall on the good side, if they could
    /// fall on any run alike.
    pub fn chance(self) -> f64 {
        let (good_side, bad_side) = (self.good.judged(), self.bad.judged());
        let failures = self.good.bad + self.bad.bad;
        let all = ln_choose(good_side + bad_side, failures);
        let ways = |few: u32| ln_choose(good_side, few) + ln_choose(bad_side, failures - few);
        (failures.saturating_sub(bad_side)..=self.good.bad).map(|few| (ways(few) - all).exp()).sum()
    }

    /// The logarithm of how much likelier these runs are on the bad side than on the good one.
    pub fn lean(self, runs: Tally) -> f64 {
        let (low, high) = (self.good.failure_rate(), self.bad.failure_rate());
        f64::from(runs.bad) * (high / low).ln()
            + f64::from(runs.good) * ((1.0 - high) / (1.0 - low)).ln()
    }
}

fn ln_choose(all: u32, some: u32) -> f64 {
    (0..some).map(|taken| (f64::from(all - taken) / f64::from(taken + 1)).ln()).sum()
}
