//! Tries candidates, several at a time, and keeps the best so far.

use anyhow::Result;
use shaderdump_format::hash::Hash;
use std::collections::{BTreeMap, HashMap};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Arc, mpsc};

/// Says which candidates will do. An error ends the search.
pub trait Judge: Sync {
    /// Whether `candidate` fails as the input does. Several threads may ask at once.
    fn accepts(&self, candidate: &[u8]) -> Result<bool>;

    /// Hears of each new best.
    fn keep(&self, _best: &[u8]) -> Result<()> {
        Ok(())
    }
}

impl<F: Fn(&[u8]) -> bool + Sync> Judge for F {
    fn accepts(&self, candidate: &[u8]) -> Result<bool> {
        Ok(self(candidate))
    }
}

pub struct Search<'a> {
    best: Arc<[u8]>,
    judge: &'a dyn Judge,
    jobs: usize,
    /// So that the judge never sees one candidate twice. `None` while it is being asked.
    verdicts: HashMap<Hash, Option<bool>>,
}

impl<'a> Search<'a> {
    /// The judge is known to accept `input`.
    pub fn new(input: &[u8], judge: &'a dyn Judge, jobs: usize) -> Self {
        let verdicts = HashMap::from([(Hash::of(input), Some(true))]);
        Self { best: input.into(), judge, jobs: jobs.max(1), verdicts }
    }

    pub fn best(&self) -> Arc<[u8]> {
        self.best.clone()
    }

    /// Whether `candidate` is accepted. If so, it is the best from now on, whatever its size.
    pub fn try_one(&mut self, candidate: Vec<u8>) -> Result<bool> {
        Ok(self.try_in_order([((), candidate)])?.is_some())
    }

    /// Makes the first candidate that is accepted the best, and gives its tag.
    ///
    /// Each candidate is what the engine would try if all before it were rejected. A few are drawn
    /// ahead and judged at once, so `candidates` should be lazy. Which one wins never depends on
    /// which is judged first.
    pub fn try_in_order<Tag>(
        &mut self,
        candidates: impl IntoIterator<Item = (Tag, Vec<u8>)>,
    ) -> Result<Option<Tag>> {
        let Some((tag, winner)) = self.first_accepted(candidates.into_iter().fuse())? else {
            return Ok(None);
        };
        self.best = winner.into();
        self.judge.keep(&self.best)?;
        Ok(Some(tag))
    }

    fn first_accepted<Tag>(
        &mut self,
        candidates: impl Iterator<Item = (Tag, Vec<u8>)>,
    ) -> Result<Option<(Tag, Vec<u8>)>> {
        let (judge, mut candidates) = (self.judge, candidates.enumerate());
        let (mut running, mut accepted) = (HashMap::new(), BTreeMap::new());
        let (sender, receiver) = mpsc::channel();
        std::thread::scope(|threads| {
            loop {
                while accepted.is_empty() && running.len() < self.jobs {
                    let Some((place, (tag, candidate))) = candidates.next() else { break };
                    let digest = Hash::of(&candidate);
                    match self.verdicts.get(&digest) {
                        Some(Some(true)) => _ = accepted.insert(place, (tag, candidate)),
                        Some(_) => {}
                        None => {
                            self.verdicts.insert(digest, None);
                            running.insert(place, (tag, digest));
                            let sender = sender.clone();
                            threads.spawn(move || {
                                let ask = AssertUnwindSafe(|| judge.accepts(&candidate));
                                _ = sender.send((place, catch_unwind(ask), candidate));
                            });
                        }
                    }
                }
                if running.is_empty() {
                    return Ok(accepted.pop_first().map(|(_, winner)| winner));
                }
                let (place, verdict, candidate) = receiver.recv()?;
                let is_accepted = verdict.unwrap_or_else(|panic| resume_unwind(panic))?;
                let Some((tag, digest)) = running.remove(&place) else { continue };
                self.verdicts.insert(digest, Some(is_accepted));
                if is_accepted {
                    accepted.insert(place, (tag, candidate));
                }
            }
        })
    }
}
