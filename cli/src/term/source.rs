//! The source of a place in a shader, for the terminal.

use super::streams::{BOLD, DIM, YELLOW, warn};
use shaderdump_format::text::one_line;
use shaderdump_locate::{
    BadMap, LocateOptions, ShaderPosition, SourceTrace, TraceEnd, TraceStep, Via, locate,
};
use std::io::{self, Write};
use std::path::Path;

/// The source, its text, the steps and the notes.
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
        if let Some(text) = step.shown_text().filter(|_| Some(step) != trace.source()) {
            writeln!(out, "      {DIM}{text}{DIM:#}")?;
        }
    }
    trace
        .notes
        .iter()
        .try_for_each(|note| writeln!(out, "{YELLOW}note:{YELLOW:#} {}", one_line(note)))
}

/// The source of the byte that a failure blames, if the input says more than the offset does.
///
/// A failing input is often broken, and that is not news. A broken map gets a warning.
pub fn trace_failure(input: &Path, offset: u64) -> Option<SourceTrace> {
    match locate(
        input,
        ShaderPosition::Offset(offset),
        &LocateOptions { accept_damage: true, ..LocateOptions::default() },
    ) {
        Ok(trace) => trace.steps.iter().any(|step| step.via != Via::Start).then_some(trace),
        Err(error) => {
            if error.is::<BadMap>() {
                warn(format_args!("{error:#}"));
            }
            None
        }
    }
}
