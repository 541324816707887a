//! What `replay` and `reduce` share: their options, the choice of a [`Compiler`], and finding the
//! failures that a path stands for.

use super::reading;
use crate::process::{CommandLine, SILENCE_CAUSES, job_count, last_lines, parse_prefix};
use crate::replay::{
    Compiler, InstrumentedCommand, Setting, StockCommand, TestCase, by_death, parse_setting,
};
use crate::stock::SavedBuild;
use crate::term::{self, DIM, block};
use crate::vulkan::PipelineBuilder;
use anyhow::{Result, anyhow};
use shaderdump_format::files;
use shaderdump_format::text::excerpt;
use shaderdump_store::{Failures, Job, Shader, Warnings, paths, select};
use std::collections::BTreeSet;
use std::ffi::OsString;
use std::io::Write;
use std::num::NonZero;
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
pub struct RerunOptions {
    /// Take only these shaders: names, globs or hash prefixes
    #[arg(short, long)]
    shader: Vec<String>,
    /// Change a recorded setting, such as OPT_ROUNDS=2; with no value, drop it
    #[arg(long, value_name = "KEY=VALUE", value_parser = parse_setting)]
    set: Vec<Setting>,
    /// How many runs of the command at once [default: one for each processor]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZero<usize>>,
    /// The compiler's own prefix for its variables [default: the recorded one]
    #[arg(long, value_parser = parse_prefix)]
    prefix: Option<String>,
    /// In place of CMD: build pipelines that the Vulkan layer saved on the local driver, and never run them
    #[arg(long, conflicts_with = "command")]
    vulkan: bool,
    /// With --vulkan: believe a build though part of the pipeline was not saved, or the driver lacks a feature
    #[arg(long, requires = "vulkan")]
    allow_gaps: bool,
    /// For the failure of a stock compiler: give the program in CMD the arguments that the failure holds
    #[arg(long, conflicts_with = "vulkan")]
    recorded_arguments: bool,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

impl RerunOptions {
    pub fn jobs(&self) -> usize {
        job_count(self.jobs)
    }

    /// The user's `command` as a stock compiler, if that is what `failures` need.
    pub fn stock_command(
        &self,
        command: &[OsString],
        failures: &[Shader],
    ) -> Result<Option<StockCommand>> {
        let are_stock =
            !failures.is_empty() && failures.iter().all(|it| SavedBuild::of(it).is_some());
        if command.is_empty() || !(are_stock || self.recorded_arguments) {
            return Ok(None);
        }
        StockCommand::for_saved(command, self.recorded_arguments).map(Some)
    }

    /// Whether the user has given an option that only an instrumented compiler or a saved failure has a use for.
    pub fn need_instrumentation(&self) -> bool {
        self.vulkan || self.prefix.is_some() || !self.set.is_empty() || self.recorded_arguments
    }

    /// Chooses what a try runs, unless that is a stock compiler. `stage` is `--stage` of `reduce`.
    pub fn compiler(&self, command: CommandLine, stage: Option<&str>) -> Result<Box<dyn Compiler>> {
        if self.vulkan {
            Ok(Box::new(PipelineBuilder::find(stage, self.allow_gaps)?))
        } else {
            Ok(Box::new(InstrumentedCommand(command)))
        }
    }

    /// The failures that `--shader` chooses among those in `given`. With nothing `given`, it looks in
    /// the default folder. Finding none is an error.
    pub fn failures(&self, given: &[PathBuf]) -> Result<(Vec<Shader>, Warnings)> {
        // A file of a failure stands for the whole failure.
        let resolve = |path: &PathBuf| Some(paths::failure_with(path).unwrap_or(path.clone()));
        let places =
            if given.is_empty() { vec![None] } else { given.iter().map(resolve).collect() };
        reading::read(|_, warnings| {
            let mut all = Vec::new();
            for place in &places {
                match Job::of_failures(place.as_deref(), warnings)? {
                    Some(Job { shaders, .. }) if !shaders.is_empty() => all.extend(shaders),
                    _ => return Err(no_failure(place.as_deref())),
                }
            }
            Ok(select::shaders(&all, &self.shader)?.into_iter().cloned().collect())
        })
    }

