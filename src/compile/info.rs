//! What is fixed when a compile begins: the shader, its settings, and the work that they ask for.

use super::artifact::Artifact;
use super::error::Site;
use crate::catalog::{DebugFlag as Flag, DumpLoc, DumpType};
use crate::context::{Context, Setup, TableRequest, requested_tables};
use crate::gate::FULL;
use crate::host_call::display;
use crate::output::Reporter;
use crate::settings::Settings;
use crate::stats::Topic;
use shaderdump_format::hash::Hash;
use shaderdump_format::names::shader_folder;
use std::fmt::Display;
use std::sync::Arc;

/// The arguments of `shader!`, with the registry's state at that moment.
pub(crate) struct CompileRequest<'a> {
    pub(crate) context: Arc<Context>,
    pub(crate) setup: Arc<Setup>,
    pub(crate) name: &'a str,
    pub(crate) input: Artifact<'a>,
    pub(crate) variant: Option<&'a dyn Display>,
    pub(crate) site: Site,
    /// The compile is saved if it fails. Otherwise it appears in no run and in no count.
    pub(crate) is_only_for_failures: bool,
}

/// The facts about a compile that never change. Every component of the compile shares them.
#[derive(Clone)]
pub(super) struct CompileInfo {
    pub(super) name: String,
    pub(super) hash: Hash,
    pub(super) variant: Option<String>,
    pub(super) site: Site,
    /// The settings for this shader, with any `[shader]` sections applied.
    pub(super) settings: Arc<Settings>,
    pub(super) plan: CompilePlan,
    pub(super) is_only_for_failures: bool,
    pub(super) setup: Arc<Setup>,
    pub(super) context: Arc<Context>,
}

impl CompileInfo {
    /// `input` is the bytes of `request.input`, which the caller has converted already.
    pub(super) fn new(request: CompileRequest<'_>, input: &[u8]) -> Self {
        let CompileRequest { context, setup, name, variant, site, is_only_for_failures, .. } =
            request;
        let variant = variant.map(display);
        let hash = Hash::of_shader(input, variant.as_deref());
        let settings = setup.layers.for_shader(name, hash);
        let plan = CompilePlan::new(
            &setup,
            &settings,
            !is_only_for_failures && settings.chooses(name, hash),
        );
        Self {
            name: name.to_owned(),
            hash,
            variant,
            site,
            settings,
            plan,
            is_only_for_failures,
            setup,
            context,
        }
    }

    pub(super) fn after_fork(&self) -> Self {
        Self { context: self.context.in_this_process(), ..self.clone() }
    }

    /// Whether dumps of this type are asked for.
    pub(super) fn wants(&self, ty: DumpType) -> bool {
        self.plan.has(Work::CHOSEN) && !self.settings.location(ty).is_empty()
    }

    pub(super) fn reporter(&self) -> &Reporter {
        &self.context.reporter
    }

    /// Tells the user that `Shader::current()` had to choose between interleaved compiles.
    pub(super) fn report_mixed_up_shaders(&self) {
        self.reporter().notice("Shader::current() was called on a thread that has several shaders in progress, so errors and dumps may be filed under the wrong one; the compiler should wrap each task in `sh.instrument(..)`, or call `sh.enter()` (in C, SHADERDUMP_ENTER)");
    }

    /// The name of the shader's dump folder, without the suffix that a second compile of the same
    /// shader gets.
    pub(super) fn folder_stem(&self) -> String {
        shader_folder(&self.settings.output_name, &self.name, self.hash)
    }
}

bitflags::bitflags! {
    /// The kinds of work that the settings can ask of a compile.
    #[derive(Clone, Copy, Debug)]
    pub(super) struct Work: u16 {
        /// Dumps, skips or statistics are asked for, and `SHADERS` includes this shader.
        const CHOSEN = 1;
        /// The compile is in the run's index from its start.
        const INDEXED = 1 << 1;
        /// The input and attachments stay in memory.
        const KEEPS_INPUT = 1 << 2;
        /// A failure is written to a folder.
        const SAVES_FAILURE = 1 << 3;
        /// `fail_history` is on, and a failure would be saved.
        const HISTORY = 1 << 4;
        /// The flag `verify_progress`.
        const VERIFIES_PROGRESS = 1 << 5;
        /// The compile's times may be recorded. That includes a compile that may take an override,
        /// which would put it into the index.
        const TIMED = 1 << 6;
        /// The flag `verify_each`.
        const VERIFIES_IR = 1 << 7;
        /// The flag `pass_digests`.
        const DIGESTS = 1 << 8;
    }
}

/// What the settings ask of one compile. It is worked out once, so that each step only tests bits.
#[derive(Clone)]
pub(super) struct CompilePlan {
    work: Work,
    pub(super) tables: Vec<TableRequest>,
}

impl CompilePlan {
    /// `chosen` says whether `SHADERS` includes the shader.
    pub(super) fn new(setup: &Setup, settings: &Settings, chosen: bool) -> Self {
        let chosen = FULL && chosen && settings.goes_beyond_failures();
        let tables = if chosen { requested_tables(settings) } else { Vec::new() };
        let digests = chosen && settings.flag(Flag::PASS_DIGESTS);
        let to_files = chosen
            && (digests
                || settings.used_locations().contains(DumpLoc::FILE)
                || settings.has_own_dump_flag()
                || tables.iter().any(|table| (table.text | table.csv).contains(DumpLoc::FILE)));
        let saves = settings.fail_dump_path.is_some();
        let mut work = Work::empty();
        work.set(Work::CHOSEN, chosen);
        work.set(Work::INDEXED, to_files);
        work.set(Work::KEEPS_INPUT, saves || setup.trackers > 0);
        work.set(Work::SAVES_FAILURE, saves);
        work.set(Work::HISTORY, saves && settings.flag(Flag::FAIL_HISTORY));
        work.set(Work::VERIFIES_PROGRESS, chosen && settings.flag(Flag::VERIFY_PROGRESS));
        work.set(Work::VERIFIES_IR, chosen && settings.flag(Flag::VERIFY_EACH));
        work.set(Work::DIGESTS, digests);
        work.set(Work::TIMED, to_files || settings.steers() || !tables.is_empty());
        Self { work, tables }
    }

    #[inline(always)]
    pub(super) fn has(&self, work: Work) -> bool {
        // Without `FULL`, a test for any other work is the constant `false`. That lets the compiler
        // drop the code behind the test from a build that has only failure capture.
        const FOR_FAILURES: Work =
            Work::KEEPS_INPUT.union(Work::SAVES_FAILURE).union(Work::HISTORY).union(Work::TIMED);
        let needs_full = !FOR_FAILURES.contains(work);
        (FULL || !needs_full) && self.work.contains(work)
    }

    /// Whether a statistics table on `topic` is asked for.
    pub(super) fn reports_on(&self, topic: Topic) -> bool {
        FULL && self.tables.iter().any(|table| table.view.topic == topic)
    }
}
