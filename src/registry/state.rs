//! Reads a registry's settings on first use, replaces them whole on each change, and begins shaders.

use super::function_list::FunctionList;
use crate::catalog::{Catalog, DebugFlags, DumpTypes, Options};
use crate::compile::{Artifact, CompileRequest, Site, Unit, current};
use crate::context::{Context, Setup};
use crate::gate::FAILURES;
use crate::host_call::host_call;
use crate::os::locks::{Mutex, RwLock};
use crate::output::{Reporter, host};
use crate::per_process::PerProcess;
use crate::settings::{self, Change, Layers, Prefixes, Remarks};
use crate::shader::Shader;
use crate::stats::Overhead;
use std::fmt;
use std::fmt::Display;
use std::panic::{Location, RefUnwindSafe, UnwindSafe};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// A compiler's flags, dump types, options and settings.
///
/// The macros use [`registry()`](crate::registry()) unless told otherwise. A compiler that wants a
/// prefix or declarations of its own keeps one in a `static`:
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
/// It reads the environment once, on first use. Registries share nothing but stderr.
pub struct Registry {
    pub(super) catalog: Catalog,
    pub(super) prefixes: Prefixes<'static>,
    pub(super) build_id: &'static str,
    pub(super) higher_is_better: &'static [&'static str],
    pub(super) deny_list: &'static [&'static str],
    /// The settings were read and nothing is on. This is all that a call site loads.
    pub(super) is_idle: AtomicBool,
    pub(super) process: PerProcess<Process>,
}

// Host code never runs under a registry's locks, so no panic leaves it half changed.
impl UnwindSafe for Registry {}
impl RefUnwindSafe for Registry {}

impl Registry {
    /// A registry that heeds `<prefix>_*`, and below that `SHADERDUMP_*` and `FAIL_DUMP_PATH`.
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

    /// Names the host's build, such as by its commit, in every run and failure.
    #[must_use]
    pub const fn with_build_id(mut self, build_id: &'static str) -> Self {
        self.build_id = build_id;
        self
    }

    /// Names the [`metric!`](crate::metric!)s of which more is better, such as occupancy. For all
    /// others, `shaderdump stats` takes less to be better.
    #[must_use]
    pub const fn with_higher_is_better(mut self, metrics: &'static [&'static str]) -> Self {
        self.higher_is_better = metrics;
        self
    }

    /// Replaces the programs in which nothing is dumped: by default `dwm.exe` and `explorer.exe`,
    /// which load every graphics driver. Letter case and `.exe` do not count.
    #[must_use]
    pub const fn with_deny_list(mut self, programs: &'static [&'static str]) -> Self {
        self.deny_list = programs;
        self
    }

    /// Heeds this registry's own prefix alone.
    #[must_use]
    pub const fn own_prefix_only(mut self) -> Self {
        self.prefixes.heeds_shared = false;
        self
    }

    /// Heeds no variable at all. For tests, with [`set`](Self::set) and a [`MemorySink`](crate::MemorySink).
    #[must_use]
    pub const fn without_environment(mut self) -> Self {
        (self.prefixes.heeds_own, self.prefixes.heeds_shared) = (false, false);
        self
    }
}

impl fmt::Debug for Registry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Registry").field("prefix", &self.prefixes.own).finish_non_exhaustive()
    }
}

pub(super) struct Process {
    pub(super) context: Arc<Context>,
    pub(super) function_list: FunctionList,
    pub(super) setup: RwLock<Arc<Setup>>,
    /// Held back until the settings are first used, so that a host can set its sink before.
    pub(super) unsaid: Mutex<Option<Remarks>>,
    /// `setup` is known to have something on.
    pub(super) is_busy: AtomicBool,
}

