//! What a set of settings asks of a compile, worked out once for all the compiles that share it.

use super::setup::Setup;
use super::tables::{TableRequest, requested_tables};
use crate::catalog::{DebugFlag as Flag, DumpLoc, DumpType};
use crate::gate::FULL;
use crate::os::locks::Mutex;
use crate::settings::Settings;
use crate::stats::Topic;
use shaderdump_format::hash::Hash;
use shaderdump_format::records::HostDetails;
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, Weak};

/// Each shader may match another combination of a file's sections, so the cache needs a bound.
const MAX_CACHED_SETTINGS: usize = 256;

bitflags::bitflags! {
    /// The kinds of work that the settings can ask of a compile.
    #[derive(Clone, Copy, Debug)]
    pub(crate) struct Work: u16 {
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
        /// The flag `fail_reuse_files`.
        const REUSES_FILES = 1 << 5;
        /// The compile's times may be recorded. That includes a compile that may take an override,
        /// which would put it into the index.
        const TIMED = 1 << 6;
        /// The flag `verify_each`.
        const VERIFIES_IR = 1 << 7;
        /// The flag `pass_digests`.
        const DIGESTS = 1 << 8;
        /// A text IR is hashed before and after each pass.
        const HASHES_TEXT = 1 << 9;
        /// The same for a binary IR.
        const HASHES_BINARY = 1 << 10;
        /// The same for an IR that the history prints anyway, since it cannot keep clones of it.
        const HASHES_HISTORY = 1 << 11;
    }
}

/// The settings of a compile, and what they ask of it. Each step then only tests bits.
pub(crate) struct CompilePlan {
    /// With any `[shader]` sections applied.
    pub(crate) settings: Arc<Settings>,
    work: Work,
    pub(crate) tables: Vec<TableRequest>,
    host_details: Mutex<Option<CachedDetails>>,
}

/// The JSON of a [`HostDetails`], with the one fact in it that may change under a plan.
struct CachedDetails {
    working_folder: Option<PathBuf>,
    json: Arc<[u8]>,
}

impl CompilePlan {
    /// `chosen` says whether `SHADERS` includes the shader.
    fn new(setup: &Setup, settings: Arc<Settings>, chosen: bool) -> Self {
        let chosen = FULL && chosen && settings.goes_beyond_failures();
        let tables = if chosen { requested_tables(&settings) } else { Vec::new() };
        let digests = chosen && settings.flag(Flag::PASS_DIGESTS);
        let to_files = chosen
            && (digests
                || settings.used_locations().contains(DumpLoc::FILE)
                || settings.has_own_dump_flag()
                || tables.iter().any(|table| (table.text | table.csv).contains(DumpLoc::FILE)));
        let saves = settings.fail_dump_path.is_some();
        let history = saves && settings.flag(Flag::FAIL_HISTORY);
        let trusts = settings.flag(Flag::TRUST_PROGRESS);
        let hashes = |ty: DumpType| {
            // Binary dumps never go to ODS.
            let is_dumped = match settings.location(ty) {
                DumpLoc::ODS => ty == DumpType::PASS_IR_TEXT,
                location => !location.is_empty(),
            };
            chosen && (settings.flag(Flag::VERIFY_PROGRESS) || (!trusts && (digests || is_dumped)))
        };
        let mut work = Work::empty();
        work.set(Work::CHOSEN, chosen);
        work.set(Work::INDEXED, to_files);
        work.set(Work::KEEPS_INPUT, saves || setup.trackers > 0);
        work.set(Work::SAVES_FAILURE, saves);
        work.set(Work::HISTORY, history);
        work.set(Work::REUSES_FILES, settings.flag(Flag::FAIL_REUSE_FILES));
        work.set(Work::TIMED, to_files || settings.steers() || !tables.is_empty());
        work.set(Work::VERIFIES_IR, chosen && settings.flag(Flag::VERIFY_EACH));
        work.set(Work::DIGESTS, digests);
        work.set(Work::HASHES_TEXT, FULL && hashes(DumpType::PASS_IR_TEXT));
        work.set(Work::HASHES_BINARY, FULL && hashes(DumpType::PASS_IR_BC));
        work.set(Work::HASHES_HISTORY, history && !trusts);
        Self { settings, work, tables, host_details: Mutex::default() }
    }

