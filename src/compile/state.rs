//! [`Compile`], which holds the components of one compile, and begins and ends them in order.

use super::artifact::LazyIr;
use super::capture::{Capture, ErrorReport, Input};
use super::dumper::{Dumper, Messages};
use super::error::CompileError;
use super::index::IndexWriter;
use super::info::{CompileInfo, CompileRequest};
use super::ir_log::IrLog;
use super::overrides::Overrides;
use super::pass_log::PassLog;
use super::statistics::Statistics;
use super::steps::{Part, Steps};
use super::verifier::Verifier;
use crate::context::Work;
use crate::gate::FULL;
use shaderdump_format::index::{Kind, Line, Outcome};
use std::sync::Arc;

/// The state of one compile in one process. The shader's handle and those of its parts share it.
pub(super) struct Compile {
    pub(super) info: Arc<CompileInfo>,
    pub(super) index: Arc<IndexWriter>,
    pub(super) steps: Arc<Steps>,
    pub(super) passes: PassLog,
    pub(super) dumper: Dumper,
    pub(super) irs: IrLog,
    pub(super) messages: Messages,
    pub(super) overrides: Overrides,
    pub(super) statistics: Statistics,
    pub(super) verifier: Verifier,
    pub(super) capture: Capture,
}

impl Compile {
    pub(super) fn begin(request: CompileRequest<'_>) -> Box<Self> {
        let (input, bytes) = (request.input, request.input.to_bytes());
        let info = Arc::new(CompileInfo::new(request, &bytes));
        let (index, steps) = (Arc::new(IndexWriter::new(info.clone())), Arc::<Steps>::default());
        let keeps_input = info.plan.has(Work::KEEPS_INPUT);
        let kept = keeps_input.then(|| Input::new(input.extension, input.is_text(), &bytes));
        let compile = Box::new(Self {
            passes: PassLog::default(),
            dumper: Dumper::new(info.clone(), index.clone()),
            irs: IrLog::default(),
            messages: Messages::new(info.clone(), index.clone()),
            overrides: Overrides::new(info.clone(), index.clone()),
            statistics: Statistics::new(info.clone(), index.clone()),
            verifier: Verifier::new(info.clone()),
            capture: Capture::new(info.clone(), index.clone(), steps.clone(), kept),
            info,
            index,
            steps,
        });
        let CompileInfo { name, hash, settings, setup, context, plan, .. } = &*compile.info;
        if !compile.info.is_only_for_failures {
            // This comes first, so that the input is on disk before anything else can go wrong.
            compile.capture.update_files();
            context.settings_usage.shader_began(&setup.layers, settings, name, *hash);
        }
        if plan.has(Work::INDEXED) {
            compile.index.start();
        }
        compile.dumper.dump_input(input, &bytes);
        compile
    }

    /// The compile with which a forked child goes on. It keeps the counts of passes, so that `SKIP`
    /// means the same, and the inputs that a failure needs. The child gets files of its own, and
    /// none is made yet.
    pub(super) fn after_fork(&self) -> Box<Self> {
        let info = Arc::new(self.info.after_fork());
        let index = Arc::new(IndexWriter::new(info.clone()));
        let steps = Arc::new(self.steps.after_fork());
        Box::new(Self {
            passes: self.passes.after_fork(),
            dumper: Dumper::new(info.clone(), index.clone()),
            irs: IrLog::default(),
            messages: Messages::new(info.clone(), index.clone()),
            overrides: self.overrides.after_fork(info.clone(), index.clone()),
            statistics: self.statistics.after_fork(info.clone(), index.clone()),
            verifier: Verifier::new(info.clone()),
            capture: self.capture.after_fork(info.clone(), index.clone(), steps.clone()),
            info,
            index,
            steps,
        })
    }

    /// Reports an error in the step that the caller is in. The step stays open.
    pub(super) fn fail(&self, part: &Part, error: CompileError, ir: Option<&LazyIr<'_>>) {
        let step = self.steps.innermost(part);
        // A panic that aborts never closes the step, so the failure must not wait for its IR.
        let step_stays_open = !(cfg!(panic = "abort") && std::thread::panicking());
        let report = ErrorReport { error, part, step, ir, step_stays_open };
        if let Some(pending) = self.capture.report(report, &self.passes) {
            self.capture.complete(pending, ir);
        }
    }

    /// Ends `part`. `unless_failed` is its outcome if no error was reported in it.
    pub(super) fn end_part(&self, part: &Part, unless_failed: Outcome) {
        if unless_failed == Outcome::Done {
            self.capture.end_part(part);
            self.steps.forget_last_ended();
            if !part.is_whole() {
                self.capture.update_files();
            }
        }
        if FULL {
            self.messages.save(&self.dumper, part);
            let has_failed = self.capture.has_failed(part);
            self.statistics
                .end_part(part, if has_failed { Outcome::Failed } else { unless_failed });
        }
    }

    /// Ends the whole compile: removes the running files, and writes the messages, the statistics
    /// and the last line in the index.
    ///
    /// `outcome` is `Skipped` for a compile that turned out not to take place.
    pub(super) fn end(&self, outcome: Outcome) {
        let (whole, reading) = (Part::WHOLE, self.statistics.total());
        self.capture.end(outcome);
        if FULL {
            let outcome = match outcome {
                _ if self.capture.has_failed(&whole) => Outcome::Failed,
                Outcome::Skipped => Outcome::Skipped,
                _ => Outcome::Done,
            };
            self.messages.save(&self.dumper, &whole);
            if outcome != Outcome::Skipped {
                self.statistics.write(reading);
            }
            self.index.record(&whole, || Line {
                outcome: Some(outcome),
                ..self.index.measured(Line::new(Kind::End, ""), reading)
            });
            if !self.info.is_only_for_failures {
                self.info.context.settings_usage.shader_ended();
            }
        }
    }
}
