//! A verdict in words.

use super::verdict::{Bisection, Culprit, Range, Skips, Verdict};
use crate::bisect::{Cure, Effect};
use crate::process::{Ending, SILENCE_CAUSES};
use crate::term::{BOLD, DIM, GREEN, YELLOW, block, counted, one_line, some_of};
use shaderdump_format::text::command_line;
use std::io::{self, Write};

/// The JSON has them all.
const MAX_NAMED: usize = 12;

const RACE: &str = "\
Its passes ran on several threads without parts, so the number of a run is chance, and passes were
tried by name only. Give each function a `Shader::part` to narrow it further.";

pub fn write(out: &mut impl Write, bisection: &Bisection, diff_lines: usize) -> io::Result<()> {
    let runs = bisection.runs;
    match &bisection.verdict {
        Verdict::Found(culprit) => write_culprit(out, culprit, runs, diff_lines),
        Verdict::Passes => writeln!(
            out,
            "The command passes as it is, in {runs} runs, so there is nothing to find.\n\
             If it fails only now and then, raise --repeat."
        ),
        Verdict::Cached => writeln!(
            out,
            "The command compiled shaders on one run and none on the next.\n\
             Switch its shader cache off, or make it rebuild each time."
        ),
        Verdict::Unstable { why, left, .. } => {
            writeln!(out, "{BOLD}Cannot tell which pass it is{BOLD:#}, after {runs} runs.\n{why}")?;
            write_range(out, left)?;
            writeln!(
                out,
                "Make it repeatable. If it only misses its fault now and then, have it try several \
                 times and fail if any try does."
            )
        }
        Verdict::Inconclusive { ending, why, left, other_endings } => {
            writeln!(out, "{BOLD}Cannot tell which pass it is{BOLD:#}, after {runs} runs.")?;
            writeln!(out, "As it is, the command {ending}. {why}")?;
            write_range(out, left)?;
            writeln!(out, "If all these are the same fault, add --any-failure.")?;
            other_endings.iter().try_for_each(|ending| advise_on(out, *ending))
        }
        Verdict::NotInstrumented { ending, shaders, output } => {
            writeln!(
                out,
                "The command {ending}, but no instrumented compiler began a shader. \
                 The possible causes:\n{SILENCE_CAUSES}"
            )?;
            write_circumstances(out, *ending, shaders.as_deref(), output)
        }
        Verdict::FailsWithAllOff { ending, shaders, output } => {
            writeln!(
                out,
                "The command {ending} with all optional passes off, so no optional pass can be \
                 singled out.\nLook at the required passes and the input: `shaderdump run` dumps them, and \
                 `shaderdump check` or the flag verify_each finds one that makes the IR invalid."
            )?;
            write_circumstances(out, *ending, shaders.as_deref(), output)
        }
    }
}

fn advise_on(out: &mut impl Write, ending: Ending) -> io::Result<()> {
    if ending == Ending::TimedOut {
        writeln!(out, "If it is only slow, raise --timeout.")?;
    }
    Ok(())
}

fn write_circumstances(
    out: &mut impl Write,
    ending: Ending,
    shaders: Option<&str>,
    output: &str,
) -> io::Result<()> {
    if let Some(shaders) = shaders {
        writeln!(out, "Only the shaders that SHADERS={} chooses were tried.", one_line(shaders))?;
    }
    advise_on(out, ending)?;
    if !output.trim().is_empty() {
        writeln!(out, "\nIts output ends:\n{DIM}{}{DIM:#}", block(output.trim_end()))?;
    }
    Ok(())
}

