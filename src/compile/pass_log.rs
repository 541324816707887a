//! Counts the runs of each pass, decides which runs are skipped, and remembers the last ones for a
//! failure.
//!
//! The shader itself and each part count on their own. Skipped runs count like any other, so
//! `dce:2` names the same run under any settings. The numbers depend on timing only if several
//! lanes run passes of one part, which this module calls a *race*.

use super::call_site::CallSite;
use super::info::CompileInfo;
use super::steps::{Lane, Part};
use crate::os::locks::Mutex;
use shaderdump_format::StepId;
use shaderdump_format::hash::Hash;
use shaderdump_format::index::Outcome;
use shaderdump_format::records::PassRun;
use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

/// A failure lists this many of the passes before it.
const MAX_LISTED_PASSES: usize = 256;

/// The position of one run of a pass within its part.
pub(super) struct PassPosition {
    /// The number among the runs of passes with this name, from 1.
    pub(super) run: u32,
    /// The number among all optional passes, from 1, which `PASS_LIMIT` tests. `None` for a
    /// required pass.
    pub(super) optional_position: Option<u64>,
    /// The same call site last ran this pass in another lane, as in a parallel loop.
    pub(super) changed_lanes: bool,
    /// The part is already known to race.
    pub(super) has_raced: bool,
}

/// The passes before a failure.
#[derive(Default)]
pub(super) struct RecentPasses {
    pub(super) latest: Vec<PassRun>,
    /// How many passes ran before those in `latest`.
    pub(super) earlier: u64,
    pub(super) raced: bool,
}

/// The latest run of the passes with one name.
#[derive(Clone)]
struct LastRun {
    run: u32,
    lane: Lane,
    location: Hash,
}

#[derive(Clone)]
struct EndedPass {
    /// The position in which the pass ended, among the passes of all parts.
    order: u64,
    call: Arc<CallSite>,
    run: u32,
    outcome: Outcome,
    is_hashed: bool,
}

#[derive(Clone, Default)]
struct PartLog {
    /// By the hash of the name, which is faster to compare.
    by_name: BTreeMap<Hash, LastRun>,
    optional_runs: u64,
    latest: VecDeque<EndedPass>,
    ended: u64,
    raced: bool,
}

#[derive(Clone, Default)]
struct Logs {
    whole: PartLog,
    parts: BTreeMap<Part, PartLog>,
    ended: u64,
}

impl Logs {
    fn of(&mut self, part: &Part) -> &mut PartLog {
        if part.is_whole() { &mut self.whole } else { self.parts.entry(part.clone()).or_default() }
    }
}

#[derive(Default)]
pub(super) struct PassLog(Mutex<Logs>);

impl PassLog {
    pub(super) fn after_fork(&self) -> Self {
        Self(Mutex::new(self.0.try_lock().map(|logs| logs.clone()).unwrap_or_default()))
    }

    /// Counts a run of a pass, whether or not it will be skipped.
    pub(super) fn begin(&self, part: &Part, call: &CallSite, optional: bool) -> PassPosition {
        let mut logs = self.0.lock();
        let log = logs.of(part);
        log.optional_runs += u64::from(optional);
        let (lane, location) = (Lane::current(), call.location_hash);
        let last = log.by_name.entry(call.name_hash).or_insert(LastRun { run: 0, lane, location });
        let changed_lanes = last.lane != lane && last.location == location;
        *last = LastRun { run: last.run.saturating_add(1), lane, location };
        let optional_position = optional.then_some(log.optional_runs);
        PassPosition { run: last.run, optional_position, changed_lanes, has_raced: log.raced }
    }

    /// Remembers a run of a pass, or an edit. `is_hashed` says whether a hash has checked `outcome`.
    pub(super) fn end(
        &self,
        part: &Part,
        call: Arc<CallSite>,
        run: u32,
        outcome: Outcome,
        is_hashed: bool,
    ) {
        let mut logs = self.0.lock();
        logs.ended += 1;
        let (order, log) = (logs.ended, logs.of(part));
        if log.latest.len() == MAX_LISTED_PASSES {
            log.latest.pop_front();
        }
        log.latest.push_back(EndedPass { order, call, run, outcome, is_hashed });
        log.ended += 1;
    }

    /// Marks `part` as raced. Returns true only the first time.
    pub(super) fn note_race(&self, part: &Part) -> bool {
        !std::mem::replace(&mut self.0.lock().of(part).raced, true)
    }

    /// The passes that led to a failure in `part`: those of that part and of the shader itself. A
    /// failure of the shader itself gets the passes of all parts.
    pub(super) fn before_failure_in(&self, part: &Part) -> RecentPasses {
        let all = self.0.lock();
        let (whole, parts) =
            (Part::WHOLE, all.parts.iter().filter(|(each, _)| part.contains(each)));
        let logs = parts.chain([(&whole, &all.whole)]);
        let (mut in_order, mut ended, mut raced) = (BTreeMap::new(), 0, false);
        for (part, log) in logs {
            in_order.extend(log.latest.iter().map(|pass| (pass.order, (part, pass))));
            ended += log.ended;
            raced |= log.raced;
        }
        let left_out = in_order.len().saturating_sub(MAX_LISTED_PASSES);
        let describe = |(part, pass): (&Part, &EndedPass)| PassRun {
            name: pass.call.name().to_owned(),
            run: pass.run,
            part: part.name().map(str::to_owned),
            outcome: pass.outcome,
            location: pass.call.location().to_owned(),
            hashed: pass.is_hashed,
        };
        let latest: Vec<PassRun> = in_order.into_values().skip(left_out).map(describe).collect();
        RecentPasses { earlier: ended - latest.len() as u64, raced, latest }
    }
}

/// Whether `SKIP` or `PASS_LIMIT` leaves this run of a pass out. The first run that each setting
/// skips is announced.
pub(super) fn is_skipped(
    info: &CompileInfo,
    part: &Part,
    name: &str,
    position: &PassPosition,
) -> bool {
    let (reporter, settings) = (info.reporter(), &info.settings);
    let this_run = || {
        format!("{} of {}", StepId::new(name, Some(position.run), part.name()).title(), info.name)
    };
    let named_by =
        settings.skip.iter().find(|pattern| pattern.matches(name, position.run, part.name()));
    let Some(optional_position) = position.optional_position else {
        if let Some(pattern) = named_by {
            reporter.once(&format!("required {pattern}"), || {
                format!("SKIP={pattern} cannot skip {name}, which is not an optional pass")
            });
        }
        return false;
    };
    if let Some(pattern) = named_by {
        let text = || format!("SKIP={pattern} skips passes, first {}", this_run());
        reporter.once(&format!("skip {pattern}"), text);
        return true;
    }
    match settings.pass_limit {
        Some(limit) if optional_position > limit => {
            reporter
                .once("limit", || format!("PASS_LIMIT={limit} skips passes, first {}", this_run()));
            true
        }
        _ => false,
    }
}
