//! What the settings ask of one shader, worked out once.

use super::Setup;
use crate::catalog::{DebugFlag as Flag, DumpLoc, DumpType};
use crate::gate::FULL;
use crate::settings::Settings;
use crate::stats::{Topic, View};

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug)]
    pub(super) struct Work: u8 {
        /// `SHADERS` chose it: dumps, skips and statistics apply.
        const CHOSEN = 1;
        /// It has lines in the index from its start.
        const INDEXED = 1 << 1;
        /// The input and attachments stay in memory.
        const KEEPS_INPUT = 1 << 2;
        /// A failure is written to a folder.
        const SAVES_FAILURE = 1 << 3;
        const HISTORY = 1 << 4;
        const VERIFIES_PROGRESS = 1 << 5;
    }
}

/// One statistics table, and where it goes.
#[derive(Clone, Copy, Debug)]
pub(super) struct Report {
    pub(super) view: View,
    pub(super) per_shader: bool,
    pub(super) summed: bool,
    pub(super) text: DumpLoc,
    pub(super) csv: DumpLoc,
    pub(super) to_stdout: bool,
}

pub(super) struct Plan {
    work: Work,
    pub(super) reports: Vec<Report>,
}

impl Plan {
    pub(super) fn new(setup: &Setup, settings: &Settings, chosen: bool) -> Self {
        let chosen = FULL && chosen;
        let reports = if chosen { reports(settings) } else { Vec::new() };
        let to_files = settings.used_locations().contains(DumpLoc::FILE)
            || settings.has_own_dump_flag()
            || reports.iter().any(|report| (report.text | report.csv).contains(DumpLoc::FILE));
        let saves = settings.fail_dump_path.is_some();
        let mut work = Work::empty();
        work.set(Work::CHOSEN, chosen);
        work.set(Work::INDEXED, chosen && to_files);
        work.set(Work::KEEPS_INPUT, saves || setup.trackers > 0);
        work.set(Work::SAVES_FAILURE, saves);
        work.set(Work::HISTORY, saves && settings.flag(Flag::FAIL_HISTORY));
        work.set(Work::VERIFIES_PROGRESS, chosen && settings.flag(Flag::VERIFY_PROGRESS));
        Self { work, reports }
    }

    #[inline(always)]
    pub(super) fn has(&self, work: Work) -> bool {
        // Lets a build with failure capture alone drop the rest.
        let needs_full =
            work.intersects(Work::CHOSEN.union(Work::INDEXED).union(Work::VERIFIES_PROGRESS));
        (FULL || !needs_full) && self.work.contains(work)
    }

    pub(super) fn reports_on(&self, topic: Topic) -> bool {
        FULL && self.reports.iter().any(|report| report.view.topic == topic)
    }
}

/// A statistics flag picks a table and the dump types pick its place. Either alone gives a result.
pub(super) fn reports(settings: &Settings) -> Vec<Report> {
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
    let report = |topic, (text, csv), stages, passes| Report {
        view: View { topic, stages, passes },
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

    let time = Report {
        per_shader: per_shader || !sum,
        summed: sum || !per_shader,
        ..report(Topic::Time, time_places, true, per_pass)
    };
    let wanted = [
        (sum || per_shader || coarse || per_pass || time_by_type).then_some(time),
        (memory || detail).then(|| report(Topic::Memory, time_places, detail, detail)),
        (counters || counters_by_type)
            .then(|| report(Topic::Counters, counter_places, false, false)),
        (metrics || counters_by_type).then(|| report(Topic::Metrics, counter_places, false, false)),
    ];
    wanted.into_iter().flatten().collect()
}
