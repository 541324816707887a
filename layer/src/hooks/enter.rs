//! Defines a hook once: its signature, and how it finds its device and the next layer's function.

/// What a hook gives for a handle that is no live object, where there is nobody to call.
pub(super) trait Unanswered {
    const ANSWER: Self;
}

impl Unanswered for () {
    const ANSWER: Self = ();
}

impl Unanswered for ash::vk::Result {
    const ANSWER: Self = Self::ERROR_UNKNOWN;
}

/// Gives a hook's device and the next layer's function, or returns. `AT` is the hook's place in the
/// table: one hook may serve several names, and each has its own next function.
macro_rules! enter {
    ($handle:expr, $ty:ident) => {{
        use $crate::state::{device::DEVICES, device::Family};
        let Some(device) = DEVICES.get(Family::of($handle)) else {
            return $crate::hooks::enter::Unanswered::ANSWER;
        };
        let Some(next) = device.next::<ash::vk::$ty>(AT) else {
            return $crate::hooks::enter::Unanswered::ANSWER;
        };
        (device, next)
    }};
}

/// The same for a command, which gives its buffer in place of the device.
macro_rules! enter_buffer {
    ($commands:expr, $ty:ident) => {{
        let Some(buffer) = $crate::state::command_buffers::Buffer::of($commands) else {
            return $crate::hooks::enter::Unanswered::ANSWER;
        };
        let Some(next) = buffer.device.next::<ash::vk::$ty>(AT) else {
            return $crate::hooks::enter::Unanswered::ANSWER;
        };
        (buffer, next)
    }};
}

pub(super) use {enter, enter_buffer};
