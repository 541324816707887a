//! Which statistics tables the settings ask for, and the sums of those tables over all shaders.
//!
//! Many hosts never tell the library that they are done, so the files of sums are rewritten after
//! every shader. That must not get slower with each shader, even if each brings pass names of its
//! own. So the rewritten files have a bounded number of rows, and further names share the row
//! "(others)". The totals are exact either way. If the host marks the end of its run, the files get
//! every row then.

use crate::catalog::{DebugFlag as Flag, DumpLoc, DumpType};
use crate::os::locks::Mutex;
use crate::output::{Reporter, Run, WriteError};
use crate::settings::Settings;
use crate::stats::{StatsTree, TableView, Topic};
use shaderdump_format::names::{run_file, sum_stem};
use shaderdump_format::text::one_line;
use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

/// One statistics table, and where it goes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct TableRequest {
    pub(crate) view: TableView,
    pub(crate) per_shader: bool,
    pub(crate) summed: bool,
    pub(crate) text: DumpLoc,
    pub(crate) csv: DumpLoc,
    pub(crate) to_stdout: bool,
}

impl TableRequest {
    /// Whether the table goes to ODS and to no file.
    pub(crate) fn is_shown_only(&self) -> bool {
        self.text | self.csv == DumpLoc::ODS
    }

    /// Sends the table to ODS and stdout, as far as that was asked for.
    pub(crate) fn show(&self, reporter: &Reporter, what: &str, text: &str, csv: &str) {
        let heading = format!("{what}: {}", self.view.topic.file_stem());
        for (place, table, to_stdout) in [
            (self.text, text, self.to_stdout),
            (self.csv, csv, self.to_stdout && self.text.is_empty()),
        ] {
            if place.contains(DumpLoc::ODS) || (to_stdout && !place.is_empty()) {
                reporter.dump(&heading, table, place.contains(DumpLoc::ODS), to_stdout);
            }
        }
    }
}

/// The tables that `settings` ask for. A statistics flag picks a table, and the dump types pick its
/// location. Either is enough alone: a flag without a dump type writes files, and a dump type
/// without a flag gives its usual tables.
pub(crate) fn requested_tables(settings: &Settings) -> Vec<TableRequest> {
    let on = |flag| settings.flag(flag);
    let named = |ty| settings.named_location(ty).is_some_and(|location| !location.is_empty());
    let places = |text: DumpType, csv: DumpType| {
        let (text_place, csv_place) = (settings.location(text), settings.location(csv));
        if !(text_place | csv_place).is_empty() {
            return (text_place, csv_place);
        }
        let unless_off = |ty, place| settings.named_location(ty).unwrap_or(place);
        let ods = if on(Flag::DUMP_TO_OUTPUTDEBUGSTRING) { DumpLoc::ODS } else { DumpLoc::empty() };
        (unless_off(text, DumpLoc::FILE | ods), unless_off(csv, DumpLoc::FILE))
    };
    let request = |topic, (text, csv), stages, passes| TableRequest {
        view: TableView { topic, stages, passes },
        per_shader: true,
        summed: true,
        text,
        csv,
        to_stdout: on(Flag::DUMP_TO_OUTS),
    };
    let time_places = places(DumpType::TIME_STATS_TEXT, DumpType::TIME_STATS_CSV);
    let (counter_text, _) = places(DumpType::OPT_STAT_TEXT, DumpType::OPT_STAT_TEXT);
    let counter_places = (counter_text, counter_text & DumpLoc::FILE);

    let (sum, per_shader) = (on(Flag::TIME_STATS_SUM), on(Flag::TIME_STATS_PER_SHADER));
    let (coarse, per_pass) = (on(Flag::TIME_STATS_COARSE), on(Flag::TIME_STATS_PER_PASS));
    let (memory, detail) = (on(Flag::MEM_STATS), on(Flag::MEM_STATS_DETAIL));
    let (counters, metrics) = (on(Flag::OPTIMIZATION_STATS), on(Flag::SHADER_QUALITY_METRICS));
    let time_by_type =
        !memory && !detail && (named(DumpType::TIME_STATS_TEXT) || named(DumpType::TIME_STATS_CSV));
    let counters_by_type = !counters && !metrics && named(DumpType::OPT_STAT_TEXT);

    let time = TableRequest {
        per_shader: per_shader || !sum,
        summed: sum || !per_shader,
        ..request(Topic::Time, time_places, true, per_pass)
    };
    let mut tables = Vec::new();
    if sum || per_shader || coarse || per_pass || time_by_type {
        tables.push(time);
    }
    if memory || detail {
        tables.push(request(Topic::Memory, time_places, detail, detail));
    }
    if counters || counters_by_type {
        tables.push(request(Topic::Counters, counter_places, false, false));
    }
    if metrics || counters_by_type {
        tables.push(request(Topic::Metrics, counter_places, false, false));
    }
    tables
}

