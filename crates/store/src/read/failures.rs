//! Reads a failure folder, and turns what it holds into shaders.
//!
//! The folder that `FAIL_DUMP_PATH` names holds a subfolder for each saved failure, and the running
//! files of each compile that crashed or still runs. [`Failures`] lists both.
//!
//! Neither has an index, so the steps of the [`Shader`] are rebuilt. A failure's record lists its
//! last passes and, apart from them, the files of its history. Only a file's name says which pass
//! it belongs to. A file whose name fits no listed pass becomes a step of its own, so nothing that
//! was saved is hidden.

use crate::model::in_flight::read_stage_file;
use crate::model::liveness::Writer;
use crate::model::step::ATTACHMENT;
use crate::{
    AfterError, DumpFile, InFlight, InFlightState, Name, Origin, ProcessState, Shader, Status,
    Step, StepError, StepKind, Warnings,
};
use anyhow::{Context, Result};
use serde::Serialize;
use shaderdump_format::index::Outcome;
use shaderdump_format::names::{
    self, HISTORY_PREFIX, INPUT_LABEL, attachment_file, before_label, beside_stage_file,
    history_file, note_file, without_ordinal,
};
use shaderdump_format::records::{Death, ErrorRecord, FailureRecord, RunningRecord};
use shaderdump_format::stage_file::{EXITING, StageFile};
use shaderdump_format::{SavedFailure, StepId, files, upgrade};
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

/// The nanoseconds since a time in RFC 3339.
pub(crate) fn ns_since(time: &str) -> Option<u64> {
    let elapsed = SystemTime::now().duration_since(humantime::parse_rfc3339(time).ok()?);
    elapsed.unwrap_or_default().as_nanos().try_into().ok()
}

/// The attachments of the compile that has this `.stage` file. `names` are the sorted names in the
/// same folder.
pub(crate) fn attachments_of<'a>(stage_file: &Path, names: &'a [String]) -> &'a [String] {
    let stem = stage_file.file_stem().unwrap_or_default().to_string_lossy();
    files::starting_with(names, &beside_stage_file(&stem, &attachment_file("")))
}

/// The records in a failure folder.
#[derive(Debug, Default, Serialize)]
pub struct Failures {
    pub failures: Vec<SavedFailure>,
    pub in_flight: Vec<InFlight>,
    /// The `.stage` files that `fail_reuse_files` keeps between two compiles.
    #[serde(skip)]
    pub idle: Vec<PathBuf>,
}

impl Failures {
    /// Reads a `FAIL_DUMP_PATH`, the folder of one failure, or one `.stage` file.
    pub fn open(path: &Path, warnings: &mut Warnings) -> Result<Self> {
        let mut found = Self::default();
        if is_stage_file(path) && path.is_file() {
            let folder = files::folder_of(path);
            found.add_stage_file(path.to_owned(), &files::names(folder)?)?;
            // Only the files beside this one tell what else its process was compiling.
            let all = Self::open(folder, &mut Warnings::default()).unwrap_or_default().in_flight;
            for compile in &mut found.in_flight {
                let same = all.iter().find(|it| it.stage_file.file_name() == path.file_name());
                compile.other_compiles = same.map_or(0, |it| it.other_compiles);
            }
            return Ok(found);
        }
        let names = files::names(path)?;
        for name in &names {
            let child = path.join(name);
            if name == names::FAILURE_RECORD {
                found.failures.push(SavedFailure::open(path)?);
            } else if name.starts_with(names::FAILURE_PREFIX)
                && !child.is_symlink()
                && child.join(names::FAILURE_RECORD).exists()
            {
                found.failures.extend(warnings.unless_damaged(SavedFailure::open(&child))?);
            } else if is_stage_file(&child) {
                let added = match files::inside(path, name) {
                    Ok(stage_file) => found.add_stage_file(stage_file, &names),
                    Err(error) => Err(error.into()),
                };
                warnings.unless_damaged(added)?;
            }
        }
        found.count_other_compiles();
        Ok(found)
    }

