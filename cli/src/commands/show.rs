//! `shaderdump show`: prints one dump or one failure's input.

use super::options::{NamesOption, RunOption};
use super::reading;
use crate::term::{
    self, Out, PLAIN, Pipe, RED, block, counted, one_line, trace_failure, write_trace,
};
use anyhow::Result;
use serde_json::json;
use shaderdump_format::files;
use shaderdump_locate::SourceTrace;
use shaderdump_store::select::choose_dump;
use shaderdump_store::{Listing, Shader, StepError};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

/// Print one dump; SPIR-V is disassembled, and a failure's offset is marked and traced
#[derive(clap::Args)]
pub struct Args {
    /// A name, a glob or a hash prefix; or the path of a file, a shader's folder or a failure's folder
    shader: String,
    /// A pass as name:N or name:N@part, or a dump's label [default: a failed shader's input, else the last dump]
    pass: Option<String>,
    #[command(flatten)]
    run: RunOption,
    /// Put each line's byte offset before it
    #[arg(long)]
    offsets: bool,
    #[command(flatten)]
    names: NamesOption,
    /// Write the file's own bytes, for a pipe
    #[arg(long, conflicts_with_all = ["json", "offsets", "names"])]
    raw: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

/// The file to print, and the errors of the failure that it belongs to, if any.
#[derive(Default)]
struct ShownFile {
    path: PathBuf,
    warnings: Vec<String>,
    later_errors: Vec<StepError>,
    later_errors_dropped: usize,
    error: Option<String>,
    /// The byte of the file that `error` points at.
    offset: Option<u64>,
}

impl Args {
    pub fn run(self, out: &mut Out) -> Result<ExitCode> {
        let ShownFile { path, warnings, later_errors, later_errors_dropped, error, offset } =
            self.find()?;
        let bytes = files::read(&path, files::MAX_DUMP_BYTES)?;
        if self.raw {
            let mut raw = Pipe::new(std::io::stdout());
            raw.write_all(&bytes)?;
            raw.flush()?;
            return Ok(ExitCode::SUCCESS);
        }
        let name = path.to_string_lossy();
        let listing = Listing::styled(&name, &bytes, self.names.style());
        let trace = offset.and_then(|offset| trace_failure(&path, offset));
        let offset = offset.map(|offset| offset as usize).or(listing.broken_at);
        let marked = offset.and_then(|offset| listing.line_at(offset));
        if self.json {
            let (text, line) = (&listing.text, marked.map(|line| line + 1));
            let source = trace.as_ref().and_then(SourceTrace::source);
            term::json(&json!({
                "file": name, "text": text, "error": error, "offset": offset, "line": line,
                "broken_at": listing.broken_at, "source": source, "trail": trace,
                "later_errors": later_errors, "later_errors_dropped": later_errors_dropped,
                "warnings": warnings,
            }))?;
            return Ok(ExitCode::SUCCESS);
        }
        for (number, (line, start)) in listing.text.lines().zip(&listing.offsets).enumerate() {
            let (style, mark) = match marked {
                Some(marked) if marked == number => (RED.bold(), ">> "),
                Some(_) => (PLAIN, "   "),
                None => (PLAIN, ""),
            };
            let start = if self.offsets { format!("{start:#010x} ") } else { String::new() };
            writeln!(out, "{style}{mark}{start}{}{style:#}", block(line))?;
        }
        if let Some(error) = error {
            let at = offset.zip(marked).map_or(String::new(), |(offset, line)| {
                format!(" (byte {offset}, line {})", line + 1)
            });
            writeln!(out, "\n{RED}{}{RED:#}{at}", block(&error))?;
        }
        if let Some(trace) = trace {
            write_trace(out, &trace)?;
        }
        for later in later_errors {
            writeln!(
                out,
                "{RED}then {}{RED:#}: {}",
                one_line(&later.steps().phrase()),
                block(&later.error_with_ir())
            )?;
        }
        if later_errors_dropped > 0 {
            writeln!(out, "Not kept: {}", counted(later_errors_dropped, "more later error"))?;
        }
        Ok(ExitCode::SUCCESS)
    }

    fn find(&self) -> Result<ShownFile> {
        let (run, pass, path) = (self.run.path(), self.pass.as_deref(), Path::new(&self.shader));
        let found = reading::shader(run, &self.shader, |shader| choose_dump(shader, pass).is_ok());
        let found = found.and_then(|(shader, warnings)| {
            self.in_shader(shader, warnings.iter().map(str::to_owned).collect())
        });
        // A shader is often named after a file in the current folder. Its dumps are preferred, and
        // the file itself is shown only if no dump is found.
        let is_plain_file = run.is_none() && pass.is_none() && path.is_file();
        match found {
            Err(_) if is_plain_file => {
                Ok(ShownFile { path: path.to_owned(), ..ShownFile::default() })
            }
            found => found,
        }
    }

    fn in_shader(&self, shader: Shader, mut warnings: Vec<String>) -> Result<ShownFile> {
        let shown = choose_dump(&shader, self.pass.as_deref())?;
        if let Some(remark) = shown.remark {
            term::warn(&remark);
            warnings.push(remark);
        }
        let (path, error, offset) = (shader.path_of(shown.file)?, shown.error, shown.offset);
        let later_errors_dropped = if error.is_some() { shader.later_errors_dropped() } else { 0 };
        let later_errors = if error.is_some() { shader.later_errors } else { Vec::new() };
        Ok(ShownFile { path, warnings, later_errors, later_errors_dropped, error, offset })
    }
}
