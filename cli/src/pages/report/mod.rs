//! The page that `shaderdump report` writes.

mod data;
mod detail;
mod saved;
mod source;
mod texts;
mod times;

pub use source::Source;

use crate::pages::shell::Page;
use crate::store::Status;
use crate::term::{self, counted};
use anyhow::{Context, Result};
use data::{Data, Failure, Row};
use detail::Details;
use shaderdump::internal::text::units;
use source::{Compile, Fact};
use texts::{Room, Texts};

const STYLES: &[&str] = &[include_str!("../../../assets/report/report.css")];

const SCRIPTS: &[&str] = &[
    include_str!("../../../assets/report/model.js"),
    include_str!("../../../assets/report/diff.js"),
    include_str!("../../../assets/report/shader-list.js"),
    include_str!("../../../assets/report/step-list.js"),
    include_str!("../../../assets/report/charts.js"),
    include_str!("../../../assets/report/summary.js"),
    include_str!("../../../assets/report/viewer.js"),
    include_str!("../../../assets/report/main.js"),
];

/// Kept free for saying what was left out.
const NOTICE_BYTES: u64 = 1024;
/// One endless name or error must not take the room of every shader.
const MAX_LABEL_CHARS: usize = 400;
const MAX_MESSAGE_CHARS: usize = 8000;

pub struct Report {
    pub html: String,
    /// What is missing from the page, which says so too.
    pub notices: Vec<String>,
}

/// Makes a page of at most `max_size` bytes.
pub fn build(source: &Source, max_size: u64) -> Result<Report> {
    let page = Page {
        kind: "report",
        title: &label(&source.title),
        body: include_str!("../../../assets/report/body.html"),
        styles: STYLES,
        scripts: SCRIPTS,
    };
    let compiles = &source.compiles;
    let mut data = Data {
        facts: shown_facts(&source.facts),
        notices: source.notices.clone(),
        total: compiles.len(),
        failed: source.failed(),
        ns: compiles.iter().fold(0, |sum, compile| sum.saturating_add(compile.shader.ns)),
        times: times::slowest(compiles),
        ..Data::default()
    };
    let room = max_size.checked_sub(page.render(&data)?.len() as u64 + NOTICE_BYTES);
    let room = Room(room.context("--max-size is too small even for a page without shaders")?);
    let mut details = Details { room, texts: Texts::default(), omitted: 0, unreadable: 0 };

    let progress = term::progress("writing", compiles.len() as u64);
    let troubled = compiles.partition_point(|compile| compile.shader.status != Status::Ok);
    for group in [&compiles[..troubled], &compiles[troubled..]] {
        // Names go first so that a search finds every shader, but leave room for some dumps.
        let mut for_rows = Room(details.room.0 / 2);
        let mut rows: Vec<Row> =
            group.iter().map(row).take_while(|row| for_rows.take_for(row).is_some()).collect();
        details.room.0 -= details.room.0 / 2 - for_rows.0;
        for (at, compile) in group.iter().enumerate() {
            if at == rows.len() {
                let row = row(compile);
                let Some(()) = details.room.take_for(&row) else { break };
                rows.push(row);
            }
            rows[at].detail = details.of(compile);
            progress.inc(1);
        }
        data.shaders.append(&mut rows);
    }

    data.notices.extend(shortfalls(&data, &details, max_size));
    (data.texts, data.diffs) = (details.texts.texts, details.texts.diffs);
    Ok(Report { html: page.render(&data)?, notices: data.notices })
}

fn row(compile: &Compile) -> Row {
    let shader = &compile.shader;
    let failure = shader.failure.as_ref().map(|failure| Failure {
        place: label(&failure.place()),
        error: clipped(&failure.error),
        offset: failure.offset,
    });
    let (name, status) = (label(&shader.title()), compile.status());
    Row { name, hash: shader.hash, status, ns: shader.ns, failure, detail: None }
}

fn shortfalls(data: &Data, details: &Details, max_size: u64) -> Vec<String> {
    let bare = data.shaders.iter().filter(|row| row.detail.is_none()).count();
    let parts = [
        (data.total - data.shaders.len(), "", "shader"),
        (bare, "the passes of ", "listed shader"),
        (details.omitted, "", "dump"),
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
    if details.unreadable > 0 {
        let dumps = counted(details.unreadable, "dump");
        notices.push(format!("{dumps} could not be read. The page gives the cause at each."));
    }
    notices
}

fn cut(text: &str, limit: usize) -> String {
    match text.char_indices().nth(limit) {
        Some((end, _)) => format!("{}... ({} more bytes)", &text[..end], text.len() - end),
        None => text.to_owned(),
    }
}

/// A name, on one line and with its control characters visible.
fn label(text: &str) -> String {
    cut(&term::one_line(text), MAX_LABEL_CHARS)
}

/// A message, with its control characters visible.
fn clipped(text: &str) -> String {
    cut(&term::block(text), MAX_MESSAGE_CHARS)
}

fn shown_facts(facts: &[Fact]) -> Vec<Fact> {
    facts.iter().map(|(name, value)| (*name, clipped(value))).collect()
}
