//! The page that `shaderdump report` writes.

mod data;
mod detail;
mod labels;
mod overview;
mod source;
mod texts;

pub use source::Source;

use crate::analysis::totals::total_ns;
use crate::pages::shell::Page;
use crate::store::{Shader, Status, Warnings};
use crate::term::{self, counted};
use anyhow::{Context, Result};
use data::{Data, Failure, Row};
use detail::Details;
use labels::{clipped, label, shown_facts};
use shaderdump::internal::text::units;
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
const MAX_WARNINGS: usize = 5;

pub struct Rendered {
    pub html: String,
    /// What is missing from the page, which says so too.
    pub notices: Vec<String>,
}

/// Makes a page of at most `max_size` bytes. It repeats the `warnings` that the user has had.
pub fn build(source: &Source<'_>, warnings: &Warnings, max_size: u64) -> Result<Rendered> {
    let page = Page {
        kind: "report",
        title: &label(&source.title),
        body: include_str!("../../../assets/report/body.html"),
        styles: STYLES,
        scripts: SCRIPTS,
    };
    let shaders = &source.shaders;
    let mut notices = Vec::from_iter(warnings.iter().map(label));
    if notices.len() > MAX_WARNINGS {
        let rest = notices.split_off(MAX_WARNINGS - 1);
        notices.push(format!("{} could not be read.", counted(rest.len(), "more record")));
    }
    let said = notices.len();
    notices.extend(source.notices.iter().cloned());
    let (groups, more_groups) = overview::groups(shaders);
    let mut data = Data {
        facts: shown_facts(&source.facts),
        notices,
        groups,
        more_groups,
        total: shaders.len(),
        failed: source.failed(),
        ns: total_ns(shaders.iter().copied()),
        times: overview::slowest(shaders),
        ..Data::default()
    };
    let room = max_size.checked_sub(page.render(&data)?.len() as u64 + NOTICE_BYTES);
    let room = Room(room.context("--max-size is too small even for a page without shaders")?);
    let mut details = Details { room, texts: Texts::default(), omitted: 0, unreadable: 0 };

    let progress = term::progress("writing", shaders.len() as u64);
    let troubled = shaders.partition_point(|shader| shader.status != Status::Ok);
    for group in [&shaders[..troubled], &shaders[troubled..]] {
        // Names go first so that a search finds every shader, but leave room for some dumps.
        let mut for_rows = Room(details.room.0 / 2);
        let mut rows: Vec<Row> = group
            .iter()
            .copied()
            .map(row)
            .take_while(|row| for_rows.take_for(row).is_some())
            .collect();
        details.room.0 -= details.room.0 / 2 - for_rows.0;
        for (at, shader) in group.iter().enumerate() {
            if at == rows.len() {
                let row = row(shader);
                let Some(()) = details.room.take_for(&row) else { break };
                rows.push(row);
            }
            rows[at].detail = details.of(shader);
            progress.inc(1);
        }
        data.shaders.append(&mut rows);
    }

    data.notices.extend(shortfalls(&data, &details, max_size));
    (data.texts, data.diffs) = (details.texts.texts, details.texts.diffs);
    let html = page.render(&data)?;
    Ok(Rendered { html, notices: data.notices.split_off(said) })
}

fn row(shader: &Shader) -> Row {
    let error = match (shader.saved(), &shader.failure) {
        (Some(saved), _) => Some(saved.record.errors.join("\ncaused by: ")),
        (None, Some(failed)) => Some(failed.error.clone()),
        (None, None) => (shader.status == Status::Crashed).then(|| overview::DEATH.to_owned()),
    };
    let failure = error.zip(shader.stopped_in()).map(|(error, place)| Failure {
        place: label(&place),
        error: clipped(&error),
        offset: shader.failure.as_ref().and_then(|failed| failed.offset),
    });
    let (name, status) = (label(&shader.title()), shader.status);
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
