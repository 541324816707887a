//! A crash as a page: the report beside the shaders involved.

use crate::pages::report::Rendered;
use crate::pages::shell::{Page, embedded_size};
use crate::term::counted;
use crate::term::waves::pc_text;
use crate::wave_files::{MAX_WAVE_GROUPS, waves_of_crash};
use anyhow::Result;
use serde::Serialize;
use shaderdump_format::crash::{CrashRecord, Fact, MarkerRecord};
use shaderdump_format::files;
use shaderdump_format::text::{excerpt, units};
use shaderdump_store::Listing;
use shaderdump_store::gpu_crash::{SavedCrash, decoded_facts};
use shaderdump_waves::WaveSummary;

/// Room for the shell, and for all that is no file.
const RESERVE: u64 = 160 << 10;

#[derive(Serialize)]
struct Data {
    facts: Vec<Fact>,
    markers: Vec<MarkerRow>,
    groups: Vec<WaveGroup>,
    waves: Option<Waves>,
}

/// The first groups of the folder's wave capture.
#[derive(Serialize)]
struct Waves {
    headline: String,
    rows: Vec<WaveRow>,
    notes: Vec<String>,
}

#[derive(Serialize)]
struct WaveRow {
    count: usize,
    troubled: bool,
    instruction: String,
    detail: String,
}

impl Waves {
    fn new(summary: WaveSummary) -> Self {
        let rows = summary.groups.iter().take(MAX_WAVE_GROUPS).map(|group| WaveRow {
            count: group.count,
            troubled: group.fault.is_some(),
            instruction: excerpt(group.instruction.as_deref().unwrap_or("not captured")).into(),
            detail: format!("{} at {} ({})", group.state(), pc_text(group.pc), group.place),
        });
        let rows: Vec<WaveRow> = rows.collect();
        let rest = summary.groups.len() - rows.len();
        let mut notes = summary.warnings;
        notes.extend(summary.why_no_waves);
        notes.extend(summary.fault_page.map(|page| format!("VM fault at page {page}.")));
        notes.extend((rest > 0).then(|| format!("Left out: {}.", counted(rest, "more group"))));
        notes.extend(summary.hint);
        Self { headline: summary.headline, rows, notes }
    }
}

#[derive(Serialize)]
struct MarkerRow {
    text: String,
    state: &'static str,
}

/// A shader's products, or the crash's other files.
#[derive(Serialize)]
struct WaveGroup {
    title: String,
    detail: String,
    files: Vec<File>,
}

#[derive(Serialize)]
struct File {
    path: String,
    text: String,
    /// Why the text is missing.
    note: Option<String>,
}

fn markers(record: &CrashRecord) -> Vec<MarkerRow> {
    let unfinished = Vec::from_iter(record.first_unfinished.iter().chain(&record.other_unfinished));
    let mut all: Vec<&MarkerRecord> = record
        .recent
        .iter()
        .chain(&record.last_finished)
        .chain(unfinished.iter().copied())
        .collect();
    all.sort_by_key(|marker| marker.id);
    all.dedup_by_key(|marker| marker.id);
    let state = |marker: &MarkerRecord| match record.last_finished.as_ref() {
        _ if unfinished.iter().any(|known| known.id == marker.id) => {
            if record.only_in_flight {
                "in flight"
            } else {
                "unfinished"
            }
        }
        Some(last) if last.id == marker.id => "last finished",
        _ => "recorded",
    };
    all.into_iter()
        .map(|marker| MarkerRow { text: record.marker_in_words(marker), state: state(marker) })
        .collect()
}

pub fn page(crash: &SavedCrash, max_size: u64) -> Result<Rendered> {
    let waves = waves_of_crash(crash)?.map(Waves::new);
    let room = max_size.saturating_sub(RESERVE).saturating_sub(embedded_size(&waves));
    let (record, mut room, mut left_out) = (&crash.record, room, 0);
    let mut file = |path: &String| {
        let text =
            files::read_inside(&crash.folder, path).map(|bytes| Listing::of(path, &bytes).text);
        let (text, note) = match text.map(|text| (embedded_size(&text), text)) {
            Ok((size, text)) if size <= room => {
                room -= size;
                (text, None)
            }
            Ok(_) => {
                left_out += 1;
                (String::new(), Some("This does not fit in the page. Raise --max-size.".to_owned()))
            }
            Err(error) => (String::new(), Some(format!("{error:#}"))),
        };
        File { path: path.clone(), text, note }
    };
    let mut groups = Vec::new();
    for shader in &record.shaders {
        let title = shader
            .name
            .clone()
            .unwrap_or_else(|| format!("{} (not in the shader database)", shader.hash));
        groups.push(WaveGroup {
            title,
            detail: shader.involvement.in_words().to_owned(),
            files: shader.files.iter().map(&mut file).collect(),
        });
    }
    // The driver's own formats mean nothing as hex.
    let readable =
        record.files.iter().filter(|name| !name.ends_with(".nvdbg") && !name.ends_with(".bin"));
    let others: Vec<_> = readable.map(&mut file).collect();
    groups.extend((!others.is_empty()).then(|| WaveGroup {
        title: "Other files".to_owned(),
        detail: String::new(),
        files: others,
    }));

    let data = Data {
        facts: [record.facts(), decoded_facts(crash)].concat(),
        markers: markers(record),
        groups,
        waves,
    };
    let page = Page {
        kind: "crash",
        title: &record.application,
        body: include_str!("../../assets/crash/body.html"),
        styles: &[include_str!("../../assets/crash/crash.css")],
        script: "crash/main.js",
    };
    let notice = format!(
        "{left_out} of the crash's files do not fit in {}. Raise --max-size.",
        units::size(max_size)
    );
    Ok(Rendered {
        html: page.render(&data)?,
        notices: Vec::from_iter((left_out > 0).then_some(notice)),
    })
}
