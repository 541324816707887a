//! The summary of `stats A B` as cards, with a chart for each metric that moved.

use super::data::{Bar, Card, Chart, Item, Tone};
use super::labels::label;
use crate::pages::shell::embedded_size;
use crate::term::{Document, DocumentBlock, GREEN, LinkTarget, RED, YELLOW};
use shaderdump_store::evaluation::{Evaluation, MetricQuality};

/// The most rows of a table and bars of a chart, and what they fall back to in a small page.
const LENGTHS: [usize; 3] = [300, 40, 5];

pub struct Summary<'a> {
    pub judgement: &'a Evaluation<'a>,
    /// Puts it in words, with at most so many rows in a list.
    pub word: fn(&Evaluation<'_>, usize) -> Document,
}

fn chart(quality: &MetricQuality<'_>, most: usize) -> Option<Chart> {
    let hurt = quality.hurt.shaders.iter().map(|moved| (moved, true));
    let helped = quality.helped.shaders.iter().rev().map(|moved| (moved, false));
    let all = Vec::from_iter(hurt.chain(helped));
    let (last, count) = (all.len().checked_sub(1)?, all.len().min(most));
    let picked = (0..count).map(|at| all[at * last / (count - 1).max(1)]);
    let bars = picked.map(|(moved, is_hurt)| Bar {
        name: label(&moved.title),
        hash: moved.hash,
        values: [moved.a, moved.b],
        percent: moved.percent(),
        is_hurt,
    });
    Some(Chart { affected: all.len(), bars: bars.collect() })
}

impl Summary<'_> {
    fn cards_of_length(&self, length: usize) -> Vec<Card> {
        let mut cards = Vec::<Card>::new();
        for block in (self.word)(self.judgement, length).blocks() {
            let item = match block {
                DocumentBlock::Heading(style, title, subject) => {
                    let tones = [(RED, Tone::Bad), (GREEN, Tone::Good), (YELLOW, Tone::Warn)];
                    let tone =
                        tones.into_iter().find(|(own, _)| own == style).map(|(_, tone)| tone);
                    let chart = match subject {
                        Some(LinkTarget::Metric(name)) => {
                            chart(&self.judgement.qualities[name.as_str()], length)
                        }
                        _ => None,
                    };
                    cards.push(Card { title: label(title), tone, chart, items: Vec::new() });
                    continue;
                }
                DocumentBlock::Line(text) => Item::Line(label(text)),
                DocumentBlock::More(count) => Item::More(*count),
                DocumentBlock::Table(titles, rows) => {
                    let rows = rows.iter().map(|row| {
                        (row.cells.iter().map(|cell| label(cell)).collect(), row.link.clone())
                    });
                    Item::Table { titles, rows: rows.collect() }
                }
            };
            if let Some(card) = cards.last_mut() {
                card.items.push(item);
            }
        }
        cards
    }

    /// With the longest lists that fit in `room` bytes, or else the shortest.
    pub fn cards(&self, room: u64) -> Vec<Card> {
        let [longer @ .., shortest] = LENGTHS;
        let mut tries = longer.into_iter().map(|length| self.cards_of_length(length));
        let fitting = tries.find(|cards| embedded_size(cards) <= room);
        fitting.unwrap_or_else(|| self.cards_of_length(shortest))
    }
}
