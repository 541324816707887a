//! `shaderdump diff`: finds, for each shader, the first pass whose result differs between two runs.

use super::options::DiffOptions;
use super::reading;
use crate::term::{self, BOLD, Out, YELLOW, counted, fitted, one_line, some_of, write_diff};
use anyhow::Result;
use serde::Serialize;
use serde_json::json;
use shaderdump_format::hash::Hash;
use shaderdump_store::analysis::facts;
use shaderdump_store::compare::{
    Comparison, Difference, DifferenceKind, DifferingShader, Equivalence, UncomparedReason,
    UndecidedShader, chosen_pairs,
};
use shaderdump_store::diff::DumpComparer;
use shaderdump_store::{JobPair, Shader};
use std::collections::BTreeMap;
use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

/// Without `--full`, only this many shaders get a diff, and the rest are only named.
const SHOWN_DIFFS: usize = 10;

/// For each shader, find the first pass whose result differs between two runs
///
/// Exits with 0 if they are the same and 1 if they differ. It exits with 2 on trouble, and if it
/// found no difference but could not compare everything.
#[derive(clap::Args)]
pub struct Args {
    /// A run or a failure folder. One base folder, given twice, means its last two runs
    run_a: PathBuf,
    run_b: PathBuf,
    /// Compare these shaders only: names, globs or hash prefixes
    #[arg(short, long)]
    shader: Vec<String>,
    #[command(flatten)]
    diff: DiffOptions,
    /// Exit with 0 if all that could be compared is the same
    #[arg(long)]
    allow_gaps: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

/// One step at which two compiles differ.
#[derive(Serialize)]
struct DifferenceReport<'a> {
    /// The step as `name:N@part`, or a dump's label.
    pass: String,
    part: Option<&'a str>,
    reason: DifferenceKind,
    /// The passes just before this step that could not be compared, any of which may be the real
    /// cause.
    unseen: &'a [String],
    or_just_before: bool,
    diff: Option<String>,
}

/// How one shader differs between the two runs.
#[derive(Serialize)]
struct ShaderReport<'a> {
    shader: &'a str,
    hash: Hash,
    variant: Option<&'a str>,
    #[serde(flatten)]
    first: DifferenceReport<'a>,
    /// The first difference in each other part, or in the shader's own steps.
    also: Vec<DifferenceReport<'a>>,
    /// How the compile ended in each run.
    endings: [String; 2],
    raced: bool,
}

/// Describes `found`. The diff of its dumps is computed only if there is a `comparer`.
fn difference_report<'a>(
    found: &'a Difference<'_>,
    comparer: Option<&DumpComparer>,
) -> Result<DifferenceReport<'a>> {
    let diff = match (found.dumps, comparer) {
        ([Some(a), Some(b)], Some(comparer)) => Some(comparer.unified(a, b)?),
        _ => None,
    };
    Ok(DifferenceReport {
        pass: found.at.title(),
        part: found.part,
        reason: found.reason,
        unseen: &found.unseen,
        or_just_before: found.or_just_before,
        diff,
    })
}

impl Args {
    pub fn run(self, out: &mut Out) -> Result<ExitCode> {
        let (sides, warnings) = reading::sides(&self.run_a, &self.run_b)?;
        let (pairs, comparer) = (chosen_pairs(&sides, &self.shader)?, self.diff.comparer());
        let pairs = term::progress("comparing", pairs.len() as u64).wrap_iter(pairs.into_iter());
        let comparison = Comparison::of(&sides, pairs, self.shader.is_empty(), &comparer)?;
        let reports = comparison
            .different
            .iter()
            .enumerate()
            .map(|(at, found)| self.shader_report(at, found, &comparer));
        let reports = reports.collect::<Result<Vec<_>>>()?;
        if self.json {
            let undecided = comparison.undecided.iter().map(|UndecidedShader { shader, gaps }| {
                json!({ "shader": shader.name, "hash": shader.hash, "variant": shader.variant, "gaps": gaps })
            });
            term::json(&json!({
                "verdict": comparison.verdict(),
                "paths": sides.jobs.each_ref().map(|job| job.path.display().to_string()),
                "endings": sides.endings,
                "same": comparison.same, "different": reports,
                "only_in_a": comparison.alone[0], "only_in_b": comparison.alone[1],
                "not_compared": Vec::from_iter(undecided), "bridged_passes": comparison.bridged,
                "raced": comparison.raced, "warnings": warnings,
            }))?;
        } else {
            for report in &reports {
                self.write_shader(out, report)?;
            }
            self.write_others(out, &comparison)?;
            self.write_summary(out, &sides, &comparison)?;
        }
        Ok(ExitCode::from(match comparison.verdict() {
            Equivalence::Different => 1,
            Equivalence::CannotTell if !self.allow_gaps => 2,
            Equivalence::Same | Equivalence::CannotTell => 0,
        }))
    }

