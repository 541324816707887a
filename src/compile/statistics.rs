//! Writes a shader's statistics when it ends, and keeps the sums on disk up to date.

use super::Compile;
use crate::catalog::DumpLoc;
use crate::context::{TableRequest, table_heading};
use crate::format::index::{Kind, Line};
use crate::format::layout::run_file;
use crate::host_call::host_call;
use crate::stats::{self, CounterKind, Label, NodeId, Reading, Tally, Topic};

impl Compile {
    #[cold]
    #[inline(never)]
    pub(crate) fn count(&self, kind: CounterKind, make: impl FnOnce(&mut dyn FnMut(&str, f64))) {
        let topic = if kind == CounterKind::Counter { Topic::Counters } else { Topic::Metrics };
        let Some(_overhead) = self.plan.reports_on(topic).then(|| self.enter()).flatten() else {
            return;
        };
        let mut count = |name: &str, value: f64| {
            if value.is_finite() {
                self.state.lock().scopes.tally.count(kind, name, value);
            }
        };
        if let Err(cause) = host_call(|| make(&mut count)) {
            self.context
                .reporter
                .once("count", || format!("a statistic of {} is missing: {cause}", self.name));
        }
    }

    pub(super) fn write_statistics(&self, total: Reading) {
        if self.plan.reports.is_empty() {
            return;
        }
        // Cloned, since a scope that is still open will add to its node.
        let mut tally = self.state.lock().scopes.tally.clone();
        tally.add(NodeId::TOTAL, 1, total);
        for (kind, line_kind) in
            [(CounterKind::Counter, Kind::Counter), (CounterKind::Metric, Kind::Metric)]
        {
            for (name, value) in tally.counters(kind) {
                self.record(|| Line { value: Some(value), ..Line::new(line_kind, name) });
            }
        }
        let mut reports = self.plan.reports.clone();
        if self.plan.reports_on(Topic::Memory) && !stats::is_tracking() {
            let text = "there are no memory statistics: the host must make shaderdump::TrackingAllocator its #[global_allocator]";
            self.context.reporter.notice(text);
            reports.retain(|report| report.view.topic != Topic::Memory);
        }
        reports
            .iter()
            .filter(|report| report.per_shader)
            .for_each(|report| self.write_table(report, &tally));
        reports.retain(|report| report.summed);
        self.update_sums(&reports, &tally);
    }

    fn write_table(&self, report: &TableRequest, tally: &Tally) {
        let table = tally.table(report.view);
        if table.is_empty() {
            return;
        }
        let (corpus, hash) = (&self.settings.corpus, self.hash.to_string());
        let labels: [Label<'_>; 3] = [("corpus", corpus), ("shader", &self.name), ("hash", &hash)];
        let what = format!("{} {hash}", self.name);
        let text = format!("{}\n{}\n", table_heading(&what, corpus), table.text());
        let (header, rows) = (table.csv_header(&labels), table.csv_rows(&labels));
        report.show(&self.context.reporter, &what, &text, &format!("{header}{rows}"));
        let Some(run) = self.recording().map(|recording| &recording.run) else { return };
        for (place, extension, header, rows) in
            [(report.text, "txt", "", &text), (report.csv, "csv", &header, &rows)]
        {
            if place.contains(DumpLoc::FILE) {
                let name = run_file(report.view.topic.file_stem(), run.claim, extension);
                run.report(run.append_table(&name, header, rows));
            }
        }
    }

    /// Many hosts never shut us down, so the files of sums are rewritten after every shader.
    fn update_sums(&self, reports: &[TableRequest], tally: &Tally) {
        let is_shown_only = |report: &TableRequest| report.text | report.csv == DumpLoc::ODS;
        let needs_file = !self.context.watch.has_end() && reports.iter().any(is_shown_only);
        let recording = if needs_file { self.start_recording() } else { self.recording() };
        let run = recording.map(|recording| &recording.run);
        self.context.sums.add(&self.settings.corpus, tally, reports, run, needs_file);
    }
}
