//! What a log shows of the way in which it was printed, and so of what it leaves out.

use crate::import::selection::is_idle;
use std::collections::HashSet;

#[derive(Default)]
pub struct Printing {
    /// The options that have been recorded.
    pub(super) options: Vec<&'static str>,
    /// The user says that the log has every pass that ran.
    pub has_all_passes: bool,
    /// The headings are those of `-print-changed=quiet`.
    pub looks_quiet: bool,
    /// Some pass has printed the IR as it was.
    pub(super) has_repeated_print: bool,
    /// The parts on which a pass has run since the last print of the whole shader.
    passed_parts: HashSet<String>,
}

impl Printing {
    /// Whether the log omits a pass that leaves a function's text as it was, and does not even name it.
    pub(super) fn is_quiet(&self) -> bool {
        self.looks_quiet && !self.has_repeated_print
    }

    pub(super) fn note_pass(&mut self, part: &str, pass: &str) {
        if !self.passed_parts.contains(part) && !is_idle(pass) {
            self.passed_parts.insert(part.to_owned());
        }
    }

    pub(super) fn note_whole_print(&mut self) {
        self.passed_parts.clear();
    }

    /// Whether a pass may have run on `part`, or with `None` on any, since the last print of the whole shader.
    pub(super) fn may_have_pass_on(&self, part: Option<&str>) -> bool {
        self.is_quiet()
            || part.map_or(!self.passed_parts.is_empty(), |it| self.passed_parts.contains(it))
    }
}
