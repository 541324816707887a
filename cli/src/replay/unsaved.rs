//! Whether the files that a failure does not hold are as they were.
//!
//! A shader that compiles beside an edited header, or after an edited input of its [batch](super::batch), says nothing of
//! the compiler. A file is known to be unchanged in one of these ways:
//!
//! - It lies where it lay, and has not been written since the failure was last seen.
//! - It is a header or an argument names it, and the failure has it as an attachment, or has
//!   [its hash](super::header_hashes).
//! - It is another shader of the batch, and the shaders before this one in a try have the hashes that they had.

use super::batch::{Batch, CommandParts};
use crate::stock::Include;
use shaderdump_format::files;
use shaderdump_format::hash::{Hash, ShaderId};
use shaderdump_format::names::HEADER_HASHES;
use shaderdump_format::text::excerpt;
use shaderdump_store::Shader;
use std::collections::HashSet;
use std::fs::Metadata;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

#[derive(Clone)]
pub struct UnsavedFiles {
    /// When the failure was last seen. `None` if the files lay elsewhere then, so that their times say nothing.
    last_seen: Option<SystemTime>,
    /// See `FailureRecord::other_shaders`.
    other_shaders: Option<Hash>,
    /// Each file or folder that an argument names, and when it had last changed before any try.
    named_files: Vec<(PathBuf, Option<SystemTime>)>,
    /// The hashes of the failure's attachments, and those that [`Self::hashes_in`] gave when it was saved.
    known: HashSet<Hash>,
    /// The hash of the recorded working folder. A recurrence in another one may have had other headers.
    seed: Hash,
}

impl UnsavedFiles {
    pub fn of(failure: &Shader, command: &CommandParts, attachments: &[(String, Hash)]) -> Self {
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
        Self {
            last_seen: time.and_then(|it| humantime::parse_rfc3339(it).ok()),
            other_shaders,
            seed: Hash::of(command.inputs.working_folder.as_os_str().as_encoded_bytes()),
            named_files: command
                .argument_paths
                .iter()
                .map(|it| (it.clone(), changed_at(it)))
                .collect(),
            known: attachments.iter().map(|(_, hash)| *hash).chain(saved_hashes(failure)).collect(),
        }
    }

    /// Drops the evidence, since a try has read other files than those that it is about.
    pub fn forget_files(&mut self) {
        self.last_seen = None;
        self.known.clear();
    }

    /// The files that arguments name, each as the one header of a batch.
    fn named_batches(
        &self,
        search_folders: &[PathBuf],
    ) -> impl Iterator<Item = (&PathBuf, Option<Batch>)> {
        // One that has been written since the tries began is an output.
        let read = self.named_files.iter().filter(|(path, before)| changed_at(path) == *before);
        read.map(|(path, _)| (path, Batch::of_header(path, search_folders.to_vec()).ok()))
    }

    /// A hash for each header of `batch`, and for each file that an argument names, that is still as it was.
    pub fn hashes_in(&self, batch: &Batch) -> Vec<Hash> {
        let of_batch = |batch: &Batch| {
            let unchanged =
                batch.includes.iter().filter(|it| self.doubt_about_found(batch, it).is_none());
            Vec::from_iter(unchanged.map(|it| self.hash_of(batch, it)))
        };
        let named = self.named_batches(&batch.search_folders).filter_map(|(_, batch)| batch);
        named.flat_map(|it| of_batch(&it)).chain(of_batch(batch)).collect()
    }

    /// A hash of the name of `include`, and of each file that it leads to.
    fn hash_of(&self, batch: &Batch, Include { name, places }: &Include) -> Hash {
        places
            .iter()
            .filter_map(|it| batch.bytes_of(it))
            .fold(self.seed.and(name.as_bytes()), Hash::and)
    }

    fn doubt_about_found(&self, batch: &Batch, include: &Include) -> Option<String> {
        let mut found = include.places.iter().filter(|it| batch.bytes_of(it).is_some());
        match self.last_seen {
            Some(_) => found.find_map(|it| self.doubt_about(it)),
            None => self.doubt_about(include.name.as_ref()),
        }
    }

    /// Says which header of `batch` may have changed.
    pub fn doubt_about_headers(&self, batch: &Batch) -> Option<String> {
        batch.includes.iter().find_map(|include @ Include { name, places }| {
            // The compiler may find such a header by rules of its own.
            let Some((first, bytes)) = places.iter().find_map(|it| Some((it, batch.bytes_of(it)?)))
            else {
                return Some(format!(
                    "{} is not found, so nothing shows that it is as it was",
                    excerpt(name)
                ));
            };
            if [Hash::of(bytes), self.hash_of(batch, include)]
                .iter()
                .any(|it| self.known.contains(it))
            {
                return None;
            }
            self.doubt_about_found(batch, include).or_else(|| {
                // A header of the same name may have lain where the compiler looks first.
                let passed_over = places.iter().take_while(|it| *it != first);
                let folders =
                    passed_over.filter_map(|it| it.ancestors().skip(1).find(|it| it.is_dir()));
                let mut others = folders.filter(|it| Some(*it) != first.parent());
                let (folder, name) =
                    (others.find(|it| changed_at(it) > self.last_seen)?.display(), excerpt(name));
                Some(format!(
                    "{folder} has changed since the failure, and may have held another {name}"
                ))
            })
        })
    }

    /// Says which file that an argument names, as `-include` does, may have changed. One that is not among the
    /// `shared_paths` of the tries was an input after a switch.
    pub fn doubt_about_arguments(
        &self,
        shared_paths: &[PathBuf],
        search_folders: &[PathBuf],
    ) -> Option<String> {
        let is_shared =
            |path: &Path| path.canonicalize().is_ok_and(|it| shared_paths.contains(&it));
        let mut named = self.named_batches(search_folders).filter(|(path, _)| is_shared(path));
        named.find_map(|(path, batch)| match batch {
            Some(batch) => self.doubt_about_headers(&batch),
            None if path.is_dir() => doubt_about_path(path, self.last_seen?),
            None => self.doubt_about(path),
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

/// Where the hashes of the headers of `failure` are kept.
pub(super) fn hashes_file(failure: &Shader) -> Option<PathBuf> {
    match failure.saved() {
        Some(saved) => Some(saved.folder.join(HEADER_HASHES)),
        None => Some(failure.in_flight()?.stage_file.with_extension(HEADER_HASHES)),
    }
}

pub(super) fn saved_hashes(failure: &Shader) -> Vec<Hash> {
    let bytes = hashes_file(failure).and_then(|it| files::read(&it, files::MAX_RECORD_BYTES).ok());
    let text = String::from_utf8_lossy(bytes.as_deref().unwrap_or_default());
    text.lines().filter_map(|line| u64::from_str_radix(line, 16).ok()).map(Hash).collect()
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
