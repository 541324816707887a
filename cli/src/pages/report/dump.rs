//! One dump as the page shows it: its text, that text in the ids of an earlier dump, and the places in
//! it that a failure points to.
//!
//! A pass that renumbers ids changes nearly every line, and its diff then hides what the pass really did.
//! So the page can show the new dump in the ids of the old one: if `%7 = OpLoad` was `%20 = OpLoad`
//! before, it reads `%20` again. [`DiffView`] does the matching. This module decides whether the matched
//! ids give a better diff, and keeps one invariant that the page relies on: a matched text has exactly
//! one line for each line of its dump. Line numbers for blocks, source lines and failures therefore hold
//! for both.

use super::data::FailureMark;
use super::steps::failing_step;
use crate::expression::expression;
use crate::term;
use anyhow::{Result, ensure};
use regex::Regex;
use shaderdump_store::diff::{self, DiffView, NamedBytes};
use shaderdump_store::text_ir::TextIr;
use shaderdump_store::{DumpFile, Listing, Shader, Step};
use std::collections::HashMap;
use std::sync::LazyLock;

/// Starts the header line of a SPIR-V listing that gives the bound on its ids. Id matching leaves that
/// line out, since the bound changes with the ids.
const BOUND: &str = "; Bound: ";

/// Comparing two dumps with their ids matched takes about 2 KB for each line.
const MAX_LINES: usize = 250_000;

/// An id in an error message: `%14`, `%color.1`, or the `14[%color]` of `spirv-val`.
static NAMED_ID: LazyLock<Regex> =
    LazyLock::new(|| expression(r"(\d+)\[%[^\]]*\]|%(\w+(?:\.\w+)*)"));
/// How many of the ids in an error are looked up.
const MAX_NAMED_IDS: usize = 8;

pub struct DumpText<'a> {
    pub file: &'a DumpFile,
    pub bytes: Vec<u8>,
    pub listing: Listing,
    /// The listing with its control characters visible. Every line ends in a line feed.
    pub text: String,
    /// `None` for SPIR-V, and for a text that has no description.
    pub ir: Option<&'static TextIr>,
}

/// An old and a new dump with their ids matched.
pub struct MatchedTexts {
    /// The two texts to diff, in which the bound does not count.
    pub old_to_compare: String,
    pub new_to_compare: String,
    /// The new dump as the reader sees it.
    pub new_to_show: String,
}

/// Makes control characters visible, and ends the last line.
fn page_text(text: &str) -> String {
    let mut text = term::block(text).into_owned();
    if !text.is_empty() && !text.ends_with('\n') {
        text.push('\n');
    }
    text
}

impl<'a> DumpText<'a> {
    pub fn read(shader: &Shader, file: &'a DumpFile) -> Result<Self> {
        let bytes = shader.read(file)?;
        ensure!(
            Listing::count_lines(&file.path, &bytes) <= MAX_LINES,
            "{} has over {MAX_LINES} lines, which is too long for a page; `shaderdump show` and `shaderdump diff` print it",
            file.path
        );
        let listing = Listing::of(&file.path, &bytes);
        let ir =
            if listing.module.is_none() { TextIr::of(&file.path, &listing.text) } else { None };
        Ok(Self { file, text: page_text(&listing.text), bytes, listing, ir })
    }

    fn is_spirv(&self) -> bool {
        self.listing.module.is_some()
    }

    /// The name by which the page colours the dump.
    pub fn syntax(&self) -> &'a str {
        self.ir.map_or(self.language(), |ir| ir.description.name)
    }

    /// Only dumps in one language follow from each other.
    pub fn language(&self) -> &'a str {
        if self.is_spirv() { "spv" } else { self.file.extension() }
    }

    /// Returns this dump in the ids of `old`, or `None` for a text IR whose ids are best left alone.
    /// SPIR-V always gets a result, so that a change of the bound alone does not show as an edit.
    pub fn in_ids_of(&self, old: &DumpText<'_>, view: &DiffView) -> Option<MatchedTexts> {
        let has_text_ids = || view.ignored_ids.as_ref().is_some_and(|ids| ids.is_match(&self.text));
        if !self.is_spirv() && self.ir.is_none() && !has_text_ids() {
            return None;
        }
        let true_ids = [old.without_bound(), self.without_bound()];
        let [old_text, new_text] = self.match_ids(old, view, &true_ids).unwrap_or(true_ids);
        let new_to_show = self.text_to_show(&new_text);
        if !self.is_spirv() && new_to_show == self.text {
            return None;
        }
        Some(MatchedTexts {
            old_to_compare: old.text_to_compare(&old_text),
            new_to_compare: self.text_to_compare(&new_text),
            new_to_show,
        })
    }

    fn without_bound(&self) -> String {
        self.text.split_inclusive('\n').filter(|line| !line.starts_with(BOUND)).collect()
    }

    /// Returns the texts of `old` and this dump with their ids matched, or `None` if `true_ids` give a diff
    /// that is at least as simple. That is common: most passes keep the ids that they do not touch, and
    /// where a pass moves blocks, matching by structure may pair the wrong ones.
    fn match_ids(
        &self,
        old: &DumpText<'_>,
        view: &DiffView,
        true_ids: &[String; 2],
    ) -> Option<[String; 2]> {
        let unmatched = count_unmatched_lines(true_ids);
        let [old_lines, new_lines] = true_ids.each_ref().map(|text| text.lines().count());
        // No renaming can improve on a pass that only deletes lines, or only adds them.
        if unmatched > 0 && unmatched == old_lines.abs_diff(new_lines) {
            return None;
        }
        let files = [
            NamedBytes { name: &old.file.path, bytes: &old.bytes },
            NamedBytes { name: &self.file.path, bytes: &self.bytes },
        ];
        let matched = view.texts(files).map(|text| page_text(&text));
        let similarity = |[old, new]: &[String; 2]| diff::lines(old, new).ratio();
        let is_simpler = matched[0] == matched[1]
            || (count_unmatched_lines(&matched) < unmatched
                && similarity(&matched) > similarity(true_ids));
        is_simpler.then_some(matched)
    }

    /// Pairs each line of this dump with the same line of `matched`, which may lack the bound's line.
    fn lines_beside<'t>(
        &'t self,
        matched: &'t str,
    ) -> impl Iterator<Item = (&'t str, Option<&'t str>)> {
        let mut matched_lines = matched.split_inclusive('\n').peekable();
        self.text.split_inclusive('\n').map(move |own| {
            (own, matched_lines.next_if(|line| !own.starts_with(BOUND) || line.starts_with(BOUND)))
        })
    }

    /// Returns `matched` with a line in the place of the bound that is the same in every dump.
    fn text_to_compare(&self, matched: &str) -> String {
        self.lines_beside(matched).map(|(_, line)| line.unwrap_or("; Bound\n")).collect()
    }

    /// Returns `matched` with what matching took out: the bound, and the indentation of a text IR.
    fn text_to_show(&self, matched: &str) -> String {
        let mut text = String::new();
        for (own, matched_line) in self.lines_beside(matched) {
            match matched_line {
                None => text += own,
                Some(line) if self.is_spirv() => text += line,
                Some(line) => {
                    text += &own[..own.len() - own.trim_start().len()];
                    text += line.trim_start();
                }
            }
        }
        text
    }
}

