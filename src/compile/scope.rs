//! [`Scope`]: an open stage or pass, from its start to its end.
//!
//! This is the code that runs for every step of every compile, so it is where cost matters most.
//! Work beyond failure capture sits behind `plan.has(..)` or `FULL`, which also removes it from a
//! build that has only failure capture.

use super::artifact::{IrRef, LazyIr, PrintResult};
use super::call_site::{CallSite, StepCall};
use super::capture::{ErrorReport, PendingFailure};
use super::current::{self, CurrentGuard, EntryKind};
use super::dumper::{Dump, DumpFile};
use super::edits::{self, NextPass};
use super::error::CompileError;
use super::index::add_digest;
use super::pass_log::{self, PassPosition};
use super::state::Compile;
use super::steps::{EndedStep, Part, Step};
use super::unit::Unit;
use super::verifier::IrBeforePass;
use crate::context::Work;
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
struct PassPlan {
    position: PassPosition,
    is_dumped: bool,
    /// The IR is hashed before and after the pass, so what the pass reports is not simply believed.
    is_hashed: bool,
    /// The hash of the IR before the pass, if it `is_hashed` and could be printed.
    digest_before: Option<Hash>,
    /// The IR before the pass, under `verify_each`.
    ir_before: Option<IrBeforePass>,
}

/// An open stage or pass. The host's guard owns it, and must call [`Scope::close`].
pub(crate) struct Scope {
    unit: Arc<Unit>,
    step: Arc<Step>,
    /// `None` for a stage.
    pass: Option<PassPlan>,
    meter: Meter,
    /// The step opened during unwinding, as in a destructor. That panic is not its failure.
    began_in_panic: bool,
    /// Makes `unit` the current shader while the step is open.
    _current: CurrentGuard,
}

impl Scope {
    /// Opens a stage. If the stage will hand an IR to [`Self::close`], `call` has that IR's extension.
    #[inline(never)]
    pub(crate) fn open_stage(unit: &Arc<Unit>, call: StepCall<'_>) -> Box<Self> {
        let access = unit.access();
        Self::open(unit, access.compile, CallSite::of(call), None, None)
    }

    /// Counts a run of a pass, and opens it unless it is skipped. `ir` is the IR before the pass.
    #[inline(never)]
    pub(crate) fn open_pass(
        unit: &Arc<Unit>,
        call: StepCall<'_>,
        optional: bool,
        ir: IrRef<'_>,
    ) -> Result<Box<Self>, Skipped> {
        let access = unit.access();
        let (compile, call) = (access.compile, CallSite::of(call));
        let position = compile.passes.begin(&unit.part, &call, optional);
        if position.changed_lanes {
            note_race(compile, &unit.part, call.name());
        }
        let mut pass = PassPlan {
            position,
            is_dumped: false,
            is_hashed: false,
            digest_before: None,
            ir_before: None,
        };
        if compile.info.plan.only_follows_steps() {
            return Ok(Self::open(unit, compile, call, Some(pass), None));
        }
        let before = LazyIr::new(ir);
        pass.is_hashed = compile.info.hashes(ir);
        Self::prepare_pass(compile, &unit.part, &call, &mut pass, &before)?;
        Ok(Self::open(unit, compile, call, Some(pass), Some(&before)))
    }

    /// Records the IR `before` a pass as the settings ask, and decides whether the pass is skipped.
    #[inline(never)]
    fn prepare_pass(
        compile: &Compile,
        part: &Part,
        call: &Arc<CallSite>,
        pass: &mut PassPlan,
        before: &LazyIr<'_>,
    ) -> Result<(), Skipped> {
        let (info, name, run) = (&compile.info, call.name(), pass.position.run);
        let (is_chosen, is_hashed) = (info.plan.has(Work::CHOSEN), pass.is_hashed);
        let dump = Dump::of_pass(part, name, run, before);
        let is_dumped = is_chosen && compile.dumper.wants_pass(dump);
        let is_raced = pass.position.changed_lanes || pass.position.has_raced;
        pass.is_dumped = is_dumped;
        if is_hashed {
            let next = NextPass { part, call, run, is_dumped, is_raced };
            edits::record_ir_before(compile, next, before);
            pass.digest_before = before.digest();
        } else if info.plan.has(Work::DIGESTS)
            || (info.plan.has(Work::INDEXED) && info.has_no_input)
        {
            if let Some(number) = compile.irs.number_if_first(part, before) {
                edits::record_first_ir(compile, part, number, before);
            }
        }
        if is_chosen {
            info.context.settings_usage.pass_began(&info.settings, name, run, part.name());
            if pass_log::is_skipped(info, part, name, &pass.position) {
                record_skip(compile, part, pass, call, before);
                return Err(Skipped);
            }
            if is_dumped {
                compile.dumper.dump_before(dump, before, is_hashed && !is_raced);
            }
            if info.plan.has(Work::VERIFIES_IR) {
                let title = StepId::new(name, Some(run), part.name()).title();
                pass.ir_before = compile.verifier.before(part, &title, before);
            }
        }
        Ok(())
    }

