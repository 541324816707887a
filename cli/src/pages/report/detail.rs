//! Builds the [`ShaderDetail`] of each shader, and compresses it into the bytes that the page has left.
//!
//! The budget counts compressed bytes, and how well a shader's dumps compress shows only afterwards. So
//! a shader is first packed with a generous limit on its uncompressed dumps. If the pack is too large,
//! the limit is scaled down and the shader is packed again, until it fits or has no dump left to drop.
//! A dump that is dropped leaves its step in the list, marked as `omitted`.

use super::data::{
    ShaderDetail, ShownFailure, ShownStep, Side, StepDump, StepVerdict, StoredStepPair, TextChange,
    clip_facts, clip_message, clip_name, crash_error,
};
use super::dump::{DumpText, mark_in_input, marks_at_named_ids, step_with_named_ids};
use super::input::ShaderEntry;
use super::steps::add_verdicts;
use super::texts::{StoredDump, TextTablesBuilder};
use crate::pages::shell::{ByteBudget, Pack};
use crate::process::{job_count, map_parallel};
use anyhow::Result;
use shaderdump_format::index::{FRAGMENT, Outcome};
use shaderdump_store::analysis::facts;
use shaderdump_store::analysis::totals::own_times;
use shaderdump_store::compare::{Row, align};
use shaderdump_store::diff::{DiffView, DumpComparer};
use shaderdump_store::{DumpFile, Shader, Status, Step, StepKind};
use std::collections::HashMap;

/// The page unpacks a shader into one string, and browsers hold no string of 512 MiB.
const MAX_UNPACKED_BYTES: u64 = 256 << 20;
/// The first try assumes that dumps compress by no more than this factor.
const BEST_COMPRESSION: u64 = 50;
/// No shader packs into fewer bytes, so with less than this left, none is tried.
const MIN_PACK_BYTES: u64 = 256;
/// The bytes that the field `packed` adds to a shader's row.
const PACK_REFERENCE_BYTES: u64 = 20;

/// Counts of the dumps that a page lacks.
#[derive(Clone, Copy, Default)]
pub struct MissingDumps {
    /// Those that did not fit.
    pub omitted: usize,
    pub unreadable: usize,
}

pub struct PackedShader {
    pub pack: Pack,
    pub missing: MissingDumps,
    /// The size of the shader's dumps before compression.
    dump_bytes: u64,
}

/// Packs `batch` in parallel, and then takes each pack from `budget` in order. The result has `None` for
/// a shader that does not fit even without dumps.
pub fn pack_batch(
    batch: &[ShaderEntry<'_>],
    view: &DiffView,
    budget: &mut ByteBudget,
) -> Result<Vec<Option<PackedShader>>> {
    if budget.left < MIN_PACK_BYTES {
        return Ok(batch.iter().map(|_| None).collect());
    }
    let max_dump_bytes = budget.left.saturating_mul(BEST_COMPRESSION).min(MAX_UNPACKED_BYTES);
    let first_tries =
        map_parallel(batch, job_count(None), |entry| pack(entry, view, max_dump_bytes))?;
    let mut fitted = Vec::new();
    for (packed, entry) in first_tries.into_iter().zip(batch) {
        fitted.push(shrink_to_fit(packed, entry, view, budget)?);
    }
    Ok(fitted)
}

/// Packs `entry` with at most `max_dump_bytes` of uncompressed dumps.
fn pack(entry: &ShaderEntry<'_>, view: &DiffView, max_dump_bytes: u64) -> Result<PackedShader> {
    let mut builder = DetailBuilder {
        texts: TextTablesBuilder::new(ByteBudget::new(max_dump_bytes), view),
        missing: MissingDumps::default(),
    };
    let mut detail = ShaderDetail::default();
    for shader in &entry.sides {
        match shader {
            Some(shader) => detail.sides.push(Some(builder.side(shader, entry.sides.len() == 2))),
            None => detail.sides.push(None),
        }
    }
    builder.add_step_pairs(entry, &mut detail);
    let dump_bytes = max_dump_bytes - builder.texts.budget.left;
    detail.tables = builder.texts.tables;
    Ok(PackedShader { pack: Pack::of(&detail)?, missing: builder.missing, dump_bytes })
}

/// Packs `entry` again with fewer dumps until it fits, and takes its size from `budget`.
fn shrink_to_fit(
    mut packed: PackedShader,
    entry: &ShaderEntry<'_>,
    view: &DiffView,
    budget: &mut ByteBudget,
) -> Result<Option<PackedShader>> {
    loop {
        let size = packed.pack.size() + PACK_REFERENCE_BYTES;
        if budget.take(size) {
            return Ok(Some(packed));
        }
        if packed.dump_bytes == 0 || budget.left < MIN_PACK_BYTES {
            return Ok(None);
        }
        // Fewer dumps may compress less well, so aim a little under what would fit at this ratio.
        let max_dump_bytes = packed.dump_bytes as f64 * budget.left as f64 / size as f64 * 0.9;
        packed = pack(entry, view, max_dump_bytes as u64)?;
    }
}

/// The last dump in one language, which the next dump in that language is compared with.
struct LastDump<'a> {
    step_index: usize,
    text_id: usize,
    dump: DumpText<'a>,
}

