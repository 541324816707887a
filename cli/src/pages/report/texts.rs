//! Holds each dump of one shader once, most as the edits to an earlier one.

use super::anatomy::anatomy;
use super::data::{Change, Diff, Library, Matched, SourceLine, Text};
use super::dump::Dump;
use super::room::Room;
use shaderdump_format::hash::Hash;
use shaderdump_store::diff::{self, DiffView};
use similar::DiffTag;
use std::collections::HashMap;

/// A dump, and its place in [`Library::texts`].
pub type Stored<'a, 'd> = (usize, &'a Dump<'d>);

/// Every method gives `None` if there is not enough room.
pub struct Texts<'a> {
    pub room: Room,
    pub library: Library,
    view: &'a DiffView,
    text_ids: HashMap<Hash, usize>,
    diff_ids: HashMap<(usize, usize), usize>,
    changes: HashMap<(usize, usize), Change>,
    source_ids: HashMap<SourceLine, usize>,
}

impl<'a> Texts<'a> {
    pub fn new(room: Room, view: &'a DiffView) -> Self {
        let (library, text_ids, diff_ids, changes, source_ids) = Default::default();
        Self { room, library, view, text_ids, diff_ids, changes, source_ids }
    }

    fn push_text(&mut self, text: Text) -> Option<usize> {
        self.room.take_for(&text)?;
        self.library.texts.push(text);
        Some(self.library.texts.len() - 1)
    }

    fn push_diff(&mut self, diff: Diff) -> Option<usize> {
        self.room.take_for(&diff)?;
        self.library.diffs.push(diff);
        Some(self.library.diffs.len() - 1)
    }

    pub fn note(&mut self, note: String) -> Option<usize> {
        self.push_text(Text::Note { note })
    }

    fn text(&mut self, language: &str, text: &str, base: Option<Stored<'_, '_>>) -> Option<usize> {
        let key = Hash::of(language.as_bytes()).and(text.as_bytes());
        if let Some(id) = self.text_ids.get(&key) {
            return Some(*id);
        }
        let id = match base {
            Some((base, old)) => {
                let edits = changes(&old.text, text);
                let (added, diff) = (added(text, &edits), self.push_diff(edits)?);
                let id = self.push_text(Text::Edited { base, diff, added })?;
                self.diff_ids.insert((base, id), diff);
                id
            }
            None => {
                self.push_text(Text::Whole { language: language.into(), lines: text.into() })?
            }
        };
        self.text_ids.insert(key, id);
        Some(id)
    }

    /// Gives the dump's place. `base` is of the same language.
    pub fn add(&mut self, dump: &Dump<'_>, base: Option<Stored<'_, '_>>) -> Option<usize> {
        let id = self.text(dump.language(), &dump.text, base)?;
        let Library { anatomies, source_lines, .. } = &mut self.library;
        if let Some(module) = dump.listing.module.as_ref().filter(|_| !anatomies.contains_key(&id))
        {
            let known = source_lines.len();
            let anatomy = anatomy(module, &dump.listing, |line| {
                *self.source_ids.entry(line).or_insert_with_key(|line| {
                    source_lines.push(line.clone());
                    source_lines.len() - 1
                })
            });
            self.room.take_for(&(&anatomy, &source_lines[known..]))?;
            anatomies.insert(id, anatomy);
        }
        Some(id)
    }

    pub fn known_change(&self, old: usize, new: usize) -> Option<Change> {
        self.changes.get(&(old, new)).copied()
    }

    /// The two are of one language, and differ.
    pub fn change(&mut self, old: Stored<'_, '_>, new: Stored<'_, '_>) -> Option<Change> {
        if let Some(known) = self.known_change(old.0, new.0) {
            return Some(known);
        }
        let known = self.diff_ids.get(&(old.0, new.0)).copied();
        let diff = known.or_else(|| self.push_diff(changes(&old.1.text, &new.1.text)))?;
        let mut change = Change { diff, matched: None };
        if let Some(renaming) = new.1.in_ids_of(old.1, self.view) {
            let text = self.text(new.1.language(), &renaming.shown, Some(old))?;
            let diff = self.push_diff(changes(&renaming.compared[0], &renaming.compared[1]))?;
            change.matched = Some(Matched { text, diff });
        }
        self.changes.insert((old.0, new.0), change);
        Some(change)
    }
}

fn changes(old: &str, new: &str) -> Diff {
    // Positions are counted here, so that they are right whatever the search did with them.
    let (mut changes, mut old_at, mut new_at) = (Diff::new(), 0, 0);
    for (tag, old, new) in diff::lines(old, new).ops().iter().map(|op| op.as_tag_tuple()) {
        match changes.last_mut() {
            _ if tag == DiffTag::Equal => {}
            Some([start, gone, _, come]) if *start + *gone == old_at => {
                (*gone, *come) = (*gone + old.len(), *come + new.len());
            }
            _ => changes.push([old_at, old.len(), new_at, new.len()]),
        }
        (old_at, new_at) = (old_at + old.len(), new_at + new.len());
    }
    changes
}

fn added(new: &str, diff: &Diff) -> String {
    let lines: Vec<&str> = new.split_inclusive('\n').collect();
    diff.iter().flat_map(|&[_, _, start, count]| &lines[start..start + count]).copied().collect()
}
