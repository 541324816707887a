//! Reads the pointers that C passes, and refuses those that can be seen to be wrong.

use super::abi::{FlagAddress, Growing, Status, Text, c_char, c_uint, c_void};
use crate::catalog::{SettingError, SettingErrorKind};
use crate::compile::{Artifact, Site, bytes, text};
use std::borrow::Cow;
use std::ffi::{CStr, OsStr};
use std::sync::atomic::{AtomicBool, AtomicPtr, Ordering::Relaxed};

/// Why a call, or one of its arguments, was not taken.
pub struct Refusal {
    pub(super) status: Status,
    pub(super) cause: String,
}

pub(super) type Checked<T> = Result<T, Refusal>;

impl Refusal {
    pub(super) fn null(what: &str) -> Self {
        Self { status: Status::NULL_ARGUMENT, cause: format!("{what} is null") }
    }

    pub(super) fn bad(cause: impl Into<String>) -> Self {
        Self { status: Status::BAD_VALUE, cause: cause.into() }
    }
}

impl From<SettingError> for Refusal {
    fn from(error: SettingError) -> Self {
        let status = match error.kind() {
            SettingErrorKind::UnknownName => Status::UNKNOWN_NAME,
            SettingErrorKind::BadValue => Status::BAD_VALUE,
            SettingErrorKind::Stripped => Status::STRIPPED,
        };
        Self { status, cause: error.to_string() }
    }
}

/// # Safety
/// `text` is null, or a C string that lasts for `'a`.
unsafe fn c_text<'a>(text: Text, what: &str) -> Checked<&'a CStr> {
    // SAFETY: by this function's contract.
    (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) }).ok_or_else(|| Refusal::null(what))
}

/// A name or a message. Bytes that are not UTF-8 are replaced, so that nothing is lost over them.
///
/// # Safety
/// As for [`c_text`].
pub(super) unsafe fn words<'a>(text: Text, what: &str) -> Checked<Cow<'a, str>> {
    // SAFETY: by this function's contract.
    Ok(unsafe { c_text(text, what) }?.to_string_lossy())
}

/// A value that may be a path: any bytes on Unix, and UTF-8 elsewhere.
///
/// # Safety
/// As for [`c_text`].
pub(super) unsafe fn os_text<'a>(text: Text, what: &str) -> Checked<&'a OsStr> {
    // SAFETY: by this function's contract.
    let text = unsafe { c_text(text, what) }?;
    #[cfg(unix)]
    return Ok(std::os::unix::ffi::OsStrExt::from_bytes(text.to_bytes()));
    #[cfg(not(unix))]
    return text.to_str().map(OsStr::new).map_err(|_| Refusal::bad(format!("{what} is not UTF-8")));
}

/// # Safety
/// `data` is null, or `size` bytes that last for `'a`.
pub(super) unsafe fn data<'a>(data: *const c_void, size: usize) -> Checked<&'a [u8]> {
    match size {
        0 => Ok(&[]),
        _ if data.is_null() => Err(Refusal::null("the data")),
        _ if isize::try_from(size).is_err() => Err(Refusal::bad("the size is negative")),
        // SAFETY: by this function's contract.
        _ => Ok(unsafe { std::slice::from_raw_parts(data.cast(), size) }),
    }
}

/// C has one type for text and binary data. Text is what Rust's `text()` would take, less NUL.
pub(super) fn artifact<'a>(extension: &'a str, data: &'a [u8]) -> Artifact<'a> {
    match str::from_utf8(data) {
        Ok(content) if extension != "spv" && !data.contains(&0) => text(extension, content),
        _ => bytes(extension, data),
    }
}

/// A null file is a host that does not know.
///
/// # Safety
/// As for [`c_text`].
pub(super) unsafe fn site(file: Text, line: c_uint) -> Site {
    // SAFETY: by this function's contract.
    let file = unsafe { words(file, "") }.map_or("(unknown)".into(), |it| it.into_owned().into());
    Site { file, line }
}

/// The items of a list that ends with null.
///
/// # Safety
/// `list` is such a list, and lasts as long as the iterator.
pub(super) unsafe fn until_null<T>(list: *const *const T) -> impl Iterator<Item = *const T> {
    // SAFETY: by this function's contract, and since no item after the null is read.
    (0..).map(move |at| unsafe { *list.add(at) }).take_while(|item| !item.is_null())
}

pub(super) fn check_size(size: usize, first_size: usize, what: &str) -> Checked<()> {
    let cause = || format!("{what} has the size {size}; fill it in with its macro");
    (size >= first_size).then_some(()).ok_or_else(|| Refusal::bad(cause()))
}

/// Fields that an older header lacked are zero, and those that only a newer one has are ignored.
///
/// # Safety
/// `given` is null, or as long as its first field says.
pub(super) unsafe fn copy_of<T: Growing>(given: *const T, what: &str) -> Checked<T> {
    // SAFETY: by the contracts of this function and of `Growing`.
    unsafe {
        let size = *given.cast::<usize>().as_ref().ok_or_else(|| Refusal::null(what))?;
        check_size(size, T::FIRST_SIZE, what)?;
        let mut copy: T = std::mem::zeroed();
        given.cast::<u8>().copy_to((&raw mut copy).cast(), size.min(size_of::<T>()));
        Ok(copy)
    }
}

/// # Safety
/// `place` is null, or may be written.
pub(super) unsafe fn put<T>(place: *mut T, value: T) -> Checked<()> {
    if place.is_null() {
        return Err(Refusal::null("the place for the result"));
    }
    // SAFETY: by this function's contract.
    unsafe { place.write(value) };
    Ok(())
}

/// Lets the header test `flag` from now on, without a call.
///
/// # Safety
/// `place` may be written, and is read only atomically.
pub(super) unsafe fn publish(flag: &'static AtomicBool, place: *mut FlagAddress) {
    // SAFETY: by this function's contract.
    let place = unsafe { AtomicPtr::<c_char>::from_ptr(place.cast()) };
    // A store on every call would move the cache line between threads.
    if place.load(Relaxed) != flag.as_ptr().cast() {
        place.store(flag.as_ptr().cast(), Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[repr(C)]
    #[derive(Clone, Copy, Debug, PartialEq)]
    struct Grown([usize; 3]);

    // SAFETY: it holds only numbers.
    unsafe impl Growing for Grown {
        const FIRST_SIZE: usize = 2 * size_of::<usize>();
    }

    #[test]
    fn a_struct_of_an_older_or_a_newer_header_is_read_as_far_as_both_know_it() {
        let word = size_of::<usize>();
        // SAFETY: each is at least as long as it says.
        let read =
            |given: [usize; 4]| unsafe { copy_of::<Grown>(given.as_ptr().cast(), "it") }.ok();
        assert_eq!(read([2 * word, 7, 8, 9]), Some(Grown([2 * word, 7, 0])));
        assert_eq!(read([4 * word, 7, 8, 9]), Some(Grown([4 * word, 7, 8])));
        assert_eq!(read([word, 7, 8, 9]), None);
    }
}
