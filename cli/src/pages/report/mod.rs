//! The page that `shaderdump report` writes for one run, or for two runs compared.
//!
//! A run may hold gigabytes of dumps, and the page must stay within `--max-size`. So the page is built
//! against a byte budget, which is spent in this order:
//! 1. the overview, which may take one part in [`OVERVIEW_SHARE`];
//! 2. the urgent shaders, such as those that failed: first their rows in the list, then their dumps;
//! 3. the other shaders, in the same way.
//!
//! The page says what was left out, at its top and in each place where something is missing.
//!
//! | Module | Job |
//! |---|---|
//! | `input` | chooses the shaders, and puts them in order |
//! | `ranking` | orders the shaders that a change hurt or helped, and lists those of each cause |
//! | `data` | the JSON that the page's scripts read |
//! | `overview` | the first screen |
//! | `detail` | the steps of one shader, compressed into a pack |
//! | `steps` | says of each step whether it failed, and which dump shows its IR |
//! | `texts` | stores the dumps of one shader as edits to each other |
//! | `dump` | reads one dump, matches its ids with another's, and finds the failure in it |

mod data;
mod detail;
mod dump;
mod input;
mod overview;
mod ranking;
mod steps;
mod texts;

pub use input::ReportInput;
pub use overview::ComparisonSummary;

use super::shell::{ByteBudget, Pack, Page, RenderedPage};
use crate::term::{self, counted};
use anyhow::{Context, Result};
use data::{ReportData, ShaderRow, clip_facts, clip_name};
use detail::MissingDumps;
use input::ShaderEntry;
use overview::OverviewPositions;
use shaderdump_format::text::units;
use shaderdump_store::Warnings;
use shaderdump_store::analysis::totals::total_ns;
use shaderdump_store::diff::DiffView;
use shaderdump_store::text_ir::DESCRIPTIONS;

const STYLES: &[&str] = &[
    include_str!("../../../assets/report/report.css"),
    include_str!("../../../assets/report/overview.css"),
    include_str!("../../../assets/report/graph.css"),
];

/// The bytes that are set aside for the notices of what was left out.
const NOTICE_BYTES: u64 = 1024;
const MAX_WARNINGS: usize = 5;
/// How many shaders are packed in parallel. The number is fixed, since it affects what is left out, and
/// the page must be the same on any machine.
const BATCH_SIZE: usize = 32;
/// The overview may take one part in this many of the page.
const OVERVIEW_SHARE: u64 = 8;

/// Renders a page of at most `max_size` bytes. The page of two runs needs a `summary`, and `view` says
/// how ids are matched.
///
/// The page repeats `warnings`. The notices that are returned do not, since the user has seen them.
pub fn build(
    input: &ReportInput<'_>,
    summary: Option<ComparisonSummary<'_>>,
    view: &DiffView,
    warnings: &Warnings,
    max_size: u64,
) -> Result<RenderedPage> {
    let page = Page {
        kind: "report",
        title: &clip_name(&input.title),
        body: include_str!("../../../assets/report/body.html"),
        styles: STYLES,
        script: "report/main.js",
    };
    let mut notices = warning_notices(warnings);
    let warning_count = notices.len();
    notices.extend(input.notices.iter().cloned());
    let mut data = ReportData {
        facts: input.facts.iter().map(|facts| clip_facts(facts)).collect(),
        notices,
        troubles: input.troubles.clone(),
        total: input.entries.len(),
        failed: input.failed(),
        languages: &DESCRIPTIONS,
        ..ReportData::default()
    };

    let overview_bytes = max_size / OVERVIEW_SHARE;
    let mut positions = OverviewPositions::default();
    if let Some(summary) = summary {
        data.summary = Some(summary.cards(overview_bytes));
        positions.causes = ranking::cause_positions(summary.evaluation);
    } else {
        let shaders = Vec::from_iter(input.entries.iter().map(|entry| entry.shader));
        data.ns = total_ns(shaders.iter().copied());
        data.times = overview::slowest_steps(&shaders);
        positions.groups = overview::add_failure_groups(&mut data, &shaders, overview_bytes);
    }

    let size_without_shaders = page.render(&data, &[])?.len() as u64 + NOTICE_BYTES;
    let for_shaders = max_size
        .checked_sub(size_without_shaders)
        .context("--max-size is too small even for a page without shaders")?;
    let list = list_shaders(&input.entries, &positions, view, ByteBudget::new(for_shaders))?;
    data.shaders = list.rows;
    data.notices.extend(missing_notices(&data, list.missing, max_size));
    let html = page.render(&data, &list.packs)?;
    Ok(RenderedPage { html, notices: data.notices.split_off(warning_count) })
}

