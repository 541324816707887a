//! `shaderdump diff`.

use super::options::DiffOptions;
use super::reading;
use crate::term::{self, BOLD, Out, YELLOW, counted, fitted, one_line, some_of};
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
use shaderdump_store::{Shader, SideExtent};
use std::collections::BTreeMap;
use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

/// Without --full, later shaders are named without their diffs.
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

#[derive(Serialize)]
struct Place<'a> {
    /// `name:N@part`, or a dump's label.
    pass: String,
    part: Option<&'a str>,
    reason: DifferenceKind,
    /// Passes just before it that were not compared.
    unseen: &'a [String],
    diff: Option<String>,
}

#[derive(Serialize)]
struct Finding<'a> {
    shader: &'a str,
    hash: Hash,
    variant: Option<&'a str>,
    #[serde(flatten)]
    first: Place<'a>,
    /// The first difference in each other part, or in the shader's own steps.
    also: Vec<Place<'a>>,
    /// How the compile ended in each run.
    endings: [String; 2],
    raced: bool,
}

fn place<'a>(found: &'a Difference<'_>, differ: Option<&DumpComparer>) -> Result<Place<'a>> {
    let diff = match (found.dumps, differ) {
        ([Some(a), Some(b)], Some(differ)) => Some(differ.unified(a, b)?),
        _ => None,
    };
    Ok(Place {
        pass: found.at.title(),
        part: found.part,
        reason: found.reason,
        unseen: &found.unseen,
        diff,
    })
}

impl Args {
    pub fn run(self, out: &mut Out) -> Result<ExitCode> {
        let (sides, warnings) = reading::sides(&self.run_a, &self.run_b, SideExtent::Job)?;
        let (pairs, differ) = (chosen_pairs(&sides, &self.shader)?, self.diff.differ());
        let pairs = term::progress("comparing", pairs.len() as u64).wrap_iter(pairs.into_iter());
        let compared = Comparison::of(&sides, pairs, &differ)?;
        let findings = compared
            .different
            .iter()
            .enumerate()
            .map(|(at, found)| self.finding(at, found, &differ));
        let findings = findings.collect::<Result<Vec<_>>>()?;
        if self.json {
            let undecided = compared.undecided.iter().map(|UndecidedShader { shader, gaps }| {
                json!({ "shader": shader.name, "hash": shader.hash, "variant": shader.variant, "gaps": gaps })
            });
            term::json(&json!({
                "verdict": compared.verdict(),
                "paths": sides.collections.each_ref().map(|side| side.path().display().to_string()),
                "same": compared.same, "different": findings,
                "only_in_a": compared.alone[0], "only_in_b": compared.alone[1],
                "not_compared": Vec::from_iter(undecided), "bridged_passes": compared.bridged,
                "raced": compared.raced, "warnings": warnings,
            }))?;
        } else {
            findings.iter().try_for_each(|finding| self.write_finding(out, finding))?;
            self.write_others(out, &compared)?;
            self.write_summary(out, &compared)?;
        }
        Ok(ExitCode::from(match compared.verdict() {
            Equivalence::Different => 1,
            Equivalence::CannotTell if !self.allow_gaps => 2,
            Equivalence::Same | Equivalence::CannotTell => 0,
        }))
    }

