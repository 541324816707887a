//! `shaderdump show`.

use super::RunOption;
use crate::analysis::Listing;
use crate::source::{self, Trail};
use crate::store::failures::{Failures, SavedFailure, stage_title};
use crate::store::{Run, Shader, Step, StepKind, files, place};
use crate::term::{self, Out, PLAIN, RED, block, one_line};
use anyhow::{Context, Result, bail};
use serde_json::json;
use shaderdump::format::filter::ShaderPattern;
use shaderdump::format::layout::{FAILURE_RECORD, NOTE_SUFFIX};
use shaderdump::format::names::{label_file, without_ordinal};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

/// Print one dump; SPIR-V is disassembled, and a failure's offset is marked and traced
#[derive(clap::Args)]
pub struct Args {
    /// A name, a glob or a hash prefix; or the path of a file, a shader's folder or a failure's folder
    shader: String,
    /// A pass as name:N, or a dump's label [default: a failed shader's input, else the last dump]
    pass: Option<String>,
    #[command(flatten)]
    run: RunOption,
    /// Put each line's byte offset before it
    #[arg(long)]
    offsets: bool,
    /// Write the file's own bytes, for a pipe
    #[arg(long, conflicts_with_all = ["json", "offsets"])]
    raw: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

/// The file to print, and the failure that it belongs to.
struct Found {
    path: PathBuf,
    error: Option<String>,
    offset: Option<u64>,
}

impl Args {
    pub fn run(self, out: &mut Out) -> Result<ExitCode> {
        let Found { path, error, offset } = self.find()?;
        let bytes = files::read(&path, files::MAX_DUMP_BYTES)?;
        if self.raw {
            return Ok(std::io::stdout().write_all(&bytes).map(|()| ExitCode::SUCCESS)?);
        }
        let name = path.to_string_lossy();
        let listing = Listing::of(&name, &bytes);
        let trail = offset.and_then(|offset| source::blamed(&path, offset));
        let offset = offset.map(|offset| offset as usize).or(listing.broken_at);
        let marked = offset.and_then(|offset| listing.line_at(offset));
        if self.json {
            let (text, line) = (&listing.text, marked.map(|line| line + 1));
            let source = trail.as_ref().and_then(Trail::source);
            let shown = json!({ "file": name, "text": text, "error": error, "offset": offset, "line": line, "broken_at": listing.broken_at, "source": source, "trail": trail });
            return term::json(&shown).map(|()| ExitCode::SUCCESS);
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
        if let Some(trail) = trail {
            trail.write(out)?;
        }
        Ok(ExitCode::SUCCESS)
    }

    fn find(&self) -> Result<Found> {
        let path = Path::new(&self.shader);
        if path.join(FAILURE_RECORD).is_file() {
            return self.in_failure(&SavedFailure::open(path)?);
        }
        // A shader is often named after a file that is here too, so the run comes first.
        let in_run = self
            .run
            .open(&self.shader)
            .and_then(|run| self.in_run(&run, run.shader(&self.shader)?));
        in_run.or_else(|not_in_run| {
            if self.run.run.is_none() && self.pass.is_none() && path.is_file() {
                return Ok(Found { path: path.to_owned(), error: None, offset: None });
            }
            let folder = self
                .run
                .run
                .clone()
                .or_else(place::default_failures)
                .filter(|folder| folder.is_dir());
            let found = folder.as_deref().map(Failures::open).transpose()?.unwrap_or_default();
            self.in_failures(&found).unwrap_or(Err(not_in_run))
        })
    }

    fn in_run(&self, run: &Run, shader: &Shader) -> Result<Found> {
        let dumped = |steps: &'_ [Step], test: fn(&Step) -> bool| {
            steps.iter().rposition(|step| step.artifact().is_some() && test(step))
        };
        let blamed_input =
            dumped(&shader.steps, Step::is_input).filter(|_| shader.failure.is_some());
        let at = match &self.pass {
            Some(pass) => shader.find_step(pass)?,
            None => blamed_input
                .or(dumped(&shader.steps, |_| true))
                .with_context(|| format!("nothing of {} was dumped; try DUMP=all", shader.name))?,
        };
        let mut step = &shader.steps[at];
        if step.file.is_none() {
            let title = step.title();
            let last_change = shader.steps[..=at].iter().rfind(|step| {
                step.artifact().is_some()
                    || (step.kind == StepKind::Pass && !step.changed_nothing())
            });
            step = last_change.filter(|step| step.file.is_some()).with_context(|| {
                format!("the IR after {title} was not dumped; try DUMP=all without PASSES")
            })?;
            term::warn(format_args!("{title} changed nothing; this is {}", step.title()));
        }
        let failed = shader.failure.as_ref().filter(|_| step.is_input() || self.pass.is_none());
        let was_replaced = shader.steps.iter().any(|step| step.kind == StepKind::Override);
        Ok(Found {
            path: files::inside(
                &run.files.folder,
                step.file.as_ref().map_or("", |file| &file.path),
            )?,
            error: failed.map(|failed| format!("failed in {}: {}", failed.place(), failed.error)),
            offset: failed
                .and_then(|failed| failed.offset)
                .filter(|_| step.is_input() && !was_replaced),
        })
    }

