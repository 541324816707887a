//! The runs of one command. It may start several processes, and each writes a run of its own.

use super::run::{Progress, Run, RunFiles};
use anyhow::Result;

/// Runs with one `RUN_ID`, or one run that has none.
pub struct Job {
    /// Never empty, and oldest first.
    runs: Vec<RunFiles>,
}

impl From<RunFiles> for Job {
    fn from(run: RunFiles) -> Self {
        Self { runs: vec![run] }
    }
}

fn are_of_one_job(a: &RunFiles, b: &RunFiles) -> bool {
    a.run_id().is_some() && a.run_id() == b.run_id()
}

/// What to say when only the last of `runs` is read.
pub fn only_newest(runs: &[RunFiles]) -> Option<String> {
    let (newest, older) = runs.split_last().filter(|(_, older)| !older.is_empty())?;
    let of_its_job = match older.iter().filter(|run| are_of_one_job(run, newest)).count() {
        0 => String::new(),
        count => format!(", and not {count} more of the same job"),
    };
    Some(format!(
        "took the newest of {} runs, {}{of_its_job}; `shaderdump list --runs` names them",
        runs.len(),
        newest.path().display()
    ))
}

impl Job {
    /// Takes the last of `runs` out of them, with all that have its `RUN_ID`.
    pub fn take_newest(runs: &mut Vec<RunFiles>) -> Option<Self> {
        let newest = runs.pop()?;
        let mut job = Vec::from_iter(runs.extract_if(.., |run| are_of_one_job(run, &newest)));
        job.push(newest);
        Some(Self { runs: job })
    }

    pub fn runs(&self) -> &[RunFiles] {
        &self.runs
    }

    pub fn newest(&self) -> &RunFiles {
        &self.runs[self.runs.len() - 1]
    }

    /// Which runs were taken, unless there was no choice. `others` were there too.
    pub fn choice(&self, others: &[RunFiles]) -> Option<String> {
        let (count, newest) = (self.runs.len(), self.newest());
        if count == 1 {
            return only_newest(&[others, &self.runs].concat());
        }
        let rest = match others.len() {
            0 => String::new(),
            more => format!(", and left out {more} of other jobs"),
        };
        Some(format!(
            "took the {count} runs with RUN_ID={} together, up to {}{rest}",
            newest.run_id().unwrap_or_default(),
            newest.path().display()
        ))
    }

    pub fn load(self, progress: Progress<'_>) -> Result<Vec<Run>> {
        self.runs.into_iter().map(|run| run.load_with(progress)).collect()
    }
}
