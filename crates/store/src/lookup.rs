//! Finds the one compile that a SHADER on the command line names.

use super::collection::Collection;
use super::failures::is_stage_file;
use super::job::Job;
use super::run::{Progress, Run};
use super::shader::{Shader, Status};
use super::warnings::Warnings;
use super::{place, select, trail};
use anyhow::{Context, Result};
use shaderdump_format::names::FAILURE_RECORD;
use std::path::Path;

pub struct Lookup<'a> {
    /// The RUN that was given, if any.
    pub run: Option<&'a Path>,
    pub shader: &'a str,
    pub progress: Progress<'a>,
}

impl Lookup<'_> {
    /// A path of a failure or of a shader's folder stands for itself. Any other SHADER is sought in
    /// the run, and then among the failures, since a run holds only the shaders that were chosen.
    ///
    /// A compile in the run that `will_do` turns down is still better than none.
    pub fn find(
        &self,
        will_do: impl Fn(&Shader) -> bool,
        warnings: &mut Warnings,
    ) -> Result<Shader> {
        if let Some(shader) = self.by_path(warnings)? {
            return Ok(shader);
        }
        let mut others = place::runs(self.run, warnings)?;
        let job = Job::take_newest(&mut others);
        let choice = job.as_ref().and_then(|job| job.choice(&others));
        let run =
            job.map(|job| job.load(self.progress)).transpose()?.map(|runs| self.with_trails(runs));
        let in_run = run.as_ref().map(|run| self.among(run)).transpose();
        let from_run = match &in_run {
            Ok(Some(chosen)) => Some(select::one(chosen, self.shader, warnings)?),
            _ => None,
        };
        // A file that is no shader's name is shown as it is, whatever runs there are.
        if from_run.is_some() || !Path::new(self.shader).is_file() {
            warnings.extend(choice);
        }
        if let Some(run) = &run {
            warn_if_cut(run, from_run, warnings);
        }
        if let Some(shader) = from_run.filter(|shader| will_do(shader)) {
            return Ok(shader.clone());
        }
        let failures = Collection::of_failures(self.run, warnings)?;
        match (failures.as_ref().map(|failures| self.among(failures)), from_run) {
            (Some(Ok(chosen)), _) => {
                if let (Some(run), None) = (&run, from_run) {
                    let (run, typed) = (run.path(), self.shader);
                    warnings.push(format!(
                        "{} has no shader `{typed}`; this one is among the failures, and may be older",
                        run.display()
                    ));
                }
                select::one(&chosen, self.shader, warnings).cloned()
            }
            (_, Some(shader)) => Ok(shader.clone()),
            (in_failures, None) => {
                let error = in_run.err().or_else(|| in_failures?.err());
                Err(error.unwrap_or_else(|| place::no_run(self.run)))
            }
        }
    }

    fn with_trails(&self, mut runs: Vec<Run>) -> Collection {
        runs.iter_mut().for_each(|run| trail::join(run, self.run));
        Collection::of_runs(runs)
    }

    fn among<'a>(&self, collection: &'a Collection) -> Result<Vec<&'a Shader>> {
        select::shaders(collection.shaders(), &[self.shader])
            .with_context(|| collection.path().display().to_string())
    }

    fn by_path(&self, warnings: &mut Warnings) -> Result<Option<Shader>> {
        let path = Path::new(self.shader);
        if path.join(FAILURE_RECORD).is_file() || (is_stage_file(path) && path.is_file()) {
            let found = Collection::of_failures(Some(path), warnings)?;
            let shader = found.and_then(|found| found.shaders().first().cloned());
            return shader
                .with_context(|| format!("{} holds no compile", path.display()))
                .map(Some);
        }
        if self.run.is_none() && path.is_dir() {
            for files in place::runs_here(&path.join(".."), warnings)?.into_iter().rev() {
                let run = self.with_trails(vec![files.load_with(self.progress)?]);
                if let Ok(chosen) = self.among(&run) {
                    let shader = select::one(&chosen, self.shader, warnings)?;
                    warn_if_cut(&run, Some(shader), warnings);
                    return Ok(Some(shader.clone()));
                }
            }
        }
        Ok(None)
    }
}

/// The budget may be why a shader, or its end, is missing.
fn warn_if_cut(run: &Collection, found: Option<&Shader>, warnings: &mut Warnings) {
    if run.is_cut() && found.is_none_or(|shader| shader.status != Status::Ok) {
        warnings.extend(run.shortfalls());
    }
}
