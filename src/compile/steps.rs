//! Which piece of a shader something belongs to, and counting within one.
//!
//! Lines of work in which one thing happens after another.
//!
//! The stages and passes that are open. "Step" means either.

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

/// The shader itself, which sorts first, or one of its parts. Parts with one name are one part.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Part(Option<Arc<str>>);

impl Part {
    pub(super) const WHOLE: Self = Self(None);

    /// The part `name` within this one.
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

    /// The shader itself holds every part.
    pub(super) fn holds(&self, other: &Self) -> bool {
        self.is_whole() || self == other
    }
}

/// Counts how often each label and extension came up in each part.
#[derive(Clone, Default)]
pub(super) struct LabelRuns(BTreeMap<(Part, String), u32>);

impl LabelRuns {
    /// 1 for the first time.
    pub(super) fn next(&mut self, part: &Part, label: &str, extension: &str) -> u32 {
        let run = self.0.entry((part.clone(), label_file(label, 1, extension))).or_default();
        *run = run.saturating_add(1);
        *run
    }
}

/// A thread, or an instrumented task on whichever thread polls it. Steps nest within a lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Lane {
    Thread(u32),
    Task(u64),
}

thread_local! {
    static TASK: Cell<Option<Lane>> = const { Cell::new(None) };
}

impl Lane {
    pub(super) fn current() -> Self {
        TASK.get().unwrap_or_else(|| Self::Thread(thread_number()))
    }

    /// For a new task. One that is awaited by another task is a lane of its own too, since a task
    /// may poll several at once.
    pub(super) fn of_new_task() -> Self {
        static TASKS: AtomicU64 = AtomicU64::new(0);
        Self::Task(TASKS.fetch_add(1, Relaxed))
    }

    /// Makes `task` this thread's lane, or none for the thread's own. Gives the one before.
    pub(super) fn switch(task: Option<Self>) -> Option<Self> {
        TASK.replace(task)
    }
}

/// What the host says of a step as it opens.
pub(super) struct Opening<'a> {
    pub(super) name: &'a str,
    pub(super) part: &'a Part,
    /// Which run of the pass; `None` for a stage.
    pub(super) run: Option<u32>,
    /// The extension of its IR, if it was lent one.
    pub(super) extension: Option<&'a str>,
    pub(super) site: Site,
}

pub(super) struct Step {
    /// Counts the compile's steps from 1, as they open.
    pub(super) id: u64,
    name_length: usize,
    /// `parse`, or `dce:2@shade` as in `SKIP`.
    pub(super) title: String,
    pub(super) part: Part,
    pub(super) run: Option<u32>,
    pub(super) extension: Option<String>,
    pub(super) site: Site,
    /// How many steps of its part enclose it.
    pub(super) depth: u32,
    /// No other step of the compile was open on its thread.
    pub(super) is_outermost: bool,
    /// Its row in the statistics.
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
struct Open {
    /// Oldest first.
    steps: Vec<Arc<Step>>,
    opened: u64,
}

impl Open {
    fn enclosing<'a>(&'a self, part: &'a Part) -> impl DoubleEndedIterator<Item = &'a Arc<Step>> {
        let lane = Lane::current();
        self.steps.iter().filter(move |step| step.part == *part && step.lane == lane)
    }

    fn innermost<'a>(&'a self, part: &'a Part) -> Option<&'a Arc<Step>> {
        let lane = Lane::current();
        let latest = || self.steps.iter().rev();
        let here = latest().find(|step| step.lane == lane && part.holds(&step.part));
        here.or_else(|| latest().find(|step| step.part == *part))
            .or_else(|| latest().find(|step| step.part.is_whole()))
    }
}

#[derive(Default)]
pub(super) struct Steps(Mutex<Open>);

impl Steps {
    /// Only the thread that forked lives on in the child.
    pub(super) fn after_fork(&self) -> Self {
        let mut open = self.0.try_lock().map(|open| open.clone()).unwrap_or_default();
        open.steps.retain(|step| step.lane == Lane::current());
        Self(Mutex::new(open))
    }

    pub(super) fn open(&self, opening: Opening<'_>, node: NodeId) -> Arc<Step> {
        let Opening { name, part, run, extension, site } = opening;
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

    /// The step that the caller is in: the innermost of its own lane, or else the latest of its
    /// part, or else of the shader itself. It is never another thread's step in another part.
    pub(super) fn innermost(&self, part: &Part) -> Option<Arc<Step>> {
        self.0.lock().innermost(part).cloned()
    }

    pub(super) fn any_open_after(&self, id: u64) -> bool {
        self.0.lock().steps.iter().any(|step| step.id > id)
    }

    pub(super) fn any_in_other_lanes(&self) -> bool {
        self.0.lock().steps.iter().any(|step| step.lane != Lane::current())
    }

    /// Whether a pass is open, or anything in another lane.
    pub(super) fn any_busy(&self) -> bool {
        self.0.lock().steps.iter().any(|step| step.run.is_some() || step.lane != Lane::current())
    }

    /// Whether `closing` ran beside another pass of its part, rather than around or within it.
    pub(super) fn overlaps_a_pass(&self, closing: &Step) -> bool {
        self.0.lock().steps.iter().any(|other| {
            (other.run.is_some() && other.part == closing.part && other.lane != closing.lane)
                && (other.id > closing.id || other.name() == closing.name())
        })
    }

    /// What the `.stage` file should say now: the innermost step of each lane, the caller's first.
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
