//! A run as the Trace Events that Perfetto opens.
//!
//! Slices on one track must nest. So a track belongs to one thread, and holds one shader or one part
//! at a time; those that overlap on a thread get a track each. Lengths are wall time, so that they
//! nest, and `work_ns` leaves out dumping.

use crate::{Shader, Status, Step, StepKind};
use serde_json::{Value, json};
use shaderdump_format::StepId;
use shaderdump_format::records::Host;
use std::collections::BTreeMap;
use std::ops::Range;

pub struct Timeline<'a> {
    host: &'a Host,
    /// The thread of each track, and until when it is taken.
    tracks: Vec<(u32, u64)>,
}

impl<'a> Timeline<'a> {
    pub fn new(host: &'a Host) -> Self {
        Self { host, tracks: Vec::new() }
    }

    pub fn first_event(&self) -> Value {
        self.naming("process_name", 0, &self.host.exe)
    }

    fn naming(&self, what: &str, track: usize, name: &str) -> Value {
        json!({ "ph": "M", "name": what, "pid": self.host.pid, "tid": track, "args": { "name": name } })
    }

    /// The events of one shader, outer slices first. Add shaders in the order in which they began.
    pub fn add(&mut self, shader: &Shader) -> Vec<Value> {
        let mut lanes = BTreeMap::<(Option<&str>, u32), Vec<&Step>>::new();
        lanes.entry((None, shader.thread)).or_default();
        for step in shader.steps.iter().filter(|step| step.is_timed()) {
            lanes.entry((step.part.as_deref(), step.thread)).or_default().push(step);
        }
        let ends = shader.steps.iter().map(Step::end_ns);
        let whole =
            shader.start_ns..ends.fold(shader.start_ns + shader.ns + shader.dump_ns, u64::max);
        let lanes = lanes.into_iter().filter(|((_, thread), _)| *thread != 0);
        let mut lanes = Vec::from_iter(lanes.map(|((part, thread), mut steps)| {
            steps.sort_by_key(|step| (step.start_ns, step.depth));
            let end = steps.iter().map(|step| step.end_ns()).max();
            let of_part = part.and(steps.first().zip(end)).map(|(first, end)| first.start_ns..end);
            (of_part.unwrap_or(whole.clone()), part, thread, steps)
        }));
        lanes.sort_by_key(|(span, ..)| span.start);

        let mut events = Vec::new();
        for (span, part, thread, steps) in lanes {
            let track = self.track(thread, &span, &mut events);
            let slice = |name: &str, category: &str, span: Range<u64>, args: Value| {
                json!({
                    "ph": "X", "name": name, "cat": category, "pid": self.host.pid, "tid": track,
                    "ts": span.start as f64 / 1e3, "dur": (span.end - span.start) as f64 / 1e3,
                    "args": args,
                })
            };
            let (category, work_ns) = match shader.part(part) {
                Some(part) => ("part", Some(part.ns)),
                None => ("shader", (shader.status == Status::Ok).then_some(shader.ns)),
            };
            let args = json!({ "hash": shader.hash, "status": shader.status, "part": part, "work_ns": work_ns });
            events.push(slice(
                &StepId::new(&*shader.title(), None, part).title(),
                category,
                span,
                args,
            ));
            events.extend(steps.into_iter().map(|step| {
                let args = json!({
                    "run": step.run, "part": part, "outcome": step.outcome, "work_ns": step.ns,
                    "memory": step.memory,
                });
                let category = if step.kind == StepKind::Pass { "pass" } else { "stage" };
                slice(&step.name, category, step.start_ns..step.end_ns(), args)
            }));
        }
        events
    }

    /// Takes a track of `thread` for `span`, and gives its number. A new one is named in `events`.
    fn track(&mut self, thread: u32, span: &Range<u64>, events: &mut Vec<Value>) -> usize {
        let is_free = |&(owner, until): &(u32, u64)| owner == thread && until <= span.start;
        let at = self.tracks.iter().position(is_free).unwrap_or_else(|| {
            self.tracks.push((thread, 0));
            events.push(self.naming("thread_name", self.tracks.len(), &format!("thread {thread}")));
            self.tracks.len() - 1
        });
        self.tracks[at].1 = span.end;
        at + 1
    }
}