    /// Describes `found`, which has the index `at` among the shaders that differ.
    fn shader_report<'a>(
        &self,
        at: usize,
        found: &'a DifferingShader<'_>,
        comparer: &DumpComparer,
    ) -> Result<ShaderReport<'a>> {
        let wants_all = self.diff.full || self.json;
        let Shader { name, hash, variant, .. } = found.shaders[0];
        let others = found
            .others
            .iter()
            .map(|other| difference_report(other, wants_all.then_some(comparer)));
        Ok(ShaderReport {
            shader: name,
            hash: *hash,
            variant: variant.as_deref(),
            first: difference_report(
                &found.first,
                (wants_all || at < SHOWN_DIFFS).then_some(comparer),
            )?,
            also: others.collect::<Result<_>>()?,
            endings: found.shaders.map(Shader::ending),
            raced: found.shaders.iter().any(|shader| shader.raced),
        })
    }

    fn write_shader(&self, out: &mut Out, report: &ShaderReport<'_>) -> Result<()> {
        let variant = report.variant.map(|variant| format!(" [{variant}]")).unwrap_or_default();
        let title = shown(&format!("{}{variant}", report.shader));
        writeln!(
            out,
            "{BOLD}{title}{BOLD:#} {}: first differs {}",
            report.hash,
            describe_position(&report.first)
        )?;
        if report.raced {
            writeln!(out, "  {YELLOW}threads raced in it, so this place may be chance{YELLOW:#}")?;
        }
        let [a, b] = &report.endings;
        if a != b {
            writeln!(out, "  A: {}\n  B: {}", shown(a), shown(b))?;
        }
        self.write_difference(out, &report.first)?;
        if self.diff.full {
            for other in &report.also {
                writeln!(out, "  it also differs {}", describe_position(other))?;
                self.write_difference(out, other)?;
            }
        } else if !report.also.is_empty() {
            let places = some_of(&Vec::from_iter(report.also.iter().map(|other| &other.pass)), 5);
            writeln!(out, "  it also differs at {}; --full shows how", one_line(&places))?;
        }
        Ok(())
    }

    fn write_difference(&self, out: &mut Out, difference: &DifferenceReport<'_>) -> Result<()> {
        if !difference.unseen.is_empty() {
            let unseen = shown(&some_of(difference.unseen, 5));
            writeln!(
                out,
                "  {YELLOW}or in a pass before it that was not compared: {unseen}{YELLOW:#}"
            )?;
        }
        let diff = difference.diff.as_deref().unwrap_or_default();
        Ok(write_diff(out, diff, self.diff.limit())?)
    }

    /// Names the shaders that only one run has, and those that could not be compared in full.
    fn write_others(&self, out: &mut Out, comparison: &Comparison<'_>) -> Result<()> {
        let heading =
            |shader: &Shader| format!("{BOLD}{}{BOLD:#} {}", shown(&shader.title()), shader.hash);
        for (shaders, run) in comparison.alone.iter().zip(["A", "B"]) {
            for shader in shaders {
                writeln!(out, "{}: only in run {run}", heading(shader))?;
            }
        }
        let limit = if self.diff.full { usize::MAX } else { SHOWN_DIFFS };
        for UndecidedShader { shader, gaps } in comparison.undecided.iter().take(limit) {
            writeln!(out, "{}: {YELLOW}not compared in full{YELLOW:#}", heading(shader))?;
            for (gap, steps) in gaps {
                writeln!(
                    out,
                    "  {}: {}",
                    describe_gap(*gap),
                    shown(&some_of(steps, limit.max(5)))
                )?;
            }
        }
        if comparison.different.len() > limit {
            writeln!(out, "Only the first {SHOWN_DIFFS} diffs are shown; --full shows all.")?;
        }
        if comparison.undecided.len() > limit {
            let more = counted(comparison.undecided.len() - limit, "more shader");
            writeln!(out, "{more} could not be compared in full; --full names them.")?;
        }
        Ok(())
    }

    fn write_summary(
        &self,
        out: &mut Out,
        sides: &JobPair,
        comparison: &Comparison<'_>,
    ) -> Result<()> {
        let (same, different) = (counted(comparison.same, "shader"), comparison.different.len());
        let alone = comparison.alone[0].len() + comparison.alone[1].len();
        write!(out, "{same} the same, {different} different, {alone} in one run only")?;
        match comparison.undecided.len() {
            0 => writeln!(out)?,
            count => writeln!(out, ", {count} not compared in full")?,
        }
        if comparison.end_differently() || comparison.may_end_differently() {
            let [a, b] =
                sides.jobs.each_ref().map(|job| shown(job.ending_in_words().trim_end_matches('.')));
            writeln!(out, "{BOLD}In A, {a}. In B, {b}.{BOLD:#}")?;
        }
        let mut by_pass = BTreeMap::<String, usize>::new();
        for found in &comparison.different {
            *by_pass.entry(found.first.at.title()).or_default() += 1;
        }
        if different > 1 {
            for (pass, count) in &by_pass {
                writeln!(out, "  {count} first at {}", shown(pass))?;
            }
        }
        if comparison.bridged > 0 {
            let passes = counted(comparison.bridged, "pass");
            writeln!(
                out,
                "Not compared: {passes} that a run did not dump. Later dumps are equal."
            )?;
        }
        if comparison.raced > 0 {
            writeln!(
                out,
                "{YELLOW}In {}, {}.{YELLOW:#}",
                counted(comparison.raced, "shader"),
                facts::RACE
            )?;
        }
        if sides.shaders().into_iter().flatten().any(|shader| shader.is_imported) {
            match comparison.verdict() {
                Equivalence::Same => writeln!(
                    out,
                    "That is of the printed IR. A log lacks what the compiler made after its last print."
                )?,
                Equivalence::CannotTell => writeln!(
                    out,
                    "Logs say most if both have the whole module after each pass, and were imported with --all-passes."
                )?,
                _ => {}
            }
        }
        if comparison.verdict() == Equivalence::CannotTell && !self.allow_gaps {
            writeln!(
                out,
                "{YELLOW}Cannot tell: no difference is shown, but not everything could be compared. \
                 --allow-gaps accepts this.{YELLOW:#}"
            )?;
        }
        Ok(())
    }
}

