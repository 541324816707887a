//! An open stage or pass, from its start to its end.

use super::artifact::{IrRef, Printout};
use super::capture::ErrorReport;
use super::current::{self, CurrentGuard, Reason};
use super::dumper::{Dump, DumpFile};
use super::error::{CompileError, Site};
use super::index;
use super::info::Work;
use super::pass_log;
use super::state::Compile;
use super::steps::{Opening, Part, Step};
use super::unit::Unit;
use super::verifier::Baseline;
use crate::gate::FULL;
use crate::stats::{Meter, NodeId, Overhead, Reading, ScopeKind};
use shaderdump_format::StepId;
use shaderdump_format::hash::Hash;
use shaderdump_format::index::{Kind, Line, Outcome};
use std::sync::Arc;

/// How the host ended a stage or pass.
pub(crate) enum ScopeExit {
    /// With what it said of changing the IR.
    Returned(Option<bool>),
    Failed(CompileError),
    Abandoned,
    /// By `?`, `return`, `break` or a panic.
    Dropped,
}

/// The settings leave this pass out.
pub(crate) struct Skipped;

/// What the settings ask of one run of a pass.
#[derive(Clone, Copy)]
struct PassPlan {
    run: u32,
    optional: bool,
    is_dumped: bool,
    /// For `verify_progress`.
    digest_before: Option<Hash>,
}

/// Owned by the host's guard.
pub(crate) struct Scope {
    unit: Arc<Unit>,
    step: Arc<Step>,
    /// `None` for a stage.
    pass: Option<PassPlan>,
    /// For `verify_each`.
    baseline: Option<Baseline>,
    meter: Meter,
    began_in_panic: bool,
    _presence: CurrentGuard,
}

impl Scope {
    /// `extension` is that of the IR that the stage reads, if it will hand one to `close`.
    #[cold]
    pub(crate) fn open_stage(
        unit: &Arc<Unit>,
        name: &str,
        extension: Option<&str>,
        site: Site,
    ) -> Box<Self> {
        let _overhead = Overhead::begin();
        Self::open(unit, Opening { name, part: &unit.part, run: None, extension, site }, None, None)
    }

    /// `ir` is the IR before the pass.
    #[cold]
    pub(crate) fn open_pass(
        unit: &Arc<Unit>,
        name: &str,
        optional: bool,
        ir: IrRef<'_>,
        site: Site,
    ) -> Result<Box<Self>, Skipped> {
        let visit = unit.visit();
        let (compile, part, before) = (visit.compile, &unit.part, Printout::new(ir));
        let subject = &compile.subject;
        let turn = compile.passes.begin(part, name, optional, &site);
        if turn.changed_lanes {
            note_race(compile, part, name);
        }
        let mut pass = PassPlan { run: turn.run, optional, is_dumped: false, digest_before: None };
        let mut baseline = None;
        if subject.plan.has(Work::CHOSEN) {
            subject.context.settings_usage.pass_began(
                &subject.settings,
                name,
                turn.run,
                part.name(),
            );
            let digested = Some(&before).filter(|_| subject.plan.has(Work::DIGESTS));
            digested.inspect(|ir| compile.first_digests.record(&compile.recorder, part, ir));
            if pass_log::is_skipped(subject, part, name, turn) {
                record_skip(compile, part, name, turn.run, digested);
                return Err(Skipped);
            }
            let dump = Dump::of_pass(part, name, turn.run, &before);
            pass.is_dumped = compile.dumper.wants_pass(dump);
            if pass.is_dumped {
                compile.dumper.dump_before(dump, &before);
            }
            if subject.plan.has(Work::VERIFIES_PROGRESS) {
                pass.digest_before = before.digest();
            }
            if subject.plan.has(Work::VERIFIES_IR) {
                let title = StepId::new(name, Some(turn.run), part.name()).title();
                baseline = compile.verifier.before(part, &title, &before);
            }
        }
        let opening =
            Opening { name, part, run: Some(turn.run), extension: Some(ir.extension), site };
        let mut scope = Self::open(unit, opening, Some(pass), Some(&before));
        scope.baseline = baseline;
        Ok(scope)
    }

