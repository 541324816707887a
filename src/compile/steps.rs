//! Where a compile is at work: its parts, its lanes, and the steps that are open.
//!
//! A *step* is a stage or a pass. A [`Part`] is a function or entry point that counts its own
//! passes. A [`Lane`] is a thread or an instrumented task. Steps nest within a lane, but several
//! lanes may work on one compile at once, so [`Steps`] is a list and not a stack.

use super::error::Site;
use crate::os::locks::Mutex;
use crate::stats::{NodeId, thread_number};
use shaderdump_format::StepId;
use shaderdump_format::names::label_file;
use shaderdump_format::stage_file::write_step;
use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// The shader itself, or one of its parts. Two parts with the same name are the same part. The
/// shader itself sorts first.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Part(Option<Arc<str>>);

impl Part {
    pub(super) const WHOLE: Self = Self(None);

    /// The part `name` within this part. Nested names are joined with `/`.
    pub(super) fn inner(&self, name: &str) -> Self {
        // An empty name would read as "the shader itself" in `SKIP`.
        let name = if name.is_empty() { "unnamed" } else { name };
        Self(Some(
            self.name().map_or_else(|| name.into(), |outer| format!("{outer}/{name}").into()),
        ))
    }

    pub(super) fn name(&self) -> Option<&str> {
        self.0.as_deref()
    }

    pub(super) fn is_whole(&self) -> bool {
        self.0.is_none()
    }

    /// Whether `other` is this part, or this is the shader itself, which contains every part.
    pub(super) fn contains(&self, other: &Self) -> bool {
        self.is_whole() || self == other
    }
}

/// Counts how often each pair of a label and an extension has come up in each part.
#[derive(Clone, Default)]
pub(super) struct LabelRuns(BTreeMap<(Part, String), u32>);

impl LabelRuns {
    /// Counts one more, and returns the count, which starts at 1.
    pub(super) fn next(&mut self, part: &Part, label: &str, extension: &str) -> u32 {
        let run = self.0.entry((part.clone(), label_file(label, 1, extension))).or_default();
        *run = run.saturating_add(1);
        *run
    }
}

/// A line of work in which one thing happens after another: a thread, or an instrumented task on
/// whichever thread polls it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Lane {
    Thread(u32),
    Task(u64),
}

thread_local! {
    /// The lane of the instrumented task that this thread is polling.
    static TASK: Cell<Option<Lane>> = const { Cell::new(None) };
}

impl Lane {
    pub(super) fn current() -> Self {
        TASK.get().unwrap_or_else(|| Self::Thread(thread_number()))
    }

    /// A fresh lane. Even a task that another task awaits needs its own, since the outer task may
    /// poll several at once.
    pub(super) fn of_new_task() -> Self {
        static TASKS: AtomicU64 = AtomicU64::new(0);
        Self::Task(TASKS.fetch_add(1, Relaxed))
    }

    /// Makes `task` this thread's lane, and returns the previous one. `None` is the thread's own
    /// lane.
    pub(super) fn switch(task: Option<Self>) -> Option<Self> {
        TASK.replace(task)
    }
}

/// The description of a step that is about to open.
pub(super) struct NewStep<'a> {
    pub(super) name: &'a str,
    pub(super) part: &'a Part,
    /// Which run of the pass; `None` for a stage.
    pub(super) run: Option<u32>,
    /// The extension of the step's IR, if the host lends one.
    pub(super) extension: Option<&'a str>,
    pub(super) site: Site,
}

/// A stage, or one run of a pass.
pub(super) struct Step {
    /// Numbers the compile's steps from 1, in the order in which they open.
    pub(super) id: u64,
    /// The name is the start of `title`, which saves an allocation for each step.
    name_length: usize,
    /// The step's [`StepId`] as text: `parse`, or `dce:2@shade`.
    pub(super) title: String,
    pub(super) part: Part,
    pub(super) run: Option<u32>,
    pub(super) extension: Option<String>,
    pub(super) site: Site,
    /// How many steps of the same part and lane enclose this one.
    pub(super) depth: u32,
    /// No other step of the compile was open on this step's thread when it opened.
    pub(super) is_outermost: bool,
    /// The step's row in the statistics.
    pub(super) node: NodeId,
    pub(super) lane: Lane,
    thread: u32,
}

impl Step {
    pub(super) fn name(&self) -> &str {
        &self.title[..self.name_length]
    }
}

#[derive(Clone, Default)]
struct StepList {
    /// Oldest first.
    steps: Vec<Arc<Step>>,
    /// How many steps have opened so far, including those that have closed.
    opened: u64,
}

