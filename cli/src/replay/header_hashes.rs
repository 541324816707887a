//! Saves the hashes of a failure's headers, while their times still show that they are as the compiler read them. With
//! those, `replay` can prove a fix in another checkout, or after a header was written anew.

use super::batch::RecordedInputs;
use super::case::{TestCase, as_it_recurred};
use super::unsaved::{hashes_file, saved_hashes};
use crate::stock::SavedBuild;
use anyhow::Result;
use shaderdump_format::hash::Hash;
use shaderdump_store::{Output, Shader};
use std::collections::{BTreeSet, HashMap};

/// This bounds the time that `run` takes after a compiler has failed on a whole corpus.
const MAX_FAILURES: usize = 1000;

/// The hashes of the headers of each batch, which many failures may share.
type BatchHashes = HashMap<RecordedInputs, Vec<Hash>>;

/// Adds to what earlier occurrences of each of `failures` have left. An error only costs that evidence.
pub fn save_header_hashes(failures: &[Shader]) {
    let mut batches = BatchHashes::new();
    for failure in failures.iter().filter(|it| SavedBuild::of(it).is_none()).take(MAX_FAILURES) {
        let mut hashes = BTreeSet::from_iter(hashes_of(failure, &mut batches).unwrap_or_default());
        if let Some(saved) = failure.saved() {
            for invocation in &saved.record.recurred_with {
                let again = as_it_recurred(saved, invocation).into();
                hashes.extend(hashes_of(&again, &mut batches).unwrap_or_default());
            }
        }
        if let Some(file) = hashes_file(failure).filter(|_| !hashes.is_empty()) {
            hashes.extend(saved_hashes(failure));
            let text = String::from_iter(hashes.iter().map(|hash| format!("{hash}\n")));
            _ = Output::new(&file).and_then(|output| output.write(text));
        }
    }
}

fn hashes_of(failure: &Shader, batches: &mut BatchHashes) -> Result<Vec<Hash>> {
    let case = TestCase::of(failure)?;
    let Some(unsaved) = &case.unsaved else { return Ok(Vec::new()) };
    let read =
        || case.is_of_batch().then(|| case.batch().ok()).flatten().map(|it| unsaved.hashes_in(&it));
    let of_batch =
        batches.entry(case.recorded_inputs.clone()).or_insert_with(|| read().unwrap_or_default());
    Ok(unsaved
        .hashes_in(&case.read_headers()?)
        .into_iter()
        .chain(of_batch.iter().copied())
        .collect())
}
