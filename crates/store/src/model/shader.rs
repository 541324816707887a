//! One compile of one shader, whatever trace of it was read.
//!
//! Its steps lie in sequences: first the shader's own, then each part's in the order of their names.
//! Within a sequence they are in the order in which they ended. Parts run on any thread and their
//! lines interleave in the index, so this order is what keeps every output free of timing. "Before"
//! and "after" have a meaning only within one sequence.

use crate::model::step::or_outside;
use crate::{DumpFile, InFlight, Memory, Name, Step, StepKind};
use anyhow::{Context, Result};
use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};
use shaderdump_format::hash::Hash;
use shaderdump_format::names::INPUT_LABEL;
use shaderdump_format::{SavedFailure, StepId, files};
use std::collections::BTreeMap;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Ok,
    Failed,
    /// Its files in a failure folder have outlived its process.
    Crashed,
    /// Its process is alive and has not ended it.
    Running,
    /// Its record stops before its end. The process died or is out of sight, or the budget ran out.
    #[default]
    Unfinished,
}

impl Status {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::Failed => "failed",
            Self::Crashed => "crashed",
            Self::Running => "running",
            Self::Unfinished => "unfinished",
        }
    }
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct StepError {
    #[serde(flatten, serialize_with = "step_as_fields")]
    pub step: StepId,
    pub error: String,
    /// A byte offset into the input.
    pub offset: Option<u64>,
    /// Where it was saved, on the machine that ran it. Only for show: never opened.
    pub folder: Option<String>,
    /// For a later error, the file in its failure's folder with the IR that came with it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ir: Option<String>,
}

fn step_as_fields<S: Serializer>(step: &StepId, to: S) -> Result<S::Ok, S::Error> {
    let mut fields = to.serialize_map(None)?;
    fields.serialize_entry("stage", &step.name)?;
    fields.serialize_entry("run", &step.run)?;
    fields.serialize_entry("part", &step.part)?;
    fields.end()
}

impl StepError {
    pub fn place(&self) -> String {
        or_outside(self.step.borrowed()).title()
    }

    /// The error, and the name by which `show` prints its IR.
    pub fn error_with_ir(&self) -> String {
        match &self.ir {
            Some(file) => format!("{} (its IR is {file})", self.error),
            None => self.error.clone(),
        }
    }
}

/// A function or entry point that was compiled through `Shader::part`.
#[derive(Clone, Debug, Serialize)]
pub struct Part {
    pub name: Name,
    /// Summed over its handles that ended.
    pub ns: u64,
    pub dump_ns: u64,
    /// How many of the shader's own steps had ended when the part first showed.
    #[serde(skip)]
    pub follows: usize,
}

/// The trace that a shader was read from.
#[derive(Clone, Debug, Default)]
pub enum Origin {
    /// Lines of an index that was read on its own, so its files cannot be opened.
    #[default]
    Lines,
    /// The index of the run in this folder.
    Run(Arc<Path>),
    Saved(Box<SavedFailure>),
    InFlight(Box<InFlight>),
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Shader {
    /// Numbers the compile within its run.
    pub id: u64,
    pub name: String,
    pub hash: Hash,
    pub variant: Option<String>,
    pub corpus: Option<Name>,
    pub status: Status,
    /// Its first error. A compile that crashed or still runs has none.
    pub failure: Option<Box<StepError>>,
    pub later_errors: Vec<StepError>,
    /// Passes ran on several threads without parts, so their order and run numbers are chance.
    pub raced: bool,
    pub thread: u32,
    pub start_ns: u64,
    pub ns: u64,
    pub dump_ns: u64,
    /// For how long it has run, if it still does.
    pub running_ns: Option<u64>,
    pub memory: Option<Memory>,
    pub counters: BTreeMap<Name, f64>,
    pub metrics: BTreeMap<Name, f64>,
    /// Those of its metrics of which more is better.
    #[serde(skip)]
    pub higher_is_better: Vec<Name>,
    /// Sorted by name.
    pub parts: Vec<Part>,
    #[serde(skip)]
    pub steps: Vec<Step>,
    #[serde(skip)]
    pub origin: Origin,
    /// For a compile that an index leaves open, its files in a failure folder, if they were sought.
    #[serde(skip)]
    pub running_files: Option<Box<InFlight>>,
}

impl Shader {
    /// The name, with the variant if it has one.
    pub fn title(&self) -> String {
        self.variant
            .as_ref()
            .map_or_else(|| self.name.clone(), |variant| format!("{} [{variant}]", self.name))
    }

