//! The crash tracker: by itself, on lavapipe, and against C test doubles of Vulkan and Aftermath.
#![allow(unsafe_code)]

#[cfg(target_os = "linux")]
mod aftermath;
mod database;
mod markers;
mod rig;
mod saving;
#[cfg(target_os = "linux")]
mod vulkan;
