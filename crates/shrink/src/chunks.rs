//! Shrinks a plain sequence, such as bytes or a list of passes, by deleting chunks of it.
//!
//! Nothing is known of the items, and usually few of them matter. To delete them one by one would
//! take a try for each. So [`delete_chunks`] tries to delete all of them, then each half, then each
//! quarter, and so on down to single items. This is the half of delta debugging that removes
//! chunks.
//!
//! For example, if only the `c` of `abcdefgh` matters:
//!
//! ```text
//! chunks of 8:  (empty) is refused
//! chunks of 4:  abcd is accepted
//! chunks of 2:  ab is refused, cd is accepted
//! chunks of 1:  c is accepted
//! ```
//!
//! Items never change and keep their order. One deletion can make another possible, so callers
//! repeat `delete_chunks` until it deletes nothing. No single item of the result can then go.

use crate::search::{self, Predicate, Search, Stopped};

/// Deletes what it can of `items`, from the end to the start, and returns whether it deleted any.
/// `render` makes the candidate that holds just the items that it is given.
pub fn delete_chunks<T: Clone>(
    search: &mut Search<'_>,
    items: &mut Vec<T>,
    render: impl Fn(&[T]) -> Vec<u8>,
) -> Result<bool, Stopped> {
    let (before, mut size) = (items.len(), items.len());
    while size > 0 {
        let mut end = items.len();
        loop {
            let chunks = (1..=end).rev().step_by(size).map(|end| end.saturating_sub(size)..end);
            let candidates = chunks.map(|chunk| {
                let rest = [&items[..chunk.start], &items[chunk.end..]].concat();
                (chunk, render(&rest))
            });
            let Some(deleted) = search.try_in_order(candidates)? else { break };
            end = deleted.start;
            items.drain(deleted);
        }
        size = if size == 1 { 0 } else { size.min(items.len()).div_ceil(2) };
    }
    Ok(items.len() < before)
}

/// Deletes bytes from the best candidate of `search` until no single byte can go.
pub fn shrink_bytes(search: &mut Search<'_>) -> Result<(), Stopped> {
    let mut bytes = search.best().to_vec();
    while delete_chunks(search, &mut bytes, <[u8]>::to_vec)? {}
    Ok(())
}

/// Implements [`crate::shrink_list`].
pub fn shrink_list<T: Clone + Sync, E: Send>(
    items: &[T],
    jobs: usize,
    accepts: impl Fn(&[T]) -> Result<bool, E> + Sync,
) -> Result<Vec<T>, E> {
    let predicate = ListPredicate { items, accepts };
    let mut indices = Vec::from_iter(0..items.len());
    let best = search::run_parallel(&encode_indices(&indices), jobs, &predicate, |search| {
        while delete_chunks(search, &mut indices, encode_indices)? {}
        Ok(())
    })?;
    Ok(predicate.decode(&best))
}

/// A [`Search`] works on bytes, so a sublist travels through it as the indices of its items.
fn encode_indices(indices: &[usize]) -> Vec<u8> {
    indices.iter().flat_map(|index| index.to_ne_bytes()).collect()
}

/// Asks `accepts` about candidates that [`encode_indices`] made.
struct ListPredicate<'a, T, F> {
    items: &'a [T],
    accepts: F,
}

impl<T: Clone, F> ListPredicate<'_, T, F> {
    fn decode(&self, candidate: &[u8]) -> Vec<T> {
        let (indices, _) = candidate.as_chunks();
        indices.iter().map(|index| self.items[usize::from_ne_bytes(*index)].clone()).collect()
    }
}

impl<T: Clone + Sync, E: Send, F: Fn(&[T]) -> Result<bool, E> + Sync> Predicate
    for ListPredicate<'_, T, F>
{
    type Error = E;

    fn accepts(&self, candidate: &[u8]) -> Result<bool, E> {
        (self.accepts)(&self.decode(candidate))
    }
}