    fn open(
        unit: &Arc<Unit>,
        opening: Opening<'_>,
        pass: Option<PassPlan>,
        before: Option<&Printout<'_>>,
    ) -> Box<Self> {
        let compile = unit.compile();
        current::notice_overtaking(Some(unit));
        let kind = if pass.is_some() { ScopeKind::Pass } else { ScopeKind::Stage };
        let parent = || compile.steps.innermost(&unit.part).map_or(NodeId::TOTAL, |step| step.node);
        let node = compile.statistics.node(parent, kind, opening.name);
        let step = compile.steps.open(opening, node);
        compile.capture.step_opened(&step, before);
        Box::new(Self {
            unit: unit.clone(),
            step,
            pass,
            baseline: None,
            meter: Meter::start(),
            began_in_panic: std::thread::panicking(),
            _presence: CurrentGuard::new(Some(unit), Reason::InStep),
        })
    }

    /// `ir` is the IR after the step, where the host still has it. It is printed at most once.
    #[cold]
    #[inline(never)]
    pub(crate) fn close(self: Box<Self>, ending: ScopeExit, ir: Option<IrRef<'_>>) {
        // Declared first, so that freeing the scope is still counted as ours.
        let _overhead = Overhead::begin();
        let (scope, ir) = (self, ir.map(Printout::new));
        let (compile, step, ir) = (scope.unit.compile(), &scope.step, ir.as_ref());
        let reading = scope.meter.stop();

        // The host's own error is on disk before any printer runs.
        let (claimed, complaint) = scope.read(ending, compile);
        let complaint = complaint.or_else(|| scope.verify_ir(claimed, ir, compile));
        let claimed = if complaint.is_some() { Outcome::Failed } else { claimed };
        let failure = complaint.and_then(|complaint| {
            let (part, step) = (&step.part, Some(step.clone()));
            let report = ErrorReport { complaint, part, step, ir, step_goes_on: false };
            compile.capture.report(report, &compile.passes)
        });

        // Print, and decide the outcome: what a pass says of itself is checked where that is free.
        let outcome = scope.verify_progress(claimed, ir, compile);

        // Keep the IR wherever it is wanted.
        let file = scope.dump(outcome, ir, compile);
        compile.capture.step_closing(step, outcome, ir);
        if let Some(failure) = failure {
            compile.capture.complete(failure, ir);
        }

        // Record the step, and let go of it.
        scope.record(outcome, file, ir, reading, compile);
        compile.steps.close(step);
        compile.capture.step_closed(step);
    }

    /// The outcome that the host claims, and its error.
    fn read(&self, ending: ScopeExit, compile: &Compile) -> (Outcome, Option<CompileError>) {
        match ending {
            ScopeExit::Returned(None) => (Outcome::Done, None),
            ScopeExit::Returned(Some(true)) => (Outcome::Changed, None),
            ScopeExit::Returned(Some(false)) => (Outcome::Unchanged, None),
            ScopeExit::Abandoned => (Outcome::Abandoned, None),
            ScopeExit::Failed(complaint) => (Outcome::Failed, Some(complaint)),
            ScopeExit::Dropped if std::thread::panicking() && !self.began_in_panic => {
                (Outcome::Failed, Some(compile.capture.panic_complaint(&self.step.site)))
            }
            ScopeExit::Dropped => (Outcome::Left, None),
        }
    }

    /// A pass that was left early may be in the middle of its work, and have an error to come.
    fn verify_ir(
        &self,
        claimed: Outcome,
        ir: Option<&Printout<'_>>,
        compile: &Compile,
    ) -> Option<CompileError> {
        let has_returned = matches!(claimed, Outcome::Done | Outcome::Changed | Outcome::Unchanged);
        let before = self.baseline.as_ref().filter(|_| FULL && has_returned)?;
        compile.verifier.after(&self.step, before, claimed == Outcome::Unchanged, ir?)
    }

