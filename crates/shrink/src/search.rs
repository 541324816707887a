//! Tests the candidates of a reducer, several at a time, and keeps the best so far.
//!
//! A reducer is sequential by nature: what it proposes next depends on whether its last candidate
//! was accepted. But a test may run a compiler for seconds, and most candidates are refused. So a
//! reducer hands [`Search::try_in_order`] a lazy list of all that it would try if every one were
//! refused, and the search tests the next few of those at once.
//!
//! For example, with three jobs the candidates A, B and C start together. C is accepted first, so D
//! is not started. The search still waits for A and B. If A is refused and B is accepted, then B
//! wins, just as it would with one job.
//!
//! The invariants:
//!
//! - The winner is the earliest accepted candidate of the list, so no result depends on timing or
//!   on the number of jobs. For that to hold, a reducer must learn nothing from the candidates that
//!   were drawn after the winner.
//! - The best candidate is the input, or bytes that the predicate accepted.
//! - The predicate never sees the same bytes twice.
//! - The search does not compare sizes. Each reducer has its own measure of progress, and must see
//!   to it that shrinking ends.

use shaderdump_format::hash::Hash;
use std::collections::{BTreeMap, HashMap};
use std::convert::Infallible;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Arc, Mutex, PoisonError, mpsc};

/// Tells [`shrink_parallel`](crate::shrink_parallel) which candidates still trigger the bug.
///
/// Any `Fn(&[u8]) -> bool + Sync` is a predicate that cannot fail.
pub trait Predicate: Sync {
    /// What ends the search early, such as a compiler that cannot be started, or a time limit.
    type Error: Send;

    /// Returns whether `candidate` still triggers the bug. Several threads may call this at once.
    fn accepts(&self, candidate: &[u8]) -> Result<bool, Self::Error>;

    /// Called with each new best candidate, on the thread that started the search. The last call
    /// has the result. Not every accepted candidate becomes the best, since several are tested at
    /// once.
    fn on_progress(&self, best: &[u8]) -> Result<(), Self::Error> {
        let _ = best;
        Ok(())
    }
}

impl<F: Fn(&[u8]) -> bool + Sync> Predicate for F {
    type Error = Infallible;

    fn accepts(&self, candidate: &[u8]) -> Result<bool, Infallible> {
        Ok(self(candidate))
    }
}

/// The predicate failed, so the reducer must return. [`run_parallel`] holds the error itself, which
/// spares every reducer a type parameter.
#[derive(Debug)]
pub struct Stopped;

/// Runs `reducer` on a search that starts from `input`, and returns the best candidate.
pub fn run_parallel<P: Predicate>(
    input: &[u8],
    jobs: usize,
    predicate: &P,
    reducer: impl FnOnce(&mut Search<'_>) -> Result<(), Stopped>,
) -> Result<Vec<u8>, P::Error> {
    let predicate = KeepFirstError { predicate, error: Mutex::new(None) };
    let mut search = Search::new(input, Tester::Threads { predicate: &predicate, jobs });
    match reducer(&mut search) {
        Ok(()) => Ok(search.best.to_vec()),
        Err(Stopped) => {
            let error = predicate.error.into_inner().unwrap_or_else(PoisonError::into_inner);
            Err(error.expect("only an error of the predicate stops a search"))
        }
    }
}

/// Turns the errors of `predicate` into [`Stopped`], and keeps the first in `error`.
struct KeepFirstError<'a, P: Predicate> {
    predicate: &'a P,
    error: Mutex<Option<P::Error>>,
}

impl<P: Predicate> KeepFirstError<'_, P> {
    fn stop(&self, error: P::Error) -> Stopped {
        self.error.lock().unwrap_or_else(PoisonError::into_inner).get_or_insert(error);
        Stopped
    }
}

impl<P: Predicate> Predicate for KeepFirstError<'_, P> {
    type Error = Stopped;

    fn accepts(&self, candidate: &[u8]) -> Result<bool, Stopped> {
        self.predicate.accepts(candidate).map_err(|error| self.stop(error))
    }

    fn on_progress(&self, best: &[u8]) -> Result<(), Stopped> {
        self.predicate.on_progress(best).map_err(|error| self.stop(error))
    }
}

/// How candidates are tested.
enum Tester<'a> {
    /// One by one on the caller's thread, so the closure need not be `Send`.
    Closure(&'a mut dyn FnMut(&[u8]) -> bool),
    /// Up to `jobs` at once, each on a thread of its own.
    Threads { predicate: &'a dyn Predicate<Error = Stopped>, jobs: usize },
}

/// What the predicate said of the bytes with each hash. `None` while a thread is still testing
/// them.
type Answers = HashMap<Hash, Option<bool>>;

pub struct Search<'a> {
    best: Arc<[u8]>,
    tester: Tester<'a>,
    answers: Answers,
}

impl<'a> Search<'a> {
    /// The predicate must be known to accept `input`.
    fn new(input: &[u8], tester: Tester<'a>) -> Self {
        Self { best: input.into(), tester, answers: Answers::from([(Hash::of(input), Some(true))]) }
    }

