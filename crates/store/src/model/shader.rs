//! [`Shader`], one compile of one shader, whichever trace it was read from.
//!
//! `Shader::steps` is made of sequences: first the shader's own steps, then the steps of each part,
//! with the parts in the order of their names. Within a sequence, steps are in the order in which
//! they ended. Parts run on any thread and their lines interleave in the index, so this fixed order
//! is what keeps every output independent of timing. "Before" and "after" have a meaning only
//! within one sequence.

use crate::model::step::OUTSIDE_ANY_STAGE;
use crate::{DumpFile, InFlight, Memory, Name, OpenSteps, Step, StepKind};
use anyhow::{Context, Result};
use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};
use shaderdump_format::hash::{Hash, ShaderId};
use shaderdump_format::index::{Outcome, PRINTS_BEFORE_PASSES};
use shaderdump_format::names::INPUT_LABEL;
use shaderdump_format::text::{counted, excerpt, some_of};
use shaderdump_format::{SavedFailure, StepId, files};
use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// How a compile ended, or why no end is recorded.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Ok,
    Failed,
    /// The compile's running files have outlived its process, or its log ends in a crash.
    Crashed,
    /// The process is alive and has not ended the compile.
    Running,
    /// The record stops before the compile's end. The process died or cannot be seen from this
    /// machine, or the budget ran out.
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

/// What became of a compile after its error.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum AfterError {
    /// The host ended the compile, or exited in the normal way.
    #[default]
    Ended,
    Crashed,
    /// The index has no end for the compile, and no failure folder tells an exit from a crash.
    Unknown,
}

/// An error of a compile, with the step that reported it.
#[derive(Clone, Debug, Default, Serialize)]
pub struct StepError {
    /// The name is empty for an error outside any stage.
    #[serde(flatten, serialize_with = "step_as_fields")]
    pub step: StepId,
    /// The pass that had ended just before the error, such as `dce:2`.
    pub after: Option<String>,
    /// The other shaders that the error may belong to instead.
    pub may_belong_to: Vec<ShaderId>,
    pub error: String,
    /// A byte offset into the input.
    pub offset: Option<u64>,
    /// Where the failure was saved, on the machine that ran the compile. This path is only shown,
    /// and never opened.
    pub folder: Option<String>,
    /// For a later error, the file in the failure's folder that holds the IR that came with the
    /// error.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ir: Option<String>,
    /// How many steps of the error's sequence had ended before the error. A stage has no run number, so
    /// only this tells the runs of one stage apart. It is 0 in a saved failure, which lists one run.
    #[serde(skip)]
    pub follows: usize,
}

/// The command's JSON spells the step of an error as three fields.
fn step_as_fields<S: Serializer>(step: &StepId, to: S) -> Result<S::Ok, S::Error> {
    let mut fields = to.serialize_map(None)?;
    fields.serialize_entry("stage", &step.name)?;
    fields.serialize_entry("run", &step.run)?;
    fields.serialize_entry("part", &step.part)?;
    fields.end()
}

impl StepError {
    /// Where the error happened, in words: `parse`, `dce:2@shade` or `(outside any stage)`.
    pub fn place(&self) -> String {
        self.shown_step().title()
    }

    /// The step of the error, with the pass that it came after.
    pub fn steps(&self) -> OpenSteps<'_> {
        OpenSteps::new(vec![self.step.borrowed()], self.after.as_deref().map(StepId::parse))
    }

    /// Says that the error may be another shader's, if it may.
    pub fn doubt(&self) -> Option<String> {
        let names = Vec::from_iter(self.may_belong_to.iter().map(|other| excerpt(&other.name)));
        (!names.is_empty()).then(|| format!("this may be the error of {}", some_of(&names, 3)))
    }

    /// Returns `step`, with words in place of an empty name.
    pub(crate) fn shown_step(&self) -> StepId<&str> {
        let mut step = self.step.borrowed();
        if step.name.is_empty() && step.run.is_none() {
            step.name = OUTSIDE_ANY_STAGE;
        }
        step
    }

    /// The error, followed by the name that `show` takes to print the error's IR.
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
    /// A part may be opened several times. This is the sum over the handles that ended.
    pub ns: u64,
    pub dump_ns: u64,
    /// How many of the shader's own steps had ended when the part's first step ended.
    #[serde(skip)]
    pub follows: usize,
    /// How many of the part's handles were finished, rather than left or never ended.
    #[serde(skip)]
    pub finished: u32,
}

