//! The subcommands. Each has a module with an `Args`, which clap fills in, and its method `run`.
//!
//! The doc comments on clap's types and their fields are the text of `--help`.

mod bisect;
mod check;
mod clean;
mod crash;
mod diff;
mod grep;
mod import;
mod list;
mod locate;
mod log;
mod options;
mod reading;
mod reduce;
mod replay;
mod report;
mod rerunning;
mod run;
mod show;
mod stats;
mod trace;
mod waves;

use crate::term::Out;
use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};
use std::io::Write;
use std::process::ExitCode;

/// Shrinks the failures of any shader compiler, reads what an instrumented one wrote, and finds the guilty pass.
///
/// A RUN is a process's folder, a base folder for its newest job, or a folder of failing shaders.
/// Left out, it is the newest job under the default base. A pass's run is written name:N, from 1, or
/// name:N@part, as in SKIP.
#[derive(Parser)]
#[command(name = "shaderdump", version)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Run(Box<run::Args>),
    Import(import::Args),
    List(list::Args),
    Log(log::Args),
    Show(show::Args),
    Locate(locate::Args),
    Grep(grep::Args),
    Diff(diff::Args),
    Bisect(bisect::Args),
    Replay(replay::Args),
    Reduce(reduce::Args),
    Check(check::Args),
    Stats(stats::Args),
    Trace(trace::Args),
    Report(report::Args),
    Waves(waves::Args),
    Crash(crash::Args),
    Clean(clean::Args),
    /// Print a completion script for a shell
    Completions {
        shell: clap_complete::Shell,
    },
}

impl Cli {
    pub fn run(self, out: &mut Out) -> Result<ExitCode> {
        match self.command {
            Command::Run(args) => args.run(out),
            Command::Import(args) => args.run(out),
            Command::List(args) => args.run(out),
            Command::Log(args) => args.run(out),
            Command::Show(args) => args.run(out),
            Command::Locate(args) => args.run(out),
            Command::Grep(args) => args.run(out),
            Command::Diff(args) => args.run(out),
            Command::Stats(args) => args.run(out),
            Command::Trace(args) => args.run(out),
            Command::Bisect(args) => args.run(out),
            Command::Replay(args) => args.run(out),
            Command::Reduce(args) => args.run(out),
            Command::Check(args) => args.run(out),
            Command::Report(args) => args.run(out),
            Command::Waves(args) => args.run(out),
            Command::Crash(args) => args.run(out),
            Command::Clean(args) => args.run(out),
            Command::Completions { shell } => {
                // Write to a buffer first, since clap_complete panics on a closed pipe.
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Self::command(), "shaderdump", &mut script);
                out.write_all(&script)?;
                Ok(ExitCode::SUCCESS)
            }
        }
    }
}
