//! `shaderdump bisect`: its arguments, and its report as text. [`crate::bisect`] does the search.

use crate::bisect::{
    BisectReport, BisectVerdict, CommandRunner, Effect, FoundPass, Options, Plan, RemainingRange,
    SearchResult, Shaders, Skips, WorkaroundResult, search,
};
use crate::process::{
    CommandLine, Ending, SHARED_PREFIX, SILENCE_CAUSES, parse_prefix, parse_timeout,
};
use crate::term::{self, BOLD, DIM, GREEN, Out, YELLOW};
use anyhow::{Result, bail};
use shaderdump_format::text::{block, command_line, counted, one_line, some_of};
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

/// The length of the progress bar. A search of a few hundred shaders takes about this many runs.
const USUAL_RUNS: u64 = 38;
const MAX_DIFF_LINES: usize = 200;

/// Find the shader, and the run of an optional pass, that make a command fail
///
/// CMD exits 0 when it is good. Exits 0 if a pass was found, 1 if none was, 2 on trouble.
#[derive(clap::Args)]
pub struct Args {
    /// A run that takes longer is killed, and counts as a failure
    #[arg(short, long, default_value = "5m", value_name = "TIME", value_parser = parse_timeout)]
    timeout: Duration,
    /// How often the command runs again with and without a pass before that is named; more if it
    /// proves flaky
    #[arg(
        short, long, value_name = "N", default_value_t = Options::default().repeat,
        value_parser = clap::value_parser!(u32).range(1..=10_000)
    )]
    repeat: u32,
    /// Count every failure as bad, not only those that are like the first
    #[arg(long)]
    any_failure: bool,
    /// Base folder for the guilty pass's dumps
    #[arg(long, value_name = "FOLDER")]
    dir: Option<PathBuf>,
    /// The compiler's own prefix for its variables
    #[arg(long, default_value = SHARED_PREFIX, value_parser = parse_prefix)]
    prefix: String,
    /// Show the whole diff
    #[arg(long)]
    full: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    command: CommandLine,
}

/// What the progress bar says that `plan` is for.
fn phase(plan: &Plan) -> &'static str {
    match plan {
        Plan::Workaround(_) => "which setting avoids it",
        Plan::Rules(rules) => match rules.last().map(|rule| &rule.shaders) {
            Some(Shaders::One(_)) => "which pass",
            _ => "which shader",
        },
    }
}

impl Args {
    fn bisect(&self) -> Result<BisectReport> {
        let mut runner = CommandRunner::new(&self.command, &self.prefix, self.timeout)?;
        let progress = term::progress("bisecting", USUAL_RUNS);
        let run_command = |plan: &Plan| {
            progress.set_message(phase(plan));
            progress.set_length(USUAL_RUNS.max(runner.runs + 3));
            progress.set_position(runner.runs);
            runner.observe(plan)
        };
        let result =
            search(run_command, Options { repeat: self.repeat, any_failure: self.any_failure })?;
        if let Some(key) = runner.overridden
            && matches!(result, SearchResult::FailsWithAllOff(_) | SearchResult::CannotTell { .. })
        {
            bail!(
                "the command sets {key} itself, so its passes cannot be switched off; set that before `shaderdump bisect` instead"
            );
        }
        let base = self.dir.as_ref().map_or_else(|| Ok(runner.user.base()), std::path::absolute)?;
        let verdict = BisectVerdict::of(result, &mut runner, &self.command, base)?;
        drop(progress);
        for warning in runner.warnings.iter() {
            term::warn(warning);
        }
        Ok(BisectReport { verdict, runs: runner.runs })
    }

    pub fn run(self, out: &mut Out) -> Result<ExitCode> {
        let report = self.bisect()?;
        if self.json {
            term::json(&report)?;
        } else {
            write_report(out, &report, if self.full { usize::MAX } else { MAX_DIFF_LINES })?;
        }
        Ok(ExitCode::from(u8::from(!matches!(report.verdict, BisectVerdict::Found(_)))))
    }
}

/// How many shaders or passes the text lists. The JSON has them all.
const MAX_NAMED: usize = 12;

const RACE: &str = "\
Its passes ran on several threads without parts, so the number of a run is chance, and passes were
tried by name only. Give each function a `Shader::part` to narrow it further.";

