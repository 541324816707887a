//! Finds what the library wrote in a folder, and chooses what of it may go.
//!
//! Two rules hold. A file goes only if a record names it or its name is one of ours, so a user's own
//! files stay. And whatever a live process may still use stays: not only where that is known, but
//! also wherever it cannot be ruled out.

mod failures;
mod item;
mod runs;

pub use item::{Item, ItemKind, Usage};

use crate::{Progress, Warnings, paths};
use anyhow::{Result, ensure};
use serde::Serialize;
use std::path::Path;
use std::time::Duration;

/// All that is in `folder`, or the runs under the default bases. Failures and crashes cannot always
/// be made again, so they are found only when their folder is named.
pub fn find(
    folder: Option<&Path>,
    progress: Progress<'_>,
    warnings: &mut Warnings,
) -> Result<Vec<Item>> {
    if let Some(folder) = folder {
        ensure!(!folder.is_file(), "{} is a file; give a folder", folder.display());
    }
    let mut items = runs::items(paths::runs(folder, warnings)?, progress, warnings)?;
    if let Some(folder) = folder {
        items.extend(failures::find(folder, warnings)?);
        items.extend(failures::find_gpu_crashes(folder, warnings)?);
    }
    Ok(items)
}

/// An item is due if any of the first three says so.
pub struct Policy {
    pub all: bool,
    pub older_than: Option<Duration>,
    /// The oldest go until the rest fits.
    pub max_size: Option<u64>,
    /// The user knows that no process out of sight uses the folder.
    pub assume_ended: bool,
}

#[derive(Default, Serialize)]
pub struct Plan {
    pub removed: Vec<Item>,
    /// Due, but spared.
    pub in_use: Vec<Item>,
    pub kept_bytes: u64,
}

impl Policy {
    pub fn plan(&self, mut items: Vec<Item>) -> Plan {
        items.sort_by_key(|item| item.last_write);
        let mut plan =
            Plan { kept_bytes: items.iter().map(|item| item.bytes).sum(), ..Plan::default() };
        for item in items {
            let age =
                item.last_write.map_or(Duration::MAX, |time| time.elapsed().unwrap_or_default());
            let is_old = self.older_than.is_some_and(|limit| age > limit);
            let is_over = self.max_size.is_some_and(|limit| plan.kept_bytes > limit);
            if !(self.all || is_old || is_over) {
                continue;
            }
            if item.usage == Usage::Certain || (item.usage == Usage::Possible && !self.assume_ended)
            {
                plan.in_use.push(item);
            } else {
                plan.kept_bytes -= item.bytes;
                plan.removed.push(item);
            }
        }
        plan
    }
}
