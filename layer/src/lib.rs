//! A Vulkan layer that makes each pipeline a shaderdump compile, and explains a lost device.
//!
//! The layer only watches. Every call goes down with the application's own pointers, and its result
//! comes back as it is. There are two exceptions, and the user asks for each: an override replaces a
//! stage's module, and the flag `vulkan_markers` adds commands and perhaps an extension.
//!
//! No lock is held across the application's own call, and our own work runs within `contained`, so that
//! a fault of ours cannot stop the application.
#![allow(unsafe_code)]

// Each group imports only from the groups below it.
mod entry;
pub mod rebuild;

mod hooks;

mod loss;

mod state;

mod capture;

mod chain;
mod settings;
