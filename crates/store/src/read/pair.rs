//! Opens the A and the B of a comparison.
//!
//! Each path stands for its newest job, or else for the failures in it. The care here goes into
//! never comparing a run with itself by accident: `diff dumps dumps` means the last two jobs in
//! `dumps`, and a run that is one side is left out of the other side's job.

use crate::read::join::join_running_files;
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

/// The last two jobs among `runs`, or the last two runs if all have one `RUN_ID`. Returns `None`
/// for fewer than two runs.
fn last_two(mut runs: Vec<RunFiles>, warnings: &mut Warnings) -> Option<[Job; 2]> {
    let newest_job = Job::take_newest(&mut runs)?;
    let [a, b] = match (Job::take_newest(&mut runs), newest_job.runs()) {
        (Some(older_job), _) => [older_job, newest_job],
        (None, [.., older, newest]) => [older, newest].map(|run| Job::from(run.clone())),
        (None, _) => return None,
    };
    let noun = if a.runs().len() + b.runs().len() > 2 { "jobs" } else { "runs" };
    let [shown_a, shown_b] = [&a, &b].map(|job| match job.runs().len() - 1 {
        0 => job.newest().path().display().to_string(),
        more => format!("{} and {more} more with its RUN_ID", job.newest().path().display()),
    });
    warnings.push(format!("comparing the last two {noun}: A is {shown_a}, B is {shown_b}"));
    Some([a, b])
}

/// Opens two sides, and keeps the warnings that are given at the end.
struct PairReader<'a> {
    paths: [&'a Path; 2],
    /// The records that could not be read.
    damage: Warnings,
    /// For each side, the warning that says which runs were taken.
    choices: [Option<String>; 2],
}

