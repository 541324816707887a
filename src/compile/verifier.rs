//! Finds the pass that made the IR invalid, for the flag `verify_each`.
//!
//! A pass is blamed only if the host's verifier accepted the IR that it began with, and rejects the
//! IR that it ends with. The host may change the IR between two passes, or lend another one, so the
//! verdict after one pass holds before the next only if the IR still prints the same.

use super::artifact::{PrintResult, Printout};
use super::error::CompileError;
use super::info::Subject;
use super::steps::{Part, Step};
use crate::host_call::host_call;
use crate::os::locks::Mutex;
use shaderdump_format::hash::Hash;
use shaderdump_format::text::excerpt;
use std::collections::BTreeMap;
use std::sync::Arc;

#[derive(Clone, Copy)]
struct Verdict {
    /// `None` if the IR could not be printed.
    digest: Option<Hash>,
    is_valid: bool,
}

impl Verdict {
    fn is_about(self, ir: &Printout<'_>) -> bool {
        self.digest.is_some() && self.digest == ir.digest()
    }
}

/// The IR that a pass began with.
pub(super) struct Baseline {
    verdict: Verdict,
    printed: Arc<PrintResult>,
}

/// One IR: that of a part, with one extension.
#[derive(Default)]
struct Tracked {
    latest: Option<Verdict>,
    /// The pass that is blamed for the IR being invalid now.
    blamed: Option<Arc<Step>>,
}

pub(super) struct Verifier {
    subject: Arc<Subject>,
    irs: Mutex<BTreeMap<(Part, String), Tracked>>,
}

impl Verifier {
    pub(super) fn new(subject: Arc<Subject>) -> Self {
        Self { subject, irs: Mutex::default() }
    }

    fn track<T>(
        &self,
        part: &Part,
        ir: &Printout<'_>,
        access: impl FnOnce(&mut Tracked) -> T,
    ) -> T {
        access(self.irs.lock().entry((part.clone(), ir.lent.extension.to_owned())).or_default())
    }

    /// Runs the host's verifier, and gives its error. Many verifiers reject by a failed assertion.
    fn judge(&self, part: &Part, ir: &Printout<'_>) -> (Verdict, Option<String>) {
        let panicked = |cause| Err(format!("the verifier did not finish: {cause}"));
        let error = host_call(|| ir.lent.ir.verify()).unwrap_or_else(panicked).err();
        let verdict = Verdict { digest: ir.digest(), is_valid: error.is_none() };
        self.track(part, ir, |tracked| tracked.latest = Some(verdict));
        (verdict, error)
    }

    /// `None` if the printer has no verifier.
    pub(super) fn before(&self, part: &Part, title: &str, ir: &Printout<'_>) -> Option<Baseline> {
        let Subject { name: shader, .. } = &*self.subject;
        let (reporter, extension) = (self.subject.reporter(), ir.lent.extension);
        if !ir.lent.ir.has_verifier() {
            reporter.detail(&format!("no verifier {extension}"), || {
                format!("verify_each passes over {title} and others that print .{extension}, as their printer has no verifier")
            });
            return None;
        }
        let latest = self.track(part, ir, |tracked| tracked.latest);
        let verdict = latest.filter(|latest| latest.is_about(ir)).unwrap_or_else(|| {
            let (verdict, error) = self.judge(part, ir);
            if let Some(error) = error.filter(|_| latest.is_none_or(|latest| latest.is_valid)) {
                reporter.detail(&format!("invalid before {title} {shader}"), || {
                    let error = excerpt(&error);
                    format!("the IR of {shader} is invalid already before {title}, so no pass is blamed: {error}")
                });
            }
            verdict
        });
        Some(Baseline { verdict, printed: ir.output().clone() })
    }

    /// The failure of a pass that has returned, if it made the IR invalid.
    pub(super) fn after(
        &self,
        step: &Arc<Step>,
        before: &Baseline,
        claims_no_change: bool,
        ir: &Printout<'_>,
    ) -> Option<CompileError> {
        if claims_no_change && before.verdict.is_about(ir) {
            return None;
        }
        let Some(error) = self.judge(&step.part, ir).1 else {
            self.note_repair(step, ir);
            return None;
        };
        if !before.verdict.is_valid || self.has_blamed_within(step) {
            return None;
        }
        self.track(&step.part, ir, |tracked| tracked.blamed = Some(step.clone()));
        let (title, shader) = (&step.title, &self.subject.name);
        self.subject.reporter().detail(&format!("invalid after {title} {shader}"), || {
            format!("{title} made the IR of {shader} invalid: {}", excerpt(&error))
        });
        Some(CompileError::invalid_ir(&error, before.printed.clone()))
    }

    /// A pass that encloses the guilty one is not guilty too.
    fn has_blamed_within(&self, outer: &Step) -> bool {
        let irs = self.irs.lock();
        let mut blamed = irs.values().filter_map(|tracked| tracked.blamed.as_ref());
        blamed.any(|inner| inner.id > outer.id && outer.part.holds(&inner.part))
    }

    fn note_repair(&self, step: &Step, ir: &Printout<'_>) {
        let Some(blamed) = self.track(&step.part, ir, |tracked| tracked.blamed.take()) else {
            return;
        };
        self.subject.reporter().detail(&format!("repaired {}", blamed.name()), || {
            let (shader, broke, mended) = (&self.subject.name, &blamed.title, &step.title);
            format!("the IR of {shader} is valid again after {mended}; if {broke} leaves it invalid on purpose, give that pass a printer with no verifier")
        });
    }
}
