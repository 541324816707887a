//! Finds the one compile that a SHADER on the command line names, for `show` and `log`.

use crate::read::failures::is_stage_file;
use crate::{Job, JobFiles, Progress, Shader, Status, Warnings, paths, select};
use anyhow::{Context, Result};
use shaderdump_format::names::FAILURE_RECORD;
use std::path::Path;

/// The arguments that name one compile.
pub struct Lookup<'a> {
    /// The RUN that was given, if any.
    pub run: Option<&'a Path>,
    /// The SHADER as it was typed: a name, a pattern or a path.
    pub shader: &'a str,
    pub progress: Progress<'a>,
}

impl Lookup<'_> {
    /// Finds the compile. The path of a failure or of a shader's folder stands for itself. Any
    /// other SHADER is sought in the newest job, and then among the failures of any job.
    ///
    /// If `will_do` rejects the compile in the run, a failure of that shader is preferred. If there
    /// is none, the rejected compile is returned all the same.
    pub fn find(
        &self,
        will_do: impl Fn(&Shader) -> bool,
        warnings: &mut Warnings,
    ) -> Result<Shader> {
        if let Some(shader) = self.by_path(warnings)? {
            return Ok(shader);
        }

        let mut others = JobFiles::find(self.run, warnings)?;
        let (mut run, mut choice) = (None, None);
        if let Some(job) = others.pop() {
            choice = job.choice_warning(&others);
            run = Some(job.load(self.run, self.progress, warnings)?);
        }
        let (mut from_run, mut error) = (None, None);
        if let Some(run) = &run {
            match self.among(run) {
                Ok(chosen) => from_run = Some(select::one(&chosen, self.shader, warnings)?),
                Err(not_found) => error = Some(not_found),
            }
        }
        // A file that is no shader's name is shown as it is, so the choice of run does not matter.
        if from_run.is_some() || !Path::new(self.shader).is_file() {
            warnings.extend(choice);
        }
        if let Some(run) = &run {
            warn_of_gaps(run, from_run, warnings);
        }
        if let Some(shader) = from_run
            && will_do(shader)
        {
            return Ok(shader.clone());
        }

        if let Some(failures) = Job::of_failures(self.run, warnings)? {
            match self.among(&failures) {
                Ok(chosen) => {
                    if let (Some(run), None) = (&run, from_run) {
                        let (run, typed) = (&run.path, self.shader);
                        warnings.push(format!(
                            "{} has no shader `{typed}`; this one is among the failures, and may be older",
                            run.display()
                        ));
                    }
                    return select::one(&chosen, self.shader, warnings).cloned();
                }
                Err(not_found) => error = error.or(Some(not_found)),
            }
        }
        match from_run {
            Some(shader) => Ok(shader.clone()),
            None => Err(error.unwrap_or_else(|| paths::no_run(self.run))),
        }
    }

    fn among<'a>(&self, job: &'a Job) -> Result<Vec<&'a Shader>> {
        select::shaders(&job.shaders, &[self.shader])
            .with_context(|| job.path.display().to_string())
    }

    /// Returns `None` unless SHADER is the path of a failure, of a `.stage` file, or of a shader's
    /// folder in a run.
    fn by_path(&self, warnings: &mut Warnings) -> Result<Option<Shader>> {
        let path = Path::new(self.shader);
        if path.join(FAILURE_RECORD).is_file() || (is_stage_file(path) && path.is_file()) {
            let found = Job::of_failures(Some(path), warnings)?;
            let shader = found.and_then(|found| found.shaders.into_iter().next());
            return shader
                .with_context(|| format!("{} holds no compile", path.display()))
                .map(Some);
        }
        if self.run.is_none() && path.is_dir() {
            for files in paths::runs_here(&path.join(".."), warnings)?.into_iter().rev() {
                let run = JobFiles::from(files).load(None, self.progress, warnings)?;
                if let Ok(chosen) = self.among(&run) {
                    let shader = select::one(&chosen, self.shader, warnings)?;
                    warn_of_gaps(&run, Some(shader), warnings);
                    return Ok(Some(shader.clone()));
                }
            }
        }
        Ok(None)
    }
}

/// Warns if the shader's passes were only believed, and if the budget may be why the shader, or the end
/// of its compile, is missing.
fn warn_of_gaps(run: &Job, found: Option<&Shader>, warnings: &mut Warnings) {
    warnings.extend(found.and_then(|shader| run.beliefs_about(shader)));
    if run.lacks_records() && found.is_none_or(|shader| shader.status != Status::Ok) {
        warnings.extend(run.shortfalls());
    }
}
