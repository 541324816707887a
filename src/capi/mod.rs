//! A C interface to a registry's settings, for drivers that tools steer from outside.
//!
//! [`export_c_api!`](crate::export_c_api!) defines the functions that [`HEADER`] declares.
#![allow(unsafe_code)]

use crate::catalog::{DumpLoc, SettingError, SettingErrorKind};
use crate::gate::FULL;
use crate::registry::Registry;
use std::ffi::{CStr, OsStr, c_char, c_int, c_uint};

/// The text of `shaderdump.h`, for a build script to write out.
pub const HEADER: &str = include_str!("../../include/shaderdump.h");

/// Exports the functions of `shaderdump.h` from this crate, acting on one registry.
///
/// ```
/// static DUMPS: shaderdump::Registry = shaderdump::Registry::new("MYCC");
/// shaderdump::export_c_api!(in DUMPS, prefix = "mycc");   // mycc_set_option, ...
/// shaderdump::export_c_api!();                            // the default registry: shaderdump_set_option, ...
/// ```
///
/// A stripped build keeps the symbols, so that C programs still link. They return `SHADERDUMP_STRIPPED`.
#[macro_export]
macro_rules! export_c_api {
    () => {
        $crate::export_c_api!(in *$crate::registry());
    };
    (in $registry:expr) => {
        $crate::export_c_api!(in $registry, prefix = "shaderdump");
    };
    (in $registry:expr, prefix = $prefix:literal) => {
        $crate::export_c_api!(@ $registry, $prefix, set_option, name: *const ::core::ffi::c_char, value: *const ::core::ffi::c_char);
        $crate::export_c_api!(@ $registry, $prefix, set_flag, name: *const ::core::ffi::c_char, on: ::core::ffi::c_int);
        $crate::export_c_api!(@ $registry, $prefix, set_dump_location, name: *const ::core::ffi::c_char, location: ::core::ffi::c_uint);
        $crate::export_c_api!(@ $registry, $prefix, set_corpus, name: *const ::core::ffi::c_char);
        $crate::export_c_api!(@ $registry, $prefix, set_output_folder, path: *const ::core::ffi::c_char);
    };
    (@ $registry:expr, $prefix:literal, $function:ident, $($argument:ident: $ty:ty),*) => {
        const _: () = {
            #[unsafe(export_name = concat!($prefix, "_", stringify!($function)))]
            unsafe extern "C" fn $function($($argument: $ty),*) -> ::core::ffi::c_int {
                let registry: &$crate::Registry = &$registry;
                // SAFETY: the header asks the same of the caller as this function does.
                unsafe { $crate::capi::calls::$function(registry, $($argument),*) }
            }
        };
    };
}

/// The codes of `shaderdump.h`.
#[derive(Clone, Copy)]
enum Refusal {
    NullArgument = 1,
    UnknownName = 2,
    BadValue = 3,
    Stripped = 4,
}

impl From<SettingError> for Refusal {
    fn from(error: SettingError) -> Self {
        match error.kind() {
            SettingErrorKind::UnknownName => Self::UnknownName,
            SettingErrorKind::BadValue => Self::BadValue,
            SettingErrorKind::Stripped => Self::Stripped,
        }
    }
}

#[inline(always)]
fn status(call: impl FnOnce() -> Result<(), Refusal>) -> c_int {
    let result = if FULL { call() } else { Err(Refusal::Stripped) };
    result.map_or_else(|refusal| refusal as c_int, |()| 0)
}

/// Any bytes on Unix, and UTF-8 elsewhere.
///
/// # Safety
/// `text` is null, or a C string that lasts for `'a`.
unsafe fn os_text<'a>(text: *const c_char) -> Result<&'a OsStr, Refusal> {
    if text.is_null() {
        return Err(Refusal::NullArgument);
    }
    // SAFETY: by this function's contract.
    let text = unsafe { CStr::from_ptr(text) };
    #[cfg(unix)]
    return Ok(std::os::unix::ffi::OsStrExt::from_bytes(text.to_bytes()));
    #[cfg(not(unix))]
    return text.to_str().map(OsStr::new).map_err(|_| Refusal::BadValue);
}

fn name(text: &OsStr) -> Result<&str, Refusal> {
    text.to_str().ok_or(Refusal::UnknownName)
}

/// What the exported functions call.
///
/// # Safety
/// Each pointer is null, or a C string that lasts for the call.
#[doc(hidden)]
#[allow(clippy::missing_safety_doc)]
pub mod calls {
    use super::*;

    #[inline(always)]
    pub unsafe fn set_option(
        registry: &Registry,
        option: *const c_char,
        value: *const c_char,
    ) -> c_int {
        // SAFETY: by this module's contract.
        status(|| unsafe { Ok(registry.set_option(name(os_text(option)?)?, os_text(value)?)?) })
    }

    #[inline(always)]
    pub unsafe fn set_flag(registry: &Registry, flag: *const c_char, on: c_int) -> c_int {
        status(|| {
            // SAFETY: by this module's contract.
            registry.set_flag(registry.find_flag(name(unsafe { os_text(flag) }?)?)?, on != 0);
            Ok(())
        })
    }

    #[inline(always)]
    pub unsafe fn set_dump_location(
        registry: &Registry,
        ty: *const c_char,
        location: c_uint,
    ) -> c_int {
        status(|| {
            // SAFETY: by this module's contract.
            let ty = registry.find_dump_type(name(unsafe { os_text(ty) }?)?)?;
            let location = u8::try_from(location).ok().and_then(DumpLoc::from_bits);
            registry.set_dump_location(ty, location.ok_or(Refusal::BadValue)?);
            Ok(())
        })
    }

    #[inline(always)]
    pub unsafe fn set_corpus(registry: &Registry, corpus: *const c_char) -> c_int {
        status(|| {
            // SAFETY: by this module's contract.
            registry.set_corpus(unsafe { os_text(corpus) }?.to_str().ok_or(Refusal::BadValue)?);
            Ok(())
        })
    }

    #[inline(always)]
    pub unsafe fn set_output_folder(registry: &Registry, path: *const c_char) -> c_int {
        status(|| {
            // SAFETY: by this module's contract.
            registry.set_output_folder(unsafe { os_text(path) }?);
            Ok(())
        })
    }
}
