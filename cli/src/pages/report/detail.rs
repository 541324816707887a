//! One shader's steps and dumps.

use super::data::{self, Content, Detail, Mark};
use super::saved::ATTACHMENT;
use super::source::Compile;
use super::texts::{Room, Texts};
use super::{clipped, label, shown_facts, times};
use crate::analysis::Listing;
use crate::pages::shell::embedded_size;
use crate::store::{DumpFile, Shader, Step, StepKind, files};
use crate::term::block;
use shaderdump::format::layout::NOTE_SUFFIX;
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
    pub fn of(&mut self, compile: &Compile) -> Option<Detail> {
        let shader = &compile.shader;
        let shown = || shader.steps.iter().filter(|step| is_shown(step));
        let mut detail = outline(compile);
        // The outline goes first, so that no dump is stored that nothing refers to.
        let references = shown().filter(|step| step.file.is_some()).count() as u64 + 1;
        let reserved = embedded_size(&detail).saturating_add(references * REFERENCE_BYTES);
        self.room.take(reserved)?;

        let mut latest = HashMap::new();
        for (at, step) in shown().enumerate() {
            let Some(file) = &step.file else { continue };
            let content = match files::read_inside(&compile.folder, &file.path) {
                Ok(bytes) if file.path.ends_with(NOTE_SUFFIX) => {
                    self.note(&String::from_utf8_lossy(&bytes))
                }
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
        let is_ir = &*file.dump_type != ATTACHMENT;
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
        StepKind::Dump => step.file.is_none() || step.artifact().is_some(),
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
    let place = if step.name.is_empty() { String::new() } else { format!("{}: ", step.name) };
    Some(clipped(&format!("{kind}{place}{}", step.text.as_deref().unwrap_or_default())))
}

/// Everything but the dumps.
fn outline(Compile { shader, facts, .. }: &Compile) -> Detail {
    let timed = shader.steps.iter().zip(times::own_times(&shader.steps));
    let steps = timed.filter(|(step, _)| is_shown(step)).map(|(step, ns)| data::Step {
        kind: step.kind,
        title: label(&step.title()),
        outcome: step.outcome,
        depth: step.depth,
        ns,
        attached: step.file.as_ref().is_some_and(|file| &*file.dump_type == ATTACHMENT),
        content: Content::default(),
    });
    let memory = shader.memory.iter().flat_map(|memory| {
        [("allocations", memory.allocations as f64), ("peak bytes", memory.peak_bytes as f64)]
    });
    let metrics = shader.metrics.iter().chain(&shader.counters).map(|(name, n)| (&**name, *n));
    Detail {
        steps: steps.collect(),
        facts: shown_facts(facts),
        metrics: metrics.chain(memory).map(|(name, value)| (label(name), value)).collect(),
        messages: shader.steps.iter().filter_map(message).collect(),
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