/// The dump that shows the IR of one side at a step pair.
#[derive(Clone, Copy)]
struct SideIr<'a> {
    shader: &'a Shader,
    step: &'a Step,
    text_id: usize,
}

impl<'a> SideIr<'a> {
    fn read(&self) -> Option<DumpText<'a>> {
        DumpText::read(self.shader, self.step.file.as_ref()?).ok()
    }
}

struct DetailBuilder<'a> {
    texts: TextTablesBuilder<'a>,
    missing: MissingDumps,
}

impl DetailBuilder<'_> {
    /// Describes one compile, and stores its dumps.
    fn side(&mut self, shader: &Shader, is_comparison: bool) -> Side {
        let mut side = side_without_dumps(shader, is_comparison);
        let steps = shown_steps(shader, is_comparison);
        let positions = Vec::from_iter(shown_positions(shader, is_comparison));
        let step_with_ids = step_with_named_ids(shader, &steps);
        let mut last_by_language = HashMap::new();
        for (index, step) in steps.iter().enumerate() {
            // The first dump of a part does not follow from the dumps of another part.
            if index > 0 && step.part != steps[index - 1].part {
                last_by_language.clear();
            }
            let Some(file) = &step.file else { continue };
            let stored = match DumpText::read(shader, file) {
                Ok(dump) if file.is_note() => self.add_note(&String::from_utf8_lossy(&dump.bytes)),
                Ok(dump) => {
                    if step.is_input() {
                        side.marks.extend(mark_in_input(shader, index, &dump));
                    }
                    if step_with_ids == Some(index) {
                        side.marks.extend(marks_at_named_ids(shader, index, &dump));
                    }
                    let mut language = dump.language();
                    if step.fragment().is_some() {
                        language = FRAGMENT;
                        if shader.fragment_before(positions[index]).is_none() {
                            last_by_language.remove(FRAGMENT);
                        }
                    }
                    self.add_dump(index, dump, language, &mut last_by_language)
                }
                Err(error) => {
                    self.missing.unreadable += 1;
                    self.add_note(&format!("{error:#}"))
                }
            };
            if let Some(stored) = stored {
                side.steps[index].dump = stored;
            } else {
                side.steps[index].dump.omitted = true;
                self.missing.omitted += 1;
            }
        }
        add_verdicts(&mut side, shader, &steps, &self.texts.tables.texts);
        side
    }

    /// Stores `note` in the place of a dump. Returns `None` if the note does not fit.
    fn add_note(&mut self, note: &str) -> Option<StepDump> {
        let text_id = self.texts.add_note(clip_message(note))?;
        Some(StepDump { text: Some(text_id), ..StepDump::default() })
    }

    /// Stores `dump`, and its change from the last dump in its language. Returns `None` if they do not fit.
    fn add_dump<'d>(
        &mut self,
        step_index: usize,
        dump: DumpText<'d>,
        language: &'d str,
        last_by_language: &mut HashMap<&'d str, LastDump<'d>>,
    ) -> Option<StepDump> {
        // An attachment is no form of the shader, so it is compared with nothing.
        if dump.file.is_attachment() {
            let text_id = self.texts.add_dump(&dump, None)?;
            return Some(StepDump { text: Some(text_id), ..StepDump::default() });
        }
        let last = last_by_language.get(language);
        let since = last.map(|last| last.step_index);
        let is_same = last.is_some_and(|last| last.dump.bytes == dump.bytes);
        let base = last.map(|last| StoredDump { text_id: last.text_id, dump: &last.dump });
        let text_id = self.texts.add_dump(&dump, base)?;
        let change = match base {
            Some(base) if base.text_id != text_id => {
                Some(self.texts.add_change(base, StoredDump { text_id, dump: &dump })?)
            }
            _ => None,
        };
        last_by_language.insert(language, LastDump { step_index, text_id, dump });
        Some(StepDump { text: Some(text_id), since, is_same, change, omitted: false })
    }

    /// With two runs, aligns the steps of A with those of B, and stores how the IR differs at each pair.
    fn add_step_pairs(&mut self, entry: &ShaderEntry<'_>, detail: &mut ShaderDetail) {
        let [a, b] = entry.sides[..] else { return };
        // For each step of a side, its index among the steps that the page shows.
        let indices = [a, b].map(|shader| {
            let shown = shader.into_iter().flat_map(|shader| shown_positions(shader, true));
            HashMap::<usize, usize>::from_iter(shown.zip(0..))
        });
        let first = entry.first_difference.as_ref().and_then(|first| first.row);
        for (at, row) in align([a, b]).iter().enumerate() {
            if first == Some(at) {
                detail.first = Some(detail.step_pairs.len());
            } else if is_plain_stage(row) {
                continue;
            }
            let index = |side: usize, at: usize| indices[side].get(&at).copied();
            let ir_of = |side: usize| {
                let (at, step) = row.irs[side]?.dump?;
                let text_id = detail.sides[side].as_ref()?.steps[index(side, at)?].dump.text?;
                Some(SideIr { shader: entry.sides[side]?, step, text_id })
            };
            let change = match (ir_of(0), ir_of(1)) {
                (Some(a), Some(b)) if a.text_id != b.text_id => self.add_change_across(a, b),
                _ => None,
            };
            detail.step_pairs.push(StoredStepPair {
                steps: [0, 1].map(|side| index(side, row.steps[side]?.0)),
                states: [0, 1].map(|side| index(side, row.irs[side]?.dump?.0)),
                is_same: row.is_same(&DumpComparer::default()).ok().flatten(),
                stopped: row.stopped_side(),
                change,
            });
        }
    }

    /// Stores how the IR of B differs from that of A. Both dumps are read again, because keeping every
    /// dump of a shader in memory would cost too much.
    fn add_change_across(&mut self, a: SideIr<'_>, b: SideIr<'_>) -> Option<TextChange> {
        if let Some(known) = self.texts.known_change(a.text_id, b.text_id) {
            return Some(known);
        }
        let old = StoredDump { text_id: a.text_id, dump: &a.read()? };
        let new = StoredDump { text_id: b.text_id, dump: &b.read()? };
        self.texts.add_change(old, new)
    }
}

