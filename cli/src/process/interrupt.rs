//! Holds back the signals that would end our process, so that the command can be ended first.
//!
//! A command in its own process group does not get our Ctrl-C, and would outlive us. So a handler only
//! stores the signal. Whoever waits for a command polls [`Interrupt::check`], ends the command, and
//! returns [`Interrupted`]. On its way up to `main`, that error drops the scratch folders.

use anyhow::{Context, Result};
use signal_hook::consts::TERM_SIGNALS;
use std::fmt;
use std::sync::atomic::{AtomicBool, AtomicI32, Ordering::SeqCst};
use std::sync::{Arc, Mutex, PoisonError};

/// The error of a run that was cut short by this signal.
#[derive(Debug)]
pub struct Interrupted(pub i32);

impl fmt::Display for Interrupted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "stopped by signal {}", self.0)
    }
}

impl std::error::Error for Interrupted {}

/// The last signal from each origin, or 0 if none has come.
#[derive(Default)]
struct Caught {
    /// From a key such as Ctrl-C. A command that shares our terminal gets that signal too.
    typed: AtomicI32,
    /// Any other signal, such as one from `kill`.
    sent: AtomicI32,
}

/// What the handlers see. They cannot be removed, so there is one of these for the process.
#[derive(Default)]
struct Handlers {
    caught: Arc<Caught>,
    /// While this is set, the handlers take the default action.
    is_released: Arc<AtomicBool>,
    /// How many `Interrupt`s live.
    users: usize,
}

static HANDLERS: Mutex<Option<Handlers>> = Mutex::new(None);

/// Catches the signals for as long as it lives.
pub struct Interrupt {
    caught: Arc<Caught>,
}

impl Interrupt {
    pub fn catch() -> Result<Self> {
        let mut handlers = HANDLERS.lock().unwrap_or_else(PoisonError::into_inner);
        let is_first = handlers.is_none();
        let Handlers { caught, is_released, users } = handlers.get_or_insert_default();
        if is_first {
            for &signal in TERM_SIGNALS.iter().chain(&hang_up()) {
                signal_hook::flag::register_conditional_default(signal, is_released.clone())
                    .context("cannot catch Ctrl-C")?;
                store_on(signal, caught.clone()).context("cannot catch Ctrl-C")?;
            }
        }
        *users += 1;
        is_released.store(false, SeqCst);
        Ok(Self { caught: caught.clone() })
    }

    /// Fails if any signal has come.
    pub fn check(&self) -> Result<(), Interrupted> {
        self.check_sent()?;
        signal_in(&self.caught.typed)
    }

    /// Fails if a signal has come that was not from the keyboard.
    pub(super) fn check_sent(&self) -> Result<(), Interrupted> {
        signal_in(&self.caught.sent)
    }
}

impl Drop for Interrupt {
    /// After the last one, the signals end our process again.
    fn drop(&mut self) {
        if let Some(handlers) = &mut *HANDLERS.lock().unwrap_or_else(PoisonError::into_inner) {
            handlers.users -= 1;
            handlers.is_released.store(handlers.users == 0, SeqCst);
        }
    }
}

fn signal_in(slot: &AtomicI32) -> Result<(), Interrupted> {
    match slot.load(SeqCst) {
        0 => Ok(()),
        signal => Err(Interrupted(signal)),
    }
}

/// Installs a handler that stores `signal` in `caught`.
#[cfg(unix)]
#[allow(unsafe_code)]
fn store_on(signal: i32, caught: Arc<Caught>) -> std::io::Result<()> {
    let is_key = matches!(signal, libc::SIGINT | libc::SIGQUIT);
    let handler = move |info: &libc::siginfo_t| {
        // SAFETY: the system fills in the sender for these signals, with 0 for a terminal.
        let is_typed = is_key && unsafe { info.si_pid() } == 0;
        let slot = if is_typed { &caught.typed } else { &caught.sent };
        slot.store(signal, SeqCst);
    };
    // SAFETY: the handler only stores to an atomic, which is allowed in a signal handler.
    unsafe { signal_hook_registry::register_sigaction(signal, handler) }.map(drop)
}

/// Every signal counts as typed here, since a console sends Ctrl-C to all its processes.
#[cfg(not(unix))]
#[allow(unsafe_code)]
fn store_on(signal: i32, caught: Arc<Caught>) -> std::io::Result<()> {
    // SAFETY: the handler only stores to an atomic, which is allowed in a signal handler.
    unsafe { signal_hook::low_level::register(signal, move || caught.typed.store(signal, SeqCst)) }
        .map(drop)
}

/// `SIGHUP`, which a closed terminal sends. `None` if we were started with that signal ignored, as
/// under `nohup`.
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
