//! A compile that has not ended, as its running files tell it.
//!
//! While a compile runs, the library keeps its input and a `.stage` file in the failure folder, and
//! removes both at the end. So such files belong to a compile that still runs, or to one whose
//! process died. [`InFlight`] is what the files say, and [`OpenSteps`] is where the compile was.

use crate::model::step::OUTSIDE_ANY_STAGE;
use crate::{Output, ProcessState};
use anyhow::Result;
use serde::Serialize;
use shaderdump_format::records::{Death, RunningRecord};
use shaderdump_format::stage_file::OR_AFTER_IT;
use shaderdump_format::{StepId, files};
use std::path::{Path, PathBuf};

/// Why the running files of a compile are still there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum InFlightState {
    Crashed,
    Running,
    /// No lock tells, and the pid is one of another machine or container.
    Unknown,
}

/// What the running files of one compile say.
#[derive(Clone, Debug, Serialize)]
pub struct InFlight {
    pub state: InFlightState,
    /// The evidence behind `state`. `clean` needs it, since `Crashed` also covers a process that is
    /// only probably gone.
    #[serde(skip)]
    pub process_state: ProcessState,
    /// The open step that began last, as the file spells it: `parse` or `dce:2@shade`. Empty
    /// between stages.
    pub stage: String,
    /// The step that ended last, or a panic's message.
    pub detail: String,
    /// The steps that were open on other threads, sorted. A crash may be in any of these just as
    /// well.
    pub elsewhere: Vec<String>,
    /// For how long the compile has run, if it is still running and `record` says when it began.
    pub running_ns: Option<u64>,
    #[serde(serialize_with = "files::as_text")]
    pub stage_file: PathBuf,
    /// `None` if the process died inside the library, while it wrote or removed the running files.
    #[serde(serialize_with = "optional_as_text")]
    pub input_file: Option<PathBuf>,
    /// The names of the files that the host attached to the compile. They lie beside the input.
    pub attachments: Vec<String>,
    /// The name of the file with the input that was being compiled, which may be an override.
    #[serde(skip)]
    pub compiled_input: String,
    #[serde(flatten)]
    pub record: RunningRecord,
}

impl InFlight {
    /// Adds `death` to the record in the `.stage` file. The record is edited as plain JSON, so that
    /// fields from a later release survive.
    pub fn note_death(&self, death: Death) -> Result<()> {
        let text = files::read_text(&self.stage_file, files::MAX_RECORD_BYTES)?;
        let (record, steps) = text.split_once('\n').unwrap_or((&text, ""));
        let mut fields: serde_json::Map<_, _> = serde_json::from_str(record)?;
        fields.insert("death".to_owned(), serde_json::to_value(death)?);
        Output::new(&self.stage_file)?
            .write(format!("{}\n{steps}", serde_json::to_string(&fields)?))
    }

    /// The step that began last. Its name is empty between stages.
    fn latest_step(&self) -> StepId<&str> {
        StepId::parse(&self.stage)
    }

    /// The steps that other threads were in, and then the step that began last.
    pub(crate) fn steps_of_all_threads(&self) -> impl Iterator<Item = StepId<&str>> {
        self.elsewhere.iter().map(|title| StepId::parse(title)).chain([self.latest_step()])
    }

    /// Where the compile is, or where it may have crashed.
    ///
    /// Any thread may have ended the process, so after a crash the step that began last is no
    /// likelier than the steps of other threads.
    pub fn open_steps(&self) -> OpenSteps<'_> {
        let steps = match self.state {
            InFlightState::Running => vec![self.latest_step()],
            InFlightState::Crashed | InFlightState::Unknown => {
                self.steps_of_all_threads().collect()
            }
        };
        OpenSteps::new(steps, self.detail == OR_AFTER_IT)
    }

    /// Returns `detail`, unless it is empty or [`OpenSteps::words`] already says the same.
    pub fn last_seen(&self) -> Option<&str> {
        if self.detail.is_empty() || self.detail == OR_AFTER_IT { None } else { Some(&self.detail) }
    }

    /// Returns `elsewhere`, unless [`OpenSteps::words`] already names all of those steps.
    pub fn other_threads(&self) -> &[String] {
        let are_named = self.state != InFlightState::Running && self.elsewhere.len() < MAX_NAMED;
        if are_named { &[] } else { &self.elsewhere }
    }
}

fn optional_as_text<S: serde::Serializer>(
    path: &Option<PathBuf>,
    to: S,
) -> Result<S::Ok, S::Error> {
    path.as_deref().map(Path::to_string_lossy).serialize(to)
}

/// Starts [`OpenSteps::words`] when `or_just_after` is set, as in "crashed in or just after dce:1".
pub const OR_JUST_AFTER: &str = "or just after ";
/// [`OpenSteps::words`] names this many steps, and counts the rest.
const MAX_NAMED: usize = 6;

/// The steps that a compile may have been in when its `.stage` file was last written.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct OpenSteps<'a> {
    /// Sorted by title, and never empty. The default `StepId` stands for no step at all.
    pub steps: Vec<StepId<&'a str>>,
    /// The library was not going to record the step's end, so the compile may have left the step.
    pub or_just_after: bool,
}

impl<'a> OpenSteps<'a> {
    pub fn new(mut steps: Vec<StepId<&'a str>>, or_just_after: bool) -> Self {
        steps.sort_by_cached_key(StepId::title);
        steps.dedup();
        Self { steps, or_just_after }
    }

    /// Whether the compile is known to have been in exactly one step.
    pub fn is_certain(&self) -> bool {
        self.steps.len() == 1 && !self.or_just_after
    }

    /// Whether `self` and `other` are known to be different places.
    pub fn rules_out(&self, other: &Self) -> bool {
        !self.or_just_after
            && !other.or_just_after
            && !self.steps.iter().any(|step| other.steps.contains(step))
    }

    /// Returns the same steps without their run numbers and parts.
    pub fn in_any_run(&self) -> Self {
        Self::new(
            self.steps.iter().map(|step| StepId::new(step.name, None, None)).collect(),
            self.or_just_after,
        )
    }

    /// Returns `steps`, with words in place of the id that stands for no step.
    pub(crate) fn shown_steps(&self) -> impl Iterator<Item = StepId<&'a str>> {
        let outside = StepId::new(OUTSIDE_ANY_STAGE, None, None);
        self.steps.iter().map(move |&step| if step == StepId::default() { outside } else { step })
    }

    /// The words that follow "in": `dce:1`, `one of ra:1@a, ra:1@b` or `or just after dce:1`.
    pub fn words(&self) -> String {
        let named = self.shown_steps().take(MAX_NAMED).map(|step| step.title());
        let named = Vec::from_iter(named).join(", ");
        let after = if self.or_just_after { OR_JUST_AFTER } else { "" };
        match self.steps.len() {
            ..=1 => format!("{after}{named}"),
            2..=MAX_NAMED => format!("{after}one of {named}"),
            count => format!("{after}one of {named} and {} more", count - MAX_NAMED),
        }
    }
}
