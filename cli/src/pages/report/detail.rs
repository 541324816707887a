//! One shader's steps and dumps.

use super::data::{self, Content, Detail, Mark};
use super::labels::{clipped, label, shown_facts};
use super::texts::{Room, Texts};
use crate::analysis::totals::own_times;
use crate::analysis::{Listing, facts};
use crate::pages::shell::embedded_size;
use crate::store::{DumpFile, Name, Shader, Step, StepKind};
use crate::term::block;
use std::collections::HashMap;

/// More than a [`Content`] or a [`Mark`] can add to a page.
const REFERENCE_BYTES: u64 = 64;

/// The last dump of one language, with which the next is compared.
struct Latest {
    step: usize,
    id: usize,
    text: String,
}

pub struct Details {
    pub room: Room,
    pub texts: Texts,
    /// Dumps for which there was no room.
    pub omitted: usize,
    pub unreadable: usize,
}

impl Details {
    /// `None` if there is no room even for the list of steps.
    pub fn of(&mut self, shader: &Shader) -> Option<Detail> {
        let shown = || shader.steps.iter().filter(|step| is_shown(step));
        let mut detail = outline(shader);
        // The outline goes first, so that no dump is stored that nothing refers to.
        let references = shown().filter(|step| step.file.is_some()).count() as u64 + 1;
        let reserved = embedded_size(&detail).saturating_add(references * REFERENCE_BYTES);
        self.room.take(reserved)?;

        let (mut latest, mut part) = (HashMap::new(), None::<&Name>);
        for (at, step) in shown().enumerate() {
            // A part's first dump follows from nothing that came before it in the list.
            if std::mem::replace(&mut part, step.part.as_ref()) != part {
                latest.clear();
            }
            let Some(file) = &step.file else { continue };
            let content = match shader.read(file) {
                Ok(bytes) if file.is_note() => self.note(&String::from_utf8_lossy(&bytes)),
                Ok(bytes) => {
                    let listing = Listing::of(&file.path, &bytes);
                    if step.is_input() {
                        detail.mark = mark(shader, &listing, &bytes);
                    }
                    self.dump(at, file, &listing, &mut latest)
                }
                Err(error) => {
                    self.unreadable += 1;
                    self.note(&format!("{error:#}"))
                }
            };
            self.omitted += usize::from(content.is_none());
            detail.steps[at].content =
                content.unwrap_or(Content { omitted: true, ..Content::default() });
        }
        self.room.0 +=
            reserved.saturating_sub(embedded_size(&detail) + r#""detail":"#.len() as u64);
        Some(detail)
    }

    fn note(&mut self, note: &str) -> Option<Content> {
        let text = Some(self.texts.note(&mut self.room, clipped(note))?);
        Some(Content { text, ..Content::default() })
    }

    fn dump(
        &mut self,
        step: usize,
        file: &DumpFile,
        listing: &Listing,
        latest: &mut HashMap<String, Latest>,
    ) -> Option<Content> {
        let mut text = block(&listing.text).into_owned();
        if !text.is_empty() && !text.ends_with('\n') {
            text.push('\n');
        }
        let language = if listing.is_spirv { "spv" } else { file.extension() };
        let is_ir = !file.is_attachment();
        let before = latest.get(language).filter(|_| is_ir);
        let base = before.map(|before| (before.id, before.text.as_str()));
        let (id, diff) = self.texts.add(&mut self.room, language, &text, base)?;
        let since = before.map(|before| before.step);
        if is_ir {
            latest.insert(language.to_owned(), Latest { step, id, text });
        }
        Some(Content { text: Some(id), since, diff, omitted: false })
    }
}

/// Messages have a list of their own, so their file is not shown either.
fn is_shown(step: &Step) -> bool {
    match step.kind {
        StepKind::Stage | StepKind::Pass => true,
        StepKind::Dump => {
            step.artifact().is_some() || step.file.as_ref().is_none_or(DumpFile::is_attachment)
        }
        StepKind::Override | StepKind::Message | StepKind::Warning => false,
    }
}

fn message(step: &Step) -> Option<String> {
    let kind = match step.kind {
        StepKind::Override => "override: ",
        StepKind::Warning => "warning: ",
        StepKind::Message => "",
        _ => return None,
    };
    let place = step.title();
    let place = if place.is_empty() { place } else { format!("{place}: ") };
    Some(clipped(&format!("{kind}{place}{}", step.text.as_deref().unwrap_or_default())))
}

/// Everything but the dumps.
fn outline(shader: &Shader) -> Detail {
    let timed = shader.steps.iter().zip(own_times(&shader.steps));
    let steps = timed.filter(|(step, _)| is_shown(step)).map(|(step, ns)| data::Step {
        kind: step.kind,
        title: label(&step.title()),
        part: step.part.as_deref().map(label),
        outcome: step.outcome,
        depth: step.depth,
        ns,
        attached: step.file.as_ref().is_some_and(DumpFile::is_attachment),
        content: Content::default(),
    });
    let memory = shader.memory.iter().flat_map(|memory| {
        [("allocations", memory.allocations as f64), ("peak bytes", memory.peak_bytes as f64)]
    });
    let metrics = shader.metrics.iter().chain(&shader.counters).map(|(name, n)| (&**name, *n));
    let saved_in = shader.failure.as_ref().and_then(|failed| failed.folder.clone());
    let mut facts = facts::of_shader(shader);
    facts.extend(saved_in.filter(|_| shader.saved().is_none()).map(|folder| ("Saved in", folder)));
    let race = shader.raced.then(|| format!("warning: {}", facts::RACE));
    Detail {
        steps: steps.collect(),
        facts: shown_facts(&facts),
        metrics: metrics.chain(memory).map(|(name, value)| (label(name), value)).collect(),
        messages: race.into_iter().chain(shader.steps.iter().filter_map(message)).collect(),
        mark: None,
    }
}

fn mark(shader: &Shader, listing: &Listing, bytes: &[u8]) -> Option<Mark> {
    let reported = shader.failure.as_ref().and_then(|failure| failure.offset?.try_into().ok());
    let offset = reported.filter(|offset| *offset <= bytes.len()).or(listing.broken_at)?;
    let line = listing.line_at(offset)?;
    let is_text = listing.text.as_bytes() == bytes;
    let before = listing.text.get(listing.offsets[line]..offset).filter(|_| is_text);
    Some(Mark { line, column: before.map(|before| block(before).encode_utf16().count()) })
}
