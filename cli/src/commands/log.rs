//! `shaderdump log`: lists one shader's steps, with the diff of each pass.

use super::options::{DiffOptions, RunOption};
use super::reading;
use crate::term::{
    self, BOLD, DIM, Out, RED, YELLOW, block, fitted, one_line, some_of, write_diff,
};
use anyhow::Result;
use serde::Serialize;
use serde_json::json;
use shaderdump_format::StepId;
use shaderdump_format::index::Outcome;
use shaderdump_format::text::units;
use shaderdump_store::analysis::facts;
use shaderdump_store::diff::{PassDiff, pass_diff, result_of};
use shaderdump_store::{Shader, Status, Step, StepKind};
use std::borrow::Cow;
use std::io::Write;
use std::process::ExitCode;

/// How many passes of a fold are named without `--full`.
const FOLDED_NAMES: usize = 4;

/// Show a shader's passes, and what each changed
#[derive(clap::Args)]
pub struct Args {
    /// A name, a glob or a hash prefix; or the path of a shader's folder or a failure's folder
    shader: String,
    #[command(flatten)]
    run: RunOption,
    /// List the passes without their diffs, and fold those that changed nothing
    #[arg(short, long)]
    short: bool,
    #[command(flatten)]
    diff: DiffOptions,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

/// One step, with what it changed.
#[derive(Serialize)]
struct LogEntry<'a> {
    title: String,
    #[serde(flatten)]
    step: &'a Step,
    #[serde(flatten)]
    change: PassDiff,
}

impl Args {
    pub fn run(self, out: &mut Out) -> Result<ExitCode> {
        let (shader, warnings) = reading::shader(self.run.path(), &self.shader, |_| true)?;
        let comparer = self.diff.comparer();
        let entries = shader.steps.iter().enumerate().map(|(at, step)| {
            let change =
                if self.short { PassDiff::default() } else { pass_diff(&shader, at, &comparer)? };
            anyhow::Ok(LogEntry { title: step.title(), step, change })
        });
        if self.json {
            let steps = entries.collect::<Result<Vec<_>>>()?;
            term::json(&json!({
                "shader": shader, "steps": steps, "saved": shader.saved(),
                "in_flight": shader.stage_file(), "warnings": warnings,
            }))?;
            return Ok(ExitCode::SUCCESS);
        }
        let (title, status) = (shader.title(), shader.status_words());
        writeln!(out, "{BOLD}{}{BOLD:#} {} {status}", one_line(&self.fit(&title)), shader.hash)?;
        if shader.raced {
            writeln!(out, "{YELLOW}warning  {}{YELLOW:#}", facts::RACE)?;
        }
        // The shader's own steps come first, and then those of each part under its heading. A part
        // may have no steps, so one step can be due several headings, and some may be left at the end.
        let mut parts = shader.parts.iter().peekable();
        let mut write_parts_up_to = |out: &mut Out, up_to: Option<&Step>| {
            let is_due = |name| up_to.is_none_or(|step| Some(name) <= step.part.as_ref());
            while let Some(part) = parts.next_if(|part| is_due(&part.name)) {
                let name = one_line(&self.fit(&part.name)).into_owned();
                let line = format!("part     {name:40} {:>9}", time(part.ns));
                writeln!(out, "\n{BOLD}{}{BOLD:#}", line.trim_end())?;
            }
            anyhow::Ok(())
        };
        // The passes in a row that changed nothing, and that `--short` has not printed yet.
        let mut idle = Vec::<&Step>::new();
        for entry in entries {
            if out.get_ref().is_closed() {
                break;
            }
            let entry = entry?;
            if entry.step.is_bare_digest() {
                continue;
            }
            let is_idle = self.short && entry.step.outcome == Some(Outcome::Unchanged);
            let is_alike =
                |last: &&Step| last.part == entry.step.part && last.believed == entry.step.believed;
            if !is_idle || !idle.last().is_none_or(is_alike) {
                self.write_folded(out, std::mem::take(&mut idle))?;
            }
            write_parts_up_to(out, Some(entry.step))?;
            if is_idle {
                idle.push(entry.step);
                continue;
            }
            self.write_step(out, &entry)?;
            self.write_change(out, &shader, &entry)?;
        }
        self.write_folded(out, idle)?;
        write_parts_up_to(out, None)?;
        for (has_same_text, meaning) in [
            (false, "the pass seems to have changed nothing, and no hash of its IR checked that"),
            (
                true,
                "the function's text is as it was, but its attribute groups and metadata are not printed",
            ),
        ] {
            if shader.passes().any(|pass| pass.believed && pass.has_same_text == has_same_text) {
                writeln!(out, "{DIM}believed: {meaning}{DIM:#}")?;
            }
        }
        if shader
            .passes()
            .any(|pass| pass.outcome == Some(Outcome::Changed) && shader.may_be_just_before(pass))
        {
            writeln!(
                out,
                "{DIM}changed: by the pass or just before it, as the log has no print before each pass{DIM:#}"
            )?;
        }
        self.write_ending(out, &shader)?;
        Ok(ExitCode::SUCCESS)
    }

