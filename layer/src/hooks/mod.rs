//! The calls that the layer watches. The loader reaches all others without passing through us.

// Each group imports only from the groups below it.
mod table;

mod commands;
mod objects;
mod pipelines;
mod queues;
mod shaders;

mod reading;

mod hook;

pub(crate) use table::HOOKS;
