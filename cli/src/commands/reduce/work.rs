//! Finds from the arguments of `reduce` which cases to take, and what kind of compiler runs them.

use super::args::Args;
use super::typed::StockWork;
use crate::process::{Interrupted, shell_words};
use crate::reduce::find_bystanders;
use crate::replay::{Runner, TestCase, by_death};
use crate::term::{self, counted};
use anyhow::{Context, Result, bail, ensure};
use shaderdump_format::files;
use shaderdump_format::text::excerpt;
use shaderdump_store::analysis::groups::groups;
use shaderdump_store::{Shader, Warnings, paths};
use std::path::Path;

/// The cases to reduce, with what runs them.
pub struct Work {
    pub runner: Runner,
    pub cases: Vec<TestCase>,
    /// Set if the compiler of `runner` is a stock compiler.
    pub stock: Option<StockWork>,
    pub warnings: Warnings,
}

impl Args {
    pub(super) fn work(&self) -> Result<Work> {
        let Some(path) = &self.failure else { return self.typed_build(None) };
        if path.is_file() && paths::failure_with(path).is_none() {
            return self.plain_file(path);
        }
        ensure!(
            self.check.is_none(),
            "--check needs a build command or a shader's own file, and not a saved failure"
        );
        let (failures, mut warnings) = self.options.failures(std::slice::from_ref(path))?;
        let command = self.options.stock_command(&self.command, &failures)?;
        let stock = command.map(|command| StockWork::of_saved(command, self.pattern.clone()));
        let runner = match &stock {
            Some(stock) => Runner::new(Box::new(stock.command.clone()))?,
            None => self.runner()?,
        };
        let cases = self.smallest_of_each_group(&runner, &failures, &mut warnings)?;
        Ok(Work { runner, cases, stock, warnings })
    }

    fn typed_build(&self, input: Option<&Path>) -> Result<Work> {
        let (stock, build) = self.stock_work(input)?;
        let (runner, cases) =
            (Runner::new(Box::new(stock.command.clone()))?, vec![TestCase::of_build(build)]);
        Ok(Work { runner, cases, stock: Some(stock), warnings: Warnings::default() })
    }

    /// The runner for any compiler but a stock one.
    fn runner(&self) -> Result<Runner> {
        Runner::new(self.options.compiler(self.command_line(), self.stage.as_deref())?)
    }

    /// The work for a shader's own file. The compiler is taken for a stock one, unless it leaves a record.
    fn plain_file(&self, path: &Path) -> Result<Work> {
        let instrumented = || {
            let runner = self.runner()?;
            let cases = vec![runner.compiler().load_file(path)?];
            anyhow::Ok(Work { runner, cases, stock: None, warnings: Warnings::default() })
        };
        let is_named =
            self.command_line().has_placeholder() || self.command.iter().any(|word| word == path);
        if self.check.is_some() {
            return self.typed_build(Some(path));
        }
        if self.test.is_some() || self.options.need_instrumentation() || !is_named {
            return instrumented();
        }
        let error = match self.typed_build(Some(path)) {
            Ok(work) if work.stock.as_ref().is_some_and(|it| !it.is_instrumented) => {
                return Ok(work);
            }
            Ok(_) => return instrumented(),
            Err(error) if error.is::<Interrupted>() => return Err(error),
            Err(error) => error,
        };
        // An instrumented compiler may need the user's own folder to get as far as a shader. A stock one must
        // never run there, so a try cannot be what tells the two apart.
        if self.command_line().words().iter().flat_map(|it| shell_words(it)).any(has_the_library) {
            return instrumented();
        }
        bail!("{error:#}. If the compiler has shaderdump in it, give --prefix SHADERDUMP")
    }

    fn smallest_of_each_group(
        &self,
        runner: &Runner,
        failures: &[Shader],
        warnings: &mut Warnings,
    ) -> Result<Vec<TestCase>> {
        let compiler = runner.compiler();
        let failures = self.without_bystanders(runner, failures, warnings)?;
        let mut cases = Vec::new();
        for group in groups(failures.iter().copied()) {
            let failure = group.smallest();
            let context = || format!("cannot reduce {}", excerpt(&failure.name));
            cases.push(compiler.load_to_reduce(failure).with_context(context)?);
        }
        if cases.len() < failures.len() {
            let all = counted(failures.len(), "failure");
            let text = format!("taking the smallest of each group: {} of {all}", cases.len());
            term::note(&text);
            warnings.push(text);
        }
        Ok(cases)
    }

    /// Leaves out the compiles that were only open when another one crashed or hung.
    fn without_bystanders<'a>(
        &self,
        runner: &Runner,
        failures: &'a [Shader],
        warnings: &mut Warnings,
    ) -> Result<Vec<&'a Shader>> {
        let mut kept = Vec::from_iter(failures.iter().map(Some));
        for set in by_death(failures).into_iter().filter(|set| set.len() > 1) {
            let load = |index: usize| Some((index, runner.compiler().load(&failures[index]).ok()?));
            let loaded = set.iter().copied().filter_map(load);
            let (indices, cases): (Vec<_>, Vec<_>) =
                loaded.map(|(index, case)| (index, self.options.amended(case))).unzip();
            // A compile's files are incomplete before its first step and after its last. One that cannot be loaded
            // for another reason stays, and is reported if its turn comes.
            for index in set.iter().filter(|it| !indices.is_empty() && !indices.contains(it)) {
                if failures[*index].in_flight().is_some_and(|it| it.stage.is_empty()) {
                    kept[*index] = None;
                }
            }
            let bystanders = find_bystanders(runner, &cases, &self.reduce_options())?;
            for (index, is_bystander) in indices.into_iter().zip(bystanders) {
                if is_bystander {
                    kept[index] = None;
                }
            }
        }
        let kept = Vec::from_iter(kept.into_iter().flatten());
        if kept.len() < failures.len() {
            let count = counted(failures.len() - kept.len(), "bystander");
            let text =
                format!("leaving out {count}, open only while another shader crashed or hung");
            term::note(&text);
            warnings.push(text);
        }
        Ok(kept)
    }
}

/// Whether `program` is built with the library, or loads it.
fn has_the_library(program: &str) -> bool {
    let bytes =
        which::which(program).ok().and_then(|it| files::read(&it, files::MAX_DUMP_BYTES).ok());
    let has = |text: &str| {
        memchr::memmem::find(bytes.as_deref().unwrap_or_default(), text.as_bytes()).is_some()
    };
    has("failing shaders go to ") || has("libshaderdump")
}
