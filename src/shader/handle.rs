//! The handle of one shader's compile.

use super::current::{Entered, Instrumented};
use super::pass::Passes;
use super::printer::Printer;
use super::stage::Stage;
use crate::catalog::{DebugFlag, DumpType, Options};
use crate::compile::{Artifact, CompileError, Emit, OverrideForm, Source, Unit, current};
use crate::gate::{FAILURES, FULL, Slot};
use crate::os::KeptError;
use crate::stats::CounterKind;
use shaderdump_format::index::Kind;
use shaderdump_format::spirv;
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
pub struct Shader(Slot<Arc<Unit>>);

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
        f.debug_tuple("Shader").field(&self.0.get().map(|unit| unit.name())).finish()
    }
}

impl Shader {
    #[inline(always)]
    pub(crate) fn new(unit: Option<Arc<Unit>>) -> Self {
        Self(Slot::new(unit))
    }

    #[inline(always)]
    pub(crate) fn live(&self) -> Option<&Arc<Unit>> {
        self.0.get()
    }

    /// The compile, if this build holds more than failure capture.
    #[inline(always)]
    fn full(&self) -> Option<&Arc<Unit>> {
        if FULL { self.0.get() } else { None }
    }

    /// The shader or part that this thread last entered, opened a stage or pass of, or began, as
    /// long as that lasts. An empty handle if there is none.
    ///
    /// Async tasks share threads, so there it is right only within [`instrument`](Self::instrument).
    #[inline(always)]
    pub fn current() -> Self {
        Self::new(if FAILURES && current::is_possible() { current::get() } else { None })
    }

    /// A handle for one function or entry point of this shader, so that several can be compiled at
    /// once. It counts its own runs of each pass, written `dce:2@name`, and dumps to a folder of its
    /// own. Parts with one name are one part, and a part of a part is `outer/inner`.
    ///
    /// An error in a part fails the shader. [`finish`](Self::finish) ends only the part, and dropping
    /// it unfinished fails nothing by itself.
    ///
    /// ```
    /// # use shaderdump::{Printer, opt_pass, shader, text};
    /// # let sh = shader!("blur", text("wgsl", ""));
    /// let mut functions = [("shade", vec![1, 1]), ("blend", vec![2])];
    /// std::thread::scope(|threads| {
    ///     for (name, body) in &mut functions {
    ///         let part = sh.part(name);
    ///         threads.spawn(move || {
    ///             opt_pass!(part.passes(Printer::debug("ir")), "dce", ir = body, ir.dedup());
    ///             part.finish();
    ///         });
    ///     }
    /// });
    /// # sh.finish();
    /// ```
    #[inline(always)]
    pub fn part(&self, name: &str) -> Self {
        Self::new(self.live().map(|unit| unit.part(name)))
    }

    /// Makes this the [`current`](Self::current) shader on this thread until the guard drops.
    /// Across an `await`, use [`instrument`](Self::instrument) instead.
    #[inline(always)]
    pub fn enter(&self) -> Entered {
        Entered::new(self.live())
    }

    /// Makes this the [`current`](Self::current) shader whenever `future` is polled, on any thread.
    #[inline(always)]
    pub fn instrument<F: IntoFuture>(&self, future: F) -> Instrumented<F::IntoFuture> {
        Instrumented::new(self.live(), future.into_future())
    }

    /// Ends the compile, or the part. It has succeeded unless it failed before. May be repeated.
    #[inline(always)]
    pub fn finish(&self) {
        if let Some(unit) = self.live() {
            current::finish(unit);
        }
    }

    /// Fails the shader in the stage or pass now open. Later errors are listed with the first.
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
            Some(unit) => Stage::open(unit, name, Location::caller()),
            None => Stage::idle(),
        }
    }

    /// Pairs this shader with a printer, for [`pass!`](crate::pass!) and
    /// [`opt_pass!`](crate::opt_pass!). It is cheap, and a shader may have several.
    #[inline(always)]
    pub fn passes<P>(&self, printer: Printer<P>) -> Passes<P> {
        Passes::new(self.live().map(|unit| (Arc::clone(unit), printer)))
    }

    /// Whether a dump of this type would go anywhere. [`dump!`](crate::dump!) asks by itself.
    #[inline(always)]
    pub fn wants(&self, ty: impl Into<DumpType>) -> bool {
        self.full().is_some_and(|unit| unit.wants(ty.into()))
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
        self.full().is_some_and(|unit| unit.settings().flag(flag.into()))
    }

    /// The options as they hold for this shader.
    #[inline(always)]
    pub fn options<T: Options>(&self) -> T {
        let mut options = T::default();
        if let Some(unit) = self.full() {
            let _error = KeptError::new();
            options.update(&unit.settings().options);
        }
        options
    }

    /// Like [`Registry::cache_key`](crate::Registry::cache_key), for what holds for this shader.
    #[inline(always)]
    pub fn cache_key(&self) -> u64 {
        self.full().map_or(0, |unit| unit.cache_key())
    }

    /// The text that replaces the artifact `label`, if `OVERRIDE_PATH` holds one. The input's label
    /// is `input`. Asking again for a label asks for its next run, as dumping it again would.
    #[inline(always)]
    pub fn override_text(&self, label: &str, extension: &str) -> Option<String> {
        String::from_utf8(self.full()?.take_override(label, extension, OverrideForm::Text)?).ok()
    }

    /// Like [`override_text`](Self::override_text), for binary data.
    #[inline(always)]
    pub fn override_bytes(&self, label: &str, extension: &str) -> Option<Vec<u8>> {
        self.full()?.take_override(label, extension, OverrideForm::Bytes)
    }

    /// Like [`override_text`](Self::override_text), for SPIR-V. A file that is not whole words, or
    /// lacks the magic number, is refused with a notice.
    #[inline(always)]
    pub fn override_spirv(&self, label: &str) -> Option<Vec<u32>> {
        Some(spirv::words(&self.full()?.take_override(label, "spv", OverrideForm::Words)?))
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
        if let Some(unit) = self.live() {
            unit.fail(CompileError::of(error, source, offset, Location::caller().into()), None);
        }
    }

    #[inline(always)]
    pub fn dump_with<T: Into<DumpType>>(
        &self,
        ty: impl FnOnce() -> T,
        make: impl FnOnce(Emit<'_>),
    ) {
        if let Some(unit) = self.full() {
            unit.dump_lazily(ty().into(), make);
        }
    }

    #[inline(always)]
    pub fn attach_with(&self, make: impl FnOnce(Emit<'_>)) {
        if let Some(unit) = self.live() {
            unit.attach_lazily(make);
        }
    }

    #[inline(always)]
    pub fn message_with(&self, is_warning: bool, text: impl FnOnce() -> String) {
        if let Some(unit) = self.full() {
            unit.message(if is_warning { Kind::Warning } else { Kind::Message }, text);
        }
    }

    #[inline(always)]
    pub fn count_with(&self, is_metric: bool, make: impl FnOnce(&mut dyn FnMut(&str, f64))) {
        if let Some(unit) = self.full() {
            unit.count(if is_metric { CounterKind::Metric } else { CounterKind::Counter }, make);
        }
    }
}