    /// Starts a search that uses no threads. `predicate` must be known to accept `input`.
    pub fn on_this_thread(input: &[u8], predicate: &'a mut dyn FnMut(&[u8]) -> bool) -> Self {
        Self::new(input, Tester::Closure(predicate))
    }

    pub fn best(&self) -> Arc<[u8]> {
        self.best.clone()
    }

    /// Returns whether `candidate` is accepted. If so, it becomes the best, whatever its size.
    pub fn try_one(&mut self, candidate: Vec<u8>) -> Result<bool, Stopped> {
        Ok(self.try_in_order([((), candidate)])?.is_some())
    }

    /// Makes the first accepted candidate the best, and returns the tag that came with it.
    ///
    /// Each candidate is what the reducer would try if all before it were refused. Only a few
    /// beyond the winner are drawn, so `candidates` should be lazy.
    pub fn try_in_order<Tag>(
        &mut self,
        candidates: impl IntoIterator<Item = (Tag, Vec<u8>)>,
    ) -> Result<Option<Tag>, Stopped> {
        let (mut candidates, answers) = (candidates.into_iter().fuse(), &mut self.answers);
        let winner = match &mut self.tester {
            Tester::Closure(accepts) => candidates.find(|(_, candidate)| {
                let answer = answers.entry(Hash::of(candidate)).or_default();
                *answer.get_or_insert_with(|| accepts(candidate))
            }),
            Tester::Threads { predicate, jobs } => {
                first_accepted(candidates, *predicate, (*jobs).max(1), answers)?
            }
        };
        let Some((tag, candidate)) = winner else { return Ok(None) };
        self.best = candidate.into();
        if let Tester::Threads { predicate, .. } = self.tester {
            predicate.on_progress(&self.best)?;
        }
        Ok(Some(tag))
    }
}

/// Returns the earliest of `candidates` that `predicate` accepts, testing up to `jobs` at once.
fn first_accepted<Tag>(
    candidates: impl Iterator<Item = (Tag, Vec<u8>)>,
    predicate: &dyn Predicate<Error = Stopped>,
    jobs: usize,
    answers: &mut Answers,
) -> Result<Option<(Tag, Vec<u8>)>, Stopped> {
    let mut candidates = candidates.enumerate();
    // Both maps are keyed by the index in `candidates`.
    let (mut running, mut accepted) = (HashMap::new(), BTreeMap::new());
    let (sender, receiver) = mpsc::channel();
    std::thread::scope(|threads| {
        loop {
            // Once any candidate is accepted, no later one can win.
            while accepted.is_empty() && running.len() < jobs {
                let Some((index, (tag, candidate))) = candidates.next() else { break };
                let hash = Hash::of(&candidate);
                match answers.get(&hash) {
                    Some(Some(true)) => _ = accepted.insert(index, (tag, candidate)),
                    // These bytes were refused, or an earlier candidate with them is being tested.
                    Some(Some(false) | None) => {}
                    None => {
                        answers.insert(hash, None);
                        running.insert(index, (tag, hash));
                        let sender = sender.clone();
                        threads.spawn(move || {
                            // A panic is sent too, or the loop would wait for this thread forever.
                            let test = AssertUnwindSafe(|| predicate.accepts(&candidate));
                            _ = sender.send((index, catch_unwind(test), candidate));
                        });
                    }
                }
            }
            if running.is_empty() {
                return Ok(accepted.pop_first().map(|(_, winner)| winner));
            }
            let (index, answer, candidate) = receiver.recv().expect("`sender` is still alive");
            let is_accepted = answer.unwrap_or_else(|panic| resume_unwind(panic))?;
            let Some((tag, hash)) = running.remove(&index) else { continue };
            answers.insert(hash, Some(is_accepted));
            if is_accepted {
                accepted.insert(index, (tag, candidate));
            }
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_earliest_candidate_wins_though_a_later_one_is_judged_first() {
        let later_is_done = std::sync::Barrier::new(2);
        let predicate = |data: &[u8]| {
            later_is_done.wait();
            std::thread::sleep(std::time::Duration::from_millis(if data == b"a" { 50 } else { 0 }));
            true
        };
        let mut winner = None;
        let Ok(best) = run_parallel(b"ab", 2, &predicate, |search| {
            winner = search.try_in_order([("first", b"a".to_vec()), ("second", b"b".to_vec())])?;
            Ok(())
        });
        assert_eq!((winner, &*best), (Some("first"), &b"a"[..]));
    }

    #[test]
    fn an_error_ends_the_search_and_the_best_stays() {
        struct Tiring;
        impl Predicate for Tiring {
            type Error = &'static str;

            fn accepts(&self, data: &[u8]) -> Result<bool, Self::Error> {
                if data.len() == 2 { Err("tired") } else { Ok(data.len() >= 4) }
            }
        }
        let result = run_parallel(b"abcdefgh", 1, &Tiring, |search| {
            let stopped = crate::chunks::shrink_bytes(search);
            assert_eq!(&*search.best(), b"abcd");
            stopped
        });
        assert_eq!(result.unwrap_err(), "tired");
    }
}