    #[inline(always)]
    pub(crate) fn has(&self, work: Work) -> bool {
        // Without `FULL`, a test for any other work is the constant `false`. That lets the compiler
        // drop the code behind the test from a build that has only failure capture.
        const FOR_FAILURES: Work = Work::KEEPS_INPUT
            .union(Work::SAVES_FAILURE)
            .union(Work::HISTORY)
            .union(Work::REUSES_FILES)
            .union(Work::TIMED)
            .union(Work::HASHES_HISTORY);
        let needs_full = !FOR_FAILURES.contains(work);
        (FULL || !needs_full) && self.work.contains(work)
    }

    /// Whether nothing is asked of a step that goes well, except to know that it is open and has run.
    #[inline(always)]
    pub(crate) fn only_follows_steps(&self) -> bool {
        !self.work.intersects(Work::CHOSEN | Work::HISTORY | Work::TIMED)
    }

    /// Whether any kind of IR is hashed before and after each pass.
    #[inline(always)]
    pub(crate) fn hashes_any(&self) -> bool {
        self.has(Work::HASHES_TEXT)
            || self.has(Work::HASHES_BINARY)
            || self.has(Work::HASHES_HISTORY)
    }

    /// Whether a statistics table on `topic` is asked for.
    pub(crate) fn reports_on(&self, topic: Topic) -> bool {
        FULL && self.tables.iter().any(|table| table.view.topic == topic)
    }

    /// The JSON of a [`HostDetails`]: the command line, the settings and the build. `setup` is the
    /// one that this plan was made from.
    ///
    /// Every compile writes these into its `.stage` file. Serialising them costs more than the rest
    /// of that record, and far more if a whole corpus is on the command line.
    pub(crate) fn host_details(&self, setup: &Setup) -> Arc<[u8]> {
        let working_folder = std::env::current_dir().ok();
        let mut cached = self.host_details.lock();
        cached.take_if(|known| known.working_folder != working_folder);
        let known = cached.get_or_insert_with(|| {
            let details = HostDetails {
                prefix: &setup.layers.prefix,
                settings: self.settings.recorded(),
                host: setup.host(),
                version: setup.version(),
            };
            CachedDetails {
                working_folder,
                json: serde_json::to_vec(&details).unwrap_or_default().into(),
            }
        });
        known.json.clone()
    }

    /// A forked child must not wait for the parent's lock, nor record the parent's pid.
    pub(crate) fn after_fork(&self) -> Self {
        let (settings, tables) = (self.settings.clone(), self.tables.clone());
        Self { settings, work: self.work, tables, host_details: Mutex::default() }
    }
}

/// The two plans that one set of settings gives.
struct Plans {
    if_chosen: Arc<CompilePlan>,
    otherwise: Arc<CompilePlan>,
}

#[derive(Default)]
struct CachedPlans {
    /// The setup that the plans were made from.
    setup: Weak<Setup>,
    /// By the positions of the sections that a shader matches.
    by_sections: BTreeMap<Vec<usize>, Plans>,
}

/// The plans for the latest [`Setup`].
#[derive(Default)]
pub(crate) struct PlanCache(Mutex<CachedPlans>);

impl PlanCache {
    /// Returns the plan for a shader. Unless it `may_be_chosen`, only its failure is recorded.
    pub(crate) fn get(
        &self,
        setup: &Arc<Setup>,
        name: &str,
        hash: Hash,
        may_be_chosen: bool,
    ) -> Arc<CompilePlan> {
        let sections = setup.layers.sections_matching(name, hash);
        let mut cache = self.0.lock();
        if cache.setup.as_ptr() != Arc::as_ptr(setup)
            || cache.by_sections.len() >= MAX_CACHED_SETTINGS
        {
            *cache = CachedPlans { setup: Arc::downgrade(setup), by_sections: BTreeMap::new() };
        }
        let plans = cache.by_sections.entry(sections).or_insert_with_key(|sections| {
            let settings = setup.layers.with_sections(sections);
            let plan = |chosen| Arc::new(CompilePlan::new(setup, settings.clone(), chosen));
            Plans { if_chosen: plan(true), otherwise: plan(false) }
        });
        if may_be_chosen && plans.if_chosen.settings.chooses(name, hash) {
            plans.if_chosen.clone()
        } else {
            plans.otherwise.clone()
        }
    }
}