    pub fn passes(&self) -> impl Iterator<Item = &Step> {
        self.steps.iter().filter(|step| step.kind == StepKind::Pass)
    }

    pub fn files(&self) -> impl Iterator<Item = &DumpFile> {
        self.steps.iter().filter_map(|step| step.file.as_ref())
    }

    pub fn input(&self) -> Option<&DumpFile> {
        self.steps.iter().find(|step| step.is_input())?.file.as_ref()
    }

    /// Reads the input that was compiled, which is the override if one replaced the host's input.
    pub fn read_compiled_input(&self) -> Result<Vec<u8>> {
        match &self.origin {
            Origin::Saved(saved) => Ok(saved.read_input()?),
            Origin::InFlight(compile) => Ok(files::read_inside(
                files::folder_of(&compile.stage_file),
                &compile.compiled_input,
            )?),
            Origin::Lines | Origin::Run(_) => {
                self.read(self.input().context("its input is missing")?)
            }
        }
    }

    /// What was compiled is an override, so not the input that its hash is of.
    pub fn has_overridden_input(&self) -> bool {
        let is_of_input =
            |step: &Step| (&*step.name, step.run, &step.part) == (INPUT_LABEL, 1, &None);
        self.in_flight().is_some_and(|compile| compile.record.original_input.is_some())
            || self.steps.iter().any(|step| step.kind == StepKind::Override && is_of_input(step))
    }

    pub fn saved(&self) -> Option<&SavedFailure> {
        if let Origin::Saved(saved) = &self.origin { Some(saved) } else { None }
    }

    pub fn in_flight(&self) -> Option<&InFlight> {
        if let Origin::InFlight(compile) = &self.origin { Some(compile) } else { None }
    }

    /// What its `.stage` file says, whether it was read from that or from an index.
    pub fn stage_file(&self) -> Option<&InFlight> {
        self.in_flight().or(self.running_files.as_deref())
    }

    /// What tells this compile from others on disk: the name of its folder, or of its `.stage` file.
    pub fn folder(&self) -> Option<&str> {
        match &self.origin {
            Origin::Lines | Origin::Run(_) => Some(self.files().next()?.path.split_once('/')?.0),
            Origin::Saved(saved) => saved.folder.file_name()?.to_str(),
            Origin::InFlight(compile) => compile.stage_file.file_name()?.to_str(),
        }
    }

    /// Where one of its files is. The path never leads outside the folder that names it.
    pub fn path_of(&self, file: &DumpFile) -> Result<PathBuf> {
        let root = match &self.origin {
            Origin::Lines => anyhow::bail!("{} is in no folder", self.name),
            Origin::Run(folder) => folder,
            Origin::Saved(saved) => saved.folder.as_path(),
            Origin::InFlight(compile) => files::folder_of(&compile.stage_file),
        };
        Ok(files::inside(root, &file.path)?)
    }

    pub fn read(&self, file: &DumpFile) -> Result<Vec<u8>> {
        Ok(files::read(&self.path_of(file)?, files::MAX_DUMP_BYTES)?)
    }

    /// The hash of a file, which is opened only if no index has that.
    pub fn digest(&self, file: &DumpFile) -> Result<Hash> {
        file.digest.map_or_else(|| Ok(Hash::of(&self.read(file)?)), Ok)
    }

    /// Its record leaves out passes that ran: a failure lists only the last, and a crash none.
    pub fn lacks_passes(&self) -> bool {
        self.in_flight().is_some()
            || self.saved().is_some_and(|saved| saved.record.earlier_passes > 0)
    }

