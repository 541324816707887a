//! NVIDIA Nsight Aftermath, from the user's own copy of the SDK, loaded at run time.
//!
//! This has run only against a test double, never against NVIDIA's library or a real driver.
//!
//! ```
//! use shaderdump::gpu::aftermath::{Aftermath, AftermathOptions};
//! # use shaderdump::gpu::{CrashTracker, TrackerOptions};
//! # let tracker = CrashTracker::start(shaderdump::registry(), TrackerOptions::new("viewer", "1.2"));
//!
//! // Before the device is created. Without the SDK a notice says so, and the rest still works.
//! let aftermath = Aftermath::enable(&tracker, AftermathOptions::default());
//!
//! // After a loss was reported to the tracker:
//! # if false {
//! aftermath.wait();
//! # }
//! ```
#![allow(unsafe_code)]

mod decoder;
mod sdk;
mod session;

pub use sdk::{AftermathOptions, DumpStatus, MarkerForm};

use crate::gate::Slot;
use crate::gpu::CrashTracker;
use decoder::decode_pending;
use sdk::Sdk;
use session::Session;
use std::ffi::CStr;
use std::fmt;
use std::time::{Duration, Instant};

/// What a Vulkan device needs for Aftermath. `vulkan::Support` enables them for users of ash.
pub const DEVICE_EXTENSIONS: [&CStr; 2] =
    [c"VK_NV_device_diagnostics_config", c"VK_NV_device_diagnostic_checkpoints"];

const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// Aftermath's crash dumps, enabled until this is dropped. A process can have only one at a time.
#[must_use = "Aftermath is disabled when this is dropped"]
pub struct Aftermath(Slot<&'static Session>);

impl Aftermath {
    /// Loads the SDK and hands it the tracker's callbacks. Call it before creating the device.
    /// If that fails, a notice says why and the result does nothing.
    #[inline(always)]
    pub fn enable(tracker: &CrashTracker, options: AftermathOptions<'_>) -> Self {
        let Some(live) = tracker.live() else { return Self(Slot::EMPTY) };
        let session = Sdk::load(&options).and_then(|sdk| Session::enable(sdk, tracker, &options));
        if let Err(cause) = &session {
            live.notice(&format!("going on without Aftermath: {cause}"));
        }
        Self(Slot::new(session.ok()))
    }

    /// Whether the SDK was loaded and enabled.
    #[inline(always)]
    pub fn is_enabled(&self) -> bool {
        self.0.get().is_some()
    }

    /// After a device loss, waits for the driver's dump and decodes it to JSON.
    ///
    /// Report the loss to the tracker first. If you have not, this reports it, so that there is a report
    /// even when no dump comes. Decoding happens here and not in the driver's callback, so that
    /// the report is whole before the decoder can crash.
    #[inline(always)]
    pub fn wait(&self) -> DumpStatus {
        let Some(session) = self.0.get() else { return DumpStatus::Disabled };
        wait_for_dump(session)
    }
}

#[cold]
fn wait_for_dump(session: &'static Session) -> DumpStatus {
    let Some(tracker) = session.tracker() else { return DumpStatus::Disabled };
    let crash = tracker.latest_loss();
    let start = Instant::now();
    let mut status = DumpStatus::TimedOut;
    crash.run_risky_step("waiting for Aftermath's dump", || {
        loop {
            status = session.sdk.status();
            match status {
                DumpStatus::Failed => return Err("the driver could not collect one".to_owned()),
                DumpStatus::TimedOut if start.elapsed() >= session.timeout => {
                    return Err(format!("none came in {:?}", session.timeout));
                }
                DumpStatus::TimedOut => std::thread::sleep(POLL_INTERVAL),
                DumpStatus::Finished | DumpStatus::Disabled => return Ok(()),
            }
        }
    });
    decode_pending(session);
    status
}

impl Drop for Aftermath {
    #[inline(always)]
    fn drop(&mut self) {
        if let Some(session) = self.0.take() {
            decode_pending(session);
            session.disable();
        }
    }
}

impl fmt::Debug for Aftermath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Aftermath").field("enabled", &self.is_enabled()).finish()
    }
}
