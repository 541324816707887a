//! Stores the dumps of one shader compactly, with the diffs between them and their control flow.
//!
//! A shader may have a hundred dumps that each differ from the last by a few lines. So the first dump in a
//! language is stored whole, and each later one as the edits to the dump before it. Those edits are also
//! the diff that the page shows, so that diff costs nothing more. A text that is already stored, as after a
//! pass that changed nothing or where A and B agree, is not stored again: equal dumps have the same text id.
//! `TextStore` in `assets/report/data.js` rebuilds the texts.

use super::data::{
    GraphBlock, GraphFunction, LineEdit, MatchedChange, QuotedLine, StoredText, Structure,
    TextChange, TextTables, clip_name,
};
use super::dump::DumpText;
use crate::pages::shell::ByteBudget;
use shaderdump_format::hash::Hash;
use shaderdump_locate::EmbeddedLines;
use shaderdump_spirv::{Module, flow, lines};
use shaderdump_store::Listing;
use shaderdump_store::diff::{self, DiffView};
use shaderdump_store::text_ir::{self, TextIr};
use similar::DiffTag;
use std::collections::HashMap;

/// A dump that has been added to the tables.
#[derive(Clone, Copy)]
pub struct StoredDump<'a> {
    pub text_id: usize,
    pub dump: &'a DumpText<'a>,
}

/// Each method that adds something returns `None` if that does not fit in `budget`.
pub struct TextTablesBuilder<'a> {
    pub budget: ByteBudget,
    pub tables: TextTables,
    view: &'a DiffView,
    /// By the hash of a text's language and lines.
    text_ids: HashMap<Hash, usize>,
    /// The diff of each [`StoredText::Edited`], by the ids of its base and of the text itself.
    diff_ids: HashMap<(usize, usize), usize>,
    /// By the ids of the old and the new text.
    changes: HashMap<(usize, usize), TextChange>,
    source_line_ids: HashMap<QuotedLine, usize>,
}

impl<'a> TextTablesBuilder<'a> {
    pub fn new(budget: ByteBudget, view: &'a DiffView) -> Self {
        Self {
            budget,
            tables: TextTables::default(),
            view,
            text_ids: HashMap::new(),
            diff_ids: HashMap::new(),
            changes: HashMap::new(),
            source_line_ids: HashMap::new(),
        }
    }

    /// Returns the note's text id.
    pub fn add_note(&mut self, note: String) -> Option<usize> {
        self.push_text(StoredText::Note { note })
    }

    /// Returns the dump's text id. The dump is stored as edits to `base`, which must be in its language.
    pub fn add_dump(&mut self, dump: &DumpText<'_>, base: Option<StoredDump<'_>>) -> Option<usize> {
        let text_id = self.add_text(dump.syntax(), &dump.text, base)?;
        if !self.tables.structures.contains_key(&text_id) {
            let known_lines = self.tables.source_lines.len();
            let structure = match (&dump.listing.module, dump.ir) {
                (Some(module), _) => Structure {
                    functions: functions_of(module, &dump.listing),
                    origins: self.add_source_lines(module, &dump.listing),
                },
                (None, Some(ir)) => {
                    Structure { functions: text_functions(ir, &dump.text), origins: Vec::new() }
                }
                (None, None) => return Some(text_id),
            };
            if !self.budget.take_for(&(&structure, &self.tables.source_lines[known_lines..])) {
                return None;
            }
            self.tables.structures.insert(text_id, structure);
        }
        Some(text_id)
    }

    /// The change between two texts, if [`Self::add_change`] has stored it.
    pub fn known_change(&self, old_id: usize, new_id: usize) -> Option<TextChange> {
        self.changes.get(&(old_id, new_id)).copied()
    }

    /// Stores the diff between two different dumps in one language, and the diff with their ids matched.
    pub fn add_change(&mut self, old: StoredDump<'_>, new: StoredDump<'_>) -> Option<TextChange> {
        if let Some(known) = self.known_change(old.text_id, new.text_id) {
            return Some(known);
        }
        let key = (old.text_id, new.text_id);
        let diff = match self.diff_ids.get(&key) {
            Some(&diff) => diff,
            None => self.push_diff(line_edits(&old.dump.text, &new.dump.text))?,
        };
        let spaceless = self.add_spaceless(diff, &old.dump.text, &new.dump.text)?;
        let mut change = TextChange { diff, spaceless, matched: None };
        if let Some(texts) = new.dump.in_ids_of(old.dump, self.view) {
            let text = self.add_text(new.dump.syntax(), &texts.new_to_show, Some(old))?;
            let diff = self.push_diff(line_edits(&texts.old_to_compare, &texts.new_to_compare))?;
            let only_ids = texts.old_to_compare == texts.new_to_compare;
            let spaceless =
                self.add_spaceless(diff, &texts.old_to_compare, &texts.new_to_compare)?;
            change.matched = Some(MatchedChange { text, diff, spaceless, only_ids });
        }
        self.changes.insert(key, change);
        Some(change)
    }

    /// Stores the diff of two texts with white space ignored, if that is shorter than `plain`, their own diff.
    fn add_spaceless(&mut self, plain: usize, old: &str, new: &str) -> Option<Option<usize>> {
        let size =
            |edits: &[LineEdit]| edits.iter().map(|edit| edit.removed + edit.added).sum::<usize>();
        let plain = &self.tables.diffs[plain];
        // White space can only matter where lines are both removed and added.
        if plain.iter().all(|edit| edit.removed == 0) || plain.iter().all(|edit| edit.added == 0) {
            return Some(None);
        }
        let edits = line_edits(&diff::without_space(old), &diff::without_space(new));
        if size(&edits) < size(plain) { self.push_diff(edits).map(Some) } else { Some(None) }
    }

