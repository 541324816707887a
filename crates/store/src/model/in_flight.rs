//! A compile that has not ended, as its running files tell it.
//!
//! While a compile runs, the library keeps its input and a `.stage` file in the failure folder, and
//! removes both at the end. So such files belong to a compile that still runs, or to one whose
//! process died. [`InFlight`] is what the files say, and [`OpenSteps`] is where the compile was.

use crate::model::step::OUTSIDE_ANY_STAGE;
use crate::{Output, ProcessState};
use anyhow::Result;
use serde::Serialize;
use serde_json::json;
use shaderdump_format::records::{Death, RunningRecord};
use shaderdump_format::stage_file::{AFTER, UNKNOWN_STEP};
use shaderdump_format::{StepId, files, text};
use std::borrow::Cow;
use std::path::{Path, PathBuf};

/// Why the running files of a compile are still there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum InFlightState {
    Crashed,
    Running,
    /// No lock tells, and the pid is one of another machine or container. Or another thread made the
    /// process exit, and nothing tells whether the compile was the reason.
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
    /// If `stage` is a pass, the `file:line` of its call in the compiler.
    pub location: Option<String>,
    /// How many other compiles were open in the process when it died. The crash may be in any of
    /// those just as well.
    pub other_compiles: usize,
    /// The file would not have recorded the end of `stage`.
    #[serde(skip)]
    pub step_may_have_ended: bool,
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
    /// Adds `death`, `stalled_ns` and `crash_message` to the record in the `.stage` file. The record is edited as plain
    /// JSON, so that fields from a later release survive.
    pub fn note_death(
        &self,
        death: Option<Death>,
        stalled_ns: Option<u64>,
        crash_message: Option<&str>,
    ) -> Result<()> {
        let text = read_stage_file(&self.stage_file)?;
        let (record, steps) = text.split_once('\n').unwrap_or((&text, ""));
        let mut fields: serde_json::Map<_, _> = serde_json::from_str(record)?;
        fields.extend(death.map(|death| ("death".to_owned(), json!(death))));
        fields.extend(stalled_ns.map(|ns| ("stalled_ns".to_owned(), json!(ns))));
        fields.extend(crash_message.map(|message| ("crash_message".to_owned(), json!(message))));
        Output::new(&self.stage_file)?
            .write(format!("{}\n{steps}", serde_json::to_string(&fields)?))
    }

    /// The message with which the process died, or else what ended it.
    pub fn cause(&self) -> Option<Cow<'_, str>> {
        match (&self.record.crash_message, self.record.death) {
            (Some(message), _) => Some(message.into()),
            (None, Some(Death::Signal(signal))) => Some(format!("signal {signal}").into()),
            (None, Some(Death::TimedOut)) => Some("timed out".into()),
            (None, Some(Death::Exited) | None) => None,
        }
    }

    /// Whether the process may have quit by an `_exit` on another thread, which leaves the same files as a crash.
    pub(crate) fn may_have_quit(&self) -> bool {
        let has_panicked = !self.detail.is_empty() && !self.detail.starts_with(AFTER);
        self.record.other_threads && self.cause().is_none() && !has_panicked
    }

    /// Says that another compile may have ended the process, if one may have.
    pub fn doubt(&self) -> Option<String> {
        let others = text::counted(self.other_compiles, "other compile");
        (self.other_compiles > 0).then(|| format!("the cause may be in {others} of its process"))
    }

    /// For how long the compile has been in its last step, or had been when it was ended. Unlike its whole age, that
    /// does not hold the time that its dumps took.
    pub fn stalled_ns(&self) -> Option<u64> {
        let Some(running_ns) = self.running_ns else { return self.record.stalled_ns };
        let since_write = self.stage_file.metadata().ok()?.modified().ok()?.elapsed().ok()?;
        Some(running_ns.min(since_write.as_nanos() as u64))
    }

    /// Whether the process may be alive, on another machine or in another container.
    pub fn may_run_elsewhere(&self) -> bool {
        self.process_state == ProcessState::Unknown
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
        let mut steps = match self.state {
            InFlightState::Running => vec![self.latest_step()],
            InFlightState::Crashed | InFlightState::Unknown => {
                self.steps_of_all_threads().collect()
            }
        };
        if self.step_may_have_ended {
            steps.push(StepId::default());
        }
        let ended = self.detail.strip_prefix(AFTER).map(StepId::parse);
        // A pass of another part than the open step's has ended on another thread.
        let is_here = |pass: StepId<&str>| self.stage.is_empty() || pass.part == steps[0].part;
        let is_after_pass = self.elsewhere.is_empty()
            && ended.is_some_and(|step| step.run.is_some() && is_here(step));
        OpenSteps::new(steps, if is_after_pass { ended } else { None })
    }

    /// Returns `detail`, unless it is empty or [`OpenSteps::phrase`] already says the same.
    pub fn last_seen(&self) -> Option<&str> {
        let is_said = self.detail.is_empty() || self.open_steps().after.is_some();
        if is_said { None } else { Some(&self.detail) }
    }

    /// Returns `elsewhere`, unless [`OpenSteps::words`] already names all of those steps.
    pub fn other_threads(&self) -> &[String] {
        let are_named = self.state != InFlightState::Running && self.elsewhere.len() < MAX_NAMED;
        if are_named { &[] } else { &self.elsewhere }
    }
}

