//! What the A and the B of a comparison stand for.

use crate::read::run::Job;
use crate::{Collection, Progress, Run, RunFiles, Shader, Warnings, paths};
use anyhow::{Result, ensure};
use std::collections::HashSet;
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
/// two, since nobody wants the newest compared with itself. `choices` says which runs each side took.
fn jobs_to_compare(
    paths: [&Path; 2],
    damage: &mut Warnings,
    remarks: &mut Warnings,
    choices: &mut [Option<String>; 2],
) -> Result<[Option<Job>; 2]> {
    let is_one_path = is_same(paths[0], paths[1]);
    let in_a = paths::runs_in(paths[0], damage)?;
    if is_one_path && let Some(jobs) = last_two(in_a.clone(), remarks) {
        return Ok(jobs.map(Some));
    }
    let in_b = if is_one_path { in_a.clone() } else { paths::runs_in(paths[1], damage)? };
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
    Ok([(0, in_a, newest_b), (1, in_b, newest_a)].map(|(side, mut runs, other)| {
        runs.retain(|run| other.as_ref().is_none_or(|other| !is_same_run(run, other)));
        let job = Job::take_newest(&mut runs)?;
        choices[side] = job.choice(&runs);
        Some(job)
    }))
}

/// How much of a base folder is one side.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SideExtent {
    Job,
    /// Also the earlier runs that went through one corpus with it, though they have no `RUN_ID`.
    Corpus,
}

/// Adds to `runs` the processes of the same program that came just before it in `path`, back to one
/// that has a shader again. `other` is the other side.
fn widen(
    runs: &mut Vec<Run>,
    path: &Path,
    other: &Path,
    damage: &mut Warnings,
) -> Result<Option<String>> {
    let [newest] = &runs[..] else { return Ok(None) };
    let newest = newest.files.clone();
    if newest.run_id().is_some() || is_same(path, other) {
        return Ok(None);
    }
    let keys = |run: &Run| {
        Vec::from_iter(run.shaders.iter().map(|shader| (shader.name.clone(), shader.hash)))
    };
    let is_sibling =
        |run: &RunFiles| run.run_id().is_none() && run.record.host.exe == newest.record.host.exe;
    let (mut seen, all) =
        (HashSet::<_>::from_iter(keys(&runs[0])), paths::runs_in(path, &mut Warnings::default())?);
    let earlier = all.iter().rev().skip_while(|run| !is_same_run(run, &newest)).skip(1);
    for files in earlier.take_while(|run| is_sibling(run) && !is_same(&run.path(), other)) {
        let Some(run) = damage.unless_damaged(files.clone().load())? else { continue };
        let keys = keys(&run);
        // A build may compile one shader twice, but not most of a process's shaders.
        if keys.iter().filter(|key| seen.contains(key)).count() * 2 > keys.len() {
            break;
        }
        seen.extend(keys);
        runs.push(run);
    }
    runs.reverse();
    let left_out = match all.len() - runs.len() {
        0 => String::new(),
        more => format!(", and left out {more} more; set RUN_ID to say which belong together"),
    };
    Ok((runs.len() > 1).then(|| {
        format!("took the last {} runs in {} as one corpus{left_out}", runs.len(), path.display())
    }))
}

/// What it means that a side lacks a shader.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Coverage {
    /// It was not compiled.
    Whole,
    /// It may yet come, or have gone unrecorded. So may the end of a compile.
    Open,
    /// It did not fail, but may not have been tried.
    OnlyFailures,
}

/// Two collections to compare.
pub struct CollectionPair {
    pub collections: [Collection; 2],
    /// Records that could not be read, so that either side may lack something.
    damage: Warnings,
}

impl CollectionPair {
    /// `progress` hears of side A; B is read at the same time.
    pub fn open(
        paths: [&Path; 2],
        reach: SideExtent,
        progress: Progress<'_>,
        warnings: &mut Warnings,
    ) -> Result<Self> {
        let (mut damage, mut choices) = (Warnings::default(), [None, None]);
        let jobs = jobs_to_compare(paths, &mut damage, warnings, &mut choices);
        let collections = jobs.and_then(|[a, b]| {
            let (a, b) = std::thread::scope(|scope| {
                let b = scope.spawn(|| b.map(|job| job.load(&|_, _| ())));
                let a = a.map(|job| job.load(progress));
                (a, b.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            });
            let mut collection = |runs: Option<Result<Vec<Run>>>, side: usize| {
                let path = Some(paths[side]);
                let Some(mut runs) = runs.transpose()? else {
                    return Collection::of_failures(path, &mut damage)?
                        .ok_or_else(|| paths::no_run(path));
                };
                if reach == SideExtent::Corpus {
                    choices[side] = widen(&mut runs, paths[side], paths[1 - side], &mut damage)?
                        .or(choices[side].take());
                }
                Ok(Collection::of_runs(runs))
            };
            Ok([collection(a, 0)?, collection(b, 1)?])
        });
        warnings.extend(choices.into_iter().flatten());
        damage.iter().for_each(|warning| warnings.push(warning.to_owned()));
        Ok(Self { collections: collections?, damage })
    }

    pub fn shaders(&self) -> [&[Shader]; 2] {
        self.collections.each_ref().map(Collection::shaders)
    }

    pub fn coverage(&self) -> [Coverage; 2] {
        self.collections.each_ref().map(|side| match side.shortfalls().next() {
            _ if side.is_failures() => Coverage::OnlyFailures,
            Some(_) => Coverage::Open,
            None => Coverage::Whole,
        })
    }

    /// Both hold every compile that there has been. A run that still goes on may yet get more.
    pub fn are_whole(&self) -> bool {
        self.damage.is_empty() && !self.collections.iter().any(Collection::is_cut)
    }
}
