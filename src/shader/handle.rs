//! [`Shader`], the handle that the host holds for one compile or one part of a compile.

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
/// Call [`finish`](Self::finish) when the compile succeeds. If the last clone of the handle is
/// dropped before that, the shader counts as failed, so an early return by `?` still saves the
/// input. A shader keeps the settings that were in force when it began.
///
/// When no setting is on, the handle is empty and its methods do nothing. In a stripped build it is
/// zero-sized.
#[derive(Clone)]
#[must_use = "a shader that is dropped before `finish` has failed"]
pub struct Shader(Slot<Arc<Unit>>);

// Host code never runs under a compile's locks, so a panic cannot leave the compile half changed.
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

    /// Returns the compile or part behind this handle, unless the handle is empty.
    #[inline(always)]
    pub(crate) fn live(&self) -> Option<&Arc<Unit>> {
        self.0.get()
    }

    /// Like `live`, but always `None` in a build that holds only failure capture.
    #[inline(always)]
    fn full(&self) -> Option<&Arc<Unit>> {
        if FULL { self.0.get() } else { None }
    }

    /// Returns this thread's current shader or part, or an empty handle if there is none.
    ///
    /// A shader becomes current when the thread begins it, [enters](Self::enter) it, or opens one
    /// of its stages or passes. It stays current until that ends, and the latest of these wins.
    ///
    /// Async tasks share threads, so in a task the result is right only within
    /// [`instrument`](Self::instrument). If the result is a guess between several shaders, a failure
    /// says so, and keeps the input of each.
    #[inline(always)]
    pub fn current() -> Self {
        Self::new(if FAILURES && current::is_possible() { current::get() } else { None })
    }

    /// Returns a handle for one function or entry point of this shader, so that several can be
    /// compiled at once. A part counts its own runs of each pass, written `dce:2@name`, and dumps
    /// to a folder of its own. Handles with the same name refer to the same part, and a part of a
    /// part is named `outer/inner`.
    ///
    /// An error in a part fails the whole shader. [`finish`](Self::finish) on a part ends only that
    /// part, and dropping an unfinished part fails nothing by itself.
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

    /// Ends the compile or the part, which has then succeeded unless it failed earlier. It is safe
    /// to call this more than once.
    #[inline(always)]
    pub fn finish(&self) {
        if let Some(unit) = self.live() {
            current::finish(unit);
        }
    }

    /// Fails the shader in the stage or pass that is open. Any later errors are listed after the
    /// first. Use [`fail!`](crate::fail!) to save the error's sources too.
    #[inline(always)]
    #[track_caller]
    pub fn fail(&self, error: impl Display) {
        self.fail_with(&error, |_| None, || None);
    }

    /// Like [`fail`](Self::fail), with the byte offset in the input that the error refers to.
    #[inline(always)]
    #[track_caller]
    pub fn fail_at(&self, offset: usize, error: impl Display) {
        self.fail_with(&error, |_| None, || Some(offset));
    }

    /// Withdraws the errors so far, for a host that will try another way, such as a narrower SIMD
    /// width. The saved failure is removed, and the compile may yet succeed. The attempt stays in the
    /// run's index.
    ///
    /// On a part, this withdraws only that part's errors. It withdraws nothing once the shader has
    /// ended, or if `VERIFY_EACH` has found its IR invalid.
    ///
    /// ```
    /// # use shaderdump::{check, shader, text};
    /// # let sh = shader!("blur", text("wgsl", ""));
    /// # let allocate = |width: u32| if width > 16 { Err("out of registers") } else { Ok(width) };
    /// let width = check!(sh, "simd32", allocate(32)).or_else(|_| {
    ///     sh.recover();
    ///     check!(sh, "simd16", allocate(16))
    /// })?;
    /// sh.finish();
    /// # Ok::<(), &str>(())
    /// ```
    #[inline(always)]
    pub fn recover(&self) {
        if let Some(unit) = self.live() {
            unit.recover();
        }
    }

    /// Returns the folder in which this shader's failure was saved, so that the host can name it in
    /// its own diagnostic.
    #[inline(always)]
    pub fn failure_folder(&self) -> Option<PathBuf> {
        self.live()?.failure_folder()
    }

    /// Opens a timed stage. To time a single expression, use [`check!`](crate::check!).
    #[inline(always)]
    #[track_caller]
    pub fn stage(&self, name: &str) -> Stage {
        match self.live() {
            Some(unit) => Stage::open(unit, name, Location::caller()),
            None => Stage::idle(),
        }
    }

    /// Pairs this shader with a printer, for [`pass!`](crate::pass!) and
    /// [`opt_pass!`](crate::opt_pass!). The call is cheap, and a shader may have several
    /// [`Passes`], such as one for each of its IRs.
    #[inline(always)]
    pub fn passes<P>(&self, printer: Printer<P>) -> Passes<P> {
        Passes::new(self.live().map(|unit| (Arc::clone(unit), printer)))
    }

    /// Whether a dump of this type would be written anywhere, or hashed for the flag `pass_digests`.
    /// [`dump!`](crate::dump!) already checks this.
    #[inline(always)]
    pub fn wants(&self, ty: impl Into<DumpType>) -> bool {
        self.full().is_some_and(|unit| unit.wants(ty.into()))
    }

    /// Dumps an artifact that already exists. Use [`dump!`](crate::dump!) to build an artifact only
    /// when it is wanted.
    #[inline(always)]
    pub fn dump(&self, ty: impl Into<DumpType>, label: &str, artifact: Artifact<'_>) {
        self.dump_with(|| ty, |emit| emit(label, artifact));
    }

    /// Keeps an artifact to be saved if the shader fails, such as the options or a pipeline layout.
    /// Use [`attach!`](crate::attach!) to build the artifact only when it is wanted.
    #[inline(always)]
    pub fn attach(&self, label: &str, artifact: Artifact<'_>) {
        self.attach_with(|emit| emit(label, artifact));
    }

    /// Creates and returns this shader's dump folder, for a tool that writes its own files.
    ///
    /// Returns `None` unless `SHADERS` chooses this shader and files are wanted. Files are wanted
    /// if a dump type goes to files, or if one of the compiler's own flags that cause dumps is on.
    #[inline(always)]
    pub fn folder(&self) -> Option<PathBuf> {
        self.full()?.folder_for_tool()
    }

    /// Whether the flag is on for this shader, taking the settings file's `[shader]` sections into
    /// account.
    #[inline(always)]
    pub fn flag(&self, flag: impl Into<DebugFlag>) -> bool {
        self.full().is_some_and(|unit| unit.settings().flag(flag.into()))
    }

    /// Returns the options for this shader, taking the settings file's `[shader]` sections into
    /// account.
    #[inline(always)]
    pub fn options<T: Options>(&self) -> T {
        let mut options = T::default();
        if let Some(unit) = self.full() {
            let _error = KeptError::new();
            options.update(&unit.settings().options);
        }
        options
    }

    /// Like [`Registry::cache_key`](crate::Registry::cache_key), but for this shader's settings.
    #[inline(always)]
    pub fn cache_key(&self) -> u64 {
        self.full().map_or(0, |unit| unit.cache_key())
    }

    /// Returns the text that replaces the artifact `label`, if `OVERRIDE_PATH` has a file for it.
    /// The input's label is `input`. A second call with the same label looks for the label's second
    /// occurrence, just as a second dump would be numbered.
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

/// The methods that the macros call. They take closures, so that the host's expressions are
/// evaluated only when they are needed.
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

    /// Ends a compile that did not take place after all, so that it counts as neither good nor failed.
    #[inline(always)]
    pub fn withdraw(&self) {
        if let Some(unit) = self.live() {
            unit.withdraw();
        }
    }

    /// Says that other threads go on with the compile, so that an `exit` on this one is no crash of it.
    #[inline(always)]
    pub fn leave_thread(&self) {
        if let Some(unit) = self.live() {
            unit.leave_thread();
        }
    }

    #[inline(always)]
    pub fn count_with(&self, is_metric: bool, make: impl FnOnce(&mut dyn FnMut(&str, f64))) {
        if let Some(unit) = self.full() {
            unit.count(if is_metric { CounterKind::Metric } else { CounterKind::Counter }, make);
        }
    }
}
