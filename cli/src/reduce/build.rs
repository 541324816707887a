//! Shrinks the whole build of a stock compiler: its files, its folders and its arguments.
//!
//! Each kind of change opens the way for the others. A define can go once the text no longer tests it, and
//! a module can lose its functions once the inliner is no longer among the passes. So they take turns:
//!
//! 1. All files move into one folder, and as many as can be are pasted into the input.
//! 2. Arguments are dropped.
//! 3. Each file that is left is shrunk, unless it has been since the last change that could matter to it.
//!
//! The turns end when one changes nothing. Every build that is kept has passed the [`FailureTest`].

use super::input::{InputForm, shrink_input};
use super::spirv_opt;
use super::test::FailureTest;
use crate::replay::StockCommand;
use crate::stock::{Argument, Build, Role};
use anyhow::Result;
use shaderdump_shrink::shrink_list;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

/// Hears of the work of [`shrink_build`].
pub trait BuildProgress: Sync {
    fn on_better(&self, best: &Build) -> Result<()>;
    fn on_try(&self);
}

struct BuildReducer<'a, 'r> {
    test: &'a mut FailureTest<'r>,
    command: &'a StockCommand,
    progress: &'a dyn BuildProgress,
    best: Build,
    /// The files that cannot shrink further as things stand.
    settled: BTreeSet<PathBuf>,
    /// What the first input was reduced as.
    form: InputForm,
}

/// Returns the smallest build that was found to pass `test`, and leaves that build in the case of `test`.
pub fn shrink_build(
    test: &mut FailureTest<'_>,
    command: &StockCommand,
    build: Build,
    progress: &dyn BuildProgress,
) -> Result<(Build, InputForm)> {
    let best = spirv_opt::spelt_out(test, command, &build)?.unwrap_or(build);
    let (settled, form) = (BTreeSet::new(), InputForm::Bytes);
    let mut reducer = BuildReducer { test, command, progress, best, settled, form };
    loop {
        let before = reducer.best.clone();
        reducer.merge_files()?;
        reducer.drop_arguments()?;
        reducer.shrink_files()?;
        if reducer.best != before {
            continue;
        }
        let Some(later) = spirv_opt::with_first_passes_applied(reducer.test, command, &before)?
        else {
            break;
        };
        reducer.replace(later)?;
    }
    let BuildReducer { test, best, form, .. } = reducer;
    test.case = test.case.with_build(best.clone(), best.input());
    Ok((best, form))
}

impl BuildReducer<'_, '_> {
    fn fails(&self, build: &Build) -> Result<bool> {
        self.progress.on_try();
        self.test.fails_as(build)
    }

    /// Takes `build`, which is known to fail, as the best, and has all its files shrunk again.
    fn replace(&mut self, build: Build) -> Result<()> {
        if build != self.best {
            self.settled.clear();
            self.best = build;
        }
        self.progress.on_better(&self.best)
    }

    fn merge_files(&mut self) -> Result<()> {
        let mut build = self.best.clone();
        if let Some(flat) = build.flattened().filter(|flat| *flat != build)
            && self.fails(&flat)?
        {
            build = flat;
        }
        let included = build.included_files();
        let kept = shrink_list(&included, self.test.jobs, |kept| self.fails(&build.inlined(kept)))?;
        self.replace(if kept.len() < included.len() { build.inlined(&kept) } else { build.clone() })
    }

    fn drop_arguments(&mut self) -> Result<()> {
        let all = &self.best.arguments;
        let first_input = all.iter().position(|it| it.role == Role::Input);
        let stays = |at: usize| Some(at) == first_input || all[at].role == Role::Output;
        let keeping = |kept: &[usize]| {
            let kept = (0..all.len()).filter(|at| stays(*at) || kept.binary_search(at).is_ok());
            Build {
                arguments: kept.map(|at| all[at].clone()).collect(),
                files: self.best.files.clone(),
            }
            .pruned()
        };
        let optional =
            Vec::from_iter((0..all.len()).filter(|at| !stays(*at) && !self.command.is_script()));
        let kept = shrink_list(&optional, self.test.jobs, |kept| self.fails(&keeping(kept)))?;
        if kept.len() == optional.len() {
            return Ok(());
        }
        let mut dropped = optional.iter().filter(|at| !kept.contains(at));
        if dropped.any(|at| self.may_bear_on_files(&all[*at])) {
            self.settled.clear();
        }
        self.best = keeping(&kept);
        self.progress.on_better(&self.best)
    }

    /// Whether the files may shrink further without `argument`.
    fn may_bear_on_files(&self, argument: &Argument) -> bool {
        let name = argument.path().split('=').next().unwrap_or_default().as_bytes();
        match argument.role {
            Role::IncludeFolder => false,
            Role::Define => {
                self.best.files.values().any(|text| memchr::memmem::find(text, name).is_some())
            }
            _ => true,
        }
    }

    /// Shrinks the input first, since that may leave nothing to include the others.
    fn shrink_files(&mut self) -> Result<()> {
        let paths =
            [self.best.input()].into_iter().chain(self.best.files.keys().map(PathBuf::as_path));
        for path in Vec::from_iter(paths.map(Path::to_owned)) {
            if !self.best.files.contains_key(&path) || self.settled.contains(&path) {
                continue;
            }
            self.test.case = self.test.case.with_build(self.best.clone(), &path);
            let with = |bytes: &[u8]| {
                let mut build = self.best.clone();
                build.files.insert(path.clone(), bytes.into());
                build
            };
            let on_better = |bytes: &[u8]| self.progress.on_better(&with(bytes));
            let (bytes, form) = shrink_input(self.test, &on_better, &|| self.progress.on_try())?;
            // A text that is only laid out anew opens no way for the others.
            if bytes.len() < self.best.files[&path].len() {
                self.settled.clear();
            }
            let (shrunk, pruned) = (with(&bytes), with(&bytes).pruned());
            self.best = if pruned == shrunk || self.fails(&pruned)? { pruned } else { shrunk };
            self.progress.on_better(&self.best)?;
            if path == self.best.input() {
                self.form = form;
            }
            self.settled.insert(path);
        }
        Ok(())
    }
}
