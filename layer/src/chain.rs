//! Reads Vulkan's arrays, strings and `pNext` chains. It writes to none of them.

use ash::vk::{self, TaggedStructure};
use std::ffi::{CStr, c_char, c_void};

/// Vulkan lets the pointer of an empty array be anything.
///
/// # Safety
/// Unless `count` is 0 or `first` is null, there are that many items, which last for `'a`.
pub(crate) unsafe fn items<'a, T>(first: *const T, count: impl TryInto<usize>) -> &'a [T] {
    match count.try_into() {
        // SAFETY: by this function's contract.
        Ok(count) if count > 0 && !first.is_null() => unsafe {
            std::slice::from_raw_parts(first, count)
        },
        _ => &[],
    }
}

/// Null gives an empty text.
///
/// # Safety
/// `text` is null or a C string.
pub(crate) unsafe fn text(text: *const c_char) -> String {
    // SAFETY: by this function's contract.
    let text = (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) });
    text.unwrap_or_default().to_string_lossy().into_owned()
}

/// # Safety
/// `next` is a `pNext` chain that lasts for `'a`.
pub(crate) unsafe fn links<'a>(
    next: *const c_void,
) -> impl Iterator<Item = &'a vk::BaseInStructure<'a>> {
    // SAFETY: by this function's contract. Every structure in a chain starts alike.
    unsafe {
        std::iter::successors(next.cast::<vk::BaseInStructure<'a>>().as_ref(), |it| {
            it.p_next.as_ref()
        })
    }
}

/// # Safety
/// As for [`links`].
pub(crate) unsafe fn find<'a, T: TaggedStructure>(mut next: *const c_void) -> Option<&'a T> {
    // SAFETY: by this function's contract. A structure's tag says what it is.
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