impl Process {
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
        FAILURES && !self.is_idle.load(Relaxed) && self.wake()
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
        current::begin(CompileRequest { variant, ..self.beginning(name, input, site.into()) })
    }

    pub(crate) fn beginning<'a>(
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

    #[cold]
    pub(super) fn process(&self) -> &Process {
        self.process.get_or_init(|parent| {
            let _overhead = Overhead::begin();
            let mut remarks = Remarks::default();
            let inherited = parent.and_then(|parent| Some(parent.setup.try_read()?.clone()));
            let setup = inherited.unwrap_or_else(|| {
                let layers = Layers::load(
                    settings::process_variables(),
                    self.catalog,
                    self.prefixes,
                    host::is_one_of(self.deny_list),
                    &mut remarks,
                );
                Arc::new(Setup {
                    layers,
                    hooks: Vec::new(),
                    build_id: self.build_id.into(),
                    higher_is_better: self.higher_is_better,
                    command_line: None,
                    trackers: 0,
                })
            });
            let first_context = || Arc::new(Context::new(Reporter::default()));
            Process {
                context: parent
                    .map_or_else(first_context, |parent| parent.context.in_this_process()),
                function_list: FunctionList::default(),
                setup: RwLock::new(setup),
                unsaid: Mutex::new(Some(remarks)),
                is_busy: AtomicBool::new(false),
            }
        })
    }

    /// Reads the settings if that is still to do, and says whether anything is on.
    #[cold]
    pub(super) fn wake(&self) -> bool {
        let _overhead = Overhead::begin();
        let process = self.process();
        if process.is_busy.load(Relaxed) {
            return true;
        }
        let unsaid = process.unsaid.lock().take();
        self.say(unsaid.unwrap_or_default());
        // Stored under the lock, so that a change cannot come in between.
        let setup = process.setup.read();
        let is_idle = setup.layers.is_idle() && setup.hooks.is_empty() && setup.trackers == 0;
        self.is_idle.store(is_idle, Relaxed);
        process.is_busy.store(!is_idle, Relaxed);
        !is_idle
    }

    /// The setup, once what was wrong with the settings has been said.
    #[cold]
    pub(crate) fn setup(&self) -> Arc<Setup> {
        self.wake();
        self.process().setup()
    }

    pub(crate) fn context(&self) -> &Arc<Context> {
        &self.process().context
    }

    fn say(&self, remarks: Remarks) {
        let reporter = &self.context().reporter;
        remarks.warnings.iter().for_each(|warning| reporter.notice(warning));
        if remarks.wants_help {
            reporter.help(&settings::help(&self.catalog, self.prefixes.own()));
        }
    }

    /// `change` may run the host's code, so it runs outside the lock, and again if it lost a race.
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
                process.is_busy.store(false, Relaxed);
                drop(current);
                _ = host_call(|| drop(before));
                return;
            }
        }
    }

    #[cold]
    pub(super) fn apply(&self, changes: Vec<Change>) {
        let _overhead = Overhead::begin();
        let mut remarks = Remarks::default();
        self.update(|setup| {
            remarks = Remarks::default();
            setup.layers = setup.layers.with(changes.clone(), &mut remarks);
        });
        self.say(remarks);
    }
}

/// What the C interface needs of a registry.
#[cfg(feature = "capi")]
impl Registry {
    pub(crate) fn with_catalog(self, catalog: Catalog) -> Self {
        Self { catalog, ..self }
    }

    /// True while a call site has nothing to do.
    pub(crate) fn idle_flag(&self) -> &AtomicBool {
        &self.is_idle
    }

    /// These are said with those on bad settings, so after the host has had time to set its sink.
    pub(crate) fn remark(&self, warnings: impl Iterator<Item = String>) {
        self.process().unsaid.lock().get_or_insert_default().warnings.extend(warnings);
    }
}

/// What the Vulkan layer needs of a registry. It is not part of the stable API.
#[cfg(feature = "vulkan")]
#[doc(hidden)]
impl Registry {
    /// A compile that is saved if it fails or crashes, and is otherwise in no run and no count.
    #[track_caller]
    pub fn shader_for_failures(&self, name: &str, input: Artifact<'_>) -> Shader {
        let (_overhead, site) = (Overhead::begin(), Location::caller().into());
        let beginning =
            || CompileRequest { is_only_for_failures: true, ..self.beginning(name, input, site) };
        Shader::new(self.is_on().then(|| current::begin(beginning())))
    }

    /// Says `text` to the user, once.
    pub fn notice(&self, text: &str) {
        self.context().reporter.notice(text);
    }
}
