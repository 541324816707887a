//! Tells what one command wrote from what else is in the same folders.
//!
//! The command gets a `RUN_ID` of its own, which its child processes inherit, and which the library
//! writes into every run and failure. A failure that was saved before is not saved again, but its
//! record gets the id of the run in which it last recurred. If the user has set the id, it tells
//! nothing, and all that appears or recurs in the meantime is taken to be the command's.

use super::command::Stopped;
use super::ending::Ending;
use super::environment::Environment;
use anyhow::Result;
use shaderdump::internal::machine;
use shaderdump_format::SavedFailure;
use shaderdump_format::names;
use shaderdump_format::records::Death;
use shaderdump_store::gpu_crash::{SavedCrash, crashes_in};
use shaderdump_store::{
    Failures, InFlight, InFlightState, Run, RunFiles, Shader, Status, Warnings, paths,
};
use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

pub struct WrittenFiles {
    pub runs: Vec<Run>,
    /// The failures that it saved or met again, and what its unfinished compiles left.
    pub kept: Vec<Shader>,
    /// For how long the compiles had run that were under way at the last look, by `.stage` file.
    pub cut_short: HashMap<PathBuf, Option<u64>>,
    /// The folders of the GPU crashes since it started.
    pub crashes: Vec<PathBuf>,
    pub warnings: Warnings,
}

impl WrittenFiles {
    pub fn dumped(&self) -> impl Iterator<Item = &Shader> {
        self.runs.iter().flat_map(|run| &run.shaders)
    }

    /// Writes into the records of the compiles that did not end what ended them, which only we have seen. A
    /// signal is known only for the process `pid`, which is the command's own.
    pub fn note_deaths(&mut self, stopped: Stopped, pid: u32) {
        for compile in self.kept.iter().filter_map(Shader::in_flight) {
            let death = match stopped {
                Stopped::Ended(Ending::TimedOut)
                    if self.cut_short.contains_key(&compile.stage_file) =>
                {
                    Death::TimedOut
                }
                Stopped::Ended(Ending::Signal(signal)) if compile.record.pid == pid => {
                    Death::Signal(signal)
                }
                _ => continue,
            };
            if let Err(error) = compile.note_death(death) {
                self.warnings.push(format!("{error:#}"));
            }
        }
    }

    /// Each compile that did not end well, once. The failure folder knows of shaders that were not
    /// chosen for dumping, and the index knows of those that found no room there.
    pub fn troubles(&self) -> Vec<&Shader> {
        let whole_runs = self.runs.iter().map(|run| (run.is_cut, &run.shaders));
        let indexed = whole_runs.flat_map(|(is_cut, shaders)| {
            // A compile whose end the budget cut off may have ended well.
            shaders.iter().filter(move |shader| !is_cut || shader.status == Status::Failed)
        });
        let mut seen = HashSet::new();
        let is_new = |shader: &&Shader| {
            let stage =
                shader.failure.as_ref().map(|it| (it.step.name.clone(), it.step.part.clone()));
            seen.insert((shader.name.clone(), shader.hash, stage))
        };
        let indexed = indexed.filter(|shader| shader.status != Status::Ok);
        self.kept.iter().chain(indexed).filter(is_new).collect()
    }
}

pub struct FolderWatch {
    started: SystemTime,
    base: PathBuf,
    failure_folders: Vec<PathBuf>,
    /// The `RUN_ID` of this command's runs and failures. `None` if the user set their own.
    mark: Option<String>,
    /// Without a mark: what was there at the start, and for a failure when it had last recurred.
    before: HashMap<PathBuf, Option<String>>,
    cut_short: HashMap<PathBuf, Option<u64>>,
}

/// No other command has it, even in a container where each one gets the same pid.
fn new_mark() -> String {
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
    format!("run-{}-{:x}", std::process::id(), now.as_nanos())
}

/// Under one `RUN_ID` the library notes a recurrence only once in each second. So a command that
/// follows another at once could meet a failure and leave no trace of that.
fn outwait_the_second_of(failures: &[SavedFailure]) {
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
    let second = |saved: &SavedFailure| {
        let time = humantime::parse_rfc3339(saved.record.last_time.as_ref()?).ok()?;
        Some(time.duration_since(UNIX_EPOCH).ok()?.as_secs())
    };
    if failures.iter().any(|saved| second(saved) == Some(now.as_secs())) {
        std::thread::sleep(Duration::from_secs(now.as_secs() + 1) - now);
    }
}

