//! The signals that would end this process, held back until the command is ended too.

use anyhow::{Context, Result};
use signal_hook::consts::TERM_SIGNALS;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicI32, Ordering::SeqCst};

/// The error of a run that was cut short by this signal.
#[derive(Debug)]
pub struct Interrupted(pub i32);

impl fmt::Display for Interrupted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "stopped by signal {}", self.0)
    }
}

impl std::error::Error for Interrupted {}

/// The last signal of each origin, or 0.
#[derive(Default)]
struct Caught {
    /// A key such as Ctrl-C, which the terminal also sends to a command that shares it.
    typed: AtomicI32,
    sent: AtomicI32,
}

pub struct Interrupt {
    caught: Arc<Caught>,
    is_released: Arc<AtomicBool>,
}

impl Interrupt {
    pub fn catch() -> Result<Self> {
        let interrupt = Self { caught: Arc::default(), is_released: Arc::default() };
        for &signal in TERM_SIGNALS.iter().chain(&hang_up()) {
            signal_hook::flag::register_conditional_default(signal, interrupt.is_released.clone())
                .and_then(|_| note(signal, interrupt.caught.clone()))
                .context("cannot catch Ctrl-C")?;
        }
        Ok(interrupt)
    }

    /// Any signal so far.
    pub fn check(&self) -> Result<(), Interrupted> {
        self.check_sent()?;
        signal_in(&self.caught.typed)
    }

    /// Any signal that did not come from the keyboard.
    pub(super) fn check_sent(&self) -> Result<(), Interrupted> {
        signal_in(&self.caught.sent)
    }
}

impl Drop for Interrupt {
    /// From here on the signals end this process again.
    fn drop(&mut self) {
        self.is_released.store(true, SeqCst);
    }
}

fn signal_in(slot: &AtomicI32) -> Result<(), Interrupted> {
    match slot.load(SeqCst) {
        0 => Ok(()),
        signal => Err(Interrupted(signal)),
    }
}

#[cfg(unix)]
#[allow(unsafe_code)]
fn note(signal: i32, caught: Arc<Caught>) -> std::io::Result<()> {
    let is_key = matches!(signal, libc::SIGINT | libc::SIGQUIT);
    let handler = move |info: &libc::siginfo_t| {
        // SAFETY: the system fills in the sender for these signals, with 0 for a terminal.
        let is_typed = is_key && unsafe { info.si_pid() } == 0;
        if is_typed { &caught.typed } else { &caught.sent }.store(signal, SeqCst);
    };
    // SAFETY: the handler only stores to an atomic, which is allowed in a signal handler.
    unsafe { signal_hook_registry::register_sigaction(signal, handler) }.map(drop)
}

/// A console sends Ctrl-C to every process that is attached to it.
#[cfg(not(unix))]
#[allow(unsafe_code)]
fn note(signal: i32, caught: Arc<Caught>) -> std::io::Result<()> {
    // SAFETY: the handler only stores to an atomic, which is allowed in a signal handler.
    unsafe { signal_hook::low_level::register(signal, move || caught.typed.store(signal, SeqCst)) }
        .map(drop)
}

/// The signal of a closed terminal, unless `nohup` had it ignored.
#[cfg(unix)]
#[allow(unsafe_code)]
fn hang_up() -> Option<i32> {
    // SAFETY: this installs no handler, and replaces none of ours.
    let before = unsafe { libc::signal(libc::SIGHUP, libc::SIG_IGN) };
    (before != libc::SIG_IGN).then_some(libc::SIGHUP)
}

#[cfg(not(unix))]
fn hang_up() -> Option<i32> {
    None
}