    fn open(
        unit: &Arc<Unit>,
        compile: &Compile,
        call: Arc<CallSite>,
        pass: Option<PassPlan>,
        before: Option<&LazyIr<'_>>,
    ) -> Box<Self> {
        current::check_guesses(Some(unit));
        let (kind, entry) = match pass {
            Some(_) => (ScopeKind::Pass, EntryKind::InPass),
            None => (ScopeKind::Stage, EntryKind::InStage),
        };
        let parent = || compile.steps.innermost(&unit.part).map_or(NodeId::TOTAL, |step| step.node);
        let node = compile.statistics.node(parent, kind, call.name());
        let run = pass.as_ref().map(|pass| pass.position.run);
        let step = compile.steps.open(call, &unit.part, run, node);
        compile.capture.step_opened(&step, before);
        Box::new(Self {
            unit: unit.clone(),
            step,
            pass,
            meter: if compile.info.plan.only_follows_steps() {
                Meter::default()
            } else {
                Meter::start()
            },
            began_in_panic: std::thread::panicking(),
            _current: CurrentGuard::new(Some(unit), entry),
        })
    }

    /// Makes [`Self::close`] ignore the IR that it is given, until the host recovers.
    #[cfg(feature = "capi")]
    pub(crate) fn withhold_ir(&self) {
        self.step.withhold_ir(true);
    }

    /// Closes the step. `ir` is the IR after the step, if the host still has it. It is printed at
    /// most once, however many components want it.
    #[inline(never)]
    pub(crate) fn close(self: Box<Self>, exit: ScopeExit, ir: Option<IrRef<'_>>) {
        // `_overhead` is declared before `scope`, so that freeing the scope counts for no pass.
        let _overhead = Overhead::begin();
        let scope = self;
        let (compile, step) = (scope.unit.compile(), &scope.step);
        let printed = match exit {
            // This is nearly every step under failure capture alone, and all that `conclude` would do.
            ScopeExit::Returned(changed)
                if compile.info.plan.only_follows_steps() && !compile.capture.is_troubled() =>
            {
                if let Some(run) = step.run {
                    compile.passes.end(
                        &step.part,
                        step.call.clone(),
                        run,
                        reported(changed),
                        false,
                    );
                }
                None
            }
            exit => scope.conclude(exit, if step.is_ir_withheld() { None } else { ir }, compile),
        };
        if compile.steps.close(EndedStep { step: step.clone(), ir: printed }) {
            note_race(compile, &step.part, step.name());
        }
        compile.capture.update_files();
    }

    /// Tells each component how the step ended. Returns `ir` if one of them had it printed.
    #[inline(never)]
    fn conclude(
        &self,
        exit: ScopeExit,
        ir: Option<IrRef<'_>>,
        compile: &Compile,
    ) -> Option<Arc<PrintResult>> {
        let (step, ir, reading) = (&self.step, ir.map(LazyIr::new), self.meter.stop());
        let ir = ir.as_ref();

        // Save any error first. An error of the host's must be on disk before a printer runs.
        let (claimed, error) = self.claimed_outcome(exit, compile);
        let error = error.or_else(|| self.verify_ir(claimed, ir, compile));
        let claimed = if error.is_some() { Outcome::Failed } else { claimed };
        let failure = error.and_then(|error| self.report(error, ir, compile));

        // Check what the pass says of itself.
        let outcome = self.true_outcome(claimed, ir, compile);

        // Keep the IR wherever it is wanted.
        let file = self.dump(outcome, ir, compile);
        compile.capture.step_closing(step, outcome, ir);
        if let Some(failure) = failure {
            compile.capture.complete(failure, ir);
        }

        self.record(outcome, file, ir, reading, compile);
        ir?.if_printed().cloned()
    }

