//! Vulkan, through [`ash`]: breadcrumbs on any driver, NV checkpoints, and `VK_EXT_device_fault`.
//!
//! `examples/device_lost` shows the whole. What these read after a loss has met only lavapipe and
//! test doubles, never a real driver.
#![allow(unsafe_code)]

mod breadcrumbs;
mod fault;
#[doc(hidden)]
pub mod marker_writer;
mod support;

pub use ash;
pub use breadcrumbs::Breadcrumbs;
pub use support::Support;
