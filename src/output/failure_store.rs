//! The folder for failing shaders, or its stand-in.

use super::Reporter;
use super::budget::Budget;
use super::files::{self, TempFallback};
use crate::format::hash::Hash;
use crate::format::layout;
use crate::format::names::{claim_suffix, shader_stem};
use crate::format::records::FailureRecord;
use crate::os::locks::Mutex;
use crate::text::units;
use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

const MAX_REMEMBERED_NAMES: usize = 1 << 16;

/// A failure's folder.
pub(crate) struct Saved {
    pub(crate) folder: PathBuf,
    /// False when the same failure was there already.
    pub(crate) is_new: bool,
    /// The folder's record lists this failure's history, which is still to be added.
    pub(crate) takes_history: bool,
}

/// People switch `FAIL_HISTORY` on after they have seen a failure, when its folder is there
/// already. This lists the history in a record that has none, and says whether it did.
fn list_history(folder: &Path, found: FailureRecord, now: &FailureRecord) -> bool {
    if !found.history.is_empty() || now.history.is_empty() {
        return false;
    }
    let amended = FailureRecord {
        history: now.history.clone(),
        history_dropped: now.history_dropped,
        ..found
    };
    serde_json::to_vec_pretty(&amended)
        .is_ok_and(|json| files::amend(folder, layout::FAILURE_RECORD, &json).is_ok())
}

pub(crate) struct FailureStore {
    /// The spelling that took each folder name, by its lower-case form.
    spellings: Mutex<BTreeMap<Hash, Hash>>,
    budget: Budget,
    fallback: Arc<TempFallback>,
    reporter: Arc<Reporter>,
}

impl FailureStore {
    pub(crate) fn new(fallback: Arc<TempFallback>, reporter: Arc<Reporter>) -> Self {
        Self { spellings: Mutex::default(), budget: Budget::default(), fallback, reporter }
    }

    /// Runs `write` in `wanted`, or in the temp fallback if that fails, and says where once.
    pub(crate) fn write_in<T>(
        &self,
        wanted: &Path,
        write: impl Fn(&Path) -> io::Result<T>,
    ) -> Option<T> {
        let shown = wanted.display().to_string();
        let cause = match files::in_folder(wanted, || write(wanted)) {
            Ok(written) => {
                self.reporter.once(&shown, || format!("failing shaders go to {shown}"));
                return Some(written);
            }
            Err(error) => format!("{shown} cannot be written: {error}"),
        };
        let remedy = "set FAIL_DUMP_PATH to a folder that can be written";
        let second_try = self.fallback.folder().and_then(|temp| {
            let folder = temp.join(layout::FALLBACK_FAILURES);
            Ok((files::in_folder(&folder, || write(&folder))?, folder))
        });
        match &second_try {
            Ok((_, folder)) => self.reporter.once(&format!("fallback {shown}"), || {
                format!("failing shaders go to {}, because {cause}; {remedy}", folder.display())
            }),
            Err(error) => self.reporter.once(&format!("lost {shown}"), || {
                format!("failing shaders are not saved: {cause}; nor can the temp folder: {error}; {remedy}")
            }),
        }
        second_try.ok().map(|(written, _)| written)
    }

    /// Saves a folder with `files`, unless the same failure is there.
    pub(crate) fn save(
        &self,
        wanted: &Path,
        record: &FailureRecord,
        files: &[(&str, &[u8])],
        limit: u64,
    ) -> Option<Saved> {
        let bytes = files.iter().map(|(_, bytes)| bytes.len()).sum();
        if !self.spend(bytes, limit) {
            return None;
        }
        let stem = format!("{}{}", layout::FAILURE_PREFIX, shader_stem(&record.name, record.hash));
        let (identity, first) = (record.identity(), u32::from(!self.owns_spelling(&stem)));
        let same_failure = |folder: &Path| {
            let found = std::fs::read(folder.join(layout::FAILURE_RECORD)).ok()?;
            let found: FailureRecord = serde_json::from_slice(&found).ok()?;
            (found.identity() == identity && folder.join(&record.input).exists()).then_some(found)
        };
        let saved = self.write_in(wanted, |parent| {
            // A shader's other failures are named by what they are, so finding one takes no search.
            let claimed = files::first_free(first, |claim| {
                let name = match claim {
                    0 => stem.clone(),
                    _ => format!("{stem}-{}{}", identity.short(), claim_suffix(claim)),
                };
                let folder = parent.join(&name);
                let published = match folder.symlink_metadata() {
                    Ok(_) => Err(ErrorKind::AlreadyExists.into()),
                    Err(_) => files::publish_folder(parent, &name, files),
                };
                match published {
                    Ok(()) => Ok(Saved { folder, is_new: true, takes_history: true }),
                    Err(error) => {
                        let found = same_failure(&folder).ok_or(error)?;
                        let takes_history = list_history(&folder, found, record);
                        Ok(Saved { folder, is_new: false, takes_history })
                    }
                }
            });
            claimed.map(|(_, saved)| saved)
        });
        if !saved.as_ref().is_some_and(|saved| saved.is_new) {
            self.budget.refund(bytes);
        }
        saved
    }

    /// Keeps `Blur` and `blur` apart when their folders are copied to a system that ignores case.
    fn owns_spelling(&self, stem: &str) -> bool {
        let mut spellings = self.spellings.lock();
        if spellings.len() >= MAX_REMEMBERED_NAMES {
            spellings.clear();
        }
        let exact = Hash::of(stem.as_bytes());
        *spellings.entry(Hash::of(stem.to_lowercase().as_bytes())).or_insert(exact) == exact
    }

    /// Adds a file to a folder that was saved.
    pub(crate) fn add(&self, folder: &Path, name: &str, bytes: &[u8], limit: u64) {
        if !self.spend(bytes.len(), limit) {
            return;
        }
        if let Err(error) = files::publish(folder, name, bytes) {
            self.budget.refund(bytes.len());
            // Another thread or process met the same failure, and was first.
            if error.kind() == ErrorKind::AlreadyExists {
                return;
            }
            self.reporter.once("failure extras", || {
                format!("{name} is missing from {}: {error}; make room there", folder.display())
            });
        }
    }

    fn spend(&self, bytes: usize, limit: u64) -> bool {
        let fits = self.budget.spend(bytes, limit);
        if !fits {
            self.reporter.once("failure budget", || {
                let limit = units::size(limit);
                format!("failures have filled their budget of {limit}, and later ones are not saved; raise MAX_BYTES")
            });
        }
        fits
    }
}
