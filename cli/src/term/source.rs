//! The source of a place in a shader, for the terminal.

use super::stderr::warn;
use super::style::{BOLD, DIM, YELLOW};
use shaderdump_format::text::one_line;
use shaderdump_locate::{At, BadMap, End, Options, Step, Trail, Via, locate};
use std::io::{self, Write};
use std::path::Path;

/// The source, its text, the steps and the notes.
pub fn write_trail(out: &mut impl Write, trail: &Trail) -> io::Result<()> {
    writeln!(out, "{BOLD}{}{BOLD:#}", trail.headline())?;
    if let Some(text) = trail.source().and_then(Step::shown_text) {
        writeln!(out, "    {text}")?;
    }
    if let End::MissingMap { looked_for, .. } = &trail.end {
        for place in looked_for {
            writeln!(out, "  looked for {}", one_line(place))?;
        }
    }
    writeln!(out, "steps:")?;
    if let Some(instruction) = &trail.instruction {
        writeln!(out, "  {}", one_line(instruction))?;
    }
    for step in &trail.steps {
        writeln!(out, "  {step}  {DIM}{}{DIM:#}", step.via)?;
        if let Some(text) = step.shown_text().filter(|_| Some(step) != trail.source()) {
            writeln!(out, "      {DIM}{text}{DIM:#}")?;
        }
    }
    trail
        .notes
        .iter()
        .try_for_each(|note| writeln!(out, "{YELLOW}note:{YELLOW:#} {}", one_line(note)))
}

/// The source of the byte that a failure blames, if the input says more than the offset does.
///
/// A failing input is often broken, and that is not news. A broken map gets a warning.
pub fn blamed(input: &Path, offset: u64) -> Option<Trail> {
    match locate(input, At::Offset(offset), &Options { accept_damage: true, ..Options::default() })
    {
        Ok(trail) => trail.steps.iter().any(|step| step.via != Via::Start).then_some(trail),
        Err(error) => {
            if error.is::<BadMap>() {
                warn(format_args!("{error:#}"));
            }
            None
        }
    }
}
