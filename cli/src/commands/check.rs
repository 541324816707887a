//! `shaderdump check`: its arguments, its verdict, and what it prints.

use super::reading;
use crate::checker::{CheckedDumps, Checker};
use crate::process::{CommandLine, job_count, parse_timeout};
use crate::term::{self, BOLD, DIM, GREEN, Out, RED, YELLOW, counted, fitted, one_line, some_of};
use anyhow::{Context, Result, bail, ensure};
use serde::Serialize;
use shaderdump_format::text::excerpt;
use shaderdump_store::analysis::facts::RACE;
use shaderdump_store::analysis::validity::{
    InvalidAt, InvalidIr, Validity, ValidityReport, dumps, find_invalid, whole_steps,
};
use shaderdump_store::{Shader, Status, StepKind, select};
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::io::Write;
use std::num::NonZero;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

const WHOLE_MODULES: &str =
    "LLVM does so with -print-module-scope, and MLIR with --mlir-print-ir-module-scope";
const MAX_LISTED: usize = 10;
const MAX_MESSAGE_LINES: usize = 4;

/// Run an outside checker over the dumps, and name the pass that made the IR invalid
///
/// CHECKER gets a copy of each distinct dump, at `{}` or as its last argument, and exits 0 if that is
/// valid. Exits 0 if all is accepted, 1 if a pass made the IR invalid, 2 if it cannot tell.
#[derive(clap::Args)]
pub struct Args {
    /// A run's folder, a base folder for its newest job, or a failure folder [default: the newest job]
    run: Option<PathBuf>,
    /// Check these shaders only: names, globs or hash prefixes
    #[arg(short, long)]
    shader: Vec<String>,
    /// The extension of the dumps to check [default: spv if there are any, else that of the last pass]
    #[arg(short, long, value_name = "EXT")]
    ext: Option<String>,
    /// Exit with 0 where no pass is to blame, though not all was checked or accepted
    #[arg(long)]
    allow_gaps: bool,
    /// A checker that takes longer is killed, and has no opinion
    #[arg(short, long, default_value = "60s", value_name = "TIME", value_parser = parse_timeout)]
    timeout: Duration,
    /// How many checkers at once [default: one for each processor]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZero<usize>>,
    /// List every shader, and all that the checker said
    #[arg(long)]
    full: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// The checker and its arguments
    #[arg(value_name = "CHECKER", required = true, last = true)]
    checker: Vec<OsString>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
enum CheckVerdict {
    Accepted,
    Invalid,
    CannotTell,
}

/// The result of the command, which is also its JSON.
#[derive(Serialize)]
struct CheckReport<'a> {
    verdict: CheckVerdict,
    extension: &'a str,
    /// The extensions of the other dumps that passes printed, which were not checked.
    other_extensions: Vec<&'a str>,
    /// How many dumps the checker accepted or rejected.
    dumps: usize,
    distinct_dumps: usize,
    findings: Vec<InvalidIr>,
    not_checked: Vec<String>,
    warnings: Vec<&'a str>,
}

/// The extension of the dump of each pass of `shader`, in order.
fn extensions_of_passes(shader: &Shader) -> impl Iterator<Item = &str> {
    let passes = whole_steps(shader).iter().filter(|step| step.kind == StepKind::Pass);
    passes.filter_map(|pass| Some(pass.printed()?.extension()))
}

impl Args {
    /// Returns the extension to check, and the other extensions that passes print.
    fn extensions<'a>(&'a self, shaders: &[&'a Shader]) -> Result<(&'a str, Vec<&'a str>)> {
        let mut all = BTreeSet::from_iter(shaders.iter().flat_map(|it| extensions_of_passes(it)));
        let furthest = shaders.iter().max_by_key(|shader| extensions_of_passes(shader).count());
        let last = furthest.and_then(|shader| extensions_of_passes(shader).last());
        let has = |extension: &&str| {
            shaders.iter().any(|shader| dumps(shader, extension).next().is_some())
        };
        let chosen = match self.ext.as_deref().map(|typed| typed.trim_start_matches('.')) {
            Some(typed) if has(&typed) => typed,
            Some(typed) if !all.is_empty() => {
                bail!(
                    "there is no .{typed} dump; passes print {}",
                    some_of(&Vec::from_iter(all), MAX_LISTED)
                )
            }
            _ if all.is_empty() && shaders.iter().all(|shader| shader.is_imported) => {
                bail!("no pass printed the whole module; {WHOLE_MODULES}")
            }
            _ => all.get("spv").copied().or(last).context(
                "no pass left a dump; try DUMP=all, or FLAGS=fail_history for a failure",
            )?,
        };
        all.remove(chosen);
        Ok((chosen, all.into_iter().collect()))
    }

