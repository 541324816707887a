//! What the layer knows of the application's live objects.

// Each group imports only from the groups below it.
pub(crate) mod command_buffers;

pub(crate) mod device;

pub(crate) mod submissions;

pub(crate) mod recording;

pub(crate) mod markers;
pub(crate) mod objects;
