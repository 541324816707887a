//! What the layer knows of the application's live objects.

// Each group imports only from the groups below it.
pub(crate) mod buffers;

pub(crate) mod device;

pub(crate) mod flight;

pub(crate) mod recording;

pub(crate) mod instance;
pub(crate) mod markers;
pub(crate) mod objects;

pub(crate) mod directory;
pub(crate) mod labels;
