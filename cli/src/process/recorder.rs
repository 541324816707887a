//! Keeps the record of a command's job: how the command ended, and which runs and failures it wrote
//! into folders that other commands write to too.
//!
//! The command gets a `RUN_ID` of its own. Its child processes inherit that id, and the library writes
//! it into every run and failure. A failure that was saved before is not saved again, but its record
//! gets the id of the run in which it last recurred.
//!
//! A `RUN_ID` that the user has set may be shared by many commands, so it identifies nothing. Then
//! everything that appears or recurs while the command runs is taken to be the command's.

use super::attached::Observed;
use super::command::CommandLine;
use super::ending::{Ending, Stopped};
use super::environment::Environment;
use anyhow::Result;
use shaderdump::internal::machine;
use shaderdump_format::job::{CommandRecord, GENERATED_ID_PREFIX};
use shaderdump_format::records::Death;
use shaderdump_format::text::{MASK, mask_secrets};
use shaderdump_format::{SavedFailure, names};
use shaderdump_store::gpu_crash::crashes_in;
use shaderdump_store::{
    ExitLine, Failures, InFlight, InFlightState, Job, JobFiles, ProcessState, RecordedCommand, Run,
    RunFiles, Shader, Warnings, paths,
};
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

/// How many lines of stderr a record keeps, and how many characters of each.
const KEPT_LINES: usize = 40;
const KEPT_LINE_CHARS: usize = 500;

/// What one command did.
pub struct RecordedJob {
    pub job: Job,
    /// What it has left in the failure folders.
    pub failures: Vec<Shader>,
    /// The `.stage` file of each compile that was under way when we ended the command.
    pub cut_short: HashMap<PathBuf, CutShort>,
}

/// The times of a compile when we ended it, as far as they are known.
#[derive(Clone, Copy)]
pub struct CutShort {
    pub running_ns: Option<u64>,
    /// See [`InFlight::stalled_ns`].
    stalled_ns: Option<u64>,
}

/// A command that left no run and no failure.
pub struct Silence<'a> {
    pub record: &'a CommandRecord,
    pub pid: u32,
    /// What it printed, without what looks secret.
    pub output: &'a str,
}

/// Whether `command_line` starts with the program `timeout`, and that has ended the rest.
pub fn is_of_timeout_program(ending: Ending, command_line: &[String]) -> bool {
    ending == Ending::Exit(124)
        && command_line.first().is_some_and(|it| Path::new(it).ends_with("timeout"))
}

/// Begins before a command starts, and gives the [`RecordedJob`] once the command has ended.
pub struct JobRecorder {
    command: RecordedCommand,
    started: SystemTime,
    /// The values among the command's arguments that look secret. The command may print them.
    secrets: Vec<String>,
    base: PathBuf,
    failure_folders: Vec<PathBuf>,
    /// The `RUN_ID` that we gave the command. `None` if the user set their own.
    run_id: Option<String>,
    /// Without a `run_id`: the runs, failures and `.stage` files that were there at the start. A
    /// failure has the time at which it had last recurred.
    before: HashMap<PathBuf, Option<String>>,
    /// See [`RecordedJob::cut_short`].
    cut_short: HashMap<PathBuf, CutShort>,
}

impl JobRecorder {
    /// Adds a `RUN_ID` to `environment`, unless the user has set one, and saves a first record. So even
    /// if we are killed, no older job is taken for this one.
    ///
    /// A `launcher` is one of many that run at once. It always has an id of its own, and saves no first record.
    pub fn begin(
        command: &CommandLine,
        environment: &mut Environment,
        launcher: bool,
    ) -> Result<Self> {
        let (pid, started, mut run_id) = (std::process::id(), SystemTime::now(), None);
        if launcher || !environment.settings().typed().contains_key("RUN_ID") {
            // The time is needed in containers, where every command may get the same pid.
            let id = format!("{GENERATED_ID_PREFIX}{pid}-{:x}", since_epoch().as_nanos());
            environment.set("RUN_ID", &id);
            run_id = Some(id);
        }
        let (settings, base) = (environment.settings(), environment.base());
        let sections = settings.sections();
        let folders = sections.iter().chain([&settings]).filter_map(|it| it.fail_dump_path());
        let failure_folders = Vec::from_iter(folders.map(Path::to_owned));
        let record = CommandRecord {
            format: shaderdump_format::VERSION,
            run_id: settings.typed().get("RUN_ID").cloned().unwrap_or_default(),
            started: humantime::format_rfc3339_micros(started).to_string(),
            command_line: mask_secrets(command.words()),
            working_folder: std::env::current_dir().unwrap_or_default().display().to_string(),
            recorder_pid: pid,
            pid_space: machine::current_pid_space(),
            failure_folders: recorded_folders(&failure_folders, &base),
            ..CommandRecord::default()
        };
        let mut watch = Self {
            command: RecordedCommand::new(&base, record),
            started,
            secrets: secrets_in(&command.words()),
            base,
            failure_folders,
            run_id,
            before: HashMap::new(),
            cut_short: HashMap::new(),
        };
        if !launcher {
            // `finish` will meet the same error, and report it.
            _ = watch.command.save();
        }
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
        for compile in running {
            let times =
                CutShort { running_ns: compile.running_ns, stalled_ns: compile.stalled_ns() };
            self.cut_short.insert(compile.stage_file, times);
        }
    }

