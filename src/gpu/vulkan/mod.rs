//! Vulkan, through [`ash`]: breadcrumbs on any driver, NV checkpoints, and `VK_EXT_device_fault`.
//!
//! `examples/device_lost` shows the whole. Breadcrumbs have run on lavapipe. Checkpoints and the
//! fault query have run only against a test double, never against a real driver.
#![allow(unsafe_code)]

mod breadcrumbs;
mod fault;
mod support;

pub use ash;
pub use breadcrumbs::Breadcrumbs;
pub use support::Support;
