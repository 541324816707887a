//! Writes a shader's statistics when it ends, and keeps the sums on disk up to date.

use super::plan::Report;
use super::{Compile, Context};
use crate::catalog::DumpLoc;
use crate::format::index::{Kind, Line};
use crate::format::layout::run_file;
use crate::host_call::host_call;
use crate::output::Run;
use crate::stats::{self, CounterKind, Label, NodeId, Reading, Tally, Topic};
use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

#[derive(Default)]
pub(super) struct Sums {
    /// For ODS and stdout.
    of_process: ByCorpus,
    /// For files. A shader may still end in a run that the settings have moved away from.
    of_runs: Vec<(Weak<Run>, ByCorpus)>,
    /// The latest report on each topic, for the end of the run.
    reports: BTreeMap<&'static str, Report>,
}

impl Sums {
    fn of_run(&mut self, run: &Arc<Run>) -> &mut ByCorpus {
        self.of_runs.retain(|(known, _)| known.strong_count() > 0);
        let found = self.of_runs.iter().position(|(known, _)| known.as_ptr() == Arc::as_ptr(run));
        let at = found.unwrap_or_else(|| {
            self.of_runs.push((Arc::downgrade(run), ByCorpus::default()));
            self.of_runs.len() - 1
        });
        &mut self.of_runs[at].1
    }
}

#[derive(Default)]
struct ByCorpus(BTreeMap<String, Tally>);

impl ByCorpus {
    fn add(&mut self, corpus: &str, tally: &Tally) {
        self.0.entry(corpus.to_owned()).or_default().merge(tally);
    }

    /// As text and as CSV.
    fn render(&self, report: &Report) -> (String, String) {
        let (mut text, mut header, mut rows) = (String::new(), String::new(), String::new());
        for (corpus, tally) in &self.0 {
            let (table, labels) = (tally.table(report.view), [("corpus", corpus.as_str())]);
            text += &format!("{}\n{}\n", heading("all shaders", corpus), table.text());
            header = table.csv_header(&labels);
            rows += &table.csv_rows(&labels);
        }
        (text, header + &rows)
    }
}

fn heading(what: &str, corpus: &str) -> String {
    let heading =
        if corpus.is_empty() { what.to_owned() } else { format!("{what}, corpus {corpus}") };
    crate::text::one_line(&heading).into_owned()
}

impl Context {
    fn show_table(&self, report: &Report, what: &str, text: &str, csv: &str) {
        let heading = format!("{what}: {}", report.view.topic.file_stem());
        for (place, table, to_stdout) in [
            (report.text, text, report.to_stdout),
            (report.csv, csv, report.to_stdout && report.text.is_empty()),
        ] {
            if place.contains(DumpLoc::ODS) || (to_stdout && !place.is_empty()) {
                self.reporter.dump(&heading, table, place.contains(DumpLoc::ODS), to_stdout);
            }
        }
    }

    /// Sends the sums to ODS and stdout, where they cannot be rewritten as a file can.
    pub(crate) fn show_sums(&self) {
        let rendered: Vec<_> = {
            let sums = self.sums.lock();
            sums.reports.values().map(|report| (*report, sums.of_process.render(report))).collect()
        };
        for (report, (text, csv)) in rendered {
            self.show_table(&report, "sum", &text, &csv);
        }
    }
}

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

    fn write_table(&self, report: &Report, tally: &Tally) {
        let table = tally.table(report.view);
        if table.is_empty() {
            return;
        }
        let (corpus, hash) = (&self.settings.corpus, self.hash.to_string());
        let labels: [Label<'_>; 3] = [("corpus", corpus), ("shader", &self.name), ("hash", &hash)];
        let what = format!("{} {hash}", self.name);
        let text = format!("{}\n{}\n", heading(&what, corpus), table.text());
        let (header, rows) = (table.csv_header(&labels), table.csv_rows(&labels));
        self.context.show_table(report, &what, &text, &format!("{header}{rows}"));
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
    fn update_sums(&self, reports: &[Report], tally: &Tally) {
        let is_shown_only = |report: &Report| report.text | report.csv == DumpLoc::ODS;
        let needs_file = !self.context.watch.has_end() && reports.iter().any(is_shown_only);
        let recording = if needs_file { self.start_recording() } else { self.recording() };
        // Held while writing, so that the last writer has the latest sums.
        let mut sums = self.context.sums.lock();
        sums.of_process.add(&self.settings.corpus, tally);
        sums.reports.extend(reports.iter().map(|report| (report.view.topic.file_stem(), *report)));
        let Some(run) = recording.map(|recording| &recording.run) else { return };
        let of_run = sums.of_run(run);
        of_run.add(&self.settings.corpus, tally);
        let mut results = Vec::new();
        for report in reports {
            let (stem, (text, csv)) = (report.view.topic.file_stem(), of_run.render(report));
            for (place, extension, table) in [(report.text, "txt", text), (report.csv, "csv", csv)]
            {
                if place.contains(DumpLoc::FILE) || (needs_file && !place.is_empty()) {
                    let name = run_file(&format!("{stem}-sum"), run.claim, extension);
                    results.push(run.replace_table(&name, &table));
                }
            }
        }
        drop(sums);
        results.into_iter().for_each(|result| _ = run.report(result));
    }
}
