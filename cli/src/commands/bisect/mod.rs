//! `shaderdump bisect`.

mod lab;
mod search;
mod verdict;

use crate::experiment::launch::{CommandLine, Ending, Interrupted, SHARED_PREFIX, parse_prefix};
use crate::term::{self, Out};
use anyhow::Result;
use lab::Lab;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;
use verdict::{Report, Verdict};

const MAX_DIFF_LINES: usize = 200;

/// Find the shader, and the run of an optional pass, that make a command fail
///
/// CMD exits 0 when it is good. Exits 0 if a pass was found, 1 if none is to blame, 2 on trouble.
#[derive(clap::Args)]
pub struct Args {
    /// A run that takes longer is killed, and counts as bad
    #[arg(short, long, default_value = "5m", value_name = "TIME", value_parser = timeout)]
    timeout: Duration,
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

fn timeout(typed: &str) -> Result<Duration> {
    let time = match typed.parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds)?,
        Err(_) => humantime::parse_duration(typed)?,
    };
    anyhow::ensure!(!time.is_zero(), "every run would time out");
    Ok(time)
}

impl Args {
    pub fn run(self, out: &mut Out) -> Result<ExitCode> {
        let mut lab = Lab::new(&self.command, &self.prefix, self.dir.as_deref(), self.timeout)?;
        let verdict = match search::search(&mut lab).map_err(anyhow::Error::downcast::<Interrupted>)
        {
            Ok(verdict) => verdict,
            Err(Ok(Interrupted(signal))) => return Ok(Ending::Signal(signal).pass_on()),
            Err(Err(error)) => return Err(error),
        };
        let report = Report { verdict, runs: lab.close() };
        if self.json {
            term::json(&report)?;
        } else {
            report.write(out, if self.full { usize::MAX } else { MAX_DIFF_LINES })?;
        }
        Ok(ExitCode::from(u8::from(!matches!(report.verdict, Verdict::Found(_)))))
    }
}