impl FolderWatch {
    pub fn begin(environment: &mut Environment) -> Result<Self> {
        let mark = (!environment.mentions("RUN_ID")).then(new_mark);
        if let Some(mark) = &mark {
            environment.set("RUN_ID", mark);
        }
        let settings = environment.settings();
        let sections = settings.sections();
        let folders = sections.iter().chain([&settings]).filter_map(|it| it.fail_dump_path());
        let failure_folders = folders.map(Path::to_owned).collect();
        let (before, cut_short) = Default::default();
        let mut watch = Self {
            started: SystemTime::now(),
            base: environment.base(),
            failure_folders,
            mark,
            before,
            cut_short,
        };
        if watch.mark.is_none() {
            let runs = watch.runs(&mut Warnings::default())?;
            let Failures { failures, in_flight, .. } = watch.failures(&mut Warnings::default())?;
            outwait_the_second_of(&failures);
            watch.before.extend(runs.iter().map(|run| (run.path(), None)));
            watch.before.extend(failures.into_iter().map(|it| (it.folder, it.record.last_time)));
            watch.before.extend(in_flight.into_iter().map(|it| (it.stage_file, None)));
        }
        Ok(watch)
    }

    fn runs(&self, warnings: &mut Warnings) -> Result<Vec<RunFiles>> {
        let mut runs = Vec::new();
        for base in readable(std::slice::from_ref(&self.base), Path::new("")) {
            runs.extend(paths::runs_in(&base, warnings)?);
        }
        Ok(runs)
    }

    fn failures(&self, warnings: &mut Warnings) -> Result<Failures> {
        let mut all = Failures::default();
        for folder in readable(&self.failure_folders, Path::new(names::FALLBACK_FAILURES)) {
            let found = Failures::open(&folder, warnings)?;
            all.failures.extend(found.failures);
            all.in_flight.extend(found.in_flight);
        }
        Ok(all)
    }

    fn made(&self, path: &Path, id: Option<&String>) -> bool {
        self.mark.as_ref().map_or_else(|| !self.before.contains_key(path), |mark| id == Some(mark))
    }

    fn began(&self, compile: &InFlight) -> bool {
        self.made(&compile.stage_file, compile.record.run_id.as_ref())
    }

    fn met(&self, SavedFailure { folder, record, .. }: &SavedFailure) -> bool {
        let has_recurred = match &self.mark {
            Some(_) => record.last_run_id == self.mark,
            None => self.before.get(folder) != Some(&record.last_time),
        };
        has_recurred || self.made(folder, record.run_id.as_ref())
    }

    /// Notes what is being compiled, for a command that is about to be ended. Afterwards those
    /// compiles look just like any that crashed earlier.
    pub fn last_look(&mut self) {
        // The same trouble will be met and reported by `finish`.
        let found = self.failures(&mut Warnings::default()).unwrap_or_default();
        let live = found.in_flight.into_iter().filter(|it| it.state == InFlightState::Running);
        self.cut_short = live.map(|compile| (compile.stage_file, compile.running_ns)).collect();
    }

    pub fn finish(self) -> Result<WrittenFiles> {
        let (mut runs, mut warnings) = (Vec::new(), Warnings::default());
        for run in self.runs(&mut warnings)? {
            if self.made(&run.path(), run.record.settings.get("RUN_ID")) {
                runs.extend(warnings.unless_damaged(run.load())?);
            }
        }
        let mut found = self.failures(&mut warnings)?;
        found.failures.retain(|saved| self.met(saved));
        found.in_flight.retain(|compile| self.began(compile));
        let mut crashes = Vec::new();
        for folder in readable(&self.failure_folders, Path::new(names::FALLBACK_FAILURES)) {
            let is_new = |crash: &SavedCrash| {
                humantime::parse_rfc3339(&crash.record.time).is_ok_and(|time| time >= self.started)
            };
            crashes.extend(
                crashes_in(&folder, &mut warnings)?.into_iter().filter(is_new).map(|it| it.folder),
            );
        }
        Ok(WrittenFiles {
            runs,
            kept: found.into_shaders(),
            crashes,
            cut_short: self.cut_short,
            warnings,
        })
    }
}

/// Those that exist of `folders`, and of the one that stands in when they cannot be written.
fn readable(folders: &[PathBuf], under_fallback: &Path) -> BTreeSet<PathBuf> {
    let temp = Some(machine::temp_fallback()).filter(|temp| machine::is_private(temp));
    let all = folders.iter().cloned().chain(temp.map(|temp| temp.join(under_fallback)));
    all.filter(|folder| folder.read_dir().is_ok()).collect()
}
