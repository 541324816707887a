//! [`Job`], all that one command left behind. Every subcommand and page reads a job whole.
//!
//! No single file tells what happened. Take `shaderdump run -- make`, with `SHADERS=blur`, where one
//! compiler fails on `sky` and another segfaults in `blur`:
//!
//! ```text
//! job-run-7-….json                make exits with 2
//! cc_101/index.jsonl              blur began, and its passes up to cse:1 ended
//! failures/running-blur-….stage   blur was in dce:1 when its process died
//! failures/fail-sky-…/            sky failed; it is in no index, since it was not chosen
//! ```
//!
//! The job has two shaders, one crashed and one failed, and its ending is that a process died. The
//! failure folder may hold older failures too, which are not the job's.
//!
//! [`JobFiles`] chooses the records that belong together, `join` puts their compiles into one list,
//! and this file answers what is known of the whole. A failure folder by itself is a job with no
//! command and no run, of which only the failures are known.

use crate::gpu_crash::{SavedCrash, crash_summary, crashes_in};
use crate::model::shader::belief_warning;
use crate::read::failures::is_stage_file;
use crate::read::job_files::JobFiles;
use crate::{
    ExitLine, Failures, JobEnding, ProcessState, Progress, RecordedCommand, Run, Shader, Warnings,
    paths,
};
use anyhow::Result;
use shaderdump_format::job::Ending;
use shaderdump_format::text::counted;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

#[derive(Default)]
pub struct Job {
    /// The path by which a user names this job on the command line.
    pub path: PathBuf,
    pub commands: Vec<RecordedCommand>,
    /// Oldest first. Their shaders have been moved into `shaders`.
    pub runs: Vec<Run>,
    /// Each compile once, whether an index or a failure folder has it, or both.
    pub shaders: Vec<Shader>,
    pub gpu_crashes: Vec<SavedCrash>,
    /// How many of the runs and failures that `commands` recorded were not found.
    pub lost: usize,
}

impl Job {
    /// Opens the newest job in `path`, or else the failures there. With no `path`, looks in the
    /// default folders.
    pub fn open(
        path: Option<&Path>,
        progress: Progress<'_>,
        warnings: &mut Warnings,
    ) -> Result<Self> {
        let mut jobs = JobFiles::find(path, warnings)?;
        let Some(newest) = jobs.pop() else {
            return Self::of_failures(path, warnings)?.ok_or_else(|| paths::no_run(path));
        };
        warnings.extend(newest.choice_warning(&jobs));
        newest.load(path, progress, warnings)
    }

    /// Opens the failures and GPU crashes in `path`, or in the default folders, whichever jobs left
    /// them. Returns `None` if there are none.
    pub fn of_failures(path: Option<&Path>, warnings: &mut Warnings) -> Result<Option<Self>> {
        let mut job: Option<Self> = None;
        for path in paths::failure_folders_of_run(path) {
            if !path.is_dir() && !is_stage_file(&path) {
                continue;
            }
            let shaders = Failures::open(&path, warnings)?.into_shaders();
            let crashes = if path.is_dir() { crashes_in(&path, warnings)? } else { Vec::new() };
            if !shaders.is_empty() || !crashes.is_empty() {
                let job = job.get_or_insert(Self { path, ..Self::default() });
                job.shaders.extend(shaders);
                job.gpu_crashes.extend(crashes);
            }
        }
        Ok(job)
    }

    /// Whether the job has no index, so that a shader which compiled left no trace.
    pub fn holds_only_failures(&self) -> bool {
        self.runs.is_empty()
    }

    pub fn ending(&self) -> JobEnding {
        let seen = Vec::from_iter(self.commands.iter().filter_map(|it| it.record.ending));
        if let Some(death) = seen.iter().find(|ending| ending.is_death()) {
            return JobEnding::Died(Some(death.through_a_shell()));
        }
        if self.commands.is_empty() && self.runs.is_empty() {
            return JobEnding::Unknown;
        }
        if self.shaders.iter().any(Shader::has_crashed) {
            return JobEnding::Died(None);
        }
        // The process that wrote an imported run was not the compiler.
        if self.shaders.iter().any(|shader| shader.is_imported) {
            return JobEnding::Unknown;
        }
        // A command may be a script that hides the death of a compiler, so each run needs evidence.
        let was_seen = |run: &Run| {
            let pid = Some(run.files.record.host.pid);
            self.commands.iter().any(|command| command.record.pid == pid)
        };
        let mut ending = JobEnding::Exited(
            seen.iter().map(|ending| Ending::code(*ending)).max_by_key(|code| *code != 0),
        );
        for run in self.runs.iter().filter(|run| !was_seen(run)) {
            match (run.exit_line, run.process_state) {
                (ExitLine::Present, _) => {}
                (ExitLine::Missing, ProcessState::Gone) => return JobEnding::ExitMissing,
                _ => ending = JobEnding::Unknown,
            }
        }
        // A bad exit code says more than this doubt does.
        if !ending.is_bad() && self.commands.iter().any(|it| it.record.reports_death) {
            return JobEnding::ExitMissing;
        }
        if seen.len() < self.commands.len() { JobEnding::Unknown } else { ending }
    }