impl PairReader<'_> {
    fn read(
        &mut self,
        extent: SideExtent,
        progress: Progress<'_>,
        warnings: &mut Warnings,
    ) -> Result<[Collection; 2]> {
        let [a, b] = self.choose_jobs(warnings)?;
        let (a, b) = std::thread::scope(|scope| {
            let b = scope.spawn(|| b.map(|job| job.load(&|_, _| ())));
            let a = a.map(|job| job.load(progress));
            (a, b.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
        });
        Ok([
            self.collection(0, a.transpose()?, extent)?,
            self.collection(1, b.transpose()?, extent)?,
        ])
    }

    /// The job of each side, or `None` for a side that holds no run.
    fn choose_jobs(&mut self, warnings: &mut Warnings) -> Result<[Option<Job>; 2]> {
        let [path_a, path_b] = self.paths;
        let is_one_path = is_same(path_a, path_b);
        let in_a = paths::runs_in(path_a, &mut self.damage)?;
        if is_one_path && let Some(jobs) = last_two(in_a.clone(), warnings) {
            return Ok(jobs.map(Some));
        }
        let in_b =
            if is_one_path { in_a.clone() } else { paths::runs_in(path_b, &mut self.damage)? };
        let [newest_a, newest_b] = [&in_a, &in_b].map(|runs| runs.last().cloned());
        if let (Some(a), Some(b)) = (&newest_a, &newest_b)
            && is_same_run(a, b)
        {
            let shown = a.path();
            let names_the_run = |path: &Path| path.is_file() || is_same(path, &a.folder);
            ensure!(
                self.paths.into_iter().all(names_the_run),
                "A and B both mean the run {}; `shaderdump list --runs` names the runs to choose from",
                shown.display()
            );
            warnings.push(format!("A and B are the same run, {}", shown.display()));
            return Ok([Some(a.clone().into()), Some(a.clone().into())]);
        }
        Ok([self.newest_job(0, in_a, newest_b), self.newest_job(1, in_b, newest_a)])
    }

    /// The newest job in `runs`, without `other_side`, the run that the other path stands for.
    fn newest_job(
        &mut self,
        side: usize,
        mut runs: Vec<RunFiles>,
        other_side: Option<RunFiles>,
    ) -> Option<Job> {
        if let Some(other) = other_side {
            runs.retain(|run| !is_same_run(run, &other));
        }
        let job = Job::take_newest(&mut runs)?;
        self.choices[side] = job.choice_warning(&runs);
        Some(job)
    }

    /// Makes one side from the `runs` of its job, or from its failures if it has no job.
    fn collection(
        &mut self,
        side: usize,
        runs: Option<Vec<Run>>,
        extent: SideExtent,
    ) -> Result<Collection> {
        let Some(mut runs) = runs else {
            let path = Some(self.paths[side]);
            return Collection::of_failures(path, &mut self.damage)?
                .ok_or_else(|| paths::no_run(path));
        };
        if extent == SideExtent::Corpus {
            self.widen_to_corpus(side, &mut runs)?;
        }
        for run in &mut runs {
            join_running_files(run, Some(self.paths[side]));
        }
        Ok(Collection::of_runs(runs))
    }

    /// Adds to a single run that has no `RUN_ID` the runs of the same program just before it.
    ///
    /// A build may start one process for each shader. Going back in time, the corpus ends at the
    /// first run that mostly repeats shaders, since that run belongs to the build before.
    fn widen_to_corpus(&mut self, side: usize, runs: &mut Vec<Run>) -> Result<()> {
        let (path, other) = (self.paths[side], self.paths[1 - side]);
        let [newest] = &runs[..] else { return Ok(()) };
        let newest = newest.files.clone();
        if newest.run_id().is_some() || is_same(path, other) {
            return Ok(());
        }
        let keys = |run: &Run| {
            Vec::from_iter(run.shaders.iter().map(|shader| (shader.name.clone(), shader.hash)))
        };
        let is_sibling = |run: &RunFiles| {
            run.run_id().is_none() && run.record.host.exe == newest.record.host.exe
        };
        let mut seen = HashSet::<_>::from_iter(keys(&runs[0]));
        // `choose_jobs` has already warned of the damaged records in `path`.
        let all = paths::runs_in(path, &mut Warnings::default())?;
        let earlier = all.iter().rev().skip_while(|run| !is_same_run(run, &newest)).skip(1);
        for files in earlier.take_while(|run| is_sibling(run) && !is_same(&run.path(), other)) {
            let Some(run) = self.damage.unless_damaged(files.clone().load())? else { continue };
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
        if runs.len() > 1 {
            let (count, shown) = (runs.len(), path.display());
            self.choices[side] =
                Some(format!("took the last {count} runs in {shown} as one corpus{left_out}"));
        }
        Ok(())
    }
}

/// How many of the runs in a base folder make up one side.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SideExtent {
    /// The newest job.
    Job,
    /// The newest job. If that is a run with no `RUN_ID`, also the runs just before it that
    /// compiled other shaders of the same corpus.
    Corpus,
}

/// How complete a side is, which decides what it means that the side lacks a shader.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Coverage {
    /// A shader that is absent was not compiled.
    Whole,
    /// A shader, or the end of a compile, may yet come or may have gone unrecorded.
    Open,
    /// A shader that is absent did not fail, but may not have been tried.
    OnlyFailures,
}

/// The two collections of a comparison. In every array of two, A comes first.
pub struct CollectionPair {
    pub collections: [Collection; 2],
    /// Records that could not be read, so that either side may lack something.
    damage: Warnings,
}

impl CollectionPair {
    /// Opens both sides at the same time, on two threads. `progress` is told only of side A.
    pub fn open(
        paths: [&Path; 2],
        extent: SideExtent,
        progress: Progress<'_>,
        warnings: &mut Warnings,
    ) -> Result<Self> {
        let mut reader = PairReader { paths, damage: Warnings::default(), choices: [None, None] };
        let collections = reader.read(extent, progress, warnings);
        // The warnings are given even after an error, which they may explain.
        warnings.extend(reader.choices.into_iter().flatten());
        warnings.extend(reader.damage.iter().map(str::to_owned));
        Ok(Self { collections: collections?, damage: reader.damage })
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

    /// Whether both sides hold every compile so far. A run that is still going counts as whole,
    /// though it may get more.
    pub fn are_whole(&self) -> bool {
        self.damage.is_empty() && !self.collections.iter().any(Collection::is_cut)
    }
}
