//! What a host tells its registry and asks of it: sinks, hooks, its cache, the end of the run.

use super::Registry;
use crate::context::{Failure, Hook};
use crate::gate::{FAILURES, FULL, Slot};
use crate::output::Sink;
use crate::stats::Overhead;
use shaderdump_format::hash::Hash;
use shaderdump_format::records::VersionInfo;
use std::fmt;
use std::sync::Arc;

impl Registry {
    /// Routes notices and ODS dumps to `sink`. Call it first, to also get those on bad settings.
    #[inline(always)]
    pub fn set_sink(&self, sink: impl Sink) {
        if FAILURES {
            self.context().reporter.set_sink(Arc::new(sink));
        }
    }

    /// Calls `hook` on the failing thread, once for each shader that fails, after it was saved.
    /// Hooks run with or without `FAIL_DUMP_PATH`, so call sites are no longer idle.
    #[inline(always)]
    pub fn on_failure(&self, hook: impl Fn(&Failure<'_>) + Send + Sync + 'static) {
        if FAILURES {
            let hook: Hook = Arc::new(hook);
            self.update(|setup| setup.hooks.push(hook.clone()));
        }
    }

    /// Like [`with_build_id`](Self::with_build_id), for the default registry or an id found at run time.
    #[inline(always)]
    pub fn set_build_id(&self, build_id: &str) {
        if FAILURES {
            self.update(|setup| setup.build_id = build_id.into());
        }
    }

    /// Records these arguments, the program first, in place of the process's own command line. Give
    /// none to withhold it, as a host should whose arguments may hold secrets. Call it before the
    /// first shader.
    #[inline(always)]
    pub fn set_command_line(&self, arguments: &[&str]) {
        if FAILURES {
            let arguments: Arc<[String]> =
                arguments.iter().map(|&argument| argument.into()).collect();
            self.update(|setup| setup.command_line = Some(arguments.clone()));
        }
    }

    /// The versions and the configuration that are recorded with each run.
    #[inline(always)]
    pub fn version(&self) -> VersionInfo {
        if FAILURES { self.process().setup().version() } else { VersionInfo::default() }
    }

    /// Hashes the flags and options that are marked as changing code, with the settings file's
    /// sections. Mix it into the key of a shader cache.
    ///
    /// It is `0` while all are at their defaults, and so in a stripped build. It does not depend on
    /// how or in which order they were set, on the platform, or on options left at their defaults.
    #[inline(always)]
    pub fn cache_key(&self) -> u64 {
        if FULL && self.is_on() { self.hash_settings() } else { 0 }
    }

    #[cold]
    fn hash_settings(&self) -> u64 {
        let layers = &self.setup().layers;
        let common = layers.common.cache_key(&self.catalog);
        let sections: Vec<_> =
            layers.sections().map(|(patterns, s)| (patterns, s.cache_key(&self.catalog))).collect();
        if sections.iter().all(|(_, key)| *key == common) {
            return common;
        }
        let hash = sections.iter().fold(Hash(common), |hash, (patterns, key)| {
            let hash = patterns
                .iter()
                .fold(hash, |hash, pattern| hash.and(pattern.to_string().as_bytes()));
            hash.and(&key.to_le_bytes())
        });
        hash.0
    }

    /// Whether the host should neither read nor fill its shader cache: dumps or statistics are
    /// wanted, or skips, overrides or a function list steer the compile.
    #[inline(always)]
    pub fn should_bypass_cache(&self) -> bool {
        FULL && self.is_on() && self.needs_real_compile()
    }

    #[cold]
    fn needs_real_compile(&self) -> bool {
        let layers = &self.setup().layers;
        layers.common.needs_real_compile() || layers.sections().any(|(_, s)| s.needs_real_compile())
    }

    /// Tells us that a shader came from the host's cache. If the user wanted it compiled, a notice
    /// says why nothing came.
    #[inline(always)]
    pub fn note_cache_hit(&self, shader: &str) {
        if self.should_bypass_cache() {
            self.context().reporter.once("cache", || {
                format!("{shader} came from the compiler's cache, so it is not dumped or steered; clear that cache or switch it off")
            });
        }
    }

    /// Adds a function to the function list file, if `FUNCTION_LIST=write` and it is not there yet.
    #[inline(always)]
    pub fn list_function(&self, name: &str) {
        if FULL && self.is_on() {
            let (_overhead, process) = (Overhead::begin(), self.process());
            process.function_list.add(
                &process.setup().layers.common,
                &process.context.reporter,
                name,
            );
        }
    }

    /// The section of the function list file that names a function, if `FUNCTION_LIST=read`.
    /// It comes in lower case with `-` between words, such as `force-inline`.
    #[inline(always)]
    pub fn function_section(&self, name: &str) -> Option<String> {
        if !(FULL && self.is_on()) {
            return None;
        }
        let (_overhead, process) = (Overhead::begin(), self.process());
        process.function_list.section(
            &process.setup().layers.common,
            &process.context.reporter,
            name,
        )
    }

    /// Promises that the run ends when the guard drops. Optional: for a `main` that has an end.
    ///
    /// At the end, filters that matched nothing are reported, summed statistics go to ODS, and
    /// the idle files of `fail_reuse_files` are removed.
    /// Without a guard the first are reported after the first shader, and the sums stay in files.
    #[inline(always)]
    pub fn begin_run(&self) -> RunGuard<'_> {
        let is_on = FAILURES && self.is_on();
        if is_on {
            self.context().settings_usage.expect_end();
        }
        RunGuard(Slot::new(is_on.then_some(self)))
    }

    #[cold]
    pub(crate) fn end_run(&self) {
        let (_overhead, context) = (Overhead::begin(), self.context());
        if context.settings_usage.end(&self.setup().layers) {
            context.failures.running_files.remove_idle();
            if FULL {
                context.sums.end_run();
            }
        }
    }
}

/// Marks the end of a run when dropped. From [`Registry::begin_run`].
#[must_use = "the run ends when this is dropped"]
pub struct RunGuard<'a>(Slot<&'a Registry>);

impl Drop for RunGuard<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        if let Some(registry) = self.0.take() {
            registry.end_run();
        }
    }
}

impl fmt::Debug for RunGuard<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RunGuard").finish_non_exhaustive()
    }
}
