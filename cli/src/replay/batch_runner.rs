//! Tries a shader that compiles alone among the other inputs of its [command](super::batch).
//!
//! A corpus may have many failures, and takes long to compile. So what one try shows of each of its shaders is kept for
//! the other failures of that command.

use super::batch::{Batch, RecordedInputs};
use super::case::TestCase;
use super::compiler::{BatchMember, CompileStatus, InputRoute, Runner, Try, TryResult};
use super::settings::ReplaySettings;
use crate::process::Interrupted;
use anyhow::Result;
use shaderdump_format::files;
use shaderdump_format::hash::Hash;
use shaderdump_format::text::excerpt;
use std::collections::HashSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::Duration;

pub enum BatchResult {
    /// The shader compiled in every try, or its command had no other file.
    Compiles,
    Fails(Box<TryResult>),
    /// The text says why, and goes on from "and".
    Unproven(String),
    /// The shader compiled, but perhaps with other files than it had. The text is as for `Unproven`.
    MayDiffer(String),
}

/// What decides how the tries of a batch go.
#[derive(PartialEq)]
struct Key {
    inputs: RecordedInputs,
    settings: ReplaySettings,
    failure_folder: PathBuf,
    may_be_innocent: bool,
}

struct TriedBatch {
    key: Key,
    batch: Batch,
    runs: u32,
    /// The shaders that compiled in every try.
    compiled: HashSet<Hash>,
    /// The [`TryResult::sums_of_hashes`] of all tries.
    sums: HashSet<(Hash, Hash)>,
    /// The names of the shaders in those tries, without folders and extensions.
    stems: HashSet<OsString>,
}

impl TriedBatch {
    /// The result for `case`, which has compiled in this batch.
    fn result_for(&self, case: &TestCase) -> BatchResult {
        let Some(unsaved) = &case.unsaved else { return BatchResult::Compiles };
        // Another thread may have begun a shader after the record of a crash was written.
        let has_same_shaders = !case.may_be_innocent && !case.may_lack_shaders(&self.sums);
        // An input that is no shader of its own may be linked into this one.
        let is_shader = |path: &Path| path.file_stem().is_some_and(|it| self.stems.contains(it));
        let proven =
            |path: &Path| has_same_shaders && (is_shader(path) || self.batch.is_of_folder(path));
        let doubt = (unsaved.doubt_about_inputs(&self.batch, proven))
            .or_else(|| unsaved.doubt_about_headers(&self.batch));
        doubt.map_or(BatchResult::Compiles, BatchResult::MayDiffer)
    }
}

#[derive(Default)]
pub struct BatchRunner {
    tried: Mutex<Vec<TriedBatch>>,
}

impl BatchRunner {
    /// Compiles the batch of `case` up to `runs` times.
    pub fn run(
        &self,
        runner: &Runner,
        case: &TestCase,
        runs: u32,
        timeout: Duration,
    ) -> Result<BatchResult> {
        if !case.is_of_batch() {
            return Ok(BatchResult::Compiles);
        }
        let key = Key {
            inputs: case.recorded_inputs.clone(),
            settings: case.settings.clone(),
            failure_folder: case.failure_folder.clone(),
            may_be_innocent: case.may_be_innocent,
        };
        // Only the shader that a try is made for gets its overrides, and its saved bytes.
        let shows_it = |it: &&TriedBatch| {
            it.key == key
                && it.runs >= runs
                && it.compiled.contains(&case.input_hash())
                && case.overrides.is_empty()
        };
        if let Some(tried) = self.tried.lock().unwrap().iter().find(shows_it) {
            return Ok(tried.result_for(case));
        }
        let batch = match case.batch() {
            Ok(batch) => batch,
            Err(error) => return Ok(BatchResult::Unproven(format!("{error:#}"))),
        };
        let (compiled, sums, stems) = Default::default();
        let mut tried = TriedBatch { key, batch, runs, compiled, sums, stems };
        // A whole command has had its batch in every try.
        if tried.batch.files.len() == 1 || runner.compiler().input_route() == InputRoute::Override {
            return Ok(tried.result_for(case));
        }
        if !runner.compiler().takes_several_inputs() {
            return Ok(BatchResult::Unproven("{} is no argument by itself".to_owned()));
        }
        let saved = files::names(&case.failure_folder).unwrap_or_default().concat();
        for run in 0..runs {
            let result = match runner
                .run(Try { batch: Some(&tried.batch), ..Try::as_saved(case, timeout) })
            {
                // The command line may be too long, or have a path that a script cannot take.
                Err(error) if !error.is::<Interrupted>() => {
                    return Ok(BatchResult::Unproven(format!("{error:#}")));
                }
                result => result?,
            };
            if !result.symptoms.is_empty() {
                return Ok(BatchResult::Fails(Box::new(result)));
            }
            match compiled_in(&result, case, &saved) {
                Ok(now) => tried.compiled = if run == 0 { now } else { &tried.compiled & &now },
                Err(doubt) => return Ok(BatchResult::Unproven(doubt)),
            }
            tried.sums.extend(result.sums_of_hashes());
            let names = result.together.iter().map(|it| Path::new(&it.file_name));
            tried.stems.extend(names.filter_map(|it| Some(it.file_stem()?.to_owned())));
        }
        let result = tried.result_for(case);
        self.tried.lock().unwrap().push(tried);
        Ok(result)
    }
}

/// The shaders that compiled in `result` after the same work as when they failed, or else why `case` is none of those.
/// `saved` has the names in the failure's folder, and so the hash of each shader that failed with it.
fn compiled_in(result: &TryResult, case: &TestCase, saved: &str) -> Result<HashSet<Hash>, String> {
    let (ending, all) = (result.ending, &result.together);
    let is_unexplained = !ending.is_good() && !result.others_failed;
    if result.status != CompileStatus::Compiled
        || is_unexplained
        || (case.may_be_innocent && ending.is_death())
    {
        return Err(format!("with those {}", result.describe_status()));
    }
    // A shader that newly fails may stop before it does what the fault of a later one needs.
    let is_as_it_was =
        |it: &&BatchMember| it.error.is_none() || saved.contains(&it.hash.to_string());
    let (sound, rest) = all.split_at(all.iter().take_while(is_as_it_was).count());
    if !sound.iter().any(|it| it.is_input) {
        return Err(match rest.first() {
            Some(BatchMember { file_name, error: Some(error), .. }) => {
                format!(
                    "{}, which has no saved failure, now fails: {}",
                    excerpt(file_name),
                    excerpt(error)
                )
            }
            _ => "no one process gets them all".to_owned(),
        });
    }
    let failed = HashSet::from_iter(all.iter().filter(|it| it.error.is_some()).map(|it| it.hash));
    Ok(&HashSet::from_iter(sound.iter().map(|it| it.hash)) - &failed)
}
