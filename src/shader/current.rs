//! Saying which shader is current, on a thread or in an async task.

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

/// An empty handle must hide another shader too. Until one has begun, all handles are empty.
#[inline(always)]
fn matters() -> bool {
    FAILURES && current::is_possible()
}

/// It holds the unit too, so that `sh.part(name).enter()` needs no other handle.
type Claim = (CurrentGuard, Option<Arc<Unit>>);

/// Keeps a shader current on this thread. From [`Shader::enter`](crate::Shader::enter).
///
/// ```compile_fail,E0277
/// let entered = shaderdump::Shader::current().enter();
/// std::thread::spawn(move || drop(entered));   // it stays on its thread
/// ```
#[must_use = "the shader is current only until this is dropped"]
pub struct Entered {
    /// Our own `drop` empties it, so that an idle guard is one test and no call.
    claim: ManuallyDrop<Slot<Box<Claim>>>,
    not_send: PhantomData<*const ()>,
}

impl Entered {
    #[inline(always)]
    pub(super) fn new(unit: Option<&Arc<Unit>>) -> Self {
        let claim = if matters() { Some(Self::claim(unit)) } else { None };
        Self { claim: ManuallyDrop::new(Slot::new(claim)), not_send: PhantomData }
    }

    #[cold]
    #[inline(never)]
    fn claim(unit: Option<&Arc<Unit>>) -> Box<Claim> {
        let _overhead = Overhead::begin();
        Box::new((CurrentGuard::enter(unit), unit.cloned()))
    }

    #[cold]
    #[inline(never)]
    fn release(claim: Box<Claim>) {
        let _overhead = Overhead::begin();
        drop(claim);
    }
}

impl Drop for Entered {
    #[inline(always)]
    fn drop(&mut self) {
        if let Some(claim) = self.claim.take() {
            Self::release(claim);
        }
    }
}

impl fmt::Debug for Entered {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Entered").finish_non_exhaustive()
    }
}

pin_project_lite::pin_project! {
    /// A future with its shader. From [`Shader::instrument`](crate::Shader::instrument).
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
        Self { future, task: Slot::new(matters().then(|| Task::new(unit.cloned()))) }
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
