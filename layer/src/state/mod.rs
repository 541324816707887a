//! What the layer knows of the application's live Vulkan objects.

// Each group imports only from the groups below it.
#[allow(unsafe_code)]
pub(crate) mod command_buffers;

#[allow(unsafe_code)]
pub(crate) mod device;

pub(crate) mod submissions;

pub(crate) mod recording;

#[allow(unsafe_code)]
pub(crate) mod markers;
pub(crate) mod objects;
