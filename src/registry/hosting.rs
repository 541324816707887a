//! The methods that connect a [`Registry`] to the rest of the host: its sink and hooks, its shader
//! cache, the function list, and the end of the run.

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
    /// Sends notices, and dumps to [`DumpLoc::ODS`](crate::DumpLoc::ODS), to `sink`. Call this
    /// before any other method, so that the sink also gets the notices about bad settings.
    #[inline(always)]
    pub fn set_sink(&self, sink: impl Sink) {
        if FAILURES {
            self.context().reporter.set_sink(Arc::new(sink));
        }
    }

    /// Calls `hook` at each shader's first error, on the failing thread and after the failure is
    /// saved. After [`recover`](crate::Shader::recover), the next error is a first one again.
    /// Hooks run even without `FAIL_DUMP_PATH`, so a registry with a hook is never idle.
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

    /// Records `arguments`, which start with the program, in place of the process's own command
    /// line. Call this before the first shader.
    ///
    /// The values of options such as `--token` are masked in any case. A host whose arguments may
    /// hold other secrets should pass an empty list.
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

    /// Hashes the flags and options that are marked as changing code, including those in the
    /// settings file's sections. Mix the result into the key of a shader cache.
    ///
    /// The key is `0` while all of them are at their defaults, and therefore always in a stripped
    /// build. It does not depend on how or in which order they were set, on the platform, or on
    /// options that are left at their defaults.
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
        let mut hash = Hash(common);
        for (patterns, key) in sections {
            for pattern in patterns {
                hash = hash.and(pattern.to_string().as_bytes());
            }
            hash = hash.and(&key.to_le_bytes());
        }
        hash.0
    }

    /// Whether the host should neither read nor fill its shader cache. That is so if dumps or
    /// statistics are wanted, or if skips, overrides or a function list affect the compile.
    #[inline(always)]
    pub fn should_bypass_cache(&self) -> bool {
        FULL && self.is_on() && self.needs_real_compile()
    }

    #[cold]
    fn needs_real_compile(&self) -> bool {
        let layers = &self.setup().layers;
        layers.common.needs_real_compile() || layers.sections().any(|(_, s)| s.needs_real_compile())
    }

    /// Reports that a shader came from the host's cache. If the settings needed a real compile, a
    /// notice tells the user why nothing was dumped.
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

    /// Returns the section of the function list file that lists the function `name`, if
    /// `FUNCTION_LIST=read`. The section's name is in lower case with `-` between words, such as
    /// `force-inline`.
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

    /// Returns a guard that ends the run when it is dropped. This is optional, and suits a program
    /// whose `main` returns.
    ///
    /// When the run ends, filters that matched nothing are reported, summed statistics go to the
    /// debug output, and the idle files of `fail_reuse_files` are removed. Without a guard, the
    /// filters are reported after the first shader, and the sums are written only to files.
    #[inline(always)]
    pub fn begin_run(&self) -> RunGuard<'_> {
        let is_on = FAILURES && self.is_on();
        if is_on {
            self.context().settings_usage.expect_end();
        }
        RunGuard(Slot::new(is_on.then_some(self)))
    }

    /// Releases one guard from `begin_run`. Only the last guard ends the run.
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

/// A guard that ends the run when it is dropped, from [`Registry::begin_run`].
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
