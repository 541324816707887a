//! Collects a compile's times, counters and metrics, and writes its tables when the compile ends.

use super::index::IndexWriter;
use super::info::CompileInfo;
use super::steps::{Part, Step};
use crate::catalog::DumpLoc;
use crate::context::{TableRequest, Work, table_heading};
use crate::os::locks::Mutex;
use crate::stats::{
    self, CounterKind, Label, Meter, NodeId, Reading, ScopeKind, StatsTree, Topic, thread_number,
};
use shaderdump_format::index::{Kind, Line, Outcome};
use shaderdump_format::names::run_file;
use std::collections::BTreeMap;
use std::sync::Arc;

/// The time of a part, from the start of its first outermost step to the end of its last.
struct PartSpan {
    first: Meter,
    end_ns: u64,
    /// The sum over the part's outermost steps.
    steps: Reading,
}

#[derive(Default)]
struct Measurements {
    tally: StatsTree,
    /// The sum over the outermost steps on the thread that began the compile.
    on_first_thread: Reading,
    /// The same for all other threads.
    on_other_threads: Reading,
    spans: BTreeMap<Part, PartSpan>,
    /// Setting a metric replaces its value. Each part has its own, so that the result does not
    /// depend on which part comes last.
    metrics_of_parts: BTreeMap<Part, StatsTree>,
}

pub(super) struct Statistics {
    info: Arc<CompileInfo>,
    index: Arc<IndexWriter>,
    measured: Mutex<Measurements>,
}

impl Statistics {
    pub(super) fn new(info: Arc<CompileInfo>, index: Arc<IndexWriter>) -> Self {
        Self { info, index, measured: Mutex::default() }
    }

    /// The child keeps the tally, because the steps that were open at the fork still refer to its
    /// rows.
    pub(super) fn after_fork(&self, info: Arc<CompileInfo>, index: Arc<IndexWriter>) -> Self {
        let tally =
            self.measured.try_lock().map(|measured| measured.tally.clone()).unwrap_or_default();
        Self { info, index, measured: Mutex::new(Measurements { tally, ..Default::default() }) }
    }

    /// The row of a step that opens within `parent`. The steps of all parts share their rows.
    pub(super) fn node(
        &self,
        parent: impl FnOnce() -> NodeId,
        kind: ScopeKind,
        name: &str,
    ) -> NodeId {
        if self.info.plan.tables.is_empty() {
            return NodeId::TOTAL;
        }
        let parent = parent();
        self.measured.lock().tally.node(parent, kind, name)
    }

    pub(super) fn step_closed(&self, step: &Step, meter: Meter, reading: Reading) {
        if !self.info.plan.has(Work::TIMED) {
            return;
        }
        let mut measured = self.measured.lock();
        if step.node != NodeId::TOTAL {
            measured.tally.add(step.node, 1, reading);
        }
        if step.is_outermost {
            if meter.thread == self.index.meter.thread {
                measured.on_first_thread.add(reading);
            } else {
                measured.on_other_threads.add(reading);
            }
        }
        if step.depth == 0 && !step.part.is_whole() {
            let first = PartSpan { first: meter, end_ns: 0, steps: Reading::default() };
            let span = measured.spans.entry(step.part.clone()).or_insert(first);
            span.end_ns = meter.start_ns + reading.ns + reading.dump_ns;
            span.steps.add(reading);
        }
    }

    pub(super) fn count(&self, part: &Part, kind: CounterKind, name: &str, value: f64) {
        let measured = &mut *self.measured.lock();
        let tally = if kind == CounterKind::Metric && !part.is_whole() {
            measured.metrics_of_parts.entry(part.clone()).or_default()
        } else {
            &mut measured.tally
        };
        tally.count(kind, name, value);
    }

    /// Writes the index line of a part that has ended.
    pub(super) fn end_part(&self, part: &Part, outcome: Outcome) {
        let span = self.measured.lock().spans.remove(part);
        self.index.record(part, || {
            let (meter, reading) = span.map_or((Meter::instant(), Reading::default()), |span| {
                let ns = span.end_ns.saturating_sub(span.first.start_ns + span.steps.dump_ns);
                (span.first, Reading { ns, ..span.steps })
            });
            let line = Line::new(Kind::Part, part.name().unwrap_or_default());
            let line = self.index.timed(Line { outcome: Some(outcome), ..line }, meter);
            self.index.measured(line, reading)
        });
    }