/// Shortens `text`, and makes it safe to print on one line.
fn shown(text: &str) -> String {
    one_line(&fitted(text)).into_owned()
}

fn describe_position(difference: &DifferenceReport<'_>) -> String {
    let remark = match difference.reason {
        DifferenceKind::Differs | DifferenceKind::EndsDifferently => "",
        DifferenceKind::PassOnlyInA => ", which only run A has",
        DifferenceKind::PassOnlyInB => ", which only run B has",
        DifferenceKind::PassMoved => ", which the runs have in different places",
        DifferenceKind::PartOnlyInA => ", a part that only run A has",
        DifferenceKind::PartOnlyInB => ", a part that only run B has",
    };
    let doubt = if difference.or_just_before { ", or just before it" } else { "" };
    format!("at {BOLD}{}{BOLD:#}{remark}{doubt}", shown(&difference.pass))
}

fn describe_gap(gap: UncomparedReason) -> &'static str {
    match gap {
        UncomparedReason::DumpedOnlyInA => "dumped only in A",
        UncomparedReason::DumpedOnlyInB => "dumped only in B",
        UncomparedReason::DumpedInNeither => "dumped in neither",
        UncomparedReason::NotRecordedInA => "not recorded in A",
        UncomparedReason::NotRecordedInB => "not recorded in B",
        UncomparedReason::Unfinished => "not reached",
        UncomparedReason::Recurred => "it recurred, and only the first time is kept in",
        UncomparedReason::OtherPrinting => "the logs are not printed alike, as only one has",
        UncomparedReason::Definitions => "not in a log after its last pass",
        UncomparedReason::Raced => "in an order that threads chose, from",
    }
}