    /// A sentence on how the job ended, if that is bad or doubtful.
    pub fn bad_ending(&self) -> Option<String> {
        let ending = self.ending();
        if !ending.is_bad() && ending != JobEnding::ExitMissing {
            return None;
        }
        Some(self.ending_in_words())
    }

    /// The [`ending`](Self::ending), followed by the message with which the command died.
    pub fn ending_in_words(&self) -> String {
        let ending = self.ending();
        self.crash_message().map_or(ending.to_string(), |message| format!("{ending}: {message}"))
    }

    pub(crate) fn crash_message(&self) -> Option<&str> {
        self.commands.iter().find_map(|it| it.record.crash_message.as_deref())
    }

    /// The [`bad_ending`](Self::bad_ending), unless that is what a compiler does if a shader fails.
    pub fn unexplained_ending(&self) -> Option<String> {
        let is_explained = matches!(self.ending(), JobEnding::Exited(_))
            && self.shaders.iter().any(|shader| shader.failure.is_some());
        if is_explained { None } else { self.bad_ending() }
    }

    /// The end of what a command wrote to stderr, if that command did not end well.
    pub fn last_words(&self) -> Option<&str> {
        let mut records = self.commands.iter().map(|command| &command.record);
        let failed = records.rfind(|record| record.ending.is_some_and(|it| !it.is_good()))?;
        Some(failed.stderr.trim_end()).filter(|text| !text.is_empty())
    }

    /// A sentence for each thing that went wrong with the job as a whole, the worst first.
    pub fn troubles(&self) -> Vec<String> {
        let lost = self.gpu_crashes.iter().map(|crash| {
            format!("a GPU device was lost. {}", crash_summary(crash).trim_end_matches('.'))
        });
        lost.chain(self.unexplained_ending()).collect()
    }

    /// Whether the budget of any of the runs ran out, or files of the job are gone.
    pub fn lacks_records(&self) -> bool {
        self.lost > 0 || self.runs.iter().any(|run| run.is_cut)
    }

    /// A warning for each reason why compiles, or the ends of compiles, may not be on record.
    pub fn shortfalls(&self) -> Vec<String> {
        let why_open = |state| match state {
            ProcessState::Alive => Some("is still running"),
            ProcessState::Unknown => Some("may still be running elsewhere"),
            ProcessState::Gone | ProcessState::ProbablyGone => None,
        };
        let mut found = Vec::new();
        for run in &self.runs {
            let cut = "stopped recording at its budget; raise MAX_BYTES";
            let why = if run.is_cut { Some(cut) } else { why_open(run.process_state) };
            found.extend(why.map(|why| format!("{} {why}", run.files.path().display())));
        }
        if found.is_empty() {
            for command in &self.commands {
                let why = why_open(command.recorder_state());
                found.extend(why.map(|why| format!("{} {why}", command.path.display())));
            }
        }
        found.extend(self.losses());
        found
    }

    /// A warning if files of the job are gone.
    pub fn losses(&self) -> Option<String> {
        let (path, lost) = (self.path.display(), counted(self.lost, "record"));
        (self.lost > 0)
            .then(|| format!("{path} lacks {lost} of runs or failures that its command left"))
    }

    /// The values of `SHADERS` that made the runs record only some shaders.
    pub(crate) fn filters(&self) -> BTreeSet<&String> {
        self.runs.iter().filter_map(|run| run.files.record.settings.get("SHADERS")).collect()
    }

    /// A warning if passes were only believed to have changed nothing.
    pub fn beliefs(&self) -> Option<String> {
        belief_warning(&self.shaders, self.runs.iter().any(Run::trusts_progress))
    }

    /// The same, for one of the job's shaders.
    pub(super) fn beliefs_about(&self, shader: &Shader) -> Option<String> {
        let trusts = shader.run.is_some_and(|run| self.runs[run].trusts_progress());
        if trusts { belief_warning(std::slice::from_ref(shader), true) } else { None }
    }

    /// All that a reader must know before taking the job's shaders for the whole truth.
    pub fn caveats(&self) -> Vec<String> {
        let (path, mut caveats) = (self.path.display(), self.shortfalls());
        if self.ending().may_have_died() {
            caveats.extend(self.bad_ending().map(|ending| format!("in {path}, {ending}")));
        }
        for crash in &self.gpu_crashes {
            let folder = crash.folder.display();
            caveats.push(format!(
                "in {path}, a GPU device was lost; `shaderdump crash` explains {folder}"
            ));
        }
        for list in self.filters() {
            caveats.push(format!("{path} holds only the shaders that SHADERS={list} chose"));
        }
        caveats.extend(self.beliefs().map(|warning| format!("in {path}, {warning}")));
        caveats
    }

    /// A warning if the job holds failures that happened again after they were saved.
    pub fn recurrences(&self) -> Option<String> {
        let count = self.shaders.iter().filter(|shader| shader.has_recurred()).count();
        if count == 0 {
            return None;
        }
        Some(format!(
            "{count} of the failures in {} recurred, and their IR and passes are from the first \
             time; save into an empty folder to compare the latest",
            self.path.display()
        ))
    }
}
