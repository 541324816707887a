//! What a search comes to, as JSON and in words.

use crate::analysis::diff;
use crate::experiment::launch::{Ending, SILENCE_CAUSES};
use crate::term::{BOLD, DIM, GREEN, YELLOW, block, one_line};
use serde::Serialize;
use shaderdump::format::hash::Hash;
use shaderdump::internal::text::command_line;
use std::collections::BTreeMap;
use std::io::{self, Write};

#[derive(Serialize)]
pub struct Report {
    #[serde(flatten)]
    pub verdict: Verdict,
    /// How often the command ran.
    pub runs: u64,
}

/// `shaders` is the user's `SHADERS`, and `output` the end of what the command printed.
#[derive(Serialize)]
#[serde(tag = "verdict", rename_all = "snake_case")]
pub enum Verdict {
    Found(Box<Culprit>),
    Passes,
    NotInstrumented { ending: Ending, shaders: Option<String>, output: String },
    FailsWithAllOff { ending: Ending, shaders: Option<String>, output: String },
    Cached,
    Unstable,
}

#[derive(Serialize)]
pub struct Culprit {
    pub shader: String,
    pub hash: Hash,
    /// `name:N`.
    pub pass: String,
    /// Among the shader's optional passes, from 1.
    pub position: usize,
    pub ending: Ending,
    #[serde(flatten)]
    pub effect: Effect,
    /// What the compile failed with, if it did.
    pub error: Option<String>,
    /// The variables that skip the pass, and the command with them.
    pub settings: BTreeMap<String, String>,
    pub command: String,
    pub cure: Cure,
    pub dumps: Option<String>,
}

/// What the pass did to the IR.
#[derive(Serialize)]
#[serde(tag = "effect", rename_all = "snake_case")]
pub enum Effect {
    Changed { diff: String },
    Unchanged,
    NeverReturned,
    NotDumped,
}

/// Whether skipping the pass made the command good, or what else is to blame.
#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Cure {
    Confirmed,
    OtherPasses,
    OtherShaders,
}

impl Report {
    pub fn write(&self, out: &mut impl Write, diff_lines: usize) -> io::Result<()> {
        let (ending, shaders, output) = match &self.verdict {
            Verdict::Found(culprit) => return culprit.write(out, self.runs, diff_lines),
            Verdict::Passes => {
                return writeln!(out, "The command passes as it is, so there is nothing to find.");
            }
            Verdict::Cached => {
                return writeln!(
                    out,
                    "The command compiled shaders on its first run and none on its second.\nSwitch its shader cache off, or make it rebuild each time."
                );
            }
            Verdict::Unstable => {
                return writeln!(
                    out,
                    "The runs contradict each other: the command does not fail every time, or its shaders differ\nbetween runs. Make it repeatable, or have it try several times and fail if any try does."
                );
            }
            Verdict::NotInstrumented { ending, shaders, output } => {
                writeln!(
                    out,
                    "The command {ending}, but no instrumented compiler began a shader. The possible causes:\n{SILENCE_CAUSES}"
                )?;
                (ending, shaders, output)
            }
            Verdict::FailsWithAllOff { ending, shaders, output } => {
                writeln!(
                    out,
                    "The command {ending} with all optional passes off, so no optional pass can be singled out.\nLook at the required passes and the input: `shaderdump run` dumps them."
                )?;
                (ending, shaders, output)
            }
        };
        if let Some(shaders) = shaders {
            writeln!(
                out,
                "Only the shaders that SHADERS={} chooses were tried.",
                one_line(shaders)
            )?;
        }
        if *ending == Ending::TimedOut {
            writeln!(out, "If it is only slow, raise --timeout.")?;
        }
        if !output.trim().is_empty() {
            writeln!(out, "\nIts output ends:\n{DIM}{}{DIM:#}", block(output.trim_end()))?;
        }
        Ok(())
    }
}

impl Culprit {
    fn write(&self, out: &mut impl Write, runs: u64, diff_lines: usize) -> io::Result<()> {
        let Self { hash, position, ending, .. } = self;
        let (shader, pass) = (one_line(&self.shader), one_line(&self.pass));
        writeln!(out, "Shader: {BOLD}{shader}{BOLD:#} ({hash})")?;
        writeln!(out, "Pass:   {BOLD}{pass}{BOLD:#} (optional pass {position} of this shader)")?;
        writeln!(
            out,
            "The command is good until this pass runs, and then it {ending}. Found in {runs} runs.\n"
        )?;
        match &self.effect {
            Effect::Changed { diff } => diff::write(out, diff, diff_lines)?,
            Effect::Unchanged => writeln!(
                out,
                "The printed IR is the same after the pass: it changes something that is not printed."
            )?,
            Effect::NeverReturned => writeln!(
                out,
                "The pass never returned, so there is no diff. The shader's last dump is the IR that it was given."
            )?,
            Effect::NotDumped => {
                writeln!(out, "The IR around the pass was not dumped, so there is no diff.")?
            }
        }
        if let Some(error) = &self.error {
            writeln!(out, "The compile fails: {}", block(error))?;
        }
        let (style, words) = match self.cure {
            Cure::Confirmed => (GREEN, "This avoids it, as a run confirmed:"),
            Cure::OtherPasses => (
                YELLOW,
                "This skips it, but is not enough: other passes of this shader also break the command, or need this one:",
            ),
            Cure::OtherShaders => (
                YELLOW,
                "This skips it, but is not enough: the command also fails with all of this shader's optional passes off,\nso other shaders are broken too:",
            ),
        };
        writeln!(out, "\n{style}{words}{style:#}\n  {}", self.command)?;
        if let Some(dumps) = &self.dumps {
            let list = command_line(&[], &["shaderdump".into(), "list".into(), dumps.clone()]);
            writeln!(out, "The dumps are kept in {}:\n  {list}", one_line(dumps))?;
        }
        Ok(())
    }
}
