//! A compile's times, counters and metrics, and its tables when it ends.

use super::index::Recorder;
use super::info::{Subject, Work};
use super::steps::{Part, Step};
use crate::catalog::DumpLoc;
use crate::context::{TableRequest, table_heading};
use crate::os::locks::Mutex;
use crate::stats::{
    self, CounterKind, Label, Meter, NodeId, Reading, ScopeKind, StatsTree, Topic, thread_number,
};
use shaderdump_format::index::{Kind, Line, Outcome};
use shaderdump_format::names::run_file;
use std::collections::BTreeMap;
use std::sync::Arc;

/// The outermost steps of a part, from the start of the first to the end of the last.
struct Span {
    first: Meter,
    end_ns: u64,
    steps: Reading,
}

#[derive(Default)]
struct Measurements {
    tally: StatsTree,
    /// The outermost steps, summed: those on the thread that began the compile, and the others.
    at_home: Reading,
    elsewhere: Reading,
    spans: BTreeMap<Part, Span>,
    /// Kept apart, so that the last part to set a metric does not decide it.
    metrics_of_parts: BTreeMap<Part, StatsTree>,
}

pub(super) struct Statistics {
    subject: Arc<Subject>,
    recorder: Arc<Recorder>,
    measured: Mutex<Measurements>,
}

impl Statistics {
    pub(super) fn new(subject: Arc<Subject>, recorder: Arc<Recorder>) -> Self {
        Self { subject, recorder, measured: Mutex::default() }
    }

    /// The steps that were open at the fork still add to their rows.
    pub(super) fn after_fork(&self, subject: Arc<Subject>, recorder: Arc<Recorder>) -> Self {
        let tally =
            self.measured.try_lock().map(|measured| measured.tally.clone()).unwrap_or_default();
        Self {
            subject,
            recorder,
            measured: Mutex::new(Measurements { tally, ..Default::default() }),
        }
    }

    /// The row of a step that opens within `parent`. The steps of all parts share their rows.
    pub(super) fn node(
        &self,
        parent: impl FnOnce() -> NodeId,
        kind: ScopeKind,
        name: &str,
    ) -> NodeId {
        if self.subject.plan.tables.is_empty() {
            return NodeId::TOTAL;
        }
        let parent = parent();
        self.measured.lock().tally.node(parent, kind, name)
    }

    pub(super) fn step_closed(&self, step: &Step, meter: Meter, reading: Reading) {
        if !self.subject.plan.has(Work::TIMED) {
            return;
        }
        let mut measured = self.measured.lock();
        if step.node != NodeId::TOTAL {
            measured.tally.add(step.node, 1, reading);
        }
        if step.is_outermost {
            let is_home = meter.thread == self.recorder.meter.thread;
            (if is_home { &mut measured.at_home } else { &mut measured.elsewhere }).add(reading);
        }
        if step.depth == 0 && !step.part.is_whole() {
            let first = Span { first: meter, end_ns: 0, steps: Reading::default() };
            let span = measured.spans.entry(step.part.clone()).or_insert(first);
            span.end_ns = meter.start_ns + reading.ns + reading.dump_ns;
            span.steps.add(reading);
        }
    }

    pub(super) fn count(&self, part: &Part, kind: CounterKind, name: &str, value: f64) {
        let measured = &mut *self.measured.lock();
        let tally = match kind == CounterKind::Metric && !part.is_whole() {
            true => measured.metrics_of_parts.entry(part.clone()).or_default(),
            false => &mut measured.tally,
        };
        tally.count(kind, name, value);
    }

    pub(super) fn end_part(&self, part: &Part, outcome: Outcome) {
        let span = self.measured.lock().spans.remove(part);
        self.recorder.record(part, || {
            let (meter, reading) = span.map_or((Meter::instant(), Reading::default()), |span| {
                let ns = span.end_ns.saturating_sub(span.first.start_ns + span.steps.dump_ns);
                (span.first, Reading { ns, ..span.steps })
            });
            let line = Line::new(Kind::Part, part.name().unwrap_or_default());
            let line = self.recorder.timed(Line { outcome: Some(outcome), ..line }, meter);
            self.recorder.measured(line, reading)
        });
    }

