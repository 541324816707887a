//! What `reduce` says, in words and as JSON.

use crate::commands::rerunning::explain_silence;
use crate::reduce::{Form, Test};
use crate::replay::{Attempt, Symptom};
use crate::term::{self, BOLD, DIM, GREEN, Out, RED, block, counted, duration, one_line, some_of};
use anyhow::Result;
use serde::Serialize;
use shaderdump_format::text::{self, excerpt, units};
use shaderdump_spirv::Module;
use std::fmt;
use std::io::Write;

const SHOWN_PASSES: usize = 12;

#[derive(Serialize)]
pub struct Size {
    bytes: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    instructions: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    lines: Option<usize>,
}

impl Size {
    pub fn of(input: &[u8], form: Form) -> Self {
        let is_spirv = !matches!(form, Form::Text | Form::Bytes);
        let text = text::decode_lossy(input).ok().filter(|_| form == Form::Text);
        Self {
            bytes: input.len(),
            instructions: is_spirv.then(|| Module::read(input).instructions.len()),
            lines: text.map(|text| text::lines(&text).count()),
        }
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let bytes = units::size(self.bytes as u64);
        match (self.instructions, self.lines) {
            (Some(count), _) => write!(f, "{} ({bytes})", counted(count, "instruction")),
            (_, Some(count)) => write!(f, "{} ({bytes})", counted(count, "line")),
            _ => f.write_str(&bytes),
        }
    }
}

#[derive(Serialize)]
pub struct Reduced {
    pub file: String,
    pub form: Form,
    /// `None` under `--test`.
    pub symptom: Option<String>,
    pub before: Size,
    pub after: Size,
    /// The run of a pass in which the result fails.
    pub failing_pass: Option<String>,
    /// How many run on the result, other than one that fails.
    pub optional_passes: usize,
    pub needed_passes: Vec<String>,
    pub command: String,
}

#[derive(Serialize)]
#[serde(tag = "verdict", rename_all = "snake_case")]
pub enum Outcome {
    Reduced(Reduced),
    NotReproduced {
        was: Option<String>,
        now: String,
        /// What the command printed, where nothing else tells why.
        output: Option<String>,
        #[serde(skip)]
        is_silent: bool,
        /// It has another error in the same stage.
        #[serde(skip)]
        is_near: bool,
    },
}

impl Outcome {
    pub fn gone(attempt: &Attempt, was: Option<Symptom>, is_script: bool) -> Self {
        let is_silent = !is_script && attempt.symptoms.is_empty() && attempt.is_unexplained();
        let now = match is_script {
            true => format!(
                "the test {} on it, and must exit with 0 while the fault is there",
                attempt.ending
            ),
            false => attempt.words(),
        };
        let is_near = was
            .as_ref()
            .zip(attempt.symptoms.first())
            .is_some_and(|(was, now)| was.is_error_beside(now));
        Self::NotReproduced {
            is_near: is_near && !is_script,
            was: was.filter(|_| !is_script).map(|symptom| format!("it {symptom}")),
            now,
            output: (is_script || is_silent).then(|| attempt.output.clone()),
            is_silent,
        }
    }
}

#[derive(Serialize)]
pub struct Reduction {
    pub name: String,
    pub variant: Option<String>,
    #[serde(flatten)]
    pub outcome: Outcome,
    pub runs: u64,
    pub ns: u64,
}

/// Says what the first runs showed, before the long work.
pub fn announce(test: &Test<'_>, (failed, runs): (usize, usize), deviations: Option<String>) {
    let (name, symptom) = (excerpt(&test.specimen.name), test.criterion.symptom());
    match symptom {
        Some(symptom) => term::note(one_line(&format!("{name} {symptom}"))),
        None => term::note(one_line(&format!("the test accepts {name}"))),
    }
    if failed < runs {
        let chances = counted(test.chances as usize, "run");
        term::warn(format_args!(
            "the failure is flaky: it showed in {failed} of {runs} runs, so each try gets up to {chances}"
        ));
    }
    if symptom.is_some_and(Symptom::is_hang) {
        let timeout = humantime::format_duration(test.timeout);
        term::note(format_args!(
            "each try that hangs takes the time-out of {timeout}; --timeout changes that"
        ));
    }
    deviations.iter().for_each(term::warn);
}

pub fn write(out: &mut Out, Reduction { name, outcome, runs, ns, .. }: &Reduction) -> Result<()> {
    let (name, runs) = (excerpt(name), counted(*runs as usize, "run"));
    let name = one_line(&name);
    match outcome {
        Outcome::Reduced(reduced @ Reduced { file, before, after, .. }) => {
            let (file, time) = (one_line(file), duration(*ns));
            writeln!(
                out,
                "{GREEN}Reduced{GREEN:#} {name} from {before} to {after}, in {runs} and {time}: {BOLD}{file}{BOLD:#}"
            )?;
            write_reduced(out, reduced)
        }
        Outcome::NotReproduced { was, now, output, is_silent, is_near } => {
            writeln!(out, "{RED}The failure of {name} did not reproduce{RED:#} in {runs}.")?;
            was.iter().try_for_each(|was| writeln!(out, "  was: {}", one_line(was)))?;
            writeln!(out, "  now: {}", one_line(now))?;
            match output.as_deref() {
                Some(output) if *is_silent => {
                    explain_silence(out, output)?;
                    writeln!(out, "For a compiler that is not instrumented, use --test.")?;
                }
                Some(output) if !output.trim().is_empty() => {
                    writeln!(out, "It printed:\n{DIM}{}{DIM:#}", block(output.trim_end()))?;
                }
                _ if *is_near => {
                    writeln!(out, "If the two are one failure, say what they share with --match.")?
                }
                _ => {}
            }
            Ok(())
        }
    }
}

fn write_reduced(out: &mut Out, reduced: &Reduced) -> Result<()> {
    match reduced.form {
        _ if reduced.after.bytes == 0 => writeln!(out, "It fails even on an empty input.")?,
        Form::ValidSpirv => writeln!(out, "spirv-val accepts it.")?,
        Form::InvalidSpirv => writeln!(
            out,
            "spirv-val rejects the original, so the result need not be valid either."
        )?,
        Form::UncheckedSpirv => {
            writeln!(out, "There is no spirv-val on the PATH, so the result may be invalid.")?
        }
        Form::Text | Form::Bytes => {}
    }
    if reduced.after.bytes >= reduced.before.bytes && reduced.symptom.is_some() {
        writeln!(
            out,
            "Nothing could go. If the error changes with every edit, say what stays of it with --match."
        )?;
    }
    let needed = match &reduced.needed_passes[..] {
        [] => "none".to_owned(),
        needed => one_line(&some_of(needed, SHOWN_PASSES)).into_owned(),
    };
    match (&reduced.failing_pass, reduced.optional_passes) {
        (_, 0) => {}
        (Some(pass), of) => {
            let of = counted(of, "other optional pass");
            writeln!(out, "It fails in {}. Of {of}, it needs {needed}.", one_line(pass))?;
        }
        (None, of) => writeln!(out, "Of {}, it needs {needed}.", counted(of, "optional pass"))?,
    }
    Ok(writeln!(out, "To reproduce it:\n  {}", one_line(&reduced.command))?)
}
