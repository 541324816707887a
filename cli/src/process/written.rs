//! Finds the runs and failures that one command wrote, in folders that other commands write to too.
//!
//! The command gets a `RUN_ID` of its own. Its child processes inherit that id, and the library writes
//! it into every run and failure. A failure that was saved before is not saved again, but its record
//! gets the id of the run in which it last recurred.
//!
//! A `RUN_ID` that the user has set may be shared by many commands, so it identifies nothing. Then
//! everything that appears or recurs while the command runs is taken to be the command's.

use super::ending::{Ending, Stopped};
use super::environment::Environment;
use anyhow::Result;
use shaderdump::internal::machine;
use shaderdump_format::SavedFailure;
use shaderdump_format::names;
use shaderdump_format::records::Death;
use shaderdump_store::gpu_crash::crashes_in;
use shaderdump_store::{
    Failures, InFlight, InFlightState, Run, RunFiles, Shader, Status, Warnings, paths,
};
use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

/// What one command wrote.
pub struct WrittenFiles {
    pub runs: Vec<Run>,
    /// The failures that the command saved or met again, and its compiles that did not end.
    pub failures: Vec<Shader>,
    /// The `.stage` file of each compile that was under way when we ended the command, with the
    /// nanoseconds that the compile had run, if those are known.
    pub cut_short: HashMap<PathBuf, Option<u64>>,
    /// The folders of the GPU crashes since the command started.
    pub gpu_crashes: Vec<PathBuf>,
    pub warnings: Warnings,
}

