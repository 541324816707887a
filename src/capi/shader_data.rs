//! The C functions that pass data to and from one shader. The host hands over dumps, attachments,
//! messages and numbers, and reads flags, options, folders and overrides.

use super::abi::{Declaration, Handle, Printer, Text, c_void};
use super::arguments::{self, CallError, CallResult};
use super::boundary::Call;
use super::printer::CIr;
use super::table::{with_shader, with_table};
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
unsafe fn dump_type(unit: &Unit, name: Text) -> CallResult<DumpType> {
    // SAFETY: the caller upholds this function's `# Safety` section.
    Ok(unit.catalog().dump_type(&unsafe { arguments::lossy_text(name, "the dump type") }?)?)
}

/// Reads a label and an artifact from C's arguments, and passes them to `take`.
///
/// # Safety
/// `label` and `extension` are null or C strings, and `data` is null or holds `size` bytes.
unsafe fn with_artifact(
    (label, extension): (Text, Text),
    (data, size): (*const c_void, usize),
    take: impl FnOnce(&str, Artifact<'_>),
) -> CallResult<()> {
    // SAFETY: the caller upholds this function's `# Safety` section.
    let (label, extension, data) = unsafe {
        let label = arguments::lossy_text(label, "the label")?;
        (label, arguments::lossy_text(extension, "the extension")?, arguments::data(data, size)?)
    };
    take(&label, arguments::artifact(&extension, data));
    Ok(())
}

pub unsafe fn wants(call: &Call, sh: Handle, ty: Text) -> CallResult<bool> {
    with_shader(call, sh, false, |unit| {
        // SAFETY: `shaderdump.h` requires valid pointers of the caller.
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
) -> CallResult<()> {
    // SAFETY: `shaderdump.h` requires valid pointers of the caller.
    with_shader(call, sh, (), |unit| unsafe {
        let (ty, shader) = (dump_type(&unit, ty)?, Shader::new(Some(unit)));
        with_artifact((label, extension), (data, size), |label, it| shader.dump(ty, label, it))
    })
}

pub unsafe fn dump_ir(
    call: &Call,
    sh: Handle,
    printer: *const Printer,
    ty: Text,
    label: Text,
    ir: *const c_void,
) -> CallResult<()> {
    with_shader(call, sh, (), |unit| {
        // SAFETY: `shaderdump.h` requires valid pointers of the caller.
        let (ty, label, ir) = unsafe {
            (
                dump_type(&unit, ty)?,
                arguments::lossy_text(label, "the label")?,
                CIr::new(printer, ir)?,
            )
        };
        unit.dump_ir(ty, &label, ir.as_ir_ref());
        Ok(())
    })
}

pub unsafe fn wants_attachments(call: &Call, sh: Handle) -> CallResult<bool> {
    with_shader(call, sh, false, |unit| Ok(unit.keeps_attachments()))
}

pub unsafe fn attach(
    call: &Call,
    sh: Handle,
    label: Text,
    extension: Text,
    data: *const c_void,
    size: usize,
) -> CallResult<()> {
    with_shader(call, sh, (), |unit| {
        let shader = Shader::new(Some(unit));
        // SAFETY: `shaderdump.h` requires valid pointers of the caller.
        unsafe {
            with_artifact((label, extension), (data, size), |label, it| shader.attach(label, it))
        }
    })
}

pub unsafe fn message(call: &Call, sh: Handle, is_warning: bool, text: Text) -> CallResult<()> {
    with_shader(call, sh, (), |unit| {
        // SAFETY: `shaderdump.h` requires valid pointers of the caller.
        let text = unsafe { arguments::lossy_text(text, "the text") }?;
        Shader::new(Some(unit)).message_with(is_warning, || text.into_owned());
        Ok(())
    })
}

pub unsafe fn wants_numbers(call: &Call, sh: Handle, are_metrics: bool) -> CallResult<bool> {
    let kind = if are_metrics { CounterKind::Metric } else { CounterKind::Counter };
    with_shader(call, sh, false, |unit| Ok(unit.counts(kind)))
}

pub unsafe fn count(
    call: &Call,
    sh: Handle,
    is_metric: bool,
    name: Text,
    value: f64,
) -> CallResult<()> {
    with_shader(call, sh, (), |unit| {
        // SAFETY: `shaderdump.h` requires valid pointers of the caller.
        let name = unsafe { arguments::lossy_text(name, "the name") }?;
        Shader::new(Some(unit)).count_with(is_metric, |count| count(&name, value));
        Ok(())
    })
}

fn keep_copy(unit: &Arc<Unit>, text: &OsStr) -> Text {
    with_table(|table| table.keep_copy(unit, text.as_encoded_bytes())).cast()
}

pub unsafe fn flag(call: &Call, sh: Handle, name: Text) -> CallResult<bool> {
    with_shader(call, sh, false, |unit| {
        // SAFETY: `shaderdump.h` requires valid pointers of the caller.
        let flag = unit.catalog().flag(&unsafe { arguments::lossy_text(name, "the flag") }?)?;
        Ok(Shader::new(Some(unit)).flag(flag))
    })
}

/// Calls `read` on the option's value, if the option was set. Any error becomes a notice and
/// `None`, so that the compiler goes on with its default.
///
/// # Safety
/// `option.name` is null or a C string.
unsafe fn option_value<T>(
    call: &Call,
    sh: Handle,
    option: &Declaration,
    read: impl FnOnce(&Arc<Unit>, &OsStr) -> CallResult<T>,
) -> Option<T> {
    let value = with_shader(call, sh, None, |unit| {
        // SAFETY: the caller upholds this function's `# Safety` section.
        let name = unsafe { arguments::lossy_text(option.name, "the option's name") }?;
        let value = unit.settings().options.0.get(unit.catalog().option(&name)?.name());
        let Some(value) = value else { return Ok(None) };
        read(&unit, value).map(Some)
    });
    call.ok_or_notice(value).flatten()
}

pub unsafe fn number_option(
    call: &Call,
    sh: Handle,
    option: *const Declaration,
) -> CallResult<i64> {
    let number = |_: &Arc<Unit>, value: &OsStr| {
        Ok(i64::parse(value).or_else(|error| bool::parse(value).map(i64::from).or(Err(error)))?)
    };
    // SAFETY: `shaderdump.h` requires valid pointers of the caller.
    unsafe {
        let option = arguments::copy_of(option, "the option")?;
        Ok(option_value(call, sh, &option, number).unwrap_or(option.default_number))
    }
}

pub unsafe fn text_option(call: &Call, sh: Handle, option: *const Declaration) -> CallResult<Text> {
    // SAFETY: `shaderdump.h` requires valid pointers of the caller.
    unsafe {
        let option = arguments::copy_of(option, "the option")?;
        let text = option_value(call, sh, &option, |unit, value| Ok(keep_copy(unit, value)));
        Ok(text.unwrap_or(option.default_text))
    }
}

pub unsafe fn shader_cache_key(call: &Call, sh: Handle) -> CallResult<u64> {
    with_shader(call, sh, 0, |unit| Ok(Shader::new(Some(unit)).cache_key()))
}

fn path_of(call: &Call, sh: Handle, find: fn(&Shader) -> Option<PathBuf>) -> CallResult<Text> {
    with_shader(call, sh, null(), |unit| {
        let Some(path) = find(&Shader::new(Some(unit.clone()))) else { return Ok(null()) };
        Ok(keep_copy(&unit, path.as_os_str()))
    })
}

pub unsafe fn folder(call: &Call, sh: Handle) -> CallResult<Text> {
    path_of(call, sh, Shader::folder)
}

pub unsafe fn failure_folder(call: &Call, sh: Handle) -> CallResult<Text> {
    path_of(call, sh, Shader::failure_folder)
}

/// # Safety
/// `label` and `extension` are null or C strings.
unsafe fn take_override(
    unit: &Unit,
    (label, extension): (Text, Text),
    form: impl FnOnce(&str) -> OverrideForm,
) -> CallResult<Option<Vec<u8>>> {
    // SAFETY: the caller upholds this function's `# Safety` section.
    let (label, extension) = unsafe {
        (
            arguments::lossy_text(label, "the label")?,
            arguments::lossy_text(extension, "the extension")?,
        )
    };
    Ok(unit.take_override(&label, &extension, form(&extension)))
}

pub unsafe fn override_data(
    call: &Call,
    sh: Handle,
    label: Text,
    extension: Text,
    size: *mut usize,
) -> CallResult<*const c_void> {
    let form = |it: &str| if it == "spv" { OverrideForm::Words } else { OverrideForm::Bytes };
    with_shader(call, sh, null(), |unit| {
        if size.is_null() {
            return Err(CallError::null("the place for the size"));
        }
        // SAFETY: `shaderdump.h` requires valid pointers of the caller.
        unsafe {
            let Some(bytes) = take_override(&unit, (label, extension), form)? else {
                return Ok(null());
            };
            arguments::write_result(size, bytes.len())?;
            Ok(with_table(|table| table.keep_copy(&unit, &bytes)))
        }
    })
}

pub unsafe fn override_text(
    call: &Call,
    sh: Handle,
    label: Text,
    extension: Text,
) -> CallResult<Text> {
    with_shader(call, sh, null(), |unit| {
        // SAFETY: `shaderdump.h` requires valid pointers of the caller.
        let text = unsafe { take_override(&unit, (label, extension), |_| OverrideForm::Text) }?;
        let Some(text) = text else { return Ok(null()) };
        Ok(with_table(|table| table.keep_copy(&unit, &text)).cast())
    })
}