    fn add_text(
        &mut self,
        language: &str,
        text: &str,
        base: Option<StoredDump<'_>>,
    ) -> Option<usize> {
        let hash = Hash::of(language.as_bytes()).and(text.as_bytes());
        if let Some(&known) = self.text_ids.get(&hash) {
            return Some(known);
        }
        let text_id = if let Some(base) = base {
            let edits = line_edits(&base.dump.text, text);
            let added = added_lines(text, &edits);
            let diff = self.push_diff(edits)?;
            let text_id = self.push_text(StoredText::Edited { base: base.text_id, diff, added })?;
            self.diff_ids.insert((base.text_id, text_id), diff);
            text_id
        } else {
            self.push_text(StoredText::Whole { language: language.into(), lines: text.into() })?
        };
        self.text_ids.insert(hash, text_id);
        Some(text_id)
    }

    fn push_text(&mut self, text: StoredText) -> Option<usize> {
        if !self.budget.take_for(&text) {
            return None;
        }
        self.tables.texts.push(text);
        Some(self.tables.texts.len() - 1)
    }

    fn push_diff(&mut self, edits: Vec<LineEdit>) -> Option<usize> {
        if !self.budget.take_for(&edits) {
            return None;
        }
        self.tables.diffs.push(edits);
        Some(self.tables.diffs.len() - 1)
    }

    /// Stores the source lines of `module` that are new, and returns its [`Structure::origins`].
    fn add_source_lines(
        &mut self,
        module: &Module,
        listing: &Listing,
    ) -> Vec<(usize, Option<usize>)> {
        let (marks, sources) = lines::all_lines(module);
        let embedded = EmbeddedLines::of(&sources);
        let mut origins = Vec::new();
        for (offset, mark) in marks {
            let mut origin = None;
            if let Some(mark) = mark {
                let text = embedded.line(&mark).map(|text| clip_name(text.trim()));
                let line = QuotedLine { file: clip_name(&mark.file), line: mark.line, text };
                origin = Some(self.source_line_id(line));
            }
            origins.push((first_line_from(listing, offset), origin));
        }
        origins.dedup_by_key(|(_, origin)| *origin);
        origins
    }

    fn source_line_id(&mut self, line: QuotedLine) -> usize {
        if let Some(&known) = self.source_line_ids.get(&line) {
            return known;
        }
        let id = self.tables.source_lines.len();
        self.tables.source_lines.push(line.clone());
        self.source_line_ids.insert(line, id);
        id
    }
}

/// The first line of `listing` that starts at or after the byte `offset` of its module.
fn first_line_from(listing: &Listing, offset: usize) -> usize {
    listing.offsets.partition_point(|start| *start < offset)
}

/// The control-flow graphs of `module`, with lines of `listing` in the place of byte offsets.
fn functions_of(module: &Module, listing: &Listing) -> Vec<GraphFunction> {
    let block = |node: flow::Node| GraphBlock {
        lines: [node.bytes.start, node.bytes.end].map(|offset| first_line_from(listing, offset)),
        edges: node.edges.into_iter().map(|edge| (edge.target, edge.condition)).collect(),
        merge: node.merge,
        continue_target: node.continue_target,
    };
    let functions = flow::graphs(module).into_iter().map(|graph| GraphFunction {
        name: graph.name.as_deref().map(clip_name),
        line: first_line_from(listing, graph.offset),
        blocks: graph.nodes.into_iter().map(block).collect(),
    });
    functions.collect()
}

fn text_functions(ir: &TextIr, text: &str) -> Vec<GraphFunction> {
    let block = |block: text_ir::Block<'_>| GraphBlock {
        lines: [block.lines.start, block.lines.end],
        edges: block
            .edges
            .into_iter()
            .map(|(target, condition)| (target, condition.to_owned()))
            .collect(),
        merge: None,
        continue_target: None,
    };
    let functions = ir.functions(text).into_iter().map(|function| GraphFunction {
        name: Some(clip_name(function.name)),
        line: function.line,
        blocks: function.blocks.into_iter().map(block).collect(),
    });
    functions.collect()
}

/// The edits that turn `old` into `new`. Edits that touch each other are joined.
fn line_edits(old: &str, new: &str) -> Vec<LineEdit> {
    let mut edits = Vec::<LineEdit>::new();
    // The page rebuilds dumps from these edits. So positions are counted here from the lengths, and do not
    // depend on the positions that `similar` gives its operations.
    let (mut old_start, mut new_start) = (0, 0);
    for operation in diff::lines(old, new).ops() {
        let (tag, old_range, new_range) = operation.as_tag_tuple();
        let (removed, added) = (old_range.len(), new_range.len());
        if tag != DiffTag::Equal {
            match edits.last_mut() {
                Some(last) if last.old_start + last.removed == old_start => {
                    last.removed += removed;
                    last.added += added;
                }
                _ => edits.push(LineEdit { old_start, removed, new_start, added }),
            }
        }
        old_start += removed;
        new_start += added;
    }
    edits
}

/// The lines of `new` that `edits` add, as one text.
fn added_lines(new: &str, edits: &[LineEdit]) -> String {
    let lines: Vec<&str> = new.split_inclusive('\n').collect();
    edits.iter().flat_map(|edit| &lines[edit.new_start..][..edit.added]).copied().collect()
}
