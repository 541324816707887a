//! What is fixed when a compile begins.
//!
//! What the settings ask of one shader, worked out once.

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

/// What a compile is begun with.
pub(crate) struct CompileRequest<'a> {
    pub(crate) context: Arc<Context>,
    pub(crate) setup: Arc<Setup>,
    pub(crate) name: &'a str,
    pub(crate) input: Artifact<'a>,
    pub(crate) variant: Option<&'a dyn Display>,
    pub(crate) site: Site,
    /// It is saved if it fails, and is otherwise in no run and no count.
    pub(crate) is_only_for_failures: bool,
}

/// The shader, its settings, and what they ask for. Every piece of a compile reads it.
#[derive(Clone)]
pub(super) struct Subject {
    pub(super) name: String,
    pub(super) hash: Hash,
    pub(super) variant: Option<String>,
    pub(super) site: Site,
    pub(super) settings: Arc<Settings>,
    pub(super) plan: Plan,
    pub(super) is_only_for_failures: bool,
    pub(super) setup: Arc<Setup>,
    pub(super) context: Arc<Context>,
}

impl Subject {
    /// `input` is the bytes of the beginning's input.
    pub(super) fn new(beginning: CompileRequest<'_>, input: &[u8]) -> Self {
        let CompileRequest { context, setup, name, variant, site, is_only_for_failures, .. } =
            beginning;
        let variant = variant.map(display);
        let hash = Hash::of_shader(input, variant.as_deref());
        let settings = setup.layers.for_shader(name, hash);
        let plan =
            Plan::new(&setup, &settings, !is_only_for_failures && settings.chooses(name, hash));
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

    /// The name of its dump folder, without what tells a second compile of it apart.
    pub(super) fn folder_stem(&self) -> String {
        shader_folder(&self.settings.output_name, &self.name, self.hash)
    }
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug)]
    pub(super) struct Work: u16 {
        /// Dumps, skips or statistics are asked for, and `SHADERS` lets them apply to it.
        const CHOSEN = 1;
        /// It has lines in the index from its start.
        const INDEXED = 1 << 1;
        /// The input and attachments stay in memory.
        const KEEPS_INPUT = 1 << 2;
        /// A failure is written to a folder.
        const SAVES_FAILURE = 1 << 3;
        const HISTORY = 1 << 4;
        const VERIFIES_PROGRESS = 1 << 5;
        /// Its times may be shown. Using an override puts a compile into the index, too.
        const TIMED = 1 << 6;
        const VERIFIES_IR = 1 << 7;
        const DIGESTS = 1 << 8;
    }
}

#[derive(Clone)]
pub(super) struct Plan {
    work: Work,
    pub(super) tables: Vec<TableRequest>,
}

impl Plan {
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
        // Lets a build with failure capture alone drop the rest.
        const FOR_FAILURES: Work =
            Work::KEEPS_INPUT.union(Work::SAVES_FAILURE).union(Work::HISTORY).union(Work::TIMED);
        let needs_full = !FOR_FAILURES.contains(work);
        (FULL || !needs_full) && self.work.contains(work)
    }

    pub(super) fn reports_on(&self, topic: Topic) -> bool {
        FULL && self.tables.iter().any(|table| table.view.topic == topic)
    }
}
