//! [`Scope`]: an open stage or pass, from its start to its end.
//!
//! This is the code that runs for every step of every compile, so it is where cost matters most.
//! Work beyond failure capture sits behind `plan.has(..)` or `FULL`, which also removes it from a
//! build that has only failure capture.

use super::artifact::{IrRef, LazyIr};
use super::capture::{ErrorReport, PendingFailure};
use super::current::{self, CurrentGuard, EntryKind};
use super::dumper::{Dump, DumpFile};
use super::error::{CompileError, Site};
use super::index::add_digest;
use super::info::Work;
use super::pass_log;
use super::state::Compile;
use super::steps::{NewStep, Part, Step};
use super::unit::Unit;
use super::verifier::IrBeforePass;
use crate::gate::FULL;
use crate::stats::{Meter, NodeId, Overhead, Reading, ScopeKind};
use shaderdump_format::StepId;
use shaderdump_format::hash::Hash;
use shaderdump_format::index::{Kind, Line, Outcome};
use std::sync::Arc;

/// How the host left a stage or pass.
pub(crate) enum ScopeExit {
    /// The step returned. It holds whether the pass says that it changed the IR, if it says.
    Returned(Option<bool>),
    Failed(CompileError),
    /// The pass came to nothing, and left the IR as it was.
    Abandoned,
    /// The step's guard was dropped: by `?`, `return`, `break` or a panic.
    Dropped,
}

/// `SKIP` or `PASS_LIMIT` leaves this run of the pass out.
pub(crate) struct Skipped;

/// What the settings ask of one run of a pass.
#[derive(Clone, Copy)]
struct PassPlan {
    run: u32,
    optional: bool,
    is_dumped: bool,
    /// The hash of the IR before the pass, under `verify_progress`.
    digest_before: Option<Hash>,
}

/// An open stage or pass. The host's guard owns it, and must call [`Scope::close`].
pub(crate) struct Scope {
    unit: Arc<Unit>,
    step: Arc<Step>,
    /// `None` for a stage.
    pass: Option<PassPlan>,
    /// The IR before the pass, under `verify_each`.
    ir_before: Option<IrBeforePass>,
    meter: Meter,
    /// The step opened during unwinding, as in a destructor. That panic is not its failure.
    began_in_panic: bool,
    /// Makes `unit` the current shader while the step is open.
    _current: CurrentGuard,
}

impl Scope {
    /// Opens a stage. If the stage will hand an IR to [`Self::close`], `extension` is that IR's.
    #[cold]
    pub(crate) fn open_stage(
        unit: &Arc<Unit>,
        name: &str,
        extension: Option<&str>,
        site: Site,
    ) -> Box<Self> {
        let _overhead = Overhead::begin();
        Self::open(unit, NewStep { name, part: &unit.part, run: None, extension, site }, None, None)
    }

    /// Counts a run of the pass `name`, and opens it unless it is skipped. `ir` is the IR before
    /// the pass.
    #[cold]
    pub(crate) fn open_pass(
        unit: &Arc<Unit>,
        name: &str,
        optional: bool,
        ir: IrRef<'_>,
        site: Site,
    ) -> Result<Box<Self>, Skipped> {
        let access = unit.access();
        let (compile, part, before) = (access.compile, &unit.part, LazyIr::new(ir));
        let info = &compile.info;
        let position = compile.passes.begin(part, name, optional, &site);
        if position.changed_lanes {
            note_race(compile, part, name);
        }
        let mut pass =
            PassPlan { run: position.run, optional, is_dumped: false, digest_before: None };
        let mut ir_before = None;
        if info.plan.has(Work::CHOSEN) {
            info.context.settings_usage.pass_began(&info.settings, name, position.run, part.name());
            let digested = if info.plan.has(Work::DIGESTS) { Some(&before) } else { None };
            if let Some(ir) = digested {
                compile.first_digests.record(&compile.index, part, ir);
            }
            if pass_log::is_skipped(info, part, name, position) {
                record_skip(compile, part, name, position.run, digested);
                return Err(Skipped);
            }
            let dump = Dump::of_pass(part, name, position.run, &before);
            pass.is_dumped = compile.dumper.wants_pass(dump);
            if pass.is_dumped {
                compile.dumper.dump_before(dump, &before);
            }
            if info.plan.has(Work::VERIFIES_PROGRESS) {
                pass.digest_before = before.digest();
            }
            if info.plan.has(Work::VERIFIES_IR) {
                let title = StepId::new(name, Some(position.run), part.name()).title();
                ir_before = compile.verifier.before(part, &title, &before);
            }
        }
        let new_step =
            NewStep { name, part, run: Some(position.run), extension: Some(ir.extension), site };
        let mut scope = Self::open(unit, new_step, Some(pass), Some(&before));
        scope.ir_before = ir_before;
        Ok(scope)
    }

