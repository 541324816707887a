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
//! # From a lost device to a shader
//!
//! The GPU runs work long after the application has recorded it, and a lost device says nothing of
//! its cause. What the GPU or its driver can hand back is a number. So the [`CrashTracker`] gives each
//! piece of work a number, its [`MarkerId`], and remembers the work's name and shaders for a few frames.
//!
//! In the example, the application makes the GPU write the id of `blur pass` to host memory when that
//! pass starts and when it ends. After the loss it finds the start but not the end, and says so in a
//! [`Progress`]. The tracker looks the id up, and writes a crash folder that names `blur pass` and
//! holds the shader `blur` with its compile products.
//!
//! - A marker's id is never reused. An id that has left the history is reported as expired, and is
//!   never mistaken for newer work.
//! - A [`ShaderId`] is the hash of the shader's binary, so it means the same in every run.
//! - The report is on disk before anything runs that may hang or crash, such as a vendor's decoder.
//!
//! The tracker knows no vendor and no graphics API. The features `vulkan` and `aftermath` add modules
//! that get the ids from a driver. The tracker works in builds with failure capture, and is empty in
//! other builds.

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
