//! Options that several subcommands share.

use regex::Regex;
use shaderdump_store::IdStyle;
use shaderdump_store::diff::{DiffView, DumpComparer, USUAL_IDS};
use std::path::{Path, PathBuf};

/// The most lines of one diff that are printed without --full.
const SHOWN_LINES: usize = 120;

#[derive(clap::Args)]
pub struct RunOption {
    /// A run's folder, a base folder for its newest job, or a failure folder [default: the newest job]
    #[arg(short, long)]
    run: Option<PathBuf>,
}

impl RunOption {
    pub fn path(&self) -> Option<&Path> {
        self.run.as_deref()
    }
}

#[derive(clap::Args)]
pub struct NamesOption {
    /// Write SPIR-V's ids with their names from OpName, as %color.12
    #[arg(long)]
    names: bool,
}

impl NamesOption {
    pub fn style(&self) -> IdStyle {
        if self.names { IdStyle::Named } else { IdStyle::Bare }
    }
}

#[derive(clap::Args)]
pub struct DiffOptions {
    /// Ignore ids that were only renumbered; give REGEX for an IR of your own whose ids do not look like %12
    #[arg(long, value_name = "REGEX", num_args = 0..=1, require_equals = true, default_missing_value = USUAL_IDS)]
    ignore_ids: Option<Regex>,
    /// Ignore white space within lines, such as the indentation that follows NIR's nesting
    #[arg(short = 'w', long, visible_alias = "ignore-all-space")]
    ignore_space: bool,
    #[command(flatten)]
    names: NamesOption,
    /// Lines of context around each change
    #[arg(short = 'U', long, default_value_t = 3, value_name = "LINES")]
    context: usize,
    /// Cut no diff and no line short
    #[arg(long)]
    pub full: bool,
}

impl DiffOptions {
    pub fn comparer(&self) -> DumpComparer {
        let view = DiffView {
            ignored_ids: self.ignore_ids.clone(),
            ignores_space: self.ignore_space,
            style: self.names.style(),
        };
        DumpComparer { view, context: self.context }
    }

    /// Returns how many lines of one diff to print.
    pub fn limit(&self) -> usize {
        if self.full { usize::MAX } else { SHOWN_LINES }
    }
}