    fn open(
        unit: &Arc<Unit>,
        new_step: NewStep<'_>,
        pass: Option<PassPlan>,
        before: Option<&LazyIr<'_>>,
    ) -> Box<Self> {
        let compile = unit.compile();
        current::check_guesses(Some(unit));
        let kind = if pass.is_some() { ScopeKind::Pass } else { ScopeKind::Stage };
        let parent = || compile.steps.innermost(&unit.part).map_or(NodeId::TOTAL, |step| step.node);
        let node = compile.statistics.node(parent, kind, new_step.name);
        let step = compile.steps.open(new_step, node);
        compile.capture.step_opened(&step, before);
        Box::new(Self {
            unit: unit.clone(),
            step,
            pass,
            ir_before: None,
            meter: Meter::start(),
            began_in_panic: std::thread::panicking(),
            _current: CurrentGuard::new(Some(unit), EntryKind::InStep),
        })
    }

    /// Closes the step. `ir` is the IR after the step, if the host still has it. It is printed at
    /// most once, however many components want it.
    #[cold]
    #[inline(never)]
    pub(crate) fn close(self: Box<Self>, exit: ScopeExit, ir: Option<IrRef<'_>>) {
        // `_overhead` is declared before `scope`, so that freeing the scope counts for no pass.
        let _overhead = Overhead::begin();
        let (scope, ir) = (self, ir.map(LazyIr::new));
        let (compile, step, ir) = (scope.unit.compile(), &scope.step, ir.as_ref());
        let reading = scope.meter.stop();

        // Save any error first. An error of the host's must be on disk before a printer runs.
        let (claimed, error) = scope.claimed_outcome(exit, compile);
        let error = error.or_else(|| scope.verify_ir(claimed, ir, compile));
        let claimed = if error.is_some() { Outcome::Failed } else { claimed };
        let failure = error.and_then(|error| scope.report(error, ir, compile));

        // Check what the pass says of itself, where the printed IR is needed anyway.
        let outcome = scope.verify_progress(claimed, ir, compile);

        // Keep the IR wherever it is wanted.
        let file = scope.dump(outcome, ir, compile);
        compile.capture.step_closing(step, outcome, ir);
        if let Some(failure) = failure {
            compile.capture.complete(failure, ir);
        }

        // Record the step, and take it off the open steps.
        scope.record(outcome, file, ir, reading, compile);
        compile.steps.close(step);
        compile.capture.step_closed(step);
    }

    /// The outcome that the host claims for the step, with the error if the step failed.
    fn claimed_outcome(
        &self,
        exit: ScopeExit,
        compile: &Compile,
    ) -> (Outcome, Option<CompileError>) {
        match exit {
            ScopeExit::Returned(None) => (Outcome::Done, None),
            ScopeExit::Returned(Some(true)) => (Outcome::Changed, None),
            ScopeExit::Returned(Some(false)) => (Outcome::Unchanged, None),
            ScopeExit::Abandoned => (Outcome::Abandoned, None),
            ScopeExit::Failed(error) => (Outcome::Failed, Some(error)),
            ScopeExit::Dropped if std::thread::panicking() && !self.began_in_panic => {
                (Outcome::Failed, Some(compile.capture.panic_error(&self.step.site)))
            }
            ScopeExit::Dropped => (Outcome::Left, None),
        }
    }

    /// Under `verify_each`, returns the error of a pass that made the IR invalid. A pass that was
    /// left early is not verified: it may have stopped halfway, with its own error still to come.
    fn verify_ir(
        &self,
        claimed: Outcome,
        ir: Option<&LazyIr<'_>>,
        compile: &Compile,
    ) -> Option<CompileError> {
        let has_returned = matches!(claimed, Outcome::Done | Outcome::Changed | Outcome::Unchanged);
        if !FULL || !has_returned {
            return None;
        }
        compile.verifier.after(
            &self.step,
            self.ir_before.as_ref()?,
            claimed == Outcome::Unchanged,
            ir?,
        )
    }

    /// Saves the error with which the step ends. `Capture::complete` must get the result.
    fn report(
        &self,
        error: CompileError,
        ir: Option<&LazyIr<'_>>,
        compile: &Compile,
    ) -> Option<PendingFailure> {
        let (part, step) = (&self.step.part, Some(self.step.clone()));
        let report = ErrorReport { error, part, step, ir, step_stays_open: false };
        compile.capture.report(report, &compile.passes)
    }