    /// Fills in [`InFlight::other_compiles`].
    fn count_other_compiles(&mut self) {
        let mut by_process = HashMap::<_, Vec<&mut InFlight>>::new();
        for compile in self.in_flight.iter_mut().filter(|it| it.state == InFlightState::Crashed) {
            let RunningRecord { pid, run_id, host, .. } = &compile.record;
            let space = host.as_ref().and_then(|host| host.pid_space);
            let process = (*pid, run_id.clone(), space.map(|it| (it.boot, it.namespace)));
            by_process.entry(process).or_default().push(compile);
        }
        for compiles in by_process.into_values() {
            let others = compiles.len() - 1;
            for compile in compiles {
                compile.other_compiles = others;
            }
        }
    }

    /// Adds `stage_file` to `in_flight` or `idle`. `names` are the sorted names in its folder.
    fn add_stage_file(&mut self, stage_file: PathBuf, names: &[String]) -> Result<()> {
        let text = match read_stage_file(&stage_file) {
            // The compile has just ended and removed the file.
            Err(_) if !stage_file.exists() => return Ok(()),
            text => text?,
        };
        let progress = match StageFile::parse(&text) {
            StageFile::Compiling(progress) => progress,
            StageFile::Unwritten => return Ok(()),
            StageFile::Idle => {
                self.idle.push(stage_file);
                return Ok(());
            }
        };
        let record: RunningRecord = files::parse_record(progress.record)
            .with_context(|| format!("cannot read {}", stage_file.display()))?;
        let pid_space = record.host.as_ref().and_then(|host| host.pid_space);
        let writer = Writer { locked: record.locked, pid: Some(record.pid), pid_space };
        let process_state = writer.process_state(&stage_file);
        // A compile that ended well after the file was read has released its lock too. To avoid
        // calling that a crash, check that the file still holds the same record.
        let is_unchanged =
            || read_stage_file(&stage_file).is_ok_and(|now| now.starts_with(progress.record));
        let has_exited = record.crash_message.is_none()
            && record.death.map_or(progress.detail == EXITING, |death| death == Death::Exited);
        let state = match process_state {
            ProcessState::Alive => InFlightState::Running,
            _ if !is_unchanged() => return Ok(()),
            _ if has_exited => InFlightState::Unknown,
            ProcessState::Gone | ProcessState::ProbablyGone => InFlightState::Crashed,
            ProcessState::Unknown => InFlightState::Unknown,
        };
        let input_file = files::inside(files::folder_of(&stage_file), &record.input)?;
        let running_ns = match (state, &record.started) {
            (InFlightState::Running, Some(started)) => ns_since(started),
            _ => None,
        };
        let step_may_have_ended = upgrade::step_may_have_ended(&progress);
        let mut elsewhere = Vec::from_iter(progress.elsewhere.into_iter().map(str::to_owned));
        elsewhere.sort_unstable();
        let attachments = attachments_of(&stage_file, names).to_vec();
        let stem = stage_file.file_stem().unwrap_or_default().to_string_lossy();
        self.in_flight.push(InFlight {
            state,
            process_state,
            stage: progress.stage.to_owned(),
            detail: progress.detail.to_owned(),
            elsewhere,
            location: (!progress.location.is_empty()).then(|| progress.location.to_owned()),
            other_compiles: 0,
            step_may_have_ended,
            running_ns,
            input_file: input_file.is_file().then_some(input_file),
            compiled_input: upgrade::running_input(&stem, &record, &attachments),
            attachments,
            stage_file,
            record,
        });
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.failures.is_empty() && self.in_flight.is_empty()
    }