/// Counts the lines of each text that have no equal anywhere in the other, indentation aside.
fn count_unmatched_lines([old, new]: &[String; 2]) -> usize {
    let mut surplus = HashMap::<&str, isize>::new();
    for line in old.lines() {
        *surplus.entry(line.trim_start()).or_default() -= 1;
    }
    for line in new.lines() {
        *surplus.entry(line.trim_start()).or_default() += 1;
    }
    surplus.values().map(|count| count.unsigned_abs()).sum()
}

fn failure_offset(shader: &Shader) -> Option<usize> {
    shader.failure.as_ref()?.offset?.try_into().ok()
}

/// Marks the failure's offset in `input`, or else the place at which a broken SPIR-V module stops making
/// sense. `step` is the index of the input's step.
pub fn mark_in_input(shader: &Shader, step: usize, input: &DumpText<'_>) -> Option<FailureMark> {
    let DumpText { listing, bytes, .. } = input;
    let offset = match failure_offset(shader) {
        Some(offset) if offset <= bytes.len() => offset,
        _ => listing.broken_at?,
    };
    let line = listing.line_at(offset)?;
    // An offset gives a column only where the listing is the input's own text.
    let mut column = None;
    if listing.text.as_bytes() == bytes {
        let before = listing.text.get(listing.offsets[line]..offset);
        column = before.map(|before| term::block(before).encode_utf16().count());
    }
    Some(FailureMark { step, line, column, is_definition: false })
}

/// Returns the index of the step whose dump has the ids that the error names: the last dump up to the
/// failure. Returns `None` if a later pass left no dump, since that pass may have renumbered the ids, and
/// also if the failure has an offset, which says more.
pub fn step_with_named_ids(shader: &Shader, steps: &[&Step]) -> Option<usize> {
    let failure = shader.failure.as_ref()?;
    if failure_offset(shader).is_some() {
        return None;
    }
    let failing = failing_step(shader, steps);
    let end = match failing {
        // A saved failure lists the IR that came with the error after the step that failed.
        Some(failing) if shader.saved().is_none() => failing + 1,
        _ => steps.len(),
    };
    for (index, step) in steps[..end].iter().enumerate().rev() {
        if step.part.as_deref() != failure.step.part.as_deref() {
            continue;
        }
        if step.printed().is_some() {
            return Some(index);
        }
        if step.is_unseen() && Some(index) != failing {
            return None;
        }
    }
    None
}

/// Marks in `dump` the definition of each id that the error names. An id with several definitions gets
/// no mark, since the error could mean any of them.
pub fn marks_at_named_ids(shader: &Shader, step: usize, dump: &DumpText<'_>) -> Vec<FailureMark> {
    let Some(failure) = &shader.failure else { return Vec::new() };
    let mut marks = Vec::new();
    for found in NAMED_ID.captures_iter(&failure.error).take(MAX_NAMED_IDS) {
        let Some(name) = found.get(1).or(found.get(2)) else { continue };
        let id = format!("%{}", name.as_str());
        let mut definitions = dump.text.lines().enumerate().filter(|(_, text)| defines(text, &id));
        if let (Some((line, text)), None) = (definitions.next(), definitions.next()) {
            let column = text.find(&id).map(|at| text[..at].encode_utf16().count());
            marks.push(FailureMark { step, line, column, is_definition: true });
        }
    }
    marks
}

/// Whether `line` defines `id`, as in `%3 = …`, NIR's `32x4 %3 = …`, or the label `%3:`.
fn defines(line: &str, id: &str) -> bool {
    let Some((before, after)) = line.split_once(id) else { return false };
    let after = after.trim_start();
    let is_assigned = after.starts_with('=') && !after.starts_with("==");
    (is_assigned && !before.contains(['%', '=', '(', '"']))
        || (after.starts_with(':') && before.trim().is_empty())
}
