//! Reads from the store on a command's behalf, and shows its progress and its warnings.

use crate::term;
use anyhow::Result;
use shaderdump_store::{
    Collection, CollectionPair, Lookup, Progress, Shader, SideExtent, Warnings, only_newest, paths,
};
use std::path::Path;

/// The warnings are printed even if `read` fails, since they may be its cause. They are returned
/// too, for `--json`.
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
    warnings.iter().for_each(term::warn);
    Ok((result?, warnings))
}

/// It warns if compiles may be missing.
pub fn collection(path: Option<&Path>) -> Result<(Collection, Warnings)> {
    read(|progress, warnings| {
        let collection = Collection::open(path, progress, warnings)?;
        warnings.extend(collection.shortfalls().chain(collection.filters()));
        Ok(collection)
    })
}

/// Like [`collection`], but of one process even where its job has more.
pub fn newest_run(path: Option<&Path>) -> Result<(Collection, Warnings)> {
    read(|progress, warnings| {
        let mut runs = paths::runs(path, warnings)?;
        warnings.extend(only_newest(&runs));
        let collection = match runs.pop() {
            Some(run) => run.load_with(progress)?.into(),
            None => Collection::of_failures(path, warnings)?.ok_or_else(|| paths::no_run(path))?,
        };
        warnings.extend(collection.shortfalls());
        Ok(collection)
    })
}

pub fn sides(a: &Path, b: &Path, reach: SideExtent) -> Result<(CollectionPair, Warnings)> {
    read(|progress, warnings| {
        let sides = CollectionPair::open([a, b], reach, progress, warnings)?;
        for side in &sides.collections {
            warnings.extend(side.shortfalls().chain(side.filters()).chain(side.recurrences()));
            warnings.extend((reach == SideExtent::Corpus && side.is_failures()).then(|| {
                let path = side.path();
                format!("{} holds only failures, so a shader that it lacks may have compiled or not have been tried", path.display())
            }));
        }
        Ok(sides)
    })
}

pub fn shader(
    run: Option<&Path>,
    shader: &str,
    will_do: impl Fn(&Shader) -> bool,
) -> Result<(Shader, Warnings)> {
    read(|progress, warnings| Lookup { run, shader, progress }.find(will_do, warnings))
}
