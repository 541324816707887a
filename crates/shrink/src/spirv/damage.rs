//! Shrinks the part of a damaged module that is not whole instructions.

use super::super::chunks::delete_chunks;
use super::draft::Draft;
use crate::search::{Search, Stopped};

const WORD_BYTES: usize = 4;

/// Deletes what it can of the tail, or of a cut header. The magic number stays. If the failure does
/// not need the damage, the module may be whole afterwards.
pub fn shrink(search: &mut Search<'_>) -> Result<(), Stopped> {
    let module = search.best();
    let start = match Draft::read(&module) {
        Some(draft) => module.len() - draft.tail.len(),
        None => module.len().min(WORD_BYTES),
    };
    let (whole, tail) = module.split_at(start);
    let mut words = Vec::from_iter(tail.chunks(WORD_BYTES));
    // The bad word count is most often all that matters.
    if words.len() > 1 && search.try_one([whole, words[0]].concat())? {
        words.truncate(1);
    }
    while delete_chunks(search, &mut words, |words| [whole, &words.concat()].concat())? {}
    Ok(())
}
