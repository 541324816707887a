//! How a command ended.

pub use shaderdump_format::job::Ending;
use signal_hook::consts::SIGINT;
use std::io::IsTerminal;
use std::process::ExitCode;

/// Makes the [code](Ending::code) of `ending` our own exit code. Windows has codes that `ExitCode`
/// cannot hold, and for those this ends the process at once.
pub fn pass_on(ending: Ending) -> ExitCode {
    // A shell leaves a loop on Ctrl-C only if its child has died of that signal.
    if cfg!(unix) && ending == Ending::Signal(SIGINT) && std::io::stdin().is_terminal() {
        _ = signal_hook::low_level::emulate_default_handler(SIGINT);
    }
    match u8::try_from(ending.code()) {
        Ok(code) => ExitCode::from(code),
        Err(_) => std::process::exit(ending.code()),
    }
}

/// Like [`pass_on`], but if the command died of a signal, so do we. A build tool reports the two differently.
#[allow(unsafe_code)]
pub fn end_alike(ending: Ending) -> ExitCode {
    #[cfg(unix)]
    if let Ending::Signal(signal) = ending {
        // SAFETY: these calls take plain values. Our own core would only replace the command's.
        unsafe {
            libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 });
            libc::signal(signal, libc::SIG_DFL);
            libc::raise(signal);
        }
    }
    pass_on(ending)
}

/// Why we stopped waiting for a command.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stopped {
    Ended(Ending),
    /// Our own process got this signal, and so we ended the command.
    Interrupted(i32),
}

impl Stopped {
    /// Whether we had to end the command.
    pub fn is_cut_short(self) -> bool {
        matches!(self, Self::Interrupted(_) | Self::Ended(Ending::TimedOut))
    }

    /// The signal that the command gets before it is killed. A time-out sends none, because the
    /// command's handler could delete the running files, which name the pass that hung.
    pub(super) fn signal_to_forward(self) -> Option<i32> {
        if let Self::Interrupted(signal) = self { Some(signal) } else { None }
    }

    pub fn ending(self) -> Ending {
        match self {
            Self::Ended(ending) => ending,
            Self::Interrupted(signal) => Ending::Signal(signal),
        }
    }
}
