//! How a tracker is set up.

use std::time::Duration;

/// For [`CrashTracker::start`](super::CrashTracker::start).
#[derive(Clone, Copy, Debug)]
pub struct TrackerOptions<'a> {
    pub(super) application: &'a str,
    pub(super) version: &'a str,
    pub(super) frames: usize,
    pub(super) memory_limit: usize,
    pub(super) decoder_timeout: Duration,
}

impl<'a> TrackerOptions<'a> {
    /// Names the application and its version in every crash.
    pub const fn new(application: &'a str, version: &'a str) -> Self {
        Self {
            application,
            version,
            frames: 4,
            memory_limit: 256 << 20,
            decoder_timeout: Duration::from_secs(10),
        }
    }

    /// How many frames of markers are kept, the current one included: by default 4, at most 1024.
    #[must_use]
    pub const fn frames(self, frames: usize) -> Self {
        Self { frames, ..self }
    }

    /// The bytes that shaders and debug information may take, by default 256 MiB. The oldest make room.
    #[must_use]
    pub const fn memory_limit(self, bytes: usize) -> Self {
        Self { memory_limit: bytes, ..self }
    }

    /// How long [`Crash::decode`](super::Crash::decode) waits, by default 10 seconds.
    #[must_use]
    pub const fn decoder_timeout(self, timeout: Duration) -> Self {
        Self { decoder_timeout: timeout, ..self }
    }
}
