//! Tells whether a log may have only some of the passes that ran.
//!
//! `-O2 -print-after=gvn,dse` prints the same headings as `-passes=gvn,dse -print-after-all`, but the diff of `dse` then
//! holds the work of a dozen other passes. So a log counts as whole only if it names more passes than anyone would choose
//! by name, or has a heading that no choice prints. Otherwise the user has to say so.

use super::log::Log;
use anyhow::Result;
use std::collections::HashSet;

/// The most passes that someone would choose by name.
pub const MAX_CHOSEN: usize = 30;

/// What the user says of the passes in a log.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum PrintedPasses {
    All,
    Unknown,
}

pub enum Heading {
    OfPass(String),
    /// One that is printed only if all passes are.
    OfWholeLog,
}

pub type HeadingReader = fn(&[u8]) -> Option<Heading>;

/// Whether the log that starts with `head` may have only some of the passes that ran.
pub fn may_lack_passes(head: &[u8], heading_of: HeadingReader) -> Result<bool> {
    let (mut log, mut passes) = (Log::new(head)?, HashSet::new());
    while let Some(line) = log.line().filter(|_| passes.len() <= MAX_CHOSEN) {
        match heading_of(line) {
            Some(Heading::OfPass(name)) => _ = passes.insert(name),
            Some(Heading::OfWholeLog) => return Ok(false),
            None => {}
        }
        log.advance()?;
    }
    Ok(passes.len() <= MAX_CHOSEN)
}