    pub fn run(self, out: &mut Out) -> Result<ExitCode> {
        let (all, warnings) = reading::job(self.run.as_deref())?;
        let path = all.path.display().to_string();
        let shaders = select::shaders(&all.shaders, &self.shader).context(path.clone())?;
        let (extension, other_extensions) = self.extensions(&shaders).context(path)?;
        let of = |shader| dumps(shader, extension).map(move |file| (shader, file));
        let files = Vec::from_iter(shaders.iter().copied().flat_map(of));

        let command = CommandLine::new(self.checker.clone()).with_placeholder();
        let checker = Checker { command, timeout: self.timeout, jobs: job_count(self.jobs) };
        let progress = term::progress("checking", files.len() as u64);
        let CheckedDumps { validities, distinct } = checker.check_all(&files, |distinct| {
            progress.set_length(distinct as u64);
            progress.inc(1);
        })?;
        drop(progress);

        let (mut findings, mut not_checked) = (Vec::new(), Vec::from_iter(all.shortfalls()));
        if all.ending().may_have_died() && self.shader.is_empty() {
            not_checked.push(format!("whatever was not compiled, since {}", all.ending()));
        }
        let accepts_any = validities.contains(&Validity::Valid);
        let judged = validities.iter().filter(|it| !matches!(it, Validity::Unknown(_))).count();
        let mut validities = validities.into_iter();
        for shader in &shaders {
            let ValidityReport { findings: found, gaps } =
                find_invalid(shader, extension, &mut validities);
            not_checked.extend(gaps);
            if shader.raced && !found.is_empty() {
                not_checked
                    .push(format!("{} is rejected, but no pass is named: {RACE}", shader.title()));
            } else {
                findings.extend(found);
            }
            if !matches!(shader.status, Status::Ok | Status::Failed) {
                not_checked.push(format!("{} did not end", shader.title()));
            }
        }
        findings.sort_by_key(|finding| finding.turn);
        let verdict = match findings.first() {
            Some(InvalidIr { turn: InvalidAt::InPass, .. }) => CheckVerdict::Invalid,
            None if not_checked.is_empty() => CheckVerdict::Accepted,
            _ => CheckVerdict::CannotTell,
        };
        let checked = CheckReport {
            verdict,
            extension,
            other_extensions,
            dumps: judged,
            distinct_dumps: distinct.min(judged),
            findings,
            not_checked,
            warnings: warnings.iter().collect(),
        };
        if self.json {
            term::json(&checked)?;
        } else {
            write(out, &checked, self.full)?;
            write_advice(out, &checked, shaders.iter().all(|shader| shader.is_imported))?;
        }
        ensure!(
            accepts_any,
            "the checker accepts no .{extension} dump at all; is it one for that kind?"
        );
        Ok(ExitCode::from(match verdict {
            CheckVerdict::Invalid => 1,
            CheckVerdict::CannotTell if !self.allow_gaps => 2,
            _ => 0,
        }))
    }
}

fn write_finding(out: &mut Out, finding: &InvalidIr, full: bool) -> Result<()> {
    let variant =
        finding.variant.as_ref().map(|variant| format!(" [{variant}]")).unwrap_or_default();
    let (title, step) = (format!("{}{variant}", finding.name), excerpt(&finding.step));
    let (title, step) = (one_line(&excerpt(&title)).into_owned(), one_line(&step));
    match finding.turn {
        InvalidAt::InPass if finding.is_certain() => {
            writeln!(out, "{RED}{step}{RED:#} made {title} invalid")?
        }
        InvalidAt::InPass => {
            writeln!(out, "{RED}{step}{RED:#}, or a step before it, made {title} invalid")?
        }
        InvalidAt::BetweenPasses => writeln!(
            out,
            "{YELLOW}{title} turns invalid{YELLOW:#} at the dump {step}, which is of no pass"
        )?,
        InvalidAt::BeforeFirstDump => writeln!(
            out,
            "{YELLOW}{title} is invalid already{YELLOW:#} in its first dump, {step}, so no pass is blamed"
        )?,
    }
    if !finding.suspects.is_empty() {
        writeln!(
            out,
            "  since the last valid dump there also ran: {}",
            one_line(&some_of(&finding.suspects, MAX_LISTED))
        )?;
    }
    if let Some(later) = &finding.valid_again_after {
        writeln!(out, "  it is valid again after {}", one_line(&excerpt(later)))?;
    }
    let lines = finding.message.lines().filter(|line| !line.trim().is_empty());
    for line in lines.take(if full { usize::MAX } else { MAX_MESSAGE_LINES }) {
        writeln!(out, "  {DIM}{}{DIM:#}", one_line(&fitted(line)))?;
    }
    Ok(())
}

