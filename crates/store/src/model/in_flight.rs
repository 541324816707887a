//! A compile that has not ended, as its running files tell it.

use crate::model::step::or_outside;
use crate::{Output, ProcessState};
use anyhow::Result;
use serde::Serialize;
use shaderdump_format::records::{Death, RunningRecord};
use shaderdump_format::stage_file::OR_AFTER_IT;
use shaderdump_format::{StepId, files};
use std::path::{Path, PathBuf};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum InFlightState {
    Crashed,
    Running,
    /// It holds no lock, and its pid is that of another machine or container.
    Unknown,
}

/// The files of a compile that has not ended.
#[derive(Clone, Debug, Serialize)]
pub struct InFlight {
    pub state: InFlightState,
    #[serde(skip)]
    pub process_state: ProcessState,
    /// `parse` or `dce:2@shade`; empty between stages.
    pub stage: String,
    /// What ended last, or a panic's message.
    pub detail: String,
    /// What was open on other threads. A crash may be in any of these just as well.
    pub elsewhere: Vec<String>,
    /// For how long it has run, if it still does and its record says when it began.
    pub running_ns: Option<u64>,
    #[serde(serialize_with = "files::as_text")]
    pub stage_file: PathBuf,
    /// `None` if the process died inside the library, while it wrote or removed the running files.
    #[serde(serialize_with = "optional_as_text")]
    pub input_file: Option<PathBuf>,
    /// The names of the files that were attached to it, beside the input.
    pub attachments: Vec<String>,
    /// The name of the file with the input that was being compiled, which may be an override.
    #[serde(skip)]
    pub compiled_input: String,
    #[serde(flatten)]
    pub record: RunningRecord,
}

impl InFlight {
    /// Adds `death` to its record. That is edited as plain JSON, which keeps a later release's fields.
    pub fn note_death(&self, death: Death) -> Result<()> {
        let text = files::read_text(&self.stage_file, files::MAX_RECORD_BYTES)?;
        let (record, steps) = text.split_once('\n').unwrap_or((&text, ""));
        let mut fields: serde_json::Map<_, _> = serde_json::from_str(record)?;
        fields.insert("death".to_owned(), serde_json::to_value(death)?);
        Output::new(&self.stage_file)?
            .write(format!("{}\n{steps}", serde_json::to_string(&fields)?))
    }
}

fn optional_as_text<S: serde::Serializer>(
    path: &Option<PathBuf>,
    to: S,
) -> Result<S::Ok, S::Error> {
    path.as_deref().map(Path::to_string_lossy).serialize(to)
}

// Where a compile that did not end was, as far as its `.stage` file tells.

/// Starts the place of a step whose end was not to be written. It follows the word "in".
pub const OR_JUST_AFTER: &str = "or just after ";
const MAX_NAMED: usize = 6;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct OpenSteps<'a> {
    /// Sorted, and never empty. An empty title stands for no step at all.
    pub steps: Vec<StepId<&'a str>>,
    pub or_just_after: bool,
}

impl InFlight {
    /// Any thread may have ended the process, so the step that began last is no likelier than the rest.
    pub fn open_steps(&self) -> OpenSteps<'_> {
        let others = self.elsewhere.iter().filter(|_| self.state != InFlightState::Running);
        let titles = others.chain([&self.stage]).map(|title| StepId::parse(title)).collect();
        OpenSteps::new(titles, self.detail == OR_AFTER_IT)
    }

    /// Its detail, unless its whereabouts tell that.
    pub fn last_seen(&self) -> Option<&str> {
        Some(&*self.detail).filter(|detail| !detail.is_empty() && *detail != OR_AFTER_IT)
    }

    /// What other threads are in, unless its whereabouts tell all of that.
    pub fn other_threads(&self) -> &[String] {
        let is_told = self.state != InFlightState::Running && self.elsewhere.len() < MAX_NAMED;
        if is_told { &[] } else { &self.elsewhere }
    }
}

impl<'a> OpenSteps<'a> {
    pub fn new(mut steps: Vec<StepId<&'a str>>, or_just_after: bool) -> Self {
        steps.sort_by_cached_key(StepId::title);
        steps.dedup();
        Self { steps, or_just_after }
    }

    pub fn is_certain(&self) -> bool {
        self.steps.len() == 1 && !self.or_just_after
    }

    /// Whether the two are known to be different places.
    pub fn rules_out(&self, other: &Self) -> bool {
        !self.or_just_after
            && !other.or_just_after
            && !self.steps.iter().any(|title| other.steps.contains(title))
    }

    /// With only the names of its steps.
    pub fn in_any_run(&self) -> Self {
        Self::new(
            self.steps.iter().map(|step| StepId::new(step.name, None, None)).collect(),
            self.or_just_after,
        )
    }

    /// What follows the word "in": `dce:1`, `one of ra:1@a, ra:1@b` or `or just after dce:1`.
    pub fn words(&self) -> String {
        let named = self.steps.iter().take(MAX_NAMED).map(|title| {
            if *title == StepId::default() { or_outside(*title).title() } else { title.title() }
        });
        let named = Vec::from_iter(named).join(", ");
        let after = if self.or_just_after { OR_JUST_AFTER } else { "" };
        match self.steps.len() {
            ..=1 => format!("{after}{named}"),
            2..=MAX_NAMED => format!("{after}one of {named}"),
            count => format!("{after}one of {named} and {} more", count - MAX_NAMED),
        }
    }
}
