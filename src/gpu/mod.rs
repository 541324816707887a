//! GPU crashes: ties a lost device to markers, shaders and their compile products.
//!
//! ```
//! use shaderdump::gpu::{CrashTracker, Progress, TrackerOptions};
//!
//! # let folder = tempfile::tempdir().unwrap();
//! # shaderdump::registry().set_base_folder(&folder);
//! let tracker = CrashTracker::start(shaderdump::registry(), TrackerOptions::new("viewer", "1.2"));
//! let blur = tracker.add_shader("blur", "blur", shaderdump::spirv(&[0x0723_0203]));
//!
//! // While recording commands:
//! let marker = tracker.marker("blur pass", &[blur]);
//! tracker.next_frame();
//!
//! // When the device is lost:
//! let crash = tracker.device_lost("the fence timed out", Progress::default().unfinished(marker));
//! println!("{:?}", crash.folder());
//! ```
//!
//! The tracker knows no vendor. The features `vulkan` and `aftermath` feed it. It is there in
//! builds with failure capture, and empty in the others.

#[cfg(feature = "aftermath")]
pub mod aftermath;
#[cfg(feature = "vulkan")]
pub mod vulkan;

mod crash;
mod database;
mod markers;
mod state;
mod tracker;

pub use crash::{Crash, Progress};
pub use database::{ShaderId, StoredShader};
pub use markers::{Marker, MarkerId, Resolved};
pub use state::TrackerOptions;
pub use tracker::CrashTracker;
