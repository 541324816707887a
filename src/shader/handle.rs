//! The handle of one shader's compile.

use super::{Passes, Printer, Stage};
use crate::catalog::{DebugFlag, DumpType, Options};
use crate::compile::{Artifact, Compile, Complaint, Emit, ScopeRole, Source, current};
use crate::format::index::Kind;
use crate::gate::{FAILURES, FULL, Slot};
use crate::stats::CounterKind;
use std::fmt::{self, Display};
use std::panic::{Location, RefUnwindSafe, UnwindSafe};
use std::path::PathBuf;
use std::sync::Arc;

/// One compile of one shader, from [`shader!`](crate::shader!).
///
/// Call [`finish`](Self::finish) when it succeeds. If the last clone drops before that, the shader
/// has failed, so a bare `?` loses no input. It keeps the settings that held when it began.
///
/// The handle is empty, and all its methods do nothing, when nothing is switched on. In a stripped
/// build it is zero-sized.
#[derive(Clone)]
#[must_use = "a shader that is dropped before `finish` has failed"]
pub struct Shader(Slot<Arc<Compile>>);

// No panic leaves the state behind a handle half changed: host code never runs under its lock.
impl UnwindSafe for Shader {}
impl RefUnwindSafe for Shader {}

/// A handle that records nothing, for code that runs outside any compile.
impl Default for Shader {
    #[inline(always)]
    fn default() -> Self {
        Self(Slot::EMPTY)
    }
}

impl fmt::Debug for Shader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Shader").field(&self.0.get().map(|compile| &compile.name)).finish()
    }
}

impl Shader {
    #[inline(always)]
    pub(crate) fn new(compile: Option<Arc<Compile>>) -> Self {
        Self(Slot::new(compile))
    }

    #[inline(always)]
    pub(crate) fn live(&self) -> Option<&Arc<Compile>> {
        self.0.get()
    }

    /// The compile, if this build holds more than failure capture.
    #[inline(always)]
    fn full(&self) -> Option<&Arc<Compile>> {
        if FULL { self.0.get() } else { None }
    }

    /// The shader whose stage or pass is open on this thread, or else the last one that this
    /// thread began and that has not ended. An empty handle if there is none.
    #[inline(always)]
    pub fn current() -> Self {
        Self::new(if FAILURES && current::is_possible() { current::get() } else { None })
    }

    /// Ends the compile. It has succeeded unless it failed before. May be repeated.
    #[inline(always)]
    pub fn finish(&self) {
        if let Some(compile) = self.live() {
            compile.finish();
        }
    }

    /// Fails the shader in the stage or pass now open. Only a shader's first failure is reported.
    /// [`fail!`](crate::fail!) also saves the error's sources.
    #[inline(always)]
    #[track_caller]
    pub fn fail(&self, error: impl Display) {
        self.fail_with(&error, |_| None, || None);
    }

    /// Like [`fail`](Self::fail), with the byte offset in the input that is to blame.
    #[inline(always)]
    #[track_caller]
    pub fn fail_at(&self, offset: usize, error: impl Display) {
        self.fail_with(&error, |_| None, || Some(offset));
    }

    /// The folder in which this shader's failure was saved, for the host's own diagnostic.
    #[inline(always)]
    pub fn failure_folder(&self) -> Option<PathBuf> {
        self.live()?.failure_folder()
    }

    /// Opens a timed stage. [`check!`](crate::check!) does so around one expression.
    #[inline(always)]
    #[track_caller]
    pub fn stage(&self, name: &str) -> Stage {
        match self.live() {
            Some(compile) => {
                Stage::new(compile.open_scope(name, ScopeRole::Stage, Location::caller()))
            }
            None => Stage::new(None),
        }
    }

    /// Pairs this shader with a printer, for [`pass!`](crate::pass!) and
    /// [`opt_pass!`](crate::opt_pass!). It is cheap, and a shader may have several.
    #[inline(always)]
    pub fn passes<P>(&self, printer: Printer<P>) -> Passes<P> {
        Passes::new(self.live().map(|compile| (Self::new(Some(Arc::clone(compile))), printer)))
    }

    /// Whether a dump of this type would go anywhere. [`dump!`](crate::dump!) asks by itself.
    #[inline(always)]
    pub fn wants(&self, ty: impl Into<DumpType>) -> bool {
        self.full().is_some_and(|compile| compile.wants(ty.into()))
    }

