//! A binary search that goes round the points where it cannot tell.
//!
//! Points are numbered. The command is good at the low ones and bad at the high ones, and between
//! or among them may lie zones where it ends in some other way. Such a zone is usually one piece:
//! a pass opens something that a later one must close. So the search first finds the zone's two
//! edges, by halving the gaps beside it, and most often leaves the zone behind on the way. Only if
//! the zone touches both bounds does it try some points inside.

use super::trials::Judgement;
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

    /// Moves the bounds together as far as `judge` allows. It is asked only about points between
    /// them, and about each at most once.
    pub fn narrow(mut self, mut judge: impl FnMut(usize) -> Result<Judgement>) -> Result<Self> {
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
                Judgement::Good => self.good = at,
                Judgement::Bad => self.bad = at,
                Judgement::Other => _ = others.insert(at),
            }
        }
    }
}