    /// Corrects the outcome that a pass claims, where the hash of its IR shows otherwise.
    fn verify_progress(
        &self,
        claimed: Outcome,
        ir: Option<&LazyIr<'_>>,
        compile: &Compile,
    ) -> Outcome {
        if !FULL {
            return claimed;
        }
        let (Some(pass), Some(ir)) = (self.pass, ir) else { return claimed };
        let differs_from = |before: Hash| ir.digest().is_some_and(|after| after != before);
        match claimed {
            Outcome::Unchanged if pass.digest_before.is_some_and(differs_from) => {
                let (name, title, shader) =
                    (self.step.name(), &self.step.title, &compile.info.name);
                compile.info.reporter().detail(&format!("misreported {name}"), || {
                    format!("{title} changed the IR of {shader} and reported no change")
                });
                Outcome::Misreported
            }
            // A pass that does not say whether it changed the IR is compared with the last dump.
            Outcome::Done if pass.is_dumped && compile.dumper.shows(&self.step.part, ir) => {
                Outcome::Unchanged
            }
            _ => claimed,
        }
    }

    /// Dumps the IR after a pass, if that is asked for and the pass may have changed the IR.
    fn dump(
        &self,
        outcome: Outcome,
        ir: Option<&LazyIr<'_>>,
        compile: &Compile,
    ) -> Option<DumpFile> {
        let pass = self.pass?;
        if !compile.info.plan.has(Work::CHOSEN)
            || matches!(outcome, Outcome::Unchanged | Outcome::Abandoned)
        {
            return None;
        }
        let (Step { part, extension, .. }, name) = (&*self.step, self.step.name());
        match ir {
            Some(ir) if pass.is_dumped => {
                compile.dumper.write(Dump::of_pass(part, name, pass.run, ir), ir.bytes())
            }
            _ => {
                compile.dumper.forget_last(part, extension.as_deref()?);
                None
            }
        }
    }

    /// Adds the step to the pass log, the statistics and the index.
    fn record(
        &self,
        outcome: Outcome,
        file: Option<DumpFile>,
        ir: Option<&LazyIr<'_>>,
        reading: Reading,
        compile: &Compile,
    ) {
        let (step, index) = (&*self.step, &compile.index);
        if let Some(pass) = self.pass {
            compile.passes.end(&step.part, step.name(), pass.run, outcome);
            if compile.steps.overlaps_a_pass(step) {
                note_race(compile, &step.part, step.name());
            }
        }
        compile.statistics.step_closed(step, self.meter, reading);
        index.record(&step.part, || {
            let mut line =
                Line::new(if self.pass.is_some() { Kind::Pass } else { Kind::Stage }, step.name());
            line.run = step.run;
            line.optional = self.pass.is_some_and(|pass| pass.optional);
            line.outcome = Some(outcome);
            line.depth = Some(step.depth);
            if let Some(file) = &file {
                file.describe_in(&mut line);
            }
            if self.pass.is_some() && compile.info.plan.has(Work::DIGESTS) {
                if let Some(ir) = ir {
                    add_digest(&mut line, ir);
                }
            }
            index.measured(index.timed(line, self.meter), reading)
        });
    }
}

/// Adds a skipped pass to the pass log and the index. `digested` is the IR, if its hash is wanted.
fn record_skip(
    compile: &Compile,
    part: &Part,
    name: &str,
    run: u32,
    digested: Option<&LazyIr<'_>>,
) {
    compile.passes.end(part, name, run, Outcome::Skipped);
    compile.index.record(part, || {
        let mut line = Line {
            run: Some(run),
            optional: true,
            outcome: Some(Outcome::Skipped),
            depth: Some(compile.steps.depth(part)),
            ..compile.index.timed(Line::new(Kind::Pass, name), Meter::instant())
        };
        if let Some(ir) = digested {
            add_digest(&mut line, ir);
        }
        line
    });
}

/// Records, once for each part, that several lanes run passes of `part`, as the pass `name` has
/// shown.
fn note_race(compile: &Compile, part: &Part, name: &str) {
    if !compile.passes.note_race(part) {
        return;
    }
    compile.index.record(part, || Line::new(Kind::Race, name));
    let info = &compile.info;
    // If only a hook or a crash tracker is on, nothing shows or uses the numbers of the runs.
    if !info.settings.describe().is_empty() {
        info.reporter().once("race", || {
            let shader = &info.name;
            format!("passes of {shader} run on several threads, so `{name}:N` and the order of dumps depend on timing; the compiler should give each function its own `sh.part(name)`")
        });
    }
}
