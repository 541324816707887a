//! What a host declares of its compiler, in a constant.

use super::process::Process;
use crate::catalog::{Catalog, DebugFlags, DumpTypes, Options};
use crate::per_process::PerProcess;
use crate::settings::Prefixes;
use std::fmt;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::atomic::AtomicBool;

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