    /// Dumps an artifact that is already at hand. [`dump!`](crate::dump!) makes it only if wanted.
    #[inline(always)]
    pub fn dump(&self, ty: impl Into<DumpType>, label: &str, artifact: Artifact<'_>) {
        self.dump_with(|| ty, |emit| emit(label, artifact));
    }

    /// Keeps an artifact to be saved with a failure, such as the options or a pipeline layout.
    /// [`attach!`](crate::attach!) makes it only if wanted.
    #[inline(always)]
    pub fn attach(&self, label: &str, artifact: Artifact<'_>) {
        self.attach_with(|emit| emit(label, artifact));
    }

    /// This shader's dump folder, created now, for a tool that writes its own files. `None` unless
    /// this shader is chosen, and a dump type goes to files or one of the compiler's own flags that
    /// cause dumps is on.
    #[inline(always)]
    pub fn folder(&self) -> Option<PathBuf> {
        self.full()?.folder_for_tool()
    }

    /// The flag as it holds for this shader, with the settings file's sections.
    #[inline(always)]
    pub fn flag(&self, flag: impl Into<DebugFlag>) -> bool {
        self.full().is_some_and(|compile| compile.settings.flag(flag.into()))
    }

    /// The options as they hold for this shader.
    #[inline(always)]
    pub fn options<T: Options>(&self) -> T {
        let mut options = T::default();
        if let Some(compile) = self.full() {
            options.update(&compile.settings.options);
        }
        options
    }

    /// Like [`Registry::cache_key`](crate::Registry::cache_key), for what holds for this shader.
    #[inline(always)]
    pub fn cache_key(&self) -> u64 {
        self.full().map_or(0, |compile| compile.cache_key())
    }

    /// The text that replaces the artifact `label`, if `OVERRIDE_PATH` holds one. The input's label
    /// is `input`. Asking again for a label asks for its next run, as dumping it again would.
    #[inline(always)]
    pub fn override_text(&self, label: &str, extension: &str) -> Option<String> {
        self.full()?.override_text(label, extension)
    }

    /// Like [`override_text`](Self::override_text), for binary data.
    #[inline(always)]
    pub fn override_bytes(&self, label: &str, extension: &str) -> Option<Vec<u8>> {
        self.full()?.override_bytes(label, extension)
    }

    /// Like [`override_text`](Self::override_text), for SPIR-V. A file that is not whole words, or
    /// lacks the magic number, is refused with a notice.
    #[inline(always)]
    pub fn override_spirv(&self, label: &str) -> Option<Vec<u32>> {
        self.full()?.override_spirv(label)
    }
}

/// What the macros call. Closures keep the host's expressions from running unless needed.
#[doc(hidden)]
impl Shader {
    #[inline(always)]
    pub fn is_live(&self) -> bool {
        self.live().is_some()
    }

    #[inline(always)]
    #[track_caller]
    pub fn fail_with<E: Display + ?Sized>(
        &self,
        error: &E,
        source: impl Fn(&E) -> Source<'_>,
        offset: impl FnOnce() -> Option<usize>,
    ) {
        if let Some(compile) = self.live() {
            compile.fail(Complaint::of(error, source, offset, Location::caller()));
        }
    }

    #[inline(always)]
    pub fn dump_with<T: Into<DumpType>>(
        &self,
        ty: impl FnOnce() -> T,
        make: impl FnOnce(Emit<'_>),
    ) {
        if let Some(compile) = self.full() {
            compile.dump_lazily(ty().into(), make);
        }
    }

    #[inline(always)]
    pub fn attach_with(&self, make: impl FnOnce(Emit<'_>)) {
        if let Some(compile) = self.live() {
            compile.attach_lazily(make);
        }
    }

    #[inline(always)]
    pub fn message_with(&self, is_warning: bool, text: impl FnOnce() -> String) {
        if let Some(compile) = self.full() {
            compile.message(if is_warning { Kind::Warning } else { Kind::Message }, text);
        }
    }

    #[inline(always)]
    pub fn count_with(&self, is_metric: bool, make: impl FnOnce(&mut dyn FnMut(&str, f64))) {
        if let Some(compile) = self.full() {
            compile.count(if is_metric { CounterKind::Metric } else { CounterKind::Counter }, make);
        }
    }
}