impl Part {
    /// A part of which no handle has ended.
    pub(crate) fn open(name: Name, follows: usize) -> Self {
        Self { name, ns: 0, dump_ns: 0, follows, finished: 0 }
    }
}

/// The trace that a shader was read from.
#[derive(Clone, Debug, Default)]
pub enum Origin {
    /// An index that was read without its folder, so the dumps cannot be opened.
    #[default]
    Lines,
    /// The index of the run in this folder.
    Run(Arc<Path>),
    /// The folder of a saved failure.
    Saved(Box<SavedFailure>),
    /// The running files of a compile that has not ended.
    InFlight(Box<InFlight>),
}

/// One compile of one shader.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Shader {
    /// Numbers the compile within its run.
    pub id: u64,
    /// The position of the compile's run in [`Job::runs`](crate::Job::runs), if an index has it.
    #[serde(skip)]
    pub run: Option<usize>,
    /// The compile's run stopped recording at its budget, perhaps during this compile.
    #[serde(skip)]
    pub is_cut: bool,
    /// The process of the compile's run is gone, and its index does not show that it called `exit`.
    #[serde(skip)]
    pub has_process_died: bool,
    pub name: String,
    pub hash: Hash,
    pub variant: Option<String>,
    pub corpus: Option<Name>,
    /// The hash of the options of the compile's process, if an index has the compile.
    #[serde(skip)]
    pub options: Option<Hash>,
    /// The sum of the hashes of the shaders that its process had begun before it, if an index has the compile.
    #[serde(skip)]
    pub other_shaders: Option<Hash>,
    pub status: Status,
    /// The first error. A compile that was read from its running files has none.
    pub failure: Option<Box<StepError>>,
    pub later_errors: Vec<StepError>,
    /// The errors that the host withdrew, in order to try another way.
    pub recovered: Vec<StepError>,
    #[serde(skip)]
    pub after_error: AfterError,
    /// The library looked for edits between the passes whose IR it recorded.
    #[serde(skip)]
    pub is_exact: bool,
    /// The compile was read from a compiler's log.
    #[serde(rename = "imported")]
    pub is_imported: bool,
    /// The compile began, and turned out not to take place. Only [`Run::withdrawn`](crate::Run::withdrawn) has such.
    #[serde(skip)]
    pub is_withdrawn: bool,
    /// The options of that log's command which changed what it printed, as far as the log shows them.
    #[serde(skip)]
    pub print_options: BTreeSet<Name>,
    /// That log ends with functions, and lacks the definitions in the module that those refer to.
    #[serde(skip)]
    pub lacks_definitions: bool,
    /// The user has said that the log has every pass that ran.
    #[serde(skip)]
    pub has_all_passes: bool,
    /// That log has no mark for the end of a compile, and only stops.
    #[serde(skip)]
    pub is_end_assumed: bool,
    /// Passes ran on several threads without parts, so their order and run numbers depend on
    /// timing.
    pub raced: bool,
    pub thread: u32,
    pub start_ns: u64,
    pub ns: u64,
    pub dump_ns: u64,
    /// For how long the compile has run, if it is still running.
    pub running_ns: Option<u64>,
    pub memory: Option<Memory>,
    pub counters: BTreeMap<Name, f64>,
    pub metrics: BTreeMap<Name, f64>,
    /// The names in `metrics` for which the compiler declared that more is better.
    #[serde(skip)]
    pub higher_is_better: Vec<Name>,
    /// The name and the hash of each attachment that an index lists.
    #[serde(skip)]
    pub attached: Vec<(Name, Hash)>,
    /// Sorted by name.
    pub parts: Vec<Part>,
    #[serde(skip)]
    pub steps: Vec<Step>,
    #[serde(skip)]
    pub origin: Origin,
    /// What the running files say of a compile that an index leaves open, or that crashed after a saved
    /// failure.
    #[serde(skip)]
    pub running_files: Option<Box<InFlight>>,
}

