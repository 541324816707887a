//! Chooses the shaders of a report, and puts the worst first. They are the compiles of a run or of a
//! failure folder, or those of two runs in pairs.

use super::data::{Standing, Tone, Trouble, clip_message, clip_name};
use crate::term::counted;
use anyhow::{Context, Result};
use shaderdump_format::hash::Hash;
use shaderdump_format::text;
use shaderdump_store::analysis::facts::{self, Fact};
use shaderdump_store::compare::{Difference, DifferenceKind, Pair, compare};
use shaderdump_store::diff::DumpComparer;
use shaderdump_store::evaluation::{DeltaGroup, Evaluation, StatusChangeKind};
use shaderdump_store::gpu_crash::crash_summary;
use shaderdump_store::{Job, JobPair, Shader, Status, select};
use std::collections::HashSet;

const MAX_GPU_CRASHES: usize = 8;

pub struct ReportInput<'a> {
    pub(super) title: String,
    /// The facts of each run.
    pub(super) facts: Vec<Vec<Fact>>,
    /// What the reader must know is missing from `entries`.
    pub notices: Vec<String>,
    /// What went wrong with a single job as a whole. For two, the summary says that.
    pub troubles: Vec<Trouble>,
    /// The worst first, so the urgent entries come before all others.
    pub entries: Vec<ShaderEntry<'a>>,
}

/// One shader of the report.
pub struct ShaderEntry<'a> {
    /// The compile that the shader's row describes: the one in B, if there are two runs and B has one.
    pub(super) shader: &'a Shader,
    /// The shader's compile in the run, or its compiles in A and in B.
    pub(super) sides: Vec<Option<&'a Shader>>,
    pub(super) standing: Option<Standing>,
    pub(super) first_difference: Option<Difference<'a>>,
    /// An urgent shader gets its dumps into the page before the other shaders get even their names.
    pub(super) is_urgent: bool,
}

/// How a shader differs between two runs. The list of shaders is in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum PairRank {
    StatusChanged(StatusChangeKind),
    Hurt,
    Helped,
    Differs,
    StillFailing,
    NotAllCompared,
    Same,
}