    /// The saved failures, then the compiles in flight, each in the order of their files' names.
    pub fn into_shaders(self) -> Vec<Shader> {
        let mut crashed_after = HashMap::new();
        for compile in self.in_flight.iter().filter(|it| it.state == InFlightState::Crashed) {
            let earlier = compile.record.earlier_failure.as_ref();
            crashed_after
                .extend(earlier.and_then(|it| Path::new(it).file_name()).zip(Some(compile)));
        }
        let mut shaders = Vec::new();
        for saved in self.failures {
            let crash = saved.folder.file_name().and_then(|name| crashed_after.get(name));
            let running_files = crash.map(|&compile| Box::new(compile.clone()));
            let after_error = if crash.is_some() { AfterError::Crashed } else { AfterError::Ended };
            shaders.push(Shader { running_files, after_error, ..saved.into() });
        }
        shaders.extend(self.in_flight.into_iter().map(Shader::from));
        shaders
    }
}

/// Whether `path` is named `running-...-<pid>-<n>.stage`. An input or an attachment with the
/// extension `.stage` is not.
pub fn is_stage_file(path: &Path) -> bool {
    let number = || {
        let name = path.file_name()?.to_str()?.strip_prefix(names::RUNNING_PREFIX)?;
        let stem = name.strip_suffix(names::STAGE_EXTENSION)?.strip_suffix('.')?;
        stem.rsplit('-').next()?.parse::<u64>().ok()
    };
    number().is_some()
}

/// Builds the steps of one compile, whose files are in `folder`.
struct StepsBuilder<'a> {
    folder: &'a Path,
    steps: Vec<Step>,
}

impl StepsBuilder<'_> {
    /// Adds `step` with the file that the record names for it, or with a warning after it if that
    /// file is missing. A record is written before the IR that it names, so a crash can come
    /// between.
    fn push(&mut self, mut step: Step, file: Option<&str>, dump_type: &str) {
        let Some(name) = file else { return self.steps.push(step) };
        step.file = self.find(name, dump_type).or_else(|| self.find(&note_file(name), dump_type));
        if step.file.is_some() {
            return self.steps.push(step);
        }
        let warning = Step {
            part: step.part.clone(),
            text: Some(format!("{name} is missing").into()),
            ..Step::new(StepKind::Warning, step.name.clone())
        };
        self.steps.extend([step, warning]);
    }

    /// Returns `None` if there is no such file.
    fn find(&self, name: &str, dump_type: &str) -> Option<DumpFile> {
        let bytes = match files::inside(self.folder, name) {
            Ok(path) => path.metadata().ok()?.len(),
            // A path that is refused stays in the list, so that whoever opens it is told why.
            Err(_) => 0,
        };
        Some(DumpFile { path: name.into(), dump_type: dump_type.into(), bytes, digest: None })
    }

    fn push_dump(&mut self, label: &str, file: &str, dump_type: &str) {
        self.push(Step::new(StepKind::Dump, label.into()), Some(file), dump_type);
    }
}

/// The label in the name of a history file: `dce@2@shade` for `history-0003-dce@2@shade.ir`.
fn history_label(file: &str) -> &str {
    let name = file.strip_prefix(HISTORY_PREFIX).and_then(without_ordinal);
    name.and_then(|name| Some(name.rsplit_once('.')?.0)).unwrap_or(file)
}

/// The [`history_label`] of the file that holds the IR after this run of a pass.
fn label_of(name: &str, run: u32, part: Option<&str>) -> String {
    history_label(&history_file(0, name, run, part, "")).to_owned()
}

/// The step for a file of the history that belongs to no pass in `record.passes`.
fn unlisted_step(file: &str, record: &FailureRecord) -> Step {
    let mut pieces = history_label(file).split('@');
    let name = pieces.next().unwrap_or_default();
    let run = pieces.next().and_then(|run| run.parse().ok()).unwrap_or(1);
    // A part's name may have been changed to fit in a file name, so prefer the record's spelling.
    let part = pieces.next().map(|in_file_name| {
        let mut known = record.passes.iter().map(|pass| &pass.part).chain([&record.part]).flatten();
        let matches = |part: &&String| {
            label_of(name, run, Some(part)).rsplit('@').next() == Some(in_file_name)
        };
        Name::from(known.find(matches).map_or(in_file_name, String::as_str))
    });
    let is_pass = record.earlier_passes > 0 && !name.starts_with(&before_label(""));
    let kind = if is_pass { StepKind::Pass } else { StepKind::Dump };
    Step { run, part, ..Step::new(kind, name.into()) }
}

