//! Counts the runs of each pass, and remembers the last ones for a failure.
//!
//! The shader itself and each part count alone. Skipped runs count like the others, so `dce:2`
//! means the same pass under any setting. It stops meaning one thing when several threads run
//! passes of one part; that is called a race here.
//!
//! Which passes `SKIP` and `PASS_LIMIT` leave out.

use super::error::Site;
use super::info::Subject;
use super::steps::{Lane, Part};
use crate::os::locks::Mutex;
use shaderdump_format::StepId;
use shaderdump_format::index::Outcome;
use shaderdump_format::records::PassRun;
use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

/// A failure lists this many of the passes before it.
const MAX_LISTED_PASSES: usize = 256;

/// Where a pass stands in its part.
#[derive(Clone, Copy)]
pub(super) struct Turn {
    /// Among the passes of its name, from 1.
    pub(super) run: u32,
    /// Among the optional passes, from 1. `None` for a required pass.
    pub(super) optional_position: Option<u64>,
    /// The same call site last ran this pass in another lane, as in a parallel loop.
    pub(super) changed_lanes: bool,
}

/// The passes before a failure.
pub(super) struct RecentPasses {
    pub(super) latest: Vec<PassRun>,
    pub(super) earlier: u64,
    pub(super) raced: bool,
}

#[derive(Clone)]
struct LastRun {
    run: u32,
    lane: Lane,
    site: Site,
}

#[derive(Clone)]
struct Ended {
    /// Among the passes of all parts.
    place: u64,
    name: Arc<str>,
    run: u32,
    outcome: Outcome,
}

#[derive(Clone, Default)]
struct PartLog {
    by_name: BTreeMap<Arc<str>, LastRun>,
    optional_runs: u64,
    latest: VecDeque<Ended>,
    ended: u64,
    raced: bool,
}

impl PartLog {
    fn shared_name(&self, name: &str) -> Arc<str> {
        self.by_name.get_key_value(name).map_or_else(|| name.into(), |(known, _)| known.clone())
    }
}

#[derive(Clone, Default)]
struct Logs {
    parts: BTreeMap<Part, PartLog>,
    ended: u64,
}

#[derive(Default)]
pub(super) struct PassLog(Mutex<Logs>);

impl PassLog {
    pub(super) fn after_fork(&self) -> Self {
        Self(Mutex::new(self.0.try_lock().map(|logs| logs.clone()).unwrap_or_default()))
    }

    pub(super) fn begin(&self, part: &Part, name: &str, optional: bool, site: &Site) -> Turn {
        let mut logs = self.0.lock();
        let log = logs.parts.entry(part.clone()).or_default();
        log.optional_runs += u64::from(optional);
        let (lane, last) = (Lane::current(), log.by_name.get(name));
        let turn = Turn {
            run: last.map_or(1, |last| last.run.saturating_add(1)),
            optional_position: optional.then_some(log.optional_runs),
            changed_lanes: last.is_some_and(|last| last.lane != lane && last.site == *site),
        };
        log.by_name
            .insert(log.shared_name(name), LastRun { run: turn.run, lane, site: site.clone() });
        turn
    }

    pub(super) fn end(&self, part: &Part, name: &str, run: u32, outcome: Outcome) {
        let Logs { parts, ended } = &mut *self.0.lock();
        let log = parts.entry(part.clone()).or_default();
        if log.latest.len() == MAX_LISTED_PASSES {
            log.latest.pop_front();
        }
        log.latest.push_back(Ended { place: *ended, name: log.shared_name(name), run, outcome });
        log.ended += 1;
        *ended += 1;
    }

    /// True the first time for each part.
    pub(super) fn note_race(&self, part: &Part) -> bool {
        !std::mem::replace(&mut self.0.lock().parts.entry(part.clone()).or_default().raced, true)
    }

    /// What led to a failure in `part`: its passes and the shader's own, but no other part's.
    pub(super) fn before_failure_in(&self, part: &Part) -> RecentPasses {
        let all = self.0.lock();
        let logs = all.parts.iter().filter(|(each, _)| each.is_whole() || part.holds(each));
        let (mut in_order, mut ended, mut raced) = (BTreeMap::new(), 0, false);
        for (part, log) in logs {
            in_order.extend(log.latest.iter().map(|pass| (pass.place, (part, pass))));
            (ended, raced) = (ended + log.ended, raced || log.raced);
        }
        let left_out = in_order.len().saturating_sub(MAX_LISTED_PASSES);
        let describe = |(part, pass): (&Part, &Ended)| PassRun {
            name: pass.name.to_string(),
            run: pass.run,
            part: part.name().map(str::to_owned),
            outcome: pass.outcome,
        };
        let latest: Vec<PassRun> = in_order.into_values().skip(left_out).map(describe).collect();
        RecentPasses { earlier: ended - latest.len() as u64, raced, latest }
    }
}

/// Whether this run is skipped. The first that each setting skips is announced.
pub(super) fn is_skipped(subject: &Subject, part: &Part, name: &str, turn: Turn) -> bool {
    let (reporter, settings) = (subject.reporter(), &subject.settings);
    let this_run = || {
        format!("{} of {}", StepId::new(name, Some(turn.run), part.name()).title(), subject.name)
    };
    let named_by =
        settings.skip.iter().find(|pattern| pattern.matches(name, turn.run, part.name()));
    let Some(position) = turn.optional_position else {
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
    let limit = settings.pass_limit.filter(|limit| position > *limit);
    if let Some(limit) = limit {
        reporter.once("limit", || format!("PASS_LIMIT={limit} skips passes, first {}", this_run()));
    }
    limit.is_some()
}
