//! Reads runs and failure folders for a subcommand, and shows the progress and the warnings, since
//! `shaderdump_store` prints nothing.

use crate::term;
use anyhow::Result;
use shaderdump_store::{
    Collection, CollectionPair, Lookup, Progress, Shader, SideExtent, Warnings, only_newest, paths,
};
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

/// Opens the shaders that `path` stands for, and warns if compiles may be missing.
pub fn collection(path: Option<&Path>) -> Result<(Collection, Warnings)> {
    read(|progress, warnings| {
        let collection = Collection::open(path, progress, warnings)?;
        warnings.extend(
            collection.shortfalls().chain(collection.filters()).chain(collection.beliefs()),
        );
        Ok(collection)
    })
}

/// Like [`collection`], but opens the run of only one process, even if its job has more.
pub fn newest_run(path: Option<&Path>) -> Result<(Collection, Warnings)> {
    read(|progress, warnings| {
        let mut runs = paths::runs(path, warnings)?;
        warnings.extend(only_newest(&runs));
        let collection = match runs.pop() {
            Some(run) => run.load_with(progress)?.into(),
            None => Collection::of_failures(path, warnings)?.ok_or_else(|| paths::no_run(path))?,
        };
        warnings.extend(collection.shortfalls().chain(collection.beliefs()));
        Ok(collection)
    })
}

/// Opens the two sides of a comparison, and warns of what either may lack.
pub fn sides(a: &Path, b: &Path, extent: SideExtent) -> Result<(CollectionPair, Warnings)> {
    read(|progress, warnings| {
        let sides = CollectionPair::open([a, b], extent, progress, warnings)?;
        for side in &sides.collections {
            warnings.extend(side.shortfalls().chain(side.filters()).chain(side.recurrences()));
            warnings.extend(side.beliefs());
            if extent == SideExtent::Corpus && side.is_failures() {
                warnings.push(format!(
                    "{} holds only failures, so a shader that it lacks may have compiled or not \
                     have been tried",
                    side.path().display()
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
