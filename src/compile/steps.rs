//! Where a compile is at work: its parts, its lanes, and the steps that are open.
//!
//! A *step* is a stage or a pass. A [`Part`] is a function or entry point that counts its own
//! passes. A [`Lane`] is a thread or an instrumented task. Steps nest within a lane, but several
//! lanes may work on one compile at once, so [`Steps`] is a list and not a stack.

use super::artifact::PrintResult;
use super::call_site::CallSite;
use crate::os::locks::Mutex;
use crate::stats::{NodeId, thread_number};
use shaderdump_format::StepId;
use shaderdump_format::names::label_file;
use shaderdump_format::stage_file::{Detail, write_step};
use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

/// Each task is a lane, and nothing tells that a lane is over. So only this many are remembered.
const MAX_LAST_ENDED: usize = 256;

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

/// A stage, or one run of a pass.
pub(super) struct Step {
    /// Numbers the compile's steps from 1, in the order in which they open.
    pub(super) id: u64,
    pub(super) call: Arc<CallSite>,
    /// The step's IR may have been freed, so it is not read when the step closes.
    ir_is_withheld: AtomicBool,
    pub(super) part: Part,
    /// Which run of the pass; `None` for a stage.
    pub(super) run: Option<u32>,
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
        self.call.name()
    }

    /// The step's [`StepId`] as text: `parse`, or `dce:2@shade`.
    pub(super) fn title(&self) -> String {
        StepId::new(self.name(), self.run, self.part.name()).title()
    }

    fn escaped_id(&self) -> StepId<&str> {
        StepId::new(self.call.escaped_name(), self.run, self.part.name())
    }

    /// The extension of the step's IR, if the host lends one.
    pub(super) fn extension(&self) -> Option<&str> {
        self.call.extension()
    }

    pub(super) fn withhold_ir(&self, is_withheld: bool) {
        self.ir_is_withheld.store(is_withheld, Relaxed);
    }

    pub(super) fn is_ir_withheld(&self) -> bool {
        self.ir_is_withheld.load(Relaxed)
    }
}

/// Like `Arc::new(step)`, but takes over the allocation of `old` if nothing else holds that.
fn in_place_of(mut old: Arc<Step>, step: Step) -> Arc<Step> {
    let Some(place) = Arc::get_mut(&mut old) else { return Arc::new(step) };
    *place = step;
    old
}

/// A step that has ended, with the IR that it left if that was printed.
#[derive(Clone)]
pub(super) struct EndedStep {
    pub(super) step: Arc<Step>,
    pub(super) ir: Option<Arc<PrintResult>>,
}

#[derive(Clone, Default)]
struct StepList {
    /// Oldest first.
    steps: Vec<Arc<Step>>,
    /// How many steps have opened so far, including those that have closed.
    opened: u64,
    /// For each lane, the step that ended last, unless another has opened since. Oldest first.
    last_ended: Vec<EndedStep>,
}

impl StepList {
    fn last_ended(&self, lane: Lane) -> Option<&EndedStep> {
        self.last_ended.iter().rfind(|ended| ended.step.lane == lane)
    }

    fn take_last_ended(&mut self, lane: Lane) -> Option<EndedStep> {
        let at = self.last_ended.iter().rposition(|ended| ended.step.lane == lane)?;
        Some(self.last_ended.remove(at))
    }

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

    pub(super) fn open(
        &self,
        call: Arc<CallSite>,
        part: &Part,
        run: Option<u32>,
        node: NodeId,
    ) -> Arc<Step> {
        let (mut open, thread, lane) = (self.0.lock(), thread_number(), Lane::current());
        open.opened += 1;
        let step = Step {
            id: open.opened,
            call,
            ir_is_withheld: AtomicBool::new(false),
            part: part.clone(),
            run,
            depth: open.enclosing(part).count() as u32,
            is_outermost: open.steps.iter().all(|step| step.thread != thread),
            node,
            lane,
            thread,
        };
        let step = match open.take_last_ended(lane) {
            Some(ended) => in_place_of(ended.step, step),
            None => Arc::new(step),
        };
        open.steps.push(step.clone());
        step
    }

