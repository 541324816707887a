//! Finds the pass that made the IR invalid, for the flag `verify_each`.
//!
//! A pass fails only if the host's verifier accepted the IR before the pass and rejects the IR
//! after it. The result after one pass usually serves as the result before the next. But the host
//! may change the IR between two passes, or lend another one, so a result is reused only if the IR
//! still prints the same.

use super::artifact::{LazyIr, PrintResult};
use super::error::CompileError;
use super::info::CompileInfo;
use super::steps::{Part, Step};
use crate::host_call::host_call;
use crate::os::locks::Mutex;
use shaderdump_format::hash::Hash;
use shaderdump_format::text::excerpt;
use std::collections::BTreeMap;
use std::sync::Arc;

/// What the host's verifier said of one IR.
#[derive(Clone, Copy)]
struct Validity {
    /// The hash of that IR, or `None` if it could not be printed.
    digest: Option<Hash>,
    is_valid: bool,
}

impl Validity {
    fn is_about(self, ir: &LazyIr<'_>) -> bool {
        self.digest.is_some() && self.digest == ir.digest()
    }
}

/// The IR that a pass began with.
pub(super) struct IrBeforePass {
    validity: Validity,
    printed: Arc<PrintResult>,
}

/// What is known about one IR, which is identified by its part and its extension.
#[derive(Default)]
struct TrackedIr {
    latest: Option<Validity>,
    /// The pass that made the IR invalid, for as long as the IR stays invalid.
    broken_by: Option<Arc<Step>>,
}

pub(super) struct Verifier {
    info: Arc<CompileInfo>,
    irs: Mutex<BTreeMap<(Part, String), TrackedIr>>,
}

impl Verifier {
    pub(super) fn new(info: Arc<CompileInfo>) -> Self {
        Self { info, irs: Mutex::default() }
    }

    fn track<T>(
        &self,
        part: &Part,
        ir: &LazyIr<'_>,
        access: impl FnOnce(&mut TrackedIr) -> T,
    ) -> T {
        access(self.irs.lock().entry((part.clone(), ir.extension().to_owned())).or_default())
    }

    /// Runs the host's verifier, and returns the result with any error message. A panic counts as a
    /// rejection, since many verifiers reject by a failed assertion.
    fn verify(&self, part: &Part, ir: &LazyIr<'_>) -> (Validity, Option<String>) {
        let panicked = |cause| Err(format!("the verifier did not finish: {cause}"));
        let error = host_call(|| ir.printable().verify()).unwrap_or_else(panicked).err();
        let validity = Validity { digest: ir.digest(), is_valid: error.is_none() };
        self.track(part, ir, |tracked| tracked.latest = Some(validity));
        (validity, error)
    }

    /// Finds out whether the IR is valid before the pass `title`. Returns `None` if the printer has
    /// no verifier.
    pub(super) fn before(&self, part: &Part, title: &str, ir: &LazyIr<'_>) -> Option<IrBeforePass> {
        let shader = &self.info.name;
        let (reporter, extension) = (self.info.reporter(), ir.extension());
        if !ir.printable().has_verifier() {
            reporter.detail(&format!("no verifier {extension}"), || {
                format!("verify_each passes over {title} and others that print .{extension}, as their printer has no verifier")
            });
            return None;
        }
        let latest = self.track(part, ir, |tracked| tracked.latest);
        let validity = match latest {
            Some(latest) if latest.is_about(ir) => latest,
            _ => {
                let (validity, error) = self.verify(part, ir);
                let was_valid = latest.is_none_or(|latest| latest.is_valid);
                if let Some(error) = error {
                    if was_valid {
                        reporter.detail(&format!("invalid before {title} {shader}"), || {
                            let error = excerpt(&error);
                            format!("the IR of {shader} is invalid already before {title}, so no pass is blamed: {error}")
                        });
                    }
                }
                validity
            }
        };
        Some(IrBeforePass { validity, printed: ir.output().clone() })
    }

    /// Verifies the IR after a pass that has returned. Returns an error if this pass made it
    /// invalid.
    pub(super) fn after(
        &self,
        step: &Arc<Step>,
        before: &IrBeforePass,
        claims_no_change: bool,
        ir: &LazyIr<'_>,
    ) -> Option<CompileError> {
        if claims_no_change && before.validity.is_about(ir) {
            return None;
        }
        let Some(error) = self.verify(&step.part, ir).1 else {
            self.note_repair(step, ir);
            return None;
        };
        if !before.validity.is_valid || self.has_reported_within(step) {
            return None;
        }
        self.track(&step.part, ir, |tracked| tracked.broken_by = Some(step.clone()));
        let (title, shader) = (step.title(), &self.info.name);
        self.info.reporter().detail(&format!("invalid after {title} {shader}"), || {
            format!("{title} made the IR of {shader} invalid: {}", excerpt(&error))
        });
        Some(CompileError::invalid_ir(&error, before.printed.clone()))
    }

    /// Whether a pass nested in `outer` has been reported already. `outer` is then not reported
    /// too.
    fn has_reported_within(&self, outer: &Step) -> bool {
        let irs = self.irs.lock();
        let mut broken_by = irs.values().filter_map(|tracked| tracked.broken_by.as_ref());
        broken_by.any(|inner| inner.id > outer.id && outer.part.contains(&inner.part))
    }

    /// Tells the user if `step` made a broken IR valid again, since the IR may have been invalid on
    /// purpose.
    fn note_repair(&self, step: &Step, ir: &LazyIr<'_>) {
        let Some(broken_by) = self.track(&step.part, ir, |tracked| tracked.broken_by.take()) else {
            return;
        };
        self.info.reporter().detail(&format!("repaired {}", broken_by.name()), || {
            let (shader, broke, mended) = (&self.info.name, broken_by.title(), step.title());
            format!("the IR of {shader} is valid again after {mended}; if {broke} leaves it invalid on purpose, give that pass a printer with no verifier")
        });
    }
}
