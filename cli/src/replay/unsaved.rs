//! Whether the files that a failure does not hold are as they were.
//!
//! A shader that compiles beside an edited header, or after an edited input of its [batch](super::batch), says nothing of
//! the compiler. A file is known to be unchanged in one of three ways:
//!
//! - It lies where it lay, and has not been written since the failure was last seen.
//! - It is a header, and the failure has an attachment with its bytes.
//! - It is another input, and a try has begun shaders with the hashes that the failure's process had begun.

use super::batch::Batch;
use shaderdump_format::hash::{Hash, ShaderId};
use shaderdump_format::text::excerpt;
use shaderdump_store::Shader;
use std::collections::HashSet;
use std::path::Path;
use std::time::SystemTime;

#[derive(Clone)]
pub struct UnsavedFiles {
    /// When the failure was last seen. `None` if the files lay elsewhere then, so that their times say nothing.
    last_seen: Option<SystemTime>,
    /// See `FailureRecord::other_shaders`.
    other_shaders: Option<Hash>,
}

impl UnsavedFiles {
    pub fn of(failure: &Shader, are_in_place: bool) -> Self {
        let (time, other_shaders) = match (failure.saved(), failure.in_flight()) {
            (Some(saved), _) => {
                let record = &saved.record;
                // The shaders that the error may belong to are replayed too.
                let without = |sum: Hash, other: &ShaderId| Hash(sum.0.wrapping_sub(other.hash.0));
                let others =
                    record.other_shaders.map(|sum| record.may_belong_to.iter().fold(sum, without));
                (record.last_time.as_ref().or(Some(&record.time)), others)
            }
            (None, Some(compile)) => {
                (compile.record.started.as_ref(), compile.record.other_shaders)
            }
            (None, None) => (None, None),
        };
        let time = time.filter(|_| are_in_place);
        Self { last_seen: time.and_then(|it| humantime::parse_rfc3339(it).ok()), other_shaders }
    }

    /// Says which header of `batch` may have changed. `attachments` are those of the failure.
    pub fn doubt_about_headers(
        &self,
        batch: &Batch,
        attachments: &[(String, Hash)],
    ) -> Option<String> {
        let is_attached = |header: &Path| {
            let hash = batch.bytes_of(header).map(Hash::of);
            attachments.iter().any(|(_, attached)| Some(*attached) == hash)
        };
        let mut headers = batch.headers.iter().filter(|it| !is_attached(it));
        // In place, a header that is not found is one that the compiler has built in, or does not read.
        let missing = batch.missing_header.as_ref().filter(|_| self.last_seen.is_none());
        headers.find_map(|it| self.doubt_about(it)).or_else(|| self.doubt_about(missing?.as_ref()))
    }

    /// Whether a try has begun the shaders that the failure's process had begun. `own` is the hash of the failure's
    /// input, and `sums` has the [sums](super::compiler::TryResult::sums_of_hashes) of the try.
    pub fn has_same_shaders(&self, own: Hash, sums: &HashSet<Hash>) -> bool {
        self.other_shaders.is_some_and(|others| {
            others == Hash(0) || sums.contains(&Hash(others.0.wrapping_add(own.0)))
        })
    }

    /// Says which other input of `batch` may have changed.
    pub fn doubt_about_inputs(&self, batch: &Batch) -> Option<String> {
        // A folder comes before its files, whose names say more.
        batch.other_inputs.iter().rev().find_map(|it| self.doubt_about(it))
    }

    fn doubt_about(&self, path: &Path) -> Option<String> {
        let name =
            || excerpt(&path.file_name().unwrap_or(path.as_ref()).to_string_lossy()).into_owned();
        match self.last_seen {
            None => Some(format!("nothing shows that {} is as it was at the failure", name())),
            Some(seen) if changed_at(path).is_some_and(|changed| changed <= seen) => None,
            Some(_) => Some(format!("{} has been written since the failure", name())),
        }
    }
}

/// On Unix, this also moves when an older file is renamed to `path`, or when a link is made anew.
fn changed_at(path: &Path) -> Option<SystemTime> {
    let time_of = |found: std::fs::Metadata| {
        #[cfg(unix)]
        {
            use std::os::unix::fs::MetadataExt;
            let (seconds, ns) =
                (found.ctime().try_into().ok()?, found.ctime_nsec().try_into().ok()?);
            SystemTime::UNIX_EPOCH.checked_add(std::time::Duration::new(seconds, ns))
        }
        #[cfg(not(unix))]
        found.modified().ok()
    };
    time_of(path.metadata().ok()?).max(time_of(path.symlink_metadata().ok()?))
}
