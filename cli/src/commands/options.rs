//! Options that several subcommands share.

use crate::store::{Run, place};
use anyhow::Result;
use regex::Regex;
use std::path::{Path, PathBuf};

/// The most lines of one diff that are printed without --full.
const SHOWN_LINES: usize = 120;

#[derive(clap::Args)]
pub struct RunOption {
    /// A run's folder, or a base folder for its newest run [default: the newest run]
    #[arg(short, long)]
    pub run: Option<PathBuf>,
}

impl RunOption {
    /// A `shader` that is the path of a shader's folder brings its run with it.
    pub fn open(&self, shader: &str) -> Result<Run> {
        let folder = Path::new(shader);
        if self.run.is_none() && folder.is_dir() {
            for files in place::runs_here(&folder.join(".."))?.into_iter().rev() {
                let run = files.load()?;
                if run.choose(shader).is_ok() {
                    return Ok(run);
                }
            }
        }
        place::open_run(self.run.as_deref())
    }
}

#[derive(clap::Args)]
pub struct DiffOptions {
    /// Ignore ids that were only renumbered; give REGEX if they do not look like %12
    #[arg(long, value_name = "REGEX", num_args = 0..=1, require_equals = true, default_missing_value = r"%\d+")]
    ignore_ids: Option<Regex>,
    /// Lines of context around each change
    #[arg(short = 'U', long, default_value_t = 3, value_name = "LINES")]
    pub context: usize,
    /// Cut no diff short
    #[arg(long)]
    pub full: bool,
}

impl DiffOptions {
    pub fn ids(&self) -> Option<Regex> {
        self.ignore_ids.clone()
    }

    pub fn limit(&self) -> usize {
        if self.full { usize::MAX } else { SHOWN_LINES }
    }
}
