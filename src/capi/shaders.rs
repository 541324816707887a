//! The C functions that begin, fail and end a shader or a part, and that open and close its steps.
//! A step is a stage, a pass, or the time for which a shader is entered. `table` explains how steps
//! survive a `longjmp`.

use super::abi::{
    FlagAddress, Handle, HostRegistry, Marks, Offset, Printer, Step, StepEnding, Text, c_uint,
    c_void,
};
use super::arguments::{self, CallError, CallResult};
use super::boundary::{Call, ReturnValue};
use super::declarations;
use super::printer::CIr;
use super::table::{IfLeftOpen, OpenStep, StepScope, is_known, with_shader, with_table};
use crate::compile::current::CurrentGuard;
use crate::compile::{self, CompileError, CompileRequest, Scope, ScopeExit, Skipped, Unit};
use std::fmt::Display;
use std::sync::Arc;

pub unsafe fn begin(
    call: &Call,
    given: *mut HostRegistry,
    name: Text,
    extension: Text,
    data: *const c_void,
    size: usize,
    variant: Text,
    file: Text,
    line: c_uint,
) -> CallResult<Handle> {
    // SAFETY: `shaderdump.h` requires valid pointers of the caller.
    let registry = unsafe { declarations::resolve(call, given) }?;
    if !registry.is_on() {
        return Ok(Handle::NOTHING);
    }
    // SAFETY: `resolve` has checked the pointer and the size.
    let marks = unsafe { (*given).marks };
    if marks.has(Marks::DEBUG_BUILD_) || marks.has(Marks::RELEASE_BUILD_) {
        registry.note_build(marks.has(Marks::DEBUG_BUILD_));
    }
    // SAFETY: `shaderdump.h` requires valid pointers of the caller.
    let (name, extension, data, variant, site) = unsafe {
        (
            call.ok_or_notice(arguments::lossy_text(name, "the name")).unwrap_or("unnamed".into()),
            call.ok_or_notice(arguments::lossy_text(extension, "the extension"))
                .unwrap_or("bin".into()),
            call.ok_or_notice(arguments::data(data, size)).unwrap_or_default(),
            arguments::lossy_text(variant, "").ok(),
            arguments::site(file, line),
        )
    };
    let variant = variant.as_ref().map(|variant| variant as &dyn Display);
    let request = registry.compile_request(&name, arguments::artifact(&extension, data), site);
    let unit = compile::current::begin(CompileRequest { variant, ..request });
    Ok(with_table(|table| table.own(unit)))
}

pub unsafe fn part(call: &Call, sh: Handle, name: Text) -> CallResult<Handle> {
    with_shader(call, sh, Handle::NOTHING, |unit| {
        // SAFETY: `shaderdump.h` requires valid pointers of the caller.
        let name = call.ok_or_notice(unsafe { arguments::lossy_text(name, "the name") });
        let part = unit.part(&name.unwrap_or_default());
        Ok(with_table(|table| table.own(part)))
    })
}

/// Whether any shader has begun. Also tells the header where to read that without a call.
///
/// # Safety
/// `possible` is null, or may be written.
unsafe fn has_any_begun(possible: *mut FlagAddress) -> bool {
    if !possible.is_null() {
        // SAFETY: the caller upholds this function's `# Safety` section.
        unsafe { arguments::publish_flag(compile::current::possible_flag(), possible) };
    }
    compile::current::is_possible()
}

pub unsafe fn current(_: &Call, possible: *mut FlagAddress) -> CallResult<Handle> {
    // SAFETY: `shaderdump.h` requires valid pointers of the caller.
    let unit = if unsafe { has_any_begun(possible) } { compile::current::get() } else { None };
    let Some(unit) = unit else { return Ok(Handle::NOTHING) };
    Ok(with_table(|table| table.borrow(&unit)))
}

pub unsafe fn bind(
    call: &Call,
    sh: Handle,
    ir: *const c_void,
    possible: *mut FlagAddress,
) -> CallResult<()> {
    // SAFETY: `shaderdump.h` requires valid pointers of the caller.
    if !unsafe { has_any_begun(possible) } || ir.is_null() {
        return Ok(());
    }
    with_table(|table| table.bind(ir, sh));
    // This gives the notice for a handle that has ended.
    with_shader(call, sh, (), |_| Ok(()))
}

