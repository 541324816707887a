//! `shaderdump grep`: finds the pass in which some text appears or disappears.

use super::options::{NamesOption, RunOption};
use super::reading;
use crate::term::{self, BOLD, GREEN, Out, RED, counted, fitted, one_line, some_of};
use anyhow::{Context, Result, ensure};
use regex::RegexBuilder;
use serde_json::json;
use shaderdump_store::analysis::facts::RACE;
use shaderdump_store::analysis::search::{MatchChange, MatchEvent, Search};
use shaderdump_store::select;
use std::io::Write;
use std::process::ExitCode;

/// Find the pass in which some text appears or disappears
///
/// Each form of a shader (each file extension) and each part is followed apart. Exits with 1 if
/// nothing matches.
#[derive(clap::Args)]
pub struct Args {
    /// A regular expression; SPIR-V is searched as `show` prints it
    pattern: String,
    #[command(flatten)]
    run: RunOption,
    /// Search these shaders only: names, globs or hash prefixes
    #[arg(short, long)]
    shader: Vec<String>,
    /// Take the pattern as plain text
    #[arg(short = 'F', long)]
    fixed_strings: bool,
    /// Ignore letter case
    #[arg(short, long)]
    ignore_case: bool,
    /// Also report each pass that changes the number of matches
    #[arg(short, long)]
    counts: bool,
    #[command(flatten)]
    names: NamesOption,
    /// Print JSON
    #[arg(long)]
    json: bool,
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
        let (all, warnings) = reading::job(self.run.path())?;
        let path = all.path.display().to_string();
        let shaders = select::shaders(&all.shaders, &self.shader).context(path.clone())?;
        ensure!(
            shaders.iter().any(|shader| shader.files().next().is_some()),
            "{path} has no dumps to search; try DUMP=all"
        );
        let mut search = Search::new(pattern, self.counts, self.names.style());
        for shader in term::progress("searching", shaders.len() as u64).wrap_iter(shaders.iter()) {
            search.follow(shader)?;
        }
        let Search { events, unseen_passes, unseen_shaders, .. } = search;
        let mut unseen = Vec::new();
        for (count, noun) in [(unseen_passes as usize, "pass"), (unseen_shaders, "shader")] {
            if count > 0 {
                unseen.push(counted(count, noun));
            }
        }
        if !unseen.is_empty() {
            let remedy = if all.holds_only_failures() {
                "the flag fail_history"
            } else if shaders.iter().all(|shader| shader.is_imported) {
                "a log with the whole module after each pass"
            } else {
                "DUMP=all"
            };
            let unseen = unseen.join(" and ");
            term::warn(format_args!(
                "{unseen} could not be searched, for lack of dumps; try {remedy}"
            ));
        }
        let raced = shaders.iter().filter(|shader| shader.raced).count();
        if raced > 0 {
            term::warn(format_args!("in {}, {RACE}", counted(raced, "shader")));
        }
        if self.json {
            let unseen = json!({ "passes": unseen_passes, "shaders": unseen_shaders });
            term::json(
                &json!({ "events": events, "not_searched": unseen, "raced": raced, "warnings": warnings }),
            )?;
        } else {
            for event in &events {
                write_event(out, event)?;
            }
        }
        Ok(ExitCode::from(u8::from(events.is_empty())))
    }
}

fn write_event(out: &mut Out, event: &MatchEvent<'_>) -> std::io::Result<()> {
    let (style, verb) = match event.change {
        MatchChange::Present => (term::PLAIN, "is already in".to_owned()),
        MatchChange::Appears => (GREEN, "appears in".to_owned()),
        MatchChange::Disappears => (RED, "disappears in".to_owned()),
        MatchChange::Changes => (term::PLAIN, format!("matches {} times after", event.matches)),
    };
    let [shader, pass] =
        [event.shader, &event.pass].map(|text| one_line(&fitted(text)).into_owned());
    let doubt = match &event.unseen[..] {
        [] if event.or_just_before => " (or just before it)".to_owned(),
        [] => String::new(),
        unseen => format!(" (or in what was not dumped: {})", one_line(&some_of(unseen, 3))),
    };
    let (hash, line) = (event.hash.short(), one_line(&event.line.around));
    writeln!(out, "{shader} {hash}: {style}{verb}{style:#} {BOLD}{pass}{BOLD:#}{doubt}: {line}")
}
