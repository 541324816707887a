//! Holds each dump once, most as the edits to an earlier one, within the page's size.

use super::data::{Diff, Text};
use crate::analysis::diff;
use crate::pages::shell::embedded_size;
use serde::Serialize;
use shaderdump::format::hash::Hash;
use similar::DiffTag;
use std::collections::HashMap;

/// The bytes that the page may still grow by.
pub struct Room(pub u64);

impl Room {
    pub fn take(&mut self, bytes: u64) -> Option<()> {
        self.0 = self.0.checked_sub(bytes)?;
        Some(())
    }

    pub fn take_for(&mut self, value: &impl Serialize) -> Option<()> {
        self.take(embedded_size(value))
    }
}

/// Every method gives `None`, and takes no room, if there is not enough.
#[derive(Default)]
pub struct Texts {
    pub texts: Vec<Text>,
    pub diffs: Vec<Diff>,
    text_ids: HashMap<Hash, usize>,
    diff_ids: HashMap<(usize, usize), usize>,
}

impl Texts {
    pub fn note(&mut self, room: &mut Room, note: String) -> Option<usize> {
        let note = Text::Note { note };
        room.take_for(&note)?;
        self.texts.push(note);
        Some(self.texts.len() - 1)
    }

    /// Gives the id of `text`, and of its diff from `base` if they differ. Every line of both ends
    /// in a line feed.
    pub fn add(
        &mut self,
        room: &mut Room,
        language: &str,
        text: &str,
        base: Option<(usize, &str)>,
    ) -> Option<(usize, Option<usize>)> {
        let key = Hash::of(language.as_bytes()).and(text.as_bytes());
        let known = self.text_ids.get(&key).copied();
        let id = known.unwrap_or(self.texts.len());
        let base = base.filter(|(base, _)| *base != id);
        if let Some(diff) = base.and_then(|(base, _)| self.diff_ids.get(&(base, id))) {
            return Some((id, Some(*diff)));
        }
        let diff = base.map(|(base, old)| (base, changes(old, text)));
        let stored = known.is_none().then(|| match &diff {
            Some((base, diff)) => {
                Text::Edited { base: *base, diff: self.diffs.len(), added: added(text, diff) }
            }
            None => Text::Whole { language: language.to_owned(), lines: text.to_owned() },
        });
        let diff_size = diff.as_ref().map_or(0, |(_, diff)| embedded_size(diff));
        room.take(stored.as_ref().map_or(0, embedded_size).saturating_add(diff_size))?;
        self.texts.extend(stored);
        self.text_ids.insert(key, id);
        let diff = diff.map(|(base, diff)| {
            self.diff_ids.insert((base, id), self.diffs.len());
            self.diffs.push(diff);
            self.diffs.len() - 1
        });
        Some((id, diff))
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
