//! A compile's lines in its run's index.

use super::part::Part;
use super::plan::Work;
use super::subject::Subject;
use crate::gate::FULL;
use crate::output::Run;
use crate::stats::{self, Meter, Reading, Topic};
use once_cell::race::OnceBox;
use shaderdump_format::index::{Kind, Line};
use std::borrow::Cow;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

pub(super) struct Recorder {
    subject: Arc<Subject>,
    /// Started with the compile.
    pub(super) meter: Meter,
    /// Holds `None` where no run could be started.
    place: OnceBox<Option<Place>>,
}

struct Place {
    run: Arc<Run>,
    id: u64,
    is_announced: AtomicBool,
}

impl Recorder {
    pub(super) fn new(subject: Arc<Subject>) -> Self {
        if subject.plan.has(Work::TIMED) {
            stats::start_clocks();
        }
        Self { subject, meter: Meter::start(), place: OnceBox::new() }
    }

    /// Puts the compile into the index, whatever its plan says, if it is not there yet.
    pub(super) fn start(&self) -> Option<&Arc<Run>> {
        let subject = &self.subject;
        let place = self.place.get_or_init(|| {
            let place =
                |run: Arc<Run>| Place { id: run.next_shader_id(), run, is_announced: false.into() };
            Box::new(subject.context.run(&subject.setup).map(place))
        });
        let place = place.as_ref()?;
        if !place.is_announced.swap(true, Relaxed) {
            let corpus = Some(subject.settings.corpus.as_str()).filter(|corpus| !corpus.is_empty());
            self.record(&Part::WHOLE, || Line {
                hash: Some(subject.hash),
                variant: subject.variant.as_deref().map(Cow::from),
                corpus: corpus.map(Cow::from),
                ..self.timed(Line::new(Kind::Shader, &subject.name), self.meter)
            });
        }
        Some(&place.run)
    }

    fn place(&self) -> Option<&Place> {
        if self.subject.plan.has(Work::INDEXED) && self.place.get().is_none() {
            self.start();
        }
        if FULL { self.place.get()?.as_ref() } else { None }
    }

    /// The run whose index holds the compile.
    pub(super) fn run(&self) -> Option<&Arc<Run>> {
        self.place().map(|place| &place.run)
    }

    /// Adds a line to the index, if the compile is in one.
    pub(super) fn record<'a>(&self, part: &'a Part, line: impl FnOnce() -> Line<'a>) {
        if let Some(place) = self.place() {
            let mut line = line();
            (line.id, line.part) = (Some(place.id), part.name().map(Cow::from));
            place.run.record(&line);
        }
    }

    pub(super) fn timed<'a>(&self, line: Line<'a>, meter: Meter) -> Line<'a> {
        let run_start = self.run().map_or(0, |run| run.start_ns);
        Line {
            thread: Some(meter.thread),
            start_ns: Some(meter.start_ns.saturating_sub(run_start)),
            ..line
        }
    }

    pub(super) fn measured<'a>(&self, line: Line<'a>, reading: Reading) -> Line<'a> {
        let with_memory = self.subject.plan.reports_on(Topic::Memory) && stats::is_tracking();
        Line {
            ns: Some(reading.ns),
            dump_ns: Some(reading.dump_ns),
            allocations: with_memory.then_some(reading.allocations),
            allocated_bytes: with_memory.then_some(reading.allocated_bytes),
            peak_bytes: with_memory.then_some(reading.peak_bytes),
            ..line
        }
    }
}
