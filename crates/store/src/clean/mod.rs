//! Finds what the library wrote in a folder, and chooses what `shaderdump clean` may delete.
//!
//! Deleting the folder would be simpler, but a dump path may be a folder that holds the user's own
//! files, and a compiler may be writing there at this moment, perhaps from another machine. The
//! records are not trusted either: a damaged or hostile index may name `../../.bashrc`.
//!
//! So cleaning has three steps. [`find`] gathers the files into [`Item`]s, such as one run or one
//! failure. [`Policy::plan`] decides which items go. The command then removes the files of those
//! items one by one, and last the folders that have become empty.
//!
//! For example, a base holds a run that ended, a run whose process is alive, and a `notes.txt` that
//! the user put into the first run's folder. `clean --all` removes the first run's dumps, index and
//! record. `notes.txt` stays, and so does the folder that holds it. The second run is reported as
//! in use.
//!
//! These rules always hold:
//!
//! - A file goes only if a record names it, or its name is one that the library gives. It must be a
//!   regular file inside the folder, reached through no link.
//! - Whatever a live process may still use stays: not only where that is known, but wherever it
//!   cannot be ruled out. Only [`Policy::assume_ended`] lifts the doubt, and it never overrides a
//!   process that is known to be alive.
//! - An item's record goes last, so a removal that is interrupted can be run again.

mod failures;
mod item;
mod runs;

pub use item::{Item, ItemKind, Usage};

use crate::{Progress, Warnings, paths};
use anyhow::{Result, ensure};
use serde::Serialize;
use shaderdump_format::files;
use std::path::Path;
use std::time::Duration;

/// Finds all items in `folder`, or with no `folder` the jobs under the configured bases. Failures and
/// crashes cannot always be made again, so they are found only when their folder is named.
pub fn find(
    folder: Option<&Path>,
    progress: Progress<'_>,
    warnings: &mut Warnings,
) -> Result<Vec<Item>> {
    if let Some(folder) = folder {
        ensure!(!folder.is_file(), "{} is a file; give a folder", folder.display());
    }
    // The fallback in the temp folder is left out, since it holds the runs of other bases too.
    let mut configured = paths::configured_bases();
    configured.retain(|base| base.is_dir());
    let mut items = Vec::new();
    for base in folder.map_or(configured, |folder| vec![folder.to_owned()]) {
        items.extend(runs::items(paths::runs(Some(&base), warnings)?, progress, warnings)?);
        for command in paths::commands(Some(&base), warnings)? {
            let mut item = Item::new(ItemKind::Job, command.path.clone());
            item.usage = command.recorder_state().into();
            item.add_file(files::folder_of(&command.path), &command.file_name());
            items.push(item);
        }
    }
    if let Some(folder) = folder {
        items.extend(failures::find(folder, warnings)?);
        items.extend(failures::find_gpu_crashes(folder, warnings)?);
    }
    Ok(items)
}

/// What the user asked to remove. An item is due if any of `all`, `older_than` and `max_size` says
/// so.
pub struct Policy {
    pub all: bool,
    /// Items that have not been written to for this long are due.
    pub older_than: Option<Duration>,
    /// The oldest items are due until the rest fits in this many bytes.
    pub max_size: Option<u64>,
    /// The user vouches that no process on another machine or in another container uses the folder.
    pub assume_ended: bool,
}

/// What a [`Policy`] decided. Nothing has been removed yet.
#[derive(Default, Serialize)]
pub struct Plan {
    pub removed: Vec<Item>,
    /// The items that are due, but that a live process may use.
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
