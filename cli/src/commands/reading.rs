//! Reads runs and failure folders for a subcommand, and shows the progress and the warnings, since
//! `shaderdump_store` prints nothing.

use crate::term;
use anyhow::Result;
use shaderdump_store::{Job, JobPair, Lookup, Progress, Shader, Warnings};
use std::path::Path;

/// Calls `read` with a progress bar, and prints its warnings.
///
/// The warnings are printed even if `read` fails, since they may explain the failure. They are also
/// returned, for `--json`.
pub fn read<T>(
    read: impl FnOnce(Progress<'_>, &mut Warnings) -> Result<T>,
) -> Result<(T, Warnings)> {
    let (bar, mut warnings) = (term::progress("reading", 1), Warnings::default());
    let progress = |done, size| {
        bar.set_length(size);
        bar.set_position(done);
    };
    let result = read(&progress, &mut warnings);
    drop(bar);
    for warning in warnings.iter() {
        term::warn(warning);
    }
    Ok((result?, warnings))
}

/// Opens the job that `path` stands for, and warns if compiles may be missing.
pub fn job(path: Option<&Path>) -> Result<(Job, Warnings)> {
    read(|progress, warnings| {
        let job = Job::open(path, progress, warnings)?;
        warnings.extend(job.caveats());
        Ok(job)
    })
}

/// Opens the two sides of a comparison, and warns of what either may lack.
pub fn sides(a: &Path, b: &Path) -> Result<(JobPair, Warnings)> {
    read(|progress, warnings| {
        let sides = JobPair::open([a, b], progress, warnings)?;
        for job in &sides.jobs {
            warnings.extend(job.caveats().into_iter().chain(job.recurrences()));
            if job.holds_only_failures() && !job.shaders.is_empty() {
                warnings.push(format!(
                    "{} holds only failures, so a shader that it lacks may have compiled or not \
                     have been tried",
                    job.path.display()
                ));
            }
        }
        Ok(sides)
    })
}

/// Finds the compile that the argument `shader` names, preferring one that `is_suitable` accepts.
pub fn shader(
    run: Option<&Path>,
    shader: &str,
    is_suitable: impl Fn(&Shader) -> bool,
) -> Result<(Shader, Warnings)> {
    read(|progress, warnings| Lookup { run, shader, progress }.find(is_suitable, warnings))
}
