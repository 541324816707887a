//! What `replay` and `reduce` share: their options, and finding the failures that a path stands for.

use super::reading;
use crate::parallel;
use crate::process::{CommandLine, SILENCE_CAUSES, parse_prefix};
use crate::replay::{Runner, Setting, TestCase, parse_setting};
use crate::term::{self, DIM, block};
use anyhow::{Result, anyhow};
use shaderdump_format::text::excerpt;
use shaderdump_store::{Collection, Shader, Warnings, paths, select};
use std::collections::BTreeSet;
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
    pub vulkan: bool,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

impl RerunOptions {
    pub fn jobs(&self) -> usize {
        parallel::jobs(self.jobs)
    }

    /// The chosen failures in `paths`, or in the default folders. There is at least one.
    pub fn failures(&self, paths: &[PathBuf]) -> Result<(Vec<Shader>, Warnings)> {
        let paths = Vec::from_iter(
            paths.iter().map(|path| paths::failure_with(path).unwrap_or(path.clone())),
        );
        let given = paths.iter().map(|path| Some(path.as_path()));
        reading::read(|_, warnings| {
            let mut all = Vec::new();
            for path in given.chain(paths.is_empty().then_some(None)) {
                match Collection::of_failures(path, warnings)? {
                    Some(Collection::Failures { shaders, .. }) => all.extend(shaders),
                    _ => return Err(no_failure(path)),
                }
            }
            Ok(select::shaders(&all, &self.shader)?.into_iter().cloned().collect())
        })
    }

    pub fn specimen(&self, shader: &Shader) -> Result<TestCase> {
        if self.vulkan { TestCase::of_pipeline(shader) } else { TestCase::of(shader) }
    }

    pub fn runner(&self, command: impl FnOnce() -> CommandLine) -> Result<Runner> {
        if self.vulkan { Runner::of_local_driver() } else { Runner::new(command()) }
    }

    /// `specimen` with the user's changes to its settings.
    pub fn amended(&self, mut specimen: TestCase) -> TestCase {
        specimen.recipe.amend(self.prefix.as_deref(), &self.set);
        specimen
    }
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

/// Where a failure is kept, as the user can name it again.
pub fn path_of(shader: &Shader) -> Option<&Path> {
    let saved = shader.saved().map(|saved| saved.folder.as_path());
    saved.or(shader.in_flight().map(|compile| compile.stage_file.as_path()))
}

/// Says what is not as the user may think, and adds it to `warnings`.
pub fn warn_of<'a>(specimens: impl Iterator<Item = &'a TestCase>, warnings: &mut Warnings) {
    let mut texts = BTreeSet::new();
    for specimen in specimens {
        texts.extend(specimen.recipe.overruled().into_iter().map(|key| {
            format!("your variable for {key} is ignored, as the recorded settings hold; change those with --set")
        }));
        if specimen.was_edited {
            texts.insert(format!(
                "the input of {} was changed after it was saved",
                excerpt(&specimen.name)
            ));
        }
    }
    texts.iter().for_each(term::warn);
    warnings.extend(texts);
}

/// Why a command may show no sign of a compile, and what it printed.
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
    if !output.trim().is_empty() {
        writeln!(out, "It printed:\n{DIM}{}{DIM:#}", block(output.trim_end()))?;
    }
    Ok(())
}
