//! What each pass of one compile changed.

use super::differ::Differ;
use crate::{DumpFile, Shader, Step};
use anyhow::Result;
use serde::Serialize;

/// All fields are empty for a step that has no dump, or no earlier dump to compare with.
#[derive(Default, Serialize)]
pub struct Change {
    /// The pass or dump that the diff starts from.
    pub against: Option<String>,
    pub diff: Option<String>,
    /// The passes in between that were not dumped. The diff holds what they changed too.
    pub unseen: Vec<String>,
}

/// The IR as a pass or a stage left it.
pub fn result_of(step: &Step) -> Option<&DumpFile> {
    step.printed().filter(|_| step.is_timed())
}

/// What step `at` changed.
pub fn change_at(shader: &Shader, at: usize, differ: &Differ) -> Result<Change> {
    let Some(after) = result_of(&shader.steps[at]) else { return Ok(Change::default()) };
    let Some((earlier, before)) = shader.dump_before(at, after.extension()) else {
        return Ok(Change::default());
    };
    Ok(Change {
        against: Some(earlier.title()),
        diff: Some(differ.unified((shader, before), (shader, after))?),
        unseen: shader.unseen_before(at, after.extension()).into_iter().map(Step::title).collect(),
    })
}
