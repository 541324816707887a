//! How every hook starts: it finds its device and the next layer's function.

use ash::vk;

pub(super) type Allocator<'a> = *const vk::AllocationCallbacks<'a>;

/// What a hook returns if it cannot pass the call on, as for a handle that is no live object.
pub(super) trait Fallback {
    const VALUE: Self;
}

impl Fallback for () {
    const VALUE: Self = ();
}

impl Fallback for u32 {
    const VALUE: Self = 0;
}

impl Fallback for vk::Result {
    const VALUE: Self = Self::ERROR_UNKNOWN;
}

/// Evaluates to the `Device` of `$handle` and the next layer's function, whose type is `signatures::$ty`. If
/// either is missing, this returns the [`Fallback`] from the hook.
///
/// The hook must have the parameter `const INDEX: usize`, which is its index in `HOOKS`.
macro_rules! enter {
    ($handle:expr, $ty:ident) => {{
        use $crate::state::device::{DEVICES, DispatchKey};
        let Some(device) = DEVICES.get(DispatchKey::of($handle)) else {
            return $crate::hooks::enter::Fallback::VALUE;
        };
        let Some(next) = device.next_function::<$crate::hooks::signatures::$ty>(INDEX) else {
            return $crate::hooks::enter::Fallback::VALUE;
        };
        (device, next)
    }};
}

/// Like [`enter`], for a hook on a command buffer. It gives the `CommandBuffer` in place of the device.
macro_rules! enter_buffer {
    ($commands:expr, $ty:ident) => {{
        use $crate::state::command_buffers::CommandBuffer;
        let Some(buffer) = CommandBuffer::get_or_add($commands) else {
            return $crate::hooks::enter::Fallback::VALUE;
        };
        let Some(next) = buffer.device.next_function::<$crate::hooks::signatures::$ty>(INDEX)
        else {
            return $crate::hooks::enter::Fallback::VALUE;
        };
        (buffer, next)
    }};
}

pub(super) use {enter, enter_buffer};
