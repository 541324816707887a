//! Defines [`Registry`]: what a host declares in a `static`, and the state that is built on first
//! use.
//!
//! A registry is made in a `const` context, so it can read no variable until it is first used. That
//! first use builds a [`ProcessState`] with a [`Setup`]: the settings, the hooks and the build id.
//! A `Setup` never changes. `Registry::update` swaps in a new one, and each shader keeps the one
//! that it began with.
//!
//! `shader!` must cost one load when nothing is on, so `Registry::is_idle` caches that answer. It
//! starts false, which sends the first call site to `check_is_on`. That method looks at the
//! `Setup`, and sets either `is_idle` or `ProcessState::is_known_on`. When the host then calls
//! `set_flag`, for example, `update` clears both, and the next call site checks again. Both flags
//! are written only under the lock of the `Setup`, so a stale answer cannot overwrite a newer one.

use super::function_list::FunctionList;
use crate::catalog::{Catalog, DebugFlags, DumpTypes, Options};
use crate::compile::{Artifact, CompileRequest, Site, Unit, current};
use crate::context::{Context, Setup};
use crate::gate::FAILURES;
use crate::host_call::host_call;
use crate::os::locks::{Mutex, RwLock};
use crate::output::{Reporter, host};
use crate::per_process::PerProcess;
use crate::settings::{self, Change, Layers, Prefixes, SettingsNotices};
use crate::shader::Shader;
use crate::stats::Overhead;
use std::fmt;
use std::fmt::Display;
use std::panic::{Location, RefUnwindSafe, UnwindSafe};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// A compiler's flags, dump types, options and settings.
///
/// The macros use the default [`registry()`](crate::registry()) unless they are given another. A
/// compiler that wants its own prefix or its own declarations keeps a registry in a `static`:
///
/// ```
/// use shaderdump::{Registry, shader, text};
///
/// static DUMPS: Registry = Registry::new("MYCC").with_build_id(env!("CARGO_PKG_VERSION"));
///
/// let sh = shader!(in DUMPS, "blur", text("wgsl", "fn main() {}"));
/// sh.finish();
/// ```
///
/// A registry reads the environment once, on first use. Registries share nothing but stderr.
pub struct Registry {
    pub(super) catalog: Catalog,
    pub(super) prefixes: Prefixes<'static>,
    build_id: &'static str,
    higher_is_better: &'static [&'static str],
    deny_list: &'static [&'static str],
    /// True once the settings have been read and nothing is on. An idle call site loads only this.
    is_idle: AtomicBool,
    process: PerProcess<ProcessState>,
}

// Host code never runs under a registry's locks, so no panic leaves it half changed.
impl UnwindSafe for Registry {}
impl RefUnwindSafe for Registry {}

impl Registry {
    /// Creates a registry that reads the variables `<prefix>_*`. It also reads `SHADERDUMP_*` and
    /// `FAIL_DUMP_PATH`, at a lower precedence.
    pub const fn new(prefix: &'static str) -> Self {
        Self {
            catalog: Catalog::BUILT_IN,
            prefixes: Prefixes::new(prefix),
            build_id: "",
            higher_is_better: &[],
            deny_list: &["dwm.exe", "explorer.exe"],
            is_idle: AtomicBool::new(false),
            process: PerProcess::new(),
        }
    }

    /// Adds a set of flags. A registry takes up to seven sets of each kind.
    #[must_use]
    pub const fn with_flags<T: DebugFlags>(mut self) -> Self {
        self.catalog.flags.push(T::ALL);
        self
    }

    /// Adds a set of dump types.
    #[must_use]
    pub const fn with_dump_types<T: DumpTypes>(mut self) -> Self {
        self.catalog.dump_types.push(T::ALL);
        self
    }

    /// Adds a struct of options.
    #[must_use]
    pub const fn with_options<T: Options>(mut self) -> Self {
        self.catalog.options.push(T::ALL);
        self
    }

    /// Sets the id of the host's build, such as its commit. The id is recorded with every run and
    /// failure.
    #[must_use]
    pub const fn with_build_id(mut self, build_id: &'static str) -> Self {
        self.build_id = build_id;
        self
    }