    /// Closes a step. Returns whether it is a pass that ran at the same time as a pass of the same
    /// part in another lane. An earlier pass with a different name does not count, since it may be
    /// the pass that handed work to this lane.
    pub(super) fn close(&self, ended: EndedStep) -> bool {
        let (mut open, closing) = (self.0.lock(), &ended.step);
        if let Some(at) = open.steps.iter().rposition(|other| other.id == closing.id) {
            open.steps.remove(at);
        }
        let overlaps = |other: &Arc<Step>| {
            (other.run.is_some() && other.part == closing.part && other.lane != closing.lane)
                && (other.id > closing.id || other.name() == closing.name())
        };
        let has_raced = closing.run.is_some() && open.steps.iter().any(overlaps);
        open.take_last_ended(closing.lane);
        if open.last_ended.len() == MAX_LAST_ENDED {
            open.last_ended.remove(0);
        }
        open.last_ended.push(ended);
        has_raced
    }

    /// Returns the pass of `part` that has just ended in the caller's lane. Mesa validates just after
    /// a pass returns, so without this its errors would name no pass.
    pub(super) fn pass_just_ended(&self, part: &Part) -> Option<EndedStep> {
        let open = self.0.lock();
        let ended = open.last_ended(Lane::current())?;
        (ended.step.run.is_some() && part.contains(&ended.step.part)).then(|| ended.clone())
    }

    /// The caller has moved on, so no step has "just ended" in its lane.
    pub(super) fn forget_last_ended(&self) {
        self.0.lock().take_last_ended(Lane::current());
    }

    /// Lets the open steps of `part` hand over their IR again.
    pub(super) fn release_irs(&self, part: &Part) {
        for step in self.0.lock().steps.iter().filter(|step| part.contains(&step.part)) {
            step.withhold_ir(false);
        }
    }

    /// The innermost pass in the caller's lane that encloses work on `part`.
    pub(super) fn innermost_pass(&self, part: &Part) -> Option<Arc<Step>> {
        let encloses = |step: &&Arc<Step>| step.lane == Lane::current() && step.part.contains(part);
        self.0.lock().steps.iter().filter(encloses).rfind(|step| step.run.is_some()).cloned()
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

    /// Whether a step with an id above `id` is open.
    pub(super) fn any_open_after(&self, id: u64) -> bool {
        self.0.lock().steps.iter().any(|step| step.id > id)
    }

    pub(super) fn any_in_other_lanes(&self) -> bool {
        self.0.lock().steps.iter().any(|step| step.lane != Lane::current())
    }

    /// Appends the lines of the `.stage` file that follow the record. The detail is `panic`, or else what has just ended.
    pub(super) fn describe(&self, text: &mut String, panic: Option<&str>) {
        let (open, lane) = (self.0.lock(), Lane::current());
        let detail = match (panic, open.last_ended(lane)) {
            (Some(message), _) => Detail::Panic(message),
            (None, Some(ended)) => Detail::After(ended.step.escaped_id()),
            (None, None) => Detail::None,
        };
        Self::write_lanes(&open, text, detail);
    }

    /// Like [`Self::describe`], once the process is exiting. This waits for no lock.
    pub(super) fn describe_exit(&self, text: &mut String) {
        match self.0.lock_at_exit() {
            Some(open) => Self::write_lanes(&open, text, Detail::Exiting),
            None => write_step(text, None, Detail::Exiting, &[], ""),
        }
    }

    /// Whether a step is open on the thread with this [`thread_number`]. This waits for no lock.
    pub(super) fn any_on_thread(&self, thread: u32) -> bool {
        self.0
            .lock_at_exit()
            .is_some_and(|open| open.steps.iter().any(|step| step.thread == thread))
    }

    /// Names the innermost step of each lane, with the caller's first.
    fn write_lanes(open: &StepList, text: &mut String, detail: Detail<'_>) {
        let lane = Lane::current();
        let own = open.steps.iter().rfind(|step| step.lane == lane);
        // Between two steps of its own, the caller may crash as well as any other lane.
        let is_at_work = matches!(detail, Detail::After(_) | Detail::Panic(_));
        let first = if is_at_work { own } else { own.or(open.steps.last()) };
        let first_lane = first.map_or(lane, |step| step.lane);
        let (mut lanes, mut elsewhere) = (Vec::new(), Vec::new());
        for step in open.steps.iter().rev() {
            if step.lane != first_lane && !lanes.contains(&step.lane) {
                lanes.push(step.lane);
                elsewhere.push(step.escaped_id());
            }
        }
        let location = match first {
            Some(pass) if pass.run.is_some() => pass.call.escaped_location(),
            _ => "",
        };
        write_step(text, first.map(|step| step.escaped_id()), detail, &elsewhere, location);
    }
}