impl Shader {
    /// `blur`, or `blur [hdr]` for a variant.
    pub fn title(&self) -> String {
        match &self.variant {
            Some(variant) => format!("{} [{variant}]", self.name),
            None => self.name.clone(),
        }
    }

    pub fn passes(&self) -> impl Iterator<Item = &Step> {
        self.steps.iter().filter(|step| step.kind == StepKind::Pass)
    }

    /// Whether the shader was built in memory. All such shaders of one variant have the same `hash`.
    pub fn has_no_input(&self) -> bool {
        self.hash == Hash::of_shader(&[], self.variant.as_deref())
    }

    /// For a shader with no input, the hash of its first IR.
    pub fn first_ir(&self) -> Option<Hash> {
        if let Some(saved) = self.saved() {
            return saved.record.first_ir;
        }
        if !self.has_no_input() {
            return None;
        }
        let before_first_pass = self.steps.iter().find_map(|step| step.digest.as_ref());
        let mut dumps = self.steps.iter().filter(|step| !step.is_input()).filter_map(Step::printed);
        before_first_pass.map(|digest| digest.hash).or_else(|| dumps.next()?.digest)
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

    /// Whether an override replaced the input, so that `hash` is not the hash of what was compiled.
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

    /// What the compile's `.stage` file says, whether the shader was read from that file or from an
    /// index.
    pub fn stage_file(&self) -> Option<&InFlight> {
        self.in_flight().or(self.running_files.as_deref())
    }

    /// The name that tells this compile from others on disk: that of its folder, or of its `.stage`
    /// file.
    pub fn folder(&self) -> Option<&str> {
        match &self.origin {
            Origin::Lines | Origin::Run(_) => Some(self.files().next()?.path.split_once('/')?.0),
            Origin::Saved(saved) => saved.folder.file_name()?.to_str(),
            Origin::InFlight(compile) => compile.stage_file.file_name()?.to_str(),
        }
    }

    /// Returns where `file` is on disk. The path never leads outside the run or the failure folder.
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

    /// Returns the hash of `file`. The file is opened only if the index did not record its hash.
    pub fn digest(&self, file: &DumpFile) -> Result<Hash> {
        match file.digest {
            Some(hash) => Ok(hash),
            None => Ok(Hash::of(&self.read(file)?)),
        }
    }

    /// Whether `steps` leaves out passes that ran. A saved failure lists only its last passes, and
    /// running files list none that ended.
    pub fn lacks_passes(&self) -> bool {
        self.in_flight().is_some()
            || self.saved().is_some_and(|saved| saved.record.earlier_passes > 0)
    }

    /// Whether the compile may have gone on beyond its record.
    pub(crate) fn may_go_on(&self) -> bool {
        self.status == Status::Running || (self.is_cut && self.status != Status::Ok)
    }

    /// How many later errors the failure's record had no room for.
    pub fn later_errors_dropped(&self) -> usize {
        let dropped = self.saved().map_or(0, |saved| saved.record.later_errors_dropped);
        dropped.try_into().unwrap_or(usize::MAX)
    }

    /// Whether this is a saved failure that happened again. Only the time of the repeat was saved,
    /// so the IR and the passes are those of the first time.
    pub fn has_recurred(&self) -> bool {
        self.saved().is_some_and(|saved| saved.record.last_time.is_some())
    }

    /// Where the compile failed, crashed or still is.
    ///
    /// An index records a step only when the step ends, so it takes a `.stage` file to place a
    /// crash.
    pub fn stopped_in(&self) -> Option<OpenSteps<'_>> {
        match &self.failure {
            Some(failure) => Some(failure.steps()),
            None => Some(self.stage_file()?.open_steps()),
        }
    }

