//! Follows a pattern through the dumps of a compile, so that `grep` can name the pass in which a
//! match appears or disappears.
//!
//! Each form of the shader (each file extension) is followed separately, and so is each part. A
//! match can be pinned on a pass only if the passes before it were dumped, so an event names the
//! passes that were not.

use crate::{DumpFile, IdStyle, Listing, Shader, Step};
use anyhow::Result;
use regex::Regex;
use serde::Serialize;
use shaderdump_format::hash::Hash;
use shaderdump_format::text::{around, excerpt};
use std::collections::HashMap;

/// How the matches in a dump differ from those in the dump before it.
#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum MatchChange {
    /// The match is in the first dump of its form, so no pass is known to have made it.
    Present,
    Appears,
    Disappears,
    /// Both dumps match, but not equally often.
    Changes,
}

/// The first line of a dump that matches.
#[derive(Clone, Default, Serialize)]
pub struct MatchedLine {
    /// The start of the line.
    pub line: String,
    /// The piece of the line around the match, which the start of a long line may not hold.
    pub around: String,
}

/// A dump in which the matches changed.
#[derive(Serialize)]
pub struct MatchEvent<'a> {
    pub shader: &'a str,
    pub hash: Hash,
    pub pass: String,
    pub part: Option<&'a str>,
    pub change: MatchChange,
    pub matches: usize,
    /// For a match that disappears, the line that last held it.
    #[serde(flatten)]
    pub line: MatchedLine,
    pub file: &'a str,
    /// The passes since the last dump that left no dump, or were only believed. Any of them may be
    /// the cause instead.
    pub unseen: Vec<String>,
    /// See [`Shader::may_be_just_before`].
    pub or_just_before: bool,
    #[serde(skip)]
    position: u32,
}

/// Collects the events of one pattern over any number of shaders.
pub struct Search<'a> {
    pattern: Regex,
    /// Also report each pass that changes the number of matches.
    counts: bool,
    style: IdStyle,
    pub events: Vec<MatchEvent<'a>>,
    /// How many passes may have changed the IR, and left nothing to search.
    pub unseen_passes: u64,
    /// How many compiles have no dump at all, only the input that a crash left, or only the part that failed.
    pub unseen_shaders: usize,
}

impl<'a> Search<'a> {
    pub fn new(pattern: Regex, counts: bool, style: IdStyle) -> Self {
        Self { pattern, counts, style, events: Vec::new(), unseen_passes: 0, unseen_shaders: 0 }
    }

    /// Searches each dump of `shader`, and adds to `events`.
    pub fn follow(&mut self, shader: &'a Shader) -> Result<()> {
        let unlisted = shader.saved().map_or(0, |saved| saved.record.earlier_passes);
        // A run warns of the passes that it only believed, and a saved failure does not.
        let is_unseen = |step: &&Step| {
            (step.is_unseen() && searched(step).is_none() && !step.is_elsewhere())
                || (step.is_unchecked() && shader.saved().is_some())
        };
        let unseen = shader.steps.iter().filter(is_unseen).count() as u64;
        self.unseen_passes = self.unseen_passes.saturating_add(unlisted).saturating_add(unseen);
        let has_no_dump = shader.steps.iter().all(|step| searched(step).is_none());
        let lacks_parts = shader.saved().is_some() && !shader.parts.is_empty();
        self.unseen_shaders +=
            usize::from(has_no_dump || lacks_parts || shader.in_flight().is_some());

        // For each part and form, the number of matches in the last dump, and its first matching
        // line.
        let mut last = HashMap::<(Option<&str>, &str), (usize, MatchedLine)>::new();
        let start = self.events.len();
        for (at, step) in shader.steps.iter().enumerate() {
            let Some(file) = searched(step) else { continue };
            let listing = Listing::styled(&file.path, &shader.read(file)?, self.style);
            let (matches, line) = self.find_matches(&listing.text);
            let form = if file.is_attachment() { &file.path } else { file.extension() };
            let key = (step.part.as_deref(), form);
            // A piece of the IR can show only that a match has come.
            if step.fragment().is_some()
                && (matches == 0 || last.get(&key).is_some_and(|it| it.0 > 0))
            {
                continue;
            }
            let before = last.insert(key, (matches, line.clone()));
            let (change, line) = match (before, matches) {
                (None, 1..) => (MatchChange::Present, line),
                (Some((0, _)), 1..) => (MatchChange::Appears, line),
                (Some((1.., earlier)), 0) => (MatchChange::Disappears, earlier),
                (Some((before, _)), _) if before != matches && self.counts => {
                    (MatchChange::Changes, line)
                }
                _ => continue,
            };
            let unseen = match change {
                MatchChange::Present => Vec::new(),
                _ => shader.suspects_before(at, form),
            };
            self.events.push(MatchEvent {
                position: step.position,
                shader: &shader.name,
                hash: shader.hash,
                pass: step.title(),
                part: step.part.as_deref(),
                change,
                matches,
                line,
                file: &file.path,
                unseen: unseen.into_iter().map(Step::title).collect(),
                or_just_before: change != MatchChange::Present && shader.may_be_just_before(step),
            });
        }
        // A print of the module repeats what its functions have shown since the last one, so those come first.
        if shader.is_imported {
            self.events[start..].sort_by_key(|event| (event.position, event.part.is_none()));
        }
        Ok(())
    }

    /// Returns the number of matches in `text`, and the line of the first.
    fn find_matches(&self, text: &str) -> (usize, MatchedLine) {
        let Some(first) = self.pattern.find(text) else { return (0, MatchedLine::default()) };
        let start = text[..first.start()].rfind('\n').map_or(0, |newline| newline + 1);
        let whole = text[start..].lines().next().unwrap_or_default();
        let indent = whole.len() - whole.trim_start().len();
        let around = around(whole.trim(), (first.start() - start).saturating_sub(indent));
        let line = MatchedLine { line: excerpt(whole.trim()).into(), around: around.into() };
        (self.pattern.find_iter(text).count(), line)
    }
}

/// The file of `step` that is searched: its IR, a piece of that, or an attachment.
fn searched(step: &Step) -> Option<&DumpFile> {
    step.printed().or(step.fragment()).or(step.file.as_ref().filter(|file| file.is_attachment()))
}
