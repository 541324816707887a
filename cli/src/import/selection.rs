//! Tells whether a log may have only some of the passes that ran.
//!
//! `-O2 -print-after=gvn,dse` prints the same headings as `-passes=gvn,dse -print-after-all`, but the diff of `dse` then
//! holds the work of a dozen other passes. So a log counts as whole only if it has a heading that no choice prints. Or it
//! names very many passes, and among them one that never changes the IR, which nobody has a reason to choose. Otherwise
//! the user has to say so.

use super::log::Log;
use anyhow::Result;
use std::collections::HashSet;

/// Someone who chooses up to this many passes may add one of [`IDLE_PASSES`], to see the IR at that point.
const MAX_CHOSEN: usize = 30;

/// The starts of the names of passes that LLVM's usual pipelines have, and that never change the IR.
const IDLE_PASSES: [&str; 5] = [
    "RequireAnalysisPass",
    "InvalidateAnalysisPass",
    "AnnotationRemarksPass",
    "machine-opt-remark-emitter",
    "verify",
];

pub fn is_idle(pass: &str) -> bool {
    IDLE_PASSES.iter().any(|start| pass.starts_with(start))
}

/// What the user says of the passes in a log.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum PrintedPasses {
    All,
    Unknown,
}

pub enum Heading {
    OfPass(String),
    /// One that is printed only if all passes are.
    OfWholeLog,
}

pub type HeadingReader = fn(&[u8]) -> Option<Heading>;

/// The passes that a log has named so far.
#[derive(Default)]
pub struct NamedPasses {
    /// No more than it takes to exceed [`MAX_CHOSEN`].
    names: HashSet<String>,
    has_idle_pass: bool,
}

impl NamedPasses {
    /// Adds `pass`, and returns whether the log now counts as whole.
    pub fn add(&mut self, pass: &str) -> bool {
        if self.names.len() <= MAX_CHOSEN {
            self.names.insert(pass.to_owned());
        }
        self.has_idle_pass |= is_idle(pass);
        self.has_idle_pass && self.names.len() > MAX_CHOSEN
    }
}

/// Whether the log that starts with `head` may have only some of the passes that ran.
pub fn may_lack_passes(head: &[u8], heading_of: HeadingReader) -> Result<bool> {
    let (mut log, mut passes) = (Log::new(head)?, NamedPasses::default());
    while let Some(line) = log.line() {
        match heading_of(line) {
            Some(Heading::OfPass(name)) if passes.add(&name) => return Ok(false),
            Some(Heading::OfWholeLog) => return Ok(false),
            _ => log.advance()?,
        }
    }
    Ok(true)
}
