//! The `shaderdump` command. This library exists for its own tests, benchmarks and fuzzers, and is
//! no stable API.
#![doc(hidden)]

// Each group imports only from the groups below it.
mod commands;

pub mod pages;

pub mod bisect;
mod checker;
mod reduce;

pub mod replay;

mod vulkan;

pub mod process;

mod parallel;

mod wave_files;

pub mod term;

use clap::Parser;
use process::{Ending, Interrupted};
use std::io::Write;
use std::process::ExitCode;

/// Any error exits with this, so that 1 can mean "different" or "not found".
const TROUBLE: u8 = 2;

pub fn main() -> ExitCode {
    let mut out = term::stdout();
    let result =
        commands::Cli::parse().run(&mut out).and_then(|code| Ok(out.flush().map(|()| code)?));
    result.unwrap_or_else(|error| {
        _ = out.flush();
        if let Some(Interrupted(signal)) = error.downcast_ref() {
            return Ending::Signal(*signal).pass_on();
        }
        term::error(format_args!("{error:#}"));
        ExitCode::from(TROUBLE)
    })
}
