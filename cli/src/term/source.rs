//! Shows the source line of a position in a shader, for `locate`, `show` and `list`.

use super::streams::{BOLD, DIM, YELLOW, warn};
use shaderdump_format::text::one_line;
use shaderdump_locate::{
    BadMap, LocateOptions, ShaderPosition, SourceTrace, TraceEnd, TraceStep, Via, locate,
};
use std::io::{self, Write};
use std::path::Path;

/// Writes the source position and its text, then each step that led there, then the notes.
pub fn write_trace(out: &mut impl Write, trace: &SourceTrace) -> io::Result<()> {
    writeln!(out, "{BOLD}{}{BOLD:#}", trace.headline())?;
    if let Some(text) = trace.source().and_then(TraceStep::shown_text) {
        writeln!(out, "    {text}")?;
    }
    if let TraceEnd::MissingMap { looked_for, .. } = &trace.end {
        for place in looked_for {
            writeln!(out, "  looked for {}", one_line(place))?;
        }
    }
    writeln!(out, "steps:")?;
    if let Some(instruction) = &trace.instruction {
        writeln!(out, "  {}", one_line(instruction))?;
    }
    for step in &trace.steps {
        writeln!(out, "  {step}  {DIM}{}{DIM:#}", step.via)?;
        if Some(step) != trace.source()
            && let Some(text) = step.shown_text()
        {
            writeln!(out, "      {DIM}{text}{DIM:#}")?;
        }
    }
    for note in &trace.notes {
        writeln!(out, "{YELLOW}note:{YELLOW:#} {}", one_line(note))?;
    }
    Ok(())
}

/// Traces the byte `offset` of a failure's `input` to its source. Returns `None` if the trace adds
/// nothing to the offset.
///
/// The input of a failure is often damaged, so errors in it are ignored. A damaged source map gets
/// a warning.
pub fn trace_failure(input: &Path, offset: u64) -> Option<SourceTrace> {
    let options = LocateOptions { accept_damage: true, ..LocateOptions::default() };
    match locate(input, ShaderPosition::Offset(offset), &options) {
        Ok(trace) if trace.steps.iter().any(|step| step.via != Via::Start) => Some(trace),
        Err(error) if error.is::<BadMap>() => {
            warn(format_args!("{error:#}"));
            None
        }
        _ => None,
    }
}