fn warning_notices(warnings: &Warnings) -> Vec<String> {
    let mut notices = Vec::from_iter(warnings.iter().map(clip_name));
    if notices.len() > MAX_WARNINGS {
        let rest = notices.split_off(MAX_WARNINGS - 1);
        notices.push(format!("`shaderdump report` gave {}.", counted(rest.len(), "more warning")));
    }
    notices
}

/// The shaders that fit in the page.
#[derive(Default)]
struct ShaderList {
    rows: Vec<ShaderRow>,
    packs: Vec<Pack>,
    missing: MissingDumps,
}

/// Gives `entries` their rows and packs, until `budget` runs out. The urgent entries come first, and get
/// their packs before any other entry gets a row.
fn list_shaders(
    entries: &[ShaderEntry<'_>],
    positions: &OverviewPositions,
    view: &DiffView,
    mut budget: ByteBudget,
) -> Result<ShaderList> {
    let progress = term::progress("writing", entries.len() as u64);
    let mut list = ShaderList::default();
    for class in entries.chunk_by(|a, b| a.is_urgent == b.is_urgent) {
        // Rows go first, so that a search finds every shader. But they may take only half of the budget
        // here, so that some shaders get dumps however many there are.
        let mut rows = Vec::new();
        let half = budget.left / 2;
        let mut row_budget = ByteBudget::new(half);
        add_rows(&mut rows, class, positions, &mut row_budget);
        budget.left -= half - row_budget.left;

        for (number, batch) in class.chunks(BATCH_SIZE).enumerate() {
            let start = number * BATCH_SIZE;
            // A shader that has no row yet needs one before its pack.
            add_rows(&mut rows, &class[..start + batch.len()], positions, &mut budget);
            let Some(batch_rows) = rows.get_mut(start..) else { break };
            let with_rows = &batch[..batch.len().min(batch_rows.len())];
            let packed = detail::pack_batch(with_rows, view, &mut budget)?;
            for (row, packed) in batch_rows.iter_mut().zip(packed) {
                let Some(packed) = packed else { continue };
                row.packed = Some(list.packs.len());
                list.packs.push(packed.pack);
                list.missing.omitted += packed.missing.omitted;
                list.missing.unreadable += packed.missing.unreadable;
            }
            progress.inc(batch.len() as u64);
        }
        list.rows.append(&mut rows);
    }
    Ok(list)
}

/// `rows` has a row for each of the first `entries`. Adds rows for the next ones, until one does not fit.
fn add_rows(
    rows: &mut Vec<ShaderRow>,
    entries: &[ShaderEntry<'_>],
    positions: &OverviewPositions,
    budget: &mut ByteBudget,
) {
    for entry in entries.iter().skip(rows.len()) {
        let shader = entry.shader;
        let row = ShaderRow {
            name: clip_name(&shader.title()),
            hash: shader.hash,
            status: shader.status,
            ns: shader.ns,
            passes: shader.passes().count(),
            failure: detail::failure_of(shader),
            group: positions.groups.get(&std::ptr::from_ref(shader)).copied(),
            causes: positions.causes.get(&std::ptr::from_ref(shader)).cloned().unwrap_or_default(),
            standing: entry.standing.clone(),
            packed: None,
        };
        if !budget.take_for(&row) {
            return;
        }
        rows.push(row);
    }
}

/// Says which shaders and dumps the page lacks, and why.
fn missing_notices(data: &ReportData, missing: MissingDumps, max_size: u64) -> Vec<String> {
    let unlisted = data.total - data.shaders.len();
    let without_pack = data.shaders.iter().filter(|row| row.packed.is_none()).count();
    let mut left_out = Vec::new();
    if unlisted > 0 {
        left_out.push(counted(unlisted, "shader"));
    }
    if without_pack > 0 {
        left_out.push(format!("the passes of {}", counted(without_pack, "listed shader")));
    }
    if missing.omitted > 0 {
        left_out.push(counted(missing.omitted, "dump"));
    }

    let mut notices = Vec::new();
    if !left_out.is_empty() {
        notices.push(format!(
            "Left out to stay within {}: {}. Choose shaders with --shaders, or raise --max-size.",
            units::size(max_size),
            left_out.join(", ")
        ));
    }
    if missing.unreadable > 0 {
        let dumps = counted(missing.unreadable, "dump");
        notices.push(format!("{dumps} could not be read. The page gives the cause at each."));
    }
    notices
}
