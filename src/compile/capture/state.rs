//! The states of failure capture, and the running files that each state calls for.
//!
//! [`CaptureState::after`] is the only way to change the state, and [`CaptureState::wanted_files`] is
//! the only place that decides whether files exist. `crash_files.rs` then makes the disk agree.
//!
//! A compile that succeeds goes from `Compiling` to `Detached`. One that fails passes through `Failed`,
//! from which `recover` leads back to `Compiling`.

use crate::compile::steps::Steps;

/// `steps_opened` is how many steps of the compile had opened when the state began.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum CaptureState {
    /// No error stands.
    Compiling,
    /// An error is saved. The host may yet go on, exit or crash.
    Failed { steps_opened: u64 },
    /// An error could not be saved, as on a full disk.
    ErrorUnsaved,
    /// The compile has ended, or a forked child has inherited it. Work may still follow, as in a part
    /// that outlives its shader. But the host may also exit in any way, at any time.
    Detached { steps_opened: u64 },
    /// The process is ending because of an error that is saved, or the compile is withdrawn.
    Exiting,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum CaptureEvent {
    ErrorSaved,
    ErrorLost,
    /// A panic is saved, and will abort the process.
    FatalPanicSaved,
    /// The host has withdrawn the last error that stood.
    Recovered,
    Ended,
    /// The compile did not take place, so none of its steps can crash.
    Withdrawn,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum WantedFiles {
    None,
    /// Files that name the open steps. If the process dies, they show a crash.
    Running,
    /// The same, except that a normal exit removes them. Many compilers exit just after an error.
    RunningUntilExit,
    /// The files are the only copy of the input, so they stay as they are, and read as a crash.
    Frozen,
}

impl CaptureState {
    pub(super) fn after(self, event: CaptureEvent, steps_opened: u64) -> Self {
        use CaptureEvent::{Ended, ErrorLost, ErrorSaved, FatalPanicSaved, Recovered, Withdrawn};
        match (self, event) {
            (Self::Exiting, _) | (_, FatalPanicSaved | Withdrawn) => Self::Exiting,
            (_, ErrorLost) | (Self::ErrorUnsaved, Ended) => Self::ErrorUnsaved,
            (Self::Detached { .. }, Ended | Recovered) => self,
            (Self::Detached { .. }, ErrorSaved) | (_, Ended) => Self::Detached { steps_opened },
            (_, ErrorSaved) => Self::Failed { steps_opened },
            (_, Recovered) => Self::Compiling,
        }
    }

    pub(super) fn wanted_files(self, steps: &Steps) -> WantedFiles {
        match self {
            Self::Compiling => WantedFiles::Running,
            // An exit from within a step that opened after the error is not explained by that error.
            Self::Failed { steps_opened } if steps.any_open_after(steps_opened) => {
                WantedFiles::Running
            }
            Self::Failed { .. } => WantedFiles::RunningUntilExit,
            Self::ErrorUnsaved => WantedFiles::Frozen,
            Self::Detached { steps_opened }
                if steps.any_open_after(steps_opened) || steps.any_in_other_lanes() =>
            {
                WantedFiles::Running
            }
            Self::Detached { .. } | Self::Exiting => WantedFiles::None,
        }
    }
}