    /// The whole compile. Its meter sees one thread, so the steps of the others are added.
    pub(super) fn total(&self) -> Reading {
        let (meter, measured) = (self.recorder.meter, self.measured.lock());
        let whole = meter.stop();
        if meter.thread == thread_number() {
            let mut total = whole;
            total.add(Reading { ns: 0, dump_ns: 0, ..measured.elsewhere });
            return Reading { ns: whole.ns.saturating_sub(measured.elsewhere.dump_ns), ..total };
        }
        let mut total = measured.at_home;
        total.add(measured.elsewhere);
        Reading { ns: whole.ns.saturating_sub(total.dump_ns), ..total }
    }

    /// A metric that the shader itself did not set is the sum over its parts.
    fn final_tally(&self, total: Reading) -> StatsTree {
        let measured = self.measured.lock();
        let mut tally = StatsTree::default();
        tally.merge(&measured.tally);
        measured.metrics_of_parts.values().for_each(|of_part| tally.merge(of_part));
        for (name, value) in measured.tally.counters(CounterKind::Metric) {
            tally.count(CounterKind::Metric, name, value);
        }
        tally.add(NodeId::TOTAL, 1, total);
        tally
    }

    /// Writes the tables of a compile that has ended.
    pub(super) fn write(&self, total: Reading) {
        let plan = &self.subject.plan;
        if plan.tables.is_empty() {
            return;
        }
        let tally = self.final_tally(total);
        for (kind, line_kind) in
            [(CounterKind::Counter, Kind::Counter), (CounterKind::Metric, Kind::Metric)]
        {
            for (name, value) in tally.counters(kind) {
                let higher_is_better = kind == CounterKind::Metric
                    && self.subject.setup.higher_is_better.contains(&name);
                let line =
                    || Line { value: Some(value), higher_is_better, ..Line::new(line_kind, name) };
                self.recorder.record(&Part::WHOLE, line);
            }
        }
        let mut tables = plan.tables.clone();
        if plan.reports_on(Topic::Memory) && !stats::is_tracking() {
            let text = "there are no memory statistics: the host must make shaderdump::TrackingAllocator its #[global_allocator]";
            self.subject.reporter().notice(text);
            tables.retain(|table| table.view.topic != Topic::Memory);
        }
        tables
            .iter()
            .filter(|table| table.per_shader)
            .for_each(|table| self.write_table(table, &tally));
        tables.retain(|table| table.summed);
        self.add_to_sums(&tables, &tally);
    }

    fn write_table(&self, request: &TableRequest, tally: &StatsTree) {
        let table = tally.table(request.view);
        if table.is_empty() {
            return;
        }
        let Subject { name, settings, .. } = &*self.subject;
        let (corpus, hash) = (&settings.corpus, self.subject.hash.to_string());
        let labels: [Label<'_>; 3] = [("corpus", corpus), ("shader", name), ("hash", &hash)];
        let what = format!("{name} {hash}");
        let text = format!("{}\n{}\n", table_heading(&what, corpus), table.text());
        let (header, rows) = (table.csv_header(&labels), table.csv_rows(&labels));
        request.show(self.subject.reporter(), &what, &text, &format!("{header}{rows}"));
        let Some(run) = self.recorder.run() else { return };
        for (place, extension, header, rows) in
            [(request.text, "txt", "", &text), (request.csv, "csv", &header, &rows)]
        {
            if place.contains(DumpLoc::FILE) {
                let name = run_file(request.view.topic.file_stem(), run.claim, extension);
                run.report(run.append_table(&name, header, rows));
            }
        }
    }

    /// Sums reach ODS only at the end of a run. In a host that marks none, they go to files instead.
    fn add_to_sums(&self, tables: &[TableRequest], tally: &StatsTree) {
        let Subject { context, settings, .. } = &*self.subject;
        let has_end = context.settings_usage.has_end();
        let needs_file = !has_end && tables.iter().any(TableRequest::is_shown_only);
        let run = if needs_file { self.recorder.start() } else { self.recorder.run() };
        context.sums.add(&settings.corpus, tally, tables, run, has_end);
    }
}
