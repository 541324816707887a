//! What a compile hands over: dumps, attachments, messages and numbers.

use super::abi::{Handle, Printer, Text, c_void};
use super::arguments::{self, Checked};
use super::boundary::Call;
use super::printer::CIr;
use super::table::on_shader;
use crate::catalog::DumpType;
use crate::compile::{Artifact, Unit};
use crate::shader::Shader;
use crate::stats::CounterKind;

/// # Safety
/// `name` is null or a C string.
unsafe fn dump_type(unit: &Unit, name: Text) -> Checked<DumpType> {
    // SAFETY: by this function's contract.
    Ok(unit.catalog().dump_type(&unsafe { arguments::words(name, "the dump type") }?)?)
}

/// # Safety
/// `label` and `extension` are null or C strings, and `data` is null or holds `size` bytes.
unsafe fn hand_over(
    (label, extension): (Text, Text),
    (data, size): (*const c_void, usize),
    take: impl FnOnce(&str, Artifact<'_>),
) -> Checked<()> {
    // SAFETY: by this function's contract.
    let (label, extension, data) = unsafe {
        let label = arguments::words(label, "the label")?;
        (label, arguments::words(extension, "the extension")?, arguments::data(data, size)?)
    };
    take(&label, arguments::artifact(&extension, data));
    Ok(())
}

pub unsafe fn wants(call: &Call, sh: Handle, ty: Text) -> Checked<bool> {
    on_shader(call, sh, false, |unit| {
        // SAFETY: by the header's contract.
        let ty = unsafe { dump_type(&unit, ty) }?;
        Ok(Shader::new(Some(unit)).wants(ty))
    })
}

pub unsafe fn dump(
    call: &Call,
    sh: Handle,
    ty: Text,
    label: Text,
    extension: Text,
    data: *const c_void,
    size: usize,
) -> Checked<()> {
    // SAFETY: by the header's contract.
    on_shader(call, sh, (), |unit| unsafe {
        let (ty, shader) = (dump_type(&unit, ty)?, Shader::new(Some(unit)));
        hand_over((label, extension), (data, size), |label, it| shader.dump(ty, label, it))
    })
}

pub unsafe fn dump_ir(
    call: &Call,
    sh: Handle,
    printer: *const Printer,
    ty: Text,
    label: Text,
    ir: *const c_void,
) -> Checked<()> {
    on_shader(call, sh, (), |unit| {
        // SAFETY: by the header's contract.
        let (ty, label, ir) = unsafe {
            (dump_type(&unit, ty)?, arguments::words(label, "the label")?, CIr::new(printer, ir)?)
        };
        unit.dump_ir(ty, &label, ir.lent());
        Ok(())
    })
}

pub unsafe fn wants_attachments(call: &Call, sh: Handle) -> Checked<bool> {
    on_shader(call, sh, false, |unit| Ok(unit.keeps_attachments()))
}

pub unsafe fn attach(
    call: &Call,
    sh: Handle,
    label: Text,
    extension: Text,
    data: *const c_void,
    size: usize,
) -> Checked<()> {
    on_shader(call, sh, (), |unit| {
        let shader = Shader::new(Some(unit));
        // SAFETY: by the header's contract.
        unsafe { hand_over((label, extension), (data, size), |label, it| shader.attach(label, it)) }
    })
}

pub unsafe fn message(call: &Call, sh: Handle, is_warning: bool, text: Text) -> Checked<()> {
    on_shader(call, sh, (), |unit| {
        // SAFETY: by the header's contract.
        let text = unsafe { arguments::words(text, "the text") }?;
        Shader::new(Some(unit)).message_with(is_warning, || text.into_owned());
        Ok(())
    })
}

pub unsafe fn wants_numbers(call: &Call, sh: Handle, are_metrics: bool) -> Checked<bool> {
    let kind = if are_metrics { CounterKind::Metric } else { CounterKind::Counter };
    on_shader(call, sh, false, |unit| Ok(unit.counts(kind)))
}

pub unsafe fn count(
    call: &Call,
    sh: Handle,
    is_metric: bool,
    name: Text,
    value: f64,
) -> Checked<()> {
    on_shader(call, sh, (), |unit| {
        // SAFETY: by the header's contract.
        let name = unsafe { arguments::words(name, "the name") }?;
        Shader::new(Some(unit)).count_with(is_metric, |count| count(&name, value));
        Ok(())
    })
}
