//! `shaderdump grep`.

use super::RunOption;
use crate::analysis::Listing;
use crate::store::{Run, Shader};
use crate::term::{self, BOLD, GREEN, Out, RED, one_line};
use anyhow::{Context, Result, ensure};
use regex::{Regex, RegexBuilder};
use serde::Serialize;
use serde_json::json;
use shaderdump::format::hash::Hash;
use shaderdump::internal::text::excerpt;
use std::collections::HashMap;
use std::io::Write;
use std::process::ExitCode;

/// Find the pass in which some text appears or disappears
///
/// Each form of a shader (each file extension) is followed apart. Exits with 1 if nothing matches.
#[derive(clap::Args)]
pub struct Args {
    /// A regular expression; SPIR-V is searched as `show` prints it
    pattern: String,
    #[command(flatten)]
    run: RunOption,
    /// Search these shaders only: a name, a glob or a hash prefix
    #[arg(short, long)]
    shader: Option<String>,
    /// Take the pattern as plain text
    #[arg(short = 'F', long)]
    fixed_strings: bool,
    /// Ignore letter case
    #[arg(short, long)]
    ignore_case: bool,
    /// Also report each pass that changes the number of matches
    #[arg(short, long)]
    counts: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Change {
    /// In the first dump of its form, so no pass is known to have made it.
    Present,
    Appears,
    Disappears,
    Changes,
}

#[derive(Serialize)]
struct Event<'a> {
    shader: &'a str,
    hash: Hash,
    pass: String,
    change: Change,
    matches: usize,
    /// The first line that matches, or that last did.
    line: String,
    file: &'a str,
}

impl Args {
    pub fn run(self, out: &mut Out) -> Result<ExitCode> {
        let pattern =
            if self.fixed_strings { regex::escape(&self.pattern) } else { self.pattern.clone() };
        let pattern = RegexBuilder::new(&pattern)
            .case_insensitive(self.ignore_case)
            .multi_line(true)
            .crlf(true)
            .build();
        let pattern =
            pattern.context("the pattern is no regular expression; -F takes it as plain text")?;
        let run = self.run.open("")?;
        let shaders = self
            .shader
            .as_deref()
            .map_or(Ok(Vec::from_iter(&run.shaders)), |typed| run.choose(typed))?;
        ensure!(
            shaders.iter().any(|shader| shader.files().next().is_some()),
            "{} has no dumps to search; try DUMP=all",
            run.files.path().display()
        );
        let mut events = Vec::new();
        for shader in
            term::progress("searching", shaders.len() as u64).wrap_iter(shaders.into_iter())
        {
            self.follow(&run, shader, &pattern, &mut events)?;
        }
        if self.json {
            term::json(&json!({ "events": events }))?;
        } else {
            events.iter().try_for_each(|event| write(out, event))?;
        }
        Ok(ExitCode::from(u8::from(events.is_empty())))
    }

    fn follow<'a>(
        &self,
        run: &Run,
        shader: &'a Shader,
        pattern: &Regex,
        events: &mut Vec<Event<'a>>,
    ) -> Result<()> {
        let mut last = HashMap::<&str, (usize, String)>::new();
        for (step, file) in shader.steps.iter().filter_map(|step| Some((step, step.artifact()?))) {
            if file.path.ends_with(shaderdump::format::layout::NOTE_SUFFIX) {
                continue;
            }
            let text = Listing::read(run, file)?.text;
            let matches = pattern.find_iter(&text).count();
            let line = pattern.find(&text).map_or("", |found| {
                let start = text[..found.start()].rfind('\n').map_or(0, |newline| newline + 1);
                text[start..].lines().next().unwrap_or_default().trim()
            });
            let line = excerpt(line).into_owned();
            let (change, line) =
                match (last.insert(file.extension(), (matches, line.clone())), matches) {
                    (None, 1..) => (Change::Present, line),
                    (Some((0, _)), 1..) => (Change::Appears, line),
                    (Some((1.., earlier)), 0) => (Change::Disappears, earlier),
                    (Some((before, _)), _) if before != matches && self.counts => {
                        (Change::Changes, line)
                    }
                    _ => continue,
                };
            events.push(Event {
                shader: &shader.name,
                hash: shader.hash,
                pass: step.title(),
                change,
                matches,
                line,
                file: &file.path,
            });
        }
        Ok(())
    }
}

fn write(out: &mut Out, event: &Event<'_>) -> std::io::Result<()> {
    let (style, verb) = match event.change {
        Change::Present => (term::PLAIN, "is already in".to_owned()),
        Change::Appears => (GREEN, "appears in".to_owned()),
        Change::Disappears => (RED, "disappears in".to_owned()),
        Change::Changes => (term::PLAIN, format!("matches {} times after", event.matches)),
    };
    let [shader, pass, line] = [event.shader, &event.pass, &event.line].map(one_line);
    writeln!(
        out,
        "{shader} {}: {style}{verb}{style:#} {BOLD}{pass}{BOLD:#}: {line}",
        event.hash.short()
    )
}
