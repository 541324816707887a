//! Tells apart failures that end in the same way.
//!
//! Skipping a pass may itself break the compiler. If that trips an assert, and the fault is another
//! assert, both runs die of `SIGABRT`. If it makes a shader fail to compile, and the fault is a wrong
//! image, the test exits with 1 in both. To take those runs for the fault would blame an innocent pass.

use crate::process::Ending;
use shaderdump_format::hash::Hash;
use shaderdump_store::analysis::crash_message::crash_messages;
use shaderdump_store::analysis::groups::NUMBER;
use shaderdump_store::{Run, Status};
use std::collections::HashSet;

/// What a run of the command shows of why it failed.
pub struct Cause {
    /// The messages of a crash, with their numbers masked. Empty unless the command died of a signal,
    /// since a test harness that lives on prints such messages for every test that fails.
    crash_messages: HashSet<String>,
    /// The shaders that compiled every time, and the others that reported an error.
    compiled: HashSet<Hash>,
    failed: HashSet<Hash>,
}

impl Cause {
    pub fn of(ending: Ending, output: &str, runs: &[Run]) -> Self {
        let has_crashed = matches!(ending.through_a_shell(), Ending::Signal(_));
        let messages = if has_crashed { crash_messages(output) } else { Vec::new() };
        let masked = messages.iter().map(|message| NUMBER.replace_all(message, "0").into_owned());
        let with_status = |status: Status| {
            let shaders = runs.iter().flat_map(|run| &run.shaders);
            HashSet::from_iter(shaders.filter(|it| it.status == status).map(|it| it.hash))
        };
        let failed = with_status(Status::Failed);
        Self {
            crash_messages: masked.collect(),
            compiled: &with_status(Status::Ok) - &failed,
            failed,
        }
    }

    /// Whether this run is known to have failed for another reason than `first` did.
    pub fn differs_from(&self, first: &Self) -> bool {
        let has_message = !self.crash_messages.is_empty() || !first.crash_messages.is_empty();
        let is_other_crash = has_message && self.crash_messages.is_disjoint(&first.crash_messages);
        let fails_anew = !self.failed.is_disjoint(&first.compiled);
        // A shader that fails in both runs may still be why the command does.
        is_other_crash || fails_anew && self.failed.is_disjoint(&first.failed)
    }
}
