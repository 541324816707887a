//! What a compile hands over: dumps, attachments, messages and numbers.

use super::abi::{Declaration, Handle, Printer, Text, c_void};
use super::arguments::{self, Checked, Refusal};
use super::boundary::Call;
use super::printer::CIr;
use super::table::{on_shader, with_table};
use crate::catalog::{DumpType, OptionValue};
use crate::compile::{Artifact, OverrideForm, Unit};
use crate::shader::Shader;
use crate::stats::CounterKind;
use std::ffi::OsStr;
use std::path::PathBuf;
use std::ptr::null;
use std::sync::Arc;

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

fn lend_out(unit: &Arc<Unit>, text: &OsStr) -> Text {
    with_table(|table| table.lend_out(unit, text.as_encoded_bytes())).cast()
}

pub unsafe fn flag(call: &Call, sh: Handle, name: Text) -> Checked<bool> {
    on_shader(call, sh, false, |unit| {
        // SAFETY: by the header's contract.
        let flag = unit.catalog().flag(&unsafe { arguments::words(name, "the flag") }?)?;
        Ok(Shader::new(Some(unit)).flag(flag))
    })
}

/// What `read` makes of the option, if that was set. A mistake gets a notice and gives `None`, so
/// that the compiler goes on with its default.
///
/// # Safety
/// `option` is a declaration.
unsafe fn option_value<T>(
    call: &Call,
    sh: Handle,
    option: &Declaration,
    read: impl FnOnce(&Arc<Unit>, &OsStr) -> Checked<T>,
) -> Option<T> {
    let value = on_shader(call, sh, None, |unit| {
        // SAFETY: by this function's contract.
        let name = unsafe { arguments::words(option.name, "the option's name") }?;
        let value = unit.settings().options.0.get(unit.catalog().option(&name)?.name());
        value.map(|value| read(&unit, value)).transpose()
    });
    call.spare(value).flatten()
}

pub unsafe fn number_option(call: &Call, sh: Handle, option: *const Declaration) -> Checked<i64> {
    let number = |_: &Arc<Unit>, value: &OsStr| {
        Ok(i64::parse(value).or_else(|error| bool::parse(value).map(i64::from).or(Err(error)))?)
    };
    // SAFETY: by the header's contract.
    unsafe {
        let option = arguments::copy_of(option, "the option")?;
        Ok(option_value(call, sh, &option, number).unwrap_or(option.default_number))
    }
}

pub unsafe fn text_option(call: &Call, sh: Handle, option: *const Declaration) -> Checked<Text> {
    // SAFETY: by the header's contract.
    unsafe {
        let option = arguments::copy_of(option, "the option")?;
        let text = option_value(call, sh, &option, |unit, value| Ok(lend_out(unit, value)));
        Ok(text.unwrap_or(option.default_text))
    }
}

pub unsafe fn shader_cache_key(call: &Call, sh: Handle) -> Checked<u64> {
    on_shader(call, sh, 0, |unit| Ok(Shader::new(Some(unit)).cache_key()))
}

fn path_of(call: &Call, sh: Handle, find: fn(&Shader) -> Option<PathBuf>) -> Checked<Text> {
    on_shader(call, sh, null(), |unit| {
        let path = find(&Shader::new(Some(unit.clone())));
        Ok(path.map_or(null(), |path| lend_out(&unit, path.as_os_str())))
    })
}

pub unsafe fn folder(call: &Call, sh: Handle) -> Checked<Text> {
    path_of(call, sh, Shader::folder)
}

pub unsafe fn failure_folder(call: &Call, sh: Handle) -> Checked<Text> {
    path_of(call, sh, Shader::failure_folder)
}

/// # Safety
/// `label` and `extension` are null or C strings.
unsafe fn take_override(
    unit: &Unit,
    (label, extension): (Text, Text),
    form: impl FnOnce(&str) -> OverrideForm,
) -> Checked<Option<Vec<u8>>> {
    // SAFETY: by this function's contract.
    let (label, extension) = unsafe {
        (arguments::words(label, "the label")?, arguments::words(extension, "the extension")?)
    };
    Ok(unit.take_override(&label, &extension, form(&extension)))
}

pub unsafe fn override_data(
    call: &Call,
    sh: Handle,
    label: Text,
    extension: Text,
    size: *mut usize,
) -> Checked<*const c_void> {
    let form = |it: &str| if it == "spv" { OverrideForm::Words } else { OverrideForm::Bytes };
    on_shader(call, sh, null(), |unit| {
        if size.is_null() {
            return Err(Refusal::null("the place for the size"));
        }
        // SAFETY: by the header's contract.
        unsafe {
            let Some(bytes) = take_override(&unit, (label, extension), form)? else {
                return Ok(null());
            };
            arguments::put(size, bytes.len())?;
            Ok(with_table(|table| table.lend_out(&unit, &bytes)))
        }
    })
}

pub unsafe fn override_text(
    call: &Call,
    sh: Handle,
    label: Text,
    extension: Text,
) -> Checked<Text> {
    on_shader(call, sh, null(), |unit| {
        // SAFETY: by the header's contract.
        let text = unsafe { take_override(&unit, (label, extension), |_| OverrideForm::Text) }?;
        Ok(text.map_or(null(), |text| with_table(|table| table.lend_out(&unit, &text)).cast()))
    })
}