impl WrittenFiles {
    /// Adds the signal or the time-out to the record of each compile that it ended. A process cannot
    /// record its own death. We see a signal only for our direct child, which has the id `pid`.
    pub fn record_deaths(&mut self, stopped: Stopped, pid: u32) {
        for compile in self.failures.iter().filter_map(Shader::in_flight) {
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

    /// Each compile that did not end well, once.
    ///
    /// Both sources are needed. `failures` also has the shaders that were not chosen for dumping, and
    /// `runs` also has the shaders for which the failure folder had no room.
    pub fn not_compiled(&self) -> Vec<&Shader> {
        let mut shaders = Vec::from_iter(&self.failures);
        for run in &self.runs {
            shaders.extend(run.shaders.iter().filter(|shader| match shader.status {
                Status::Ok => false,
                Status::Failed => true,
                // The budget may have cut a good end out of the index.
                _ => !run.is_cut,
            }));
        }
        let mut seen = HashSet::new();
        shaders.retain(|&shader| {
            let stage = shader.failure.as_ref().map(|error| (&error.step.name, &error.step.part));
            seen.insert((&shader.name, shader.hash, stage))
        });
        shaders
    }
}

/// Begins before a command starts, and gives the [`WrittenFiles`] once the command has ended.
pub struct FolderWatch {
    started: SystemTime,
    base: PathBuf,
    failure_folders: Vec<PathBuf>,
    /// The `RUN_ID` that we gave the command. `None` if the user set their own.
    run_id: Option<String>,
    /// Without a `run_id`: the runs, failures and `.stage` files that were there at the start. A
    /// failure has the time at which it had last recurred.
    before: HashMap<PathBuf, Option<String>>,
    /// See [`WrittenFiles::cut_short`].
    cut_short: HashMap<PathBuf, Option<u64>>,
}

impl FolderWatch {
    /// Adds a `RUN_ID` to `environment`, unless the user has set one.
    pub fn begin(environment: &mut Environment) -> Result<Self> {
        let mut run_id = None;
        if !environment.mentions("RUN_ID") {
            // The time is needed in containers, where every command may get the same pid.
            let id = format!("run-{}-{:x}", std::process::id(), since_epoch().as_nanos());
            environment.set("RUN_ID", &id);
            run_id = Some(id);
        }
        let settings = environment.settings();
        let sections = settings.sections();
        let folders = sections.iter().chain([&settings]).filter_map(|it| it.fail_dump_path());
        let mut watch = Self {
            started: SystemTime::now(),
            base: environment.base(),
            failure_folders: folders.map(Path::to_owned).collect(),
            run_id,
            before: HashMap::new(),
            cut_short: HashMap::new(),
        };
        if watch.run_id.is_none() {
            let runs = watch.runs(&mut Warnings::default())?;
            let Failures { failures, in_flight, .. } = watch.failures(&mut Warnings::default())?;
            wait_until_recurrences_show(&failures);
            watch.before.extend(runs.iter().map(|run| (run.path(), None)));
            watch.before.extend(failures.into_iter().map(|it| (it.folder, it.record.last_time)));
            watch.before.extend(in_flight.into_iter().map(|it| (it.stage_file, None)));
        }
        Ok(watch)
    }

    /// Notes which compiles are under way. Call this just before ending the command, because
    /// afterwards those compiles look just like any that crashed earlier.
    pub fn note_running_compiles(&mut self) {
        // `finish` will meet the same errors, and report them.
        let found = self.failures(&mut Warnings::default()).unwrap_or_default();
        let running = found.in_flight.into_iter().filter(|it| it.state == InFlightState::Running);
        self.cut_short = running.map(|compile| (compile.stage_file, compile.running_ns)).collect();
    }

    pub fn finish(self) -> Result<WrittenFiles> {
        let mut warnings = Warnings::default();
        let mut runs = Vec::new();
        for run in self.runs(&mut warnings)? {
            if self.command_made(&run.path(), run.record.settings.get("RUN_ID"))
                && let Some(run) = warnings.unless_damaged(run.load())?
            {
                runs.push(run);
            }
        }
        let mut found = self.failures(&mut warnings)?;
        found.failures.retain(|saved| self.command_met(saved));
        found.in_flight.retain(|InFlight { stage_file, record, .. }| {
            self.command_made(stage_file, record.run_id.as_ref())
        });
        let mut gpu_crashes = Vec::new();
        for folder in readable(&self.failure_folders, Path::new(names::FALLBACK_FAILURES)) {
            for crash in crashes_in(&folder, &mut warnings)? {
                let time = humantime::parse_rfc3339(&crash.record.time);
                if time.is_ok_and(|time| time >= self.started) {
                    gpu_crashes.push(crash.folder);
                }
            }
        }
        let failures = found.into_shaders();
        Ok(WrittenFiles { runs, failures, cut_short: self.cut_short, gpu_crashes, warnings })
    }

    /// The runs of any command in the watched folders.
    fn runs(&self, warnings: &mut Warnings) -> Result<Vec<RunFiles>> {
        let mut runs = Vec::new();
        for base in readable(std::slice::from_ref(&self.base), Path::new("")) {
            runs.extend(paths::runs_in(&base, warnings)?);
        }
        Ok(runs)
    }

    /// The failures of any command in the watched folders.
    fn failures(&self, warnings: &mut Warnings) -> Result<Failures> {
        let mut all = Failures::default();
        for folder in readable(&self.failure_folders, Path::new(names::FALLBACK_FAILURES)) {
            let found = Failures::open(&folder, warnings)?;
            all.failures.extend(found.failures);
            all.in_flight.extend(found.in_flight);
        }
        Ok(all)
    }

    /// Whether the command made `path`, whose record holds `recorded_id`.
    fn command_made(&self, path: &Path, recorded_id: Option<&String>) -> bool {
        match &self.run_id {
            Some(run_id) => recorded_id == Some(run_id),
            None => !self.before.contains_key(path),
        }
    }

    /// Whether the command saved this failure, or ran into it again.
    fn command_met(&self, SavedFailure { folder, record, .. }: &SavedFailure) -> bool {
        let has_recurred = match &self.run_id {
            Some(_) => record.last_run_id == self.run_id,
            None => self.before.get(folder) != Some(&record.last_time),
        };
        has_recurred || self.command_made(folder, record.run_id.as_ref())
    }
}

fn since_epoch() -> Duration {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default()
}

/// Sleeps until the next second, if one of `failures` recurred in this second.
///
/// Under one `RUN_ID` the library records a recurrence only once in each second. Without the wait, a
/// command that follows another at once could meet a failure and leave no sign of that.
fn wait_until_recurrences_show(failures: &[SavedFailure]) {
    let now = since_epoch();
    let last_second = |saved: &SavedFailure| {
        let time = humantime::parse_rfc3339(saved.record.last_time.as_ref()?).ok()?;
        Some(time.duration_since(UNIX_EPOCH).ok()?.as_secs())
    };
    if failures.iter().any(|saved| last_second(saved) == Some(now.as_secs())) {
        std::thread::sleep(Duration::from_secs(now.as_secs() + 1) - now);
    }
}

/// Those of `folders` that can be read. The library writes to a private temporary folder when it
/// cannot write to `folders`, so the subfolder `in_fallback` of that one counts too.
fn readable(folders: &[PathBuf], in_fallback: &Path) -> BTreeSet<PathBuf> {
    let mut all = BTreeSet::from_iter(folders.iter().cloned());
    let fallback = machine::temp_fallback();
    if machine::is_private(&fallback) {
        all.insert(fallback.join(in_fallback));
    }
    all.retain(|folder| folder.read_dir().is_ok());
    all
}