    /// `None` if no failure there is this shader's.
    fn in_failures(&self, found: &Failures) -> Option<Result<Found>> {
        let pattern = ShaderPattern::new(&self.shader);
        let is_it = |failure: &&SavedFailure| {
            pattern.matches(&failure.record.name, failure.record.hash)
                || failure.folder.ends_with(&self.shader)
        };
        match found.failures.iter().filter(is_it).collect::<Vec<_>>()[..] {
            [failure] => Some(self.in_failure(failure)),
            [] => {
                let compile = found
                    .in_flight
                    .iter()
                    .find(|compile| pattern.matches(&compile.record.name, compile.record.hash))?;
                let error = Some(format!("never left {}", stage_title(&compile.stage, None)));
                Some(Ok(Found { path: compile.input_file.clone()?, error, offset: None }))
            }
            ref several => {
                let folders: Vec<_> = several
                    .iter()
                    .take(8)
                    .map(|failure| one_line(&failure.folder.to_string_lossy()).into_owned())
                    .collect();
                Some(Err(anyhow::anyhow!(
                    "`{}` matches {} failures; name a folder:\n  {}",
                    self.shader,
                    several.len(),
                    folders.join("\n  ")
                )))
            }
        }
    }

    fn in_failure(&self, SavedFailure { folder, record }: &SavedFailure) -> Result<Found> {
        let place = stage_title(&record.stage, record.run);
        let name = match self.pass.as_deref().filter(|pass| *pass != "input") {
            None => &record.input,
            Some(pass) => {
                let (label, run) = pass
                    .rsplit_once(':')
                    .and_then(|(label, run)| Some((label, run.parse().ok()?)))
                    .unwrap_or((pass, 1));
                let is_after_it = |name: &&String| {
                    let extension = name.rsplit('.').next().unwrap_or_default();
                    name.strip_prefix("history-").and_then(without_ordinal)
                        == Some(&label_file(label, run, extension))
                };
                let at_failure =
                    record.ir.as_ref().filter(|_| pass == place || pass == record.stage);
                let Some(name) = at_failure.or(record.history.iter().find(is_after_it)) else {
                    bail!(
                        "{} holds no IR after `{pass}`; the flag fail_history saves each pass",
                        folder.display()
                    );
                };
                name
            }
        };
        let note = Some(files::inside(folder, &format!("{name}{NOTE_SUFFIX}"))?)
            .filter(|note| note.exists());
        Ok(Found {
            path: note.map_or_else(|| files::inside(folder, name), Ok)?,
            error: Some(format!("failed in {place}: {}", record.errors.join(": "))),
            offset: record.offset.filter(|_| *name == record.input),
        })
    }
}
