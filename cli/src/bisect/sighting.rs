//! What the search sees of one run of the command.

use crate::process::Ending;
use crate::process::PassSelector;
use shaderdump_format::hash::Hash;

#[derive(Clone, Debug)]
pub struct Sighting {
    pub ending: Ending,
    /// Whether any instrumented compiler ran.
    pub is_instrumented: bool,
    pub compiles: Vec<Compile>,
}

#[derive(Clone, Debug)]
pub struct Compile {
    pub name: String,
    pub hash: Hash,
    /// Its optional passes, skipped or not, in the order in which `PASS_LIMIT` counts them. There
    /// is one list for each part, and one for the shader's own, whose `part` is `None`.
    pub lanes: Vec<Vec<PassSelector>>,
    /// Its passes ran on several threads without parts, so their order and numbers mean nothing.
    pub raced: bool,
    /// Its process died, so the passes that were open then are missing.
    pub is_unfinished: bool,
}

impl Compile {
    /// The lowest `PASS_LIMIT` that is known to have no effect on it.
    pub fn length(&self) -> usize {
        self.lanes.iter().map(Vec::len).max().unwrap_or(0) + usize::from(self.is_unfinished)
    }
}
