//! One compile, as its run's index tells it.

use anyhow::{Result, anyhow, bail};
use serde::Serialize;
use shaderdump::format::filter::PassPattern;
use shaderdump::format::hash::Hash;
use shaderdump::format::index::Outcome;
use shaderdump::format::layout::{INPUT_LABEL, NOTE_SUFFIX};
use shaderdump::internal::text::nearest;
use std::collections::BTreeMap;
use std::sync::Arc;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Ok,
    Failed,
    /// Its process is alive and has not ended it.
    Running,
    /// The index stops before its end: the process died, or the budget ran out.
    #[default]
    Unfinished,
}

impl Status {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::Failed => "failed",
            Self::Running => "running",
            Self::Unfinished => "unfinished",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum StepKind {
    Stage,
    Pass,
    Dump,
    Override,
    Message,
    Warning,
}

#[derive(Clone, Debug, Serialize)]
pub struct DumpFile {
    /// Relative to the run's folder. Open it with [`Run::read`](super::Run::read).
    pub path: Box<str>,
    pub dump_type: Arc<str>,
    pub bytes: u64,
    pub digest: Hash,
}

impl DumpFile {
    /// For a note, that of the IR that it stands in for.
    pub fn extension(&self) -> &str {
        let path = self.path.strip_suffix(NOTE_SUFFIX).unwrap_or(&self.path);
        path.rsplit('.').next().unwrap_or_default()
    }
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Memory {
    pub allocations: u64,
    pub allocated_bytes: u64,
    pub peak_bytes: u64,
}

/// Something that happened in a compile. A stage comes after what it encloses.
#[derive(Clone, Debug, Serialize)]
pub struct Step {
    pub kind: StepKind,
    /// For a message, the stage that it was written in.
    pub name: Arc<str>,
    pub run: u32,
    pub optional: bool,
    pub outcome: Option<Outcome>,
    pub depth: u32,
    pub thread: u32,
    pub start_ns: u64,
    pub ns: u64,
    pub dump_ns: u64,
    pub file: Option<DumpFile>,
    pub memory: Option<Box<Memory>>,
    /// A message, or an override's path.
    pub text: Option<Box<str>>,
}

impl Step {
    /// `name:N` for a pass, as in `SKIP`.
    pub fn title(&self) -> String {
        match self.kind == StepKind::Pass || self.run > 1 {
            true => format!("{}:{}", self.name, self.run),
            false => self.name.to_string(),
        }
    }

    pub fn is_input(&self) -> bool {
        self.kind == StepKind::Dump && &*self.name == INPUT_LABEL && self.run <= 1
    }

    /// Its file, unless that is the list of messages.
    pub fn artifact(&self) -> Option<&DumpFile> {
        self.file
            .as_ref()
            .filter(|file| &*file.dump_type != shaderdump::DumpType::DBG_MSG_TEXT.name())
    }

    /// A pass that is known to have left the IR as it was.
    pub fn changed_nothing(&self) -> bool {
        self.file.is_none()
            && matches!(
                self.outcome,
                Some(Outcome::Unchanged | Outcome::Skipped | Outcome::Abandoned)
            )
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Failed {
    pub stage: String,
    pub run: Option<u32>,
    pub error: String,
    /// A byte offset into the input.
    pub offset: Option<u64>,
    /// Where it was saved, on the machine that ran it. Only for show: never opened.
    pub folder: Option<String>,
}

impl Failed {
    pub fn place(&self) -> String {
        stage_title(&self.stage, self.run)
    }
}

/// `parse`, `dce:2`, or words for no stage at all.
pub fn stage_title(stage: &str, run: Option<u32>) -> String {
    match run {
        Some(run) => format!("{stage}:{run}"),
        None if stage.is_empty() => "(outside any stage)".to_owned(),
        None => stage.to_owned(),
    }
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Shader {
    /// Numbers the compile within its run.
    pub id: u64,
    pub name: String,
    pub hash: Hash,
    pub variant: Option<String>,
    pub corpus: Option<Arc<str>>,
    pub status: Status,
    pub failure: Option<Box<Failed>>,
    pub thread: u32,
    pub start_ns: u64,
    pub ns: u64,
    pub dump_ns: u64,
    pub memory: Option<Memory>,
    pub counters: BTreeMap<Arc<str>, f64>,
    pub metrics: BTreeMap<Arc<str>, f64>,
    #[serde(skip)]
    pub steps: Vec<Step>,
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

    /// The name of its folder in the run, if it dumped anything.
    pub fn folder(&self) -> Option<&str> {
        Some(self.files().next()?.path.split_once('/')?.0)
    }

    /// The last dump with this extension before step `at`: what a pass there started from.
    pub fn dump_before(&self, at: usize, extension: &str) -> Option<(&Step, &DumpFile)> {
        let earlier = self.steps[..at].iter().rev();
        earlier
            .filter_map(|step| Some((step, step.artifact()?)))
            .find(|(_, file)| file.extension() == extension)
    }

    /// The step that `typed` names: a pass as `name:N`, a dump's label, or a file's name.
    /// A bare name means its last run.
    pub fn find_step(&self, typed: &str) -> Result<usize> {
        let pattern = PassPattern::parse(typed).map_err(|error| anyhow!(error))?;
        let dumped = || {
            self.steps
                .iter()
                .enumerate()
                .filter(|(_, step)| matches!(step.kind, StepKind::Pass | StepKind::Dump))
        };
        let is_its_file = |step: &Step| {
            step.file.as_ref().is_some_and(|file| {
                file.path.rsplit('/').next() == Some(typed)
                    || format!("{}.{}", step.name, file.extension()) == typed
            })
        };
        if let Some((at, _)) = dumped()
            .rfind(|(_, step)| pattern.matches(&step.name, step.run, None) || is_its_file(step))
        {
            return Ok(at);
        }
        let titles: Vec<String> = dumped().map(|(_, step)| step.title()).collect();
        match nearest(typed, titles.iter().map(String::as_str)) {
            Some(near) => {
                bail!("{} has no pass or dump `{typed}`; did you mean `{near}`?", self.name)
            }
            None => {
                bail!("{} has no pass or dump `{typed}`; `shaderdump log` lists them", self.name)
            }
        }
    }
}
