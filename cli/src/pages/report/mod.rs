//! The page that `shaderdump report` writes.

mod anatomy;
mod data;
mod detail;
mod dump;
mod labels;
mod marks;
mod outline;
mod overview;
mod room;
mod source;
mod summary;
mod texts;

pub use source::Source;
pub use summary::Summary;

use crate::pages::shell::{Pack, Page};
use crate::term::{self, counted};
use anyhow::{Context, Result};
use data::{Data, Row};
use detail::Losses;
use labels::{label, shown_facts};
use overview::Memberships;
use room::Room;
use shaderdump_format::text::units;
use shaderdump_store::Warnings;
use shaderdump_store::analysis::totals::total_ns;
use shaderdump_store::diff::DiffView;
use source::Entry;

const STYLES: &[&str] = &[
    include_str!("../../../assets/report/report.css"),
    include_str!("../../../assets/report/overview.css"),
    include_str!("../../../assets/report/graph.css"),
];

/// Kept free for saying what was left out.
const NOTICE_BYTES: u64 = 1024;
const MAX_WARNINGS: usize = 5;
/// How many shaders are packed at once. It is fixed, so that the page is the same on any machine.
const BATCH: usize = 32;
/// The overview may take one part in this many of the page.
const OVERVIEW_SHARE: u64 = 8;

pub struct Rendered {
    pub html: String,
    /// What is missing from the page, which says so too.
    pub notices: Vec<String>,
}

/// Makes a page of at most `max_size` bytes. It repeats the `warnings` that the user has had. A page
/// of two runs has a `summary`, and `view` says how ids are matched.
pub fn build(
    source: &Source<'_>,
    summary: Option<Summary<'_>>,
    view: &DiffView,
    warnings: &Warnings,
    max_size: u64,
) -> Result<Rendered> {
    let page = Page {
        kind: "report",
        title: &label(&source.title),
        body: include_str!("../../../assets/report/body.html"),
        styles: STYLES,
        script: "report/main.js",
    };
    let mut notices = Vec::from_iter(warnings.iter().map(label));
    if notices.len() > MAX_WARNINGS {
        let rest = notices.split_off(MAX_WARNINGS - 1);
        notices.push(format!("{} could not be read.", counted(rest.len(), "more record")));
    }
    let said = notices.len();
    notices.extend(source.notices.iter().cloned());
    let mut data = Data {
        facts: source.facts.iter().map(|facts| shown_facts(facts)).collect(),
        notices,
        total: source.entries.len(),
        failed: source.failed(),
        summary: summary.map(|summary| summary.cards(max_size / OVERVIEW_SHARE)),
        ..Data::default()
    };
    let mut memberships = Memberships::new();
    if data.summary.is_none() {
        let shaders = Vec::from_iter(source.entries.iter().map(|entry| entry.shader));
        (data.ns, data.times) = (total_ns(shaders.iter().copied()), overview::slowest(&shaders));
        memberships = overview::add_groups(&mut data, &shaders, Room(max_size / OVERVIEW_SHARE));
    }
    let room = max_size.checked_sub(page.render(&data)?.len() as u64 + NOTICE_BYTES);
    let room = Room(room.context("--max-size is too small even for a page without shaders")?);
    let Listed { rows, packs, losses } = list(&source.entries, &memberships, view, room)?;
    data.shaders = rows;
    data.notices.extend(shortfalls(&data, losses, max_size));
    let html = page.render_with(&data, &packs)?;
    Ok(Rendered { html, notices: data.notices.split_off(said) })
}

struct Listed {
    rows: Vec<Row>,
    packs: Vec<Pack>,
    losses: Losses,
}

/// As many as there is room for.
fn list(
    entries: &[Entry<'_>],
    memberships: &Memberships,
    view: &DiffView,
    mut room: Room,
) -> Result<Listed> {
    let row = |Entry { shader, standing, .. }: &Entry<'_>| Row {
        name: label(&shader.title()),
        hash: shader.hash,
        status: shader.status,
        ns: shader.ns,
        passes: shader.passes().count(),
        failure: outline::failure(shader),
        group: memberships.get(&std::ptr::from_ref(*shader)).copied(),
        standing: standing.clone(),
        packed: None,
    };
    let progress = term::progress("writing", entries.len() as u64);
    let (mut all, mut packs, mut losses) = (Vec::new(), Vec::new(), Losses::default());
    for class in entries.chunk_by(|a, b| a.is_urgent == b.is_urgent) {
        // Names go first so that a search finds every shader, but leave room for some dumps.
        let mut for_rows = Room(room.0 / 2);
        let fitting = class.iter().map(row).take_while(|row| for_rows.take_for(row).is_some());
        let mut rows = Vec::from_iter(fitting);
        room.0 -= room.0 / 2 - for_rows.0;
        for (start, batch) in (0..).step_by(BATCH).zip(class.chunks(BATCH)) {
            // A shader with no row yet gets that before its dumps.
            let late = class[..start + batch.len()].iter().skip(rows.len()).map(row);
            rows.extend(Vec::from_iter(late.take_while(|row| room.take_for(row).is_some())));
            let Some(rows) = rows.get_mut(start..) else { break };
            let listed = &batch[..batch.len().min(rows.len())];
            for (row, packed) in rows.iter_mut().zip(detail::packed(listed, view, &mut room)?) {
                let Some(packed) = packed else { continue };
                row.packed = Some(packs.len());
                packs.push(packed.pack);
                losses.omitted += packed.losses.omitted;
                losses.unreadable += packed.losses.unreadable;
            }
            progress.inc(batch.len() as u64);
        }
        all.append(&mut rows);
    }
    Ok(Listed { rows: all, packs, losses })
}

fn shortfalls(data: &Data, losses: Losses, max_size: u64) -> Vec<String> {
    let bare = data.shaders.iter().filter(|row| row.packed.is_none()).count();
    let parts = [
        (data.total - data.shaders.len(), "", "shader"),
        (bare, "the passes of ", "listed shader"),
        (losses.omitted, "", "dump"),
    ];
    let parts: Vec<String> = parts
        .iter()
        .filter(|(count, ..)| *count > 0)
        .map(|(count, what, noun)| format!("{what}{}", counted(*count, noun)))
        .collect();
    let mut notices = Vec::new();
    if !parts.is_empty() {
        notices.push(format!(
            "Left out to stay within {}: {}. Choose shaders with --shaders, or raise --max-size.",
            units::size(max_size),
            parts.join(", ")
        ));
    }
    if losses.unreadable > 0 {
        let dumps = counted(losses.unreadable, "dump");
        notices.push(format!("{dumps} could not be read. The page gives the cause at each."));
    }
    notices
}
