//! A Vulkan layer that records each pipeline as a shaderdump compile, and explains a lost device.
//!
//! A layer is a library that the Vulkan loader puts between an application and the driver. `entry`
//! is what the loader calls, `hooks` holds the Vulkan functions that the layer intercepts, and
//! `state` holds what the hooks learn. `capture` saves a pipeline before the driver compiles it, and
//! `loss` writes a crash folder when the device is lost.
//!
//! Every change must keep these rules:
//!
//! - The layer only watches. Each call goes down with the application's own pointers, and its result
//!   comes back unchanged. There are three exceptions, and the user asks for each. An override replaces
//!   a stage's module, the flag `vulkan_markers` adds commands and perhaps an extension, and the flag
//!   `vulkan_executables` adds an extension and two flags of each pipeline.
//! - No lock is held while the application's call runs in the next layer.
//! - The layer's own work runs inside `catch_panic`, so that a bug here cannot stop the application.

// Each group imports only from the groups below it.
#[allow(unsafe_code)]
mod entry;
#[allow(unsafe_code)]
pub mod rebuild;

#[allow(unsafe_code)]
mod hooks;

mod loss;

mod state;

#[allow(unsafe_code)]
mod executables;

mod capture;

#[allow(unsafe_code)]
mod exit;
#[allow(unsafe_code)]
mod registry;

#[allow(unsafe_code)]
mod chain;
mod settings;
