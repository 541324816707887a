//! The page of a GPU crash: what happened, beside the files of the shaders involved.
//! `assets/crash/main.js` reads the data that is written here.

use super::shell::{ByteBudget, Page, RenderedPage, embedded_size};
use crate::term::counted;
use crate::term::waves::pc_text;
use crate::wave_files::{MAX_WAVE_GROUPS, waves_of_crash};
use anyhow::Result;
use serde::Serialize;
use shaderdump_format::crash::{CrashRecord, Fact, Involvement, MarkerRecord};
use shaderdump_format::files;
use shaderdump_format::hash::Hash;
use shaderdump_format::text::{excerpt, units};
use shaderdump_store::Listing;
use shaderdump_store::gpu_crash::{SavedCrash, crash_summary, decoded_facts, telling_marker};
use shaderdump_waves::WaveSummary;
use std::path::Path;

/// The bytes that are set aside for the styles, the script, the facts and the markers.
const RESERVED_BYTES: u64 = 160 << 10;

#[derive(Serialize)]
struct CrashData {
    /// The sentence that `shaderdump crash` leads with.
    summary: String,
    facts: Vec<Fact>,
    /// In the order in which they were recorded.
    markers: Vec<MarkerRow>,
    groups: Vec<FileGroup>,
    /// The index of the group to show first.
    first_group: usize,
    /// `None` if the crash's folder has no wave capture.
    waves: Option<WavesSection>,
}

#[derive(Serialize)]
struct MarkerRow {
    text: String,
    state: &'static str,
}

/// The files of one shader, or the crash's other files.
#[derive(Serialize)]
struct FileGroup {
    title: String,
    /// Tells shaders of one name apart. `None` for the other files.
    hash: Option<Hash>,
    /// How the shader is involved in the crash.
    detail: String,
    files: Vec<CrashFile>,
}

#[derive(Serialize)]
struct CrashFile {
    /// Within the crash's folder.
    path: String,
    text: String,
    /// Why `text` is missing.
    note: Option<String>,
}

/// The first groups of waves in the capture.
#[derive(Serialize)]
struct WavesSection {
    headline: String,
    rows: Vec<WaveRow>,
    notes: Vec<String>,
}

/// A group of waves at one PC.
#[derive(Serialize)]
struct WaveRow {
    count: usize,
    /// The waves have trapped or faulted.
    troubled: bool,
    instruction: String,
    detail: String,
}

impl WavesSection {
    fn new(summary: WaveSummary) -> Self {
        let rows = summary.groups.iter().take(MAX_WAVE_GROUPS).map(|group| WaveRow {
            count: group.count,
            troubled: group.fault.is_some(),
            instruction: excerpt(group.instruction.as_deref().unwrap_or("not captured")).into(),
            detail: format!("{} at {} ({})", group.state(), pc_text(group.pc), group.place),
        });
        let rows: Vec<WaveRow> = rows.collect();
        let left_out = summary.groups.len() - rows.len();
        let mut notes = summary.warnings;
        notes.extend(summary.why_no_waves);
        if let Some(page) = summary.fault_page {
            notes.push(format!("VM fault at page {page}."));
        }
        if left_out > 0 {
            notes.push(format!("Left out: {}.", counted(left_out, "more group")));
        }
        notes.extend(summary.hint);
        Self { headline: summary.headline, rows, notes }
    }
}

/// Lists each marker that `record` mentions, once.
fn marker_rows(record: &CrashRecord) -> Vec<MarkerRow> {
    let unfinished = Vec::from_iter(record.first_unfinished.iter().chain(&record.other_unfinished));
    let mut markers = Vec::from_iter(record.recent.iter().chain(&record.last_finished));
    markers.extend(&unfinished);
    markers.sort_by_key(|marker| marker.id);
    markers.dedup_by_key(|marker| marker.id);
    let state_of = |marker: &MarkerRecord| {
        if unfinished.iter().any(|other| other.id == marker.id) {
            if record.only_in_flight { "in flight" } else { "unfinished" }
        } else if record.last_finished.as_ref().is_some_and(|last| last.id == marker.id) {
            "last finished"
        } else {
            "recorded"
        }
    };
    let row = |marker| MarkerRow { text: record.marker_in_words(marker), state: state_of(marker) };
    markers.into_iter().map(row).collect()
}