    /// The reading for the whole compile. The compile's meter sees only the thread that began it,
    /// so the steps of other threads are added. If the compile ends on another thread, that meter
    /// gives only the elapsed time, and all else comes from the steps.
    pub(super) fn total(&self) -> Reading {
        let (meter, measured) = (self.index.meter, self.measured.lock());
        let whole = meter.stop();
        if meter.thread == thread_number() {
            let mut total = whole;
            total.add(Reading { ns: 0, dump_ns: 0, ..measured.on_other_threads });
            return Reading {
                ns: whole.ns.saturating_sub(measured.on_other_threads.dump_ns),
                ..total
            };
        }
        let mut total = measured.on_first_thread;
        total.add(measured.on_other_threads);
        Reading { ns: whole.ns.saturating_sub(total.dump_ns), ..total }
    }

    /// The tally of the whole compile. A metric that the shader itself did not set is the sum over
    /// its parts.
    fn final_tally(&self, total: Reading) -> StatsTree {
        let measured = self.measured.lock();
        let mut tally = StatsTree::default();
        tally.merge(&measured.tally);
        for of_part in measured.metrics_of_parts.values() {
            tally.merge(of_part);
        }
        for (name, value) in measured.tally.counters(CounterKind::Metric) {
            tally.count(CounterKind::Metric, name, value);
        }
        tally.add(NodeId::TOTAL, 1, total);
        tally
    }

    /// Writes the tables of a compile that has ended.
    pub(super) fn write(&self, total: Reading) {
        let plan = &self.info.plan;
        if plan.tables.is_empty() {
            return;
        }
        let tally = self.final_tally(total);
        for (kind, line_kind) in
            [(CounterKind::Counter, Kind::Counter), (CounterKind::Metric, Kind::Metric)]
        {
            for (name, value) in tally.counters(kind) {
                let higher_is_better =
                    kind == CounterKind::Metric && self.info.setup.higher_is_better.contains(&name);
                let line =
                    || Line { value: Some(value), higher_is_better, ..Line::new(line_kind, name) };
                self.index.record(&Part::WHOLE, line);
            }
        }
        let mut tables = plan.tables.clone();
        if plan.reports_on(Topic::Memory) && !stats::is_tracking() {
            let text = "there are no memory statistics: the host must make shaderdump::TrackingAllocator its #[global_allocator]";
            self.info.reporter().notice(text);
            tables.retain(|table| table.view.topic != Topic::Memory);
        }
        for table in tables.iter().filter(|table| table.per_shader) {
            self.write_table(table, &tally);
        }
        tables.retain(|table| table.summed);
        self.add_to_sums(&tables, &tally);
    }

    fn write_table(&self, request: &TableRequest, tally: &StatsTree) {
        let table = tally.table(request.view);
        if table.is_empty() {
            return;
        }
        let CompileInfo { name, settings, .. } = &*self.info;
        let (corpus, hash) = (&settings.corpus, self.info.hash.to_string());
        let labels: [Label<'_>; 3] = [("corpus", corpus), ("shader", name), ("hash", &hash)];
        let what = format!("{name} {hash}");
        let text = format!("{}\n{}\n", table_heading(&what, corpus), table.text());
        let (header, rows) = (table.csv_header(&labels), table.csv_rows(&labels));
        request.show(self.info.reporter(), &what, &text, &format!("{header}{rows}"));
        let Some(run) = self.index.run() else { return };
        for (place, extension, header, rows) in
            [(request.text, "txt", "", &text), (request.csv, "csv", &header, &rows)]
        {
            if place.contains(DumpLoc::FILE) {
                let name = run_file(request.view.topic.file_stem(), run.claim, extension);
                run.report(run.append_table(&name, header, rows));
            }
        }
    }

    /// Adds the compile to the sums over all shaders. Sums go to ODS only at the end of a run. If
    /// the host marks no such end, they go to files instead, which may need a run to be started.
    fn add_to_sums(&self, tables: &[TableRequest], tally: &StatsTree) {
        let CompileInfo { context, settings, .. } = &*self.info;
        let has_end = context.settings_usage.has_end();
        let needs_file = !has_end && tables.iter().any(TableRequest::is_shown_only);
        let run = if needs_file { self.index.start() } else { self.index.run() };
        context.sums.add(&settings.corpus, tally, tables, run, has_end);
    }
}