impl PairRank {
    fn tone_and_words(self) -> (Tone, &'static str) {
        use StatusChangeKind as Kind;
        match self {
            Self::StatusChanged(Kind::NewlyFailing) => (Tone::Bad, "newly failing"),
            Self::StatusChanged(Kind::NewlyCrashing) => (Tone::Bad, "newly crashing"),
            Self::StatusChanged(Kind::Missing) => (Tone::Bad, "missing"),
            Self::StatusChanged(Kind::Undecided) => (Tone::Warn, "not known"),
            Self::StatusChanged(Kind::Fixed) => (Tone::Good, "fixed"),
            Self::StatusChanged(Kind::ErrorChanged) => (Tone::Warn, "another error"),
            Self::StatusChanged(Kind::Added) => (Tone::Dim, "new"),
            Self::StatusChanged(Kind::StillFailing) | Self::StillFailing => {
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

/// The lost devices of `job`, and then its ending, if its shaders do not explain that.
fn troubles_of(job: &Job) -> Vec<Trouble> {
    let lost = job.gpu_crashes.iter().take(MAX_GPU_CRASHES).map(|crash| {
        let folder = text::shell_word(&crash.folder.to_string_lossy()).into_owned();
        Trouble {
            title: "A GPU device was lost.".to_owned(),
            detail: clip_name(&crash_summary(crash)),
            heading: "The lost device has a page of its own",
            output: clip_message(&format!("shaderdump report {folder}")),
        }
    });
    let ending = job.unexplained_ending().map(|ending| Trouble {
        title: clip_name(&format!("In the end, {}.", ending.trim_end_matches('.'))),
        detail: String::new(),
        heading: "The last output of the command",
        output: clip_message(job.last_words().unwrap_or_default()),
    });
    lost.chain(ending).collect()
}

/// A notice, if `--shaders` left any shader out.
fn selection_notice(chosen: usize, total: usize) -> Option<String> {
    if chosen >= total {
        return None;
    }
    Some(format!("--shaders chose {chosen} of {}.", counted(total, "shader")))
}

/// The name and the hash of each shader that is in any of `groups`.
fn shaders_in<'a: 'g, 'g>(
    groups: impl Iterator<Item = &'g DeltaGroup<'a>>,
) -> HashSet<(&'a str, Hash)> {
    groups.flat_map(|group| &group.shaders).map(|delta| (delta.name, delta.hash)).collect()
}

impl<'a> ReportInput<'a> {
    /// The shaders of one run or folder that the `--shaders` values `lists` choose, or all if there are none.
    pub fn new(job: &'a Job, lists: &[String]) -> Result<Self> {
        let path = job.path.display().to_string();
        let mut shaders = select::shaders(&job.shaders, lists).context(path.clone())?;
        shaders.sort_by_key(|shader| match shader.status {
            Status::Crashed => 0,
            Status::Failed => 1,
            Status::Unfinished => 2,
            Status::Running => 3,
            Status::Ok => 4,
        });
        let mut notices =
            Vec::from_iter(job.shortfalls().iter().map(|why| format!("The run {why}.")));
        notices.extend(selection_notice(shaders.len(), job.shaders.len()));
        let title = match (&job.runs[..], &job.commands[..]) {
            ([.., run], _) => run.files.record.host.exe.clone(),
            ([], []) => "Failing shaders".to_owned(),
            ([], _) => path,
        };
        let entries = shaders.into_iter().map(|shader| ShaderEntry {
            shader,
            sides: vec![Some(shader)],
            standing: None,
            first_difference: None,
            is_urgent: shader.status != Status::Ok,
        });
        let (facts, troubles) = (vec![facts::of_job(job)], troubles_of(job));
        Ok(Self { title, facts, notices, troubles, entries: entries.collect() })
    }

    /// The shaders of two runs. `pairs` were chosen from `total` pairs, and `evaluation` is about `pairs`.
    pub fn of_pairs(
        title: String,
        sides: &JobPair,
        pairs: &[Pair<'a>],
        total: usize,
        evaluation: &Evaluation<'a>,
    ) -> Self {
        let hurt = shaders_in(evaluation.qualities.values().map(|quality| &quality.hurt));
        let helped = shaders_in(evaluation.qualities.values().map(|quality| &quality.helped));
        let mut ranked = Vec::new();
        for &pair in pairs {
            let (shader, [a, b]) = (pair.latest(), pair.sides());
            // A dump that cannot be read is no error here. The page has a note in that dump's place, and
            // the pair counts as not compared.
            let compared = match (a, b) {
                (Some(a), Some(b)) => compare([a, b], &DumpComparer::default()).ok(),
                _ => None,
            };
            let is_all_compared = compared.as_ref().is_some_and(|found| found.gaps.is_empty());
            let first_difference = compared.and_then(|found| found.differences.into_iter().next());
            let rank = match StatusChangeKind::of(pair, sides) {
                Some(StatusChangeKind::StillFailing) => PairRank::StillFailing,
                Some(kind) => PairRank::StatusChanged(kind),
                None if hurt.contains(&(&shader.name, shader.hash)) => PairRank::Hurt,
                None if helped.contains(&(&shader.name, shader.hash)) => PairRank::Helped,
                None if first_difference.is_some() => PairRank::Differs,
                None if is_all_compared => PairRank::Same,
                None => PairRank::NotAllCompared,
            };
            let (tone, words) = rank.tone_and_words();
            let first = first_difference.as_ref();
            let raced = [a, b].iter().flatten().any(|shader| shader.raced);
            let standing = Standing {
                tone,
                words,
                from: first.map(|first| clip_name(&first.at.title())),
                is_certain: first.is_some_and(|first| first.is_certain()) && !raced,
                is_stop: rank <= PairRank::StatusChanged(StatusChangeKind::NewlyCrashing)
                    && first.is_some_and(|first| first.reason == DifferenceKind::EndsDifferently)
                    && a.is_some_and(|a| a.status == Status::Ok),
            };
            let entry = ShaderEntry {
                shader,
                sides: vec![a, b],
                standing: Some(standing),
                first_difference,
                is_urgent: rank <= PairRank::Hurt,
            };
            ranked.push((rank, entry));
        }
        let places = super::ranking::worst_first(evaluation);
        ranked.sort_by_key(|(rank, entry)| (*rank, places.get(&std::ptr::from_ref(entry.shader))));
        Self {
            title,
            facts: sides.jobs.iter().map(facts::of_job).collect(),
            troubles: Vec::new(),
            notices: Vec::from_iter(selection_notice(pairs.len(), total)),
            entries: ranked.into_iter().map(|(_, entry)| entry).collect(),
        }
    }

    /// How many shaders failed or crashed. With two runs, only B counts.
    pub fn failed(&self) -> usize {
        let in_last_run = self.entries.iter().filter_map(|entry| *entry.sides.last()?);
        in_last_run
            .filter(|shader| matches!(shader.status, Status::Failed | Status::Crashed))
            .count()
    }
}