    /// Whether the compile's process died before the compile's end, with or without an error first.
    pub fn has_crashed(&self) -> bool {
        self.status == Status::Crashed || self.after_error == AfterError::Crashed
    }

    /// The error of a compile that failed, or what is known of the cause of a crash.
    pub fn cause(&self) -> Option<Cow<'_, str>> {
        match &self.failure {
            Some(failure) => Some(failure.error.as_str().into()),
            None => self.stage_file()?.cause(),
        }
    }

    /// The position in `steps` of the step that `failure` belongs to, if that step was recorded.
    pub fn failing_step(&self) -> Option<usize> {
        let failure = self.failure.as_ref()?;
        let Range { start, end } = self.sequence(failure.step.part.as_deref());
        let error_at = end.min(start + failure.follows);
        let is_named = |at: &usize| {
            self.steps[*at].is_timed() && self.steps[*at].id() == failure.step.borrowed()
        };
        // A step that is open at the error ends after it. Only one that a `?` left has ended before.
        let was_left = |at: &usize| self.steps[*at].outcome == Some(Outcome::Left);
        (error_at..end)
            .find(is_named)
            .or_else(|| (start..error_at).rfind(is_named).filter(was_left))
    }

    /// `crashed`, or `crashed or quit` if the running files of one of `shaders` may be those of a process that ended well.
    pub fn crash_words<'a>(shaders: impl IntoIterator<Item = &'a Self>) -> &'static str {
        let crashed = shaders.into_iter().filter(|it| it.has_crashed());
        let may_have_quit = crashed.filter_map(Self::stage_file).any(InFlight::may_have_quit);
        if may_have_quit { "crashed or quit" } else { "crashed" }
    }

    /// The status, as a person should read it.
    pub fn status_words(&self) -> &'static str {
        if self.status == Status::Crashed {
            Self::crash_words([self])
        } else {
            self.status.as_str()
        }
    }

    /// How the compile ended, in words: `ok`, `failed in parse: no such type` or
    /// `crashed in dce:2: signal 11`.
    pub fn ending(&self) -> String {
        let mut ending = self.status_words().to_owned();
        if let Some(steps) = self.stopped_in() {
            ending += &format!(" {}", steps.phrase());
        }
        if let Some(cause) = self.cause() {
            ending += &format!(": {cause}");
        }
        if let (AfterError::Crashed, Some(compile)) = (self.after_error, self.stage_file()) {
            ending += &format!(
                ", and then {} {}",
                Self::crash_words([self]),
                compile.open_steps().phrase()
            );
        }
        if let Some(doubt) = self.stage_file().and_then(InFlight::doubt) {
            ending += &format!(" ({doubt})");
        }
        ending
    }

    /// Finds a part by name. A `name` of `None` stands for the shader itself, and finds nothing.
    pub fn part(&self, name: Option<&str>) -> Option<&Part> {
        let at = self.parts.binary_search_by(|part| Some(&*part.name).cmp(&name));
        at.ok().map(|at| &self.parts[at])
    }

    /// The range of `steps` that belongs to `part`, or with `None` to the shader itself.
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

    /// The last dump with this extension before step `at`, in the same sequence.
    pub fn dump_before(&self, at: usize, extension: &str) -> Option<(&Step, &DumpFile)> {
        self.steps_before(at)
            .filter_map(|step| Some((step, step.printed()?)))
            .find(|(_, file)| file.extension() == extension)
    }

    /// The fragment that the fragment of step `at` follows from: that of the step before, if it is of the same loop.
    pub fn fragment_before(&self, at: usize) -> Option<(&Step, &DumpFile)> {
        let own = &self.steps[at];
        own.fragment().and(own.text.as_ref())?;
        let earlier =
            self.steps_before(at).find(|step| step.file.is_some() || !step.changed_nothing())?;
        Some((earlier, earlier.fragment().filter(|_| earlier.text == own.text)?))
    }

    /// Whether what first shows at `step` may be the work of code that ran just before it, such as a pass that runs
    /// it. Only a print before each pass rules that out in a log.
    pub fn may_be_just_before(&self, step: &Step) -> bool {
        self.is_imported
            && step.kind == StepKind::Pass
            && !self.print_options.contains(PRINTS_BEFORE_PASSES)
    }

    /// The steps that left no dump between step `at` and its [`dump_before`](Self::dump_before), and may
    /// have changed the IR.
    pub fn unseen_before(&self, at: usize, extension: &str) -> Vec<&Step> {
        let mut suspects = self.suspects_before(at, extension);
        suspects.retain(|step| !step.changed_nothing());
        suspects
    }

    /// Like [`Self::unseen_before`], with the passes whose claim of no change was not checked. Any of
    /// them may have made a change that first shows at step `at`.
    pub fn suspects_before(&self, at: usize, extension: &str) -> Vec<&Step> {
        let dump = self.dump_before(at, extension).map(|(_, file)| file);
        let is_dump = |step: &Step| step.printed().is_some_and(|f| f.extension() == extension);
        let is_suspect = |step: &&Step| {
            step.is_unseen() || step.is_unchecked() || dump.is_some_and(|it| step.contradicts(it))
        };
        let between = self.steps_before(at).take_while(|step| !is_dump(step));
        let mut suspects = Vec::from_iter(between.filter(is_suspect));
        if suspects.iter().any(|step| step.is_unseen()) {
            // Those passes explain why a later hash is not that of the dump.
            suspects.retain(|step| step.is_pass_or_edit());
        }
        suspects.reverse();
        suspects
    }

    /// Sorts `steps` from the order of time into sequences, and fills in `parts`.
    ///
    /// On entry, `parts` may hold one part several times, once for each of its handles that ended.
    pub(crate) fn sort_into_sequences(&mut self) {
        let mut parts = BTreeMap::<Name, Part>::new();
        let mut follows = 0;
        for step in &self.steps {
            match &step.part {
                None => follows += 1,
                Some(name) if parts.contains_key(name) => {}
                Some(name) => {
                    let part = Part::open(name.clone(), follows);
                    parts.insert(name.clone(), part);
                }
            }
        }
        for handle in self.parts.drain(..) {
            let part = parts.entry(handle.name.clone());
            let part = part.or_insert_with(|| Part::open(handle.name.clone(), 0));
            part.ns = part.ns.saturating_add(handle.ns);
            part.dump_ns = part.dump_ns.saturating_add(handle.dump_ns);
            part.finished = part.finished.saturating_add(handle.finished);
        }
        self.parts = parts.into_values().collect();
        if !self.parts.is_empty() {
            self.steps.sort_by(|a, b| a.part.cmp(&b.part));
        }
        self.later_errors.sort_by(|a, b| a.step.part.cmp(&b.step.part));
    }
}

