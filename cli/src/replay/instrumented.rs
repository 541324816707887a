//! Runs the user's command on one input, in a scratch folder that goes afterwards.

use super::case::{OverrideKey, TestCase};
use super::compiler::{Attempt, Remains};
use crate::process::PassSelector;
use crate::process::ScratchDir;
use crate::process::{CommandLine, Environment, Interrupt, list};
use crate::vulkan;
use anyhow::Result;
use shaderdump_format::hash::Hash;
use shaderdump_format::names::input_file;
use shaderdump_store::{Failures, Shader, Warnings, paths};
use std::path::{MAIN_SEPARATOR, Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

const OVERRIDES: &str = "overrides";
const DUMPS: &str = "dumps";
const FAILURES: &str = "failures";

/// One run of the command.
#[derive(Clone, Copy)]
pub struct Trial<'a> {
    pub specimen: &'a TestCase,
    /// The specimen's own input, or another in its place.
    pub input: &'a [u8],
    /// Beside those that were skipped for the specimen.
    pub skip: &'a [PassSelector],
    /// What the input's file is called, if not as the specimen's.
    pub file_name: Option<&'a str>,
    pub timeout: Duration,
}

impl<'a> Trial<'a> {
    pub fn as_saved(specimen: &'a TestCase, timeout: Duration) -> Self {
        Self { specimen, input: &specimen.input, skip: &[], file_name: None, timeout }
    }
}

pub struct Runner {
    pub command: CommandLine,
    /// The program that builds pipelines, where that is the command.
    builder: Option<PathBuf>,
    interrupt: Interrupt,
    runs: AtomicU64,
}

impl Runner {
    pub fn new(command: CommandLine) -> Result<Self> {
        Ok(Self { command, builder: None, interrupt: Interrupt::catch()?, runs: AtomicU64::new(0) })
    }

    /// For specimens that have a pipeline.
    pub fn of_local_driver() -> Result<Self> {
        let builder = vulkan::pipeline_builder()?;
        let command = CommandLine::new(vec![builder.clone().into()]).with_placeholder();
        Ok(Self { builder: Some(builder), ..Self::new(command)? })
    }

    /// The command that compiles `file` as the specimen's input. The rest of a pipeline is written beside it.
    pub fn command_for(&self, specimen: &TestCase, file: &Path) -> Result<CommandLine> {
        match specimen.pipeline.as_ref().zip(self.builder.as_ref()) {
            Some((pipeline, builder)) => pipeline.write_beside(file, builder),
            None => Ok(self.command.filled(file)),
        }
    }

    /// How often the command has run.
    pub fn runs(&self) -> u64 {
        self.runs.load(Relaxed)
    }

    pub fn interrupt(&self) -> &Interrupt {
        &self.interrupt
    }

    /// The value of `SHADERS` that chooses the specimen in an application.
    pub fn chooser(specimen: &TestCase) -> String {
        match specimen.aim {
            OverrideKey::Hash(hash) => hash.to_string(),
            OverrideKey::Name => list([&specimen.name]),
        }
    }

    /// Compiles the input as it was saved, and again for what that teaches: the compiler may have a
    /// prefix of its own, and an application may no longer have a shader with that hash.
    pub fn first_attempt(&self, specimen: &mut TestCase, timeout: Duration) -> Result<Attempt> {
        let mut attempt = self.attempt(Trial::as_saved(specimen, timeout))?;
        if attempt.prefix.as_ref().is_some_and(|own| specimen.recipe.learn_prefix(own)) {
            attempt = self.attempt(Trial::as_saved(specimen, timeout))?;
        }
        if attempt.found_the_shader()
            || self.command.has_placeholder()
            || specimen.aim == OverrideKey::Name
        {
            return Ok(attempt);
        }
        specimen.aim = OverrideKey::Name;
        self.attempt(Trial::as_saved(specimen, timeout))
    }

    pub fn attempt(&self, trial: Trial<'_>) -> Result<Attempt> {
        let Trial { specimen, input, skip, file_name, timeout } = trial;
        let scratch = ScratchDir::new()?;
        let mut environment = specimen.recipe.environment(skip);
        let file_name = file_name.map_or_else(|| specimen.file_name(), str::to_owned);
        let copy = scratch.write(Path::new("in").join(file_name), input)?;
        self.place_overrides(trial, &scratch, &mut environment)?;
        // One dump type that writes next to nothing puts every compile into the index.
        environment.set_for_any_prefix("DUMP", "all:off,dbg_msg_text");
        environment.set_for_any_prefix("DIR", scratch.path(DUMPS));
        environment.set_for_any_prefix("FAIL_DUMP_PATH", scratch.path(FAILURES));
        environment.set_for_any_prefix("PER_PROCESS", "on");
        environment.set_for_any_prefix("MAX_BYTES", "off");
        environment.set_for_any_prefix("PASSES", "off");

        let (command, start) = (self.command_for(specimen, &copy)?, Instant::now());
        let (ending, output) = scratch.run(&command, &environment, timeout, &self.interrupt)?;
        let took = start.elapsed();
        self.runs.fetch_add(1, Relaxed);

        // A process that is killed may leave a damaged record, which then proves nothing.
        let (mut runs, mut kept, warnings) = (Vec::new(), Vec::new(), &mut Warnings::default());
        if scratch.path(DUMPS).is_dir() {
            for run in paths::runs_in(&scratch.path(DUMPS), warnings)? {
                runs.extend(warnings.unless_damaged(run.load())?);
            }
        }
        if scratch.path(FAILURES).is_dir() {
            kept = Failures::open(&scratch.path(FAILURES), warnings)?.into_shaders();
        }
        let folder = format!("{}{MAIN_SEPARATOR}", scratch.path("in").display());
        let all = kept.iter_mut().chain(runs.iter_mut().flat_map(|run| &mut run.shaders));
        all.for_each(|shader| forget_folder(shader, &folder));
        let is_a_file = self.command.has_placeholder();
        Ok(Attempt::read(Remains { ending, took, is_a_file, runs, kept, output }, specimen, input))
    }

    /// An override applies to the shader that `SHADERS` chooses, or that its folder is named for.
    fn place_overrides(
        &self,
        trial: Trial<'_>,
        scratch: &ScratchDir,
        environment: &mut Environment,
    ) -> Result<()> {
        let Trial { specimen, input, .. } = trial;
        let mut folder = Path::new(OVERRIDES).to_owned();
        if self.command.has_placeholder() {
            environment.set_for_any_prefix("SHADERS", "off");
            if specimen.overrides.is_empty() {
                return Ok(());
            }
            folder.push(Hash::of_shader(input, specimen.variant.as_deref()).to_string());
        } else {
            environment.set_for_any_prefix("SHADERS", Self::chooser(specimen));
            scratch.write(folder.join(input_file(&specimen.extension)), input)?;
        }
        environment.set_for_any_prefix("OVERRIDE_PATH", scratch.path(OVERRIDES));
        specimen
            .overrides
            .iter()
            .try_for_each(|(path, bytes)| scratch.write(folder.join(path), bytes).map(drop))
    }
}

/// The scratch folder is another in each run, so it must not tell two errors apart.
fn forget_folder(shader: &mut Shader, folder: &str) {
    for failed in shader.failure.as_deref_mut().into_iter().chain(&mut shader.later_errors) {
        failed.error = failed.error.replace(folder, "");
    }
}
