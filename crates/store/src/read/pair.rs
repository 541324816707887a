//! Opens the A and the B of a comparison.
//!
//! Each path stands for its newest job, or else for the failures in it. The care here goes into
//! never comparing a run with itself by accident: `diff dumps dumps` means the last two jobs in
//! `dumps`, and a run that is one side is left out of the other side's job.

use crate::{Job, JobEnding, JobFiles, Progress, Run, RunFiles, Shader, Warnings, paths};
use anyhow::{Result, ensure};
use shaderdump_format::files;
use std::collections::HashSet;
use std::path::{Path, PathBuf};

fn is_same(a: &Path, b: &Path) -> bool {
    a.canonicalize().is_ok_and(|a| b.canonicalize().ok() == Some(a))
}

fn is_same_run(a: &RunFiles, b: &RunFiles) -> bool {
    a.claim == b.claim && is_same(&a.folder, &b.folder)
}

/// The path of the last run of `job`, or of its record if it has no run.
fn newest_in(job: &JobFiles) -> PathBuf {
    job.runs.last().map_or_else(|| job.path(), RunFiles::path)
}

/// The last two of `jobs`, or the last two runs if there is one job.
fn last_two(jobs: &[JobFiles], warnings: &mut Warnings) -> Option<[JobFiles; 2]> {
    let [a, b] = match jobs {
        [.., older, newest] => [older.clone(), newest.clone()],
        [only] => only.runs.last_chunk::<2>()?.clone().map(JobFiles::from),
        [] => return None,
    };
    let noun = if a.runs.len() == 1 && b.runs.len() == 1 { "runs" } else { "jobs" };
    let [shown_a, shown_b] = [&a, &b].map(|job| match job.runs.len() {
        0 | 1 => newest_in(job).display().to_string(),
        count => format!("{} and {} more with its RUN_ID", newest_in(job).display(), count - 1),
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
    fn read(&mut self, progress: Progress<'_>, warnings: &mut Warnings) -> Result<[Job; 2]> {
        let [a, b] = self.choose_jobs(warnings)?;
        let load = |job: Option<JobFiles>, progress: Progress<'_>| {
            job.map(|job| job.load_runs(progress).map(|runs| (job, runs))).transpose()
        };
        let (a, b) = std::thread::scope(|scope| {
            let b = scope.spawn(|| load(b, &|_, _| ()));
            let a = load(a, progress);
            (a, b.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
        });
        Ok([self.side(0, a?)?, self.side(1, b?)?])
    }

    /// The job of each side, or `None` for a side that holds none.
    fn choose_jobs(&mut self, warnings: &mut Warnings) -> Result<[Option<JobFiles>; 2]> {
        let [path_a, path_b] = self.paths;
        let is_one_path = is_same(path_a, path_b);
        let in_a = JobFiles::find(Some(path_a), &mut self.damage)?;
        if is_one_path && let Some(jobs) = last_two(&in_a, warnings) {
            return Ok(jobs.map(Some));
        }
        let in_b = if is_one_path {
            in_a.clone()
        } else {
            JobFiles::find(Some(path_b), &mut self.damage)?
        };
        let [newest_a, newest_b] = [&in_a, &in_b].map(|jobs| jobs.last().map(newest_in));
        if let (Some(a), Some(b)) = (&newest_a, &newest_b)
            && is_same(a, b)
        {
            let folder = if a.is_file() && !in_a[in_a.len() - 1].runs.is_empty() {
                files::folder_of(a)
            } else {
                a
            };
            let names_the_run = |path: &Path| path.is_file() || is_same(path, folder);
            ensure!(
                self.paths.into_iter().all(names_the_run),
                "A and B both mean the run {}; `shaderdump list --runs` names the runs to choose from",
                a.display()
            );
            warnings.push(format!("A and B are the same run, {}", a.display()));
            return Ok([in_a.last().cloned(), in_a.last().cloned()]);
        }
        Ok([self.newest_job(0, in_a, newest_b), self.newest_job(1, in_b, newest_a)])
    }

    /// The newest of `jobs`, without `other_side`, the run that the other path stands for.
    fn newest_job(
        &mut self,
        side: usize,
        mut jobs: Vec<JobFiles>,
        other_side: Option<PathBuf>,
    ) -> Option<JobFiles> {
        let is_other =
            |run: &RunFiles| other_side.as_ref().is_some_and(|it| is_same(&run.path(), it));
        for job in &mut jobs {
            if job.runs.extract_if(.., |run| is_other(run)).count() > 0 {
                // How the command ended says nothing of a part of its job.
                (job.commands, job.is_partial) = (Vec::new(), true);
            }
        }
        jobs.retain(|job| !job.runs.is_empty() || !job.commands.is_empty());
        let job = jobs.pop()?;
        self.choices[side] = job.choice_warning(&jobs);
        Some(job)
    }

    /// Makes one side from its job and the runs of that, or from its failures if it has no job.
    fn side(&mut self, side: usize, loaded: Option<(JobFiles, Vec<Run>)>) -> Result<Job> {
        let path = Some(self.paths[side]);
        let Some((mut job, mut runs)) = loaded else {
            return Job::of_failures(path, &mut self.damage)?.ok_or_else(|| paths::no_run(path));
        };
        self.widen_to_corpus(side, &mut runs)?;
        job.runs = runs.iter().map(|run| run.files.clone()).collect();
        job.join(runs, path, &mut self.damage)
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

/// What it means that one side lacks a shader.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Coverage {
    /// The side did not compile the shader.
    Whole,
    /// The side did not compile the shader, perhaps only because it died first.
    Stopped,
    /// The shader may yet come, or may have gone unrecorded.
    Open,
    /// The shader did not fail there. It may have compiled, or not have been tried.
    OnlyFailures,
}

/// The two jobs of a comparison. In every array of two, A comes first.
pub struct JobPair {
    pub jobs: [Job; 2],
    pub endings: [JobEnding; 2],
    /// For the shaders that an index of the other side has, and for those that none has.
    coverage: [[Coverage; 2]; 2],
    /// Records that could not be read, so that either side may lack something.
    damage: Warnings,
}

impl JobPair {
    /// Opens both sides at the same time, on two threads. `progress` is told only of side A.
    pub fn open(
        paths: [&Path; 2],
        progress: Progress<'_>,
        warnings: &mut Warnings,
    ) -> Result<Self> {
        let mut reader = PairReader { paths, damage: Warnings::default(), choices: [None, None] };
        let jobs = reader.read(progress, warnings);
        // The warnings are given even after an error, which they may explain.
        warnings.extend(reader.choices.into_iter().flatten());
        warnings.extend(reader.damage.iter().map(str::to_owned));
        let jobs = jobs?;
        let endings = jobs.each_ref().map(Job::ending);
        let coverage = [true, false].map(|is_indexed| {
            [0, 1].map(|side| {
                let (job, filters) = (&jobs[side], jobs[side].filters());
                // With the same settings, the index of the other side shows whether they choose the shader.
                let other = &jobs[1 - side];
                let is_alike = filters == other.filters() && !other.holds_only_failures();
                let is_chosen = if is_alike { is_indexed } else { filters.is_empty() };
                // Only the record of a command shows that the failures beside a run have been found.
                let has_failures = job.holds_only_failures() || !job.commands.is_empty();
                match (is_chosen && !job.holds_only_failures(), endings[side].may_have_died()) {
                    _ if !job.shortfalls().is_empty() => Coverage::Open,
                    (true, false) => Coverage::Whole,
                    (true, true) => Coverage::Stopped,
                    (false, false) if has_failures => Coverage::OnlyFailures,
                    (false, _) => Coverage::Open,
                }
            })
        });
        Ok(Self { jobs, endings, coverage, damage: reader.damage })
    }

    pub fn shaders(&self) -> [&[Shader]; 2] {
        self.jobs.each_ref().map(|job| &job.shaders[..])
    }

    /// For each side, what it would mean if that side lacked `shader`.
    pub fn coverage(&self, shader: &Shader) -> [Coverage; 2] {
        self.coverage[usize::from(shader.run.is_none())]
    }

    /// Whether both sides hold every compile so far. A run that is still going counts as whole,
    /// though it may get more.
    pub fn are_whole(&self) -> bool {
        self.damage.is_empty() && !self.jobs.iter().any(Job::lacks_records)
    }
}
