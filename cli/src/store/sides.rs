//! What the A and the B of a comparison stand for.

use super::collection::Collection;
use super::job::Job;
use super::place;
use super::run::{Progress, Run, RunFiles};
use super::shader::Shader;
use super::warnings::Warnings;
use anyhow::{Result, ensure};
use std::path::Path;

fn is_same(a: &Path, b: &Path) -> bool {
    a.canonicalize().is_ok_and(|a| b.canonicalize().ok() == Some(a))
}

fn is_same_run(a: &RunFiles, b: &RunFiles) -> bool {
    a.claim == b.claim && is_same(&a.folder, &b.folder)
}

/// The last two jobs among two or more `runs`. If all have one `RUN_ID`, the last two runs.
fn last_two(mut runs: Vec<RunFiles>, remarks: &mut Warnings) -> Option<[Job; 2]> {
    let mut b = Job::take_newest(&mut runs)?;
    let a = match Job::take_newest(&mut runs) {
        Some(a) => a,
        None => {
            let [.., older, newest] = b.runs() else { return None };
            let older = older.clone().into();
            b = newest.clone().into();
            older
        }
    };
    let noun = if a.runs().len() + b.runs().len() > 2 { "jobs" } else { "runs" };
    let [shown_a, shown_b] = [&a, &b].map(|job| match job.runs().len() - 1 {
        0 => job.newest().path().display().to_string(),
        more => format!("{} and {more} more with its RUN_ID", job.newest().path().display()),
    });
    remarks.push(format!("comparing the last two {noun}: A is {shown_a}, B is {shown_b}"));
    Some([a, b])
}

/// The jobs that A and B stand for, where they hold runs. One base folder given twice means its last
/// two, since nobody wants the newest compared with itself.
fn jobs_to_compare(
    paths: [&Path; 2],
    damage: &mut Warnings,
    remarks: &mut Warnings,
) -> Result<[Option<Job>; 2]> {
    let is_one_path = is_same(paths[0], paths[1]);
    let in_a = place::runs_in(paths[0], damage)?;
    if is_one_path && let Some(jobs) = last_two(in_a.clone(), remarks) {
        return Ok(jobs.map(Some));
    }
    let in_b = if is_one_path { in_a.clone() } else { place::runs_in(paths[1], damage)? };
    if let Some((newest, _)) = in_a.last().zip(in_b.last()).filter(|(a, b)| is_same_run(a, b)) {
        let shown = newest.path();
        let names_the_run = |path: &Path| path.is_file() || is_same(path, &newest.folder);
        ensure!(
            paths.into_iter().all(names_the_run),
            "A and B both mean the run {}; `shaderdump list --runs` names the runs to choose from",
            shown.display()
        );
        remarks.push(format!("A and B are the same run, {}", shown.display()));
        return Ok([(); 2].map(|()| Some(newest.clone().into())));
    }
    // A run that is the other side is not a part of this side's job too.
    let [newest_a, newest_b] = [&in_a, &in_b].map(|runs| runs.last().cloned());
    Ok([(in_a, newest_b), (in_b, newest_a)].map(|(mut runs, other)| {
        runs.retain(|run| other.as_ref().is_none_or(|other| !is_same_run(run, other)));
        let job = Job::take_newest(&mut runs)?;
        remarks.extend(job.choice(&runs));
        Some(job)
    }))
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
        let jobs = jobs_to_compare(paths, &mut damage, warnings);
        let collections = jobs.and_then(|[a, b]| {
            let (a, b) = std::thread::scope(|scope| {
                let b = scope.spawn(|| b.map(|job| job.load(&|_, _| ())));
                let a = a.map(|job| job.load(progress));
                (a, b.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            });
            let mut or_failures = |runs: Option<Result<Vec<Run>>>, path| match runs {
                Some(runs) => runs.map(Collection::of_runs),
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
