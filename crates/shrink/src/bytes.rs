//! Shrinks data whose structure is unknown.

use super::chunks::delete_chunks;
use super::search::Search;
use anyhow::Result;

/// Deletes bytes until no single one can go.
pub fn shrink(search: &mut Search<'_>) -> Result<()> {
    let mut bytes = search.best().to_vec();
    while delete_chunks(search, &mut bytes, <[u8]>::to_vec)? {}
    Ok(())
}