/// The index of the shader that the dump names, or else of one in the marker that the summary names.
fn most_suspect_shader(record: &CrashRecord) -> Option<usize> {
    let named = record.shaders.iter().position(|shader| shader.involvement == Involvement::Named);
    named.or_else(|| {
        let marker = telling_marker(record.first_unfinished.as_ref()?, record);
        record.shaders.iter().position(|shader| marker.shaders.contains(&shader.hash))
    })
}

/// Reads the files of a crash as listings, for as long as they fit in the page.
struct FileReader<'a> {
    folder: &'a Path,
    budget: ByteBudget,
    /// How many files did not fit.
    left_out: usize,
}

impl FileReader<'_> {
    fn read(&mut self, path: &str) -> CrashFile {
        let without_text =
            |note| CrashFile { path: path.to_owned(), text: String::new(), note: Some(note) };
        let text = match files::read_inside(self.folder, path) {
            Ok(bytes) => Listing::of(path, &bytes).text,
            Err(error) => return without_text(format!("{error:#}")),
        };
        if !self.budget.take_for(&text) {
            self.left_out += 1;
            return without_text("This does not fit in the page. Raise --max-size.".to_owned());
        }
        CrashFile { path: path.to_owned(), text, note: None }
    }

    /// The shaders' files come first, so they are the last to be left out.
    fn read_groups(&mut self, record: &CrashRecord) -> Vec<FileGroup> {
        let mut groups = Vec::new();
        for shader in &record.shaders {
            let title = match &shader.name {
                Some(name) => name.clone(),
                None => "(not in the shader database)".to_owned(),
            };
            let mut files = Vec::new();
            for path in &shader.files {
                files.push(self.read(path));
            }
            let detail = shader.involvement.in_words().into();
            groups.push(FileGroup { title, hash: Some(shader.hash), detail, files });
        }
        let mut files = Vec::new();
        for path in &record.files {
            // These are in the driver's own formats, whose bytes would tell a reader nothing.
            if !path.ends_with(".nvdbg") && !path.ends_with(".bin") {
                files.push(self.read(path));
            }
        }
        if !files.is_empty() {
            let title = "Other files".into();
            groups.push(FileGroup { title, hash: None, detail: String::new(), files });
        }
        groups
    }
}

/// Renders `crash`, and leaves out the files that would take the page past `max_size` bytes.
pub fn page(crash: &SavedCrash, max_size: u64) -> Result<RenderedPage> {
    let record = &crash.record;
    let waves = waves_of_crash(crash)?.map(WavesSection::new);
    let for_files = max_size.saturating_sub(RESERVED_BYTES).saturating_sub(embedded_size(&waves));
    let mut reader =
        FileReader { folder: &crash.folder, budget: ByteBudget::new(for_files), left_out: 0 };
    let data = CrashData {
        summary: crash_summary(crash),
        facts: [record.facts(), decoded_facts(crash)].concat(),
        markers: marker_rows(record),
        groups: reader.read_groups(record),
        first_group: most_suspect_shader(record).unwrap_or(0),
        waves,
    };
    let page = Page {
        kind: "crash",
        title: &record.application,
        body: include_str!("../../assets/crash/body.html"),
        styles: &[include_str!("../../assets/crash/crash.css")],
        script: "crash/main.js",
    };
    let mut notices = Vec::new();
    if reader.left_out > 0 {
        notices.push(format!(
            "{} of the crash's files do not fit in {}. Raise --max-size.",
            reader.left_out,
            units::size(max_size)
        ));
    }
    Ok(RenderedPage { html: page.render(&data, &[])?, notices })
}
