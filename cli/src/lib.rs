//! The `shaderdump` command. This library exists for its own tests, benchmarks and fuzzers, and is
//! no stable API.
#![doc(hidden)]

// Each group imports only from the groups below it.
mod commands;

pub mod pages;

pub mod bisect;
mod checker;
pub mod import;
mod reduce;

mod vulkan;

pub mod replay;

pub mod stock;

pub mod process;

mod expression;
mod output_file;
mod wave_files;

pub mod term;

use clap::Parser;
use process::{Ending, Interrupted};
use std::io::Write;
use std::process::ExitCode;

/// The exit code of any error. It leaves 1 to mean "different" or "not found".
const EXIT_ERROR: u8 = 2;

pub fn main() -> ExitCode {
    #[cfg(unix)]
    return process::guarded(run_and_report);
    #[cfg(not(unix))]
    run_and_report()
}

fn run_and_report() -> ExitCode {
    let mut out = term::stdout();
    let error = match run(&mut out) {
        Ok(code) => return code,
        Err(error) => error,
    };
    _ = out.flush();
    if let Some(Interrupted(signal)) = error.downcast_ref() {
        return process::pass_on(Ending::Signal(*signal));
    }
    term::error(format_args!("{error:#}"));
    ExitCode::from(EXIT_ERROR)
}

fn run(out: &mut term::Out) -> anyhow::Result<ExitCode> {
    let code = commands::Cli::parse().run(out)?;
    out.flush()?;
    Ok(code)
}
