//! Deleting runs of items, in chunks that halve down to single ones.

use super::search::Search;
use anyhow::Result;

/// Deletes what it can of `items`, last first, and gives whether it deleted any. `render` makes
/// the candidate that holds just the items that it is given.
pub(super) fn delete_chunks<T: Clone>(
    search: &mut Search<'_>,
    items: &mut Vec<T>,
    render: impl Fn(&[T]) -> Vec<u8>,
) -> Result<bool> {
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