/// The steps of a saved failure: the input, the overrides, the history, the step that failed, and
/// then the attachments.
fn saved_steps(folder: &Path, record: &FailureRecord) -> Vec<Step> {
    let mut steps = StepsBuilder { folder, steps: Vec::new() };
    steps.push_dump(INPUT_LABEL, &record.input, "");
    for taken in &record.overrides {
        steps.steps.push(Step {
            run: taken.run,
            part: taken.part.as_deref().map(Name::from),
            text: Some(taken.file.as_str().into()),
            ..Step::new(StepKind::Override, taken.label.as_str().into())
        });
    }

    let labels =
        record.passes.iter().map(|pass| label_of(&pass.name, pass.run, pass.part.as_deref()));
    let listed: HashMap<String, usize> = labels.zip(0..).collect();
    let mut file_of: Vec<Option<&str>> = vec![None; record.passes.len()];
    // The other files hold an IR outside any pass, or after a pass that is too early to be listed. Each
    // goes after the pass of the file before it, so this has them by the position of the next pass.
    let (mut unlisted, mut next_pass) = (BTreeMap::<usize, Vec<&str>>::new(), 0);
    for file in &record.history {
        match listed.get(history_label(file)) {
            Some(&at) => (file_of[at], next_pass) = (Some(file.as_str()), at + 1),
            None => unlisted.entry(next_pass).or_default().push(file),
        }
    }
    let failing_step = StepId::new(&*record.stage, record.run, record.part.as_deref());
    // A failure that came with no IR names the last one of its history, which is not what a pass left.
    // For a stage it is the IR that the stage found, unless it is that of another part.
    let is_stand_in = |file: &String| {
        let is_of_other_part =
            || unlisted_step(file, record).part.as_deref() != record.part.as_deref();
        record.history.contains(file) && (record.run.is_some() || is_of_other_part())
    };
    let mut failing_file = record.ir.as_ref().filter(|file| !is_stand_in(file)).map(String::as_str);
    for (at, (pass, file)) in record.passes.iter().zip(file_of).enumerate() {
        for file in unlisted.remove(&at).unwrap_or_default() {
            steps.push(unlisted_step(file, record), Some(file), "");
        }
        if StepId::new(&*pass.name, Some(pass.run), pass.part.as_deref()) == failing_step {
            failing_file = failing_file.or(file);
            continue;
        }
        let is_edit = pass.outcome == Outcome::Edited;
        let step = Step {
            run: pass.run,
            part: pass.part.as_deref().map(Name::from),
            outcome: (!is_edit).then_some(pass.outcome),
            believed: pass.outcome == Outcome::Unchanged && !pass.hashed,
            location: (!pass.location.is_empty()).then(|| pass.location.as_str().into()),
            ..Step::new(
                if is_edit { StepKind::Edit } else { StepKind::Pass },
                pass.name.as_str().into(),
            )
        };
        steps.push(step, file, "");
    }
    for file in unlisted.into_values().flatten() {
        steps.push(unlisted_step(file, record), Some(file), "");
    }

    let part = record.part.as_deref().map(Name::from);
    if let Some(file) = &record.ir_before {
        let label = before_label(&record.stage);
        let step = Step { part: part.clone(), ..Step::new(StepKind::Dump, label.as_str().into()) };
        steps.push(step, Some(file), "");
    }
    if !record.stage.is_empty() {
        steps.push(open_step(failing_step, true), failing_file, "");
    } else if failing_file.is_some() {
        let step = Step { part, ..Step::new(StepKind::Dump, "ir-at-failure".into()) };
        steps.push(step, failing_file, "");
    }
    // The passes that led to a later error are not listed, so the IR of that error follows from no
    // dump here. As an attachment, it is never diffed against one.
    let later_irs = BTreeSet::from_iter(record.later_irs());
    for name in later_irs.into_iter().chain(&record.original_input).chain(&record.attachments) {
        steps.push_dump(name, name, ATTACHMENT);
    }
    steps.steps
}