    /// Completes the record of a command that could not be started, so that no older job is taken for this one.
    pub fn give_up(mut self, code: u8, error: &str) {
        let record = &mut self.command.record;
        (record.ending, record.stderr) =
            (Some(Ending::Exit(code.into())), without(&self.secrets, error) + "\n");
        _ = self.command.save();
    }

    /// Completes the record, and reads the job. If the command left no sign of any shader, `on_silence` is
    /// called first, and may save a failure for it.
    pub fn finish(
        mut self,
        observed: &mut Observed,
        on_silence: impl FnOnce(Silence<'_>) -> Result<()>,
        warnings: &mut Warnings,
    ) -> Result<RecordedJob> {
        observed.last_words.search();
        let mut runs = self.runs(warnings)?;
        runs.retain(|run| self.command_made(&run.path(), run.record.settings.get("RUN_ID")));
        let mut found = self.failures(warnings)?;
        found.failures.retain(|saved| self.command_met(saved));
        found.in_flight.retain(|InFlight { stage_file, record, state, .. }| {
            *state != InFlightState::Running
                && self.command_made(stage_file, record.run_id.as_ref())
        });
        let mut unsaved = String::new();
        if runs.is_empty() && found.is_empty() {
            let printed = format!("{}{}", observed.stdout, observed.last_words.tail.text());
            let output = without(&self.secrets, &plain_lines(&printed).concat());
            if let Err(error) = on_silence(Silence {
                record: &self.command.record,
                pid: observed.pid,
                output: &output,
            }) {
                // A launcher prints no warning, so `list` must show this.
                unsaved = format!("the failure is not saved: {error:#}\n");
                warnings.push(unsaved.trim_end().to_owned());
            }
            found.failures = self.failures(warnings)?.failures;
            found.failures.retain(|saved| self.command_met(saved));
        }
        let mut files = JobFiles { commands: Vec::new(), runs, is_partial: false };
        let runs = files.load_runs(&|_, _| ())?;
        let dead = self.dead_processes(&found.in_flight, &runs);
        self.record_deaths(&found.in_flight, &dead, observed, warnings);

        let mut left = Vec::from_iter(found.failures.iter().map(|saved| saved.folder.clone()));
        left.extend(found.in_flight.iter().map(|compile| compile.stage_file.clone()));
        let folders = readable(&self.failure_folders, Path::new(names::FALLBACK_FAILURES));
        for folder in &folders {
            for crash in crashes_in(folder, warnings)? {
                let time = humantime::parse_rfc3339(&crash.record.time);
                if time.is_ok_and(|time| time >= self.started) {
                    left.push(crash.folder);
                }
            }
        }

        let (ending, words) = (observed.stopped.ending(), &observed.last_words);
        let record = &mut self.command.record;
        (record.ending, record.pid, record.runs) = (Some(ending), Some(observed.pid), runs.len());
        let lines = plain_lines(&words.tail.text());
        record.stderr =
            without(&self.secrets, &lines[lines.len().saturating_sub(KEPT_LINES)..].concat());
        record.stderr += &unsaved;
        if is_abort(ending) && !observed.stopped.is_cut_short() {
            record.crash_message =
                words.last_message(dead.len()).map(|it| without(&self.secrets, it));
        }
        record.reports_death = !ending.is_death() && words.tell_of_a_death();
        record.failures =
            left.iter().filter_map(|it| Some(it.file_name()?.to_str()?.into())).collect();
        record.failure_folders = recorded_folders(&folders, &self.base);
        if let Err(error) = self.command.save() {
            warnings.push(format!("how the command ended is not recorded: {error:#}"));
        }
        files.commands.push(self.command);
        let job = files.join(runs, None, warnings)?;
        Ok(RecordedJob { job, failures: found.into_shaders(), cut_short: self.cut_short })
    }

    /// The pid of each process that died by itself or may have, with the time of its last write. The
    /// earliest comes first.
    fn dead_processes(&self, compiles: &[InFlight], runs: &[Run]) -> Vec<(u32, SystemTime)> {
        let (cut, crashed): (Vec<_>, Vec<_>) =
            compiles.iter().partition(|it| self.cut_short.contains_key(&it.stage_file));
        let crashed = crashed.into_iter().map(|it| {
            (it.record.pid, it.stage_file.clone(), it.record.started.as_deref().unwrap_or_default())
        });
        let vanished = runs.iter().filter(|run| {
            (run.exit_line, run.process_state) == (ExitLine::Missing, ProcessState::Gone)
                && cut.iter().all(|it| it.record.pid != run.files.record.host.pid)
        });
        let vanished = vanished.map(|Run { files, .. }| {
            let index = files.folder.join(names::index(files.claim));
            (files.record.host.pid, index, &*files.record.started)
        });
        let mut last_writes = BTreeMap::new();
        for (pid, file, started) in crashed.chain(vanished) {
            let modified = file.metadata().and_then(|it| it.modified()).unwrap_or(UNIX_EPOCH);
            // The time of a file may be some milliseconds early.
            let time = modified.max(humantime::parse_rfc3339(started).unwrap_or(UNIX_EPOCH));
            last_writes.entry(pid).and_modify(|last| *last = time.max(*last)).or_insert(time);
        }
        let mut processes = Vec::from_iter(last_writes);
        processes.sort_by_key(|(_, last_write)| *last_write);
        processes
    }

    /// Adds to each of `compiles` what we saw of its process's death, which a process cannot record
    /// itself. We see a signal only for our direct child.
    fn record_deaths(
        &self,
        compiles: &[InFlight],
        dead: &[(u32, SystemTime)],
        observed: &Observed,
        warnings: &mut Warnings,
    ) {
        let is_cut_short = |compile: &InFlight| self.cut_short.contains_key(&compile.stage_file);
        let (pids, last_writes): (Vec<u32>, Vec<SystemTime>) = dead.iter().copied().unzip();
        let messages = HashMap::<u32, _>::from_iter(
            pids.into_iter().zip(observed.last_words.attribute(&last_writes)),
        );
        let command_line = &self.command.record.command_line;
        for compile in compiles {
            let death = match observed.stopped {
                Stopped::Ended(Ending::TimedOut) if is_cut_short(compile) => Some(Death::TimedOut),
                // A process that `timeout` did not start itself may have crashed long before.
                Stopped::Ended(ending)
                    if is_of_timeout_program(ending, command_line)
                        && compile
                            .record
                            .host
                            .as_ref()
                            .is_some_and(|host| command_line.ends_with(&host.command_line)) =>
                {
                    Some(Death::TimedOut)
                }
                Stopped::Interrupted(signal) if is_cut_short(compile) => {
                    Some(Death::Signal(signal))
                }
                Stopped::Ended(Ending::Signal(signal)) if compile.record.pid == observed.pid => {
                    Some(Death::Signal(signal))
                }
                Stopped::Ended(Ending::Exit(0)) if compile.record.pid == observed.pid => {
                    Some(Death::Exited)
                }
                _ => None,
            };
            let has_no_message =
                matches!(death, Some(Death::Signal(it)) if !is_abort(Ending::Signal(it)));
            let message = messages.get(&compile.record.pid).copied().flatten();
            let message = message.filter(|_| !has_no_message).map(|it| without(&self.secrets, it));
            let stalled_ns = self.cut_short.get(&compile.stage_file).and_then(|it| it.stalled_ns);
            if (death.is_some() || message.is_some())
                && let Err(error) = compile.note_death(death, stalled_ns, message.as_deref())
            {
                warnings.push(format!("{error:#}"));
            }
        }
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

/// See [`CommandRecord::failure_folders`].
fn recorded_folders<'a>(
    folders: impl IntoIterator<Item = &'a PathBuf>,
    base: &Path,
) -> Vec<String> {
    let recorded = |folder: &PathBuf| match folder.strip_prefix(base) {
        Ok(within) if folder != base => within.display().to_string(),
        _ => folder.display().to_string(),
    };
    folders.into_iter().map(recorded).collect()
}

/// The lines of `output` as plain text, without the library's notices and without what looks secret.
fn plain_lines(output: &str) -> Vec<String> {
    let plain = anstream::adapter::strip_str(output).to_string();
    let lines = plain.lines().filter(|line| !line.starts_with("shaderdump: "));
    Vec::from_iter(lines.map(|line| {
        // A progress line is overwritten after each carriage return.
        let shown = line.rsplit('\r').next().unwrap_or_default();
        mask_secrets([shown.chars().take(KEPT_LINE_CHARS).collect()]).concat() + "\n"
    }))
}

/// What `mask_secrets` hides of `words`. A very short value would match much else, and is left out.
fn secrets_in(words: &[String]) -> Vec<String> {
    let hidden = words.iter().zip(mask_secrets(words.to_vec())).filter_map(|(word, masked)| {
        let (before, after) = masked.split_once(MASK)?;
        Some(word.strip_prefix(before)?.strip_suffix(after)?.to_owned())
    });
    hidden.filter(|secret| secret.len() >= 4).collect()
}

fn without(secrets: &[String], text: &str) -> String {
    secrets.iter().fold(text.to_owned(), |text, secret| text.replace(secret, MASK))
}

/// Whether `ending` is how a process ends once it has printed a crash message: by `SIGABRT`, or by the
/// `SIGILL` or `SIGTRAP` of a trap instruction.
fn is_abort(ending: Ending) -> bool {
    matches!(ending.through_a_shell(), Ending::Signal(4..=6))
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
