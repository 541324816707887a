//! Shrinks a list of any items, such as passes.

use super::chunks::delete_chunks;
use super::search::{Judge, Search};
use anyhow::Result;

const PLACE_BYTES: usize = size_of::<usize>();

/// Judges candidates that are lists of places in `items`.
struct ByPlaces<'a, T, F> {
    items: &'a [T],
    accepts: F,
}

impl<T: Clone, F> ByPlaces<'_, T, F> {
    fn items_of(&self, candidate: &[u8]) -> Vec<T> {
        let places = candidate.as_chunks::<PLACE_BYTES>().0.iter();
        places.map(|place| self.items[usize::from_ne_bytes(*place)].clone()).collect()
    }
}

impl<T: Clone + Sync, F: Fn(&[T]) -> Result<bool> + Sync> Judge for ByPlaces<'_, T, F> {
    fn accepts(&self, candidate: &[u8]) -> Result<bool> {
        (self.accepts)(&self.items_of(candidate))
    }
}

/// Some of `items` that are accepted, and of which no single one can go. All of them together are
/// known to be accepted.
pub fn fewest<T: Clone + Sync>(
    items: &[T],
    jobs: usize,
    accepts: impl Fn(&[T]) -> Result<bool> + Sync,
) -> Result<Vec<T>> {
    let render = |places: &[usize]| Vec::from_iter(places.iter().flat_map(|at| at.to_ne_bytes()));
    let (judge, mut places) = (ByPlaces { items, accepts }, Vec::from_iter(0..items.len()));
    let mut search = Search::new(&render(&places), &judge, jobs);
    while delete_chunks(&mut search, &mut places, render)? {}
    Ok(judge.items_of(&search.best()))
}
