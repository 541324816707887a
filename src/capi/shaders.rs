//! Beginning, failing and ending a shader or a part.

use super::abi::{FlagAddress, Handle, HostRegistry, Offset, Printer, Text, c_uint, c_void};
use super::arguments::{self, Checked};
use super::boundary::{Answer, Call};
use super::printer::CIr;
use super::table::{is_known, on_shader, with_table};
use super::{declarations, steps};
use crate::compile::{self, CompileError, CompileRequest};
use std::fmt::Display;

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

fn end(call: &Call, sh: Handle, is_done: bool) -> Checked<()> {
    on_shader(call, sh, (), |unit| {
        let (_entries, open) = with_table(|table| -> Checked<_> {
            Ok((table.remove(&unit)?, table.take_steps(|_, step| unit.holds(&step.unit))))
        })?;
        if steps::leave(open) {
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
    end(call, sh, true)
}

pub unsafe fn drop(call: &Call, sh: Handle) -> Checked<()> {
    // The guard of a part may outlive its shader.
    if is_known(sh) { end(call, sh, false) } else { Ok(()) }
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
            (steps::compile_error(call, error, offset, (file, line)), given)
        };
        let of_open_step = steps::take_open_ir(&unit);
        let ir = given.or(of_open_step);
        unit.fail(compile_error, ir.as_ref().map(CIr::lent));
        Ok(())
    })
}
