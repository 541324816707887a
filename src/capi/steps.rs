//! Stages, passes and entered shaders, which C opens and closes by separate calls.

use super::abi::{Handle, Printer, Step, StepEnding, Text, c_uint, c_void};
use super::arguments::{self, Checked, Refusal};
use super::boundary::Call;
use super::printer::CIr;
use super::table::{OpenStep, Opened, Table, on_shader, with_table};
use crate::compile::current::CurrentGuard;
use crate::compile::{CompileError, Scope, ScopeExit, Skipped, Unit};
use crate::stats::thread_number;
use std::sync::Arc;

pub unsafe fn open_stage(
    call: &Call,
    sh: Handle,
    printer: *const Printer,
    name: Text,
    ir: *const c_void,
    file: Text,
    line: c_uint,
) -> Checked<Step> {
    on_shader(call, sh, Step::NO_STEP, |unit| {
        // SAFETY: by the header's contract.
        let (name, ir, site) = unsafe {
            let ir = (!printer.is_null()).then(|| call.spare(CIr::new(printer, ir))).flatten();
            (arguments::words(name, "the name")?, ir, arguments::site(file, line))
        };
        let extension = ir.as_ref().map(|ir| ir.lent().extension);
        let scope = Scope::open_stage(&unit, &name, extension, site);
        Ok(with_table(|table| table.open(unit, Opened::Stage(scope), ir)))
    })
}

pub unsafe fn open_pass(
    call: &Call,
    sh: Handle,
    printer: *const Printer,
    name: Text,
    ir: *const c_void,
    is_optional: bool,
    file: Text,
    line: c_uint,
) -> Checked<Step> {
    on_shader(call, sh, Step::NO_STEP, |unit| {
        // SAFETY: by the header's contract.
        let (name, ir, site) = unsafe {
            (
                arguments::words(name, "the name")?,
                CIr::new(printer, ir)?,
                arguments::site(file, line),
            )
        };
        Ok(match Scope::open_pass(&unit, &name, is_optional, ir.lent(), site) {
            Ok(scope) => with_table(|table| table.open(unit, Opened::Pass(scope), Some(ir))),
            Err(Skipped) => Step::SKIPPED,
        })
    })
}

pub unsafe fn enter(call: &Call, sh: Handle) -> Checked<Step> {
    on_shader(call, sh, Step::NO_STEP, |unit| {
        let entered = Opened::Entered { _presence: CurrentGuard::enter(Some(&unit)) };
        Ok(with_table(|table| table.open(unit, entered, None)))
    })
}

pub unsafe fn guard(_: &Call, step: Step) -> Checked<()> {
    with_table(|table| table.steps.get_mut(&step).map(|step| step.is_guarded = true));
    Ok(())
}

/// Closes steps that C has not, and touches no IR of theirs. True if a stage or pass was left behind.
pub(super) fn leave(steps: Vec<OpenStep>) -> bool {
    let mut left_any = false;
    for OpenStep { opened, is_guarded, .. } in steps {
        if let Opened::Stage(scope) | Opened::Pass(scope) = opened {
            scope.close(
                if is_guarded { ScopeExit::Returned(None) } else { ScopeExit::Dropped },
                None,
            );
            left_any |= !is_guarded;
        }
    }
    left_any
}

/// A pass may free its IR and make another. The steps around it must not keep the old address.
fn follow_move(table: &mut Table, closed: &OpenStep, now: *const c_void) {
    let (Opened::Pass(_), Some(before)) = (&closed.opened, &closed.ir) else { return };
    let lent = table.steps.values_mut().filter_map(|step| step.ir.as_mut());
    lent.filter(|lent| lent.ir == before.ir).for_each(|lent| lent.ir = now);
}

fn end(
    call: &Call,
    number: Step,
    ir: *const c_void,
    ending: impl FnOnce() -> ScopeExit,
) -> Checked<()> {
    let taken = with_table(|table| {
        if number != Step::SKIPPED && !table.was_opened(number) {
            return Err(Refusal::bad("this is no step"));
        }
        let Some(outer) = table.steps.remove(&number) else { return Ok(None) };
        let within = table.take_steps(|later, step| {
            later > number && step.thread == outer.thread && outer.unit.holds(&step.unit)
        });
        follow_move(table, &outer, ir);
        Ok(Some((outer, within)))
    });
    let Some((step, within)) = taken? else { return Ok(()) };
    call.is_about(step.unit.context());
    leave(within);
    let ending = ending();
    if ir.is_null()
        && matches!(
            (&step.opened, &ending),
            (Opened::Pass(_), ScopeExit::Returned(None | Some(true)))
        )
    {
        call.notice("a pass ends with no IR, so it is neither dumped nor verified; give that to SHADERDUMP_CLOSE_PASS");
    }
    if let Opened::Stage(scope) | Opened::Pass(scope) = step.opened {
        let ir = step.ir.map(|before| CIr { ir, ..before });
        scope.close(ending, ir.as_ref().filter(|it| !it.ir.is_null()).map(CIr::lent));
    }
    Ok(())
}

pub unsafe fn close(call: &Call, step: Step, ir: *const c_void, ending: StepEnding) -> Checked<()> {
    end(call, step, ir, || match ending {
        StepEnding::DONE => ScopeExit::Returned(None),
        StepEnding::CHANGED => ScopeExit::Returned(Some(true)),
        StepEnding::UNCHANGED => ScopeExit::Returned(Some(false)),
        StepEnding::ABANDONED => ScopeExit::Abandoned,
        StepEnding::LEFT => ScopeExit::Dropped,
        StepEnding(other) => {
            call.notice(&format!("{other} is no ending, and counts as SHADERDUMP_DONE"));
            ScopeExit::Returned(None)
        }
    })
}

/// # Safety
/// `file` and `error` are null or C strings.
pub(super) unsafe fn compile_error(
    call: &Call,
    error: Text,
    offset: Option<usize>,
    (file, line): (Text, c_uint),
) -> CompileError {
    // SAFETY: by this function's contract.
    let (error, site) =
        unsafe { (call.spare(arguments::words(error, "the error")), arguments::site(file, line)) };
    // C's messages often end with a line break.
    CompileError::of(
        error.as_deref().map_or("(no message)", str::trim_end),
        |_| None,
        || offset,
        site,
    )
}

pub unsafe fn close_failed(
    call: &Call,
    step: Step,
    ir: *const c_void,
    file: Text,
    line: c_uint,
    error: Text,
) -> Checked<()> {
    end(call, step, ir, || {
        // SAFETY: by the header's contract.
        ScopeExit::Failed(unsafe { compile_error(call, error, None, (file, line)) })
    })
}

pub unsafe fn unwind(call: &Call, sh: Handle) -> Checked<()> {
    on_shader(call, sh, (), |unit| {
        let is_ours = |_, step: &OpenStep| step.thread == thread_number() && unit.holds(&step.unit);
        leave(with_table(|table| table.take_steps(is_ours)));
        Ok(())
    })
}

/// The IR of the innermost step that this thread has open. None of those is ever given again, since
/// the error that asks for it may be followed by a `longjmp`.
pub(super) fn take_open_ir(unit: &Arc<Unit>) -> Option<CIr> {
    with_table(|table| {
        let mut innermost = None;
        for step in table.steps.values_mut().filter(|step| step.thread == thread_number()) {
            let is_related = unit.holds(&step.unit) || step.unit.holds(unit);
            if is_related && std::mem::take(&mut step.ir_is_alive) && step.ir.is_some() {
                innermost.clone_from(&step.ir);
            }
        }
        innermost
    })
}
