//! Tries a shader that compiles alone among the other inputs of its [command](super::batch).
//!
//! A corpus may have many failures, and takes long to compile. So what one try shows of each of its shaders is kept for
//! the other failures of that command.

use super::batch::RecordedInputs;
use super::case::TestCase;
use super::compiler::{BatchMember, CompileStatus, Runner, Try, TryResult};
use super::settings::ReplaySettings;
use crate::process::Interrupted;
use anyhow::Result;
use shaderdump_format::files;
use shaderdump_format::hash::Hash;
use shaderdump_format::text::excerpt;
use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Mutex;
use std::time::Duration;

pub enum BatchResult {
    /// The shader compiled in every try, or its command had no other file.
    Compiles,
    Fails(Box<TryResult>),
    /// The text says why, and goes on from "and".
    Unproven(String),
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
    runs: u32,
    /// The shaders that compiled in every try.
    compiled: HashSet<Hash>,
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
        let hash = case.input_hash();
        // Only the shader that a try is made for gets its overrides.
        let shows_it = |it: &TriedBatch| {
            it.key == key
                && it.runs >= runs
                && it.compiled.contains(&hash)
                && case.overrides.is_empty()
        };
        if self.tried.lock().unwrap().iter().any(shows_it) {
            return Ok(BatchResult::Compiles);
        }
        let batch = match case.recorded_inputs.read(&case.own_input()) {
            Ok(batch) if batch.files.len() == 1 => return Ok(BatchResult::Compiles),
            Ok(batch) => batch,
            Err(error) => return Ok(BatchResult::Unproven(format!("{error:#}"))),
        };
        if !runner.compiler().takes_several_inputs() {
            return Ok(BatchResult::Unproven("{} is no argument by itself".to_owned()));
        }
        let saved = files::names(&case.failure_folder).unwrap_or_default().concat();
        let mut compiled = None::<HashSet<Hash>>;
        for _ in 0..runs {
            let result =
                match runner.run(Try { batch: Some(&batch), ..Try::as_saved(case, timeout) }) {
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
                Ok(now) => compiled = Some(compiled.map_or(now.clone(), |so_far| &so_far & &now)),
                Err(doubt) => return Ok(BatchResult::Unproven(doubt)),
            }
        }
        self.tried.lock().unwrap().push(TriedBatch {
            key,
            runs,
            compiled: compiled.unwrap_or_default(),
        });
        Ok(BatchResult::Compiles)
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
