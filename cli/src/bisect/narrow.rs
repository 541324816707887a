//! A binary search that gets past the points where it cannot tell.
//!
//! The points are numbers, such as values of `PASS_LIMIT`. The command is good at the low ones and bad
//! at the high ones, but at some it may fail in another way. Those usually form one zone: if pass 5
//! leaves the IR in a form that only pass 9 undoes, every limit from 5 to 8 aborts the compiler.
//!
//! So the search first finds the edges of the zone, by halving the gaps between the zone and each
//! bound. A bound usually moves past the zone on the way. Only if the zone touches both bounds does
//! the search try some points inside it.

use super::trials::RunClass;
use anyhow::Result;
use std::collections::BTreeSet;

/// How many points inside a zone are tried before the search gives up.
const MAX_INNER_PROBES: usize = 12;

/// A good point and a higher, bad one. Any point between them that was tried could not be judged.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bounds {
    pub good: usize,
    pub bad: usize,
}

impl Bounds {
    pub fn are_neighbours(self) -> bool {
        self.good + 1 >= self.bad
    }

    /// Moves the bounds together as far as `judge` allows. `judge` is asked only about points
    /// between the bounds, and about each at most once.
    pub fn narrow(mut self, mut judge: impl FnMut(usize) -> Result<RunClass>) -> Result<Self> {
        let (mut others, mut inner_probes) = (BTreeSet::new(), 0);
        loop {
            let between = others.iter().copied().filter(|at| (self.good..self.bad).contains(at));
            let points: Vec<usize> =
                [self.good].into_iter().chain(between).chain([self.bad]).collect();
            let gaps = points.windows(2).map(|pair| Self { good: pair[0], bad: pair[1] });
            let is_outer = |gap: &Self| gap.good == self.good || gap.bad == self.bad;
            let open = gaps.filter(|gap| !gap.are_neighbours());
            let Some(gap) = open.max_by_key(|gap| (is_outer(gap), gap.bad - gap.good)) else {
                return Ok(self);
            };
            inner_probes += usize::from(!is_outer(&gap));
            if inner_probes > MAX_INNER_PROBES {
                return Ok(self);
            }
            let at = gap.good.midpoint(gap.bad);
            match judge(at)? {
                RunClass::Good => self.good = at,
                RunClass::Bad => self.bad = at,
                RunClass::Other => _ = others.insert(at),
            }
        }
    }
}