/// Reads a `.stage` file. A kill may have left a NUL in it, or cut a line within a character.
pub(crate) fn read_stage_file(path: &Path) -> Result<String> {
    let bytes = files::read(path, files::MAX_RECORD_BYTES)?;
    Ok(text::decode(&bytes).unwrap_or_else(|_| String::from_utf8_lossy(&bytes)).into_owned())
}

fn optional_as_text<S: serde::Serializer>(
    path: &Option<PathBuf>,
    to: S,
) -> Result<S::Ok, S::Error> {
    path.as_deref().map(Path::to_string_lossy).serialize(to)
}

/// [`OpenSteps::words`] names this many steps, and counts the rest.
const MAX_NAMED: usize = 6;

/// The steps that a compile may have been in when it failed, or when its `.stage` file was last
/// written.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct OpenSteps<'a> {
    /// Sorted by title, and never empty. The default `StepId` stands for no step at all.
    pub steps: Vec<StepId<&'a str>>,
    /// The pass that had just ended, within the one step in `steps`.
    pub after: Option<StepId<&'a str>>,
}

impl<'a> OpenSteps<'a> {
    pub fn new(mut steps: Vec<StepId<&'a str>>, after: Option<StepId<&'a str>>) -> Self {
        steps.sort_by_cached_key(StepId::title);
        steps.dedup();
        Self { steps, after }
    }

    /// Whether the compile is known to have been in exactly one step.
    pub fn is_certain(&self) -> bool {
        matches!(self.steps[..], [step] if step.name != UNKNOWN_STEP)
    }

    /// Whether `self` and `other` are known to be different places.
    pub fn rules_out(&self, other: &Self) -> bool {
        let mut all = self.steps.iter().chain(&other.steps);
        all.all(|step| step.name != UNKNOWN_STEP)
            && !self.steps.iter().any(|step| other.steps.contains(step))
    }

    /// Returns the same steps without their run numbers and parts.
    pub fn in_any_run(&self) -> Self {
        let by_name = |step: &StepId<&'a str>| StepId::new(step.name, None, None);
        Self::new(self.steps.iter().map(by_name).collect(), self.after.as_ref().map(by_name))
    }

    /// Returns `steps`, with words in place of the id that stands for no step.
    pub(crate) fn shown_steps(&self) -> impl Iterator<Item = StepId<&'a str>> {
        self.steps.iter().map(|&step| match step {
            StepId { name: "", run: None, .. } => StepId { name: OUTSIDE_ANY_STAGE, ..step },
            _ => step,
        })
    }

    /// Names `steps`: `dce:1`, or `one of ra:1@a, ra:1@b`.
    pub fn words(&self) -> String {
        let named = self.shown_steps().take(MAX_NAMED).map(|step| step.title());
        let named = Vec::from_iter(named).join(", ");
        match self.steps.len() {
            ..=1 => named,
            2..=MAX_NAMED => format!("one of {named}"),
            count => format!("one of {named} and {} more", count - MAX_NAMED),
        }
    }

    /// [`Self::phrase`] for a column or a chip, where "in" goes without saying.
    pub fn label(&self) -> String {
        let phrase = self.phrase();
        phrase.strip_prefix("in ").unwrap_or(&phrase).to_owned()
    }

    /// The words that follow "failed": `in dce:1`, `after dce:1` or `in optimize, after dce:1`.
    pub fn phrase(&self) -> String {
        match (self.after, &self.steps[..]) {
            (None, _) => format!("in {}", self.words()),
            (Some(pass), [StepId { name: "", run: None, .. }]) => format!("after {pass}"),
            (Some(pass), _) => format!("in {}, after {pass}", self.words()),
        }
    }
}
