//! The hash of the IR after each pass, for the flag `pass_digests`.
//!
//! Every pass gets one, also if it was skipped or says that it changed nothing. So two runs can be
//! compared at any pass, and a pass that misreports hides no difference.

use super::ir::Printout;
use super::part::Part;
use super::recorder::Recorder;
use crate::os::locks::Mutex;
use shaderdump_format::index::{Kind, Line};
use shaderdump_format::names::{FIRST_IR_LABEL, safe_extension};
use std::collections::BTreeMap;

/// Puts the hash of `ir` into its pass's line. An IR that cannot be printed has none.
pub(super) fn describe_in(line: &mut Line<'_>, ir: &Printout<'_>) {
    if let Some(digest) = ir.digest() {
        (line.digest, line.extension) =
            (Some(digest), Some(safe_extension(ir.lent.extension).into()));
    }
}

/// The extensions that each part's passes have had.
#[derive(Default)]
pub(super) struct FirstDigests(Mutex<BTreeMap<Part, Vec<String>>>);

impl FirstDigests {
    /// Records an IR that no pass has had yet, so that its first pass is not blamed for the front end.
    pub(super) fn record(&self, recorder: &Recorder, part: &Part, ir: &Printout<'_>) {
        let run = {
            let mut all = self.0.lock();
            let seen = all.entry(part.clone()).or_default();
            if seen.iter().any(|extension| extension == ir.lent.extension) {
                return;
            }
            seen.push(ir.lent.extension.to_owned());
            seen.len() as u32
        };
        recorder.record(part, || {
            let mut line = Line { run: Some(run), ..Line::new(Kind::Dump, FIRST_IR_LABEL) };
            describe_in(&mut line, ir);
            line
        });
    }
}
