//! Which statistics tables the settings ask for.

use crate::catalog::{DebugFlag as Flag, DumpLoc, DumpType};
use crate::output::Reporter;
use crate::settings::Settings;
use crate::stats::{TableView, Topic};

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
    /// It goes to ODS, and to no file.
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

/// A statistics flag picks a table and the dump types pick its place. Either alone gives a result.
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
    let wanted = [
        (sum || per_shader || coarse || per_pass || time_by_type).then_some(time),
        (memory || detail).then(|| request(Topic::Memory, time_places, detail, detail)),
        (counters || counters_by_type)
            .then(|| request(Topic::Counters, counter_places, false, false)),
        (metrics || counters_by_type)
            .then(|| request(Topic::Metrics, counter_places, false, false)),
    ];
    wanted.into_iter().flatten().collect()
}
