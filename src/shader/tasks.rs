//! Saying which shader is current, on a thread or in an async task.

use crate::compile::Unit;
use crate::compile::current::{self, Presence, Task};
use crate::gate::{FAILURES, Slot};
use std::fmt;
use std::marker::PhantomData;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

/// An empty handle must hide another shader too, but only once there can be one.
#[inline(always)]
fn matters(unit: Option<&Arc<Unit>>) -> bool {
    FAILURES && (unit.is_some() || current::is_possible())
}

/// Keeps a shader current on this thread. From [`Shader::enter`](crate::Shader::enter).
///
/// ```compile_fail,E0277
/// let entered = shaderdump::Shader::current().enter();
/// std::thread::spawn(move || drop(entered));   // it stays on its thread
/// ```
#[must_use = "the shader is current only until this is dropped"]
pub struct Entered {
    _claim: Slot<(Presence, Option<Arc<Unit>>)>,
    not_send: PhantomData<*const ()>,
}

impl Entered {
    #[inline(always)]
    pub(super) fn new(unit: Option<&Arc<Unit>>) -> Self {
        let claim = matters(unit).then(|| (Presence::enter(unit), unit.cloned()));
        Self { _claim: Slot::new(claim), not_send: PhantomData }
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
        Self { future, task: Slot::new(matters(unit).then(|| Task::new(unit.cloned()))) }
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