    fn verify_progress(
        &self,
        claimed: Outcome,
        ir: Option<&Printout<'_>>,
        compile: &Compile,
    ) -> Outcome {
        let Some((pass, ir)) = self.pass.zip(ir).filter(|_| FULL) else { return claimed };
        let differs_from = |before: Hash| ir.digest().is_some_and(|after| after != before);
        match claimed {
            Outcome::Unchanged if pass.digest_before.is_some_and(differs_from) => {
                let (name, title, shader) =
                    (self.step.name(), &self.step.title, &compile.subject.name);
                compile.subject.reporter().detail(&format!("misreported {name}"), || {
                    format!("{title} changed the IR of {shader} and reported no change")
                });
                Outcome::Misreported
            }
            // A pass that does not say is judged by what it prints.
            Outcome::Done if pass.is_dumped && compile.dumper.shows(&self.step.part, ir) => {
                Outcome::Unchanged
            }
            _ => claimed,
        }
    }

    fn dump(
        &self,
        outcome: Outcome,
        ir: Option<&Printout<'_>>,
        compile: &Compile,
    ) -> Option<DumpFile> {
        let pass = self.pass.filter(|_| compile.subject.plan.has(Work::CHOSEN))?;
        let (Step { part, extension, .. }, name) = (&*self.step, self.step.name());
        match ir.filter(|_| pass.is_dumped) {
            _ if matches!(outcome, Outcome::Unchanged | Outcome::Abandoned) => None,
            Some(ir) => compile.dumper.write(Dump::of_pass(part, name, pass.run, ir), ir.bytes()),
            None => {
                compile.dumper.forget_last(part, extension.as_deref()?);
                None
            }
        }
    }

    fn record(
        &self,
        outcome: Outcome,
        file: Option<DumpFile>,
        ir: Option<&Printout<'_>>,
        reading: Reading,
        compile: &Compile,
    ) {
        let (step, recorder) = (&*self.step, &compile.recorder);
        if let Some(pass) = self.pass {
            compile.passes.end(&step.part, step.name(), pass.run, outcome);
            if compile.steps.overlaps_a_pass(step) {
                note_race(compile, &step.part, step.name());
            }
        }
        compile.statistics.step_closed(step, self.meter, reading);
        recorder.record(&step.part, || {
            let mut line =
                Line::new(if self.pass.is_some() { Kind::Pass } else { Kind::Stage }, step.name());
            (line.run, line.optional) = (step.run, self.pass.is_some_and(|pass| pass.optional));
            (line.outcome, line.depth) = (Some(outcome), Some(step.depth));
            file.iter().for_each(|file| file.describe_in(&mut line));
            let is_digested = self.pass.is_some() && compile.subject.plan.has(Work::DIGESTS);
            ir.filter(|_| is_digested).inspect(|ir| index::describe_in(&mut line, ir));
            recorder.measured(recorder.timed(line, self.meter), reading)
        });
    }
}

/// `digested` is the IR, if its hash is wanted.
fn record_skip(
    compile: &Compile,
    part: &Part,
    name: &str,
    run: u32,
    digested: Option<&Printout<'_>>,
) {
    compile.passes.end(part, name, run, Outcome::Skipped);
    compile.recorder.record(part, || {
        let mut line = Line {
            run: Some(run),
            optional: true,
            outcome: Some(Outcome::Skipped),
            depth: Some(compile.steps.depth(part)),
            ..compile.recorder.timed(Line::new(Kind::Pass, name), Meter::instant())
        };
        digested.inspect(|ir| index::describe_in(&mut line, ir));
        line
    });
}

/// The pass `name` showed that several threads run passes of one part.
fn note_race(compile: &Compile, part: &Part, name: &str) {
    if !compile.passes.note_race(part) {
        return;
    }
    compile.recorder.record(part, || Line::new(Kind::Race, name));
    let subject = &compile.subject;
    // With only a hook or a crash tracker on, no run number is shown or heeded.
    if !subject.settings.describe().is_empty() {
        subject.reporter().once("race", || {
            let shader = &subject.name;
            format!("passes of {shader} run on several threads, so `{name}:N` and the order of dumps depend on timing; the compiler should give each function its own `sh.part(name)`")
        });
    }
}
