//! `shaderdump locate`: finds the source line of a position in a compiled shader.

use crate::term::{self, Out, write_trace};
use anyhow::{Context, Result};
use clap::ArgGroup;
use serde::Serialize;
use shaderdump_locate::{
    FileAccess, LocateOptions, MapDialect, ShaderPosition, SourceTrace, TraceStep,
};
use std::num::ParseIntError;
use std::path::PathBuf;
use std::process::ExitCode;

/// Find the source line of a place in a compiled shader; exits with 1 if there is none
#[derive(clap::Args)]
#[command(group(ArgGroup::new("at").required(true)))]
pub struct Args {
    /// SPIR-V, generated text, or the zip that slangc writes
    file: PathBuf,
    /// A byte of FILE, from 0; 0x starts a hex number
    #[arg(long, value_name = "N", group = "at", value_parser = parse_offset)]
    offset: Option<u64>,
    /// A line of FILE, from 1; for SPIR-V, of the listing that `show` prints
    #[arg(long, value_name = "N", group = "at")]
    line: Option<u32>,
    /// A source map, or a zip of them, besides those found beside FILE; may be repeated
    #[arg(long = "map", value_name = "MAP")]
    maps: Vec<PathBuf>,
    /// How many lines of the generated text its map leaves out [default: guessed for Slang, else 0]
    #[arg(long, value_name = "LINES", allow_negative_numbers = true)]
    shift: Option<i32>,
    /// How to read the maps [default: told by their fields]
    #[arg(long)]
    dialect: Option<DialectArg>,
    /// Which shader, if FILE is a zip of several
    #[arg(long, value_name = "NAME")]
    member: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

// `MapDialect` as a value of `--dialect`. The comments on the variants are shown by `--help`.
#[derive(Clone, Copy, clap::ValueEnum)]
enum DialectArg {
    /// A segment of one field is unmapped
    Standard,
    /// A segment of one field repeats the one before, and an emit map leaves out the prelude
    Slang,
}

fn parse_offset(text: &str) -> Result<u64, ParseIntError> {
    match text.trim().to_ascii_lowercase().strip_prefix("0x") {
        Some(hex) => u64::from_str_radix(hex, 16),
        None => text.trim().parse(),
    }
}

#[derive(Serialize)]
struct LocateJson<'a> {
    source: Option<&'a TraceStep>,
    #[serde(flatten)]
    trace: &'a SourceTrace,
}

impl Args {
    pub fn run(self, out: &mut Out) -> Result<ExitCode> {
        let Self { file, offset, line, maps, shift, dialect, member, json } = self;
        let at = offset
            .map(ShaderPosition::Offset)
            .or(line.map(ShaderPosition::Line))
            .context("give --offset or --line")?;
        let dialect = dialect.map(|dialect| match dialect {
            DialectArg::Standard => MapDialect::Standard,
            DialectArg::Slang => MapDialect::Slang,
        });
        let options = LocateOptions {
            maps,
            shift,
            dialect,
            member,
            file_access: FileAccess::AnyFile,
            accept_damage: false,
        };
        let trace = shaderdump_locate::locate(&file, at, &options)?;
        if json {
            term::json(&LocateJson { source: trace.source(), trace: &trace })?;
        } else {
            write_trace(out, &trace)?;
        }
        Ok(if trace.source().is_some() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}