/// Whether `row` is of a stage that has no file and did not fail. It would only separate the passes.
fn is_plain_stage(row: &Row<'_>) -> bool {
    row.steps.iter().flatten().all(|(_, step)| {
        step.kind == StepKind::Stage && step.file.is_none() && step.outcome != Some(Outcome::Failed)
    })
}

/// Whether the pipeline lists `step`. Messages have a list of their own, so neither they nor the dump
/// that collects them are in the pipeline.
fn is_shown(step: &Step, is_comparison: bool) -> bool {
    match step.kind {
        StepKind::Stage | StepKind::Pass | StepKind::Edit => true,
        StepKind::Dump if step.is_bare_digest() => is_comparison,
        StepKind::Dump => {
            step.artifact().is_some() || step.file.as_ref().is_none_or(DumpFile::is_attachment)
        }
        StepKind::Override | StepKind::Message | StepKind::Warning => false,
    }
}

/// The page refers to a step by its index in this list.
fn shown_steps(shader: &Shader, is_comparison: bool) -> Vec<&Step> {
    shown_positions(shader, is_comparison).map(|at| &shader.steps[at]).collect()
}

fn shown_positions(shader: &Shader, is_comparison: bool) -> impl Iterator<Item = usize> {
    (0..shader.steps.len()).filter(move |&at| is_shown(&shader.steps[at], is_comparison))
}