/// The `Step` for a stage or a pass that a compile did not get out of.
fn open_step(id: StepId<&str>, has_failed: bool) -> Step {
    let kind = if id.run.is_some() { StepKind::Pass } else { StepKind::Stage };
    Step {
        run: id.run.unwrap_or(1),
        part: id.part.map(Name::from),
        outcome: has_failed.then_some(Outcome::Failed),
        ..Step::new(kind, id.name.into())
    }
}

fn later_error(later: &ErrorRecord) -> StepError {
    StepError {
        step: StepId::new(later.stage.clone(), later.run, later.part.clone()),
        after: later.after.clone(),
        may_belong_to: later.may_belong_to.clone(),
        error: later.errors.join(": "),
        ir: later.ir.clone(),
        ..StepError::default()
    }
}

impl From<SavedFailure> for Shader {
    fn from(saved: SavedFailure) -> Self {
        let record = &saved.record;
        let failed = StepError {
            step: StepId::new(record.stage.clone(), record.run, record.part.clone()),
            after: record.after.clone(),
            may_belong_to: record.may_belong_to.clone(),
            error: record.errors.join(": "),
            offset: record.offset,
            folder: Some(saved.folder.display().to_string()),
            ir: None,
            follows: 0,
        };
        let mut shader = Self {
            name: record.name.clone(),
            hash: record.hash,
            variant: record.variant.clone(),
            status: Status::Failed,
            failure: Some(Box::new(failed)),
            later_errors: record.later_errors.iter().map(later_error).collect(),
            is_exact: record.passes.iter().any(|pass| pass.hashed),
            raced: record.raced,
            steps: saved_steps(&saved.folder, record),
            origin: Origin::Saved(Box::new(saved)),
            ..Self::default()
        };
        shader.sort_into_sequences();
        shader
    }
}

/// The steps that `compile` was in, on any thread. A step is marked as failed only if the compile
/// crashed and the crash cannot have been anywhere else.
pub(super) fn unended_steps(compile: &InFlight) -> impl Iterator<Item = Step> {
    let has_failed = compile.state == InFlightState::Crashed
        && compile.other_compiles == 0
        && compile.open_steps().is_certain();
    let ids = compile.steps_of_all_threads().filter(|id| *id != StepId::default());
    ids.map(move |id| {
        let location = if id.title() == compile.stage { compile.location.as_deref() } else { None };
        Step { location: location.map(Name::from), ..open_step(id, has_failed) }
    })
}

impl From<InFlight> for Shader {
    fn from(compile: InFlight) -> Self {
        let record = &compile.record;
        let status = match compile.state {
            InFlightState::Crashed => Status::Crashed,
            InFlightState::Running => Status::Running,
            InFlightState::Unknown => Status::Unfinished,
        };
        let mut steps =
            StepsBuilder { folder: files::folder_of(&compile.stage_file), steps: Vec::new() };
        steps.push_dump(INPUT_LABEL, &record.input, "");
        steps.steps.extend(unended_steps(&compile));
        let stem = compile.stage_file.file_stem().unwrap_or_default().to_string_lossy() + ".";
        for name in record.original_input.iter().chain(&compile.attachments) {
            steps.push_dump(name.strip_prefix(&*stem).unwrap_or(name), name, ATTACHMENT);
        }
        let mut shader = Self {
            name: record.name.clone(),
            hash: record.hash,
            variant: record.variant.clone(),
            status,
            running_ns: compile.running_ns,
            steps: steps.steps,
            origin: Origin::InFlight(Box::new(compile)),
            ..Self::default()
        };
        shader.sort_into_sequences();
        shader
    }
}