fn write_range(out: &mut impl Write, range: &Range) -> io::Result<()> {
    let Range { shaders, passes, avoided_by, raced } = range;
    if shaders.is_empty() {
        return writeln!(out, "No shader has an optional pass.");
    }
    let mut names: Vec<&str> = shaders.iter().map(|shader| shader.name.as_str()).collect();
    names.sort_unstable();
    let names = some_of(&names, MAX_NAMED);
    writeln!(out, "\nLeft: {} ({})", counted(shaders.len(), "shader"), one_line(&names))?;
    match passes.len() {
        0 => writeln!(out, "      any optional pass")?,
        count => {
            let titles = some_of(passes, MAX_NAMED);
            writeln!(out, "      {} ({})", counted(count, "pass"), one_line(&titles))?;
        }
    }
    if let Some(pass) = avoided_by {
        let pass = one_line(pass);
        writeln!(
            out,
            "Without {pass} it is good, but that pass may only expose a fault in the others."
        )?;
    }
    if *raced {
        writeln!(out, "{YELLOW}{RACE}{YELLOW:#}")?;
    }
    writeln!(out)
}

fn write_culprit(
    out: &mut impl Write,
    culprit: &Culprit,
    runs: u64,
    diff_lines: usize,
) -> io::Result<()> {
    let Culprit { hash, ending, repeats, .. } = culprit;
    let (shader, pass) = (one_line(&culprit.shader), one_line(&culprit.pass));
    let whose = if culprit.part.is_some() { "part" } else { "shader" };
    let which = culprit.position.map_or_else(
        || "one or more of its runs".to_owned(),
        |position| format!("optional pass {position} of this {whose}"),
    );
    writeln!(out, "Shader: {BOLD}{shader}{BOLD:#} ({hash})")?;
    writeln!(out, "Pass:   {BOLD}{pass}{BOLD:#} ({which})")?;
    let (often, times) = (
        if culprit.flaky { ", though some runs go the other way" } else { "" },
        counted(*repeats as usize, "more time"),
    );
    writeln!(out, "The command is good until this pass runs, and then it {ending}{often}.")?;
    writeln!(out, "Each of the two was run {times}. Found in {runs} runs.")?;
    if culprit.compiles.len() > 1 {
        let titles = some_of(&culprit.compiles, MAX_NAMED);
        writeln!(
            out,
            "No setting tells these compiles apart, and the first is shown: {}.",
            one_line(&titles)
        )?;
    }
    writeln!(out)?;
    match &culprit.effect {
        _ if culprit.raced => writeln!(out, "{YELLOW}{RACE}{YELLOW:#}")?,
        Effect::Changed { diff } => crate::term::write_diff(out, diff, diff_lines)?,
        Effect::Unchanged => writeln!(
            out,
            "The printed IR is the same after the pass: it changes something that is not printed."
        )?,
        Effect::NeverReturned => writeln!(
            out,
            "The pass never returned, so there is no diff. The shader's last dump is the IR that \
             it was given."
        )?,
        Effect::NotDumped => {
            writeln!(out, "The IR around the pass was not dumped, so there is no diff.")?;
        }
    }
    if let Some(error) = &culprit.error {
        writeln!(out, "The compile fails: {}", block(error))?;
    }
    let style = if culprit.cure == Cure::Confirmed { GREEN } else { YELLOW };
    writeln!(out, "\n{style}{}{style:#}\n  {}", about_remedy(culprit), culprit.command)?;
    if let Some(dumps) = &culprit.dumps {
        let list = command_line(&[], &["shaderdump".into(), "list".into(), dumps.clone()]);
        writeln!(out, "The dumps are kept in {}:\n  {list}", one_line(dumps))?;
    }
    Ok(())
}

fn about_remedy(culprit: &Culprit) -> &'static str {
    match (culprit.cure, culprit.skips) {
        (Cure::Confirmed, Skips::TheRun) => "This avoids it, as runs confirmed:",
        (Cure::Confirmed, Skips::EveryRun) => {
            "Skipping every run of the pass in this shader avoids it, as runs confirmed:"
        }
        (Cure::Confirmed, Skips::EveryShader) => {
            "The pass breaks other shaders too. Skipping it in all avoids that, as runs confirmed:"
        }
        (Cure::OtherPasses, _) => {
            "This skips it, but is not enough, and nor is skipping all its runs: other passes of \
             this shader\nalso break the command, or need this one:"
        }
        (Cure::OtherShaders, _) => {
            "This skips it, but is not enough, and nor is skipping it in all shaders: other \
             shaders are broken\nby other passes, or need this one:"
        }
    }
}
