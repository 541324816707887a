//! Reads Vulkan's arrays, strings and `pNext` chains. Nothing here writes to them.

use ash::vk::{self, TaggedStructure};
use std::ffi::{CStr, c_char, c_void};

/// Returns an array as a slice. Vulkan lets `first` be any pointer if `count` is 0.
///
/// # Safety
/// Unless `count` is 0 or `first` is null, `first` points to `count` items that live for `'a`.
pub(crate) unsafe fn items<'a, T>(first: *const T, count: impl TryInto<usize>) -> &'a [T] {
    match count.try_into() {
        // SAFETY: by this function's contract.
        Ok(count) if count > 0 && !first.is_null() => unsafe {
            std::slice::from_raw_parts(first, count)
        },
        _ => &[],
    }
}

/// Copies a C string. A null pointer gives an empty string.
///
/// # Safety
/// `text` is null or a C string.
pub(crate) unsafe fn text(text: *const c_char) -> String {
    if text.is_null() {
        return String::new();
    }
    // SAFETY: by this function's contract.
    unsafe { CStr::from_ptr(text) }.to_string_lossy().into_owned()
}

/// Returns the header of each structure in a chain.
///
/// # Safety
/// `next` is a `pNext` chain that lasts for `'a`.
pub(crate) unsafe fn links<'a>(
    next: *const c_void,
) -> impl Iterator<Item = &'a vk::BaseInStructure<'a>> {
    // SAFETY: by this function's contract. Every structure in a chain starts with this header.
    unsafe {
        std::iter::successors(next.cast::<vk::BaseInStructure<'a>>().as_ref(), |it| {
            it.p_next.as_ref()
        })
    }
}

/// Returns the first structure of type `T` in a chain.
///
/// # Safety
/// As for [`links`].
pub(crate) unsafe fn find<'a, T: TaggedStructure>(mut next: *const c_void) -> Option<&'a T> {
    // SAFETY: by this function's contract. A structure's `s_type` says which type it has.
    unsafe {
        while let Some(link) = next.cast::<vk::BaseInStructure<'a>>().as_ref() {
            if link.s_type == T::STRUCTURE_TYPE {
                return next.cast::<T>().as_ref();
            }
            next = link.p_next.cast();
        }
    }
    None
}
