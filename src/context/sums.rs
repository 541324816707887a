//! Statistics summed over all shaders.

use super::tables::TableRequest;
use crate::catalog::DumpLoc;
use crate::format::layout::{run_file, sum_stem};
use crate::os::locks::Mutex;
use crate::output::{Reporter, Run};
use crate::stats::Tally;
use crate::text::one_line;
use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

pub(crate) struct Sums {
    totals: Mutex<Totals>,
    reporter: Arc<Reporter>,
}

#[derive(Default)]
struct Totals {
    /// For ODS and stdout.
    of_process: ByCorpus,
    /// For files. A shader may still end in a run that the settings have moved away from.
    of_runs: Vec<(Weak<Run>, ByCorpus)>,
    /// The latest request on each topic, for the end of the run.
    requests: BTreeMap<&'static str, TableRequest>,
}

impl Totals {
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
    fn render(&self, request: &TableRequest) -> (String, String) {
        let (mut text, mut header, mut rows) = (String::new(), String::new(), String::new());
        for (corpus, tally) in &self.0 {
            let (table, labels) = (tally.table(request.view), [("corpus", corpus.as_str())]);
            text += &format!("{}\n{}\n", table_heading("all shaders", corpus), table.text());
            header = table.csv_header(&labels);
            rows += &table.csv_rows(&labels);
        }
        (text, header + &rows)
    }
}

pub(crate) fn table_heading(what: &str, corpus: &str) -> String {
    let heading =
        if corpus.is_empty() { what.to_owned() } else { format!("{what}, corpus {corpus}") };
    one_line(&heading).into_owned()
}

impl Sums {
    pub(super) fn new(reporter: Arc<Reporter>) -> Self {
        Self { totals: Mutex::default(), reporter }
    }

    /// Adds one shader. Many hosts never shut us down, so the files in `run` are rewritten now.
    /// With `always_to_file`, so are those of tables that were asked for on ODS alone.
    pub(crate) fn add(
        &self,
        corpus: &str,
        tally: &Tally,
        requests: &[TableRequest],
        run: Option<&Arc<Run>>,
        always_to_file: bool,
    ) {
        // Held while writing, so that the last writer has the latest sums.
        let mut totals = self.totals.lock();
        totals.of_process.add(corpus, tally);
        let by_topic = requests.iter().map(|request| (request.view.topic.file_stem(), *request));
        totals.requests.extend(by_topic);
        let Some(run) = run else { return };
        let of_run = totals.of_run(run);
        of_run.add(corpus, tally);
        let mut results = Vec::new();
        for request in requests {
            let (stem, (text, csv)) = (request.view.topic.file_stem(), of_run.render(request));
            for (place, extension, table) in
                [(request.text, "txt", text), (request.csv, "csv", csv)]
            {
                if place.contains(DumpLoc::FILE) || (always_to_file && !place.is_empty()) {
                    let name = run_file(&sum_stem(stem), run.claim, extension);
                    results.push(run.replace_table(&name, &table));
                }
            }
        }
        drop(totals);
        results.into_iter().for_each(|result| _ = run.report(result));
    }

    /// Sends the sums to ODS and stdout, where they cannot be rewritten as a file can.
    pub(crate) fn end_run(&self) {
        let rendered: Vec<_> = {
            let totals = self.totals.lock();
            let requests = totals.requests.values();
            requests.map(|request| (*request, totals.of_process.render(request))).collect()
        };
        for (request, (text, csv)) in rendered {
            request.show(&self.reporter, "sum", &text, &csv);
        }
    }
}
