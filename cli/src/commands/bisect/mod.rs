//! `shaderdump bisect`.

mod verdict;
mod words;

use crate::bisect::{Lab, Options, Plan, Shaders, search};
use crate::process::{CommandLine, SHARED_PREFIX, parse_prefix, parse_timeout};
use crate::term::{self, Out};
use anyhow::Result;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;
use verdict::{Bisection, Verdict};

/// For the progress bar. A search of some hundred shaders takes about so many.
const USUAL_RUNS: u64 = 26;
const MAX_DIFF_LINES: usize = 200;

/// Find the shader, and the run of an optional pass, that make a command fail
///
/// CMD exits 0 when it is good. Exits 0 if a pass was found, 1 if none was, 2 on trouble.
#[derive(clap::Args)]
pub struct Args {
    /// A run that takes longer is killed, and counts as bad
    #[arg(short, long, default_value = "5m", value_name = "TIME", value_parser = parse_timeout)]
    timeout: Duration,
    /// How often the command runs again with and without a pass before that is named; more if it
    /// proves flaky
    #[arg(
        short, long, value_name = "N", default_value_t = Options::default().repeat,
        value_parser = clap::value_parser!(u32).range(1..=10_000)
    )]
    repeat: u32,
    /// Count every failure as bad, not only those that end as the first did
    #[arg(long)]
    any_failure: bool,
    /// Base folder for the guilty pass's dumps
    #[arg(long, value_name = "FOLDER")]
    dir: Option<PathBuf>,
    /// The compiler's own prefix for its variables
    #[arg(long, default_value = SHARED_PREFIX, value_parser = parse_prefix)]
    prefix: String,
    /// Show the whole diff
    #[arg(long)]
    full: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    command: CommandLine,
}

fn phase(plan: &Plan) -> &'static str {
    match plan {
        Plan::Remedy(_) => "which setting avoids it",
        Plan::Rules(rules) => match rules.last().map(|rule| &rule.shaders) {
            Some(Shaders::One(_)) => "which pass",
            _ => "which shader",
        },
    }
}

impl Args {
    fn bisect(&self) -> Result<Bisection> {
        let mut lab = Lab::new(&self.command, &self.prefix, self.timeout)?;
        let progress = term::progress("bisecting", USUAL_RUNS);
        let predicate = |plan: &Plan| {
            progress.set_message(phase(plan));
            progress.set_length(USUAL_RUNS.max(lab.runs + 3));
            progress.set_position(lab.runs);
            lab.sight(plan)
        };
        let finding =
            search(predicate, Options { repeat: self.repeat, any_failure: self.any_failure })?;
        let base = self.dir.as_ref().map_or_else(|| Ok(lab.user.base()), std::path::absolute)?;
        let verdict = Verdict::of(finding, &mut lab, &self.command, base)?;
        drop(progress);
        lab.warnings.iter().for_each(term::warn);
        Ok(Bisection { verdict, runs: lab.runs })
    }

    pub fn run(self, out: &mut Out) -> Result<ExitCode> {
        let bisection = self.bisect()?;
        if self.json {
            term::json(&bisection)?;
        } else {
            words::write(out, &bisection, if self.full { usize::MAX } else { MAX_DIFF_LINES })?;
        }
        Ok(ExitCode::from(u8::from(!matches!(bisection.verdict, Verdict::Found(_)))))
    }
}