    /// The outcome that the host claims for the step, with the error if the step failed.
    fn claimed_outcome(
        &self,
        exit: ScopeExit,
        compile: &Compile,
    ) -> (Outcome, Option<CompileError>) {
        match exit {
            ScopeExit::Returned(changed) => (reported(changed), None),
            ScopeExit::Abandoned => (Outcome::Abandoned, None),
            ScopeExit::Failed(error) => (Outcome::Failed, Some(error)),
            ScopeExit::Dropped if std::thread::panicking() && !self.began_in_panic => {
                (Outcome::Failed, Some(compile.capture.panic_error(&self.step.call.site())))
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
            self.pass.as_ref()?.ir_before.as_ref()?,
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
    fn true_outcome(
        &self,
        claimed: Outcome,
        ir: Option<&LazyIr<'_>>,
        compile: &Compile,
    ) -> Outcome {
        let (Some(pass), Some(ir)) = (&self.pass, ir) else { return claimed };
        // An IR that can be printed only before the pass, or only after it, has changed too.
        let has_changed = || pass.is_hashed && ir.digest() != pass.digest_before;
        match claimed {
            Outcome::Unchanged | Outcome::Abandoned if has_changed() => {
                let (name, title, shader) =
                    (self.step.name(), self.step.title(), &compile.info.name);
                compile.info.reporter().detail(&format!("misreported {name}"), || {
                    format!("{title} changed the IR of {shader} and reported no change")
                });
                Outcome::Misreported
            }
            Outcome::Done if pass.digest_before.is_some() && !has_changed() => Outcome::Unchanged,
            // Under `trust_progress` there is only the last dump to compare with. And a pass whose
            // inner passes made all its changes has nothing to add to their dumps.
            Outcome::Done
                if FULL && pass.is_dumped && compile.dumper.shows(&self.step.part, ir) =>
            {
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
        let pass = self.pass.as_ref()?;
        if !compile.info.plan.has(Work::CHOSEN)
            || matches!(outcome, Outcome::Unchanged | Outcome::Abandoned)
        {
            return None;
        }
        let (part, name) = (&self.step.part, self.step.name());
        match ir {
            Some(ir) if pass.is_dumped => {
                compile.dumper.write(Dump::of_pass(part, name, pass.position.run, ir), ir.bytes())
            }
            _ => {
                compile.dumper.forget_last(part, self.step.extension()?);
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
        let (step, index, plan) = (&*self.step, &compile.index, &compile.info.plan);
        let mut digested = None;
        if let Some(PassPlan { position, is_hashed, .. }) = &self.pass {
            let is_unchanged = outcome == Outcome::Unchanged;
            if plan.hashes_any() {
                let hashed = if *is_hashed { ir } else { None };
                compile.irs.after_pass(&step.part, !is_unchanged, hashed);
            }
            // Under `trust_progress`, the IR of a pass that reports no change is never printed.
            let may_have_changed = !is_unchanged && outcome != Outcome::Abandoned;
            let is_digested = *is_hashed
                || (plan.has(Work::DIGESTS) && may_have_changed)
                || (is_unchanged && ir.is_some_and(|ir| ir.if_printed().is_some()));
            if is_digested {
                digested = ir;
            }
            let is_hashed = digested.is_some_and(|ir| ir.digest().is_some());
            compile.passes.end(&step.part, step.call.clone(), position.run, outcome, is_hashed);
        }
        compile.statistics.step_closed(step, self.meter, reading);
        index.record(&step.part, || {
            let mut line =
                Line::new(if self.pass.is_some() { Kind::Pass } else { Kind::Stage }, step.name());
            line.run = step.run;
            line.optional =
                self.pass.as_ref().is_some_and(|pass| pass.position.optional_position.is_some());
            line.outcome = Some(outcome);
            if self.pass.is_some() {
                line.location = step.call.location().into();
            }
            line.depth = Some(step.depth);
            if let Some(file) = &file {
                file.describe_in(&mut line);
            }
            if let Some(ir) = digested {
                add_digest(&mut line, ir);
            }
            index.measured(index.timed(line, self.meter), reading)
        });
    }
}

/// The outcome of a step that has returned, and says whether it `changed` the IR.
fn reported(changed: Option<bool>) -> Outcome {
    match changed {
        None => Outcome::Done,
        Some(true) => Outcome::Changed,
        Some(false) => Outcome::Unchanged,
    }
}

/// Adds a skipped pass to the pass log and the index. `ir` is the IR that it would have begun with.
fn record_skip(
    compile: &Compile,
    part: &Part,
    pass: &PassPlan,
    call: &Arc<CallSite>,
    ir: &LazyIr<'_>,
) {
    let run = pass.position.run;
    compile.index.record(part, || {
        let mut line = Line {
            run: Some(run),
            optional: true,
            outcome: Some(Outcome::Skipped),
            location: call.location().into(),
            depth: Some(compile.steps.depth(part)),
            ..compile.index.timed(Line::new(Kind::Pass, call.name()), Meter::instant())
        };
        if pass.is_hashed {
            add_digest(&mut line, ir);
        }
        line
    });
    compile.passes.end(part, call.clone(), run, Outcome::Skipped, pass.is_hashed);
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