pub unsafe fn of(_: &Call, ir: *const c_void, possible: *mut FlagAddress) -> CallResult<Handle> {
    // SAFETY: `shaderdump.h` requires valid pointers of the caller.
    if !unsafe { has_any_begun(possible) } {
        return Ok(Handle::NOTHING);
    }
    Ok(with_table(|table| table.bound_to(ir)).unwrap_or(Handle::NOTHING))
}

/// Ends a shader or a part, and frees its handle. `is_done` is true for `finish` and false for
/// `drop`. A stage or pass that was left open fails the shader.
fn end_shader(call: &Call, sh: Handle, is_done: bool) -> CallResult<()> {
    with_shader(call, sh, (), |unit| {
        let (_entries, open) = with_table(|table| -> CallResult<_> {
            Ok((table.remove(&unit)?, table.take_steps(|step| unit.holds(&step.unit))))
        })?;
        if close_left_steps(open) {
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

pub unsafe fn finish(call: &Call, sh: Handle) -> CallResult<()> {
    end_shader(call, sh, true)
}

pub unsafe fn drop(call: &Call, sh: Handle) -> CallResult<()> {
    // An unknown handle is no error here: the C++ guard of a part may outlive its shader, whose end
    // has already freed the part's handle.
    if is_known(sh) { end_shader(call, sh, false) } else { Ok(()) }
}

/// Reads the printer and the IR of a call that may have none. A bad printer gets a notice.
///
/// # Safety
/// As for [`CIr::new`].
unsafe fn optional_ir(call: &Call, printer: *const Printer, ir: *const c_void) -> Option<CIr> {
    if printer.is_null() {
        return None;
    }
    // SAFETY: the caller upholds this function's `# Safety` section.
    call.ok_or_notice(unsafe { CIr::new(printer, ir) })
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
) -> CallResult<()> {
    with_shader(call, sh, (), |unit| {
        let offset = (offset != Offset::NO_OFFSET).then_some(offset.0);
        // SAFETY: `shaderdump.h` requires valid pointers of the caller.
        let (compile_error, given) = unsafe {
            let given = optional_ir(call, printer, ir);
            (compile_error(call, error, offset, (file, line)), given)
        };
        withhold_open_irs(&unit);
        unit.fail(compile_error, given.as_ref().map(CIr::as_ir_ref));
        Ok(())
    })
}

pub unsafe fn recover(call: &Call, sh: Handle) -> CallResult<()> {
    with_shader(call, sh, (), |unit| {
        // A `longjmp` may have left some of the open steps. That is part of the error that is
        // withdrawn, so it must not fail the shader when it finishes.
        with_table(|table| {
            for step in table.steps.iter_mut().filter(|step| step.is_here_in(&unit)) {
                step.if_left_open = IfLeftOpen::Abandoned;
            }
        });
        unit.recover();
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
) -> CallResult<Step> {
    with_shader(call, sh, Step::NO_STEP, |unit| {
        // SAFETY: `shaderdump.h` requires valid pointers of the caller.
        let (ir, mut step) =
            unsafe { (optional_ir(call, printer, ir), arguments::step_call(name, file, line)?) };
        step.extension = ir.as_ref().map(|ir| ir.as_ir_ref().extension);
        let scope = Scope::open_stage(&unit, step);
        Ok(with_table(|table| table.open(unit, StepScope::Stage(scope), ir)))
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
) -> CallResult<Step> {
    with_shader(call, sh, Step::NO_STEP, |unit| {
        // SAFETY: `shaderdump.h` requires valid pointers of the caller.
        let (mut step, ir) =
            unsafe { (arguments::step_call(name, file, line)?, CIr::new(printer, ir)?) };
        step.extension = Some(ir.as_ir_ref().extension);
        Ok(match Scope::open_pass(&unit, step, is_optional, ir.as_ir_ref()) {
            Ok(scope) => with_table(|table| table.open(unit, StepScope::Pass(scope), Some(ir))),
            Err(Skipped) => Step::SKIPPED,
        })
    })
}

pub unsafe fn enter(call: &Call, sh: Handle) -> CallResult<Step> {
    with_shader(call, sh, Step::NO_STEP, |unit| {
        let entered = StepScope::Entered { _presence: CurrentGuard::enter(Some(&unit)) };
        Ok(with_table(|table| table.open(unit, entered, None)))
    })
}

pub unsafe fn guard(_: &Call, step: Step) -> CallResult<()> {
    with_table(|table| {
        if let Some(at) = table.position(step) {
            table.steps[at].if_left_open = IfLeftOpen::Done;
        }
    });
    Ok(())
}

/// Closes steps that C did not close, without touching their IRs, which may have been freed.
/// Returns true if any was a stage or pass that was not allowed to stay open.
fn close_left_steps(steps: Vec<OpenStep>) -> bool {
    let mut left_any = false;
    for OpenStep { scope, if_left_open, .. } in steps {
        if let StepScope::Stage(scope) | StepScope::Pass(scope) = scope {
            let exit = match if_left_open {
                IfLeftOpen::Fails => ScopeExit::Dropped,
                IfLeftOpen::Done => ScopeExit::Returned(None),
                IfLeftOpen::Abandoned => ScopeExit::Abandoned,
            };
            left_any |= matches!(exit, ScopeExit::Dropped);
            scope.close(exit, None);
        }
    }
    left_any
}

/// Closes the step `number`, after closing any steps that its thread left open within it. `ir` is
/// the IR after the step. A step that is already closed, or was skipped, is ignored.
fn end_step(
    call: &Call,
    number: Step,
    ir: *const c_void,
    ending: impl FnOnce() -> ScopeExit,
) -> CallResult<()> {
    let taken = with_table(|table| {
        if number != Step::SKIPPED && !table.was_opened(number) {
            return Err(CallError::bad("this is no step"));
        }
        let Some(at) = table.position(number) else { return Ok(None) };
        let outer = table.steps.remove(at);
        let within = table.take_steps(|step| {
            step.number > number && step.thread == outer.thread && outer.unit.holds(&step.unit)
        });
        Ok(Some((outer, within)))
    });
    let Some((step, within)) = taken? else { return Ok(()) };
    call.set_context(step.unit.context());
    close_left_steps(within);
    let ending = ending();
    let may_have_changed = matches!(ending, ScopeExit::Returned(None | Some(true)));
    if ir.is_null() && may_have_changed && matches!(step.scope, StepScope::Pass(_)) {
        call.notice("a pass ends with no IR, so it is neither dumped nor verified; give that to SHADERDUMP_CLOSE_PASS");
    }
    if let StepScope::Stage(scope) | StepScope::Pass(scope) = step.scope {
        let after = match step.ir {
            Some(mut after) if !ir.is_null() => {
                after.ir = ir;
                Some(after)
            }
            _ => None,
        };
        scope.close(ending, after.as_ref().map(CIr::as_ir_ref));
    }
    Ok(())
}

pub unsafe fn close(
    call: &Call,
    step: Step,
    ir: *const c_void,
    ending: StepEnding,
) -> CallResult<()> {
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
unsafe fn compile_error(
    call: &Call,
    error: Text,
    offset: Option<usize>,
    (file, line): (Text, c_uint),
) -> CompileError {
    // SAFETY: the caller upholds this function's `# Safety` section.
    let (error, site) = unsafe {
        (call.ok_or_notice(arguments::lossy_text(error, "the error")), arguments::site(file, line))
    };
    // Error messages in C often end with a line break.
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
) -> CallResult<()> {
    end_step(call, step, ir, || {
        // SAFETY: `shaderdump.h` requires valid pointers of the caller.
        ScopeExit::Failed(unsafe { compile_error(call, error, None, (file, line)) })
    })
}

pub unsafe fn unwind(call: &Call, sh: Handle) -> CallResult<()> {
    with_shader(call, sh, (), |unit| {
        let is_ours = |step: &OpenStep| step.is_here_in(&unit);
        close_left_steps(with_table(|table| table.take_steps(is_ours)));
        Ok(())
    })
}

/// Keeps the passes that are open in `unit`, in its parts or in its whole shader from reading their IR
/// when they close. A pass that fails may free its IR and return, and the macro around it then hands
/// over the stale pointer. Passes on other threads count too, since a pass may leave its work to one.
fn withhold_open_irs(unit: &Arc<Unit>) {
    with_table(|table| {
        for step in &table.steps {
            let is_related = unit.holds(&step.unit) || step.unit.holds(unit);
            if let (true, StepScope::Pass(scope)) = (is_related, &step.scope) {
                scope.withhold_ir();
            }
        }
    });
}