    /// Lists the [`metric!`](crate::metric!)s for which a higher value is better, such as
    /// occupancy. For all other metrics, `shaderdump stats` takes a lower value to be better.
    #[must_use]
    pub const fn with_higher_is_better(mut self, metrics: &'static [&'static str]) -> Self {
        self.higher_is_better = metrics;
        self
    }

    /// Replaces the deny list, which names the programs in which nothing is dumped. The default is
    /// `dwm.exe` and `explorer.exe`, which load every graphics driver. Letter case and `.exe` are
    /// ignored.
    #[must_use]
    pub const fn with_deny_list(mut self, programs: &'static [&'static str]) -> Self {
        self.deny_list = programs;
        self
    }

    /// Reads only the variables with this registry's own prefix.
    #[must_use]
    pub const fn own_prefix_only(mut self) -> Self {
        self.prefixes.reads_shared = false;
        self
    }

    /// Reads no variables at all. This suits tests, which can use [`set`](Self::set) and a
    /// [`MemorySink`](crate::MemorySink) instead.
    #[must_use]
    pub const fn without_environment(mut self) -> Self {
        (self.prefixes.reads_own, self.prefixes.reads_shared) = (false, false);
        self
    }
}

impl fmt::Debug for Registry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Registry").field("prefix", &self.prefixes.own).finish_non_exhaustive()
    }
}

/// A registry's state in one process. A forked child builds its own.
pub(super) struct ProcessState {
    pub(super) context: Arc<Context>,
    pub(super) function_list: FunctionList,
    setup: RwLock<Arc<Setup>>,
    /// Notices about the environment. They wait until the settings are first used, so that the host
    /// has time to set its sink.
    pending_notices: Mutex<Option<SettingsNotices>>,
    /// Whether `check_is_on` has already found something on in the current `setup`.
    is_known_on: AtomicBool,
}

impl ProcessState {
    pub(super) fn setup(&self) -> Arc<Setup> {
        self.setup.read().clone()
    }
}

impl Registry {
    /// Begins a compile. [`shader!`](crate::shader!) does the same, but evaluates its arguments
    /// only when something is switched on.
    #[inline(always)]
    #[track_caller]
    pub fn shader(&self, name: &str, input: Artifact<'_>, variant: Option<&dyn Display>) -> Shader {
        Shader::new(if self.is_on() {
            Some(self.begin(name, input, variant, Location::caller()))
        } else {
            None
        })
    }

    /// Whether anything is switched on.
    #[doc(hidden)]
    #[inline(always)]
    pub fn is_on(&self) -> bool {
        FAILURES && !self.is_idle.load(Relaxed) && self.check_is_on()
    }

    #[cold]
    fn begin(
        &self,
        name: &str,
        input: Artifact<'_>,
        variant: Option<&dyn Display>,
        site: &'static Location<'static>,
    ) -> Arc<Unit> {
        let _overhead = Overhead::begin();
        current::begin(CompileRequest { variant, ..self.compile_request(name, input, site.into()) })
    }

