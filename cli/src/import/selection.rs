//! Tells a log of some chosen passes, as from `-print-after=X`, from a log of all passes.
//!
//! The two have the same headings, and in the first a diff holds the work of passes that were not printed. What shows a
//! choice is that the log names few passes, together with one of these:
//!
//! - it names only one;
//! - a pass follows itself on the same function, as it does when the passes in between are left out;
//! - the compiler's pipeline is never that short.

use super::log::Log;
use anyhow::Result;
use std::collections::HashSet;

/// The most passes that someone would choose by name.
pub const MAX_CHOSEN: usize = 12;

pub enum Heading {
    /// Of a pass in a pipeline that the user may have written.
    Pass(String),
    /// Of a pass in a pipeline that has dozens.
    PassOfMany(String),
    /// One that is printed only if all passes are.
    OfWholeLog,
}

/// Whether the log that starts with `head` may have only some of the passes that ran.
pub fn may_lack_passes(head: &[u8], heading_of: fn(&[u8]) -> Option<Heading>) -> Result<bool> {
    let (mut log, mut passes) = (Log::new(head)?, HashSet::new());
    let (mut is_too_short, mut follows_itself) = (false, false);
    // The last pass, and what it has run on since the heading of another.
    let (mut last_pass, mut places) = (String::new(), HashSet::new());
    while let Some(line) = log.line() {
        let Some(heading) = heading_of(line) else {
            log.advance()?;
            continue;
        };
        let mut place = line.to_vec();
        log.advance()?;
        is_too_short |= matches!(heading, Heading::PassOfMany(_));
        let (Heading::Pass(pass) | Heading::PassOfMany(pass)) = heading else { return Ok(false) };
        // Where the heading does not name the function, the next line does.
        if memchr::memmem::find(&place, b" on ").is_none() {
            place.extend(log.line().unwrap_or_default());
        }
        if pass != last_pass {
            places.clear();
            last_pass.clone_from(&pass);
        }
        follows_itself |= !places.insert(place);
        passes.insert(pass);
        if passes.len() > MAX_CHOSEN {
            return Ok(false);
        }
    }
    // MLIR's inliner runs one pass on a function again and again.
    Ok(passes.len() == 1 || is_too_short || (follows_itself && !passes.contains("inline")))
}
