//! Doing one thing to many items, a few at a time.

use anyhow::Result;
use std::num::NonZero;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// `asked`, or else as many as there are processors.
pub fn jobs(asked: Option<NonZero<usize>>) -> usize {
    asked.or_else(|| std::thread::available_parallelism().ok()).map_or(1, NonZero::get)
}

/// The results in the order of `items`. After an error no further item is begun.
pub fn map<T: Sync, R: Send>(
    items: &[T],
    jobs: usize,
    work: impl Fn(&T) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    let next = AtomicUsize::new(0);
    let worker = || {
        let places = std::iter::repeat_with(|| next.fetch_add(1, Relaxed));
        let taken = places.map_while(|at| Some((at, items.get(at)?)));
        let done = taken.map(|(at, item)| Ok((at, work(item)?))).collect::<Result<Vec<_>>>();
        done.inspect_err(|_| next.store(items.len(), Relaxed))
    };
    let shares = std::thread::scope(|threads| {
        let workers = Vec::from_iter((0..jobs.min(items.len())).map(|_| threads.spawn(worker)));
        let ended = workers.into_iter().map(|worker| worker.join());
        ended
            .map(|share| share.unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            .collect::<Result<Vec<_>>>()
    })?;
    let mut results = Vec::from_iter(shares.into_iter().flatten());
    results.sort_by_key(|(at, _)| *at);
    Ok(results.into_iter().map(|(_, result)| result).collect())
}