impl StepList {
    /// The open steps of `part` in the caller's lane.
    fn enclosing<'a>(&'a self, part: &'a Part) -> impl DoubleEndedIterator<Item = &'a Arc<Step>> {
        let lane = Lane::current();
        self.steps.iter().filter(move |step| step.part == *part && step.lane == lane)
    }

    fn innermost<'a>(&'a self, part: &'a Part) -> Option<&'a Arc<Step>> {
        let lane = Lane::current();
        let latest = || self.steps.iter().rev();
        let here = latest().find(|step| step.lane == lane && part.contains(&step.part));
        here.or_else(|| latest().find(|step| step.part == *part))
            .or_else(|| latest().find(|step| step.part.is_whole()))
    }
}

/// The open steps of one compile, in all its lanes.
#[derive(Default)]
pub(super) struct Steps(Mutex<StepList>);

impl Steps {
    /// Only the thread that forked lives on in the child, so only the steps of its lane stay open.
    pub(super) fn after_fork(&self) -> Self {
        let mut open = self.0.try_lock().map(|open| open.clone()).unwrap_or_default();
        open.steps.retain(|step| step.lane == Lane::current());
        Self(Mutex::new(open))
    }

    pub(super) fn open(&self, new_step: NewStep<'_>, node: NodeId) -> Arc<Step> {
        let NewStep { name, part, run, extension, site } = new_step;
        let (mut open, thread) = (self.0.lock(), thread_number());
        open.opened += 1;
        let step = Arc::new(Step {
            id: open.opened,
            name_length: name.len(),
            title: StepId::new(name, run, part.name()).title(),
            part: part.clone(),
            run,
            extension: extension.map(str::to_owned),
            site,
            depth: open.enclosing(part).count() as u32,
            is_outermost: open.steps.iter().all(|step| step.thread != thread),
            node,
            lane: Lane::current(),
            thread,
        });
        open.steps.push(step.clone());
        step
    }

    pub(super) fn close(&self, step: &Step) {
        self.0.lock().steps.retain(|open| open.id != step.id);
    }

    /// How many steps have opened so far.
    pub(super) fn opened(&self) -> u64 {
        self.0.lock().opened
    }

    pub(super) fn depth(&self, part: &Part) -> u32 {
        self.0.lock().enclosing(part).count() as u32
    }

    /// The step that a caller with a handle to `part` is in. That is the innermost step of the
    /// caller's lane within `part`. A worker thread may have none, and then gets the latest step of
    /// `part` in any lane, or else the latest of the shader itself. It never gets another lane's
    /// step in another part.
    pub(super) fn innermost(&self, part: &Part) -> Option<Arc<Step>> {
        self.0.lock().innermost(part).cloned()
    }

    pub(super) fn any_open(&self) -> bool {
        self.any_open_after(0)
    }

    /// Whether a step with an id above `id` is open.
    pub(super) fn any_open_after(&self, id: u64) -> bool {
        self.0.lock().steps.iter().any(|step| step.id > id)
    }

    pub(super) fn any_in_other_lanes(&self) -> bool {
        self.0.lock().steps.iter().any(|step| step.lane != Lane::current())
    }

    /// Whether a pass is open, or any step in another lane.
    pub(super) fn any_pass_or_other_lane(&self) -> bool {
        self.0.lock().steps.iter().any(|step| step.run.is_some() || step.lane != Lane::current())
    }

    /// Whether `closing` ran at the same time as a pass of the same part in another lane. An
    /// earlier pass with a different name does not count, since it may be the pass that handed work
    /// to this lane.
    pub(super) fn overlaps_a_pass(&self, closing: &Step) -> bool {
        self.0.lock().steps.iter().any(|other| {
            (other.run.is_some() && other.part == closing.part && other.lane != closing.lane)
                && (other.id > closing.id || other.name() == closing.name())
        })
    }

    /// Appends the lines of the `.stage` file that follow the record. They name the innermost step
    /// of each lane, with the caller's first.
    pub(super) fn describe(&self, text: &mut String, detail: &[&str]) {
        let open = self.0.lock();
        let own = open.steps.iter().rfind(|step| step.lane == Lane::current());
        let Some(first) = own.or(open.steps.last()) else {
            return write_step(text, "", detail, &[]);
        };
        let mut elsewhere: Vec<&Step> = Vec::new();
        for step in open.steps.iter().rev().filter(|step| step.lane != first.lane) {
            if elsewhere.iter().all(|listed| listed.lane != step.lane) {
                elsewhere.push(step);
            }
        }
        let titles: Vec<&str> = elsewhere.iter().map(|step| step.title.as_str()).collect();
        write_step(text, &first.title, detail, &titles);
    }
}