/// Returns the line for `step` in the list of messages, or `None` if `step` is no message.
fn message_of(step: &Step) -> Option<String> {
    let kind = match step.kind {
        StepKind::Override => "override: ",
        StepKind::Warning => "warning: ",
        StepKind::Message => "",
        _ => return None,
    };
    let title = step.title();
    let separator = if title.is_empty() { "" } else { ": " };
    let text = step.text.as_deref().unwrap_or_default();
    Some(clip_message(&format!("{kind}{title}{separator}{text}")))
}

/// Returns `None` unless `shader` failed or crashed.
pub fn failure_of(shader: &Shader) -> Option<ShownFailure> {
    let error = match (shader.saved(), &shader.failure) {
        (Some(saved), _) => saved.record.errors.join("\ncaused by: "),
        (None, Some(failure)) if shader.status == Status::Crashed => crash_error(&failure.error),
        (None, Some(failure)) => failure.error.clone(),
        (None, None) if shader.status == Status::Crashed => {
            crash_error(&shader.cause().unwrap_or_default())
        }
        (None, None) => return None,
    };
    let steps = shader.stopped_in()?;
    let verb = if shader.status == Status::Crashed { shader.status_words() } else { "failed" };
    Some(ShownFailure {
        phrase: clip_name(&format!("{verb} {}", steps.phrase())),
        error: clip_message(&error),
        offset: shader.failure.as_ref().and_then(|failure| failure.offset),
    })
}

fn side_without_dumps(shader: &Shader, is_comparison: bool) -> Side {
    let timed = shader.steps.iter().zip(own_times(&shader.steps));
    let steps =
        timed.filter(|(step, _)| is_shown(step, is_comparison)).map(|(step, ns)| ShownStep {
            kind: step.kind,
            title: clip_name(&step.title()),
            part: step.part.as_deref().map(clip_name),
            outcome: step.outcome,
            believed: step.believed,
            has_same_text: step.has_same_text,
            location: step.location.as_deref().map(clip_name),
            depth: step.depth,
            ns,
            attached: step.file.as_ref().is_some_and(DumpFile::is_attachment)
                || step.fragment().is_some(),
            is_elsewhere: step.is_elsewhere(),
            dump: StepDump::default(),
            verdict: StepVerdict::default(),
        });

    let recorded = shader.metrics.iter().chain(&shader.counters);
    let mut metrics = Vec::from_iter(recorded.map(|(name, value)| (clip_name(name), *value)));
    if let Some(memory) = &shader.memory {
        metrics.push(("allocations".to_owned(), memory.allocations as f64));
        metrics.push(("peak bytes".to_owned(), memory.peak_bytes as f64));
    }

    let mut facts = facts::of_shader(shader);
    // A compile that was read from a run's index may have been saved to a failure folder as well.
    let failure_folder = shader.failure.as_ref().and_then(|failure| failure.folder.clone());
    if let (Some(folder), None) = (failure_folder, shader.saved()) {
        facts.push(("Saved in", folder));
    }

    let mut messages = Vec::new();
    if shader.raced {
        messages.push(format!("warning: {}", facts::RACE));
    }
    messages.extend(shader.steps.iter().filter_map(message_of));

    Side {
        status: shader.status,
        is_imported: shader.is_imported,
        ns: shader.ns,
        failure: failure_of(shader),
        steps: steps.collect(),
        facts: clip_facts(&facts),
        metrics,
        messages,
        marks: Vec::new(),
        opens_at: None,
        unsearched: 0,
    }
}
