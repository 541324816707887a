//! `shaderdump log`.

use super::{DiffOptions, RunOption};
use crate::analysis::{Listing, diff};
use crate::store::{Run, Shader, Step, StepKind};
use crate::term::{self, BOLD, DIM, Out, RED, YELLOW, block, one_line};
use anyhow::Result;
use serde::Serialize;
use serde_json::json;
use shaderdump::format::index::Outcome;
use shaderdump::internal::text::units;
use std::io::Write;
use std::process::ExitCode;

/// Show a shader's passes, and what each changed
#[derive(clap::Args)]
pub struct Args {
    /// A name, a glob, a hash prefix or a folder
    shader: String,
    #[command(flatten)]
    run: RunOption,
    /// List the passes without their diffs
    #[arg(short, long)]
    short: bool,
    #[command(flatten)]
    diff: DiffOptions,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Entry<'a> {
    title: String,
    #[serde(flatten)]
    step: &'a Step,
    /// The pass or dump that the diff starts from.
    against: Option<String>,
    diff: Option<String>,
}

impl Args {
    pub fn run(self, out: &mut Out) -> Result<ExitCode> {
        let run = self.run.open(&self.shader)?;
        let shader = run.shader(&self.shader)?;
        let entries = (0..shader.steps.len()).map(|at| self.entry(&run, shader, at));
        if self.json {
            let steps = entries.collect::<Result<Vec<_>>>()?;
            return term::json(&json!({ "shader": shader, "steps": steps }))
                .map(|()| ExitCode::SUCCESS);
        }
        writeln!(
            out,
            "{BOLD}{}{BOLD:#} {} {}",
            one_line(&shader.title()),
            shader.hash,
            shader.status.as_str()
        )?;
        for entry in entries {
            self.write(out, &entry?)?;
        }
        if let Some(failed) = &shader.failure {
            writeln!(
                out,
                "{RED}failed in {}{RED:#}: {}",
                one_line(&failed.place()),
                block(&failed.error)
            )?;
            if let Some(folder) = &failed.folder {
                writeln!(out, "saved in {}", one_line(folder))?;
            }
        }
        Ok(ExitCode::SUCCESS)
    }

    fn entry<'a>(&self, run: &Run, shader: &'a Shader, at: usize) -> Result<Entry<'a>> {
        let step = &shader.steps[at];
        let mut entry = Entry { title: step.title(), step, against: None, diff: None };
        if let Some(after) =
            step.file.as_ref().filter(|_| step.kind == StepKind::Pass && !self.short)
            && let Some((earlier, before)) = shader.dump_before(at, after.extension())
        {
            let ids = self.diff.ids();
            let text = |file| {
                let text = Listing::read(run, file)?.text;
                anyhow::Ok(ids.as_ref().map(|ids| diff::renumber(&text, ids)).unwrap_or(text))
            };
            entry.diff = Some(diff::unified(&text(before)?, &text(after)?, self.diff.context));
            entry.against = Some(earlier.title());
        }
        Ok(entry)
    }

    fn write(&self, out: &mut Out, Entry { title, step, against, diff }: &Entry<'_>) -> Result<()> {
        let (title, text) = (one_line(title), block(step.text.as_deref().unwrap_or_default()));
        let outcome = step.outcome.map_or("", Outcome::as_str);
        let time = if step.outcome == Some(Outcome::Skipped) {
            String::new()
        } else {
            term::duration(step.ns)
        };
        let file = step.file.as_ref().map_or(String::new(), |file| {
            format!(
                "{} ({})",
                one_line(file.path.rsplit('/').next().unwrap_or_default()),
                units::size(file.bytes)
            )
        });
        let style = match step.outcome {
            Some(Outcome::Failed | Outcome::Misreported) => RED,
            _ if step.kind == StepKind::Pass && !step.changed_nothing() => BOLD,
            _ => DIM,
        };
        let line = match step.kind {
            StepKind::Pass => format!("pass     {title:28} {outcome:11} {time:>9}  {file}"),
            StepKind::Stage => format!("stage    {title:28} {outcome:11} {time:>9}"),
            StepKind::Dump => format!("dump     {title:50}  {file}"),
            StepKind::Message => format!("message  {text}"),
            StepKind::Warning => format!("{DIM:#}{YELLOW}warning  {text}"),
            StepKind::Override => format!("{DIM:#}{YELLOW}override {title} from {text}"),
        };
        writeln!(out, "{style}{}{style:#}", line.trim_end())?;
        match (against, diff) {
            (Some(against), Some(diff)) if diff.is_empty() => {
                writeln!(out, "  the same as {}", one_line(against))?
            }
            (Some(against), Some(diff)) => {
                writeln!(out, "{DIM}--- {}\n+++ {title}{DIM:#}", one_line(against))?;
                diff::write(out, diff, self.diff.limit())?;
            }
            _ if step.kind == StepKind::Pass && step.file.is_some() && !self.short => {
                writeln!(
                    out,
                    "  {DIM}no earlier dump to compare with; the flag dump_before_passes makes one{DIM:#}"
                )?;
            }
            _ => {}
        }
        Ok(())
    }
}