    /// How many later errors its record had no room for.
    pub fn later_errors_dropped(&self) -> usize {
        let dropped = self.saved().map_or(0, |saved| saved.record.later_errors_dropped);
        dropped.try_into().unwrap_or(usize::MAX)
    }

    /// It is a saved failure that came again later, of which only the time was kept.
    pub fn has_recurred(&self) -> bool {
        self.saved().is_some_and(|saved| saved.record.last_time.is_some())
    }

    /// Where it failed, crashed or still is, in words that follow "in". An index does not know that
    /// of a step that never ended.
    pub fn stopped_in(&self) -> Option<String> {
        let open = || Some(self.stage_file()?.open_steps().words());
        self.failure.as_ref().map(|failed| failed.place()).or_else(open)
    }

    /// How it ended, in words: `ok`, `failed in parse: no such type` or `crashed in dce:2`.
    pub fn ending(&self) -> String {
        let status = self.status.as_str();
        match (&self.failure, self.stopped_in()) {
            (Some(failed), _) => format!("failed in {}: {}", failed.place(), failed.error),
            (None, Some(place)) => format!("{status} in {place}"),
            (None, None) => status.to_owned(),
        }
    }

    /// `None` stands for the shader itself, and so finds nothing.
    pub fn part(&self, name: Option<&str>) -> Option<&Part> {
        let at = self.parts.binary_search_by(|part| Some(&*part.name).cmp(&name));
        at.ok().map(|at| &self.parts[at])
    }

    /// The places of one part's steps, or with `None` of the shader's own.
    pub fn sequence(&self, part: Option<&str>) -> Range<usize> {
        let start = self.steps.partition_point(|step| step.part.as_deref() < part);
        let end = self.steps.partition_point(|step| step.part.as_deref() <= part);
        start..end
    }

    /// The steps of the same sequence before step `at`, the nearest first.
    pub fn steps_before(&self, at: usize) -> impl Iterator<Item = &Step> {
        let part = &self.steps[at].part;
        self.steps[..at].iter().rev().take_while(move |step| step.part == *part)
    }

    /// The last dump with this extension before step `at`: what a pass there started from.
    pub fn dump_before(&self, at: usize, extension: &str) -> Option<(&Step, &DumpFile)> {
        self.steps_before(at)
            .filter_map(|step| Some((step, step.printed()?)))
            .find(|(_, file)| file.extension() == extension)
    }

    /// The passes that left no dump between step `at` and its [`dump_before`](Self::dump_before).
    pub fn unseen_before(&self, at: usize, extension: &str) -> Vec<&Step> {
        let is_dump = |step: &Step| step.printed().is_some_and(|f| f.extension() == extension);
        let between = self.steps_before(at).take_while(|step| !is_dump(step));
        let mut unseen = Vec::from_iter(between.filter(|step| step.is_unseen()));
        unseen.reverse();
        unseen
    }

    /// Brings steps that are in the order of time into their sequences, and lists the parts.
    /// `parts` may hold one part several times, once for each of its handles that ended.
    pub(crate) fn sort_into_sequences(&mut self) {
        let mut parts = BTreeMap::<Name, Part>::new();
        let mut follows = 0;
        for step in &self.steps {
            match &step.part {
                None => follows += 1,
                Some(name) if parts.contains_key(name) => {}
                Some(name) => {
                    let part = Part { name: name.clone(), ns: 0, dump_ns: 0, follows };
                    parts.insert(name.clone(), part);
                }
            }
        }
        for handle in self.parts.drain(..) {
            let part = parts.entry(handle.name.clone());
            let part = part.or_insert_with(|| Part { ns: 0, dump_ns: 0, ..handle.clone() });
            part.ns = part.ns.saturating_add(handle.ns);
            part.dump_ns = part.dump_ns.saturating_add(handle.dump_ns);
        }
        self.parts = parts.into_values().collect();
        if !self.parts.is_empty() {
            self.steps.sort_by(|a, b| a.part.cmp(&b.part));
        }
        self.later_errors.sort_by(|a, b| a.step.part.cmp(&b.step.part));
    }
}
