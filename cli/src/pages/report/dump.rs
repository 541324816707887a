//! One dump as the page shows it, and the same in the ids of another.

use crate::term::block;
use anyhow::Result;
use shaderdump_store::diff::{self, DiffView, NamedBytes};
use shaderdump_store::{DumpFile, Listing, Shader};
use std::collections::HashMap;

/// Id matching leaves this line out, since it follows from the ids.
const BOUND: &str = "; Bound: ";

pub struct Dump<'a> {
    pub file: &'a DumpFile,
    pub bytes: Vec<u8>,
    pub listing: Listing,
    /// The listing with its control characters visible. Every line ends in a line feed.
    pub text: String,
}

/// Two dumps with their ids matched. Each text has a line for each line of its dump.
pub struct Renaming {
    pub compared: [String; 2],
    /// The new dump for reading.
    pub shown: String,
}

fn page_text(text: &str) -> String {
    let mut text = block(text).into_owned();
    if !text.is_empty() && !text.ends_with('\n') {
        text.push('\n');
    }
    text
}

impl<'a> Dump<'a> {
    pub fn read(shader: &Shader, file: &'a DumpFile) -> Result<Self> {
        let bytes = shader.read(file)?;
        let listing = Listing::of(&file.path, &bytes);
        Ok(Self { file, text: page_text(&listing.text), bytes, listing })
    }

    pub fn language(&self) -> &'a str {
        if self.listing.module.is_some() { "spv" } else { self.file.extension() }
    }

    /// Each line of this dump with its twin in `matched`, which the bound may lack.
    fn beside<'t>(&'t self, matched: &'t str) -> impl Iterator<Item = (&'t str, Option<&'t str>)> {
        let mut twins = matched.split_inclusive('\n').peekable();
        self.text.split_inclusive('\n').map(move |own| {
            (own, twins.next_if(|twin| !own.starts_with(BOUND) || twin.starts_with(BOUND)))
        })
    }

    /// Its lines for a comparison in which the bound does not count.
    fn compared(&self, matched: &str) -> String {
        self.beside(matched).map(|(_, twin)| twin.unwrap_or("; Bound\n")).collect()
    }

    /// A text IR is matched without the indentation before an id, and gets it back here.
    fn shown(&self, matched: &str) -> String {
        let line = |(own, twin): (&str, Option<&str>)| match twin {
            Some(twin) if self.listing.module.is_none() => {
                own[..own.len() - own.trim_start().len()].to_owned() + twin.trim_start()
            }
            _ => twin.unwrap_or(own).to_owned(),
        };
        self.beside(matched).map(line).collect()
    }

    fn without_bound(&self) -> String {
        self.text.split_inclusive('\n').filter(|line| !line.starts_with(BOUND)).collect()
    }

    /// `None` if the true ids give as plain a diff. Most passes keep the ids that they do not touch,
    /// and where one moves blocks, matching by structure may pair the wrong ones.
    fn matched(
        &self,
        old: &Dump<'_>,
        view: &DiffView,
        true_ids: &[String; 2],
    ) -> Option<[String; 2]> {
        let (lone, [before, after]) =
            (lone_lines(true_ids), true_ids.each_ref().map(|text| text.lines().count()));
        // No renaming can improve on a pass that only deletes, or only adds.
        if lone > 0 && lone == before.abs_diff(after) {
            return None;
        }
        let files = [(old.file, &old.bytes), (self.file, &self.bytes)];
        let matched = view.texts(files.map(|(file, bytes)| NamedBytes { name: &file.path, bytes }));
        let matched = matched.map(|text| page_text(&text));
        let likeness = |[old, new]: &[String; 2]| diff::lines(old, new).ratio();
        let is_plainer = || lone_lines(&matched) < lone && likeness(&matched) > likeness(true_ids);
        (matched[0] == matched[1] || is_plainer()).then_some(matched)
    }

    /// `None` for a text IR whose ids are best left as they are.
    pub fn in_ids_of(&self, old: &Dump<'_>, view: &DiffView) -> Option<Renaming> {
        let is_text = self.listing.module.is_none();
        if is_text && !view.ignored_ids.as_ref()?.is_match(&self.text) {
            return None;
        }
        let true_ids = [old.without_bound(), self.without_bound()];
        let [old_text, new_text] = self.matched(old, view, &true_ids).unwrap_or(true_ids);
        let (compared, shown) =
            ([old.compared(&old_text), self.compared(&new_text)], self.shown(&new_text));
        (!is_text || shown != self.text).then_some(Renaming { compared, shown })
    }
}

/// How many lines have no equal anywhere in the other text.
fn lone_lines([old, new]: &[String; 2]) -> usize {
    let mut balance = HashMap::<&str, isize>::new();
    for (text, weight) in [(old, -1), (new, 1)] {
        text.lines().for_each(|line| *balance.entry(line.trim_start()).or_default() += weight);
    }
    balance.values().map(|count| count.unsigned_abs()).sum()
}
