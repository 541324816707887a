//! The arguments of `shaderdump reduce`.

use crate::commands::rerunning::RerunOptions;
use crate::process::{CommandLine, Script, parse_timeout};
use crate::reduce::ReduceOptions;
use regex::Regex;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// Shrink a failing shader or build while it fails in the same way
///
/// With no FAILURE, CMD is a build command as you typed it, for any compiler. Its sources, includes and
/// options are reduced in a private copy, and the result goes into a folder with a `reproduce.sh`.
///
/// With a FAILURE, `{}` in CMD stands for the input. Without `{}` the input goes in as an override, for
/// a compiler inside an application. Of a folder of many failures, the smallest of each group is reduced.
///
/// The best so far is always in OUTPUT. Exits 0 if the result was seen to fail in the same way, 1 if the
/// failure did not reproduce, 2 on trouble.
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("judge").required(true).args(["test", "command", "vulkan"]))]
pub struct Args {
    /// A failure's folder, a .stage file, a folder of many failures, or a shader's own file
    #[arg(required_unless_present = "command")]
    pub(super) failure: Option<PathBuf>,
    /// Where the result goes: a file, or a folder for a build or for several failures
    #[arg(short, long)]
    pub(super) output: PathBuf,
    /// For wrong code: a shell command that must go on refusing what CMD writes. `{}` is that output, and `{input}` the input
    #[arg(long, value_name = "CHECKER", conflicts_with_all = ["test", "vulkan", "recorded_arguments"])]
    pub(super) check: Option<Script>,
    /// A shell command that must accept every input that is kept, such as another front end. `{}` is that input
    #[arg(long, value_name = "CMD")]
    pub(super) valid: Option<Script>,
    /// Let SPIR-V read variables that are not set, loop for ever or index out of range
    #[arg(long)]
    pub(super) allow_undefined: bool,
    /// Your own test in place of CMD: it gets the file, and exits 0 while the fault is there
    #[arg(long, value_name = "SCRIPT")]
    pub(super) test: Option<PathBuf>,
    /// With --vulkan, the stage to shrink, such as `vertex` [default: the fragment stage, or the first]
    #[arg(long, value_name = "LABEL", requires = "vulkan", conflicts_with_all = ["test", "command"])]
    pub(super) stage: Option<String>,
    /// Take any failure in the same stage for the same one, if its error, its crash's output or its stack matches this
    #[arg(long = "match", value_name = "REGEX", conflicts_with = "test")]
    pub(super) pattern: Option<Regex>,
    /// A try that takes longer is killed [default: 30s at first, then ten times what the input took]
    #[arg(short, long, value_name = "TIME", value_parser = parse_timeout)]
    pub(super) timeout: Option<Duration>,
    #[command(flatten)]
    pub(super) options: RerunOptions,
    /// The compiler and its arguments
    #[arg(value_name = "CMD", last = true)]
    pub(super) command: Vec<OsString>,
}

impl Args {
    pub(super) fn command_line(&self) -> CommandLine {
        match &self.test {
            // The system would look for a bare name only on the `PATH`.
            Some(script) if script.is_file() && script.parent() == Some(Path::new("")) => {
                CommandLine::new(vec![Path::new(".").join(script).into()]).with_placeholder()
            }
            Some(script) => CommandLine::new(vec![script.into()]).with_placeholder(),
            None => CommandLine::new(self.command.clone()).keeping_output(self.pattern.clone()),
        }
    }

    pub(super) fn reduce_options(&self) -> ReduceOptions {
        ReduceOptions {
            is_script: self.test.is_some(),
            pattern: self.pattern.clone(),
            timeout: self.timeout,
            jobs: self.options.jobs(),
            front_end: self.valid.clone(),
            allows_undefined: self.allow_undefined,
        }
    }
}