    /// Shortens a very long line, unless `--full` was given.
    fn fit<'a>(&self, text: &'a str) -> Cow<'a, str> {
        if self.diff.full { text.into() } else { fitted(text) }
    }

    /// Shortens each line of `text` as [`Self::fit`] does, and makes the text safe to print.
    fn fit_lines(&self, text: &str) -> String {
        block(&Vec::from_iter(text.lines().map(|line| self.fit(line))).join("\n")).into_owned()
    }

    /// Writes one line for `passes`, which changed nothing.
    fn write_folded(&self, out: &mut Out, passes: Vec<&Step>) -> Result<()> {
        let Some(first) = passes.first() else { return Ok(()) };
        let titles =
            Vec::from_iter(passes.iter().map(|pass| StepId { part: None, ..pass.id() }.title()));
        let titles = some_of(&titles, if self.diff.full { usize::MAX } else { FOLDED_NAMES });
        let believed = if first.believed { "believed " } else { "" };
        let titles = one_line(&self.fit(&titles)).into_owned();
        Ok(writeln!(out, "{DIM}{:9}{} {believed}unchanged: {titles}{DIM:#}", "", passes.len())?)
    }

    fn write_step(&self, out: &mut Out, LogEntry { title, step, .. }: &LogEntry<'_>) -> Result<()> {
        let title = one_line(&self.fit(title)).into_owned();
        let text = self.fit_lines(step.text.as_deref().unwrap_or_default());
        let outcome =
            if step.believed { "believed" } else { step.outcome.map_or("", Outcome::as_str) };
        let time = time(step.ns);
        let time = if step.outcome == Some(Outcome::Skipped) { "" } else { &time };
        let file = step.file.as_ref().map_or(String::new(), |file| {
            format!("{} ({})", one_line(&self.fit(file.name())), units::size(file.bytes))
        });
        let style = match step.outcome {
            Some(Outcome::Failed | Outcome::Misreported) => RED,
            _ if step.is_pass_or_edit() && !step.changed_nothing() => BOLD,
            _ => DIM,
        };
        let line = match step.kind {
            StepKind::Pass => format!("pass     {title:28} {outcome:11} {time:>9}  {file}"),
            StepKind::Edit => format!("edit     {title:50}  {file}"),
            StepKind::Stage => format!("stage    {title:28} {outcome:11} {time:>9}  {file}"),
            StepKind::Dump => format!("dump     {title:50}  {file}"),
            StepKind::Message => format!("message  {text}"),
            StepKind::Warning => format!("{DIM:#}{YELLOW}warning  {text}"),
            StepKind::Override => format!("{DIM:#}{YELLOW}override {title} from {text}"),
        };
        write!(out, "{style}{}{style:#}", line.trim_end())?;
        if let Some(location) = &step.location {
            let word = if step.kind == StepKind::Edit { "before" } else { "at" };
            write!(out, "  {DIM}{word} {}{DIM:#}", one_line(&self.fit(location)))?;
        }
        Ok(writeln!(out)?)
    }

    fn write_change(&self, out: &mut Out, shader: &Shader, entry: &LogEntry<'_>) -> Result<()> {
        let PassDiff { against: Some(against), diff: Some(diff), unseen } = &entry.change else {
            if result_of(entry.step).is_some() && !self.short && !shader.is_imported {
                let flag =
                    if shader.saved().is_some() { "fail_history" } else { "dump_before_passes" };
                writeln!(
                    out,
                    "  {DIM}no earlier dump to compare with; the flag {flag} makes one{DIM:#}"
                )?;
            }
            return Ok(());
        };
        if !unseen.is_empty() {
            let unseen = one_line(&some_of(unseen, 5)).into_owned();
            writeln!(out, "  {YELLOW}together with what was not dumped: {unseen}{YELLOW:#}")?;
        }
        let [against, title] =
            [against, &entry.title].map(|title| one_line(&self.fit(title)).into_owned());
        if diff.is_empty() {
            return Ok(writeln!(out, "  the same as {against}")?);
        }
        writeln!(out, "{DIM}--- {against}\n+++ {title}{DIM:#}")?;
        Ok(write_diff(out, diff, self.diff.limit())?)
    }

    fn write_ending(&self, out: &mut Out, shader: &Shader) -> Result<()> {
        if let Some(place) = shader.stopped_in() {
            let is_over = matches!(shader.status, Status::Failed | Status::Crashed);
            let (style, status) = (if is_over { RED } else { YELLOW }, shader.status_words());
            write!(out, "{style}{status} {}{style:#}", one_line(&self.fit(&place.phrase())))?;
            match shader.cause() {
                Some(cause) => writeln!(out, ": {}", self.fit_lines(&cause))?,
                None => writeln!(out)?,
            }
        }
        if let Some(folder) = shader.failure.as_ref().and_then(|failed| failed.folder.as_ref()) {
            writeln!(out, "saved in {}", one_line(&self.fit(folder)))?;
        }
        for (label, value) in facts::of_shader(shader) {
            writeln!(out, "{DIM}{label}:{DIM:#} {}", self.fit_lines(&value))?;
        }
        Ok(())
    }
}

/// Formats a duration. It is empty for 0, which means unknown, since a failure folder holds no
/// times.
fn time(ns: u64) -> String {
    if ns > 0 { term::duration(ns) } else { String::new() }
}
