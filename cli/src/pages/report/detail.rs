//! One shader's steps and dumps, packed into the room that the page has left.

use super::data::{Change, Content, Detail, Rung, Side};
use super::dump::Dump;
use super::labels::clipped;
use super::marks;
use super::outline::{outline, shown_steps};
use super::room::Room;
use super::source::Entry;
use super::texts::Texts;
use crate::pages::shell::Pack;
use crate::parallel;
use anyhow::Result;
use shaderdump_store::compare::side_by_side;
use shaderdump_store::diff::DiffView;
use shaderdump_store::{Name, Shader, Step};
use std::collections::HashMap;

/// A shader is unpacked into one string, and browsers hold none of 512 MiB.
const MAX_UNPACKED: u64 = 256 << 20;
/// Dumps beyond this many times the room are not even tried.
const BEST_COMPRESSION: u64 = 50;
/// No shader packs into less.
const MIN_PACKED: u64 = 256;
/// What its row needs to refer to it.
const FIELD_BYTES: u64 = 20;

#[derive(Clone, Copy, Default)]
pub struct Losses {
    /// Dumps for which there was no room.
    pub omitted: usize,
    pub unreadable: usize,
}

/// The last dump of one language, with which the next is compared.
struct Latest<'a> {
    step: usize,
    id: usize,
    dump: Dump<'a>,
}

struct Builder<'a> {
    texts: Texts<'a>,
    losses: Losses,
}

impl Builder<'_> {
    fn side(&mut self, shader: &Shader) -> Side {
        let (mut side, steps) = (outline(shader), shown_steps(shader));
        let step_of_ids = marks::step_of_ids(shader, &steps);
        let (mut latest, mut part) = (HashMap::new(), None::<&Name>);
        for (at, step) in steps.into_iter().enumerate() {
            // A part's first dump follows from nothing that came before it in the list.
            if std::mem::replace(&mut part, step.part.as_ref()) != part {
                latest.clear();
            }
            let Some(file) = &step.file else { continue };
            let content = match Dump::read(shader, file) {
                Ok(dump) if file.is_note() => self.note(&String::from_utf8_lossy(&dump.bytes)),
                Ok(dump) => {
                    if step.is_input() {
                        side.marks.extend(marks::in_input(shader, at, &dump));
                    }
                    if step_of_ids == Some(at) {
                        side.marks.extend(marks::at_ids(shader, at, &dump));
                    }
                    self.dump(at, dump, &mut latest)
                }
                Err(error) => {
                    self.losses.unreadable += 1;
                    self.note(&format!("{error:#}"))
                }
            };
            self.losses.omitted += usize::from(content.is_none());
            side.steps[at].content =
                content.unwrap_or(Content { omitted: true, ..Content::default() });
        }
        side
    }

    fn note(&mut self, note: &str) -> Option<Content> {
        Some(Content { text: Some(self.texts.note(clipped(note))?), ..Content::default() })
    }

    fn dump<'d>(
        &mut self,
        step: usize,
        dump: Dump<'d>,
        latest: &mut HashMap<&'d str, Latest<'d>>,
    ) -> Option<Content> {
        let is_ir = !dump.file.is_attachment();
        let before = latest.get(dump.language()).filter(|_| is_ir);
        let base = before.map(|before| (before.id, &before.dump));
        let id = self.texts.add(&dump, base)?;
        let change = match base.filter(|(base, _)| *base != id) {
            Some(base) => Some(self.texts.change(base, (id, &dump))?),
            None => None,
        };
        let since = before.map(|before| before.step);
        if is_ir {
            latest.insert(dump.language(), Latest { step, id, dump });
        }
        Some(Content { text: Some(id), since, change, omitted: false })
    }

    /// How a dump of B differs from one of A. Each comes with its place among the texts.
    fn across(&mut self, [a, b]: [(&Shader, &Step, usize); 2]) -> Option<Change> {
        self.texts.known_change(a.2, b.2).or_else(|| {
            let [old, new] =
                [a, b].map(|(shader, step, _)| Dump::read(shader, step.printed()?).ok());
            self.texts.change((a.2, &old?), (b.2, &new?))
        })
    }

    fn rungs(&mut self, entry: &Entry<'_>, detail: &mut Detail) {
        let [a, b] = entry.sides[..] else { return };
        let steps = [a, b].map(|shader| shader.map(shown_steps).unwrap_or_default());
        let rungs = side_by_side::rows([a, b], steps.each_ref().map(Vec::as_slice));
        detail.first =
            entry.first.as_ref().and_then(|first| side_by_side::row_of(first, [a, b], &rungs));
        for rung in rungs {
            let [in_a, in_b] = [0, 1].map(|side| {
                let (shader, (at, step)) = entry.sides[side].zip(rung.states[side])?;
                Some((shader, step, detail.sides[side].as_ref()?.steps[at].content.text?))
            });
            let differing = in_a.zip(in_b).filter(|(a, b)| a.2 != b.2);
            let [steps, states] = [rung.steps, rung.states].map(|it| it.map(|it| Some(it?.0)));
            let change = differing.and_then(|(a, b)| self.across([a, b]));
            detail.rungs.push(Rung { steps, states, is_same: rung.is_same, change });
        }
    }
}

pub struct Packed {
    pub pack: Pack,
    pub losses: Losses,
    /// The bytes of its dumps before packing.
    unpacked: u64,
}

impl Packed {
    /// With at most `for_dumps` bytes of dumps.
    fn of(entry: &Entry<'_>, view: &DiffView, for_dumps: u64) -> Result<Self> {
        let texts = Texts::new(Room(for_dumps), view);
        let mut builder = Builder { texts, losses: Losses::default() };
        let sides = entry.sides.iter().map(|side| side.map(|shader| builder.side(shader)));
        let mut detail = Detail { sides: sides.collect(), ..Detail::default() };
        builder.rungs(entry, &mut detail);
        let unpacked = for_dumps - builder.texts.room.0;
        detail.library = builder.texts.library;
        Ok(Self { pack: Pack::of(&detail)?, losses: builder.losses, unpacked })
    }

    /// Leaves dumps out until it fits. `None` if there is no room even for the list of steps.
    fn fitted(
        mut self,
        entry: &Entry<'_>,
        view: &DiffView,
        room: &mut Room,
    ) -> Result<Option<Self>> {
        loop {
            let size = self.pack.size() + FIELD_BYTES;
            if room.take(size).is_some() {
                return Ok(Some(self));
            }
            if self.unpacked == 0 || room.0 < MIN_PACKED {
                return Ok(None);
            }
            // How well dumps compress shows only afterwards, so aim a little under what fits.
            let for_dumps = self.unpacked as f64 * room.0 as f64 / size as f64 * 0.9;
            self = Self::of(entry, view, for_dumps as u64)?;
        }
    }
}

/// Packs a batch of shaders at once, and gives them their room in order.
pub fn packed(
    batch: &[Entry<'_>],
    view: &DiffView,
    room: &mut Room,
) -> Result<Vec<Option<Packed>>> {
    if room.0 < MIN_PACKED {
        return Ok(batch.iter().map(|_| None).collect());
    }
    let for_dumps = room.0.saturating_mul(BEST_COMPRESSION).min(MAX_UNPACKED);
    let all =
        parallel::map(batch, parallel::jobs(None), |entry| Packed::of(entry, view, for_dumps))?;
    all.into_iter().zip(batch).map(|(packed, entry)| packed.fitted(entry, view, room)).collect()
}