/// Names the passes of `shaders` that were only believed. Where no IR of any pass was recorded, nothing
/// rests on that belief, so this is silent unless the user has asked to trust the passes.
pub(crate) fn belief_warning(shaders: &[Shader], is_asked_for: bool) -> Option<String> {
    let passes = || shaders.iter().flat_map(Shader::passes);
    let believed = || passes().filter(|pass| pass.believed && !pass.has_same_text);
    let count = believed().count();
    let edits = if is_asked_for { "trust_progress hides any change between passes" } else { "" };
    if count == 0 {
        return (is_asked_for && passes().next().is_some()).then(|| edits.to_owned());
    }
    if !is_asked_for && !passes().any(Step::shows_ir) {
        return None;
    }
    if shaders.iter().all(|shader| shader.is_imported) {
        let passes = counted(count, "pass");
        return Some(format!(
            "the log does not prove that {passes} changed nothing, so that is only believed"
        ));
    }
    let names = BTreeSet::from_iter(believed().map(|pass| &*pass.name));
    Some(format!(
        "{} reported no change, which was only believed, since the IR was not hashed: {}{}{edits}",
        counted(count, "pass"),
        some_of(&Vec::from_iter(names.into_iter().map(excerpt)), 8),
        if is_asked_for { "; " } else { "" }
    ))
}