/// The rewritten files have room for twice the rows of the largest shader, and this many more.
const SPARE_ROWS: usize = 64;

/// The statistics of all shaders so far.
pub(crate) struct Sums {
    totals: Mutex<Totals>,
    reporter: Arc<Reporter>,
}

#[derive(Default)]
struct Totals {
    /// The sums for ODS and stdout.
    of_process: ByCorpus,
    /// The sums for files. There may be several runs, since a shader can end in a run that the
    /// settings have moved away from.
    of_runs: Vec<RunSums>,
    /// The latest request on each topic, for the end of the run.
    requests: BTreeMap<&'static str, TableRequest>,
}

#[derive(Default)]
struct RunSums {
    run: Weak<Run>,
    /// The sums with a bounded number of rows, which are written after each shader.
    bounded: ByCorpus,
    /// The sums with every row, for the end of the run.
    complete: ByCorpus,
    /// The number of rows of the largest shader.
    most_rows: usize,
}

impl Totals {
    fn of_run(&mut self, run: &Arc<Run>) -> &mut RunSums {
        self.of_runs.retain(|sums| sums.run.strong_count() > 0);
        let found = self.of_runs.iter().position(|sums| sums.run.as_ptr() == Arc::as_ptr(run));
        let at = found.unwrap_or_else(|| {
            self.of_runs.push(RunSums { run: Arc::downgrade(run), ..RunSums::default() });
            self.of_runs.len() - 1
        });
        &mut self.of_runs[at]
    }
}

/// One tally for each value of the setting `CORPUS`.
#[derive(Default)]
struct ByCorpus(BTreeMap<String, StatsTree>);

impl ByCorpus {
    fn of(&mut self, corpus: &str) -> &mut StatsTree {
        self.0.entry(corpus.to_owned()).or_default()
    }

    fn is_folded(&self) -> bool {
        self.0.values().any(StatsTree::is_folded)
    }

    /// Returns the table as text and as CSV.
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

    /// Rewrites the table's files in `run`. With `always`, a table that was asked for only on ODS
    /// gets files too.
    fn write(&self, run: &Run, request: &TableRequest, always: bool) -> Result<(), WriteError> {
        let (stem, (text, csv)) = (sum_stem(request.view.topic.file_stem()), self.render(request));
        for (place, extension, table) in [(request.text, "txt", text), (request.csv, "csv", csv)] {
            if place.contains(DumpLoc::FILE) || (always && !place.is_empty()) {
                run.replace_table(&run_file(&stem, run.claim, extension), &table)?;
            }
        }
        Ok(())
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

    /// Adds one shader's tally, and rewrites the files in `run`. `has_end` says that the host will
    /// call [`Self::end_run`].
    pub(crate) fn add(
        &self,
        corpus: &str,
        tally: &StatsTree,
        requests: &[TableRequest],
        run: Option<&Arc<Run>>,
        has_end: bool,
    ) {
        // The files are written under the lock, so that the last writer has the latest sums.
        let mut totals = self.totals.lock();
        totals.of_process.of(corpus).merge(tally);
        let by_topic = requests.iter().map(|request| (request.view.topic.file_stem(), *request));
        totals.requests.extend(by_topic);
        let Some(run) = run else { return };
        if requests.is_empty() {
            return;
        }
        let sums = totals.of_run(run);
        sums.most_rows = sums.most_rows.max(tally.rows());
        sums.complete.of(corpus).merge(tally);
        let bounded = sums.bounded.of(corpus);
        bounded.limit_rows(2 * sums.most_rows + SPARE_ROWS);
        bounded.merge(tally);
        let is_folded = bounded.is_folded();
        let always = !has_end && requests.iter().any(TableRequest::is_shown_only);
        let written =
            requests.iter().try_for_each(|request| sums.bounded.write(run, request, always));
        drop(totals);
        run.report(written);
        if is_folded && !has_end {
            self.reporter.notice("the summed statistics have too many names, so later ones share the row (others); the index has every one, and `shaderdump stats` sums them");
        }
    }

    /// Writes the files with every row, and sends the sums to ODS and stdout. Those cannot be
    /// rewritten, so they get the sums only here.
    pub(crate) fn end_run(&self) {
        let totals = self.totals.lock();
        let mut written = Vec::new();
        for sums in totals.of_runs.iter().filter(|sums| sums.bounded.is_folded()) {
            let Some(run) = sums.run.upgrade() else { continue };
            let mut requests = totals.requests.values();
            let result = requests.try_for_each(|request| sums.complete.write(&run, request, false));
            written.push((result, run));
        }
        let requests = totals.requests.values();
        let rendered: Vec<_> =
            requests.map(|request| (*request, totals.of_process.render(request))).collect();
        // Reporting may call the host's sink, so the lock must go first.
        drop(totals);
        for (result, run) in written {
            run.report(result);
        }
        for (request, (text, csv)) in rendered {
            request.show(&self.reporter, "sum", &text, &csv);
        }
    }
}
