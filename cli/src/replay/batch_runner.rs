//! Tries a shader that compiles alone among the other inputs of its [command](super::batch).
//!
//! A corpus may have many failures, and takes long to compile. So what one try shows of each of its shaders is kept for
//! the other failures of that command.

use super::batch::RecordedInputs;
use super::case::TestCase;
use super::compiler::{CompileStatus, Runner, Try, TryResult};
use super::settings::ReplaySettings;
use crate::process::Interrupted;
use anyhow::Result;
use shaderdump_format::files;
use shaderdump_format::hash::Hash;
use shaderdump_format::text::excerpt;
use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Mutex;
use std::time::Duration;

pub enum BatchResult {
    /// The shader compiled in every try. `missing` inputs of its command no longer exist.
    Compiles {
        missing: usize,
    },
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
    /// For each shader, in how many tries it compiled. It did in all that were made.
    compiled: HashMap<Hash, u32>,
    missing: usize,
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
        let (own, hash) = (case.own_input(), case.input_hash());
        if !case.is_of_batch() {
            return Ok(BatchResult::Compiles { missing: 0 });
        }
        let key = Key {
            inputs: case.recorded_inputs.clone(),
            settings: case.settings.clone(),
            failure_folder: case.failure_folder.clone(),
            may_be_innocent: case.may_be_innocent,
        };
        // Only the shader that a try is made for gets its overrides.
        let shows_it = |it: &&TriedBatch| {
            it.key == key && it.compiled.get(&hash) == Some(&runs) && case.overrides.is_empty()
        };
        if let Some(tried) = self.tried.lock().unwrap().iter().find(shows_it) {
            return Ok(BatchResult::Compiles { missing: tried.missing });
        }
        let batch = match case.recorded_inputs.read(&own) {
            Ok(batch) => batch,
            Err(error) => return Ok(BatchResult::Unproven(format!("{error:#}"))),
        };
        let missing = batch.missing;
        if case.may_be_innocent && missing > 0 {
            return Ok(BatchResult::Unproven("some of those are gone".to_owned()));
        } else if batch.files.len() == 1 {
            return Ok(BatchResult::Compiles { missing });
        } else if !runner.compiler().takes_several_inputs() {
            return Ok(BatchResult::Unproven("{} is no argument by itself".to_owned()));
        }
        let saved = files::names(&case.failure_folder).unwrap_or_default().concat();
        let mut compiled = HashMap::<Hash, u32>::new();
        for run in 1..=runs {
            let result =
                match runner.run(Try { batch: Some(&batch), ..Try::as_saved(case, timeout) }) {
                    // The system may refuse so long a command line.
                    Err(error) if !error.is::<Interrupted>() => {
                        return Ok(BatchResult::Unproven(format!("{error:#}")));
                    }
                    result => result?,
                };
            if !result.symptoms.is_empty() {
                return Ok(BatchResult::Fails(Box::new(result)));
            }
            let (proven, doubt) = proven_by(&result, case, &saved);
            for hash in proven {
                let count = compiled.entry(hash).or_default();
                *count += u32::from(*count + 1 == run);
            }
            if compiled.get(&hash) != Some(&run) {
                return Ok(BatchResult::Unproven(doubt));
            }
        }
        self.tried.lock().unwrap().push(TriedBatch { key, compiled, missing });
        Ok(BatchResult::Compiles { missing })
    }
}

/// The shaders that compiled in `result` after the same work as when they failed, and why the others prove nothing.
/// `saved` has the names in the failure's folder, and so the hash of each shader that failed with it.
fn proven_by(result: &TryResult, case: &TestCase, saved: &str) -> (Vec<Hash>, String) {
    let ending = result.ending;
    let is_unexplained = !ending.is_good() && !result.others_failed;
    if is_unexplained || (case.may_be_innocent && ending.is_death()) {
        return (Vec::new(), format!("with those the command {ending}"));
    }
    let failed = Vec::from_iter(result.together.iter().filter(|it| !it.has_compiled));
    let mut proven = Vec::new();
    for shader in &result.together {
        if !shader.has_compiled && !saved.contains(&shader.hash.to_string()) {
            // It may have stopped before it did what the fault needs.
            let doubt = format!(
                "the copy of {} fails, which has no saved failure",
                excerpt(&shader.file_name)
            );
            return (proven, doubt);
        } else if failed.iter().all(|it| it.hash != shader.hash) {
            proven.push(shader.hash);
        }
    }
    let doubt = match result.status {
        CompileStatus::Compiled => "no one process gets them all".to_owned(),
        _ => format!("with those {}", result.describe_status()),
    };
    (proven, doubt)
}
