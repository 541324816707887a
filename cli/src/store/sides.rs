//! What the A and the B of a comparison stand for.

use super::collection::Collection;
use super::place;
use super::run::{Progress, Run, RunFiles};
use super::shader::Shader;
use super::warnings::Warnings;
use anyhow::{Result, ensure};
use std::path::Path;

/// The runs that A and B stand for, where they are runs. One base folder given twice means its last
/// two runs, since nobody wants the newest compared with itself.
fn runs_to_compare(
    paths: [&Path; 2],
    damage: &mut Warnings,
    remarks: &mut Warnings,
) -> Result<[Option<RunFiles>; 2]> {
    let is_same =
        |a: &Path, b: &Path| a.canonicalize().is_ok_and(|a| b.canonicalize().ok() == Some(a));
    let is_one_path = is_same(paths[0], paths[1]);
    let mut in_a = place::runs_in(paths[0], damage)?;
    let b =
        if is_one_path { in_a.last().cloned() } else { place::runs_in(paths[1], damage)?.pop() };
    let a = in_a.pop();
    let itself = a.as_ref().zip(b.as_ref());
    let itself = itself.filter(|(a, b)| a.claim == b.claim && is_same(&a.folder, &b.folder));
    let Some((newest, _)) = itself else { return Ok([a, b]) };
    let shown = newest.path();
    if let Some(older) = in_a.pop().filter(|_| is_one_path) {
        let (older_path, shown) = (older.path(), shown.display());
        remarks.push(format!(
            "comparing the last two runs: A is {}, B is {shown}",
            older_path.display()
        ));
        return Ok([Some(older), b]);
    }
    let names_the_run = |path: &Path| path.is_file() || is_same(path, &newest.folder);
    ensure!(
        paths.into_iter().all(names_the_run),
        "A and B both mean the run {}; `shaderdump list --runs` names the runs to choose from",
        shown.display()
    );
    remarks.push(format!("A and B are the same run, {}", shown.display()));
    Ok([a, b])
}

/// Two collections to compare.
pub struct Sides {
    pub collections: [Collection; 2],
    /// Records that could not be read, so that either side may lack something.
    damage: Warnings,
}

impl Sides {
    /// `progress` hears of side A; B is read at the same time.
    pub fn open(
        paths: [&Path; 2],
        progress: Progress<'_>,
        warnings: &mut Warnings,
    ) -> Result<Self> {
        let mut damage = Warnings::default();
        let runs = runs_to_compare(paths, &mut damage, warnings);
        let collections = runs.and_then(|[a, b]| {
            let (a, b) = std::thread::scope(|scope| {
                let b = scope.spawn(|| b.map(RunFiles::load));
                let a = a.map(|run| run.load_with(progress));
                (a, b.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            });
            let mut or_failures = |run: Option<Result<Run>>, path| match run {
                Some(run) => run.map(Collection::from),
                None => {
                    Collection::of_failures(path, &mut damage)?.ok_or_else(|| place::no_run(path))
                }
            };
            Ok([or_failures(a, Some(paths[0]))?, or_failures(b, Some(paths[1]))?])
        });
        damage.iter().for_each(|warning| warnings.push(warning.to_owned()));
        Ok(Self { collections: collections?, damage })
    }

    pub fn shaders(&self) -> [&[Shader]; 2] {
        self.collections.each_ref().map(Collection::shaders)
    }

    /// Both hold every compile that there has been. A run that still goes on may yet get more.
    pub fn are_whole(&self) -> bool {
        self.damage.is_empty() && !self.collections.iter().any(Collection::is_cut)
    }
}