    fn finding<'a>(
        &self,
        at: usize,
        found: &'a DifferingShader<'_>,
        differ: &DumpComparer,
    ) -> Result<Finding<'a>> {
        let wants_all = self.diff.full || self.json;
        let Shader { name, hash, variant, .. } = found.shaders[0];
        let others = found.others.iter().map(|other| place(other, wants_all.then_some(differ)));
        Ok(Finding {
            shader: name,
            hash: *hash,
            variant: variant.as_deref(),
            first: place(&found.first, (wants_all || at < SHOWN_DIFFS).then_some(differ))?,
            also: others.collect::<Result<_>>()?,
            endings: found.shaders.map(Shader::ending),
            raced: found.shaders.iter().any(|shader| shader.raced),
        })
    }

    fn write_finding(&self, out: &mut Out, finding: &Finding<'_>) -> Result<()> {
        let variant = finding.variant.map(|variant| format!(" [{variant}]")).unwrap_or_default();
        let title = shown(&format!("{}{variant}", finding.shader));
        writeln!(
            out,
            "{BOLD}{title}{BOLD:#} {}: first differs {}",
            finding.hash,
            at(&finding.first)
        )?;
        if finding.raced {
            writeln!(out, "  {YELLOW}threads raced in it, so this place may be chance{YELLOW:#}")?;
        }
        let [a, b] = &finding.endings;
        if a != b {
            writeln!(out, "  A: {}\n  B: {}", shown(a), shown(b))?;
        }
        self.write_place(out, &finding.first)?;
        if self.diff.full {
            for other in &finding.also {
                writeln!(out, "  it also differs {}", at(other))?;
                self.write_place(out, other)?;
            }
        } else if !finding.also.is_empty() {
            let places = some_of(&Vec::from_iter(finding.also.iter().map(|other| &other.pass)), 5);
            writeln!(out, "  it also differs at {}; --full shows how", one_line(&places))?;
        }
        Ok(())
    }

    fn write_place(&self, out: &mut Out, place: &Place<'_>) -> Result<()> {
        if !place.unseen.is_empty() {
            let unseen = shown(&some_of(place.unseen, 5));
            writeln!(
                out,
                "  {YELLOW}or in a pass before it that was not compared: {unseen}{YELLOW:#}"
            )?;
        }
        Ok(crate::term::write_diff(
            out,
            place.diff.as_deref().unwrap_or_default(),
            self.diff.limit(),
        )?)
    }

    fn write_others(&self, out: &mut Out, compared: &Comparison<'_>) -> Result<()> {
        let heading =
            |shader: &Shader| format!("{BOLD}{}{BOLD:#} {}", shown(&shader.title()), shader.hash);
        for (shaders, run) in compared.alone.iter().zip(["A", "B"]) {
            for shader in shaders {
                writeln!(out, "{}: only in run {run}", heading(shader))?;
            }
        }
        let limit = if self.diff.full { usize::MAX } else { SHOWN_DIFFS };
        for UndecidedShader { shader, gaps } in compared.undecided.iter().take(limit) {
            writeln!(out, "{}: {YELLOW}not compared in full{YELLOW:#}", heading(shader))?;
            for (gap, steps) in gaps {
                writeln!(out, "  {}: {}", in_words(*gap), shown(&some_of(steps, limit.max(5))))?;
            }
        }
        if compared.different.len() > limit {
            writeln!(out, "Only the first {SHOWN_DIFFS} diffs are shown; --full shows all.")?;
        }
        if compared.undecided.len() > limit {
            let more = counted(compared.undecided.len() - limit, "more shader");
            writeln!(out, "{more} could not be compared in full; --full names them.")?;
        }
        Ok(())
    }

    fn write_summary(&self, out: &mut Out, compared: &Comparison<'_>) -> Result<()> {
        let (same, different) = (counted(compared.same, "shader"), compared.different.len());
        let alone = compared.alone[0].len() + compared.alone[1].len();
        write!(out, "{same} the same, {different} different, {alone} in one run only")?;
        match compared.undecided.len() {
            0 => writeln!(out)?,
            count => writeln!(out, ", {count} not compared in full")?,
        }
        let mut by_pass = BTreeMap::<String, usize>::new();
        compared
            .different
            .iter()
            .for_each(|found| *by_pass.entry(found.first.at.title()).or_default() += 1);
        for (pass, count) in by_pass.iter().filter(|_| different > 1) {
            writeln!(out, "  {count} first at {}", shown(pass))?;
        }
        if compared.bridged > 0 {
            let passes = counted(compared.bridged, "pass");
            writeln!(
                out,
                "Not compared: {passes} that neither run dumped. Later dumps are equal."
            )?;
        }
        if compared.raced > 0 {
            writeln!(
                out,
                "{YELLOW}In {}, {}.{YELLOW:#}",
                counted(compared.raced, "shader"),
                facts::RACE
            )?;
        }
        if compared.verdict() == Equivalence::CannotTell && !self.allow_gaps {
            writeln!(
                out,
                "{YELLOW}Cannot tell: what could be compared is equal, but that is not everything. \
                 --allow-gaps accepts this.{YELLOW:#}"
            )?;
        }
        Ok(())
    }
}

fn shown(text: &str) -> String {
    one_line(&fitted(text)).into_owned()
}

fn at(place: &Place<'_>) -> String {
    let remark = match place.reason {
        DifferenceKind::Differs | DifferenceKind::EndsDifferently => "",
        DifferenceKind::PassOnlyInA => ", which only run A has",
        DifferenceKind::PassOnlyInB => ", which only run B has",
        DifferenceKind::PassMoved => ", which the runs have in different places",
        DifferenceKind::PartOnlyInA => ", a part that only run A has",
        DifferenceKind::PartOnlyInB => ", a part that only run B has",
    };
    format!("at {BOLD}{}{BOLD:#}{remark}", shown(&place.pass))
}

fn in_words(gap: UncomparedReason) -> &'static str {
    match gap {
        UncomparedReason::DumpedOnlyInA => "dumped only in A",
        UncomparedReason::DumpedOnlyInB => "dumped only in B",
        UncomparedReason::DumpedInNeither => "dumped in neither",
        UncomparedReason::NotRecordedInA => "not recorded in A",
        UncomparedReason::NotRecordedInB => "not recorded in B",
        UncomparedReason::Unfinished => "not reached",
        UncomparedReason::Recurred => "it recurred, and only the first time is kept in",
        UncomparedReason::Raced => "in an order that threads chose, from",
    }
}
