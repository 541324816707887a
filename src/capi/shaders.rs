//! Beginning, failing and ending a shader or a part.

use super::abi::{
    FlagAddress, Handle, HostRegistry, Offset, Printer, Step, StepEnding, Text, c_uint, c_void,
};
use super::arguments::{self, Checked, Refusal};
use super::boundary::{Answer, Call};
use super::declarations;
use super::printer::CIr;
use super::table::{OpenStep, Opened, Table, is_known, on_shader, with_table};
use crate::compile::current::CurrentGuard;
use crate::compile::{self, CompileError, CompileRequest, Scope, ScopeExit, Skipped, Unit};
use crate::stats::thread_number;
use std::fmt::Display;
use std::sync::Arc;

pub unsafe fn begin(
    call: &Call,
    registry: *mut HostRegistry,
    name: Text,
    extension: Text,
    data: *const c_void,
    size: usize,
    variant: Text,
    file: Text,
    line: c_uint,
) -> Checked<Handle> {
    // SAFETY: by the header's contract.
    let registry = unsafe { declarations::resolve(call, registry) }?;
    if !registry.is_on() {
        return Ok(Handle::NOTHING);
    }
    // SAFETY: by the header's contract.
    let (name, extension, data, variant, site) = unsafe {
        (
            call.spare(arguments::words(name, "the name")).unwrap_or("unnamed".into()),
            call.spare(arguments::words(extension, "the extension")).unwrap_or("bin".into()),
            call.spare(arguments::data(data, size)).unwrap_or_default(),
            arguments::words(variant, "").ok(),
            arguments::site(file, line),
        )
    };
    let variant = variant.as_ref().map(|variant| variant as &dyn Display);
    let beginning = registry.beginning(&name, arguments::artifact(&extension, data), site);
    let unit = compile::current::begin(CompileRequest { variant, ..beginning });
    Ok(with_table(|table| table.own(unit)))
}

pub unsafe fn part(call: &Call, sh: Handle, name: Text) -> Checked<Handle> {
    on_shader(call, sh, Handle::NOTHING, |unit| {
        // SAFETY: by the header's contract.
        let name = call.spare(unsafe { arguments::words(name, "the name") });
        let part = unit.part(&name.unwrap_or_default());
        Ok(with_table(|table| table.own(part)))
    })
}

pub unsafe fn current(_: &Call, possible: *mut FlagAddress) -> Checked<Handle> {
    if !possible.is_null() {
        // SAFETY: by the header's contract.
        unsafe { arguments::publish(compile::current::possible_flag(), possible) };
    }
    let unit = compile::current::is_possible().then(compile::current::get).flatten();
    Ok(unit.map_or(Handle::NOTHING, |unit| with_table(|table| table.borrow(&unit))))
}

fn end_shader(call: &Call, sh: Handle, is_done: bool) -> Checked<()> {
    on_shader(call, sh, (), |unit| {
        let (_entries, open) = with_table(|table| -> Checked<_> {
            Ok((table.remove(&unit)?, table.take_steps(|_, step| unit.holds(&step.unit))))
        })?;
        if leave(open) {
            unit.fail(CompileError::left_open(), None);
        }
        if is_done {
            compile::current::finish(&unit);
        } else {
            unit.give_up();
        }
        Ok(())
    })
}

pub unsafe fn finish(call: &Call, sh: Handle) -> Checked<()> {
    end_shader(call, sh, true)
}

pub unsafe fn drop(call: &Call, sh: Handle) -> Checked<()> {
    // The guard of a part may outlive its shader.
    if is_known(sh) { end_shader(call, sh, false) } else { Ok(()) }
}

pub unsafe fn fail(
    call: &Call,
    sh: Handle,
    printer: *const Printer,
    ir: *const c_void,
    offset: Offset,
    file: Text,
    line: c_uint,
    error: Text,
) -> Checked<()> {
    on_shader(call, sh, (), |unit| {
        let offset = (offset != Offset::NO_OFFSET).then_some(offset.0);
        // SAFETY: by the header's contract.
        let (compile_error, given) = unsafe {
            let given = (!printer.is_null()).then(|| call.spare(CIr::new(printer, ir))).flatten();
            (compile_error(call, error, offset, (file, line)), given)
        };
        let of_open_step = take_open_ir(&unit);
        let ir = given.or(of_open_step);
        unit.fail(compile_error, ir.as_ref().map(CIr::lent));
        Ok(())
    })
}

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

fn end_step(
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
    end_step(call, step, ir, || match ending {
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
    end_step(call, step, ir, || {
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
