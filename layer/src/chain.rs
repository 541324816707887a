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

/// Returns the address and the type of each structure in a chain.
///
/// # Safety
/// `next` is a `pNext` chain that outlives the iterator.
pub(crate) unsafe fn links(
    mut next: *const c_void,
) -> impl Iterator<Item = (*const c_void, vk::StructureType)> {
    std::iter::from_fn(move || {
        // SAFETY: by this function's contract. Every structure in a chain starts with this header.
        let header = unsafe { next.cast::<vk::BaseInStructure<'_>>().as_ref() }?;
        Some((std::mem::replace(&mut next, header.p_next.cast()), header.s_type))
    })
}

/// Returns the first structure of type `T` in a chain.
///
/// # Safety
/// `next` is a `pNext` chain that lasts for `'a`.
pub(crate) unsafe fn find<'a, T: TaggedStructure>(next: *const c_void) -> Option<&'a T> {
    // SAFETY: by this function's contract. A structure's `s_type` says which type it has.
    unsafe {
        links(next).find(|(_, s_type)| *s_type == T::STRUCTURE_TYPE).map(|(at, _)| &*at.cast())
    }
}