    pub(crate) fn compile_request<'a>(
        &self,
        name: &'a str,
        input: Artifact<'a>,
        site: Site,
    ) -> CompileRequest<'a> {
        let process = self.process();
        let (context, setup) = (process.context.clone(), process.setup());
        CompileRequest {
            context,
            setup,
            name,
            input,
            variant: None,
            site,
            is_only_for_failures: false,
        }
    }

    /// Returns this process's state, and builds it on first use. A forked child takes over its
    /// parent's `Setup` if it can take the lock at once, and otherwise reads the environment again.
    #[cold]
    pub(super) fn process(&self) -> &ProcessState {
        self.process.get_or_init(|parent| {
            let _overhead = Overhead::begin();
            let mut notices = SettingsNotices::default();
            let inherited = parent.and_then(|parent| Some(parent.setup.try_read()?.clone()));
            let setup = inherited.unwrap_or_else(|| {
                let layers = Layers::load(
                    settings::process_variables(),
                    self.catalog,
                    self.prefixes,
                    host::is_one_of(self.deny_list),
                    &mut notices,
                );
                Arc::new(Setup {
                    layers,
                    hooks: Vec::new(),
                    build_id: self.build_id.into(),
                    is_debug_build: None,
                    higher_is_better: self.higher_is_better,
                    command_line: None,
                    trackers: 0,
                })
            });
            ProcessState {
                context: match parent {
                    Some(parent) => parent.context.in_this_process(),
                    None => Arc::new(Context::new(Reporter::default())),
                },
                function_list: FunctionList::default(),
                setup: RwLock::new(setup),
                pending_notices: Mutex::new(Some(notices)),
                is_known_on: AtomicBool::new(false),
            }
        })
    }

    /// The slow path of `is_on`. It reads the settings if that has not been done, reports any
    /// pending notices, and caches the answer.
    #[cold]
    fn check_is_on(&self) -> bool {
        let _overhead = Overhead::begin();
        let process = self.process();
        if process.is_known_on.load(Relaxed) {
            return true;
        }
        let pending_notices = process.pending_notices.lock().take();
        self.report(pending_notices.unwrap_or_default());
        // Hold the lock while storing the flags, so that `update` cannot run in between.
        let setup = process.setup.read();
        let is_idle = setup.layers.is_idle() && setup.hooks.is_empty() && setup.trackers == 0;
        self.is_idle.store(is_idle, Relaxed);
        process.is_known_on.store(!is_idle, Relaxed);
        !is_idle
    }

    /// Returns the current setup, after reporting any pending notices about the settings.
    #[cold]
    pub(crate) fn setup(&self) -> Arc<Setup> {
        self.check_is_on();
        self.process().setup()
    }

    pub(crate) fn context(&self) -> &Arc<Context> {
        &self.process().context
    }

    fn report(&self, notices: SettingsNotices) {
        let reporter = &self.context().reporter;
        for warning in &notices.warnings {
            reporter.notice(warning);
        }
        if notices.wants_help {
            reporter.help(&settings::help(&self.catalog, self.prefixes.own()));
        }
    }

    /// Replaces the setup with a copy that `change` has edited. `change` may run the host's code,
    /// so it runs outside the lock. If another thread replaced the setup meanwhile, `change` runs
    /// again on the newer one.
    #[cold]
    pub(crate) fn update(&self, mut change: impl FnMut(&mut Setup)) {
        let _overhead = Overhead::begin();
        let process = self.process();
        loop {
            let before = process.setup();
            let mut after = Setup::clone(&before);
            change(&mut after);
            let mut current = process.setup.write();
            if Arc::ptr_eq(&current, &before) {
                *current = Arc::new(after);
                self.is_idle.store(false, Relaxed);
                process.is_known_on.store(false, Relaxed);
                drop(current);
                // Dropping the old setup may run destructors of the host's.
                _ = host_call(|| drop(before));
                return;
            }
        }
    }

    /// Puts `changes` on top of the settings, and reports the notices that they cause.
    #[cold]
    pub(super) fn apply(&self, changes: Vec<Change>) {
        let _overhead = Overhead::begin();
        let mut notices = SettingsNotices::default();
        self.update(|setup| {
            notices = SettingsNotices::default();
            setup.layers = setup.layers.with(changes.clone(), &mut notices);
        });
        self.report(notices);
    }
}

/// What the C interface needs of a registry.
#[cfg(feature = "capi")]
impl Registry {
    pub(crate) fn with_catalog(self, catalog: Catalog) -> Self {
        Self { catalog, ..self }
    }

    /// Returns the flag that is true while call sites have nothing to do. The C header reads it
    /// directly.
    pub(crate) fn idle_flag(&self) -> &AtomicBool {
        &self.is_idle
    }

    /// Notes how the C code that begins a shader was built. The files of one host may differ in
    /// that, and the first decides.
    pub(crate) fn note_build(&self, is_debug_build: bool) {
        if self.process().setup.read().is_debug_build.is_none() {
            self.update(|setup| _ = setup.is_debug_build.get_or_insert(is_debug_build));
        }
    }

    /// Queues `warnings` with the notices about bad settings, so that the host has time to set its
    /// sink before they are reported.
    pub(crate) fn defer_warnings(&self, warnings: impl Iterator<Item = String>) {
        self.process().pending_notices.lock().get_or_insert_default().warnings.extend(warnings);
    }
}

/// What the Vulkan layer needs of a registry. It is not part of the stable API.
#[cfg(feature = "vulkan")]
#[doc(hidden)]
impl Registry {
    /// Begins a compile that is saved if it fails or crashes, but appears in no run and in no
    /// statistics. Its running files are written with its attachments when its first stage opens, which costs less.
    #[track_caller]
    pub fn shader_for_failures(&self, name: &str, input: Artifact<'_>) -> Shader {
        let (_overhead, site) = (Overhead::begin(), Location::caller().into());
        if !self.is_on() {
            return Shader::default();
        }
        let request = self.compile_request(name, input, site);
        Shader::new(Some(current::begin(CompileRequest { is_only_for_failures: true, ..request })))
    }

    /// Reports `text` to the user, unless the same text was reported before.
    pub fn notice(&self, text: &str) {
        self.context().reporter.notice(text);
    }
}