fn write(out: &mut Out, checked: &CheckReport<'_>, full: bool) -> Result<()> {
    let CheckReport { findings, not_checked, extension, .. } = checked;
    let limit = if full { usize::MAX } else { MAX_LISTED };
    for finding in findings.iter().take(limit) {
        write_finding(out, finding, full)?;
    }
    for gap in not_checked.iter().take(limit) {
        writeln!(out, "{YELLOW}Not checked:{YELLOW:#} {}", one_line(&fitted(gap)))?;
    }
    let hidden = findings.len().saturating_sub(limit) + not_checked.len().saturating_sub(limit);
    if hidden > 0 {
        writeln!(out, "and {hidden} more; --full lists them")?;
    }
    let (dumps, distinct) =
        (counted(checked.dumps, &format!(".{} dump", one_line(extension))), checked.distinct_dumps);
    write!(out, "Checked {dumps}, {distinct} of them distinct")?;
    match &checked.other_extensions[..] {
        [] => writeln!(out, ".")?,
        others => {
            writeln!(out, "; for those of .{}, give --ext.", one_line(&others.join(" or .")))?
        }
    }
    match checked.verdict {
        CheckVerdict::Accepted => writeln!(out, "{GREEN}The checker accepts them all.{GREEN:#}")?,
        CheckVerdict::Invalid => {
            let passes = some_of(&blamed_passes(findings), MAX_LISTED);
            writeln!(out, "{BOLD}To blame: {}{BOLD:#}", one_line(&passes))?
        }
        CheckVerdict::CannotTell => writeln!(
            out,
            "{BOLD}No pass can be named, but not all was checked and accepted.{BOLD:#}"
        )?,
    }
    Ok(())
}

fn write_advice(out: &mut Out, checked: &CheckReport<'_>, is_imported: bool) -> Result<()> {
    let CheckReport { findings, not_checked, .. } = checked;
    let needs_baseline = |it: &InvalidIr| {
        !it.suspects.is_empty() || (it.turn == InvalidAt::BeforeFirstDump && it.step.contains(':'))
    };
    if is_imported {
        if findings.iter().any(|it| !it.suspects.is_empty()) {
            writeln!(out, "To be sure of the pass, print the module after each; {WHOLE_MODULES}.")?;
        } else if findings.iter().any(|it| it.or_just_before) {
            writeln!(out, "To be sure of the pass, print the module before each too.")?;
        } else if !not_checked.is_empty() {
            writeln!(out, "To check each pass, print the module after each; {WHOLE_MODULES}.")?;
        }
    } else if findings.iter().any(needs_baseline) {
        writeln!(
            out,
            "To be sure of the pass, dump every one, with the flag dump_before_passes and without trust_progress."
        )?;
    }
    Ok(())
}

/// Each pass that made some IR invalid, as in `dce:1 (3 shaders)`. The most frequent comes first.
fn blamed_passes(findings: &[InvalidIr]) -> Vec<String> {
    let mut counts = BTreeMap::<(&str, bool), usize>::new();
    for finding in findings.iter().filter(|finding| finding.turn == InvalidAt::InPass) {
        let is_sure = finding.is_certain();
        *counts.entry((&finding.step, is_sure)).or_default() += 1;
    }
    let mut counts = Vec::from_iter(counts);
    counts.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
    Vec::from_iter(counts.into_iter().map(|((pass, is_sure), count)| {
        let or_earlier = if is_sure { "" } else { " or a step before it" };
        format!("{pass}{or_earlier} ({})", counted(count, "shader"))
    }))
}
