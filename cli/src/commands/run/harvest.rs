//! Tells what one command wrote from what else is in the same folders.

use crate::experiment::launch::Environment;
use crate::store::failures::{Failures, InFlight, SavedFailure};
use crate::store::{Run, RunFiles, Warnings, place};
use crate::term;
use anyhow::Result;
use shaderdump::format::layout;
use std::collections::HashSet;
use std::path::PathBuf;

pub struct Harvest {
    pub runs: Vec<Run>,
    pub saved: Vec<SavedFailure>,
    pub in_flight: Vec<InFlight>,
}

pub struct Watch {
    bases: Vec<PathBuf>,
    failure_folders: Vec<PathBuf>,
    before: HashSet<PathBuf>,
    /// The `RUN_ID` of this command's runs and failures. `None` if the user set their own.
    mark: Option<String>,
}

impl Watch {
    pub fn begin(environment: &mut Environment) -> Result<Self> {
        // Child processes inherit it, and commands that run at the same time do not.
        let mark =
            (!environment.mentions("RUN_ID")?).then(|| format!("run-{}", std::process::id()));
        if let Some(mark) = &mark {
            environment.set("RUN_ID", mark);
        }
        let mut watch = Self {
            bases: vec![environment.base()?],
            failure_folders: Vec::from_iter(environment.folder("FAIL_DUMP_PATH")?),
            before: HashSet::new(),
            mark,
        };
        let (runs, found) = watch.look()?;
        watch.before.extend(runs.iter().map(RunFiles::path));
        watch.before.extend(found.failures.into_iter().map(|saved| saved.folder));
        watch.before.extend(found.in_flight.into_iter().map(|compile| compile.stage_file));
        Ok(watch)
    }

    /// What is in the folders, and in those that stand in when they cannot be written.
    fn look(&self) -> Result<(Vec<RunFiles>, Failures)> {
        let temp = Some(layout::temp_fallback()).filter(|temp| layout::is_private(temp));
        let existing = |folders: &[PathBuf], fallback: Option<PathBuf>| {
            let mut folders: Vec<_> = folders.iter().cloned().chain(fallback).collect();
            folders.dedup();
            folders.into_iter().filter(|folder| folder.read_dir().is_ok())
        };
        let mut warnings = Warnings::default();
        let (mut runs, mut all) = (Vec::new(), Failures::default());
        for base in existing(&self.bases, temp.clone()) {
            runs.extend(place::runs_in(&base, &mut warnings)?);
        }
        for folder in
            existing(&self.failure_folders, temp.map(|temp| temp.join(layout::FALLBACK_FAILURES)))
        {
            let found = Failures::open(&folder, &mut warnings)?;
            all.failures.extend(found.failures);
            all.in_flight.extend(found.in_flight);
        }
        warnings.iter().for_each(term::warn);
        Ok((runs, all))
    }

    pub fn finish(self) -> Result<Harvest> {
        let (runs, found) = self.look()?;
        let is_ours = |path: &PathBuf, id: Option<&String>| {
            !self.before.contains(path) && (self.mark.is_none() || id == self.mark.as_ref())
        };
        let ours =
            runs.into_iter().filter(|run| is_ours(&run.path(), run.record.settings.get("RUN_ID")));
        let (mut runs, mut warnings) = (Vec::new(), Warnings::default());
        for run in ours {
            runs.extend(warnings.unless_damaged(run.load())?);
        }
        warnings.iter().for_each(term::warn);
        let (mut saved, mut in_flight) = (found.failures, found.in_flight);
        saved.retain(|saved| is_ours(&saved.folder, saved.record.run_id.as_ref()));
        in_flight.retain(|compile| is_ours(&compile.stage_file, compile.record.run_id.as_ref()));
        Ok(Harvest { runs, saved, in_flight })
    }
}