fn write_report(out: &mut impl Write, report: &BisectReport, diff_lines: usize) -> io::Result<()> {
    let runs = report.runs;
    match &report.verdict {
        BisectVerdict::Found(found) => write_found(out, found, runs, diff_lines),
        BisectVerdict::Passes => writeln!(
            out,
            "The command passes as it is, in {runs} runs, so there is nothing to find.\n\
             If it fails only rarely, raise --repeat."
        ),
        BisectVerdict::Cached => writeln!(
            out,
            "The command compiled shaders on one run and not on the next ones.\n\
             Switch its shader cache off, or make it compile all of them each time."
        ),
        BisectVerdict::Unstable { why, left, .. } => {
            writeln!(out, "{BOLD}Cannot tell which pass it is{BOLD:#}, after {runs} runs.\n{why}")?;
            write_range(out, left)?;
            writeln!(
                out,
                "Make it repeatable. If it only misses its fault now and then, have it try several \
                 times and fail if any try does."
            )
        }
        BisectVerdict::Inconclusive { ending, why, left, other_endings } => {
            writeln!(out, "{BOLD}Cannot tell which pass it is{BOLD:#}, after {runs} runs.")?;
            writeln!(out, "As it is, the command {ending}. {why}")?;
            if other_endings.contains(ending) {
                writeln!(
                    out,
                    "Where it ends alike, the crash has another message, or a shader no longer compiles."
                )?;
            }
            write_range(out, left)?;
            writeln!(out, "If all these are the same fault, add --any-failure.")?;
            for ending in other_endings {
                advise_on(out, *ending)?;
            }
            Ok(())
        }
        BisectVerdict::NotInstrumented { ending, shaders, output } => {
            writeln!(
                out,
                "The command {ending}, but no instrumented compiler began a shader. \
                 The possible causes:\n{SILENCE_CAUSES}"
            )?;
            write_context(out, *ending, shaders.as_deref(), output)
        }
        BisectVerdict::FailsWithAllOff { ending, shaders, output } => {
            writeln!(
                out,
                "The command {ending} with all optional passes off, so no optional pass can be \
                 singled out.\nLook at the required passes and the input: `shaderdump run` dumps them, and \
                 `shaderdump check` or the flag verify_each finds one that makes the IR invalid."
            )?;
            write_context(out, *ending, shaders.as_deref(), output)
        }
    }
}

fn advise_on(out: &mut impl Write, ending: Ending) -> io::Result<()> {
    if ending == Ending::TimedOut {
        writeln!(out, "If it is only slow, raise --timeout.")?;
    }
    Ok(())
}

fn write_context(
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

fn write_range(out: &mut impl Write, range: &RemainingRange) -> io::Result<()> {
    let RemainingRange { shaders, passes, avoided_by, raced } = range;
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

fn write_found(
    out: &mut impl Write,
    found: &FoundPass,
    runs: u64,
    diff_lines: usize,
) -> io::Result<()> {
    let FoundPass { hash, ending, repeats, .. } = found;
    let (shader, pass) = (one_line(&found.shader), one_line(&found.pass));
    let whose = if found.part.is_some() { "part" } else { "shader" };
    let which = found.position.map_or_else(
        || "one or more of its runs".to_owned(),
        |position| format!("optional pass {position} of this {whose}"),
    );
    writeln!(out, "Shader: {BOLD}{shader}{BOLD:#} ({hash})")?;
    writeln!(out, "Pass:   {BOLD}{pass}{BOLD:#} ({which})")?;
    if let Some(location) = &found.location {
        writeln!(out, "Called: {}", one_line(location))?;
    }
    let (often, times) = (
        if found.flaky { ", though some runs go the other way" } else { "" },
        counted(*repeats as usize, "more time"),
    );
    writeln!(out, "The command is good until this pass runs, and then it {ending}{often}.")?;
    writeln!(out, "Each of the two was run {times}. Found in {runs} runs.")?;
    if found.compiles.len() > 1 {
        let titles = some_of(&found.compiles, MAX_NAMED);
        writeln!(
            out,
            "No setting tells these compiles apart, and the first is shown: {}.",
            one_line(&titles)
        )?;
    }
    writeln!(out)?;
    match &found.effect {
        _ if found.raced => writeln!(out, "{YELLOW}{RACE}{YELLOW:#}")?,
        Effect::Changed { diff } => term::write_diff(out, diff, diff_lines)?,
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
    if let Some(error) = &found.error {
        writeln!(out, "The compile fails: {}", block(error))?;
    }
    let style = if found.workaround_result == WorkaroundResult::Confirmed { GREEN } else { YELLOW };
    writeln!(out, "\n{style}{}{style:#}\n  {}", about_workaround(found), found.command)?;
    if let Some(dumps) = &found.dumps {
        let list = command_line(&[], &["shaderdump".into(), "list".into(), dumps.clone()]);
        writeln!(out, "The dumps are kept in {}:\n  {list}", one_line(dumps))?;
    }
    Ok(())
}

fn about_workaround(found: &FoundPass) -> &'static str {
    match (found.workaround_result, found.skips) {
        (WorkaroundResult::Confirmed, Skips::TheRun) => "This avoids it, as runs confirmed:",
        (WorkaroundResult::Confirmed, Skips::EveryRun) => {
            "Skipping every run of the pass in this shader avoids it, as runs confirmed:"
        }
        (WorkaroundResult::Confirmed, Skips::EveryShader) => {
            "The pass breaks other shaders too. Skipping it in all avoids that, as runs confirmed:"
        }
        (WorkaroundResult::OtherPasses, _) => {
            "This skips it, but is not enough, and nor is skipping all its runs: other passes of \
             this shader\nalso break the command, or need this one:"
        }
        (WorkaroundResult::OtherShaders, _) => {
            "This skips it, but is not enough, and nor is skipping it in all shaders: other \
             shaders are broken\nby other passes, or need this one:"
        }
    }
}
