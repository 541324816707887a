//! Whether the files that a failure does not hold are as they were.
//!
//! A shader that compiles beside an edited header, or after an edited input of its [batch](super::batch), says nothing of
//! the compiler. A file is known to be unchanged in one of three ways:
//!
//! - It lies where it lay, and has not been written since the failure was last seen.
//! - It is a header or an argument names it, and the failure has an attachment with its bytes.
//! - It is another shader of the batch, and the shaders before this one in a try have the hashes that they had.

use super::batch::{Batch, CommandParts};
use crate::stock::Include;
use shaderdump_format::files;
use shaderdump_format::hash::{Hash, ShaderId};
use shaderdump_format::text::excerpt;
use shaderdump_store::Shader;
use std::collections::HashSet;
use std::fs::Metadata;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

/// A larger file that an argument names is taken to be no source, and is not searched for includes.
const MAX_SOURCE_BYTES: u64 = 16 << 20;

#[derive(Clone)]
pub struct UnsavedFiles {
    /// When the failure was last seen. `None` if the files lay elsewhere then, so that their times say nothing.
    last_seen: Option<SystemTime>,
    /// See `FailureRecord::other_shaders`.
    other_shaders: Option<Hash>,
    /// Each file or folder that an argument names, and when it had last changed before any try.
    named_files: Vec<(PathBuf, Option<SystemTime>)>,
}

impl UnsavedFiles {
    pub fn of(failure: &Shader, command: &CommandParts) -> Self {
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
        let time = time.filter(|_| command.is_in_place);
        let named = command.argument_paths.iter();
        Self {
            last_seen: time.and_then(|it| humantime::parse_rfc3339(it).ok()),
            other_shaders,
            named_files: named.map(|it| (it.clone(), changed_at(it))).collect(),
        }
    }

    /// Says which header of `batch` may have changed. `attachments` are those of the failure.
    pub fn doubt_about_headers(
        &self,
        batch: &Batch,
        attachments: &[(String, Hash)],
    ) -> Option<String> {
        batch.includes.iter().find_map(|Include { name, places }| {
            let found = places.iter().position(|it| batch.bytes_of(it).is_some());
            let (passed_over, rest) = places.split_at(found.unwrap_or(places.len()));
            if rest.first().is_some_and(|it| is_attached(batch.bytes_of(it), attachments)) {
                return None;
            }
            let Some(seen) = self.last_seen else { return self.doubt_about(name.as_ref()) };
            // A header of the same name may have lain where the compiler looks first.
            let first_found = rest.first().and_then(|it| it.parent());
            let folders =
                passed_over.iter().filter_map(|it| it.ancestors().skip(1).find(|it| it.is_dir()));
            let emptied = folders
                .filter(|it| Some(*it) != first_found)
                .find(|it| changed_at(it) > Some(seen));
            rest.iter()
                .filter(|it| batch.bytes_of(it).is_some())
                .find_map(|it| self.doubt_about(it))
                .or(emptied.map(|folder| {
                    format!(
                        "a file {} may have been removed from {} since the failure",
                        excerpt(name),
                        folder.display()
                    )
                }))
        })
    }

    /// Says which file that an argument names, as `-include` does, may have changed. One that the tries have written is an
    /// output, and one that is not among their `shared_paths` was an input after a switch.
    pub fn doubt_about_arguments(
        &self,
        shared_paths: &[PathBuf],
        search_folders: &[PathBuf],
        attachments: &[(String, Hash)],
    ) -> Option<String> {
        let mut read = self.named_files.iter().filter(|(path, before)| {
            changed_at(path) == *before
                && path.canonicalize().is_ok_and(|it| shared_paths.contains(&it))
        });
        read.find_map(|(path, _)| {
            if path.is_dir() {
                return doubt_about_path(path, self.last_seen?);
            }
            let bytes = files::read(path, MAX_SOURCE_BYTES).ok();
            let own =
                self.doubt_about(path).filter(|_| !is_attached(bytes.as_deref(), attachments));
            own.or_else(|| {
                let batch = Batch::of_headers(path, &bytes?, search_folders.to_vec()).ok()?;
                self.doubt_about_headers(&batch, attachments)
            })
        })
    }

    /// Whether a try has begun the shaders that the failure's process had begun. `own` is the hash of the failure's
    /// input, and `sums` has the [sums](super::compiler::TryResult::sums_of_hashes) of the try.
    pub fn has_same_shaders(&self, own: Hash, sums: &HashSet<(Hash, Hash)>) -> bool {
        self.other_shaders.is_some_and(|others| others == Hash(0) || sums.contains(&(own, others)))
    }

    /// Says which other input of `batch` may have changed, apart from those that are `proven` not to matter.
    pub fn doubt_about_inputs(
        &self,
        batch: &Batch,
        proven: impl Fn(&Path) -> bool,
    ) -> Option<String> {
        // A folder comes before its files, whose names say more.
        batch.other_inputs.iter().rev().filter(|it| !proven(it)).find_map(|it| self.doubt_about(it))
    }

    fn doubt_about(&self, path: &Path) -> Option<String> {
        let name = path.file_name().unwrap_or(path.as_ref()).to_string_lossy();
        let name = excerpt(&name);
        let Some(seen) = self.last_seen else {
            return Some(format!("nothing shows that {name} is as it was at the failure"));
        };
        match changed_at(path) {
            None => Some(format!("{name} is not found")),
            Some(changed) if changed > seen => {
                Some(format!("{name} has been written since the failure"))
            }
            Some(_) => doubt_about_path(path, seen),
        }
    }
}

fn doubt_about_path(path: &Path, seen: SystemTime) -> Option<String> {
    let replaced = path.ancestors().find(|it| replaced_at(it) > Some(seen))?;
    Some(format!("{} may have been replaced since the failure", replaced.display()))
}

fn is_attached(bytes: Option<&[u8]>, attachments: &[(String, Hash)]) -> bool {
    bytes
        .map(Hash::of)
        .is_some_and(|hash| attachments.iter().any(|(_, attached)| *attached == hash))
}

/// On Unix, this also moves when an older file is renamed to `path`.
fn changed_at(path: &Path) -> Option<SystemTime> {
    change_time(&path.metadata().ok()?)
}

/// When `path` became this link, or when this folder was renamed to it. A new file in a folder moves both of its times.
fn replaced_at(path: &Path) -> Option<SystemTime> {
    let found = path.symlink_metadata().ok()?;
    change_time(&found)
        .filter(|changed| found.is_symlink() || Some(*changed) != found.modified().ok())
}

#[cfg(unix)]
fn change_time(found: &Metadata) -> Option<SystemTime> {
    use std::os::unix::fs::MetadataExt;
    let (seconds, ns) = (found.ctime().try_into().ok()?, found.ctime_nsec().try_into().ok()?);
    SystemTime::UNIX_EPOCH.checked_add(std::time::Duration::new(seconds, ns))
}

#[cfg(not(unix))]
fn change_time(found: &Metadata) -> Option<SystemTime> {
    found.modified().ok()
}
