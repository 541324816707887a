//! Turns the pointers that C passes into Rust values, and refuses those that are visibly wrong. A
//! parameter `what` names the argument in the error message.

use super::abi::{Extensible, FlagAddress, Status, Text, c_char, c_uint, c_void};
use crate::catalog::{SettingError, SettingErrorKind};
use crate::compile::{Artifact, Site, StepCall, bytes, text};
use std::borrow::Cow;
use std::ffi::{CStr, OsStr};
use std::sync::atomic::{AtomicBool, AtomicPtr, Ordering::Relaxed};

const UNKNOWN_FILE: &str = "(unknown)";

/// The reason why a call, or one of its arguments, was refused.
pub struct CallError {
    pub(super) status: Status,
    pub(super) cause: String,
}

pub(super) type CallResult<T> = Result<T, CallError>;

impl CallError {
    pub(super) fn null(what: &str) -> Self {
        Self { status: Status::NULL_ARGUMENT, cause: format!("{what} is null") }
    }

    pub(super) fn bad(cause: impl Into<String>) -> Self {
        Self { status: Status::BAD_VALUE, cause: cause.into() }
    }
}

impl From<SettingError> for CallError {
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
unsafe fn c_text<'a>(text: Text, what: &str) -> CallResult<&'a CStr> {
    if text.is_null() {
        return Err(CallError::null(what));
    }
    // SAFETY: the caller upholds this function's `# Safety` section.
    Ok(unsafe { CStr::from_ptr(text) })
}

/// Reads a name or a message. Bytes that are not UTF-8 are replaced rather than refused, so that
/// they cannot cause a failure to be lost.
///
/// # Safety
/// As for [`c_text`].
pub(super) unsafe fn lossy_text<'a>(text: Text, what: &str) -> CallResult<Cow<'a, str>> {
    // SAFETY: the caller upholds this function's `# Safety` section.
    Ok(unsafe { c_text(text, what) }?.to_string_lossy())
}

/// Reads a value that may be a path. It may hold any bytes on Unix, and must be UTF-8 elsewhere.
///
/// # Safety
/// As for [`c_text`].
pub(super) unsafe fn os_text<'a>(text: Text, what: &str) -> CallResult<&'a OsStr> {
    // SAFETY: the caller upholds this function's `# Safety` section.
    let text = unsafe { c_text(text, what) }?;
    #[cfg(unix)]
    return Ok(std::os::unix::ffi::OsStrExt::from_bytes(text.to_bytes()));
    #[cfg(not(unix))]
    return text
        .to_str()
        .map(OsStr::new)
        .map_err(|_| CallError::bad(format!("{what} is not UTF-8")));
}

/// # Safety
/// `data` is null, or `size` bytes that last for `'a`.
pub(super) unsafe fn data<'a>(data: *const c_void, size: usize) -> CallResult<&'a [u8]> {
    match size {
        0 => Ok(&[]),
        _ if data.is_null() => Err(CallError::null("the data")),
        _ if isize::try_from(size).is_err() => Err(CallError::bad("the size is negative")),
        // SAFETY: the caller upholds this function's `# Safety` section.
        _ => Ok(unsafe { std::slice::from_raw_parts(data.cast(), size) }),
    }
}

/// Decides whether `data` is text or binary, since C passes both alike. It is text if it is UTF-8,
/// contains no NUL and is not SPIR-V.
pub(super) fn artifact<'a>(extension: &'a str, data: &'a [u8]) -> Artifact<'a> {
    match str::from_utf8(data) {
        Ok(content) if extension != "spv" && !data.contains(&0) => text(extension, content),
        _ => bytes(extension, data),
    }
}

/// Reads the location of a call. A host that does not know the file passes null.
///
/// # Safety
/// As for [`c_text`].
pub(super) unsafe fn site(file: Text, line: c_uint) -> Site {
    // SAFETY: the caller upholds this function's `# Safety` section.
    let file =
        unsafe { lossy_text(file, "") }.map_or(UNKNOWN_FILE.into(), |it| it.into_owned().into());
    Site { file, line }
}

/// Reads the name and the location of a step, which has no extension yet.
///
/// # Safety
/// As for [`c_text`].
pub(super) unsafe fn step_call<'a>(
    name: Text,
    file: Text,
    line: c_uint,
) -> CallResult<StepCall<'a>> {
    // SAFETY: the caller upholds this function's `# Safety` section.
    let (name, file) = unsafe { (c_text(name, "the name")?, c_text(file, "")) };
    let file = file.map_or(UNKNOWN_FILE.as_bytes(), CStr::to_bytes);
    Ok(StepCall { name: name.to_bytes(), extension: None, file, line })
}

/// Iterates over a list of pointers that ends with a null pointer.
///
/// # Safety
/// `list` is such a list, and lasts as long as the iterator.
pub(super) unsafe fn until_null<T>(list: *const *const T) -> impl Iterator<Item = *const T> {
    // SAFETY: the caller passes such a list, and no item after the null is read.
    (0..).map(move |at| unsafe { *list.add(at) }).take_while(|item| !item.is_null())
}

pub(super) fn check_size(size: usize, first_size: usize, what: &str) -> CallResult<()> {
    if size < first_size {
        return Err(CallError::bad(format!(
            "{what} has the size {size}; fill it in with its macro"
        )));
    }
    Ok(())
}

/// Copies a struct that C may have compiled against another version of the header. Fields that an
/// older header lacks become zero, and fields that only a newer header has are ignored.
///
/// # Safety
/// `given` is null, or as long as its first field says.
pub(super) unsafe fn copy_of<T: Extensible>(given: *const T, what: &str) -> CallResult<T> {
    // SAFETY: by the contracts of this function and of `Extensible`.
    unsafe {
        let size = *given.cast::<usize>().as_ref().ok_or_else(|| CallError::null(what))?;
        check_size(size, T::FIRST_SIZE, what)?;
        let mut copy: T = std::mem::zeroed();
        given.cast::<u8>().copy_to((&raw mut copy).cast(), size.min(size_of::<T>()));
        Ok(copy)
    }
}

/// # Safety
/// `place` is null, or may be written.
pub(super) unsafe fn write_result<T>(place: *mut T, value: T) -> CallResult<()> {
    if place.is_null() {
        return Err(CallError::null("the place for the result"));
    }
    // SAFETY: the caller upholds this function's `# Safety` section.
    unsafe { place.write(value) };
    Ok(())
}

/// Stores the address of `flag` in `place`, so that the header can test the flag without a call.
///
/// # Safety
/// `place` may be written, and is read only atomically.
pub(super) unsafe fn publish_flag(flag: &'static AtomicBool, place: *mut FlagAddress) {
    // SAFETY: the caller upholds this function's `# Safety` section.
    let place = unsafe { AtomicPtr::<c_char>::from_ptr(place.cast()) };
    // Store only when needed, since a store on every call would move the cache line between
    // threads.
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
    unsafe impl Extensible for Grown {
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
