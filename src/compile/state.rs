//! The pieces of one compile in one process, and its start and end.

use super::artifact::Printout;
use super::capture::{Capture, ErrorReport, Input};
use super::dumper::{Dumper, Messages};
use super::error::CompileError;
use super::index::{FirstDigests, Recorder};
use super::info::{CompileRequest, Subject, Work};
use super::overrides::Overrides;
use super::pass_log::PassLog;
use super::statistics::Statistics;
use super::steps::{Part, Steps};
use super::verifier::Verifier;
use crate::gate::FULL;
use shaderdump_format::index::{Kind, Line, Outcome};
use std::sync::Arc;

pub(super) struct Compile {
    pub(super) subject: Arc<Subject>,
    pub(super) recorder: Arc<Recorder>,
    pub(super) steps: Arc<Steps>,
    pub(super) passes: PassLog,
    pub(super) dumper: Dumper,
    pub(super) first_digests: FirstDigests,
    pub(super) messages: Messages,
    pub(super) overrides: Overrides,
    pub(super) statistics: Statistics,
    pub(super) verifier: Verifier,
    pub(super) capture: Capture,
}

impl Compile {
    pub(super) fn begin(beginning: CompileRequest<'_>) -> Box<Self> {
        let (input, bytes) = (beginning.input, beginning.input.to_bytes());
        let subject = Arc::new(Subject::new(beginning, &bytes));
        let (recorder, steps) = (Arc::new(Recorder::new(subject.clone())), Arc::<Steps>::default());
        let keeps_input = subject.plan.has(Work::KEEPS_INPUT);
        let kept = keeps_input.then(|| Input::new(input.extension, input.is_text(), &bytes));
        let compile = Box::new(Self {
            passes: PassLog::default(),
            dumper: Dumper::new(subject.clone(), recorder.clone()),
            first_digests: FirstDigests::default(),
            messages: Messages::new(subject.clone(), recorder.clone()),
            overrides: Overrides::new(subject.clone(), recorder.clone()),
            statistics: Statistics::new(subject.clone(), recorder.clone()),
            verifier: Verifier::new(subject.clone()),
            capture: Capture::new(subject.clone(), recorder.clone(), steps.clone(), kept),
            subject,
            recorder,
            steps,
        });
        // The input is on disk before anything else can go wrong.
        compile.capture.leave_trail();
        let Subject { name, hash, settings, setup, context, plan, .. } = &*compile.subject;
        if !compile.subject.is_only_for_failures {
            context.settings_usage.shader_began(&setup.layers, settings, name, *hash);
        }
        if plan.has(Work::INDEXED) {
            compile.recorder.start();
        }
        compile.dumper.dump_input(input, &bytes);
        compile
    }

    /// The compile as a forked child goes on with it. It keeps its counts, so that `SKIP` holds,
    /// and what a failure needs. Its files are the child's own, and none is made yet.
    pub(super) fn after_fork(&self) -> Box<Self> {
        let subject = Arc::new(self.subject.after_fork());
        let recorder = Arc::new(Recorder::new(subject.clone()));
        let steps = Arc::new(self.steps.after_fork());
        Box::new(Self {
            passes: self.passes.after_fork(),
            dumper: Dumper::new(subject.clone(), recorder.clone()),
            first_digests: FirstDigests::default(),
            messages: Messages::new(subject.clone(), recorder.clone()),
            overrides: self.overrides.after_fork(subject.clone(), recorder.clone()),
            statistics: self.statistics.after_fork(subject.clone(), recorder.clone()),
            verifier: Verifier::new(subject.clone()),
            capture: self.capture.after_fork(subject.clone(), recorder.clone(), steps.clone()),
            subject,
            recorder,
            steps,
        })
    }

    /// Fails the shader in the step that the caller is in, which stays open.
    pub(super) fn fail(&self, part: &Part, complaint: CompileError, ir: Option<&Printout<'_>>) {
        let step = self.steps.innermost(part);
        let step_goes_on = !(cfg!(panic = "abort") && std::thread::panicking());
        let report = ErrorReport { complaint, part, step, ir, step_goes_on };
        if let Some(unfinished) = self.capture.report(report, &self.passes) {
            self.capture.complete(unfinished, ir);
        }
    }

    /// `unless_failed` is its outcome if no error was reported in it.
    pub(super) fn end_part(&self, part: &Part, unless_failed: Outcome) {
        if unless_failed == Outcome::Done {
            self.capture.end_part(part);
        }
        if FULL {
            self.messages.save(&self.dumper, part);
            let has_failed = self.capture.has_failed(part);
            self.statistics
                .end_part(part, if has_failed { Outcome::Failed } else { unless_failed });
        }
    }

    pub(super) fn end(&self) {
        let (whole, reading) = (Part::WHOLE, self.statistics.total());
        self.capture.end();
        if FULL {
            self.messages.save(&self.dumper, &whole);
            self.statistics.write(reading);
            let outcome =
                if self.capture.has_failed(&whole) { Outcome::Failed } else { Outcome::Done };
            self.recorder.record(&whole, || Line {
                outcome: Some(outcome),
                ..self.recorder.measured(Line::new(Kind::End, ""), reading)
            });
            if !self.subject.is_only_for_failures {
                self.subject.context.settings_usage.shader_ended();
            }
        }
    }
}
