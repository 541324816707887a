//! Vulkan, through [`ash`]: breadcrumbs on any driver, NV checkpoints, and `VK_EXT_device_fault`.
//!
//! `examples/device_lost` is a complete example. The code that runs after a loss has been tested only
//! on lavapipe and on test doubles, never on a hardware driver.
#![allow(unsafe_code)]

mod breadcrumbs;
mod fault;
#[doc(hidden)]
pub mod marker_writer;
mod support;

pub use ash;
pub use breadcrumbs::Breadcrumbs;
pub use support::Support;
