//! A compile's lines in its run's index.
//!
//! The hash of the IR after each pass, for the flag `pass_digests`.
//!
//! Every pass gets one, also if it was skipped or says that it changed nothing. So two runs can be
//! compared at any pass, and a pass that misreports hides no difference.

use super::artifact::Printout;
use super::info::{Subject, Work};
use super::steps::Part;
use crate::gate::FULL;
use crate::os::locks::Mutex;
use crate::output::Run;
use crate::stats::{self, Meter, Reading, Topic};
use once_cell::race::OnceBox;
use shaderdump_format::index::{Kind, Line};
use shaderdump_format::names::{FIRST_IR_LABEL, safe_extension};
use std::borrow::Cow;
use std::collections::BTreeMap;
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

/// Puts the hash of `ir` into its pass's line. An IR that cannot be printed has none.
pub(super) fn describe_in(line: &mut Line<'_>, ir: &Printout<'_>) {
    if let Some(digest) = ir.digest() {
        (line.digest, line.extension) =
            (Some(digest), Some(safe_extension(ir.lent.extension).into()));
    }
}

/// The extensions that each part's passes have had.
#[derive(Default)]
pub(super) struct FirstDigests(Mutex<BTreeMap<Part, Vec<String>>>);

impl FirstDigests {
    /// Records an IR that no pass has had yet, so that its first pass is not blamed for the front end.
    pub(super) fn record(&self, recorder: &Recorder, part: &Part, ir: &Printout<'_>) {
        let run = {
            let mut all = self.0.lock();
            let seen = all.entry(part.clone()).or_default();
            if seen.iter().any(|extension| extension == ir.lent.extension) {
                return;
            }
            seen.push(ir.lent.extension.to_owned());
            seen.len() as u32
        };
        recorder.record(part, || {
            let mut line = Line { run: Some(run), ..Line::new(Kind::Dump, FIRST_IR_LABEL) };
            describe_in(&mut line, ir);
            line
        });
    }
}
