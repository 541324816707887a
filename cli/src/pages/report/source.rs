//! What a report is about: the compiles of a run or of a failure folder, or those of two in pairs.

use super::data::{Standing, Tone};
use super::labels::label;
use crate::term::counted;
use anyhow::{Context, Result};
use shaderdump_format::hash::Hash;
use shaderdump_store::analysis::facts::{self, Fact};
use shaderdump_store::compare::{Difference, Pair, compare};
use shaderdump_store::diff::DumpComparer;
use shaderdump_store::evaluation::{DeltaGroup, Evaluation, MetricQuality, StatusChangeKind};
use shaderdump_store::{Collection, CollectionPair, Shader, Status, select};
use std::collections::HashSet;

/// One shader of the page.
pub struct Entry<'a> {
    /// Its compile in B, if there are two runs and B has it.
    pub shader: &'a Shader,
    /// Its compile in the run, or those in A and in B.
    pub sides: Vec<Option<&'a Shader>>,
    pub standing: Option<Standing>,
    pub first: Option<Difference<'a>>,
    /// It gets its room before the names of the others do.
    pub is_urgent: bool,
}

pub struct Source<'a> {
    pub title: String,
    pub facts: Vec<Vec<Fact>>,
    /// What the reader must know is missing.
    pub notices: Vec<String>,
    /// The worst first, so the urgent ones lead.
    pub entries: Vec<Entry<'a>>,
}

/// Where a pair stands in the list.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    Turned(StatusChangeKind),
    Hurt,
    Helped,
    Differs,
    StillFailing,
    NotAllCompared,
    Same,
}

impl Rank {
    fn in_words(self) -> (Tone, &'static str) {
        match self {
            Self::Turned(StatusChangeKind::NewlyFailing) => (Tone::Bad, "newly failing"),
            Self::Turned(StatusChangeKind::NewlyCrashing) => (Tone::Bad, "newly crashing"),
            Self::Turned(StatusChangeKind::Missing) => (Tone::Bad, "missing"),
            Self::Turned(StatusChangeKind::Undecided) => (Tone::Warn, "not known"),
            Self::Turned(StatusChangeKind::Fixed) => (Tone::Good, "fixed"),
            Self::Turned(StatusChangeKind::ErrorChanged) => (Tone::Warn, "another error"),
            Self::Turned(StatusChangeKind::Added) => (Tone::Dim, "new"),
            Self::Turned(StatusChangeKind::StillFailing) | Self::StillFailing => {
                (Tone::Dim, "fails in both")
            }
            Self::Hurt => (Tone::Bad, "hurt"),
            Self::Helped => (Tone::Good, "helped"),
            Self::Differs => (Tone::Warn, "differs"),
            Self::NotAllCompared => (Tone::Dim, "not all compared"),
            Self::Same => (Tone::Dim, "same"),
        }
    }
}

fn facts_of(all: &Collection) -> Vec<Fact> {
    let folder = [("Folder", all.path().display().to_string())];
    all.run().map_or(folder.into(), |run| facts::of_run(&run.files.record))
}

fn choice(chosen: usize, all: usize) -> Option<String> {
    (chosen < all).then(|| format!("--shaders chose {chosen} of {}.", counted(all, "shader")))
}

/// The shaders that moved one way in any metric.
fn moved<'a, 'j>(
    judgement: &'j Evaluation<'a>,
    way: impl Fn(&'j MetricQuality<'a>) -> &'j DeltaGroup<'a>,
) -> HashSet<(&'a str, Hash)> {
    let all = judgement.qualities.values().flat_map(|quality| &way(quality).shaders);
    all.map(|moved| (moved.name, moved.hash)).collect()
}

impl<'a> Source<'a> {
    /// Of the shaders that `lists` choose, or of all if there is no list.
    pub fn new(all: &'a Collection, lists: &[String]) -> Result<Self> {
        let path = all.path().display().to_string();
        let mut shaders = select::shaders(all.shaders(), lists).context(path)?;
        shaders.sort_by_key(|shader| match shader.status {
            Status::Crashed => 0,
            Status::Failed => 1,
            Status::Unfinished => 2,
            Status::Running => 3,
            Status::Ok => 4,
        });
        let mut notices = Vec::from_iter(all.shortfalls().map(|why| format!("The run {why}.")));
        notices.extend(choice(shaders.len(), all.shaders().len()));
        let title = match all.run() {
            Some(run) => run.files.record.host.exe.clone(),
            None if all.is_failures() => "Failing shaders".to_owned(),
            None => all.path().display().to_string(),
        };
        let entries = shaders.into_iter().map(|shader| Entry {
            shader,
            sides: vec![Some(shader)],
            standing: None,
            first: None,
            is_urgent: shader.status != Status::Ok,
        });
        Ok(Self { title, facts: vec![facts_of(all)], notices, entries: entries.collect() })
    }

    /// `pairs` are those that were chosen and judged, of `total`.
    pub fn of_pairs(
        title: String,
        sides: &CollectionPair,
        (pairs, total): (&[Pair<'a>], usize),
        judgement: &Evaluation<'a>,
    ) -> Self {
        let (coverage, is_cut) =
            (sides.coverage(), sides.collections.each_ref().map(Collection::is_cut));
        let (hurt, helped) = (moved(judgement, |it| &it.hurt), moved(judgement, |it| &it.helped));
        let mut ranked = Vec::new();
        for &pair in pairs {
            let (shader, [a, b]) = (pair.latest(), pair.sides());
            // A dump that cannot be read is a note on the page, and leaves the pair not compared.
            let compared =
                a.zip(b).and_then(|(a, b)| compare([a, b], is_cut, &DumpComparer::default()).ok());
            let is_whole = compared.as_ref().is_some_and(|compared| compared.gaps.is_empty());
            let first = compared.and_then(|compared| compared.differences.into_iter().next());
            let rank = match StatusChangeKind::of(pair, coverage) {
                Some(StatusChangeKind::StillFailing) => Rank::StillFailing,
                Some(turn) => Rank::Turned(turn),
                None if hurt.contains(&(&shader.name, shader.hash)) => Rank::Hurt,
                None if helped.contains(&(&shader.name, shader.hash)) => Rank::Helped,
                None if first.is_some() => Rank::Differs,
                None if is_whole => Rank::Same,
                None => Rank::NotAllCompared,
            };
            let (tone, words) = rank.in_words();
            let from = first.as_ref().map(|first| label(&first.at.title()));
            let is_certain = first.as_ref().is_some_and(|first| first.unseen.is_empty())
                && [a, b].iter().flatten().all(|shader| !shader.raced);
            let standing = Some(Standing { tone, words, from, is_certain });
            let is_urgent = rank <= Rank::Hurt;
            ranked.push((rank, Entry { shader, sides: vec![a, b], standing, first, is_urgent }));
        }
        ranked.sort_by_key(|(rank, _)| *rank);
        Self {
            title,
            facts: sides.collections.iter().map(facts_of).collect(),
            notices: Vec::from_iter(choice(pairs.len(), total)),
            entries: ranked.into_iter().map(|(_, entry)| entry).collect(),
        }
    }

    /// With those that crashed. Of two runs, it counts in B.
    pub fn failed(&self) -> usize {
        let latest = self.entries.iter().filter_map(|entry| *entry.sides.last()?);
        latest.filter(|shader| matches!(shader.status, Status::Failed | Status::Crashed)).count()
    }
}