    /// `case` with the user's `--prefix` and `--set` applied.
    pub fn amended(&self, mut case: TestCase) -> TestCase {
        case.settings.amend(self.prefix.as_deref(), &self.set);
        // A host may attach its settings, which the user has just changed on purpose.
        if !self.set.is_empty() {
            case.attachments.clear();
        }
        case
    }

    /// The keys that `--set` drops, although no failure in `cases` has them. Ask before amending.
    pub fn idle_drops(&self, cases: &[&TestCase]) -> Vec<&str> {
        let drops = self.set.iter().filter(|(_, value)| value.is_empty()).map(|(key, _)| &**key);
        drops.filter(|key| !cases.iter().any(|case| case.settings.has(key))).collect()
    }

    /// Whether the user gave `setting` with `--set`. For `FLAGS`, its value is one flag.
    pub fn is_given(&self, (key, value): &Setting) -> bool {
        self.set.iter().any(|(given, all)| {
            given == key && (all == value || all.split(',').any(|it| it == value))
        })
    }
}

/// The compiles that are not among `chosen`, but were ended by the same crash or time-out as one that is.
pub fn ended_with(chosen: &[Shader]) -> Result<Vec<Shader>> {
    let stage_file = |shader: &Shader| shader.in_flight()?.stage_file.canonicalize().ok();
    let stage_files = BTreeSet::from_iter(chosen.iter().filter_map(stage_file));
    let mut others = Vec::new();
    for folder in BTreeSet::from_iter(stage_files.iter().map(|file| files::folder_of(file))) {
        // The user did not ask for the rest of the folder, so damage there is no concern of theirs.
        let found = Failures::open(folder, &mut Warnings::default())?.in_flight;
        let found = Vec::from_iter(found.into_iter().map(Shader::from));
        let is_chosen =
            |index: &usize| stage_file(&found[*index]).is_some_and(|it| stage_files.contains(&it));
        for set in by_death(&found).iter().filter(|set| set.iter().any(is_chosen)) {
            others
                .extend(set.iter().filter(|it| !is_chosen(it)).map(|index| found[*index].clone()));
        }
    }
    Ok(others)
}

fn no_failure(path: Option<&Path>) -> anyhow::Error {
    let Some(path) = path else {
        return anyhow!("no failure is saved in the default folder; name a folder");
    };
    match path.metadata() {
        Err(error) => anyhow!("cannot open {}: {error}", path.display()),
        Ok(found) if found.is_dir() => anyhow!("there is no failure in {}", path.display()),
        Ok(_) => {
            anyhow!("{} is no saved failure; give its folder, or its .stage file", path.display())
        }
    }
}

/// Warns of the user's variables that will be ignored, and of inputs that were edited. Each warning is
/// printed once, and added to `warnings` for the JSON.
pub fn warn_about<'a>(cases: impl Iterator<Item = &'a TestCase>, warnings: &mut Warnings) {
    let mut texts = BTreeSet::new();
    for case in cases {
        for key in case.settings.ignored_keys() {
            texts.insert(format!("your variable for {key} is ignored, as the recorded settings hold; change those with --set"));
        }
        if case.was_edited {
            let name = excerpt(&case.name);
            texts.insert(format!("the input of {name} was changed after it was saved"));
        }
    }
    for text in &texts {
        term::warn(text);
    }
    warnings.extend(texts);
}

/// Lists why a command may leave no record of a compile, and shows the command's `output`.
pub fn explain_silence(out: &mut impl Write, output: &str) -> Result<()> {
    writeln!(out, "With no sign of a compile, the possible causes are:\n{SILENCE_CAUSES}")?;
    writeln!(
        out,
        "  - The build has the feature `release-failures`, which leaves no trace of a good compile."
    )?;
    writeln!(
        out,
        "  - The command has no {{}} and compiles other shaders, or refused the file unread."
    )?;
    write_output(out, output)
}

/// Shows what a command printed, unless that is blank.
pub fn write_output(out: &mut impl Write, output: &str) -> Result<()> {
    if !output.trim().is_empty() {
        writeln!(out, "It printed:\n{DIM}{}{DIM:#}", block(last_lines(output).trim_end()))?;
    }
    Ok(())
}
