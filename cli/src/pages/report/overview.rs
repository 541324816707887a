//! The data of the report's first screen. For one run, that is what went wrong and where the time went.
//! For two runs, it is the summary of `shaderdump stats A B`, with a chart for each metric that moved.

use super::data::{
    Bar, Card, CardItem, Chart, FailureGroup, ReportData, StepTime, Tone, clip_name, crash_error,
};
use super::ranking::{CausePositions, cause_search};
use crate::pages::shell::{ByteBudget, embedded_size};
use crate::term::{Document, DocumentBlock, GREEN, LinkTarget, RED, YELLOW};
use shaderdump_store::analysis::{groups, totals};
use shaderdump_store::evaluation::{Evaluation, MetricQuality};
use shaderdump_store::{Shader, Status};
use std::cmp::Reverse;
use std::collections::HashMap;

const MAX_STEP_TIMES: usize = 16;
/// The limits on the rows of a table and the bars of a chart. The first that fits in the page is used.
const LIST_LENGTHS: [usize; 3] = [300, 40, 5];

/// The `ShaderRow::group` of each shader whose failure group is in the page. The key is the shader's
/// address, because two compiles may have the same name and hash.
pub type GroupPositions = HashMap<*const Shader, [usize; 2]>;

/// The rows of the overview that list each shader.
#[derive(Default)]
pub struct OverviewPositions {
    pub groups: GroupPositions,
    pub causes: CausePositions,
}

/// Adds to `data` as many failure groups as fit in `max_bytes`, the largest first.
pub fn add_failure_groups(
    data: &mut ReportData,
    shaders: &[&Shader],
    max_bytes: u64,
) -> GroupPositions {
    let groups = groups::groups(shaders.iter().copied());
    let mut budget = ByteBudget::new(max_bytes);
    let mut positions = GroupPositions::new();
    for (index, group) in groups.iter().enumerate() {
        let is_crash = group.status == Status::Crashed;
        let shown = FailureGroup {
            status: group.status,
            place: group.place.as_ref().map(|place| clip_name(&place.label())),
            error: clip_name(&if is_crash {
                crash_error(&group.headline())
            } else {
                group.headline()
            }),
            count: group.members.len(),
            distinct_inputs: group.distinct_inputs(),
        };
        if !budget.take_for(&shown) {
            break;
        }
        data.groups.push(shown);
        for (rank, shader) in group.members.iter().enumerate() {
            positions.insert(std::ptr::from_ref(*shader), [index, rank]);
        }
    }
    data.more_groups = groups.len() - data.groups.len();
    positions
}

/// The passes and stages with the most time of their own. If there are many, the last entry sums the rest.
pub fn slowest_steps(shaders: &[&Shader]) -> Vec<StepTime> {
    let totals = totals::step_totals(shaders.iter().copied());
    let timed = totals.iter().filter(|total| total.ns > 0);
    let mut times = Vec::from_iter(timed.map(|total| StepTime {
        name: clip_name(total.name),
        runs: total.runs,
        ns: total.own_ns,
    }));
    times.sort_by_key(|time| Reverse(time.ns));
    if times.len() > MAX_STEP_TIMES {
        let rest = times.split_off(MAX_STEP_TIMES - 1);
        times.push(StepTime {
            name: format!("({} others)", rest.len()),
            runs: rest.iter().map(|time| time.runs).sum(),
            ns: rest.iter().fold(0, |sum, time| sum.saturating_add(time.ns)),
        });
    }
    times
}

/// What the overview of two runs is made from.
pub struct ComparisonSummary<'a> {
    pub evaluation: &'a Evaluation<'a>,
    /// Puts an evaluation in words, with at most the given number of rows in each list. `stats` owns that
    /// wording, and passes it in because a page may not import a command.
    pub describe: fn(&Evaluation<'_>, usize) -> Document,
}

impl ComparisonSummary<'_> {
    /// The cards with the longest lists that fit in `max_bytes`, or else those with the shortest.
    pub(super) fn cards(&self, max_bytes: u64) -> Vec<Card> {
        let mut cards = Vec::new();
        for max_rows in LIST_LENGTHS {
            cards = self.cards_with(max_rows);
            if embedded_size(&cards) <= max_bytes {
                break;
            }
        }
        cards
    }

    /// Each heading of the document starts a card. Whatever comes before the first heading is dropped.
    fn cards_with(&self, max_rows: usize) -> Vec<Card> {
        let mut cards = Vec::<Card>::new();
        let mut metric = String::new();
        for block in (self.describe)(self.evaluation, max_rows).blocks() {
            let item = match block {
                DocumentBlock::Heading(style, title, link) => {
                    let tones = [(RED, Tone::Bad), (GREEN, Tone::Good), (YELLOW, Tone::Warn)];
                    let tone =
                        tones.into_iter().find(|(colour, _)| colour == style).map(|(_, tone)| tone);
                    let chart = match link {
                        Some(LinkTarget::Metric(name)) => {
                            metric.clone_from(name);
                            chart(&self.evaluation.qualities[name.as_str()], max_rows)
                        }
                        _ => None,
                    };
                    cards.push(Card { title: clip_name(title), tone, chart, items: Vec::new() });
                    continue;
                }
                DocumentBlock::Line(text) => CardItem::Line(clip_name(text)),
                DocumentBlock::More(count) => CardItem::More(*count),
                DocumentBlock::Table(titles, rows) => {
                    let rows = rows.iter().map(|row| {
                        let mut link = row.link.clone();
                        if let Some(LinkTarget::Cause(place)) = &mut link {
                            *place = cause_search(&metric, place);
                        }
                        (row.cells.iter().map(|cell| clip_name(cell)).collect(), link)
                    });
                    CardItem::Table { titles, rows: rows.collect() }
                }
            };
            if let Some(card) = cards.last_mut() {
                card.items.push(item);
            }
        }
        cards
    }
}

/// Returns `None` if the metric moved in no shader.
fn chart(quality: &MetricQuality<'_>, max_bars: usize) -> Option<Chart> {
    let hurt = quality.hurt.shaders.iter().map(|delta| (delta, true));
    let helped = quality.helped.shaders.iter().rev().map(|delta| (delta, false));
    let affected = Vec::from_iter(hurt.chain(helped));
    let last = affected.len().checked_sub(1)?;
    // The sample is evenly spaced, and has both ends.
    let count = affected.len().min(max_bars);
    let sample = (0..count).map(|index| affected[index * last / (count - 1).max(1)]);
    let bars = sample.map(|(delta, is_hurt)| Bar {
        name: clip_name(&delta.title),
        hash: delta.hash,
        values: [delta.a, delta.b],
        percent: delta.percent(),
        is_hurt,
    });
    Some(Chart { affected: affected.len(), bars: bars.collect() })
}
