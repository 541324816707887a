//! Turns the runs of a job into the Trace Events that Perfetto opens.
//!
//! The slices on one track must nest. So a track belongs to one thread, and holds one shader or one
//! part at a time. Shaders or parts that overlap on a thread get a track each. The length of a
//! slice is wall time, so that slices nest, and its argument `work_ns` leaves out dumping.

use crate::{Run, Shader, Status, Step, StepKind};
use serde_json::{Value, json};
use shaderdump_format::StepId;
use shaderdump_format::records::Host;
use std::collections::BTreeMap;
use std::ops::Range;

/// Hands out tracks to the shaders of one process.
pub struct Timeline<'a> {
    host: &'a Host,
    /// How much later the process's run began than the first run of its job.
    offset_ns: u64,
    /// For each track, its thread and the time until which the track is taken.
    tracks: Vec<(u32, u64)>,
}

impl<'a> Timeline<'a> {
    /// One timeline for each of `runs`, which are sorted oldest first.
    pub fn of_runs(runs: &'a [Run]) -> Vec<Self> {
        let started = |run: &Run| humantime::parse_rfc3339(&run.files.record.started).ok();
        let timeline = |run: &'a Run| {
            let offset = started(run)
                .zip(started(&runs[0]))
                .and_then(|(it, first)| it.duration_since(first).ok());
            let offset_ns = offset.unwrap_or_default().as_nanos().try_into().unwrap_or(0);
            Self { host: &run.files.record.host, offset_ns, tracks: Vec::new() }
        };
        runs.iter().map(timeline).collect()
    }

    /// The event that names the process.
    pub fn first_event(&self) -> Value {
        self.name_event("process_name", 0, &self.host.exe)
    }

    fn name_event(&self, what: &str, track: usize, name: &str) -> Value {
        json!({ "ph": "M", "name": what, "pid": self.host.pid, "tid": track, "args": { "name": name } })
    }

    /// Returns the events of one shader, outer slices first. Add shaders in the order in which they
    /// began.
    pub fn add(&mut self, shader: &Shader) -> Vec<Value> {
        let mut events = Vec::new();
        for Lane { span, part, thread, steps } in lanes(shader) {
            let track = self.track(thread, &span, &mut events);
            let slice = |name: &str, category: &str, span: Range<u64>, args: Value| {
                json!({
                    "ph": "X", "name": name, "cat": category, "pid": self.host.pid, "tid": track,
                    "ts": span.start.saturating_add(self.offset_ns) as f64 / 1e3, "dur": (span.end - span.start) as f64 / 1e3,
                    "args": args,
                })
            };
            let (category, work_ns) = match shader.part(part) {
                Some(part) => ("part", Some(part.ns)),
                None => ("shader", (shader.status == Status::Ok).then_some(shader.ns)),
            };
            let args = json!({ "hash": shader.hash, "status": shader.status, "part": part, "work_ns": work_ns });
            let name = StepId::new(&*shader.title(), None, part).title();
            events.push(slice(&name, category, span, args));
            for step in steps {
                let args = json!({
                    "run": step.run, "part": part, "outcome": step.outcome, "work_ns": step.ns,
                    "memory": step.memory,
                });
                let category = if step.kind == StepKind::Pass { "pass" } else { "stage" };
                events.push(slice(&step.name, category, step.start_ns..step.end_ns(), args));
            }
        }
        events
    }

    /// Takes a free track of `thread` for `span`, and returns its number, from 1. If that needs a
    /// new track, adds the event that names it to `events`.
    fn track(&mut self, thread: u32, span: &Range<u64>, events: &mut Vec<Value>) -> usize {
        let is_free = |&(owner, until): &(u32, u64)| owner == thread && until <= span.start;
        if let Some(at) = self.tracks.iter().position(is_free) {
            self.tracks[at].1 = span.end;
            return at + 1;
        }
        self.tracks.push((thread, span.end));
        events.push(self.name_event("thread_name", self.tracks.len(), &format!("thread {thread}")));
        self.tracks.len()
    }
}

/// The stages and passes that one thread ran for a shader itself, or for one of its parts.
struct Lane<'a> {
    span: Range<u64>,
    part: Option<&'a str>,
    thread: u32,
    /// In the order in which they began.
    steps: Vec<&'a Step>,
}

/// The lanes of `shader`, in the order in which they began.
fn lanes(shader: &Shader) -> Vec<Lane<'_>> {
    let mut by_lane = BTreeMap::<(Option<&str>, u32), Vec<&Step>>::new();
    by_lane.insert((None, shader.thread), Vec::new());
    for step in shader.steps.iter().filter(|step| step.is_timed()) {
        by_lane.entry((step.part.as_deref(), step.thread)).or_default().push(step);
    }
    let step_ends = shader.steps.iter().map(Step::end_ns);
    let shader_end = step_ends.fold(shader.start_ns + shader.ns + shader.dump_ns, u64::max);

    let mut lanes = Vec::new();
    for ((part, thread), mut steps) in by_lane {
        // Threads are numbered from 1, so 0 means that none was recorded.
        if thread == 0 {
            continue;
        }
        steps.sort_by_key(|step| (step.start_ns, step.depth));
        let span = match (part, steps.iter().map(|step| step.end_ns()).max()) {
            (Some(_), Some(end)) => steps[0].start_ns..end,
            _ => shader.start_ns..shader_end,
        };
        lanes.push(Lane { span, part, thread, steps });
    }
    lanes.sort_by_key(|lane| lane.span.start);
    lanes
}
