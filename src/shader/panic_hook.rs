//! The opt-in hook that learns a panic's message and place.

use crate::compile::{Site, current};
use crate::gate::FAILURES;
use crate::host_call::{is_in_host_call, panic_message};
use crate::stats::is_in_overhead;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// Adds a panic hook that saves a panic's message and place with the failing shader, and then
/// calls the hook that was there before. A second call does nothing.
///
/// Without it a panic still saves the shader, but not what the panic said. It calls no printer.
/// A library that can be unloaded should not install it.
#[inline(always)]
pub fn install_panic_hook() {
    if FAILURES {
        install();
    }
}

#[cold]
fn install() {
    static INSTALLED: AtomicBool = AtomicBool::new(false);
    // Setting a hook during a panic is itself a panic.
    if std::thread::panicking() || INSTALLED.swap(true, Relaxed) {
        return;
    }
    let earlier = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |info| {
        // We catch a printer's panic, so that is no failure of the shader. In a panic of our own,
        // this thread may hold one of the compile's locks.
        let is_the_hosts =
            if is_in_host_call() { cfg!(panic = "abort") } else { !is_in_overhead() };
        if let Some(unit) = (current::is_possible() && is_the_hosts).then(current::get).flatten() {
            let (file, line) = info.location().map_or(("", 0), |at| (at.file(), at.line()));
            let site = Site { file: file.to_owned().into(), line };
            unit.note_panic(panic_message(info.payload()), site);
        }
        earlier(info);
    }));
}
