//! The public ways to make a shader current on a thread or in an async task, and the panic hook,
//! which reports to the current shader. [`current`] keeps the state behind them.

use crate::compile::current::{self, CurrentGuard, Task};
use crate::compile::{Site, Unit};
use crate::gate::{FAILURES, Slot};
use crate::host_call::{is_in_host_call, panic_message};
use crate::stats::{Overhead, is_in_overhead};
use std::fmt;
use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::{Context, Poll};

/// Whether entering a handle has any effect. This does not depend on the handle, because entering
/// an empty one must hide any shader that is current. Until the first shader has begun, there is
/// nothing to hide.
#[inline(always)]
fn must_track_current() -> bool {
    FAILURES && current::is_possible()
}

/// What an [`Entered`] keeps alive.
struct EnteredUnit {
    _guard: CurrentGuard,
    /// Lets the host write `sh.part(name).enter()` without keeping the part's handle.
    _unit: Option<Arc<Unit>>,
}

/// A guard that keeps a shader current on this thread, from
/// [`Shader::enter`](crate::Shader::enter).
///
/// ```compile_fail,E0277
/// let entered = shaderdump::Shader::current().enter();
/// std::thread::spawn(move || drop(entered));   // it stays on its thread
/// ```
#[must_use = "the shader is current only until this is dropped"]
pub struct Entered {
    /// `drop` empties the slot by hand, so that dropping an idle guard is one test and no call.
    entered: ManuallyDrop<Slot<Box<EnteredUnit>>>,
    not_send: PhantomData<*const ()>,
}

impl Entered {
    #[inline(always)]
    pub(super) fn new(unit: Option<&Arc<Unit>>) -> Self {
        let entered = if must_track_current() { Some(Self::enter(unit)) } else { None };
        Self { entered: ManuallyDrop::new(Slot::new(entered)), not_send: PhantomData }
    }

    #[cold]
    #[inline(never)]
    fn enter(unit: Option<&Arc<Unit>>) -> Box<EnteredUnit> {
        let _overhead = Overhead::begin();
        Box::new(EnteredUnit { _guard: CurrentGuard::enter(unit), _unit: unit.cloned() })
    }

    #[cold]
    #[inline(never)]
    fn release(entered: Box<EnteredUnit>) {
        let _overhead = Overhead::begin();
        drop(entered);
    }
}

impl Drop for Entered {
    #[inline(always)]
    fn drop(&mut self) {
        if let Some(entered) = self.entered.take() {
            Self::release(entered);
        }
    }
}

impl fmt::Debug for Entered {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Entered").finish_non_exhaustive()
    }
}

pin_project_lite::pin_project! {
    /// A future whose shader is current while it is polled, from
    /// [`Shader::instrument`](crate::Shader::instrument).
    #[must_use = "a future does nothing until it is awaited"]
    pub struct Instrumented<F> {
        #[pin]
        future: F,
        task: Slot<Box<Task>>,
    }
}

impl<F> Instrumented<F> {
    #[inline(always)]
    pub(super) fn new(unit: Option<&Arc<Unit>>, future: F) -> Self {
        let task = if must_track_current() { Some(Task::new(unit.cloned())) } else { None };
        Self { future, task: Slot::new(task) }
    }
}

impl<F: Future> Future for Instrumented<F> {
    type Output = F::Output;

    #[inline(always)]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<F::Output> {
        let this = self.project();
        let Some(task) = this.task.get_mut() else { return this.future.poll(cx) };
        let _polling = task.resume();
        this.future.poll(cx)
    }
}

impl<F> fmt::Debug for Instrumented<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Instrumented").finish_non_exhaustive()
    }
}

/// Installs a panic hook that saves a panic's message and location with the failing shader, and
/// then calls the previous hook. A second call does nothing.
///
/// Without the hook, a panic still saves the shader, but not the panic's message. The hook calls no
/// printer. A library that can be unloaded should not install it.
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
        // `host_call` catches a panic in a printer or another callback, so such a panic fails the
        // shader only if panics abort. A panic in the library's own code is never recorded, because
        // this thread may hold one of the compile's locks.
        let fails_shader =
            if is_in_host_call() { cfg!(panic = "abort") } else { !is_in_overhead() };
        let unit = if current::is_possible() && fails_shader { current::get() } else { None };
        if let Some(unit) = unit {
            let (file, line) = info.location().map_or(("", 0), |at| (at.file(), at.line()));
            let site = Site { file: file.to_owned().into(), line };
            unit.note_panic(panic_message(info.payload()), site);
        }
        earlier(info);
    }));
}
